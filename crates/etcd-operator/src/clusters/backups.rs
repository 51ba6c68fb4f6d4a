//! The decisions on snapshots, on the changes between them, and on trial restores.

use std::time::Duration;

use jiff::Timestamp;
use kube_utils::{
    meta,
    time::{later, until},
};

use super::{decide::Findings, remembered::Remembered, secrets::CLOCK_SKEW};
use crate::{
    api::{BackupAttempt, Point},
    backup::{self, Presence, Pruning},
    continuous::Course,
    jobs::{Order, Trial},
    members::Step,
    spec::BackupPolicy,
};

/// A store's Secrets are not watched, so it takes a pass to see that one has been annotated.
const REFUSAL_PAUSE: Duration = Duration::from_secs(10);
/// So that a client that compacts all the time does not cause one snapshot after another.
const GAP_PAUSE: Duration = Duration::from_secs(30);
const TRIAL_RETRY: Duration = Duration::from_mins(15);
/// For this long after a backup, the cluster is taken to have its revision still.
const FRESHNESS: Duration = Duration::from_mins(1);

pub(super) enum BackupStep<'a> {
    /// Gives up the turn that a backup waits for.
    GiveWay,
    Nothing,
    Wait(Duration),
    Prune(Pruning),
    TakeFrom(&'a str, Order),
}

pub(super) enum StreamStep {
    Stop,
    Keep,
    Start(Course),
}

pub(super) enum TrialStep {
    /// There is to be none.
    Stop,
    Wait(Duration),
    /// One runs, or is due and cannot begin.
    Nothing,
    AwaitBackup,
    Start(Box<Trial>),
}

impl Findings<'_> {
    /// The newest backup, if it is of the data as it now is, and is still in the store.
    pub(super) fn anchor(&self) -> Option<&BackupAttempt> {
        let is_gone = matches!(self.presence, Presence::Missing(_));
        self.known.current_backup().filter(|_| !is_gone)
    }

    /// Whether changes are missing between that backup and those that are being stored, or a trial has found so.
    pub(super) fn has_gap(&self) -> bool {
        let since = self.progress.as_ref().and_then(|progress| progress.since);
        let fault = self
            .known
            .record
            .verification
            .as_ref()
            .filter(|last| last.needs_snapshot);
        self.anchor().is_some_and(|backup| {
            let began_at = backup.execute_time.as_ref().map(|time| time.0);
            Some(backup.etcd_revision) < since || began_at < fault.map(|last| last.ended_at)
        })
    }

    /// The newest data in the store, as far as is known.
    pub(super) fn restorable(&self) -> Option<Point> {
        let backup = self.anchor()?;
        let snapshot = Point {
            revision: backup.etcd_revision,
            time: backup.execute_time.clone()?,
        };
        let streamed = self.progress.as_ref().filter(|_| !self.has_gap());
        streamed.and_then(|it| it.stored.clone()).max(Some(snapshot))
    }

    fn is_calm(&self) -> bool {
        self.membership.can_back_up() && (self.known.status.ready || self.membership.facts.was_ready)
    }

    /// The step that is really taken.
    fn step(&self) -> &Step {
        if self.known.is_paused {
            &Step::Rest
        } else {
            &self.decision.step
        }
    }
}

pub(super) fn snapshots<'a>(findings: &'a Findings<'_>, remembered: &Remembered, trial: &TrialStep) -> BackupStep<'a> {
    let Findings { known, membership, .. } = findings;
    if matches!(findings.presence, Presence::NotAllowed(_)) {
        return BackupStep::Wait(REFUSAL_PAUSE);
    }
    // During a pause no answer could be recorded.
    let to_be_saved = membership
        .to_be_saved()
        .and_then(Result::ok)
        .filter(|_| !known.is_paused);
    let is_possible = (findings.is_calm() || to_be_saved.is_some()) && !findings.step().starts_job();
    let Some(policy) = known.cluster.policy().filter(|_| is_possible) else {
        return BackupStep::GiveWay;
    };
    if remembered.running.is_some() {
        return BackupStep::Nothing;
    }
    if let Some(pruning) = pruning(findings, policy).filter(|_| remembered.backups.is_pruning_due) {
        return BackupStep::Prune(pruning);
    }
    let mut requests = known.requests.due_backups(&known.record);
    requests.retain(|_| !known.is_paused && known.cluster.storage().is_some());
    requests.extend(to_be_saved.and(membership.request()).map(|request| request.id.clone()));
    let is_asked = !requests.is_empty() || membership.awaits_backup() || matches!(trial, TrialStep::AwaitBackup);
    let usual = membership.backup_source(findings.step()).map(|peer| &*peer.name);
    let order = Order {
        place: known.place(),
        is_anchored: known.is_continuous(),
        users: known
            .record
            .authentication
            .map_or(0, |revision| revision.saturating_add(1)),
        requests,
    };
    let due = due_at(findings, remembered, policy, is_asked);
    match (until(due, membership.facts.now), to_be_saved.or(usual)) {
        (Duration::ZERO, Some(source)) => BackupStep::TakeFrom(source, order),
        (Duration::ZERO, None) => BackupStep::Nothing,
        (wait, _) => BackupStep::Wait(wait),
    }
}

fn due_at(findings: &Findings<'_>, remembered: &Remembered, policy: &BackupPolicy, is_asked: bool) -> Timestamp {
    let backups = &remembered.backups;
    let is_lacking = matches!(findings.presence, Presence::Due | Presence::Missing(_));
    let history = findings.known.status.backup.as_ref();
    let due = |is_urgent| backup::next_due(&policy.schedule, history, backups.failed_at, is_urgent);
    match history {
        // The failures so far were with other settings or rights, or before the operator's restart.
        Some(history) if (is_lacking || !history.succeeded) && !backups.has_tried => backup::next_key_at(history),
        _ if is_lacking || is_asked => due(true),
        Some(history) if findings.has_gap() => {
            due(false).min(due(true).max(later(backup::next_key_at(history), GAP_PAUSE)))
        }
        _ => due(false),
    }
}

fn pruning(findings: &Findings<'_>, policy: &BackupPolicy) -> Option<Pruning> {
    let Findings { known, membership, .. } = findings;
    let facts = membership.facts;
    let is_in_doubt = known.is_paused || facts.request.is_some() || membership.dissenters().next().is_some();
    let newest = facts.backups.first().filter(|_| policy.prunes() && !is_in_doubt)?;
    let keep = policy.kept.unwrap_or(usize::MAX);
    let inherited_at = later(meta::created_at(known.cluster.resource()), CLOCK_SKEW);
    // By then, an original that still runs has shown itself with a backup.
    let has_waited = facts.now >= policy.schedule.after(policy.schedule.after(inherited_at));
    let earlier = known.record.earlier_uids.iter().filter(|_| has_waited);
    Some(Pruning {
        keep,
        cutoff: Some(policy.cutoff(newest.taken_at)),
        // A restore chooses by the history, so what that names has to stay.
        recorded: facts.backups.iter().take(keep).map(|it| it.path.clone()).collect(),
        protected: known.requests.protected(&known.record),
        inherited: earlier.map(|uid| known.cluster.mark_under(uid)).collect(),
        inherited_at,
    })
}

pub(super) fn stream(findings: &Findings<'_>, remembered: &Remembered) -> StreamStep {
    let Findings { known, membership, .. } = findings;
    if !known.is_continuous() || matches!(findings.presence, Presence::NotAllowed(_)) || membership.is_corrupt() {
        return StreamStep::Stop;
    }
    // After a restore, the old stream first gets to store the last writes of the old members.
    let is_due = findings.progress.is_none() && !remembered.members.has_unstored_changes;
    match membership.leader {
        Some((_, leader)) if is_due && findings.is_calm() && membership.is_open_to_clients() => {
            let from = findings.anchor().map(|backup| backup.etcd_revision);
            StreamStep::Start(Course {
                cluster_id: leader.health.cluster_id,
                from: from.unwrap_or(leader.health.revision),
            })
        }
        _ => StreamStep::Keep,
    }
}

pub(super) fn trial(findings: &Findings<'_>, remembered: &Remembered) -> TrialStep {
    let Findings { known, membership, .. } = findings;
    let now = membership.facts.now;
    let schedule = known.cluster.policy().and_then(|policy| policy.verification.as_ref());
    let Some(schedule) = schedule.filter(|_| !matches!(findings.presence, Presence::NotAllowed(_))) else {
        return TrialStep::Stop;
    };
    let last = known.record.verification.as_ref();
    let due = last.map_or(Timestamp::MIN, |last| {
        let retry = (!last.is_good).then(|| later(last.ended_at, TRIAL_RETRY));
        schedule.after(last.ended_at).min(retry.unwrap_or(Timestamp::MAX))
    });
    if now < due {
        return TrialStep::Wait(until(due, now));
    }
    // The members' Pods come first, and a stream that is only starting does not know yet how far it is.
    let is_starting = known.is_continuous() && findings.progress.as_ref().is_none_or(|it| it.since.is_none());
    let is_free = findings.decision.step == Step::Rest && !known.is_paused && remembered.trial.is_none();
    let member = membership
        .backup_source(&Step::Rest)
        .filter(|_| is_free && !is_starting && findings.is_calm());
    let (Some(member), Some(backup), Some(newest)) = (member, findings.anchor(), findings.restorable()) else {
        return TrialStep::Nothing;
    };
    let is_streaming = findings.progress.as_ref().is_some_and(|it| it.trouble.is_none()) && !findings.has_gap();
    let is_recent = |time: Timestamp| until(now, time) < FRESHNESS;
    let is_still_there = member.report.is_some_and(|it| it.health.revision == newest.revision)
        || is_recent(remembered.backups.stored_at.unwrap_or(newest.time.0));
    if !is_streaming && !is_still_there {
        return TrialStep::AwaitBackup;
    }
    let trial = known.target(membership.facts, &member.name).map(|member| Trial {
        follows: last.map(|last| last.ended_at),
        snapshot: backup.path.clone(),
        snapshot_revision: backup.etcd_revision,
        revision: newest.revision,
        version: membership.usable_version().clone(),
        member,
    });
    trial.map_or(TrialStep::Nothing, |trial| TrialStep::Start(trial.into()))
}
