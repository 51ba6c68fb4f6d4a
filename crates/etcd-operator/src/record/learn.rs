//! What a pass adds to the record.

use kube_utils::meta;

use super::{Record, has_served};
use crate::{Cluster, EtcdClusterStatus, api, etcd::Authentication, members::Membership};

/// The revision is written down when it has risen by this much, which is little beside a restore's margin.
const REVISION_STEP: i64 = 1_000_000;
const EARLIER_UIDS: usize = 16;

impl Record {
    /// Takes in what a pass has seen. `status` is about to be written.
    pub(crate) fn learn(&mut self, cluster: &Cluster, membership: &Membership<'_>, status: &EtcdClusterStatus) {
        let before = self.clone();
        let unheard = membership.version_unheard().filter(|_| self.restoring.is_none());
        self.has_served |= has_served(status) || unheard.is_some();
        self.is_on_empty_dir = membership.is_on_empty_dir();
        let voters = || membership.voters_on_record();
        self.voters = voters().map(|(name, _)| name.to_owned()).collect();
        let on_claims = voters().filter(|(_, slot)| slot.has_lasting_data());
        self.voters_on_claims = on_claims.map(|(name, _)| name.to_owned()).collect();
        let chosen = cluster.resource().spec.version.is_empty().then(|| cluster.version());
        self.version = membership
            .running_version()
            .or(unheard)
            .or(chosen)
            .map(ToString::to_string)
            .or(self.version.take());
        if let Some(backup) = &status.backup {
            self.backups = backup
                .backup_status_history
                .iter()
                .filter(|attempt| attempt.succeeded)
                .cloned()
                .collect();
        }
        if membership.leader.is_some() {
            if self.is_resumed(cluster.resource()) {
                self.earlier_uids.insert(0, self.resource_uid.clone());
                self.earlier_uids.truncate(EARLIER_UIDS);
            }
            if self.is_returning(cluster.resource()) {
                meta::uid(cluster.resource()).clone_into(&mut self.resource_uid);
                self.backed_up_to = None;
            }
        }
        self.follow_restore(membership);
        match membership.leader.and_then(|(_, leader)| leader.authentication) {
            Some(Authentication::On(revision)) => self.authentication = Some(revision),
            Some(Authentication::Off) => self.authentication = None,
            None => {}
        }
        if let Some(restored) = &mut self.restored {
            let answer = meta::annotation(cluster.resource(), api::ACKNOWLEDGE_RESTORE_ANNOTATION);
            restored.is_acknowledged |= answer.map(str::trim) == Some(&restored.id);
        }
        let highest = membership.highest_revision();
        if *self != before || highest.saturating_sub(self.highest_revision) >= REVISION_STEP {
            self.highest_revision = highest;
        }
    }

    fn follow_restore(&mut self, membership: &Membership<'_>) {
        let request = membership.facts.request.as_ref().map(|request| &*request.id);
        let has_leader = membership.leader.is_some();
        if let Some(done) = self.restoring.take_if(|it| has_leader && membership.epoch >= it.epoch) {
            self.restored = Some(done);
            self.backed_up_to = None;
        }
        // The old members have found their quorum again, or the request has been withdrawn.
        self.restoring.take_if(|it| match it.request.as_deref() {
            None => has_leader,
            asked => asked != request && membership.epoch < it.epoch,
        });
        if let Some((id, restored)) = request.zip(self.restored.as_ref())
            && restored.is_for(id)
            && membership.is_open_to_clients()
        {
            self.answers.insert(id.to_owned(), restored.answer());
        }
    }
}
