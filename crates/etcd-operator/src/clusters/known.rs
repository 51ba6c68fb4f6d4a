use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_utils::{Key, status::is_paused};

use serde_json::json;

use super::{remembered::Backups, requests::Requests, secrets::Certificates, status};
use crate::{
    Cluster, EtcdClusterStatus,
    api::BackupAttempt,
    backup::{self, Answer},
    etcd::Target,
    members::{Facts, Membership},
    record::{InEffect, Record, Validity},
    spec::short_hash,
};

/// What is known of a cluster, apart from its members.
pub(super) struct Known {
    pub(super) cluster: Cluster,
    pub(super) validity: Validity,
    pub(super) is_paused: bool,
    pub(super) record: Record,
    pub(super) certificates: Certificates,
    /// What a new member needs, and is not in place.
    pub(super) lack: Option<String>,
    /// The stored status, with what the record knows and what has happened in the background since.
    pub(super) status: EtcdClusterStatus,
    pub(super) requests: Requests,
    /// The id of the etcd cluster, once the members have been asked.
    pub(super) cluster_id: Option<u64>,
}

impl Known {
    pub(super) fn new(
        InEffect { cluster, validity }: InEffect,
        record: Record,
        certificates: Certificates,
        lack: Option<String>,
        requests: Requests,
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
        status.last_defragment_time = status.last_defragment_time.max(defragmented_at);
        let mut known = Self {
            cluster,
            validity,
            is_paused,
            record,
            certificates,
            lack,
            status,
            requests,
            cluster_id: None,
        };
        known.take_in(backups);
        known
    }

    /// Takes in the outcomes of jobs.
    fn take_in(&mut self, backups: &Backups) {
        if let Some(attempt) = &backups.unreported {
            // Nothing is pruned during a pause or a restore, so the history keeps naming the backups from before it.
            let may_prune = !self.is_paused && self.requests.due_restore(&self.record).is_none();
            let policy = self.cluster.policy().filter(|_| may_prune);
            let history = self.status.backup.get_or_insert_default();
            backup::record(history, attempt, policy.and_then(|policy| policy.kept));
            if let Some(began_at) = attempt.execute_time.as_ref().filter(|_| attempt.succeeded) {
                backup::forget_before(
                    history,
                    policy.map_or(Timestamp::MIN, |policy| policy.cutoff(began_at.0)),
                );
                self.record.backed_up_to.clone_from(&backups.stored_in);
                backups.served.iter().for_each(|id| self.serve(id, attempt));
            }
        }
        if let Some((id, cause)) = &backups.refused_request {
            let refusal = Answer {
                failure: cause.clone(),
                ..Answer::default()
            };
            self.record.answers.insert(id.clone(), refusal);
        }
        self.record.verification = backups.verification.clone().or(self.record.verification.take());
        self.requests.tidy(&mut self.record);
    }

    fn serve(&mut self, request: &str, attempt: &BackupAttempt) {
        if let Some(restoring) = self.record.restoring.as_mut().filter(|it| it.is_for(request)) {
            restoring.saved_as.clone_from(&attempt.path);
        } else if self.requests.due_backups(&self.record).iter().any(|id| id == request) {
            let answer = Answer::of_backup(attempt, self.cluster.storage());
            self.record.answers.insert(request.to_owned(), answer);
        }
    }

    /// Whether the changes between snapshots are to go to the store.
    pub(super) fn is_continuous(&self) -> bool {
        let asked = self.cluster.spec().backup.as_ref().and_then(|backup| backup.continuous);
        self.cluster.storage().is_some() && asked.unwrap_or(self.record.streams_by_default)
    }

    /// Stands for all that calls for a new snapshot when it changes: the folder, the etcd cluster whose changes
    /// are stored, and etcd's users and roles, which no watch reports.
    pub(super) fn place(&self) -> Option<String> {
        let folder = backup::place(self.cluster.storage()?);
        Some(
            match (
                self.cluster_id.filter(|_| self.is_continuous()),
                self.record.authentication,
            ) {
                (None, None) => folder,
                rest => short_hash(json!([folder, rest])),
            },
        )
    }

    /// The newest backup, unless the [place](Self::place) has changed or the data has been restored since.
    pub(super) fn current_backup(&self) -> Option<&BackupAttempt> {
        let is_current = self.record.backed_up_to.is_some() && self.record.backed_up_to == self.place();
        self.record.backups.first().filter(|_| is_current)
    }

    /// Takes in what the members have said.
    pub(super) fn learn(&mut self, membership: &Membership<'_>, backups: &Backups) {
        self.cluster_id = membership.cluster_ids().first().copied();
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
