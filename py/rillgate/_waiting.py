"""Parks a thread or a task until a native waiter is ready. The queue itself is in Rust."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractContextManager
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _loops

if TYPE_CHECKING:
    from ._native import _Waiter

T = TypeVar("T")
Held = TypeVar("Held", bound=AbstractContextManager[Any, None])


def block(waiter: _Waiter[T]) -> T:
    """Blocks this thread, without the GIL, until the waiter is ready or a signal's handler raises."""
    wakes: SimpleQueue[None] = SimpleQueue()
    wake = partial(wakes.put, None)
    try:
        result = waiter.poll(wake)
        if result is None and _loops.running():
            advice = "use `async with` or `await acquire_async()`"
            message = f"this wait blocks the running event loop: {advice}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        while result is None:
            wakes.get()
            result = waiter.poll(wake)
        return result
    finally:
        waiter.close()


def wake_on(
    loop: _loops.Asyncio | _loops.Trio, waiter: _Waiter[Any], callback: Callable[[], object]
) -> None:
    try:
        loop.call_soon(callback)
    except RuntimeError:
        # Its loop was closed under it. Left in the queue, it would hold up all behind it.
        waiter.close()


async def wait(waiter: _Waiter[T]) -> T:
    """Suspends this task until the waiter is ready. It is charged in the step that returns."""
    try:
        result = waiter.poll()
        while result is None:
            loop = _loops.current()
            woken = loop.event()
            result = waiter.poll(partial(wake_on, loop, waiter, woken.set))
            if result is None:
                await woken.wait()
                result = waiter.poll()
        return result
    finally:
        waiter.close()


class Acquiring(Coroutine[Any, Any, Held], Generic[Held]):
    """What `acquire_async` returns: a coroutine to await, or to enter with `async with`."""

    __module__ = "rillgate"
    __slots__ = ("_coroutine", "_held")

    def __init__(self, waiter: _Waiter[Held]) -> None:
        self._coroutine = wait(waiter)

    def __await__(self) -> Generator[Any, Any, Held]:
        return self._coroutine.__await__()

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> Held:
        self._held = await self._coroutine
        return self._held

    async def __aexit__(self, *error: Any) -> None:
        self._held.__exit__(*error)
