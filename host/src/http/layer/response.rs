//! A response on its way out: it gets its headers, and hands what its request holds to its body.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use ::http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use bytes::Bytes;
use http_body::Body;
use pin_project_lite::pin_project;
use smallvec::SmallVec;
use tower_service::Service;

use super::body::{ResponseBody, Sending};
use crate::http::{Answer, Policy, Stay};

/// Adds a header. Its name is checked as this is compiled, if it is one that an admission has.
#[inline(always)]
fn add(headers: &mut HeaderMap, name: &'static str, value: &[u8]) {
    macro_rules! checked {
        ($($known:literal)*) => {
            match name {
                $($known => const { HeaderName::from_static($known) },)*
                _ => HeaderName::from_static(name),
            }
        };
    }
    let is_list = name.starts_with("ratelimit");
    let name = checked!(
        "ratelimit" "ratelimit-policy" "x-ratelimit-limit" "x-ratelimit-remaining" "x-ratelimit-reset"
        "x-ratelimit-replenish-rate" "x-ratelimit-burst-capacity" "x-ratelimit-requested-tokens"
    );
    match HeaderValue::from_bytes(value) {
        Ok(value) if is_list => _ = headers.append(name, value),
        Ok(value) => _ = headers.insert(name, value),
        Err(_) => {}
    }
}

pub fn add_headers(policy: &Policy, answer: &Answer, headers: &mut HeaderMap) {
    let headers = std::cell::RefCell::new(headers);
    let present = |name| {
        let headers = Some(headers.borrow()).filter(|it| !it.is_empty())?;
        headers.get(name).map(|it| SmallVec::<[u8; 24]>::from(it.as_bytes()))
    };
    policy.write_headers(
        answer,
        present,
        #[inline(always)]
        |name, value| add(&mut headers.borrow_mut(), name, value),
    );
}

/// What is still to be done for a request that the app is serving.
pub(super) struct Pending {
    pub policy: Policy,
    pub answer: Answer,
    pub is_head: bool,
}

pin_project! {
    #[project = StageProjection]
    enum Stage<S, B> where S: Service<Request<B>> {
        Deciding { future: Pin<Box<dyn Future<Output = ResponseFuture<S, B>> + Send>> },
        Passing { #[pin] future: S::Future },
        Serving { #[pin] future: S::Future, pending: Pending },
        Ready { response: Option<Response<Bytes>> },
    }
}

pin_project! {
    /// The response of a [`RateLimit`](super::RateLimit).
    pub struct ResponseFuture<S, B> where S: Service<Request<B>> {
        #[pin]
        stage: Stage<S, B>,
    }
}

impl<S: Service<Request<B>>, B> ResponseFuture<S, B> {
    pub(super) fn deciding(future: impl Future<Output = Self> + Send + 'static) -> Self {
        Self { stage: Stage::Deciding { future: Box::pin(future) } }
    }

    pub(super) fn passing(future: S::Future) -> Self {
        Self { stage: Stage::Passing { future } }
    }

    pub(super) fn serving(future: S::Future, pending: Pending) -> Self {
        Self { stage: Stage::Serving { future, pending } }
    }

    pub(super) fn ready(response: Response<Bytes>) -> Self {
        Self { stage: Stage::Ready { response: Some(response) } }
    }
}

impl Pending {
    #[inline]
    fn poll<R: Body, E>(
        &mut self,
        future: Pin<&mut impl Future<Output = Result<Response<R>, E>>>,
        context: &mut Context<'_>,
    ) -> Poll<Result<Response<ResponseBody<R>>, E>> {
        // On the stack it is dropped by a panic, even one that is caught further out.
        let stay = self.answer.take_stay();
        match future.poll(context) {
            Poll::Pending => {
                self.answer.stay = stay;
                Poll::Pending
            }
            Poll::Ready(Err(error)) => {
                stay.into_iter().for_each(Stay::fail);
                Poll::Ready(Err(error))
            }
            Poll::Ready(Ok(mut response)) => {
                add_headers(&self.policy, &self.answer, response.headers_mut());
                let sending = stay.and_then(|stay| Sending::begin(stay, &response, self.is_head));
                Poll::Ready(Ok(response.map(|body| ResponseBody::of_app(body, sending))))
            }
        }
    }
}

impl<S: Service<Request<B>, Response = Response<R>>, B, R: Body> Future for ResponseFuture<S, B> {
    type Output = Result<Response<ResponseBody<R>>, S::Error>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        loop {
            return match self.as_mut().project().stage.project() {
                StageProjection::Deciding { future } => {
                    let next = ready!(future.as_mut().poll(context));
                    self.set(next);
                    continue;
                }
                StageProjection::Passing { future } => future
                    .poll(context)
                    .map_ok(|it| it.map(|body| ResponseBody::of_app(body, None))),
                StageProjection::Serving { future, pending } => pending.poll(future, context),
                StageProjection::Ready { response } => {
                    let response = response.take().expect("a future is not polled after its end");
                    Poll::Ready(Ok(response.map(ResponseBody::of_text)))
                }
            };
        }
    }
}

impl<S: Service<Request<B>>, B> fmt::Debug for ResponseFuture<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
