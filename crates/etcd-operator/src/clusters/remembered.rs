//! What is kept of a cluster between passes.

use std::{
    mem::{self, Discriminant},
    time::Duration,
};

use jiff::Timestamp;
use kube_utils::{Failure, time::until};

use super::vetted::Vetted;
use crate::{
    Cluster,
    api::{BackupAttempt, BackupStorage, InitialData},
    backup::Presence,
    continuous::{Progress, Stream},
    jobs::{JobWarning, Order, Running},
    members::{self, Facts, Job, Step},
    record::{Record, Verification},
};

const FIRST_RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Remembered {
    pub(super) members: members::Remembered,
    pub(super) running: Option<Running>,
    pub(super) backups: Backups,
    pub(super) stream: Option<Stream>,
    pub(super) vetted: Option<Vetted>,
    /// The verification of a backup.
    pub(super) trial: Option<Running>,
    /// Whether the Pod of one may exist, unless this leader has not looked yet.
    pub(super) has_trial_pod: Option<bool>,
    /// What the backups were last listed for.
    initial_data: Option<InitialData>,
    /// The record, while the API server refuses it.
    pub(super) unsaved: Option<Record>,
    /// Whether unwanted children have been looked for, so that the caches can be trusted with their absence.
    pub(super) has_looked: bool,
    failed_step: Option<FailedStep>,
    /// Since when each pass has had a write refused that it could do without.
    refused_since: Option<Timestamp>,
    was_paused: bool,
}

#[derive(Default)]
pub(super) struct Backups {
    /// A backup that has ended, until the status shows it.
    pub(super) unreported: Option<BackupAttempt>,
    /// The uids of the requests that it was taken for.
    pub(super) served: Vec<String>,
    /// An EtcdRestore that can never be carried out, and why, until the record shows it.
    pub(super) refused_request: Option<(String, String)>,
    /// A verification that has ended, until the record shows it.
    pub(super) verification: Option<Verification>,
    /// The place of the last backup that succeeded.
    pub(super) stored_in: Option<String>,
    /// When that ended.
    pub(super) stored_at: Option<Timestamp>,
    /// The settings that all of the rest is about.
    storage: Option<BackupStorage>,
    /// Whether any has ended with these settings.
    pub(super) has_tried: bool,
    pub(super) failed_at: Option<Timestamp>,
    pub(super) is_pruning_due: bool,
    /// Why objects in other namespaces may not be used.
    pub(super) refusals: Vec<String>,
    pub(super) checked: Option<Checked>,
}

/// What was last found of the newest backup.
pub(super) struct Checked {
    pub(super) at: Timestamp,
    pub(super) presence: Presence,
}

/// The status is written before each step, and has to keep saying this while the step is retried.
struct FailedStep {
    kind: Discriminant<Step>,
    member: Option<String>,
    failure: Failure,
}

impl Remembered {
    /// A pause ends every job but a backup. Its end restarts the timers, so that a member that was
    /// stopped by hand gets its time to come back.
    pub(super) fn follow_pause(&mut self, is_paused: bool) {
        if is_paused {
            self.running.take_if(|running| running.job != Job::Backup);
            self.trial = None;
            self.failed_step = None;
            // From here on it stands in for the record, and a restore may have come since that backup.
            if !self.was_paused && self.backups.unreported.is_none() {
                self.backups.stored_in = None;
            }
        } else if self.was_paused {
            self.members = members::Remembered::default();
        }
        self.was_paused = is_paused;
    }

    /// Takes in the outcomes of the jobs that have ended, and returns their warnings.
    pub(super) fn collect_jobs(&mut self, now: Timestamp) -> Vec<JobWarning> {
        self.stream.take_if(|stream| stream.has_ended());
        self.members.has_unstored_changes = self.stream.as_ref().is_some_and(|it| it.progress().is_pending);
        let mut warnings = self.collect_job(now);
        if let Some(outcome) = self.trial.as_mut().and_then(Running::outcome) {
            self.trial = None;
            self.backups.verification = outcome.verification;
            warnings.extend(outcome.warnings);
        }
        warnings
    }

    /// How far the changes of the etcd cluster with this id have been stored.
    pub(super) fn progress(&self, cluster_id: Option<u64>) -> Option<Progress> {
        let stream = self.stream.as_ref().filter(|it| Some(it.cluster_id) == cluster_id);
        stream.map(Stream::progress)
    }

    fn collect_job(&mut self, now: Timestamp) -> Vec<JobWarning> {
        let members = &mut self.members;
        let Some(outcome) = self.running.as_mut().and_then(Running::outcome) else {
            let active = self.running.as_ref().filter(|running| !running.is_queued());
            members.job = active.map(|running| running.job);
            return Vec::new();
        };
        self.running = None;
        members.job = None;
        if let Some(attempt) = outcome.attempt {
            self.backups.ended(attempt, outcome.order, now);
        }
        self.backups.refused_request = outcome.refused_request.or(self.backups.refused_request.take());
        if let Some(do_agree) = outcome.do_agree {
            members.compared = Some((now, do_agree));
        }
        if let Some(listed) = outcome.listed {
            members.listed = Some((now, listed));
        }
        if outcome.found.is_some() || outcome.must_search_again {
            members.found = outcome.found.map(|found| (now, found));
        }
        members.delivered_to = outcome.delivered_to.or(members.delivered_to.take());
        outcome.warnings
    }

    /// Forgets what was found of the store once its settings or the `refusals` change, so that it is tried at once.
    pub(super) fn follow_store(&mut self, cluster: &Cluster, refusals: Vec<String>) {
        if self.backups.storage.as_ref() != cluster.storage() {
            self.backups = Backups {
                storage: cluster.storage().cloned(),
                unreported: self.backups.unreported.take(),
                stored_in: self.backups.stored_in.take(),
                ..Backups::default()
            };
            let uses_store = |running: &mut Running| matches!(running.job, Job::Backup | Job::Listing);
            if self.running.take_if(uses_store).is_some() {
                self.members.job = None;
            }
            self.members.listed = None;
            self.stream = None;
            self.trial = None;
        }
        if self.initial_data.as_ref() != cluster.initial_data() {
            self.initial_data = cluster.initial_data().cloned();
            self.members.listed = None;
            self.members.found = None;
        }
        if refusals != self.backups.refusals {
            self.backups.refusals = refusals;
            self.backups.checked = None;
            self.backups.has_tried = false;
            self.members.listed = None;
            self.members.found.take_if(|(_, found)| found.is_err());
        }
    }

    pub(super) fn tried(&mut self, step: &Step, outcome: &Result<(), Failure>, facts: &Facts) {
        self.members.tried(step, outcome.is_ok(), facts);
        self.failed_step = match outcome {
            Ok(()) => None,
            Err(failure) if failure.is_waiting() => self.failed_step.take(),
            Err(failure) => Some(FailedStep {
                kind: mem::discriminant(step),
                member: step.subject().map(str::to_owned),
                failure: failure.clone(),
            }),
        };
    }

    /// How soon to repeat such a write. Nothing tells when a refusal is lifted.
    pub(super) fn retry_in(&mut self, is_refused: bool, now: Timestamp) -> Duration {
        self.refused_since = is_refused.then(|| self.refused_since.unwrap_or(now));
        self.refused_since
            .map_or(Duration::MAX, |since| until(now, since).max(FIRST_RETRY))
    }

    /// Why `step` failed, if it is the one that failed last.
    pub(super) fn failure_of(&self, step: &Step) -> Option<&Failure> {
        let failed = self.failed_step.as_ref()?;
        let is_same = failed.kind == mem::discriminant(step) && failed.member.as_deref() == step.subject();
        is_same.then_some(&failed.failure)
    }
}

impl Backups {
    /// The backup that has ended, to be called once the record and the status show all outcomes.
    pub(super) fn take_reported(&mut self) -> Option<BackupAttempt> {
        self.served.clear();
        self.refused_request = None;
        self.verification = None;
        let attempt = self.unreported.take()?;
        // Only now: were it pruned first, a crash could leave the status naming no object.
        self.is_pruning_due |= attempt.succeeded;
        Some(attempt)
    }

    fn ended(&mut self, attempt: BackupAttempt, order: Order, now: Timestamp) {
        self.has_tried = true;
        self.failed_at = (!attempt.succeeded).then_some(now);
        if attempt.succeeded {
            self.stored_in = order.place;
            self.stored_at = Some(now);
            self.served = order.requests;
            self.checked = Some(Checked {
                at: now,
                presence: Presence::There,
            });
        }
        self.unreported = Some(attempt);
    }
}
