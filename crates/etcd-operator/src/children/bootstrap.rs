//! The ConfigMap that tells a member which cluster to join.
//!
//! It outlives the member's Pod, so its annotations are also the operator's record of the member,
//! for when no member answers.

use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::{children::Child, meta::annotation};

use super::lasting_metadata;
use crate::{Cluster, Names, Version, api};

const PEER_URL: &str = "ETCD_INITIAL_ADVERTISE_PEER_URLS";
const MEMBERS: &str = "ETCD_INITIAL_CLUSTER";
const STATE: &str = "ETCD_INITIAL_CLUSTER_STATE";
pub(super) const TOKEN: &str = "ETCD_INITIAL_CLUSTER_TOKEN";

const STANDING: &str = "etcdcluster.f110.dev/standing";
const EPOCH: &str = "etcdcluster.f110.dev/epoch";
const OLD_LOG: &str = "etcdcluster.f110.dev/v3.4-log-until";
const REQUEST: &str = "etcdcluster.f110.dev/request";
const CLUSTER_ID: &str = "etcdcluster.f110.dev/cluster-id";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Bootstrap {
    pub(crate) peer_url: String,
    /// `name=url` for every member.
    pub(crate) members: String,
    /// Whether a member without data founds a cluster. Otherwise it joins one, or fails.
    pub(crate) founds: bool,
    pub(crate) token: String,
    pub(crate) standing: Standing,
    /// Raised by each restore, which leaves the members of earlier epochs behind.
    pub(crate) epoch: u32,
    pub(crate) cluster_id: Option<u64>,
    pub(crate) is_temporary: bool,
    /// The version that the member was last seen to run.
    pub(crate) version: Option<Version>,
    /// The raft index up to which etcd 3.4 may have written the log; the highest number while it runs.
    pub(crate) old_log_until: Option<u64>,
    /// The uid of the EtcdRestore that it is being filled for.
    pub(crate) request: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Not known to vote: it is on its way in or out.
    Unsure,
    Voter,
    /// It is being filled from a snapshot, and what it holds so far is of no value.
    Restoring,
}

impl Bootstrap {
    /// For a member that knows only itself.
    pub(crate) fn alone(names: &Names, member: &str, token: String, epoch: u32) -> Self {
        let peer_url = names.peer_url(member);
        Self {
            members: format!("{member}={peer_url}"),
            peer_url,
            founds: false,
            token,
            standing: Standing::Unsure,
            epoch,
            cluster_id: None,
            is_temporary: false,
            version: None,
            old_log_until: None,
            request: None,
        }
    }

    pub(crate) fn read(map: &ConfigMap) -> Self {
        let entry = |name: &str| {
            map.data
                .as_ref()
                .and_then(|data| data.get(name))
                .cloned()
                .unwrap_or_default()
        };
        Self {
            peer_url: entry(PEER_URL),
            members: entry(MEMBERS),
            // Which is etcd's default.
            founds: entry(STATE) != "existing",
            token: entry(TOKEN),
            standing: match annotation(map, STANDING) {
                Some("voter") => Standing::Voter,
                Some("restoring") => Standing::Restoring,
                _ => Standing::Unsure,
            },
            epoch: annotation(map, EPOCH)
                .and_then(|epoch| epoch.parse().ok())
                .unwrap_or_default(),
            cluster_id: annotation(map, CLUSTER_ID).and_then(|id| u64::from_str_radix(id, 16).ok()),
            is_temporary: annotation(map, api::TEMPORARY_MEMBER_ANNOTATION).is_some(),
            old_log_until: annotation(map, OLD_LOG).and_then(|index| index.parse().ok()),
            request: annotation(map, REQUEST).map(str::to_owned),
            version: annotation(map, api::VERSION_LABEL).and_then(|tag| tag.parse().ok()),
        }
    }

    /// It also removes the annotations that it has no value for.
    pub(crate) fn render(&self, cluster: &Cluster, member: &str) -> Child {
        let state = if self.founds { "new" } else { "existing" };
        let entries = [
            (PEER_URL, &*self.peer_url),
            (MEMBERS, &self.members),
            (STATE, state),
            (TOKEN, &self.token),
        ];
        let map = ConfigMap {
            metadata: lasting_metadata(cluster, &Names::bootstrap_config_map(member)),
            data: Some(entries.map(|(name, value)| (name.to_owned(), value.to_owned())).into()),
            ..ConfigMap::default()
        };
        let standing = match self.standing {
            Standing::Unsure => "unsure",
            Standing::Voter => "voter",
            Standing::Restoring => "restoring",
        };
        Child::new(&map)
            .annotation(STANDING, standing)
            .annotation(EPOCH, self.epoch.to_string().as_str())
            .annotation(OLD_LOG, self.old_log_until.map(|index| index.to_string()).as_deref())
            .annotation(REQUEST, self.request.as_deref())
            .annotation(CLUSTER_ID, self.cluster_id.map(|id| format!("{id:x}")).as_deref())
            .annotation(api::TEMPORARY_MEMBER_ANNOTATION, self.is_temporary.then_some("true"))
            .annotation(
                api::VERSION_LABEL,
                self.version.as_ref().map(Version::to_string).as_deref(),
            )
    }
}

#[cfg(test)]
mod tests {
    use kube_utils::children::Step;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{cluster, version};

    #[test]
    fn what_is_written_or_patched_is_read_back() {
        let cluster = cluster(json!({}));
        let bare = Bootstrap {
            founds: true,
            ..Bootstrap::alone(cluster.names(), "db-1", "a".into(), 0)
        };
        let full = Bootstrap {
            standing: Standing::Voter,
            cluster_id: Some(u64::MAX),
            old_log_until: Some(u64::MAX),
            is_temporary: true,
            request: Some("uid".into()),
            version: Some(version("v3.6.1")),
            ..Bootstrap::alone(cluster.names(), "db-1", "b".into(), 2)
        };
        let typed = |map: &Value| serde_json::from_value::<ConfigMap>(map.clone()).unwrap();
        let child = |bootstrap: &Bootstrap| bootstrap.render(&cluster, "db-1").unrecorded();
        for (first, second) in [(&bare, &full), (&full, &bare)] {
            let mut map = child(first).manifest(cluster.resource());
            assert_eq!(Bootstrap::read(&typed(&map)), *first);
            let Step::Patch(patch) = child(second).step(cluster.resource(), Some(&typed(&map))) else {
                unreachable!("they differ");
            };
            json_patch::merge(&mut map, &patch);
            assert_eq!(Bootstrap::read(&typed(&map)), *second);
        }
    }
}
