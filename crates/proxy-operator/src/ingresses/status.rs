//! The addresses in the status of an Ingress.

use k8s_openapi::api::networking::v1::{IngressLoadBalancerIngress, IngressStatus};
use kube_utils::{Key, meta::name};

use super::observe::Observed;
use crate::{
    access::{Trust, takes},
    api::{Backend, Proxy},
    routing::{self, Entrance},
};

/// The status, if it differs from the stored one. `desired` has the Backends that are to be.
pub(super) fn changed(observed: &Observed, desired: &[Backend], trust: &Trust) -> Option<IngressStatus> {
    let mut status = observed.ingress.status.clone().unwrap_or_default();
    let listed = &mut status.load_balancer.get_or_insert_default().ingress;
    let old = listed.take().unwrap_or_default();
    let new = if observed.class.is_some() {
        addresses(observed, desired, trust)
    } else {
        // The controller of its next class may have written already.
        old.iter().filter(|it| !is_ours(it, observed)).cloned().collect()
    };
    let has_changed = new != old;
    *listed = Some(new).filter(|new| !new.is_empty());
    has_changed.then_some(status)
}

/// Those of each Proxy that serves one of its hosts.
fn addresses(observed: &Observed, desired: &[Backend], trust: &Trust) -> Vec<IngressLoadBalancerIngress> {
    let stays = |backend: &Backend| {
        let is_same = |it: &Backend| name(it) == name(backend) && it.spec.fqdn == backend.spec.fqdn;
        desired.iter().any(|it| is_same(it) && !it.spec.http.is_empty())
    };
    let is_serving = |entrance: &&Entrance| {
        let mut backends = observed.backends.iter();
        backends.any(|backend| serves(&entrance.proxy, backend, trust) && stays(backend))
    };
    let mut addresses = Vec::new();
    for address in observed.entrances.iter().filter(is_serving).flat_map(entries) {
        addresses.extend(Some(address).filter(|address| !addresses.contains(address)));
    }
    addresses
}

fn entries(entrance: &Entrance) -> impl Iterator<Item = IngressLoadBalancerIngress> {
    entrance.addresses.iter().map(|address| IngressLoadBalancerIngress {
        ip: address.ip.clone(),
        hostname: address.hostname.clone(),
        ports: None,
    })
}

/// A Backend that lacks a Service is served too, but `deployedBy` does not say so.
fn serves(proxy: &Proxy, backend: &Backend, trust: &Trust) -> bool {
    let mut deployed_by = backend.status.deployed_by.iter();
    deployed_by.any(|it| Key::new(&it.namespace, &it.name) == Key::of(proxy))
        || (routing::complaint(backend).is_some_and(|it| !routing::is_rejection(it)) && takes(proxy, backend, trust))
}

/// Heimdallr's own operator lists an Ingress's host in place of an address.
fn is_ours(entry: &IngressLoadBalancerIngress, observed: &Observed) -> bool {
    let is_host = |host: &String| observed.backends.iter().any(|backend| backend.spec.fqdn == *host);
    observed.entrances.iter().flat_map(entries).any(|it| it == *entry) || entry.hostname.as_ref().is_some_and(is_host)
}
