"""The writer, blocking and async."""

from __future__ import annotations

import os
from collections.abc import AsyncIterable, AsyncIterator, Coroutine, Iterable, Iterator
from contextlib import aclosing, asynccontextmanager, closing, contextmanager
from inspect import CORO_CREATED, getcoroutinestate
from typing import Any, Self, TypeVar, Unpack

from . import _file_objects, _native
from ._calls import complete, refuse_to_block, unless_raised
from ._dataset import Dataset
from ._errors import UsageError
from ._keywords import ArrowSchema, Destination, Table, WriteKeywords
from ._native import Batch, Call, Copier, Schema
from ._parts import Data, Part, batch_of, is_batch, parts_of, parts_of_async, readers_in
from ._read import Reader
from ._records import Summary

T = TypeVar("T")


class Writer:
    """Writes record batches in any of the formats. The arguments are those of `write`.

    Nothing is published before `finish`, which the end of a `with` block calls. After an exception
    in the block, `abort` or any failure, nothing ever is, and an older file stays as it was.
    `async with` gives an `AsyncWriter`.

    It refuses to double or lose the rows of a reader whose batches it is given, as an output inside
    the input directory would. If the batches pass through another library, name the readers or
    datasets in `inputs`.
    """

    summary: Summary | None = None
    """After `finish`, what was written. After `abort`, the finished files that stay."""

    def __init__(
        self,
        destination: Destination,
        schema: ArrowSchema,
        format: str | None = None,
        compression: str | None = None,
        *,
        inputs: Iterable[Reader | Dataset] = (),
        _data: object = None,
        **keywords: Unpack[WriteKeywords],
    ) -> None:
        self.schema = Schema(schema)
        """The schema that every batch must have."""
        self._loop: _file_objects.Loop = None
        self._was_dismissed = False
        self._copier = None if keywords.pop("copy", None) is False else Copier()
        # What `write` knows of all the data. DuckDB gives an enum as a plain dictionary.
        named = [it.read([], limit=0) if isinstance(it, Dataset) else it for it in inputs]
        readers = [reader._native for reader in (*named, *readers_in(_data))]
        is_duckdb = type(_data).__module__.lstrip("_").startswith("duckdb")
        known = (readers, isinstance(_data, Reader), is_duckdb)
        given = {"format": format, "compression": compression, **keywords}
        if hasattr(destination, "write") and not isinstance(destination, os.PathLike):
            with _file_objects.writing(destination) as (bridge, self._loop):
                self._native = _native.Writer(bridge, self.schema, given, *known)
        else:
            self._native = _native.Writer(destination, self.schema, given, *known)

    def write(self, data: Data) -> None:
        """Accepts a batch, a table, a stream or an iterable of them, waiting for memory if need be.

        An interrupted call with one batch took nothing. If a call with anything longer is
        interrupted or its source fails, the writer is aborted.
        """
        if is_batch(data):
            self._wait(self._native.write_batch(batch_of(data, self._copier)))
        else:
            with closing(parts_of(data, self._copier)) as parts:
                self._write_parts(parts)

    def flush(self) -> None:
        """Sends on what is ready: for an IPC stream or a live Avro file, every accepted batch."""
        self._wait(self._native.flush())

    def end_group(self) -> None:
        """Ends the current Parquet row group or Avro block."""
        self._wait(self._native.end_group())

    def roll(self) -> None:
        """Publishes the current file of a directory, so that the next batch starts another."""
        self._wait(self._native.roll())

    def published(self) -> Summary:
        """The files of a directory that are finished so far."""
        return self._wait(self._native.published())

    def finish(self) -> Summary:
        """Writes the rest and publishes the output. A file object is flushed and stays open."""
        refuse_to_block(self._loop)
        with self._giving_up_on_failure():
            self.summary = self._native.finish().wait()
        return self.summary

    def abort(self) -> None:
        """Gives up and removes what was staged. After `finish` it does nothing.

        Calls that are waiting in other threads or tasks fail.
        """
        self._was_dismissed = True
        self.summary = self._wait(self._native.abort())

    def __enter__(self) -> Self:
        refuse_to_block(self._loop)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error is not None:
            self._give_up(error)
        elif not self._was_dismissed:
            self.finish()

    async def __aenter__(self) -> AsyncWriter:
        self._twin = AsyncWriter(self)
        return self._twin

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error is not None:
            await self._twin._give_up(error)
        elif not self._was_dismissed:
            async with self._twin._giving_up_on_failure():
                await self._twin.finish()

    def _wait(self, call: Call[T]) -> T:
        refuse_to_block(self._loop)
        return call.wait()

    def _send(self, part: Part) -> Call[None]:
        if isinstance(part, Batch):
            return self._native.write_item(part)
        return self._native.write_stream(part)

    def _write_parts(self, parts: Iterable[Part]) -> None:
        with self._giving_up_on_failure():
            for part in parts:
                self._wait(self._send(part))

    @contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._give_up(error)
            raise

    def _give_up(self, error: BaseException) -> None:
        self._record_failure(error, self._wait(self._native.abort()))

    def _record_failure(self, error: BaseException, summary: Summary) -> None:
        if summary.files and self.summary is None:
            paths = ", ".join(repr(file.path) for file in summary.files)
            error.add_note(f"These files were finished, and stay: {paths}")
        self.summary = summary


class AsyncWriter:
    """What `async with Writer(...)` gives: the same methods, to be awaited."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._native = writer._native
        self._unstarted: list[Coroutine[Any, Any, None]] = []
        self._writes_under_way = 0

    @property
    def schema(self) -> Schema:
        """The schema that every batch must have."""
        return self._writer.schema

    @property
    def summary(self) -> Summary | None:
        """See `Writer.summary`."""
        return self._writer.summary

    def write(self, data: Data | AsyncIterable[Table]) -> Coroutine[Any, Any, None]:
        """See `Writer.write`, which says what cancelling does. `data` may be an async iterable."""
        writing = self._write(data)
        # Only one forgotten call need be kept to refuse a file that lacks its rows.
        self._unstarted = [*self._forgotten()[:1], writing]
        return writing

    async def flush(self) -> None:
        """See `Writer.flush`. It is safe to cancel."""
        await complete(self._native.flush())

    async def end_group(self) -> None:
        """See `Writer.end_group`. It is safe to cancel."""
        await complete(self._native.end_group())

    async def roll(self) -> None:
        """See `Writer.roll`. It is safe to cancel."""
        await complete(self._native.roll())

    async def published(self) -> Summary:
        """See `Writer.published`."""
        return await complete(self._native.published())

    async def finish(self) -> Summary:
        """See `Writer.finish`. If it is cancelled the work goes on, and another call waits."""
        if self._forgotten():
            raise UsageError("a call to `write` was never awaited")
        if self._writes_under_way:
            raise UsageError("a call to `write` is still under way; await it first")
        self._writer.summary = await complete(self._native.finish())
        return self._writer.summary

    async def abort(self) -> None:
        """See `Writer.abort`. It is safe to cancel."""
        self._writer._was_dismissed = True
        self._writer.summary = await complete(self._native.abort())

    def _forgotten(self) -> list[Coroutine[Any, Any, None]]:
        return [it for it in self._unstarted if getcoroutinestate(it) == CORO_CREATED]

    async def _write(self, data: Any) -> None:
        self._writes_under_way += 1
        try:
            copier = self._writer._copier
            if is_batch(data):
                await complete(self._native.write_batch(batch_of(data, copier)))
            else:
                async with aclosing(parts_of_async(data, copier)) as parts:
                    await self._write_parts(parts)
        finally:
            self._writes_under_way -= 1

    async def _write_parts(self, parts: AsyncIterator[Part]) -> None:
        # The next part may be long in coming.
        async with self._giving_up_on_failure(), unless_raised(self._native.failure()):
            async for part in parts:
                await complete(self._writer._send(part))

    @asynccontextmanager
    async def _giving_up_on_failure(self) -> AsyncIterator[None]:
        try:
            yield
        except BaseException as error:
            await self._give_up(error)
            raise

    async def _give_up(self, error: BaseException) -> None:
        self._writer._record_failure(error, await complete(self._native.abort()))
