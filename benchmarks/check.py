"""Checks with other libraries that what tailrace wrote or read holds the table's values."""

from itertools import islice
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from data import connect, read_ipc
from programs import Timer
from tasks import Task

#: fastavro takes a quarter of a minute over a table, so it checks these rows and arrow-rs all.
FASTAVRO_ROWS = 10_000


class WrongValues(Exception):
    pass


def check(task: Task, expected: pa.Table, out: Path, timer: Timer) -> None:
    """Checks the file `out` that tailrace just wrote or, if the task reads, what it reads."""
    decoded = out.with_name("decoded.arrows")
    if not task.writes:
        timer.ask("decode", "tailrace", str(decoded))
    elif task.is_text:
        return compare(read_text(task, out, expected), expected)
    elif task.name.startswith("avro"):
        with out.open("rb") as file:
            first_rows = list(islice(fastavro.reader(file), FASTAVRO_ROWS))
        if first_rows != expected.slice(0, FASTAVRO_ROWS).to_pylist(maps_as_pydicts="strict"):
            raise WrongValues("fastavro reads other rows")
        timer.ask("decode", "arrow-rs", str(decoded), str(out))
    else:
        return compare(
            read_ipc(out) if task.name.startswith("ipc") else pq.read_table(out), expected
        )
    with pa.memory_map(str(decoded)) as file:
        decoded.unlink()
        compare(pa.ipc.open_stream(file).read_all(), expected)


def read_text(task: Task, path: Path, like: pa.Table) -> pa.Table:
    """By DuckDB, which is told the types."""
    database = connect(1)
    source = database.from_arrow(like)
    types = dict(zip(source.columns, map(str, source.types), strict=True))
    if task.name.startswith("csv"):
        query = "from read_csv($path, columns=$types, header=true, auto_detect=false)"
    else:
        query = "from read_json($path, columns=$types, format='newline_delimited')"
    return database.sql(query, params={"path": str(path), "types": types}).to_arrow_table()


def as_struct(maps: pa.ChunkedArray, kind: pa.StructType) -> pa.ChunkedArray:
    """JSON has no maps, and objects with few keys are read as structs."""
    members = [pc.map_lookup(maps, field.name, "first") for field in kind]
    entries = sum(it.offsets[-1].as_py() - it.offsets[0].as_py() for it in maps.chunks)
    if sum(pc.count(it).as_py() for it in members) != entries:
        raise WrongValues("keys of a map are missing")
    return pc.make_struct(*members, field_names=kind.names)


def compare(actual: pa.Table, expected: pa.Table) -> None:
    if actual.column_names != expected.column_names:
        raise WrongValues("the columns have other names")
    for name, found, wanted in zip(
        expected.column_names, actual.columns, expected.columns, strict=True
    ):
        if found.equals(wanted):
            continue
        if pa.types.is_map(wanted.type) and pa.types.is_struct(found.type):
            wanted = as_struct(wanted, found.type)
        # Views, dictionaries in another order, and another name for UTC all hold the same values.
        kind = wanted.type.value_type if pa.types.is_dictionary(wanted.type) else wanted.type
        if not found.cast(kind).equals(wanted.cast(kind)):
            raise WrongValues(f"column {name} differs")
