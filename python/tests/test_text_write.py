"""Other programs read our CSV and JSON Lines back exactly."""

import json
import pathlib
import random
import struct
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.json
import pytest

import tailrace

ROWS = 500
WORDS = ["", "NA", "NULL", "a,b", 'say "hi"', "two\nlines", " padded ", "naïve 😀", "- item", "\\"]


@pytest.fixture
def flat():
    rng = random.Random(1)

    def column(make, kind):
        return pa.array([None if row % 11 == 10 else make() for row in range(ROWS)], kind)

    def double():
        bits = struct.unpack("d", struct.pack("Q", rng.getrandbits(62)))[0]
        return rng.choice([bits, rng.gauss(0, 1e3), float(rng.randrange(100))])

    def instant():
        unit = 1000 ** rng.randrange(3)
        return rng.randrange(2**51) // unit * unit

    return pa.table(
        {
            "id": range(ROWS),
            "count": column(lambda: rng.randrange(-(2**63), 2**63), pa.int64()),
            "double": column(double, pa.float64()),
            "single": column(rng.random, pa.float32()),
            "flag": column(lambda: rng.random() < 0.5, pa.bool_()),
            "text": column(lambda: rng.choice(WORDS), pa.string()),
            "price": column(lambda: Decimal(rng.randrange(10**24)) / 100, pa.decimal128(30, 2)),
            "day": column(lambda: rng.randrange(-9999, 99999), pa.date32()),
            "at": column(instant, pa.timestamp("us")),
            "instant": column(instant, pa.timestamp("us", "UTC")),
        }
    )


@pytest.fixture
def nested():
    tags = pa.array([[("a", 1), ("b c", None)], [], None], pa.map_(pa.string(), pa.int64()))
    items = [[{"sku": 'a"\n', "price": 1.0}, None], [], None]
    return pa.table({"id": [0, 1, 2], "tags": tags, "items": items})


def duckdb_reads(table, function, path, options=""):
    db = duckdb.connect()
    relation = db.from_arrow(table)
    types = {name: str(kind) for name, kind in zip(relation.columns, relation.types, strict=True)}
    read = db.sql(f"from {function}('{path}', columns={types}{options})").to_arrow_table()
    return read.cast(table.schema)


def test_csv_is_read_back_with_its_types_given(flat):
    tailrace.write(flat, "a.csv")
    convert = pyarrow.csv.ConvertOptions(
        column_types=flat.schema, strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    assert pyarrow.csv.read_csv("a.csv", convert_options=convert) == flat
    frame = pl.from_arrow(flat)
    assert pl.read_csv("a.csv", schema=frame.schema).equals(frame)
    assert duckdb_reads(flat, "read_csv", "a.csv", ", allow_quoted_nulls=false") == flat


def test_csv_is_read_back_with_its_types_guessed(flat):
    table = flat.drop_columns(["single", "price", "text"])
    tailrace.write(table, "a.csv")
    assert pyarrow.csv.read_csv("a.csv").cast(table.schema) == table
    assert pl.read_csv("a.csv", try_parse_dates=True).to_arrow() == table
    assert duckdb.sql("from 'a.csv'").to_arrow_table().cast(table.schema) == table
    frame = pd.read_csv(
        "a.csv", float_precision="round_trip", parse_dates=["at", "instant"], date_format="ISO8601"
    )
    for name in ["double", "at", "instant"]:
        assert pa.array(frame[name]).cast(table[name].type) == table[name].chunk(0)


def test_json_lines_are_read_back(flat, nested):
    for table in flat, nested:
        tailrace.write(table, "a.jsonl")
        assert duckdb_reads(table, "read_json", "a.jsonl") == table
    tailrace.write(flat, "a.jsonl")
    frame = pl.from_arrow(flat)
    read = pl.read_ndjson("a.jsonl", schema={**frame.schema, "price": pl.String})
    assert read.cast(frame.schema).equals(frame)
    table = flat.drop_columns("day")
    parse = pyarrow.json.ParseOptions(table.schema, unexpected_field_behavior="ignore")
    assert pyarrow.json.read_json("a.jsonl", parse_options=parse) == table


def test_nested_values_in_csv_are_json(nested):
    tailrace.write(nested, "a.csv")
    first = pl.read_csv("a.csv").row(0, named=True)
    assert json.loads(first["tags"]) == {"a": 1, "b c": None}
    assert json.loads(first["items"]) == nested["items"][0].as_py()


def write_members(table, path):
    with tailrace.Writer(path, table.schema) as writer:
        for batch in table.to_batches(100):
            writer.write(batch)
            writer.end_group()


@pytest.mark.parametrize("compressor", ["gz", "zst", "bz2", "xz"])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_every_member_of_a_compressed_file_is_read(table, kind, compressor):
    path, ids = f"a.{kind}.{compressor}", table["id"].to_pylist()
    write_members(table, path)
    if compressor != "zst":
        frame = pd.read_csv(path) if kind == "csv" else pd.read_json(path, lines=True)
        assert list(frame["id"]) == ids
    if compressor != "xz":
        read = pyarrow.csv.read_csv if kind == "csv" else pyarrow.json.read_json
        assert read(path)["id"].to_pylist() == ids
    if compressor in ("gz", "zst"):
        assert list((pl.read_csv if kind == "csv" else pl.read_ndjson)(path)["id"]) == ids
        assert duckdb.sql(f"select list(id) from '{path}'").fetchall() == [(ids,)]


@pytest.mark.parametrize("compressor", ["gz", "bz2", "xz"])
def test_pandas_refuses_the_compressed_output_of_a_failed_writer(table, compressor):
    writer = tailrace.Writer(f"a.csv.{compressor}", table.schema, live=True)
    writer.write(table)
    writer.flush()
    writer.abort()
    with pytest.raises(EOFError):
        pd.read_csv(f"a.csv.{compressor}")


def test_a_formula_publishes_nothing_until_the_caller_chooses():
    table = pa.table({"note": ["fine", "=1+1"]})
    with pytest.raises(tailrace.Error, match="column `note`: row 2: .*csv.formulas=escape"):
        tailrace.write(table, "a.csv")
    assert not list(pathlib.Path().iterdir())
    tailrace.write(table, "a.csv", options={"csv.formulas": "keep"})
    assert pyarrow.csv.read_csv("a.csv") == table


def test_spark_reads_both_formats_and_every_member(spark, flat, nested, tmp_path):
    from pyspark.sql.pandas.types import from_arrow_schema

    def reader(table):
        return spark.read.schema(from_arrow_schema(table.schema, prefer_timestamp_ntz=True))

    # Spark takes "" for null unless it is given another word for that.
    table = flat.filter(pa.compute.field("text") != "")
    for compressor in ["", ".gz", ".bz2"]:
        csv, lines = (str(tmp_path / f"a.{kind}{compressor}") for kind in ("csv", "jsonl"))
        write_members(table, csv)
        write_members(flat, lines)
        read = reader(table).csv(csv, header=True, escape='"', multiLine=True)
        assert read.toArrow().cast(table.schema) == table
        assert reader(flat).json(lines).toArrow().cast(flat.schema) == flat
    tailrace.write(nested, "n.jsonl")
    assert reader(nested).json(str(tmp_path / "n.jsonl")).toArrow().cast(nested.schema) == nested
