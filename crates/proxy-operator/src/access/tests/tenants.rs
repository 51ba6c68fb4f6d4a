//! What a tenant may have, what it keeps, and what it cannot take from others.

use super::*;
use crate::api::{ALLOW_HOSTS_ANNOTATION, ALLOW_UPSTREAMS_ANNOTATION};

pub(super) fn gate(annotations: &Value) -> Proxy {
    let mut proxy = proxy(&json!({"version": "v0.15.0", "rpcPermissionSelector": {"matchLabels": {"proxy": "gate"}}}));
    proxy.metadata.annotations = Some(crate::tests::fixtures::decode(annotations));
    proxy
}

/// The example and `more`, while `earlier` is being served.
pub(super) fn after(earlier: &Access, more: &[Value]) -> Access {
    let proxy = gate(&json!({}));
    let mut objects = objects(&[&example(), more].concat()).selected_by(&proxy).unwrap();
    objects.served = earlier
        .files()
        .into_iter()
        .map(|(name, file)| (name.to_owned(), file.text.clone()))
        .collect();
    let access = Access::compile(&proxy, &objects, trusting_edge(Grant));
    assert!(texts(&access).concat().len() <= 1 << 20);
    access
}

pub(super) fn first(more: &[Value]) -> Access {
    after(&compile(&[], Grant), more)
}

pub(super) fn aged(mut object: Value) -> Value {
    object["metadata"]["creationTimestamp"] = "1960-01-01T00:00:00Z".into();
    object
}

pub(super) fn role(key: &str, kibibytes: usize) -> Value {
    object(
        "Role",
        key,
        json!({"spec": {"description": "x".repeat(kibibytes << 10)}}),
    )
}

#[test]
fn roles_and_rpc_permissions_need_leave_too() {
    let open = json!({"metadata": {"annotations": {ALLOW_FROM_ANNOTATION: "a"}}});
    let rpc = |name| json!({"kind": "RpcPermission", "name": name});
    let more = [
        backend("a/app", json!({})),
        object("Role", "a/team", json!({})),
        object("Role", "edge/guests", open.clone()),
        object("RpcPermission", "a/mine", json!({"spec": {"allow": ["*"]}})),
        object("RpcPermission", "edge/lent", open),
        binding(
            "a/1",
            "edge/staff",
            json!({"kind": "Backend", "namespace": "a", "name": "app"}),
        ),
        binding(
            "a/2",
            "edge/guests",
            json!({"kind": "Backend", "namespace": "a", "name": "app"}),
        ),
        binding("a/3", "a/team", rpc("gate-admin")),
        binding("a/4", "a/team", rpc("mine")),
        binding("a/5", "a/team", rpc("lent")),
    ];
    let compile = |annotations| compile_for(&gate(&annotations), &[&example(), &more[..]].concat(), Grant);
    let access = compile(json!({}));
    let refused = ["RoleBinding a/1 RefNotPermitted", "RoleBinding a/3 RefNotPermitted"];
    assert_eq!(
        problems(&access),
        [
            &refused[..],
            &[
                "RoleBinding a/4 UnresolvedSubject",
                "RpcPermission a/mine RefNotPermitted"
            ]
        ]
        .concat()
    );
    assert_eq!(entry(&access.roles, "team")["bindings"], json!([{"rpc": "lent"}]));
    assert_eq!(entry(&access.roles, "guests")["bindings"], json!([{"backend": "app"}]));
    assert_eq!(problems(&compile(json!({ALLOW_FROM_ANNOTATION: "a"}))), refused);
}

#[test]
fn the_owner_lists_other_upstreams_and_hosts() {
    let to = |key, upstream| backend(key, json!({"http": [{"path": "/", "upstream": upstream}]}));
    let more = [
        to("a/1", "https://api.example.org"),
        to("b/2", "https://api.example.org"),
        to("a/3", "http://alias.a.svc"),
        to("a/4", "http://manual.a.svc"),
        backend("a/5", json!({"fqdn": "shop.example.org"})),
        backend("edge/6", json!({"fqdn": "any.example.net"})),
    ];
    let refused = |annotations| {
        problems(&compile_for(
            &gate(&annotations),
            &[&example(), &services(), &more[..]].concat(),
            Grant,
        ))
        .join(", ")
    };
    let upstreams = "a=*.example.org, a=pg.data.svc, a=manual.a.svc";
    assert_eq!(
        refused(json!({ALLOW_UPSTREAMS_ANNOTATION: upstreams})),
        "Backend b/2 RefNotPermitted, Backend a/5 HostNotPermitted"
    );
    assert_eq!(
        refused(
            json!({ALLOW_UPSTREAMS_ANNOTATION: "*=*", ALLOW_HOSTS_ANNOTATION: "a=*.example.com, a=shop.example.org, data=*"})
        ),
        "Backend b/2 HostNotPermitted"
    );
}

#[test]
fn a_proxy_in_a_namespace_that_is_not_trusted_has_only_that_namespace() {
    let proxy = gate(&json!({ALLOW_UPSTREAMS_ANNOTATION: "*=*"}));
    let more = [
        object(
            "Backend",
            "a/offered",
            json!({"metadata": {"annotations": {ALLOW_FROM_ANNOTATION: "edge"}}}),
        ),
        object(
            "Role",
            "a/team",
            json!({"metadata": {"annotations": {ALLOW_FROM_ANNOTATION: "*"}}}),
        ),
        object(
            "Role",
            "a/lent",
            json!({"metadata": {"annotations": {ALLOW_FROM_ANNOTATION: "b, edge"}}}),
        ),
        binding("b/third", "a/lent", json!({"kind": "Backend", "name": "offered"})),
        backend(
            "edge/far",
            json!({"http": [{"path": "/", "upstream": "http://pg.data.svc"}, {"path": "/a", "upstream": "http://192.0.2.1"}]}),
        ),
    ];
    let access = Access::compile(
        &proxy,
        &objects(&[&example(), &more[..]].concat()).selected_by(&proxy).unwrap(),
        Trust::default(),
    );
    assert_eq!(
        access.served.keys().map(Key::to_string).collect::<Vec<_>>(),
        ["a/offered", "edge/far", "edge/gate-dashboard", "edge/wiki"]
    );
    assert_eq!(
        access
            .withheld
            .iter()
            .map(|problem| problem.object.to_string())
            .collect::<Vec<_>>(),
        ["data/db", "a/team", "b/third"]
    );
    assert_eq!(problems(&access), ["Backend edge/far RefNotPermitted"; 2]);
    assert!(!texts(&access).concat().contains("data"));
}

#[test]
fn a_refusal_does_not_tell_whether_the_service_exists() {
    let message = |services: &[Value], selector: &Value| {
        let peeking = backend("a/b", json!({"http": [{"path": "/", "serviceSelector": selector}]}));
        compile(&[services, &[peeking]].concat(), Grant)
            .backends
            .problems
            .remove(0)
            .message
    };
    for selector in [
        json!({"namespace": "b", "name": "hidden"}),
        json!({"namespace": "b", "matchLabels": {"proxy": "gate"}}),
    ] {
        assert_eq!(
            message(&[], &selector),
            message(&[object("Service", "b/hidden", json!({}))], &selector)
        );
    }
}

#[test]
fn whoever_is_served_keeps_the_name_and_the_host() {
    let holders = [backend("b/shop", json!({})), object("Role", "b/team", json!({}))];
    let served = first(&holders);
    for (rival, expected) in [
        (
            backend("a/old", json!({"fqdn": "shop.example.com"})),
            "Backend a/old Conflict",
        ),
        (backend("a/shop", json!({})), "Backend a/shop Conflict"),
        (
            backend("a/shop", json!({"fqdn": "other.example.com"})),
            "Backend a/shop Conflict",
        ),
        (object("Role", "a/team", json!({})), "Role a/team Conflict"),
    ] {
        let access = after(&served, &[&holders[..], &[aged(rival)]].concat());
        assert_eq!(
            (texts(&access), problems(&access)),
            (texts(&served), vec![expected.to_owned()])
        );
    }

    let rival = aged(backend("a/old", json!({"fqdn": "shop.example.com"})));
    let holder = |access: &Access| {
        access
            .served
            .iter()
            .find(|(_, served)| served.host == "shop.example.com")
            .map(|(key, _)| key.to_string())
    };
    let slipped = after(
        &served,
        &[
            backend("b/shop", json!({"maxSessionDuration": "soon", "disableAuthn": true})),
            rival.clone(),
        ],
    );
    assert_eq!(
        (entry(&slipped.backends, "shop"), holder(&slipped)),
        (json!({"name": "shop", "permissions": []}), None)
    );
    assert_eq!(
        holder(&after(&slipped, &[holders[0].clone(), rival.clone()])).unwrap(),
        "b/shop"
    );
    let successor = backend("b/next", json!({"fqdn": "shop.example.com"}));
    assert_eq!(holder(&after(&served, &[successor, rival.clone()])).unwrap(), "b/next");
    assert_eq!(holder(&after(&served, &[rival])).unwrap(), "a/old");
}

#[test]
fn at_a_takeover_the_files_tell_who_is_served() {
    let to = |key: &str| {
        let upstream = format!("http://web.{}.svc", key.split_once('/').unwrap().0);
        backend(
            key,
            json!({"fqdn": "shop.example.com", "http": [{"path": "/", "upstream": upstream}], "permissions": [{"locations": [{"any": "/a"}]}]}),
        )
    };
    let written = |name, namespace| {
        format!(
            "- fqdn: shop.example.com\n  http:\n  - path: /\n    upstream: http://web.{namespace}.svc\n  name: {name}\n"
        )
    };
    let mut served = first(&[]);
    served.backends.text = [written("old", "a"), written("shop", "b")].concat();
    let access = after(&served, &[aged(to("a/old")), aged(to("a/shop")), to("b/shop")]);
    assert_eq!(problems(&access), ["Backend a/old Conflict", "Backend a/shop Conflict"]);
}

#[test]
fn the_defaults_names_are_not_to_be_had_while_they_are_absent() {
    let all = [
        backend("a/gate-dashboard", json!({"fqdn": "a.example.com"})),
        backend("a/b", json!({"fqdn": "gate-dashboard.example.com"})),
        object("Role", "a/gate-admin", json!({})),
    ];
    assert_eq!(texts(&compile_for(&gate(&json!({})), &all, Grant)), ["[]\n"; 3]);
}

#[test]
fn what_does_not_fit_is_the_newcomers_loss_alone() {
    let mut all = vec![
        role("a/1", 450),
        role("b/2", 430),
        role("c/3", 10),
        backend("c/app", json!({})),
    ];
    let full = first(&all);
    assert_eq!(problems(&full), [""; 0]);

    let subject = json!({"kind": "Backend", "name": "app", "permission": "all"});
    let mut repeating = binding("c/many", "c/3", subject.clone());
    repeating["subjects"] = vec![subject; 2_000].into();
    for (newcomer, expected) in [
        (aged(role("d/old", 20)), "Role d/old"),
        (role("edge/own", 140), "Role edge/own"),
        (repeating, "RoleBinding c/many"),
    ] {
        let access = after(&full, &[&all[..], &[newcomer]].concat());
        assert_eq!(problems(&access), [format!("{expected} ConfigTooLarge")]);
        assert_eq!(after(&access, &all), full);
    }

    // One that outgrows its place keeps only its name, since the edit may have taken something away.
    all[3] = aged(backend(
        "c/app",
        json!({"permissions": [{"name": "x".repeat(20 << 10)}]}),
    ));
    let access = after(&full, &all);
    assert_eq!(
        (problems(&access), texts(&access)),
        (vec!["Backend c/app ConfigTooLarge".to_owned()], texts(&full))
    );
}

#[test]
fn one_tenant_gets_at_most_half_the_room_and_of_the_memory() {
    let locations =
        |pattern: &str, count| json!({"permissions": [{"locations": vec![json!({"any": pattern}); count]}]});
    let routes: Vec<Value> = (0..80)
        .map(|number| json!({"path": format!("/{number}{}", "/a".repeat(500)), "agent": true}))
        .collect();
    for greedy in [
        role("a/b", 513),
        backend("a/b", locations(r"/{a:\pL{900}}", 2)),
        backend("a/b", locations("/{a:x{1000}}", 100)),
        backend("a/b", locations("/", 9_000)),
        backend("a/b", json!({"http": routes})),
    ] {
        let access = first(&[greedy.clone(), role("c/d", 400)]);
        assert_eq!(
            problems(&access),
            [format!("{} a/b ConfigTooLarge", greedy["kind"].as_str().unwrap())]
        );
    }
    assert_eq!(problems(&first(&[role("edge/own", 900)])), [""; 0]);
}

#[test]
fn no_tenant_spoils_the_certificate() {
    let layers: Vec<Value> = (0..100)
        .map(|number| {
            backend(
                &format!("t{}/app-{number:02}", number % 3),
                json!({"layer": format!("l{number}")}),
            )
        })
        .collect();
    let access = first(&layers);
    assert_eq!((access.dns_names.len(), problems(&access).len()), (92, 11));
    let older = aged(backend("b/old", json!({"layer": "old"})));
    assert_eq!(
        after(&access, &[&layers[..], &[older]].concat()).dns_names,
        access.dns_names
    );
    for spec in [
        json!({"layer": "ab--c"}),
        json!({"fqdn": "a.xn--0.example.com"}),
        json!({"fqdn": "bank.example.org"}),
    ] {
        assert_eq!(first(&[backend("a/b", spec)]).dns_names, first(&[]).dns_names);
    }
}

#[test]
fn a_dropped_route_leads_nowhere_and_a_gap_to_the_root() {
    let routes = |paths: &[&str]| {
        let route = |path: &&str| json!({"path": path, "agent": !path.contains("dropped")});
        entry(
            &first(&[backend(
                "a/b",
                json!({"http": paths.iter().map(route).collect::<Value>()}),
            )])
            .backends,
            "b",
        )["http"]
            .take()
    };
    assert_eq!(
        routes(&["/", "/dropped"]),
        json!([{"path": "/", "agent": true}, {"path": "/dropped"}])
    );
    assert_eq!(routes(&["/a", "/dropped"]), json!([{"path": "/a", "agent": true}]));
    assert_eq!(routes(&["/", "/a/b"])[0]["default"], true);
    assert_eq!(routes(&["/", "/a", "/a/b/c"])[0]["default"], Value::Null);
}
