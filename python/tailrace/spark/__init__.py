"""A Spark data source for Parquet, Avro, both Arrow IPC formats, CSV and JSON Lines.

After `tailrace.spark.register(spark)`, use `spark.read.format("tailrace")` and
`frame.write.format("tailrace")`. The package must be installed on the driver and every executor.
"""

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceArrowWriter, DataSourceReader
from pyspark.sql.types import StructType

from ._options import Options
from ._read import SplitReader, infer_schema, keep_spellings
from ._write import PreparingWriter

__all__ = ["TailraceDataSource", "register"]


class TailraceDataSource(DataSource):
    """The data source named "tailrace". Partitions are splits, and data moves as Arrow batches."""

    _is_schema_inferred = False

    @classmethod
    def name(cls) -> str:
        return "tailrace"

    def schema(self) -> StructType:
        self._is_schema_inferred = True
        return infer_schema(Options(self.options))

    def reader(self, schema: StructType) -> DataSourceReader:
        options = Options(self.options)
        if not self._is_schema_inferred:
            keep_spellings(options, schema)
        return SplitReader(options, schema)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        return PreparingWriter(Options(self.options), schema, overwrite)


def register(spark: SparkSession) -> None:
    """Makes the format "tailrace" available in `spark`."""
    spark.dataSource.register(TailraceDataSource)
