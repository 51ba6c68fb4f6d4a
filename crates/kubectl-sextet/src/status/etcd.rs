//! An EtcdCluster's members and backups, as its status has them. No I/O.

use etcd_operator::{EtcdClusterSpec, EtcdClusterStatus, api::MemberStatus};
use jiff::Timestamp;
use kube_utils::conditions;
use serde::Serialize;

use super::report::Id;
use crate::cluster::Object;

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Etcd {
    #[serde(flatten)]
    pub(super) id: Id,
    pub(super) members: Vec<Member>,
    /// Absent if the cluster has no store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) backups: Option<Backups>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) role: Role,
    /// In hexadecimal, as etcdctl prints it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) version: String,
    pub(super) db_size: i64,
    pub(super) in_use_size: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) enum Role {
    Leader,
    Follower,
    Learner,
    /// It does not answer.
    Silent,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Backups {
    /// When the last successful one began.
    pub(super) last: Option<Timestamp>,
    /// The newest revision that continuous backup has stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) restorable_revision: Option<i64>,
    /// Why they are not healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) failure: Option<String>,
}

impl Etcd {
    /// `None` if the status does not decode.
    pub(super) fn of(cluster: &Object) -> Option<Self> {
        let status: EtcdClusterStatus = cluster.status().ok()?;
        let has_store = cluster
            .spec::<EtcdClusterSpec>()
            .map_or(true, |spec| spec.backup.is_some_and(|it| it.storage.is_some()));
        let failure = conditions::find(&status.conditions, "BackupHealthy").filter(|it| it.status == "False");
        let backups = Backups {
            last: status
                .backup
                .as_ref()
                .and_then(|backup| Some(backup.last_succeeded_time.as_ref()?.0)),
            restorable_revision: status.restorable.as_ref().map(|point| point.revision),
            failure: failure.map(|it| format!("{}: {}", it.reason, it.message)),
        };
        Some(Self {
            id: Id::of(cluster),
            members: status.members.into_iter().map(Member::from).collect(),
            backups: has_store.then_some(backups),
        })
    }
}

impl From<MemberStatus> for Member {
    fn from(member: MemberStatus) -> Self {
        Self {
            role: match () {
                () if member.leader => Role::Leader,
                () if member.learner => Role::Learner,
                () if member.version.is_empty() => Role::Silent,
                () => Role::Follower,
            },
            id: if member.id == 0 {
                String::new()
            } else {
                format!("{:x}", member.id)
            },
            name: member.name,
            version: member.version,
            db_size: member.db_size,
            in_use_size: member.in_use_size,
        }
    }
}
