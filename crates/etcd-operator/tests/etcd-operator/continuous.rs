//! The changes between snapshots. What a restore makes of them is tested in `e2e`.

use std::time::Duration;

use axum::http::Method;
use serde_json::{Value, json};
use testkit::{status::state, until};

use crate::{
    backups::{first_attempt, latest, next_attempt, store_key, to_gcs},
    requests::request,
    support::{DB, KIND, Shop, condition},
};

pub(crate) async fn start_streaming(shop: &Shop, path: &str) -> Value {
    store_key(shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs(path, 1);
    spec["backup"]["continuous"] = Value::Null;
    let snapshot = first_attempt(shop, &spec).await;
    says(shop, "Streaming").await;
    snapshot
}

async fn says(shop: &Shop, reason: &str) -> Value {
    shop.wait_for(KIND, DB, |db| condition(db, "ContinuousBackup")["reason"] == reason)
        .await
}

/// The last revision of each stored segment.
pub(crate) fn segments(shop: &Shop) -> Vec<i64> {
    let keys = shop.gcs.keys();
    let names = keys
        .iter()
        .filter(|key| key.contains(".changes/") && !key.contains("/snapshots/"));
    names
        .map(|key| key.rsplit('/').next().unwrap()[..19].parse().unwrap())
        .collect()
}

pub(crate) async fn stores(shop: &Shop, expected: &[i64]) {
    until(&format!("the segments {expected:?}"), async || {
        segments(shop) == expected
    })
    .await;
}

#[tokio::test]
async fn changes_outlast_a_new_leader_and_an_outage_of_the_store_and_a_restore_goes_to_the_last() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let snapshot = start_streaming(&shop, "/nightly").await;
    shop.etcd.state().writes += 1;
    stores(&shop, &[43]).await;

    drop(running);
    shop.etcd.state().writes += 1;
    let _running = shop.run().await;
    stores(&shop, &[43, 44]).await;

    shop.gcs.state().refuses = Some(Method::PUT);
    shop.etcd.state().writes += 2;
    says(&shop, "StreamFailure").await;
    shop.gcs.state().refuses = None;
    stores(&shop, &[43, 44, 45, 46]).await;
    says(&shop, "Streaming").await;
    shop.later(1).await;
    let db = shop
        .wait_for(KIND, DB, |db| db["status"]["restorable"]["revision"] == 46)
        .await;
    assert_eq!(*latest(&db), snapshot);

    shop.delete("Pod", "shop/db-1").await;
    let db = shop.wait_for(KIND, DB, |db| db["status"]["restored"].is_object()).await;
    let restored = &db["status"]["restored"];
    assert_eq!(
        (&restored["path"], &restored["replayedTo"]["revision"]),
        (&snapshot["path"], &json!(46))
    );
}

#[tokio::test]
async fn a_gap_is_closed_by_a_snapshot_and_changes_go_with_the_snapshot_before_them() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    start_streaming(&shop, "").await;
    shop.etcd.state().writes += 1;
    stores(&shop, &[43]).await;

    drop(running);
    shop.etcd.state().writes += 5;
    shop.etcd.state().compacted_at = 47;
    let _running = shop.run().await;
    says(&shop, "Gap").await;
    shop.etcd.state().writes += 1;
    stores(&shop, &[43, 49]).await;
    shop.later(1).await;
    assert_eq!(latest(&says(&shop, "Streaming").await)["etcdRevision"], 49);
    stores(&shop, &[]).await;
}

#[tokio::test]
async fn a_restore_to_a_time_is_refused_where_the_store_cannot_tell_what_was_written_by_then() {
    let shop = Shop::open().await;
    let mut running = shop.run().await;
    start_streaming(&shop, "").await;
    shop.patch(KIND, DB, json!({"spec": {"backup": {"maxBackups": 9}}}))
        .await;
    let moment = || {
        shop.clock.advance(Duration::from_secs(20));
        let now = format!("{:.0}", shop.clock.now());
        shop.clock.advance(Duration::from_secs(20));
        now
    };
    let watched = moment();
    shop.etcd.state().writes += 1;
    stores(&shop, &[43]).await;

    for (name, compacted_at, cause) in [
        ("unwatched", 0, "since the next change was made while"),
        ("missed", 46, "since the next changes are not in the store"),
    ] {
        drop(running);
        // Its tasks end only as the runtime gets to them, and one would still see the next change.
        tokio::time::sleep(Duration::from_millis(500)).await;
        shop.etcd.state().writes += 2;
        shop.etcd.state().compacted_at = compacted_at;
        let time = moment();
        running = shop.run().await;
        stores(&shop, &[43, 44, 45]).await;
        if compacted_at > 0 {
            shop.wait_for(KIND, DB, |db| latest(db)["etcdRevision"] == 47).await;
        }
        shop.apply(&request("EtcdRestore", name, &json!({"to": {"time": time}})))
            .await;
        shop.wait_for("EtcdRestore", &format!("shop/{name}"), |it| state(it).contains(cause))
            .await;
    }
    shop.apply(&request("EtcdRestore", "watched", &json!({"to": {"time": watched}})))
        .await;
    shop.wait_for("Pod", "shop/db-4", |_| true).await;
}

#[tokio::test]
async fn a_damaged_segment_ends_the_restore_before_it_and_is_reported() {
    assert_restore_stops(|bytes| Some(bytes[1..].to_vec())).await;
}

#[tokio::test]
async fn so_does_a_missing_one() {
    assert_restore_stops(|_| None).await;
}

async fn assert_restore_stops(harm: fn(Vec<u8>) -> Option<Vec<u8>>) {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    start_streaming(&shop, "").await;
    shop.etcd.state().writes += 3;
    stores(&shop, &[43, 44, 45]).await;
    let key = shop.gcs.keys().into_iter().find(|key| key.contains("044_43_")).unwrap();
    let rest = harm(shop.gcs.state().objects.remove(&key).unwrap());
    shop.gcs.state().objects.extend(rest.map(|bytes| (key, bytes)));
    shop.delete("Pod", "shop/db-1").await;
    shop.wait_for_event("db", "Warning BackupUnusable: the changes after revision 43")
        .await;
    shop.wait_for(KIND, DB, |db| db["status"]["restored"]["replayedTo"]["revision"] == 43)
        .await;
}

#[tokio::test]
async fn a_cluster_of_an_earlier_operator_streams_once_it_is_told_to() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({})).await;
    drop(running);
    shop.delete("ConfigMap", "shop/db-record").await;
    let _running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 0);
    spec["backup"]["continuous"] = Value::Null;
    first_attempt(&shop, &spec).await;
    shop.etcd.state().writes += 1;
    next_attempt(&shop).await;
    assert!(condition(&shop.get(KIND, DB).await.unwrap(), "ContinuousBackup").is_null() && segments(&shop).is_empty());

    shop.patch(KIND, DB, json!({"spec": {"backup": {"continuous": true}}}))
        .await;
    shop.later(1).await;
    says(&shop, "Streaming").await;
    shop.etcd.state().writes += 1;
    stores(&shop, &[44]).await;
}

#[tokio::test]
async fn a_change_of_etcds_users_calls_for_a_snapshot_and_its_jobs_get_roots_certificate() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    let before = start_streaming(&shop, "").await;
    shop.patch(KIND, DB, json!({"spec": {"defragmentSchedule": "@daily"}}))
        .await;
    shop.etcd.state().authentication = Some(4);
    shop.later(1).await;
    shop.wait_for(KIND, DB, |db| latest(db)["path"] != before["path"]).await;
    shop.wait_for("Secret", "shop/etcd-db-root-cert", |_| true).await;
    shop.wait_for("CronJob", "shop/etcd-db-defragment", |job| {
        job.to_string().contains("etcd-db-root-cert")
    })
    .await;
    shop.etcd.state().authentication = None;
    shop.touch().await;
    shop.wait_for_event("db", "Warning AuthenticationOff").await;
}

#[tokio::test]
async fn a_hole_that_a_verification_finds_is_closed_by_a_snapshot() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    start_streaming(&shop, "").await;
    shop.etcd.state().writes += 2;
    stores(&shop, &[43, 44]).await;
    shop.gcs.state().objects.retain(|key, _| !key.contains("043_42_"));
    shop.patch(KIND, DB, json!({"spec": {"backup": {"verifySchedule": "@daily"}}}))
        .await;
    shop.wait_for("Pod", "shop/db-verify", |_| true).await;
    let receiver = json!({"name": "receive-backup-file", "state": {"running": {}}});
    shop.patch_status(
        "Pod",
        "shop/db-verify",
        json!({"podIP": "127.0.0.1", "initContainerStatuses": [receiver]}),
    )
    .await;
    shop.wait_for_event("db", "Warning VerificationFailed").await;
    shop.later(1).await;
    shop.wait_for(KIND, DB, |db| latest(db)["etcdRevision"] == 44).await;
    assert_eq!(
        condition(&says(&shop, "Streaming").await, "BackupVerified")["status"],
        "False"
    );
    shop.wait_gone("Pod", "shop/db-verify").await;
}
