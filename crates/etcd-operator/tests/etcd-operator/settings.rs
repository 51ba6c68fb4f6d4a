//! What members' Pods and claims are given.

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::support::{DB, KIND, Shop, claim_template, is_settled, resource};

const CLAIM: &str = "PersistentVolumeClaim";

#[tokio::test]
async fn settings_reach_the_pods_unless_the_api_server_would_refuse_them() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    let pod = async || shop.get("Pod", "shop/db-1").await.unwrap()["spec"].take();
    assert_eq!(
        pod().await["containers"][0]["resources"]["requests"],
        json!({"cpu": "100m", "memory": "256Mi"})
    );

    let settings = json!({
        "priorityClassName": "important", "nodeSelector": {"disk": "ssd"}, "imagePullSecrets": [{"name": "mirror"}],
    });
    let edit = json!({"template": {"spec": settings}, "imageRepository": "mirror.example/etcd", "etcd": {"quotaBackendBytes": "64Mi"}});
    shop.patch(KIND, DB, json!({"spec": edit})).await;
    assert!(shop.degraded("ChildRefused").await.contains("important"));
    shop.full_pass(&running).await;
    assert!(running.link.writes().iter().all(|write| !write.starts_with("delete")));

    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "important"}, "value": 9});
    shop.apply(&class).await;
    shop.says("Ready").await;
    let pod = pod().await;
    for (field, value) in settings.as_object().unwrap() {
        assert_eq!(pod[field], *value);
    }
    let etcd = &pod["containers"][0];
    assert!(etcd["image"] == "mirror.example/etcd:v3.5.33" && etcd["args"].to_string().contains("=67108864"));
}

#[tokio::test]
async fn a_fraction_of_a_cpu_reaches_the_pod_and_a_wrong_amount_is_named() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    shop.settle(&json!({"resources": {"limits": {"cpu": 0.5}}})).await;
    let pod = shop.get("Pod", "shop/db-1").await.unwrap();
    assert_eq!(pod["spec"]["containers"][0]["resources"]["limits"]["cpu"], "500m");

    for (limits, start) in [
        (json!({"cpu": true}), r#"spec.resources.limits.cpu: "true" is not"#),
        (
            json!({"memory": "1GB"}),
            r#"spec.resources.limits.memory: "1GB" is not"#,
        ),
    ] {
        shop.apply_unchecked(&resource(&json!({"resources": {"limits": limits}})))
            .await;
        shop.says(&format!("Stalled InvalidSpec: {start}")).await;
    }
}

#[tokio::test]
async fn a_cluster_is_scaled_through_its_subresource_and_stays_ready() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({})).await;
    let before = running.link.requests().len();
    let clusters = kube::Api::<etcd_operator::EtcdCluster>::namespaced(shop.client(), "shop");
    let three = Patch::Merge(json!({"spec": {"replicas": 3}}));
    clusters
        .patch_scale("db", &PatchParams::default(), &three)
        .await
        .unwrap();
    shop.wait_for(KIND, DB, is_settled).await;
    assert_eq!(clusters.get_scale("db").await.unwrap().status.unwrap().replicas, 3);
    assert!(
        running.link.requests()[before..]
            .iter()
            .all(|it| it.body["status"]["ready"] != false)
    );
}

async fn ask_for_more_room(shop: &Shop, expands: bool) {
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"},
        "provisioner": "example.test/disk", "allowVolumeExpansion": expands,
    });
    shop.apply(&class).await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    shop.patch_status(
        CLAIM,
        "shop/db-1",
        json!({"phase": "Bound", "capacity": {"storage": "1Gi"}}),
    )
    .await;
    let larger = json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}});
    shop.patch(KIND, DB, json!({"spec": {"volumeClaimTemplate": larger}}))
        .await;
}

fn is_large(claim: &Value) -> bool {
    claim["spec"]["resources"]["requests"]["storage"] == "2Gi"
}

#[tokio::test]
async fn a_claim_grows_with_the_template() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    ask_for_more_room(&shop, true).await;
    shop.wait_for(CLAIM, "shop/db-1", is_large).await;
    shop.says("Reconciling").await;
    shop.patch_status(CLAIM, "shop/db-1", json!({"capacity": {"storage": "2Gi"}}))
        .await;
    shop.says("Ready").await;
    assert!(running.link.writes().iter().all(|write| !write.starts_with("delete")));
}

#[tokio::test]
async fn where_it_cannot_its_member_is_replaced_behind_a_temporary_one() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    ask_for_more_room(&shop, false).await;
    shop.wait_for_event("db", "Normal CannotExpand").await;
    shop.wait_for(CLAIM, "shop/db-2", is_large).await;
    shop.wait_for(CLAIM, "shop/db-1", |claim| {
        claim["metadata"]["deletionTimestamp"].is_string()
    })
    .await;
    shop.patch(CLAIM, "shop/db-1", json!({"metadata": {"finalizers": null}}))
        .await;
    shop.wait_for(CLAIM, "shop/db-1", is_large).await;
}
