"""Times what a limit adds to a FastAPI request beside slowapi, for docs/performance.md.

Words on the command line choose cases. Requests are made in this process, and all are admitted.
slowapi has its defaults: its own memory, and no headers. rillgate has shared memory and headers.
"""

import asyncio
import os
import statistics
import sys
import time
from typing import Any

import slowapi
from fastapi import Depends, FastAPI, Request, Response
from slowapi.middleware import SlowAPIASGIMiddleware
from slowapi.util import get_remote_address

import rillgate
from rillgate.asgi import RateLimitMiddleware
from rillgate.fastapi import RateLimit

ROUNDS = 31
CALLS = 1000
RATE = "1000000/minute"
STORE = f"shm://bench-web-{os.getpid()}"
TIMES = "\N{MULTIPLICATION SIGN}"

NAMES = b"host", b"user-agent", b"accept", b"accept-encoding", b"connection"
SCOPE = {
    "type": "http",
    "method": "GET",
    "scheme": "http",
    "path": "/",
    "query_string": b"",
    "headers": [(name, b"localhost") for name in NAMES],
    "client": ("192.0.2.1", 4711),
}


def make_app(decorate: Any = lambda it: it, **route: Any) -> FastAPI:
    app = FastAPI()

    @app.get("/", **route)
    @decorate
    async def hello(request: Request) -> Response:
        return Response("hello")

    return app


def our_middleware() -> FastAPI:
    app = make_app()
    app.add_middleware(RateLimitMiddleware, RATE, store=STORE, name="middleware")
    return app


def our_dependency() -> FastAPI:
    return make_app(dependencies=[Depends(RateLimit(RATE, store=STORE, name="dependency"))])


def their_middleware() -> FastAPI:
    app = make_app()
    app.state.limiter = slowapi.Limiter(get_remote_address, default_limits=[RATE])
    app.add_middleware(SlowAPIASGIMiddleware)
    return app


def their_decorator() -> FastAPI:
    return make_app(slowapi.Limiter(get_remote_address).limit(RATE))


async def send(message: Any) -> None:
    assert message.get("status", 200) == 200


async def round_(app: Any) -> float:
    """The microseconds of one request."""
    start = time.perf_counter()
    for _ in range(CALLS):
        await app(dict(SCOPE), None, send)
    return (time.perf_counter() - start) / CALLS * 1e6


async def row(case: str, target: float | None, *makers: Any) -> None:
    if not all(word in f"HTTP from Python, {case}" for word in sys.argv[1:]):
        return
    apps = [make() for make in (*makers, make_app)]
    times = [[await round_(app) for app in apps] for _ in range(ROUNDS)]
    ours, peer = (statistics.median(it[side] - it[-1] for it in times) for side in (0, 1))
    ratio = peer / ours
    goal = "" if target is None else f"{target}{TIMES}{'' if ratio >= target else ' **missed**'}"
    print(f"| {case} | {ours:.1f} | {peer:.1f} | {ratio:.2f}{TIMES} | {goal} |")


async def main() -> None:
    print("\n| Added to a FastAPI request | rillgate, µs | Peer, µs | As fast | Target |")
    print("|---|--:|--:|--:|--:|")
    await row("middleware, slowapi's ASGI middleware", 5, our_middleware, their_middleware)
    await row("middleware, slowapi's decorator", 5, our_middleware, their_decorator)
    await row("dependency, slowapi's decorator", None, our_dependency, their_decorator)


try:
    asyncio.run(main())
finally:
    rillgate.remove_store(STORE)
