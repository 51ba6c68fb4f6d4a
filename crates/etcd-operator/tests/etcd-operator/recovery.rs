//! The Kubernetes objects come back from a backup. The standard checks do that in other orders, with real members.

use std::time::Duration;

use etcd_operator::api;
use serde_json::{Value, json};
use testkit::{key_of, until};

use crate::{
    backups::{first_attempt, latest, next_attempt, path, store_key, to_gcs},
    pausing::pause,
    support::{DB, KIND, KINDS, Running, Shop, claim_template, resource},
};

const CA: &str = "shop/etcd-db-ca";

/// The objects of `shop/db`, as a restore would create them. The resource is first.
async fn back_up(shop: &Shop) -> Vec<Value> {
    let mut saved = Vec::new();
    for kind in KINDS {
        let objects = shop.list(kind).await.into_iter();
        for mut object in objects.filter(|object| key_of(object).starts_with("shop/") && key_of(object).contains("db"))
        {
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.retain(|field, _| ["namespace", "name", "labels", "annotations"].contains(&field.as_str()));
            json_patch::merge(&mut object, &json!({"status": null}));
            object["kind"] = json!(kind);
            saved.push(object);
        }
    }
    saved
}

/// Removes these objects, and starts another controller.
async fn lose(shop: &Shop, running: Running, saved: &[Value]) -> Running {
    running.link.close().await;
    drop(running);
    for object in saved {
        let (kind, key) = (object["kind"].as_str().unwrap(), key_of(object));
        shop.patch(kind, &key, json!({"metadata": {"finalizers": null}})).await;
        shop.delete(kind, &key).await;
    }
    shop.run().await
}

async fn restore(shop: &Shop, saved: impl IntoIterator<Item = &Value>) -> Vec<Value> {
    let mut restored = Vec::new();
    for object in saved {
        restored.push(shop.apply(object).await);
    }
    restored
}

fn creations(running: &Running) -> Vec<String> {
    let writes = running.link.writes().into_iter();
    writes.filter(|write| write.starts_with("create")).collect()
}

async fn forget_its_past(shop: &Shop) {
    let annotations = json!({api::IDENTITY_ANNOTATION: null});
    shop.patch(KIND, DB, json!({"metadata": {"annotations": annotations}}))
        .await;
}

#[tokio::test]
async fn a_restored_resource_waits_for_its_data_and_takes_back_all_that_was_its_own() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let mut spec = json!({
        "members": 3, "volumeClaimTemplate": claim_template(), "deletionPolicy": "Delete", "defragmentSchedule": "@daily",
    });
    let before = shop.settle(&spec).await;
    shop.wait_for("CronJob", "shop/etcd-db-defragment", |_| true).await;
    // An edit that is refused leaves the last valid spec in effect, after a restore too.
    shop.drop_rules(KIND).await;
    shop.patch(KIND, DB, json!({"spec": {"members": 0}})).await;
    let saved = back_up(&shop).await;
    let running = lose(&shop, running, &saved).await;

    let uid = shop.apply(&saved[0]).await["metadata"]["uid"].take();
    shop.says("Reconciling DataMissing: this resource has had a cluster, and waits for the ConfigMap db-record")
        .await;
    let is_late = |object: &&Value| {
        key_of(object) == CA || (object["kind"] == "PersistentVolumeClaim" && key_of(object) == "shop/db-3")
    };
    let (late, early): (Vec<&Value>, Vec<&Value>) = saved[1..].iter().partition(is_late);
    let mut restored = restore(&shop, early).await;
    let awaited = "Reconciling DataMissing: this resource has had a cluster, and waits for the";
    shop.says(&format!("{awaited} Secret etcd-db-ca, the PersistentVolumeClaim db-3;"))
        .await;
    restored.extend(restore(&shop, late).await);

    shop.says("Stalled InvalidSpec").await;
    for object in restored {
        let is_taken_back = |found: &Value| {
            found["metadata"]["uid"] == object["metadata"]["uid"]
                && found["metadata"]["ownerReferences"][0]["uid"] == uid
        };
        shop.wait_for(object["kind"].as_str().unwrap(), &key_of(&object), is_taken_back)
            .await;
    }
    spec["defragmentSchedule"] = Value::Null;
    let after = shop.settle(&spec).await;
    shop.wait_gone("CronJob", "shop/etcd-db-defragment").await;
    assert_eq!(after["status"]["members"], before["status"]["members"]);
    assert_eq!(creations(&running), [] as [&str; 0]);
}

#[tokio::test]
async fn a_paused_resource_takes_back_its_data_only_after_a_restore() {
    const CLAIM: (&str, &str) = ("PersistentVolumeClaim", "shop/db-1");
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template(), "deletionPolicy": "Delete"}))
        .await;
    pause(&shop, &running).await;
    let released = json!({"metadata": {"ownerReferences": null}});
    let set_aside = shop.patch(CLAIM.0, CLAIM.1, released).await;
    assert!(running.link.settle_writes(Duration::from_secs(1)).await);
    assert_eq!(shop.get(CLAIM.0, CLAIM.1).await, Some(set_aside));

    let saved = back_up(&shop).await;
    let running = lose(&shop, running, &saved).await;
    let restored = restore(&shop, &saved).await;
    let uid = &restored[0]["metadata"]["uid"];
    for object in &restored[1..] {
        let is_taken_back = |found: &Value| found["metadata"]["ownerReferences"][0]["uid"] == *uid;
        shop.wait_for(object["kind"].as_str().unwrap(), &key_of(object), is_taken_back)
            .await;
    }
    assert_eq!(creations(&running), [""; 0]);
}

#[tokio::test]
async fn what_does_not_come_back_is_replaced_only_when_someone_says_so() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let spec = json!({"volumeClaimTemplate": claim_template()});
    let before = shop.settle(&spec).await;
    let saved = back_up(&shop).await;
    let running = lose(&shop, running, &saved).await;
    let is_there = |object: &&Value| key_of(object) != CA && object["kind"] != "Pod";
    restore(&shop, saved.iter().filter(is_there)).await;
    shop.later(11).await;
    shop.says("Stalled DataMissing").await;
    assert_eq!(creations(&running), [] as [&str; 0]);

    forget_its_past(&shop).await;
    let after = shop.says("Ready").await;
    shop.wait_for_event("db", "Warning CAReplaced").await;
    assert_eq!(after["status"]["members"], before["status"]["members"]);
}

#[tokio::test]
async fn objects_without_a_record_come_back_under_any_identity_that_they_share() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let spec = json!({"volumeClaimTemplate": claim_template()});
    let before = shop.settle(&spec).await;
    let mut saved = back_up(&shop).await;
    let _running = lose(&shop, running, &saved).await;
    saved.retain(|object| object["kind"] != KIND && key_of(object) != "shop/db-record");
    for object in &mut saved {
        let is_annotated = object["kind"] == "ConfigMap" || object["kind"] == "PersistentVolumeClaim";
        let annotations = json!({api::IDENTITY_ANNOTATION: is_annotated.then_some("db")});
        json_patch::merge(object, &json!({"metadata": {"annotations": annotations}}));
    }
    restore(&shop, &saved).await;
    assert_eq!(
        shop.settle(&spec).await["status"]["members"],
        before["status"]["members"]
    );
}

#[tokio::test]
async fn neither_a_copy_nor_another_clusters_resource_gets_the_data() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    let mut saved = back_up(&shop).await;
    let running = lose(&shop, running, &saved).await;

    // Its members would call those of the original.
    let mut moved = saved.clone();
    moved.retain(|object| object["kind"] != "Service");
    for object in &mut moved {
        object["metadata"]["namespace"] = json!("staging");
    }
    restore(&shop, moved.iter().rev()).await;
    let refusal = "Stalled NameConflict: the ConfigMap db-1-bootstrap is of a cluster in another namespace";
    shop.wait_for(KIND, "staging/db", |db| testkit::status::state(db).starts_with(refusal))
        .await;

    let mut renamed = saved[0].clone();
    renamed["metadata"]["name"] = json!("twin");
    saved[0]["metadata"]["annotations"][api::IDENTITY_ANNOTATION] = json!("db/another");
    restore(&shop, saved.iter().rev()).await;
    shop.says("Stalled NameConflict: the ConfigMap db-record is of another cluster")
        .await;
    assert!(running.link.writes().iter().all(|write| write.contains("etcdclusters")));

    shop.apply(&renamed).await;
    shop.wait_for(KIND, "shop/twin", |twin| twin["status"]["ready"] == true)
        .await;
}

#[tokio::test]
async fn data_that_was_in_an_empty_dir_comes_from_the_newest_snapshot_or_is_reported_lost() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    first_attempt(&shop, &to_gcs("", 1)).await;
    let saved = back_up(&shop).await;
    let newest = path(&next_attempt(&shop).await);
    until("the one on record to be pruned", async || {
        shop.gcs.keys() == [newest.clone()]
    })
    .await;
    // A copy of the cluster elsewhere has written a later one.
    let (start, _) = newest.split_at(newest.len() - 10);
    let copys = format!("db_9000000000_{}0000000000", start.rsplit('_').next().unwrap());
    let snapshot = shop.etcd.state().snapshot();
    shop.gcs.state().objects.insert(copys, snapshot);

    let _running = lose(&shop, running, &saved).await;
    let mut storeless = saved.clone();
    storeless[0]["spec"]["backup"] = json!({"initialData": {"from": "Empty"}});
    restore(&shop, storeless.iter().rev()).await;
    shop.degraded("QuorumLost").await;
    shop.apply(&saved[0]).await;
    shop.wait_for(KIND, DB, |db| db["status"]["restored"]["path"] == newest)
        .await;
}

#[tokio::test]
async fn a_restored_resource_prunes_its_earlier_backups_unless_the_original_still_writes() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 1);
    spec["volumeClaimTemplate"] = claim_template();
    let earlier = path(&first_attempt(&shop, &spec).await);
    let saved = back_up(&shop).await;
    let _running = lose(&shop, running, &saved).await;
    restore(&shop, saved.iter().rev()).await;
    shop.wait_for(KIND, DB, |db| {
        latest(db)["succeeded"] == true && path(latest(db)) != earlier
    })
    .await;
    let holds = async |keys: &[&String]| {
        until("the others to be pruned", async || {
            shop.gcs.keys().iter().eq(keys.iter().copied())
        })
        .await;
    };
    for _ in 0..2 {
        holds(&[&earlier, &path(&next_attempt(&shop).await)]).await;
    }

    let originals = format!("db_9000000000_{}", earlier.rsplit('_').next().unwrap());
    shop.gcs.state().objects.insert(originals.clone(), Vec::new());
    holds(&[&earlier, &path(&next_attempt(&shop).await), &originals]).await;

    shop.gcs.state().objects.remove(&originals);
    holds(&[&path(&next_attempt(&shop).await)]).await;
}

#[tokio::test]
async fn a_role_that_may_not_annotate_the_resource_costs_only_a_warning() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    running.link.intercept(|request| {
        if request.resource == "etcdclusters" && request.body["metadata"]["annotations"].is_object() {
            testkit::Fault::Refuse(403)
        } else {
            testkit::Fault::None
        }
    });
    shop.apply(&resource(&json!({}))).await;
    shop.says("Ready").await;
    shop.wait_for_event("db", "Warning IdentityNotRecorded").await;
}
