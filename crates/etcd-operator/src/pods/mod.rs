//! What can be read off a member's Pod.

pub(crate) mod view;

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube_utils::{
    meta::{self, annotation, label},
    time::until,
};

use crate::{
    Cluster, Version, api,
    certificates::Leaf,
    children::{BUMP_FLAG, CONTAINER, DATA_VOLUME, MemberPod, REVISION_MARGIN, safeguards},
    spec::{DEFAULT_QUOTA, Tuning},
};

/// How long a new Pod may take to become ready.
const START_ALLOWANCE: Duration = Duration::from_mins(5);

/// Whether it runs, and its etcd container is ready.
pub fn is_ready(pod: &Pod) -> bool {
    phase(pod) == "Running" && container(pod, CONTAINER).is_some_and(|etcd| etcd.ready)
}

/// Whether it only stands in while others are replaced.
pub fn is_temporary(pod: &Pod) -> bool {
    annotation(pod, api::TEMPORARY_MEMBER_ANNOTATION).is_some()
}

/// Whether upstream's controller made it. Such a Pod has no host name, and cannot resolve any.
pub(crate) fn is_legacy(pod: &Pod) -> bool {
    pod.spec.as_ref().is_none_or(|spec| spec.hostname.is_none())
}

/// Whether it has been created from a backup of a Pod with an emptyDir.
pub(crate) fn is_copy(pod: &Pod) -> bool {
    annotation(pod, api::UID_ANNOTATION).is_some_and(|uid| uid != meta::uid(pod))
}

/// Whether it has ended, or runs with an unready container and is not just starting.
pub fn needs_repair(pod: &Pod, now: Timestamp) -> bool {
    let is_starting =
        annotation(pod, api::RUNNING_AT_ANNOTATION).is_none() && until(now, meta::created_at(pod)) < START_ALLOWANCE;
    match phase(pod) {
        "Failed" => true,
        "Succeeded" => !is_starting,
        "Running" => !is_starting && containers(pod).any(|container| !container.ready),
        _ => false,
    }
}

/// Whether it is a permanent member whose version, certificate or template is not the present one.
pub fn is_outdated(pod: &Pod, cluster: &Cluster, now: Timestamp) -> bool {
    !is_temporary(pod)
        && (version(pod).as_ref() != Some(cluster.version())
            || is_persistent(pod) != cluster.is_persistent()
            || !is_confined(pod, cluster)
            || has_drifted(pod, cluster)
            || has_due_certificate(pod, cluster, now))
}

/// Whether its labels and annotations are exactly the template's, apart from the operator's own.
///
/// The operator itself goes by a hash instead, since others add annotations to Pods too.
pub fn matches_template(pod: &Pod, cluster: &Cluster) -> bool {
    let template = cluster.pod_template();
    let labels = pod
        .metadata
        .labels
        .iter()
        .flatten()
        .filter(|(key, _)| !crate::spec::is_own_label(key));
    let annotations = pod.metadata.annotations.iter().flatten();
    labels.eq(&template.labels)
        && annotations
            .filter(|(key, _)| !crate::spec::is_own_annotation(key))
            .eq(&template.annotations)
}

/// Whether it would be rendered differently now, on the version and the storage that it has.
pub(crate) fn has_drifted(pod: &Pod, cluster: &Cluster) -> bool {
    differs_from_rendered(pod, cluster, false)
}

/// The same, for a Pod that is still to be filled from a snapshot.
pub(crate) fn has_drifted_as_restorer(pod: &Pod, cluster: &Cluster) -> bool {
    differs_from_rendered(pod, cluster, true)
}

fn differs_from_rendered(pod: &Pod, cluster: &Cluster, restores: bool) -> bool {
    rendered_confinement(pod, cluster, restores).is_none()
}

/// Whether it was made to be confined, if it would still be rendered as it was.
fn rendered_confinement(pod: &Pod, cluster: &Cluster, restores: bool) -> Option<bool> {
    let version = version(pod)?;
    let is_persistent = is_persistent(pod);
    let is_temporary = is_temporary(pod);
    let revision_bump = revision_bump(pod).unwrap_or(REVISION_MARGIN);
    let new = MemberPod::new(cluster, meta::name(pod));
    [true, false].into_iter().find(|&is_confined| {
        let same = MemberPod {
            version: version.clone(),
            is_persistent,
            is_temporary,
            is_confined,
            user: annotation(pod, api::USER_ANNOTATION).and_then(|user| user.parse().ok()),
            restores,
            revision_bump,
            ..new.clone()
        };
        annotation(pod, api::SPEC_HASH_ANNOTATION) == Some(&same.hash(cluster))
    })
}

/// What it adds to the revision of the snapshot that it starts from.
pub(crate) fn revision_bump(pod: &Pod) -> Option<i64> {
    let init = pod.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten());
    init.flat_map(|container| container.args.iter().flatten())
        .find_map(|arg| arg.strip_prefix(BUMP_FLAG)?.parse().ok())
}

/// Whether a new Pod of its version would have flags that the operator chooses, and that it lacks.
pub(crate) fn lacks_safeguards(pod: &Pod, cluster: &Cluster) -> bool {
    version(pod).is_some_and(|version| {
        flag(pod, Tuning::COMPACTION_FLAG).is_none()
            || flag(pod, safeguards::checks(&version, cluster.size())) != Some("")
    })
}

/// The size in bytes at which its database is full.
pub(crate) fn quota(pod: &Pod) -> i64 {
    let given = flag(pod, Tuning::QUOTA_FLAG).and_then(|bytes| bytes.parse().ok());
    given.unwrap_or(DEFAULT_QUOTA)
}

/// The rest of the argument that starts with `start`.
fn flag<'a>(pod: &'a Pod, start: &str) -> Option<&'a str> {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let mut args = containers.flat_map(|container| container.args.iter().flatten());
    args.find_map(|arg| arg.strip_prefix(start))
}

pub(crate) fn has_due_certificate(pod: &Pod, cluster: &Cluster, now: Timestamp) -> bool {
    let pem = annotation(pod, api::SERVER_CERT_ANNOTATION).unwrap_or_default();
    Leaf::Server.is_due(pem.as_bytes(), cluster.names(), now)
}

/// Whether it is fully up, and not yet marked as such.
pub(crate) fn has_just_come_up(pod: &Pod) -> bool {
    annotation(pod, api::RUNNING_AT_ANNOTATION).is_none()
        && is_ready(pod)
        && containers(pod).all(|container| container.ready && container.started == Some(true))
}

pub(crate) fn version(pod: &Pod) -> Option<Version> {
    label(pod, api::VERSION_LABEL)?.parse().ok()
}

pub(crate) fn is_persistent(pod: &Pod) -> bool {
    let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes.any(|volume| volume.name == DATA_VOLUME && volume.persistent_volume_claim.is_some())
}

/// It goes by what was asked for, since admission would do to the next Pod what it did to this one.
pub(crate) fn is_confined(pod: &Pod, cluster: &Cluster) -> bool {
    let context = pod.spec.as_ref().and_then(|spec| spec.security_context.as_ref());
    rendered_confinement(pod, cluster, false)
        .or_else(|| rendered_confinement(pod, cluster, true))
        .unwrap_or_else(|| context.is_some_and(|context| context.run_as_non_root == Some(true)))
}

pub(crate) fn phase(pod: &Pod) -> &str {
    pod.status
        .as_ref()
        .and_then(|status| status.phase.as_deref())
        .unwrap_or_default()
}

/// A container or an init container.
pub(crate) fn container<'a>(pod: &'a Pod, name: &str) -> Option<&'a ContainerStatus> {
    let init = pod
        .status
        .iter()
        .flat_map(|status| status.init_container_statuses.iter().flatten());
    containers(pod).chain(init).find(|container| container.name == name)
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| status.container_statuses.iter().flatten())
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{cluster, now, pod};

    #[test]
    fn what_others_add_outdates_nothing_and_a_removed_template_key_does() {
        let with_team = cluster(json!({"template": {"metadata": {"labels": {"team": "a"}}}}));
        let plain = pod(&with_team, "db-1", json!({}));
        let annotated = pod(
            &with_team,
            "db-1",
            json!({"metadata": {"annotations": {"cni.example/ip": "10.0.0.1"}}}),
        );
        assert!(!is_outdated(&annotated, &with_team, now()));
        assert!(matches_template(&plain, &with_team) && !matches_template(&annotated, &with_team));
        assert!(is_outdated(&plain, &cluster(json!({})), now()));
        assert!(is_outdated(&plain, &with_team, now() + (300 * 24).hours()));
    }

    #[test]
    fn a_temporary_member_is_never_outdated() {
        let marked = json!({"metadata": {"annotations": {api::TEMPORARY_MEMBER_ANNOTATION: "false"}}});
        let pod = pod(&cluster(json!({})), "db-4", marked);
        assert!(!is_outdated(&pod, &cluster(json!({"version": "v3.6.0"})), now()));
    }

    #[test]
    fn a_starting_pod_needs_no_repair_unless_it_has_failed() {
        let cluster = cluster(json!({}));
        let mut unready = json!({"status": {"containerStatuses": [{"name": "etcd", "ready": false}]}});
        assert!(!needs_repair(
            &pod(&cluster, "db-1", unready.clone()),
            now() + 299.seconds()
        ));
        assert!(needs_repair(
            &pod(&cluster, "db-1", unready.clone()),
            now() + 300.seconds()
        ));
        assert!(needs_repair(
            &pod(&cluster, "db-1", json!({"status": {"phase": "Failed"}})),
            now()
        ));
        unready["metadata"]["annotations"][api::RUNNING_AT_ANNOTATION] = json!("then");
        assert!(needs_repair(&pod(&cluster, "db-1", unready), now()));
    }
}
