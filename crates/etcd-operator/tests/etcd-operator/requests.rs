//! EtcdBackups and EtcdRestores, as far as they go without a member that restores.

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use testkit::{
    status::{self, assert_fails_wait, assert_passes_wait},
    until,
};

use crate::{
    backups::{first_attempt, next_attempt, path, store_key, to_gcs},
    support::{DB, KIND, Shop, resource},
};

pub(crate) fn request(kind: &str, name: &str, spec: &Value) -> Value {
    let mut request = json!({
        "apiVersion": "etcd.f110.dev/v1alpha2", "kind": kind, "metadata": {"namespace": "shop", "name": name},
        "spec": {"clusterName": "db"},
    });
    json_patch::merge(&mut request["spec"], spec);
    request
}

async fn says(shop: &Shop, kind: &str, name: &str, start: &str) -> Value {
    let found = shop
        .wait_for(kind, &format!("shop/{name}"), |it| status::state(it).starts_with(start))
        .await;
    status::check_at_rest(&found).unwrap();
    found
}

/// Starts the cluster, and takes the EtcdBackup `now`.
async fn back_up(shop: &Shop) -> Value {
    store_key(shop, &shop.gcs.key.to_string()).await;
    first_attempt(shop, &to_gcs("", 1)).await;
    shop.etcd.state().writes += 1;
    shop.apply(&request("EtcdBackup", "now", &json!({}))).await;
    shop.later(1).await;
    says(shop, "EtcdBackup", "now", "Ready Completed: revision 43").await
}

#[tokio::test]
async fn a_backup_passes_a_wait_and_a_request_that_cannot_be_met_fails_it() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    shop.settle(&json!({})).await;
    let stray = request("EtcdBackup", "stray", &json!({"clusterName": "dv"}));
    let early = request("EtcdBackup", "early", &json!({}));
    let vague = request("EtcdRestore", "vague", &json!({"to": {}}));
    shop.apply_unchecked(&vague).await;
    says(
        &shop,
        "EtcdRestore",
        "vague",
        "Stalled InvalidSpec: spec.to: give a backupName",
    )
    .await;
    let hasty = request("EtcdRestore", "hasty", &json!({"to": {"backupName": "none"}}));
    tokio::join!(
        assert_fails_wait(&shop, &stray, "the EtcdCluster dv does not exist"),
        assert_fails_wait(&shop, &early, "names no store"),
        assert_fails_wait(&shop, &hasty, "the EtcdBackup none does not exist"),
    );
    store_key(&shop, &shop.gcs.key.to_string()).await;
    shop.settle(&to_gcs("", 0)).await;
    assert_passes_wait(&shop, &request("EtcdBackup", "good", &json!({}))).await;
}

#[tokio::test]
async fn a_named_backup_is_kept_and_not_taken_again_for_as_long_as_its_resource_is_there() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    let mut named = back_up(&shop).await;
    let kept = path(&named["status"].take());

    // As a restore of the Kubernetes objects brings it back.
    shop.delete("EtcdBackup", "shop/now").await;
    named["metadata"] = json!({"namespace": "shop", "name": "now", "annotations": named["metadata"]["annotations"]});
    shop.apply(&named).await;
    assert_eq!(says(&shop, "EtcdBackup", "now", "Ready").await["status"]["path"], kept);

    next_attempt(&shop).await;
    let newest = path(&next_attempt(&shop).await);
    until("the others to be pruned", async || {
        shop.gcs.keys() == [&*kept, &*newest]
    })
    .await;
    shop.delete("EtcdBackup", "shop/now").await;
    let newest = path(&next_attempt(&shop).await);
    until("it to be pruned", async || shop.gcs.keys() == [&*newest]).await;
}

#[tokio::test]
async fn a_restore_that_is_out_of_reach_or_withdrawn_changes_nothing() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    back_up(&shop).await;
    shop.apply(&request("EtcdRestore", "lost", &json!({"to": {"revision": 7}})))
        .await;
    says(&shop, "EtcdRestore", "lost", "Stalled RestoreFailure").await;

    shop.apply(&request("EtcdRestore", "back", &json!({"to": {"backupName": "now"}})))
        .await;
    let hidden = shop.wait_for("Pod", "shop/db-4", |_| true).await;
    assert!(hidden["spec"]["initContainers"].is_array() && hidden["spec"]["readinessGates"].is_array());
    let db = shop.says("Reconciling").await;
    assert_eq!(
        (&db["status"]["ready"], &db["status"]["restored"]),
        (&json!(true), &Value::Null)
    );
    says(&shop, "EtcdRestore", "back", "Reconciling Restoring").await;

    shop.apply(&request("EtcdRestore", "next", &json!({"to": {"backupName": "now"}})))
        .await;
    says(&shop, "EtcdRestore", "next", "Reconciling Pending: waiting for another").await;
    shop.delete("EtcdRestore", "shop/next").await;
    shop.delete("EtcdRestore", "shop/back").await;
    shop.wait_gone("ConfigMap", "shop/db-4-bootstrap").await;
    assert_eq!(shop.says("Ready").await["status"]["restored"], Value::Null);
    assert!(!running.link.writes().contains(&"delete pods shop/db-1".to_owned()));
}

#[tokio::test]
async fn a_new_cluster_starts_from_a_named_backup_or_from_anothers_store_even_once_that_one_is_gone() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    let named = back_up(&shop).await;
    let newest = next_attempt(&shop).await;
    shop.delete(KIND, DB).await;
    let storage = to_gcs("", 0)["backup"]["storage"].take();
    for (name, mut data, source) in [
        ("named", json!({"backupName": "now"}), &named["status"]),
        ("newest", json!({"clusterName": "db", "storage": storage}), &newest),
    ] {
        data["from"] = json!("Backup");
        let mut copy = resource(&json!({"backup": {"initialData": data}}));
        copy["metadata"]["name"] = json!(name);
        shop.apply(&copy).await;
        shop.wait_for(KIND, &format!("shop/{name}"), |it| {
            it["status"]["restored"]["path"] == source["path"]
        })
        .await;
    }
}

#[tokio::test]
async fn a_time_is_refused_at_once_or_else_its_request_can_be_answered() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    shop.ensure_namespace("shop").await;
    let restores = kube::Api::<etcd_operator::EtcdRestore>::namespaced(shop.client(), "shop");
    for (name, time, is_taken) in [
        ("lower", "2027-01-01t10:54:38z", false),
        ("plain", "2027-01-01T10:54:38Z", true),
        ("local", "2027-01-01T10:54:38.25+09:00", true),
    ] {
        let restore = Patch::Apply(request("EtcdRestore", name, &json!({"to": {"time": time}})));
        assert_eq!(
            restores
                .patch(name, &PatchParams::apply("user"), &restore)
                .await
                .is_ok(),
            is_taken,
            "{time}"
        );
        if is_taken {
            says(&shop, "EtcdRestore", name, "Reconciling ClusterMissing").await;
        }
    }
}
