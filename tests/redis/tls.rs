//! TLS, with certificates that are made for each test.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::proxy::Proxy;
use crate::server::{PATIENT, Server, free_port};
use crate::support::*;

/// A server that has TLS on a second port, and the files `NAME.pem` and `NAME.key`.
struct Secured {
    server: Server,
    port: u16,
    folder: TempDir,
}

impl Secured {
    /// `address` is the one that the server's certificate is for.
    fn start(product: &'static str, address: &str, asks_clients: &str) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let openssl =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/servers/redis/bin/openssl");
        let authority = "-addext basicConstraints=critical,CA:TRUE".to_owned();
        let signed =
            |by| format!("-CA {by}.pem -CAkey {by}.key -addext subjectAltName=IP:{address}");
        std::fs::write(folder.path().join("empty"), "").unwrap();
        for (name, more) in [
            ("ca", authority.clone()),
            ("other", authority),
            ("server", signed("ca")),
            ("client", signed("ca")),
            ("stranger", signed("other")),
        ] {
            let words = format!(
                "req -config empty -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
            );
            let output = Command::new(&openssl)
                .current_dir(&folder)
                .args(words.split(' '))
                .output()
                .unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let at = folder.path().display();
        let text = format!(
            "tls-port {port}\ntls-cert-file {at}/server.pem\ntls-key-file {at}/server.key\n\
             tls-ca-cert-file {at}/ca.pem\ntls-auth-clients {asks_clients}\nrequirepass secret\n"
        );
        Self { server: Server::configured(product, &text, &[]), port, folder }
    }

    /// In `options`, `~` is the folder.
    fn url(&self, options: &str) -> String {
        let options = options.replace('~', self.folder.path().to_str().unwrap());
        format!("rediss://:secret@127.0.0.1:{}?{PATIENT}&{options}", self.port)
    }
}

#[test]
fn a_private_authority_is_trusted_only_when_it_is_named() {
    for product in ["redis", "valkey"] {
        let secured = Secured::start(product, "127.0.0.1", "no");
        assert_eq!(admitted(limiter(&secured.url("ca=~/ca.pem"), "2/hour").cost(1), 3), 2);
        assert!(mistake(&secured.url("ca=~/other.pem")).contains("certificate"));
        assert!(mistake(&secured.url("")).contains("certificate"));
    }
}

#[test]
fn a_certificate_for_another_address_is_a_mistake() {
    let secured = Secured::start("redis", "127.0.0.2", "no");
    assert!(mistake(&secured.url("ca=~/ca.pem")).contains("certificate"));
}

#[test]
fn a_client_certificate_must_be_there_and_from_the_right_authority() {
    let secured = Secured::start("redis", "127.0.0.1", "yes");
    let store = secured.url("ca=~/ca.pem&cert=~/client.pem&key=~/client.key");
    assert_eq!(admitted(limiter(&store, "2/hour").cost(1), 3), 2);
    mistake(&secured.url("ca=~/ca.pem"));
    mistake(&secured.url("ca=~/ca.pem&cert=~/stranger.pem&key=~/stranger.key"));
    mistake(&secured.url("ca=~/ca.pem&cert=~/client.pem&key=~/stranger.key"));
    for options in ["cert=~/client.pem", "cert=~/client.pem&key=~/client.pem"] {
        assert!(strict(&secured.url(options), "1/s").build().is_err(), "{options}");
    }
}

#[test]
fn tls_to_a_plain_port_and_the_reverse_are_mistakes() {
    let secured = Secured::start("redis", "127.0.0.1", "no");
    let to_plain = format!("rediss://:secret@127.0.0.1:{}?{PATIENT}", secured.server.port);
    assert!(mistake(&to_plain).contains("write redis://"));
    assert!(mistake(&secured.url("").replace("rediss:", "redis:")).contains("write rediss://"));
}

#[test]
fn a_dead_connection_does_not_end_a_program_that_dies_of_sigpipe() {
    alone(|| {
        let mut secured = Secured::start("redis", "127.0.0.1", "no");
        secured.port = Proxy::to_port(secured.port).port;
        let limiter = limiter(&secured.url("ca=~/ca.pem"), "1000/hour");
        // SAFETY: it touches no memory.
        #[allow(unsafe_code)]
        unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL)
        };
        assert!(admits(limiter.cost(1)));
        secured.server.restart();
        assert!(admits(limiter.cost(1)));
    });
}
