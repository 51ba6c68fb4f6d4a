//! What has to outlast the status, the resource and the operator, kept in a ConfigMap.

mod fallback;
mod learn;
mod rebuild;

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_utils::{fields::is_default, meta, owner, time::stored};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::fallback::{InEffect, Validity};
use crate::{
    Cluster, EtcdCluster, EtcdClusterSpec, EtcdClusterStatus,
    api::{self, BackupAttempt, BackupStatus, Point, RestoredStatus},
    backup::Answer,
    children,
};

const ENTRY: &str = "record.json";

/// A stored format: every later release has to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Record {
    /// The uid of the resource that the cluster began under.
    #[serde(skip)]
    pub(crate) identity: String,
    /// The resource that it was begun or last had a leader under.
    pub(crate) resource_uid: String,
    /// The resources that this one is a restored copy of, newest first. It prunes their backups too.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) earlier_uids: Vec<String>,
    /// The members whose ConfigMaps a restored resource waits for.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) voters: Vec<String>,
    /// Those whose claims it waits for too.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) voters_on_claims: Vec<String>,
    /// Whether clients were ever told that it is ready, or may have used it all the same.
    pub(crate) has_served: bool,
    /// The version that it runs, or was given for want of one in the spec.
    pub(crate) version: Option<String>,
    pub(crate) last_valid_spec: Option<EtcdClusterSpec>,
    /// Whether any of its data is, or last was, in an emptyDir.
    pub(crate) is_on_empty_dir: bool,
    pub(crate) highest_revision: i64,
    /// The successful ones, newest first.
    pub(crate) backups: Vec<BackupAttempt>,
    /// The [place](crate::backup::place) of the newest, unless there has been a restore or a new resource since.
    pub(crate) backed_up_to: Option<String>,
    /// The restore that is under way.
    pub(crate) restoring: Option<Restoration>,
    /// The last that has got as far as a leader.
    pub(crate) restored: Option<Restoration>,
    /// Whether it gets a continuous backup unless its spec says otherwise, as those do that began with this operator.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) streams_by_default: bool,
    /// While etcd's own authentication is on, the number that each change of its users or roles raises.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) authentication: Option<u64>,
    /// By the uid of each EtcdBackup and EtcdRestore that has been carried out, and does not show it yet.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) answers: BTreeMap<String, Answer>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) verification: Option<Verification>,
}

/// The outcome of the last trial restore.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Verification {
    pub(crate) ended_at: Timestamp,
    pub(crate) is_good: bool,
    /// Whether the store lacks something, which a new snapshot makes up for.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) needs_snapshot: bool,
    pub(crate) message: String,
}

/// One restore.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Restoration {
    /// What people approve and acknowledge it by.
    pub(crate) id: String,
    pub(crate) path: String,
    pub(crate) taken_at: Timestamp,
    /// Of the members that it makes.
    pub(crate) epoch: u32,
    /// What it adds to the snapshot's revision. Zero if the version cannot.
    pub(crate) revision_bump: i64,
    /// Whether someone knows of it, has asked for it, or it only gave a new cluster its first data.
    pub(crate) is_acknowledged: bool,
    /// Of the data that it restores, if that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) revision: i64,
    /// How far it goes beyond the snapshot.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) replayed_to: Option<Point>,
    /// The uid of the EtcdRestore that has asked for it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) request: Option<String>,
    /// The backup of the data that such a one replaces.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) saved_as: String,
}

impl Record {
    /// For a cluster that begins with `resource`.
    pub(crate) fn new(resource: &EtcdCluster) -> Self {
        let uid = meta::uid(resource);
        Self {
            identity: uid.to_owned(),
            resource_uid: uid.to_owned(),
            streams_by_default: true,
            ..Self::default()
        }
    }

    /// Whether a ConfigMap of the record's name is one, readable or not, and not someone else's.
    pub(crate) fn is_in(map: &ConfigMap, resource: &EtcdCluster) -> bool {
        meta::annotation(map, api::IDENTITY_ANNOTATION).is_some()
            && owner::controller_of(map).is_none_or(|controller| controller.uid == meta::uid(resource))
    }

    pub(crate) fn read(map: &ConfigMap) -> Option<Self> {
        let record = serde_json::from_str(map.data.as_ref()?.get(ENTRY)?).ok()?;
        Some(Self {
            identity: meta::annotation(map, api::IDENTITY_ANNOTATION)?.to_owned(),
            ..record
        })
    }

    pub(crate) fn render(&self, cluster: &Cluster) -> ConfigMap {
        let mut map = ConfigMap {
            metadata: children::lasting_metadata(cluster, &cluster.names().record_config_map()),
            data: Some([(ENTRY.to_owned(), format!("{:#}", json!(self)))].into()),
            ..ConfigMap::default()
        };
        map.annotations_mut()
            .insert(api::IDENTITY_ANNOTATION.to_owned(), self.identity.clone());
        map
    }

    /// Whether the resource has been created anew, and the cluster has not yet had a leader since.
    pub(crate) fn is_returning(&self, resource: &EtcdCluster) -> bool {
        self.resource_uid != meta::uid(resource)
    }

    /// Whether it is returning as a copy of the old resource, as from a backup, and so is to go on where that was.
    pub(crate) fn is_resumed(&self, resource: &EtcdCluster) -> bool {
        self.is_returning(resource) && identity_on(resource) == Some(&self.identity)
    }

    /// Whether it is returning as another resource of the same name.
    pub(crate) fn is_succeeded(&self, resource: &EtcdCluster) -> bool {
        self.is_returning(resource) && !self.is_resumed(resource)
    }

    /// Whether a new resource gets a new cluster, should none of the old one's members be left.
    pub(crate) fn may_start_over(&self, cluster: &Cluster) -> bool {
        self.is_succeeded(cluster.resource()) && (self.backups.is_empty() || cluster.initial_data().is_some())
    }

    /// The annotation that the resource is yet to get, so that a copy of it knows of this cluster.
    pub(crate) fn missing_annotation(&self, resource: &EtcdCluster) -> Option<String> {
        let is_due = !self.is_returning(resource) && identity_on(resource) != Some(&self.identity);
        is_due.then(|| format!("{}/{}", meta::name(resource), self.identity))
    }

    /// The restore that may have dropped writes, until someone knows of it.
    pub(crate) fn unacknowledged(&self) -> Option<&Restoration> {
        self.restored.as_ref().filter(|restored| !restored.is_acknowledged)
    }

    /// What to say of a restore until someone knows of it.
    pub(crate) fn restore_notice(&self) -> Option<String> {
        let restored = self.unacknowledged()?;
        Some(format!(
            "the data was restored from {} of {:.0}, so any later writes are gone; to acknowledge that, annotate this \
             resource with {}={}",
            restored.path,
            restored.time(),
            api::ACKNOWLEDGE_RESTORE_ANNOTATION,
            restored.id
        ))
    }

    /// Gives a status what it has lost, or is yet to show.
    pub(crate) fn recall(&self, status: &mut EtcdClusterStatus) {
        if let Some(newest) = self.backups.first().filter(|_| status.backup.is_none()) {
            status.backup = Some(BackupStatus {
                succeeded: true,
                last_succeeded_time: newest.execute_time.clone(),
                backup_status_history: self.backups.clone(),
            });
        }
        // One that has been asked for is no news until it has taken over.
        let restoring = self.restoring.as_ref().filter(|restoring| restoring.request.is_none());
        let latest = restoring.or(self.restored.as_ref());
        let is_shown = match (&status.restored, latest) {
            (Some(shown), Some(latest)) => {
                let request = latest.request.as_deref().unwrap_or_default();
                shown.path == latest.path && shown.request == request && !(shown.completed && restoring.is_some())
            }
            (Some(shown), None) => shown.completed,
            (None, _) => false,
        };
        if !is_shown {
            status.restored = latest.map(Restoration::status);
            status.last_ready_transition_time.take_if(|_| restoring.is_some());
        }
    }

    /// Gives a status the backup that is on record because a crash came between the two writes. One that
    /// a person has taken out of the history stays out, since the time of the last success still shows it.
    pub(crate) fn catch_up(&self, status: &mut EtcdClusterStatus) {
        if let (Some(newest), Some(shown)) = (self.backups.first(), &mut status.backup)
            && shown.last_succeeded_time < newest.execute_time
        {
            crate::backup::record(shown, newest, Some(self.backups.len()));
        }
    }
}

impl Restoration {
    pub(crate) fn is_for(&self, request: &str) -> bool {
        self.request.as_deref() == Some(request)
    }

    /// The moment that its data is of.
    fn time(&self) -> Timestamp {
        self.replayed_to.as_ref().map_or(self.taken_at, |point| point.time.0)
    }

    fn answer(&self) -> Answer {
        Answer {
            path: self.path.clone(),
            revision: self.revision,
            time: Some(stored(self.time())),
            saved_as: self.saved_as.clone(),
            ..Answer::default()
        }
    }

    fn status(&self) -> RestoredStatus {
        RestoredStatus {
            path: self.path.clone(),
            backup_time: Some(stored(self.taken_at)),
            replayed_to: self.replayed_to.clone(),
            request: self.request.clone().unwrap_or_default(),
            ..RestoredStatus::default()
        }
    }
}

/// The cluster that the resource says it has had. A copy under another name has had none.
pub(crate) fn identity_on(resource: &EtcdCluster) -> Option<&str> {
    let (name, identity) = meta::annotation(resource, api::IDENTITY_ANNOTATION)?.split_once('/')?;
    (name == meta::name(resource)).then_some(identity)
}

/// Whether the status shows that clients were ever told that the cluster is ready.
pub(crate) fn has_served(status: &EtcdClusterStatus) -> bool {
    status.ready || status.last_ready_transition_time.is_some() || status.creating_completed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::cluster;

    #[test]
    fn a_backup_that_only_the_record_has_reaches_the_status_unless_it_was_taken_out() {
        let at = |second| format!("2026-01-01T00:00:0{second}Z");
        let attempt = |second| json!({"succeeded": true, "path": format!("db_{second}"), "executeTime": at(second)});
        let record: Record = serde_json::from_value(json!({"backups": [attempt(2), attempt(1)]})).unwrap();
        let shown = |last| {
            let backup = json!({"lastSucceededTime": at(last), "backupStatusHistory": [attempt(1)]});
            let mut status: EtcdClusterStatus =
                serde_json::from_value(json!({"ready": true, "backup": backup})).unwrap();
            record.catch_up(&mut status);
            status.backup.unwrap().backup_status_history
        };
        assert_eq!(shown(1), record.backups);
        assert_eq!(shown(2), record.backups[1..]);
    }

    /// If this fails, what an earlier release has stored no longer opens.
    #[test]
    fn the_stored_form_is_read_whole() {
        let restore = json!({
            "id": "0a", "path": "db_1", "takenAt": "2026-01-01T00:00:00Z", "epoch": 2, "revisionBump": 5,
            "isAcknowledged": true, "revision": 9, "replayedTo": {"revision": 9, "time": "2026-01-01T00:00:09Z"},
            "request": "uid", "savedAs": "db_2",
        });
        let stored = json!({
            "resourceUid": "second", "hasServed": true, "version": "v3.5.1", "isOnEmptyDir": true,
            "lastValidSpec": {"members": 3, "version": "", "defragmentSchedule": ""}, "highestRevision": 7,
            "earlierUids": ["first"], "voters": ["db-1", "db-2"], "votersOnClaims": ["db-2"],
            "backups": [{"succeeded": true, "path": "db_1"}], "backedUpTo": "0b", "restoring": restore, "restored": restore,
            "streamsByDefault": true, "authentication": 4, "answers": {"uid": {"path": "db_1", "revision": 3, "time": null}},
            "verification": {"endedAt": "2026-01-01T00:00:00Z", "isGood": true, "message": "m"},
        });
        let annotations = json!({api::IDENTITY_ANNOTATION: "first"});
        let map = json!({"metadata": {"annotations": annotations}, "data": {"record.json": stored.to_string()}});
        let record = Record::read(&serde_json::from_value(map).unwrap()).unwrap();
        assert_eq!((&*record.identity, json!(record)), ("first", stored));
        let rendered = record.render(&cluster(json!({})));
        assert_eq!(Record::read(&rendered), Some(record));
    }
}
