"""Times the Python package beside `limits` on Redis, and prints a table of docs/performance.md.

Words on the command line choose cases. Every call is admitted, so each reaches the server.
"""

import asyncio
import statistics
import sys
import threading
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import limits
import limits.aio.storage
import limits.aio.strategies

import rillgate

sys.path.append(str(Path(__file__).parents[2] / "py/tests"))
from server import Server, running

ROUNDS = 7
SECONDS = 0.3
PLENTY = "1000000/hour"
EVENTS = asyncio.new_event_loop()
TIMES = "\N{MULTIPLICATION SIGN}"

# Given a key, it admits a call.
Hit = Callable[[str], Any]


def on_threads(hit: Hit, keys: list[str], end: float) -> int:
    counts = []

    def work(key: str) -> None:
        count = 0
        while time.perf_counter() < end:
            assert hit(key)
            count += 1
        counts.append(count)

    threads = [threading.Thread(target=work, args=[key]) for key in keys]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    assert len(counts) == len(keys)
    return sum(counts)


def on_tasks(hit: Hit, keys: list[str], end: float) -> int:
    async def work(key: str) -> int:
        count = 0
        while time.perf_counter() < end:
            assert await hit(key)
            count += 1
        return count

    async def main() -> int:
        return sum(await asyncio.gather(*map(work, keys)))

    return EVENTS.run_until_complete(main())


def measure(run: Callable[..., int], hit: Hit, callers: int) -> tuple[float, float]:
    """Calls a second, and microseconds of this process's CPU for each. Each caller has a key."""
    keys = [f"user-{uuid.uuid4().hex[:12]}" for _ in range(callers)]
    start, used = time.perf_counter(), time.process_time()
    count = run(hit, keys, start + SECONDS)
    return count / (time.perf_counter() - start), (time.process_time() - used) / count * 1e6


def sides(server: Server, algorithm: Any, strategy: str, is_async: bool) -> list[Hit]:
    ours = rillgate.Limiter(
        PLENTY, algorithm=algorithm, store=server.url(), name="bench", on_store_error="raise"
    )
    url = server.url().split("?")[0]
    storage = limits.storage.storage_from_string(f"async+{url}" if is_async else url)
    peer = getattr(limits.aio.strategies if is_async else limits.strategies, strategy)(storage)
    hit = ours.try_acquire_async if is_async else ours.try_acquire
    return [hit, partial(peer.hit, limits.parse(PLENTY))]


def row(case: str, target: int, run: Callable[..., int], callers: int, hits: list[Hit]) -> None:
    # The first round opens the connections.
    rounds = [[measure(run, hit, callers) for hit in hits] for _ in range(ROUNDS + 1)][1:]
    (ours, our_cpu), (peer, peer_cpu) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*rounds, strict=True)
    )
    goal = f"{target}{TIMES}{'' if ours / peer >= target else ' **missed**'}"
    print(
        f"| {case} | {ours:,.0f} | {peer:,.0f} | {ours / peer:.2f}{TIMES} | {goal} "
        f"| {our_cpu:.1f} | {peer_cpu:.1f} |"
    )


def main(server: Server) -> None:
    print(
        "\n| From Python, on Redis | rillgate, calls/s | limits, calls/s | As fast | Target "
        "| rillgate, CPU µs | limits, CPU µs |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for name, algorithm, strategy in [
        ("default algorithm", None, "MovingWindowRateLimiter"),
        ("fixed window", "fixed_window", "FixedWindowRateLimiter"),
    ]:
        for who, target, run, callers in [
            ("one caller", 2, on_threads, 1),
            ("64 threads", 8, on_threads, 64),
            ("64 tasks", 8, on_tasks, 64),
        ]:
            case = f"{name}, {who}"
            if all(word in f"from Python, on Redis, {case}" for word in sys.argv[1:]):
                row(case, target, run, callers, sides(server, algorithm, strategy, run is on_tasks))


with running() as server:
    main(server)
