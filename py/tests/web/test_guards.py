"""Semaphores and breakers as middleware, and what passes untouched."""

import contextlib

import anyio
import pytest
from visitors import asgi_app, begin_wsgi, call_asgi, call_wsgi, scope_of

from rillgate import CircuitBreaker, Limiter, Semaphore, asgi, wsgi
from support import eventually

START = {"type": "http.response.start", "status": 200}
PART = {"type": "http.response.body", "body": b"a", "more_body": True}
END = {"type": "http.response.body"}


def is_free(semaphore):
    with semaphore.try_acquire() or contextlib.nullcontext() as permit:
        return permit is not None


@pytest.fixture
def breaker(clock):
    """One failure opens it for five seconds, and one probe's success closes it."""
    return CircuitBreaker(consecutive_failures=1, probes=1, clock=clock)


@pytest.fixture
def probing(breaker, clock):
    with contextlib.suppress(KeyError), breaker:
        raise KeyError
    clock.advance(5)
    return breaker


def test_a_full_semaphore_refuses_with_503(site):
    it = site(Semaphore(1))
    with it.app.limiter:
        reply = it.get()
    assert (reply.status, reply.body, reply["retry-after"]) == (503, b"Service Unavailable", "1")
    assert it.statuses("/", "/") == [200, 200]


def test_an_error_in_the_app_gives_its_permit_back(site):
    it = site(Semaphore.adaptive(initial=1, min=1, max=1))
    with pytest.raises(KeyError):
        it.get("/raise")
    assert it.get().status == 200


def test_a_breaker_opens_on_a_status_from_500_and_closes_on_a_success(site, breaker, clock):
    it = site(breaker)
    assert it.statuses("/404", "/500", "/") == [404, 500, 503]
    assert it.get()["retry-after"] == "5"
    clock.advance(5)
    assert (it.get().status, breaker.state) == (200, "closed")


def test_a_breaker_opens_on_an_error(site, breaker):
    with pytest.raises(KeyError):
        site(breaker).get("/raise")
    assert breaker.state == "open"


@pytest.mark.anyio
async def test_a_permit_is_held_until_the_last_of_the_body_and_not_for_later_work():
    semaphore, seen = Semaphore(1), []

    async def app(scope, receive, send):
        for message in START, PART, END:
            await send(message)
            seen.append(is_free(semaphore))

    await call_asgi(asgi.RateLimitMiddleware(app, semaphore))
    assert seen == [False, False, True]


@pytest.mark.anyio
@pytest.mark.parametrize("how", ["disconnect", "cancel"])
async def test_a_permit_comes_back_when_the_client_has_gone(how):
    semaphore, gone = Semaphore(1), anyio.Event()

    async def app(scope, receive, send):
        await send(START)
        while True:
            if (await receive())["type"] == "http.disconnect":
                await anyio.sleep_forever()

    async with anyio.create_task_group() as group:
        group.start_soon(lambda: call_asgi(asgi.RateLimitMiddleware(app, semaphore), gone=gone))
        await eventually(lambda: not is_free(semaphore))
        if how == "disconnect":
            gone.set()
            await eventually(lambda: is_free(semaphore))
        group.cancel_scope.cancel()
    assert is_free(semaphore)


@pytest.mark.anyio
async def test_a_send_that_fails_says_nothing_of_the_app(probing):
    async def send(message):
        raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        await asgi.RateLimitMiddleware(asgi_app(), probing)(scope_of(), None, send)
    assert probing.state == "half_open"


@pytest.mark.anyio
async def test_a_client_that_leaves_with_all_of_its_response_is_a_success(probing):
    async def app(scope, receive, send):
        async def listen():
            while (await receive())["type"] != "http.disconnect":
                pass

        async with anyio.create_task_group() as group:
            group.start_soon(listen)
            await asgi_app()(scope, receive, send)

    await call_asgi(asgi.RateLimitMiddleware(app, probing))
    assert probing.state == "closed"


@pytest.mark.anyio
@pytest.mark.parametrize("kind", ["websocket", "lifespan"])
async def test_other_traffic_passes_untouched(kind):
    seen, given = [], ({"type": kind}, object(), object())

    async def app(*args):
        seen.extend(args)

    await asgi.RateLimitMiddleware(app, Limiter("0/s"), key="route")(*given)
    assert list(map(id, seen)) == list(map(id, given))


class Stream:
    """A WSGI app whose body is slow to start, and may fail halfway."""

    def __init__(self, error=None):
        self.error, self.closes = error, 0

    def __call__(self, environ, start_response):
        self.start_response = start_response
        return self

    def __iter__(self):
        self.start_response("200 OK", [("Content-Length", "2")])
        yield b"a"
        if self.error:
            raise self.error
        yield b"b"

    def close(self):
        self.closes += 1


def test_a_wsgi_permit_is_held_until_the_body_is_closed():
    semaphore, app = Semaphore(1), Stream()
    _, body = begin_wsgi(wsgi.RateLimitMiddleware(app, semaphore))
    assert (list(body), is_free(semaphore)) == ([b"a", b"b"], False)
    body.close()
    assert (app.closes, is_free(semaphore)) == (1, True)


def test_a_wsgi_body_that_is_closed_early_says_nothing_of_the_app(probing):
    _, body = begin_wsgi(wsgi.RateLimitMiddleware(Stream(), probing))
    next(iter(body))
    body.close()
    assert probing.state == "half_open"
    assert probing.try_acquire()


def test_a_wsgi_body_that_is_closed_at_its_stated_length_is_a_success(probing):
    _, body = begin_wsgi(wsgi.RateLimitMiddleware(Stream(), probing))
    chunks = iter(body)
    assert next(chunks) + next(chunks) == b"ab"
    body.close()
    assert probing.state == "closed"


def test_a_wsgi_body_that_fails_is_a_failure(breaker):
    with pytest.raises(KeyError):
        call_wsgi(wsgi.RateLimitMiddleware(Stream(KeyError), breaker))
    assert breaker.state == "open"


def test_a_rate_leaves_the_wsgi_body_as_it_is_for_sendfile():
    app = Stream()
    reply, body = begin_wsgi(wsgi.RateLimitMiddleware(app, Limiter("1/s"), count_only=401))
    assert body is app
    assert (list(body), reply["ratelimit-policy"]) == ([b"a", b"b"], '"1/second";q=1;w=1')
