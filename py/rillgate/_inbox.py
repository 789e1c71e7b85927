"""Brings replies from Redis to an asyncio loop, which is woken once for all that come together."""

from __future__ import annotations

import os
from contextvars import Context
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from . import _native

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

T = TypeVar("T")

# Elsewhere, a loop cannot watch a pipe.
IS_SUPPORTED = os.name == "posix"


class _Inbox:
    """Only its loop keeps it alive, until that is closed. Its waiters then leave their queues."""

    def __init__(self, loop: AbstractEventLoop) -> None:
        self.waits: dict[int, tuple[Future[None], _native._Waiter[Any]]] = {}
        self.loop, self.bell = loop, _native._Bell()
        # The loop would otherwise keep the context variables of the first caller.
        Context().run(loop.add_reader, self.bell.fileno(), self.deliver)
        _inboxes[id(loop)] = self

    def deliver(self) -> None:
        for waiter in self.bell.take():
            if (found := self.waits.get(waiter)) and not found[0].done():
                found[0].set_result(None)

    def __del__(self) -> None:
        for _, waiter in list(self.waits.values()):
            waiter.close()


_inboxes: WeakValueDictionary[int, _Inbox] = WeakValueDictionary()


async def wait(loop: AbstractEventLoop, waiter: _native._Waiter[T]) -> T:
    """Suspends this task until the waiter is ready."""
    inbox = _inboxes.get(id(loop)) or _Inbox(loop)
    bell, waits = inbox.bell, inbox.waits
    del inbox
    try:
        while (result := waiter.poll_for(bell)) is None:
            woken = loop.create_future()
            waits[id(waiter)] = woken, waiter
            await woken
        return result
    finally:
        waits.pop(id(waiter), None)
