"""`tailrace.dataset`, the conversions, and what pickles."""

import asyncio
import errno
import io
import os
import pathlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace

FORMATS = ["parquet", "avro", "ipc-file", "ipc-stream", "csv", "jsonl"]


def copy(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture
def lake(table):
    for day in range(4):
        os.makedirs(f"lake/day={day}")
        pq.write_table(table.slice(day * 250, 250), f"lake/day={day}/0.parquet", row_group_size=50)
    return "lake"


@pytest.mark.parametrize("format", FORMATS)
def test_a_dataset_is_read_many_times(table, format):
    tailrace.write(table, "input", format)
    for dataset in (opened := tailrace.dataset("input", format), copy(opened)):
        assert ([*map(os.path.relpath, dataset.files)], dataset.format) == (["input"], format)
        assert dataset.schema.names == table.column_names
        assert pa.table(dataset).to_pylist() == dataset.to_arrow().to_pylist() == table.to_pylist()
        assert (dataset.count(), dataset.count("id < ?", [10])) == (1000, 10)
        found = dataset.to_arrow("name", where="id > $id", parameters={"id": 500}, limit=2)
        assert found.to_pydict() == {"name": ["naïve 501", "naïve 502"]}
        assert duckdb.sql(
            "select count(*) from dataset a, dataset b where a.id = b.id"
        ).fetchall() == [(1000,)]


def test_each_read_narrows_the_datasets_own_columns_and_rows(lake):
    opened = tailrace.dataset(
        lake, columns=iter(["id", "day"]), where="score >= ? and day > 0", parameters=[100]
    )
    assert repr(opened) == (
        "<tailrace.Dataset of parquet in lake/day=1/0.parquet and 2 more: id, day>"
    )
    for dataset in (opened, copy(opened), copy(copy(opened))):
        assert (dataset.schema, dataset.count(), dataset.count("day = 1")) == (
            opened.schema,
            600,
            100,
        )
        assert dataset.to_arrow(where="id < 402").to_pydict() == {"id": [400, 401], "day": [1, 1]}
        assert dataset.lazy().head(1).collect().to_dicts() == [{"id": 400, "day": 1}]
        with pytest.raises(tailrace.UsageError, match="no column `score`"):
            dataset.read(where="score > 1")


def test_splits_carry_the_filter(lake):
    dataset = tailrace.dataset(lake)
    for parts in [
        dataset.splits(1, ["id"], where="day = 2 and id in ?", parameters=[{510, 740, 3}]),
        tailrace.splits(
            lake, 1, columns=["id"], where="day = 2 and id in ?", parameters=[(510, 740)]
        ),
    ]:
        ids = [tailrace.read(copy(part)).to_arrow().to_pydict() for part in parts]
        assert ids == [{"id": [510]}, {"id": [740]}]
    assert dataset.splits(where="day = 9") == []


def test_a_pickle_pins_the_files_and_the_schema(lake, table):
    dataset = tailrace.dataset(lake, memory=tailrace.Budget("8MiB"), cast={"id": pa.int32()})
    pickled = pickle.dumps(dataset)
    os.mkdir("lake/day=later")
    pq.write_table(table, "lake/day=later/0.parquet")
    assert pickle.loads(pickled).to_arrow() == dataset.to_arrow()
    assert dataset.count() == 1000

    pq.write_table(table, "lake/day=0/0.parquet")
    stale = pickle.loads(pickled)
    for it in (stale, dataset):
        with pytest.raises(tailrace.IoError, match="day=0"):
            it.to_arrow()


@pytest.mark.parametrize(
    "keywords",
    [{"groups": range(2, 4)}, {"byte_range": (3000, 9000)}, {"views": True}, {"where": "id < 0"}],
)
def test_a_pickle_keeps_the_keywords(parquet, keywords):
    dataset = tailrace.dataset(parquet, **keywords)
    assert copy(dataset).to_arrow() == tailrace.read(parquet, **keywords).to_arrow()


def test_bytes_and_file_objects(table, parquet, ipc_stream):
    data = bytearray(pathlib.Path(parquet).read_bytes())
    for source in (io.BytesIO(data), data):
        dataset = tailrace.dataset(source, where="id in ?", parameters=[iter([1, 2])])
        assert copy(dataset).to_arrow() == dataset.to_arrow() == table[1:3]
    with open(parquet, "rb") as file:
        dataset = tailrace.dataset(file)
        assert dataset.to_arrow() == dataset.to_arrow() == table
        with pytest.raises(TypeError, match="file object cannot be pickled"):
            pickle.dumps(dataset)

    class Pipe:
        read = io.BytesIO(ipc_stream).read

    dataset = tailrace.dataset(Pipe())
    assert dataset.to_arrow(where="id < 5") == table[:5]
    with pytest.raises(tailrace.UsageError, match="only once"):
        dataset.count()


def test_threads_and_tasks_share_a_dataset(lake):
    dataset = tailrace.dataset(lake, memory=1)

    def read(id):
        return dataset.to_arrow("id", where="id = ?", parameters=[id])["id"].to_pylist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(0, 1000, 25))) == [[id] for id in range(0, 1000, 25)]

    async def rows(dataset, day):
        reader = await dataset.read_async(where="day = ?", parameters=[day])
        return sum([len(batch) async for batch in reader])

    async def main(dataset):
        return await asyncio.gather(*(rows(dataset, day) for day in range(5)))

    assert asyncio.run(main(dataset)) == asyncio.run(main(copy(dataset))) == [250] * 4 + [0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork")
def test_a_forked_child_reads_its_parents_dataset(python, lake, parquet):
    output = python("""
        import os, tailrace
        dataset = tailrace.dataset("lake", memory="64KiB")
        of_file = tailrace.dataset(open("input.parquet", "rb"))
        next(unfinished := dataset.read())
        if os.fork() == 0:
            print(sum(map(len, dataset.read(where="id >= 10"))), dataset.count(), flush=True)
            try:
                of_file.count("id > 1")
            except tailrace.UsageError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert output == "990 1000\na dataset of a file object cannot be read after a fork"


def test_wrong_arguments_are_named(parquet):
    with pytest.raises(tailrace.UsageError, match="no row limit"):
        tailrace.dataset(parquet, limit=1)
    dataset = tailrace.dataset(parquet)
    with pytest.raises(tailrace.UsageError, match="`limit`"):
        dataset.read(limit=-1)
    with pytest.raises(TypeError, match="filter"):
        dataset.to_arrow(filter="id = 1")
    with pytest.raises(tailrace.UsageError, match="did you mean `score`"):
        dataset.count("scor > 1")


def test_each_library_gets_the_rows_or_an_empty_table(table, parquet):
    dataset = tailrace.dataset(parquet)
    for where, expected in [("id < 300", table[:300]), ("id < 0", table[:0])]:
        assert dataset.to_arrow(where=where) == expected
        assert dataset.to_polars(where=where).equals(pl.DataFrame(expected))
        assert dataset.to_polars(where=where).schema == pl.DataFrame(table).schema
        pd.testing.assert_frame_equal(dataset.to_pandas(where=where), expected.to_pandas())
    assert dataset.to_arrow([]).num_rows == len(dataset.to_polars([])) == 1000


@pytest.mark.parametrize("method", ["to_arrow", "to_polars", "to_pandas"])
def test_a_conversion_raises_our_own_errors(ipc_stream, method):
    with pytest.raises(tailrace.TruncatedError):
        getattr(tailrace.read(ipc_stream[:-100]), method)()
    convert = getattr(tailrace.read(ipc_stream), method)
    assert len(convert()) == 1000
    with pytest.raises(tailrace.UsageError, match="only once"):
        convert()


@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: [it, None], lambda it: {"a": it}])
def test_pandas_gets_large_integers_unrounded(wrap):
    values = [wrap(2**53 + 1), wrap(None)]
    tailrace.write({"id": values}, "ids.parquet")
    first = tailrace.read("ids.parquet").to_pandas()["id"][0]
    assert (list(first) if isinstance(first, np.ndarray) else first) == values[0]


def test_a_missing_library_is_named(python, parquet):
    output = python("""
        import sys
        sys.modules.update(dict.fromkeys(["pyarrow", "numpy", "pandas", "polars"]))
        import datetime, tailrace
        dataset = tailrace.dataset("input.parquet", where="id < ?", parameters=[7])
        print(dataset.count())
        methods = "to_arrow to_polars to_pandas lazy to_pyarrow_dataset".split()
        for call in [*(getattr(dataset, it) for it in methods), lambda: tailrace.write({}, "a")]:
            try:
                call()
            except ImportError as error:
                print(str(error).partition(";")[0])
    """)
    assert output.splitlines() == [
        "7",
        "`to_arrow` needs pyarrow",
        "`to_polars` needs polars",
        "`to_pandas` needs pandas",
        "`lazy` needs polars",
        "`to_pyarrow_dataset` needs pyarrow",
        "writing a dict of columns needs pyarrow",
    ]


def test_results_and_errors_pickle(table, parquet, ipc_stream):
    reader = tailrace.read(ipc_stream[:-100], salvage=True)
    list(reader)
    summary = tailrace.write(table, "out.parquet")
    for value in (summary, tailrace.inspect(parquet), reader.schema, reader.metrics):
        assert copy(value) == value
    (loss,) = reader.losses
    assert (copy(loss).byte_range, str(copy(loss).cause)) == (loss.byte_range, str(loss.cause))

    with pytest.raises(tailrace.NotFoundError) as caught:
        tailrace.read("missing.parquet")
    error = copy(caught.value)
    assert (type(error), str(error)) == (tailrace.NotFoundError, str(caught.value))
    assert (error.file, error.errno) == ("missing.parquet", errno.ENOENT)


@pytest.mark.parametrize(
    "write", [tailrace.write, lambda *it: asyncio.run(tailrace.write_async(*it))]
)
def test_datasets_lazy_frames_and_dicts_are_written(write, parquet, table):
    dataset = tailrace.dataset(parquet, columns=["id"])
    ids = table.select(["id"])
    for data in [dataset, dataset.lazy(), {"id": np.arange(1000)}, {"id": list(range(1000))}]:
        write(data, "out.parquet")
        assert pq.read_table("out.parquet") == ids
        assert write([data, data], "out.parquet").rows == 2000


def test_a_writer_knows_that_a_dataset_is_its_input(table):
    tailrace.write(table, "parts", "parquet", max_file_rows=500)
    dataset = tailrace.dataset("parts")
    for write in [
        lambda: tailrace.write(dataset, "parts/all.parquet"),
        lambda: tailrace.write([dataset], "parts/all.parquet"),
        lambda: tailrace.Writer("parts/all.parquet", dataset.schema, inputs=[dataset]).finish(),
    ]:
        with pytest.raises(tailrace.UsageError, match="input"):
            write()
    assert len(os.listdir("parts")) == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork")
def test_a_child_scans_it_though_another_thread_was_scanning(python):
    python(
        """
import os, signal, threading, warnings
import tailrace

warnings.simplefilter("ignore", DeprecationWarning)
tailrace.write({"k": list(range(300)), "n": [1] * 300}, "lake/", partition_by="k")
dataset, stop = tailrace.dataset("lake/"), threading.Event()

def scan():
    while not stop.is_set():
        dataset.count("k = 7")

thread = threading.Thread(target=scan)
thread.start()
statuses = []
for _ in range(10):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(dataset.count("k = 7"))
    statuses.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
stop.set()
assert statuses == [1] * 10, statuses
"""
    )


def test_pyarrow_cannot_take_two_columns_of_one_name(tmp_path):
    tailrace.write(pa.table([[1], [2]], ["a", "a"]), tmp_path / "t.arrow")
    with pytest.raises(tailrace.UnsupportedError, match="`a`"):
        tailrace.dataset(tmp_path / "t.arrow").to_pyarrow_dataset()
