//! A response's body, with whose end ends what its request holds.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use ::http::{Response, StatusCode, header};
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

use crate::http::Stay;

/// A stay, and how many bytes are still to be sent.
///
/// A server drops a body as soon as it has all that it will send, which must not look like a client
/// that has gone.
#[derive(Debug)]
pub(super) struct Sending(Stay, u64);

impl Sending {
    /// Tells `stay` that a response has begun, and keeps it if any of that is still to come.
    pub fn begin(
        mut stay: Stay,
        response: &Response<impl Body>,
        is_head: bool,
    ) -> Option<Box<Self>> {
        let status = response.status();
        stay.respond(status.as_u16());
        let is_bare = is_head
            || response.body().is_end_stream()
            || status.is_informational()
            || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        let stated = response.headers().get(header::CONTENT_LENGTH);
        let length = stated.and_then(|it| it.to_str().ok()?.parse().ok());
        let length = length.or(response.body().size_hint().exact()).unwrap_or(u64::MAX);
        if is_bare || length == 0 || !stay.lasts() {
            stay.finish();
            return None;
        }
        Some(Box::new(Self(stay, length)))
    }
}

pin_project! {
    #[project = SourceProjection]
    #[derive(Debug)]
    enum Source<R> {
        App { #[pin] body: R, sending: Option<Box<Sending>> },
        Text { text: Box<Bytes> },
    }
}

pin_project! {
    /// The app's body, or that of a refusal.
    #[derive(Debug)]
    pub struct ResponseBody<R> {
        #[pin]
        source: Source<R>,
    }
}

impl<R> ResponseBody<R> {
    pub(super) fn of_app(body: R, sending: Option<Box<Sending>>) -> Self {
        Self { source: Source::App { body, sending } }
    }

    pub(super) fn of_text(text: Bytes) -> Self {
        Self { source: Source::Text { text: Box::new(text) } }
    }
}

impl<R: Body<Data = Bytes>> Body for ResponseBody<R> {
    type Data = Bytes;
    type Error = R::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, R::Error>>> {
        let (mut body, kept) = match self.project().source.project() {
            SourceProjection::App { body, sending } => (body, sending),
            SourceProjection::Text { text } => {
                let text = Some(mem::take(&mut **text)).filter(|text| !text.is_empty());
                return Poll::Ready(text.map(|text| Ok(Frame::data(text))));
            }
        };
        // On the stack it is dropped by a panic, even one that is caught further out.
        let Some(mut sending) = kept.take() else { return body.poll_frame(context) };
        let polled = body.as_mut().poll_frame(context);
        match &polled {
            Poll::Pending => *kept = Some(sending),
            Poll::Ready(Some(Err(_))) => sending.0.fail(),
            Poll::Ready(Some(Ok(frame)))
                if let Some(data) = frame.data_ref()
                    && (data.len() as u64) < sending.1
                    && !body.is_end_stream() =>
            {
                sending.1 -= data.len() as u64;
                *kept = Some(sending);
            }
            Poll::Ready(_) => sending.0.finish(),
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::App { body, .. } => body.is_end_stream(),
            Source::Text { text } => text.is_empty(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::App { body, .. } => body.size_hint(),
            Source::Text { text } => SizeHint::with_exact(text.len() as u64),
        }
    }
}
