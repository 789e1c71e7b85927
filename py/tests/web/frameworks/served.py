"""What the real servers run. Each worker leaves a file when it is ready."""

import os
from pathlib import Path

from rillgate import asgi, wsgi

PLACE = {"store": os.environ["STORE"], "name": "api"}
FOLDER = Path(os.environ["FOLDER"])


def ready(app):
    (FOLDER / f"{os.getpid()}.worker").touch()
    return app


def note():
    """Counts a request that reached the app, even if its reply is lost."""
    with (FOLDER / "admitted").open("a") as admitted:
        admitted.write(f"{os.getpid()}\n")
    return "hello"


def with_flask():
    import flask

    app = flask.Flask(__name__)
    app.get("/")(note)
    app.wsgi_app = wsgi.RateLimitMiddleware(app.wsgi_app, os.environ["RATE"], **PLACE)
    return app


def with_starlette():
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    async def hello(request):
        return Response(note())

    app = Starlette(routes=[Route("/", hello)])
    app.add_middleware(asgi.RateLimitMiddleware, os.environ["RATE"], **PLACE)
    return ready(app)


def post_worker_init(worker):
    """This is gunicorn's configuration too."""
    ready(None)
