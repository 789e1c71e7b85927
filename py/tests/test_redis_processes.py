"""A Redis store across forks, and as a program ends."""

import contextlib

import pytest

from rillgate import Budget, CircuitBreaker, Semaphore
from support import command, run

PRELOADED = """
    import asyncio, os, sys, threading, warnings
    from rillgate import Limiter, Semaphore, flush

    warnings.simplefilter("ignore", DeprecationWarning)
    on = {"store": sys.argv[1], "name": "app", "on_store_error": "raise"}
    limiter, semaphore = Limiter("30/hour", **on), Semaphore(2, **on)

    async def serve():
        return sum(await asyncio.gather(*(limiter.try_acquire_async() for _ in range(10))))

    def spin():
        while not stop.is_set():
            limiter.peek("other"), asyncio.run(limiter.peek_async("other"))

    stop, held, admitted = threading.Event(), None, 0
    if is_used := sys.argv[2] == "used":
        held, admitted = semaphore.acquire(), asyncio.run(serve())
        threading.Thread(target=spin).start()
    workers = []
    for _ in range(4):
        if not (pid := os.fork()):
            del held
            with semaphore:
                count = asyncio.run(serve()) + sum(limiter.try_acquire() for _ in range(5))
            flush()
            os._exit(count)
        workers.append(pid)
    admitted += sum(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in workers)
    stop.set()
    print(admitted, semaphore.available() + is_used)
"""


@pytest.mark.parametrize("parent", ["preloaded", "used"])
def test_forked_workers_share_the_limit_and_leave_their_parents_permit(redis, parent):
    assert run(*command(PRELOADED, redis["store"], parent)) == "30 2\n"


def test_endings_just_before_the_exit_arrive(redis):
    script = """
        import sys
        from rillgate import Budget, CircuitBreaker, Semaphore

        on = {"store": sys.argv[1], "name": "subject"}
        semaphore, budget = Semaphore(3, **on), Budget({"a": "9/hour"}, **on)
        # The listener makes a cycle through these globals, which must not keep `kept` held.
        breaker = CircuitBreaker(consecutive_failures=1, open_for=600, on_change=lambda *_: 0, **on)
        attempt = breaker.try_acquire()
        grant, kept, permit = budget.acquire({"a": 5}), semaphore.acquire(), semaphore.acquire()
        grant.settle({"a": 2}), attempt.fail(), permit.release()
    """
    on = redis | {"store": redis["store"] + "&lease=1h"}
    assert run(*command(script, on["store"])) == ""
    assert Semaphore(3, **on).available() == 3
    assert Budget({"a": "9/hour"}, **on).remaining() == {"a": 7}
    assert CircuitBreaker(consecutive_failures=1, open_for=600, **on).state == "open"


EXITING = """
    import asyncio, sys, threading, time
    from rillgate import CircuitBreaker, Limiter, Semaphore

    on = {"store": sys.argv[1], "name": "exit"}
    limiter, semaphore = Limiter("1e6/s", **on), Semaphore(1, **on)
    breaker = CircuitBreaker(on_change=lambda *_: time.sleep(0.001), consecutive_failures=1, **on)

    async def spin():
        while True:
            await limiter.try_acquire_async()

    def forever(work):
        while True:
            exec(work)

    class SlowToDie:
        def __del__(self, sleep=time.sleep):
            sleep(0.05)

    sys.slow_to_die = SlowToDie()
    works = ["limiter.try_acquire()", "with semaphore: pass", "asyncio.run(spin())"]
    for work in *works, "with breaker.key(str(time.time())) as attempt: attempt.fail()":
        threading.Thread(target=forever, args=[work], daemon=True).start()
    time.sleep(0.1)
"""


@pytest.mark.parametrize("is_silent", [False, True])
def test_requests_under_way_neither_spoil_nor_hold_up_the_exit(server, is_silent):
    with server.paused() if is_silent else contextlib.nullcontext():
        assert run(*command(EXITING, server.url("1h"))) == ""


def test_ctrl_c_ends_a_wait_for_a_silent_server(server):
    script = """
        import signal, sys, threading, rillgate

        signal.signal(signal.SIGINT, signal.default_int_handler)
        limiter = rillgate.Limiter("1/s", store=sys.argv[1], name="n")
        interrupt = threading.get_ident(), signal.SIGINT
        try:
            threading.Timer(0.05, signal.pthread_kill, interrupt).start()
            limiter.acquire()
        except KeyboardInterrupt:
            print("interrupted")
    """
    with server.paused():
        assert run(*command(script, server.url("1h"))) == "interrupted\n"
