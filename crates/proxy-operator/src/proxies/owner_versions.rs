//! Rewrites the owner references that name `v1alpha1`, through which the garbage collector cannot find a Proxy.

use kube_utils::{DroppedVersion, OwnerVersions, Runtime};

use super::observe::Caches;
use crate::api::{PROXY_MANAGER, Proxy};

pub(super) fn install(runtime: &mut Runtime, caches: &Caches) {
    let versions = [DroppedVersion::of::<Proxy>("v1alpha1")];
    OwnerVersions::new("owner-versions", versions.clone())
        .among(&caches.deployments)
        .among(&caches.services)
        .among(&caches.budgets)
        .among(&caches.certificates)
        .among(&caches.service_monitors)
        .among(&caches.pod_monitors)
        .among(&caches.backends)
        .among(&caches.roles)
        .among(&caches.role_bindings)
        .among(&caches.rpc_permissions)
        .install(runtime, PROXY_MANAGER);
    OwnerVersions::new("config-map-owner-versions", versions)
        .among_on_demand(&caches.config_maps)
        .install(runtime, PROXY_MANAGER);
}
