//! What lets a Pod pass Pod Security's level `restricted`.

use k8s_openapi::{
    DeepMerge,
    api::core::v1::{Capabilities, PodSecurityContext, PodSpec, SeccompProfile, SecurityContext},
};

use crate::Cluster;

/// The user `nonroot` of distroless images, on which etcd's and the operator's are built.
const USER: i64 = 65532;

/// The user that the spec asks for.
pub(crate) fn user(cluster: &Cluster) -> i64 {
    given(cluster).and_then(|context| context.run_as_user).unwrap_or(USER)
}

/// Confines the Pod with this spec, and each of its containers. A `user` takes the place of the spec's.
pub(super) fn confine(spec: &mut PodSpec, cluster: &Cluster, user: Option<i64>) {
    let context = spec.security_context.insert(PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(USER),
        run_as_group: Some(USER),
        fs_group: Some(USER),
        // Otherwise each start opens the data folder to the group, which etcd complains of.
        fs_group_change_policy: Some("OnRootMismatch".to_owned()),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".to_owned(),
            localhost_profile: None,
        }),
        ..PodSecurityContext::default()
    });
    context.merge_from(given(cluster).cloned().unwrap_or_default());
    context.run_as_user = user.or(context.run_as_user);
    for container in spec.init_containers.iter_mut().flatten().chain(&mut spec.containers) {
        container.security_context = Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities {
                drop: Some(vec!["ALL".to_owned()]),
                ..Capabilities::default()
            }),
            ..SecurityContext::default()
        });
    }
}

fn given(cluster: &Cluster) -> Option<&PodSecurityContext> {
    cluster.pod_settings()?.security_context.as_ref()
}
