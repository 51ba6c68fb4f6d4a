//! Without a leader: a cluster that will come back, or one that is lost.

use std::time::Duration;

use super::{
    Decision, Job, Life, Membership, Peer, PodFacts, Step, Warning,
    facts::{Complaint, Slot},
    join::blocked,
};
use crate::{
    children::bootstrap::{Bootstrap, Standing},
    spec::quorum,
};

/// After this long without a leader, users are told, whatever the count of data says.
const LEADERLESS_LIMIT: Duration = Duration::from_mins(5);
/// How long the Pods of a deleted resource may take to go.
const HANDOVER_LIMIT: Duration = Duration::from_mins(1);

impl<'a> Membership<'a> {
    pub(super) fn recover(&self) -> Decision {
        if let Some(decision) = self
            .start_over()
            .map(Decision::from)
            .or_else(|| self.continue_restore())
        {
            return decision;
        }
        if self.remembered.job == Some(Job::Defragmentation) {
            return Step::soon("waiting for a defragmentation to end").into();
        }
        if self.is_unfounded() {
            return self.found();
        }
        if let Some(step) = self.survivors().find_map(|(name, slot)| self.wake(name, slot)) {
            return step.into();
        }
        if let Some((name, slot)) = self.survivors().find(|(_, slot)| slot.taken_by.is_some())
            && self.remembered.leaderless_for(self.facts.now) >= HANDOVER_LIMIT
        {
            return blocked(name, slot);
        }
        let (holding, voters) = self.count_data();
        if holding >= quorum(voters) || self.reports().any(|(_, report)| report.health.leader != 0) {
            let mut wait = self.wait_for_others(format!(
                "waiting for a leader; {holding} of {voters} voters have their data"
            ));
            wait.step = self.grow().unwrap_or(wait.step);
            // The count may be too hopeful, if a member was promoted or lost while nobody looked.
            let silent = self
                .silent_survivor()
                .filter(|_| self.remembered.leaderless_for(self.facts.now) >= LEADERLESS_LIMIT);
            wait.warnings.extend(silent.map(|name| {
                (
                    Warning::QuorumLost,
                    self.unheard("no leader has answered for 5 minutes", name),
                )
            }));
            return wait;
        }
        if self.request().is_some() {
            return Step::later("waiting for the restore that has been asked for").into();
        }
        self.begin_restore()
    }

    /// The slots that hold, or may hold, a voter's data.
    pub(super) fn survivors(&self) -> impl Iterator<Item = (&'a str, &'a Slot)> {
        self.current().filter(|(name, slot)| {
            let is_learner = slot.report.as_ref().is_some_and(|report| report.health.is_learner);
            // A witness may be behind, so what it does not list can still be a voter by our record.
            let may_vote = self.peers.is_empty() || slot.bootstrap.is_some() || self.is_member(name);
            slot.has_data() && may_vote && !is_learner
        })
    }

    /// How many voters have their data, and how many there are.
    fn count_data(&self) -> (usize, usize) {
        let holding: Vec<&str> = self.survivors().map(|(name, _)| name).collect();
        if self.peers.is_empty() {
            let is_voter = |slot: &Slot| slot.standing() == Some(Standing::Voter) || slot.is_legacy();
            let lost = self
                .current()
                .filter(|(_, slot)| is_voter(slot) && !slot.has_data())
                .count();
            return (holding.len(), holding.len() + lost);
        }
        let is_same = |peer: &&Peer<'_>| peer.report.is_some() || peer.slot.report.is_none();
        (
            self.voters()
                .filter(is_same)
                .filter(|peer| holding.contains(&&*peer.name))
                .count(),
            self.voters().count(),
        )
    }

    /// Why no snapshot can be chosen yet, although the quorum seems lost for good.
    pub(super) fn obstacle(&self) -> Option<Decision> {
        if let Some((name, slot)) = self
            .current()
            .find(|(_, slot)| slot.taken_by.is_some() && slot.bootstrap.is_some())
        {
            return Some(blocked(name, slot));
        }
        // Until they are gone, they may still take writes.
        let is_leaving = |(_, slot): &(&str, &Slot)| slot.pod.as_ref().is_some_and(|pod| pod.life == Life::Leaving);
        if let Some((name, _)) = self.current().find(is_leaving) {
            return Some(Step::later(format!("waiting for the old {name} to go")).into());
        }
        // Its node may have lost only the API server, so that it still runs and takes writes.
        let is_stuck = |(_, slot): &(&str, &Slot)| {
            slot.pod
                .as_ref()
                .is_some_and(|pod| pod.life == Life::Stuck && pod.is_running())
        };
        if let Some((name, _)) = self.current().find(is_stuck) {
            let message = format!(
                "too few voters have their data, and the old Pod {name} may still run and hold the latest writes; bring \
                 its node back if you can, since a restore begins once that Pod is gone"
            );
            return Some(Decision::stalled(Warning::QuorumLost, message));
        }
        let name = self.silent_survivor()?;
        Some(Decision::stalled(
            Warning::QuorumLost,
            self.unheard("too few voters have their data", name),
        ))
    }

    /// etcd serves nothing after a restart until it has a quorum, so this may last for ever.
    pub(super) fn silent_survivor(&self) -> Option<&'a str> {
        // What a restore has left behind counts again if the restored member is lost at once.
        let slots = self.facts.slots.iter().map(|(name, slot)| (name.as_str(), slot));
        let left_behind =
            slots.filter(|(_, slot)| self.is_superseded(slot) && slot.has_data() && self.peers.is_empty());
        let silent = self
            .survivors()
            .chain(left_behind)
            .filter(|(_, slot)| slot.report.is_none());
        silent
            .min_by_key(|(_, slot)| slot.live_pod().is_some_and(PodFacts::is_running))
            .map(|(name, _)| name)
    }

    fn unheard(&self, situation: &str, name: &str) -> String {
        if self.facts.slot(name).pod.as_ref().is_some_and(PodFacts::is_ready) {
            return format!("{situation}, but {name} is ready; check that the operator can reach its port 2379");
        }
        let remedy = if self.facts.slot(name).complains_of(Complaint::DiskFull) {
            "its disk is full, so give it more room".to_owned()
        } else {
            format!("keep its volume and see its log; its data can be saved from /data/{name}.etcd")
        };
        format!("{situation}, and {name}, which may hold the latest writes, is silent; {remedy}")
    }

    fn wake(&self, name: &str, slot: &Slot) -> Option<Step> {
        if slot.is_legacy() || slot.taken_by.is_some() {
            return None;
        }
        let bootstrap = match &slot.bootstrap {
            // A member that loses its disk has to fail, instead of founding a second cluster.
            Some(bootstrap) if bootstrap.founds => Bootstrap {
                founds: false,
                ..bootstrap.clone()
            },
            Some(_) => return self.revive(name, slot),
            None => Bootstrap::alone(&self.facts.names, name, self.token(), self.epoch),
        };
        Some(Step::WriteBootstrap(name.to_owned(), bootstrap))
    }
}
