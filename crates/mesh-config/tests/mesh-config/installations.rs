//! Lists of namespaces, and more than one installation.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Chart, Fault};

use crate::{
    support::{KIND, Mesh, SYSTEM, VALIDATING, config, file},
    webhook::assert_is_trusted,
};

fn listing(namespaces: &[&str]) -> Chart {
    Chart::new("mesh-config", "team").with(&json!({"watchNamespaces": namespaces}))
}

async fn register(mesh: &Mesh, chart: &Chart) -> Value {
    let mut objects = chart.render().await.into_iter();
    mesh.apply(&objects.find(|object| object["kind"] == VALIDATING).unwrap())
        .await
}

#[tokio::test]
async fn one_with_a_list_needs_only_roles_and_follows_a_base_that_it_does_not_serve() {
    let mesh = Mesh::open().await;
    let general = mesh.replica(&[]).await;
    let chart = listing(&["shop", "mall"]).with(&json!({"extraArgs": ["--node-taint-guard=true"]}));
    chart.assert_needs_only_roles().await;
    let listed = mesh.install(&chart, |_| {}).await;
    listed.wait_until_ready(true).await;
    let served = ["shop", "mall", "bank"];
    for namespace in served {
        mesh.apply(&config(namespace, json!({}))).await;
    }
    for is_on in [true, false] {
        mesh.apply(&config(SYSTEM, json!({"emitStatsPod": is_on}))).await;
        for namespace in served {
            mesh.wait_for_file(namespace, &file(&[&format!("emitStatsPod: {is_on}")]))
                .await;
        }
    }
    mesh.delete(KIND, "aether-system/default").await;
    mesh.wait_for_file("shop", "proxy: {}\n").await;

    let is_listed = |write: &String| write.contains(" shop/") || write.contains(" mall/");
    assert!(!general.link.writes().iter().any(is_listed));
    assert!(listed.link.writes().iter().all(is_listed));
    let refused = listed.link.requests().into_iter().find(|it| it.code() == Some(403));
    assert!(refused.is_none(), "{refused:?}");
}

#[tokio::test]
async fn a_base_that_may_not_be_read_is_not_absent() {
    for namespaces in [&["shop"][..], &["shop", SYSTEM]] {
        let mesh = Mesh::open().await;
        mesh.apply(&config(SYSTEM, json!({"emitStatsPod": true}))).await;
        mesh.apply(&config("shop", json!({}))).await;
        let replica = mesh
            .install(&listing(namespaces), |link| {
                link.intercept(|request| {
                    if request.resource == "meshconfigs" && request.key.starts_with(SYSTEM) {
                        Fault::Refuse(403)
                    } else {
                        Fault::None
                    }
                });
            })
            .await;
        replica.wait_for_log("cannot read meshconfigs", |_| true).await;
        replica.link.settle(Duration::from_secs(1)).await;
        replica.wait_until_ready(false).await;
        assert_eq!(mesh.config_map("shop").await, None);
    }
}

#[tokio::test]
async fn with_a_list_a_webhook_that_is_asked_for_judges_only_those_namespaces() {
    let mesh = Mesh::open().await;
    let chart = listing(&["shop"]).with(&json!({"webhook": {"enabled": true}}));
    let selector = &register(&mesh, &chart).await["webhooks"][0]["namespaceSelector"];
    assert_eq!(selector["matchExpressions"][0]["values"], json!(["shop"]));
    let replica = mesh.install(&chart, |_| {}).await;
    assert_is_trusted(&mesh, &replica, "team", VALIDATING).await;
    assert_eq!(replica.link.forbidden(), [""; 0]);
}

#[tokio::test]
async fn one_that_is_kept_idle_says_so_once_and_keeps_its_webhook_trusted() {
    let mesh = Mesh::open().await;
    let _first = mesh.replica(&[]).await;
    mesh.apply(&config("shop", json!({}))).await;
    mesh.wait_for_reason("shop", "Projected").await;

    let chart = Chart::new("mesh-config", "other").with(&json!({"configMapName": "other"}));
    let second = mesh.install(&chart, |_| {}).await;
    let said = "another installation serves all namespaces";
    second.wait_for_log(said, |_| true).await;
    // After the start, so that it is the leader's loop that has to inject.
    second.link.settle(Duration::from_millis(300)).await;
    register(&mesh, &chart).await;
    assert_is_trusted(&mesh, &second, "other", VALIDATING).await;
    assert!(!second.link.writes().iter().any(|write| write.contains(" shop/")));
    assert_eq!(second.logged(said).len(), 1);
}
