"""Keys, costs, times and options: what is taken, and what is refused."""

import enum
import functools
import math
from datetime import timedelta
from fractions import Fraction

import pytest

from rillgate import Budget, CircuitBreaker, ConfigError, CostTooLarge, Limiter, Semaphore
from support import drained

LIMITER_CALLS = ["try_acquire", "decide", "peek", "charge", "reserve", "acquire", "acquire_async"]
SEMAPHORE_CALLS = ["try_acquire", "acquire", "acquire_async"]
BAD_COSTS = [
    (-1, ValueError),
    (-(2**70), ValueError),
    (-1.0, ValueError),
    (math.nan, ValueError),
    (1.5, ValueError),
    (2**64, CostTooLarge),
    (10**5000, CostTooLarge),
    (1e30, CostTooLarge),
    (math.inf, CostTooLarge),
    ("1", TypeError),
    (None, TypeError),
    (Fraction(1, 2), TypeError),
]


class Text(str):
    pass


class Number(enum.IntEnum):
    THREE = 3


class Index:
    def __index__(self):
        return 3


class Subclass(Limiter):
    pass


def uninterned(name):
    return "".join(list(name))


@pytest.fixture
def limiter(clock):
    return Limiter("10/s", algorithm="token_bucket", clock=clock)


def used(limiter):
    """What each key that the tests name has used, if anything."""
    keys = [None, "k", "other", ""]
    return {key: 10 - left for key in keys if (left := limiter.peek(key, 0).remaining) < 10}


@pytest.mark.parametrize("kind", [Limiter, Subclass])
@pytest.mark.parametrize(
    ("args", "kwargs", "expected"),
    [
        ((), {}, {None: 1}),
        ((None,), {}, {None: 1}),
        (("k",), {}, {"k": 1}),
        (("",), {}, {"": 1}),
        ((b"k",), {}, {"k": 1}),
        ((Text("k"),), {}, {"k": 1}),
        (("k", 3), {}, {"k": 3}),
        ((None, 3), {}, {None: 3}),
        (("k", 0), {}, {}),
        (("k", 3.0), {}, {"k": 3}),
        (("k", Number.THREE), {}, {"k": 3}),
        (("k", Index()), {}, {"k": 3}),
        (("k",), {"cost": 3}, {"k": 3}),
        ((), {"cost": 3}, {None: 3}),
        ((), {"key": "k"}, {"k": 1}),
        ((), {"key": None}, {None: 1}),
        ((), {"key": "k", "cost": 3}, {"k": 3}),
        ((), {"cost": 3, "key": "k"}, {"k": 3}),
        ((), {uninterned("key"): "k", uninterned("cost"): 3}, {"k": 3}),
    ],
)
def test_try_acquire_reads_its_arguments_however_they_come(kind, args, kwargs, expected, clock):
    for reach in [
        lambda it: it.try_acquire,
        lambda it: it.key(None).try_acquire,
        lambda it: functools.partial(Limiter.try_acquire, it),
    ]:
        limiter = kind("10/s", algorithm="token_bucket", clock=clock)
        assert reach(limiter)(*args, **kwargs) is True
        assert used(limiter) == expected


def test_try_acquire_is_the_same_once_the_interpreter_has_specialised_it(clock):
    limiter = Limiter("3000/s", clock=clock)
    assert sum(limiter.try_acquire("k", cost=3) for _ in range(2000)) == 1000


@pytest.mark.parametrize(
    ("args", "kwargs", "expected"),
    [
        ((), {}, {"k": 2}),
        ((None,), {}, {"k": 2}),
        (("other",), {}, {"other": 2}),
        ((b"other",), {}, {"other": 2}),
        ((), {"cost": 3}, {"k": 3}),
        ((), {"cost": 3.0}, {"k": 3}),
        (("other", 1), {}, {"other": 1}),
    ],
)
def test_a_view_fills_in_what_a_call_leaves_out(limiter, args, kwargs, expected):
    assert limiter.key("k").cost(2).try_acquire(*args, **kwargs)
    assert used(limiter) == expected


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        (("k", 1, 1), {}),
        (("k",), {"key": "k"}),
        (("k", 1), {"cost": 1}),
        ((), {"weight": 1}),
        (("k",), {"timeout": 1}),
        ((), {"key": "k", "weight": 1}),
    ],
)
def test_a_malformed_try_acquire_charges_nothing(limiter, args, kwargs):
    with pytest.raises(TypeError, match="try_acquire"):
        limiter.try_acquire(*args, **kwargs)
    assert used(limiter) == {}


def test_try_acquire_refuses_an_object_of_another_class():
    with pytest.raises(TypeError):
        Limiter.try_acquire(Semaphore(1))


@pytest.mark.parametrize(("cost", "error"), BAD_COSTS, ids=range(len(BAD_COSTS)))
def test_a_bad_cost_is_a_clear_error_and_charges_nothing(limiter, clock, cost, error):
    semaphore, budget = Semaphore(10), Budget({"a": "10/s", "b": "10/s"}, clock=clock)
    decision, grant = limiter.decide("other"), budget.try_acquire({"a": 1, "b": 1})
    for call in [
        *(functools.partial(getattr(limiter, name), "k") for name in LIMITER_CALLS),
        *(functools.partial(getattr(semaphore, name), "k") for name in SEMAPHORE_CALLS),
        limiter.cost,
        semaphore.cost,
        decision.settle,
        lambda cost: budget.try_acquire({"a": 1, "b": cost}),
        lambda cost: budget.acquire_async({"a": 1, "b": cost}),
        lambda cost: grant.settle({"a": 0, "b": cost}),
    ]:
        with pytest.raises(error, match="cost"):
            call(cost)
    assert used(limiter) == {"other": 1}
    assert semaphore.available("k") == 10
    assert (budget.remaining(), budget.in_flight()) == ({"a": 9, "b": 9}, 1)


@pytest.mark.parametrize("cost", [11, 2**63 - 1, 2**63, 2**64 - 1])
def test_a_cost_that_can_never_fit_is_refused_and_not_waited_for(limiter, cost):
    assert not limiter.try_acquire(cost=cost)
    assert limiter.decide(cost=cost).retry_after == math.inf
    for it in limiter, Semaphore(10):
        with pytest.raises(CostTooLarge):
            it.acquire(cost=cost)
    assert used(limiter) == {}


@pytest.mark.parametrize("key", [5, 5.0, True, ("k",), bytearray(b"k")])
def test_a_key_that_is_no_text_points_to_cost_and_charges_nothing(limiter, key):
    semaphore = Semaphore(10)
    for call in [
        *(getattr(limiter, name) for name in [*LIMITER_CALLS, "key", "pause", "reset"]),
        *(getattr(semaphore, name) for name in [*SEMAPHORE_CALLS, "key", "available"]),
        CircuitBreaker().try_acquire,
        functools.partial(Budget({"a": "1/s"}).try_acquire, {"a": 1}),
    ]:
        with pytest.raises(TypeError, match="cost="):
            call(key)
    assert used(limiter) == {}
    assert semaphore.available() == 10


def test_every_str_is_a_key_of_its_own(clock, place):
    keys = ["", "\0", "a\0b", "a", "é", "e\u0301", "?", "\ufffd", "x" * 100_000, None]
    keys += ["\ud800", "\udc80", "\udcff", "a\ud800", "\ud83d\ude00", "\U0001f600"]
    limiter = Limiter("2/s", clock=clock, **place)
    assert all(limiter.try_acquire(key) for key in keys)
    assert all(limiter.key(key).decide() for key in keys)
    assert not any(limiter.try_acquire(key) for key in keys)


def test_a_str_is_the_same_key_as_its_utf_8(clock):
    limiter = Limiter("1/s", clock=clock)
    for text, encoded in ("é", b"\xc3\xa9"), ("\ud800", b"\xed\xa0\x80"):
        assert limiter.try_acquire(text)
        assert not limiter.try_acquire(encoded)


@pytest.mark.parametrize("time", [1.5, Fraction(3, 2), timedelta(milliseconds=1500)])
def test_a_time_is_seconds_or_a_timedelta(limiter, clock, time):
    limiter.pause("k", time)
    assert limiter.peek("k").retry_after == 1.5

    bucket = drained("1/s", burst=2, clock=clock)
    assert not bucket.reserve(cost=2, max_wait=time)
    assert bucket.reserve(max_wait=time).wait == 1

    breaker = CircuitBreaker(consecutive_failures=1, open_for=time, clock=clock)
    breaker.try_acquire().fail()
    clock.advance(time)
    assert (clock.now(), clock.now_ns(), breaker.state) == (1.5, 1_500_000_000, "half_open")


@pytest.mark.parametrize(
    ("time", "error"),
    [(-1, ValueError), (math.nan, ValueError), (timedelta(-1), ValueError), ("1", TypeError)],
)
def test_a_bad_time_is_a_clear_error_and_charges_nothing(limiter, clock, time, error):
    for call in [
        lambda: limiter.acquire(timeout=time),
        lambda: limiter.reserve(max_wait=time),
        lambda: limiter.pause(seconds=time),
        lambda: clock.advance(time),
    ]:
        with pytest.raises(error, match="seconds or a timedelta"):
            call()
    assert used(limiter) == {}


@pytest.mark.parametrize("time", [math.inf, 1e300, timedelta.max])
def test_a_time_too_long_to_count_is_for_ever(limiter, clock, time):
    assert limiter.acquire(timeout=time)
    limiter.pause("k", time)
    clock.advance(timedelta(days=50 * 365))
    assert not limiter.try_acquire("k")


@pytest.mark.parametrize(
    ("make", "error", "fragment"),
    [
        (lambda: Limiter(100), TypeError, "str"),
        (lambda: Limiter("1/s", brust=2), TypeError, "'brust' is not an option.*burst"),
        (lambda: Limiter("1/s", burst=-1), ConfigError, "burst"),
        (lambda: Limiter("1/s", burst=math.nan), ConfigError, "burst"),
        (lambda: Limiter("1/s", burst="2"), TypeError, "burst"),
        (lambda: Limiter("1/s", clock=object()), TypeError, "clock"),
        (lambda: Limiter("1/s", store="shm://test-python-unnamed"), ConfigError, "name"),
        (lambda: Limiter("1/s", store="disk"), ConfigError, "store"),
        (lambda: Limiter("1/s").set_rate("1/s", burst=-1), ConfigError, "burst"),
        (lambda: Semaphore(-1), ConfigError, "capacity"),
        (lambda: Semaphore(1).resize(0.5), ConfigError, "capacity"),
        (lambda: Semaphore.adaptive(method="vegas"), ConfigError, "gradient"),
        (lambda: Budget(["1/s"]), TypeError, "mapping"),
        (lambda: Budget({"a": {"burst": 2}}), ConfigError, "rate"),
        (lambda: Budget({"a": "1/s"}).try_acquire({}), ConfigError, "a"),
        (lambda: Budget({"a": "1/s"}).acquire_async({"a": 1, "typo": 1}), ConfigError, "typo"),
        (lambda: CircuitBreaker(failure_rate=math.nan), ConfigError, "failure_rate"),
        (lambda: CircuitBreaker(open_for=-1), ConfigError, "open_for"),
        (lambda: CircuitBreaker(slow_rate=0.5), ConfigError, "slow_after"),
        (lambda: CircuitBreaker(fallback="cached"), TypeError, "fallback"),
        (lambda: CircuitBreaker(ignore=int), TypeError, "ignore"),
        (lambda: CircuitBreaker(concurrency=4), TypeError, "concurrency"),
    ],
)
def test_a_bad_option_is_named(make, error, fragment):
    with pytest.raises(error, match=fragment):
        make()
