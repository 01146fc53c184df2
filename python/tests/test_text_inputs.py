"""CSV and JSON Lines in directories, globs, bytes and file objects."""

import bz2
import gzip
import io
import lzma
import pathlib

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import read

import tailrace

TEXT = {"csv": b"id\n%d\n", "jsonl": b'{"id":%d}\n'}
COMPRESS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def make(format, *names):
    """Each file in `in/` has one row, whose `id` is the file's position."""
    for id, name in enumerate(names):
        path = pathlib.Path("in", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(COMPRESS.get(path.suffix, bytes)(TEXT[format] % id))


def ids(source, **options):
    return read(source, **options)["id"].to_pylist()


@pytest.mark.parametrize(
    ("format", "names"),
    [
        ("csv", ["a.csv", "b.TSV", "c.csv.gz", "d.tsv.zst", "e.csv.bz2", "f.csv.xz"]),
        ("jsonl", ["a.jsonl", "b.ndjson", "c.jsonl.gz", "d.ndjson.zst"]),
    ],
)
def test_text_is_data_by_its_extension(format, names):
    make(format, *names, "_SUCCESS", ".a.csv.crc")
    assert ids("in") == ids("in/*") == ids("in", format=format) == list(range(len(names)))


@pytest.mark.parametrize(("format", "ending"), [("csv", "txt"), ("jsonl", "json.gz")])
def test_txt_and_json_are_data_only_when_asked_for(format, ending):
    make(format, f"a.{format}", f"b.{ending}")
    for source in ["in", "in/*"]:
        with pytest.raises(tailrace.UnsupportedError, match=f"b.{ending}: .*`--from {format}`"):
            read(source)
    with pytest.raises(tailrace.UnsupportedError, match="--from"):
        tailrace.splits("in")
    assert ids("in", format=format) == ids(f"in/*.{{{format},{ending}}}") == [0, 1]
    assert ids(f"in/b.{ending}") == ids(f"in/*.{ending}") == [1]


@pytest.mark.parametrize(
    "stray", ["README", "README.md", "readme.txt", "LICENSE-2", "Makefile", "chart1.png", "x.json"]
)
def test_a_stray_file_is_never_rows(stray):
    make("csv", "a.csv", stray)
    with pytest.raises(tailrace.UnsupportedError, match=f"{stray}: by its name this is not CSV"):
        read("in", format="csv", unify=True)
    assert ids("in/*.csv", format="csv") == [0]


def test_a_directory_that_is_being_replaced_is_refused():
    make("csv", "a.csv", "REPLACE-UNFINISHED-0123456789abcdef")
    with pytest.raises(tailrace.IoError, match="being replaced"):
        read("in", format="csv")


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_the_part_files_of_hive_and_spark(format):
    make(format, "day=1/000000_0", "day=1/000001_0.gz", "day=2/part-00000", "day=2/_SUCCESS")
    assert read("in", format=format).to_pydict() == {"id": [0, 1, 2], "day": [1, 1, 2]}


def test_a_glob_makes_any_name_data():
    make("csv", "a.dat", "xaa", "README")
    assert ids("in/*.dat", format="csv") == [0]
    assert ids("in/x*", format="csv") == [1]


@pytest.mark.parametrize("name", ["part.parquet", "000000_0"])
@pytest.mark.parametrize("options", [{}, {"unify": True}, {"columns": ["id"]}])
def test_a_csv_file_among_parquet_adds_no_rows(name, options):
    make("csv", "manifest.csv")
    pq.write_table(pa.table({"id": [7]}), f"in/{name}")
    with pytest.raises(tailrace.UnsupportedError, match=f"manifest.csv: .*among .*`{name}`"):
        read("in", **options)
    assert ids(["in/manifest.csv", f"in/{name}"], **options) == [0, 7]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_bytes_and_file_objects(table, format):
    written = io.BytesIO()
    tailrace.write(table, written, format)
    path = pathlib.Path(f"table.{format}")
    path.write_bytes(written.getvalue())
    assert duckdb.sql(f"from '{path}'").to_arrow_table() == table
    with open(path, "rb") as named, gzip.open(io.BytesIO(gzip.compress(path.read_bytes()))) as z:
        for source in [written.getvalue(), written, z]:
            assert read(source, format=format) == table
        assert read(named) == table


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_casts_of_text_files(format):
    texts = {"code": ["007"], "price": ["1.50"], "wait": ["PT2S"], "level": ["low"]}
    tailrace.write(pa.table(texts), f"in.{format}")
    types = {
        "code": pa.int16(),
        "price": pa.decimal128(5, 2),
        "wait": pa.duration("s"),
        "level": pa.dictionary(pa.int8(), pa.string()),
    }
    expected = pa.table(texts | {"wait": [2]}).cast(pa.schema(types))
    assert read(f"in.{format}", cast=types) == expected
    with pytest.raises(tailrace.DataError, match=r"price.*1\.50"):
        read(f"in.{format}", cast={"price": "int64"})
    with pytest.raises(tailrace.UsageError, match="did you mean `price`"):
        read(f"in.{format}", cast={"prize": "int64"})


def test_the_sample_keeps_its_postcodes():
    sample = pathlib.Path(__file__).parents[2] / "samples" / "orders.csv"
    found = read(sample)
    assert "04109" in found["postcode"].to_pylist()
    options = pyarrow.csv.ConvertOptions(column_types=found.schema, strings_can_be_null=True)
    assert found == pyarrow.csv.read_csv(sample, convert_options=options)
