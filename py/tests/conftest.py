import sys
import sysconfig
import uuid

import pytest

import rillgate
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


@pytest.fixture(params=["memory", "shm"])
def place(request):
    """The options that put an object on each store in turn."""
    if request.param == "memory":
        return {}
    return {"store": request.getfixturevalue("store"), "name": "subject"}


@pytest.fixture(params=Scarce.KINDS)
def scarce(request, clock, place):
    return Scarce(request.param, clock, **place)


@pytest.fixture(scope="session", autouse=True)
def the_gil_stays_off_where_it_can_be():
    yield
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()
