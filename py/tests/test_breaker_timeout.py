"""A breaker's timeout cancels a coroutine, and never swallows another's cancellation."""

import asyncio
import math
from datetime import timedelta

import anyio
import pytest

from rillgate import CircuitBreaker
from support import settle

pytestmark = pytest.mark.anyio
only_asyncio = pytest.mark.parametrize("anyio_backend", ["asyncio"])


@pytest.fixture
def breaker(clock):
    return CircuitBreaker(timeout=1, consecutive_failures=1, clock=clock)


async def take(clock, seconds):
    """Takes that long on the manual clock."""
    await settle()
    clock.advance(seconds)
    await settle()
    return "done"


async def test_the_system_clock_cancels_a_call_and_its_cleanup_runs():
    breaker, steps = CircuitBreaker(timeout=timedelta(milliseconds=10), consecutive_failures=1), []

    @breaker
    async def hangs():
        try:
            await anyio.sleep_forever()
        finally:
            steps.append("cleanup")

    with pytest.raises(TimeoutError):
        await hangs()
    await settle()
    assert (steps, breaker.state) == (["cleanup"], "open")


@pytest.mark.parametrize("method", ["call", "call_async"])
async def test_the_manual_clock_cancels_a_call_at_its_timeout(breaker, clock, method):
    call = getattr(breaker, method)
    assert (await call(take, clock, 0.999), breaker.state) == ("done", "closed")
    with pytest.raises(TimeoutError):
        await call(take, clock, 1)
    assert breaker.state == "open"


async def test_a_call_that_has_ended_cancels_nothing_later(breaker, clock):
    await breaker.call_async(take, clock, 0)
    assert (await take(clock, 5), breaker.state) == ("done", "closed")


async def test_a_fallback_stands_in_after_the_timeout_and_is_not_cancelled(clock):
    async def fallback(error, *args):
        return type(error), await take(clock, 5)

    breaker = CircuitBreaker(timeout=1, fallback=fallback, ignore=TimeoutError, clock=clock)
    assert await breaker.call_async(take, clock, 2) == (TimeoutError, "done")


async def test_an_outer_scope_cancels_a_call_that_then_counts_for_nothing(breaker):
    with anyio.move_on_after(0.01) as scope:
        await breaker.call_async(anyio.sleep, math.inf)
    assert scope.cancelled_caught and breaker.state == "closed"


@pytest.mark.parametrize(("outer", "inner"), [(1, 5), (5, 1)])
async def test_nested_timeouts_each_catch_their_own(clock, outer, inner):
    def make(timeout):
        return CircuitBreaker(timeout=timeout, fallback=lambda *args: timeout, clock=clock)

    assert await make(outer).call_async(make(inner).call_async, take, clock, 2) == 1


@only_asyncio
@pytest.mark.parametrize("gap", range(4))
@pytest.mark.parametrize("is_timeout_first", [True, False])
async def test_a_cancellation_beside_the_timeout_is_never_lost(
    breaker, clock, gap, is_timeout_first
):
    task = asyncio.create_task(breaker.call_async(asyncio.Event().wait))
    await settle()
    was_accepted = is_timeout_first or task.cancel()
    if is_timeout_first:
        clock.advance(1)
    for _ in range(gap):
        await asyncio.sleep(0)
    if is_timeout_first:
        was_accepted = task.cancel()
    else:
        clock.advance(1)
    await settle()
    assert task.cancelled() if was_accepted else isinstance(task.exception(), TimeoutError)


@only_asyncio
async def test_a_cancellation_during_the_cleanup_after_a_timeout_is_not_lost(breaker, clock):
    async def slow_to_stop():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.Event().wait()

    task = asyncio.create_task(breaker.call_async(slow_to_stop))
    await take(clock, 1)
    task.cancel()
    await settle()
    assert task.cancelled()
