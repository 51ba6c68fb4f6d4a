//! Which version each member should run.

use super::{
    Membership,
    facts::{PodFacts, Slot},
};
use crate::{Version, children::bootstrap::Standing};

/// A member takes a raft snapshot within this many entries, and then replays none before it.
const SNAPSHOT_ENTRIES: u64 = 100_001;

/// Why members stay on the version that they have.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Hold {
    Unsupported(String),
    Takeover,
    Backup,
}

impl Membership<'_> {
    /// The oldest version among the voters, which is the one that etcd speaks.
    pub(crate) fn running_version(&self) -> Option<&Version> {
        let counted = self.facts.slots.values().filter(|slot| !self.is_superseded(slot));
        counted.filter_map(proven_version).min()
    }

    pub(super) fn hold(&self) -> Option<Hold> {
        let facts = self.facts;
        let running = self.running_version()?;
        if let Some(refusal) = running
            .refusal_of(&facts.version)
            .or_else(|| self.refusal_for_old_log(running))
            .or_else(|| self.refusal_for_authentication(running))
        {
            return Some(Hold::Unsupported(refusal));
        }
        if self.is_taking_over() {
            return Some(Hold::Takeover);
        }
        let mut versions = self
            .current()
            .flat_map(|(_, slot)| [slot.pod.as_ref().map(|pod| &pod.version), proven_version(slot)]);
        let has_begun = running.series() == facts.version.series()
            || versions.any(|version| version.is_some_and(|version| version.series() == facts.version.series()));
        let newest = facts.backups.first().map(|backup| backup.taken_at.as_second());
        let is_saved = newest.is_some() && newest >= self.remembered.version_asked_at().map(jiff::Timestamp::as_second);
        (facts.has_store && !has_begun && !is_saved).then_some(Hold::Backup)
    }

    /// Where the entries of etcd 3.4 end in the raft log, if it has any.
    pub(super) fn old_log_until(&self) -> Option<u64> {
        if self.running_version().is_some_and(|running| running.series() == (3, 4)) {
            return Some(u64::MAX);
        }
        let recorded = self
            .current()
            .filter_map(|(_, slot)| slot.bootstrap.as_ref()?.old_log_until)
            .min()?;
        Some(
            self.leader
                .filter(|_| recorded == u64::MAX)
                .map_or(recorded, |(_, leader)| leader.health.applied_index),
        )
    }

    /// Each health probe of 3.4 leaves a v2 request in the log, and 3.6 panics when it replays one.
    fn refusal_for_old_log(&self, running: &Version) -> Option<String> {
        let wished = &self.facts.version;
        let needed = self
            .old_log_until()
            .filter(|_| (running.series(), wished.series()) == ((3, 5), (3, 6)))?;
        let needed = needed.saturating_add(SNAPSHOT_ENTRIES);
        let reached = self.reports().map(|(_, report)| report.health.applied_index).min();
        // Silence must not turn an upgrade that has begun into a refused one.
        let has_begun = self
            .current()
            .filter_map(|(_, slot)| slot.pod.as_ref())
            .any(|pod| pod.version.series() == (3, 6));
        reached.map_or(!has_begun, |reached| reached < needed).then(|| {
            format!(
                "staying on {running} instead of {wished}: the raft log has entries of etcd 3.4 that 3.6 cannot \
                 replay; the upgrade begins once writes have taken the raft index to {needed}"
            )
        })
    }

    /// 3.5 has changed the form of authentication's entries in the raft log.
    fn refusal_for_authentication(&self, running: &Version) -> Option<String> {
        let wished = &self.facts.version;
        let cause = "etcd cannot make that step while its authentication is on; turn that off for the upgrade";
        (self.facts.has_authentication && running.series() == (3, 4) && wished.series() != (3, 4))
            .then(|| format!("staying on {running} instead of {wished}: {cause}"))
    }

    /// Whether a minor upgrade waits for a backup.
    pub(crate) fn awaits_backup(&self) -> bool {
        self.hold() == Some(Hold::Backup)
    }

    /// The version for anything new: the one that is asked for, unless that has to wait.
    pub(crate) fn usable_version(&self) -> &Version {
        self.running_version()
            .filter(|_| self.hold().is_some())
            .unwrap_or(&self.facts.version)
    }

    /// The version for a slot's next Pod. A hold moves no voter, up or down.
    pub(super) fn version_for<'s>(&'s self, slot: &'s Slot) -> &'s Version {
        proven_version(slot)
            .filter(|_| self.hold().is_some())
            .unwrap_or_else(|| self.usable_version())
    }

    /// Whether a new Pod for the slot would differ from `pod`, apart from its storage.
    pub(super) fn differs(&self, slot: &Slot, pod: &PodFacts) -> bool {
        pod.has_drifted || pod.version != *self.version_for(slot)
    }
}

/// The version that a voter has been seen to run. A Pod that has never answered proves nothing.
fn proven_version(slot: &Slot) -> Option<&Version> {
    let is_voting = slot.report.as_ref().is_some_and(|report| !report.health.is_learner);
    match (&slot.pod, &slot.bootstrap) {
        (Some(pod), _) if pod.is_legacy || is_voting => Some(&pod.version),
        (_, Some(bootstrap)) if bootstrap.standing != Standing::Unsure => bootstrap.version.as_ref(),
        _ => None,
    }
}
