import asyncio
import contextlib
import os
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace


def run(main):
    return asyncio.run(asyncio.wait_for(main(), 120))


@contextlib.asynccontextmanager
async def connection():
    """The reading end and the writing end of a pair of sockets."""
    near, far = socket.socketpair()
    source, unused = await asyncio.open_connection(sock=near)
    _, sink = await asyncio.open_connection(sock=far)
    try:
        yield source, sink
    finally:
        unused.close()
        sink.close()


def test_a_reader_feeds_a_writer(table, parquet):
    async def main():
        reader = await tailrace.read_async(parquet)
        async with reader, tailrace.Writer("out.parquet", reader.schema) as writer:
            async for batch in reader:
                await writer.write(batch)
        assert writer.summary.rows == (await tailrace.inspect_async("out.parquet"))[0].rows == 1000

    run(main)
    assert pq.read_table("out.parquet") == table


def test_write_async_takes_every_kind_of_data(table, parquet):
    async def halves():
        yield table[:500]
        yield table[500:]

    async def main():
        reader = await tailrace.read_async(parquet)
        for data in (table, table.to_batches(300), iter(table.to_batches(300)), halves(), reader):
            await tailrace.write_async(data, "out.parquet")
            assert pq.read_table("out.parquet") == table

    run(main)


@pytest.mark.parametrize("format", ["ipc-stream", "avro", "parquet"])
def test_asyncio_streams_at_both_ends_of_one_loop(table, format):
    async def main():
        async with connection() as (source, sink):

            async def send():
                await tailrace.write_async([table] * 50, sink, format)
                sink.close()

            sending = asyncio.create_task(send())
            batches = [pa.table(batch) async for batch in await tailrace.read_async(source)]
            await sending
        assert pa.concat_tables(batches) == pa.concat_tables([table] * 50)

    run(main)


def test_a_cancelled_read_loses_no_batch(table, ipc_stream):
    async def main():
        source = asyncio.StreamReader()
        source.feed_data(ipc_stream[:1000])
        reader = await tailrace.read_async(source)
        batches, fed, cancelled = [], 1000, 0
        while len(batches) < 10:
            attempt = asyncio.ensure_future(anext(reader))
            await asyncio.sleep(0.001)
            attempt.cancel()
            try:
                batches.append(pa.table(await attempt))
            except asyncio.CancelledError:
                cancelled += 1
                source.feed_data(ipc_stream[fed : (fed := fed + 500)])
        assert cancelled > 10
        assert pa.concat_tables(batches) == table

    run(main)


def test_a_cancelled_write_publishes_nothing(table):
    async def main():
        stalled = asyncio.Event()

        async def stalling():
            yield table
            stalled.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(tailrace.write_async(stalling(), "out.parquet"))
        await stalled.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    run(main)
    assert os.listdir() == []


def test_a_stalled_destination_stalls_the_writer_and_a_cancelled_batch_is_not_taken(table):
    async def main():
        (batch,) = table.to_batches()
        taken = 0
        async with connection() as (source, sink):
            async with tailrace.Writer(sink, table.schema, "ipc-stream", memory="1MiB") as writer:
                with pytest.raises(TimeoutError):
                    while taken < 5000:
                        async with asyncio.timeout(0.5):
                            await writer.write(batch)
                        taken += 1
                receiving = asyncio.create_task(source.read())
            sink.close()
            assert pa.ipc.open_stream(await receiving).read_all().num_rows == taken * 1000

    run(main)


def test_closing_a_reader_wakes_its_consumer_and_frees_the_stream(ipc_stream):
    async def main():
        source = asyncio.StreamReader()
        source.feed_data(ipc_stream[:1000])
        before = asyncio.all_tasks()
        reader = await tailrace.read_async(source)
        waiting = asyncio.ensure_future(anext(reader))
        await asyncio.sleep(0.01)
        reader.close()
        with pytest.raises(tailrace.UsageError, match="closed"):
            await waiting
        while asyncio.all_tasks() != before:
            await asyncio.sleep(0.01)

    run(main)


def test_blocking_on_the_loops_own_stream_is_refused(table, ipc_stream):
    async def main():
        source = asyncio.StreamReader()
        with pytest.raises(tailrace.UsageError, match="read_async"):
            tailrace.read(source)
        source.feed_data(ipc_stream)
        source.feed_eof()
        reader = await tailrace.read_async(source)
        for blocking in (next, pa.table, lambda data: tailrace.write(data, "out.arrow")):
            with pytest.raises(tailrace.UsageError, match="async for"):
                blocking(reader)
        assert await asyncio.to_thread(pa.table, reader) == table

    run(main)


def test_a_forgotten_await_publishes_nothing(table):
    async def main():
        with pytest.raises(tailrace.UsageError, match="never awaited"):
            async with tailrace.Writer("out.parquet", table.schema) as writer:
                forgotten = writer.write(table)
                await writer.write(table)
        forgotten.close()

    run(main)
    assert os.listdir() == []


@pytest.mark.parametrize(("error", "message"), [(KeyError, "mine"), (ValueError, "under way")])
def test_a_block_that_ends_before_its_write_publishes_nothing(table, ipc_stream, error, message):
    async def main():
        source = asyncio.StreamReader()
        source.feed_data(ipc_stream[:-8])
        reader = await tailrace.read_async(source)
        with pytest.raises(error, match=message):
            async with tailrace.Writer("out.parquet", table.schema) as writer:
                stalled = asyncio.create_task(writer.write(reader))
                await asyncio.sleep(0.05)
                if error is KeyError:
                    raise KeyError("mine")
        with pytest.raises(tailrace.UsageError, match="aborted"):
            await stalled

    run(main)
    assert os.listdir() == []


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on descriptors to lower")
def test_hundreds_of_waiting_calls_take_no_descriptors_of_their_own(python):
    script = """
        import asyncio, io, resource
        import pyarrow as pa
        import tailrace

        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

        async def main():
            file = io.BytesIO()
            await tailrace.write_async(pa.table({"a": [1, 2]}), file, format="ipc-stream")
            streams = [asyncio.StreamReader() for _ in range(300)]

            async def count(stream):
                return sum([len(batch) async for batch in await tailrace.read_async(stream)])

            counts = asyncio.gather(*map(count, streams))
            await asyncio.sleep(0.1)
            for stream in streams:
                stream.feed_data(file.getvalue())
                stream.feed_eof()
            print(sum(await counts))

        asyncio.run(main())
    """
    assert python(script) == "600"


def test_a_call_goes_on_when_the_task_that_wakes_it_is_cancelled(table, ipc_stream):
    async def main():
        stream = asyncio.StreamReader()
        opening = asyncio.ensure_future(tailrace.read_async(stream))
        while not (listeners := [t for t in asyncio.all_tasks() if t.get_name() == "tailrace"]):
            await asyncio.sleep(0)
        listeners[0].cancel()
        stream.feed_data(ipc_stream)
        stream.feed_eof()
        assert sum([len(batch) async for batch in await opening]) == len(table)

    run(main)


def test_a_task_factory_does_not_start_the_task_that_wakes_calls():
    """An eager one would run it before any call waits, and the call would then spin."""
    made = []

    def factory(loop, coroutine, **keywords):
        made.append(asyncio.Task(coroutine, loop=loop, **keywords))
        return made[-1]

    async def main():
        asyncio.get_running_loop().set_task_factory(factory)
        opening = asyncio.create_task(tailrace.read_async(asyncio.StreamReader()))
        while not (listeners := [t for t in asyncio.all_tasks() if t.get_name() == "tailrace"]):
            await asyncio.sleep(0)
        assert opening in made and listeners[0] not in made
        opening.cancel()

    run(main)


def test_a_loop_that_is_closed_while_a_call_waits_is_freed(python):
    script = """
        import asyncio, gc, os, weakref
        import tailrace
        import pyarrow as pa

        async def start():
            with tailrace.Writer("live.arrows", pa.schema([("a", pa.int8())]), live=True) as writer:
                writer.write(pa.record_batch({"a": pa.array([1], pa.int8())}))
            os.truncate("live.arrows", os.path.getsize("live.arrows") - 8)
            reader = await tailrace.read_async("live.arrows", follow=True)
            await anext(reader)
            waiting = asyncio.ensure_future(anext(reader))
            await asyncio.sleep(0.05)
            assert not waiting.done()

        loop = asyncio.new_event_loop()
        loop.run_until_complete(start())
        loop.close()
        loop = weakref.ref(loop)
        gc.collect()
        print(loop() is None)
    """
    assert python(script) == "True"


class BrokenFile:
    def write(self, _):
        raise BrokenPipeError("nobody listens")


def test_a_failure_is_raised_though_an_async_iterable_is_idle():
    stopped = []

    async def batches():
        try:
            yield pa.record_batch({"id": [1]})
            await asyncio.Event().wait()
        finally:
            stopped.append(True)

    with pytest.raises(BrokenPipeError, match="nobody listens"):
        run(lambda: tailrace.write_async(batches(), BrokenFile(), format="jsonl"))
    assert stopped == [True]


def test_abort_ends_a_write_whose_async_iterable_is_idle():
    batch = pa.record_batch({"id": [1]})

    async def main():
        is_idle = asyncio.Event()

        async def batches():
            yield batch
            is_idle.set()
            await asyncio.Event().wait()

        async with tailrace.Writer("a.parquet", batch.schema) as writer:
            writing = asyncio.create_task(writer.write(batches()))
            await is_idle.wait()
            await writer.abort()
            with pytest.raises(tailrace.UsageError, match="aborted"):
                await writing

    run(main)
    assert os.listdir() == []


def test_an_async_iterables_own_timeout_is_raised():
    async def batches():
        yield pa.record_batch({"id": [1]})
        raise TimeoutError("the queue is silent")

    with pytest.raises(TimeoutError, match="the queue is silent"):
        run(lambda: tailrace.write_async(batches(), "a.parquet"))
    assert os.listdir() == []
