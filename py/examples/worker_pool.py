"""Four worker processes share one rate limit, with no server and no manager process."""

import multiprocessing
import os
import time
from functools import partial

from rillgate import Limiter, remove_store


def fetch(limiter: Limiter, page: int) -> int:
    """Stands for a request, and returns the worker that made it."""
    with limiter:
        return os.getpid()


def main() -> None:
    # An application has one fixed namespace, so that its limits outlast a restart.
    store = f"shm://example-pool-{os.urandom(8).hex()}"
    limiter = Limiter("50/s", algorithm="leaky_bucket", store=store, name="fetch")
    try:
        with multiprocessing.get_context("spawn").Pool(4) as pool:
            start = time.monotonic()
            workers = pool.map(partial(fetch, limiter), range(51))
            seconds = time.monotonic() - start
    finally:
        remove_store(store)
    print(f"{len(workers)} pages by {len(set(workers))} workers at {limiter.rate}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
