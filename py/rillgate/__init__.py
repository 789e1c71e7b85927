"""Exact, lock-free rate limits, semaphores, budgets and circuit breakers.

>>> limiter = Limiter("2/minute")  # never more than two in any minute
>>> [limiter.try_acquire("user-7") for _ in range(3)]
[True, True, False]
"""

from ._errors import (
    CircuitOpen,
    ConcurrencyLimited,
    ConfigError,
    CostTooLarge,
    RateLimited,
    Rejected,
    StoreUnavailable,
)
from ._native import (
    Acquiring,
    Attempt,
    Budget,
    Call,
    Circuit,
    CircuitBreaker,
    Decision,
    Grant,
    Limiter,
    ManualClock,
    Permit,
    Permits,
    Semaphore,
    Standing,
    Stats,
    __version__,
    decide_all,
    decide_all_async,
    flush,
    flush_async,
    remove_store,
)

# Importing `_native` makes this module.
from ._native_http import ClientResolver

__all__ = [
    "Acquiring",
    "Attempt",
    "Budget",
    "Call",
    "Circuit",
    "CircuitBreaker",
    "CircuitOpen",
    "ClientResolver",
    "ConcurrencyLimited",
    "ConfigError",
    "CostTooLarge",
    "Decision",
    "Grant",
    "Limiter",
    "ManualClock",
    "Permit",
    "Permits",
    "RateLimited",
    "Rejected",
    "Semaphore",
    "Standing",
    "Stats",
    "StoreUnavailable",
    "__version__",
    "decide_all",
    "decide_all_async",
    "flush",
    "flush_async",
    "remove_store",
]
