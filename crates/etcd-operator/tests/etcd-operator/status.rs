//! What `Ready` says, and what stays true of the quorum beside it.

use serde_json::{Value, json};
use testkit::{
    Fault,
    status::{assert_fails_wait, assert_passes_wait, state},
    until,
};

use crate::support::{DB, KIND, Shop, UNPULLABLE, UNSCHEDULABLE, claim_template, condition, resource};

fn has_quorum(db: &Value) -> bool {
    db["status"]["ready"] == true && condition(db, "Available")["reason"] == "HasQuorum"
}

fn named(name: &str, spec: &Value) -> Value {
    let mut resource = resource(spec);
    resource["metadata"]["name"] = json!(name);
    resource
}

#[tokio::test]
async fn a_good_cluster_passes_a_wait() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    assert_passes_wait(&shop, &resource(&json!({}))).await;
}

#[tokio::test]
async fn a_broken_cluster_fails_a_wait_and_names_its_cause() {
    let shop = Shop::open().await;
    shop.drop_rules(KIND).await;
    let _running = shop.run().await;
    shop.ensure_namespace("shop").await;
    let refused = named("refused", &json!({"members": 0}));
    let unpulled = named("unpulled", &json!({"version": UNPULLABLE}));
    let unplaced = named(
        "unplaced",
        &json!({"template": {"metadata": {"labels": {UNSCHEDULABLE: ""}}}}),
    );
    tokio::join!(
        assert_fails_wait(&shop, &refused, "spec.members: must be from 1"),
        assert_fails_wait(&shop, &unpulled, "cannot pull the image v3.5.99"),
        assert_fails_wait(&shop, &unplaced, "Pod unplaced-1 has no node"),
    );
}

#[tokio::test]
async fn a_cluster_with_a_quorum_is_not_ready_while_its_spec_is_refused_or_not_yet_in_effect() {
    let shop = Shop::open().await;
    shop.drop_rules(KIND).await;
    let _running = shop.run().await;
    let mut spec = json!({"members": 3, "volumeClaimTemplate": claim_template()});
    shop.apply(&resource(&spec)).await;
    assert!(has_quorum(&shop.says("Ready Running: 3 of 3 voters are healthy").await));

    spec["version"] = json!("latest");
    shop.apply(&resource(&spec)).await;
    assert!(has_quorum(&shop.says("Stalled InvalidSpec: spec.version").await));

    spec["version"] = json!(UNPULLABLE);
    shop.apply(&resource(&spec)).await;
    assert!(has_quorum(
        &shop
            .says("Reconciling ImagePullBackOff: container etcd of Pod db-")
            .await
    ));

    spec["version"] = json!("v3.5.33");
    shop.apply(&resource(&spec)).await;
    shop.says("Ready").await;
    shop.etcd.state().is_leaderless = true;
    shop.touch().await;
    let db = shop.says("Reconciling NoQuorum").await;
    assert_eq!(condition(&db, "Available")["reason"], "NoQuorum");
}

#[tokio::test]
async fn a_refused_pod_or_claim_shows_and_its_retries_write_no_status() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"members": 2, "volumeClaimTemplate": claim_template()}))
        .await;
    for (refused, cause) in [
        (
            "persistentvolumeclaims",
            "Reconciling MemberJoinFailed: the claim db-3 is refused",
        ),
        ("pods", "Reconciling ChildRefused: create the Pod db-3"),
    ] {
        running.link.intercept(move |request| {
            if request.verb == "create" && request.resource == refused {
                Fault::Refuse(403)
            } else {
                Fault::None
            }
        });
        shop.patch(KIND, DB, json!({"spec": {"members": 3}})).await;
        shop.touch().await;
        assert!(has_quorum(&shop.says(cause).await));
        shop.full_pass(&running).await;

        let attempt = format!("create {refused} shop/db-3");
        let attempts = || running.link.writes().iter().filter(|write| **write == attempt).count();
        let tried = attempts();
        let written = running.status_writes();
        until("two more attempts", async || {
            shop.touch().await;
            attempts() >= tried + 2
        })
        .await;
        assert_eq!(running.status_writes(), written);
        assert!(state(&shop.get(KIND, DB).await.unwrap()).starts_with(cause));
    }
    running.link.intercept(|_| Fault::None);
    shop.touch().await;
    shop.says("Ready").await;
}
