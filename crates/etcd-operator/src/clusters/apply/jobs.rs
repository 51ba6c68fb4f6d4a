//! Starts the work that takes too long for a pass.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use super::Applier;
use crate::{
    clusters::{
        decide::{BackupStep, Findings},
        remembered::Remembered,
    },
    jobs::{Outcome, Running},
    members::Job,
};

impl Applier<'_> {
    /// Returns how soon a backup is due, if there is none to start now.
    pub(in crate::clusters) fn keep_backups(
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
                let description = format!("delete all but the {} newest backups", pruning.keep);
                remembered.running = Some(self.start(Job::Pruning, description, jobs.prune(cluster, pruning)));
            }
            BackupStep::TakeFrom(member) => {
                let target = findings.known.target(&findings.observed.facts, member)?;
                let is_queued = Arc::new(AtomicBool::new(true));
                let work = jobs.back_up_in_turn(cluster, target, Arc::clone(&is_queued));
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
