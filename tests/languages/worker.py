"""Python's part in shared.test.mjs."""

import sys
from pathlib import Path

from rillgate import Limiter

store, file, rate, tries = sys.argv[1:]
keys = Path(file).read_bytes().decode("utf-8", "surrogatepass").split("\n")[:-1]
limiter = Limiter(rate, store=store, name="façade")
print("ready", flush=True)
sys.stdin.read()

for key in keys:
    print(sum(limiter.try_acquire(key) for _ in range(int(tries))))
