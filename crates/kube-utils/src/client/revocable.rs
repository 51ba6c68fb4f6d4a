//! Keeps a write that has waited for a stream from leaving after its time.
//!
//! When a connection has as many streams as the server allows, hyper holds a request back, and sends it later
//! even if its caller has gone. It asks for the body only then, and without that no write takes effect.

use std::{
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll},
};

use bytes::Bytes;
use http::Request;
use hyper::body::{Body, Frame, SizeHint};
use tower::BoxError;

use crate::lease::Fence;

/// A body that is given out only while its caller waits, and its request's [`Fence`], if it has one, is open.
pub(super) struct Revocable {
    body: kube::client::Body,
    caller: Weak<()>,
    fence: Option<Fence>,
}

impl Revocable {
    /// The caller counts as waiting until it drops the second value.
    pub(super) fn wrap(mut request: Request<kube::client::Body>) -> (Request<Self>, Arc<()>) {
        let waiting = Arc::new(());
        let caller = Arc::downgrade(&waiting);
        let fence = request.extensions_mut().remove();
        (request.map(|body| Self { body, caller, fence }), waiting)
    }
}

impl Body for Revocable {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        // After a pause of the process, the caller may not have noticed yet that the fence has closed.
        if self.caller.strong_count() == 0 || self.fence.as_ref().is_some_and(|fence| !fence.is_open()) {
            return Poll::Ready(Some(Err("the request was withdrawn".into())));
        }
        Pin::new(&mut self.body).poll_frame(context).map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
