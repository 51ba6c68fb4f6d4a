//! Whose backups are whose, and whether they are still there.

use std::time::Duration;

use axum::http::Method;
use serde_json::{Value, json};
use testkit::until;

use crate::{
    backups::{first_attempt, latest, next_attempt, path, store_key, to_gcs},
    support::{DB, KIND, Shop, claim_template, condition, is_settled, resource},
};

async fn backup_health(shop: &Shop, reason: &str) -> Value {
    shop.wait_for(KIND, DB, |db| condition(db, "BackupHealthy")["reason"] == reason)
        .await
}

#[tokio::test]
async fn a_new_cluster_waits_while_the_store_has_or_may_have_backups_of_its_name() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let mut spec = to_gcs("", 0);
    spec["backup"]["initialData"] = Value::Null;
    shop.apply(&resource(&spec)).await;
    assert!(
        shop.degraded("BackupsUnknown")
            .await
            .contains("the Secret shop/key does not exist")
    );

    let snapshot = shop.etcd.state().snapshot();
    shop.gcs
        .state()
        .objects
        .extend(["db_1700000000", "db_1700000060"].map(|key| (key.to_owned(), snapshot.clone())));
    store_key(&shop, &shop.gcs.key.to_string()).await;
    shop.later(1).await;
    assert!(shop.degraded("BackupsExist").await.contains("db_1700000060"));
    shop.full_pass(&running).await;
    let written = running.status_writes();
    shop.later(1).await;
    shop.full_pass(&running).await;
    assert_eq!(
        (shop.get("Pod", "shop/db-1").await, running.status_writes()),
        (None, written)
    );

    shop.patch(
        KIND,
        DB,
        json!({"spec": {"backup": {"initialData": {"from": "Backup"}}}}),
    )
    .await;
    shop.wait_for("Pod", "shop/db-1", |pod| pod["spec"]["initContainers"].is_array())
        .await;
    assert_eq!(
        shop.get(KIND, DB).await.unwrap()["status"]["restored"]["path"],
        "db_1700000060"
    );
}

#[tokio::test]
async fn a_listing_is_read_page_by_page_and_up_to_a_limit() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let keys = (1000..3500).map(|second| (format!("db_{second}"), Vec::new()));
    shop.gcs.state().objects.extend(keys);
    let mut spec = to_gcs("", 0);
    spec["backup"]["initialData"] = Value::Null;
    shop.apply(&resource(&spec)).await;
    assert!(shop.degraded("BackupsExist").await.contains("db_3499"));

    let long = (0..17).map(|number| (format!("db_0{number}{}", "0".repeat(1 << 20)), Vec::new()));
    shop.gcs.state().objects.extend(long);
    shop.later(1).await;
    assert!(shop.degraded("BackupsUnknown").await.contains("more than 16 MiB"));
}

#[tokio::test]
async fn the_defaults_are_bounded_and_spare_what_was_there() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 0);
    spec["backup"]["intervalInSeconds"] = json!(0);
    let first = path(&first_attempt(&shop, &spec).await);
    let mark = first.rsplit('_').next().unwrap();
    let own = |second| format!("db_{second}_{mark}");
    let old = |second| format!("db_{second}");
    shop.gcs.state().objects.extend(
        (1000..1200)
            .flat_map(|second| [own(second), old(second)])
            .map(|key| (key, Vec::new())),
    );
    let second = path(&next_attempt(&shop).await);
    let mut kept: Vec<String> = (1000..1200)
        .map(old)
        .chain((1106..1200).map(own))
        .chain([first.clone(), second])
        .collect();
    kept.sort();
    until("all but 96 of its own to be pruned", async || shop.gcs.keys() == kept).await;
}

#[tokio::test]
async fn a_backup_is_healthy_only_while_it_is_in_the_store_and_a_new_store_gets_one_at_once() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    first_attempt(&shop, &to_gcs("a", 0)).await;
    shop.gcs.state().refuses = Some(Method::HEAD);
    shop.later(1).await;
    backup_health(&shop, "StoreUnreadable").await;

    shop.gcs.state().objects.clear();
    (shop.gcs.state().refuses, shop.etcd.state().stalls) = (None, 1);
    shop.later(1).await;
    backup_health(&shop, "BackupMissing").await;
    until("a backup in its place", async || shop.etcd.state().stalls == 0).await;

    // That one never ends, and the next fails.
    shop.patch(
        KIND,
        DB,
        json!({"spec": {"backup": {"storage": {"gcs": {"bucket": "valut"}}}}}),
    )
    .await;
    backup_health(&shop, "BackupFailure").await;
    shop.patch(KIND, DB, json!({"spec": to_gcs("b", 0)})).await;
    let db = backup_health(&shop, "BackupSuccess").await;
    assert!(path(latest(&db)).starts_with("b/") && shop.gcs.keys() == [path(latest(&db))]);
}

#[tokio::test]
async fn a_lost_cluster_passes_over_others_backups_and_remembers_its_own_without_a_status() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 0);
    spec["restorePolicy"] = json!("Manual");
    let own = first_attempt(&shop, &spec).await;
    shop.wait_for(KIND, DB, is_settled).await;
    drop(running);

    // A namesake has written over a key without a mark, and a copied status names another's.
    shop.etcd.state().text = r#"{"peerURLs":["https://db-1.db-discovery.staging.svc.cluster.local:2380"]}"#.to_owned();
    let snapshot = shop.etcd.state().snapshot();
    let others = ["db_9000000001_0a", "db_9000000000"].map(|key| {
        shop.gcs.state().objects.insert(key.to_owned(), snapshot.clone());
        json!({"succeeded": true, "executeTime": own["executeTime"], "path": key})
    });
    shop.patch_status(
        KIND,
        DB,
        json!({"backup": {"backupStatusHistory": [others[0], others[1], own]}}),
    )
    .await;
    shop.delete("Pod", "shop/db-1").await;
    let running = shop.run().await;
    let request = shop.degraded("RestoreNeedsApproval").await;
    assert!(request.contains(&path(&own)), "{request}");
    shop.wait_for_event(
        "db",
        "Warning BackupUnusable: db_9000000000: the snapshot is of a cluster in another",
    )
    .await;

    drop(running);
    let forgotten =
        json!({"backup": null, "conditions": null, "creatingCompleted": null, "lastReadyTransitionTime": null});
    shop.patch_status(KIND, DB, forgotten).await;
    let _running = shop.run().await;
    assert_eq!(
        (
            shop.degraded("RestoreNeedsApproval").await,
            shop.get("Pod", "shop/db-1").await
        ),
        (request.clone(), None)
    );
    let (key, id) = request.rsplit_once(' ').unwrap().1.split_once('=').unwrap();
    shop.patch(KIND, DB, json!({"metadata": {"annotations": {key: id}}}))
        .await;
    let pod = shop.wait_for("Pod", "shop/db-1", |_| true).await;
    assert!(
        pod["spec"]["initContainers"][1]["args"]
            .to_string()
            .contains("--bump-revision=1000000042")
    );
}

#[tokio::test]
async fn a_copy_of_a_cluster_in_another_kubernetes_cluster_prunes_none_of_the_originals_backups() {
    let shop = Shop::open().await;
    let _collector = shop.garbage_collector();
    let _running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 1);
    (spec["volumeClaimTemplate"], spec["backup"]["initialData"]) = (claim_template(), Value::Null);
    let original = path(&first_attempt(&shop, &spec).await);

    // To the operator, such a copy is a new resource beside the same record and claims.
    shop.delete(KIND, DB).await;
    shop.wait_gone("Pod", "shop/db-1").await;
    shop.clock.advance(Duration::from_secs(5));
    shop.settle(&spec).await;
    shop.wait_for(KIND, DB, |db| {
        latest(db)["succeeded"] == true && path(latest(db)) != original
    })
    .await;
    let kept = [original, path(&next_attempt(&shop).await)];
    until("only its own first backup to be pruned", async || {
        shop.gcs.keys() == kept
    })
    .await;
}
