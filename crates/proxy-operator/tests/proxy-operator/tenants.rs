//! What someone with a tenant's rights can and cannot do, under the default settings.

use serde_json::{Value, json};
use testkit::{Api, Link, secret_entry, until};

use crate::{
    fake_github::credentials,
    hooks,
    model::{Answer, Model, Request, Visitor},
    support::{
        BINDING, CALM, DEPLOYMENTS, Edge, GATE, ROLE, apply_all, binding, condition, example, object, secret, service,
        spec,
    },
};

const ALLOW_FROM: &str = "allow-from-namespaces";

/// An Ingress of the example's class. Each rule is a path, its type and a Service.
pub(crate) fn ingress(key: &str, host: &str, rules: &[(&str, &str, &str)]) -> Value {
    let path = |(path, type_, service): &(&str, &str, &str)| json!({"path": path, "pathType": type_, "backend": {"service": {"name": service, "port": {"number": 80}}}});
    let rule = json!({"host": host, "http": {"paths": rules.iter().map(path).collect::<Value>()}});
    object(
        "Ingress",
        key,
        json!({"apiVersion": "networking.k8s.io/v1", "spec": {"ingressClassName": "public", "rules": [rule]}}),
    )
}

/// A public route on the example's Gateway. Each rule is a prefix, whether to cut it off, and a Service.
pub(crate) fn http_route(key: &str, host: &str, rules: &[(&str, bool, &str)]) -> Value {
    let rewrite = json!({"type": "URLRewrite", "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}}});
    let rule = |(path, is_cut, service): &(&str, bool, &str)| {
        let filters = Vec::from_iter(is_cut.then_some(&rewrite));
        json!({"matches": [{"path": {"type": "PathPrefix", "value": path}}], "filters": filters, "backendRefs": [{"name": service, "port": 80}]})
    };
    let spec = json!({
        "parentRefs": [{"namespace": "edge", "name": "gate"}], "hostnames": [host], "rules": rules.iter().map(rule).collect::<Value>(),
    });
    let metadata = json!({"annotations": {"proxy.f110.dev/public": "true"}});
    object(
        "HTTPRoute",
        key,
        json!({"apiVersion": "gateway.networking.k8s.io/v1", "metadata": metadata, "spec": spec}),
    )
}

/// The examples' classes, and their Gateway opened to all namespaces.
pub(crate) fn classes() -> Vec<Value> {
    let mut objects = example("gateway.yaml");
    objects[1]["spec"]["listeners"][0]["allowedRoutes"] = json!({"namespaces": {"from": "All"}});
    objects[2] = example("ingress.yaml").remove(0);
    objects
}

pub(crate) fn public(key: &str, route: &Value) -> Value {
    let mut route = route.clone();
    route["path"] = "/".into();
    object("Backend", key, spec(json!({"disableAuthn": true, "http": [route]})))
}

/// Waits until the model gives these answers to a visitor without a login: a Service and a path, or a refusal.
async fn serves(edge: &Edge, is_chi: bool, expected: &[(&str, &str)]) {
    until(&format!("{expected:?}"), async || {
        let model = Model::new(edge.files().await.each_ref().map(String::as_str), is_chi);
        expected.iter().all(|(url, expected)| {
            let (host, path) = url.split_at(url.find('/').unwrap());
            let host = format!("{host}.example.com");
            match model.answer(Request {
                visitor: Visitor::Anonymous,
                method: "GET",
                host: &host,
                path,
            }) {
                Answer::Served(upstream, path) => {
                    format!("{upstream}{path}") == format!("http://{}", expected.replacen('/', ".shop.svc:80/", 1))
                }
                refusal => format!("{refusal:?}") == *expected,
            }
        })
    })
    .await;
}

/// Does what the controller of Deployments would, once they have this version.
async fn roll_out(edge: &Edge, version: &str) {
    for key in &DEPLOYMENTS[..2] {
        let has_version = |found: &Value| {
            found["spec"]["template"]["spec"]["containers"][0]["image"]
                .as_str()
                .unwrap()
                .ends_with(version)
        };
        let generation = edge.wait_for("Deployment", key, has_version).await["metadata"]["generation"].take();
        edge.patch_status(
            "Deployment",
            key,
            json!({"observedGeneration": generation, "updatedReplicas": 3}),
        )
        .await;
    }
}

#[tokio::test]
async fn requests_keep_their_paths_and_patterns_suit_the_router() {
    let (edge, replica) = Edge::running(&["--enable-gateway-api"]).await;
    apply_all(&edge, classes()).await;
    let shop = edge.tenant("shop").await;
    let mut versioned = public(
        "shop/versioned",
        &json!({"serviceSelector": {"name": "web", "port": "http"}}),
    );
    versioned["spec"]["permissions"] = json!([{"locations": [{"get": "/{version:(v1|v2)}/items"}, {"get": "/pub"}]}]);
    let objects = [
        service("shop/web"),
        service("shop/api"),
        versioned,
        ingress(
            "shop/static",
            "static.example.com",
            &[("/static", "Prefix", "web"), ("/health", "Exact", "web")],
        ),
        ingress(
            "shop/split",
            "split.example.com",
            &[("/", "Prefix", "web"), ("/api", "Prefix", "api")],
        ),
        http_route(
            "shop/route",
            "route.example.com",
            &[("/", false, "web"), ("/api/v1", false, "api")],
        ),
    ];
    apply_all(&shop, objects).await;
    edge.wait_for_event(
        "split",
        "Warning Unsupported: the host \"split.example.com\" is not served",
    )
    .await;
    edge.wait_for_event(
        "static",
        "Warning Unsupported: static.example.com/health is not served: Exact needs",
    )
    .await;
    let is_refused =
        |route: &Value| condition(&route["status"]["parents"][0], "Accepted")["reason"] == "UnsupportedValue";
    shop.wait_for("HTTPRoute", "shop/route", is_refused).await;
    edge.wait_until("Backend", "shop/versioned", "Accepted", "Accepted")
        .await;
    let narrowed = [
        ("static/static/admin", "web/static/admin"),
        ("static/admin", "Denied"),
        ("static/health/deep", "Denied"),
    ];
    serves(&edge, true, &narrowed).await;
    serves(
        &edge,
        true,
        &[
            ("static/health", "Denied"),
            ("split/", "UnknownHost"),
            ("route/", "UnknownHost"),
            ("versioned/v1/items", "web/v1/items"),
        ],
    )
    .await;

    shop.patch(
        "Ingress",
        "shop/split",
        json!({"metadata": {"annotations": {"proxy.f110.dev/strip-prefix": "true"}}}),
    )
    .await;
    shop.apply(&http_route(
        "shop/route",
        "route.example.com",
        &[("/", false, "web"), ("/api/v1", true, "api")],
    ))
    .await;
    serves(
        &edge,
        true,
        &[
            ("split/api/users", "api/users"),
            ("route/api/v1/users", "api/users"),
            ("route/api/v2", "web/api/v2"),
        ],
    )
    .await;

    // Until the Pods have all rolled, the files must suit both routers.
    edge.patch("Proxy", GATE, spec(json!({"version": "v0.15.0"}))).await;
    edge.wait_until("Backend", "shop/versioned", "Accepted", "InvalidLocation")
        .await;
    let both = [
        ("versioned/pub", "web/pub"),
        ("versioned/public-admin", "Denied"),
        ("versioned/v1/items", "Denied"),
        ("static/health", "Denied"),
    ];
    for is_chi in [false, true] {
        serves(&edge, is_chi, &[&both[..], &narrowed].concat()).await;
    }
    roll_out(&edge, "v0.15.0").await;
    serves(
        &edge,
        false,
        &[
            &narrowed[..],
            &[("static/health", "web/health"), ("static/static/../admin", "Denied")],
        ]
        .concat(),
    )
    .await;
    edge.patch("Proxy", GATE, spec(json!({"version": "v0.16.0"}))).await;
    edge.gate_says("DeploymentsNotReady").await;
    serves(&edge, false, &both).await;
    roll_out(&edge, "v0.16.0").await;
    edge.wait_until("Backend", "shop/versioned", "Accepted", "Accepted")
        .await;

    // As Heimdallr's operator would have left it.
    drop(replica);
    let cutting = json!([{"path": "/static", "serviceSelector": {"name": "web", "port": "80"}}]);
    edge.patch(
        "Backend",
        "shop/static",
        spec(json!({"http": cutting, "permissions": null})),
    )
    .await;
    let (_, plan) = edge.plan(&Link::to(&edge.account.client).await, &[]).await;
    assert!(
        plan.contains("/static will no longer be cut off requests; to keep that, add the annotation"),
        "{plan}"
    );
}

#[tokio::test]
async fn a_plan_lists_what_the_defaults_refuse_and_each_works_again_once_it_is_allowed() {
    let (mut edge, replica) = Edge::running(&["--cross-namespace=allow"]).await;
    edge.patch(
        "Proxy",
        GATE,
        spec(json!({"rpcPermissionSelector": {"matchLabels": {"proxy": "gate"}}})),
    )
    .await;
    apply_all(&edge, [service("shop/wiki"), credentials("edge/github-app", true)]).await;
    let tenant = edge.tenant("tenant").await;
    let mut borrower = hooks::backend(&json!({"credentialSecretNamespace": "edge"}));
    json_patch::merge(
        &mut borrower,
        &json!({"metadata": {"namespace": "tenant"}, "spec": {"http": null}}),
    );
    let admin = json!([
        {"kind": "RpcPermission", "name": "gate-admin"},
        {"kind": "Backend", "namespace": "edge", "name": "gate-dashboard", "permission": "all"},
    ]);
    let objects = [
        object("Role", "tenant/team", json!({})),
        object("RpcPermission", "tenant/all", spec(json!({"allow": ["*.*.*.*"]}))),
        binding("tenant/admin", "tenant/team", &admin),
        binding(
            "tenant/staff",
            "edge/staff",
            &json!([{"kind": "Backend", "namespace": "tenant", "name": "short"}]),
        ),
        public("tenant/short", &json!({"upstream": "http://wiki.shop"})),
        public(
            "tenant/selected",
            &json!({"serviceSelector": {"namespace": "data", "name": "pg", "port": "sql"}}),
        ),
        public("tenant/address", &json!({"upstream": "http://192.0.2.1"})),
        object("Backend", "tenant/abroad", spec(json!({"fqdn": "shop.example.org"}))),
        borrower,
    ];
    apply_all(&tenant, objects).await;
    edge.wait_until("Backend", "tenant/ci", "WebhooksReady", "Registered")
        .await;
    assert!(replica.link.settle(CALM).await);
    let open = edge.files().await;
    drop(replica);

    let link = Link::to(&edge.account.client).await;
    edge.trusted = None;
    let (code, plan) = edge.plan(&link, &[]).await;
    let remedy =
        "needs the annotation proxy.f110.dev/allow-from-namespaces: edge, or the operator --trusted-namespaces=edge";
    for key in ["data/db", "tenant/short", "tenant/team", "tenant/all"] {
        assert!(
            code != 0 && plan.lines().any(|line| line.contains(key) && line.contains(remedy)),
            "{key}: {plan}"
        );
    }
    let replica = edge.replica(&[]).await;
    edge.wait_until("Backend", "data/db", "Accepted", "RefNotPermitted")
        .await;
    assert!(replica.link.settle(CALM).await);
    edge.wait_until("Backend", "data/db", "Accepted", "RefNotPermitted")
        .await;
    root_gets_in(&edge).await;
    drop(replica);
    edge.trusted = Some("edge");
    let replica = edge.replica(&[]).await;
    let refusals = r#"proxy_operator_refusals{name="gate",namespace="edge",reason="RefNotPermitted"}"#;
    until("the metric", async || replica.program.metric(refusals).await == Some(9)).await;
    edge.wait_for("Proxy", GATE, |proxy| {
        let said = condition(&proxy["status"], "ResolvedRefs");
        proxy["status"]["ready"] == true && said["status"] == "False" && said.to_string().contains("and 5 more")
    })
    .await;
    let closed = edge.files().await.concat();
    for text in [
        "wiki.shop",
        "http://pg",
        "192.0.2.1",
        "backend: short",
        "*.*",
        "bindings:\n  - rpc",
    ] {
        assert!(
            open.concat().contains(text) && !closed.contains(text),
            "{text}: {closed}"
        );
    }
    edge.wait_until("Backend", "tenant/abroad", "Accepted", "HostNotPermitted")
        .await;
    edge.wait_for(ROLE, "edge/staff", |role| !role["status"].to_string().contains("short"))
        .await;
    root_gets_in(&edge).await;

    let (code, plan) = edge.plan(&link, &[]).await;
    for (culprit, kind, key, name, value) in [
        ("tenant/short", "Service", "shop/wiki", ALLOW_FROM, "tenant"),
        ("tenant/selected", "Service", "data/pg", ALLOW_FROM, "tenant"),
        ("tenant/admin", "RpcPermission", "edge/gate-admin", ALLOW_FROM, "tenant"),
        ("tenant/admin", "Backend", "edge/gate-dashboard", ALLOW_FROM, "tenant"),
        ("tenant/staff", ROLE, "edge/staff", ALLOW_FROM, "tenant"),
        ("tenant/ci", "Secret", "edge/github-app", ALLOW_FROM, "tenant"),
        ("tenant/all", "Proxy", GATE, ALLOW_FROM, "tenant"),
        ("tenant/address", "Proxy", GATE, "allow-upstreams", "tenant=192.0.2.1"),
        (
            "tenant/abroad",
            "Proxy",
            GATE,
            "allow-hosts",
            "*=*.example.com, tenant=shop.example.org",
        ),
    ] {
        let parts = [
            culprit,
            key,
            &format!("needs the annotation proxy.f110.dev/{name}: "),
            value,
        ];
        assert!(
            code != 0 && plan.lines().any(|line| parts.iter().all(|part| line.contains(part))),
            "{parts:?}: {plan}"
        );
        edge.annotate(kind, key, name, value).await;
    }
    until("all to be served again", async || edge.files().await == open).await;
    until("the metric to clear", async || {
        replica.program.metric(refusals).await == Some(0)
    })
    .await;
    edge.wait_until("Proxy", GATE, "ResolvedRefs", "ResolvedRefs").await;
    edge.wait_until("Backend", "tenant/ci", "WebhooksReady", "Registered")
        .await;
}

async fn root_gets_in(edge: &Edge) {
    let model = Model::new(edge.files().await.each_ref().map(String::as_str), true);
    let request = Request {
        visitor: Visitor::Root,
        method: "GET",
        host: "gate-dashboard.example.com",
        path: "/user",
    };
    assert_eq!(
        model.answer(request),
        Answer::Served("http://gate-dashboard:4100".into(), "/user".into())
    );
}

#[tokio::test]
async fn a_tenants_own_proxy_neither_reads_nor_touches_another_namespace() {
    let (edge, replica) = Edge::running(&[]).await;
    let unserved = object(
        "Backend",
        "data/idle",
        json!({"metadata": {"labels": {"proxy": "none"}}}),
    );
    apply_all(
        &edge,
        [
            credentials("edge/github-app", true),
            example("hooks.yaml").remove(0),
            unserved,
        ],
    )
    .await;
    edge.wait_until("Backend", "edge/ci", "WebhooksReady", "Registered")
        .await;
    let tenant = edge.tenant("tenant").await;
    edge.apply(&secret("tenant/oauth-client", "client_secret", "x")).await;
    assert!(replica.link.settle(CALM).await);
    let earlier = replica.link.writes().len();
    let hooks = edge.github.ours();

    let mut proxy = example("gate.yaml").pop().unwrap();
    let all = json!({"matchLabels": null, "matchExpressions": [{"key": "none", "operator": "DoesNotExist"}]});
    let own = json!({
        "metadata": {"namespace": "tenant", "annotations": {"proxy.f110.dev/allow-upstreams": "*=*"}},
        "spec": {"domain": "example.net", "issuerRef": {"kind": "Other"}, "backendSelector": all, "roleSelector": all, "rpcPermissionSelector": all},
    });
    json_patch::merge(&mut proxy, &own);
    let mut borrower = hooks::backend(&json!({"credentialSecretNamespace": "edge", "repositories": ["acme/other"]}));
    let routes =
        json!([{"path": "/a", "upstream": "http://pg.data.svc"}, {"path": "/b", "upstream": "http://192.0.2.1"}]);
    json_patch::merge(
        &mut borrower,
        &json!({"metadata": {"namespace": "tenant", "labels": null}, "spec": {"http": routes}}),
    );
    apply_all(&tenant, [proxy, borrower]).await;
    edge.bring_up("tenant/gate").await;
    edge.wait_until("Backend", "tenant/ci", "WebhooksReady", "RefNotPermitted")
        .await;
    assert!(replica.link.settle(CALM).await);

    let status = edge
        .wait_until("Proxy", "tenant/gate", "ResolvedRefs", "RefNotPermitted")
        .await;
    let seen = format!(
        "{status} {}",
        edge.must_get("ConfigMap", "tenant/gate-proxy").await["data"]
    );
    for text in [
        "edge/",
        "data/db",
        "idle",
        "wiki",
        "staff",
        "upstream: http://pg",
        "upstream: http://192",
    ] {
        assert!(!seen.contains(text), "{text}: {seen}");
    }
    assert_eq!((&status["numberOfBackends"], edge.github.ours()), (&json!(2), hooks));
    let writes = &replica.link.writes()[earlier..];
    assert!(writes.iter().all(|write| write.contains(" tenant/")), "{writes:#?}");
    assert_eq!(edge.events("idle").await, [""; 0]);
}

#[tokio::test]
async fn who_serves_a_host_keeps_it_unless_the_owner_says_otherwise() {
    let (edge, mut replica) = Edge::running(&[]).await;
    let early = edge.tenant("early").await;
    let shop = edge.tenant("shop").await;
    let backend = |key: &str, layer: &str| {
        let upstream = format!("http://web.{}.svc", key.split_once('/').unwrap().0);
        let mut backend = public(key, &json!({"upstream": upstream}));
        backend["spec"]["layer"] = layer.into();
        backend
    };
    // Of equal age, `early` would win too.
    apply_all(&early, [backend("early/other", ""), backend("early/store", "old")]).await;
    shop.apply(&backend("shop/store", "")).await;
    edge.wait_until("Backend", "shop/store", "Accepted", "Accepted").await;
    early
        .patch("Backend", "early/other", spec(json!({"fqdn": "store.example.com"})))
        .await;
    early.apply(&backend("early/store", "")).await;
    for key in ["early/other", "early/store"] {
        edge.wait_until("Backend", key, "Accepted", "Conflict").await;
    }
    let held = edge.files().await;
    assert!(held[0].contains("web.shop.svc") && !held[0].contains("early"));

    // A restart; the files of an operator that keeps no record, without their owner; and no files at all.
    let unrecorded: String = held[0]
        .split_inclusive('\n')
        .filter(|line| !line.starts_with('#'))
        .collect();
    let taken_over = json!({"metadata": {"ownerReferences": null}, "data": {"proxies.yaml": unrecorded}});
    for change in [Some(json!({})), Some(taken_over), None] {
        assert!(replica.link.settle(CALM).await);
        drop(replica);
        match change {
            Some(patch) => {
                edge.patch("ConfigMap", "edge/gate-proxy", patch).await;
                edge.patch_status("Backend", "shop/store", json!({"deployedBy": null}))
                    .await;
            }
            None => edge.delete("ConfigMap", "edge/gate-proxy").await,
        }
        replica = edge.replica(&[]).await;
        edge.wait_for("ConfigMap", "edge/gate-proxy", |map| {
            map["data"]["proxies.yaml"].as_str().unwrap().starts_with('#')
        })
        .await;
        assert!(replica.link.settle(CALM).await);
        assert_eq!(edge.files().await, held);
    }

    edge.annotate(
        "Proxy",
        GATE,
        "allow-hosts",
        "early=store.example.com, shop=*.shop.example.com, data",
    )
    .await;
    edge.wait_until("Backend", "shop/store", "Accepted", "HostNotPermitted")
        .await;
    edge.file_has("proxies.yaml", "web.early.svc", true).await;
    edge.wait_for_event(
        "gate",
        "Warning InvalidAnnotation: proxy.f110.dev/allow-hosts: \"data\"",
    )
    .await;
    shop.apply(&backend("shop/store", "shop")).await;
    edge.wait_until("Backend", "shop/store", "Accepted", "Accepted").await;
    root_gets_in(&edge).await;
}

#[tokio::test]
async fn a_refused_route_or_ingress_keeps_its_host_and_is_a_problem_in_the_plan() {
    let (edge, replica) = Edge::running(&["--enable-gateway-api"]).await;
    let mut classes = classes();
    classes[1]["spec"]["listeners"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "raw", "port": 22, "protocol": "TCP"}));
    apply_all(&edge, classes).await;
    let shop = edge.tenant("shop").await;
    let media = edge.tenant("media").await;
    let pay = |service| {
        ingress(
            "shop/pay",
            "pay.example.com",
            &[("/", "Prefix", "web"), ("/api", "Prefix", service)],
        )
    };
    let route = |service| {
        http_route(
            "shop/route",
            "route.example.com",
            &[("/", false, "web"), ("/api", false, service)],
        )
    };
    let mut exact = http_route("shop/exact", "exact.example.com", &[("/health", false, "web")]);
    exact["spec"]["rules"][0]["matches"][0]["path"]["type"] = "Exact".into();
    apply_all(
        &shop,
        [service("shop/web"), service("shop/api"), pay("web"), route("web")],
    )
    .await;
    let served = [("pay/", "web/"), ("route/", "web/")];
    serves(&edge, true, &served).await;
    for name in ["pay", "route"] {
        let key = format!("media/{name}-rival");
        media
            .apply(&object(
                "Backend",
                &key,
                spec(json!({"fqdn": format!("{name}.example.com"), "disableAuthn": true})),
            ))
            .await;
        edge.wait_until("Backend", &key, "Accepted", "Conflict").await;
    }
    let mut astray = route("web");
    astray["spec"]["parentRefs"][0]["sectionName"] = "none".into();
    for refused in [astray, route("api")] {
        apply_all(&shop, [pay("api"), refused]).await;
        serves(&edge, true, &[("pay/", "Login"), ("route/", "Login")]).await;
        shop.wait_for("Ingress", "shop/pay", |found| {
            found["status"]["loadBalancer"]["ingress"].is_null()
        })
        .await;
        apply_all(&shop, [pay("web"), route("web")]).await;
        serves(&edge, true, &served).await;
    }

    drop(replica);
    apply_all(&shop, [route("api"), exact]).await;
    let (_, plan) = edge
        .plan(&Link::to(&edge.account.client).await, &["--enable-gateway-api"])
        .await;
    let problems = plan.split_once("Problems").unwrap().1;
    for (key, text) in [
        ("shop/route", "different Services"),
        ("shop/exact", "Exact needs"),
        ("edge/gate", "listener raw"),
    ] {
        assert!(
            problems.lines().any(|line| line.contains(key) && line.contains(text)),
            "{key}: {plan}"
        );
    }
}

#[tokio::test]
async fn a_plan_notes_changed_locations_and_a_proxy_that_never_served() {
    let (edge, replica) = Edge::running(&[]).await;
    drop(replica);
    let mut proxy = example("gate.yaml").pop().unwrap();
    proxy["metadata"]["namespace"] = "media".into();
    edge.tenant("media").await.apply(&proxy).await;
    edge.patch("Proxy", GATE, spec(json!({"version": "v0.15.0"}))).await;
    let permissions = json!([{"name": "read", "locations": [{"get": "/docs/*"}, {"get": "/pub"}]}]);
    edge.patch("Backend", "edge/wiki", spec(json!({"permissions": permissions})))
        .await;
    let unrecorded: String = edge.files().await[0]
        .split_inclusive('\n')
        .filter(|line| !line.starts_with('#'))
        .collect();
    edge.patch(
        "ConfigMap",
        "edge/gate-proxy",
        json!({"data": {"proxies.yaml": unrecorded}}),
    )
    .await;

    let (_, plan) = edge.plan(&Link::to(&edge.account.client).await, &[]).await;
    let (notes, problems) = plan.split_once("Problems").unwrap_or((&plan, ""));
    assert!(!problems.contains("trusted-namespaces"), "{plan}");
    assert_eq!(plan.matches("--trusted-namespaces=media").count(), 1, "{plan}");
    for (key, text) in [
        ("media/gate", "administer every Proxy"),
        ("edge/wiki", "\"/docs/*\" will grant more"),
        ("edge/wiki", "\"/pub\" will grant less"),
    ] {
        assert!(
            notes.lines().any(|line| line.contains(key) && line.contains(text)),
            "{text}: {plan}"
        );
    }
}

#[tokio::test]
async fn when_the_files_are_full_removals_apply_and_only_the_newcomer_loses() {
    let (edge, replica) = Edge::running(&[]).await;
    let fill = async |tenant: &Api, key: &str, bytes: usize| {
        tenant
            .apply(&object("Role", key, spec(json!({"description": "x".repeat(bytes)}))))
            .await;
    };
    let first = edge.tenant("first").await;
    let second = edge.tenant("second").await;
    fill(&first, "first/huge", 1 << 20).await;
    edge.wait_for_event("huge", "Warning ConfigTooLarge: Proxy edge/gate: left out")
        .await;
    fill(&first, "first/half", 524_000).await;
    edge.file_has("roles.yaml", "first/half", true).await;
    let room = (7 << 17) - edge.files().await.concat().len();
    fill(&second, "second/rest", room - 120).await;
    edge.file_has("roles.yaml", "second/rest", true).await;
    let full = edge.files().await;

    first
        .apply(&public("first/late", &json!({"upstream": "http://web.first.svc"})))
        .await;
    edge.wait_until("Backend", "first/late", "Accepted", "ConfigTooLarge")
        .await;
    let lack_of_room = r#"proxy_operator_refusals{name="gate",namespace="edge",reason="ConfigTooLarge"}"#;
    assert_eq!(
        (replica.program.metric(lack_of_room).await, edge.files().await),
        (Some(2), full)
    );

    edge.delete(BINDING, "edge/staff").await;
    edge.file_has("roles.yaml", "backend: wiki", false).await;
    edge.delete("Backend", "data/db").await;
    edge.wait_until("Backend", "first/late", "Accepted", "Accepted").await;
    edge.roll_out().await;
    root_gets_in(&edge).await;
}

#[tokio::test]
async fn a_takeover_moves_no_address_and_a_vault_token_leaves_the_config_maps() {
    let (edge, replica) = Edge::running(&[]).await;
    let owner = edge.tenant("edge").await;
    let balancer = async || edge.must_get("Service", GATE).await["spec"].take();
    drop(replica);
    let ranges = json!(["192.0.2.0/24"]);
    edge.patch(
        "Service",
        GATE,
        json!({"metadata": {"annotations": null}, "spec": {"loadBalancerSourceRanges": ranges}}),
    )
    .await;
    let before = balancer().await;
    let vault = json!({"addr": "https://vault.test", "role": "proxy", "token": "s.do-not-show"});
    owner
        .patch(
            "Proxy",
            GATE,
            spec(json!({"loadBalancerIp": "192.0.2.1", "certificateAuthority": {"vault": vault}})),
        )
        .await;
    for key in DEPLOYMENTS {
        let file = "certificate_authority:\n  vault:\n    token: s.do-not-show\n";
        edge.patch("ConfigMap", key, json!({"data": {"config.yaml": file}}))
            .await;
    }
    edge.patch("ConfigMap", GATE, json!({"metadata": {"ownerReferences": null}}))
        .await;
    let link = Link::to(&edge.account.client).await;
    for output in ["text", "json"] {
        let (_, plan) = edge.plan(&link, &["--output", output]).await;
        assert!(
            plan.contains("gate-config") && plan.contains("AddressIgnored") && !plan.contains("do-not-show"),
            "{plan}"
        );
    }

    let replica = edge.replica(&[]).await;
    edge.roll_out().await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(balancer().await, before);
    assert!(
        !json!([
            edge.list("ConfigMap").await,
            edge.list("Deployment").await,
            edge.list("Event").await
        ])
        .to_string()
        .contains("do-not-show")
    );
    let has_token = async |token: &str| {
        for key in DEPLOYMENTS {
            let holds = |secret: &Value| {
                secret_entry(secret, "config.yaml")
                    .unwrap()
                    .contains(&format!("token: {token}\n"))
            };
            let secret = edge.wait_for("Secret", &format!("{key}-config"), holds).await;
            let volumes = edge.must_get("Deployment", key).await["spec"]["template"]["spec"]["volumes"].take();
            assert!(
                volumes
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|volume| volume["secret"]["secretName"] == secret["metadata"]["name"])
            );
        }
    };
    has_token("s.do-not-show").await;

    owner
        .patch(
            "Proxy",
            GATE,
            spec(json!({"loadBalancerIp": "192.0.2.2", "certificateAuthority": {"vault": {"token": "s.next"}}})),
        )
        .await;
    has_token("s.next").await;
    let moved = balancer().await;
    assert_eq!(
        (&moved["loadBalancerIP"], &moved["loadBalancerSourceRanges"]),
        (&json!("192.0.2.2"), &ranges)
    );
    owner
        .patch(
            "Proxy",
            GATE,
            spec(json!({"loadBalancerIp": null, "certificateAuthority": {"vault": null}})),
        )
        .await;
    edge.wait_gone("Secret", "edge/gate-dashboard-config").await;
    assert_eq!(balancer().await, before);

    // An address that someone else has given the Service stays too.
    edge.patch("Service", GATE, spec(json!({"loadBalancerIP": "192.0.2.3"})))
        .await;
    assert!(replica.link.settle(CALM).await);
    assert_eq!(balancer().await["loadBalancerIP"], "192.0.2.3");
}
