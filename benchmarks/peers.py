"""Times the peers that are called from Python, on request: peers.py PROGRAM PACKAGE_DIRECTORY

The arguments are where tailrace was built, for the tasks that need it.
It takes the requests of `timer serve`. It is a process of its own because Polars sizes its thread
pool once, from the cores that it may use when it starts.
"""

import importlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

from data import BATCH_ROWS, connect, read_ipc, write_ipc
from filters import filter_work
from partitions import PARTITIONINGS, partition_work
from queries import QUERIES
from sorts import SORTS, sort_work
from tasks import COPY, OURS, TASKS, Task

CORES = len(os.sched_getaffinity(0))

Work = Callable[[], object]


class Table:
    """One table in each library's own memory layout, converted before any clock starts."""

    def __init__(self, stem: str) -> None:
        self.stem = stem
        self.path = Path(f"{stem}.arrow")

    @cached_property
    def bytes(self) -> pa.Buffer:
        return read_bytes(self.path)

    @cached_property
    def arrow(self) -> pa.Table:
        return pa.ipc.open_file(self.bytes).read_all()

    @cached_property
    def polars(self) -> pl.DataFrame:
        return pl.DataFrame(self.arrow)

    @cached_property
    def polars_in_chunks(self) -> pl.DataFrame:
        frame = pl.from_arrow(self.arrow, rechunk=False)
        assert isinstance(frame, pl.DataFrame)
        return frame

    @cached_property
    def duckdb(self) -> duckdb.DuckDBPyConnection:
        database = connect(CORES)
        database.from_arrow(self.arrow).create("t")
        return database


def read_bytes(path: Path) -> pa.Buffer:
    with pa.OSFile(str(path)) as file:
        return file.read_buffer()


def pyarrow_work(task: Task, table: Table, path: Path) -> Work:
    match task.name.split("-"):
        case ["parquet", "read", _]:
            return lambda: pq.read_table(path)
        case ["ipc", "read", _]:
            return lambda: read_ipc(path)
        case ["parquet", "write", codec]:
            arrow, level = table.arrow, 1 if codec == "zstd" else None
            return lambda: pq.write_table(arrow, path, compression=codec, compression_level=level)
        case ["ipc", "write", codec]:
            arrow = table.arrow
            return lambda: write_ipc(arrow, path, None if codec == "none" else codec)
        case ["csv", "read"]:
            return lambda: pyarrow.csv.read_csv(path)
        case ["jsonl", "read"]:
            return lambda: pyarrow.json.read_json(path)
        case ["csv", "write"]:
            arrow = table.arrow
            return lambda: pyarrow.csv.write_csv(arrow, path)
    raise ValueError(f"pyarrow has no {task.name}")


def polars_work(task: Task, table: Table, path: Path) -> Work:
    match task.name.split("-"):
        case ["convert", *_]:
            return lambda: pl.scan_ipc(table.path).sink_parquet(path, compression="snappy")
        case ["parquet", "read", _]:
            return lambda: pl.read_parquet(path)
        case ["avro", "read", _]:
            return lambda: pl.read_avro(path)
        case ["ipc", "read", _]:
            return lambda: pl.read_ipc(path)
        case ["csv", "read"]:
            return lambda: pl.read_csv(path, try_parse_dates=True)
        case ["jsonl", "read"]:
            return lambda: pl.read_ndjson(path)
    frame = table.polars_in_chunks if task.is_text else table.polars
    snappy: Literal["snappy", "uncompressed"] = (
        "snappy" if task.name.endswith("snappy") else "uncompressed"
    )
    match task.name.split("-"):
        case ["parquet", "write", "zstd"]:
            return lambda: frame.write_parquet(path, compression="zstd", compression_level=1)
        case ["parquet", "write", _]:
            return lambda: frame.write_parquet(path, compression=snappy)
        case ["avro", "write", _]:
            return lambda: frame.write_avro(path, compression=snappy)
        case ["ipc", "write", codec]:
            return lambda: frame.write_ipc(
                path, compression="lz4" if codec == "lz4" else "uncompressed"
            )
        case ["csv", "write"]:
            return lambda: frame.write_csv(path)
        case ["jsonl", "write"]:
            return lambda: frame.write_ndjson(path)
    raise ValueError(f"Polars has no {task.name}")


def duckdb_work(task: Task, table: Table, path: Path) -> Work:
    match task.name.split("-"):
        case ["parquet", "read", _]:
            database = connect(CORES)
            return lambda: sum(
                map(len, database.read_parquet(str(path)).to_arrow_reader(BATCH_ROWS))
            )
        case ["parquet", "write", codec]:
            database = table.duckdb
            codec = {"none": "uncompressed", "zstd": "zstd, compression_level 1"}.get(codec, codec)
            query = f"copy t to ? (format parquet, compression {codec})"
            return lambda: database.execute(query, [str(path)])
        case ["csv" | "jsonl", "read"]:
            database, query = connect(CORES), "from '{}'".format(str(path).replace("'", "''"))
            return lambda: sum(map(len, database.sql(query).to_arrow_reader(BATCH_ROWS)))
        case ["csv" | "jsonl" as form, "write"]:
            database, query = table.duckdb, f"copy t to ? (format {form.removesuffix('l')})"
            return lambda: database.execute(query, [str(path)])
    raise ValueError(f"DuckDB has no {task.name}")


def copy_work(task: Task, table: Table, path: Path) -> Work:
    if task.converts:
        return lambda: path.write_bytes(read_bytes(table.path))
    if task.writes:
        content = table.bytes
        return lambda: path.write_bytes(content)
    return lambda: read_bytes(table.path)


def tailrace_work(task: Task, table: Table, path: Path) -> Work:
    if task.converts:
        # The whole program, its start included.
        command = [sys.argv[1], "convert", str(table.path), str(path), "--to", "parquet"]
        return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    tailrace: Any = importlib.import_module("tailrace")
    match task.name.split("-"):
        case ["avro", "read", _]:
            return lambda: drain(tailrace.read(path))
        case [_, "read", *_]:
            views = task.is_text or task.name.endswith("views")
            return lambda: pa.table(tailrace.read(path, views=views))
        case [form, "write", *codec]:
            arrow, options = table.arrow, {"format": {"ipc": "ipc-file"}.get(form, form)}
            if codec:
                options["compression"] = {"zstd": "zstd:1"}.get(codec[0], codec[0])
            return lambda: tailrace.write(arrow, path, **options)
    raise ValueError(f"tailrace has no {task.name}")


def drain(batches: Iterable[object]) -> None:
    for _ in batches:
        pass


LIBRARIES = {
    "pyarrow": pyarrow_work,
    "Polars": polars_work,
    "DuckDB": duckdb_work,
    COPY: copy_work,
    OURS: tailrace_work,
}


def work_of(library: str, task: Task, table: Table, case: str, out: str) -> Work:
    path = Path(out if task.writes else f"{table.stem}.{task.extension}")
    if task.filters:
        return filter_work(library, QUERIES[case], path, CORES)
    if task.sorts and library != COPY:
        return sort_work(library, SORTS[case], f"{table.stem}.parquet", path, CORES)
    if task.partitions and library != COPY:
        return partition_work(library, PARTITIONINGS[case], f"{table.stem}.parquet", path, CORES)
    return LIBRARIES[library](task, table, path)


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def decode(task: Task, table: Table, case: str, out: str) -> None:
    """Writes what tailrace reads as an IPC stream, to be checked."""
    found: Any
    if task.name.startswith("avro"):
        found = pa.table(importlib.import_module("tailrace").read(f"{table.stem}.{task.extension}"))
    else:
        found = work_of(OURS, task, table, case, out)()
    with pa.ipc.new_stream(out, found.schema) as writer:
        writer.write_table(found)


def main() -> None:
    sys.path.insert(0, sys.argv[2])
    pa.set_cpu_count(CORES)
    task, table, case = TASKS["convert"], Table(""), ""
    for line in sys.stdin:
        words = line.rstrip("\n").split("\t")
        try:
            if words[0] == "prepare":
                task, table = TASKS[words[1]], table if table.stem == words[2] else Table(words[2])
                case = "".join(words[3:])
                reply = "ok\t0"
            elif words[0] == "decode":
                decode(task, table, case, words[2])
                reply = "ok\t0"
            else:
                reply = f"ok\t{seconds(work_of(words[0], task, table, case, words[1]))}"
        except (Exception, pl.exceptions.PanicException) as error:
            reply = "error\t" + " ".join(str(error).split())
        print(reply, flush=True)


if __name__ == "__main__":
    main()
