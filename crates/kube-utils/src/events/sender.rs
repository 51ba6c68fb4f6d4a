//! Takes Events from the queue to the API server.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Once},
    time::Duration,
};

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::{Resource, api::ObjectMeta};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{BACKLOG, EventQueue, MESSAGE_LIMIT, Queued};
use crate::{ApiError, Backoff, Write, time::stored};

/// The gap between Events while objects wait for a pass, so that the API server serves those first.
const PACE_WHEN_BUSY: Duration = Duration::from_millis(100);
/// A long queue is sent this many at a time, which takes a fraction of the CPU. Otherwise they go in order.
const BATCH: usize = 32;
const LONG_QUEUE: usize = 4 * BATCH;
/// How many sent Events are remembered, so that a repeat raises a count instead of adding another.
const REMEMBERED: usize = 256;
const ATTEMPTS: u32 = 3;
/// How long to stop trying in a namespace where the role does not allow Events.
const FORBIDDEN_PAUSE: Duration = Duration::from_mins(1);
/// For a warning that still stands, and whose Event was not taken.
const RESEND: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_mins(5));

/// The subject's uid, the reason and the message.
type Identity = (Option<String>, &'static str, String);

pub(crate) struct EventSender {
    event_queue: Arc<EventQueue>,
    receiver: mpsc::Receiver<Queued>,
    sent: Mutex<HashMap<Identity, Sent>>,
    /// By namespace, when Events were last forbidden there.
    paused: Mutex<HashMap<Option<String>, Instant>>,
    /// Standing warnings, by when each is to be tried again.
    unsent: BTreeMap<(Instant, Timestamp), Queued>,
    forbidden_warning: Once,
}

/// As much of an Event as its repeat needs.
#[derive(Clone, Deserialize, Resource, Serialize)]
#[resource(inherit = Event)]
struct Sent {
    metadata: ObjectMeta,
    count: Option<i32>,
}

impl EventSender {
    pub(super) fn new(event_queue: Arc<EventQueue>, receiver: mpsc::Receiver<Queued>) -> Self {
        Self {
            event_queue,
            receiver,
            sent: Mutex::default(),
            paused: Mutex::default(),
            unsent: BTreeMap::new(),
            forbidden_warning: Once::new(),
        }
    }

    /// Another leader may have seen a warning end meanwhile, so what still stands is sent again.
    pub(crate) fn begin_term(&mut self) {
        self.unsent.clear();
        self.event_queue.standing.lock().clear();
    }

    /// Delivers until `finish` has completed and the queue is empty.
    pub(crate) async fn run(&mut self, is_busy: impl Fn() -> bool, finish: impl Future<Output = ()>) {
        let mut finish = std::pin::pin!(finish);
        loop {
            let mut batch = vec![tokio::select! {
                biased;
                Some(queued) = self.receiver.recv() => queued,
                () = &mut finish => return,
                Some(queued) = next_due(&mut self.unsent) => queued,
            }];
            if self.receiver.len() >= LONG_QUEUE && !is_busy() {
                self.receiver.recv_many(&mut batch, BATCH - 1).await;
            }
            batch.retain(|queued| queued.failures == 0 || self.event_queue.still_stands(queued));
            let results = join_all(batch.iter().map(|queued| self.deliver(queued))).await;
            batch
                .into_iter()
                .zip(results)
                .for_each(|(queued, result)| self.conclude(queued, result));
            if is_busy() {
                sleep(PACE_WHEN_BUSY).await;
            }
        }
    }

    fn conclude(&mut self, mut queued: Queued, result: &str) {
        self.event_queue.metrics.events.with_label_values(&[result]).inc();
        if result != "sent" && queued.topic.is_some() && self.unsent.len() < BACKLOG {
            queued.failures += 1;
            let due = Instant::now() + RESEND.after(queued.failures);
            self.unsent.insert((due, queued.at), queued);
        }
    }

    fn is_paused(&self, queued: &Queued) -> bool {
        let mut paused = self.paused.lock();
        paused.retain(|_, since| since.elapsed() < FORBIDDEN_PAUSE);
        paused.contains_key(&queued.subject.namespace)
    }

    async fn deliver(&self, queued: &Queued) -> &'static str {
        if self.is_paused(queued) {
            return "forbidden";
        }
        let mut failures = 0;
        loop {
            match self.send(queued).await {
                // The name is fixed, so a conflict means that an earlier attempt has landed.
                Ok(()) => return "sent",
                Err(error) if error.is_conflict() => return "sent",
                Err(error) if error.is_unauthorized() => {
                    self.forbidden_warning.call_once(|| {
                        tracing::warn!(error = error.to_string(), "cannot write events; going without");
                    });
                    self.paused
                        .lock()
                        .insert(queued.subject.namespace.clone(), Instant::now());
                    return "forbidden";
                }
                Err(error) if failures + 1 == ATTEMPTS || error.code().is_some_and(|code| code < 500) => {
                    // A terminating namespace takes none, and needs none.
                    if queued.failures == 0 && !error.is_namespace_terminating() {
                        tracing::warn!(
                            reason = queued.reason,
                            error = error.to_string(),
                            "cannot write an event"
                        );
                    }
                    return if error.is_forbidden() { "forbidden" } else { "failed" };
                }
                Err(_) => failures += 1,
            }
            sleep(Backoff::default().after(failures)).await;
        }
    }

    async fn send(&self, queued: &Queued) -> Result<(), ApiError> {
        let writer = &self.event_queue.writer;
        let identity = (queued.subject.uid.clone(), queued.reason, queued.message.clone());
        let earlier = self.sent.lock().remove(&identity);
        let repeated = match earlier {
            Some(earlier) => {
                let count = earlier.count.unwrap_or(1).saturating_add(1);
                let patch = json!({"count": count, "lastTimestamp": stored(queued.at)});
                // If this fails, the earlier Event has most likely expired.
                writer.send(Write::patch(&earlier, patch).any_version()).await.ok()
            }
            None => None,
        };
        let event = match repeated {
            Some(event) => event,
            None => writer.send(Write::create(queued.event())).await?,
        };
        let mut sent = self.sent.lock();
        if sent.len() == REMEMBERED {
            sent.clear();
        }
        sent.insert(identity, event);
        Ok(())
    }
}

/// `None` at once if there is none.
async fn next_due(unsent: &mut BTreeMap<(Instant, Timestamp), Queued>) -> Option<Queued> {
    let first = unsent.first_entry()?;
    sleep_until(first.key().0).await;
    Some(first.remove())
}

impl Queued {
    fn event(&self) -> Value {
        let name = self.subject.name.as_deref().unwrap_or_default();
        // A name holds 253 characters, and each dotted part must end in a letter or digit.
        let name = name[..name.floor_char_boundary(230)].trim_end_matches(['-', '.']);
        // That is where the API server wants the Events of cluster-scoped objects.
        let namespace = self.subject.namespace.as_deref().unwrap_or("default");
        json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("{name}.{:x}", self.at.as_nanosecond()), "namespace": namespace},
            "involvedObject": self.subject,
            "type": self.type_,
            "reason": self.reason,
            "message": self.message[..self.message.floor_char_boundary(MESSAGE_LIMIT)],
            "source": {"component": self.component},
            "reportingComponent": self.component,
            "firstTimestamp": stored(self.at),
            "lastTimestamp": stored(self.at),
            "count": 1,
        })
    }
}
