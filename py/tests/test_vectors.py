"""Replays tests/vectors, whose README gives the format."""

import json
import math
import re
from fractions import Fraction

import pytest

from rillgate import ConfigError, Limiter
from support import ROOT

VECTORS = ROOT / "tests/vectors"
COUNTS, TIMES = {"limit", "remaining"}, {"retry_after", "reset_after", "wait"}
ARGUMENTS = {"do", "at", "key", "cost", "as", "max_wait", "of", "for", "rate", "burst"}
OTHERS = {"times", "every", "numbered", "admitted", "allowed", "part", "tolerance", "error"}
UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1, "s": 1}
UNITS |= {"ms": Fraction("1e-3"), "us": Fraction("1e-6"), "ns": Fraction("1e-9")}


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def cases():
    found = []
    for path in sorted(VECTORS.glob("cases/*.jsonl")):
        for line in lines(path):
            if "case" in line:
                found.append((line["case"], [], []))
            else:
                found[-1][2 if "do" in line else 1].append(line)
    return [
        pytest.param(config, steps, id=f"{name}: {config.get('algorithm', 'default')}")
        for name, configs, steps in found
        for config in configs
    ]


def make(config, **options):
    warmup = {"warmup": float(config["warmup"])} if "warmup" in config else {}
    return Limiter(**config | warmup, **options)


def nanoseconds(time):
    return int(Fraction(time) * 10**9)


def action(limiter, step, named):
    """The step's call, as a function of the key."""
    cost = step.get("cost", 1)
    max_wait = float(step["max_wait"].replace("never", "inf")) if "max_wait" in step else None
    return {
        "try": lambda key: limiter.try_acquire(key, cost),
        "decide": lambda key: limiter.decide(key, cost),
        "peek": lambda key: limiter.peek(key, cost),
        "charge": lambda key: limiter.charge(key, cost),
        "reserve": lambda key: limiter.reserve(key, cost, max_wait),
        "settle": lambda key: named[step["of"]].settle(cost),
        "pause": lambda key: limiter.pause(key, float(step["for"])),
        "pause_all": lambda key: limiter.pause(seconds=float(step["for"])),
        "reset": limiter.reset,
        "clear": lambda key: limiter.clear(),
        "set_rate": lambda key: limiter.set_rate(step["rate"], step.get("burst")),
    }[step["do"]]


def check(step, last):
    if "allowed" in step:
        assert bool(last) == step["allowed"], step
    for field in step.keys() & (COUNTS | TIMES):
        is_of_part = "part" in step and field != "wait"
        found = getattr(last.limits[step["part"]] if is_of_part else last, field)
        if field in COUNTS or step[field] == "never":
            assert found == (math.inf if step[field] == "never" else step[field]), (field, step)
        else:
            slack = Fraction(step.get("tolerance", 0)) + 2 * Fraction(math.ulp(found))
            assert abs(Fraction(found) - Fraction(step[field])) <= slack, (field, step)


@pytest.mark.parametrize("subject", [None, "subject"])
@pytest.mark.parametrize(("config", "steps"), cases())
def test_cases_hold(config, steps, subject, place, clock):
    replay(make(config, clock=clock, **place), steps, subject, clock)


def is_short(config, steps):
    """Redis has no table to fill, and each call is a round trip."""
    return "max_keys" not in config and sum(step.get("times", 1) for step in steps) <= 50


@pytest.mark.parametrize(("config", "steps"), [it for it in cases() if is_short(*it.values)])
def test_short_cases_hold_on_redis(config, steps, redis, clock):
    replay(make(config, clock=clock, on_store_error="raise", **redis), steps, "subject", clock)


def replay(limiter, steps, subject, clock):
    named = {}
    for step in steps:
        assert step.keys() <= ARGUMENTS | COUNTS | TIMES | OTHERS
        act, key = action(limiter, step, named), step.get("key", subject)
        at, every = nanoseconds(step["at"]), nanoseconds(step.get("every", 0))
        if "error" in step:
            clock.set_ns(at)
            with pytest.raises(ConfigError, match=re.escape(step["error"])):
                act(key)
            continue
        admitted, is_numbered = 0, step.get("numbered")
        for repeat in range(step.get("times", 1)):
            clock.set_ns(at + repeat * every)
            last = act(f"{key}{repeat}" if is_numbered else key)
            admitted += bool(last)
        assert admitted == step.get("admitted", admitted), step
        check(step, last)
        named[step.get("as")] = last


@pytest.mark.parametrize("key", [None, "subject"])
@pytest.mark.parametrize("path", sorted(VECTORS.glob("guava/*.jsonl")), ids=lambda path: path.stem)
def test_smooth_limiters_answer_as_guava_did(path, key, place, clock):
    header, *events = lines(path)
    limiter = Limiter(warmup=header.pop("warmup_s", None), **header, clock=clock, **place)
    for event in events:
        clock.set_ns(event["t_us"] * 1000)
        if "set_rate" in event:
            limiter.set_rate(event["set_rate"])
            continue
        decision = limiter.reserve(key, event["cost"], event["max_wait_us"] / 1e6)
        assert decision.allowed == (event["wait_us"] is not None), event
        if decision:
            assert decision.wait * 1e6 == pytest.approx(event["wait_us"], abs=50), event


@pytest.mark.parametrize("line", lines(VECTORS / "rates.jsonl"), ids=lambda line: line["text"])
def test_rate_texts_are_read_or_quoted_with_what_to_write(line):
    if "error" in line:
        with pytest.raises(ConfigError, match=re.escape(line["error"])) as raised:
            Limiter(line["text"])
        assert f'"{line["text"]}"' in str(raised.value)
        return
    shown = Limiter(line["text"], algorithm="token_bucket").rate
    rates = re.findall(rf"([\d.]+)/(\d*)({'|'.join(UNITS)})", shown)
    assert [count for count, _, _ in rates] == line["counts"].split()
    periods = [int(multiple or 1) * UNITS[unit] for _, multiple, unit in rates]
    assert periods == [Fraction(period) for period in line["periods"].split()]


@pytest.mark.parametrize("line", lines(VECTORS / "bad_configurations.jsonl"), ids=str)
def test_bad_configurations_are_refused_with_their_reason(line, place):
    config = {name: value for name, value in line.items() if name != "error"}
    with pytest.raises(ConfigError, match=re.escape(line["error"])):
        make(config, **place)
