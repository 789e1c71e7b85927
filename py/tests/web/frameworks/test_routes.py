"""Routes behind mounts and other middleware."""

import apps
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.routing import Host, Mount, Route
from visitors import PEER, Site, asgi_app, wsgi_app
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.middleware.proxy_fix import ProxyFix

from rillgate import Limiter, asgi
from rillgate.fastapi import RateLimit


@pytest.fixture
def limiter():
    return Limiter("1/minute")


def assert_route(site, limiter, target, route, **terms):
    limiter.clear()
    assert site.get(target, **terms).status == 200
    assert not limiter.peek(route)


def test_starlettes_mounts_are_followed(limiter):
    routes = [Route("/items/{id:int}", lambda request: Response())]
    app = Starlette(
        routes=[
            Mount("/shops/{shop}", routes=[Mount("/stock", routes=routes)]),
            Mount("/fast", GZipMiddleware(apps.fastapi_app())),
            Mount("/django", apps.get_asgi_application()),
            Mount("/files", asgi_app()),
            Host("localhost", Starlette(routes=routes)),
        ]
    )
    site = Site("asgi", GZipMiddleware(app)).limit(limiter, key="route")
    assert_route(site, limiter, "/shops/a/stock/items/1", "/shops/{shop}/stock/items/{id:int}")
    assert_route(site, limiter, "/fast/api/v2/users/1", "/fast/api/v2/users/{id}")
    assert_route(site, limiter, "/django/api/v2/users/1", "/django/api/v2/users/<id>")
    assert_route(site, limiter, "/files/a/b", "/files/*")
    assert_route(site, limiter, "/items/1", "localhost/items/{id:int}")


def test_a_root_path_is_no_part_of_a_route(limiter):
    app = apps.fastapi_app()
    site = Site("asgi", app).limit(limiter, key="route")
    assert_route(site, limiter, "/proxy/api/v1/users/1", "/api/v1/users/{id}", root_path="/proxy")
    app.root_path = "/own"
    assert_route(site, limiter, "/own/api/v1/users/1", "/api/v1/users/{id}")


def test_a_limit_inside_a_mount_sees_the_whole_route(limiter):
    middleware = [Middleware(asgi.RateLimitMiddleware, limiter, key="route")]
    one = Route("/items/{id}", lambda request: Response(), middleware=middleware)
    fast = apps.fastapi_app(RateLimit(limiter, key="route"))
    site = Site("asgi", Starlette(routes=[Mount("/a", routes=[one]), Mount("/b", fast)]))
    assert_route(site, limiter, "/a/items/1", "/a/items/{id}")
    assert_route(site, limiter, "/b/api/v1/users/1", "/b/api/v1/users/{id}")


def test_werkzeugs_mounts_are_followed(limiter):
    mounts = {"/a": wsgi_app(), "/a/b": apps.flask_app(), "/django": apps.get_wsgi_application()}
    app = ProxyFix(DispatcherMiddleware(apps.flask_app(), mounts))
    site = Site("wsgi", app).limit(limiter, key="route")
    assert_route(site, limiter, "/api/v1/users/1", "/api/v1/users/<id>")
    assert_route(site, limiter, "/a/b/api/v1/users/1", "/a/b/api/v1/users/<id>")
    assert_route(site, limiter, "/django/api/v1/users/1", "/django/api/v1/users/<id>")
    assert_route(site, limiter, "/a/bc", "/a/*")


def test_djangos_routes_are_found_in_every_language(limiter):
    site = Site("wsgi", apps.get_wsgi_application()).limit(limiter, key="route")
    assert_route(site, limiter, "/fr/pages/1", "/fr/pages/<id>")
    assert_route(site, limiter, "/de/pages/1", "/de/pages/<id>")


@pytest.mark.parametrize("way", sorted(apps.WAYS.keys() - {"dependency"}))
def test_requests_that_match_no_route_go_by_address(way, limiter):
    site = apps.WAYS[way]([(limiter, {"key": "route"})])
    assert site.statuses("/none", "/api/%ff%00", peer=PEER) == [404, 429]
    assert site.statuses("/none", peer="192.0.2.2") == [404]
