//! The checks of what the members' Pods are given. The API server makes the rest.

use k8s_openapi::api::core::v1::{PodSecurityContext, ResourceRequirements};
use kube_utils::text::excerpt;

use super::{InvalidSpec, refusal::check_amount};
use crate::EtcdClusterSpec;

const LONGEST_REPOSITORY: usize = 255;

pub(super) fn check(spec: &EtcdClusterSpec) -> Result<(), InvalidSpec> {
    check_repository(spec.image_repository.trim())?;
    spec.resources.as_ref().map(check_resources).transpose()?;
    let Some(settings) = spec.template.as_ref().and_then(|template| template.spec.as_ref()) else {
        return Ok(());
    };
    if (settings.priority_class_name.as_ref()).is_some_and(|class| class.starts_with("system-")) {
        let cause = "that class is for Kubernetes' own Pods, and would preempt any other";
        return Err(InvalidSpec::at("template.spec.priorityClassName", cause));
    }
    match settings.security_context.as_ref().and_then(loosened_field) {
        Some(field) => Err(InvalidSpec::at(
            &format!("template.spec.securityContext.{field}"),
            "it would lift the members' confinement",
        )),
        None => Ok(()),
    }
}

fn check_resources(resources: &ResourceRequirements) -> Result<(), InvalidSpec> {
    for (side, amounts) in [("limits", &resources.limits), ("requests", &resources.requests)] {
        for (name, amount) in amounts.iter().flatten() {
            check_amount(&format!("resources.{side}.{}", excerpt(name)), &amount.0)?;
        }
    }
    Ok(())
}

fn check_repository(repository: &str) -> Result<(), InvalidSpec> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:[]".contains(&byte);
    // Only a registry's port may follow a colon.
    let has_tag = repository.rsplit('/').next().is_some_and(|name| name.contains(':'));
    if repository.len() <= LONGEST_REPOSITORY && repository.bytes().all(is_plain) && !has_tag {
        return Ok(());
    }
    let cause = "is not an image without a tag or a digest; the tag is spec.version";
    Err(InvalidSpec::at(
        "imageRepository",
        format!("\"{}\" {cause}", excerpt(repository)),
    ))
}

/// The first field that goes beyond Pod Security `restricted`, or that etcd has no use for.
fn loosened_field(context: &PodSecurityContext) -> Option<&'static str> {
    let selinux = context.se_linux_options.clone().unwrap_or_default();
    let profiles = [
        context.seccomp_profile.as_ref().map(|profile| &*profile.type_),
        context.app_armor_profile.as_ref().map(|profile| &*profile.type_),
    ];
    let fields = [
        ("runAsUser", context.run_as_user == Some(0)),
        ("runAsNonRoot", context.run_as_non_root == Some(false)),
        ("seccompProfile", profiles[0] == Some("Unconfined")),
        ("appArmorProfile", profiles[1] == Some("Unconfined")),
        (
            "seLinuxOptions",
            selinux.user.or(selinux.role).or(selinux.type_).is_some(),
        ),
        ("sysctls", context.sysctls.iter().flatten().next().is_some()),
        ("windowsOptions", context.windows_options.is_some()),
    ];
    fields
        .into_iter()
        .find_map(|(field, is_loose)| is_loose.then_some(field))
}
