//! Turns Kubernetes objects into facts.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::{
    core::v1::{ConfigMap, ContainerState, ContainerStatus, PersistentVolumeClaim, Pod},
    policy::v1::PodDisruptionBudget,
};
use kube_utils::{meta, owner, time::until};

use super::{
    Source,
    claims::claim_facts,
    facts::{Budget, Complaint, Facts, Gate, Life, PodFacts, Process, Restore, Slot},
};
use crate::{
    Cluster, EtcdCluster, EtcdClusterStatus,
    api::{self, RestorePolicy},
    certificates::{Issued, Leaf},
    children::{
        CONTAINER, RECEIVER, UNPACKER,
        bootstrap::{Bootstrap, Standing},
        is_closed,
    },
    pods,
    record::{Record, has_served},
};

/// How long a Pod may outstay its grace period before its name counts as blocked.
const LEAVING_ALLOWANCE: Duration = Duration::from_mins(1);
/// A restore that fails at once is not tried again sooner than this.
const RESTORE_RETRY: Duration = Duration::from_mins(1);

/// The objects that have members' names, by member, whoever owns them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Objects {
    pub(crate) pods: BTreeMap<String, Arc<Pod>>,
    pub(crate) claims: BTreeMap<String, Arc<PersistentVolumeClaim>>,
    pub(crate) bootstraps: BTreeMap<String, Arc<ConfigMap>>,
    pub(crate) budget: Option<Arc<PodDisruptionBudget>>,
}

impl Objects {
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.pods.keys().chain(self.claims.keys()).chain(self.bootstraps.keys())
    }

    /// How many permanent members the resource has, as far as can be told without its spec.
    pub(crate) fn count_members(&self, resource: &EtcdCluster) -> usize {
        let pods = self
            .pods
            .iter()
            .filter(|(_, pod)| owner::controls(resource, &***pod) && !pods::is_temporary(pod));
        let is_voter = |bootstrap: Bootstrap| bootstrap.standing == Standing::Voter && !bootstrap.is_temporary;
        let recorded = self.bootstraps.iter().filter(|(_, map)| is_voter(Bootstrap::read(map)));
        pods.map(|(name, _)| name)
            .chain(recorded.map(|(name, _)| name))
            .collect::<BTreeSet<_>>()
            .len()
    }

    /// Everything but what the members themselves report, and what other resources ask for.
    pub(crate) fn observe(
        &self,
        cluster: &Cluster,
        record: &Record,
        status: &EtcdClusterStatus,
        issued: Option<&Issued>,
        now: Timestamp,
    ) -> Facts {
        let lineage = cluster.lineage();
        let is_new = !record.has_served && !has_served(status);
        let attempts = status
            .backup
            .as_ref()
            .map_or(&record.backups, |backup| &backup.backup_status_history);
        let backups: Vec<Source> = attempts
            .iter()
            .filter_map(|attempt| Source::of_attempt(attempt, &lineage, is_new))
            .collect();
        let approval = meta::annotation(cluster.resource(), api::APPROVE_RESTORE_ANNOTATION);
        Facts {
            now,
            names: cluster.names().clone(),
            size: cluster.size(),
            version: cluster.version().clone(),
            is_persistent: cluster.is_persistent(),
            was_on_empty_dir: record.is_on_empty_dir,
            is_frozen: false,
            has_store: cluster.storage().is_some(),
            start: None,
            is_new,
            may_start_over: record.may_start_over(cluster),
            was_ready: !is_new || record.restoring.is_some() || record.restored.is_some() || !backups.is_empty(),
            has_authority: issued.is_some(),
            lack: None,
            backups,
            earlier_mark: record
                .is_returning(cluster.resource())
                .then(|| cluster.mark_under(&record.resource_uid)),
            highest_revision: record.highest_revision,
            restoring: record.restoring.clone(),
            restore_seed: record.restored.as_ref().map_or(lineage, |restored| restored.id.clone()),
            restores_need_approval: cluster.spec().restore_policy == RestorePolicy::Manual,
            approval: approval.map(|id| id.trim().to_owned()),
            new_token: format!("{}-{}", meta::uid(cluster.resource()), now.as_nanosecond()),
            has_authentication: record.authentication.is_some(),
            budget: self.budget(cluster),
            request: None,
            slots: self
                .names()
                .map(|name| (name.clone(), self.slot(cluster, name, issued, now)))
                .collect(),
        }
    }

    fn budget(&self, cluster: &Cluster) -> Budget {
        let is_own = |budget: &&PodDisruptionBudget| cluster.owns(*budget) && !meta::is_deleting(*budget);
        let Some(budget) = self.budget.as_deref().filter(is_own) else {
            return Budget::None;
        };
        let evicted = budget.status.as_ref().and_then(|status| status.disrupted_pods.as_ref());
        match evicted {
            Some(pods) if !pods.is_empty() => Budget::Evicting,
            _ if is_closed(budget) => Budget::Closed,
            _ => Budget::Open,
        }
    }

    fn slot(&self, cluster: &Cluster, name: &str, issued: Option<&Issued>, now: Timestamp) -> Slot {
        let (pod, foreign_pod) = sort_out(self.pods.get(name), |pod| cluster.owns(pod));
        let (claim, foreign_claim) = sort_out(self.claims.get(name), |claim| cluster.keeps(claim));
        let (map, foreign_map) = sort_out(self.bootstraps.get(name), |map| cluster.keeps(map));
        let foreign = [
            (foreign_pod, "Pod"),
            (foreign_claim && cluster.is_persistent(), "PersistentVolumeClaim"),
            (foreign_map, "ConfigMap"),
        ];
        Slot {
            pod: pod.map(|pod| pod_facts(pod, cluster, issued, now)),
            claim: claim.map(|claim| claim_facts(claim, cluster, now)),
            bootstrap: map.map(Bootstrap::read),
            bootstrapped_at: map.map(meta::created_at),
            report: None,
            taken_by: foreign
                .into_iter()
                .find_map(|(is_foreign, kind)| is_foreign.then_some(kind)),
        }
    }
}

/// The object if it is the cluster's own, and whether it is someone else's.
fn sort_out<K>(object: Option<&Arc<K>>, is_own: impl Fn(&K) -> bool) -> (Option<&K>, bool) {
    let own = object.map(|object| &**object).filter(|object| is_own(object));
    (own, object.is_some() && own.is_none())
}

fn pod_facts(pod: &Pod, cluster: &Cluster, issued: Option<&Issued>, now: Timestamp) -> PodFacts {
    // Until the Secret is renewed, a new Pod would be just as outdated.
    let renews = issued.is_some_and(|it| !Leaf::Server.is_due(it.certificate.as_bytes(), cluster.names(), now));
    let trusts_others = issued.is_some_and(|issued| issued.is_news_to(pod));
    let etcd = process(pod);
    let is_legacy = pods::is_legacy(pod);
    let life = match &pod.metadata.deletion_timestamp {
        Some(deadline) if until(now, deadline.0) > LEAVING_ALLOWANCE => Life::Stuck,
        Some(_) => Life::Leaving,
        None if matches!(pods::phase(pod), "Failed" | "Succeeded") => Life::Ended,
        // Its etcd has no data, and so cannot be the member that it is started as.
        None if !pods::is_persistent(pod) && pods::is_copy(pod) => Life::Ended,
        // Its sidecar keeps it in the phase Running, but its etcd is never started again.
        None if is_legacy && etcd == Process::Stopped => Life::Ended,
        None => Life::Live,
    };
    PodFacts {
        uid: meta::uid(pod).to_owned(),
        life,
        address: pod.status.as_ref().and_then(|status| status.pod_ip.clone()),
        version: pods::version(pod).unwrap_or_else(|| cluster.version().clone()),
        quota: pods::quota(pod),
        etcd,
        gate: gate(pod),
        complaint: complaint(pod),
        restore: restore(pod, cluster, now).filter(|_| !is_legacy),
        revision_bump: pods::revision_bump(pod),
        is_legacy,
        is_persistent: pods::is_persistent(pod),
        is_confined: pods::is_confined(pod, cluster),
        is_temporary: pods::is_temporary(pod),
        has_drifted: trusts_others
            || pods::has_drifted(pod, cluster)
            || (renews && pods::has_due_certificate(pod, cluster, now)),
        lacks_safeguards: trusts_others || pods::lacks_safeguards(pod, cluster),
        is_nudged: meta::annotation(pod, api::NUDGED_AT_ANNOTATION).is_some(),
        needs_repair: pods::needs_repair(pod, now),
    }
}

fn process(pod: &Pod) -> Process {
    let Some(etcd) = pods::container(pod, CONTAINER) else {
        return Process::Unstarted;
    };
    let has_ended = |state: &Option<ContainerState>| state.as_ref().is_some_and(|state| state.terminated.is_some());
    if pods::is_ready(pod) {
        Process::Ready
    } else if etcd.state.as_ref().is_some_and(|state| state.running.is_some()) {
        Process::Running
    } else if has_ended(&etcd.state) || has_ended(&etcd.last_state) {
        Process::Stopped
    } else if is_unpullable(etcd) {
        Process::Unpullable
    } else {
        Process::Unstarted
    }
}

/// The kubelet puts the end of a failed container's log into its status.
fn complaint(pod: &Pod) -> Option<Complaint> {
    let failing = [CONTAINER, UNPACKER]
        .into_iter()
        .filter_map(|name| pods::container(pod, name));
    let states = failing
        .filter(|container| !container.ready)
        .flat_map(|container| [&container.state, &container.last_state]);
    let mut logs = states.filter_map(|state| state.as_ref()?.terminated.as_ref()?.message.as_deref());
    logs.find_map(|log| {
        if log.contains("no space left on device") || log.contains("disk quota exceeded") {
            Some(Complaint::DiskFull)
        } else if log
            .lines()
            .any(|line| line.contains("/data") && line.contains("permission denied"))
        {
            Some(Complaint::NotPermitted)
        } else {
            log.contains("found data inconsistency with peers")
                .then_some(Complaint::DataDiffers)
        }
    })
}

fn is_unpullable(container: &ContainerStatus) -> bool {
    waiting_reason(container).is_some_and(|reason| reason.contains("Image") || reason == "RegistryUnavailable")
}

fn waiting_reason(container: &ContainerStatus) -> Option<&str> {
    container.state.as_ref()?.waiting.as_ref()?.reason.as_deref()
}

fn gate(pod: &Pod) -> Gate {
    let mut gates = pod.spec.iter().flat_map(|spec| spec.readiness_gates.iter().flatten());
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    if !gates.any(|gate| gate.condition_type == api::VOTER_GATE) {
        Gate::None
    } else if conditions.any(|condition| condition.type_ == api::VOTER_GATE && condition.status == "True") {
        Gate::Open
    } else {
        Gate::Closed
    }
}

fn restore(pod: &Pod, cluster: &Cluster, now: Timestamp) -> Option<Restore> {
    pod.spec
        .as_ref()?
        .init_containers
        .as_ref()?
        .iter()
        .find(|container| container.name == RECEIVER)?;
    let [receiver, unpacker] = [RECEIVER, UNPACKER].map(|name| pods::container(pod, name));
    let has_failed = receiver
        .into_iter()
        .chain(unpacker)
        .any(|step| step.restart_count > 0 && !step.ready);
    let lacks_image = receiver.into_iter().chain(unpacker).any(is_unpullable);
    let is_held_up = lacks_image || receiver.is_some_and(|receiver| waiting_reason(receiver).is_some());
    Some(
        match receiver.and_then(|receiver| receiver.state.as_ref()?.running.as_ref()) {
            Some(run) => Restore::Listening(run.started_at.as_ref().map(|time| time.0).unwrap_or_default()),
            None if is_held_up && pods::has_drifted_as_restorer(pod, cluster) => Restore::Failed,
            None if lacks_image => Restore::Unpullable,
            None if has_failed && until(now, meta::created_at(pod)) > RESTORE_RETRY => Restore::Failed,
            None => Restore::Busy,
        },
    )
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{cluster, now, pod};

    #[test]
    fn a_pod_is_stuck_a_minute_after_its_grace_period() {
        let cluster = cluster(json!({}));
        let pod = pod(&cluster, "db-1", json!({"metadata": {"deletionTimestamp": now()}}));
        let lives = [60, 61].map(|seconds| pod_facts(&pod, &cluster, None, now() + seconds.seconds()).life);
        assert_eq!(lives, [Life::Leaving, Life::Stuck]);
    }

    #[test]
    fn what_admission_has_made_of_a_pod_does_not_outdate_it() {
        let cluster = cluster(json!({}));
        let etcd = json!({"name": "etcd", "image": "mirror.example/etcd@sha256:0a"});
        let spec = json!({"securityContext": null, "containers": [{"name": "sidecar"}, etcd]});
        let facts = pod_facts(&pod(&cluster, "db-1", json!({"spec": spec})), &cluster, None, now());
        assert!(facts.is_confined && !facts.has_drifted && facts.version == *cluster.version());
    }

    #[test]
    fn a_restore_is_read_off_the_init_containers() {
        let cluster = cluster(json!({}));
        let read = |container: Value, seconds: i64| {
            let spec = json!({"initContainers": [{"name": RECEIVER}]});
            let pod = pod(
                &cluster,
                "db-1",
                json!({"spec": spec, "status": {"initContainerStatuses": [container]}}),
            );
            restore(&pod, &cluster, now() + seconds.seconds()).unwrap()
        };
        let listening = json!({"name": RECEIVER, "state": {"running": {"startedAt": now()}}});
        assert_eq!(read(listening, 0), Restore::Listening(now()));
        for failing in [RECEIVER, UNPACKER].map(|name| json!({"name": name, "restartCount": 1, "ready": false})) {
            assert_eq!(
                [read(failing.clone(), 60), read(failing, 61)],
                [Restore::Busy, Restore::Failed]
            );
        }
    }
}
