"""The FastAPI dependency, by itself and with `WatchResponses`."""

import asyncio

import pytest
from fastapi import APIRouter, Depends, FastAPI, HTTPException, WebSocket
from fastapi.responses import JSONResponse, StreamingResponse
from visitors import Site, scope_of

from rillgate import CircuitBreaker, ConfigError, Limiter, Semaphore
from rillgate.fastapi import RateLimit, WatchResponses

DENIED = HTTPException(401, headers={"WWW-Authenticate": "Basic"})


def site_of(limit, is_watched, **options):
    app, router = FastAPI(), APIRouter(dependencies=[Depends(RateLimit(limit, **options))])

    @app.get("/free")
    @router.get("/")
    async def hello(number: int = 0):
        return "hello"

    @router.get("/denied")
    async def denied():
        raise DENIED

    @router.get("/raise")
    async def broken():
        raise KeyError

    @router.get("/own/{status}")
    async def own(status: int):
        return JSONResponse("own", status)

    @router.get("/stream")
    async def stream():
        return StreamingResponse(str(limit.try_acquire()) for _ in range(2))

    @router.websocket("/socket")
    async def socket(websocket: WebSocket):
        await websocket.accept()

    app.include_router(router)
    if is_watched:
        app.add_middleware(WatchResponses)
    return Site("asgi", app)


@pytest.fixture(params=["alone", "watched"])
def site(request):
    return lambda limit, **options: site_of(limit, request.param == "watched", **options)


@pytest.fixture
def limiter(clock):
    return Limiter("2/minute", clock=clock)


def test_it_limits_its_own_routes_and_refuses_as_fastapi_does(site, limiter):
    it = site(limiter, key=lambda request: request.query_params.get("user"))
    assert it.get("/?user=a")["ratelimit"] == '"2/minute";r=1;t=60'
    assert it.statuses("/?user=a", "/free?user=a", "/?user=b") == [200] * 3
    reply = it.get("/?user=a")
    assert (reply.status, reply.body) == (429, b'{"detail":"Too Many Requests"}')
    assert (reply["retry-after"], reply["ratelimit"]) == ("60", '"2/minute";r=0;t=60')


def test_an_exception_that_is_raised_again_has_only_this_requests_headers(site, limiter):
    it = site(limiter)
    _, reply = it.get("/denied"), it.get("/denied")
    assert (reply.status, reply["www-authenticate"]) == (401, "Basic")
    assert reply["ratelimit"] == '"2/minute";r=0;t=60'
    assert DENIED.headers == {"WWW-Authenticate": "Basic"}


def test_a_custom_refusal_may_be_the_same_response_each_time(site, limiter):
    busy = JSONResponse("busy", headers={"X-Own": "1"})
    it = site(limiter, cost=2, on_refusal=lambda request, info: busy)
    *_, reply = (it.get() for _ in range(3))
    assert (reply.status, reply.body, reply["x-own"]) == (429, b'"busy"', "1")
    assert (reply["retry-after"], reply["ratelimit"]) == ("60", '"2/minute";r=0;t=60')
    assert (busy.status_code, "ratelimit" in busy.headers) == (200, False)


def test_a_permit_is_held_while_the_body_is_streamed(site):
    it = site(Semaphore(1))
    assert [it.get("/stream").body for _ in range(2)] == [b"NoneNone"] * 2


def test_a_breaker_opens_on_an_error_and_not_on_a_clients_mistake(site):
    it = site(CircuitBreaker(consecutive_failures=1))
    assert it.statuses("/denied", "/?number=x", "/") == [401, 422, 200]
    with pytest.raises(KeyError):
        it.get("/raise")
    assert it.get().status == 503


def test_a_websocket_of_a_limited_router_is_left_alone(site):
    sent = []

    async def receive():
        return {"type": "websocket.connect"}

    async def send(message):
        sent.append(message["type"])

    asyncio.run(site(Limiter("0/s")).app(scope_of("/socket", type="websocket"), receive, send))
    assert sent == ["websocket.accept"]


def test_it_adds_nothing_to_the_schema(site, limiter):
    operation = site(limiter).app.openapi()["paths"]["/denied"]["get"]
    assert operation.keys() == {"summary", "operationId", "responses"}


def test_a_routes_own_response_is_seen_when_watched(limiter):
    it = site_of(limiter, True, count_only=401)
    assert it.get("/own/200")["ratelimit"] == '"2/minute";r=1;t=60'
    assert it.statuses("/own/401", "/own/302", "/denied", "/") == [401, 302, 401, 429]


def test_count_only_says_that_it_needs_to_see_responses(limiter):
    with pytest.raises(ConfigError, match="WatchResponses"):
        site_of(limiter, False, count_only=401).get()
