//! Adding a member: claim, Pod, a pause for DNS, learner, ConfigMap, nudge, promotion.

use std::time::Duration;

use kube_utils::time::until;

use super::{
    Decision, Membership, Peer, Step, Warning,
    decide::waiting_for,
    facts::{Complaint, Gate, Life, PodFacts, Process, Slot},
    roll::awaits_new_url,
};
use crate::{children::MemberPod, etcd::Change};

const JOIN_LIMIT: Duration = Duration::from_mins(10);
/// Up to this size, taking a member out would leave no room for a failure.
const NEEDS_STAND_IN: usize = 3;
pub(super) const MOST_STAND_INS: usize = 2;

impl<'a> Membership<'a> {
    pub(crate) fn temporary(&self) -> Option<&Peer<'a>> {
        self.temporaries().next()
    }

    pub(super) fn temporaries(&self) -> impl DoubleEndedIterator<Item = &Peer<'a>> {
        self.peers.iter().filter(|peer| peer.slot.is_temporary())
    }

    pub(super) fn permanent(&self) -> impl DoubleEndedIterator<Item = &Peer<'a>> + Clone {
        self.peers.iter().filter(|peer| !peer.slot.is_temporary())
    }

    pub(crate) fn permanent_voters(&self) -> usize {
        self.permanent().filter(|peer| !peer.member.is_learner).count()
    }

    /// The number of permanent members to have. An update ends at the size that it began with.
    pub(crate) fn size(&self) -> usize {
        let begun_with = self.temporary().and_then(|peer| peer.index).map(|index| index - 1);
        begun_with.filter(|size| *size > 0).unwrap_or(self.facts.size)
    }

    /// Whether its name is none of those that a cluster of this size has.
    pub(super) fn is_misplaced(&self, peer: &Peer<'_>) -> bool {
        peer.index.is_none_or(|index| index > self.size())
    }

    /// The names that are waiting to join, lowest first, and whether they would be temporary.
    fn vacancies(&self) -> (Vec<String>, bool) {
        let names = &self.facts.names;
        let size = self.size();
        let count = self.permanent().count();
        if count > size || self.peers.iter().any(|peer| peer.member.is_learner) {
            return (Vec::new(), false);
        }
        let missing: Vec<String> = (1..=size)
            .map(|index| names.member(index))
            .filter(|name| !self.is_member(name))
            .collect();
        if !missing.is_empty() || self.facts.lack.is_some() || self.temporaries().count() >= self.stand_ins() {
            return (missing, false);
        }
        let spare = (size + 1..=size + MOST_STAND_INS).map(|index| names.member(index));
        (spare.filter(|name| !self.is_member(name)).take(1).collect(), true)
    }

    /// How many temporary members the outdated ones need.
    fn stand_ins(&self) -> usize {
        let size = self.size();
        if self.facts.is_frozen {
            return 0;
        }
        if self.permanent().any(|peer| self.needs_replacing(peer)) {
            // It also shows, before anyone is removed, that a new member can join at all, and use a volume.
            return (size <= NEEDS_STAND_IN
                || self.is_taking_over()
                || self.is_moving_to_claims()
                || self.has_roots_claims()
                || self.has_unfit_claims())
            .into();
        }
        // A restart among fewer than three voters is an outage, which takes someone who asks for it.
        let is_unasked = |peer: &Peer<'_>| {
            self.is_outdated(peer)
                && !awaits_new_url(peer)
                && peer.slot.live_pod().is_some_and(|pod| pod.lacks_safeguards)
        };
        if self.permanent().any(is_unasked) {
            (MOST_STAND_INS + 1).saturating_sub(size)
        } else {
            0
        }
    }

    pub(super) fn next_joiner(&self) -> Option<MemberPod> {
        let (names, is_temporary) = self.vacancies();
        let is_free = |slot: &Slot| !slot.is_blocked() && slot.request().is_none();
        let name = names.into_iter().find(|name| is_free(self.facts.slot(name)))?;
        Some(MemberPod {
            is_temporary,
            ..self.new_pod(&name)
        })
    }

    pub(super) fn new_pod(&self, name: &str) -> MemberPod {
        MemberPod {
            name: name.to_owned(),
            version: self.usable_version().clone(),
            is_persistent: self.gives_claims(),
            is_temporary: false,
            is_gated: true,
            is_confined: true,
            user: None,
            restores: false,
            revision_bump: 0,
        }
    }

    /// Whether all that the slot holds was made for `wanted`, and has never been used.
    pub(super) fn is_fresh(&self, slot: &Slot, wanted: &MemberPod) -> bool {
        let is_unused = |pod: &PodFacts| !pod.has_started() && pod.gate == Gate::Closed;
        slot.bootstrap.is_none()
            && slot.pod.as_ref().is_none_or(is_unused)
            && !self.is_superseded(slot)
            && make_way(slot, wanted).is_none()
    }

    pub(super) fn join(&self) -> Option<Decision> {
        let first = self.vacancies().0.into_iter().next()?;
        let Some(wanted) = self.next_joiner() else {
            return Some(blocked(&first, self.facts.slot(&first)));
        };
        // etcd takes no new member unless all are connected.
        if let Some(peer) = self.laggard("") {
            let wait = Step::soon(waiting_for(peer));
            let message = format!("{} cannot join while {} is down", wanted.name, peer.name);
            let is_repair = self.facts.was_ready && !wanted.is_temporary && !peer.is_healthy;
            return Some(if is_repair {
                wait.warning(Warning::CantRepairMember, message)
            } else {
                wait.into()
            });
        }
        let step = self.prepare(&wanted).map(|address| {
            // Upstream's members can resolve no other names than these.
            let has_legacy = self.peers.iter().any(|peer| peer.slot.is_legacy());
            let url = if has_legacy {
                self.address_url(address)
            } else {
                self.facts.names.peer_url(&wanted.name)
            };
            self.tell(&wanted.name, Change::AddLearner(url))
        });
        Some(step.unwrap_or_else(|step| *step).into())
    }

    /// The address of the `wanted` Pod once DNS knows it, or else the next step towards that.
    pub(super) fn prepare(&self, wanted: &MemberPod) -> Result<&'a str, Box<Step>> {
        let name = &wanted.name;
        let slot = self.facts.slot(&wanted.name);
        let is_leaving = slot.pod.as_ref().is_some_and(PodFacts::is_leaving)
            || (wanted.is_persistent && slot.claim.is_some_and(|claim| claim.is_leaving));
        Err(Box::new(match (make_way(slot, wanted), &slot.pod) {
            (Some(step), _) => step,
            _ if is_leaving => Step::later(format!("waiting for the old {name} to go")),
            (_, None) if wanted.is_persistent && slot.claim.is_none() => Step::CreateClaim(name.clone()),
            (_, None) => Step::CreatePod(wanted.clone()),
            (_, Some(pod)) if pod.etcd == Process::Unpullable => Step::later(format!("{name} cannot pull its image")),
            (_, Some(pod)) => match &pod.address {
                Some(address) if self.remembered.is_in_dns(pod, self.facts.now) => return Ok(address),
                Some(_) => Step::soon(format!("waiting for {name} to appear in DNS")),
                None if self.remembered.has_missed_its_class(slot, pod) => Step::DeletePod(name.clone()),
                None if slot.claim.is_some_and(|claim| claim.unbound_since.is_some()) => {
                    Step::later(format!("waiting for the claim {name} to get a volume"))
                }
                None => Step::await_address(name),
            },
        }))
    }

    pub(super) fn tend_learner(&self) -> Option<Decision> {
        let peer = self.peers.iter().find(|peer| peer.member.is_learner)?;
        let name = peer.name.clone();
        let slot = peer.slot;
        let remove = self.tell(&name, Change::Remove(peer.member.id));
        let Some(pod) = slot.live_pod() else {
            return Some(remove.into());
        };
        let is_needless = if pod.is_temporary {
            self.temporaries().count() > self.stand_ins()
        } else {
            self.is_misplaced(peer)
        };
        if is_needless || slot.taken_by.is_some() || (!pod.is_running() && self.differs(slot, pod)) {
            return Some(remove.into());
        }
        // A new claim from the same template would be no better, so it only makes way for a repair.
        if slot.complains_of(Complaint::NotPermitted) {
            let is_in_the_way = pod.is_temporary && self.permanent_voters() < self.size();
            let gives_up = is_in_the_way || slot.claim.is_some_and(|claim| claim.has_drifted) || !self.gives_claims();
            return Some(
                if gives_up {
                    remove
                } else {
                    Step::later(format!("waiting for {name} to start"))
                }
                .into(),
            );
        }
        if slot
            .bootstrapped_at
            .is_some_and(|since| until(self.facts.now, since) >= JOIN_LIMIT)
        {
            let message = format!("{name} has not caught up in 10 minutes, and starts over");
            return Some(remove.warning(Warning::MemberJoinFailed, message));
        }
        let wanted = self.bootstrap_for(peer);
        let step = if slot.bootstrap.as_ref() != Some(&wanted) {
            Step::WriteBootstrap(name, wanted)
        } else if !pod.has_started() && !pod.is_nudged {
            Step::Nudge(name)
        } else if peer.is_healthy {
            self.tell(&name, Change::Promote(peer.member.id))
        } else {
            Step::soon(format!("waiting for {name} to start"))
        };
        Some(step.into())
    }
}

/// Deletes what cannot serve as the `wanted` Pod or its claim. The slot must hold nothing of value.
fn make_way(slot: &Slot, wanted: &MemberPod) -> Option<Step> {
    let can_restore = |pod: &PodFacts| {
        // Once it has the snapshot it is too late, and the bump is the one that was recorded for it.
        pod.restore.is_some()
            && (pod.listener().is_none() || pod.revision_bump.is_none_or(|bump| bump == wanted.revision_bump))
    };
    let is_usable = |pod: &PodFacts| {
        pod.life == Life::Live
            && pod.is_confined
            && (&pod.version, pod.is_persistent, pod.is_temporary)
                == (&wanted.version, wanted.is_persistent, wanted.is_temporary)
            && if wanted.restores {
                can_restore(pod)
            } else {
                !pod.has_drifted
            }
            && (!pod.is_persistent || slot.claim.is_some_and(|claim| !claim.is_leaving))
    };
    if slot
        .pod
        .as_ref()
        .is_some_and(|pod| !pod.is_leaving() && !is_usable(pod))
    {
        return Some(Step::DeletePod(wanted.name.clone()));
    }
    let is_useless = slot.claim.is_some_and(|claim| {
        // It may be the old template that keeps it from getting a volume that it can use.
        let is_misconceived =
            (claim.unbound_since.is_some() || slot.complains_of(Complaint::NotPermitted)) && claim.has_drifted;
        let is_anothers = claim.is_legacy || claim.is_roots || claim.is_unfit;
        !claim.is_leaving && (is_anothers || is_misconceived || !wanted.is_persistent)
    });
    is_useless.then(|| Step::DeleteClaim(wanted.name.clone()))
}

pub(super) fn blocked(name: &str, slot: &Slot) -> Decision {
    match slot.taken_by {
        Some(kind) => Decision::stalled(
            Warning::NameConflict,
            format!("a {kind} that member {name} needs exists already, and does not belong to this cluster"),
        ),
        None => Decision::stalled(
            Warning::CantRepairMember,
            format!(
                "the old Pod {name} does not go away, and keeps its name until its node is back or no longer exists"
            ),
        ),
    }
}
