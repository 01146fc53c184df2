"""The data that a writer is given, as native batches and streams."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sized
from typing import Any, TypeGuard

from ._calls import refuse_to_block
from ._keywords import ArrowArray, Table
from ._native import Batch, Batches, Copier
from ._read import Reader

Data = Table | Iterable[Table]
Part = Batch | Batches


def is_batch(data: object) -> TypeGuard[ArrowArray]:
    return hasattr(data, "__arrow_c_array__")


def is_whole(data: object) -> bool:
    """Whether all of `data` exists already, so that no code can fill its memory again."""
    tables = data if isinstance(data, list | tuple) else [data]
    return all(_is_table(it) and isinstance(it, Sized) for it in tables)


def readers_in(data: object) -> list[Reader]:
    """The readers among `data`, as far as that can be told without consuming it."""
    tables = data if isinstance(data, list | tuple) else [data]
    return [it for it in tables if isinstance(it, Reader)]


def batch_of(batch: ArrowArray, copier: Copier | None) -> Batch:
    if isinstance(batch, Batch):
        return batch
    return copier.batch(batch) if copier else Batch(batch, copy=False)


def parts_of(data: Any, copier: Copier | None) -> Iterator[Part]:
    """Each table of `data`. A generator runs on the calling thread."""
    for table in _tables(data):
        if isinstance(table, Reader):
            refuse_to_block(table._loop)
        yield _part(table, copier, may_block=True)


async def parts_of_async(data: Any, copier: Copier | None) -> AsyncIterator[Part]:
    """Each table of `data`. Whatever may block, a generator included, runs on another thread."""
    if isinstance(data, AsyncIterable) and not _is_table(data):
        async for table in data:
            yield await _part_async(table, copier)
    elif isinstance(tables := _tables(data), list | tuple):
        for table in tables:
            yield await _part_async(table, copier)
    else:
        iterator, end = iter(tables), object()
        while (table := await asyncio.to_thread(next, iterator, end)) is not end:
            yield await _part_async(table, copier)


def _is_table(data: object) -> bool:
    return is_batch(data) or hasattr(data, "__arrow_c_stream__")


def _tables(data: Any) -> Iterable[Any]:
    is_many = isinstance(data, Iterable) and not isinstance(data, str | bytes | Mapping)
    return data if is_many and not _is_table(data) else [data]


def _part(table: Any, copier: Copier | None, may_block: bool) -> Part:
    if isinstance(table, Reader):
        return table._native.batches()
    if is_batch(table):
        return batch_of(table, copier)
    if _is_table(table):
        return Batches(table.__arrow_c_stream__(), may_block, copier)
    raise TypeError(
        "expected Arrow data (something with __arrow_c_stream__ or __arrow_c_array__), "
        f"not {type(table).__name__}"
    )


async def _part_async(table: Any, copier: Copier | None) -> Part:
    if isinstance(table, Reader) or is_batch(table):
        return _part(table, copier, may_block=False)
    return await asyncio.to_thread(_part, table, copier, may_block=False)
