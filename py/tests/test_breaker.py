"""What a breaker counts, and what stands in for a call."""

import asyncio
import contextlib
import sys
import threading

import pytest

from rillgate import CircuitBreaker, CircuitOpen, ConcurrencyLimited, Semaphore
from support import PATIENCE, settle, together


def throw(error):
    raise error


def call_async(breaker, function, *args, **kwargs):
    async def work(*args, **kwargs):
        await asyncio.sleep(0)
        return function(*args, **kwargs)

    return asyncio.run(breaker.call_async(work, *args, **kwargs))


@pytest.fixture(params=[CircuitBreaker.call, call_async], ids=["plain", "async"])
def call(request):
    return request.param


@pytest.fixture
def make(clock):
    """Makes a breaker that one failure opens for five seconds."""
    return lambda **options: CircuitBreaker(consecutive_failures=1, clock=clock, **options)


def half_open(breaker, clock):
    breaker.try_acquire().fail()
    clock.advance(5)
    return breaker


def test_it_opens_then_probes_then_closes_with_no_timer(make, call, clock, place):
    changes = []
    breaker = make(on_change=lambda *change: changes.append(change), **place)
    with pytest.raises(OSError) as raised:
        call(breaker, throw, OSError())
    assert raised.traceback[-1].name == "throw"
    clock.advance(2)
    with pytest.raises(CircuitOpen) as refused:
        call(breaker, pytest.fail)
    clock.advance(3)
    assert (refused.value.retry_after, call(breaker, dict, key=1)) == (3, {"key": 1})
    assert changes == [
        (None, "closed", "open"),
        (None, "open", "half_open"),
        (None, "half_open", "closed"),
    ]


def test_a_stampede_gets_one_probe(make, clock):
    breaker = half_open(make(), clock)
    assert sum(it is not None for it in together(100, lambda _: breaker.try_acquire())) == 1


def test_a_lost_probe_is_replaced_after_its_timeout(make, clock):
    breaker = half_open(make(probe_timeout=30), clock)
    lost = breaker.try_acquire()
    clock.advance(29)
    assert lost and not breaker.try_acquire()
    clock.advance(1)
    assert breaker.try_acquire()


def test_a_probe_that_says_nothing_frees_its_place_at_once(make, clock):
    semaphore = Semaphore(1)
    breaker = half_open(make(concurrency=semaphore), clock)

    async def cancelled():
        task = asyncio.create_task(breaker.call_async(asyncio.Event().wait))
        await settle()
        task.cancel()
        await settle()
        assert task.cancelled() and breaker.try_acquire()

    ignored = breaker.try_acquire()
    ignored.ignore()
    asyncio.run(cancelled())
    with pytest.raises(ConcurrencyLimited), semaphore:
        breaker.call(pytest.fail)
    assert breaker.try_acquire() and breaker.state == "half_open"


@pytest.mark.parametrize("ending", ["succeed", "fail"])
def test_a_late_result_neither_closes_it_nor_keeps_it_open(make, clock, ending):
    breaker = make()
    late = breaker.try_acquire()
    breaker.try_acquire().fail()
    clock.advance(4)
    getattr(late, ending)()
    assert breaker.state == "open"
    clock.advance(1)
    assert breaker.state == "half_open"


def test_a_threshold_of_one_trips_when_every_call_fails(clock):
    breaker = CircuitBreaker(failure_rate=1.0, min_calls=3, consecutive_failures=None, clock=clock)
    states = []
    for _ in range(3):
        breaker.try_acquire().fail()
        states.append(breaker.state)
    assert states == ["closed", "closed", "open"]


def test_calls_are_not_serialised():
    breaker, all_inside = CircuitBreaker(), threading.Barrier(10)
    together(10, lambda _: breaker.call(all_inside.wait, PATIENCE))


def test_a_fallback_gets_the_error_and_the_arguments(make, call):
    breaker = make(fallback=lambda error, *args, **kwargs: (type(error), args, kwargs))
    assert call(breaker, int, "x", base=2) == (ValueError, ("x",), {"base": 2})
    assert call(breaker, int, "1") == (CircuitOpen, ("1",), {})


@pytest.mark.parametrize(
    "ignore", [LookupError, (OSError, KeyError), [KeyError], lambda error: error.args == (404,)]
)
def test_an_ignored_error_is_raised_and_not_counted(make, call, ignore):
    breaker = make(ignore=ignore, fallback=lambda *args: "cached")
    with pytest.raises(KeyError):
        call(breaker, throw, KeyError(404))
    assert breaker.state == "closed"
    assert (call(breaker, throw, ValueError()), breaker.state) == ("cached", "open")


def test_an_interrupt_is_neither_counted_nor_fallen_back_from(make, call):
    breaker = make(fallback=lambda *args: "cached")
    with pytest.raises(KeyboardInterrupt):
        call(breaker, throw, KeyboardInterrupt())
    assert breaker.state == "closed"


def test_a_value_that_is_a_failure_is_counted_and_returned(make, call):
    breaker = make(is_failure=lambda status: status >= 500)
    assert (call(breaker, int, 200), breaker.state) == (200, "closed")
    assert (call(breaker, int, 503), breaker.state) == (503, "open")


def test_a_plain_function_that_overruns_returns_and_counts_as_a_failure(make, clock):
    breaker = make(timeout=1)
    for seconds, state in (1, "closed"), (1.5, "open"):
        assert breaker.call(lambda seconds: clock.advance(seconds) or "done", seconds) == "done"
        assert breaker.state == state


def test_call_of_a_coroutine_function_answers_when_it_is_awaited(make):
    async def fails():
        raise OSError

    async def cached(error):
        return "cached"

    async def twice(breaker):
        first = await asyncio.gather(breaker.call(fails), return_exceptions=True)
        return first + await asyncio.gather(breaker.call(fails), return_exceptions=True)

    assert list(map(type, asyncio.run(twice(make())))) == [OSError, CircuitOpen]
    for fallback in cached, lambda error: "cached":
        assert asyncio.run(twice(make(fallback=fallback))) == ["cached", "cached"]


def test_a_block_counts_as_a_call(make):
    breaker = make(ignore=KeyError)

    async def block(circuit):
        async with circuit:
            raise OSError

    with contextlib.suppress(KeyError), breaker:
        raise KeyError
    with breaker.key("told") as attempt:
        attempt.fail()
    for error in OSError, CircuitOpen:
        with pytest.raises(error):
            asyncio.run(block(breaker.key("async")))
    assert [breaker.key(key).state for key in (None, "told", "async")] == ["closed", "open", "open"]


def test_a_forced_circuit_stays_until_it_is_reset(make, clock):
    circuit = make().key("k")
    circuit.force_open()
    clock.advance(100)
    assert circuit.try_acquire() is None
    circuit.force_closed()
    circuit.try_acquire().fail()
    assert circuit.state == "closed"
    circuit.reset()
    circuit.try_acquire().fail()
    assert circuit.state == "open"


@pytest.mark.parametrize("key", ["é", "", "\udc80", "x" * 1000])
def test_on_change_gets_the_key_as_it_was_given_and_may_use_the_breaker(make, key):
    seen = []
    breaker = make(on_change=lambda key, old, new: seen.append((key, breaker.key(key).state)))
    breaker.try_acquire(key).fail()
    assert seen == [(key, "open")]


def test_an_error_in_on_change_is_reported_and_spoils_no_call(make, monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda it: reported.append(it.exc_type))
    breaker = make(on_change=lambda *change: throw(KeyError()))
    with pytest.raises(OSError):
        breaker.call(throw, OSError())
    assert (reported, breaker.state) == ([KeyError], "open")
