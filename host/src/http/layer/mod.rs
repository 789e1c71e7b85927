//! The tower layer.

mod response;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem};

use ::http::request::Parts;
use ::http::{HeaderValue, Response, StatusCode, header};
use bytes::Bytes;
pub use response::{ResponseBody, ResponseFuture};
use tower_layer::Layer;
use tower_service::Service;

use super::{Answer, Policy, Request, Subject, Visit};
use crate::StoreError;

const NO_ADDRESS: &str = "rillgate has no address for this client: serve the app with \
    into_make_service_with_connect_info::<SocketAddr>(), or put a SocketAddr in each request's extensions";

impl Request for Parts {
    fn peer(&self) -> Option<IpAddr> {
        #[cfg(feature = "axum")]
        if let Some(info) = self.extensions.get::<axum::extract::ConnectInfo<SocketAddr>>() {
            return Some(info.ip());
        }
        self.extensions.get().map(SocketAddr::ip)
    }

    fn header(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.headers.get_all(name).into_iter().map(HeaderValue::as_bytes)
    }

    fn path(&self) -> &[u8] {
        // A nested router shows its layers only the rest of the path.
        #[cfg(feature = "axum")]
        if let Some(uri) = self.extensions.get::<axum::extract::OriginalUri>() {
            return uri.path().as_bytes();
        }
        self.uri.path().as_bytes()
    }

    fn query(&self) -> &[u8] {
        self.uri.query().unwrap_or_default().as_bytes()
    }

    fn route(&self) -> Option<&[u8]> {
        cfg_select! {
            feature = "axum" => { self.extensions.get::<axum::extract::MatchedPath>().map(|it| it.as_str().as_bytes()) }
            _ => { None }
        }
    }
}

type Hook<T> = Option<Arc<dyn Fn(&Parts) -> T + Send + Sync>>;

type Refuse = Arc<dyn Fn(&Parts, &Answer) -> Response<Bytes> + Send + Sync>;

#[derive(Clone)]
struct Setup {
    policy: Policy,
    key: Hook<Option<String>>,
    cost: Hook<u64>,
    tier: Hook<Option<String>>,
    exempt: Hook<bool>,
    refuse: Option<Refuse>,
}

/// Guards a tower service, such as an axum router, with a [`Policy`].
///
/// The client's address comes from axum's `ConnectInfo<SocketAddr>` with the feature `axum`, or from a
/// `SocketAddr` in the request's extensions. If a key needs one and there is none, the response is a
/// 500 that says so. An error of the store is a 503 that has the [`StoreError`] in its extensions.
#[derive(Clone)]
#[must_use]
pub struct RateLimitLayer(Arc<Setup>);

impl From<Policy> for RateLimitLayer {
    fn from(policy: Policy) -> Self {
        Self(Arc::new(Setup {
            policy,
            key: None,
            cost: None,
            tier: None,
            exempt: None,
            refuse: None,
        }))
    }
}

impl RateLimitLayer {
    /// A layer for a limiter, a semaphore or a breaker, with default options. For others, make a
    /// [`Policy`] and convert that.
    pub fn new(subject: impl Into<Subject>) -> Self {
        Policy::builder(subject).build().expect("the default options are valid").into()
    }

    fn with(mut self, change: impl FnOnce(&mut Setup)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Finds each request's key. One that has none goes by its address.
    pub fn key(self, key: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        self.with(|it| it.key = Some(Arc::new(key)))
    }

    /// Finds each request's cost.
    pub fn cost(self, cost: impl Fn(&Parts) -> u64 + Send + Sync + 'static) -> Self {
        self.with(|it| it.cost = Some(Arc::new(cost)))
    }

    /// Finds the name of each request's [tier](super::PolicyBuilder::tier).
    pub fn tier(self, tier: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        self.with(|it| it.tier = Some(Arc::new(tier)))
    }

    /// Says which requests are never limited, beside those that the policy names.
    pub fn exempt(self, exempt: impl Fn(&Parts) -> bool + Send + Sync + 'static) -> Self {
        self.with(|it| it.exempt = Some(Arc::new(exempt)))
    }

    /// Makes each refusal's response, to which the headers are then added. A status of 200, which a
    /// new response has, becomes the refusal's own.
    pub fn refuse_with(
        self,
        refuse: impl Fn(&Parts, &Answer) -> Response<Bytes> + Send + Sync + 'static,
    ) -> Self {
        self.with(|it| it.refuse = Some(Arc::new(refuse)))
    }
}

impl fmt::Debug for RateLimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RateLimitLayer").field(&self.0.policy).finish()
    }
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimit<S>;

    fn layer(&self, inner: S) -> RateLimit<S> {
        RateLimit { inner, layer: self.clone() }
    }
}

fn plain(status: StatusCode, text: &'static str) -> Response<Bytes> {
    let mut response = Response::new(Bytes::from_static(text.as_bytes()));
    *response.status_mut() = status;
    let kind = HeaderValue::from_static("text/plain; charset=utf-8");
    response.headers_mut().insert(header::CONTENT_TYPE, kind);
    response
}

impl Setup {
    /// `None` means that the request is exempt.
    #[inline]
    fn visit(&self, parts: &Parts) -> Option<Visit> {
        if self.policy.is_exempt(parts) || self.exempt.as_ref().is_some_and(|exempt| exempt(parts))
        {
            return None;
        }
        let mut visit = match &self.key {
            None => self.policy.visit(parts),
            Some(key) => self.policy.visit_as(parts, key(parts).as_ref().map(String::as_bytes)),
        };
        self.cost.as_ref().inspect(|cost| visit.set_cost(cost(parts)));
        self.tier
            .as_ref()
            .and_then(|tier| tier(parts))
            .inspect(|name| visit.set_tier(&self.policy, name));
        Some(visit)
    }

    /// Passes a request on, or refuses it.
    #[inline]
    fn serve<S: Service<::http::Request<B>>, B>(
        &self,
        inner: &mut S,
        (parts, body): (Parts, B),
        decided: Result<Answer, StoreError>,
    ) -> ResponseFuture<S, B> {
        let answer = match decided {
            Ok(answer) => answer,
            Err(error) => {
                let mut response = plain(StatusCode::SERVICE_UNAVAILABLE, "Service Unavailable");
                response.extensions_mut().insert(error);
                return ResponseFuture::ready(response);
            }
        };
        let Some(status) = answer.refusal().and_then(|it| StatusCode::from_u16(it).ok()) else {
            let future = inner.call(::http::Request::from_parts(parts, body));
            return ResponseFuture::serving(future, Some((self.policy.clone(), answer)));
        };
        let custom = self.refuse.as_ref().map(|refuse| refuse(&parts, &answer));
        let mut response = custom.unwrap_or_else(|| plain(status, answer.reason()));
        if response.status() == StatusCode::OK {
            *response.status_mut() = status;
        }
        response::add_headers(&self.policy, &answer, response.headers_mut());
        ResponseFuture::ready(response)
    }
}

/// A service behind a [`RateLimitLayer`].
#[derive(Clone, Debug)]
pub struct RateLimit<S> {
    inner: S,
    layer: RateLimitLayer,
}

impl<S, B, R> Service<::http::Request<B>> for RateLimit<S>
where
    S: Service<::http::Request<B>, Response = Response<R>> + Clone + Send + 'static,
    B: Send + 'static,
    R: http_body::Body,
{
    type Response = Response<ResponseBody<R>>;
    type Error = S::Error;
    type Future = ResponseFuture<S, B>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: ::http::Request<B>) -> Self::Future {
        let (setup, (parts, body)) = (&self.layer.0, request.into_parts());
        let Some(visit) = setup.visit(&parts) else {
            return ResponseFuture::serving(
                self.inner.call(::http::Request::from_parts(parts, body)),
                None,
            );
        };
        if visit.lacks_address() && !setup.policy.resolver().trusts_unix {
            return ResponseFuture::ready(plain(StatusCode::INTERNAL_SERVER_ERROR, NO_ADDRESS));
        }
        if !setup.policy.is_remote() {
            return setup.serve(&mut self.inner, (parts, body), setup.policy.decide(&visit));
        }
        // The service that was found ready goes with the request.
        let (setup, fresh) = (setup.clone(), self.inner.clone());
        let mut inner = mem::replace(&mut self.inner, fresh);
        #[allow(clippy::async_yields_async, reason = "the service's future need not be Send")]
        ResponseFuture::deciding(async move {
            let decided = setup.policy.decide_async(&visit).await;
            setup.serve(&mut inner, (parts, body), decided)
        })
    }
}
