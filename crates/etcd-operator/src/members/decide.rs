//! The order in which things are seen to.

use std::time::Duration;

use super::{
    Decision, Membership, Peer, Step, Warning, alarms::AWAITING_ROOM, facts::Complaint, membership::Layout,
    versions::Hold,
};
use crate::etcd::Change;

/// How long a voter may stay unhealthy beside a healthy quorum before it is replaced.
const AILING_LIMIT: Duration = Duration::from_mins(5);
/// The same for one that has failed the check at its start. Time does not heal that, but it gets another start.
const DISSENT_LIMIT: Duration = Duration::from_secs(20);

/// The one next step, and what users should know.
pub(crate) fn decide(membership: &Membership<'_>) -> Decision {
    let mut decision = membership.halt().unwrap_or_else(|| membership.go_on());
    decision.warnings.extend(membership.standing_warnings());
    decision
}

impl Membership<'_> {
    /// Stops everything where any step could do harm.
    fn halt(&self) -> Option<Decision> {
        let ids = self.cluster_ids();
        if ids.len() > 1 {
            let ids: Vec<String> = ids.iter().map(|id| format!("{id:x}")).collect();
            let message = format!(
                "the members belong to different clusters, {}; nothing is changed",
                ids.join(" and ")
            );
            return Some(Decision::stalled(Warning::MembersDisagree, message));
        }
        (!self.facts.has_authority).then(|| Step::later("waiting for usable certificates").into())
    }

    /// A restore that has been asked for is prepared whenever the members themselves need no step.
    fn go_on(&self) -> Decision {
        if let Some(step) = self.abandon_request() {
            return step.into();
        }
        let usual = match self.leader {
            Some(_) => self.with_leader(),
            None => self.recover(),
        };
        // A requested restore waits too: it would leave one member, which no other could join.
        if let Some(why) = self
            .held_replacement()
            .filter(|_| usual.step.is_idle() && self.leader.is_some())
        {
            return Decision {
                step: Step::later(why),
                ..usual
            };
        }
        match usual.step.is_idle().then(|| self.restore_as_asked()).flatten() {
            Some(asked) => Decision {
                step: asked.step,
                warnings: [asked.warnings, usual.warnings].concat(),
            },
            None => usual,
        }
    }

    /// With a leader: first what loses nothing, then repairs, then what the spec asks for.
    fn with_leader(&self) -> Decision {
        if let Some(step) = self.record().or_else(|| self.revive_voter()) {
            return step.into();
        }
        if let Some(peer) = self.peers.iter().find(|peer| is_foreign(peer)) {
            let urls = kube_utils::text::excerpt(&peer.member.peer_urls.join(","));
            let name = kube_utils::text::excerpt(&peer.name);
            let message = format!("member {name} has the peer URL {urls}, so no member is added, removed or updated");
            return Decision::stalled(Warning::UnknownMemberLayout, message);
        }
        if !self.has_healthy_quorum() {
            return self.wait_for_others("waiting for a healthy quorum".to_owned());
        }
        let hold = || self.held_replacement().map(Step::later);
        let updates = || {
            self.grow()
                .or_else(hold)
                .or_else(|| self.shrink())
                .or_else(|| self.roll())
        };
        let updates = || updates().filter(|_| !self.facts.is_frozen);
        let planned = || self.join().or_else(|| updates().map(Decision::from));
        (self
            .clear_leftovers()
            .or_else(|| self.remove_lost())
            .or_else(|| self.answer_alarms())
            .map(Decision::from))
        .or_else(|| self.remove_ailing().map(Decision::from))
        .or_else(|| self.tend_learner())
        .or_else(planned)
        .unwrap_or_else(|| self.settle())
    }

    fn remove_lost(&self) -> Option<Step> {
        let peer = self.peers.iter().find(|peer| !peer.is_healthy && peer.is_lost())?;
        Some(self.tell(&peer.name, Change::Remove(peer.member.id)))
    }

    fn remove_ailing(&self) -> Option<Step> {
        // What its successor would lack may be just what ails it.
        self.voters().filter(|_| self.facts.lack.is_none()).find_map(|peer| {
            let ailing_for = self
                .remembered
                .ailing_for(peer.member.id, peer.pod_uid(), self.facts.now);
            if peer.slot.complains_of(Complaint::DataDiffers) {
                self.outvote(peer).filter(|_| ailing_for >= DISSENT_LIMIT)
            } else {
                (ailing_for >= AILING_LIMIT).then(|| self.remove(peer))
            }
        })
    }

    fn settle(&self) -> Decision {
        match self.laggard("") {
            Some(peer) => Step::soon(waiting_for(peer)).into(),
            None if !self.alarms().is_empty() => Step::later(AWAITING_ROOM).into(),
            None if self.awaits_backup() => Step::later("waiting for a backup before the upgrade").into(),
            None => {
                let step = self.refresh_bootstraps().or_else(|| self.await_growth());
                step.or_else(|| self.await_predecessors()).unwrap_or(Step::Rest).into()
            }
        }
    }

    /// A wait, with a warning if a member that has lost its data has to wait too.
    pub(super) fn wait_for_others(&self, why: String) -> Decision {
        match self.voters().find(|peer| !peer.is_healthy && peer.is_lost()) {
            Some(lost) => {
                let message = format!(
                    "{} has lost its data, and cannot be replaced while others are down",
                    lost.name
                );
                Step::soon(why).warning(Warning::CantRepairMember, message)
            }
            None => Step::soon(why).into(),
        }
    }

    fn standing_warnings(&self) -> Vec<(Warning, String)> {
        let facts = self.facts;
        let mut warnings = self.alarm_warnings();
        warnings.extend(self.storage_warnings());
        if let Some(Hold::Unsupported(refusal)) = self.hold() {
            warnings.push((Warning::UnsupportedUpgrade, refusal));
        }
        if facts.version.can_corrupt_data() {
            let message = format!(
                "etcd {} can corrupt its data in a crash; use v3.5.3 or later",
                facts.version
            );
            warnings.push((Warning::VersionNotRecommended, message));
        }
        if facts.size.is_multiple_of(2) {
            let message = format!(
                "{} members survive no more failures than {}",
                facts.size,
                facts.size - 1
            );
            warnings.push((Warning::EvenMemberCount, message));
        }
        warnings
    }
}

/// Someone else has set it up. One that has never started and has no Pod is only in the way.
fn is_foreign(peer: &Peer<'_>) -> bool {
    peer.layout == Layout::Unknown && !peer.member.name.is_empty()
}

pub(super) fn waiting_for(peer: &Peer<'_>) -> String {
    format!(
        "waiting for {} to be {}",
        peer.name,
        if peer.is_healthy { "ready" } else { "healthy" }
    )
}
