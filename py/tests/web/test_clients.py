"""Who a request is from, whatever its headers say."""

import random

import pytest
from visitors import PEER, environ_of, scope_of

from rillgate import ClientResolver

PROXY, FORWARDED = "10.0.0.1", "X-Forwarded-For"


@pytest.mark.parametrize(
    ("options", "peer", "lines", "client"),
    [
        ({}, PEER, ["203.0.113.9"], PEER),
        ({}, "2001:db8:0:1ff::1", [], "2001:db8:0:100::/56"),
        ({"ipv6_prefix": 64}, "2001:db8:0:1ff::1", [], "2001:db8:0:1ff::/64"),
        ({}, None, ["203.0.113.9"], None),
        ({"trusted_proxies": "unix"}, None, ["203.0.113.9"], "203.0.113.9"),
        ({"trusted_proxies": "private"}, PROXY, [], PROXY),
        ({"trusted_proxies": [PROXY, "10.9.0.0/16"]}, PROXY, ["::1", PEER, "10.9.1.1"], PEER),
        ({"trusted_proxies": 2}, PROXY, [f"203.0.113.9, {PEER}:80, 198.51.100.1"], PEER),
        ({"trusted_proxies": 1, "forwarded_header": "Forwarded"}, PROXY, [f"for={PEER}"], PEER),
        ({"trusted_proxies": 1, "forwarded_header": "X-Real-IP"}, PROXY, [PEER], PEER),
    ],
)
def test_the_resolver_and_the_middleware_find_the_client(site, options, peer, lines, client):
    resolver = ClientResolver(**options)
    headers = [(options.get("forwarded_header", FORWARDED), line) for line in lines]
    assert resolver.resolve(peer, *lines) == client
    assert resolver.of_scope(scope_of(peer=peer, headers=headers)) == client
    assert resolver.of_environ(environ_of(peer=peer, headers=headers)) == client
    it = site(**options)
    it.get(peer=peer, headers=headers)
    assert not it.app.limiter.peek(client or "")


def junk():
    choose = random.Random(9)
    fixed = ["", ",", '"', "[", "[::1", "\xff\xfe", "unknown", "1.2.3.4.5", "9" * 100_000]
    noise = ["".join(choose.choices('[]:%",; \\.f\xe9\0', k=30)) for _ in range(20)]
    return [*fixed, "203.0.113.9," * 20_000, *noise]


def test_nothing_that_a_client_writes_before_its_proxys_entry_changes_its_key(site):
    it, values = site(trusted_proxies=PROXY), [f"{it}, {PEER}" for it in junk()]
    assert it.with_header(FORWARDED, *values, peer=PROXY) == [200] + [429] * 29


def test_an_entry_that_is_no_address_leaves_the_proxy_as_the_client(site):
    it, values = site(trusted_proxies=PROXY), [f"{it}x" for it in junk()]
    assert it.with_header(FORWARDED, *values, peer=PROXY) == [200] + [429] * 29
    assert not it.app.limiter.peek(PROXY)


def test_a_key_of_any_bytes_and_any_length_is_limited(site):
    by_header, by_query = site(key="header:X-Key"), site(key="query:key")
    for value in "\xff", "\xff\xff", "\xc3\xa9", "k" * 1_000_000, "k" * 999_999, "%":
        assert by_header.with_header("X-Key", value, value) == [200, 429]
        by_query.get(f"/?key={value}")
        assert by_query.get(f"/?key={value}").status == 429
    assert not by_header.app.limiter.peek("\N{LATIN SMALL LETTER E WITH ACUTE}")
