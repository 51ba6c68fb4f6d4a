//! The children as they are declared: which of their fields are ours, and what may be adopted.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret, Service};
use kube::ResourceExt;
use kube_utils::{
    Key, Object,
    children::{Adoption, Child},
    meta, owner,
};

use super::{
    inheritance::Inheritance,
    known::Known,
    observe::{Caches, Shared},
    secrets::RENEWED_AT,
};
use crate::{
    Cluster, Phase, api,
    certificates::{Issued, Leaf},
    children::{self, MemberPod},
    members::{Membership, Step, claims},
};

/// On the client Service, while it leads to members that only a full database keeps from being ready.
const FULL_ANNOTATION: &str = "etcdcluster.f110.dev/database-full";

/// What members need in order to start.
pub(super) struct Prerequisites {
    pub(super) discovery: Child,
    pub(super) client: Child,
    pub(super) account: Child,
    pub(super) role: Child,
    pub(super) binding: Child,
}

/// What follows from the state of the members.
pub(super) struct Desired {
    /// Only if it is to change.
    pub(super) client_service: Option<Child>,
    pub(super) budget: Option<Child>,
    pub(super) cron_job: Option<Child>,
    /// If not, a CronJob is suspended, and none is created.
    pub(super) is_running: bool,
}

pub(super) fn prerequisites(cluster: &Cluster, stored: &Shared, inheritance: &Inheritance) -> Prerequisites {
    let grant = stored.role.as_deref().zip(stored.binding.as_deref());
    let is_inherited =
        grant.is_some_and(|(role, binding)| inheritance.has_access(stored.account.as_deref(), role, binding));
    let binding = replaceable(&children::role_binding(cluster))
        .exact(&["/subjects"])
        .immutable(&["/roleRef"]);
    Prerequisites {
        discovery: replaceable(&children::discovery_service(cluster)).immutable(&["/spec/clusterIP"]),
        client: client_service(cluster, stored.client.as_deref()),
        account: inherited_if(is_inherited, replaceable(&children::service_account(cluster))),
        // Upstream's names every API group. Only who holds that wildcard may write a Role that has it, even to
        // label it, so the patch that adopts it also narrows it.
        role: inherited_if(is_inherited, replaceable(&children::role(cluster))),
        binding: inherited_if(is_inherited, binding),
    }
}

/// Lets `child` adopt what has its name and lacks its label, if that is known to be upstream's.
pub(super) fn inherited_if(is_inherited: bool, child: Child) -> Child {
    if is_inherited {
        child.adopting(Adoption::Orphan)
    } else {
        child
    }
}

/// A child that holds no data. Without an owner, as after a restore from a backup, its label says whose it is.
fn replaceable<K: Object<Scope: 'static>>(object: &K) -> Child {
    Child::new(object).adopting(Adoption::Labelled(api::NAME_LABEL))
}

fn client_service(cluster: &Cluster, stored: Option<&Service>) -> Child {
    client_service_while(is_marked_full(stored), cluster, stored)
}

fn is_marked_full(service: Option<&Service>) -> bool {
    service.is_some_and(|service| meta::annotation(service, FULL_ANNOTATION).is_some())
}

fn client_service_while(is_full: bool, cluster: &Cluster, stored: Option<&Service>) -> Child {
    let mut service = children::client_service(cluster);
    service.spec.get_or_insert_default().publish_not_ready_addresses = is_full.then_some(true);
    let mut child = replaceable(&service);
    if is_full {
        child = child.annotation(FULL_ANNOTATION, "true");
    } else if is_marked_full(stored) {
        child = child
            .annotation(FULL_ANNOTATION, None)
            .without("/spec/publishNotReadyAddresses");
    }
    // Any address will do, but one that is headless has to be made again.
    match stored.and_then(|service| service.spec.as_ref()?.cluster_ip.as_deref()) {
        Some("None") => child.without("/spec/clusterIP").immutable(&["/spec/clusterIP"]),
        _ => child,
    }
}

pub(super) fn policies(known: &Known, membership: &Membership<'_>, step: &Step, caches: &Caches) -> Desired {
    let cluster = &known.cluster;
    let voters = membership.voter_count();
    let budget = if membership.keeps_budget_closed(step) {
        Some(children::closed_budget(cluster))
    } else if membership.is_on_empty_dir() {
        Some(children::quorum_budget(cluster, voters))
    } else {
        children::disruption_budget(cluster, voters)
    };
    let is_running = known.status.phase == Some(Phase::Running);
    let names = cluster.names();
    let secret = match known.record.authentication {
        Some(_) => names.root_secret(),
        None => names.client_secret(),
    };
    let cron_job = children::cron_job_with(secret, cluster, membership.usable_version(), !is_running);
    let service = caches
        .services
        .get(&Key::new(names.namespace(), &names.client_service()));
    let is_full = membership.is_unready_for_lack_of_room();
    // Their own controllers keep writing their statuses.
    Desired {
        client_service: (is_full != is_marked_full(service.as_deref()))
            .then(|| client_service_while(is_full, cluster, service.as_deref())),
        budget: budget.map(|budget| replaceable(&budget).any_version()),
        cron_job: cron_job.map(|cron_job| replaceable(&cron_job).any_version()),
        is_running,
    }
}

/// A member's Pod, which runs as the user that has written its `claim`.
pub(super) fn member(
    cluster: &Cluster,
    pod: &MemberPod,
    claim: Option<&PersistentVolumeClaim>,
    issued: &Issued,
) -> Child {
    let pod = MemberPod {
        user: claim.and_then(|claim| claims::other_user(claim, cluster)),
        ..pod.clone()
    };
    let child = Child::new(&pod.render(cluster, &issued.certificate));
    child.annotation(api::TRUST_ANNOTATION, &*issued.trust).never_repaired()
}

pub(super) fn closed_budget(cluster: &Cluster) -> Child {
    replaceable(&children::closed_budget(cluster)).any_version()
}

/// The same CronJob, on whatever schedule it has.
pub(super) fn on_old_schedule(cron_job: Child) -> Child {
    const REST: &[&str] = &[
        "/metadata",
        "/spec/concurrencyPolicy",
        "/spec/jobTemplate",
        "/spec/suspend",
    ];
    cron_job.repairing_only(REST).unrecorded()
}

/// Puts a child that holds or unlocks the data under the deletion policy. The caller vouches that
/// what has its name is the cluster's.
pub(super) fn lasting(cluster: &Cluster, child: Child) -> Child {
    let child = child.adopting(Adoption::Orphan).unrecorded();
    if cluster.is_retained() { child.retained() } else { child }
}

/// Brings nothing but the ownership of `stored` in line with that policy.
pub(super) fn retention<K: Object<Scope: 'static> + Default>(cluster: &Cluster, stored: &K) -> Child {
    let mut object = K::default();
    *object.meta_mut() = children::lasting_metadata(cluster, meta::name(stored));
    lasting(cluster, Child::new(&object))
}

/// Gives `stored` its owner, and nothing else. The caller vouches that it is the cluster's.
pub(super) fn adoption<K: Object<Scope: 'static> + Default>(stored: &K) -> Child {
    let child = Child::new(&K::default()).named(meta::name(stored));
    child.adopting(Adoption::Orphan).unrecorded()
}

/// Whether the operator has made or adopted a certificate's Secret. Any other is never deleted.
pub(super) fn is_own_secret(cluster: &Cluster, secret: &Secret) -> bool {
    let has_identity = meta::annotation(secret, api::IDENTITY_ANNOTATION).is_some();
    cluster.owns(secret) || (has_identity && owner::controller_of(secret).is_none())
}

/// A leaf's Secret. One that someone else has made for this cluster gets the new files, and stays theirs.
pub(super) fn leaf_secret(
    cluster: &Cluster,
    leaf: Leaf,
    mut secret: Secret,
    stored: Option<&Secret>,
    now: Timestamp,
) -> Child {
    if leaf == Leaf::Server {
        secret.annotations_mut().insert(RENEWED_AT.to_owned(), now.to_string());
    }
    let child = Child::new(&secret)
        .repairing_only(&["/metadata", "/data"])
        .unrecorded()
        .as_repeat()
        .adopting(Adoption::Any);
    if stored.is_none_or(|stored| cluster.keeps(stored)) {
        own_leaf(cluster, child)
    } else {
        child.retained()
    }
}

/// Marks a leaf's Secret as the cluster's, and brings it into the watch.
pub(super) fn own_leaf(cluster: &Cluster, child: Child) -> Child {
    child
        .annotation(api::IDENTITY_ANNOTATION, cluster.identity())
        .label(api::NAME_LABEL, cluster.names().cluster())
}

#[cfg(test)]
mod tests {
    use kube_utils::children::Step;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::cluster;

    /// What is due for a child once it has been edited.
    fn after<K: Object>(declare: fn(&Cluster, Option<&K>) -> Child, edit: &Value) -> Step {
        let cluster = cluster(json!({}));
        let mut stored = declare(&cluster, None).manifest(cluster.resource());
        json_patch::merge(&mut stored, edit);
        let stored: K = serde_json::from_value(stored).unwrap();
        declare(&cluster, Some(&stored)).step(cluster.resource(), Some(&stored))
    }

    #[test]
    fn additions_are_no_drift_except_in_a_selector() {
        let defaults = json!({"metadata": {"labels": {"team": "a"}}, "spec": {"clusterIP": "10.0.0.9"}});
        assert_eq!(after(client_service, &defaults), Step::Leave);
        assert_eq!(
            after(client_service, &json!({"spec": {"selector": {"team": "a"}}})),
            Step::Patch(json!({"spec": {"selector": {"team": null}}}))
        );
        assert_eq!(
            after(client_service, &json!({"spec": {"clusterIP": "None"}})),
            Step::Recreate
        );
    }
}
