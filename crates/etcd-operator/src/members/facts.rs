//! The facts that decisions go by.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Source;
use crate::{
    Names, Version,
    children::bootstrap::{Bootstrap, Standing},
    etcd::Report,
    record::Restoration,
    spec::{DEFAULT_QUOTA, Wish},
};

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub(crate) struct Facts {
    pub(crate) now: Timestamp,
    pub(crate) names: Names,
    pub(crate) size: usize,
    pub(crate) version: Version,
    pub(crate) is_persistent: bool,
    /// Whether any of the data was last seen in an emptyDir.
    pub(crate) was_on_empty_dir: bool,
    /// Whether the spec serves only for repairs.
    pub(crate) is_frozen: bool,
    pub(crate) has_store: bool,
    pub(crate) start: Option<Start>,
    /// Whether it has never been ready, so that it has no writes to lose.
    pub(crate) is_new: bool,
    /// Whether the resource is new, and gets a new cluster if no member of the old one is left.
    pub(crate) may_start_over: bool,
    /// Whether it has, or is to have, data that an empty cluster must not take the place of.
    pub(crate) was_ready: bool,
    /// Whether the Secrets that a new Pod mounts are usable.
    pub(crate) has_authority: bool,
    /// What a new member needs, and is not in place.
    pub(crate) lack: Option<String>,
    /// The successful backups, newest first.
    pub(crate) backups: Vec<Source>,
    /// While the resource is new to the cluster, the mark of the one before. The record may itself come from a
    /// backup, so the store may have later snapshots with that mark.
    pub(crate) earlier_mark: Option<String>,
    /// The highest revision on record.
    pub(crate) highest_revision: i64,
    pub(crate) restoring: Option<Restoration>,
    /// Sets the ids of the next restore apart from those of any other.
    pub(crate) restore_seed: String,
    pub(crate) restores_need_approval: bool,
    /// The id of the restore that someone has approved.
    pub(crate) approval: Option<String>,
    /// Unique to this cluster and moment, should a creation or a restore need it.
    pub(crate) new_token: String,
    /// Whether etcd's own authentication was last seen to be on.
    pub(crate) has_authentication: bool,
    pub(crate) budget: Budget,
    /// The oldest restore that has been asked for, and not answered.
    pub(crate) request: Option<Request>,
    pub(crate) slots: BTreeMap<String, Slot>,
}

/// What a new cluster has been told to start with.
#[derive(Clone, Debug)]
pub(crate) enum Start {
    Empty,
    From(Wish),
    /// An EtcdBackup that is not there yet, as this says.
    Awaited(String),
}

/// An EtcdRestore.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// Its uid.
    pub(crate) id: String,
    pub(crate) wish: Wish,
    /// Whether it may go on without a backup of the present data.
    pub(crate) discards: bool,
    /// Whether the record says that its data has taken over.
    pub(crate) is_carried_out: bool,
}

/// The state of the PodDisruptionBudget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Budget {
    /// There is none of the cluster's own.
    None,
    Open,
    /// It allows no eviction.
    Closed,
    /// It has allowed one whose Pod may not show that yet.
    Evicting,
}

/// Everything that goes by one member's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slot {
    pub(crate) pod: Option<PodFacts>,
    pub(crate) claim: Option<ClaimFacts>,
    pub(crate) bootstrap: Option<Bootstrap>,
    pub(crate) bootstrapped_at: Option<Timestamp>,
    pub(crate) report: Option<Report>,
    /// The kind of an object that has this name and belongs to someone else.
    pub(crate) taken_by: Option<&'static str>,
}

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub(crate) struct PodFacts {
    pub(crate) uid: String,
    pub(crate) life: Life,
    pub(crate) address: Option<String>,
    pub(crate) version: Version,
    /// The size in bytes at which its database is full.
    pub(crate) quota: i64,
    pub(crate) etcd: Process,
    pub(crate) gate: Gate,
    /// Why etcd last ended, if it said so and is not ready again.
    pub(crate) complaint: Option<Complaint>,
    pub(crate) restore: Option<Restore>,
    pub(crate) revision_bump: Option<i64>,
    pub(crate) is_legacy: bool,
    pub(crate) is_persistent: bool,
    pub(crate) is_temporary: bool,
    pub(crate) is_confined: bool,
    /// Whether it is outdated in anything but its version, its storage and its confinement.
    pub(crate) has_drifted: bool,
    /// Whether that is so although nobody has asked for a restart.
    pub(crate) lacks_safeguards: bool,
    pub(crate) is_nudged: bool,
    pub(crate) needs_repair: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Live,
    Ended,
    Leaving,
    /// It has been leaving for too long, as on a node that is cut off.
    Stuck,
}

/// The state of a Pod's etcd container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Process {
    Unstarted,
    Unpullable,
    Stopped,
    Running,
    Ready,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Complaint {
    DiskFull,
    NotPermitted,
    /// The check at its start has found a peer with other data. Either may be at fault.
    DataDiffers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gate {
    None,
    Closed,
    Open,
}

/// How far a restoring Pod's init containers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Restore {
    /// Since this time. If the node restarts, the receiver runs anew in the same Pod.
    Listening(Timestamp),
    Busy,
    Unpullable,
    /// Only a new Pod helps: its image has been corrected since, or the restore tool refuses the
    /// folder that its own failed attempt has left.
    Failed,
}

#[derive(Clone, Copy, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub(crate) struct ClaimFacts {
    pub(crate) is_leaving: bool,
    /// Upstream's data cannot be used by a new Pod: it is tied to the old Pod's address.
    pub(crate) is_legacy: bool,
    /// Whether root has written to it. `fsGroup` does not open every such volume to another user.
    pub(crate) is_roots: bool,
    /// When it was made, if it has never had a volume.
    pub(crate) unbound_since: Option<Timestamp>,
    /// Whether it names no storage class, which the API server would have done if there were a default.
    pub(crate) lacks_class: bool,
    /// Whether the template has changed since.
    pub(crate) has_drifted: bool,
    /// Whether only a new claim can be as the spec says: this one does not grow, or is another user's.
    pub(crate) is_unfit: bool,
    pub(crate) size: Size,
}

/// How a claim's size compares with the template's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Size {
    /// Or there is nothing to be done about it.
    #[default]
    Enough,
    TooSmall,
    Growing,
}

impl Facts {
    pub(crate) fn slot(&self, name: &str) -> &Slot {
        static EMPTY: Slot = Slot {
            pod: None,
            claim: None,
            bootstrap: None,
            bootstrapped_at: None,
            report: None,
            taken_by: None,
        };
        self.slots.get(name).unwrap_or(&EMPTY)
    }
}

impl Slot {
    pub(crate) fn live_pod(&self) -> Option<&PodFacts> {
        self.pod.as_ref().filter(|pod| pod.life == Life::Live)
    }

    pub(crate) fn standing(&self) -> Option<Standing> {
        self.bootstrap.as_ref().map(|bootstrap| bootstrap.standing)
    }

    /// The uid of the EtcdRestore that it is being filled for.
    pub(crate) fn request(&self) -> Option<&str> {
        self.bootstrap.as_ref()?.request.as_deref()
    }

    /// The size in bytes at which its database is full.
    pub(crate) fn quota(&self) -> i64 {
        self.pod.as_ref().map_or(DEFAULT_QUOTA, |pod| pod.quota)
    }

    pub(crate) fn is_legacy(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.is_legacy)
    }

    pub(crate) fn is_temporary(&self) -> bool {
        match &self.pod {
            Some(pod) => pod.is_temporary,
            None => self.bootstrap.as_ref().is_some_and(|bootstrap| bootstrap.is_temporary),
        }
    }

    pub(crate) fn complains_of(&self, complaint: Complaint) -> bool {
        self.live_pod().is_some_and(|pod| pod.complaint == Some(complaint))
    }

    /// Whether no new member can have this name until someone else acts.
    pub(crate) fn is_blocked(&self) -> bool {
        self.taken_by.is_some() || self.pod.as_ref().is_some_and(|pod| pod.life == Life::Stuck)
    }

    /// Whether a new Pod would find the member's data.
    pub(crate) fn has_lasting_data(&self) -> bool {
        let may_be_used = |claim: ClaimFacts| claim.unbound_since.is_none() || self.bootstrap.is_some();
        self.claim
            .is_some_and(|claim| !claim.is_leaving && !claim.is_legacy && may_be_used(claim))
            && self.pod.as_ref().is_none_or(|pod| pod.is_persistent)
            && self.has_begun()
    }

    /// Whether it may hold a member's data. In doubt, it does.
    pub(crate) fn has_data(&self) -> bool {
        // A Pod keeps a deleted claim for as long as it lives, if it has got as far as mounting it.
        let holds = |pod: &PodFacts| {
            !pod.is_persistent
                || self.report.is_some()
                || (self.claim.is_some() && (pod.address.is_some() || pod.has_started()))
        };
        self.has_lasting_data() || (self.has_begun() && self.live_pod().is_some_and(holds))
    }

    /// False for a joiner that still waits for its ConfigMap, and for an unfinished restore.
    fn has_begun(&self) -> bool {
        match self.standing() {
            Some(standing) => standing != Standing::Restoring,
            None => self
                .pod
                .as_ref()
                .is_none_or(|pod| pod.gate != Gate::Closed || pod.has_started()),
        }
    }
}

impl PodFacts {
    pub(crate) fn is_running(&self) -> bool {
        matches!(self.etcd, Process::Running | Process::Ready)
    }

    pub(crate) fn has_started(&self) -> bool {
        self.is_running() || self.etcd == Process::Stopped
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.life == Life::Live && self.etcd == Process::Ready
    }

    pub(crate) fn is_leaving(&self) -> bool {
        matches!(self.life, Life::Leaving | Life::Stuck)
    }

    /// What sets this run of its receiver apart from any other, while it waits for a snapshot.
    pub(crate) fn listener(&self) -> Option<String> {
        let Some(Restore::Listening(since)) = self.restore else {
            return None;
        };
        Some(format!("{} {since}", self.uid))
    }
}
