//! Requests through the real Heimdallr.

use std::sync::Arc;

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};
use proxy_operator::{Access, Objects, Trust};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use testkit::{Api, Replica, until};

use crate::{
    heimdallr::Heimdallr,
    model::{
        Answer, Model, Request,
        Visitor::{self, Anonymous, Holder, Root},
    },
    support::{BINDING, CALM, Edge, GATE, ROLE, apply_all, binding, example, object, service, spec},
    tenants::{classes, http_route, ingress, public},
    world,
};

struct Scene {
    heimdallr: Heimdallr,
    replica: Replica,
    shop: Api,
    edge: Edge,
}

impl Scene {
    async fn new() -> Self {
        let edge = Edge::open().await;
        let replica = edge.replica(&["--enable-gateway-api"]).await;
        let mut objects = example("gate.yaml");
        objects[2]["spec"]["version"] = "v0.15.0".into();
        objects[2]["spec"]["rpcPermissionSelector"] = json!({"matchLabels": {"proxy": "gate"}});
        apply_all(&edge, [objects, example("access.yaml"), classes()].concat()).await;
        edge.bring_up(GATE).await;
        let shop = edge.tenant("shop").await;
        apply_all(&shop, [service("shop/web"), service("shop/api")]).await;
        Self {
            heimdallr: Heimdallr::start(&edge).await,
            replica,
            shop,
            edge,
        }
    }

    async fn load(&mut self) -> Model {
        assert!(self.replica.link.settle(CALM * 2).await);
        let files = self.edge.files().await;
        self.heimdallr.load(&files).await;
        Model::new(files.each_ref().map(String::as_str), false)
    }

    /// Each request is a host in the domain and a path. Its answer is a Service and a path, or a refusal.
    async fn expect(&mut self, visitor: Visitor<'_>, cases: &[(&str, &str)]) {
        let model = self.load().await;
        for (url, expected) in cases {
            let (host, path) = url.split_at(url.find('/').unwrap());
            let request = Request {
                visitor,
                method: "GET",
                host: &format!("{host}.example.com"),
                path,
            };
            let answer = self.heimdallr.answer(request).await;
            assert_eq!(answer, model.answer(request), "the model is wrong about {request:?}");
            let found = match answer {
                Answer::Served(upstream, path) => {
                    format!("{}{path}", upstream["http://".len()..].split(".svc").next().unwrap())
                }
                refusal => format!("{refusal:?}"),
            };
            assert_eq!(found, *expected, "{request:?}");
        }
    }

    /// The dashboard lists the users by an RPC in the visitor's name, and answers 500 if that is refused.
    async fn dashboard_answers(&mut self, visitor: Visitor<'_>, code: u16) {
        self.load().await;
        let request = Request {
            visitor,
            method: "GET",
            host: "gate-dashboard.example.com",
            path: "/user",
        };
        until(&format!("{code} for {visitor:?}"), async || {
            self.heimdallr.send(request).await.unwrap().code == code
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs SEXTET_HEIMDALLR, a folder with heimdallr-proxy, heim-rpcserver and heim-dashboard of v0.15.0"]
async fn real_heimdallr_routes_as_was_declared() {
    let mut scene = Scene::new().await;
    let mut stripped = ingress(
        "shop/stripped",
        "stripped.example.com",
        &[("/a", "Prefix", "web"), ("/b", "Prefix", "api")],
    );
    stripped["metadata"]["annotations"] = json!({"proxy.f110.dev/strip-prefix": "true"});
    let mut narrow = public("shop/narrow", &json!({"upstream": "http://web.shop.svc"}));
    let patterns = [
        "/pub",
        "/docs/*",
        "/{version:(v1|v2)}/items",
        "/{version:v3|v4}/items",
        "/users/{id:[0-9]+}",
        "/files/{name}.json",
    ];
    narrow["spec"]["permissions"] = json!([{"locations": patterns.map(|pattern| json!({"get": pattern}))}]);
    let mut broken = public("shop/broken", &json!({"upstream": "http://web.shop.svc"}));
    broken["spec"]["permissions"] = json!([{"locations": [{"any": "/{a:(b)}"}]}]);
    let mut loud = public("shop/capitals", &json!({"upstream": "http://web.shop.svc"}));
    loud["spec"]["fqdn"] = "Loud.Example.com.".into();
    let objects = [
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
        http_route("shop/kept", "kept.example.com", &[("/api/v1", false, "api")]),
        http_route(
            "shop/cut",
            "cut.example.com",
            &[("/", false, "web"), ("/api/v1", true, "api"), ("/gone", true, "absent")],
        ),
        object(
            "Backend",
            "shop/hand",
            spec(json!({"disableAuthn": true, "http": [{"path": "/app", "upstream": "http://web.shop.svc"}]})),
        ),
        stripped,
        narrow,
        broken,
        loud,
    ];
    apply_all(&scene.shop, objects).await;
    let cases = [
        ("static/static/admin/users", "web.shop/static/admin/users"),
        ("static/static", "web.shop/static"),
        ("static/static/..well", "web.shop/static/..well"),
        ("static/admin/users", "Denied"),
        ("static/staticky", "Denied"),
        ("static/static/../admin", "Denied"),
        ("static/static/%2e%2e/admin", "Denied"),
        ("static/static%2F..%2Fadmin", "Denied"),
        ("static/static/..;/admin", "Denied"),
        ("static/health", "web.shop/health"),
        ("static/health/", "Denied"),
        ("static/health/deep", "Denied"),
        ("split/api", "UnknownHost"),
        ("stripped/a/x", "web.shop/x"),
        ("stripped/b", "api.shop/"),
        ("stripped/c", "Denied"),
        ("kept/api/v1/users", "api.shop/api/v1/users"),
        ("kept/api/v2", "Denied"),
        ("cut/api/v1/users", "api.shop/users"),
        ("cut/api/v2", "web.shop/api/v2"),
        ("cut/gone/x", "BadGateway"),
        ("loud/x", "web.shop/x"),
        ("hand/app/x", "web.shop/x"),
        ("hand/x", "BadGateway"),
        ("narrow/pub/a", "web.shop/pub/a"),
        ("narrow/public-admin", "Denied"),
        ("narrow/docs/a", "web.shop/docs/a"),
        ("narrow/docs", "Denied"),
        ("narrow/v1/items", "Denied"),
        ("narrow/v4/items/1", "web.shop/v4/items/1"),
        ("narrow/users/7", "web.shop/users/7"),
        ("narrow/users/7x", "Denied"),
        ("narrow/files/a.json", "web.shop/files/a.json"),
        ("narrow/files/a.jsonp", "Denied"),
        ("broken/b", "Denied"),
    ];
    scene.expect(Anonymous, &cases).await;

    scene
        .shop
        .patch("HTTPRoute", "shop/kept", json!({"metadata": {"annotations": null}}))
        .await;
    let subject = json!([{"kind": "Backend", "name": "kept-cc4c045f", "permission": "all"}]);
    apply_all(
        &scene.shop,
        [
            object("Role", "shop/x", json!({})),
            binding("shop/x", "shop/x", &subject),
        ],
    )
    .await;
    scene.expect(Anonymous, &[("kept/api/v1", "Login")]).await;
    scene
        .expect(Holder("x"), &[("kept/api/v1", "api.shop/api/v1"), ("kept/", "Denied")])
        .await;
}

#[tokio::test]
#[ignore = "needs SEXTET_HEIMDALLR, a folder with heimdallr-proxy, heim-rpcserver and heim-dashboard of v0.15.0"]
async fn real_heimdallr_gives_a_tenant_only_what_is_allowed() {
    let mut scene = Scene::new().await;
    let early = scene.edge.tenant("early").await;
    early
        .apply(&public("early/other", &json!({"upstream": "http://web.early.svc"})))
        .await;
    let subjects = json!([
        {"kind": "RpcPermission", "name": "gate-admin"},
        {"kind": "RpcPermission", "name": "mine"},
        {"kind": "Backend", "namespace": "edge", "name": "gate-dashboard", "permission": "all"},
        {"kind": "Backend", "namespace": "edge", "name": "wiki", "permission": "read"},
    ]);
    let mut private = public("shop/private", &json!({"upstream": "http://web.shop.svc"}));
    json_patch::merge(
        &mut private,
        &spec(json!({"disableAuthn": null, "permissions": [{"name": "all", "locations": [{"any": "/"}]}]})),
    );
    let objects = [
        object("Role", "shop/x", json!({})),
        object(
            "RpcPermission",
            "shop/mine",
            spec(json!({"allow": ["proxy.rpc.admin.*"]})),
        ),
        binding("shop/x", "shop/x", &subjects),
        binding(
            "shop/staff",
            "edge/staff",
            &json!([{"kind": "Backend", "namespace": "shop", "name": "private", "permission": "all"}]),
        ),
        private,
        public("shop/store", &json!({"upstream": "http://web.shop.svc"})),
        public("shop/short", &json!({"upstream": "http://wiki.edge"})),
        public(
            "shop/selected",
            &json!({"serviceSelector": {"namespace": "edge", "name": "wiki", "port": "http"}}),
        ),
        public("shop/address", &json!({"upstream": "http://192.0.2.1"})),
    ];
    apply_all(&scene.shop, objects).await;
    scene
        .expect(
            Anonymous,
            &[
                ("short/", "BadGateway"),
                ("selected/", "BadGateway"),
                ("address/", "BadGateway"),
                ("wiki/", "Login"),
            ],
        )
        .await;
    scene
        .expect(Holder("x"), &[("wiki/", "Denied"), ("gate-dashboard/user", "Denied")])
        .await;
    scene
        .expect(Holder("staff"), &[("wiki/", "wiki.edge/"), ("private/", "Denied")])
        .await;
    scene.dashboard_answers(Root, 200).await;

    let allow = async |edge: &Edge, kind, key| edge.annotate(kind, key, "allow-from-namespaces", "shop").await;
    for (kind, key) in [
        ("Service", "edge/wiki"),
        ("Backend", "edge/gate-dashboard"),
        (ROLE, "edge/staff"),
    ] {
        allow(&scene.edge, kind, key).await;
    }
    scene
        .edge
        .annotate("Proxy", GATE, "allow-upstreams", "shop=192.0.2.1")
        .await;
    early
        .patch("Backend", "early/other", spec(json!({"fqdn": "store.example.com"})))
        .await;
    let allowed = [
        ("short/", "wiki.edge/"),
        ("selected/", "wiki.edge/"),
        ("address/", "192.0.2.1/"),
        ("store/", "web.shop/"),
        ("private/", "web.shop/"),
    ];
    scene.expect(Holder("staff"), &allowed).await;
    scene.dashboard_answers(Holder("x"), 500).await;
    allow(&scene.edge, "RpcPermission", "edge/gate-admin").await;
    scene.dashboard_answers(Holder("x"), 200).await;

    // The two tenants take all the memory and all the room that they can get.
    for (tenant, namespace) in [(&scene.shop, "shop"), (&early, "early")] {
        let costly = [
            (r"/{a:\pL{900}}", 100),
            ("/{a:x{900}}", 10),
            ("/{a:x{900}}", 20),
            ("/{a:x{900}}", 20),
            ("/a", 100),
            ("/a", 2_000),
        ];
        for (number, (pattern, count)) in costly.into_iter().enumerate() {
            let permissions = json!([{"locations": vec![json!({"any": pattern}); count]}]);
            tenant
                .apply(&object(
                    "Backend",
                    &format!("{namespace}/{namespace}-{number}"),
                    spec(json!({"permissions": permissions})),
                ))
                .await;
        }
        for (number, kibibytes) in [500, 250, 125, 60, 30, 15, 8, 4, 2, 1].into_iter().enumerate() {
            let description = "x".repeat(kibibytes << 10);
            tenant
                .apply(&object(
                    "Role",
                    &format!("{namespace}/{namespace}-{number}"),
                    spec(json!({"description": description})),
                ))
                .await;
        }
    }
    scene
        .expect(Holder("staff"), &[("wiki/", "wiki.edge/"), ("store/", "web.shop/")])
        .await;
    testkit::until("the files to be full", async || {
        scene.edge.files().await.concat().len() > 892 << 10
    })
    .await;
    scene.edge.delete(BINDING, "edge/staff").await;
    scene
        .edge
        .annotate("Proxy", GATE, "allow-hosts", "early=*.example.com")
        .await;
    // Full files can take longer to compile than the silence that counts as rest.
    scene.edge.file_has("proxies.yaml", "web.early.svc", true).await;
    scene
        .expect(
            Holder("staff"),
            &[("wiki/", "Denied"), ("store/", "web.early/"), ("short/", "Denied")],
        )
        .await;
    scene.dashboard_answers(Root, 200).await;
    println!(
        "Heimdallr has needed at most {} MiB",
        scene.heimdallr.peak_memory() >> 10
    );
}

#[tokio::test]
#[ignore = "needs SEXTET_HEIMDALLR, a folder with heimdallr-proxy, heim-rpcserver and heim-dashboard of v0.15.0"]
async fn real_heimdallr_answers_as_the_model_does() {
    fn all<K: DeserializeOwned>(objects: &[Value], kind: &str) -> Vec<Arc<K>> {
        objects
            .iter()
            .filter(|object| object["kind"] == kind)
            .map(|object| Arc::new(K::deserialize(object).unwrap()))
            .collect()
    }
    let mut scene = Scene::new().await;
    let mut fixed = world::services();
    for kind in ["Backend", ROLE, BINDING, "RpcPermission"] {
        fixed.extend(scene.edge.list(kind).await.into_iter().map(|mut object| {
            object["kind"] = kind.split('.').next().into();
            object
        }));
    }
    let mut proxy = scene.edge.must_get("Proxy", GATE).await;
    let mut trust = Trust::default();
    trust.namespaces.push("edge".to_owned());
    let mut runner = TestRunner::new(testkit::seeded(0));
    let mut answers = std::collections::BTreeMap::new();
    for number in 0..40 {
        proxy["spec"]["version"] = ["v0.15.0", "latest"][number % 2].into();
        let [_, written] = world::rounds().new_tree(&mut runner).unwrap().current();
        let written = [fixed.clone(), written].concat();
        let mut objects = Objects::default();
        objects.backends = all(&written, "Backend");
        objects.roles = all(&written, "Role");
        objects.role_bindings = all(&written, "RoleBinding");
        objects.rpc_permissions = all(&written, "RpcPermission");
        objects.services = all(&written, "Service");
        let access = Access::compile(&serde_json::from_value(proxy.clone()).unwrap(), &objects, trust.clone());
        let files = [access.backends.text, access.roles.text, access.rpc_permissions.text];
        scene.heimdallr.load(&files).await;
        let model = Model::new(files.each_ref().map(String::as_str), false);
        // The dashboard answers for itself. Each round tries another seventh of the rest.
        for request in world::requests()
            .filter(|request| !request.host.starts_with("gate-dashboard"))
            .skip(number % 7)
            .step_by(7)
        {
            let answer = scene.heimdallr.answer(request).await;
            assert_eq!(answer, model.answer(request), "{request:?} under\n{}", files[0]);
            *answers
                .entry(format!("{answer:?}").split('(').next().unwrap().to_owned())
                .or_insert(0) += 1;
        }
    }
    println!("{answers:?}");
    assert!(
        answers.len() == 5 && answers.values().all(|count| *count >= 50),
        "{answers:?}"
    );
}
