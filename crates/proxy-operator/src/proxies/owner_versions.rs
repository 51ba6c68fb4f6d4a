//! Rewrites the owner references that name `v1alpha1`, through which the garbage collector cannot find a Proxy.

use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use kube_utils::{
    DroppedVersion, Failure, Head, Key, Loop, Next, OnDemand, OwnerVersions, Reconciler, Runtime, Trigger, Write,
    Writer, meta::is_deleting,
};
use parking_lot::Mutex;
use serde_json::json;

use super::observe::Caches;
use crate::{
    api::{OLD_API_VERSION, PROXY_MANAGER, Proxy},
    kinds::ConfigMap,
};

/// A Proxy's first pass mends the reference along with whatever else is due, and should not be raced.
const HEAD_START: Duration = Duration::from_secs(5);

/// No cache has the ConfigMaps, so they are searched for, by a pass over a key without a namespace.
struct ConfigMapRewriter {
    config_maps: OnDemand<ConfigMap>,
    writer: Writer,
    trigger: Trigger,
    term_began: Mutex<Option<Instant>>,
}

pub(super) fn install(runtime: &mut Runtime, caches: &Caches) {
    OwnerVersions::new("owner-versions", [DroppedVersion::of::<Proxy>("v1alpha1")])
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

    let search = Key::cluster("all");
    let wakes = Loop::new("config-map-owner-versions").starting_with(search.clone());
    let wakes = caches.config_maps.wakes(wakes, move |head| match head {
        Some(head) => Vec::from_iter(has_old_owner(head).then(|| head.key())),
        None => vec![search.clone()],
    });
    let rewriter = ConfigMapRewriter {
        config_maps: caches.config_maps.clone(),
        writer: runtime.writer(PROXY_MANAGER),
        trigger: wakes.trigger(),
        term_began: Mutex::default(),
    };
    runtime.reconcile(wakes, rewriter);
}

impl Reconciler for ConfigMapRewriter {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let wait = (self.term_began.lock()).and_then(|began| HEAD_START.checked_sub(began.elapsed()));
        if let Some(wait) = wait.filter(|_| self.writer.has_next_pass()) {
            return Ok(Next::After(wait));
        }
        if key.namespace().is_some() {
            self.rewrite(key).await?;
            return Ok(Next::OnChange);
        }
        for found in self.config_maps.search(has_old_owner).await? {
            if self.writer.has_next_pass() {
                self.trigger.wake(found);
            } else {
                self.rewrite(&found).await?;
            }
        }
        Ok(Next::OnChange)
    }

    async fn begin_term(&self) {
        *self.term_began.lock() = Some(Instant::now());
    }
}

impl ConfigMapRewriter {
    async fn rewrite(&self, key: &Key) -> Result<(), Failure> {
        if let Some(map) = self.config_maps.get(key).await?.filter(|it| !is_deleting(&**it)) {
            let mut owners = map.owner_references().to_vec();
            for owner in owners.iter_mut().filter(|owner| is_old(owner)) {
                owner.api_version = Proxy::api_version(&()).into();
            }
            let write = Write::patch(&*map, json!({"metadata": {"ownerReferences": owners}}));
            self.config_maps.write(&map, self.writer.send(write)).await?;
        }
        Ok(())
    }
}

fn has_old_owner(head: &Head) -> bool {
    head.owner_references.iter().any(is_old)
}

fn is_old(owner: &OwnerReference) -> bool {
    owner.kind == Proxy::kind(&()) && owner.api_version == OLD_API_VERSION
}
