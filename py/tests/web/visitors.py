"""Calls an ASGI or WSGI app as a server would. Addresses are only data."""

import asyncio
import contextlib
import io
from dataclasses import dataclass, field
from urllib.parse import unquote

import anyio

from rillgate import asgi, wsgi

PEER = "192.0.2.1"


@dataclass
class Reply:
    status: int = 0
    lines: list = field(default_factory=list)
    body: bytes = b""

    def __getitem__(self, name):
        return ", ".join(value for it, value in self.lines if it.lower() == name) or None


def scope_of(target="/", peer=PEER, headers=(), method="GET", **more):
    path, _, query = target.partition("?")
    lines = [(name.lower().encode(), value.encode("latin-1")) for name, value in headers]
    return {
        "type": "http",
        "asgi": {"version": "3.0"},
        "method": method,
        "scheme": "http",
        "path": unquote(path),
        "query_string": query.encode("latin-1"),
        "headers": [(b"host", b"localhost"), *lines],
        "client": peer and (peer, 4711),
        **more,
    }


def environ_of(target="/", peer=PEER, headers=(), method="GET"):
    path, _, query = target.partition("?")
    environ = {
        "REQUEST_METHOD": method,
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote(path, "latin-1"),
        "QUERY_STRING": query,
        "REMOTE_ADDR": peer or "",
        "SERVER_NAME": "localhost",
        "SERVER_PORT": "80",
        "wsgi.url_scheme": "http",
        "wsgi.input": io.BytesIO(),
        "wsgi.errors": io.StringIO(),
    }
    for name, value in headers:
        name = "HTTP_" + name.upper().replace("-", "_")
        environ[name] = f"{environ[name]},{value}" if name in environ else value
    return environ


async def call_asgi(app, *args, gone=None, **terms):
    """The client goes when `gone` is set, or when it has had its response."""
    reply, gone, unread = Reply(), gone or anyio.Event(), [{"type": "http.request"}]

    async def receive():
        if unread:
            return unread.pop()
        await gone.wait()
        return {"type": "http.disconnect"}

    async def send(message):
        if message["type"] == "http.response.start":
            reply.status = message["status"]
            reply.lines = [(name.decode(), value.decode()) for name, value in message["headers"]]
        else:
            reply.body += message.get("body", b"")
            if not message.get("more_body"):
                gone.set()
        await anyio.sleep(0)

    await app(scope_of(*args, **terms), receive, send)
    return reply


def begin_wsgi(app, *args, **terms):
    """The reply so far, and the body that is still to be read."""
    reply = Reply()

    def start_response(line, headers, exc_info=None):
        reply.status, reply.lines = int(line[:3]), headers

    return reply, app(environ_of(*args, **terms), start_response)


def call_wsgi(app, *args, **terms):
    reply, body = begin_wsgi(app, *args, **terms)
    with contextlib.closing(body) if hasattr(body, "close") else contextlib.nullcontext():
        reply.body = b"".join(body)
    return reply


def status_for(path):
    """A bare app answers /401 with that status, raises at /raise, and otherwise says 200."""
    if path == "/raise":
        raise KeyError("the app has failed")
    return int(path[1:]) if path[1:].isdigit() else 200


def asgi_app(status=None, body=b"hello"):
    async def app(scope, receive, send):
        code = status or status_for(scope["path"])
        await send({"type": "http.response.start", "status": code, "headers": [[b"x-app", b"1"]]})
        await send({"type": "http.response.body", "body": body})

    return app


def wsgi_app(status=None, body=b"hello"):
    def app(environ, start_response):
        start_response(f"{status or status_for(environ['PATH_INFO'])} Words", [("X-App", "1")])
        return [body]

    return app


class Site:
    """An app of either protocol, for a test that is the same for both."""

    def __init__(self, protocol, app=None):
        self.is_asgi = protocol == "asgi"
        self.bare = asgi_app if self.is_asgi else wsgi_app
        self.app = app or self.bare()

    def limit(self, limit, **options):
        self.app = (asgi if self.is_asgi else wsgi).RateLimitMiddleware(self.app, limit, **options)
        return self

    def get(self, *args, **terms):
        if self.is_asgi:
            return asyncio.run(call_asgi(self.app, *args, **terms))
        return call_wsgi(self.app, *args, **terms)

    def statuses(self, *targets, **terms):
        return [self.get(target, **terms).status for target in targets]

    def from_peers(self, *peers):
        return [self.get(peer=peer).status for peer in peers]

    def with_header(self, name, *values, **terms):
        return [self.get(headers=[(name, value)], **terms).status for value in values]


def query(request):
    """The query of a scope or an environ."""
    return request.get("QUERY_STRING") or request.get("query_string", b"").decode()
