use serde_json::{Value, json};
use testkit::{documents, eventually, samples};

use crate::{
    support::{BINDING, apply_all, secret},
    webhook::converting,
};

#[tokio::test]
#[ignore = "needs SEXTET_SAMPLES"]
async fn upstream_samples_have_their_outcomes() {
    let (edge, _replica, _, _certificates) = converting().await;
    let issuer = json!({"apiVersion": "cert-manager.io/v1", "kind": "ClusterIssuer", "metadata": {"name": "self-signed"}, "spec": {"selfSigned": {}}});
    apply_all(&edge, [issuer, secret("default/client-secret", "client_secret", "x")]).await;
    let backend_says = async |name: &str, type_, reason| {
        edge.wait_until("Backend", &format!("default/{name}"), type_, reason)
            .await
    };
    for (file, text) in samples("proxy-operator") {
        for mut object in documents(&text) {
            if object["kind"] != "IngressClass" {
                object["metadata"]["namespace"] = "default".into();
            }
            eventually(&format!("{file} to apply"), async || edge.try_apply(&object).await.ok()).await;
        }
        match &file[..2] {
            "01" => edge.bring_up("default/proxy-sample").await,
            "02" => {
                let status = backend_says("backend-sample", "Accepted", "Accepted").await;
                assert_eq!(
                    status["deployedBy"][0]["url"],
                    "https://backend-sample.example.local-proxy.example.com"
                );
            }
            "03" => drop(
                edge.wait_for_event(
                    "backend-sample",
                    "Warning WebhookError: example-org/sandbox: there is no Secret",
                )
                .await,
            ),
            "08" => drop(backend_says("short-ingress", "Accepted", "FindServiceError").await),
            _ => {}
        }
    }
    backend_says("hello", "Accepted", "Accepted").await;
    assert_eq!(
        backend_says("hello2", "Accepted", "FindServiceError").await["deployedBy"],
        Value::Null
    );
    edge.wait_for("Ingress", "default/short-ingress", |ingress| {
        ingress["status"]["loadBalancer"]["ingress"][0]["ip"] == crate::support::ADDRESS
    })
    .await;
    edge.wait_for_event("rpcpermission-sample-admin", "Warning UnresolvedSubject")
        .await;
    edge.must_get(BINDING, "default/hello-admin").await;
    let data = edge.must_get("ConfigMap", "default/proxy-sample-proxy").await["data"].take();
    assert!(
        data["roles.yaml"]
            .as_str()
            .unwrap()
            .contains("\n- bindings:\n  - backend: hello.example\n    permission: all\n  description")
    );
    let rpc_server = edge.must_get("Deployment", "default/proxy-sample-rpcserver").await;
    assert!(rpc_server["spec"]["template"]["spec"]["containers"][0]["livenessProbe"]["exec"].is_object());

    // Three are not selected as they stand.
    assert!(
        ["unifi", "raptor", "build"]
            .iter()
            .all(|name| !data["proxies.yaml"].as_str().unwrap().contains(name))
    );
    let service = json!({"metadata": {"labels": {"app.kubernetes.io/instance": "unifi-controller"}}, "spec": {"ports": [{"name": "https-gui", "port": 8443}]}});
    edge.apply(&crate::support::object("Service", "unifi/gui", service))
        .await;
    for (name, entry) in [
        (
            "unifi",
            "  - insecure: true\n    path: /\n    upstream: https://gui.unifi.svc:8443\n  name: unifi.tools\n",
        ),
        (
            "raptor",
            "- name: raptor.ssh\n  permissions: []\n  socket:\n    agent: true\n",
        ),
        ("build", "  - agent: true\n    path: /\n  name: build.webhook\n"),
    ] {
        edge.patch(
            "Backend",
            &format!("default/{name}"),
            json!({"metadata": {"labels": {"instance": "proxy-sample"}}}),
        )
        .await;
        edge.wait_for("ConfigMap", "default/proxy-sample-proxy", |map| {
            map["data"]["proxies.yaml"].as_str().unwrap().contains(entry)
        })
        .await;
    }
}
