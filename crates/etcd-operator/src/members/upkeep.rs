//! Steps that keep the objects in line with etcd's membership.

use super::{
    Membership, Peer, Step,
    facts::{Gate, Life, Slot},
    membership::Layout,
};
use crate::children::{
    MemberPod,
    bootstrap::{Bootstrap, Standing},
};

impl Membership<'_> {
    /// Writes down who votes, and then lets clients at them.
    pub(super) fn record(&self) -> Option<Step> {
        let is_behind = |peer: &Peer<'_>, wanted: &Bootstrap| {
            // A voter reads the list of members only if it has no data, and then it is to fail anyway.
            let known = peer.slot.bootstrap.clone();
            known
                .map(|known| Bootstrap {
                    members: wanted.members.clone(),
                    ..known
                })
                .as_ref()
                != Some(wanted)
        };
        let write = self.recorded_voters().find(|(peer, wanted)| is_behind(peer, wanted));
        write
            .map(|(peer, wanted)| Step::WriteBootstrap(peer.name.clone(), wanted))
            .or_else(|| {
                let is_shut_in = |peer: &&Peer<'_>| peer.slot.live_pod().is_some_and(|pod| pod.gate == Gate::Closed);
                self.voters()
                    .filter(|peer| !peer.is_lost() && self.predecessor().is_none())
                    .find(is_shut_in)
                    .map(|peer| Step::OpenGate(peer.name.clone()))
            })
    }

    pub(super) fn await_predecessors(&self) -> Option<Step> {
        Some(Step::soon(format!("waiting for the old {} to go", self.predecessor()?)))
    }

    /// A member from before a restore that may still serve, so that clients would meet two clusters.
    fn predecessor(&self) -> Option<&str> {
        let may_serve = |slot: &Slot| {
            slot.pod
                .as_ref()
                .is_some_and(|pod| matches!(pod.life, Life::Live | Life::Leaving))
        };
        let mut slots = self.facts.slots.iter();
        let (name, _) = slots.find(|(_, slot)| self.is_superseded(slot) && may_serve(slot))?;
        Some(name)
    }

    /// Brings the voters' lists of members up to date, once nothing else is to be done.
    pub(super) fn refresh_bootstraps(&self) -> Option<Step> {
        let (peer, wanted) = self
            .recorded_voters()
            .find(|(peer, wanted)| peer.slot.bootstrap.as_ref() != Some(wanted))?;
        Some(Step::WriteBootstrap(peer.name.clone(), wanted))
    }

    fn recorded_voters(&self) -> impl Iterator<Item = (&Peer<'_>, Bootstrap)> {
        let is_ours =
            |peer: &&Peer<'_>| !peer.slot.is_legacy() && peer.slot.taken_by.is_none() && peer.layout != Layout::Unknown;
        self.voters()
            .filter(|peer| peer.slot.has_data())
            .filter(is_ours)
            .map(|peer| (peer, self.bootstrap_for(peer)))
    }

    pub(super) fn bootstrap_for(&self, peer: &Peer<'_>) -> Bootstrap {
        let known = peer.slot.bootstrap.as_ref();
        let entry = |peer: &Peer<'_>| format!("{}={}", peer.name, peer.member.peer_urls.join(","));
        let answering = peer
            .slot
            .pod
            .as_ref()
            .filter(|_| peer.report.is_some() && !peer.member.is_learner);
        Bootstrap {
            peer_url: peer.member.peer_urls.join(","),
            members: self.peers.iter().map(entry).collect::<Vec<_>>().join(","),
            founds: false,
            token: known.map_or_else(|| self.token(), |known| known.token.clone()),
            standing: if peer.member.is_learner {
                Standing::Unsure
            } else {
                Standing::Voter
            },
            epoch: self.epoch,
            old_log_until: self.old_log_until(),
            cluster_id: self.leader.map(|(_, leader)| leader.health.cluster_id),
            is_temporary: peer.slot.is_temporary(),
            request: None,
            version: answering
                .map(|pod| pod.version.clone())
                .or_else(|| known?.version.clone()),
        }
    }

    pub(super) fn token(&self) -> String {
        let known = self.current().find_map(|(_, slot)| slot.bootstrap.as_ref());
        known.map_or(&self.facts.new_token, |known| &known.token).clone()
    }

    pub(super) fn revive_voter(&self) -> Option<Step> {
        let revivable = self.voters().filter(|peer| peer.layout == Layout::ByName);
        revivable
            .into_iter()
            .find_map(|peer| self.revive(&peer.name, peer.slot))
    }

    /// Gives data that outlives its Pod a working Pod. That needs no quorum.
    pub(super) fn revive(&self, name: &str, slot: &Slot) -> Option<Step> {
        if !slot.has_lasting_data() || slot.taken_by.is_some() {
            return None;
        }
        let Some(pod) = &slot.pod else {
            return Some(Step::CreatePod(MemberPod {
                name: name.to_owned(),
                version: self.version_for(slot).clone(),
                is_persistent: true,
                is_temporary: slot.is_temporary(),
                is_gated: slot.standing() != Some(Standing::Voter) || self.predecessor().is_some(),
                is_confined: !self.needs_root(slot),
                user: None,
                restores: false,
                revision_bump: 0,
            }));
        };
        // One that runs is left alone even if it is silent: it may be us who cannot reach it.
        let is_hopeless =
            pod.life == Life::Live && !pod.is_running() && slot.report.is_none() && self.differs(slot, pod);
        (pod.life == Life::Ended || is_hopeless).then(|| Step::DeletePod(name.to_owned()))
    }

    /// Deletes what belongs to no member, apart from the makings of the next one.
    pub(super) fn clear_leftovers(&self) -> Option<Step> {
        let next = self.next_joiner();
        let slots = self.facts.slots.iter();
        let mut strays = slots.filter(|(name, slot)| !self.is_member(name) && slot.request().is_none());
        strays.find_map(|(name, slot)| match next.as_ref().filter(|next| next.name == *name) {
            Some(next) if self.is_fresh(slot, next) => None,
            next => self.clear(name, slot, next.is_some()),
        })
    }

    /// The next step in emptying a slot. The ConfigMap goes last, since it marks the rest as used.
    pub(super) fn clear(&self, name: &str, slot: &Slot, is_needed: bool) -> Option<Step> {
        let name = name.to_owned();
        let claim = slot.claim.filter(|claim| !claim.is_leaving);
        // Upstream leaves claims behind. They go only with their Pod, or when they are in the way.
        let may_go = |is_legacy: bool| !is_legacy || is_needed || self.epoch > 0;
        match &slot.bootstrap {
            // Otherwise it would count as a voter that has lost its data.
            Some(bootstrap) if bootstrap.standing == Standing::Voter && !self.is_superseded(slot) => {
                Some(Step::WriteBootstrap(
                    name,
                    Bootstrap {
                        standing: Standing::Unsure,
                        ..bootstrap.clone()
                    },
                ))
            }
            _ if slot.is_legacy() && claim.is_some() => Some(Step::DeleteClaim(name)),
            _ if slot.pod.as_ref().is_some_and(|pod| !pod.is_leaving()) => Some(Step::DeletePod(name)),
            _ if claim.is_some_and(|claim| may_go(claim.is_legacy)) => Some(Step::DeleteClaim(name)),
            // Its ConfigMap is all that says so.
            _ if self.is_superseded(slot) && slot.pod.as_ref().is_some_and(|pod| pod.life == Life::Leaving) => None,
            bootstrap => bootstrap.as_ref().map(|_| Step::DeleteBootstrap(name)),
        }
    }
}
