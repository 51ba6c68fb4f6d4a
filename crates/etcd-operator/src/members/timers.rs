//! Keeps what is remembered up to date with each pass.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    Facts, Job, Membership, Remembered, Step,
    facts::{Process, Slot},
};
use crate::etcd::Change;

impl Remembered {
    /// Starts and stops the timers. Call it before deciding.
    pub(crate) fn see(&mut self, facts: &Facts) {
        let now = facts.now;
        let pods = facts.slots.values().filter_map(|slot| slot.live_pod());
        let addressed = pods.filter(|pod| pod.address.is_some()).map(|pod| pod.uid.clone());
        self.addressed = carry_over(&self.addressed, addressed, now);
        let waiting = facts
            .slots
            .values()
            .filter_map(|slot| Some((slot.live_pod()?, slot.claim?)));
        let waiting = waiting.filter(|(pod, claim)| claim.lacks_class || self.classless.contains(&pod.uid));
        self.classless = waiting.map(|(pod, _)| pod.uid.clone()).collect();
        if self
            .asked_version
            .as_ref()
            .is_none_or(|(version, _)| *version != facts.version)
        {
            self.asked_version = Some((facts.version.clone(), now));
        }

        let membership = Membership::new(facts, self);
        let is_counting = membership.has_healthy_quorum() && self.job != Some(Job::Defragmentation);
        let ailing = membership.voters().filter(|peer| is_counting && !peer.is_healthy);
        // A new claim would not help a Pod that cannot get its image.
        let is_unpullable = |slot: &Slot| slot.live_pod().is_some_and(|pod| pod.etcd == Process::Unpullable);
        let ailing = ailing.filter(|peer| !(is_unpullable(peer.slot) && peer.slot.has_lasting_data()));
        let ailing = carry_over(&self.ailing, ailing.map(|peer| (peer.member.id, peer.pod_uid())), now);
        if membership.leader.is_some() {
            self.found.take_if(|_| facts.request.is_none());
            self.delivered_to.take_if(|_| facts.request.is_none());
            self.listed = None;
            self.leaderless_since = None;
        } else {
            self.leaderless_since.get_or_insert(now);
        }
        self.ailing = ailing;
        let may_be_full = |slot: &Slot| {
            slot.report
                .as_ref()
                .is_none_or(|report| !report.health.has_room(slot.quota()))
        };
        self.defragmented
            .retain(|name, _| facts.slots.get(name).is_some_and(may_be_full));
        self.refused_claim
            .take_if(|(name, _)| !facts.is_persistent || facts.slot(name).claim.is_some());
    }

    /// Takes note of a step that was tried.
    pub(crate) fn tried(&mut self, step: &Step, succeeded: bool, facts: &Facts) {
        if !matches!(step, Step::CreateClaim(_)) {
            self.refused_claim = None;
        }
        match step {
            Step::Tell {
                change: Change::MoveLeader(_),
                ..
            } => {
                self.failed_handover = (!succeeded).then_some(facts.now);
            }
            Step::Tell {
                change: Change::SetPeerUrl(..),
                ..
            } => self.recounted_at = Some(facts.now),
            Step::Tell {
                change: Change::Defragment,
                about,
                ..
            } => {
                self.defragmented.insert(about.clone(), facts.now);
            }
            _ => {}
        }
        if let Some(name) = step.stops().filter(|name| facts.slot(name).report.is_some()) {
            self.stopped = Some(name.to_owned());
        }
    }
}

fn carry_over<K: Ord>(
    known: &BTreeMap<K, Timestamp>,
    present: impl Iterator<Item = K>,
    now: Timestamp,
) -> BTreeMap<K, Timestamp> {
    present
        .map(|key| (known.get(&key).copied().unwrap_or(now), key))
        .map(|(since, key)| (key, since))
        .collect()
}
