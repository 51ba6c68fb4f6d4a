use std::{convert::Infallible, io, time::Duration};

use axum::body::Body;
use futures::{StreamExt, TryStreamExt, channel::mpsc};
use http_body_util::BodyExt;
use serde_json::json;
use tokio::{sync::watch, time::sleep};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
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
    pub(super) fn relay(&self, resource: &str, events: kube::client::Body) -> Body {
        let mut mode = self.mode.subscribe();
        let mut expiry = self.expiry.subscribe();
        let resource = resource.to_owned();
        let mut lines = FramedRead::new(
            StreamReader::new(events.into_data_stream().map_err(io::Error::other)),
            LinesCodec::new(),
        );
        let (sender, receiver) = mpsc::unbounded::<String>();
        let relay = async move {
            let pass_on = async {
                while let Some(Ok(line)) = lines.next().await {
                    let mode = mode.wait_for(|mode| *mode != Watches::Held).await.ok()?.clone();
                    match &mode {
                        Watches::Expiring => return Some(()),
                        Watches::Lagging(slow, lag) if *slow == resource => sleep(*lag).await,
                        _ => {}
                    }
                    sender
                        .unbounded_send(line + "\n")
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
                let gone = json!({"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410, "message": "too old"});
                let _ = sender.unbounded_send(format!("{{\"type\":\"ERROR\",\"object\":{gone}}}\n"));
            }
        };
        // Polled as part of the body, so that the upstream watch ends when the client goes.
        let relay = futures::stream::once(relay).filter_map(|()| async { None });
        Body::from_stream(futures::stream::select(receiver, relay).map(Ok::<_, Infallible>))
    }
}
