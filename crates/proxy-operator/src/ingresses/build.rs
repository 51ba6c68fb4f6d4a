//! What an Ingress asks for.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::networking::v1::{HTTPIngressPath, Ingress, IngressClass};
use kube::ResourceExt;
use kube_utils::{
    meta::{annotation, name, namespace},
    text::excerpt,
};

use crate::{
    api::{Backend, STRIP_PREFIX_ANNOTATION, ServiceSelector, or},
    routing::{self, Matching, NO_HTTP01, Routing, Rule, is_plain, is_solver},
};

#[derive(Default)]
pub(crate) struct Desired {
    pub(crate) backends: Vec<Backend>,
    pub(super) unsupported: Vec<String>,
}

/// All the rules for one host.
struct Host<'a> {
    name: &'a str,
    rules: Vec<Rule<'a>>,
}

/// One public Backend for each host. `ours` are those that the Ingress has now. One whose host is refused
/// stays, closed, so that nobody else gets the host.
pub(crate) fn desired(ingress: &Ingress, class: &IngressClass, ours: &[Arc<Backend>]) -> Desired {
    if let Some(refusal) = oversized(ingress, class, ours) {
        return refusal;
    }
    let mut desired = Desired::default();
    // A host stays with its Backend. On its way to another, someone else could take it.
    let holder = |host: &str| ours.iter().find(|it| it.spec.fqdn == host).map(|it| name(&**it));
    let remedy = format!("add the annotation {STRIP_PREFIX_ANNOTATION}: \"true\"");
    let mut specs = Vec::new();
    for Host { name: host, rules } in hosts(ingress, &mut desired.unsupported) {
        match Routing::of(&rules, &remedy) {
            Ok(routing) if !routing.is_empty() => specs.push(routing.spec(host, true)),
            refused => {
                let why = refused
                    .err()
                    .map(|why| format!("the host \"{host}\" is not served: {why}"));
                desired.unsupported.extend(why);
                specs.extend(holder(host).map(|_| routing::closed(host)));
            }
        }
    }
    let is_name_free = specs.iter().all(|spec| holder(&spec.fqdn) != Some(name(ingress)));
    for (number, spec) in specs.into_iter().enumerate() {
        let name = match holder(&spec.fqdn) {
            Some(name) => name.to_owned(),
            None if number == 0 && is_name_free => name(ingress).to_owned(),
            None => routing::hashed_name(name(ingress), &spec.fqdn),
        };
        desired
            .backends
            .push(routing::backend(ingress, &name, class.labels(), spec));
    }
    desired
}

/// What to tell a challenge's Ingress that names our class only in the old annotation, as a solver's `class` makes it.
pub(super) fn stray_challenge(ingress: &Ingress) -> Option<String> {
    let rules = ingress.spec.iter().flat_map(|spec| spec.rules.iter().flatten());
    let mut paths = rules.flat_map(|it| &it.http).flat_map(|http| &http.paths);
    paths.any(is_challenge).then(|| NO_HTTP01.to_owned())
}

fn is_challenge(path: &HTTPIngressPath) -> bool {
    path.backend.service.as_ref().is_some_and(|it| is_solver(&it.name))
}

/// All that an Ingress gets if it is too large: those of its Backends that it still asks for, closed.
fn oversized(ingress: &Ingress, class: &IngressClass, ours: &[Arc<Backend>]) -> Option<Desired> {
    let rules = || ingress.spec.iter().flat_map(|spec| spec.rules.iter().flatten());
    let hosts: HashSet<&str> = rules().map(|it| it.host.as_deref().unwrap_or_default()).collect();
    let paths = rules().flat_map(|it| &it.http).map(|http| http.paths.len()).sum();
    let why = routing::check_size(hosts.len(), paths).err()?;
    let asked = ours.iter().filter(|it| hosts.contains(it.spec.fqdn.as_str()));
    let closed =
        |it: &Arc<Backend>| routing::backend(ingress, name(&**it), class.labels(), routing::closed(&it.spec.fqdn));
    Some(Desired {
        backends: asked.map(closed).collect(),
        unsupported: vec![format!("none of it is served: {why}")],
    })
}

/// In the order of their first rules.
fn hosts<'a>(ingress: &'a Ingress, unsupported: &mut Vec<String>) -> Vec<Host<'a>> {
    if ingress.spec.as_ref().is_some_and(|spec| spec.default_backend.is_some()) {
        unsupported.push("defaultBackend is not served; add a rule for /".to_owned());
    }
    let mut hosts: Vec<Host<'_>> = Vec::new();
    for given in ingress.spec.iter().flat_map(|spec| spec.rules.iter().flatten()) {
        let name = given.host.as_deref().unwrap_or_default();
        let http = given.http.as_ref().filter(|_| !name.starts_with('*'));
        if http.is_none() {
            unsupported.push(format!(
                "the rule for \"{name}\" is skipped: it needs http, and a host without a wildcard"
            ));
        }
        let (challenges, paths): (Vec<_>, Vec<_>) = http
            .iter()
            .flat_map(|http| &http.paths)
            .partition(|path| is_challenge(path));
        if !challenges.is_empty() {
            unsupported.push(format!("{name}: {NO_HTTP01}"));
            // A challenge must neither take the host from its own Ingress, nor get that refused.
            if paths.is_empty() {
                continue;
            }
        }
        let rules = paths
            .into_iter()
            .map(|path| rule(ingress, name, path, unsupported))
            .collect::<Vec<_>>();
        match hosts.iter_mut().find(|host| host.name == name) {
            Some(host) => host.rules.extend(rules),
            None => hosts.push(Host { name, rules }),
        }
    }
    hosts
}

fn rule<'a>(ingress: &Ingress, host: &str, given: &'a HTTPIngressPath, unsupported: &mut Vec<String>) -> Rule<'a> {
    let path = or(given.path.as_deref().unwrap_or_default(), "/");
    let matching = match given.path_type.as_str() {
        "Exact" => Matching::Exact,
        _ if annotation(ingress, STRIP_PREFIX_ANNOTATION) == Some("true") => Matching::Stripped,
        _ => Matching::Prefix,
    };
    let service = given.backend.service.as_ref().map(|service| {
        let port = service.port.clone().unwrap_or_default();
        ServiceSelector {
            name: service.name.clone(),
            namespace: namespace(ingress).to_owned(),
            port: port.name.or(port.number.map(|it| it.to_string())).unwrap_or_default(),
            ..ServiceSelector::default()
        }
    });
    let mut refuse = |why| unsupported.push(format!("{host}{} is not served: {why}", excerpt(path)));
    if service.is_none() {
        refuse("only a Service can be its backend");
    } else if !is_plain(path) {
        refuse("only a plain path can be matched");
    }
    Rule {
        path,
        matching,
        service,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn rules_are_merged_by_host_and_the_unsupported_are_skipped() {
        let path = |path: &str, type_: &str, port: Value| json!({"path": path, "pathType": type_, "backend": {"service": {"name": "web", "port": port}}});
        let rule = |host: &str, path: Value| json!({"host": host, "http": {"paths": [path]}});
        let rules = json!([
            rule("*.example.org", path("/", "Prefix", json!({"name": "http"}))),
            rule("a.example.org", path("", "ImplementationSpecific", json!({"name": "http"}))),
            {"host": "c.example.org"},
            rule("b.example.org", path("/b", "Exact", json!({"number": 81}))),
            rule("a.example.org", path("/api", "Prefix", json!({"name": "http"}))),
            rule("d.example.org", json!({"pathType": "Prefix", "backend": {"resource": {"kind": "Bucket", "name": "d"}}})),
        ]);
        let ingress =
            from_value(json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"rules": rules}})).unwrap();
        let class = from_value(json!({"metadata": {"labels": {"gate": "yes"}}})).unwrap();
        let Desired { backends, unsupported } = desired(&ingress, &class, &[]);
        let backends: Vec<Value> = backends.iter().map(|backend| json!(backend)).collect();

        let route =
            |path, port| json!({"path": path, "serviceSelector": {"name": "web", "namespace": "shop", "port": port}});
        let spec = json!({"fqdn": "a.example.org", "disableAuthn": true, "http": [route("/", "http")]});
        assert_eq!(
            (&backends[0]["metadata"]["name"], &backends[0]["spec"]),
            (&json!("web"), &spec)
        );
        assert_eq!(backends[1]["metadata"]["name"], "web-7eb5ef0c");
        assert_eq!(backends[1]["metadata"]["labels"], json!({"gate": "yes"}));
        assert_eq!(
            backends[1]["spec"]["permissions"],
            json!([{"name": "all", "locations": [{"any": "/b{$}"}]}])
        );
        assert_eq!((backends.len(), unsupported.len()), (2, 3));

        let held = from_value(json!({"metadata": {"name": "web"}, "spec": {"fqdn": "b.example.org"}})).unwrap();
        let names: Vec<_> = desired(&ingress, &class, &[held])
            .backends
            .iter()
            .map(ResourceExt::name_any)
            .collect();
        assert_eq!(names, [routing::hashed_name("web", "a.example.org").as_str(), "web"]);
    }

    #[test]
    fn a_host_that_is_refused_keeps_its_backend_closed() {
        let path = |path: &str, name: &str| json!({"path": path, "pathType": "Prefix", "backend": {"service": {"name": name}}});
        let held = from_value(json!({"metadata": {"name": "web"}, "spec": {"fqdn": "a.org"}})).unwrap();
        let ours = [held];
        for http in [
            json!({"paths": [path("/", "a"), path("/b", "b")]}),
            json!({"paths": [path("/*", "a")]}),
            json!(null),
        ] {
            let rules = json!([
                {"host": "new.org", "http": {"paths": [path("/", "a")]}}, {"host": "a.org", "http": http}, {"host": "b.org", "http": http},
            ]);
            let ingress = from_value(json!({"metadata": {"name": "web"}, "spec": {"rules": rules}})).unwrap();
            let backends = json!(desired(&ingress, &IngressClass::default(), &ours).backends);
            assert_eq!(backends.as_array().unwrap().len(), 2, "{http}");
            assert_ne!(backends[0]["metadata"]["name"], "web");
            assert_eq!(
                (&backends[1]["metadata"]["name"], &backends[1]["spec"]),
                (&json!("web"), &json!({"fqdn": "a.org"}))
            );
        }
    }

    #[test]
    fn one_that_is_too_large_gets_no_backend_and_keeps_its_hosts_closed() {
        let path = json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web"}}});
        let held = |name, host| from_value(json!({"metadata": {"name": name}, "spec": {"fqdn": host}})).unwrap();
        let ours = [held("web", "0.org"), held("old", "dropped.org")];
        let outcome = |hosts, paths| {
            let rule = |number| json!({"host": format!("{number}.org"), "http": {"paths": vec![&path; paths]}});
            let rules: Value = (0..hosts).map(rule).collect();
            let ingress = from_value(json!({"metadata": {"name": "web"}, "spec": {"rules": rules}})).unwrap();
            desired(&ingress, &IngressClass::default(), &ours)
        };
        assert_eq!(outcome(1_000, 10).backends.len(), 1_000);
        for (hosts, paths, limit) in [(1_001, 1, "1000 hosts"), (2, 5_001, "10000 paths")] {
            let Desired { backends, unsupported } = outcome(hosts, paths);
            assert!(backends.iter().map(|it| &it.spec).eq([&routing::closed("0.org")]));
            assert!(
                matches!(&unsupported[..], [why] if why.contains(limit)),
                "{unsupported:?}"
            );
        }
    }
}
