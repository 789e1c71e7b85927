"""The `_async` twins, on every store and on asyncio and trio."""

import math

import pytest

import rillgate
from rillgate import Budget, CircuitBreaker, CircuitOpen, ConfigError, Limiter, Semaphore

# Their results are checked by the calls that block.
pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore:this wait blocks")]


@pytest.fixture
def on(anywhere, clock):
    return anywhere | {"clock": clock}


async def test_a_limiters_twins_decide(on):
    limiter = Limiter("3/minute", **on)
    assert await limiter.try_acquire_async("k") is True
    assert (await limiter.peek_async("k")).allowed
    assert (await limiter.decide_async(b"k")).remaining == 1
    assert await limiter.key("k").cost(2).try_acquire_async() is False
    assert (await limiter.charge_async("k", cost=2)).remaining == 0
    assert (await limiter.decide_async("other", 3)).allowed
    assert not limiter.try_acquire("k") and limiter.store_error is None


async def test_a_reservation_waits_for_those_before_it(on):
    limiter = Limiter("1/s", algorithm="token_bucket", **on)
    assert [(await limiter.reserve_async()).wait for _ in range(3)] == pytest.approx([0, 1, 2])
    assert not await limiter.reserve_async(max_wait=2.5)


async def test_a_limiters_twins_manage_it(on):
    limiter = Limiter("1/minute", **on)
    assert await limiter.pause_async("k", 7) is None
    assert limiter.peek("k").retry_after == pytest.approx(7)
    assert await limiter.reset_async("k") is None
    assert limiter.try_acquire("k") and not limiter.try_acquire("k")
    assert await limiter.clear_async() is None
    assert await limiter.set_rate_async("5/minute") is None
    assert (limiter.rate, limiter.decide("k").remaining) == ("5/minute", 4)


async def test_several_calls_are_charged_all_or_none(on):
    users, addresses = Limiter("5/minute", **on), Limiter("1/minute")
    assert await rillgate.decide_all_async(users.key("ann"), addresses)
    assert not await rillgate.decide_all_async(users.key("ann"), addresses)
    assert not rillgate.decide_all(users.key("ann"), addresses)
    assert users.peek("ann", 0).remaining == 4


async def test_a_decision_is_settled_or_refunded_once(on):
    limiter = Limiter("10/minute", **on)
    first, second = limiter.decide(cost=5), limiter.decide(cost=3)
    assert await first.settle_async(1) is None
    assert await second.refund_async() is None
    await first.refund_async()
    assert limiter.peek(cost=0).remaining == 9


async def test_a_semaphores_twins_lend_and_resize(on):
    semaphore = Semaphore(3, **on)
    with await semaphore.try_acquire_async("k", 2):
        assert await semaphore.try_acquire_async("k", cost=2) is None
        assert await semaphore.resize_async(2) is None
        assert (await semaphore.available_async("k"), semaphore.available()) == (0, 2)
    assert await semaphore.key("k").available_async() == 2


async def test_a_budgets_twins_spend_and_manage_it(on):
    budget = Budget({"calls": "5/minute", "tokens": "100/minute"}, concurrency=2, **on)
    costs = {"calls": 1, "tokens": 30}
    first, second, third = [await budget.try_acquire_async(costs, "k") for _ in range(3)]
    assert third is None and await budget.in_flight_async("k") == 2
    assert await first.settle_async({"tokens": 10}) is None
    assert await second.refund_async() is None
    assert await budget.set_rate_async("tokens", "200/minute") is None
    assert list((await budget.remaining_async("k")).items()) == [("calls", 4), ("tokens", 190)]
    assert await budget.pause_async("k") is None
    assert budget.try_acquire(costs, "k") is None and budget.in_flight("k") == 0


async def test_a_breakers_twins_trip_and_force_it(on):
    breaker = CircuitBreaker(consecutive_failures=1, **on)
    (await breaker.try_acquire_async("k")).fail()
    assert await breaker.try_acquire_async("k") is None
    assert (await breaker.key("k").state_async(), await breaker.state_async()) == ("open", "closed")
    assert await breaker.force_open_async() is None
    with pytest.raises(CircuitOpen) as raised:
        async with breaker:
            pass
    assert raised.value.retry_after == math.inf
    assert await breaker.force_closed_async() is None
    for expected in "closed", "open":
        (await breaker.try_acquire_async()).fail()
        assert breaker.state == expected
        assert await breaker.reset_async() is None


async def test_a_wrong_argument_raises_at_the_call_and_charges_nothing(on):
    limiter, budget = Limiter("5/minute", **on), Budget({"a": "5/minute"}, **on)
    decision, grant = limiter.decide(), budget.try_acquire({"a": 1})
    for error, mistake in [
        (TypeError, lambda: limiter.try_acquire_async(5)),
        (ValueError, lambda: limiter.charge_async(cost=-1)),
        (ValueError, lambda: decision.settle_async(0.5)),
        (TypeError, lambda: rillgate.decide_all_async(limiter, "k")),
        (ConfigError, lambda: Semaphore(1, **on).resize_async(-1)),
        (ConfigError, lambda: budget.try_acquire_async({"a": 1, "b": 1})),
        (ConfigError, lambda: grant.settle_async({"a": 0, "b": 1})),
    ]:
        with pytest.raises(error):
            mistake()
    assert (limiter.peek(cost=0).remaining, budget.remaining()) == (4, {"a": 4})


async def test_a_twin_does_nothing_until_it_is_awaited(on):
    limiter = Limiter("1/minute", **on)
    with pytest.warns(RuntimeWarning, match="never awaited"):
        limiter.try_acquire_async()
    assert await limiter.try_acquire_async()
