"""File objects and asyncio streams, served by a thread or task so the library runs no Python."""

from __future__ import annotations

import asyncio
import inspect
import io
import os
import stat
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakValueDictionary

from ._calls import complete
from ._native import FileBridge

if TYPE_CHECKING:
    from ._native import Request

Loop = asyncio.AbstractEventLoop | None

# A loop keeps only weak references to its tasks.
_tasks: set[asyncio.Task[None]] = set()
# Several readers may share one file object, and so its position.
_position_locks: WeakValueDictionary[int, threading.Lock] = WeakValueDictionary()


@contextmanager
def reading(file: Any, follow: bool) -> Iterator[tuple[FileBridge, Loop]]:
    """A bridge that reads `file`, and the loop that serves it if it is an asyncio stream."""
    _require_binary(file)
    if inspect.iscoroutinefunction(file.read):
        with _served_by_task(
            FileBridge(_name(file)), lambda request: file.read(request.size)
        ) as served:
            yield served
    elif not follow and _is_seekable(file):
        size, read_at = _random_access(file)
        with _served_by_thread(FileBridge(_name(file), size), read_at) as served:
            yield served
    else:
        read = _past_the_buffer(file) if type(file) is io.BufferedReader else file.read
        with _served_by_thread(
            FileBridge(_name(file)), lambda request: read(request.size)
        ) as served:
            yield served


@contextmanager
def writing(file: Any) -> Iterator[tuple[FileBridge, Loop]]:
    """A bridge that writes to `file`, and the loop that serves it if it is an asyncio stream."""
    _require_binary(file)
    bridge = FileBridge(_name(file))
    if hasattr(file, "drain") or inspect.iscoroutinefunction(file.write):
        serving = _served_by_task(bridge, lambda request: _write_async(file, request.data))
    else:
        serving = _served_by_thread(bridge, lambda request: _write(file, request.data))
    with serving as served:
        yield served


def _require_binary(file: object) -> None:
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file is open in text mode; open it with 'rb' or 'wb'")


def _name(file: object) -> str:
    name = getattr(file, "name", None)
    return os.fsencode(name).decode(errors="replace") if isinstance(name, str) else ""


def _own_file(file: Any) -> io.FileIO | None:
    """The system's file, if `file` is nothing but that or a buffer over it."""
    is_buffer = type(file) in (io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
    raw = file.raw if is_buffer else file
    return raw if type(raw) is io.FileIO else None


def _is_seekable(file: Any) -> bool:
    if sys.platform == "win32" and (raw := _own_file(file)):
        # There a pipe says that it is.
        return stat.S_ISREG(os.fstat(raw.fileno()).st_mode)
    return hasattr(file, "seekable") and bool(file.seekable())


def _pread(descriptor: int, size: int, offset: int, lock: threading.Lock) -> bytes:
    """Leaves the position as it was, which the file's owner may be using."""
    if sys.platform != "win32":
        return os.pread(descriptor, size, offset)
    with lock:
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        try:
            os.lseek(descriptor, offset, os.SEEK_SET)
            return os.read(descriptor, size)
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)


def _random_access(file: Any) -> tuple[int, Callable[[Request], bytes]]:
    """The size of a seekable file, and a function that reads a range of it."""
    lock = _position_locks.setdefault(id(file), threading.Lock())
    if _own_file(file) and stat.S_ISREG((status := _flushed_status(file)).st_mode):
        return status.st_size, lambda request: _read_fully(
            lambda size, done: _pread(file.fileno(), size, request.offset + done, lock),
            request.size,
        )

    def read_at(request: Request) -> bytes:
        with lock:
            file.seek(request.offset)
            return _read_fully(lambda size, _: file.read(size), request.size)

    with lock:
        file.seek(0, os.SEEK_END)
        return file.tell(), read_at


def _past_the_buffer(file: io.BufferedReader[Any]) -> Callable[[int], bytes]:
    """Reads what is buffered, and then from the raw file.

    A buffered `read` waits for the full size while a batch is already there. It also holds a lock
    as it waits, on which closing the file would hang and Python's exit would abort.
    """
    is_drained = False

    def read(size: int) -> bytes:
        nonlocal is_drained
        if not is_drained:
            with _without_waiting(file.raw):
                data = file.read1(size) or b""
            is_drained = len(data) < size
            if data:
                return data
        return cast(bytes, file.raw.read(size))

    return read


@contextmanager
def _without_waiting(raw: object) -> Iterator[None]:
    if sys.platform != "win32" and type(raw) is io.FileIO and os.get_blocking(raw.fileno()):
        os.set_blocking(descriptor := raw.fileno(), False)
        try:
            yield
        finally:
            os.set_blocking(descriptor, True)
    else:
        yield


def _flushed_status(file: Any) -> os.stat_result:
    file.flush()
    return os.fstat(file.fileno())


def _read_fully(read: Callable[[int, int], bytes], size: int) -> bytes:
    parts, done = [], 0
    while done < size and (part := read(size - done, done)):
        parts.append(part)
        done += len(part)
    return b"".join(parts)


def _write(file: Any, data: bytes) -> bytes:
    if type(file) is io.BufferedWriter and not _is_seekable(file):
        # A stalled pipe would keep the buffer locked, and closing the file would hang.
        file.flush()
        file = file.raw
    if not data and hasattr(file, "flush"):
        file.flush()
    while data:
        written = file.write(data)
        if written is None and isinstance(file, io.RawIOBase):
            raise BlockingIOError("the file object is in non-blocking mode")
        data = b"" if written is None else data[written:]
    return b""


async def _write_async(stream: Any, data: bytes) -> bytes:
    if data and inspect.isawaitable(written := stream.write(data)):
        await written
    if hasattr(stream, "drain"):
        await stream.drain()
    elif not data and hasattr(stream, "flush") and inspect.isawaitable(flushed := stream.flush()):
        await flushed
    return b""


@contextmanager
def _served_by_thread(
    bridge: FileBridge, serve: Callable[[Request], bytes]
) -> Iterator[tuple[FileBridge, Loop]]:
    def run() -> None:
        while (request := bridge.next().wait()) is not None:
            try:
                request.answer(serve(request))
            except BaseException as error:
                request.fail(error)

    threading.Thread(target=run, name="tailrace-file", daemon=True).start()
    try:
        yield bridge, None
    finally:
        bridge.release()


@contextmanager
def _served_by_task(
    bridge: FileBridge, serve: Callable[[Request], Awaitable[bytes]]
) -> Iterator[tuple[FileBridge, Loop]]:
    async def answer(request: Request) -> None:
        try:
            request.answer(await serve(request))
        except Exception as error:
            request.fail(error)

    async def run() -> None:
        # The next request is awaited meanwhile, so that a closed reader lets go of an idle stream.
        answering: asyncio.Task[None] | None = None
        try:
            while (request := await complete(bridge.next())) is not None:
                answering = asyncio.create_task(answer(request))
        finally:
            if answering is not None:
                answering.cancel()

    loop = asyncio.get_running_loop()
    task = loop.create_task(run(), name="tailrace-stream")
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    try:
        yield bridge, loop
    finally:
        bridge.release()
