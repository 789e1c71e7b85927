//! A response on its way out: it gets its headers, and what its request holds ends with its body.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use ::http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use smallvec::SmallVec;
use tower_service::Service;

use crate::http::{Answer, Policy, Stay};

const FIELD: HeaderName = HeaderName::from_static("ratelimit");
const POLICY_FIELD: HeaderName = HeaderName::from_static("ratelimit-policy");

pub fn add_headers(policy: &Policy, answer: &Answer, headers: &mut HeaderMap) {
    let headers = std::cell::RefCell::new(headers);
    let present =
        |name| headers.borrow().get(name).map(|it| SmallVec::<[u8; 24]>::from(it.as_bytes()));
    policy.write_headers(answer, present, |name, value| {
        let (mut headers, Ok(value)) = (headers.borrow_mut(), HeaderValue::from_bytes(value))
        else {
            return;
        };
        match name {
            "ratelimit" => _ = headers.append(FIELD, value),
            "ratelimit-policy" => _ = headers.append(POLICY_FIELD, value),
            _ => _ = headers.insert(name, value),
        }
    });
}

pin_project! {
    #[project = StageProjection]
    enum Stage<S, B> where S: Service<Request<B>> {
        Deciding { future: Pin<Box<dyn Future<Output = ResponseFuture<S, B>> + Send>> },
        Serving { #[pin] future: S::Future, decided: Option<(Policy, Answer)> },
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

    pub(super) fn serving(future: S::Future, decided: Option<(Policy, Answer)>) -> Self {
        Self { stage: Stage::Serving { future, decided } }
    }

    pub(super) fn ready(response: Response<Bytes>) -> Self {
        Self { stage: Stage::Ready { response: Some(response) } }
    }
}

impl<S: Service<Request<B>, Response = Response<R>>, B, R: Body> Future for ResponseFuture<S, B> {
    type Output = Result<Response<ResponseBody<R>>, S::Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (result, decided) = match self.as_mut().project().stage.project() {
            StageProjection::Deciding { future } => {
                let next = ready!(future.as_mut().poll(context));
                self.set(next);
                return self.poll(context);
            }
            StageProjection::Ready { response } => {
                let response = response.take().expect("a future is not polled after its end");
                return Poll::Ready(Ok(response.map(|text| ResponseBody {
                    inner: None,
                    text,
                    stay: None,
                })));
            }
            StageProjection::Serving { future, decided } => (ready!(future.poll(context)), decided),
        };
        let mut stay = decided.as_mut().and_then(|(_, answer)| answer.take_stay());
        let mut response = result.inspect_err(|_| stay.take().into_iter().for_each(Stay::fail))?;
        decided
            .as_ref()
            .inspect(|(policy, answer)| add_headers(policy, answer, response.headers_mut()));
        stay.iter_mut().for_each(|stay| stay.respond(response.status().as_u16()));
        stay.take_if(|_| response.body().is_end_stream()).into_iter().for_each(Stay::finish);
        Poll::Ready(Ok(response.map(|body| ResponseBody {
            inner: Some(body),
            text: Bytes::new(),
            stay,
        })))
    }
}

impl<S: Service<Request<B>>, B> fmt::Debug for ResponseFuture<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}

pin_project! {
    /// The app's body, or that of a refusal.
    #[derive(Debug)]
    pub struct ResponseBody<R> {
        #[pin]
        inner: Option<R>,
        text: Bytes,
        stay: Option<Stay>,
    }
}

impl<R: Body<Data = Bytes>> Body for ResponseBody<R> {
    type Data = Bytes;
    type Error = R::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, R::Error>>> {
        let this = self.project();
        let Some(mut inner) = this.inner.as_pin_mut() else {
            let text = Some(std::mem::take(this.text)).filter(|text| !text.is_empty());
            return Poll::Ready(text.map(|text| Ok(Frame::data(text))));
        };
        let frame = ready!(inner.as_mut().poll_frame(context));
        match &frame {
            Some(Ok(_)) if !inner.is_end_stream() => {}
            Some(Err(_)) => this.stay.take().into_iter().for_each(Stay::fail),
            _ => this.stay.take().into_iter().for_each(Stay::finish),
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.as_ref().map_or(self.text.is_empty(), Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.as_ref().map_or(SizeHint::with_exact(self.text.len() as u64), Body::size_hint)
    }
}
