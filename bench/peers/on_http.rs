//! Times what the tower layer adds to a request, beside what tower_governor's adds.

use std::convert::Infallible;
use std::future::ready;
use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use axum::routing::get;
use rillgate::Algorithm;
use rillgate::http::{Headers, Policy, RateLimitLayer};
use tower::{Layer, Service, service_fn};
use tower_governor::GovernorLayer;
use tower_governor::governor::GovernorConfigBuilder;

use crate::timing::{Report, Round, one_thread};
use crate::workload::Load;

const PEERS: u32 = 1000;

/// Whether a request from the peer with this number gets a 200.
#[inline(never)]
fn is_served<R>(app: &mut impl Service<Request, Response = Response<R>>, peer: u32) -> bool {
    let mut request = Request::new(Body::empty());
    let address = Ipv4Addr::from_bits(peer.wrapping_mul(0x9e37_79b9));
    request.extensions_mut().insert(ConnectInfo(SocketAddr::from((address, 4711))));
    let mut context = Context::from_waker(Waker::noop());
    assert!(app.poll_ready(&mut context).is_ready());
    let response = pin!(app.call(black_box(request))).poll(&mut context);
    matches!(black_box(&response), Poll::Ready(Ok(it)) if it.status() == 200)
}

fn requests<R>(mut app: impl Service<Request, Response = Response<R>> + 'static) -> Round<'static> {
    let mut peer = 0;
    one_thread(true, move || {
        peer = (peer + 1) % PEERS;
        is_served(&mut app, peer)
    })
}

/// How much longer each side takes than the app alone.
fn added(sides: [Round<'static>; 2], alone: impl Fn() -> Round<'static>) -> [Round<'static>; 2] {
    sides.map(|mut side| -> Round<'_> {
        let mut alone = alone();
        Box::new(move || side() - alone())
    })
}

fn ours(headers: Headers) -> RateLimitLayer {
    let limiter = Load::Admitted.builder(Algorithm::TokenBucket).build().expect("a valid rate");
    Policy::builder(limiter).headers(headers).build().expect("the options are valid").into()
}

pub fn run(report: &Report) {
    let quota = || {
        let (mut builder, quota) = (GovernorConfigBuilder::default(), Load::Admitted.quota());
        builder.period(quota.replenish_interval()).burst_size(quota.burst_size().get());
        builder
    };
    let silent = || GovernorLayer::new(quota().finish().expect("a valid quota"));
    let telling = || GovernorLayer::new(quota().use_headers().finish().expect("a valid quota"));
    let bare = service_fn(|_: Request| ready(Ok::<_, Infallible>(Response::new(Body::empty()))));
    let router = || Router::new().route("/", get(async || ())).with_state(());

    report.table(&[
        "Added to a request",
        "rillgate, ns",
        "tower_governor, ns",
        "As fast",
        "Target",
    ]);
    let styles =
        [(Headers::None, "no"), (Headers::XRateLimit, "X-RateLimit"), (Headers::Ietf, "IETF")];
    for (style, name) in styles {
        report.faster(&format!("tower service, {name} headers"), 2.0, || {
            let peer = match style {
                Headers::None => requests(silent().layer(bare)),
                _ => requests(telling().layer(bare)),
            };
            added([requests(ours(style).layer(bare)), peer], || requests(bare))
        });
    }
    // Here each side also pays for the boxes and clones that axum makes for any layer.
    for (style, name) in styles {
        report.faster(&format!("axum router, {name} headers"), 2.0, || {
            let peer = match style {
                Headers::None => router().layer(silent()),
                _ => router().layer(telling()),
            };
            added([router().layer(ours(style)), peer].map(requests), || requests(router()))
        });
    }
}
