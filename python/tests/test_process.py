"""The GIL, signals, forks, exits and the command, each in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

COMMAND = [sys.executable, "-m", "tailrace"]


@pytest.fixture
def unfinished(ipc_stream):
    """A stream without its end marker, so that a follower waits for ever."""
    with open("live.arrows", "wb") as file:
        file.write(ipc_stream[:-8])


def test_no_other_library_is_needed(python, table, parquet):
    python("""
        import sys
        sys.modules.update(dict.fromkeys(["pyarrow", "numpy", "pandas", "polars"]))
        import tailrace
        tailrace.write(tailrace.read("input.parquet"), "out.arrow")
    """)
    assert pa.ipc.open_file("out.arrow").read_all() == table


@pytest.mark.parametrize(
    "waiting", ["list(reader)", "tailrace.write(reader, 'out.parquet')", "pyarrow.table(reader)"]
)
def test_a_wait_releases_the_gil_and_ends_at_ctrl_c(python, unfinished, waiting):
    output = python(f"""
        import os, signal, threading, time, pyarrow, tailrace
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reader = tailrace.read("live.arrows", follow=True)
        pyarrow.table({{"imports what pyarrow needs": [1]}})
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            try:
                {waiting}
            finally:
                time.sleep(0.01)
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert (output, os.listdir()) == ("interrupted", ["live.arrows"])


def test_an_idle_pipe_can_be_closed_and_does_not_spoil_the_exit(python, unfinished):
    python("""
        import os, sys, time, tailrace
        def idle():
            output, into = os.pipe()
            os.write(into, open("live.arrows", "rb").read())
            return output
        with open(idle(), "rb") as file, tailrace.read(file) as reader:
            for _ in range(10):
                next(reader)
            time.sleep(0.1)
        os.dup2(idle(), 0)
        sys.stdin = open(0)
        reader = tailrace.read(sys.stdin.buffer)
        for _ in range(10):
            next(reader)
        time.sleep(0.1)
    """)


def test_ctrl_c_ends_a_write_to_a_stalled_pipe_which_can_then_be_closed(python, parquet):
    output = python("""
        import os, signal, threading, tailrace
        signal.signal(signal.SIGINT, signal.default_int_handler)
        batches = list(tailrace.read("input.parquet")) * 50
        _, into = os.pipe()
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            with open(into, "wb") as file:
                tailrace.write(batches, file, "ipc-stream")
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert output == "interrupted"


def test_ctrl_c_during_finish_aborts_the_writer(python, parquet):
    python("""
        import os, signal, threading, tailrace
        signal.signal(signal.SIGINT, signal.default_int_handler)
        go_on = threading.Event()
        class Slow:
            def write(self, data):
                go_on.wait()
        reader = tailrace.read("input.parquet")
        writer = tailrace.Writer(Slow(), reader.schema, "parquet")
        writer.write(next(reader))
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            writer.finish()
        except KeyboardInterrupt:
            go_on.set()
        try:
            writer.finish()
        except tailrace.UsageError as error:
            assert "aborted" in str(error)
        else:
            raise SystemExit("the interrupted writer went on")
    """)


def test_a_reader_feeds_a_writer_through_a_generator_with_one_thread_and_no_memory(
    python, table, parquet
):
    python("""
        import polars, pyarrow as pa, tailrace
        tight = dict(threads=1, memory=tailrace.Budget(1))
        def batches():
            with open("input.parquet", "rb") as file:
                yield from map(pa.record_batch, tailrace.read(file, batch_rows=10, **tight))
        tailrace.write(batches(), "a.parquet", **tight)
        wrapped = pa.RecordBatchReader.from_batches(next(batches()).schema, batches())
        with open("b.parquet", "wb") as file:
            tailrace.write(wrapped, file, **tight)
        with open("b.parquet", "rb") as file:
            assert polars.DataFrame(tailrace.read(file, **tight)).height == 1000
    """)
    assert pq.read_table("a.parquet") == pq.read_table("b.parquet") == table


def test_a_forked_child_works_and_leaves_its_parents_writer_alone(python, table, parquet):
    python("""
        import os, sys, tailrace
        reader = tailrace.read("input.parquet")
        writer = tailrace.Writer("parent.parquet", reader.schema)
        writer.write(reader)
        if os.fork() == 0:
            tailrace.write(tailrace.read("input.parquet"), "child.parquet")
            try:
                writer.finish()
            except tailrace.Error:
                del writer
                sys.exit(0)
            sys.exit("the child finished its parent's file")
        assert os.wait()[1] == 0
        writer.finish()
    """)
    assert pq.read_table("parent.parquet") == pq.read_table("child.parquet") == table


@pytest.mark.parametrize("misuse", ["roll()", "write(table.select([0]))"])
def test_a_forked_childs_mistake_leaves_its_parents_file(python, table, parquet, misuse):
    python(f"""
        import os, sys, pyarrow, tailrace
        table = pyarrow.table(tailrace.read("input.parquet"))
        writer = tailrace.Writer("parent.parquet", table.schema)
        writer.write(table)
        writer.flush()
        if os.fork() == 0:
            try:
                writer.{misuse}
            except tailrace.UsageError as error:
                os._exit("fork" not in str(error))
            sys.exit("the child used its parent's writer")
        assert os.wait()[1] == 0
        writer.finish()
    """)
    assert pq.read_table("parent.parquet") == table


def test_python_exits_cleanly_with_work_under_way(python, parquet):
    python("""
        import numpy, pyarrow, tailrace
        reader = tailrace.read(open("input.parquet", "rb"), memory=1)
        table = pyarrow.table({"x": numpy.arange(100_000)})
        writer = tailrace.Writer("out.parquet", table.schema)
        writer.write([table] * 50)
    """)
    assert os.listdir() == ["input.parquet"]


def test_python_exits_cleanly_after_a_failed_write_of_numpy_arrays(python):
    for _ in range(5):
        python("""
            import contextlib, numpy as np, pyarrow as pa, tailrace
            tables = [pa.table({"n": np.arange(200_000, dtype="u8")}) for _ in range(40)]
            tables[3] = pa.table({"n": np.full(9, 2**63, dtype="u8")})
            with contextlib.suppress(tailrace.DataError):
                tailrace.write(tables, "out.avro")
            del tables
        """)
    assert os.listdir() == []


def test_the_command_converts_and_reports_by_its_status(table, parquet):
    def status(*arguments):
        return subprocess.run([*COMMAND, *arguments], capture_output=True).returncode

    report = subprocess.check_output([*COMMAND, "convert", parquet, "out.arrow", "--json"])
    assert json.loads(report)["rows"] == 1000
    assert pa.ipc.open_file("out.arrow").read_all() == table
    assert (status("count", "absent.parquet"), status("count", "--wrong")) == (1, 2)


def test_ctrl_c_stops_the_command_and_leaves_nothing(unfinished):
    arguments = ["convert", "live.arrows", "out.parquet", "--follow"]
    command = ["env", "--default-signal", *COMMAND, *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode != 0, os.listdir()) == (True, ["live.arrows"])
