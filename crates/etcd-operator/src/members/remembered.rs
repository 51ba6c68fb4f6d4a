//! What the operator remembers of a cluster between passes. Losing it only makes things wait longer.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use kube_utils::time::until;

use super::{
    Found, Source,
    facts::{PodFacts, Slot},
};
use crate::Version;

/// How long DNS gets to learn of a Pod. A member that starts sooner is turned away by its peers,
/// and the cached negative answer then keeps it failing for a minute.
const DNS_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub(crate) struct Remembered {
    /// When each Pod, by uid, was first seen with an address.
    pub(super) addressed: BTreeMap<String, Timestamp>,
    /// The Pods, by uid, that were seen waiting for a claim without a class.
    pub(super) classless: BTreeSet<String>,
    /// Since when each member has been unhealthy, in one Pod, beside a healthy quorum.
    pub(super) ailing: BTreeMap<(u64, Option<String>), Timestamp>,
    pub(super) leaderless_since: Option<Timestamp>,
    /// The version that is asked for, and since when.
    pub(super) asked_version: Option<(Version, Timestamp)>,
    /// When each member was last defragmented, unless that has made room.
    pub(super) defragmented: BTreeMap<String, Timestamp>,
    /// When the members were last made to count the pages in use.
    pub(super) recounted_at: Option<Timestamp>,
    /// Whether the voters that answer have the same data, and when they were asked.
    pub(crate) compared: Option<(Timestamp, bool)>,
    /// The claim that the API server has just refused, and why.
    pub(crate) refused_claim: Option<(String, String)>,
    /// When the API server last refused a Pod that was not confined.
    pub(crate) root_refused_at: Option<Timestamp>,
    /// The backups of a new cluster's name, newest first, and when they were listed.
    pub(crate) listed: Option<(Timestamp, Result<Vec<Source>, String>)>,
    pub(super) failed_handover: Option<Timestamp>,
    /// The member that was last stopped on purpose.
    pub(super) stopped: Option<String>,
    /// What runs in the background.
    pub(crate) job: Option<Job>,
    /// The outcome of the last search for a snapshot, and when it ended.
    pub(crate) found: Option<(Timestamp, Result<Found, String>)>,
    /// The [listener](PodFacts::listener) that has received its snapshot.
    pub(crate) delivered_to: Option<String>,
    /// Whether the continuous backup has changes that are not in the store yet.
    pub(crate) has_unstored_changes: bool,
}

/// Work that takes too long for a pass. A cluster has one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Job {
    Backup,
    Pruning,
    Defragmentation,
    Comparison,
    Listing,
    Search,
    Delivery,
    /// The one that runs beside the others.
    Verification,
}

impl Remembered {
    pub(super) fn is_in_dns(&self, pod: &PodFacts, now: Timestamp) -> bool {
        self.addressed
            .get(&pod.uid)
            .is_some_and(|since| until(now, *since) >= DNS_DELAY)
    }

    /// Whether its claim has got a class since the scheduler turned it down, which tries again only
    /// after five minutes.
    pub(super) fn has_missed_its_class(&self, slot: &Slot, pod: &PodFacts) -> bool {
        self.classless.contains(&pod.uid)
            && slot
                .claim
                .is_some_and(|claim| claim.unbound_since.is_some() && !claim.lacks_class)
    }

    pub(super) fn ailing_for(&self, member: u64, pod_uid: Option<String>, now: Timestamp) -> Duration {
        self.ailing
            .get(&(member, pod_uid))
            .map_or(Duration::ZERO, |since| until(now, *since))
    }

    pub(super) fn leaderless_for(&self, now: Timestamp) -> Duration {
        self.leaderless_since.map_or(Duration::ZERO, |since| until(now, since))
    }

    /// When the present version was first asked for, as far as is known.
    pub(super) fn version_asked_at(&self) -> Option<Timestamp> {
        self.asked_version.as_ref().map(|(_, since)| *since)
    }
}
