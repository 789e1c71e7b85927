"""Decorators keep what a function is, and hold their limit while it runs."""

import asyncio
import contextlib
import functools
import inspect
import types

import pytest

from rillgate import Budget, CircuitBreaker, Limiter, RateLimited, Semaphore
from support import drained, settle


@pytest.fixture(params=["semaphore", "semaphore with terms", "budget", "breaker", "keyed breaker"])
def guard(request):
    """A decorator of each kind, and a function that counts the calls running inside it."""
    semaphore, budget = Semaphore(9), Budget({"calls": "99/s"})
    decorator = {
        "semaphore": semaphore,
        "semaphore with terms": semaphore(cost=lambda *args, **kwargs: 1, timeout=1),
        "budget": budget(costs={"calls": 1}),
        "breaker": CircuitBreaker(concurrency=semaphore),
        "keyed breaker": CircuitBreaker(concurrency=semaphore)(key=lambda *args, **kwargs: "k"),
    }[request.param]
    return types.SimpleNamespace(
        wrap=decorator, inside=lambda: 9 - semaphore.available() + budget.in_flight()
    )


def plain(a: int, /, b: str = "b", *, c: float = 1) -> int:
    """Its own words."""


async def coroutine(a: int, *rest: str) -> int:
    """Its own words."""


def generator(a: int, **rest: str):
    """Its own words."""
    yield


async def stream(a: int):
    """Its own words."""
    yield


@pytest.mark.parametrize("function", [plain, coroutine, generator, stream])
def test_a_function_keeps_its_kind_name_and_signature(guard, function):
    for wrapped in guard.wrap(function), Limiter("1/s")(function):
        for look in [
            inspect.signature,
            inspect.getdoc,
            inspect.iscoroutinefunction,
            inspect.isgeneratorfunction,
            inspect.isasyncgenfunction,
            lambda it: (it.__module__, it.__qualname__),
        ]:
            assert look(wrapped) == look(function)


def test_a_plain_function_is_inside_until_it_returns_or_raises(guard):
    @guard.wrap
    def work(key, *, function):
        return function(key), guard.inside()

    assert work("a", function=str.upper) == ("A", 1)
    with pytest.raises(ValueError, match="literal"):
        work("a", function=int)
    assert guard.inside() == 0


def test_a_coroutine_is_inside_from_its_first_step_until_it_is_cancelled(guard):
    @guard.wrap
    async def work():
        await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(work())
        assert guard.inside() == 0
        await settle()
        assert guard.inside() == 1
        task.cancel()
        await settle()
        assert guard.inside() == 0

    asyncio.run(main())


def test_a_generator_is_inside_while_it_runs_and_can_be_sent_to(guard):
    @guard.wrap
    def double():
        return 2 * (yield guard.inside())

    finished, abandoned = double(), double()
    assert (guard.inside(), next(finished), next(abandoned)) == (0, 1, 2)
    with pytest.raises(StopIteration, match="14"):
        finished.send(7)
    abandoned.close()
    assert guard.inside() == 0


def test_an_async_generator_is_inside_while_it_runs_and_is_closed_inside(guard):
    at_close = []

    @guard.wrap
    async def double():
        try:
            yield 2 * (yield guard.inside())
        except GeneratorExit:
            at_close.append(guard.inside())

    async def main():
        items = double()
        assert [await anext(items), await items.asend(7)] == [1, 14]
        await items.aclose()

    asyncio.run(main())
    assert (at_close, guard.inside()) == ([1], 0)


def test_an_error_reaches_a_decorated_context_manager(guard):
    @contextlib.asynccontextmanager
    @guard.wrap
    async def forgiving():
        with contextlib.suppress(KeyError):
            yield

    async def main():
        async with forgiving():
            raise KeyError

    asyncio.run(main())
    assert guard.inside() == 0


def test_methods_of_every_kind_can_be_decorated(guard):
    class Client:
        @guard.wrap
        def method(self, x):
            return self, x, guard.inside()

        @guard.wrap
        async def coroutine(self, x):
            return self, x, guard.inside()

        @guard.wrap
        @classmethod
        def outer(cls, x):
            return cls, x, guard.inside()

        @classmethod
        @guard.wrap
        def inner(cls, x):
            return cls, x, guard.inside()

        @guard.wrap
        @staticmethod
        def static(x):
            return x, guard.inside()

    client = Client()
    assert client.method(7) == asyncio.run(client.coroutine(7)) == (client, 7, 1)
    assert client.outer(7) == Client.outer(7) == Client.inner(7) == (Client, 7, 1)
    assert client.static(7) == (7, 1)


def test_callable_objects_and_partials_are_awaited_inside(guard):
    class Handler:
        async def __call__(self, x=7):
            await asyncio.sleep(0)
            return x, guard.inside()

    for function in Handler(), Handler().__call__, functools.partial(Handler().__call__, 7):
        assert asyncio.run(guard.wrap(function)()) == (7, 1)


def test_key_and_cost_come_from_the_calls_arguments(clock):
    limiter, budget = Limiter("10/s", clock=clock), Budget({"tokens": "10/s"}, clock=clock)

    @limiter(key=lambda user, text: user, cost=lambda user, text: len(text), timeout=0)
    @budget(costs=lambda user, text: {"tokens": len(text)}, key="shared")
    def send(user, text):
        return text

    assert [send("ann", "1234567"), send("bob", text="12")] == ["1234567", "12"]
    with pytest.raises(RateLimited):
        send("ann", "1234")
    assert [limiter.peek(user, 0).remaining for user in ("ann", "bob")] == [3, 8]
    assert budget.remaining("shared") == {"tokens": 1}


def test_a_decorated_coroutine_waits_without_blocking_its_loop(clock):
    @drained("1/s", clock=clock)
    async def now():
        return clock.now()

    async def main():
        task = asyncio.create_task(now())
        await settle()
        clock.advance(1)
        return await task

    assert asyncio.run(main()) == 1


def test_a_breaker_keeps_the_keys_of_a_function_apart():
    breaker = CircuitBreaker(consecutive_failures=1)
    parse = breaker(key=str)(lambda text: int(text))
    with pytest.raises(ValueError, match="literal"):
        parse("x")
    assert (parse("1"), breaker.key("x").state, breaker.state) == (1, "open", "closed")


@pytest.mark.parametrize("decorator", [Limiter("1/s"), Semaphore(1), CircuitBreaker()], ids=repr)
def test_a_key_passed_by_position_is_told_what_to_write(decorator):
    with pytest.raises(TypeError, match="key="):
        decorator("user-7")
