//! A cluster as its Kubernetes objects show it, without asking etcd.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use kube::ResourceExt;
use kube_utils::{meta, owner};

use crate::{
    Cluster, EtcdClusterStatus, Phase, api,
    certificates::{self, Identity, Leaf},
    pods,
    spec::quorum,
};

/// A cluster with its Pods, claims and Secrets, for programs that watch or report on it.
///
/// The operator also asks etcd, so the phase in the resource's status knows more than this one.
#[derive(Clone, Debug)]
pub struct ClusterView<'a> {
    cluster: &'a Cluster,
    now: Timestamp,
    pods: Vec<&'a Pod>,
    claims: Vec<&'a PersistentVolumeClaim>,
    secrets: Vec<&'a Secret>,
}

/// A member that exists, or is still to be created.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemberView<'a> {
    /// The name of its Pod.
    pub name: String,
    /// Its Pod, if there is one.
    pub pod: Option<&'a Pod>,
    /// Its claim, if there is one.
    pub claim: Option<&'a PersistentVolumeClaim>,
    /// Whether its name ends in a random suffix instead of an index, as upstream's once did.
    pub has_random_name: bool,
}

/// The stage of a cluster, in the terms of upstream's logs. It displays as it is spelled there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// The first member is starting.
    CreatingFirstNode,
    /// Members are missing or not ready.
    CreatingMembers,
    /// A member is broken, and enough others run.
    Repair,
    /// Too few members run, and there is a backup.
    Restore,
    /// Nothing is to be done, or nothing can be.
    Running,
    /// The temporary member is being added.
    PreparingUpdate,
    /// Members are being renewed.
    UpdatingMember,
    /// The temporary member is being removed.
    TeardownUpdating,
}

impl<'a> ClusterView<'a> {
    /// Picks the cluster's own out of the objects given, which may be those of a whole cache.
    pub fn new(
        cluster: &'a Cluster,
        pods: impl IntoIterator<Item = &'a Pod>,
        claims: impl IntoIterator<Item = &'a PersistentVolumeClaim>,
        secrets: impl IntoIterator<Item = &'a Secret>,
        now: Timestamp,
    ) -> Self {
        let names = cluster.names();
        let is_member = |pod: &&Pod| {
            cluster.owns(*pod)
                && meta::label(*pod, api::NAME_LABEL) == Some(names.cluster())
                && !meta::is_deleting(*pod)
        };
        let mut pods: Vec<&Pod> = pods.into_iter().filter(is_member).collect();
        pods.sort_by_key(|pod| (names.member_index(meta::name(*pod)), meta::name(*pod)));
        let is_near = |secret: &&Secret| secret.metadata.namespace.as_deref() == Some(names.namespace());
        let is_retained = |claim: &PersistentVolumeClaim| {
            meta::namespace(claim) == names.namespace()
                && meta::label(claim, api::NAME_LABEL) == Some(names.cluster())
                && meta::annotation(claim, api::IDENTITY_ANNOTATION).is_some()
                && owner::controller_of(claim).is_none()
        };
        Self {
            cluster,
            now,
            pods,
            claims: claims
                .into_iter()
                .filter(|claim| cluster.owns(*claim) || is_retained(claim))
                .collect(),
            secrets: secrets.into_iter().filter(is_near).collect(),
        }
    }

    /// The Pods that are not being deleted: those with random names, then the others by index.
    pub fn existing(&self) -> &[&'a Pod] {
        &self.pods
    }

    /// The same without the temporary member.
    pub fn permanent(&self) -> impl Iterator<Item = &'a Pod> {
        self.pods.iter().copied().filter(|pod| !pods::is_temporary(pod))
    }

    /// The temporary member.
    pub fn temporary(&self) -> Option<&'a Pod> {
        self.pods.iter().copied().find(|pod| pods::is_temporary(pod))
    }

    /// The members that exist and those that should, in the order of [`existing`](Self::existing).
    pub fn all(&self) -> Vec<MemberView<'a>> {
        let names = self.cluster.names();
        let wanted = (1..=self.cluster.size()).map(|index| names.member(index));
        let mut all: Vec<String> = self.pods.iter().map(|pod| pod.name_any()).chain(wanted).collect();
        all.sort_by_key(|name| (names.member_index(name), name.clone()));
        all.dedup();
        let member = |name: String| MemberView {
            pod: self.pods.iter().copied().find(|pod| meta::name(*pod) == name),
            claim: self.claims.iter().copied().find(|claim| meta::name(*claim) == name),
            has_random_name: names.member_index(&name).is_none(),
            name,
        };
        all.into_iter().map(member).collect()
    }

    /// The certificate authority, if its Secret is there and usable.
    pub fn authority(&self) -> Option<Identity> {
        certificates::load_authority(self.secret(&self.cluster.names().ca_secret())?).ok()
    }

    /// A certificate and its key, if its Secret is there and usable.
    pub fn leaf(&self, leaf: Leaf) -> Option<Identity> {
        leaf.load(self.secret(&leaf.secret_name(self.cluster.names()))?).ok()
    }

    /// The phase that the Pods suggest.
    pub fn phase(&self) -> Phase {
        let count = PodCount {
            pods: self.pods.len(),
            ready: self.pods.iter().filter(|pod| pods::is_ready(pod)).count(),
            has_temporary: self.temporary().is_some(),
            needs_repair: self.needs_repair(),
        };
        count.phase(self.cluster.size(), &self.status())
    }

    /// The stage that the Pods suggest.
    pub fn state(&self) -> State {
        let status = self.status();
        let size = self.cluster.size();
        let count = self.pods.len();
        let is_unready = self.pods.iter().any(|pod| !pods::is_ready(pod));
        let is_outdated = self
            .pods
            .iter()
            .any(|pod| pods::is_outdated(pod, self.cluster, self.now));
        let running = self.pods.iter().filter(|pod| pods::phase(pod) == "Running").count();
        if status.last_ready_transition_time.is_none() {
            let is_first = count == 0 || count == 1 && is_unready;
            return if is_first {
                State::CreatingFirstNode
            } else {
                State::CreatingMembers
            };
        }
        if self.needs_repair() && count > quorum(size) && running >= quorum(size) {
            return State::Repair;
        }
        if self.needs_repair() || count == 0 {
            let mut attempts = status.backup.iter().flat_map(|backup| &backup.backup_status_history);
            return if attempts.any(|attempt| attempt.succeeded) {
                State::Restore
            } else {
                State::Running
            };
        }
        match self.temporary() {
            Some(temporary) if !pods::is_ready(temporary) => State::PreparingUpdate,
            Some(_) if count != size + 1 || is_outdated || is_unready => State::UpdatingMember,
            Some(_) => State::TeardownUpdating,
            None if is_unready => State::CreatingMembers,
            None if is_outdated && count > 3 => State::UpdatingMember,
            None if is_outdated => State::PreparingUpdate,
            None if count < size => State::CreatingMembers,
            None => State::Running,
        }
    }

    fn needs_repair(&self) -> bool {
        self.pods.iter().any(|pod| pods::needs_repair(pod, self.now))
    }

    fn status(&self) -> EtcdClusterStatus {
        self.cluster.resource().status.clone().unwrap_or_default()
    }

    fn secret(&self, name: &str) -> Option<&'a Secret> {
        self.secrets.iter().copied().find(|secret| meta::name(*secret) == name)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CreatingFirstNode => "creatingFirstNode",
            Self::CreatingMembers => "creatingMembers",
            Self::Repair => "repair",
            Self::Restore => "restore",
            Self::Running => "running",
            Self::PreparingUpdate => "preparingUpdate",
            Self::UpdatingMember => "updatingMember",
            Self::TeardownUpdating => "teardownUpdating",
        })
    }
}

/// What the phase follows from.
pub(crate) struct PodCount {
    pub(crate) pods: usize,
    pub(crate) ready: usize,
    pub(crate) has_temporary: bool,
    pub(crate) needs_repair: bool,
}

impl PodCount {
    pub(crate) fn phase(&self, size: usize, status: &EtcdClusterStatus) -> Phase {
        let was_whole = status.last_ready_transition_time.is_some() && status.creating_completed;
        let incomplete = if was_whole { Phase::Degrading } else { Phase::Creating };
        match (self.pods, self.ready) {
            _ if status.phase.is_none() => Phase::Initializing,
            (0, _) => Phase::Pending,
            (1, 0) => Phase::Initializing,
            (pods, _) if pods < size => incomplete,
            _ if self.has_temporary => Phase::Updating,
            _ if self.needs_repair => Phase::Degrading,
            (pods, ready) if ready < pods => incomplete,
            _ => Phase::Running,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        Environment,
        fixtures::{self, now},
    };

    fn cluster(status: Value) -> Cluster {
        let mut resource = fixtures::resource(json!({}));
        resource.status = Some(serde_json::from_value(status).unwrap());
        Cluster::new(resource, &Environment::default()).unwrap()
    }

    /// One Pod per letter: ready, unready, failed, outdated, temporary, or temporary and Unready.
    fn pods(cluster: &Cluster, letters: &str) -> Vec<Pod> {
        let temporary = json!({"annotations": {api::TEMPORARY_MEMBER_ANNOTATION: "true"}});
        let patch = |letter| match letter {
            'u' => json!({"status": {"phase": "Pending"}}),
            'f' => json!({"status": {"phase": "Failed"}}),
            'o' => json!({"metadata": {"labels": {api::VERSION_LABEL: "v3.5.0"}}}),
            't' => json!({"metadata": temporary}),
            'U' => json!({"metadata": temporary, "status": {"phase": "Pending"}}),
            _ => json!({}),
        };
        letters
            .chars()
            .zip(1..)
            .map(|(letter, n)| fixtures::pod(cluster, &format!("db-{n}"), patch(letter)))
            .collect()
    }

    #[test]
    fn the_pods_give_the_phase_and_the_state() {
        let new = cluster(json!({"ready": false, "phase": "Initializing"}));
        let mut status =
            json!({"ready": true, "phase": "Running", "lastReadyTransitionTime": now(), "creatingCompleted": true});
        let old = cluster(status.clone());
        status["backup"] = json!({"backupStatusHistory": [{"succeeded": true}]});
        let saved = cluster(status);
        for (cluster, letters, phase, state) in [
            (&new, "", Phase::Pending, "creatingFirstNode"),
            (&new, "u", Phase::Initializing, "creatingFirstNode"),
            (&new, "ru", Phase::Creating, "creatingMembers"),
            (&old, "rrr", Phase::Running, "running"),
            (&old, "rr", Phase::Degrading, "creatingMembers"),
            (&old, "rru", Phase::Degrading, "creatingMembers"),
            (&old, "rrf", Phase::Degrading, "repair"),
            (&old, "rff", Phase::Degrading, "running"),
            (&saved, "rff", Phase::Degrading, "restore"),
            (&saved, "", Phase::Pending, "restore"),
            (&old, "oor", Phase::Running, "preparingUpdate"),
            (&old, "ooor", Phase::Running, "updatingMember"),
            (&old, "oooU", Phase::Updating, "preparingUpdate"),
            (&old, "root", Phase::Updating, "updatingMember"),
            (&old, "rrrt", Phase::Updating, "teardownUpdating"),
        ] {
            let pods = pods(cluster, letters);
            let view = ClusterView::new(cluster, &pods, [], [], now());
            assert_eq!(
                (view.phase(), view.state().to_string().as_str()),
                (phase, state),
                "{letters}"
            );
        }
    }

    #[test]
    fn random_names_come_first_and_missing_members_are_listed() {
        let cluster = cluster(json!({"ready": false}));
        let pods = [
            fixtures::pod(&cluster, "db-10", json!({})),
            fixtures::pod(&cluster, "db-x7k2p", json!({})),
            fixtures::pod(&cluster, "db-1", json!({"metadata": {"deletionTimestamp": now()}})),
            fixtures::pod(&cluster, "db-2", json!({"metadata": {"ownerReferences": null}})),
            fixtures::pod(&cluster, "db-3", json!({})),
        ];
        let all = ClusterView::new(&cluster, &pods, [], [], now()).all();
        let all: Vec<_> = all
            .iter()
            .map(|member| (&*member.name, member.pod.is_some(), member.has_random_name))
            .collect();
        assert_eq!(
            all,
            [
                ("db-x7k2p", true, true),
                ("db-1", false, false),
                ("db-2", false, false),
                ("db-3", true, false),
                ("db-10", true, false)
            ]
        );
    }
}
