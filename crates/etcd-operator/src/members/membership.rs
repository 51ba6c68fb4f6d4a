//! etcd's membership, matched with the objects that each member has.

use std::collections::BTreeSet;

use super::{
    Facts, Remembered, Step,
    facts::{Gate, PodFacts, Slot},
};
use crate::{
    api::PEER_PORT,
    children::bootstrap::Standing,
    etcd::{Alarm, Change, Member, Report},
    spec::quorum,
};

pub(crate) struct Membership<'a> {
    pub(crate) facts: &'a Facts,
    pub(super) remembered: &'a Remembered,
    /// The epoch of the last restore that got as far as a healthy member.
    pub(crate) epoch: u32,
    /// The leader, if it has proved that it has a quorum.
    pub(crate) leader: Option<(&'a str, &'a Report)>,
    /// The members that the leader lists, else those of the member that has applied the most.
    /// Random names come first, and the others by index.
    pub(crate) peers: Vec<Peer<'a>>,
}

pub(crate) struct Peer<'a> {
    pub(crate) member: &'a Member,
    /// Its id in hex, if it has never started and no Pod has its peer URL.
    pub(crate) name: String,
    pub(super) index: Option<usize>,
    pub(crate) slot: &'a Slot,
    /// What this very member has said.
    pub(crate) report: Option<&'a Report>,
    /// Whether it answers and names a leader.
    pub(crate) is_healthy: bool,
    pub(super) layout: Layout,
}

/// The form of a member's peer URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    ByName,
    /// Upstream's form, which lasts only as long as the Pod.
    ByAddress,
    Unknown,
}

impl<'a> Membership<'a> {
    pub(crate) fn new(facts: &'a Facts, remembered: &'a Remembered) -> Self {
        let bootstraps = facts.slots.values().filter_map(|slot| slot.bootstrap.as_ref());
        let epochs = bootstraps.filter(|bootstrap| bootstrap.standing != Standing::Restoring);
        let epoch = epochs.map(|bootstrap| bootstrap.epoch).max().unwrap_or_default();
        let mut membership = Self {
            facts,
            remembered,
            epoch,
            leader: None,
            peers: Vec::new(),
        };

        let informed = || membership.reports().filter(|(_, report)| report.members.is_some());
        let leader = informed()
            .filter(|(_, report)| report.alarms.is_some())
            .max_by_key(|(_, report)| report.health.term);
        let witness = leader.or_else(|| informed().max_by_key(|(_, report)| report.health.applied_index));
        let members = witness.iter().flat_map(|(_, report)| report.members.iter().flatten());
        let mut peers: Vec<Peer<'a>> = members.map(|member| membership.peer(member)).collect();
        peers.sort_by(|a, b| (a.index, &a.name).cmp(&(b.index, &b.name)));
        membership.leader = leader;
        membership.peers = peers;
        membership
    }

    /// Whether a restore has left the slot behind.
    pub(super) fn is_superseded(&self, slot: &Slot) -> bool {
        slot.bootstrap
            .as_ref()
            .map_or(slot.is_legacy() && self.epoch > 0, |bootstrap| {
                bootstrap.epoch < self.epoch
            })
    }

    /// The slots that belong to the cluster as it is now.
    pub(super) fn current(&self) -> impl Iterator<Item = (&'a str, &'a Slot)> {
        let slots = self.facts.slots.iter().map(|(name, slot)| (name.as_str(), slot));
        slots.filter(|(_, slot)| !self.is_superseded(slot) && slot.standing() != Some(Standing::Restoring))
    }

    pub(crate) fn reports(&self) -> impl Iterator<Item = (&'a str, &'a Report)> {
        self.current()
            .filter_map(|(name, slot)| Some((name, slot.report.as_ref()?)))
    }

    /// The ids of the clusters that the members say, or were seen to say, they are in.
    pub(crate) fn cluster_ids(&self) -> BTreeSet<u64> {
        let recorded = self
            .current()
            .filter_map(|(_, slot)| slot.bootstrap.as_ref()?.cluster_id);
        self.reports()
            .map(|(_, report)| report.health.cluster_id)
            .chain(recorded)
            .collect()
    }

    pub(crate) fn voters(&self) -> impl Iterator<Item = &Peer<'a>> + Clone {
        self.peers.iter().filter(|peer| !peer.member.is_learner)
    }

    /// The slots whose ConfigMaps say that they vote.
    pub(crate) fn voters_on_record(&self) -> impl Iterator<Item = (&'a str, &'a Slot)> {
        self.current()
            .filter(|(_, slot)| slot.standing() == Some(Standing::Voter))
    }

    /// How many voters there are, or were when a member last answered.
    pub(crate) fn voter_count(&self) -> usize {
        if self.peers.is_empty() {
            self.voters_on_record().count()
        } else {
            self.voters().count()
        }
    }

    pub(crate) fn healthy_voters(&self) -> usize {
        self.voters().filter(|peer| peer.is_healthy).count()
    }

    pub(crate) fn has_healthy_quorum(&self) -> bool {
        self.leader.is_some() && self.healthy_voters() >= quorum(self.voters().count())
    }

    /// Whether the client Service leads to a healthy voter.
    pub(crate) fn is_open_to_clients(&self) -> bool {
        let is_let_in = |peer: &Peer<'_>| peer.slot.live_pod().is_some_and(|pod| pod.gate != Gate::Closed);
        self.leader.is_some() && self.voters().any(|peer| peer.is_healthy && is_let_in(peer))
    }

    pub(crate) fn is_member(&self, name: &str) -> bool {
        self.peers.iter().any(|peer| peer.name == name)
    }

    pub(crate) fn leads(&self, peer: &Peer<'_>) -> bool {
        self.leader
            .is_some_and(|(_, leader)| leader.health.member_id == peer.member.id)
    }

    pub(crate) fn alarms(&self) -> &'a [Alarm] {
        self.leader
            .and_then(|(_, leader)| leader.alarms.as_deref())
            .unwrap_or_default()
    }

    pub(crate) fn is_corrupt(&self) -> bool {
        self.alarms().iter().any(|alarm| matches!(alarm, Alarm::Corrupt(_)))
    }

    /// The highest revision that any member or backup is known to have had.
    pub(crate) fn highest_revision(&self) -> i64 {
        let reports = self.facts.slots.values().filter_map(|slot| slot.report.as_ref());
        let backups = self.facts.backups.iter().map(|backup| backup.revision);
        reports
            .map(|report| report.health.revision)
            .chain(backups)
            .fold(self.facts.highest_revision, i64::max)
    }

    /// Whether there is a healthy quorum, and no doubt about its data.
    pub(crate) fn can_back_up(&self) -> bool {
        self.has_healthy_quorum() && !self.is_corrupt() && self.cluster_ids().len() == 1
    }

    /// The healthy voter with the newest data; a follower, if one has as much as the leader. It is not
    /// the one that `step` takes out of service.
    pub(crate) fn backup_source(&self, step: &Step) -> Option<&Peer<'a>> {
        let healthy = self
            .voters()
            .filter(|peer| peer.is_healthy && step.stops() != Some(&peer.name));
        healthy.max_by_key(|peer| (peer.report.map(|report| report.health.revision), !self.leads(peer)))
    }

    /// A voter, other than `except`, that has to be healthy and ready before another is disturbed.
    pub(super) fn laggard(&self, except: &str) -> Option<&Peer<'a>> {
        // Older versions fail their readiness probe while an alarm stands.
        let is_ready = |peer: &Peer<'_>| {
            peer.name == except || !self.alarms().is_empty() || peer.slot.pod.as_ref().is_some_and(PodFacts::is_ready)
        };
        self.voters().find(|peer| !peer.is_healthy || !is_ready(peer))
    }

    /// Tells the leader, unless it is the one to be removed.
    pub(super) fn tell(&self, about: &str, change: Change) -> Step {
        let removed = if let Change::Remove(id) = change {
            Some(id)
        } else {
            None
        };
        let staying = self
            .voters()
            .filter(|peer| peer.is_healthy && Some(peer.member.id) != removed);
        match staying.max_by_key(|peer| self.leads(peer)) {
            Some(via) => Step::Tell {
                via: via.name.clone(),
                about: about.to_owned(),
                change,
            },
            None => Step::later("waiting for a healthy voter"),
        }
    }

    /// Whether the operator may be the cause of this member's absence.
    pub(crate) fn may_have_stopped(&self, name: &str) -> bool {
        self.remembered.stopped.as_ref().is_none_or(|stopped| stopped == name)
    }

    pub(super) fn address_url(&self, address: &str) -> String {
        format!("https://{}:{PEER_PORT}", self.facts.names.address_host(address))
    }

    fn peer(&self, member: &'a Member) -> Peer<'a> {
        let names = &self.facts.names;
        let url = if let [url] = &*member.peer_urls {
            url.as_str()
        } else {
            ""
        };
        let has_url = |(name, slot): &(&str, &Slot)| {
            let address = slot.live_pod().and_then(|pod| pod.address.as_ref());
            names.peer_url(name) == url || address.is_some_and(|address| self.address_url(address) == url)
        };
        let name = Some(member.name.as_str()).filter(|name| !name.is_empty());
        let name = name.or_else(|| Some(self.current().find(has_url)?.0));
        let name = name.map_or_else(|| format!("{:x}", member.id), str::to_owned);
        let first_label = url
            .strip_prefix("https://")
            .and_then(|host| host.split('.').next())
            .unwrap_or_default();
        let slot = self.facts.slot(&name);
        let report = slot
            .report
            .as_ref()
            .filter(|report| report.health.member_id == member.id);
        Peer {
            member,
            index: names.member_index(&name),
            slot,
            report,
            is_healthy: report.is_some_and(|report| report.health.leader != 0),
            layout: match url {
                _ if url == names.peer_url(&name) => Layout::ByName,
                _ if url == self.address_url(first_label) => Layout::ByAddress,
                _ => Layout::Unknown,
            },
            name,
        }
    }
}

impl Peer<'_> {
    pub(super) fn pod_uid(&self) -> Option<String> {
        self.slot.pod.as_ref().map(|pod| pod.uid.clone())
    }

    /// Whether it can never again be this member, or is not meant to.
    pub(super) fn is_lost(&self) -> bool {
        let needs_its_pod = self.member.is_learner || self.layout == Layout::ByAddress;
        (needs_its_pod && self.slot.live_pod().is_none()) || (!self.member.is_learner && !self.slot.has_data())
    }
}
