"""Sends prompts to a mock language model as fast as its limits allow, and is never refused.

A reply's size is not known beforehand. So each call books the most that it could use, and gives the
rest back when the reply says what it did use.
"""

import asyncio
import random
import time
from dataclasses import dataclass

from rillgate import Budget

TOKENS_PER_SECOND = 10_000
CONCURRENCY = 4
MAX_REPLY = 400


@dataclass
class Reply:
    text: str
    total_tokens: int


class MockModel:
    """Keeps a provider's books, and raises where a provider would answer 429."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self.start = time.monotonic()
        self.in_flight = self.tokens = 0

    async def complete(self, prompt: str, max_tokens: int) -> Reply:
        used = count_tokens(prompt) + self.random.randint(1, max_tokens)
        self.tokens += used
        allowance = TOKENS_PER_SECOND * (1 + time.monotonic() - self.start)
        if self.in_flight == CONCURRENCY or self.tokens > allowance:
            raise RuntimeError("429 Too Many Requests")
        self.in_flight += 1
        await asyncio.sleep(0.01)
        self.in_flight -= 1
        return Reply(prompt.upper(), used)


def count_tokens(text: str) -> int:
    return len(text.split())


async def ask(model: MockModel, budget: Budget, prompt: str) -> str:
    most = count_tokens(prompt) + MAX_REPLY
    async with budget.acquire_async({"requests": 1, "tokens": most}, timeout=120) as grant:
        reply = await model.complete(prompt, MAX_REPLY)
        grant.settle({"tokens": reply.total_tokens})
    return reply.text


async def main() -> None:
    model = MockModel()
    budget = Budget(
        {"requests": "500/minute", "tokens": f"{TOKENS_PER_SECOND}/s"}, concurrency=CONCURRENCY
    )
    replies = await asyncio.gather(*(ask(model, budget, f"question {n}") for n in range(60)))
    seconds = time.monotonic() - model.start
    print(f"{len(replies)} replies and no 429: {model.tokens} tokens in {seconds:.1f} s")


if __name__ == "__main__":
    asyncio.run(main())
