//! What someone gains who may write only EtcdClusters, and only in `shop`.

use etcd_operator::api;
use k8s_openapi::api::core::v1::Pod;
use kube::api::PostParams;
use serde_json::{Value, json};
use testkit::{Api, Link, run};

use crate::{
    backups::{latest, next_attempt, store_key, to_gcs},
    support::{BINARY, DB, KIND, Shop, claim_template, condition, is_settled, resource},
};

async fn apply_as_tenant(shop: &Shop, spec: &Value) {
    let account = shop
        .account_with("shop/tenant", &["etcd.f110.dev etcdclusters get,create,patch locally"])
        .await;
    Api::from_kubeconfig(&account.kubeconfig)
        .await
        .apply(&resource(spec))
        .await;
}

async fn allow(shop: &Shop, kind: &str, key: &str, namespaces: &str) {
    shop.patch(
        kind,
        key,
        json!({"metadata": {"annotations": {api::ALLOW_FROM_ANNOTATION: namespaces}}}),
    )
    .await;
    shop.touch().await;
}

async fn restrict(shop: &Shop) {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    shop.patch("Namespace", "shop", json!({"metadata": {"labels": labels}}))
        .await;
}

#[tokio::test]
async fn a_secret_or_service_in_another_namespace_is_used_only_while_it_allows_that() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let metadata = json!({"namespace": "vault", "name": "key"});
    let entries = json!({"json": shop.gcs.key.to_string(), "word": "hunter2"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": entries}))
        .await;
    let ports = json!({"ports": [{"port": 9000}]});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": ports}))
        .await;
    let mut spec = to_gcs("", 0);
    spec["backup"]["storage"]["gcs"]["credentialSelector"]["namespace"] = json!("vault");
    spec["backup"]["initialData"] = Value::Null;
    apply_as_tenant(&shop, &spec).await;
    let remedy = "vault/key has to exist, with the annotation proxy.f110.dev/allow-from-namespaces=shop";
    assert!(shop.degraded("BackupsUnknown").await.contains(remedy));
    allow(&shop, "Secret", "vault/key", "workshop").await;
    shop.full_pass(&running).await;
    assert_eq!(
        (shop.get("Pod", "shop/db-1").await, shop.gcs.state().requests),
        (None, 0)
    );

    allow(&shop, "Secret", "vault/key", "media, shop").await;
    shop.wait_for(KIND, DB, |db| is_settled(db) && latest(db)["succeeded"] == true)
        .await;
    allow(&shop, "Secret", "vault/key", "").await;
    assert!(shop.degraded("ReferenceNotAllowed").await.contains(remedy));
    shop.says("Reconciling ReferenceNotAllowed").await;
    let asked = shop.gcs.state().requests;
    shop.later(120).await;
    shop.delete("Pod", "shop/db-1").await;
    assert!(shop.degraded("QuorumLost").await.contains(remedy));
    let db = shop.get(KIND, DB).await.unwrap();
    assert_eq!(
        (&condition(&db, "BackupHealthy")["reason"], shop.gcs.state().requests),
        (&json!("ReferenceNotAllowed"), asked)
    );
    allow(&shop, "Secret", "vault/key", "*").await;
    shop.wait_for("Pod", "shop/db-1", |pod| pod["spec"]["initContainers"].is_array())
        .await;

    drop(running);
    allow(&shop, "Secret", "vault/key", "").await;
    let keys = json!({"namespace": "vault", "name": "key", "accessKeyIDKey": "word", "secretAccessKeyKey": "word"});
    spec["backup"]["storage"] = json!({"minio": {"credentialSelector": keys, "serviceSelector": metadata}});
    apply_as_tenant(&shop, &spec).await;
    let link = Link::to(&shop.account.client).await;
    let (code, plan) = run(link.command(BINARY, "system").args(["plan", "--dev"])).await;
    assert!(
        code != 0
            && ["Secret", "Service"]
                .iter()
                .all(|kind| plan.contains(&format!("{kind} {remedy}"))),
        "{plan}"
    );
}

#[tokio::test]
async fn members_and_their_helpers_are_let_into_a_restricted_namespace() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    store_key(&shop, &shop.gcs.key.to_string()).await;
    restrict(&shop).await;
    let mut spec = to_gcs("", 0);
    spec["defragmentSchedule"] = json!("@daily");
    apply_as_tenant(&shop, &spec).await;
    shop.wait_for(KIND, DB, |db| is_settled(db) && latest(db)["succeeded"] == true)
        .await;

    let cron_job = shop.wait_for("CronJob", "shop/etcd-db-defragment", |_| true).await;
    let mut pod =
        json!({"metadata": {"name": "job"}, "spec": cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]});
    pod["spec"]["serviceAccountName"] = json!("db-etcd");
    let pods = kube::Api::<Pod>::namespaced(shop.client(), "shop");
    let dry_run = PostParams {
        dry_run: true,
        ..PostParams::default()
    };
    let is_let_in = async |pod: &Value| {
        pods.create(&dry_run, &serde_json::from_value(pod.clone()).unwrap())
            .await
            .is_ok()
    };
    assert!(is_let_in(&pod).await);
    pod["spec"]["securityContext"] = Value::Null;
    assert!(!is_let_in(&pod).await);

    assert_eq!(next_attempt(&shop).await["succeeded"], true);
    shop.delete("Pod", "shop/db-1").await;
    shop.wait_for("Pod", "shop/db-1", |pod| pod["spec"]["initContainers"].is_array())
        .await;
}

#[tokio::test]
async fn data_that_root_wrote_gets_a_pod_of_roots_unless_the_namespace_refuses_one() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    // Without a class, no new claim gets a volume.
    shop.patch(
        KIND,
        DB,
        json!({"spec": {"volumeClaimTemplate": {"spec": {"storageClassName": null}}}}),
    )
    .await;
    shop.patch(
        "PersistentVolumeClaim",
        "shop/db-1",
        json!({"metadata": {"annotations": {api::USER_ANNOTATION: null}}}),
    )
    .await;
    shop.delete("Pod", "shop/db-1").await;
    shop.wait_for("Pod", "shop/db-1", |pod| {
        pod["spec"]["securityContext"]["runAsUser"].is_null()
    })
    .await;
    shop.wait_for("Pod", "shop/db-2", |pod| {
        pod["spec"]["securityContext"]["runAsNonRoot"] == true
    })
    .await;
    shop.later(1).await;
    assert!(
        shop.degraded("NoStorageClass")
            .await
            .contains("stay on their claims as root")
    );

    restrict(&shop).await;
    shop.delete("Pod", "shop/db-1").await;
    shop.wait_for("Pod", "shop/db-1", |pod| {
        pod["spec"]["securityContext"]["runAsNonRoot"] == true
    })
    .await;
}

#[tokio::test]
async fn another_account_is_given_no_role() {
    let shop = Shop::open().await;
    let metadata = json!({"namespace": "shop", "name": "db-etcd"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))
        .await;
    let _running = shop.run().await;
    apply_as_tenant(&shop, &json!({})).await;
    shop.degraded("NameConflict").await;
    assert_eq!(shop.get("RoleBinding", "shop/db-etcd").await, None);
}
