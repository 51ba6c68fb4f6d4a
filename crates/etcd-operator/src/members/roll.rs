//! Planned disruptions: scaling down, restarting and replacing. One at a time, and the leader last.

use std::time::Duration;

use kube_utils::time::until;

use super::{Job, Membership, Peer, Step, decide::waiting_for, facts::ClaimFacts, membership::Layout};
use crate::etcd::Change;

/// For this long after a leader has failed to hand over, it is not asked again.
const HANDOVER_PAUSE: Duration = Duration::from_secs(30);

impl Membership<'_> {
    /// Whether any of upstream's members remain, or the peer URLs that they need.
    pub(super) fn is_taking_over(&self) -> bool {
        self.peers.iter().any(|peer| peer.layout == Layout::ByAddress)
            || self.current().any(|(_, slot)| slot.is_legacy())
    }

    pub(crate) fn is_outdated(&self, peer: &Peer<'_>) -> bool {
        let Some(pod) = peer.slot.live_pod().filter(|pod| !pod.is_temporary) else {
            return false;
        };
        let loses_its_claim = pod.is_persistent && !peer.slot.has_lasting_data();
        pod.is_legacy
            || !pod.is_confined
            || loses_its_claim
            || (pod.is_persistent && peer.slot.claim.is_some_and(|claim| claim.is_unfit))
            || pod.is_persistent != self.facts.is_persistent
            || self.differs(peer.slot, pod)
    }

    /// Whether it is outdated, and a new Pod on the same data would not do.
    pub(super) fn needs_replacing(&self, peer: &Peer<'_>) -> bool {
        let is_fit = |claim: ClaimFacts| !claim.is_roots && !claim.is_unfit;
        let has_own_claim = peer.slot.has_lasting_data() && peer.slot.claim.is_some_and(is_fit);
        let can_restart = self.facts.is_persistent && has_own_claim && peer.layout == Layout::ByName;
        !peer.member.is_learner && !can_restart && self.is_outdated(peer) && !awaits_new_url(peer)
    }

    /// Whether an update has steps left.
    pub(crate) fn has_updates(&self) -> bool {
        self.is_taking_over() || self.temporary().is_some() || self.voters().any(|peer| self.is_outdated(peer))
    }

    /// Why an update or a requested restore has to wait, if a member's successor would lack something.
    pub(crate) fn held_replacement(&self) -> Option<String> {
        let lack = self.facts.lack.as_ref()?;
        let is_due = self.has_updates() || self.request().is_some();
        is_due.then(|| format!("no member is replaced until {lack} is in place"))
    }

    pub(super) fn shrink(&self) -> Option<Step> {
        if self.permanent().count() <= self.size() {
            return None;
        }
        let misplaced = self.permanent().filter(|peer| self.is_misplaced(peer));
        let peer =
            misplaced.max_by_key(|peer| (peer.index.is_none(), peer.index, !peer.is_healthy, !self.leads(peer)))?;
        Some(self.remove(peer))
    }

    pub(super) fn roll(&self) -> Option<Step> {
        let outdated = self
            .permanent()
            .filter(|peer| self.is_outdated(peer) && !awaits_new_url(peer));
        if let Some(peer) = outdated.min_by_key(|peer| self.leads(peer)) {
            // Its successor could not have the name.
            if let Some(kind) = peer.slot.taken_by {
                return Some(Step::later(format!(
                    "{} cannot be updated while someone else's {kind} has its name",
                    peer.name
                )));
            }
            let restart = || self.disturb(peer, Step::DeletePod(peer.name.clone()));
            let replace = || self.disturb(peer, self.tell(&peer.name, Change::Remove(peer.member.id)));
            return Some(if self.needs_replacing(peer) {
                replace()
            } else {
                restart()
            });
        }
        if let Some(peer) = self.temporaries().next_back() {
            return Some(self.remove(peer));
        }
        let peer = self.voters().find(|peer| peer.layout == Layout::ByAddress)?;
        let change = Change::SetPeerUrl(peer.member.id, self.facts.names.peer_url(&peer.name));
        Some(
            self.laggard("")
                .map_or_else(|| self.tell(&peer.name, change), |other| Step::soon(waiting_for(other))),
        )
    }

    /// Removes a voter for good. If it is unhealthy, a healthy quorum is enough.
    pub(super) fn remove(&self, peer: &Peer<'_>) -> Step {
        let step = self.tell(&peer.name, Change::Remove(peer.member.id));
        if peer.is_healthy {
            self.disturb(peer, step)
        } else {
            step
        }
    }

    /// Lets `step` take a voter out of service, once all are healthy and it does not lead.
    fn disturb(&self, peer: &Peer<'_>, step: Step) -> Step {
        if let Some(other) = self.laggard(&peer.name) {
            return Step::soon(waiting_for(other));
        }
        if matches!(self.remembered.job, Some(Job::Backup | Job::Defragmentation)) {
            return Step::later("waiting for a backup or a defragmentation to end");
        }
        let has_failed = self
            .remembered
            .failed_handover
            .is_some_and(|at| until(self.facts.now, at) < HANDOVER_PAUSE);
        let others = self.voters().filter(|other| other.member.id != peer.member.id);
        let successor = others.min_by_key(|other| (self.is_misplaced(other), self.is_outdated(other)));
        match successor.filter(|_| self.leads(peer) && !has_failed) {
            Some(successor) => self.tell(&successor.name, Change::MoveLeader(successor.member.id)),
            None => self.without_evictions(step),
        }
    }
}

/// One of ours that joined in a takeover. Until it has its own name, it must keep its Pod.
pub(super) fn awaits_new_url(peer: &Peer<'_>) -> bool {
    peer.layout == Layout::ByAddress && !peer.slot.is_legacy()
}
