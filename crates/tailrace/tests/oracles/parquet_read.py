"""Other implementations' side of the tests of Parquet reading.

parquet_read.py read OUT (ORACLE PATH)...   saves what each oracle reads as OUT/N.arrows
parquet_read.py write DIRECTORY                writes each N.arrows there as N.parquet, seeded by N
"""

import io
import random
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ENCODINGS = {
    "BOOLEAN": ["PLAIN", "RLE"],
    "INT32": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "FLOAT": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "DOUBLE": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}


def read(out: Path, jobs: list[str]) -> None:
    for number, (oracle, path) in enumerate(zip(jobs[::2], jobs[1::2], strict=True)):
        if oracle == "duckdb":
            table = pa.table(duckdb.read_parquet(path))
        else:
            table = pq.ParquetFile(path).read()
        with pa.ipc.new_stream(out / f"{number}.arrows", table.schema) as writer:
            writer.write_table(table)


def write(directory: Path) -> None:
    for path in directory.glob("*.arrows"):
        rng = random.Random(int(path.stem))
        table = pa.ipc.open_stream(path).read_all()
        options = {
            "compression": rng.choice(["none", "snappy", "gzip", "brotli", "lz4", "zstd"]),
            "data_page_version": rng.choice(["1.0", "2.0"]),
            "data_page_size": rng.choice([64, 1000, 1 << 20]),
            "write_batch_size": rng.choice([7, 1024]),
            "row_group_size": rng.choice([100, 1 << 20]),
            "dictionary_pagesize_limit": rng.choice([100, 1 << 20]),
            "store_decimal_as_integer": rng.random() < 0.5,
            "use_compliant_nested_type": rng.random() < 0.5,
            "write_page_index": rng.random() < 0.5,
            "write_page_checksum": rng.random() < 0.5,
        }
        if rng.random() < 0.6:
            empty = io.BytesIO()
            pq.write_table(table.schema.empty_table(), empty, **options)
            leaves = pq.ParquetFile(empty).schema
            options["use_dictionary"] = False
            options["column_encoding"] = {
                leaf.path: rng.choice(ENCODINGS[leaf.physical_type]) for leaf in leaves
            }
        pq.write_table(table, path.with_suffix(".parquet"), **options)


if __name__ == "__main__":
    if sys.argv[1] == "read":
        read(Path(sys.argv[2]), sys.argv[3:])
    else:
        write(Path(sys.argv[2]))
