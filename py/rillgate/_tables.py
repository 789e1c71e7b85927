"""The tables of a storage for `limits`: one for each period, and for a moving window each rate.

`limits` names no period when it reads, clears or resets, and a table may be one that only another
process has used. So each is written in a shared list before its first use. The list is a tally too:
`length` hands out places, and an entry counts once its period, which is written last, is there.
"""

from __future__ import annotations

from typing import Any

from ._native import Limiter
from ._native_http import Tally

# The longest period, in seconds.
LONGEST = 10 * 365 * 86_400

# A period in milliseconds, and the limit of a moving window or else zero.
Entry = tuple[int, int]


class Tables:
    def __init__(self, name: str, **options: Any) -> None:
        self.name, self.options = name, options
        self.list = Tally(LONGEST, name=name, **{**options, "max_keys": None})
        self.entries: dict[int, Entry] = {}
        self.counts: dict[float, Tally] = {}
        self.logs: dict[tuple[float, int], Limiter] = {}

    def tally(self, seconds: float) -> Tally:
        if (tally := self.counts.get(seconds)) is None:
            period = _milliseconds(seconds)
            tally = Tally(period / 1000, name=f"{self.name}:{period}", **self.options)
            self._announce((period, 0))
            self.counts[seconds] = tally
        return tally

    def log(self, seconds: float, limit: int) -> Limiter:
        if (log := self.logs.get((seconds, limit))) is None:
            period = _milliseconds(seconds)
            rate = f"{limit}/{period}ms"
            log = Limiter(rate, algorithm="sliding_log", name=f"{self.name}:{rate}", **self.options)
            self._announce((period, limit))
            self.logs[seconds, limit] = log
        return log

    def tallies(self) -> list[Tally]:
        return [self.tally(period / 1000) for period, limit in self._listed() if not limit]

    def all(self) -> list[Tally | Limiter]:
        logs = [self.log(period / 1000, limit) for period, limit in self._listed() if limit]
        return [*self.tallies(), *logs]

    def _listed(self) -> list[Entry]:
        length, _ = self.list.get("length")
        if length != len(self.entries):
            for place in range(1, length + 1):
                if place not in self.entries and (period := self.list.get(f"period {place}")[0]):
                    self.entries[place] = period, self.list.get(f"limit {place}")[0]
        return list(self.entries.values())

    def _announce(self, entry: Entry) -> None:
        """Two who announce the same at once list it twice, which does no harm."""
        if entry not in self._listed():
            place = self.list.add("length", 1)
            self.list.add(f"limit {place}", entry[1])
            self.list.add(f"period {place}", entry[0])


def _milliseconds(seconds: float) -> int:
    return round(min(seconds, LONGEST) * 1000)
