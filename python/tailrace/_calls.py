"""Awaiting the native module's calls."""

from __future__ import annotations

import asyncio
import os
import socket
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

from ._errors import UsageError
from ._native import Call, Wakes

T = TypeVar("T")


class _Channel:
    """The socket through which all the calls of one loop are woken."""

    def __init__(self) -> None:
        self.wakes = Wakes()
        self.socket = socket.socket(fileno=self.wakes.reader())
        self.socket.setblocking(False)
        weakref.finalize(self, self.socket.close).atexit = False
        # Weak, or a loop that is closed while calls wait would never be freed.
        self._listener: weakref.ref[_Listener] | None = None

    def listener(self) -> _Listener:
        listener = self._listener() if self._listener else None
        if listener is None or listener.is_over:
            listener = _Listener(self)
            self._listener = weakref.ref(listener)
        return listener


class _Listener:
    """A task that reads a channel for as long as any call waits."""

    def __init__(self, channel: _Channel) -> None:
        self.is_over = False
        self._waiting: dict[int, asyncio.Event] = {}
        self._failure: BaseException | None = None
        # An eager task factory would run it before any call waits.
        self._task = asyncio.Task(self._listen(channel), name="tailrace")
        self._task.add_done_callback(self._release_all)

    async def wait(self, number: int) -> None:
        """Returns once the call with this number is worth polling again."""
        woken = self._waiting[number] = asyncio.Event()
        try:
            await woken.wait()
        finally:
            if self._waiting.pop(number, None) and not self._waiting:
                self.is_over = True
                if not self._task.get_loop().is_closed():
                    self._task.cancel()
        if self._failure:
            raise self._failure

    async def _listen(self, channel: _Channel) -> None:
        while True:
            # This comes first, since a read that was cancelled may have taken its byte.
            for number in channel.wakes.take():
                if woken := self._waiting.pop(number, None):
                    woken.set()
            if not self._waiting:
                self.is_over = True
                return
            if not await asyncio.get_running_loop().sock_recv(channel.socket, 4096):
                raise ConnectionResetError("the socket that wakes the event loop was closed")

    def _release_all(self, task: asyncio.Task[None]) -> None:
        self.is_over = True
        self._failure = None if task.cancelled() else task.exception()
        while self._waiting:
            self._waiting.popitem()[1].set()


_CHANNELS: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Channel] = (
    weakref.WeakKeyDictionary()
)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_CHANNELS.clear)


async def complete(call: Call[T]) -> T:
    """Drives `call` from the running loop.

    A result is returned in the same step that takes it from the library, so cancelling loses none.
    """
    loop = asyncio.get_running_loop()
    try:
        while True:
            channel = _CHANNELS.get(loop) or _CHANNELS.setdefault(loop, _Channel())
            is_done, result = call.poll(channel.wakes, id(call))
            if is_done:
                return result
            await channel.listener().wait(id(call))
    finally:
        call.cancel()


@asynccontextmanager
async def unless_raised(call: Call[None]) -> AsyncIterator[None]:
    """Cancels the block once `call` raises, and raises that in its place."""
    raised: list[Exception] = []

    async def watch(scope: asyncio.Timeout) -> None:
        try:
            await complete(call)
        except Exception as error:
            raised.append(error)
            scope.reschedule(0)

    try:
        async with asyncio.timeout(None) as scope:
            watching = asyncio.Task(watch(scope), name="tailrace")
            try:
                yield
            finally:
                watching.cancel()
    except TimeoutError:
        if not scope.expired():
            raise
    if raised:
        raise raised.pop()


def refuse_to_block(loop: asyncio.AbstractEventLoop | None) -> None:
    """Raises if this thread runs `loop`, which serves the stream that the caller would wait for."""
    if loop is not None and asyncio._get_running_loop() is loop:
        raise UsageError(
            "an asyncio stream cannot be waited for on its own event loop; "
            "use `read_async` and `async for`, or `write_async` or `async with`"
        )
