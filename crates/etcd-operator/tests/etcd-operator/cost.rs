//! The requests that a cluster costs, and the reads that stay because they guard something.

use std::time::Duration;

use etcd_operator::api;
use kube_utils::pki::{Identity, Subject};
use serde_json::{Value, json};
use testkit::{Cluster, Fault, Link, Replica, Watches, until};

use crate::support::{BINARY, Running, Shop, chart, claim_template, reads, resource};

const NONE: [&str; 0] = [];
const CA: &str = "shop/etcd-db-ca";

/// The requests up to the first Pod, which no kubelet starts.
async fn found(spec: &Value) -> Link {
    let cluster = Cluster::start().await;
    let account = chart().grant_access(&cluster).await;
    let replica = Replica::start(&account, |link| {
        let mut command = link.command(BINARY, "system");
        command.arg("--leader-elect=false");
        command
    })
    .await;
    cluster.apply(&resource(spec)).await;
    cluster.wait_for("Pod", "shop/db-1", |_| true).await;
    assert!(replica.link.settle(Duration::from_secs(2)).await);
    replica.link
}

async fn reads_at_rest(shop: &Shop, running: &Running) -> Vec<String> {
    shop.full_pass(running).await;
    let before = reads(&running.link).len();
    shop.later(60).await;
    shop.full_pass(running).await;
    reads(&running.link).split_off(before)
}

#[tokio::test]
async fn a_new_cluster_takes_three_reads_and_one_write_of_each_kind() {
    let link = found(&json!({"members": 3})).await;
    assert_eq!(
        reads(&link),
        [
            "get configmaps shop/db-record",
            "get secrets shop/etcd-db-ca",
            "get configmaps shop/db-1-bootstrap",
        ]
    );
    assert_eq!(
        link.writes(),
        [
            "create secrets shop/etcd-db-ca",
            "create secrets shop/etcd-db-server-cert",
            "create secrets shop/etcd-db-client-cert",
            "create services shop/db-discovery",
            "create services shop/db-client",
            "create serviceaccounts shop/db-etcd",
            "create roles shop/db-etcd",
            "create rolebindings shop/db-etcd",
            "create configmaps shop/db-record",
            "patch etcdclusters shop/db",
            "create poddisruptionbudgets shop/db-etcd",
            "patch etcdclusters/status shop/db",
            "create pods shop/db-1",
            "patch pods shop/db-1",
            "patch configmaps shop/db-record",
        ]
    );
}

#[tokio::test]
async fn a_pod_on_a_claim_is_still_decided_on_live_reads() {
    let link = found(&json!({"members": 3, "volumeClaimTemplate": claim_template()})).await;
    let reads = reads(&link);
    assert!(reads.contains(&"get persistentvolumeclaims shop/db-1".to_owned()));
    let writes = link.writes();
    assert_eq!((reads.len(), writes.len()), (11, 16), "{reads:#?} {writes:#?}");
}

#[tokio::test]
async fn a_cluster_at_rest_takes_no_reads_and_the_watch_tells_of_its_secrets() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.etcd.state().authentication = Some(1);
    shop.settle(&json!({"members": 3, "volumeClaimTemplate": claim_template(), "defragmentSchedule": "@daily"}))
        .await;
    assert_eq!(reads_at_rest(&shop, &running).await, NONE);

    let requests = running.link.requests();
    let mut lists = requests
        .iter()
        .filter(|it| it.resource == "secrets" && it.key.is_empty());
    assert!(lists.clone().count() > 0 && lists.all(|it| it.query.contains("labelSelector=etcdcluster")));
    for name in ["server", "client", "root"] {
        let key = format!("shop/etcd-db-{name}-cert");
        shop.delete("Secret", &key).await;
        shop.wait_for("Secret", &key, |_| true).await;
    }
}

#[tokio::test]
async fn an_authority_that_someone_has_brought_is_read_until_they_label_it() {
    let shop = Shop::open().await;
    let own = Identity::authority(&Subject::named("company"), shop.clock.now()).unwrap();
    let files = json!({"ca.crt": own.certificate().pem(), "ca.key": own.key_pem()});
    let metadata = json!({"namespace": "shop", "name": "etcd-db-ca"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": files}))
        .await;
    let running = shop.run().await;
    shop.settle(&json!({"deletionPolicy": "Delete"})).await;
    assert!(
        reads_at_rest(&shop, &running)
            .await
            .contains(&format!("get secrets {CA}"))
    );

    let label = json!({"metadata": {"labels": {api::NAME_LABEL: "db"}}});
    let labelled = shop.patch("Secret", CA, label).await;
    until("the reads to end", async || {
        reads_at_rest(&shop, &running).await.is_empty()
    })
    .await;
    assert_eq!(shop.get("Secret", CA).await.unwrap(), labelled);
}

#[tokio::test]
async fn a_role_that_may_not_list_secrets_reads_them_in_each_pass() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    running
        .link
        .intercept(|request| match (request.verb, &*request.resource) {
            ("list" | "watch", "secrets") => Fault::Refuse(403),
            _ => Fault::None,
        });
    shop.settle(&json!({})).await;
    shop.delete("Secret", CA).await;
    shop.touch().await;
    shop.says("Reconciling CAMissing").await;
}

#[tokio::test]
async fn no_step_goes_by_a_watch_that_has_missed_the_loss_of_the_authority() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    assert_eq!(reads_at_rest(&shop, &running).await, NONE);
    let lagging = Watches::Lagging("secrets".to_owned(), Duration::from_hours(1));
    running.link.watches(lagging);
    shop.delete("Secret", CA).await;
    shop.delete("Pod", "shop/db-1").await;
    shop.degraded("CAMissing").await;
    shop.full_pass(&running).await;
    assert_eq!(shop.get("Pod", "shop/db-1").await, None);
}

#[tokio::test]
async fn a_refusal_that_hides_someone_elses_account_does_not_get_it_a_role() {
    let shop = Shop::open().await;
    let metadata = json!({"namespace": "shop", "name": "db-etcd"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}))
        .await;
    let running = shop.run().await;
    running
        .link
        .intercept(|request| match (request.verb, &*request.resource) {
            ("create", "serviceaccounts") => Fault::Refuse(403),
            _ => Fault::None,
        });
    shop.apply(&resource(&json!({}))).await;
    shop.degraded("NameConflict").await;
    let writes = running.link.writes();
    assert!(!writes.iter().any(|it| it.contains("rolebindings")), "{writes:?}");
}

#[tokio::test]
async fn a_first_pod_is_not_started_on_someone_elses_config_map() {
    let shop = Shop::open().await;
    let metadata = json!({"namespace": "shop", "name": "db-1-bootstrap"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
        .await;
    let running = shop.run().await;
    shop.apply(&resource(&json!({}))).await;
    shop.degraded("NameConflict").await;
    shop.full_pass(&running).await;
    assert_eq!(shop.get("Pod", "shop/db-1").await, None);
}
