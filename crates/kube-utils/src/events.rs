//! Kubernetes Events, sent off the hot path.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use kube::api::ObjectMeta;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    ApiError, Backoff, Key, Object, Write, Writer, metrics::Metrics, object::reference, plan::Weight, time::stored,
};

/// Events beyond this backlog are dropped: they must never hold up a pass.
const BACKLOG: usize = 8_192;
/// The gap between Events while objects wait for a pass, so that the API server serves those first.
const PACE_WHEN_BUSY: Duration = Duration::from_millis(100);
const MESSAGE_LIMIT: usize = 1_024;
/// How many sent Events are remembered, so that a repeat raises a count instead of adding another.
const REMEMBERED: usize = 256;
const ATTEMPTS: u32 = 3;
/// How long to stop trying in a namespace where the role does not allow Events.
const FORBIDDEN_PAUSE: Duration = Duration::from_mins(1);
/// For a warning that still stands, and whose Event was not taken.
const RESEND: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_mins(5));

/// Reports to users through Events in the core group. Get one from
/// [`Runtime::events`](crate::Runtime::events).
///
/// No call waits or fails. Events are best effort, so nothing may depend on one.
#[derive(Clone)]
pub struct Events {
    component: Arc<str>,
    event_queue: Arc<EventQueue>,
}

/// The queue that all of a runtime's [`Events`] share.
pub(crate) struct EventQueue {
    writer: Writer,
    metrics: Arc<Metrics>,
    sender: mpsc::Sender<Queued>,
    /// By uid and topic, the warnings that have been reported and still hold.
    standing: Mutex<HashMap<String, HashMap<&'static str, Warnings>>>,
}

/// Reasons and messages.
type Warnings = BTreeSet<(&'static str, String)>;

struct Queued {
    component: Arc<str>,
    subject: ObjectReference,
    type_: &'static str,
    reason: &'static str,
    message: String,
    at: Timestamp,
    /// Under which it stands, if it is a standing warning.
    topic: Option<&'static str>,
    failures: u32,
}

impl Events {
    pub(crate) fn new(component: &str, event_queue: Arc<EventQueue>) -> Self {
        Self {
            component: component.into(),
            event_queue,
        }
    }

    /// Reports that something ordinary happened to `object`.
    pub fn normal<K: Object>(&self, object: &K, reason: &'static str, message: impl Into<String>) {
        self.queue(reference::<K>(object.meta()), "Normal", reason, message.into(), None);
    }

    /// Reports that something bad happened to `object`.
    pub fn warning<K: Object>(&self, object: &K, reason: &'static str, message: impl Into<String>) {
        self.queue(reference::<K>(object.meta()), "Warning", reason, message.into(), None);
    }

    /// States which warnings of this `reason` hold for `object` now: often an `Option`.
    ///
    /// Call it in every pass. A warning is sent when it appears, and again only after it has been
    /// absent or the process has restarted. If the API server does not take it, it is retried while it stands.
    pub fn standing<K: Object>(&self, object: &K, reason: &'static str, messages: impl IntoIterator<Item = String>) {
        let warnings = messages.into_iter().map(|message| (reason, message));
        self.standing_on(&reference::<K>(object.meta()), reason, warnings.collect());
    }

    pub(crate) fn standing_on(&self, subject: &ObjectReference, topic: &'static str, mut warnings: Warnings) {
        let uid = subject.uid.clone().unwrap_or_default();
        let mut standing = self.event_queue.standing.lock();
        let mut topics = standing.remove(&uid).unwrap_or_default();
        let reported = topics.remove(topic).unwrap_or_default();
        // What did not fit in the queue is not remembered, so that the next pass tries again.
        warnings.retain(|warning @ (reason, message)| {
            reported.contains(warning) || self.queue(subject.clone(), "Warning", reason, message.clone(), Some(topic))
        });
        topics.extend((!warnings.is_empty()).then_some((topic, warnings)));
        standing.extend((!topics.is_empty()).then_some((uid, topics)));
    }

    fn queue(
        &self,
        subject: ObjectReference,
        type_: &'static str,
        reason: &'static str,
        mut message: String,
        topic: Option<&'static str>,
    ) -> bool {
        let EventQueue {
            writer,
            sender,
            metrics,
            ..
        } = &*self.event_queue;
        if writer.is_dry_run() {
            if type_ == "Warning" {
                let key = Key::scoped(
                    subject.namespace.as_deref(),
                    subject.name.as_deref().unwrap_or_default(),
                );
                let kind = subject.kind.as_deref().unwrap_or_default();
                writer.remark(Weight::Problem, kind, &key, &format!("{reason}: {message}"));
            }
            return true;
        }
        // A standing one is found again by its whole message.
        if topic.is_none() {
            message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
        }
        let queued = Queued {
            component: Arc::clone(&self.component),
            subject,
            type_,
            reason,
            message,
            at: Timestamp::now(),
            topic,
            failures: 0,
        };
        sender
            .try_send(queued)
            .inspect_err(|_| metrics.events.with_label_values(&["dropped"]).inc())
            .is_ok()
    }
}

impl EventQueue {
    pub(crate) fn new(writer: Writer, metrics: Arc<Metrics>) -> (Arc<Self>, EventSender) {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        let event_queue = Arc::new(Self {
            writer,
            metrics,
            sender,
            standing: Mutex::default(),
        });
        let events = EventSender {
            event_queue: Arc::clone(&event_queue),
            receiver,
            sent: HashMap::new(),
            paused: HashMap::new(),
            unsent: BTreeMap::new(),
            warned: false,
        };
        (event_queue, events)
    }

    fn still_stands(&self, queued: &Queued) -> bool {
        let standing = self.standing.lock();
        let warnings = queued
            .subject
            .uid
            .as_ref()
            .and_then(|uid| standing.get(uid)?.get(queued.topic?));
        warnings.is_some_and(|warnings| warnings.contains(&(queued.reason, queued.message.clone())))
    }

    pub(crate) fn forget(&self, uid: &str) {
        self.standing.lock().remove(uid);
    }
}

/// Takes Events from the queue to the API server, one at a time.
pub(crate) struct EventSender {
    event_queue: Arc<EventQueue>,
    receiver: mpsc::Receiver<Queued>,
    sent: HashMap<(Option<String>, &'static str, String), Event>,
    /// By namespace, when Events were last forbidden there.
    paused: HashMap<Option<String>, Instant>,
    /// Standing warnings, by when each is to be tried again.
    unsent: BTreeMap<(Instant, Timestamp), Queued>,
    warned: bool,
}

impl EventSender {
    /// Another leader may have seen a warning end meanwhile, so what still stands is sent again.
    pub(crate) fn begin_term(&mut self) {
        self.unsent.clear();
        self.event_queue.standing.lock().clear();
    }

    /// Delivers until `finish` has completed and the queue is empty.
    pub(crate) async fn run(&mut self, is_busy: impl Fn() -> bool, finish: impl Future<Output = ()>) {
        let mut finish = std::pin::pin!(finish);
        loop {
            let mut queued = tokio::select! {
                biased;
                Some(queued) = self.receiver.recv() => queued,
                () = &mut finish => return,
                Some(queued) = next_due(&mut self.unsent) => queued,
            };
            if queued.failures > 0 && !self.event_queue.still_stands(&queued) {
                continue;
            }
            let result = self.deliver(&queued).await;
            self.event_queue.metrics.events.with_label_values(&[result]).inc();
            if result != "sent" && queued.topic.is_some() && self.unsent.len() < BACKLOG {
                queued.failures += 1;
                let due = Instant::now() + RESEND.after(queued.failures);
                self.unsent.insert((due, queued.at), queued);
            }
            if is_busy() {
                sleep(PACE_WHEN_BUSY).await;
            }
        }
    }

    async fn deliver(&mut self, queued: &Queued) -> &'static str {
        self.paused.retain(|_, since| since.elapsed() < FORBIDDEN_PAUSE);
        if self.paused.contains_key(&queued.subject.namespace) {
            return "forbidden";
        }
        let mut failures = 0;
        loop {
            match self.send(queued).await {
                // The name is fixed, so a conflict means that an earlier attempt has landed.
                Ok(()) => return "sent",
                Err(error) if error.is_conflict() => return "sent",
                Err(error) if error.is_unauthorized() => {
                    if !std::mem::replace(&mut self.warned, true) {
                        tracing::warn!(error = error.to_string(), "cannot write events; going without");
                    }
                    self.paused.insert(queued.subject.namespace.clone(), Instant::now());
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

    async fn send(&mut self, queued: &Queued) -> Result<(), ApiError> {
        let writer = &self.event_queue.writer;
        let identity = (queued.subject.uid.clone(), queued.reason, queued.message.clone());
        let repeated = match self.sent.remove(&identity) {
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
            None => writer.send(Write::<Event>::create(queued.event())).await?,
        };
        if self.sent.len() == REMEMBERED {
            self.sent.clear();
        }
        self.sent.insert(identity, event);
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
    fn event(&self) -> Event {
        let name = self.subject.name.as_deref().unwrap_or_default();
        // A name holds 253 characters, and each dotted part must end in a letter or digit.
        let name = name[..name.floor_char_boundary(230)].trim_end_matches(['-', '.']);
        Event {
            metadata: ObjectMeta {
                name: Some(format!("{name}.{:x}", self.at.as_nanosecond())),
                // Where the API server wants the Events of cluster-scoped objects.
                namespace: Some(self.subject.namespace.as_deref().unwrap_or("default").to_owned()),
                ..ObjectMeta::default()
            },
            involved_object: self.subject.clone(),
            type_: Some(self.type_.to_owned()),
            reason: Some(self.reason.to_owned()),
            message: Some(self.message[..self.message.floor_char_boundary(MESSAGE_LIMIT)].to_owned()),
            source: Some(EventSource {
                component: Some(self.component.to_string()),
                host: None,
            }),
            reporting_component: Some(self.component.to_string()),
            first_timestamp: Some(stored(self.at)),
            last_timestamp: Some(stored(self.at)),
            count: Some(1),
            ..Event::default()
        }
    }
}
