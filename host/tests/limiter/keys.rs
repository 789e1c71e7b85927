//! Which values are the same key.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use rillgate::{Algorithm, AsKey};

use crate::support::*;

fn is_one_key(first: impl AsKey, second: impl AsKey) -> bool {
    let (limiter, _) = manual("1/minute", Algorithm::SlidingWindow);
    assert!(limiter.key(first).try_acquire());
    !limiter.key(second).try_acquire()
}

fn address(text: &str) -> IpAddr {
    text.parse().unwrap()
}

#[test]
fn text_is_its_utf8_bytes_in_any_container() {
    let (string, vector) = (String::from("é"), vec![0xc3, 0xa9]);
    assert!(is_one_key("é", b"\xc3\xa9"));
    assert!(is_one_key(&string, &vector));
    assert!(is_one_key(string.as_str(), vector.as_slice()));
}

#[test]
fn text_is_not_normalised() {
    for other in ["É", "e\u{301}", "é ", "é\0", "\0é"] {
        assert!(!is_one_key("é", other), "{other:?}");
    }
}

#[test]
fn keys_of_zeros_differ_by_length_alone() {
    let (limiter, _) = manual("1/minute", Algorithm::SlidingWindow);
    assert!((0..=600).all(|length| limiter.key(&[0; 600][..length]).try_acquire()));
}

#[test]
fn every_part_of_a_long_key_counts() {
    let key = vec![b'k'; 1 << 20];
    for index in [0, key.len() / 2, key.len() - 1] {
        let mut other = key.clone();
        other[index] ^= 1;
        assert!(!is_one_key(&key, &other));
    }
    assert!(is_one_key(&key, &key.clone()));
}

#[test]
fn an_integer_is_its_decimal_text() {
    assert!(is_one_key(7u8, "7") && is_one_key(7i128, 7usize) && is_one_key(0, "0"));
    assert!(is_one_key(u64::MAX, "18446744073709551615"));
    assert!(is_one_key(i128::MIN, "-170141183460469231731687303715884105728"));
    assert!(!is_one_key(-1i8, 255u8) && !is_one_key(7, "07") && !is_one_key(7u8, &[7u8]));
}

#[test]
fn an_ipv4_address_is_its_text() {
    for octet in 0..=255 {
        let address = Ipv4Addr::new(octet, 255 - octet, octet, octet);
        assert!(is_one_key(address, address.to_string().as_str()), "{address}");
    }
    assert!(is_one_key(Ipv4Addr::BROADCAST, "255.255.255.255"));
}

#[test]
fn an_ipv6_address_is_its_shortest_text() {
    assert!(is_one_key(address("2001:0DB8:0:0:0:0:0:1"), "2001:db8::1"));
    assert!(is_one_key(Ipv6Addr::from_bits(u128::MAX), "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"));
    assert!(!is_one_key(address("2001:db8::1"), address("2001:db8::2")));
}

#[test]
fn a_mapped_address_is_its_ipv4_address() {
    assert!(is_one_key(address("::ffff:c000:201"), address("192.0.2.1")));
    assert!(is_one_key(address("::ffff:192.0.2.1"), "192.0.2.1"));
    assert!(!is_one_key(address("::ffff:192.0.2.2"), address("192.0.2.1")));
}

#[test]
fn the_empty_key_and_no_key_are_two_keys() {
    for algorithm in Algorithm::ALL {
        let (limiter, _) = manual("1/minute", algorithm);
        let calls = [limiter.cost(1), limiter.key(""), limiter.key(b""), limiter.key(0)];
        assert_eq!(calls.map(|call| admitted(call, 2)), [1, 1, 0, 1], "{algorithm}");
    }
}

#[test]
fn a_key_and_a_cost_may_be_given_in_either_order() {
    let (limiter, _) = manual("10/minute", Algorithm::SlidingWindow);
    assert_eq!(limiter.key("a").cost(3).decide().remaining(), 7);
    assert_eq!(limiter.cost(3).key("a").decide().remaining(), 4);
}
