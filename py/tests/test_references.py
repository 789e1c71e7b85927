"""Nothing leaks, cycles are collected, and garbage gives back what it holds."""

import asyncio
import contextlib
import gc
import sys
import weakref

import pytest

from rillgate import Budget, CircuitBreaker, Limiter, ManualClock, Rejected, Semaphore
from support import drained, settle, until


def test_calls_of_every_kind_leak_neither_references_nor_objects():
    clock, key, cost = ManualClock(), "".join(["k", "é"]), int("1000")
    limiter, full = Limiter("1e9/s", clock=clock), drained("1/s", clock=clock)
    semaphore, budget = Semaphore(1000), Budget({"a": "1e9/s"}, clock=clock)
    breaker = CircuitBreaker(timeout=1, fallback=lambda *args: key, clock=clock)

    async def echo(value):
        return value

    async def exercise():
        limiter.try_acquire(key, cost), limiter.try_acquire(cost=cost, key=key)
        limiter.try_acquire("\ud800"), limiter.key(key).cost(cost).decide().limits
        for refused in lambda: limiter.try_acquire(cost), lambda: full.acquire(timeout=0):
            with contextlib.suppress(TypeError, Rejected):
                refused()
        async with limiter, semaphore, breaker, budget.acquire_async({"a": cost}, key):
            waiter = asyncio.create_task(semaphore.acquire_async(cost=cost))
            await asyncio.sleep(0)
        (await waiter).release()
        limiter.__aenter__()
        breaker.call(str, key), breaker.call(int, key), await breaker.call(echo, key)

    async def measure():
        for _ in range(500):
            await exercise()
        await settle()
        gc.collect()
        watched = key, cost, limiter, semaphore, budget, breaker, type(limiter.__aenter__())
        return sys.getallocatedblocks(), [sys.getrefcount(it) for it in watched]

    (blocks, counts), (later_blocks, later_counts) = (asyncio.run(measure()) for _ in range(2))
    assert later_counts == counts
    assert later_blocks - blocks < 250


@pytest.mark.parametrize("option", ["fallback", "on_change", "ignore", "is_failure"])
def test_a_cycle_through_a_callback_is_collected(option, place):
    class Client:
        def __init__(self):
            self.breaker = CircuitBreaker(**{option: self.callback}, **place)
            self.circuit = self.breaker.key("k")
            self.attempts = self.circuit.try_acquire(), self.breaker.__enter__()
            self.guarded = self.breaker(self.callback)

        def callback(self, *args):
            pass

    Client()
    gc.collect()
    assert not any(type(it) is Client for it in gc.get_objects())


def test_a_listener_lives_as_long_as_anything_can_call_it():
    changes = []

    def attempt():
        def on_change(key, old, new):
            changes.append((new, breaker.state))

        breaker = CircuitBreaker(consecutive_failures=1, on_change=on_change)
        return breaker.key("k").try_acquire()

    survivor = attempt()
    gc.collect()
    survivor.fail()
    assert changes == [("open", "closed")]


@pytest.mark.parametrize(
    ("base", "argument"), [(Limiter, "1/s"), (Semaphore, 1)], ids=["limiter", "semaphore"]
)
def test_a_subclass_that_keeps_a_view_of_itself_is_collected(base, argument):
    it = type("Subclass", (base,), {})(argument)
    it.view = it.key("k")
    reference = weakref.ref(it)
    del it
    gc.collect()
    assert reference() is None


def test_a_wait_that_is_over_keeps_nothing_alive(scarce):
    async def main():
        task = asyncio.create_task(scarce.acquire_async(timeout=3600))
        await settle()
        scarce.free()
        await task
        return weakref.ref(asyncio.get_running_loop())

    loop = asyncio.run(main())
    until(lambda: gc.collect() >= 0 and loop() is None)


def test_garbage_gives_back_what_it_holds_and_keeps_its_charge(clock):
    semaphore, budget = Semaphore(1), Budget({"a": "5/s"}, concurrency=1, clock=clock)
    semaphore.acquire(), budget.acquire({"a": 2})
    assert (semaphore.available(), budget.in_flight(), budget.remaining()) == (1, 0, {"a": 3})


def test_a_permit_dropped_by_an_exception_wakes_a_waiter_and_keeps_the_exception():
    semaphore = Semaphore(1)

    async def main():
        permits = [semaphore.acquire()]
        waiter = asyncio.create_task(semaphore.acquire_async())
        await settle()
        with pytest.raises(ZeroDivisionError):
            print(permits.pop(), 1 / 0)
        await waiter

    asyncio.run(main())
