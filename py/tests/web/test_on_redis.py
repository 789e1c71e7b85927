"""The middleware on Redis."""

import socket
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from visitors import asgi_app, call_asgi, call_wsgi, wsgi_app

from rillgate import Semaphore, StoreUnavailable, asgi, wsgi
from support import PATIENCE, settle, until


@pytest.fixture
def nowhere():
    """A port that is reserved, and where nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield {"store": f"redis://127.0.0.1:{reserved.getsockname()[1]}", "name": "api"}


def test_only_failures_count_on_redis(site, redis):
    it = site("2/minute", count_only=401, **redis)
    assert it.statuses("/", "/401", "/", "/401", "/") == [200, 401, 200, 401, 429]


def test_a_permit_on_redis_comes_back_with_the_response(site, redis):
    it = site(Semaphore(1, **redis))
    assert it.statuses("/", "/") == [200, 200]
    with it.app.limiter:
        assert it.get().status == 503


@pytest.mark.anyio
async def test_the_loop_serves_others_while_a_request_waits_for_redis(server, redis):
    app, statuses = asgi.RateLimitMiddleware(asgi_app(), "1/minute", exempt="/201", **redis), []

    async def get(path):
        statuses.append((await call_asgi(app, path)).status)

    await get("/")
    async with anyio.create_task_group() as group:
        with server.paused():
            group.start_soon(get, "/")
            await settle()
            await get("/201")
    assert statuses == [200, 201, 429]


def test_other_threads_run_while_a_wsgi_request_waits_for_redis(server, redis):
    asked = []
    app = wsgi.RateLimitMiddleware(wsgi_app(), "1/minute", key=asked.append, **redis)
    with ThreadPoolExecutor(1) as pool:
        with server.paused():
            reply = pool.submit(call_wsgi, app)
            until(lambda: asked)
            assert not reply.done()
        assert reply.result(PATIENCE)["ratelimit"].startswith('"1/minute";r=0')


def test_a_wrong_password_goes_to_the_framework(site, server):
    with pytest.raises(StoreUnavailable):
        site(store=server.url(password="wrong"), name="api").get()


def test_an_outage_under_deny_is_503(site, nowhere):
    reply = site(on_store_error="deny", **nowhere).get()
    assert (reply.status, reply["retry-after"], reply["ratelimit"]) == (503, "1", None)


def test_an_outage_under_the_other_choices(site, nowhere):
    assert site(on_store_error="allow", **nowhere).statuses("/", "/") == [200, 200]
    assert site(**{**nowhere, "name": "local"}).statuses("/", "/") == [200, 429]
    with pytest.raises(StoreUnavailable):
        site(on_store_error="raise", **{**nowhere, "name": "raise"}).get()
