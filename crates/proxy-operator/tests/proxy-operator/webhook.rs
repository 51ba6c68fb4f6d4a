//! `/conversion` and `/validate`, as a real API server calls them.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use testkit::{Cluster, Replica, Scratch, eventually, free_port, secret_entry, until};

use crate::support::{Edge, chart, object, spec};

/// A cluster that serves `v1alpha1` through the chart's webhook, and the webhook's port.
pub(crate) async fn converting() -> (Edge, Replica, u16, Scratch) {
    let edge = Edge::on(Cluster::private().await).await;
    let port = free_port();
    let certificates = Scratch::new();
    for mut object in chart()
        .with(&json!({"webhook": {"enabled": true, "serveV1alpha1": true}}))
        .render()
        .await
    {
        match object["kind"].as_str().unwrap() {
            "Secret" => ["tls.crt", "tls.key", "ca.crt"]
                .iter()
                .for_each(|name| _ = certificates.write(name, secret_entry(&object, name).unwrap())),
            // There are no Pods here, so the Service is another name for this machine.
            "Service" => object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"}),
            "CustomResourceDefinition" => {
                object["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["port"] = port.into();
            }
            _ => continue,
        }
        edge.apply(&object).await;
    }
    let addr = format!("127.0.0.1:{port}");
    let replica = Replica::start(&edge.account, |link| {
        let mut command = edge.command(link);
        command.args([
            "--dev",
            "--trusted-namespaces=default",
            "--webhook-bind-address",
            &addr,
            "--metrics-addr",
            &addr,
        ]);
        command
            .arg("--cert")
            .arg(certificates.join("tls.crt"))
            .arg("--key")
            .arg(certificates.join("tls.key"));
        command
    })
    .await;
    (edge, replica, port, certificates)
}

#[tokio::test]
async fn the_api_server_converts_old_objects_both_ways() {
    let (edge, _replica, port, _certificates) = converting().await;
    let flat = json!({"layer": "tools", "upstream": "http://ci:80", "webhook": "github", "webhookPath": ["/hook"]});
    let mut old = object("Backend", "edge/ci", spec(flat.clone()));
    old["apiVersion"] = "proxy.f110.dev/v1alpha1".into();
    assert_eq!(
        eventually("v1alpha1 to be served", async || edge.try_apply(&old).await.ok()).await["spec"],
        flat
    );
    let at = async |version, name| {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("proxy.f110.dev", version, "Backend"));
        kube::Api::<DynamicObject>::namespaced_with(edge.client(), "edge", &resource)
            .get(name)
            .await
            .unwrap()
            .data["spec"]
            .take()
    };
    let permission = json!({"name": "webhook", "webhook": "github", "locations": [{"any": "/hook"}]});
    let new =
        json!({"layer": "tools", "http": [{"path": "/", "upstream": "http://ci:80"}], "permissions": [permission]});
    assert_eq!(at("v1alpha2", "ci").await, new);
    edge.apply(&object(
        "Backend",
        "edge/ssh",
        spec(json!({"socket": {"upstream": "tcp://a:22"}})),
    ))
    .await;
    assert_eq!(
        at("v1alpha1", "ssh").await,
        json!({"socket": true, "upstream": "tcp://a:22"})
    );

    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse().unwrap());
    (config.accept_invalid_certs, config.default_retry) = (true, false);
    let client = kube::Client::try_from(config).unwrap();
    let call = async |method, path, type_, body: Value| {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", type_);
        let reply = client
            .send(request.body(body.to_string().into_bytes().into()).unwrap())
            .await
            .unwrap();
        (
            reply.status().as_u16(),
            String::from_utf8(reply.into_body().collect_bytes().await.unwrap().into()).unwrap(),
        )
    };
    for path in ["/validate", "/conversion"] {
        assert_eq!(call("GET", path, "application/json", json!({})).await.0, 405);
        assert_eq!(call("POST", path, "text/plain", json!({})).await.0, 400);
        assert_eq!(call("POST", path, "application/json", json!([])).await.0, 400);
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "7", "kind": {"kind": "Any"}}});
    let answer: Value = call("POST", "/validate", "application/json", review)
        .await
        .1
        .parse()
        .unwrap();
    assert_eq!(
        json!([answer["response"]["uid"], answer["response"]["allowed"]]),
        json!(["7", true])
    );
    let unknown = json!({"request": {"uid": "8", "desiredAPIVersion": "proxy.f110.dev/v9", "objects": [old]}});
    assert!(
        call("POST", "/conversion", "application/json", unknown)
            .await
            .1
            .contains("Failure")
    );
    until("metrics on the same listener", async || {
        call("GET", "/metrics", "", Value::Null)
            .await
            .1
            .contains("sextet_reconcile_total")
    })
    .await;
}
