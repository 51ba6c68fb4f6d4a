use axum::http::Method;
use serde_json::{Value, json};

use crate::{
    backups::{first_attempt, store_key, to_gcs},
    support::{DB, KIND, Shop, condition, resource},
};

fn helper_image(pod: &Value) -> &Value {
    &pod["spec"]["initContainers"][0]["image"]
}

async fn set_receiver(shop: &Shop, state: Value) {
    let receiver = json!({"name": "receive-backup-file", "state": state});
    shop.patch_status("Pod", "shop/db-1", json!({"initContainerStatuses": [receiver]}))
        .await;
}

#[tokio::test]
async fn a_new_resource_starts_from_a_named_backup_once_the_helper_image_is_right() {
    let shop = Shop::open().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let snapshot = shop.etcd.state().snapshot();
    shop.gcs.state().objects.insert("db_1700000000".to_owned(), snapshot);
    shop.apply(&resource(&to_gcs("", 1))).await;
    let history = json!([{"succeeded": true, "path": "db_1700000000"}]);
    shop.patch_status(
        KIND,
        DB,
        json!({"ready": false, "backup": {"backupStatusHistory": history}}),
    )
    .await;
    let running = shop.run().await;
    shop.wait_for("Pod", "shop/db-1", |pod| helper_image(pod).is_string())
        .await;

    set_receiver(&shop, json!({"waiting": {"reason": "ImagePullBackOff"}})).await;
    let db = shop
        .wait_for(KIND, DB, |db| condition(db, "Degraded")["reason"] == "RestoreFailure")
        .await;
    assert_eq!(db["status"]["restored"]["path"], "db_1700000000");
    shop.wait_for_event("db", "Warning RestoreFailure: db-1 cannot pull an image")
        .await;
    shop.full_pass(&running).await;
    assert!(running.link.writes().iter().all(|write| !write.starts_with("delete")));

    drop(running);
    let mut options = shop.options();
    "mirror.example/helper:1".clone_into(&mut options.environment.helper_image);
    let _running = shop.run_with(options).await;
    shop.wait_for("Pod", "shop/db-1", |pod| helper_image(pod) == "mirror.example/helper:1")
        .await;
    set_receiver(&shop, json!({"running": {}})).await;
    shop.wait_for_event("db", "Warning RestoreFailure: cannot hand over the snapshot")
        .await;
}

#[tokio::test]
async fn a_survivor_whose_backup_does_not_read_back_is_restored_from_directly() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 1);
    spec["members"] = json!(2);
    let good = first_attempt(&shop, &spec).await;

    shop.gcs.state().refuses = Some(Method::GET);
    shop.etcd.state().is_leaderless = true;
    shop.delete("Pod", "shop/db-1").await;
    let db = shop
        .wait_for(KIND, DB, |db| db["status"]["restored"]["path"] == "member:db-2")
        .await;
    assert_eq!(db["status"]["backup"]["backupStatusHistory"][1], good);
    shop.wait_for_event("db", "Warning BackupFailure: it does not read back")
        .await;
}
