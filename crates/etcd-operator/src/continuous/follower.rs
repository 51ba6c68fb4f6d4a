//! The task that watches one cluster, and stores its changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, future::try_join_all};
use jiff::Timestamp;
use kube_utils::{Backoff, Key, Trigger, Writer, time::stored};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    Course, Progress,
    collector::{Collector, Gap},
    stream::Shared,
};
use crate::{
    Cluster,
    api::Point,
    backup::Span,
    etcd::{Batch, Etcd, EtcdError, Target},
    jobs::Jobs,
    transfer::{Store, TransferError},
};

/// How long a change waits for others to share its segment. Stores charge for each object.
const LINGER: Duration = Duration::from_secs(5);
/// How often it looks whether its member is still one to watch.
const TICK: Duration = Duration::from_secs(1);
const RETRY: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(10));
/// A member that is restarted costs a failure or two, which is no news.
const FAILURES_TO_REPORT: u32 = 4;
const LEASES_REMEMBERED: usize = 10_000;
const LOOKUPS_IN_FLIGHT: usize = 32;

pub(super) struct Follower {
    jobs: Jobs,
    writer: Writer,
    trigger: Trigger,
    cluster: Cluster,
    course: Course,
    shared: Arc<Mutex<Shared>>,
    collector: Collector,
    /// A segment that the store has not taken yet.
    unstored: Option<(Span, Bytes)>,
    leases: BTreeMap<i64, i64>,
    failures: u32,
}

impl Follower {
    pub(super) fn new(
        jobs: Jobs,
        writer: Writer,
        trigger: Trigger,
        cluster: Cluster,
        course: Course,
        shared: Arc<Mutex<Shared>>,
    ) -> Self {
        Self {
            jobs,
            writer,
            trigger,
            cluster,
            course,
            shared,
            collector: Collector::after(course.from),
            unstored: None,
            leases: BTreeMap::new(),
            failures: 0,
        }
    }

    pub(super) async fn run(mut self) {
        while self.writer.is_leading() {
            let is_idle = self.unstored.is_none() && self.source().is_none();
            if !is_idle && let Err(error) = Box::pin(self.attempt()).await {
                self.failures = self.failures.saturating_add(1);
                if self.failures >= FAILURES_TO_REPORT {
                    self.publish(|progress| _ = progress.trouble.get_or_insert(error.to_string()));
                }
            }
            sleep(RETRY.after(self.failures.max(1))).await;
        }
    }

    async fn attempt(&mut self) -> Result<(), TransferError> {
        let store = self.jobs.locator.open(&self.cluster).await?;
        if self.shared.lock().progress.since.is_none() {
            self.resume(&store).await?;
        }
        self.flush(&store).await?;
        let Some(source) = self.source() else { return Ok(()) };
        let followed = self.follow(&source, &store).await;
        // The cluster may have just been lost, so nothing waits.
        if self.unstored.is_none() {
            self.flush(&store).await?;
        }
        followed
    }

    /// Goes on where the last leader has stopped.
    async fn resume(&mut self, store: &Store) -> Result<(), TransferError> {
        let Course { cluster_id, from } = self.course;
        let end = store.chain(&store.folder.log(), cluster_id, from).await?.pop();
        self.collector = Collector::after(end.map_or(from, |span| span.last));
        self.publish(|progress| {
            progress.since = Some(from);
            progress.stored = end.map(point);
        });
        Ok(())
    }

    /// Returns when it is time for a new watch.
    async fn follow(&mut self, source: &Target, store: &Store) -> Result<(), TransferError> {
        let member = self.jobs.dialer.dial(source).await?;
        let present = member.health().await?.revision;
        let mut batches = member.watch(self.collector.rewind(present)).await?;
        let mut flush_at = None;
        while self.writer.is_leading() && self.may_watch(source) {
            let tick = Instant::now() + TICK;
            match timeout_at(flush_at.unwrap_or(tick).min(tick), batches.next()).await {
                Ok(Some(batch)) => {
                    if self.take(batch?, &*member).await? == Err(Gap) {
                        return self.skip_to_the_present(&*member, store).await;
                    }
                }
                Ok(None) => return Err(EtcdError::Unreachable("the watch has ended".to_owned()).into()),
                Err(_) if self.collector.is_empty() => self.is_current_as_of(self.jobs.clock.now()),
                Err(_) => {}
            }
            if !self.collector.is_empty() {
                let due = *flush_at.get_or_insert(Instant::now() + LINGER);
                if self.collector.is_full() || Instant::now() >= due {
                    self.flush(store).await?;
                    flush_at = None;
                }
            }
        }
        Ok(())
    }

    async fn take(&mut self, batch: Batch, member: &dyn Etcd) -> Result<Result<(), Gap>, EtcdError> {
        if batch.cluster_id != self.course.cluster_id {
            return Err(EtcdError::Refused("the member belongs to another cluster".to_owned()));
        }
        let now = self.jobs.clock.now();
        self.shared.lock().progress.is_pending |= !batch.events.is_empty();
        // If the member has just gone, its last changes matter more than their leases.
        let looked_up = self.look_up_leases(&batch, member).await;
        let taken = self.collector.take(batch, &self.leases, now);
        looked_up.map(|()| taken)
    }

    async fn look_up_leases(&mut self, batch: &Batch, member: &dyn Etcd) -> Result<(), EtcdError> {
        if self.leases.len() > LEASES_REMEMBERED {
            self.leases.clear();
        }
        let used: BTreeSet<i64> = batch.events.iter().map(|event| event.kv.lease).collect();
        let new: Vec<i64> = (used.into_iter())
            .filter(|lease| *lease != 0 && !self.leases.contains_key(lease))
            .collect();
        for some in new.chunks(LOOKUPS_IN_FLIGHT) {
            let lengths = try_join_all(some.iter().map(|lease| member.lease_length(*lease))).await?;
            let lengths = lengths.into_iter().map(Option::unwrap_or_default);
            self.leases.extend(some.iter().copied().zip(lengths));
        }
        Ok(())
    }

    /// It does not wait for the snapshot that closes the gap, which may take longer than etcd keeps its history.
    async fn skip_to_the_present(&mut self, member: &dyn Etcd, store: &Store) -> Result<(), TransferError> {
        self.flush(store).await?;
        let revision = member.health().await?.revision;
        self.collector = Collector::after(revision);
        self.shared.lock().gauges = None;
        self.publish(|progress| {
            progress.since = Some(revision);
            progress.stored = None;
        });
        Ok(())
    }

    async fn flush(&mut self, store: &Store) -> Result<(), TransferError> {
        while let Some((span, segment)) = self.unstored.take().or_else(|| self.collector.seal()) {
            self.unstored = Some((span, segment.clone()));
            let put = store.put_segment(self.course.cluster_id, span, segment);
            let key = Key::of(self.cluster.resource());
            let outcome = self.writer.external("backup", &key, "store changes", put).await;
            outcome
                .map_err(|error| TransferError::Store(error.to_string()))?
                .transpose()?;
            self.unstored = None;
            self.publish(|progress| progress.stored = Some(point(span)));
            self.is_current_as_of(span.seen_at);
        }
        self.shared.lock().progress.is_pending = false;
        Ok(())
    }

    /// Notes that all changes up to `time` are in the store.
    fn is_current_as_of(&mut self, time: Timestamp) {
        self.failures = 0;
        self.publish(|progress| {
            progress.trouble = None;
            progress.is_pending = false;
        });
        let shared = self.shared.lock();
        if let Some(gauges) = &shared.gauges {
            gauges.seconds.set(time.as_second());
            if let Some(stored) = &shared.progress.stored {
                gauges.revision.set(stored.revision);
            }
        }
    }

    /// After a failure, the next member gets a turn.
    fn source(&self) -> Option<Target> {
        let sources = &self.shared.lock().sources;
        sources
            .get((self.failures as usize).checked_rem(sources.len())?)
            .cloned()
    }

    fn may_watch(&self, member: &Target) -> bool {
        let sources = &self.shared.lock().sources;
        sources.is_empty() || sources.iter().any(|source| source.address == member.address)
    }

    fn publish(&self, edit: impl FnOnce(&mut Progress)) {
        let mut shared = self.shared.lock();
        let news = |progress: &Progress| (progress.since, progress.trouble.is_some());
        let before = news(&shared.progress);
        edit(&mut shared.progress);
        if news(&shared.progress) != before {
            self.trigger.wake(Key::of(self.cluster.resource()));
        }
    }
}

fn point(span: Span) -> Point {
    Point {
        revision: span.last,
        time: stored(span.seen_at),
    }
}
