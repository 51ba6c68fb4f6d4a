//! Where Gateways and Ingresses say that they are reached, and certificates for their hosts.

use serde_json::{Value, json};
use testkit::Link;

use crate::{
    routes::ingress,
    support::{ADDRESS, CALM, DEPLOYMENTS, Edge, GATE, apply_all, condition, example, spec},
};

async fn balance(edge: &Edge, addresses: Value) {
    edge.patch_status("Service", GATE, json!({"loadBalancer": {"ingress": addresses}}))
        .await;
}

#[tokio::test]
async fn a_gateway_is_programmed_while_a_ready_proxy_has_an_address() {
    let (edge, replica) = Edge::running(&["--enable-gateway-api"]).await;
    let says = async |reason| edge.wait_until("Gateway", GATE, "Programmed", reason).await;
    apply_all(&edge, example("gateway.yaml")).await;
    assert_eq!(
        says("Programmed").await["addresses"],
        json!([{"type": "IPAddress", "value": ADDRESS}])
    );

    balance(&edge, Value::Null).await;
    assert_eq!(says("AddressNotAssigned").await["addresses"], Value::Null);
    balance(&edge, json!([{"hostname": "lb.example.net"}])).await;
    assert_eq!(
        says("Programmed").await["addresses"],
        json!([{"type": "Hostname", "value": "lb.example.net"}])
    );

    edge.patch("Gateway", GATE, spec(json!({"addresses": [{"value": "192.0.2.99"}]})))
        .await;
    says("AddressNotUsable").await;
    edge.patch_status("Deployment", DEPLOYMENTS[1], json!({"readyReplicas": 0}))
        .await;
    says("Pending").await;
    edge.patch(
        "GatewayClass",
        "gate",
        json!({"metadata": {"labels": {"proxy": "other"}}}),
    )
    .await;
    let gateway = edge
        .wait_for("Gateway", GATE, |it| it["status"]["addresses"].is_null())
        .await;
    let message = &condition(&gateway["status"], "Programmed")["message"];
    assert!(message.as_str().unwrap().starts_with("no Proxy"), "{message}");
    assert!(replica.link.settle(CALM).await);
}

#[tokio::test]
async fn each_listener_says_what_it_serves() {
    let (edge, _replica) = Edge::running(&["--enable-gateway-api"]).await;
    let [class, mut gateway, route] = example("gateway.yaml").try_into().unwrap();
    gateway["spec"]["listeners"] = json!([
        {"name": "web", "protocol": "HTTPS", "port": 443},
        {"name": "elsewhere", "protocol": "HTTPS", "port": 443, "hostname": "*.example.org"},
        {"name": "plain", "protocol": "HTTP", "port": 80},
        {"name": "tcp", "protocol": "TCP", "port": 22},
        {"name": "grpc", "protocol": "HTTPS", "port": 443, "allowedRoutes": {"kinds": [{"kind": "GRPCRoute"}]}},
    ]);
    apply_all(&edge, [class, gateway, route]).await;
    let gateway = edge
        .wait_for("Gateway", GATE, |it| {
            it["status"]["listeners"][0]["attachedRoutes"] == 1
        })
        .await;
    let summary = |listener: &Value| {
        let reasons = ["Accepted", "ResolvedRefs", "Programmed"].map(|it| condition(listener, it)["reason"].clone());
        json!([
            listener["attachedRoutes"],
            listener["supportedKinds"][0]["kind"],
            reasons
        ])
    };
    assert_eq!(
        gateway["status"]["listeners"]
            .as_array()
            .unwrap()
            .iter()
            .map(summary)
            .collect::<Value>(),
        json!([
            [1, "HTTPRoute", ["Accepted", "ResolvedRefs", "Programmed"]],
            [0, "HTTPRoute", ["Accepted", "ResolvedRefs", "Programmed"]],
            [1, "HTTPRoute", ["Accepted", "ResolvedRefs", "Invalid"]],
            [0, null, ["UnsupportedProtocol", "ResolvedRefs", "Invalid"]],
            [0, null, ["UnsupportedValue", "InvalidRouteKinds", "Invalid"]],
        ])
    );
    assert_eq!(condition(&gateway["status"], "Accepted")["reason"], "ListenersNotValid");
    let (_, plan) = edge
        .plan(&Link::to(&edge.client()).await, &["--enable-gateway-api"])
        .await;
    assert!(plan.contains("listener plain asks for HTTP on port 80"), "{plan}");
}

#[tokio::test]
async fn a_tenants_proxy_puts_no_address_on_anothers_gateway() {
    let (edge, replica) = Edge::running(&["--enable-gateway-api"]).await;
    let mut tenants = example("gate.yaml");
    tenants
        .iter_mut()
        .for_each(|object| object["metadata"]["namespace"] = "aaa".into());
    apply_all(&edge, [tenants, example("gateway.yaml")].concat()).await;
    edge.bring_up("aaa/gate").await;
    edge.patch_status(
        "Service",
        "aaa/gate",
        json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.66"}]}}),
    )
    .await;
    replica.link.settle(CALM).await;
    let status = edge.wait_until("Gateway", GATE, "Programmed", "Programmed").await;
    assert_eq!(status["addresses"], json!([{"type": "IPAddress", "value": ADDRESS}]));
}

#[tokio::test]
async fn an_ingress_has_its_load_balancers_address_in_place_of_its_host_and_leaves_anothers() {
    let (edge, replica) = Edge::running(&[]).await;
    let has = async |expected: Value| {
        edge.wait_for("Ingress", "edge/news", |it| {
            it["status"]["loadBalancer"]["ingress"] == expected
        })
        .await;
    };
    let list = async |addresses: Value| {
        edge.patch_status("Ingress", "edge/news", json!({"loadBalancer": {"ingress": addresses}}))
            .await;
    };
    apply_all(&edge, example("ingress.yaml")).await;
    list(json!([{"hostname": "news.example.org"}])).await;
    has(json!([{"ip": ADDRESS}])).await;
    balance(&edge, json!([{"hostname": "lb.example.net"}])).await;
    has(json!([{"hostname": "lb.example.net"}])).await;

    drop(replica);
    edge.patch("Ingress", "edge/news", spec(json!({"ingressClassName": "another"})))
        .await;
    list(json!([{"hostname": "lb.example.net"}, {"ip": "192.0.2.8"}])).await;
    let _replica = edge.replica(&[]).await;
    has(json!([{"ip": "192.0.2.8"}])).await;
}

#[tokio::test]
async fn an_http01_challenge_names_dns01_and_costs_the_host_nothing() {
    let (edge, replica) = Edge::running(&["--enable-gateway-api"]).await;
    let service = json!({"name": "cm-acme-http-solver-x7k2p", "port": {"number": 8089}});
    let path =
        json!({"path": "/.well-known/acme-challenge/token", "pathType": "Exact", "backend": {"service": service}});
    let mut solver = ingress("solver", &["news.example.org"]);
    solver["spec"]["rules"][0]["http"]["paths"] = json!([path]);
    let mut annotated = solver.clone();
    annotated["metadata"] =
        json!({"namespace": "edge", "name": "annotated", "annotations": {"kubernetes.io/ingress.class": "public"}});
    annotated["spec"]["ingressClassName"].take();
    let [class, mut edited] = example("ingress.yaml").try_into().unwrap();
    edited["spec"]["rules"][0]["http"]["paths"]
        .as_array_mut()
        .unwrap()
        .insert(0, path);
    let mut gateway = example("gateway.yaml");
    gateway[2]["spec"]["rules"][0]["backendRefs"][0]["name"] = service["name"].clone();
    apply_all(&edge, [vec![class, solver, edited], gateway].concat()).await;

    edge.wait_for("Backend", "edge/news", |_| true).await;
    edge.apply(&annotated).await;

    for name in ["solver", "annotated", "news"] {
        let event = edge.wait_for_event(name, "Warning Unsupported").await;
        assert!(event.contains("HTTP-01") && event.contains("DNS-01"), "{event}");
    }
    edge.wait_for("HTTPRoute", "edge/handbook", |route| {
        route["status"].to_string().contains("DNS-01")
    })
    .await;
    edge.file_has(
        "proxies.yaml",
        "fqdn: news.example.org\n  http:\n  - path: /\n    upstream: http://wiki",
        true,
    )
    .await;
    replica.link.settle(CALM).await;
    assert_eq!(edge.get("Backend", "edge/solver").await, None);
}
