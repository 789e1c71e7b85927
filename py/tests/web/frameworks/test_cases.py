"""What limiters commonly get wrong, in each framework."""

import asyncio
import threading

import apps
import pytest
from visitors import call_asgi

from support import PATIENCE, together

FORWARDED = "X-Forwarded-For"


@pytest.fixture(params=apps.WAYS)
def site(request, clock):
    def make(*rates, **options):
        options = {"store": "memory", "clock": clock, **options}
        return apps.WAYS[request.param]([(rate, options) for rate in rates])

    return make


def test_retry_after_is_rounded_up(site, clock):
    it = site("1/2s", algorithm="token_bucket", burst=1)
    assert it.get().status == 200
    for time, wait in (0.3, "2"), (1.9, "1"):
        clock.set(time)
        reply = it.get()
        assert (reply.status, reply["retry-after"]) == (429, wait)


def test_a_forged_header_is_not_believed(site):
    forged = "203.0.113.1", "203.0.113.2", "203.0.113.3"
    for options in {}, {"trusted_proxies": "10.0.0.0/8"}:
        assert site("1/minute", **options).with_header(FORWARDED, *forged) == [200, 429, 429]


def test_behind_proxies_the_client_is_the_rightmost_untrusted_entry(site):
    it = site("1/minute", trusted_proxies="10.0.0.0/8")
    chains = "203.0.113.1, 192.0.2.1:1, 10.0.0.2", "203.0.113.2, 192.0.2.1:2", "192.0.2.2"
    assert it.with_header(FORWARDED, *chains, peer="10.0.0.1") == [200, 429, 200]


def test_a_mapped_address_and_a_network_of_56_bits_are_each_one_client(site):
    it = site("1/minute")
    mapped = "::ffff:192.0.2.1", "::ffff:c000:201", "192.0.2.1", "::ffff:192.0.2.2"
    assert it.from_peers(*mapped) == [200, 429, 429, 200]
    assert it.from_peers("2001:db8::1", "2001:db8:0:ff::2", "2001:db8:0:100::1") == [200, 429, 200]


def test_of_a_hundred_parallel_guesses_five_are_checked(site, monkeypatch):
    arrived, everyone = [], threading.Event()

    def arrive(what):
        arrived.append(what)
        if len(arrived) == 100:
            everyone.set()

    # No password is found wrong until every guess has been admitted or refused.
    monkeypatch.setattr(apps, "on_login", [lambda: (arrive("checked"), everyone.wait(PATIENCE))])
    it = site("5/minute", count_only=401, on_limit=lambda *_: arrive("refused"))
    assert it.statuses(*["/"] * 6) == [200] * 6

    async def guess():
        return await asyncio.gather(*(call_asgi(it.app, "/login") for _ in range(100)))

    replies = asyncio.run(guess()) if it.is_asgi else together(100, lambda _: it.get("/login"))
    assert sorted(reply.status for reply in replies) == [401] * 5 + [429] * 95
    assert arrived.count("checked") == 5
    assert it.get().status == 429


def test_a_route_is_one_limit_for_all_its_paths_and_clients(site):
    it = site("1/minute", key="route")
    assert it.statuses("/api/v1/users/1", "/api/v1/posts/1", "/api/v2/users/1", "/") == [200] * 4
    others = "/api/v1/users/2", "/api/v1/posts/2", "/api/v2/users/2", "/"
    assert it.statuses(*others, peer="192.0.2.2") == [429] * 4
    assert it.statuses("/api/v1/users/3", peer="192.0.2.3", method="HEAD") == [429]


def test_two_limiters_both_apply_and_both_show(site, clock):
    it = site("1/second", "3/minute", algorithm="sliding_log")
    first, second = it.get(), it.get()
    clock.advance(1)
    assert [first.status, second.status, *it.statuses("/")] == [200, 429, 200]
    clock.advance(1)
    assert it.get()["retry-after"] == "58"
    for reply, left in (first, 2), (second, 1):
        assert set(reply["ratelimit"].split(", ")) == {
            '"1/second";r=0;t=1',
            f'"3/minute";r={left};t=60',
        }
        assert set(reply["ratelimit-policy"].split(", ")) == {
            '"1/second";q=1;w=1',
            '"3/minute";q=3;w=60',
        }
