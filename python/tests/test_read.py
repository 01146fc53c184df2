import datetime
import decimal
import errno
import gc
import gzip
import io
import json
import os
import pathlib
import pickle
import threading
import warnings

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace


class Pipe:
    """Has nothing but `read`, which gives few bytes at a time."""

    def __init__(self, data):
        self.data = io.BytesIO(data)

    def read(self, size):
        return self.data.read(min(size, 999))


SOURCES = {
    "bytes": bytes,
    "bytearray": bytearray,
    "memoryview": memoryview,
    "pyarrow buffer": pa.py_buffer,
    "BytesIO": io.BytesIO,
    "seekable": lambda data: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(data))),
    "pyarrow file": pa.BufferReader,
    "pipe": Pipe,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_sources_in_memory(table, parquet, ipc_stream, kind):
    for data in (pathlib.Path(parquet).read_bytes(), ipc_stream):
        assert pa.table(tailrace.read(SOURCES[kind](data))) == table


def test_readers_share_an_open_file_and_leave_it_open(table, parquet):
    with open(parquet, "rb") as file:
        readers = [tailrace.read(file) for _ in range(3)]
        assert all(pa.table(reader) == table for reader in readers)
        assert file.read(4) == b"PAR1"
    with open(parquet) as text, pytest.raises(TypeError, match="text mode"):
        tailrace.read(text)


def test_a_pipe_gives_each_batch_as_it_comes(table):
    output, into = os.pipe()
    with open(output, "rb") as source, open(into, "wb", buffering=0) as sink:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table[:3])
            reader = tailrace.read(source)
            assert pa.table(next(reader)) == table[:3]
        sink.close()
        assert list(reader) == []


def test_what_a_pipe_has_already_buffered_is_read_too(table, ipc_stream):
    output, into = os.pipe()
    with open(output, "rb") as source:
        # A pipe on Windows holds less than this.
        sink = open(into, "wb")  # noqa: SIM115
        data = b"first line\n" + ipc_stream
        threading.Thread(target=lambda: (sink.write(data), sink.close())).start()
        assert source.readline() == b"first line\n"
        assert pa.table(tailrace.read(source)) == table
        assert os.name == "nt" or os.get_blocking(output)


def test_a_file_objects_exception_is_raised_as_it_is():
    class Broken:
        def read(self, size):
            raise failure

    failure = KeyError("cable cut")
    with pytest.raises(KeyError) as raised:
        tailrace.read(Broken())
    assert raised.value is failure


def test_closing_a_reader_ends_its_thread(ipc_stream):
    before = set(threading.enumerate())
    with tailrace.read(Pipe(ipc_stream), memory=1) as reader:
        threads = set(threading.enumerate()) - before
    for thread in threads:
        thread.join(30)
        assert not thread.is_alive()
    with pytest.raises(tailrace.UsageError, match="closed"):
        next(reader)


def test_keywords_choose_rows_and_columns(table, parquet):
    def read(**keywords):
        return pa.table(tailrace.read(pathlib.Path(parquet), **keywords))

    assert read(columns=["score", "id"], limit=150) == table.select(["score", "id"])[:150]
    assert read(columns="name", format="Parquet", threads=1, memory="1MiB") == table.select(
        ["name"]
    )
    assert read(groups=[3]) == table[300:400]
    assert read(byte_range=tailrace.inspect(parquet)[0].groups[2].byte_range) == table[200:300]
    assert {len(batch) for batch in tailrace.read(parquet, batch_rows=50)} == {50}
    assert {len(batch) for batch in tailrace.read(parquet, options={"batch-rows": 25})} == {25}
    assert "batch-rows" in tailrace.option_keys()


def test_many_files(table):
    os.mkdir("parts")
    pq.write_table(table[:400], "parts/a.parquet")
    tailrace.write(table[400:], "parts/b.arrow")
    for source in ("parts", "parts/*", sorted(pathlib.Path("parts").iterdir())):
        assert pa.table(tailrace.read(source)) == table
    assert [info.rows for info in tailrace.inspect("parts")] == [400, 600]

    pq.write_table(pa.table({"id": pa.array([7], pa.int8())}), "parts/c.parquet")
    with pytest.raises(tailrace.SchemaError, match="c.parquet"):
        list(tailrace.read("parts"))
    last = pa.table(tailrace.read("parts", unify=True)).to_pylist()[-1]
    assert last == {"id": 7, "name": None, "score": None}


def test_pickled_splits_give_each_row_once(table, parquet):
    splits = pickle.loads(pickle.dumps(tailrace.splits(parquet, "4KiB")))
    assert len(splits) > 2
    assert tailrace.Split.from_json(splits[1].to_json()) == splits[1] != splits[0]
    assert pa.concat_tables(pa.table(tailrace.read(split)) for split in splits) == table


def test_reader_schema_as_a_path_or_an_object(table):
    tailrace.write(table[:1], "out.avro")
    written = json.loads(tailrace.read("out.avro").metadata["avro.schema"])
    schema = {**written, "fields": [{"name": "added", "type": "int", "default": 5}]}
    pathlib.Path("new.avsc").write_text(json.dumps(schema))
    for given in (schema, "new.avsc"):
        assert pa.table(tailrace.read("out.avro", reader_schema=given)).to_pylist() == [
            {"added": 5}
        ]


def test_salvage_reports_what_it_left_out(table, ipc_stream):
    reader = tailrace.read(ipc_stream[:-500], salvage=True)
    assert pa.table(reader) == table[:900]
    reader.close()
    assert [type(loss.cause) for loss in reader.losses] == [tailrace.TruncatedError]


def test_inspect_gives_bounds_as_python_values():
    columns = {
        "count": pa.array([2**64 - 1, 1, None], pa.uint64()),
        "ratio": pa.array([0.5, -2.0, None], pa.float32()),
        "flag": [True, False, None],
        "text": ["é", "a", None],
        "blob": [b"\xff", b"\x00", None],
        "price": [decimal.Decimal("1.50"), decimal.Decimal("-0.25"), None],
    }
    days = [datetime.date(2024, 2, 29), datetime.date(1969, 12, 31), None]
    table = pa.table({**columns, "day": days})
    pq.write_table(table, "in.parquet")
    (info,) = tailrace.inspect("in.parquet")
    assert (info.format, info.rows, info.bytes) == ("parquet", 3, os.path.getsize("in.parquet"))
    high, low, _ = ([*row.values()] for row in table.to_pylist())
    assert [column.max for column in info.columns] == [*high[:-1], "2024-02-29"]
    assert [column.min for column in info.columns] == [*low[:-1], "1969-12-31"]
    assert {column.nulls for column in info.columns} == {1}


def test_errors_fit_pythons_own(ipc_stream):
    with pytest.raises(FileNotFoundError) as raised:
        tailrace.read("absent.parquet")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, tailrace.Error)
    assert (copy.file, str(copy)) == ("absent.parquet", str(raised.value))
    assert raised.value.errno == errno.ENOENT

    with pytest.raises(ValueError):
        tailrace.read(b"neither Arrow nor Parquet nor Avro")

    reader = tailrace.read(ipc_stream[:-500])
    for _ in range(2):
        with pytest.raises(EOFError) as raised:
            list(reader)
        assert raised.value.offset > 0


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"colums": ["id"]}, TypeError, "colums"),
        ({"limit": "ten"}, TypeError, "limit"),
        ({"limit": -1}, tailrace.UsageError, "limit"),
        ({"memory": "lots"}, tailrace.UsageError, "not a size"),
        ({"format": "orc"}, tailrace.UsageError, "orc"),
        ({"options": {"batch-row": 1}}, tailrace.UsageError, "batch-rows"),
        ({"columns": ["nme"]}, ValueError, "nme"),
    ],
)
def test_a_wrong_keyword_is_named(parquet, keywords, error, message):
    with pytest.raises(error, match=message):
        tailrace.read(parquet, **keywords)


def test_bounds_outside_the_calendar_or_in_an_unknown_zone():
    edge = 8_210_266_876_799_000
    times = {
        "edge": pa.array([edge], pa.timestamp("ms", "+09:00")),
        "unknown": pa.array([0], pa.timestamp("ms", "Nowhere/Known")),
        "none": pa.array([None], pa.timestamp("ms")),
    }
    (file,) = tailrace.write(pa.table(times), "out.parquet").files
    for columns in (file.columns, tailrace.inspect("out.parquet")[0].columns):
        bounds = [(it.min, it.min_exact) for it in columns]
        assert bounds == [(edge, True), ("1970-01-01T00:00:00Z", True), (None, None)]


def test_arguments_of_no_use_are_refused(parquet):
    with pytest.raises(TypeError, match="`limit`"):
        tailrace.inspect(parquet, limit=1)
    with pytest.raises(tailrace.NotFoundError, match="reader_schema"):
        tailrace.read(parquet, reader_schema="missing.avsc")
    with pytest.raises(tailrace.UsageError, match="-1"):
        tailrace.splits(parquet, -1)


def test_a_second_loop_is_an_error_but_an_iterator_can_be_resumed(parquet):
    reader = tailrace.read(parquet)
    batches = iter(reader)
    assert len(next(batches)) == 100
    for second_use in (list, pa.table):
        with pytest.raises(ValueError, match="only once"):
            second_use(reader)
    assert sum(map(len, batches)) == 900

    reader = tailrace.read(parquet)
    pa.RecordBatchReader.from_stream(reader).read_next_batch()
    with pytest.raises(tailrace.UsageError):
        list(reader)


def test_a_reader_keeps_its_file_object_open():
    table = pa.table({"n": range(2_000_000)})
    pq.write_table(table, "large.parquet", row_group_size=10_000)
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        reader = tailrace.read(pathlib.Path("large.parquet").open("rb"), memory="1MiB")  # noqa: SIM115
        gc.collect()
        assert pa.table(reader) == table


@pytest.mark.parametrize("key", ["uuid()", "'\\x01a'::blob", "interval 2 days", "1.50", "true"])
def test_a_partition_key_that_duckdb_also_stores_agrees_with_its_directory(key):
    options = "format parquet, partition_by k, write_partition_columns"
    duckdb.sql(f"copy (select {key} k, 1 n) to 't' ({options})")
    assert pa.table(tailrace.read("t")).column_names == ["k", "n"]
