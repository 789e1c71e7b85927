import pytest
from visitors import Site


@pytest.fixture(params=["asgi", "wsgi"])
def site(request, clock):
    """Puts a bare app of each protocol behind some middleware."""

    def make(limit="1/minute", **options):
        place = {"store": "memory", "clock": clock} if isinstance(limit, str) else {}
        return Site(request.param).limit(limit, **{**place, **options})

    return make
