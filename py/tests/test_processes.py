"""Limits that cross to other processes: by fork, by pickle, and by name from C."""

import copy
import functools
import multiprocessing
import operator
import os
import pickle

import pytest

from rillgate import Budget, CircuitBreaker, Limiter, Semaphore, StoreUnavailable, flush
from support import PATIENCE, ROOT, child, command, run

MAKERS = {
    "limiter": functools.partial(Limiter, "1/hour"),
    "view": lambda **place: Limiter("2/hour", **place).key("\ud800").cost(2),
    "semaphore": functools.partial(Semaphore, 1),
    "permits": lambda **place: Semaphore(2, **place).key("k").cost(2),
    "adaptive": functools.partial(Semaphore.adaptive, initial=1, max=1),
    "budget": functools.partial(Budget, {"calls": {"rate": "1/hour", "burst": 1}}),
    "breaker": functools.partial(CircuitBreaker, consecutive_failures=1, open_for=3600),
    "circuit": lambda **place: MAKERS["breaker"](**place).key("k"),
}


def take(it):
    return it.try_acquire({"calls": 1}) if isinstance(it, Budget) else it.try_acquire()


def has_room(it):
    return bool(take(it))


@pytest.fixture(params=["spawn", "fork"])
def pool(request, recwarn):
    """`recwarn` takes the warning that forking gives while an earlier test's alarms linger."""
    with multiprocessing.get_context(request.param).Pool(3) as pool:
        yield pool


@pytest.fixture(params=["shm", "redis"])
def shared(request, store, redis):
    return store if request.param == "shm" else redis["store"]


def test_what_is_pickled_to_a_worker_is_the_same_limit(pool, shared):
    for name, make in MAKERS.items():
        it = make(store=shared, name=name)
        held = take(it)
        if name in ("breaker", "circuit"):
            held.fail()
        flush()
        assert held and not pool.apply(has_room, (it,)), name
        assert pool.apply(has_room, (make(store=shared, name=f"unused {name}"),)), name


def test_workers_get_exactly_the_limit_between_them(pool, store):
    limiter = Limiter("50/hour", store=store, name="api")
    assert sum(pool.map(has_room, [limiter] * 200, chunksize=1)) == 50


def test_a_pickle_does_not_undo_a_live_change(pool, store):
    limiter = Limiter("1/hour", store=store, name="api")
    limiter.set_rate("7/hour")
    assert pool.apply(operator.attrgetter("rate"), (limiter,)) == limiter.rate == "7/hour"


@pytest.mark.parametrize("copier", [pickle.dumps, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("name", ["limiter", "semaphore", "adaptive", "budget", "breaker"])
def test_an_object_in_memory_refuses_to_be_copied_and_says_why(name, copier):
    for place in {}, {"store": "memory", "name": "named"}:
        with pytest.raises(TypeError, match=r"limit of its own.*shm://"):
            copier(MAKERS[name](**place))


@pytest.mark.parametrize("name", ["view", "permits", "circuit"])
def test_a_view_of_an_object_in_memory_refuses_too(name):
    with pytest.raises(TypeError, match="limit of its own"):
        pickle.dumps(MAKERS[name]())


def test_a_segment_that_others_could_write_is_unavailable(store):
    Limiter("1/s", store=store, name="api")
    for name in os.listdir("/dev/shm"):
        if name.startswith(f"rillgate.{store.removeprefix('shm://')}@"):
            os.chmod(f"/dev/shm/{name}", 0o666)
    with pytest.raises(StoreUnavailable):
        Limiter("1/s", store=store, name="api")


FORKS = """
    import asyncio, os, signal, sys, threading, warnings
    from rillgate import Limiter, Semaphore

    warnings.simplefilter("ignore", DeprecationWarning)
    place = {"store": sys.argv[1], "name": "forked"}
    limiter, semaphore = Limiter("2000/s", burst=1, **place), Semaphore(1, **place)
    is_over = threading.Event()

    def use():
        while not is_over.is_set():
            with limiter, semaphore.key("parent"):
                limiter.try_acquire("busy")

    async def use_async():
        for _ in range(2):
            async with semaphore, limiter:
                await asyncio.sleep(0)

    async def contend():
        await asyncio.gather(use_async(), use_async())

    threads = [threading.Thread(target=use) for _ in range(2)]
    for thread in threads:
        thread.start()
    statuses = []
    for _ in range(100):
        if (pid := os.fork()) == 0:
            try:
                signal.alarm(30)
                assert limiter.stats().waiters == 0 and limiter.try_acquire(str(os.getpid()))
                if place["store"] != "memory":
                    # The parent saturates its key, and processes wait in no order.
                    limiter = limiter.key(str(os.getpid()))
                limiter.acquire(), limiter.acquire()
                asyncio.run(contend())
                os._exit(0)
            finally:
                os._exit(1)
        statuses.append(os.waitpid(pid, 0)[1])
    is_over.set()
    print(statuses.count(0))
"""


def test_every_child_of_a_busy_process_decides_and_waits(place):
    assert run(*command(FORKS, place.get("store", "memory")), timeout=3 * PATIENCE) == "100\n"


def test_a_child_that_is_forked_during_the_very_first_wait_can_wait():
    script = """
        import os, signal, threading, warnings, rillgate
        warnings.simplefilter("ignore", DeprecationWarning)
        limiter = rillgate.Limiter("1000/s", burst=1)
        threading.Thread(target=lambda: [limiter.acquire() for _ in range(3)]).start()
        if (pid := os.fork()) == 0:
            signal.alarm(20)
            limiter.acquire(), limiter.acquire()
            os._exit(0)
        print(os.waitpid(pid, 0)[1])
    """
    for _ in range(10):
        assert run(*command(script)) == "0\n"


def test_the_permits_of_a_killed_process_come_back(store):
    script = """
        import sys, rillgate
        with rillgate.Semaphore(2, store=sys.argv[1], name="db").cost(2):
            print("held")
            input()
    """
    semaphore = Semaphore(2, store=store, name="db")
    with child(command(script, store)) as holder:
        assert holder.stdout.readline() == "held\n"
        assert semaphore.try_acquire() is None
    assert semaphore.acquire(cost=2, timeout=2)


def test_python_and_c_share_one_limit(store, tmp_path):
    program, libraries = tmp_path / "peer", ROOT / "target/c"
    flags = [f"-I{ROOT}/include", f"-L{libraries}", "-lrillgate", f"-Wl,-rpath,{libraries}"]
    run("cc", "-std=c99", "-Wall", "-Werror", ROOT / "py/tests/peer.c", *flags, "-o", program)
    limiter = Limiter("1000/hour", store=store, name="café")
    with child([program, store, "café".encode(), "1000/hour"]) as peer:

        def ask(tries, key):
            peer.stdin.buffer.write(f"{tries} {key}\n".encode())
            peer.stdin.flush()

        for key in "plain", "Zoë", "用户", "\U0001f600":
            assert limiter.try_acquire(key, 300)
            ask(400, key)
            assert int(peer.stdout.readline()) == 400
            ask(1000, key)
            ours = sum(limiter.try_acquire(key) for _ in range(1000))
            assert ours + int(peer.stdout.readline()) == 300
