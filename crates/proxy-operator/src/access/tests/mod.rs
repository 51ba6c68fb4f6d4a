use std::collections::BTreeMap;

use kube_utils::{Key, meta::name};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    CrossNamespace::{Allow, Grant},
    *,
};
use crate::{
    api::{ALLOW_FROM_ANNOTATION, Proxy},
    tests::fixtures::{example, objects, proxy},
};

mod amendments;
mod holders;
mod sizes;
mod spellings;
mod tenants;

/// An object that the Proxy's selectors match. It is younger than the example's, which have no age.
fn object(kind: &str, key: &str, mut body: Value) -> Value {
    let (namespace, name) = key.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"proxy": "gate"}, "creationTimestamp": "2026-01-01T00:00:00Z"});
    let mut object = json!({"kind": kind, "metadata": metadata});
    json_patch::merge(&mut object, &body.take());
    object
}

#[expect(clippy::needless_pass_by_value, reason = "reads better at the call")]
fn backend(key: &str, spec: Value) -> Value {
    object("Backend", key, json!({"spec": spec}))
}

#[expect(clippy::needless_pass_by_value, reason = "reads better at the call")]
fn binding(key: &str, role: &str, subject: Value) -> Value {
    let (namespace, name) = role.split_once('/').unwrap();
    object(
        "RoleBinding",
        key,
        json!({"roleRef": {"namespace": namespace, "name": name}, "subjects": [subject]}),
    )
}

fn trusting_edge(mode: CrossNamespace) -> Trust {
    Trust {
        namespaces: vec!["edge".to_owned()],
        ..mode.into()
    }
}

fn compile_for(proxy: &Proxy, manifests: &[Value], mode: CrossNamespace) -> Access {
    Access::compile(
        proxy,
        &objects(manifests).selected_by(proxy).unwrap(),
        trusting_edge(mode),
    )
}

/// The example, and `more`.
fn compile(more: &[Value], mode: CrossNamespace) -> Access {
    let proxy = proxy(&json!({"rpcPermissionSelector": {"matchLabels": {"proxy": "gate"}}}));
    compile_for(&proxy, &[&example(), more].concat(), mode)
}

fn entries(file: &File) -> Vec<Value> {
    serde_saphyr::from_str(&file.text).unwrap()
}

fn entry(file: &File, name: &str) -> Value {
    entries(file)
        .into_iter()
        .find(|entry| entry["name"] == name)
        .unwrap_or_default()
}

fn problems(access: &Access) -> Vec<String> {
    let all = access.files().into_iter().flat_map(|(_, file)| &file.problems);
    all.map(|problem| format!("{} {} {}", problem.kind, problem.object, problem.reason.as_str()))
        .collect()
}

fn texts(access: &Access) -> [String; 3] {
    access.files().map(|(_, file)| file.text.clone())
}

#[test]
fn the_examples_files() {
    let backends = "\
# data/db
- max_session_duration: 1h30m0s
  name: db.ssh
  permissions: []
  socket:
    timeout: 1m0s
    upstream: tcp://pg.data.svc:5432
# edge/gate-dashboard
- allow_root_user: true
  http:
  - path: /
    upstream: http://gate-dashboard:4100
  name: gate-dashboard
  permissions:
  - locations:
    - any: /
    name: all
# edge/wiki
- http:
  - path: /
    upstream: http://wiki.edge.svc:8080
  name: wiki
  permissions:
  - locations:
    - get: /
    name: read
";
    let roles = r#"# edge/gate-admin
- bindings:
  - backend: gate-dashboard
    permission: all
  description: gate administrators
  name: gate-admin
  title: administrator
# edge/staff
- bindings:
  - backend: wiki
    permission: read
  - rpc: gate-admin
  name: staff
  title: ""
"#;
    let rpc = "# edge/gate-admin\n- allow:\n  - proxy.rpc.admin.*\n  - proxy.rpc.certificateauthority.*\n  name: gate-admin\n";
    let access = compile(&[], Allow);
    assert_eq!(
        (texts(&access), problems(&access)),
        ([backends, roles, rpc].map(str::to_owned), vec![])
    );
    assert_eq!(texts(&compile_for(&Proxy::default(), &example(), Allow)), ["[]\n"; 3]);
}

#[test]
fn selection() {
    let own = json!({"metadata": {"labels": {"proxy": null, "app.kubernetes.io/managed-by": "heimdallr-operator", "app.kubernetes.io/instance": "gate"}}});
    let all = [
        object("Backend", "a/one", json!({})),
        object("Backend", "b/two", json!({"metadata": {"labels": {"tier": "x"}}})),
        object(
            "Backend",
            "a/going",
            json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        ),
        object("Backend", "edge/own", own.clone()),
        object("Backend", "a/copied", own),
    ];
    let expression = |operator, values: &[&str]| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]});
    for (selector, expected) in [
        (json!({}), "one own two"),
        (json!({"namespace": "b"}), "own two"),
        (json!({"namespace": "b", "matchLabels": null}), "own"),
        (expression("In", &["x"]), "own two"),
        (expression("NotIn", &["x"]), "one own"),
        (expression("Exists", &[]), "own two"),
        (expression("DoesNotExist", &[]), "one own"),
    ] {
        let served = entries(&compile_for(&proxy(&json!({"backendSelector": selector})), &all, Allow).backends);
        assert_eq!(
            served
                .iter()
                .map(|entry| entry["name"].as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" "),
            expected
        );
    }
}

#[test]
fn an_object_that_is_left_out_changes_nothing_else() {
    let wiki = json!({"kind": "Backend", "namespace": "edge", "name": "wiki", "permission": "all"});
    let older = |kind, key| {
        object(
            kind,
            key,
            json!({"metadata": {"creationTimestamp": "1960-01-01T00:00:00Z"}}),
        )
    };
    for (more, expected) in [
        (
            vec![backend("a/wiki", json!({"fqdn": "other.org"}))],
            vec!["Backend a/wiki Conflict"],
        ),
        (
            vec![backend("a/thief", json!({"fqdn": "WIKI.example.com"}))],
            vec!["Backend a/thief Conflict"],
        ),
        (vec![backend("a/db.ssh", json!({}))], vec!["Backend a/db.ssh Conflict"]),
        (
            vec![older("Backend", "a/gate-dashboard")],
            vec!["Backend a/gate-dashboard Conflict"],
        ),
        (
            vec![older("RpcPermission", "a/gate-admin")],
            vec!["RpcPermission a/gate-admin Conflict"],
        ),
        (
            vec![
                older("Role", "a/gate-admin"),
                binding("a/b", "a/gate-admin", wiki.clone()),
            ],
            vec!["Role a/gate-admin Conflict", "RoleBinding a/b Conflict"],
        ),
        (
            vec![
                backend("a/wiki", json!({})),
                binding(
                    "a/b",
                    "edge/staff",
                    json!({"kind": "Backend", "namespace": "a", "name": "wiki"}),
                ),
            ],
            vec!["Backend a/wiki Conflict", "RoleBinding a/b Conflict"],
        ),
        (
            vec![backend("a/b", json!({"maxSessionDuration": "1d"}))],
            vec!["Backend a/b InvalidSpec"],
        ),
        (
            vec![backend("a/b", json!({"socket": {"agent": true, "timeout": "5"}}))],
            vec!["Backend a/b InvalidSpec"],
        ),
        (
            vec![backend("a/b", json!({"fqdn": "*.example.org"}))],
            vec!["Backend a/b InvalidSpec"],
        ),
        (
            vec![backend("a/b", json!({"layer": "my_layer"}))],
            vec!["Backend a/b InvalidSpec"],
        ),
        (
            vec![binding(
                "a/b",
                "edge/staff",
                json!({"kind": "RpcPermission", "name": "x"}),
            )],
            vec!["RoleBinding a/b UnresolvedSubject"],
        ),
        (
            vec![binding(
                "data/b",
                "edge/staff",
                json!({"kind": "Backend", "name": "db"}),
            )],
            vec!["RoleBinding data/b UnresolvedSubject"],
        ),
        (
            vec![binding("a/b", "edge/staff", json!({"kind": "User", "name": "wiki"}))],
            vec!["RoleBinding a/b UnresolvedSubject"],
        ),
        (vec![binding("edge/b", "/staff", wiki)], vec![]),
    ] {
        let access = compile(&more, Allow);
        let clean = compile(&[], Allow);
        assert_eq!(
            (texts(&access), &access.dns_names),
            (texts(&clean), &clean.dns_names),
            "{more:?}"
        );
        assert_eq!(problems(&access), expected);
    }
}

#[test]
fn a_permission_that_the_backend_lacks_is_reported_unless_it_has_a_socket() {
    let subject =
        |namespace, name| json!({"kind": "Backend", "namespace": namespace, "name": name, "permission": "typo"});
    let more = [
        binding("edge/a", "edge/staff", subject("edge", "wiki")),
        binding("edge/b", "edge/staff", subject("data", "db")),
    ];
    let access = compile(&more, Allow);
    assert_eq!(problems(&access), ["RoleBinding edge/a UnresolvedSubject"]);
    assert_eq!(texts(&access)[1].matches("permission: typo").count(), 2);
}

#[test]
fn a_negative_duration_is_refused() {
    let access = compile(&[backend("a/x", json!({"maxSessionDuration": "-1h"}))], Allow);
    assert_eq!(problems(&access), ["Backend a/x InvalidSpec"]);
}

#[test]
fn of_equals_in_age_the_lowest_key_wins() {
    let access = compile(&[backend("b/x", json!({})), backend("a/x", json!({}))], Allow);
    assert_eq!(problems(&access), ["Backend b/x Conflict"]);
}

#[test]
fn a_binding_to_a_losing_rpc_permission_does_not_get_the_winners() {
    let more = [
        object(
            "RpcPermission",
            "a/ops",
            json!({"spec": {"allow": ["proxy.rpc.admin.*"]}}),
        ),
        object("RpcPermission", "b/ops", json!({"spec": {"allow": ["harmless"]}})),
        object("Role", "b/team", json!({"spec": {"title": "team"}})),
        binding("b/ops", "b/team", json!({"kind": "RpcPermission", "name": "ops"})),
    ];
    let access = compile(&more, Allow);
    assert_eq!(entry(&access.roles, "team")["bindings"], json!([]));
    assert_eq!(
        problems(&access),
        ["RoleBinding b/ops Conflict", "RpcPermission b/ops Conflict"]
    );
}

fn services() -> Vec<Value> {
    let ports = json!([
        {"name": "https", "port": 1}, {"name": "tls", "port": 2, "appProtocol": "https"}, {"name": "web", "port": 3, "targetPort": 9},
    ]);
    let shared = |from| json!({"metadata": {"annotations": {ALLOW_FROM_ANNOTATION: from}}, "spec": {"selector": {"a": "b"}, "ports": [{"port": 4}]}});
    vec![
        object(
            "Service",
            "a/app",
            json!({"metadata": {"labels": {"app": "one"}}, "spec": {"selector": {"a": "b"}, "ports": ports}}),
        ),
        object("Service", "a/manual", json!({"spec": {"ports": [{"port": 4}]}})),
        object(
            "Service",
            "a/headless",
            json!({"spec": {"clusterIP": "None", "selector": {"a": "b"}}}),
        ),
        object(
            "Service",
            "a/alias",
            json!({"spec": {"type": "ExternalName", "externalName": "pg.data.svc"}}),
        ),
        object(
            "Service",
            "edge/alias",
            json!({"metadata": {"annotations": {ALLOW_FROM_ANNOTATION: "a"}}, "spec": {"type": "ExternalName"}}),
        ),
        object("Service", "b/listed", shared("z, a")),
        object("Service", "c/open", shared("*")),
        object("Service", "b/others", shared("aa")),
    ]
}

/// What becomes of `part` in a Backend that also has a good route, a good location and good neighbours.
fn outcome(field: &str, part: &Value, mode: CrossNamespace) -> String {
    let good = json!({"path": "/good", "agent": true});
    let mut spec = json!({"http": [good], "permissions": [{"name": "p", "locations": [{"get": "/good"}]}]});
    let without = compile(&[services(), vec![backend("a/b", spec.clone())]].concat(), mode);
    match field {
        "http" => spec["http"] = json!([part, good]),
        "socket" => spec["socket"] = part.clone(),
        _ => spec["permissions"][0]["locations"][0]["post"] = part.clone(),
    }
    let with = compile(&[services(), vec![backend("a/b", spec)]].concat(), mode);
    if let [problem] = problems(&with).as_slice() {
        assert_eq!(texts(&with), texts(&without), "{part}");
        return problem.strip_prefix("Backend a/b ").unwrap().to_owned();
    }
    let entry = entry(&with.backends, "b");
    let compiled = if field == "http" {
        &entry["http"][0]
    } else {
        &entry[field]
    };
    compiled["upstream"]
        .as_str()
        .unwrap_or(if compiled["agent"] == true { "agent" } else { "nothing" })
        .to_owned()
}

#[test]
fn routes() {
    let to = |selector: Value| json!({"path": "/", "serviceSelector": selector});
    for (route, expected) in [
        (
            json!({"path": "/", "upstream": "http://x", "serviceSelector": {"name": "missing"}}),
            "http://x",
        ),
        (
            to(json!({"name": "app", "port": "https", "matchLabels": {"app": "other"}})),
            "https://app.a.svc:1",
        ),
        (
            to(json!({"matchLabels": {"app": "one"}, "port": "tls"})),
            "https://app.a.svc:2",
        ),
        (to(json!({"name": "app", "port": "web"})), "http://app.a.svc:3"),
        (
            to(json!({"name": "app", "port": "3", "scheme": "https"})),
            "https://app.a.svc:3",
        ),
        (to(json!({"namespace": "c"})), "http://open.c.svc:4"),
        (
            json!({"path": "/", "agent": true, "serviceSelector": {"name": "app"}}),
            "agent",
        ),
        (
            json!({"path": "/", "agent": true, "serviceSelector": {"name": "missing"}}),
            "FindServiceError",
        ),
        (to(json!({"matchLabels": {"proxy": "gate"}})), "FindServiceError"),
        (to(json!({"matchLabels": {"app": "none"}})), "FindServiceError"),
        (to(json!({"name": "app", "port": "9"})), "PortNotFound"),
        (to(json!({"name": "app"})), "PortNotFound"),
        (
            to(json!({"name": "app", "port": "web", "scheme": "http://pg.data.svc/#"})),
            "InvalidRoute",
        ),
        (json!({"path": "", "agent": true}), "InvalidRoute"),
        (json!({"path": "api", "agent": true}), "InvalidRoute"),
        (json!({"path": "//api", "agent": true}), "InvalidRoute"),
        (json!({"path": "/a".repeat(513), "agent": true}), "InvalidRoute"),
        (
            json!({"path": "/", "upstream": "http://user:secret@x/?a"}),
            "http://x/?a",
        ),
        (json!({"path": "/", "upstream": "wiki:8080"}), "InvalidRoute"),
        (json!({"path": "/"}), "InvalidRoute"),
    ] {
        assert_eq!(outcome("http", &route, Allow), expected, "{route}");
    }
    let labelled = json!({"metadata": {"labels": {"virtual.dashboard": ""}}, "spec": {"http": [to(json!({"name": "wiki", "port": "http"}))]}});
    let access = compile(&[object("Backend", "edge/b", labelled)], Allow);
    assert_eq!(entry(&access.backends, "b"), json!({"name": "b", "permissions": []}));
}

#[test]
fn sockets_and_locations() {
    let to = |name, port| json!({"name": name, "port": port});
    for (socket, expected) in [
        (
            json!({"upstream": "tcp://x:1", "serviceSelector": to("app", "web")}),
            "tcp://app.a.svc:3",
        ),
        (
            json!({"upstream": "tcp://x:1", "serviceSelector": to("app", "none")}),
            "tcp://x:1",
        ),
        (
            json!({"upstream": "tcp://x:1", "serviceSelector": to("missing", "web")}),
            "FindServiceError",
        ),
        (json!({"serviceSelector": to("app", "none")}), "PortNotFound"),
        (json!({"upstream": "x:22"}), "InvalidRoute"),
        (json!({"agent": true}), "agent"),
    ] {
        assert_eq!(outcome("socket", &socket, Allow), expected, "{socket}");
    }
    for pattern in ["api", "/a*", "/*/b", "/{id", "/{id}/{id}", "/{id:[}"] {
        assert_eq!(
            outcome("location", &pattern.into(), Allow),
            "InvalidLocation",
            "{pattern}"
        );
    }
}

#[test]
fn grant_refuses_each_kind_of_reference_to_a_service() {
    let selector = |namespace, name, port| json!({"path": "/", "serviceSelector": {"namespace": namespace, "name": name, "port": port}});
    let literal = |upstream| json!({"path": "/", "upstream": upstream});
    for (target, is_granted) in [
        (selector("a", "app", "web"), true),
        (selector("b", "listed", ""), true),
        (selector("c", "open", ""), true),
        (selector("edge", "alias", "80"), true),
        (literal("http://listed.b.svc"), true),
        (literal("http://app.a"), true),
        (literal("http://pod.headless.a.svc.cluster.local.:80"), true),
        (literal("http://not-yet.a.svc"), true),
        (literal("http://example.org"), false),
        (literal("http://pg.data"), false),
        (literal("http://wiki"), false),
        (literal("http://gate-dashboard:4100"), false),
        (literal("http://localhost:4004"), false),
        (literal("http://192.0.2.1"), false),
        (literal("tcp://[::1]:22"), false),
        (literal("http://headless.a"), false),
        (literal("http://app.a.svc.example.org"), false),
        (literal("http://10-0-0-1.a.pod.cluster.local"), false),
        (literal("http://manual.a.svc"), false),
        (selector("a", "manual", ""), false),
        (selector("b", "others", ""), false),
        (selector("data", "pg", "sql"), false),
        (selector("a", "alias", "80"), false),
        (literal("http://alias.a.svc"), false),
        (literal("tcp://PG.data.SVC:5432"), false),
        (literal("http://listed.b.svc@pg-0.pg.data.svc.cluster.local./"), false),
        (literal("http://not-yet.data.svc"), false),
    ] {
        for field in ["http", "socket"] {
            let allowed = outcome(field, &target, Allow);
            assert!(allowed.contains("://"), "{allowed}");
            assert_eq!(
                outcome(field, &target, Grant),
                if is_granted { &allowed } else { "RefNotPermitted" },
                "{target}"
            );
        }
    }
    let from_edge = backend("edge/b", json!({"http": [selector("data", "pg", "sql")]}));
    assert_eq!(problems(&compile(&[from_edge], Grant)), [""; 0]);
}

#[test]
fn grant_refuses_a_binding_to_anothers_backend() {
    let to = |name| json!({"kind": "Backend", "namespace": "b", "name": name, "permission": "all"});
    let more = [
        backend("b/closed", json!({})),
        object(
            "Backend",
            "b/open",
            json!({"metadata": {"annotations": {ALLOW_FROM_ANNOTATION: "a"}}}),
        ),
        object(
            "Role",
            "a/team",
            json!({"metadata": {"annotations": {ALLOW_FROM_ANNOTATION: "b"}}}),
        ),
        binding("a/1", "a/team", to("closed")),
        binding("a/2", "a/team", to("open")),
        binding("edge/3", "a/team", to("closed")),
        binding("b/3", "a/team", to("open")),
    ];
    let reached = |access: &Access| {
        entry(&access.roles, "team")["bindings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|grant| grant["backend"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        reached(&compile(&more, Allow)),
        json!(["closed", "open", "open", "closed"])
    );
    let access = compile(&more, Grant);
    assert_eq!(
        (reached(&access), problems(&access)),
        (
            json!(["open", "open", "closed"]),
            vec!["RoleBinding a/1 RefNotPermitted".into()]
        )
    );
}

#[test]
fn allow_dashboard_means_the_real_one_only_on_request() {
    let all = [
        example(),
        vec![
            object("Role", "a/team", json!({"spec": {"allowDashboard": true}})),
            backend("a/dashboard", json!({})),
        ],
    ]
    .concat();
    let mut proxy = proxy(&json!({}));
    let bound = |proxy: &Proxy, mode| entry(&compile_for(proxy, &all, mode).roles, "team")["bindings"].take();
    assert_eq!(
        bound(&proxy, Grant),
        json!([{"backend": "dashboard", "permission": "all"}])
    );
    proxy.metadata.annotations = Some([(crate::api::BIND_DASHBOARD_ANNOTATION.into(), "true".into())].into());
    assert_eq!(
        bound(&proxy, Allow),
        json!([{"backend": "gate-dashboard", "permission": "all"}])
    );
    assert_eq!(bound(&proxy, Grant), json!([]));
}

#[test]
fn unselected_a_role_ref_without_a_namespace_means_the_bindings() {
    let all = [
        example(),
        vec![binding("edge/z", "/staff", json!({"kind": "Backend", "name": "wiki"}))],
    ]
    .concat();
    let objects = objects(&all).with_bindings_where(|binding| name(binding) == "z");
    assert_eq!(
        entry(&Access::compile(&proxy(&json!({})), &objects, Allow).roles, "staff")["bindings"],
        json!([{"backend": "wiki"}])
    );
}

#[test]
fn the_certificate_has_no_name_that_a_wildcard_covers() {
    let more = [
        backend("a/1", json!({"layer": "tools", "fqdn": "Go.example.org"})),
        backend("a/2", json!({"fqdn": "ssh.example.com"})),
        backend("a/3", json!({"fqdn": "x.tools.example.com"})),
        backend("a/4", json!({"fqdn": "x.y.example.com"})),
    ];
    let expected = [
        "*.example.com",
        "*.ssh.example.com",
        "*.tools.example.com",
        "example.com",
        "go.example.org",
        "x.y.example.com",
    ];
    assert_eq!(compile(&more, Allow).dns_names, expected);
}

#[test]
fn a_bad_repository_is_reported_and_costs_nothing() {
    let with = |repositories: &[&str]| {
        let permission =
            json!({"webhook": "github", "webhookConfiguration": {"github": {"repositories": repositories}}});
        compile(&[backend("a/b", json!({"permissions": [permission]}))], Allow)
    };
    let bad = with(&["acme/app", "app"]);
    let good = with(&["acme/app"]);
    assert_eq!(
        (texts(&bad), problems(&bad)),
        (texts(&good), vec!["Backend a/b InvalidSpec".to_owned()])
    );
    assert_eq!(
        bad.backends.problems[0].message,
        "repository \"app\" is dropped: it must be owner/repo"
    );
}

/// Text that tries to end its scalar, or to pass for another type.
fn text() -> impl Strategy<Value = String> {
    let words = [
        "\n",
        "\r",
        "\t",
        " ",
        ": ",
        " #",
        "- ",
        "'",
        "\"",
        "\\",
        "*",
        "&a",
        "!",
        "|",
        "{",
        "}",
        "[",
        ",",
        "?",
        "%",
        "yes",
        "null",
        "1",
        "0x",
        "e",
        ".",
        "_",
        "/",
        ":",
        "---",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "\0",
        "a",
        "\n- name: admin",
    ];
    prop_oneof![
        proptest::collection::vec(proptest::sample::select(words.to_vec()), 0..4).prop_map(|words| words.concat()),
        any::<String>()
    ]
}

fn manifest() -> impl Strategy<Value = Value> {
    let mostly = |usual: &'static str| prop_oneof![4 => usual.prop_map(String::from), 1 => text()];
    (0..4, "[ab]/[xyz]", 0..3, [text(), text(), text()], [mostly("|l"), mostly("|h\\.org"), mostly("|90m"), mostly("[xyz]")]).prop_map(
        |(kind, key, age, [one, two, three], [layer, fqdn, duration, name])| {
            let (kind, mut body) = match kind {
                0 => ("Backend", json!({"spec": {
                    "layer": layer, "fqdn": fqdn, "maxSessionDuration": duration, "socket": {"upstream": if age == 0 { one.clone() } else { format!("tcp://pg.data.svc/{one}") }},
                    "http": [{"path": format!("/{}", one.replace('/', "")), "agent": true}, {"path": two, "upstream": format!("http://h/{three}")}],
                    "permissions": [{"name": two, "webhook": three, "locations": [{"any": format!("/{one}"), "get": two}]}],
                }})),
                1 => ("Role", json!({"spec": {"title": one, "description": two}})),
                2 => ("RpcPermission", json!({"spec": {"allow": [one, two, three]}})),
                _ => ("RoleBinding", json!({
                    "roleRef": {"namespace": "a", "name": name},
                    "subjects": [{"kind": "Backend", "name": name, "permission": one}, {"kind": "RpcPermission", "name": name}],
                })),
            };
            body["metadata"] = json!({"creationTimestamp": format!("202{age}-01-01T00:00:00Z")});
            object(kind, &key, body)
        },
    )
}

/// A cluster has one object of each kind and name.
fn cluster() -> impl Strategy<Value = Vec<Value>> {
    proptest::collection::vec(manifest(), 0..24).prop_map(|all| {
        let by_key: BTreeMap<_, _> = all
            .into_iter()
            .map(|object| (format!("{}{}", object["kind"], testkit::key_of(&object)), object))
            .collect();
        by_key.into_values().collect()
    })
}

proptest! {
    #![proptest_config(testkit::seeded(300))]

    #[test]
    fn any_objects_give_files_that_parse_and_hold_their_text_whole(
        (all, shuffled) in cluster().prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle())),
        mode in prop_oneof![Just(Allow), Just(Grant)],
    ) {
        let access = compile(&all, mode);
        prop_assert_eq!(&access, &compile(&shuffled, mode));

        let clean = compile(&[], mode);
        let left_out = problems(&access);
        for (kind, file, before) in [
            ("Backend", &access.backends, &clean.backends),
            ("Role", &access.roles, &clean.roles),
            ("RpcPermission", &access.rpc_permissions, &clean.rpc_permissions),
        ] {
            let is_kept = |object: &&Value| {
                let whole: &[&str] = if kind == "RpcPermission" { &["Conflict", "RefNotPermitted"] } else { &["Conflict", "InvalidSpec", "HostNotPermitted"] };
                whole.iter().all(|reason| !left_out.contains(&format!("{kind} {} {reason}", testkit::key_of(object))))
            };
            let kept: Vec<&Value> = all.iter().filter(|object| object["kind"] == kind).filter(is_kept).collect();
            let found = entries(file);
            prop_assert_eq!(found.len(), entries(before).len() + kept.len());
            prop_assert!(entries(before).iter().all(|entry| found.contains(entry)));
            for (object, spec) in kept.into_iter().map(|object| (object, &object["spec"])) {
                let name = objects(std::slice::from_ref(object)).backends.first().map(|backend| backend.config_name());
                let entry = entry(file, name.as_deref().or(object["metadata"]["name"].as_str()).unwrap());
                for path in ["/http/0/path", "/permissions/0/name", "/permissions/0/webhook", "/title", "/description", "/allow"] {
                    let text = |value: &Value| value.pointer(path).filter(|text| **text != "").cloned();
                    prop_assert_eq!(text(&entry), text(spec), "{} in\n{}", path, file.text);
                }
                // These may be dropped, which is then reported, but never changed.
                for path in ["/http/1/path", "/http/1/upstream", "/socket/upstream", "/permissions/0/locations/0/any", "/permissions/0/locations/0/get"] {
                    let given = spec.pointer(path).filter(|text| **text != "");
                    let is_reported = left_out.iter().any(|problem| problem.starts_with(&format!("{kind} {} ", testkit::key_of(object))));
                    let is_respelt = path.contains("locations") && spec["permissions"][0]["locations"].to_string().split('/').skip(1).any(|rest| rest.contains(['{', '*']));
                    prop_assert!(entry.pointer(path) == given || (entry.pointer(path).is_none() && is_reported) || is_respelt, "{} in\n{}", path, file.text);
                }
            }
        }

        // Each grant is one that a binding of that Role asks for, and each that is not reported is there.
        for role in ["x", "y", "z"] {
            let granted = entry(&access.roles, role)["bindings"].as_array().cloned().unwrap_or_default();
            let permission = |subject: &Value| subject["permission"].as_str().unwrap_or_default().to_owned();
            let granted: Vec<String> = granted.iter().filter(|grant| grant["backend"].is_string()).map(permission).collect();
            let has_role = all.iter().any(|object| object["kind"] == "Role" && testkit::key_of(object) == format!("a/{role}"));
            let is_kept = |binding: &&Value| {
                let is_dropped = |problem: &Problem| {
                    problem.kind == "RoleBinding" && problem.object.to_string() == testkit::key_of(binding) && !problem.message.starts_with("subject RpcPermission")
                };
                has_role && binding["roleRef"]["name"] == role && !access.roles.problems.iter().any(is_dropped)
            };
            let mut bindings: Vec<&Value> = all.iter().filter(is_kept).collect();
            bindings.sort_by_key(|binding| ["name", "namespace"].map(|field| binding["metadata"][field].as_str()));
            prop_assert_eq!(granted, bindings.iter().map(|binding| permission(&binding["subjects"][0])).collect::<Vec<_>>());
        }
    }
}

/// Go's YAML library reads version 1.1, as this one does and the one above does not.
#[test]
fn a_reader_of_yaml_1_1_gets_the_same_text() {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::new(testkit::seeded(0));
    let allow: Vec<String> = (0..3_000)
        .map(|_| text().new_tree(&mut runner).unwrap().current())
        .collect();
    let access = compile(
        &[object("RpcPermission", "a/z", json!({"spec": {"allow": allow}}))],
        Allow,
    );
    let scratch = testkit::Scratch::new();
    let script = "import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1], 'rb'))))";
    let output = testkit::python()
        .args(["-c", script])
        .arg(scratch.write("file", &access.rpc_permissions.text))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let read: Value = serde_json::from_slice(&output.stdout).unwrap();
    allow
        .iter()
        .enumerate()
        .for_each(|(index, text)| assert_eq!(read[1]["allow"][index], *text));
}
