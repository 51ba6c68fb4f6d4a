//! The hosts in the status of an Ingress.

use std::sync::Arc;

use k8s_openapi::api::networking::v1::{IngressLoadBalancerIngress, IngressStatus};
use kube_utils::meta::{is_deleting, name};

use super::observe::Observed;
use crate::{
    access::{Trust, takes},
    api::{Backend, Proxy},
    routing,
};

/// The status, if it differs from the stored one. `desired` is `None` unless the Ingress is ours.
pub(super) fn changed(observed: &Observed, desired: Option<&[Backend]>, trust: &Trust) -> Option<IngressStatus> {
    let mut status = observed.ingress.status.clone().unwrap_or_default();
    let listed = &mut status.load_balancer.get_or_insert_default().ingress;
    let old = listed.take().unwrap_or_default();
    let new = addresses(old.clone(), &observed.backends, &observed.proxies, trust, desired);
    let has_changed = new != old;
    *listed = Some(new).filter(|new| !new.is_empty());
    has_changed.then_some(status)
}

/// The addresses in the Ingress's status, given the Backends that name it.
///
/// While the Ingress is ours, `desired` has the Backends that are to be, and hosts that they no longer
/// serve are taken out. Entries that no Backend could have added stay.
fn addresses(
    mut addresses: Vec<IngressLoadBalancerIngress>,
    backends: &[Arc<Backend>],
    proxies: &[Arc<Proxy>],
    trust: &Trust,
    desired: Option<&[Backend]>,
) -> Vec<IngressLoadBalancerIngress> {
    let stays = |backend: &&Arc<Backend>| {
        let is_same = |it: &Backend| {
            name(it) == name(&***backend) && !it.spec.http.is_empty() && it.spec.fqdn == backend.spec.fqdn
        };
        desired.is_none_or(|desired| desired.iter().any(is_same))
    };
    let staying = backends.iter().filter(stays);
    let served: Vec<String> = staying.flat_map(|it| hosts(it, proxies, trust)).collect();
    let is_stale = |host: &String| {
        desired.is_some() && !served.contains(host) && backends.iter().any(|backend| could_serve(backend, host))
    };
    addresses.retain(|address| !address.hostname.as_ref().is_some_and(is_stale));
    for host in served {
        if !addresses.iter().any(|address| address.hostname.as_ref() == Some(&host)) {
            addresses.push(IngressLoadBalancerIngress {
                hostname: Some(host),
                ..Default::default()
            });
        }
    }
    addresses
}

/// Where the Backend is served. One that lacks a Service is served too, but `deployedBy` does not say so.
fn hosts(backend: &Backend, proxies: &[Arc<Proxy>], trust: &Trust) -> Vec<String> {
    let entries = backend.status.deployed_by.iter();
    let deployed = entries.filter_map(|entry| entry.url.strip_prefix("https://"));
    let mut hosts: Vec<String> = deployed.map(str::to_owned).collect();
    hosts.retain(|host| could_serve(backend, host));
    if routing::complaint(backend).is_some_and(|complaint| !routing::is_rejection(complaint)) {
        let serves = |proxy: &&Proxy| !is_deleting(*proxy) && takes(proxy, backend, trust);
        let serving = proxies.iter().map(Arc::as_ref).filter(serves);
        hosts.extend(serving.map(|proxy| backend.host(&proxy.spec.domain)));
    }
    hosts
}

/// Whether a Proxy of some domain would serve the Backend, as it is now, at `host`.
fn could_serve(backend: &Backend, host: &str) -> bool {
    if backend.spec.fqdn.is_empty() {
        host.starts_with(&backend.host(""))
    } else {
        host == backend.spec.fqdn
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_hosts_of_our_own_are_taken_out() {
        let backend = |name: &str, fqdn: &str, url: &str| {
            from_value(
                json!({"metadata": {"name": name}, "spec": {"fqdn": fqdn}, "status": {"deployedBy": [{"url": url}]}}),
            )
            .unwrap()
        };
        let backends = [
            backend("web", "", "https://web.new.org"),
            backend("old", "a.org", "https://a.org"),
            backend("moved", "c.org", "https://b.org"),
        ];
        let hosts = |desired: Option<&[Backend]>| {
            let before =
                from_value(json!([{"hostname": "lb.org"}, {"hostname": "web.old.org"}, {"hostname": "a.org"}]))
                    .unwrap();
            addresses(before, &backends, &[], &Trust::default(), desired)
                .into_iter()
                .filter_map(|address| address.hostname)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            hosts(Some(&[from_value(
                json!({"metadata": {"name": "web"}, "spec": {"http": [{}]}})
            )
            .unwrap()])),
            ["lb.org", "web.new.org"]
        );
        assert_eq!(hosts(None), ["lb.org", "web.old.org", "a.org", "web.new.org"]);
    }

    #[test]
    fn a_host_is_listed_while_its_service_is_missing_but_not_while_another_has_it() {
        let proxies = [Arc::new(crate::tests::fixtures::proxy(&json!({})))];
        for (label, reason, expected) in [
            ("gate", "FindServiceError", &["web.example.com"][..]),
            ("gate", "Conflict", &[]),
            ("other", "FindServiceError", &[]),
        ] {
            let mut backend: Backend =
                from_value(json!({"metadata": {"name": "web", "labels": {"proxy": label}}})).unwrap();
            let verdict = kube_utils::conditions::Verdict::no(reason, "");
            kube_utils::conditions::set(
                &mut backend.status.conditions,
                "Accepted",
                verdict,
                None,
                jiff::Timestamp::UNIX_EPOCH,
            );
            assert_eq!(
                hosts(&backend, &proxies, &crate::CrossNamespace::Allow.into()),
                expected,
                "{label} {reason}"
            );
        }
    }
}
