//! What is done about etcd's alarms. None of it is a restore, and none of it a compaction.

use std::time::Duration;

use kube_utils::time::until;

use super::{Job, Membership, Peer, Step, Warning, facts::Complaint};
use crate::{
    etcd::{Alarm, Change, Health},
    spec::quorum,
};

/// After a defragmentation that has made no room.
const DEFRAGMENT_PAUSE: Duration = Duration::from_mins(1);
const RECOUNT_PAUSE: Duration = Duration::from_secs(5);
const COMPARISON_PAUSE: Duration = Duration::from_mins(5);
pub(super) const AWAITING_ROOM: &str = "waiting for room in the database";

impl Membership<'_> {
    pub(super) fn answer_alarms(&self) -> Option<Step> {
        // Alarms outlive their members, and travel inside snapshots.
        let is_orphan = |alarm: &&Alarm| alarm.member() != 0 && self.alarmed(**alarm).is_none();
        if let Some(orphan) = self.alarms().iter().find(is_orphan) {
            return Some(self.disarm(*orphan));
        }
        if self.is_corrupt() {
            Some(self.answer_corruption())
        } else {
            self.make_room()
        }
    }

    /// Anything else stops meanwhile, since it could copy the bad data or delete the good.
    fn answer_corruption(&self) -> Step {
        let corrupt: Vec<&Alarm> = self
            .alarms()
            .iter()
            .filter(|alarm| matches!(alarm, Alarm::Corrupt(_)))
            .collect();
        let culprit = if let [alarm] = corrupt[..] {
            self.alarmed(*alarm)
        } else {
            None
        };
        let is_outvoted = |culprit: &&Peer<'_>| {
            let others = self
                .voters()
                .filter(|peer| peer.is_healthy && peer.member.id != culprit.member.id);
            others.count() >= quorum(self.voters().count())
        };
        let wait = || Step::later("waiting for someone to find out which data is right");
        culprit
            .filter(is_outvoted)
            .map_or_else(wait, |culprit| self.remove(culprit))
    }

    fn make_room(&self) -> Option<Step> {
        let alarm = self.alarms().first()?;
        let now = self.facts.now;
        if self.remembered.job == Some(Job::Defragmentation) {
            return None;
        }
        // One that is down, and comes back full, raises the alarm again.
        let answering = self.voters().filter_map(|peer| Some((peer, &peer.report?.health)));
        let mut full = answering
            .filter(|(peer, health)| !health.has_room(peer.slot.quota()))
            .peekable();
        if full.peek().is_none() {
            return Some(self.disarm(*alarm));
        }
        let is_worthwhile = |(peer, health): &(&Peer<'_>, &Health)| {
            let last = self.remembered.defragmented.get(&peer.name);
            health.could_have_room(peer.slot.quota()) && last.is_none_or(|last| until(now, *last) >= DEFRAGMENT_PAUSE)
        };
        if let Some((peer, _)) = full.filter(is_worthwhile).min_by_key(|(peer, _)| self.leads(peer)) {
            let step = Step::Tell {
                via: peer.name.clone(),
                about: peer.name.clone(),
                change: Change::Defragment,
            };
            return self.remembered.job.is_none().then_some(step);
        }
        // etcd counts the pages that a compaction has freed only at its next write, and the alarm lets
        // no client make one. Giving the leader the URL that it has is a write on every member.
        let is_due = self
            .remembered
            .recounted_at
            .is_none_or(|last| until(now, last) >= RECOUNT_PAUSE);
        let leader = self.voters().find(|peer| self.leads(peer)).filter(|_| is_due)?;
        Some(self.tell(
            &leader.name,
            Change::SetPeerUrl(leader.member.id, leader.member.peer_urls.first()?.clone()),
        ))
    }

    /// Whether a full database keeps all members from being ready, although they serve reads and deletions.
    pub(crate) fn is_unready_for_lack_of_room(&self) -> bool {
        let mut pods = (self.facts.slots.iter()).filter_map(|(name, slot)| Some((name, slot.pod.as_ref()?)));
        let has_old_version = pods.clone().any(|(_, pod)| !pod.version.stays_ready_when_full());
        let serves = |name: &str| self.voters().any(|peer| peer.name == name && peer.is_healthy);
        !self.alarms().is_empty() && !self.is_corrupt() && has_old_version && pods.all(|(name, _)| serves(name))
    }

    /// The members that have failed the check at their start.
    pub(crate) fn dissenters(&self) -> impl Iterator<Item = &str> {
        self.current()
            .filter(|(_, slot)| slot.complains_of(Complaint::DataDiffers))
            .map(|(name, _)| name)
    }

    /// Removes such a member, but only once it is known to be the odd one out.
    pub(super) fn outvote(&self, dissenter: &Peer<'_>) -> Option<Step> {
        match self
            .remembered
            .compared
            .filter(|(at, _)| until(self.facts.now, *at) < COMPARISON_PAUSE)
        {
            Some((_, do_agree)) => do_agree.then(|| self.remove(dissenter)),
            None => self.remembered.job.is_none().then_some(Step::CompareData),
        }
    }

    pub(super) fn alarm_warnings(&self) -> Vec<(Warning, String)> {
        let warning = |alarm: &Alarm| {
            let name = self.alarmed(*alarm).map_or("a member", |peer| &peer.name);
            match alarm {
                Alarm::NoSpace(_) => (
                    Warning::DatabaseQuotaExceeded,
                    format!(
                        "the database of {name} is full, so writes are refused; they resume once its history is \
                         compacted, which takes up to 10 minutes, unless live keys fill it; then raise \
                         spec.etcd.quotaBackendBytes"
                    ),
                ),
                Alarm::Corrupt(_) => (
                    Warning::MemberCorrupted,
                    format!("the data of {name} differs from the others'; backups are paused"),
                ),
            }
        };
        let dissenters = self.dissenters().map(|name| {
            let message = format!(
                "{name} does not start, since its data differs from a peer's; it is replaced only if the others agree, \
                 and no backup is pruned meanwhile"
            );
            (Warning::MemberCorrupted, message)
        });
        self.alarms().iter().map(warning).chain(dissenters).collect()
    }

    fn alarmed(&self, alarm: Alarm) -> Option<&Peer<'_>> {
        self.peers.iter().find(|peer| peer.member.id == alarm.member())
    }

    fn disarm(&self, alarm: Alarm) -> Step {
        self.tell(self.leader.map_or("", |(name, _)| name), Change::Disarm(alarm))
    }
}
