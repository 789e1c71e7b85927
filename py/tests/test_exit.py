"""Ctrl-C, and the end of a program that has waits under way."""

import signal

import pytest

from support import PATIENCE, child, command, run

INTERRUPTED = """
    import asyncio, signal, sys, threading, time
    from rillgate import Budget, Limiter, Semaphore

    signal.signal(signal.SIGINT, signal.default_int_handler)
    limiter, semaphore, budget = Limiter("1/day"), Semaphore(0), Budget({"calls": "1/day"})
    limiter.acquire(), budget.acquire({"calls": 1})

    def waiters():
        return limiter.stats().waiters + semaphore.waiters + budget.waiters

    def announce():
        while not waiters():
            time.sleep(0.01)
        time.sleep(0.1)
        print("waiting")

    threading.Thread(target=announce).start()
    try:
        exec(sys.argv[1])
    except KeyboardInterrupt:
        print("interrupted, leaving", waiters())
"""


@pytest.mark.parametrize(
    "wait",
    [
        "limiter.acquire()",
        "limiter(print)()",
        "with semaphore: pass",
        "budget.acquire({'calls': 1}, timeout=3600)",
        "asyncio.run(limiter.acquire_async())",
    ],
)
def test_ctrl_c_ends_a_wait_that_has_a_day_to_go(wait):
    with child(command(INTERRUPTED, wait)) as process:
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[0] == "interrupted, leaving 0\n"


@pytest.mark.parametrize("error", ["KeyboardInterrupt", "SystemExit"])
def test_a_signal_that_lands_in_a_callback_reaches_the_program(error):
    script = f"""
        import signal, time, rillgate

        def handler(*_):
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)
            raise {error}

        def on_change(key, old, new):
            signal.raise_signal(signal.SIGUSR1)
            print(new)

        signal.signal(signal.SIGUSR1, handler)
        breaker = rillgate.CircuitBreaker(consecutive_failures=1, on_change=on_change)
        try:
            breaker.try_acquire().fail()
            for _ in range(100):
                time.sleep(0.01)
        except {error}:
            print("raised")
    """
    assert run(*command(script)) == "open\nraised\n"


def test_a_script_that_tried_once_has_no_thread_and_imports_no_loop():
    script = """
        import os, sys, rillgate
        rillgate.Limiter("1/day").try_acquire()
        print(len(os.listdir("/proc/self/task")), {"asyncio", "trio"} & set(sys.modules))
    """
    assert run(*command(script)) == "1 set()\n"


def test_a_script_that_awaits_its_turn_stays_alive_for_it():
    script = """
        import asyncio, rillgate
        limiter = rillgate.Limiter("10/s", burst=1)
        limiter.pause(seconds=0.2)
        print(asyncio.run(limiter.acquire_async()).allowed)
    """
    assert run(*command(script)) == "True\n"


EXITING = """
    import asyncio, sys, threading, time
    from rillgate import CircuitBreaker, Limiter, Semaphore

    place = {"store": sys.argv[1], "name": "exit"}
    fast, never = Limiter("2000/s", burst=1, **place), Limiter("1/day")
    semaphore = Semaphore(1, **place)

    def nap(*_):
        time.sleep(0.001)

    async def spin():
        while True:
            await fast.acquire_async()

    def forever():
        while True:
            exec(sys.argv[2])

    class SlowToDie:
        def __del__(self, sleep=time.sleep):
            sleep(0.05)

    # This keeps the interpreter half dead while the other threads and the alarms go on.
    sys.slow_to_die = SlowToDie()
    for _ in range(4):
        threading.Thread(target=forever, daemon=True).start()
    time.sleep(0.1)
"""


@pytest.mark.parametrize(
    "work",
    [
        "fast.acquire()",
        "never.acquire()",
        "with semaphore: nap()",
        "asyncio.run(spin())",
        "CircuitBreaker().call(nap)",
        "CircuitBreaker(fallback=nap).call(int, 'x')",
        "CircuitBreaker(is_failure=nap).call(int)",
        "CircuitBreaker(consecutive_failures=1, on_change=nap).try_acquire().fail()",
    ],
)
def test_daemon_threads_inside_the_library_do_not_spoil_the_exit(work, place):
    assert run(*command(EXITING, place.get("store", "memory"), work)) == ""


def test_held_permits_and_pending_alarms_do_not_spoil_the_exit(place):
    script = """
        import asyncio, sys
        from rillgate import CircuitBreaker, Limiter, Semaphore

        place = {"store": sys.argv[1], "name": "exit"}
        limiter, semaphore = Limiter("1/day", **place), Semaphore(1, **place)
        breaker = CircuitBreaker(timeout=3600, on_change=print)
        held = limiter.acquire(), semaphore.acquire(), breaker.try_acquire()

        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)
        waits = limiter.acquire_async(), semaphore.acquire_async(), breaker.call(asyncio.sleep, 99)
        tasks = [loop.create_task(wait) for wait in waits]
        loop.run_until_complete(asyncio.sleep(0.01))
    """
    assert run(*command(script, place.get("store", "memory"))) == ""
