use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kube_utils::{Key, Trigger, Writer};
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio_util::task::AbortOnDropHandle;

use super::Order;
use crate::{
    api::BackupAttempt,
    members::{Found, Job, Source},
    record::Verification,
};

/// A job that has been started. Dropping it ends the job.
pub(crate) struct Running {
    pub(crate) job: Job,
    /// Set while a backup waits for its turn. Until then it holds nothing up, and gives way.
    pub(crate) is_queued: Arc<AtomicBool>,
    outcome: oneshot::Receiver<Outcome>,
    task: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) attempt: Option<BackupAttempt>,
    /// What it was made for.
    pub(crate) order: Order,
    pub(crate) do_agree: Option<bool>,
    pub(crate) listed: Option<Result<Vec<Source>, String>>,
    pub(crate) found: Option<Result<Found, String>>,
    /// The uid of an EtcdRestore that can never be carried out, and why.
    pub(crate) refused_request: Option<(String, String)>,
    pub(crate) verification: Option<Verification>,
    pub(crate) delivered_to: Option<String>,
    /// The snapshot that was found has gone bad since.
    pub(crate) must_search_again: bool,
    pub(crate) warnings: Vec<JobWarning>,
}

/// What becomes a Warning event.
pub(crate) struct JobWarning {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Running {
    /// Runs `work` under the Lease, and wakes `cluster` when it ends.
    pub(crate) fn spawn(
        writer: Writer,
        trigger: Trigger,
        cluster: Key,
        job: Job,
        description: String,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> Self {
        let system = match job {
            Job::Defragmentation | Job::Comparison => "etcd",
            _ => "backup",
        };
        let (sender, outcome) = oneshot::channel();
        let task = tokio::spawn(async move {
            if let Ok(Some(outcome)) = writer.external(system, &cluster, &description, Box::pin(work)).await {
                let _ = sender.send(outcome);
                trigger.wake(cluster);
            }
        });
        Self {
            job,
            is_queued: Arc::default(),
            outcome,
            task: AbortOnDropHandle::new(task),
        }
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.is_queued.load(Ordering::Relaxed)
    }

    pub(crate) async fn wait(&mut self) {
        if !self.task.is_finished() {
            let _ = (&mut self.task).await;
        }
    }

    /// The outcome, once it has ended. One that was cut short has an empty one.
    pub(crate) fn outcome(&mut self) -> Option<Outcome> {
        match self.outcome.try_recv() {
            Err(TryRecvError::Empty) => None,
            ended => Some(ended.unwrap_or_default()),
        }
    }
}

impl Outcome {
    pub(super) fn warning(reason: &'static str, error: Option<impl ToString>) -> Self {
        let mut outcome = Self::default();
        if let Some(error) = error {
            outcome.warn(reason, error.to_string());
        }
        outcome
    }

    pub(super) fn warn(&mut self, reason: &'static str, message: String) {
        self.warnings.push(JobWarning { reason, message });
    }
}
