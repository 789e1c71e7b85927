//! Who a request is from.

use axum::Router;
use axum::extract::connect_info::MockConnectInfo;
use rillgate::http::{ClientResolver, Policy, parse_address};

use crate::support::*;

const PROXY: &str = "10.0.0.1";
const FORWARDED_FOR: &str = "x-forwarded-for";

fn trusting(proxies: &str) -> ClientResolver {
    ClientResolver::new().trust(proxies).unwrap()
}

/// The client, given a peer that may be empty.
fn client(resolver: &ClientResolver, peer: &str, lines: &[&str]) -> String {
    let client = resolver.resolve(peer.parse().ok(), || lines.iter().map(|it| it.as_bytes()));
    client.map(|it| it.to_string()).unwrap_or_default()
}

fn behind(resolver: ClientResolver) -> Router {
    app(policy("1/minute").resolver(resolver))
}

#[test]
fn an_untrusted_peer_is_one_client_whatever_it_forwards() {
    for app in [app(policy("1/minute")), behind(trusting("10.0.0.0/8"))] {
        let forged = ["198.51.100.1", "198.51.100.2", "10.0.0.3"];
        assert_eq!(
            statuses(&app, forged.map(|it| get("/").header(FORWARDED_FOR, it))),
            [200, 429, 429]
        );
        assert_eq!(get("/").from(BOB).status(&app), 200);
    }
}

#[test]
fn behind_trusted_proxies_the_key_is_the_rightmost_untrusted_entry_without_its_port() {
    let limiter = limiter("1/minute");
    let app = app(Policy::builder(limiter.clone()).resolver(trusting("10.0.0.0/8")));
    let lists =
        ["203.0.113.7, 192.0.2.1:50000, 10.0.0.2", "192.0.2.1:50001", "192.0.2.1, 192.0.2.2"];
    let requests = lists.map(|list| get("/").from(PROXY).header(FORWARDED_FOR, list));
    assert_eq!(statuses(&app, requests), [200, 429, 200]);
    let left = [ANN, BOB, "203.0.113.7", PROXY].map(|key| limiter.key(key).peek().remaining());
    assert_eq!(left, [0, 0, 1, 1]);
}

#[test]
fn a_list_is_followed_through_trusted_networks() {
    let resolver = trusting("10.0.0.0/8, loopback 2001:db8:ff::/48,198.51.100.9");
    let cases: [(&str, &[&str], &str); 11] = [
        (PROXY, &[], PROXY),
        (PROXY, &["", " , "], PROXY),
        (PROXY, &["203.0.113.7", "192.0.2.1,, 10.9.9.9", "127.0.0.1"], ANN),
        (PROXY, &["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
        (PROXY, &["192.0.2.1, unknown, 10.0.0.2"], "10.0.0.2"),
        (PROXY, &["[2001:db8:1:2ff::1]:443, 2001:db8:ff::1"], "2001:db8:1:200::/56"),
        ("::ffff:10.0.0.1", &["192.0.2.1, ::ffff:10.0.0.2"], ANN),
        ("::1", &[ANN], ANN),
        ("198.51.100.9", &[ANN], ANN),
        ("198.51.100.10", &[ANN], "198.51.100.10"),
        ("", &[ANN], ""),
    ];
    for (peer, lines, expected) in cases {
        assert_eq!(client(&resolver, peer, lines), expected, "{peer} {lines:?}");
    }
}

#[test]
fn private_means_the_networks_that_are_not_routed() {
    let is_trusted = |peer| client(&trusting("Private"), peer, &[ANN]) == ANN;
    let inside = ["10.1.1.1", "172.31.255.255", "192.168.0.1", "169.254.0.1", "fd00::1", "fe80::1"];
    assert_eq!(inside.map(is_trusted), [true; 6]);
    assert_eq!(["172.32.0.1", "11.0.0.1", "127.0.0.1", "2001:db8::1"].map(is_trusted), [false; 4]);
}

#[test]
fn a_number_of_hops_is_counted_from_the_right() {
    let after = |hops| {
        let resolver = ClientResolver::new().trust_hops(hops);
        client(&resolver, "203.0.113.7", &["192.0.2.3, 192.0.2.2", ANN])
    };
    let expected = ["203.0.113.7", ANN, BOB, "192.0.2.3", "192.0.2.3"];
    assert_eq!([0, 1, 2, 3, u32::MAX].map(after), expected);
}

#[test]
fn a_proxy_on_a_unix_socket_can_be_trusted() {
    let app = behind(trusting("unix"));
    let from = |client| anonymous("/").header(FORWARDED_FOR, client);
    assert_eq!(statuses(&app, [from(ANN), from(BOB), from(ANN)]), [200, 200, 429]);
    assert_eq!(statuses(&app, [anonymous("/"), from("unknown")]), [200, 429]);
}

#[test]
fn a_request_with_no_address_is_told_how_to_serve_the_app() {
    let response = anonymous("/").header(FORWARDED_FOR, ANN).send(&app(policy("1/minute")));
    assert_eq!(response.status(), 500);
    assert!(text(response).contains("into_make_service_with_connect_info"));
}

#[test]
fn the_peer_may_be_a_mock_or_a_bare_socket_address() {
    let (app, peer) = (app(policy("2/minute")), std::net::SocketAddr::from(([192, 0, 2, 1], 9)));
    assert_eq!(anonymous("/").status(&app.clone().layer(MockConnectInfo(peer))), 200);
    assert_eq!(anonymous("/").status(&app.clone().layer(axum::Extension(peer))), 200);
    assert_eq!(get("/").status(&app), 429);
}

#[test]
fn forwarded_is_read_as_its_rfc_has_it() {
    let resolver = trusting("10.0.0.0/8").header("Forwarded").unwrap();
    for (line, expected) in [
        ("for=192.0.2.1", ANN),
        (r#"by=10.0.0.1; FOR="192.0.2.1:_hidden";proto=https"#, ANN),
        (r#"for="[2001:db8::1]:4711""#, "2001:db8::/56"),
        ("for=192.0.2.2, for=192.0.2.1, for=10.0.0.2", ANN),
        (r#"for="192.0.2.2, for=192.0.2.1"#, ANN),
        (r#"for=192.0.2.1;host="a, for=192.0.2.2;for=192.0.2.2""#, ANN),
        (r#"for=192.0.2.1;host="a\", for=192.0.2.2;x=\"""#, PROXY),
        ("for=192.0.2.1;host=a;for=192.0.2.2", PROXY),
        ("for=192.0.2.2, for=_secret", PROXY),
        ("for=192.0.2.2, proto=https", PROXY),
        (ANN, PROXY),
    ] {
        assert_eq!(client(&resolver, PROXY, &[line]), expected, "{line}");
    }
}

#[test]
fn only_the_header_that_is_named_is_believed() {
    let app = behind(trusting(PROXY).header("CF-Connecting-IP").unwrap());
    let from = |real, forged| {
        get("/").from(PROXY).header("cf-connecting-ip", real).header(FORWARDED_FOR, forged)
    };
    assert_eq!(statuses(&app, [from(ANN, ANN), from(ANN, BOB), from(BOB, ANN)]), [200, 429, 200]);
}

#[test]
fn an_ipv4_address_is_one_client_however_it_is_written() {
    let peers =
        ["::ffff:192.0.2.1", "::ffff:c000:201", ANN, "64:ff9b::c000:201", "::ffff:192.0.2.2"];
    let requests = peers.map(|peer| get("/").from(peer));
    assert_eq!(statuses(&app(policy("1/minute")), requests), [200, 429, 429, 429, 200]);
}

#[test]
fn ipv6_addresses_are_grouped_by_their_prefix() {
    let peers = ["2001:db8::1", "2001:db8::2", "2001:db8:0:ff::1", "2001:db8:0:100::1"];
    let with = |resolver| statuses(&behind(resolver), peers.map(|peer| get("/").from(peer)));
    let of = |bits| ClientResolver::new().ipv6_prefix(bits).unwrap();
    assert_eq!(with(ClientResolver::new()), [200, 429, 429, 200]);
    assert_eq!(with(of(48)), [200, 429, 429, 429]);
    assert_eq!(with(of(64)), [200, 429, 200, 200]);
    assert_eq!(with(of(128)), [200; 4]);
}

#[test]
fn the_longest_ipv6_network_is_its_own_text_as_a_key() {
    let (limiter, peer) = (limiter("1/minute"), "2001:1db8:aaaa:bbbb:cccc:dddd:eeee:ffff");
    let resolver = ClientResolver::new().ipv6_prefix(128).unwrap();
    get("/").from(peer).send(&app(Policy::builder(limiter.clone()).resolver(resolver)));
    assert!(!limiter.key(&format!("{peer}/128")).try_acquire());
}

#[test]
fn an_address_is_read_with_or_without_a_port_brackets_or_a_zone() {
    let read = |text: &str| parse_address(text.as_bytes()).map(|it| it.to_string());
    for text in ["fe80::1", "[fe80::1]", " [FE80::1]:80 ", "fe80::1%eth0", "[fe80::1%25eth0]:80"] {
        assert_eq!(read(text).as_deref(), Some("fe80::1"), "{text}");
    }
    for text in
        ["", ":", "[", "[]", "[::1", "[::1]x", "192.0.2", "192.0.2.01", "192.0.2.1:1:2", "é"]
    {
        assert_eq!(read(text), None, "{text}");
    }
}

#[test]
fn nothing_that_a_client_forwards_changes_who_its_proxy_says_it_is() {
    let words =
        ["\"", "\\", ",", ";", " ", "[", "]", ":", "%", "for=", "10.0.0.2", BOB, "::1", "é"];
    for (name, entry) in [(FORWARDED_FOR, ANN), ("forwarded", "for=\"192.0.2.1\";proto=http")] {
        let app = behind(trusting("10.0.0.0/8").header(name).unwrap());
        assert_eq!(get("/").status(&app), 200);
        let mut random = fastrand::Rng::with_seed(1);
        let mut junk = |most| -> Vec<u8> {
            let chosen = (0..most).map(|_| words[random.usize(..words.len())]);
            String::from_iter(chosen).into()
        };
        let huge = [junk(300_000), b"10.0.0.2,".repeat(100_000), vec![0xff; 1 << 20]];
        for junk in (0..2000).map(|index| junk(index % 12)).chain(huge) {
            let line = [&junk, &b", "[..], entry.as_bytes()].concat();
            let appended = get("/").from(PROXY).header(name, line);
            let added = get("/").from(PROXY).header(name, &junk).header(name, entry);
            assert_eq!(statuses(&app, [appended, added]), [429; 2], "{}", junk.escape_ascii());
        }
    }
}

#[test]
fn requests_whose_entries_cannot_be_read_share_the_proxys_limit() {
    let lines = [&b"\xff\xfe"[..], b"unknown", &[b'9'; 1 << 20], b"192.0.2.1, \""];
    let requests = lines.map(|line| get("/").from(PROXY).header(FORWARDED_FOR, line));
    assert_eq!(statuses(&behind(trusting(PROXY)), requests), [200, 429, 429, 429]);
}

#[test]
fn a_client_that_spoils_its_entry_does_not_get_the_proxys_exemption() {
    let resolver = trusting("private").header("forwarded").unwrap();
    let app = app(policy("1/minute").resolver(resolver).exempt("private"));
    let spoiled = || get("/").from(PROXY).header("forwarded", r#"for=192.0.2.1;host="a\\""#);
    assert_eq!(statuses(&app, [spoiled(), spoiled(), get("/").from(PROXY)]), [200, 429, 200]);
}
