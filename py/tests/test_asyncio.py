"""Tasks, cancellation at each step, and loops that come and go."""

import asyncio
import itertools
import signal
import threading
import types

import pytest

from rillgate import Budget, Limiter, Semaphore
from support import PATIENCE, drained, eventually, settle, together, until


def test_a_wait_is_a_coroutine_to_all_of_asyncio(clock):
    limiter = Limiter("6/s", clock=clock)

    async def main():
        task = asyncio.create_task(limiter.acquire_async())
        assert "Task" in repr(task) and task.get_stack()
        await task
        await asyncio.gather(limiter.acquire_async(), limiter.acquire_async())
        await asyncio.wait_for(limiter.acquire_async(), PATIENCE)
        await asyncio.shield(limiter.acquire_async())

    asyncio.run(main(), debug=True)
    assert asyncio.run(limiter.acquire_async()).remaining == 0


def test_a_wait_takes_nothing_until_it_is_awaited(clock):
    limiter = Limiter("1/s", clock=clock)
    with pytest.warns(RuntimeWarning, match="never awaited"):
        limiter.acquire_async()
    assert limiter.try_acquire()


def test_a_wait_under_no_known_loop_says_so_and_leaves(scarce):
    with pytest.raises(RuntimeError, match="asyncio or trio"):
        scarce.acquire_async().send(None)
    assert scarce.waiters == 0


def test_wait_for_that_times_out_leaves_nothing_behind(scarce):
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(scarce.acquire_async(), 0.01))
    scarce.free()
    assert scarce.waiters == 0 and scarce.try_acquire()


async def steps(count):
    for _ in range(count):
        await asyncio.sleep(0)


@pytest.mark.parametrize("is_freed_first", [True, False])
@pytest.mark.parametrize(("before", "between"), list(itertools.product(range(3), range(4))))
def test_a_turn_goes_to_exactly_one_whenever_its_waiter_is_cancelled(
    scarce, before, between, is_freed_first
):
    async def main():
        first, second = (asyncio.create_task(scarce.acquire_async()) for _ in range(2))
        events = [scarce.free, first.cancel] if is_freed_first else [first.cancel, scarce.free]
        for pause, event in zip((before, between), events, strict=True):
            await steps(pause)
            event()
        await eventually(lambda: second.done() if first.cancelled() else first.done())
        assert second.done() == first.cancelled()
        second.cancel()
        await settle()
        assert scarce.waiters == 0 and not scarce.try_acquire()

    asyncio.run(main())


@pytest.mark.parametrize(("before", "after"), list(itertools.product(range(3), range(6))))
def test_a_block_loses_no_permit_whenever_it_is_cancelled(before, after):
    semaphore = Semaphore(1)

    async def work():
        async with semaphore:
            await steps(2)

    async def main():
        async with semaphore:
            task = asyncio.create_task(work())
            await steps(before)
        await steps(after)
        task.cancel()
        await settle()
        assert (semaphore.available(), semaphore.waiters) == (1, 0)

    asyncio.run(main())


@types.coroutine
def counting(coroutine, resumptions):
    """Awaits `coroutine`, and notes each time that it is resumed."""
    for request in coroutine.__await__():
        yield request
        resumptions.append(None)


def test_a_herd_is_woken_one_at_a_time(clock):
    limiter, resumptions = drained("100/s", burst=1, clock=clock), []

    async def wait():
        await counting(limiter.acquire_async(), resumptions)

    async def main():
        tasks = [asyncio.create_task(wait()) for _ in range(10_000)]
        await settle()
        for task in tasks:
            assert not task.done()
            clock.advance(0.01)
            await task

    asyncio.run(main())
    assert len(resumptions) == 10_000


def test_a_waiter_that_is_woken_early_is_not_admitted_early(clock):
    limiter = drained("1/s", burst=1, clock=clock)

    async def main():
        task = asyncio.create_task(limiter.acquire_async())
        await settle()
        clock.set(1)
        clock.set(0.985)
        await settle()
        assert not task.done()
        clock.set(1)
        await task

    asyncio.run(main())


def test_one_limit_serves_successive_loops_that_each_leave_a_waiter(scarce):
    async def main():
        tasks = [asyncio.create_task(scarce.acquire_async()) for _ in range(2)]
        await settle()
        scarce.free()
        return await tasks[0]

    held = [asyncio.run(main()) for _ in range(3)]
    assert all(held) and scarce.waiters == 0


def test_one_semaphore_serves_several_loops_and_threads_at_once(place):
    semaphore, inside, most = Semaphore(3, **place), set(), []

    async def work():
        async with semaphore as permit:
            inside.add(permit)
            await steps(2)
            most.append(len(inside))
            inside.remove(permit)

    async def main():
        await asyncio.gather(*(work() for _ in range(100)))

    def block():
        for _ in range(100):
            with semaphore:
                most.append(len(inside) + 1)

    together(6, lambda index: asyncio.run(main()) if index < 4 else block())
    assert (len(most), semaphore.available()) == (600, 3) and max(most) <= 3


def stopped_loop(waits):
    """A loop that has stopped with `waits` under way, and their tasks."""
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda loop, context: None)
    tasks = [loop.create_task(wait) for wait in waits]
    loop.run_until_complete(steps(2))
    return loop, tasks


@pytest.mark.parametrize("is_woken_first", [False, True])
def test_a_loop_closed_with_a_waiter_in_it_holds_nobody_up(scarce, is_woken_first):
    loop, _tasks = stopped_loop([scarce.acquire_async()])
    for event in [scarce.free, loop.close] if is_woken_first else [loop.close, scarce.free]:
        event()
    until(scarce.try_acquire)


def test_a_loop_closed_with_thousands_of_waiters_holds_nobody_up(scarce):
    loop, _tasks = stopped_loop([scarce.acquire_async() for _ in range(3000)])
    loop.close()
    scarce.free()
    until(scarce.try_acquire)


def test_a_grant_that_is_settled_while_it_is_being_released_is_settled(clock):
    budget = Budget({"tokens": "100/s"}, concurrency=1, clock=clock)
    grant = budget.acquire({"tokens": 50})
    loop, (task,) = stopped_loop([budget.acquire_async({"tokens": 1})])
    # Waking the waiter lets other threads run, and this stands for one.
    loop.call_soon_threadsafe = lambda wake: grant.settle({"tokens": 10})
    grant.release()
    del loop.call_soon_threadsafe
    task.cancel()
    loop.run_until_complete(steps(2))
    loop.close()
    assert budget.remaining() == {"tokens": 90}


def test_a_release_in_a_signal_handler_wakes_a_sleeping_loop():
    semaphore = Semaphore(1)
    permit, main_thread = semaphore.acquire(), threading.get_ident()
    earlier = signal.signal(signal.SIGUSR1, lambda *_: permit.release())
    timer = threading.Timer(0.05, signal.pthread_kill, (main_thread, signal.SIGUSR1))

    async def main():
        start = asyncio.get_running_loop().time()
        timer.start()
        await asyncio.wait_for(semaphore.acquire_async(), PATIENCE)
        assert asyncio.get_running_loop().time() - start < PATIENCE

    try:
        asyncio.run(main())
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, earlier)
