"""The rules of the queue, on asyncio and on trio."""

import contextlib
import sys
import warnings
from datetime import timedelta

import anyio
import pytest

from rillgate import ConcurrencyLimited, CostTooLarge, Limiter, RateLimited, Rejected, Semaphore
from support import drained, eventually, settle

pytestmark = pytest.mark.anyio


class Crowd:
    """Starts waits in order, and notes when each ends."""

    def __init__(self, tasks, clock):
        self.tasks, self.clock, self.ended, self.results = tasks, clock, [], []

    async def start(self, name, acquire_async, **terms):
        async def wait():
            try:
                self.results.append(await acquire_async(**terms))
                self.ended.append((name, self.clock.now()))
            except Rejected as error:
                self.ended.append((type(error), self.clock.now()))

        self.tasks.start_soon(wait)
        await settle()

    async def advance(self, seconds, times=1):
        for _ in range(times):
            self.clock.advance(seconds)
            await settle()


@contextlib.asynccontextmanager
async def gather(clock):
    async with anyio.create_task_group() as tasks:
        yield Crowd(tasks, clock)
        tasks.cancel_scope.cancel()


async def test_waiters_go_in_order_and_nobody_overtakes_them(scarce, clock):
    async with gather(clock) as crowd:
        for name in "abc":
            await crowd.start(name, scarce.acquire_async)
        for count in 1, 2, 3:
            scarce.free()
            assert not scarce.try_acquire()
            await eventually(lambda count=count: len(crowd.ended) >= count)
            assert [name for name, _ in crowd.ended] == list("abc"[:count])


async def test_a_waiter_does_not_oversleep(clock):
    limiter = Limiter("1/s", burst=3, clock=clock)
    limiter.try_acquire()
    async with gather(clock) as crowd:
        await crowd.start("three", limiter.acquire_async, cost=3)
        await crowd.advance(0.5, times=4)
    assert (crowd.ended, crowd.results[0].wait) == ([("three", 1)], 1)


async def test_small_costs_do_not_starve_a_large_one(clock):
    limiter = drained("10/s", burst=10, clock=clock)
    async with gather(clock) as crowd:
        await crowd.start(10, limiter.acquire_async, cost=10)
        for _ in range(11):
            await crowd.start(1, limiter.acquire_async)
            await crowd.advance(0.1)
    assert crowd.ended == [(10, 1), (1, 1.1)]


async def test_those_whose_turn_is_too_late_fail_by_their_timeout(clock):
    limiter = Limiter("1/s", burst=1, clock=clock)
    async with gather(clock) as crowd:
        for _ in range(10):
            await crowd.start("went", limiter.acquire_async, timeout=timedelta(seconds=2.5))
        await crowd.advance(0.5, times=5)
    assert [time for name, time in crowd.ended if name == "went"] == [0, 1, 2]
    assert [name for name, _ in crowd.ended].count(RateLimited) == 7


async def test_a_wait_past_32_bits_of_milliseconds_does_not_end_early(clock):
    limiter = drained("1/30days", clock=clock)
    async with gather(clock) as crowd:
        await crowd.start("went", limiter.acquire_async)
        await crowd.advance(timedelta(days=1), times=31)
    assert crowd.ended == [("went", 30 * 86400)]


async def test_timeouts_leak_no_permit(clock):
    semaphore = Semaphore(1, clock=clock)

    async def time_out():
        with pytest.raises(ConcurrencyLimited) as raised:
            await semaphore.acquire_async(timeout=1)
        assert raised.value.retry_after is None

    for _ in range(1000):
        async with semaphore, anyio.create_task_group() as tasks:
            tasks.start_soon(time_out)
            while not semaphore.waiters:
                await anyio.lowlevel.checkpoint()
            clock.advance(1)
        assert semaphore.available() == 1


async def test_a_released_permit_goes_to_the_waiter_and_not_to_a_barger(clock):
    semaphore = Semaphore(1)
    async with gather(clock) as crowd:
        async with semaphore:
            await crowd.start("waiter", semaphore.acquire_async)
        assert semaphore.try_acquire() is None
        await settle()
    assert crowd.ended == [("waiter", 0)]


async def test_resizing_admits_the_waiter_first(clock):
    semaphore = Semaphore(1)
    async with gather(clock) as crowd, semaphore:
        await crowd.start("waiter", semaphore.acquire_async)
        semaphore.resize(3)
        await settle()
        tries = [semaphore.try_acquire(), semaphore.try_acquire()]
        assert (crowd.ended, tries[0] is not None, tries[1]) == ([("waiter", 0)], True, None)


async def test_async_with_waits_its_turn_and_gives_what_it_took(clock):
    limiter, semaphore, seen = Limiter("2/s", clock=clock), Semaphore(1), []

    async def work():
        async with semaphore as permit, limiter.key("k").cost(2) as decision:
            seen.append((repr(permit), decision.wait))

    async with gather(clock) as crowd:
        for _ in range(3):
            await crowd.start("work", work)
        await crowd.advance(1, times=2)
    assert seen == [("<Permit held>", 0), ("<Permit held>", 1), ("<Permit held>", 1)]
    assert semaphore.available() == 1


async def test_async_with_works_under_a_tracer_and_an_exit_stack():
    semaphore, earlier = Semaphore(2), sys.gettrace()

    async def work():
        async with semaphore as permit, contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(semaphore)
            return repr(permit), semaphore.available()

    def trace(*event):
        return trace

    sys.settrace(trace)
    try:
        assert await work() == ("<Permit held>", 0)
    finally:
        sys.settrace(earlier)
    assert semaphore.available() == 2


async def test_acquire_async_can_be_entered_and_raises_when_awaited():
    semaphore = Semaphore(3)
    async with semaphore.acquire_async("k", 2, timeout=1) as permit:
        assert semaphore.available("k") == 1
    assert (repr(permit), semaphore.available("k")) == ("<Permit released>", 3)
    too_large = semaphore.acquire_async(cost=4)
    with pytest.raises(CostTooLarge):
        await too_large


async def test_a_cancelled_scope_leaves_nothing_behind(scarce):
    async with anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(scarce.acquire_async)
        await settle()
        assert scarce.waiters == 3
        tasks.cancel_scope.cancel()
    scarce.free()
    assert scarce.waiters == 0 and scarce.try_acquire()


async def test_the_system_clock_wakes_a_task():
    limiter = Limiter("50/s", burst=1)
    start = anyio.current_time()
    for _ in range(4):
        async with limiter:
            pass
    assert anyio.current_time() - start >= 0.059


async def test_a_blocking_wait_warns_at_the_callers_line_only_if_it_blocks():
    limiter = Limiter("1/hour")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        limiter.acquire()
        with pytest.raises(RateLimited):
            limiter.acquire(timeout=0)
        for wait in limiter.acquire, limiter.__enter__, Semaphore(0).__enter__:
            with pytest.raises(RuntimeWarning, match="blocks the running event loop"):
                wait()
    assert limiter.stats().waiters == 0

    for wait in lambda: limiter.acquire(timeout=0.2), limiter(timeout=0.2)(print):
        with pytest.warns(RuntimeWarning) as caught, pytest.raises(RateLimited):
            wait()
        assert caught[0].filename == __file__


async def test_a_worker_thread_of_a_loop_may_block():
    limiter = drained("1/hour")
    with pytest.raises(RateLimited):
        await anyio.to_thread.run_sync(lambda: limiter.acquire(timeout=0.01))
