//! Which changes call for a pass.

use std::sync::Arc;

use kube_utils::{Cache, Change, Head, Key, Loop, Object, meta::namespace};

use super::{edits::Edits, observe::Caches};
use crate::{
    access::{Edit, Selectable, Service, selects, service_namespaces},
    api::{Backend, Proxy, RoleBinding},
    kinds::Deployment,
};

/// Stands for the namespace of whichever Proxy serves a Backend.
const BESIDE_THE_PROXY: &str = ".";

/// Each change goes into `edits`, but that of the ConfigMap, whose version tells whose write it was.
pub(super) fn wakes(spec: Loop, caches: &Caches, edits: &Edits) -> Loop {
    let spec = caches.config_maps.wakes(spec, on_config_map(caches));
    spec.on(&caches.proxies, noted(edits, on_proxy, |_| None))
        .on(&caches.backends, noted(edits, on_selected(caches), as_edit))
        .on(&caches.roles, noted(edits, on_selected(caches), |_| None))
        .on(&caches.rpc_permissions, noted(edits, on_selected(caches), |_| None))
        .on(&caches.role_bindings, noted(edits, on_binding(caches), |_| None))
        .on(&caches.services, noted(edits, on_service(caches), |_| None))
        .on(&caches.deployments, noted(edits, on_deployment(caches), |_| None))
}

fn noted<K: Object, F: Fn(&Change<K>) -> Vec<Key>>(
    edits: &Edits,
    concerned: F,
    as_edit: fn(&Change<K>) -> Option<Edit>,
) -> impl Fn(&Change<K>) -> Vec<Key> + use<K, F> {
    let edits = edits.clone();
    move |change| {
        let proxies = concerned(change);
        for proxy in &proxies {
            edits.add(proxy, as_edit(change));
        }
        proxies
    }
}

fn as_edit(change: &Change<Backend>) -> Option<Edit> {
    Some(Edit {
        before: Arc::clone(change.before()?),
        after: Arc::clone(change.after()?),
    })
}

fn on_proxy(change: &Change<Proxy>) -> Vec<Key> {
    let has_secrets = |proxy: &Arc<Proxy>| !proxy.status.ca_secret_name.is_empty();
    let is_same = change.is_status_only() && change.before().map(has_secrets) == change.after().map(has_secrets);
    Vec::from_iter((!is_same).then(|| change.key().clone()))
}

fn on_selected<K: Selectable>(caches: &Caches) -> impl Fn(&Change<K>) -> Vec<Key> + use<K> {
    let proxies = caches.proxies.clone();
    move |change| {
        let may_select = |proxy: &Proxy| change.states().any(|object| selects(proxy, object) != Some(false));
        proxies_where(&proxies, |proxy| !change.is_status_only() && may_select(proxy))
    }
}

fn on_binding(caches: &Caches) -> impl Fn(&Change<RoleBinding>) -> Vec<Key> + use<> {
    let proxies = caches.proxies.clone();
    let roles = caches.roles.clone();
    move |change| {
        let bound: Vec<_> = change
            .states()
            .filter_map(|binding| roles.get(&binding.role()))
            .collect();
        proxies_where(&proxies, |proxy| {
            bound.iter().any(|role| selects(proxy, &**role) != Some(false))
        })
    }
}

fn on_service(caches: &Caches) -> impl Fn(&Change<Service>) -> Vec<Key> + use<> {
    let proxies = caches.proxies.clone();
    let referrers = caches
        .backends
        .index(|backend| service_namespaces(backend, BESIDE_THE_PROXY));
    move |change| {
        let there = change.key().namespace().unwrap_or_default();
        let is_needed = referrers.count(there) > 0;
        let has_short_names = referrers.count(BESIDE_THE_PROXY) > 0;
        proxies_where(&proxies, |proxy| {
            is_needed || (has_short_names && namespace(proxy) == there)
        })
    }
}

fn on_config_map(caches: &Caches) -> impl Fn(Option<&Head>) -> Vec<Key> + use<> {
    let proxies = caches.proxies.clone();
    move |head| match head {
        Some(head) => Vec::from_iter(named_after(&proxies, &head.key(), "-proxy")),
        None => proxies.keys(),
    }
}

fn on_deployment(caches: &Caches) -> impl Fn(&Change<Deployment>) -> Vec<Key> + use<> {
    let proxies = caches.proxies.clone();
    move |change| {
        let is_over = |deployment: &Arc<Deployment>| deployment.rollout.is_over();
        if change.is_status_only() && change.before().map(is_over) == change.after().map(is_over) {
            return Vec::new();
        }
        let owners = ["", "-rpcserver"].map(|suffix| named_after(&proxies, change.key(), suffix));
        owners.into_iter().flatten().collect()
    }
}

fn proxies_where(proxies: &Cache<Proxy>, holds: impl Fn(&Proxy) -> bool) -> Vec<Key> {
    proxies.each().filter(|it| holds(it)).map(|it| Key::of(&*it)).collect()
}

/// The Proxy whose name, with `suffix`, is that of `child`.
fn named_after(proxies: &Cache<Proxy>, child: &Key, suffix: &str) -> Option<Key> {
    let key = child.sibling(child.name().strip_suffix(suffix)?);
    proxies.get(&key).map(|_| key)
}
