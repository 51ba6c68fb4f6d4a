//! Starts the work that takes too long for a pass.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use super::{Applier, Tools};
use crate::{
    clusters::{
        backups::{self, BackupStep, StreamStep, TrialStep},
        decide::Findings,
        remembered::Remembered,
    },
    continuous::{Gauges, Stream},
    jobs::{Outcome, Running, remove_trial_pod},
    members::Job,
};

impl Applier<'_> {
    /// Returns how soon there is something to start.
    pub(in crate::clusters) async fn keep_backups(
        &self,
        findings: &Findings<'_>,
        gauges: Gauges,
        remembered: &mut Remembered,
    ) -> Option<Duration> {
        let trial = backups::trial(findings, remembered);
        let backup_in = self.keep_snapshots(backups::snapshots(findings, remembered, &trial), findings, remembered);
        // These outlast any pass.
        if self.writer.is_single_pass() {
            return backup_in;
        }
        self.keep_stream(findings, gauges, remembered);
        let trial_in = self.keep_trial(trial, findings, remembered).await;
        backup_in.into_iter().chain(trial_in).min()
    }

    fn keep_stream(&self, findings: &Findings<'_>, gauges: Gauges, remembered: &mut Remembered) {
        let Findings { known, membership, .. } = findings;
        match backups::stream(findings, remembered) {
            StreamStep::Keep => {}
            StreamStep::Stop => remembered.stream = None,
            StreamStep::Start(course) => {
                let Tools { jobs, trigger, .. } = self.tools;
                let stream = Stream::start(
                    jobs.clone(),
                    self.writer.clone(),
                    trigger.clone(),
                    self.cluster.clone(),
                    course,
                );
                remembered.stream = Some(stream);
            }
        }
        let Some(stream) = &remembered.stream else { return };
        let is_current = known.cluster_id == Some(stream.cluster_id);
        let mut sources: Vec<_> = membership
            .voters()
            .filter(|peer| peer.is_healthy && is_current)
            .collect();
        // The leader has each write first.
        sources.sort_by_key(|peer| !membership.leads(peer));
        stream.steer(
            sources
                .iter()
                .filter_map(|peer| known.target(membership.facts, &peer.name))
                .collect(),
        );
        stream.report_to(
            gauges,
            findings.anchor().filter(|_| is_current).map(|it| it.etcd_revision),
        );
    }

    async fn keep_trial(
        &self,
        step: TrialStep,
        findings: &Findings<'_>,
        remembered: &mut Remembered,
    ) -> Option<Duration> {
        let jobs = &self.tools.jobs;
        let wait = match step {
            TrialStep::Nothing | TrialStep::AwaitBackup => return None,
            TrialStep::Start(trial) => {
                let description = format!("verify {}", trial.snapshot);
                let work = jobs.clone().verify(self.writer.clone(), self.cluster.clone(), *trial);
                remembered.trial = Some(self.start(Job::Verification, description, work));
                remembered.has_trial_pod = Some(true);
                return None;
            }
            TrialStep::Stop => None,
            TrialStep::Wait(wait) => Some(wait),
        };
        remembered.trial = None;
        let may_have_pod = remembered
            .has_trial_pod
            .unwrap_or(findings.known.record.verification.is_some());
        if may_have_pod && !self.is_paused {
            // If this fails, the next pass tries again.
            let removed = remove_trial_pod(&jobs.locator.client, &self.writer, &self.cluster).await;
            remembered.has_trial_pod = Some(removed.is_err());
        }
        wait
    }

    fn keep_snapshots(
        &self,
        step: BackupStep<'_>,
        findings: &Findings<'_>,
        remembered: &mut Remembered,
    ) -> Option<Duration> {
        let jobs = self.tools.jobs.clone();
        let cluster = self.cluster.clone();
        if !matches!(step, BackupStep::GiveWay | BackupStep::Nothing) {
            remembered.backups.is_pruning_due = false;
        }
        match step {
            BackupStep::Nothing => {}
            BackupStep::GiveWay => drop(remembered.running.take_if(|running| running.is_queued())),
            BackupStep::Wait(wait) => return Some(wait),
            BackupStep::Prune(pruning) => {
                let description = "delete the backups that are no longer kept".to_owned();
                remembered.running = Some(self.start(Job::Pruning, description, jobs.prune(cluster, pruning)));
            }
            BackupStep::TakeFrom(member, order) => {
                let target = findings.known.target(&findings.observed.facts, member)?;
                let is_queued = Arc::new(AtomicBool::new(true));
                let work = jobs.back_up_in_turn(cluster, target, order, Arc::clone(&is_queued));
                let running = self.start(Job::Backup, format!("store a snapshot of {member}"), work);
                remembered.running.insert(running).is_queued = is_queued;
            }
        }
        None
    }

    pub(super) fn start(
        &self,
        job: Job,
        description: String,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> Running {
        self.log(&description);
        Running::spawn(
            self.writer.clone(),
            self.tools.trigger.clone(),
            self.key(),
            job,
            description,
            work,
        )
    }
}
