//! Ingresses and HTTPRoutes.

use serde_json::{Value, json};
use testkit::{Fault, eventually, key_of};

use crate::support::{ADDRESS, CALM, Edge, apply_all, condition, example, object, spec};

const NEWS: &str = "edge/news";

pub(crate) fn ingress(name: &str, hosts: &[&str]) -> Value {
    let mut ingress = example("ingress.yaml").pop().unwrap();
    let http = ingress["spec"]["rules"][0]["http"].take();
    ingress["metadata"]["name"] = name.into();
    ingress["spec"]["rules"] = hosts.iter().map(|host| json!({"host": host, "http": http})).collect();
    ingress
}

async fn has_address(edge: &Edge, has: bool) {
    let expected = if has { json!([{"ip": ADDRESS}]) } else { Value::Null };
    edge.wait_for("Ingress", NEWS, |it| {
        it["status"]["loadBalancer"]["ingress"] == expected
    })
    .await;
}

#[tokio::test]
async fn an_ingress_is_public_for_as_long_as_it_is_ours() {
    let (edge, replica) = Edge::running(&[]).await;
    apply_all(
        &edge,
        [
            example("ingress.yaml").remove(0),
            ingress("news", &["a.org", "b.org", "*.c.org"]),
        ],
    )
    .await;
    has_address(&edge, true).await;
    edge.wait_for_event("news", "Warning Unsupported: the rule for \"*.c.org\"")
        .await;
    edge.file_has(
        "proxies.yaml",
        "- disable_authn: true\n  fqdn: a.org\n  http:\n  - path: /\n    upstream: http://wiki.edge.svc:8080\n",
        true,
    )
    .await;

    assert_eq!(edge.source_of("Unsupported").await, "ingress-controller");
    edge.file_has("proxies.yaml", "b.org", true).await;
    edge.apply(&ingress("rival", &["b.org"])).await;
    edge.wait_for_event("rival", "Warning Conflict: Backend rival is not served")
        .await;
    edge.delete("Ingress", "edge/rival").await;
    edge.wait_gone("Ingress", "edge/rival").await;

    edge.apply(&ingress("news", &["b.org"])).await;
    has_address(&edge, true).await;
    edge.file_has("proxies.yaml", "a.org", false).await;
    let stayed = "edge/news-8cbeef9e";
    edge.patch(
        "IngressClass",
        "public",
        json!({"metadata": {"labels": {"proxy": null, "other": "x"}}}),
    )
    .await;
    edge.wait_for("Backend", stayed, |backend| {
        backend["metadata"]["labels"] == json!({"other": "x"})
    })
    .await;
    has_address(&edge, false).await;

    edge.patch("Ingress", NEWS, spec(json!({"ingressClassName": "another"})))
        .await;
    edge.wait_for("Ingress", NEWS, |ingress| ingress["metadata"]["finalizers"].is_null())
        .await;
    assert_eq!(edge.get("Backend", stayed).await, None);

    apply_all(&edge, example("ingress.yaml")).await;
    has_address(&edge, true).await;
    edge.delete("IngressClass", "public").await;
    edge.wait_for("Ingress", NEWS, |ingress| ingress["metadata"]["finalizers"].is_null())
        .await;
    assert_eq!(edge.get("Backend", NEWS).await, None);
    has_address(&edge, false).await;

    // Its host is served, and so has an address, without a Service too.
    edge.delete("Service", "edge/wiki").await;
    edge.wait_until("Backend", "edge/wiki", "Accepted", "FindServiceError")
        .await;
    apply_all(&edge, example("ingress.yaml")).await;
    has_address(&edge, true).await;
    assert_eq!(
        edge.must_get("Backend", NEWS).await["status"]["deployedBy"],
        Value::Null
    );
    // No garbage collector runs here, and Heimdallr's own role may not write the status.
    replica.link.intercept(|request| {
        if request.resource == "ingresses/status" {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    edge.delete("Ingress", NEWS).await;
    edge.wait_gone("Ingress", NEWS).await;
    assert_eq!(edge.get("Backend", NEWS).await, None);
    edge.file_has("proxies.yaml", "disable_authn", false).await;
}

#[tokio::test]
async fn only_a_backend_that_names_the_ingress_is_adopted() {
    let (edge, replica) = Edge::running(&[]).await;
    let naming =
        |fqdn| json!({"metadata": {"annotations": {"backend.f110.dev/ingress-name": NEWS}}, "spec": {"fqdn": fqdn}});
    apply_all(
        &edge,
        [
            object("Backend", NEWS, naming("old.org")),
            object("Backend", "tenant/claim", naming("tenant.example.com")),
        ],
    )
    .await;
    edge.wait_for_event(
        "news",
        "Warning IngressGone: Ingress edge/news is gone; delete this Backend",
    )
    .await;
    apply_all(
        &edge,
        example("ingress.yaml")
            .into_iter()
            .chain([ingress("wiki", &["wiki.org"])]),
    )
    .await;
    edge.wait_for_event("wiki", "Warning Conflict: Backend wiki exists already")
        .await;
    edge.wait_until("Backend", "tenant/claim", "Accepted", "Accepted").await;
    has_address(&edge, true).await;
    replica.link.settle(CALM).await;
    has_address(&edge, true).await;
    assert_eq!(
        edge.must_get("Backend", NEWS).await["metadata"]["ownerReferences"][0]["kind"],
        "Ingress"
    );
    assert_eq!(
        edge.must_get("Backend", "edge/wiki").await["spec"],
        example("access.yaml")[1]["spec"]
    );

    edge.delete("Backend", "edge/wiki").await;
    edge.wait_for("Backend", "edge/wiki", |backend| backend["spec"]["fqdn"] == "wiki.org")
        .await;
}

async fn a_route_asks_for_a_login_unless_it_is_public(edge: &Edge) {
    apply_all(edge, example("gateway.yaml")).await;
    let route_says = async |type_, reason: &str| {
        let holds = |route: &Value| {
            let condition = condition(&route["status"]["parents"][0], type_);
            condition["reason"] == reason && condition["observedGeneration"] == route["metadata"]["generation"]
        };
        edge.wait_for("HTTPRoute", "edge/handbook", holds).await
    };
    route_says("Accepted", "Accepted").await;
    edge.wait_until("GatewayClass", "gate", "Accepted", "Accepted").await;
    edge.wait_until("Gateway", "edge/gate", "Programmed", "Programmed")
        .await;
    edge.wait_for("Gateway", "edge/gate", |it| {
        it["status"]["listeners"][0]["attachedRoutes"] == 1
    })
    .await;
    let is_the_routes = |backend: &Value| backend["metadata"]["ownerReferences"][0]["kind"] == "HTTPRoute";
    let backend = eventually("the route's Backend", async || {
        edge.list("Backend").await.into_iter().find(is_the_routes)
    })
    .await;
    assert_eq!(
        (
            &backend["spec"]["disableAuthn"],
            &backend["spec"]["permissions"][0]["name"]
        ),
        (&Value::Null, &json!("all"))
    );
    edge.file_has(
        "proxies.yaml",
        "- fqdn: handbook.example.com\n  http:\n  - path: /\n    upstream: http://wiki.edge.svc:8080\n",
        true,
    )
    .await;
    edge.patch(
        "HTTPRoute",
        "edge/handbook",
        json!({"metadata": {"annotations": {"proxy.f110.dev/public": "true"}}}),
    )
    .await;
    edge.file_has("proxies.yaml", "disable_authn: true\n  fqdn: handbook", true)
        .await;

    let to = |name| json!([{"namespace": "data", "name": name, "port": 5432}]);
    edge.patch(
        "HTTPRoute",
        "edge/handbook",
        spec(json!({"rules": [{"backendRefs": to("pg")}]})),
    )
    .await;
    route_says("ResolvedRefs", "RefNotPermitted").await;
    assert_eq!(
        edge.must_get("Backend", &key_of(&backend)).await["spec"]["http"],
        Value::Null
    );
    let from = json!({"group": "gateway.networking.k8s.io", "kind": "HTTPRoute", "namespace": "edge"});
    edge.apply(&json!({
        "apiVersion": "gateway.networking.k8s.io/v1beta1", "kind": "ReferenceGrant", "metadata": {"namespace": "data", "name": "edge"},
        "spec": {"from": [from], "to": [{"group": "", "kind": "Service"}]},
    }))
    .await;
    route_says("ResolvedRefs", "ResolvedRefs").await;
    edge.delete("Service", "data/pg").await;
    route_says("ResolvedRefs", "BackendNotFound").await;

    edge.patch(
        "HTTPRoute",
        "edge/handbook",
        spec(json!({"rules": [{"backendRefs": to("pg"), "matches": [{"method": "GET"}]}]})),
    )
    .await;
    route_says("Accepted", "UnsupportedValue").await;
    assert_eq!(
        edge.must_get("Backend", &key_of(&backend)).await["spec"],
        json!({"fqdn": "handbook.example.com"})
    );
    edge.delete("Gateway", "edge/gate").await;
    edge.wait_gone("Backend", &key_of(&backend)).await;
    edge.wait_for("HTTPRoute", "edge/handbook", |route| {
        route["status"]["parents"] == json!([])
    })
    .await;
}

#[tokio::test]
async fn an_http_route_becomes_a_backend() {
    let (edge, _replica) = Edge::running(&["--enable-gateway-api"]).await;
    a_route_asks_for_a_login_unless_it_is_public(&edge).await;
}

#[tokio::test]
async fn a_route_is_not_accepted_while_its_host_or_its_backends_name_is_taken() {
    let (edge, _replica) = Edge::running(&["--enable-gateway-api"]).await;
    let route_says = async |name: &str, reason: &str, message: &str| {
        let holds = |route: &Value| {
            let condition = condition(&route["status"]["parents"][0], "Accepted");
            condition["reason"] == reason && condition["message"].as_str().unwrap().contains(message)
        };
        edge.wait_for("HTTPRoute", &format!("edge/{name}"), holds).await
    };
    let taken = "edge/handbook-c9ecf75f";
    edge.apply(&object("Backend", taken, json!({}))).await;
    apply_all(&edge, example("gateway.yaml")).await;
    route_says("handbook", "Conflict", "exists already").await;
    edge.delete("Backend", taken).await;
    route_says("handbook", "Accepted", "").await;

    let mut younger = example("gateway.yaml").pop().unwrap();
    younger["metadata"]["name"] = "younger".into();
    edge.apply(&younger).await;
    route_says(
        "younger",
        "Conflict",
        &format!("{taken} has the host handbook.example.com"),
    )
    .await;

    // The garbage collector would do the same for a route that goes at once.
    assert_eq!(
        edge.must_get("Backend", taken).await["metadata"]["ownerReferences"][0]["controller"],
        true
    );
    edge.patch(
        "HTTPRoute",
        "edge/handbook",
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    )
    .await;
    edge.delete("HTTPRoute", "edge/handbook").await;
    edge.wait_gone("Backend", taken).await;
    route_says("younger", "Accepted", "").await;
}

#[tokio::test]
async fn a_gateway_that_cannot_be_read_costs_no_backend() {
    let (edge, _replica) = Edge::running(&["--enable-gateway-api"]).await;
    let objects = example("gateway.yaml");
    apply_all(&edge, objects.clone()).await;
    let backend = edge.wait_for("Backend", "edge/handbook-c9ecf75f", |_| true).await;
    let gateway = testkit::key_of(objects.iter().find(|object| object["kind"] == "Gateway").unwrap());
    edge.patch("Gateway", &gateway, json!({"spec": {"listeners": "none"}}))
        .await;
    edge.wait_for_event("handbook", "Warning Undecodable").await;
    assert_eq!(
        edge.must_get("Backend", "edge/handbook-c9ecf75f").await["metadata"]["uid"],
        backend["metadata"]["uid"]
    );
}

#[tokio::test]
#[ignore = "needs SEXTET_GATEWAY_CRDS, the folder config/crd/standard of a Gateway API release"]
async fn the_same_under_the_gateway_apis_own_definitions() {
    let edge = Edge::on(testkit::Cluster::private().await).await;
    let folder = std::env::var("SEXTET_GATEWAY_CRDS").unwrap();
    for plural in ["gatewayclasses", "gateways", "httproutes", "referencegrants"] {
        edge.apply_yaml(&std::fs::read_to_string(format!("{folder}/gateway.networking.k8s.io_{plural}.yaml")).unwrap())
            .await;
    }
    let replica = edge.replica(&["--enable-gateway-api"]).await;
    apply_all(&edge, [example("gate.yaml"), example("access.yaml")].concat()).await;
    edge.bring_up("edge/gate").await;
    a_route_asks_for_a_login_unless_it_is_public(&edge).await;
    assert!(replica.link.settle(CALM).await);
}
