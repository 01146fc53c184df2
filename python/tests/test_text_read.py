"""CSV and JSON Lines that other programs wrote with their defaults."""

import csv
import datetime
import json
import pathlib

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from support import read

import tailrace

TABLE = pa.table(
    {
        "id": [1, -(2**63), 2**53 + 1],
        "x": [0.1 + 0.2, None, -1.5e-300],
        "ok": [True, False, None],
        "zip": ["04500", "10115", None],
        "text": ['5" nail, "new"', "two\nlines é😀", "NA"],
        "day": [datetime.date(2026, 2, 25), None, datetime.date(1600, 1, 1)],
        "at": [
            datetime.datetime(2026, 2, 25, 10, 0, 0, 123456),
            None,
            datetime.datetime(1969, 1, 1),
        ],
    }
)
NESTED = TABLE.append_column("items", pa.array([[{"n": 1, "tags": ["a"]}], [], None]))


def by_csv_module(table, path, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, table.column_names, **dialect)
        writer.writeheader()
        writer.writerows(table.to_pylist())


def by_json_module(table, path):
    pathlib.Path(path).write_text(json.dumps(table.to_pylist(), default=str, indent=2))


CSV_WRITERS = {
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_csv(path),
    "polars": lambda table, path: pl.from_arrow(table).write_csv(path),
    "pyarrow": pyarrow.csv.write_csv,
    "pandas": lambda table, path: table.to_pandas().to_csv(path),
    "csv": by_csv_module,
    "csv, tabs": lambda table, path: by_csv_module(table, path, dialect="excel-tab"),
}
JSON_WRITERS = {
    "duckdb": lambda table, path: duckdb.execute(f"copy (from \"table\") to '{path}'"),
    "polars": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    "polars, one array": lambda table, path: pl.from_arrow(table).write_json(path),
    "json": by_json_module,
}


@pytest.mark.parametrize("writer", CSV_WRITERS)
def test_csv_gives_the_table_that_was_written(writer):
    CSV_WRITERS[writer](TABLE, "a.csv")
    assert read("a.csv", columns=TABLE.column_names) == TABLE


@pytest.mark.parametrize("writer", JSON_WRITERS)
def test_json_gives_the_table_that_was_written(writer):
    JSON_WRITERS[writer](NESTED, "a.json")
    assert read("a.json") == NESTED


@pytest.mark.parametrize(("name", "table"), [("a.csv.gz", TABLE), ("a.jsonl.zst", NESTED)])
def test_our_own_output_reads_back(name, table):
    tailrace.write(table, name)
    assert read(name) == table


def test_the_directories_that_spark_writes(spark):
    table = TABLE.select(["id", "x", "ok", "zip", "text"])
    frame = spark.createDataFrame(table).repartition(5)
    here = pathlib.Path.cwd()
    frame.write.json(str(here / "json"))
    frame.write.csv(str(here / "csv"))
    expected = table.sort_by("id")
    assert read("json", format="jsonl", columns=table.column_names).sort_by("id") == expected
    with pytest.raises(tailrace.Error, match=r"csv\.(header|escape)"):
        read("csv")
    found = read("csv", options={"csv.header": False, "csv.escape": "\\"})
    assert found.rename_columns(table.column_names).sort_by("id") == expected


def test_an_error_has_its_line_and_column():
    with pytest.raises(tailrace.DataError) as caught:
        read(b'a,b\n"x\ny",1\nz,1.5\n', format="csv", cast={"b": "int64"})
    assert (caught.value.line, caught.value.column) == (4, "b")


def test_text_that_looks_like_a_null_or_a_value_reads_back():
    table = pa.table({"7": ["1", "null", " "], "2026-01-01": [1, 2, None]})
    tailrace.write(table, "a.csv")
    assert read("a.csv") == table
