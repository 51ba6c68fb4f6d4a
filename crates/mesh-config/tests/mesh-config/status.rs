//! What the conditions say, and pausing.

use kube_utils::status::PAUSED_ANNOTATION;
use serde_json::{Value, json};
use testkit::status::{assert_fails_wait, assert_passes_wait, state};

use crate::support::{KIND, Mesh, SYSTEM, config, file};

#[tokio::test]
async fn only_a_config_that_is_in_effect_passes_a_wait() {
    let mesh = Mesh::open().await;
    let _replica = mesh.replica(&[]).await;
    let good = config("shop", json!({}));
    let invalid = config("other", json!({"traceSampleRate": "2"}));
    let mut misnamed = config("shop", json!({}));
    misnamed["metadata"]["name"] = "mine".into();
    tokio::join!(
        assert_passes_wait(&mesh, &good),
        assert_fails_wait(&mesh, &invalid, "proxy.trace_sample_rate"),
        assert_fails_wait(&mesh, &misnamed, "IgnoredName"),
    );
}

#[tokio::test]
async fn a_paused_config_keeps_its_file_while_the_others_follow_the_base() {
    let mesh = Mesh::open().await;
    let _replica = mesh.replica(&[]).await;
    for namespace in ["shop", "other"] {
        mesh.apply(&config(namespace, json!({}))).await;
        mesh.wait_for_reason(namespace, "Projected").await;
    }
    let before = mesh.config_map("shop").await;
    let pause = |value: Value| json!({"metadata": {"annotations": {PAUSED_ANNOTATION: value}}});
    mesh.patch(KIND, "shop/default", pause("true".into())).await;
    mesh.wait_for(KIND, "shop/default", |it| state(it).starts_with("Unknown Paused"))
        .await;

    let inherited = file(&["emitStatsPod: true"]);
    mesh.apply(&config(SYSTEM, json!({"emitStatsPod": true}))).await;
    mesh.wait_for_file("other", &inherited).await;
    mesh.apply(&config("shop", Value::Null)).await;
    mesh.wait_for(KIND, "shop/default", |it| state(it).starts_with("Unknown Paused"))
        .await;
    assert_eq!(mesh.config_map("shop").await, before);

    mesh.patch(KIND, "shop/default", pause(Value::Null)).await;
    mesh.wait_for_file("shop", &inherited).await;
}
