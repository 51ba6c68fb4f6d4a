//! Kubernetes Events, sent off the hot path.

mod sender;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use parking_lot::Mutex;
use tokio::sync::mpsc;

pub(crate) use self::sender::EventSender;
use crate::{Key, Object, Writer, metrics::Metrics, object::reference, plan::Weight};

/// Events beyond this backlog are dropped: they must never hold up a pass.
const BACKLOG: usize = 8_192;
/// Room beyond that for Warnings alone, so that a cold start's ordinary Events push out none.
const WARNING_ROOM: usize = 1_024;
const MESSAGE_LIMIT: usize = 1_024;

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
        let is_queued = (type_ == "Warning" || sender.capacity() > WARNING_ROOM) && sender.try_send(queued).is_ok();
        if !is_queued {
            metrics.events.with_label_values(&["dropped"]).inc();
        }
        is_queued
    }
}

impl EventQueue {
    pub(crate) fn new(writer: Writer, metrics: Arc<Metrics>) -> (Arc<Self>, EventSender) {
        let (sender, receiver) = mpsc::channel(BACKLOG + WARNING_ROOM);
        let event_queue = Arc::new(Self {
            writer,
            metrics,
            sender,
            standing: Mutex::default(),
        });
        let events = EventSender::new(Arc::clone(&event_queue), receiver);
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
