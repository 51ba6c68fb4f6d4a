//! Writes that the API server refuses, and that must not stop the rest.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::Fault;

use crate::{
    backups::{first_attempt, store_key, to_gcs},
    support::{DB, KIND, Shop, claim_template, condition, is_settled, resource},
};

const DAY: Duration = Duration::from_hours(24);

fn backups(db: &Value) -> usize {
    let history = db["status"]["backup"]["backupStatusHistory"]
        .as_array()
        .into_iter()
        .flatten();
    history.filter(|attempt| attempt["succeeded"] == true).count()
}

#[tokio::test]
async fn immutable_certificates_stop_no_repair_or_backup_and_cause_no_roll() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 0);
    spec["volumeClaimTemplate"] = claim_template();
    first_attempt(&shop, &spec).await;
    for secret in ["shop/etcd-db-server-cert", "shop/etcd-db-client-cert"] {
        shop.patch("Secret", secret, json!({"immutable": true})).await;
    }
    let deletions = || {
        running
            .link
            .writes()
            .iter()
            .filter(|write| write.starts_with("delete"))
            .count()
    };

    shop.clock.advance(300 * DAY);
    shop.delete("Pod", "shop/db-1").await;
    shop.wait_for("Pod", "shop/db-1", |pod| pod["status"]["phase"] == "Running")
        .await;
    shop.wait_for(KIND, DB, |db| is_settled(db) && backups(db) == 2).await;
    shop.wait_for_event(
        "db",
        "Warning ChildRefused: cannot write the Secret etcd-db-server-cert",
    )
    .await;
    shop.full_pass(&running).await;
    assert_eq!(deletions(), 0);

    // A new Pod could not work with an expired one.
    shop.clock.advance(100 * DAY);
    shop.touch().await;
    shop.wait_for(KIND, DB, |db| {
        condition(db, "Progressing")["message"] == "waiting for usable certificates"
    })
    .await;
    shop.patch(KIND, DB, json!({"spec": {"etcd": {"autoCompactionRetention": "1h"}}}))
        .await;
    shop.wait_for(KIND, DB, |db| db["status"]["phase"] == "Updating" && backups(db) == 3)
        .await;
    assert_eq!(deletions(), 0);

    shop.delete("Secret", "shop/etcd-db-server-cert").await;
    shop.touch().await;
    shop.wait_for("Pod", "shop/db-1", |pod| pod["spec"]["affinity"].is_object())
        .await;
}

#[tokio::test]
async fn a_duel_over_a_child_is_reported_and_stops_no_repair() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    let metadata = json!({"namespace": "shop", "name": "db-discovery"});
    let rivals = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"publishNotReadyAddresses": false}});
    let api = (**shop).clone();
    let _rival = testkit::Task::spawn(async move {
        loop {
            api.apply(&rivals).await;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    assert!(shop.degraded("Contested").await.contains("Service db-discovery"));
    shop.delete("Pod", "shop/db-1").await;
    shop.wait_for("Pod", "shop/db-1", |pod| pod["status"]["phase"] == "Running")
        .await;
}

#[tokio::test]
async fn a_cluster_is_made_although_its_pods_may_not_be_patched() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    running.link.intercept(|request| {
        if request.verb == "patch" && request.resource == "pods" {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    shop.apply(&resource(&json!({"members": 2}))).await;
    let db = shop.wait_for(KIND, DB, is_settled).await;
    assert_eq!(
        (&db["status"]["ready"], &condition(&db, "Degraded")["reason"]),
        (&json!(true), &json!("ChildRefused"))
    );
}
