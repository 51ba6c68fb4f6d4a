use std::sync::Arc;

use futures::future::BoxFuture;
use kube_utils::{CancellationToken, Key};
use parking_lot::Mutex;
use proxy_operator::{Controller, Part, Transport};
use serde_json::json;
use testkit::{Process, Task, until};

use crate::{
    hooks::{backend, deploy, set_scene},
    routes::ingress,
    support::{Edge, GATE, apply_all, example, object, only, spec},
};

struct Unplugged;

impl Transport for Unplugged {
    fn send(&self, request: http::Request<Vec<u8>>) -> BoxFuture<'_, Result<http::Response<Vec<u8>>, String>> {
        Box::pin(async move { Err(format!("no way to {}", request.uri().path())) })
    }
}

#[tokio::test]
async fn one_controller_makes_one_pass_over_one_object() {
    let edge = Edge::open().await;
    edge.admit_anything().await;
    let mut options = only(&[]);
    options.github_transport = Some(Arc::new(Unplugged));
    let controller = Controller::new(edge.account.client.clone(), options);
    apply_all(
        &edge,
        example("ingress.yaml")
            .into_iter()
            .chain([ingress("other", &["a.org"])]),
    )
    .await;
    controller
        .reconcile(Part::Ingress, &Key::new("edge", "news"))
        .await
        .unwrap();
    assert_eq!(edge.list("Backend").await.len(), 1);
    assert_eq!(
        edge.must_get("Ingress", "edge/news").await["metadata"]["finalizers"],
        json!(Part::Ingress.finalizers())
    );
    edge.delete("Ingress", "edge/news").await;
    controller
        .reconcile(Part::Ingress, &Key::new("edge", "news"))
        .await
        .unwrap();
    assert_eq!(
        (edge.list("Backend").await.len(), edge.list("Ingress").await.len()),
        (0, 1)
    );

    set_scene(&edge).await;
    deploy(&edge, &backend(&json!({}))).await;
    let failure = controller
        .reconcile(Part::GitHub, &Key::new("edge", "ci"))
        .await
        .unwrap_err();
    assert!(
        failure
            .message()
            .ends_with("no way to /app/installations/34/access_tokens"),
        "{failure}"
    );
    assert_eq!(
        controller
            .reconcile(Part::Proxy, &Key::new("edge", "gate"))
            .await
            .unwrap_err()
            .reason(),
        Some("InvalidSpec")
    );

    // What is wrong with another object is not this pass's concern.
    let mut broken = example("gateway.yaml").pop().unwrap();
    json_patch::merge(
        &mut broken,
        &json!({"metadata": {"name": "broken"}, "spec": {"hostnames": 5}}),
    );
    apply_all(&edge, example("gateway.yaml").into_iter().chain([broken])).await;
    controller
        .reconcile(Part::Gateway, &Key::new("edge", "handbook"))
        .await
        .unwrap();
    let failure = controller
        .reconcile(Part::Gateway, &Key::new("edge", "broken"))
        .await
        .unwrap_err();
    assert_eq!(failure.reason(), Some("Undecodable"));

    for (name, proxy) in [("ours", "gone"), ("theirs", "other")] {
        edge.apply(&object(
            "Backend",
            &format!("edge/{name}"),
            json!({"metadata": {"labels": null}}),
        ))
        .await;
        let status = json!({"deployedBy": [{"namespace": "edge", "name": proxy}]});
        edge.patch_status("Backend", &format!("edge/{name}"), status).await;
    }
    controller
        .reconcile(Part::Proxy, &Key::new("edge", "gone"))
        .await
        .unwrap();
    assert!(edge.must_get("Backend", "edge/ours").await["status"]["deployedBy"].is_null());
    assert!(edge.must_get("Backend", "edge/theirs").await["status"]["deployedBy"].is_array());
}

#[tokio::test]
async fn changes_are_mapped_to_keys_without_a_pass() {
    let edge = Edge::open().await;
    apply_all(&edge, [example("gate.yaml"), example("access.yaml")].concat()).await;
    let controller = Controller::new(edge.account.client.clone(), only(&[]));
    let keys = Arc::new(Mutex::new(Vec::new()));
    let due = Arc::clone(&keys);
    let due = move |key: &Key| due.lock().push(key.to_string());
    let _watch = Task::spawn(async move {
        controller
            .watch(Part::Proxy, due, CancellationToken::new())
            .await
            .unwrap();
    });
    until("the first keys", async || !keys.lock().is_empty()).await;
    tokio::time::sleep(crate::support::CALM).await;
    let earlier = keys.lock().len();
    edge.patch("Backend", "data/db", spec(json!({"allowRootUser": true})))
        .await;
    until("the key of the Backend's Proxy", async || keys.lock().len() > earlier).await;
    assert!(keys.lock().iter().all(|key| key == GATE));
    assert!(edge.must_get("Proxy", GATE).await["status"]["conditions"].is_null());
}

#[tokio::test]
async fn the_linking_example_installs_a_proxy_and_keeps_tenants_apart() {
    let edge = Edge::open().await;
    edge.ensure_namespace("system").await;
    let _example = Process::spawn(testkit::example("link-proxy-operator").env("KUBECONFIG", &edge.account.kubeconfig));
    let leak = spec(json!({"http": [{"path": "/", "upstream": "http://pg.data.svc"}]}));
    apply_all(
        &edge,
        example("gate.yaml")
            .into_iter()
            .chain([object("Backend", "tenant/leak", leak)]),
    )
    .await;
    edge.bring_up(GATE).await;
    edge.wait_until("Backend", "tenant/leak", "Accepted", "RefNotPermitted")
        .await;
}
