//! Apps, mock requests, and bodies that a test feeds by hand.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{ConnectInfo, Path, Request};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{any, get as on_get};
use http_body::Frame;
use rillgate::http::{Policy, PolicyBuilder, RateLimitLayer, Subject};
use rillgate::{Limiter, ManualClock, block_on};
use tower::ServiceExt;

pub const ANN: &str = "192.0.2.1";
pub const BOB: &str = "192.0.2.2";
pub const SECOND: Duration = Duration::from_secs(1);

/// A limiter whose clock stands still.
pub fn limiter(rate: &str) -> Limiter {
    Limiter::builder(rate).clock(&ManualClock::new()).build().unwrap()
}

pub fn policy(rate: &str) -> PolicyBuilder {
    Policy::builder(limiter(rate))
}

pub fn layer(policy: PolicyBuilder) -> RateLimitLayer {
    policy.build().unwrap().into()
}

/// It answers `/status/N` with that status, and anything else with `ok`.
pub fn routes() -> Router {
    let status = async |Path(status): Path<u16>| StatusCode::from_u16(status).unwrap();
    let ok = any(async || "ok");
    let routes = Router::new().route("/status/{status}", on_get(status));
    routes.route("/users/{id}", ok.clone()).route("/posts/{id}", ok.clone()).fallback(ok)
}

pub fn app(policy: PolicyBuilder) -> Router {
    routes().layer(layer(policy))
}

pub fn guarded(subject: impl Into<Subject>) -> Router {
    routes().layer(RateLimitLayer::new(subject))
}

/// A request that is being made.
pub struct Mock(pub Request);

/// A request with no peer, as on a Unix socket.
pub fn anonymous(uri: &str) -> Mock {
    Mock(Request::builder().uri(uri).body(Body::empty()).unwrap())
}

pub fn get(uri: &str) -> Mock {
    anonymous(uri).from(ANN)
}

impl Mock {
    pub fn from(mut self, peer: &str) -> Self {
        let peer = SocketAddr::new(peer.parse().unwrap(), 4711);
        self.0.extensions_mut().insert(ConnectInfo(peer));
        self
    }

    pub fn header(mut self, name: &'static str, value: impl AsRef<[u8]>) -> Self {
        self.0.headers_mut().append(name, value.as_ref().try_into().unwrap());
        self
    }

    pub fn method(mut self, method: &str) -> Self {
        *self.0.method_mut() = method.parse().unwrap();
        self
    }

    pub fn start(self, app: &Router) -> Pin<Box<dyn Future<Output = Response>>> {
        let future = app.clone().oneshot(self.0);
        Box::pin(async { future.await.unwrap() })
    }

    pub fn send(self, app: &Router) -> Response {
        block_on(self.start(app))
    }

    /// The status, once the whole response has been read.
    pub fn status(self, app: &Router) -> u16 {
        let response = self.send(app);
        let status = response.status().as_u16();
        text(response);
        status
    }
}

pub fn statuses<const N: usize>(app: &Router, requests: [Mock; N]) -> [u16; N] {
    requests.map(|request| request.status(app))
}

pub fn text(response: Response) -> String {
    let bytes = block_on(to_bytes(response.into_body(), usize::MAX)).unwrap();
    String::from_utf8(bytes.into()).unwrap()
}

/// A header's lines as one, or nothing.
pub fn header(response: &Response, name: &str) -> String {
    let lines = response.headers().get_all(name).into_iter();
    Vec::from_iter(lines.map(|line| line.to_str().unwrap())).join(", ")
}

/// The names of the headers that a limit wrote, sorted.
pub fn told(response: &Response) -> Vec<&str> {
    let names = response.headers().keys().map(|name| name.as_str());
    let mut names = Vec::from_iter(names.filter(|name| !name.starts_with("content-")));
    names.sort();
    names
}

pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// What a [`Feed`] does when it is next read.
pub enum Step {
    Data(&'static str),
    Trailers,
    End,
    Fail,
    Panic,
}

/// A body of unknown length, which is pending until it is given a step. Clones are the same body.
#[derive(Clone, Default)]
pub struct Feed(Arc<Mutex<VecDeque<Step>>>);

impl Feed {
    pub fn give(&self, step: Step) {
        self.0.lock().unwrap().push_back(step);
    }
}

impl http_body::Body for Feed {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Some(step) = self.0.lock().unwrap().pop_front() else { return Poll::Pending };
        Poll::Ready(match step {
            Step::Data(text) => Some(Ok(Frame::data(text.into()))),
            Step::Trailers => Some(Ok(Frame::trailers(Default::default()))),
            Step::End => None,
            Step::Fail => Some(Err("the stream broke")),
            Step::Panic => panic!("the stream panicked"),
        })
    }
}

/// Reads a response's body once, and says whether there was anything to read.
pub fn read_once(response: &mut Response) -> bool {
    let mut context = Context::from_waker(Waker::noop());
    http_body::Body::poll_frame(Pin::new(response.body_mut()), &mut context).is_ready()
}
