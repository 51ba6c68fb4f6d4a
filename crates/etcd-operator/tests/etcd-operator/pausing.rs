use kube_utils::status::PAUSED_ANNOTATION;
use serde_json::{Value, json};
use testkit::{status::state, until};

use crate::{
    backups::{first_attempt, latest, next_attempt, path, store_key, to_gcs},
    retention::LASTING,
    support::{DB, KIND, Running, Shop, claim_template, condition, resource},
};

/// Returns how many writes there have been until the pause showed.
pub(crate) async fn pause(shop: &Shop, running: &Running) -> usize {
    shop.patch(
        KIND,
        DB,
        json!({"metadata": {"annotations": {PAUSED_ANNOTATION: "repairs by hand"}}}),
    )
    .await;
    shop.wait_for(KIND, DB, |db| condition(db, "Paused")["status"] == "True")
        .await;
    running.link.writes().len()
}

async fn resume(shop: &Shop) {
    shop.patch(
        KIND,
        DB,
        json!({"metadata": {"annotations": {PAUSED_ANNOTATION: null}}}),
    )
    .await;
    shop.wait_for(KIND, DB, |db| condition(db, "Paused").is_null()).await;
}

fn writes_but_statuses(running: &Running, since: usize) -> Vec<String> {
    let writes = running.link.writes().into_iter().skip(since);
    writes.filter(|write| !write.contains("etcdclusters/status")).collect()
}

#[tokio::test]
async fn a_paused_cluster_is_only_watched() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    let since = pause(&shop, &running).await;
    shop.says("Ready Running").await;

    shop.delete("Service", "shop/db-client").await;
    shop.says("Unknown Paused").await;
    // The certificates are then due.
    shop.later(300 * 24 * 60).await;
    shop.patch(KIND, DB, json!({"spec": {"members": 3}})).await;
    let db = shop.says("Unknown Paused").await;
    assert_eq!(
        (&db["status"]["ready"], &db["status"]["observedGeneration"]),
        (&json!(true), &json!(1))
    );

    shop.delete("Pod", "shop/db-1").await;
    let db = shop.wait_for(KIND, DB, |db| db["status"]["ready"] == false).await;
    assert_eq!(condition(&db, "Available")["reason"], "NoQuorum");
    shop.full_pass(&running).await;
    assert_eq!(writes_but_statuses(&running, since), [] as [&str; 0]);

    shop.patch(
        KIND,
        DB,
        json!({"spec": {"members": 1, "etcd": {"autoCompactionRetention": "1h"}}}),
    )
    .await;
    resume(&shop).await;
    shop.says("Ready Running").await;
    assert!(shop.get("Pod", "shop/db-1").await.unwrap()["spec"]["affinity"].is_object());
    assert!(shop.get("Service", "shop/db-client").await.is_some());
}

#[tokio::test]
async fn a_pod_that_names_the_old_version_gets_the_new() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({})).await;
    pause(&shop, &running).await;
    let owners = shop.get("Pod", "shop/db-1").await.unwrap()["metadata"]["ownerReferences"].take();
    let mut old = owners.clone();
    old[0]["apiVersion"] = "etcd.f110.dev/v1alpha1".into();
    shop.patch("Pod", "shop/db-1", json!({"metadata": {"ownerReferences": old}}))
        .await;
    shop.wait_for("Pod", "shop/db-1", |pod| pod["metadata"]["ownerReferences"] == owners)
        .await;
}

#[tokio::test]
async fn a_cluster_that_is_created_paused_gets_only_a_status() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let mut db = resource(&json!({}));
    db["metadata"]["annotations"] = json!({PAUSED_ANNOTATION: "true"});
    shop.apply(&db).await;
    shop.says("Unknown Paused").await;
    shop.full_pass(&running).await;
    assert_eq!(writes_but_statuses(&running, 0), [] as [&str; 0]);
}

#[tokio::test]
async fn backups_go_on_and_none_is_pruned_until_the_pause_is_over() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let first = path(&first_attempt(&shop, &to_gcs("", 1)).await);
    let since = pause(&shop, &running).await;
    let second = path(&next_attempt(&shop).await);
    shop.later(5).await;
    shop.full_pass(&running).await;
    assert_eq!(shop.gcs.keys(), [first.clone(), second.clone()]);
    let db = shop.get(KIND, DB).await.unwrap();
    let history = db["status"]["backup"]["backupStatusHistory"].as_array().unwrap();
    assert_eq!(history.iter().map(path).collect::<Vec<_>>(), [second, first]);
    assert_eq!(condition(&db, "BackupHealthy")["message"], latest(&db)["path"]);
    assert_eq!(writes_but_statuses(&running, since), [] as [&str; 0]);

    resume(&shop).await;
    let third = path(&next_attempt(&shop).await);
    until("the others to be pruned", async || shop.gcs.keys() == [third.clone()]).await;
}

#[tokio::test]
async fn a_pause_holds_back_no_withdrawal_of_access() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let allowing = |namespaces: Value| json!({etcd_operator::api::ALLOW_FROM_ANNOTATION: namespaces});
    let metadata = json!({"namespace": "vault", "name": "key", "annotations": allowing(json!("shop"))});
    let entries = json!({"json": shop.gcs.key.to_string()});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": entries}))
        .await;
    let mut spec = to_gcs("", 0);
    spec["backup"]["storage"]["gcs"]["credentialSelector"]["namespace"] = json!("vault");
    first_attempt(&shop, &spec).await;
    let since = pause(&shop, &running).await;

    shop.patch(
        "Secret",
        "vault/key",
        json!({"metadata": {"annotations": allowing(Value::Null)}}),
    )
    .await;
    shop.touch().await;
    shop.degraded("ReferenceNotAllowed").await;
    let asked = shop.gcs.state().requests;
    shop.later(120).await;
    shop.full_pass(&running).await;
    assert_eq!(shop.gcs.state().requests, asked);

    shop.patch(
        "ServiceAccount",
        "shop/db-etcd",
        json!({"metadata": {"ownerReferences": null, "labels": null}}),
    )
    .await;
    shop.degraded("NameConflict").await;
    assert_eq!(
        writes_but_statuses(&running, since),
        ["delete rolebindings shop/db-etcd"]
    );
    assert!(state(&shop.get(KIND, DB).await.unwrap()).contains("ServiceAccount db-etcd"));
}

#[tokio::test]
async fn a_pause_does_not_keep_data_from_being_retained() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template(), "deletionPolicy": "Delete"}))
        .await;
    pause(&shop, &running).await;
    shop.patch(KIND, DB, json!({"spec": {"deletionPolicy": "Retain"}}))
        .await;
    for (kind, key) in LASTING {
        shop.wait_for(kind, key, |child| child["metadata"]["ownerReferences"].is_null())
            .await;
    }
}
