"""What a wait needs of an event loop, on asyncio and on trio. Neither is imported until it runs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio


class Asyncio:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.asyncio = sys.modules["asyncio"]
        self.event = self.asyncio.Event

    def call_soon(self, callback: Callable[[], object]) -> None:
        """Runs `callback` on the loop, from any thread. A closed loop is a RuntimeError."""
        if self.asyncio._get_running_loop() is self.loop:
            self.loop.call_soon(callback)
        else:
            self.loop.call_soon_threadsafe(callback)

    @contextmanager
    def cancellable(self) -> Iterator[Callable[[], object]]:
        """A block that ends quietly if the function that it yields is called."""
        task = self.asyncio.current_task()
        counts_requests = sys.version_info >= (3, 11)
        earlier = task.cancelling() if counts_requests else 0
        is_cancelled = False

        def cancel() -> None:
            nonlocal is_cancelled
            is_cancelled = task.cancel()

        def is_cancelled_by_another() -> bool:
            return counts_requests and task.cancelling() > earlier + is_cancelled

        try:
            yield cancel
        except self.asyncio.CancelledError:
            if not is_cancelled or is_cancelled_by_another():
                raise
        finally:
            if is_cancelled and counts_requests:
                task.uncancel()


class Trio:
    def __init__(self, trio: Any) -> None:
        self.trio = trio
        self.event = trio.Event
        self.call_soon = trio.lowlevel.current_trio_token().run_sync_soon

    @contextmanager
    def cancellable(self) -> Iterator[Callable[[], object]]:
        with self.trio.CancelScope() as scope:
            yield scope.cancel


def running() -> Asyncio | Trio | None:
    """This thread's event loop. Trio may be a guest of asyncio, so its tasks are looked for first."""
    if trio := sys.modules.get("trio"):
        try:
            trio.lowlevel.current_task()
            return Trio(trio)
        except (AttributeError, RuntimeError):
            pass
    # Either may be halfway through its import on another thread.
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    loop = find() if find else None
    return Asyncio(loop) if loop else None


def current() -> Asyncio | Trio:
    if loop := running():
        return loop
    raise RuntimeError("rillgate can wait only under asyncio or trio, and neither is running")
