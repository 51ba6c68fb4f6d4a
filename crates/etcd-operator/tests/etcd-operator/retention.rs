//! What outlasts the resource, under the real garbage collector.

use etcd_operator::api;
use serde_json::{Value, json};
use testkit::{Cluster, key_of, until};

use crate::support::{DB, KIND, Shop, claim_template, condition, is_settled, resource};

pub(crate) const LASTING: [(&str, &str); 4] = [
    ("PersistentVolumeClaim", "shop/db-1"),
    ("ConfigMap", "shop/db-1-bootstrap"),
    ("ConfigMap", "shop/db-record"),
    ("Secret", "shop/etcd-db-ca"),
];

async fn lasting(shop: &Shop) -> Vec<Value> {
    let mut found = Vec::new();
    for (kind, key) in LASTING {
        let metadata = shop.get(kind, key).await.map(|mut object| object["metadata"].take());
        found.extend(metadata.filter(|metadata| metadata["deletionTimestamp"].is_null()));
    }
    found
}

async fn uids(shop: &Shop) -> Vec<Value> {
    lasting(shop)
        .await
        .into_iter()
        .map(|mut metadata| metadata["uid"].take())
        .collect()
}

async fn delete(shop: &Shop) {
    shop.delete(KIND, DB).await;
    for (kind, key) in [
        ("Pod", "shop/db-1"),
        ("Service", "shop/db-client"),
        ("Secret", "shop/etcd-db-server-cert"),
    ] {
        shop.wait_gone(kind, key).await;
    }
}

#[tokio::test]
async fn a_deleted_cluster_comes_back_as_it_was_unless_its_policy_deletes_it() {
    let shop = Shop::on(Cluster::with_guarded_owner_references().await).await;
    let _collector = shop.garbage_collector();
    let running = shop.run().await;
    let mut spec = json!({"volumeClaimTemplate": claim_template(), "deletionPolicy": "Delete"});
    let first = shop.settle(&spec).await;
    let before = uids(&shop).await;
    let are_owned = async |is_owned: bool| {
        lasting(&shop)
            .await
            .iter()
            .all(|metadata| metadata["ownerReferences"].is_array() == is_owned)
    };
    assert!(are_owned(true).await);
    spec["deletionPolicy"] = Value::Null;
    shop.settle(&spec).await;
    until("the owners to go", async || are_owned(false).await).await;

    drop(running);
    delete(&shop).await;
    let _running = shop.run().await;
    (spec["version"], spec["members"]) = (Value::Null, json!(3));
    let second = shop.settle(&spec).await;
    assert_eq!((uids(&shop).await, before.len()), (before, 4));
    assert_eq!(
        second["status"]["members"][0]["id"],
        first["status"]["members"][0]["id"]
    );
    assert_eq!(
        shop.get("Pod", "shop/db-3").await.unwrap()["metadata"]["labels"][api::VERSION_LABEL],
        "v3.5.33"
    );
    assert_eq!(second["status"]["restored"], Value::Null);

    spec["deletionPolicy"] = json!("Delete");
    shop.settle(&spec).await;
    until("the owners to be back", async || are_owned(true).await).await;
    delete(&shop).await;
    until("all to be collected", async || lasting(&shop).await.is_empty()).await;
}

#[tokio::test]
async fn a_cluster_of_which_no_data_is_left_starts_over_and_says_so() {
    let shop = Shop::open().await;
    let _collector = shop.garbage_collector();
    let _running = shop.run().await;
    let first = shop.settle(&json!({"members": 2})).await;
    delete(&shop).await;
    let second = shop.settle(&json!({"version": null})).await;
    assert_ne!(
        second["status"]["members"][0]["id"],
        first["status"]["members"][0]["id"]
    );
    assert_eq!(
        shop.get("Pod", "shop/db-1").await.unwrap()["metadata"]["labels"][api::VERSION_LABEL],
        api::DEFAULT_VERSION
    );
    assert_eq!(shop.get("ConfigMap", "shop/db-2-bootstrap").await, None);
    shop.wait_for_event("db", "Warning StartingOver").await;
}

#[tokio::test]
async fn another_clusters_retained_claim_is_not_taken() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let spec = json!({"volumeClaimTemplate": claim_template()});
    shop.settle(&spec).await;
    let mut claim = shop.get("PersistentVolumeClaim", "shop/db-1").await.unwrap();
    let mut annotations = claim["metadata"]["annotations"].take();
    annotations[api::IDENTITY_ANNOTATION] = json!("another");
    claim["metadata"] =
        json!({"namespace": "shop", "name": "db-2", "labels": claim["metadata"]["labels"], "annotations": annotations});
    let claim = shop.apply(&claim).await;
    shop.patch(KIND, DB, json!({"spec": {"members": 2, "deletionPolicy": "Delete"}}))
        .await;
    assert!(
        shop.degraded("NameConflict")
            .await
            .contains("PersistentVolumeClaim that member db-2 needs")
    );
    shop.full_pass(&running).await;
    assert_eq!(shop.get("PersistentVolumeClaim", &key_of(&claim)).await, Some(claim));
}

#[tokio::test]
async fn a_record_that_is_lost_damaged_or_in_the_way_stops_nothing() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template(), "version": null}))
        .await;
    let pod = shop.get("Pod", "shop/db-1").await.unwrap();
    let has_version = |map: &Value| map["data"]["record.json"].as_str().unwrap().contains("v3.5.33");
    shop.patch("ConfigMap", "shop/db-record", json!({"data": {"record.json": "{"}}))
        .await;
    shop.wait_for("ConfigMap", "shop/db-record", has_version).await;
    shop.wait_for_event("db", "Warning RecordUnreadable").await;
    shop.delete("ConfigMap", "shop/db-record").await;
    shop.wait_for("ConfigMap", "shop/db-record", has_version).await;

    let unmarked = json!({"metadata": {"annotations": null}, "data": {"record.json": "mine"}});
    let foreign = shop.patch("ConfigMap", "shop/db-record", unmarked).await;
    shop.apply(&resource(
        &json!({"volumeClaimTemplate": claim_template(), "version": null, "members": 3}),
    ))
    .await;
    let db = shop.wait_for(KIND, DB, is_settled).await;
    assert_eq!(condition(&db, "Degraded")["reason"], "NameConflict");
    shop.full_pass(&running).await;
    assert_eq!(shop.get("ConfigMap", "shop/db-record").await, Some(foreign));
    assert_eq!(
        shop.get("Pod", "shop/db-1").await.unwrap()["metadata"]["uid"],
        pod["metadata"]["uid"]
    );
}

#[tokio::test]
async fn a_ready_member_that_the_operator_has_never_reached_may_have_clients() {
    let shop = Shop::open().await;
    let mut options = shop.options();
    options.dialer = None;
    let running = shop.run_with(options).await;
    shop.apply(&resource(&json!({"volumeClaimTemplate": claim_template()})))
        .await;
    shop.wait_for("Pod", "shop/db-1", |pod| pod["status"]["phase"] == "Running")
        .await;
    let before = uids(&shop).await;

    shop.patch(
        KIND,
        DB,
        json!({"spec": {"volumeClaimTemplate": null, "emptyDir": true, "version": ""}}),
    )
    .await;
    shop.wait_for(KIND, DB, |db| {
        db["status"]["observedGeneration"] == db["metadata"]["generation"]
    })
    .await;
    shop.full_pass(&running).await;
    assert_eq!(uids(&shop).await, before);
    let record = shop.get("ConfigMap", "shop/db-record").await.unwrap()["data"]["record.json"].take();
    let record: Value = record.as_str().unwrap().parse().unwrap();
    assert_eq!(
        (&record["hasServed"], &record["version"]),
        (&json!(true), &json!("v3.5.33"))
    );
}
