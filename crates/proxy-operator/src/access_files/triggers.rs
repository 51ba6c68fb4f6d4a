//! Which changes call for a compilation.

use std::sync::Arc;

use kube_utils::{Cache, Change, Key, Loop, meta::namespace};

use super::observe::Caches;
use crate::{
    access::{Selectable, Service, selects},
    api::{Backend, Proxy, RoleBinding, or},
    formats::syntax::upstream_host,
    kinds::{ConfigMap, Deployment},
};

/// Stands for the namespace of whichever Proxy serves a Backend.
const BESIDE_THE_PROXY: &str = ".";

pub(super) fn wakes(spec: Loop, caches: &Caches) -> Loop {
    spec.on(&caches.proxies, on_proxy)
        .on(&caches.backends, on_selected(caches))
        .on(&caches.roles, on_selected(caches))
        .on(&caches.rpc_permissions, on_selected(caches))
        .on(&caches.role_bindings, on_binding(caches))
        .on(&caches.services, on_service(caches))
        .on(&caches.config_maps, on_config_map(caches))
        .on(&caches.deployments, on_deployment(caches))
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
    let referrers = caches.backends.index(service_namespaces);
    move |change| {
        let there = change.key().namespace().unwrap_or_default();
        let is_needed = referrers.count(there) > 0;
        let has_short_names = referrers.count(BESIDE_THE_PROXY) > 0;
        proxies_where(&proxies, |proxy| {
            is_needed || (has_short_names && namespace(proxy) == there)
        })
    }
}

fn on_config_map(caches: &Caches) -> impl Fn(&Change<ConfigMap>) -> Vec<Key> + use<> {
    let proxies = caches.proxies.clone();
    move |change| Vec::from_iter(named_after(&proxies, change.key(), "-proxy"))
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

/// The namespaces whose Services may affect the Backend's entry.
fn service_namespaces(backend: &Backend) -> Vec<String> {
    let spec = &backend.spec;
    let routes = spec
        .http
        .iter()
        .map(|it| (it.service_selector.as_deref(), &it.upstream));
    let socket = spec
        .socket
        .iter()
        .map(|it| (it.service_selector.as_ref(), &it.upstream));
    let mut namespaces = Vec::new();
    for (selector, upstream) in routes.chain(socket) {
        namespaces.extend(selector.map(|selector| or(selector.namespace.as_str(), namespace(backend)).to_owned()));
        let host = upstream_host(upstream).unwrap_or_default();
        // As in `name`, `name.namespace` and `pod.name.namespace.svc`.
        namespaces.extend(host.split('.').skip(1).take(2).map(str::to_owned));
        namespaces.extend((!host.is_empty() && !host.contains('.')).then(|| BESIDE_THE_PROXY.to_owned()));
    }
    namespaces
}
