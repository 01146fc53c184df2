import io
import os
import pathlib
import threading
from datetime import timedelta

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace


def test_keywords_and_summary(table):
    budget = tailrace.Budget("8MiB")
    options = {"parquet.row-group-rows": 400}
    summary = tailrace.write(table, "out.bin", "parquet", "zstd:3", options=options, memory=budget)
    metadata = pq.read_metadata("out.bin")
    assert (metadata.num_row_groups, metadata.row_group(0).column(0).compression) == (3, "ZSTD")
    (file,) = summary.files
    assert (file.path, file.rows, file.bytes) == ("out.bin", 1000, os.path.getsize("out.bin"))
    assert (file.columns[0].min, file.columns[0].max, file.columns[1].nulls) == (0, 999, 143)
    assert budget.limit == 8 << 20 and budget.peak > 0


def test_a_writer_publishes_at_the_end_of_its_block(table):
    with tailrace.Writer(pathlib.Path("out.parquet"), table.schema) as writer:
        writer.write(table[:10])
        writer.end_group()
        writer.write(table[10:].to_batches(100))
        assert not os.path.exists("out.parquet")
    assert writer.summary.rows == 1000
    assert pq.read_table("out.parquet") == table
    assert pq.read_metadata("out.parquet").row_group(0).num_rows == 10


def failing(table):
    yield table
    raise KeyError("source failed")


def test_a_failure_leaves_the_older_file_and_nothing_else(table):
    older = pathlib.Path("out.parquet")
    older.write_bytes(b"older")
    with pytest.raises(KeyError):
        tailrace.write(failing(table), older)
    with pytest.raises(KeyError), tailrace.Writer(older, table.schema) as writer:
        writer.write(table)
        raise KeyError
    with tailrace.Writer(older, table.schema) as writer:
        writer.write(table)
        writer.abort()
    with pytest.raises(FileExistsError):
        tailrace.write(table, older, if_exists="error")
    tailrace.Writer(older, table.schema).write(table)
    assert (os.listdir(), older.read_bytes()) == (["out.parquet"], b"older")


@pytest.mark.parametrize("bad", [failing, lambda table: table.select(["id"]).to_batches()[0]])
def test_a_caught_failure_still_publishes_nothing(table, bad):
    with pytest.raises(tailrace.Error), tailrace.Writer("out.arrow", table.schema) as writer:
        writer.write(table)
        with pytest.raises((KeyError, tailrace.SchemaError)):
            writer.write(bad(table))
    assert os.listdir() == []


def test_no_batches_need_a_schema(table):
    with pytest.raises(tailrace.UsageError, match="schema"):
        tailrace.write([], "out.parquet")
    tailrace.write([], "out.parquet", schema=table.schema)
    assert pq.read_table("out.parquet") == table[:0]


class Narrow(io.RawIOBase):
    """Takes part of what it is given, as a raw file may."""

    data = b""

    def write(self, data):
        self.data += data[:999]
        return len(data[:999])


def test_file_objects_get_every_byte_and_stay_open(table):
    memory, narrow = io.BytesIO(), Narrow()
    with open("out.parquet", "wb") as file:
        tailrace.write(table, file)
        assert pq.read_table("out.parquet") == table
    tailrace.write(table, memory, "parquet")
    tailrace.write(table, narrow, "parquet")
    assert memory.getvalue() == narrow.data == pathlib.Path("out.parquet").read_bytes()
    assert pa.table(tailrace.read(memory)) == table


def test_a_file_objects_exception_is_raised_as_it_is(table):
    class Full:
        def write(self, data):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        tailrace.write(table, Full(), "avro")


def test_a_stream_that_failed_does_not_look_whole(table):
    output = io.BytesIO()
    with pytest.raises(KeyError), tailrace.Writer(output, table.schema, "ipc-stream") as writer:
        writer.write(table)
        writer.flush()
        raise KeyError
    with pytest.raises((pa.ArrowException, OSError)):
        pa.ipc.open_stream(output.getvalue()).read_all()


def test_a_live_file_can_be_followed(table):
    with tailrace.Writer("out.arrows", table.schema, live=True) as writer:
        writer.write(table[:5])
        writer.flush()
        reader = tailrace.read("out.arrows", follow=True)
        assert len(next(reader)) == 5
        writer.write(table[5:])
    assert pa.table(reader) == table[5:]


@pytest.mark.parametrize("kind", ["batches", "tables", "pyarrow reader"])
@pytest.mark.parametrize("path", ["out.arrows", "out.avro"])
def test_a_follower_gets_each_batch_before_the_next_is_made(python, kind, path):
    python(f"""
        import os, time, pyarrow as pa, tailrace
        batch = pa.record_batch({{"id": [1, 2]}})
        def made(item):
            yield item
            while not (os.path.exists("{path}") and os.path.getsize("{path}")):
                time.sleep(0.01)
            with tailrace.read("{path}", follow=True) as follower:
                assert len(next(follower)) == 2
        data = {{
            "batches": made(batch),
            "tables": made(pa.table(batch)),
            "pyarrow reader": pa.RecordBatchReader.from_batches(batch.schema, made(batch)),
        }}
        assert tailrace.write(data["{kind}"], "{path}", live=True).rows == 2
    """)


def test_abort_ends_a_write_that_waits_in_another_thread(table, ipc_stream):
    pathlib.Path("live.arrows").write_bytes(ipc_stream[:-8])
    writer = tailrace.Writer("out.parquet", table.schema)
    aborting = threading.Timer(0.2, writer.abort)
    aborting.start()
    with pytest.raises(tailrace.UsageError, match="aborted"):
        writer.write(tailrace.read("live.arrows", follow=True))
    aborting.join()
    with pytest.raises(tailrace.UsageError, match="aborted"):
        writer.finish()
    assert os.listdir() == ["live.arrows"]


def test_a_failure_is_raised_though_the_input_is_idle(python):
    output = python("""
        import os, pathlib, threading, time, pyarrow, tailrace
        batch = pyarrow.record_batch({"id": [1, 2]})
        live = pyarrow.ipc.new_stream("live.arrows", batch.schema)
        live.write(batch)

        def take_the_next_name():
            while not os.path.exists("parts/part-00000.parquet"):
                time.sleep(0.001)
            pathlib.Path("parts/part-00001.parquet").write_text("mine")
            live.write(batch)

        threading.Thread(target=take_the_next_name, daemon=True).start()
        try:
            tailrace.write(tailrace.read("live.arrows", follow=True), "parts", max_file_rows=2)
        except FileExistsError as error:
            print(error)
    """)
    assert "part-00001" in output
    assert pathlib.Path("parts/part-00001.parquet").read_text() == "mine"


def test_an_option_is_text_a_number_a_path_or_a_dict(table):
    values = {"text": "v", "flag": True, "number": 1.5, "path": pathlib.Path("a/b")}
    options = {f"avro.metadata:{key}": value for key, value in values.items()}
    schema = {"type": "record", "name": "mine", "fields": [{"name": "id", "type": "long"}]}
    tailrace.write(table.select(["id"]), "out.avro", options={**options, "avro.schema": schema})
    with open("out.avro", "rb") as file:
        reader = fastavro.reader(file)
    assert [reader.metadata[key] for key in values] == ["v", "true", "1.5", f"a{os.sep}b"]
    assert reader.writer_schema == schema
    with pytest.raises(TypeError, match="avro.metadata:key.*not bytes"):
        tailrace.write(table, "out.avro", options={"avro.metadata:key": b"v"})


def test_a_deferred_directory_is_whole_or_absent(table):
    with pytest.raises(KeyError):
        tailrace.write(failing(table), "out", max_file_rows=100, defer_commit=True)
    assert os.listdir() == []
    tailrace.write(table, "out", max_file_rows=100, defer_commit=True)
    assert pq.read_table("out") == table


def test_rolling_files(table):
    summary = tailrace.write(table, "out", "parquet", max_file_rows=400)
    assert [file.rows for file in summary.files] == [400, 400, 200]
    with pytest.raises(FileExistsError):
        tailrace.write(table, "out", "parquet", max_file_size="1GiB")
    tailrace.write(table, "out", "parquet", max_file_size="1GiB", if_exists="append")
    assert pq.read_table("out") == pa.concat_tables([table, table])


def test_finished_files_stay_and_are_named_after_a_failure(table):
    heard = []
    writer = tailrace.Writer("out", table.schema, "parquet", max_file_rows=10**6)
    with pytest.raises(KeyError) as raised, writer:
        writer.write(table[:10])
        writer.roll()
        heard = writer.published().files
        writer.write(failing(table))
    assert writer.summary.files == heard
    assert heard[0].path in raised.value.__notes__[0]
    assert pq.read_table("out") == table[:10]


@pytest.mark.parametrize("path", ["out.parquet", "out.avro", "out.arrow", "out.arrows"])
@pytest.mark.parametrize("layout", ["dictionary", "view"])
def test_dictionary_values_and_view_buffers_may_be_filled_again(path, layout):
    memory = bytearray(20)
    views = pa.array([b"a" * 20], pa.binary_view()).buffers()[1]
    with tailrace.Writer(path, batch_over(memory, views, layout).schema) as writer:
        for letter in b"aaabc":
            memory[4:] = [letter] * 16
            writer.write(batch_over(memory, views, layout))
        memory[4:] = b"z" * 16
    written = pa.table(tailrace.read(path))["c"].to_pylist()
    assert written == [b"aaaa" + bytes([letter]) * 16 for letter in b"aaabc"]


def batch_over(memory, views, layout):
    """One row, whose value is `memory` itself."""
    memory[:4] = b"aaaa"
    if layout == "view":
        column = pa.Array.from_buffers(pa.binary_view(), 1, [None, views, pa.py_buffer(memory)])
    else:
        values = pa.Array.from_buffers(pa.binary(20), 1, [None, pa.py_buffer(memory)])
        column = pa.DictionaryArray.from_arrays(pa.array([0], pa.int32()), values)
    return pa.record_batch({"c": column})


def test_an_output_inside_the_input_is_refused(table):
    tailrace.write(table, "lake/")
    for passed_on in (lambda it: it, iter, lambda it: (batch for batch in it)):
        with pytest.raises(tailrace.UsageError, match="inside the input"):
            tailrace.write(passed_on(tailrace.read("lake")), "lake/all.parquet")
        writer = tailrace.Writer("lake/all.parquet", table.schema)
        with pytest.raises(tailrace.UsageError, match="inside the input"), writer:
            writer.write(passed_on(tailrace.read("lake")))
    with pytest.raises(tailrace.UsageError, match="looks like a URL"):
        tailrace.write(table, pathlib.Path("s3://lake/all.parquet"))
    assert (os.listdir(), os.listdir("lake")) == (["lake"], ["part-00000.parquet"])


def test_clean_removes_what_a_killed_writer_left(python, parquet):
    python(f"""
        import os, tailrace
        reader = tailrace.read({parquet!r})
        writer = tailrace.Writer("lake/day=1/", reader.schema, defer_commit=True)
        writer.write(reader)
        writer.roll()
        os._exit(0)
    """)
    pathlib.Path("lake/.notes.tmp").touch()
    assert tailrace.clean("lake") == []
    (found,) = tailrace.clean("lake", timedelta(0), dry_run=True)
    assert (found.kind, found.bytes) == ("staged-file", os.path.getsize(found.path))
    assert tailrace.clean("lake", timedelta(0)) == [found]
    assert [path.name for path in pathlib.Path("lake").rglob("*")] == [".notes.tmp"]
