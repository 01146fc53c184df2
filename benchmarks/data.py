"""The tables' files. Other libraries write them, each when it is first needed."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fastavro.write import Writer

from tables import TABLES

BATCH_ROWS = 65_536
AVRO_BLOCK_SIZE = 64_000


@dataclass(frozen=True)
class Data:
    directory: Path
    scale: float
    seed: int

    def file(self, table: str, extension: str) -> Path:
        """The path of a table's file, which is made if it is missing."""
        writers: dict[str, Callable[[Path], None]] = {
            "arrow": lambda out: write_ipc(self.generate(table), out),
            "lz4.arrow": lambda out: write_ipc(self.load(table), out, "lz4"),
            "parquet": lambda out: pq.write_table(
                self.load(table), out, row_group_size=4 * BATCH_ROWS
            ),
            "plain.parquet": lambda out: pq.write_table(
                self.load(table), out, row_group_size=4 * BATCH_ROWS, compression="none"
            ),
            "indexed.parquet": lambda out: pq.write_table(
                self.load(table), out, row_group_size=4 * BATCH_ROWS, write_page_index=True
            ),
            "avro": lambda out: write_avro(self.load(table), out),
            "snappy.avro": lambda out: compress_avro(self.file(table, "avro"), out),
            "csv": lambda out: write_text(self.file(table, "parquet"), out, "csv"),
            "jsonl": lambda out: write_text(self.file(table, "parquet"), out, "json"),
        }
        return self.made(f"{table}.{extension}", writers[extension])

    def made(self, name: str, write: Callable[[Path], None]) -> Path:
        path = self.directory / name
        if not path.exists():
            print(f"making {path}", file=sys.stderr)
            self.directory.mkdir(parents=True, exist_ok=True)
            # An interrupted run must not leave half a file under the real name.
            partial = self.directory / f"{name}.partial"
            write(partial)
            partial.rename(path)
        return path

    def generate(self, table: str) -> pa.Table:
        return TABLES[table](self.scale, np.random.default_rng(self.seed)).combine_chunks()

    def load(self, table: str) -> pa.Table:
        return read_ipc(self.file(table, "arrow"))


def read_ipc(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def write_ipc(table: pa.Table, path: Path, codec: str | None = None) -> None:
    options = pa.ipc.IpcWriteOptions(compression=codec)
    with pa.ipc.new_file(path, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=BATCH_ROWS)


def connect(threads: int) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False})


def write_text(parquet: Path, path: Path, form: str) -> None:
    query = f"copy (from read_parquet($parquet)) to $path (format {form})"
    connect(1).execute(query, {"parquet": str(parquet), "path": str(path)})


def avro_type(kind: pa.DataType, name: str) -> Any:
    if pa.types.is_struct(kind):
        fields = [{"name": f.name, "type": avro_field(f, f"{name}_{f.name}")} for f in kind]
        return {"type": "record", "name": name, "fields": fields}
    if pa.types.is_map(kind):
        return {"type": "map", "values": avro_field(kind.item_field, name)}
    if pa.types.is_list(kind):
        return {"type": "array", "items": avro_field(kind.value_field, name)}
    if pa.types.is_decimal(kind):
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    if pa.types.is_timestamp(kind):
        return {"type": "long", "logicalType": "timestamp-micros"}
    if pa.types.is_date32(kind):
        return {"type": "int", "logicalType": "date"}
    return {"int32": "int", "int64": "long", "bool": "boolean"}.get(str(kind), str(kind))


def avro_field(field: pa.Field, name: str) -> Any:
    kind = avro_type(field.type, name)
    return ["null", kind] if field.nullable else kind


def write_avro(table: pa.Table, path: Path) -> None:
    schema = avro_type(pa.struct(table.schema), "row")
    rows = (r for b in table.to_batches(BATCH_ROWS) for r in b.to_pylist(maps_as_pydicts="strict"))
    with path.open("wb") as out:
        fastavro.writer(out, schema, rows, sync_interval=AVRO_BLOCK_SIZE)


def compress_avro(source: Path, path: Path) -> None:
    with source.open("rb") as plain, path.open("wb") as out:
        blocks = fastavro.block_reader(plain)
        writer = Writer(out, blocks.writer_schema, codec="snappy")
        for block in blocks:
            writer.write_block(block)
