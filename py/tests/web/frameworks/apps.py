"""One app in each framework. It has `/`, a login that fails, and two routes in a nested router."""

import django
import fastapi
import flask
from django.conf import settings
from django.conf.urls.i18n import i18n_patterns
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import include, path
from visitors import Site

from rillgate import asgi, wsgi
from rillgate.fastapi import RateLimit, WatchResponses

# Each login calls what a test has put here.
on_login = []


def check_password():
    for listener in on_login:
        listener()
    return 401


def fastapi_app(*dependencies):
    app = fastapi.FastAPI(dependencies=[fastapi.Depends(it) for it in dependencies])
    outer, inner = fastapi.APIRouter(prefix="/api"), fastapi.APIRouter()

    async def hello():
        return "hello"

    app.get("/")(hello)
    app.get("/login")(lambda: fastapi.Response(status_code=check_password()))
    inner.get("/users/{id}")(hello)
    inner.get("/posts/{id}")(hello)
    outer.include_router(inner, prefix="/v1")
    outer.include_router(inner, prefix="/v2")
    app.include_router(outer)
    return app


def flask_app():
    app = flask.Flask(__name__)
    outer, inner = flask.Blueprint("outer", __name__), flask.Blueprint("inner", __name__)
    app.add_url_rule("/", "home", lambda: "hello")
    app.add_url_rule("/login", "login", lambda: ("", check_password()))
    inner.add_url_rule("/users/<id>", "user", lambda id: "hello")
    inner.add_url_rule("/posts/<id>", "post", lambda id: "hello")
    outer.register_blueprint(inner, url_prefix="/v1", name="v1")
    outer.register_blueprint(inner, url_prefix="/v2", name="v2")
    app.register_blueprint(outer, url_prefix="/api")
    return app


def hello(request, **_):
    return HttpResponse("hello")


settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    LOGGING_CONFIG=None,
    MIDDLEWARE=["django.middleware.locale.LocaleMiddleware"],
)
django.setup()
nested = [path("users/<id>", hello), path("posts/<id>", hello)]
urlpatterns = [
    path("", hello),
    path("login", lambda request: HttpResponse(status=check_password())),
    path("api/", include([path("v1/", include(nested)), path("v2/", include(nested))])),
    *i18n_patterns(path("pages/<id>", hello)),
]


def wrapped(protocol, app, limits):
    site = Site(protocol, app)
    for limit, options in limits:
        site.limit(limit, **options)
    return site


def with_add_middleware(limits):
    app = fastapi_app()
    for limit, options in limits:
        app.add_middleware(asgi.RateLimitMiddleware, limit, **options)
    return Site("asgi", app)


def with_dependencies(limits):
    app = fastapi_app(*(RateLimit(limit, **options) for limit, options in reversed(limits)))
    if any("count_only" in options for _, options in limits):
        app.add_middleware(WatchResponses)
    return Site("asgi", app)


def with_wsgi_app(limits):
    app = flask_app()
    for limit, options in limits:
        app.wsgi_app = wsgi.RateLimitMiddleware(app.wsgi_app, limit, **options)
    return Site("wsgi", app)


# Each makes a site from pairs of a limit and its options, innermost first.
WAYS = {
    "fastapi": lambda limits: wrapped("asgi", fastapi_app(), limits),
    "add_middleware": with_add_middleware,
    "dependency": with_dependencies,
    "flask": with_wsgi_app,
    "django-wsgi": lambda limits: wrapped("wsgi", get_wsgi_application(), limits),
    "django-asgi": lambda limits: wrapped("asgi", get_asgi_application(), limits),
}
