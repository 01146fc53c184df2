"""Awaiting the native module's calls."""

from __future__ import annotations

import asyncio
import socket
import weakref
from typing import TypeVar

from ._errors import UsageError
from ._native import Call, Wakes

T = TypeVar("T")


class _Waiters:
    """The calls that one loop waits for. They share a socket, which a task reads meanwhile."""

    def __init__(self) -> None:
        self.wakes = Wakes()
        #: A read that is cancelled may take a byte with it, so the socket is then given up.
        self.is_usable = True
        self._socket = socket.socket(fileno=self.wakes.reader())
        self._socket.setblocking(False)
        weakref.finalize(self, self._socket.close).atexit = False
        self._waiting: dict[int, asyncio.Event] = {}
        self._listener: asyncio.Task[None] | None = None
        self._failure: BaseException | None = None

    async def wait(self, number: int) -> None:
        """Returns once the call with this number is worth polling again."""
        woken = self._waiting[number] = asyncio.Event()
        if self._listener is None:
            self._listener = asyncio.create_task(self._listen(), name="tailrace")
            self._listener.add_done_callback(self._give_up_if_cut_short)
        try:
            await woken.wait()
        finally:
            if self._waiting.pop(number, None) and not self._waiting and self._listener:
                self.is_usable = False
                self._listener.cancel()
        if self._failure:
            raise self._failure

    async def _listen(self) -> None:
        while self._waiting:
            if not await asyncio.get_running_loop().sock_recv(self._socket, 64):
                raise ConnectionResetError("the socket that wakes the event loop was closed")
            for number in self.wakes.take():
                if woken := self._waiting.pop(number, None):
                    woken.set()
        self._listener = None

    def _give_up_if_cut_short(self, listener: asyncio.Task[None]) -> None:
        if listener is self._listener:
            self.is_usable, self._listener = False, None
            self._failure = None if listener.cancelled() else listener.exception()
            while self._waiting:
                self._waiting.popitem()[1].set()


_WAITERS: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Waiters] = (
    weakref.WeakKeyDictionary()
)


async def complete(call: Call[T]) -> T:
    """Drives `call` from the running loop.

    A result is returned in the same step that takes it from the library, so cancelling loses none.
    """
    loop = asyncio.get_running_loop()
    try:
        while True:
            waiters = _WAITERS.get(loop)
            if waiters is None or not waiters.is_usable:
                waiters = _WAITERS[loop] = _Waiters()
            is_done, result = call.poll(waiters.wakes, id(call))
            if is_done:
                return result
            await waiters.wait(id(call))
    finally:
        call.cancel()


def refuse_to_block(loop: asyncio.AbstractEventLoop | None) -> None:
    """Raises if this thread runs `loop`, which serves the stream that the caller would wait for."""
    if loop is not None and asyncio._get_running_loop() is loop:
        raise UsageError(
            "an asyncio stream cannot be waited for on its own event loop; "
            "use `read_async` and `async for`, or `write_async` or `async with`"
        )
