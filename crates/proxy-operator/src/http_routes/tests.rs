use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use kube_utils::Key;
use serde_json::{Value, from_value, json};

use super::{
    build,
    observe::{Observed, Parent},
    status,
};
use crate::{
    api::GATEWAY_CONTROLLER,
    kinds::gateway::{HttpRoute, Reference},
    routing::{Decision, hashed_name},
};

fn observed<'a>(route: &'a HttpRoute, parents: Vec<Parent<'a>>) -> Observed<'a> {
    Observed {
        route,
        namespace_labels: BTreeMap::from([("team".to_owned(), "shop".to_owned())]),
        parents,
        grants: Vec::new(),
        services: route
            .services()
            .into_iter()
            .filter(|it| it.name() != "missing")
            .collect(),
        backends: Vec::new(),
    }
}

/// The hosts of the Backends, and the reasons of `Accepted` and `ResolvedRefs`.
fn outcome(listener: &Value, spec: &Value) -> String {
    let mut gateway =
        json!({"name": "web", "port": 443, "protocol": "HTTPS", "allowedRoutes": {"namespaces": {"from": "All"}}});
    let mut route =
        json!({"parentRefs": [{}], "hostnames": ["a.org"], "rules": [{"backendRefs": [{"name": "web", "port": 80}]}]});
    json_patch::merge(&mut gateway, listener);
    json_patch::merge(&mut route, spec);
    let route: HttpRoute =
        from_value(json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": route})).unwrap();
    let gateway = from_value(json!({"metadata": {"namespace": "edge"}, "spec": {"listeners": [gateway]}})).unwrap();
    let grant =
        json!({"from": [{"kind": "HTTPRoute", "namespace": "shop"}], "to": [{"kind": "Service", "name": "web"}]});
    let grant = from_value(json!({"metadata": {"namespace": "open"}, "spec": grant})).unwrap();
    let parents = [Parent {
        reference: &route.spec.parent_refs[0],
        gateway,
        class: Arc::default(),
    }];
    let mut observed = observed(&route, parents.into());
    observed.grants.push(grant);
    let desired = build::desired(&observed);
    let status = status::of(&route, &desired, &Decision::default(), Timestamp::UNIX_EPOCH);
    let hosts = desired.backends.iter().map(|backend| backend.spec.fqdn.as_str());
    hosts
        .chain(
            status.parents[0]
                .conditions
                .iter()
                .map(|condition| condition.reason.as_str()),
        )
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn listeners_limit_hosts_and_namespaces() {
    let from = |namespaces: Value| json!({"allowedRoutes": {"namespaces": namespaces}});
    let team = |team| from(json!({"from": "Selector", "selector": {"matchLabels": {"team": team}}}));
    for (listener, spec, expected) in [
        (
            json!({"hostname": "*.org"}),
            json!({"hostnames": ["a.org", "b.c.org", "a.com", "*.d.org"]}),
            "a.org b.c.org Accepted",
        ),
        (
            json!({"hostname": "b.org"}),
            json!({"hostnames": ["*.org"]}),
            "b.org Accepted",
        ),
        (
            json!({"hostname": "b.org"}),
            json!({"hostnames": null}),
            "b.org Accepted",
        ),
        (json!({"hostname": "*.a.org"}), json!({}), "NoMatchingListenerHostname"),
        (json!({}), json!({"hostnames": null}), "UnsupportedValue"),
        (
            json!({}),
            json!({"parentRefs": [{"sectionName": "other"}]}),
            "NoMatchingParent",
        ),
        (json!({}), json!({"parentRefs": [{"port": 80}]}), "NoMatchingParent"),
        (json!({"allowedRoutes": null}), json!({}), "NotAllowedByListeners"),
        (
            json!({"allowedRoutes": {"kinds": [{"kind": "GRPCRoute"}]}}),
            json!({}),
            "NotAllowedByListeners",
        ),
        (json!({"protocol": "TCP"}), json!({}), "NotAllowedByListeners"),
        (team("other"), json!({}), "NotAllowedByListeners"),
        (team("shop"), json!({}), "a.org Accepted"),
    ] {
        assert_eq!(
            outcome(&listener, &spec),
            format!("{expected} ResolvedRefs"),
            "{listener} {spec}"
        );
    }
}

#[test]
fn rules_are_served_whole_or_not_at_all() {
    let web = json!({"name": "web", "port": 80});
    let to = |namespace, name| json!({"backendRefs": [{"namespace": namespace, "name": name, "port": 80}]});
    let rewrite = |to| json!({"type": "URLRewrite", "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": to}}});
    let refused = "UnsupportedValue UnsupportedValue";
    for (rule, expected) in [
        (
            json!({"backendRefs": [web], "filters": [{"type": "URLRewrite"}]}),
            refused,
        ),
        (json!({"backendRefs": [web], "matches": [{"method": "GET"}]}), refused),
        (json!({"backendRefs": [web], "matches": [{"headers": [{}]}]}), refused),
        (
            json!({"backendRefs": [web], "matches": [{"queryParams": [{}]}]}),
            refused,
        ),
        (
            json!({"backendRefs": [web], "matches": [{"path": {"type": "RegularExpression", "value": "/"}}]}),
            refused,
        ),
        (
            json!({"backendRefs": [web], "matches": [{"path": {"value": "/{any}"}}]}),
            refused,
        ),
        (json!({"backendRefs": [web], "filters": [rewrite("/v2")]}), refused),
        (
            json!({"backendRefs": [web], "filters": [rewrite("/")]}),
            "a.org Accepted ResolvedRefs",
        ),
        (json!({"backendRefs": [web, web]}), refused),
        (json!({"backendRefs": [{"kind": "Bucket"}]}), refused),
        (json!({}), refused),
        (
            json!({"name": "a", "backendRefs": [web], "filters": []}),
            "a.org Accepted ResolvedRefs",
        ),
        (to("shop", "missing"), "a.org Accepted BackendNotFound"),
        (to("open", "web"), "a.org Accepted ResolvedRefs"),
        (to("open", "other"), "a.org Accepted RefNotPermitted"),
        (to("closed", "web"), "a.org Accepted RefNotPermitted"),
    ] {
        assert_eq!(outcome(&json!({}), &json!({"rules": [rule]})), expected, "{rule}");
    }
}

#[test]
fn each_parent_is_judged_alone_and_other_controllers_entries_stay() {
    let entry = |name, controller| json!({"parentRef": {"name": name}, "controllerName": controller, "conditions": []});
    let route: HttpRoute = from_value(json!({
        "metadata": {"namespace": "shop", "name": "web"},
        "spec": {
            "parentRefs": [{"name": "a.org"}, {"name": "b.org"}, {"name": "c.org"}], "hostnames": ["a.org", "b.org"],
            "rules": [{"backendRefs": [{"name": "web", "port": 80}]}],
        },
        "status": {"parents": [entry("theirs", "example.com/other"), entry("former", GATEWAY_CONTROLLER)]},
    }))
    .unwrap();
    let parent = |reference| {
        let Reference { name, .. }: &Reference = reference;
        let spec = json!({"listeners": [{"protocol": "HTTP", "hostname": name}]});
        let gateway = from_value(json!({"metadata": {"namespace": "shop"}, "spec": spec})).unwrap();
        Parent {
            reference,
            gateway,
            class: Arc::default(),
        }
    };
    let parents: Vec<Parent<'_>> = route.spec.parent_refs.iter().map(parent).collect();
    let desired = build::desired(&observed(&route, parents));
    let taken = Key::new("shop", &hashed_name("web", "b.org"));
    let decision = Decision::new(&desired.backends, &[], false, |key| *key == taken);
    let status = status::of(&route, &desired, &decision, Timestamp::UNIX_EPOCH);

    assert!(desired.backends.iter().map(|it| &it.spec.fqdn).eq(["a.org", "b.org"]));
    assert!(status.parents[0] == route.status.parents[0]);
    let reasons: Vec<&str> = status.parents[1..]
        .iter()
        .map(|entry| entry.conditions[0].reason.as_str())
        .collect();
    assert_eq!(reasons, ["Accepted", "Conflict", "NoMatchingListenerHostname"]);
    assert_eq!(
        status.parents[2].conditions[0].message,
        format!("b.org: Backend {} exists already, and is left as it is", taken.name())
    );
}

#[test]
fn a_route_that_is_too_large_is_refused() {
    let sized = |hosts, paths| {
        let hostnames: Value = (0..hosts).map(|number| format!("{number}.org")).collect();
        let matches: Value = (0..paths)
            .map(|number| json!({"path": {"value": format!("/{number}")}}))
            .collect();
        let rule = json!({"matches": matches, "backendRefs": [{"name": "web", "port": 80}]});
        outcome(&json!({}), &json!({"hostnames": hostnames, "rules": [rule]}))
    };
    assert!(sized(1_000, 10).ends_with(".org Accepted ResolvedRefs"));
    for (hosts, paths) in [(1_001, 1), (100, 101)] {
        assert_eq!(sized(hosts, paths), "UnsupportedValue UnsupportedValue");
    }
}
