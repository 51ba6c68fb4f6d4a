//! What a spec means where it is silent, and what goes on when it is refused.

use serde_json::{Value, json};
use testkit::Fault;

use crate::{
    backups::{first_attempt, next_attempt, store_key, to_gcs},
    support::{DB, KIND, Shop, claim_template, condition, is_settled, resource},
};

#[tokio::test]
async fn a_minimal_cluster_gets_claims_or_says_how_it_could() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    let mut minimal = resource(&json!({}));
    minimal["spec"] = json!({"members": 1});
    shop.apply(&minimal).await;
    shop.wait_for("Pod", "shop/db-1", |pod| {
        pod["spec"]["volumes"][2]["persistentVolumeClaim"].is_object()
    })
    .await;
    shop.later(1).await;
    shop.says("Reconciling NoStorageClass").await;
    let message = shop.degraded("NoStorageClass").await;
    assert!(
        ["default StorageClass", "volumeClaimTemplate", "spec.emptyDir"]
            .iter()
            .all(|way| message.contains(way))
    );
    assert_eq!(shop.get("PodDisruptionBudget", "shop/db-etcd").await, None);

    // As the API server's own controller does once there is a default.
    shop.patch(
        "PersistentVolumeClaim",
        "shop/db-1",
        json!({"spec": {"storageClassName": "standard"}}),
    )
    .await;
    let db = shop.wait_for(KIND, DB, is_settled).await;
    assert_eq!(
        (&db["spec"], &condition(&db, "Degraded")["status"]),
        (&minimal["spec"], &json!("False"))
    );
}

#[tokio::test]
async fn members_on_empty_dirs_are_guarded_and_backed_up_for_as_long_as_no_claim_is_to_be_had() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 0);
    spec["members"] = json!(2);
    first_attempt(&shop, &spec).await;
    let budget = async || shop.get("PodDisruptionBudget", "shop/db-etcd").await.unwrap()["spec"]["minAvailable"].take();
    assert_eq!(budget().await, 2);

    running.link.intercept(|request| {
        if request.verb == "create" && request.resource == "persistentvolumeclaims" {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    shop.patch(KIND, DB, json!({"spec": {"emptyDir": null}})).await;
    assert!(
        shop.degraded("MemberJoinFailed")
            .await
            .starts_with("the claim db-3 is refused")
    );
    assert_eq!(next_attempt(&shop).await["succeeded"], true);

    running.link.intercept(|_| Fault::None);
    shop.touch().await;
    shop.wait_for("Pod", "shop/db-3", |_| true).await;
    assert_eq!(next_attempt(&shop).await["succeeded"], true);
    assert!(shop.degraded("NoStorageClass").await.contains("stay as they are"));
    let status = shop.get(KIND, DB).await.unwrap()["status"].take();
    assert_eq!(
        (&status["ready"], &status["phase"], budget().await),
        (&json!(true), &json!("Running"), json!(2))
    );
    assert!(running.link.writes().iter().all(|write| !write.starts_with("delete")));
}

#[tokio::test]
async fn under_a_refused_spec_repairs_and_backups_go_on_and_ready_is_true_to_etcd() {
    assert_goes_on(true, "the last valid spec stays in effect").await;
}

/// Without a record, as after an upgrade, no valid spec is known.
#[tokio::test]
async fn the_same_holds_without_a_record() {
    assert_goes_on(false, "repairs and backups go on").await;
}

async fn assert_goes_on(has_record: bool, ending: &str) {
    let shop = Shop::open().await;
    shop.drop_rules(KIND).await;
    let running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    let mut spec = to_gcs("", 0);
    spec["volumeClaimTemplate"] = claim_template();
    first_attempt(&shop, &spec).await;
    drop(running);
    shop.patch(KIND, DB, json!({"spec": {"version": "3.5.34"}})).await;
    if !has_record {
        shop.delete("ConfigMap", "shop/db-record").await;
    }
    shop.delete("Pod", "shop/db-1").await;

    let _running = shop.run().await;
    assert!(shop.degraded("InvalidSpec").await.ends_with(ending));
    let pod = shop
        .wait_for("Pod", "shop/db-1", |pod| pod["status"]["phase"] == "Running")
        .await;
    assert_eq!(
        pod["spec"]["containers"][0]["image"],
        "gcr.io/etcd-development/etcd:v3.5.33"
    );
    assert_eq!(next_attempt(&shop).await["succeeded"], true);
    shop.wait_for(KIND, DB, |db| db["status"]["ready"] == true).await;
    shop.etcd.state().is_leaderless = true;
    shop.touch().await;
    let db = shop.wait_for(KIND, DB, |db| db["status"]["ready"] == false).await;
    assert_eq!(
        (&condition(&db, "Available")["status"], &db["status"]["restored"]),
        (&json!("False"), &Value::Null)
    );
}
