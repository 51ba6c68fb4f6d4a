use std::{convert::Infallible, io, time::Duration};

use axum::body::Body;
use futures::{StreamExt, TryStreamExt, channel::mpsc, future::ready, stream::BoxStream};
use http::{Response, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use serde_json::json;
use tokio::{sync::watch, time::sleep};
use tokio_util::{
    codec::{FramedRead, LengthDelimitedCodec, LinesCodec},
    io::StreamReader,
};

/// How a [`Link`](super::Link) delivers watch events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Watches {
    /// As they come.
    #[default]
    Prompt,
    /// Not until the mode changes.
    Held,
    /// Each event of this resource after this long, so that its cache falls behind the others.
    Lagging(String, Duration),
    /// One per connection, after which the watch ends and has to be resumed.
    Breaking,
    /// Never. An event ends the watch with 410 Gone instead, so that only lists tell the truth.
    Expiring,
}

#[derive(Default)]
pub(super) struct Controls {
    pub(super) mode: watch::Sender<Watches>,
    pub(super) expiry: watch::Sender<()>,
}

impl Controls {
    pub(super) fn relay(&self, resource: &str, response: Response<kube::client::Body>) -> Response<Body> {
        let mut mode = self.mode.subscribe();
        let mut expiry = self.expiry.subscribe();
        let resource = resource.to_owned();
        let (head, body) = response.into_parts();
        let is_protobuf = head.headers[CONTENT_TYPE].to_str().unwrap().contains("protobuf");
        let mut events = events(body, is_protobuf);
        let (sender, receiver) = mpsc::unbounded::<Vec<u8>>();
        let relay = async move {
            let pass_on = async {
                while let Some(event) = events.next().await {
                    let mode = mode.wait_for(|mode| *mode != Watches::Held).await.ok()?.clone();
                    match &mode {
                        Watches::Expiring => return Some(()),
                        Watches::Lagging(slow, lag) if *slow == resource => sleep(*lag).await,
                        _ => {}
                    }
                    sender
                        .unbounded_send(event)
                        .ok()
                        .filter(|()| mode != Watches::Breaking)?;
                }
                None
            };
            let expired = tokio::select! {
                biased;
                expired = expiry.changed() => expired.ok(),
                expired = pass_on => expired,
            };
            if expired.is_some() {
                let _ = sender.unbounded_send(gone(is_protobuf));
            }
        };
        // Polled as part of the body, so that the upstream watch ends when the client goes.
        let relay = futures::stream::once(relay).filter_map(|()| async { None });
        let body = Body::from_stream(futures::stream::select(receiver, relay).map(Ok::<_, Infallible>));
        Response::from_parts(head, body)
    }
}

/// Each as it was sent, until the first that is cut short.
fn events(body: kube::client::Body, is_protobuf: bool) -> BoxStream<'static, Vec<u8>> {
    let bytes = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    if is_protobuf {
        let frames = FramedRead::new(bytes, LengthDelimitedCodec::new());
        frames
            .scan((), |(), frame| ready(frame.ok().map(|frame| framed(&frame))))
            .boxed()
    } else {
        let lines = FramedRead::new(bytes, LinesCodec::new());
        lines
            .scan((), |(), line| ready(line.ok().map(|line| (line + "\n").into())))
            .boxed()
    }
}

fn framed(event: &[u8]) -> Vec<u8> {
    [&u32::try_from(event.len()).unwrap().to_be_bytes(), event].concat()
}

/// The event that ends a watch with 410 Gone.
fn gone(is_protobuf: bool) -> Vec<u8> {
    if !is_protobuf {
        let status =
            json!({"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410, "message": "too old"});
        return format!("{}\n", json!({"type": "ERROR", "object": status})).into();
    }
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len().try_into().unwrap()], bytes].concat();
    let code = [6 << 3, 0x9a, 0x03];
    let status = [
        field(2, b"Failure"),
        field(3, b"too old"),
        field(4, b"Expired"),
        code.into(),
    ]
    .concat();
    let object = [b"k8s\0".into(), field(1, &field(2, b"Status")), field(2, &status)].concat();
    framed(&[field(1, b"ERROR"), field(2, &field(1, &object))].concat())
}
