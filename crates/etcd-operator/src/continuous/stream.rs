//! What a pass sees of the task that follows one cluster.

use std::sync::Arc;

use kube_utils::{Trigger, Writer};
use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio_util::task::AbortOnDropHandle;

use super::follower::Follower;
use crate::{Cluster, api::Point, etcd::Target, jobs::Jobs};

/// Dropping it ends the task.
pub(crate) struct Stream {
    pub(crate) cluster_id: u64,
    shared: Arc<Mutex<Shared>>,
    task: AbortOnDropHandle<()>,
}

/// Which changes to store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Course {
    pub(crate) cluster_id: u64,
    /// The revision of the newest snapshot, or else the present one. Where the store has changes that lead on
    /// from it, the stream begins at their end.
    pub(crate) from: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    /// The revision after which no change is missing, once that is known.
    pub(crate) since: Option<i64>,
    /// The last change in the store, if any has come since.
    pub(crate) stored: Option<Point>,
    /// Whether changes have come that are not stored yet.
    pub(crate) is_pending: bool,
    /// What keeps failing.
    pub(crate) trouble: Option<String>,
}

/// The metrics of what can be restored. They move with each segment, and not only with each pass.
#[derive(Clone)]
pub(crate) struct Gauges {
    pub(crate) revision: IntGauge,
    pub(crate) seconds: IntGauge,
}

#[derive(Default)]
pub(super) struct Shared {
    /// The members to watch, best first.
    pub(super) sources: Vec<Target>,
    /// Only while a snapshot leads to the changes.
    pub(super) gauges: Option<Gauges>,
    pub(super) progress: Progress,
}

impl Stream {
    /// It wakes the cluster when it has begun, meets a gap, or gets into or out of trouble.
    pub(crate) fn start(jobs: Jobs, writer: Writer, trigger: Trigger, cluster: Cluster, course: Course) -> Self {
        let shared = Arc::default();
        let follower = Follower::new(jobs, writer, trigger, cluster, course, Arc::clone(&shared));
        Self {
            cluster_id: course.cluster_id,
            shared,
            task: AbortOnDropHandle::new(tokio::spawn(follower.run())),
        }
    }

    /// Without any `sources`, it stays with the member that it watches for as long as that answers.
    pub(crate) fn steer(&self, sources: Vec<Target>) {
        self.shared.lock().sources = sources;
    }

    /// Lets it keep `gauges` up to date, unless it has met a gap after the snapshot at `revision`.
    pub(crate) fn report_to(&self, gauges: Gauges, revision: Option<i64>) {
        let mut shared = self.shared.lock();
        let is_anchored = shared.progress.since.is_some_and(|since| Some(since) <= revision);
        shared.gauges = is_anchored.then_some(gauges);
    }

    pub(crate) fn progress(&self) -> Progress {
        self.shared.lock().progress.clone()
    }

    /// It does when the Lease is no longer trusted.
    pub(crate) fn has_ended(&self) -> bool {
        self.task.is_finished()
    }
}
