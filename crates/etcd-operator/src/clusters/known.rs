use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_utils::{Key, status::is_paused};

use super::{remembered::Backups, secrets::Certificates, status};
use crate::{
    Cluster, EtcdClusterStatus, backup,
    etcd::Target,
    members::{Facts, Membership},
    record::{InEffect, Record, Validity},
};

/// What is known of a cluster, apart from its members.
pub(super) struct Known {
    pub(super) cluster: Cluster,
    pub(super) validity: Validity,
    pub(super) is_paused: bool,
    pub(super) record: Record,
    pub(super) certificates: Certificates,
    /// The stored status, with what the record knows and what has happened in the background since.
    pub(super) status: EtcdClusterStatus,
}

impl Known {
    pub(super) fn new(
        InEffect { cluster, validity }: InEffect,
        mut record: Record,
        certificates: Certificates,
        backups: &Backups,
        defragmented_at: Option<Time>,
    ) -> Self {
        let is_paused = is_paused(cluster.resource());
        let mut status = cluster.resource().status.clone().unwrap_or_default();
        // The past of a cluster that may yet be forgotten stays out of the new resource's status.
        if !record.may_start_over(&cluster) {
            record.recall(&mut status);
        }
        if !record.is_returning(cluster.resource()) {
            record.catch_up(&mut status);
        }
        if let Some(attempt) = &backups.unreported {
            // Nothing is pruned during a pause, so the history keeps naming the backups from before it.
            let kept = cluster
                .spec()
                .backup
                .as_ref()
                .and_then(backup::kept)
                .filter(|_| !is_paused);
            backup::record(status.backup.get_or_insert_default(), attempt, kept);
            if attempt.succeeded {
                record.backed_up_to.clone_from(&backups.stored_in);
            }
        }
        status.last_defragment_time = status.last_defragment_time.max(defragmented_at);
        Self {
            cluster,
            validity,
            is_paused,
            record,
            certificates,
            status,
        }
    }

    /// Takes in what the members have said.
    pub(super) fn learn(&mut self, membership: &Membership<'_>, backups: &Backups) {
        self.status = status::updated(&self.status, &self.cluster, membership);
        self.record.learn(&self.cluster, membership, &self.status);
        // The record is not stored during a pause. Without this, one backup would follow another.
        if self.is_paused && backups.stored_in.is_some() {
            self.record.backed_up_to.clone_from(&backups.stored_in);
        }
    }

    /// How to reach a member, if it has an address.
    pub(super) fn target(&self, facts: &Facts, member: &str) -> Option<Target> {
        Some(Target {
            pod: Key::new(self.cluster.names().namespace(), member),
            address: facts.slot(member).live_pod()?.address.as_ref()?.parse().ok()?,
            credentials: self.certificates.credentials.clone()?,
        })
    }
}
