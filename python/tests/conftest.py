import subprocess
import sys
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    rows = range(1000)
    return pa.table(
        {
            "id": pa.array(rows, pa.int64()),
            "name": [None if row % 7 == 0 else f"naïve {row}" for row in rows],
            "score": [row / 4 for row in rows],
        }
    )


@pytest.fixture
def parquet(table):
    """The path of `table` as pyarrow writes it, in ten row groups."""
    pq.write_table(table, "input.parquet", row_group_size=100)
    return "input.parquet"


@pytest.fixture
def ipc_stream(table):
    """The bytes of `table` as pyarrow writes it, in ten batches."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=100)
    return sink.getvalue().to_pybytes()


@pytest.fixture
def python():
    """Runs a script in a process of its own, so that a deadlock fails one test."""

    def run(script):
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
