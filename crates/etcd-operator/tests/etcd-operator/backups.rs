use std::time::Duration;

use axum::http::Method;
use etcd_operator::etcd::Alarm;
use serde_json::{Value, json};
use testkit::until;

use crate::{
    fake_gcs::FakeGcs,
    support::{DB, KIND, Shop, claim_template, condition, resource},
};

const HOUR: Duration = Duration::from_hours(1);

pub(crate) fn to_gcs(path: &str, max_backups: u32) -> Value {
    let gcs = json!({"bucket": "vault", "path": path, "credentialSelector": {"name": "key", "serviceAccountJSONKey": "json"}});
    let storage = json!({"gcs": gcs});
    let initial_data = json!({"from": "Empty"});
    json!({"backup": {"intervalInSeconds": 3600, "maxBackups": max_backups, "continuous": false, "storage": storage, "initialData": initial_data}})
}

pub(crate) async fn store_key(shop: &Shop, text: &str) {
    let metadata = json!({"namespace": "shop", "name": "key"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"json": text}}))
        .await;
}

pub(crate) fn latest(resource: &Value) -> &Value {
    &resource["status"]["backup"]["backupStatusHistory"][0]
}

pub(crate) async fn first_attempt(shop: &Shop, spec: &Value) -> Value {
    shop.settle(spec).await;
    latest(&shop.wait_for(KIND, DB, |resource| latest(resource).is_object()).await).clone()
}

pub(crate) async fn next_attempt(shop: &Shop) -> Value {
    let due = (shop.clock.now() + HOUR).as_second();
    shop.clock.advance(HOUR);
    shop.touch().await;
    let is_new = |resource: &Value| {
        latest(resource)["executeTime"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_second()
            >= due
    };
    latest(&shop.wait_for(KIND, DB, is_new).await).clone()
}

pub(crate) fn path(attempt: &Value) -> String {
    attempt["path"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn gcs_keeps_the_newest_backups_under_a_leading_slash_and_a_restore_finds_them() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    // The first two are of other clusters of the same name.
    let foreign = [
        "/nightly/db_9000000000",
        "/nightly/db_1700000000_0a",
        "/nightly/db2_9000000000",
        "/nightly/notes",
        "nightly/db_9000000000",
    ]
    .map(str::to_owned);
    shop.gcs
        .state()
        .objects
        .extend(foreign.clone().map(|key| (key, Vec::new())));
    store_key(&shop, &format!("\u{feff}{:#}\r\n", shop.gcs.key)).await;
    let first = first_attempt(&shop, &to_gcs("/nightly/", 2)).await;
    let time: jiff::Timestamp = first["executeTime"].as_str().unwrap().parse().unwrap();
    let key = path(&first);
    assert_eq!(
        key.strip_prefix(&format!("/nightly/db_{}_", time.as_second()))
            .unwrap()
            .len(),
        20
    );
    assert_eq!(
        first,
        json!({"succeeded": true, "executeTime": time, "path": key, "etcdVersion": "v3.5.33", "etcdRevision": 42})
    );

    // Large enough for an upload in parts.
    shop.etcd.state().extra_sectors = 10_500;
    let second = next_attempt(&shop).await;
    let third = next_attempt(&shop).await;
    let mut kept = [&foreign[..], &[path(&second), path(&third)]].concat();
    kept.sort();
    until("the first backup to be pruned", async || shop.gcs.keys() == kept).await;
    assert!(shop.gcs.state().objects[&path(&second)] == shop.etcd.state().snapshot());

    // A store that cannot be read is no reason to go back further.
    shop.gcs.state().refuses = Some(Method::GET);
    shop.gcs.state().objects.remove(&path(&third));
    shop.delete("Pod", "shop/db-1").await;
    // The quorum's loss shows before the search has an answer.
    let names_it = |db: &Value| {
        condition(db, "Degraded")["message"]
            .as_str()
            .is_some_and(|it| it.contains(&path(&third)))
    };
    let stalled = shop.wait_for(KIND, DB, names_it).await;
    assert_eq!(condition(&stalled, "Degraded")["reason"], "QuorumLost");
    assert_eq!(
        (&stalled["status"]["restored"], shop.get("Pod", "shop/db-1").await),
        (&Value::Null, None)
    );

    shop.clock.advance(3 * HOUR);
    shop.touch().await;
    shop.wait_for(KIND, DB, |db| {
        condition(db, "BackupHealthy")["reason"] == "BackupMissing"
    })
    .await;
    shop.full_pass(&running).await;
    let written = running.status_writes();
    let asked = shop.gcs.state().requests;
    until("two more searches", async || {
        shop.clock.advance(HOUR);
        shop.full_pass(&running).await;
        shop.gcs.state().requests >= asked + 6
    })
    .await;
    assert_eq!(running.status_writes(), written);

    shop.gcs.state().refuses = None;
    until("a restore", async || {
        shop.clock.advance(HOUR);
        shop.full_pass(&running).await;
        shop.get("Pod", "shop/db-1")
            .await
            .is_some_and(|pod| pod["spec"]["initContainers"].is_array())
    })
    .await;
    let status = shop.get(KIND, DB).await.unwrap()["status"].take();
    assert_eq!(
        status["restored"],
        json!({"path": second["path"], "backupTime": second["executeTime"]})
    );
    assert_eq!(
        (&status["ready"], &status["lastReadyTransitionTime"]),
        (&json!(false), &Value::Null)
    );
}

#[tokio::test]
async fn without_usable_credentials_a_backup_says_why_and_calls_nobody() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    let attempt = first_attempt(&shop, &to_gcs("", 0)).await;
    assert_eq!(
        attempt["message"],
        "credentialSelector: the Secret shop/key does not exist"
    );
    shop.wait_for_event("db", "Warning BackupFailure: credentialSelector")
        .await;
    assert_eq!(
        condition(&shop.get(KIND, DB).await.unwrap(), "BackupHealthy")["reason"],
        "BackupFailure"
    );
    for (text, cause) in [
        (" \n", "is missing or empty"),
        (r#"{"type": "external_account"}"#, "is not a service account's JSON key"),
        (
            &*shop.gcs.key.to_string().replace("\\n", "\\\\n"),
            "has no readable private_key",
        ),
    ] {
        store_key(&shop, text).await;
        assert_eq!(
            next_attempt(&shop).await["message"],
            format!("the entry \"json\" of the Secret shop/key {cause}")
        );
    }
    let keys = json!({"name": "key", "accessKeyIDKey": "json", "secretAccessKeyKey": "secret"});
    for (storage, message) in [
        (
            json!({"minio": {"credentialSelector": keys}}),
            "the entry \"secret\" of the Secret shop/key is missing or empty",
        ),
        (
            json!({"minio": {}}),
            "credentialSelector: \"shop/\" does not name a Secret",
        ),
        (json!({}), "spec.backup.storage names no store"),
    ] {
        shop.patch(KIND, DB, json!({"spec": {"backup": {"storage": null}}}))
            .await;
        shop.patch(KIND, DB, json!({"spec": {"backup": {"storage": storage}}}))
            .await;
        shop.wait_for(KIND, DB, |db| latest(db)["message"] == message).await;
    }
    assert_eq!(shop.gcs.state().requests, 0);

    // Nor can a key file choose the server, or do without a signature.
    let elsewhere = FakeGcs::start().await;
    let mut key = shop.gcs.key.clone();
    (key["gcs_base_url"], key["disable_oauth"]) = (json!(elsewhere.url), json!(true));
    store_key(&shop, &key.to_string()).await;
    shop.settle(&to_gcs("", 0)).await;
    shop.wait_for(KIND, DB, |db| latest(db)["succeeded"] == true).await;
    assert_eq!(elsewhere.state().requests, 0);
}

#[tokio::test]
async fn a_good_backup_is_not_displaced_by_a_broken_one_or_by_doubtful_data() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let good = first_attempt(&shop, &to_gcs("", 1)).await;

    shop.etcd.state().truncates_snapshots = true;
    for extra_sectors in [0, 10_500] {
        shop.etcd.state().extra_sectors = extra_sectors;
        assert!(
            next_attempt(&shop).await["message"]
                .as_str()
                .unwrap()
                .contains("truncated or corrupt")
        );
        assert_eq!(shop.gcs.keys(), [path(&good)]);
    }

    shop.etcd.state().alarms.push(Alarm::Corrupt(0));
    shop.touch().await;
    shop.wait_for_event("db", "Warning MemberCorrupted").await;
    shop.etcd.state().truncates_snapshots = false;
    shop.clock.advance(HOUR);
    shop.full_pass(&running).await;
    assert_eq!(shop.gcs.keys(), [path(&good)]);

    // Nor by the data of a member that has turned out to be of another cluster.
    let recorded_in = |id: &str| json!({"metadata": {"annotations": {"etcdcluster.f110.dev/cluster-id": id}}});
    shop.patch("ConfigMap", "shop/db-1-bootstrap", recorded_in("7")).await;
    shop.wait_for_event("db", "Warning MembersDisagree").await;
    shop.etcd.state().alarms.clear();
    shop.full_pass(&running).await;
    shop.full_pass(&running).await;
    assert_eq!(shop.gcs.keys(), [path(&good)]);

    shop.gcs.state().refuses = Some(Method::DELETE);
    shop.patch("ConfigMap", "shop/db-1-bootstrap", recorded_in("0")).await;
    shop.wait_for_event("db", "Warning RotateBackupFailure").await;
    assert_eq!(shop.get(KIND, DB).await.unwrap()["status"]["backup"]["succeeded"], true);
}

#[tokio::test]
async fn a_backup_that_waits_for_other_clusters_holds_up_no_update_and_no_restore() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    // As many turns as one namespace gets.
    shop.etcd.state().stalls = 2;
    for name in ["a", "b"] {
        let mut other = resource(&to_gcs("", 0));
        other["metadata"]["name"] = json!(name);
        shop.apply(&other).await;
    }
    let mut spec = json!({"members": 2, "volumeClaimTemplate": claim_template()});
    shop.settle(&spec).await;
    until("every turn to be taken", async || shop.etcd.state().stalls == 0).await;
    json_patch::merge(&mut spec, &to_gcs("", 0));
    shop.settle(&spec).await;
    spec["resources"] = json!({"limits": {"memory": "1Gi"}});
    assert_eq!(*latest(&shop.settle(&spec).await), Value::Null);
    assert!(shop.get("Pod", "shop/db-1").await.unwrap()["spec"]["containers"][0]["resources"]["limits"].is_object());

    shop.etcd.state().is_leaderless = true;
    shop.delete("PersistentVolumeClaim", "shop/db-1").await;
    shop.delete("Pod", "shop/db-1").await;
    let db = shop.wait_for(KIND, DB, |db| db["status"]["restored"].is_object()).await;
    assert_eq!(json!(shop.gcs.keys()), json!([db["status"]["restored"]["path"]]));
}
