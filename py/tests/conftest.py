import sys
import sysconfig
import uuid

import pytest

import rillgate
from server import running
from support import Scarce


@pytest.fixture
def clock():
    return rillgate.ManualClock()


@pytest.fixture
def store():
    """A shared store that no other test, and no other run, has."""
    store = f"shm://test-python-{uuid.uuid4().hex}"
    yield store
    rillgate.remove_store(store)


def options_for(request):
    if request.param == "shm":
        return {"store": request.getfixturevalue("store"), "name": "subject"}
    return request.getfixturevalue("redis") if request.param == "redis" else {}


@pytest.fixture(params=["memory", "shm"])
def place(request):
    """The options that put an object on each store in turn."""
    return options_for(request)


@pytest.fixture(scope="session")
def server():
    with running() as server:
        yield server


@pytest.fixture
def redis(server):
    """The options that put an object on Redis, apart from every other test's."""
    return {"store": server.url(), "name": "subject"}


@pytest.fixture(params=["memory", "shm", "redis"])
def anywhere(request):
    """`place`, and Redis too."""
    return options_for(request)


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(params=Scarce.KINDS)
def scarce(request, clock, place):
    return Scarce(request.param, clock, **place)


@pytest.fixture(scope="session", autouse=True)
def the_gil_stays_off_where_it_can_be():
    yield
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()
