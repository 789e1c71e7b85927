"""Blocking waits, and races between threads, which on a free-threaded build are real."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rillgate import Budget, CircuitBreaker, Limiter, Rejected, Semaphore
from support import PATIENCE, together, until

# How many calls of "10/minute" one thread gets from a new limiter on a frozen clock.
ALGORITHMS = {
    "sliding_window": 10,
    "sliding_log": 10,
    "sliding_counter": 10,
    "fixed_window": 10,
    "token_bucket": 10,
    "leaky_bucket": 1,
    "smooth_bursty": 1,
    "smooth_warming_up": 1,
}


@pytest.mark.parametrize("key", [None, "k"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_racing_threads_get_what_one_would(algorithm, key, clock, place):
    warmup = 1 if algorithm == "smooth_warming_up" else None
    limiter = Limiter("10/minute", algorithm=algorithm, warmup=warmup, clock=clock, **place)
    admitted = together(64, lambda _: sum(limiter.try_acquire(key) for _ in range(20)))
    assert sum(admitted) == ALGORITHMS[algorithm]


def test_stale_stamps_get_nothing_extra(clock):
    limiter = Limiter("100/s", burst=10, clock=clock)

    def work(seed):
        choose, admitted = random.Random(seed), 0
        for millisecond in range(1001):
            clock.set(max(0, millisecond - choose.randint(0, 50)) / 1000)
            admitted += limiter.try_acquire()
        return admitted

    assert 10 < sum(together(8, work)) <= 110


def test_blocked_threads_let_others_run_and_go_in_order(scarce):
    with ThreadPoolExecutor(3) as pool:
        waits = []
        for _ in range(3):
            waits.append(pool.submit(scarce.acquire))
            until(lambda: scarce.waiters == len(waits))
        for count, wait in enumerate(waits, 1):
            scarce.free()
            assert wait.result(PATIENCE)
            assert not any(later.done() for later in waits[count:])


def test_a_blocked_thread_times_out_on_the_manual_clock(scarce, clock):
    with ThreadPoolExecutor(1) as pool:
        wait = pool.submit(scarce.acquire, timeout=0.5)
        until(lambda: scarce.waiters == 1)
        clock.advance(0.5)
        assert isinstance(wait.exception(PATIENCE), Rejected)


def test_threads_share_a_rate_on_the_system_clock():
    start, limiter = time.monotonic(), Limiter("500/s", burst=1)
    together(5, lambda _: [limiter.acquire() for _ in range(10)])
    assert time.monotonic() - start >= 49 / 500


def test_each_thread_leaves_the_block_that_it_entered():
    semaphore, breaker = Semaphore(3), CircuitBreaker()

    def work(_):
        for _ in range(500):
            with semaphore as permit, breaker as attempt:
                time.sleep(0)
                assert (repr(permit), repr(attempt)) == ("<Permit held>", "<Attempt running>")
            assert (repr(permit), repr(attempt)) == ("<Permit released>", "<Attempt ended>")

    together(8, work)
    assert semaphore.available() == 3


def test_only_one_of_the_threads_that_end_a_call_counts(clock):
    limiter, semaphore = Limiter("1000/s", clock=clock), Semaphore(1000)
    budget = Budget({"tokens": "1000/s"}, clock=clock)
    calls = [
        (limiter.decide(cost=3), semaphore.acquire(), budget.acquire({"tokens": 3}))
        for _ in range(300)
    ]

    def work(_):
        for decision, permit, grant in calls:
            decision.settle(1)
            permit.release()
            grant.settle({"tokens": 1})

    with semaphore.cost(100):
        together(4, work)
        assert (limiter.peek(cost=0).remaining, semaphore.available()) == (700, 900)
    assert (budget.remaining(), budget.in_flight()) == ({"tokens": 700}, 0)


def test_managing_a_limiter_does_not_deadlock_with_its_waiters(place):
    limiter = Limiter("2000/s", burst=1, **place)

    def work(index):
        for turn in range(100):
            if index:
                with contextlib.suppress(Rejected):
                    limiter.acquire(timeout=0.002).refund()
            else:
                limiter.set_rate(f"{1000 + turn}/s")
                limiter.pause(seconds=0.001)
                limiter.clear()
                limiter.stats()

    together(5, work)
    assert limiter.stats().waiters == 0
