//! What lets a Pod pass Pod Security's level `restricted`.

use k8s_openapi::api::core::v1::{Capabilities, PodSecurityContext, PodSpec, SeccompProfile, SecurityContext};

/// The user `nonroot` of distroless images, on which etcd's and the operator's are built.
pub(crate) const USER: i64 = 65532;

/// Confines the Pod with this spec, and each of its containers.
pub(super) fn confine(spec: &mut PodSpec) {
    spec.security_context = Some(PodSecurityContext {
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
