"""Decisions, permits, grants and errors, and what they all look like."""

import contextlib
import pickle
import random

import pytest

import rillgate
from rillgate import Budget, CircuitBreaker, Limiter, RateLimited, Semaphore, decide_all
from support import drained


def test_a_decision_is_falsy_when_refused_and_raises_when_entered(clock):
    limiter = Limiter("1/s", clock=clock)
    with limiter as decision:
        assert decision and (decision.limit, decision.remaining, decision.wait) == (1, 0, 0)
    assert not limiter.decide()
    with pytest.raises(RateLimited) as raised, limiter.decide():
        pass
    assert raised.value.retry_after == 1


def test_a_decision_is_settled_once(clock):
    limiter = Limiter("10/s", clock=clock)
    limiter.try_acquire(cost=2)
    decision = limiter.decide(cost=5)
    decision.settle(3)
    decision.refund()
    assert limiter.peek(cost=0).remaining == 5
    assert [limit.remaining for limit in decision.limits] == [3]


def test_a_call_made_exactly_when_retry_after_said_is_admitted(clock):
    choose = random.Random(1)
    for _ in range(300):
        rate = f"{choose.randint(1, 999)}/{choose.choice(['s', 'hour', '200days'])}"
        clock.set(0)
        limiter = drained(rate, burst=1, clock=clock)
        clock.advance(limiter.decide().retry_after)
        assert limiter.try_acquire(), rate


def test_decide_all_charges_all_or_none(clock):
    users, addresses = Limiter("5/s", clock=clock), Limiter("1/s", clock=clock)
    answers = [decide_all(users.key("u").cost(2), addresses.key("a")) for _ in range(2)]
    assert [answer.allowed for answer in answers] == [True, False]
    assert users.peek("u", 0).remaining == 3
    with pytest.raises(TypeError):
        decide_all(users, Semaphore(1))


def test_a_flood_of_keys_frees_none_and_memory_stays_flat(clock):
    limiter = Limiter("2/minute", algorithm="fixed_window", max_keys=100, clock=clock)
    assert limiter.try_acquire("A", 2)
    sizes = set()
    for batch in range(10):
        for number in range(100_000):
            limiter.try_acquire(f"{batch}-{number}")
        sizes.add(limiter.stats().bytes)
    assert not limiter.try_acquire("A")
    assert len(sizes) == 1 and limiter.stats().degraded > 0


def test_a_permit_released_twice_counts_once(place):
    semaphore = Semaphore(2, **place)
    permit = semaphore.acquire()
    permit.release()
    permit.release()
    tries = [semaphore.try_acquire() for _ in range(3)]
    assert [permit is not None for permit in tries] == [True, True, False]


def test_a_block_gives_its_permits_back_however_it_ends():
    semaphore = Semaphore(5)
    with pytest.raises(KeyError), semaphore, semaphore as inner, semaphore.key("k").cost(4):
        assert (semaphore.available(), semaphore.available("k")) == (3, 1)
        inner.release()
        assert semaphore.available() == 4
        raise KeyError
    assert (semaphore.available(), semaphore.available("k")) == (5, 5)


def test_blocks_that_end_out_of_order_each_give_back_their_own():
    semaphore = Semaphore(2)

    def holder():
        with semaphore as permit:
            yield permit

    first, second = holder(), holder()
    permits = next(first), next(second)
    first.close()
    assert list(map(repr, permits)) == ["<Permit released>", "<Permit held>"]


def test_an_exit_stack_can_hold_permits():
    semaphore = Semaphore(3)
    with contextlib.ExitStack() as stack:
        stack.enter_context(semaphore)
        stack.enter_context(semaphore)
        assert semaphore.available() == 1
    assert semaphore.available() == 3
    with pytest.raises(RuntimeError, match="not entered"):
        semaphore.__exit__(None, None, None)


@pytest.mark.parametrize(("error", "capacity"), [(OSError, 90), (KeyboardInterrupt, 100)])
def test_an_adaptive_limit_shrinks_on_an_exception_and_not_on_an_interrupt(clock, error, capacity):
    semaphore = Semaphore.adaptive(method="aimd", initial=100, clock=clock)
    clock.advance(1)
    with pytest.raises(error), semaphore:
        clock.advance(1)
        raise error
    assert semaphore.capacity == capacity


def test_a_budget_takes_all_or_nothing_and_settles_once(clock, place):
    rates = {"requests": "5/s", "tokens": {"rate": "10/s", "burst": 100}}
    budget = Budget(rates, concurrency=2, clock=clock, **place)
    with budget.acquire({"requests": 1, "tokens": 60}) as grant:
        assert budget.try_acquire({"requests": 1, "tokens": 60}) is None
        assert (budget.remaining(), budget.in_flight()) == ({"requests": 4, "tokens": 40}, 1)
    assert budget.in_flight() == 0
    with pytest.raises(rillgate.ConfigError, match="typo"):
        grant.settle({"typo": 1})
    grant.settle({"tokens": 25})
    grant.refund()
    assert budget.remaining() == {"requests": 4, "tokens": 75}
    assert budget.remaining("another") == {"requests": 5, "tokens": 100}


def test_a_budget_can_be_paused_and_changed(clock):
    budget = Budget({"calls": "1/s"}, clock=clock)
    budget.pause(seconds=2)
    with pytest.raises(RateLimited) as raised:
        budget.acquire({"calls": 1}, "k", timeout=0)
    clock.advance(raised.value.retry_after)
    budget.set_rate("calls", "3/s")
    assert (clock.now(), budget.remaining()) == (2, {"calls": 3})


def test_errors_have_their_families_and_survive_pickling():
    for error in rillgate.ConfigError, rillgate.CostTooLarge:
        assert issubclass(error, ValueError)
    for kind in RateLimited, rillgate.ConcurrencyLimited, rillgate.CircuitOpen:
        error = pickle.loads(pickle.dumps(kind("no", 1.5)))
        assert isinstance(error, rillgate.Rejected)
        assert (type(error), str(error), error.retry_after) == (kind, "no", 1.5)


def test_a_repr_says_how_to_make_it_and_keeps_the_key_secret(store):
    limiter = Limiter("5/s", burst=2)
    limiter.set_rate("7/minute")
    shown = "Limiter('7/minute', algorithm='token_bucket', burst=2)"
    for it, expected in [
        (limiter, shown),
        (limiter.key("secret").cost(2), f"{shown}.key(...).cost(2)"),
        (Semaphore(3, store=store, name="db"), f"Semaphore(3, store='{store}', name='db')"),
        (Semaphore.adaptive(max=50).key("secret"), "Semaphore.adaptive(max=50).key(...)"),
        (Budget({"a": "1/s"}, concurrency=2), "Budget({'a': '1/s'}, concurrency=2)"),
        (CircuitBreaker(open_for=2, fallback=print), "CircuitBreaker(open_for=2)"),
    ]:
        assert repr(it) == expected


def test_a_repr_says_where_a_call_stands(clock):
    limiter = drained("2/s", clock=clock)
    fields = "allowed=False, limit=2, remaining=0, retry_after=1.0, reset_after=1.0"
    assert repr(limiter.decide()) == f"Decision({fields}, wait=0.0, degraded=False)"
    assert repr(limiter.decide().limits) == f"[Standing({fields})]"
    assert repr(limiter.stats()).startswith("Stats(keys=0, paused_keys=0, waiters=0, ")
    assert repr(CircuitBreaker().try_acquire()) == "<Attempt running>"
    assert repr(Budget({"a": "1/s"}).try_acquire({"a": 1})) == "<Grant unsettled>"
    clock.advance(1.5)
    assert repr(clock) == "<ManualClock at 1.5s>"
