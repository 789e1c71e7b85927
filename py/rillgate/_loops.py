"""What a wait needs of an event loop, on asyncio and on trio. Neither is imported until it runs."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

Cancel = Callable[[], object]

# What `cancellable` returns for work that it has cancelled.
CANCELLED = object()


class Asyncio:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.asyncio = sys.modules["asyncio"]
        self.event = self.asyncio.Event

    def is_closed(self) -> bool:
        return self.loop.is_closed()

    def call_soon(self, callback: Callable[[], object]) -> None:
        """Runs `callback` on the loop, from any thread. A closed loop is a RuntimeError."""
        # With no task running, this may be a signal handler or the collector, and the loop asleep.
        if self.asyncio._get_running_loop() is self.loop and self.asyncio.current_task():
            self.loop.call_soon(callback)
        else:
            self.loop.call_soon_threadsafe(callback)

    async def cancellable(self, work: Awaitable[Any], watch: Callable[[Cancel], None]) -> Any:
        """Awaits `work`. Once that has begun, `watch` is given a function that cancels it alone."""
        task = self.asyncio.current_task()
        if not hasattr(task, "uncancel"):
            return await self._cancellable_task(work, watch)
        earlier, is_cancelled = task.cancelling(), False

        def cancel() -> None:
            nonlocal is_cancelled
            is_cancelled = task.cancel()

        self.loop.call_soon(watch, cancel)
        try:
            return await work
        except self.asyncio.CancelledError:
            if not is_cancelled or task.cancelling() > earlier + 1:
                raise
            return CANCELLED
        finally:
            if is_cancelled:
                task.uncancel()

    async def _cancellable_task(self, work: Awaitable[Any], watch: Callable[[Cancel], None]) -> Any:
        """On Python 3.10 a task cannot tell who cancelled it, so `work` has a task of its own."""
        task, is_cancelled = self.asyncio.ensure_future(work), False

        def cancel() -> None:
            nonlocal is_cancelled
            is_cancelled = task.cancel()

        self.loop.call_soon(watch, cancel)
        try:
            await self.asyncio.wait([task])
        except self.asyncio.CancelledError:
            task.cancel()
            await task
            raise
        return CANCELLED if is_cancelled and task.cancelled() else task.result()


class Trio:
    def __init__(self, trio: Any) -> None:
        self.trio = trio
        self.event = trio.Event
        self.call_soon = trio.lowlevel.current_trio_token().run_sync_soon

    def is_closed(self) -> bool:
        """Trio ends only when all its tasks have."""
        return False

    async def cancellable(self, work: Awaitable[Any], watch: Callable[[Cancel], None]) -> Any:
        with self.trio.CancelScope() as scope:
            self.call_soon(watch, scope.cancel)
            return await work
        return CANCELLED


Loop = Asyncio | Trio


def running() -> Loop | None:
    """This thread's event loop. Trio may be a guest of asyncio, so it is looked for first."""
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


def current() -> Loop:
    if loop := running():
        return loop
    raise RuntimeError("rillgate can wait only under asyncio or trio, and neither is running")
