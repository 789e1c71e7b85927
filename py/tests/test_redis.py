"""What a Redis store asks of threads and event loops, and what happens when it fails."""

import asyncio
import contextlib
import gc
import os
import queue
import threading
import weakref
from signal import SIGCONT

import anyio
import pytest

import rillgate
from rillgate import Budget, CircuitBreaker, ConfigError, Limiter, Semaphore, StoreUnavailable
from support import PATIENCE, eventually, settle, together, until


class Subjects:
    """One of each kind, and every call on them that asks the server."""

    def __init__(self, **on):
        self.limiter = Limiter("1000/hour", algorithm="token_bucket", **on)
        self.semaphore, self.budget = Semaphore(99, **on), Budget({"a": "1000/hour"}, **on)
        self.breaker = CircuitBreaker(fallback=lambda *_: "hidden", **on)
        self.guarded = CircuitBreaker(concurrency=self.semaphore)
        self.all = self.limiter, self.semaphore, self.budget, self.breaker

    def calls(self, suffix=""):
        forced = self.breaker.key("forced")
        for owner, names, *args in [
            (self.limiter, "try_acquire decide peek charge reserve acquire reset", "k"),
            (self.limiter, "pause", "paused"),
            (self.limiter, "clear"),
            (self.limiter, "set_rate", "999/hour"),
            (rillgate, "decide_all", self.limiter, Limiter("1/s")),
            (self.semaphore, "try_acquire acquire available"),
            (self.semaphore, "resize", 98),
            (self.budget, "try_acquire acquire", {"a": 1}),
            (self.budget, "remaining in_flight pause", "paused"),
            (self.budget, "set_rate", "a", "999/hour"),
            (self.breaker, "try_acquire"),
            (self.guarded, "try_acquire"),
            (forced, "force_open force_closed reset"),
        ]:
            for name in names.split():
                yield getattr(owner, name + suffix), args

    def blocking(self):
        def enter(it):
            with it:
                pass

        yield from self.calls()
        yield getattr, [self.breaker, "state"]
        for it in self.limiter, self.semaphore, self.breaker, self.guarded:
            yield from [(enter, [it]), (it(int), [])]
        yield from [(self.breaker.call, [int]), (self.budget(costs={"a": 1})(int), [])]

    def awaited(self):
        async def enter(it):
            async with it:
                pass

        async def work():
            pass

        yield from self.calls("_async")
        yield self.breaker.state_async, []
        for it in self.limiter, self.semaphore, self.breaker, self.guarded:
            yield from [(enter, [it]), (it(work), [])]
        yield from [(self.breaker.call, [work]), (self.breaker.call_async, [work])]
        yield self.budget(costs={"a": 1})(work), []


@pytest.fixture
def strict(redis):
    return redis | {"on_store_error": "raise"}


@pytest.mark.anyio
async def test_no_awaited_call_blocks_the_loop(server, strict):
    subjects, ended = Subjects(**strict), []
    calls = [*subjects.awaited()]
    decision = await subjects.limiter.decide_async()
    grant = await subjects.budget.try_acquire_async({"a": 1})
    calls += [(decision.refund_async, []), (grant.settle_async, [{"a": 2}])]
    calls += [(rillgate.flush_async, [])]
    permit = await subjects.semaphore.acquire_async()

    async def make(call, args):
        await call(*args)
        ended.append(call)

    async with anyio.create_task_group() as tasks:
        with server.paused():
            permit.release()
            for call, args in calls:
                tasks.start_soon(make, call, args)
            await settle()
            assert ended == []
    assert len(ended) == len(calls)


def test_no_blocking_call_holds_the_gil(server, strict):
    calls, begun = [*Subjects(**strict).blocking()], []

    def make(index):
        if index == len(calls):
            until(lambda: len(begun) == len(calls))
            return pause.close()
        begun.append(index)
        return calls[index][0](*calls[index][1])

    with contextlib.ExitStack() as pause:
        pause.enter_context(server.paused())
        assert "hidden" not in together(len(calls) + 1, make)


@pytest.mark.anyio
async def test_a_blocking_call_in_a_loop_warns_the_line_that_made_it(server, strict):
    subjects = Subjects(**strict)
    with server.paused():
        for call, args in [*subjects.blocking(), (rillgate.flush, [])]:
            with pytest.raises(RuntimeWarning, match="blocks the running event loop"):
                call(*args)
    with pytest.warns(RuntimeWarning, match="_async") as caught:
        assert subjects.limiter.try_acquire()
    assert [it.filename for it in caught] == [__file__]


@pytest.mark.anyio
async def test_endings_and_what_is_local_never_wait(server, strict):
    subjects = Subjects(**strict)
    limiter, semaphore, budget, breaker = subjects.all
    decision, permit = await limiter.decide_async(cost=5), await semaphore.acquire_async()
    grant, attempt = await budget.acquire_async({"a": 5}), await breaker.try_acquire_async()
    with server.paused():
        decision.settle(1), grant.settle({"a": 1}), attempt.fail()
        del permit
        assert (limiter.rate, semaphore.capacity, budget.waiters) == ("1000/hour", 99, 0)
        assert all(":***@127.0.0.1" in repr(it) for it in subjects.all)
        assert not limiter.stats().store_down and not any(it.store_error for it in subjects.all)
    assert (await budget.remaining_async(), await semaphore.available_async()) == ({"a": 999}, 99)


@pytest.mark.anyio
@pytest.mark.parametrize("is_answered_first", [False, True])
async def test_a_cancelled_call_leaks_nothing(server, strict, clock, is_answered_first):
    on = strict | {"clock": clock}
    limiter, semaphore = Limiter("2/hour", **on), Semaphore(2, **on)
    budget = Budget({"a": "2/hour"}, concurrency=2, **on)
    breaker = CircuitBreaker(consecutive_failures=1, open_for=1, **on)
    (await breaker.try_acquire_async()).fail()
    await limiter.peek_async(), await semaphore.available_async(), await budget.in_flight_async()
    clock.advance(1)
    with server.paused():
        calls = [limiter.try_acquire_async(), limiter.acquire_async(), breaker.try_acquire_async()]
        calls += [semaphore.try_acquire_async(), semaphore.__aenter__()]
        calls += [budget.try_acquire_async({"a": 1}), budget.acquire_async({"a": 1})]
        async with anyio.create_task_group() as tasks:
            for call in calls:
                tasks.start_soon(lambda call=call: call)
            await settle()
            if is_answered_first:
                server.process.send_signal(SIGCONT)
                # The loop is held up until every reply is in.
                together(1, lambda _: rillgate.flush())
            tasks.cancel_scope.cancel()

    def is_all_back():
        permits = semaphore.available(), budget.in_flight()
        rates = limiter.peek(cost=0).remaining, budget.remaining()
        return (permits, rates) == ((2, 0), (2, {"a": 2})) and breaker.try_acquire()

    together(1, lambda _: until(is_all_back))


@pytest.mark.parametrize(("choice", "admitted"), [(None, 5), ("allow", 10), ("deny", 0)])
def test_an_outage_is_met_as_was_chosen(server, choice, admitted):
    on = {"store": server.url("20ms"), "name": "n", "on_store_error": choice}
    limiter, semaphore = Limiter("5/minute", **on), Semaphore(5, **on)
    budget, breaker = Budget({"a": "5/minute"}, **on), CircuitBreaker(**on)
    with server.paused():
        decisions = [limiter.decide() for _ in range(5)]
        decisions += [asyncio.run(limiter.decide_async()) for _ in range(5)]
        permits = [semaphore.try_acquire() for _ in range(10)]
        grants = [budget.try_acquire({"a": 1}) for _ in range(10)]
        assert [sum(map(bool, it)) for it in (decisions, permits, grants)] == [admitted] * 3
        assert bool(breaker.try_acquire()) == bool(admitted)
        assert all(it.degraded for it in decisions)
        assert (limiter.stats().degraded, limiter.stats().store_down) == (10, True)
        assert all(
            str(server.port) in it.store_error for it in (limiter, semaphore, budget, breaker)
        )


def test_the_store_recovers_by_itself(server):
    limiter = Limiter("5/minute", store=server.url("200ms"), name="n")
    with server.paused():
        assert limiter.decide().degraded
    until(lambda: not limiter.peek().degraded and limiter.store_error is None)


@pytest.mark.parametrize("fault", ["outage", "password"])
def test_every_call_raises_for_a_wrong_password_or_if_it_was_asked_to(server, fault):
    is_outage = fault == "outage"
    store = server.url("20ms") if is_outage else server.url(password="open-barley")
    subjects = Subjects(store=store, name="n", on_store_error="raise" if is_outage else "allow")
    texts = [repr(it) for it in (*subjects.all, subjects.guarded, subjects.limiter.key("k"))]

    async def main():
        for call, args in subjects.awaited():
            with pytest.raises(StoreUnavailable, match=str(server.port)) as raised:
                await call(*args)
            texts.append(repr(raised.value))

    with server.paused() if is_outage else contextlib.nullcontext():
        asyncio.run(main())
        for call, args in subjects.blocking():
            with pytest.raises(StoreUnavailable, match=str(server.port)) as raised:
                call(*args)
            texts.append(repr(raised.value))
    texts += [it.store_error for it in subjects.all]
    assert not any("open-" in text for text in texts)


@pytest.mark.parametrize("option", ["on_store_error", "spring_gateway", "store"])
def test_a_wrong_option_says_what_to_write_and_no_password(redis, option):
    wrong = redis["store"] + "&colour=red" if option == "store" else "perhaps"
    with pytest.raises(ConfigError, match="write") as raised:
        Limiter("1/s", **redis | {option: wrong})
    assert "sesame" not in str(raised.value)


def test_a_gateways_bucket_has_the_gateways_keys(server, redis):
    limiter = Limiter("1/s", burst=300, spring_gateway="4.3", **redis | {"name": "orders"})
    assert limiter.key(key := f"ann{id(limiter)}").decide(cost=10).remaining == 290
    assert server.ask(f"GET request_rate_limiter.{{orders.{key}}}.tokens").split()[1] == "290"


def test_threads_and_loops_on_two_hosts_get_exactly_the_limit(redis):
    elsewhere = redis | {"store": redis["store"].replace("20s", "21s")}
    hosts = Limiter("300/hour", **redis), Limiter("300/hour", **elsewhere)

    async def main(limiter):
        return sum(await asyncio.gather(*(limiter.try_acquire_async() for _ in range(50))))

    def work(index):
        limiter = hosts[index % 2]
        if index < 4:
            return asyncio.run(main(limiter))
        return sum(limiter.try_acquire() for _ in range(50))

    assert sum(together(10, work)) == 300


def test_threads_and_tasks_stay_within_one_semaphore(redis):
    semaphore, inside, counts = Semaphore(2, **redis), set(), []

    def work(permit):
        inside.add(permit)
        counts.append(len(inside))

    async def task():
        async with semaphore as permit:
            work(permit)
            await anyio.sleep(0)
            inside.remove(permit)

    async def main():
        async with anyio.create_task_group() as tasks:
            for _ in range(20):
                tasks.start_soon(task)

    def block():
        for _ in range(20):
            with semaphore as permit:
                work(permit)
                inside.remove(permit)

    together(4, lambda it: anyio.run(main, backend=["asyncio", "trio"][it]) if it < 2 else block())
    assert (len(counts), semaphore.available()) == (80, 2) and max(counts) <= 2


def test_a_closed_loop_holds_nobody_up_and_keeps_no_file(redis):
    semaphore = Semaphore(1, **redis)
    permit, files = semaphore.acquire(), len(os.listdir("/proc/self/fd"))
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda loop, context: None)
    task = loop.create_task(semaphore.acquire_async())
    loop.run_until_complete(eventually(lambda: semaphore.waiters == 1))
    loop.close()
    permit.release()
    until(semaphore.try_acquire)
    reference = weakref.ref(loop)
    del loop, task
    gc.collect()
    assert reference() is None
    # The thread that woke the loop may be the last to let go of its pipe.
    until(lambda: len(os.listdir("/proc/self/fd")) <= files)


def test_a_listener_hears_each_change_and_may_use_the_store(redis, clock):
    alerts, changes = Limiter("100/s", **redis), queue.SimpleQueue()

    @alerts
    def on_change(key, old, new):
        changes.put((key, old, new, alerts.try_acquire()))

    breaker = CircuitBreaker(consecutive_failures=1, on_change=on_change, clock=clock, **redis)
    breaker.try_acquire("k").fail()
    assert changes.get(timeout=PATIENCE) == ("k", "closed", "open", True)
    clock.advance(5)
    breaker.key("k").call(int)
    heard = [changes.get(timeout=PATIENCE)[1:3] for _ in range(2)]
    assert heard == [("open", "half_open"), ("half_open", "closed")]


def test_a_listener_hears_of_a_result_that_outlives_its_breaker(server, redis):
    opened = threading.Event()

    def fail():
        def on_change(key, old, new):
            if new == "open" and breaker:
                opened.set()

        breaker = CircuitBreaker(consecutive_failures=1, on_change=on_change, **redis)
        return breaker.try_acquire().fail

    end = fail()
    with server.paused():
        end()
        del end
        gc.collect()
    assert opened.wait(PATIENCE)
