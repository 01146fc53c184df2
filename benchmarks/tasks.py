"""What is timed, and against which peers."""

from dataclasses import dataclass

from partitions import PARTITIONINGS
from queries import QUERIES
from sorts import SORTS
from tables import TABLES

#: Called from Python, as its users' other libraries are.
OURS = "tailrace"
OURS_IN_RUST = "tailrace from Rust"
#: Not a peer: the time to move the table's uncompressed IPC file to or from memory.
COPY = "plain copy"
#: Takes its place for a filter: the time to read the same columns in full and copy them once.
UNFILTERED = "tailrace without the filter, and one copy"
FASTEST = "fastest peer"
PEERS = ("arrow-rs", "pyarrow", "Polars", "DuckDB")

ROW_TABLES = ("lineitem", "flights", "events")
AVRO_PEERS = ("arrow-rs", "Polars")
IPC_PEERS = ("arrow-rs", "pyarrow", "Polars")
CSV_TABLES = ("lineitem", "flights", "metrics", "wide")
TEXT_PEERS = ("pyarrow", "Polars", "DuckDB")
FILTER_TABLES = tuple(dict.fromkeys(query.table for query in QUERIES.values()))
SORT_TABLES = tuple(dict.fromkeys(sort.table for sort in SORTS.values()))
PARTITION_TABLES = tuple(dict.fromkeys(job.table for job in PARTITIONINGS.values()))
FILTER_PEERS = (*TEXT_PEERS, "DataFusion")


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    #: The extension of the file that is read, or that the table is loaded from.
    extension: str
    peers: tuple[str, ...]
    tables: tuple[str, ...] = tuple(TABLES)

    @property
    def writes(self) -> bool:
        return "read" not in self.name.split("-") and not self.filters

    @property
    def is_text(self) -> bool:
        return self.name.startswith(("csv-", "jsonl-"))

    @property
    def filters(self) -> bool:
        return self.name == "parquet-filter"

    @property
    def sorts(self) -> bool:
        return self.name == "parquet-sort"

    @property
    def partitions(self) -> bool:
        return self.name == "parquet-partition"

    @property
    def has_cases(self) -> bool:
        return self.filters or self.sorts or self.partitions

    @property
    def converts(self) -> bool:
        return self.name.startswith("convert")

    @property
    def is_on_disk(self) -> bool:
        return self.name == "convert-disk"

    @property
    def ours(self) -> tuple[str, ...]:
        """tailrace is also called from the program that calls arrow-rs."""
        return (OURS_IN_RUST, OURS) if "arrow-rs" in self.peers else (OURS,)

    @property
    def baseline(self) -> str:
        return UNFILTERED if self.filters else COPY

    def cases(self, table: str) -> list[str]:
        """What it times on `table`: its queries, or else the table itself."""
        if self.filters:
            return [name for name, query in QUERIES.items() if query.table == table]
        if self.sorts:
            return [name for name, sort in SORTS.items() if sort.table == table]
        if self.partitions:
            return [name for name, job in PARTITIONINGS.items() if job.table == table]
        return [table] if table in self.tables else []


TASKS = {
    task.name: task
    for task in (
        Task("parquet-write-snappy", "Parquet write, Snappy", "arrow", PEERS),
        Task("parquet-write-none", "Parquet write, no codec", "arrow", PEERS),
        Task("parquet-write-zstd", "Parquet write, zstd 1", "arrow", PEERS),
        Task("parquet-read-snappy", "Parquet read, Snappy", "parquet", PEERS),
        Task("parquet-read-views", "Parquet read, string views", "parquet", PEERS),
        Task(
            "parquet-filter",
            "Parquet read, filtered",
            "indexed.parquet",
            FILTER_PEERS,
            FILTER_TABLES,
        ),
        Task("parquet-sort", "Sort Parquet", "parquet", ("Polars", "DuckDB"), SORT_TABLES),
        Task("parquet-partition", "Partition Parquet", "parquet", TEXT_PEERS, PARTITION_TABLES),
        Task("avro-read-snappy", "Avro read, Snappy", "snappy.avro", AVRO_PEERS, ROW_TABLES),
        Task("avro-read-none", "Avro read, no codec", "avro", AVRO_PEERS, ROW_TABLES),
        Task("avro-write-snappy", "Avro write, Snappy", "arrow", AVRO_PEERS, ROW_TABLES),
        Task("avro-write-none", "Avro write, no codec", "arrow", AVRO_PEERS, ROW_TABLES),
        Task("ipc-write-lz4", "IPC write, LZ4", "arrow", IPC_PEERS),
        Task("ipc-read-lz4", "IPC read, LZ4", "lz4.arrow", IPC_PEERS),
        Task("ipc-write-none", "IPC write, no codec", "arrow", IPC_PEERS),
        Task("ipc-read-none", "IPC read, no codec", "arrow", IPC_PEERS),
        Task("csv-read", "CSV read", "csv", TEXT_PEERS, CSV_TABLES),
        Task("csv-write", "CSV write", "arrow", TEXT_PEERS, CSV_TABLES),
        Task("jsonl-read", "JSON Lines read", "jsonl", TEXT_PEERS, ROW_TABLES),
        Task("jsonl-write", "JSON Lines write", "arrow", ("Polars", "DuckDB"), ROW_TABLES),
        Task("convert", "Convert IPC to Parquet, in memory", "arrow", ("Polars",)),
        Task("convert-disk", "Convert IPC to Parquet, on a disk", "arrow", ("Polars",), ROW_TABLES),
    )
}
