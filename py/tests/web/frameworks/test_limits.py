"""The storage for `limits`: beside its own, between processes, and under its users."""

import asyncio
import random
import time

import apps
import flask_limiter
import limits
import pytest
import slowapi
from fastapi import FastAPI, Request
from limits.storage import MemoryStorage, storage_from_string
from slowapi.util import get_remote_address
from visitors import Site

import rillgate.limits
from support import command, run, together

STRATEGIES = limits.strategies.STRATEGIES
ITEMS = [limits.parse(it) for it in ("3/second", "5/2 seconds", "20/10 seconds", "0/second")]
EPOCH = 1_800_000_000


@pytest.fixture(params=STRATEGIES)
def strategy(request):
    return request.param


@pytest.fixture
def memory(clock, monkeypatch):
    """limits' own storage, on the manual clock and without its sweeping thread."""
    monkeypatch.setattr(time, "time", lambda: EPOCH + clock.now())
    monkeypatch.setattr(MemoryStorage, "_MemoryStorage__schedule_expiry", lambda self: None)
    storage = MemoryStorage()
    storage.timer.join()
    return storage


@pytest.mark.parametrize("prefix", ["", "async+"])
def test_it_answers_as_the_memory_storage_does(strategy, prefix, memory, store, clock):
    storage = storage_from_string(prefix + store, clock=clock)
    ours = (limits.aio.strategies.STRATEGIES if prefix else STRATEGIES)[strategy](storage)
    theirs, choose, hits = STRATEGIES[strategy](memory), random.Random(3), []

    async def ask(target, verb, *args, **terms):
        returned = getattr(target, verb)(*args, **terms)
        return await returned if prefix else returned

    async def compare():
        for _ in range(1500):
            # No number of these comes within 0.1% of a period, by which a log may free a unit late.
            clock.advance_ns(choose.choice([0, 0, 1, 1, 2, 9]) * 3_000_000_000 // 32)
            call, cost = (choose.choice(ITEMS), choose.choice("ab")), choose.choice([1, 1, 2, 4])
            assert await ask(ours, "test", *call, cost=cost) == theirs.test(*call, cost=cost)
            hits.append(theirs.hit(*call, cost=cost))
            assert await ask(ours, "hit", *call, cost=cost) == hits[-1]
            got, expected = (
                await ask(ours, "get_window_stats", *call),
                theirs.get_window_stats(*call),
            )
            assert got.remaining == expected.remaining
            if got.remaining < call[0].amount and strategy != "sliding-window-counter":
                slack = call[0].get_expiry() / 1000 + 1e-5
                assert got.reset_time == pytest.approx(expected.reset_time, abs=slack, rel=0)
            if (luck := choose.random()) < 0.02:
                await ask(ours, "clear", *call)
                theirs.clear(*call)
            elif luck < 0.025:
                await ask(storage, "reset")
                memory.reset()

    asyncio.run(compare())
    assert 300 < sum(hits) < 1200


def test_the_sliding_counters_windows_are_those_of_the_memory_storage(memory, store, clock):
    storage = storage_from_string(store, clock=clock)
    for now in 1, 4, 12.5, 19, 21, 45:
        clock.set(now)
        assert storage.acquire_sliding_window_entry("a", 9, 10)
        assert memory.acquire_sliding_window_entry("a", 9, 10)
        expected = memory.get_sliding_window("a", 10)
        assert storage.get_sliding_window("a", 10) == pytest.approx(expected)


def test_a_fixed_window_starts_at_its_first_hit(memory, store, clock):
    storage = storage_from_string(store, clock=clock)
    clock.set(50)
    assert (storage.incr("any key", 60), storage.incr("any key", 60, amount=2)) == (1, 3)
    clock.set(109)
    assert (storage.get("any key"), storage.get_expiry("any key")) == (3, EPOCH + 110)
    clock.set(110)
    assert (storage.get("any key"), storage.check()) == (0, True)


def test_threads_are_admitted_exactly_the_limit(strategy, memory, store, clock):
    limiter = STRATEGIES[strategy](storage_from_string(store, clock=clock))
    item = limits.parse("100/hour")
    assert sum(together(8, lambda _: sum(limiter.hit(item) for _ in range(50)))) == 100


ELSEWHERE = """
import sys, limits, rillgate.limits
storage = limits.storage.storage_from_string(sys.argv[1])
if sys.argv[2] == "reset":
    storage.reset()
else:
    for name, strategy in limits.strategies.STRATEGIES.items():
        print(strategy(storage).test(limits.parse("1/year"), name, "a"))
        strategy(storage).clear(limits.parse("1/year"), name, "a")
"""


def test_a_process_that_has_counted_nothing_can_read_clear_and_reset(store):
    storage, item = storage_from_string(store), limits.parse("1/year")

    def hits(key):
        return {strategy(storage).hit(item, name, key) for name, strategy in STRATEGIES.items()}

    assert hits("a") == hits("b") == {True}
    assert run(*command(ELSEWHERE, store, "clear")).split() == ["False"] * 3
    assert (hits("a"), hits("b")) == ({True}, {False})
    run(*command(ELSEWHERE, store, "reset"))
    assert hits("a") == hits("b") == {True}


def test_a_bad_uri_says_what_to_write():
    with pytest.raises(rillgate.ConfigError, match="after shm://"):
        storage_from_string("shm://")


def slowapi_worker(store, strategy):
    app = FastAPI()
    app.state.limiter = slowapi.Limiter(
        get_remote_address, storage_uri=store, strategy=strategy, headers_enabled=True
    )
    app.add_exception_handler(429, slowapi._rate_limit_exceeded_handler)

    @app.get("/")
    @app.state.limiter.limit("3/year")
    async def hello(request: Request):
        return apps.fastapi.Response()

    return Site("asgi", app), app.state.limiter


def flask_worker(store, strategy):
    app = apps.flask_app()
    app.config.update(
        RATELIMIT_STORAGE_URI=store, RATELIMIT_STRATEGY=strategy, RATELIMIT_HEADERS_ENABLED=True
    )
    find_key = flask_limiter.util.get_remote_address
    return Site("wsgi", app), flask_limiter.Limiter(find_key, app=app, default_limits=["3/year"])


@pytest.mark.parametrize("worker", [slowapi_worker, flask_worker])
def test_two_apps_share_one_limit_by_changing_one_setting(worker, strategy, store):
    (one, limiter), (other, _) = worker(store, strategy), worker(store, strategy)
    replies = [site.get() for site in (one, other, one, other)]
    assert [reply.status for reply in replies] == [200, 200, 200, 429]
    assert [reply["x-ratelimit-remaining"] for reply in replies] == ["2", "1", "0", "0"]
    assert other.get(peer="192.0.2.2").status == 200
    limiter.reset()
    assert other.get().status == 200
