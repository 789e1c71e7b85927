//! URLs and passwords. Every password here has the word "secret" in it, to be looked for.

use std::io::{Read, Write};

use rillgate::shown_store;

use crate::fleet::sentinel;
use crate::proxy::listen;
use crate::server::{PATIENT, Server};
use crate::support::*;

fn url(login: &str, port: u16, path: &str) -> String {
    format!("redis://{login}127.0.0.1:{port}{path}?{PATIENT}")
}

#[test]
fn a_password_may_be_escaped_or_pasted_as_it_is() {
    let server = Server::start("redis", &["--requirepass", "secret@:/?#&=100%"]);
    let logins = [
        ":secret@:/?#&=100%@",
        ":secret%40%3A%2F%3F%23%26%3D100%25@",
        "default:secret@:/?#&=100%@",
    ];
    let stores = logins.map(|login| url(login, server.port, ""));
    assert_eq!(stores.each_ref().map(|it| admitted(limiter(it, "5/hour").cost(1), 2)), [2, 2, 1]);
    assert_eq!(shown_store(&stores[2]), url("default:***@", server.port, ""));

    assert!(mistake(&url(":wrong-secret@", server.port, "")).contains("WRONGPASS"));
    assert!(mistake(&url("", server.port, "")).contains("NOAUTH"));
}

#[test]
fn a_user_needs_only_a_few_commands_and_the_keys_under_the_prefix() {
    for product in ["redis", "valkey"] {
        let rights = "+ping +evalsha +script|load +time +mget +set +pttl";
        let text = format!("user default off\nuser app on >secret ~rillgate:* {rights}\n");
        let server = Server::configured(product, &text, &[]);
        let store = url("app:secret@", server.port, "");
        assert_eq!(admitted(limiter(&store, "2/hour").cost(1), 3), 2);
        assert!(mistake(&format!("{store}&prefix=other")).contains("permission"));
        mistake(&url("nobody:secret@", server.port, ""));
    }
}

#[test]
fn a_database_is_apart_and_one_that_is_not_there_is_a_mistake() {
    let server = Server::redis();
    for path in ["", "/3"] {
        assert_eq!(admitted(limiter(&url("", server.port, path), "1/hour").cost(1), 2), 1);
    }
    assert!(mistake(&url("", server.port, "/99")).contains("database"));
    assert!(mistake(&server.url().replace("redis:", "redis+cluster:")).contains("not a cluster"));
    mistake(&server.url().replace("redis:", "redis+sentinel:").replace('?', "/main?"));
    mistake(&url(":needless-secret@", server.port, ""));
}

#[test]
fn a_sentinel_has_a_password_of_its_own() {
    let master = Server::start("redis", &["--requirepass", "secret-1"]);
    let sentinel = sentinel(&master, "sentinel auth-pass main secret-1\nrequirepass secret-2\n");
    let store = |password, name, its| {
        format!(
            "redis+sentinel://:{password}@127.0.0.1:{}/{name}/2?{PATIENT}&sentinel_password={its}",
            sentinel.port
        )
    };
    assert_eq!(admitted(limiter(&store("secret-1", "main", "secret-2"), "2/hour").cost(1), 3), 2);
    mistake(&store("secret-2", "main", "secret-2"));
    mistake(&store("secret-1", "main", "secret-1"));
    assert!(mistake(&store("secret-1", "mian", "secret-2")).contains("no such master"));
    mistake(&url(":secret-2@", sentinel.port, ""));
}

#[test]
fn a_server_that_is_not_redis_is_a_mistake_even_if_it_repeats_the_password() {
    type Answer = fn(&[u8]) -> Vec<u8>;

    let answers: [Answer; 4] = [
        |_| b"HTTP/1.1 400 Bad Request\r\n\r\n".into(),
        |_| b"+OK\r\n".into(),
        |request| request.into(),
        |request| format!("-ERR unknown command {:?}\r\n", String::from_utf8_lossy(request)).into(),
    ];
    for answer in answers {
        let port = listen(move |mut client| {
            let mut buffer = [0; 1024];
            while let Ok(len @ 1..) = client.read(&mut buffer) {
                let _ = client.write_all(&answer(&buffer[..len]));
            }
        });
        mistake(&url("", port, ""));
        mistake(&url(":secret@", port, ""));
    }
}

#[test]
fn a_malformed_url_is_refused_at_construction_and_never_quoted() {
    let cases = [
        ("redis://", "bad host"),
        ("redis://:secret@", "bad host"),
        ("redis://user:secret", "bad host"),
        ("redis://:secret@host:0", "bad host"),
        ("redis://:secret@host:65536", "bad host"),
        ("redis://:secret@[::1", "bad host"),
        ("redis://secret@host", "no password"),
        ("redis://:secret@a,b", "several hosts"),
        ("redis://host/secret", "bad database"),
        ("redis://host/0/1", "bad database"),
        ("redis+secret://host", "unknown scheme"),
        ("redis+sentinel://:secret@host", "no master"),
        ("redis://host?password=secret", "unknown option"),
        ("redis://host:1?password=a@secret", "%40"),
        ("redis+sentinel://host/main?sentinel_password=a@secret", "%40"),
        ("redis://host?timeout=5", "bad timeout"),
        ("redis://host?timeout=0s", "bad timeout"),
        ("redis://host?lease=1ms", "bad lease"),
        ("redis://host?prefix={secret}", "bad prefix"),
        ("redis://host?ca=ca.pem", "no TLS"),
        ("rediss://host?key=secret&cert=secret", "cannot be read"),
        ("reddis://:secret@host", "redis://HOST"),
        ("redis:secret@host", "redis://HOST"),
    ];
    for (store, problem) in cases {
        let error = strict(store, "1/s").build().expect_err(store);
        assert!(
            error.to_string().contains(problem) && !error.is_store_unavailable(),
            "{store}: {error}"
        );
        assert!(
            !format!("{error:?} {}", shown_store(store)).contains("secret"),
            "{store}: {error}"
        );
    }
}
