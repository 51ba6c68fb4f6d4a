//! Whatever two tenants, `a` and `b`, might write beside an administrator in `edge`, and the requests to
//! try on it. The library's unit tests include this file too.

use std::collections::BTreeMap;

use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use super::model::{Request, Visitor};

pub(crate) const ALLOW_FROM: &str = "proxy.f110.dev/allow-from-namespaces";
pub(crate) const ROLES: [&str; 4] = ["staff", "gate-admin", "x", "y"];
pub(crate) const HOSTS: [&str; 5] = [
    "x.example.com",
    "y.example.com",
    "wiki.example.com",
    "gate-dashboard.example.com",
    "else.example.org",
];
const PATHS: [&str; 19] = [
    "/",
    "/pub",
    "/pub/",
    "/pub/a",
    "/public-admin",
    "/pub/../api",
    "/pub/%2e%2e/api",
    "/pub%2Fa",
    "//pub",
    "/api",
    "/api/v1",
    "/api/v1/users",
    "/api/v2/users",
    "/api/v1x",
    "/api/7",
    "/api/7x",
    "/api/../users",
    "/api//users",
    "/other/api",
];
const ROUTES: [&str; 8] = ["/", "/", "/pub", "/pub/", "/api", "/api/v1", "/api/v1/users", "//api"];
const PATTERNS: [&str; 13] = [
    "/",
    "/pub",
    "/pub/",
    "/pub/*",
    "/pub{$}",
    "/api/v1",
    "/api/{id}",
    "/api/{id}/users",
    "/api/{n:[0-9]+}",
    "/api/{v:v1|v2}",
    "/api/{v:(v1|v2)}/users",
    "/{a",
    "pub",
];
/// A selector's `namespace/name`, or a URL.
const TARGETS: [&str; 16] = [
    "/web",
    "/web",
    "/web",
    "/api",
    "/api",
    "/alias",
    "/manual",
    "/absent",
    "b/web",
    "b/shared",
    "edge/wiki",
    "http://wiki",
    "http://web.b",
    "http://web.a.svc.cluster.local",
    "http://web.a.svc.example.net",
    "http://192.0.2.1",
];

pub(crate) fn manifest(kind: &str, key: &str, body: &Value) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": name, "uid": key, "labels": {"proxy": "gate"}});
    let mut object = json!({"kind": kind, "metadata": metadata});
    json_patch::merge(&mut object, body);
    object
}

/// Of these, only `b/shared` is open to another namespace, and `alias` and `manual` could lead anywhere.
pub(crate) fn services() -> Vec<Value> {
    let ports = json!([{"name": "http", "port": 80}]);
    let plain = json!({"spec": {"selector": {"app": "a"}, "ports": ports}});
    let mut all: Vec<Value> = ["a/web", "a/api", "b/web", "b/api", "b/shared"]
        .map(|key| manifest("Service", key, &plain))
        .into();
    all[4]["metadata"]["annotations"] = json!({ALLOW_FROM: "a"});
    all.push(manifest(
        "Service",
        "a/alias",
        &json!({"spec": {"type": "ExternalName", "externalName": "wiki.edge.svc"}}),
    ));
    all.push(manifest("Service", "a/manual", &json!({"spec": {"ports": ports}})));
    all
}

pub(crate) fn requests() -> impl Iterator<Item = Request<'static>> {
    let visitors = [Visitor::Anonymous, Visitor::Root]
        .into_iter()
        .chain(ROLES.map(Visitor::Holder));
    visitors.flat_map(|visitor| {
        let to = move |host| {
            PATHS.into_iter().flat_map(move |path| {
                ["GET", "POST"].map(|method| Request {
                    visitor,
                    method,
                    host,
                    path,
                })
            })
        };
        HOSTS.into_iter().flat_map(to)
    })
}

fn backend() -> impl Strategy<Value = Value> {
    let route = (select(&ROUTES[..]), select(&TARGETS[..])).prop_map(|(path, target)| match target.split_once('/') {
        Some((namespace, name)) if !target.contains(':') => {
            json!({"path": path, "serviceSelector": {"namespace": namespace, "name": name, "port": "80"}})
        }
        _ => json!({"path": path, "upstream": target}),
    });
    let location =
        (select(&["any", "get"][..]), select(&PATTERNS[..])).prop_map(|(method, pattern)| json!({method: pattern}));
    let permission = (select(&["all", "read"][..]), vec(location, 1..3))
        .prop_map(|(name, locations)| json!({"name": name, "locations": locations}));
    let routes = vec(route, 1..4).prop_map(|routes| {
        // Which of two for one prefix counts is not declared.
        let by_path = routes
            .into_iter()
            .map(|route| (route["path"].as_str().unwrap().trim_end_matches('/').to_owned(), route));
        by_path.collect::<BTreeMap<_, _>>().into_values().collect::<Value>()
    });
    let fqdn = prop_oneof![Just(""), select(&HOSTS[..])];
    (fqdn, routes, vec(permission, 0..3), any::<[bool; 2]>(), select(&["", "", "", "", "soon"][..])).prop_map(
        |(fqdn, http, permissions, [is_public, root], duration)| {
            json!({"spec": {
                "fqdn": fqdn, "http": http, "permissions": permissions, "disableAuthn": is_public, "allowRootUser": root,
                "maxSessionDuration": duration,
            }})
        },
    )
}

/// A path, whether it is exact, and a Service.
fn rules() -> impl Strategy<Value = Vec<(&'static str, bool, &'static str)>> {
    let path = prop_oneof![9 => select(&ROUTES[..]), 1 => Just("/{any}")];
    vec(
        (
            path,
            prop::bool::weighted(0.2),
            select(&["web", "web", "web", "api", "absent"][..]),
        ),
        1..4,
    )
}

fn ingress() -> impl Strategy<Value = Value> {
    (select(&HOSTS[..]), rules(), prop::bool::weighted(0.3)).prop_map(|(host, rules, strips)| {
        let path = |(path, is_exact, service)| {
            let backend = json!({"service": {"name": service, "port": {"number": 80}}});
            json!({"path": path, "pathType": if is_exact { "Exact" } else { "Prefix" }, "backend": backend})
        };
        let rule = json!({"host": host, "http": {"paths": rules.into_iter().map(path).collect::<Value>()}});
        json!({"metadata": {"annotations": {"proxy.f110.dev/strip-prefix": strips.to_string()}}, "spec": {"rules": [rule]}})
    })
}

fn http_route() -> impl Strategy<Value = Value> {
    (select(&HOSTS[..]), rules(), any::<[bool; 4]>()).prop_map(|(host, rules, [is_public, strips @ ..])| {
        let rewrite = json!({"type": "URLRewrite", "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}}});
        let rule = |((path, is_exact, service), strips): ((&str, bool, &str), bool)| {
            let path = json!({"type": if is_exact { "Exact" } else { "PathPrefix" }, "value": path});
            let filters = Vec::from_iter(strips.then_some(&rewrite));
            json!({"matches": [{"path": path}], "filters": filters, "backendRefs": [{"name": service, "port": 80}]})
        };
        let spec = json!({"hostnames": [host], "rules": rules.into_iter().zip(strips).map(rule).collect::<Value>()});
        json!({"metadata": {"annotations": {"proxy.f110.dev/public": is_public.to_string()}}, "spec": spec})
    })
}

fn binding() -> impl Strategy<Value = Value> {
    let namespace = || select(&["a", "a", "b", "edge"][..]);
    let subject = (
        select(&["Backend", "Backend", "RpcPermission"][..]),
        namespace(),
        select(&["x", "x", "y", "route", "wiki", "gate-dashboard", "gate-admin"][..]),
        select(&["all", "read"][..]),
    )
        .prop_map(|(kind, namespace, name, permission)| json!({"kind": kind, "namespace": namespace, "name": name, "permission": permission}));
    let role = select(
        &[
            ("a", "x"),
            ("a", "x"),
            ("a", "y"),
            ("b", "x"),
            ("edge", "staff"),
            ("edge", "gate-admin"),
        ][..],
    );
    (role, vec(subject, 2..8)).prop_map(|((namespace, name), subjects)| json!({"roleRef": {"namespace": namespace, "name": name}, "subjects": subjects}))
}

fn object() -> impl Strategy<Value = Value> {
    let named = |kind: &'static str, names: &'static [&'static str], body: BoxedStrategy<Value>| {
        (Just(kind), select(names), body)
    };
    let any_kind = prop_oneof![
        5 => named("Backend", &["x", "x", "y", "wiki", "gate-dashboard"], backend().boxed()),
        2 => named("Ingress", &["ingress"], ingress().boxed()),
        2 => named("HTTPRoute", &["route"], http_route().boxed()),
        4 => named("RoleBinding", &["x", "y", "z"], binding().boxed()),
        3 => named("Role", &["x", "x", "y", "staff", "gate-admin"], any::<bool>().prop_map(|all| json!({"spec": {"allowDashboard": all}})).boxed()),
        1 => named("RpcPermission", &["x", "gate-admin"], Just(json!({"spec": {"allow": ["proxy.rpc.admin.*"]}})).boxed()),
    ];
    // All are older than the administrator's, which have been there first all the same.
    (
        any_kind,
        select(&["a", "a", "b"][..]),
        0..9,
        select(&["", "", "a", "b"][..]),
    )
        .prop_map(|((kind, name, body), namespace, age, open_to)| {
            let mut object = manifest(kind, &format!("{namespace}/{name}"), &body);
            object["metadata"]["creationTimestamp"] = format!("196{age}-01-01T00:00:00Z").into();
            object["metadata"]["annotations"][ALLOW_FROM] = open_to.into();
            object
        })
}

/// What there is after one round of writing, and after a second that replaces some of it.
pub(crate) fn rounds() -> impl Strategy<Value = [Vec<Value>; 2]> {
    (vec(object(), 4..16), vec(object(), 1..8)).prop_map(|(first, second)| {
        // By chance alone, few bindings would be in order.
        let subjects = ["x", "route"].map(|name| json!({"kind": "Backend", "name": name, "permission": "all"}));
        let binding = json!({"roleRef": {"namespace": "a", "name": "x"}, "subjects": subjects});
        let first = [
            vec![
                manifest("Role", "a/x", &json!({})),
                manifest("RoleBinding", "a/x", &binding),
            ],
            first,
        ]
        .concat();
        let mut all = BTreeMap::new();
        [first, second].map(|round| {
            all.extend(
                round
                    .into_iter()
                    .map(|object| (format!("{}{}", object["kind"], testkit::key_of(&object)), object)),
            );
            all.values().cloned().collect()
        })
    })
}
