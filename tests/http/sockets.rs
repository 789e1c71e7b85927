//! A real server on loopback.

use std::future::{IntoFuture, poll_fn};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::pin::Pin;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::any;
use rillgate::Semaphore;
use rillgate::http::RateLimitLayer;

use crate::server::eventually;
use crate::support::*;

/// Serves `app` for as long as `client` runs.
fn serve(app: Router, client: impl FnOnce(SocketAddr) + Send + 'static) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    listener.set_nonblocking(true).unwrap();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let service = app.into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listener, service).into_future());
        tokio::task::spawn_blocking(move || client(address)).await.unwrap();
    });
}

/// Sends a request on a new connection, and reads the head of its response.
fn ask(address: SocketAddr, path: &str, headers: &str) -> (String, BufReader<TcpStream>) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(30 * SECOND)).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\n{headers}\r\n").unwrap();
    let (mut head, mut stream) = (String::new(), BufReader::new(stream));
    while !head.ends_with("\r\n\r\n") {
        assert!(stream.read_line(&mut head).unwrap() > 0, "{head}");
    }
    (head, stream)
}

fn rest(mut stream: impl Read) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn connections_from_one_address_share_its_limit() {
    let limiter = limiter("2/minute");
    serve(guarded(limiter.clone()), |address| {
        let forged = |it| format!("Connection: close\r\nX-Forwarded-For: 192.0.2.{it}\r\n");
        let [(first, ok), _, (third, refusal)] = [1, 2, 3].map(|it| ask(address, "/", &forged(it)));
        assert!(first.contains("\r\nratelimit: \"2/minute\";r=1;t=60\r\n"), "{first}");
        assert!(third.starts_with("HTTP/1.1 429 ") && third.contains("\r\nretry-after: 60\r\n"));
        assert_eq!([ok, refusal].map(rest), ["ok", "Too Many Requests"]);
    });
    assert!(!limiter.key("127.0.0.1").try_acquire());
}

#[test]
fn hanging_up_on_a_stream_frees_its_permit() {
    let semaphore = Semaphore::new(1);
    let app = Router::new().fallback(async || Body::new(Feed::default()));
    serve(app.layer(RateLimitLayer::new(semaphore.clone())), move |address| {
        let (first, stream) = ask(address, "/", "");
        assert!(first.starts_with("HTTP/1.1 200 "), "{first}");
        assert!(ask(address, "/", "").0.starts_with("HTTP/1.1 503 "));
        drop(stream);
        eventually(|| semaphore.available() == 1);
    });
}

#[test]
fn an_upgrade_passes_through_and_holds_no_permit_afterwards() {
    let upgrade = async |request: Request| {
        tokio::spawn(async {
            let mut socket = hyper::upgrade::on(request).await.unwrap();
            poll_fn(|it| hyper::rt::Write::poll_write(Pin::new(&mut socket), it, b"hello\n"))
                .await
                .unwrap();
            std::future::pending::<()>().await;
        });
        (StatusCode::SWITCHING_PROTOCOLS, [("connection", "upgrade"), ("upgrade", "websocket")])
    };
    let app = Router::new().route("/", any(upgrade)).layer(RateLimitLayer::new(Semaphore::new(1)));
    serve(app.layer(layer(policy("2/minute"))), |address| {
        let open = || ask(address, "/", "Connection: upgrade\r\nUpgrade: websocket\r\n");
        for (head, socket) in [open(), open()] {
            assert!(head.starts_with("HTTP/1.1 101 "), "{head}");
            assert_eq!(socket.lines().next().unwrap().unwrap(), "hello");
        }
        assert!(open().0.starts_with("HTTP/1.1 429 "));
    });
}
