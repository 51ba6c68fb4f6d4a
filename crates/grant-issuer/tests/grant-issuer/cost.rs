//! The requests that grants cost, and what saving them must not lose.

use std::{collections::BTreeMap, time::Duration};

use serde_json::json;
use testkit::{Cluster, Kubelet, Watches, status::state, until};

use crate::support::{GRANT, Replica, Shop, allow_agents, chart, grant, is_ready};

const CALM: Duration = Duration::from_millis(700);

/// By verb and resource, the requests about single objects in `shop`, from the one at `start` on.
fn counts(replica: &Replica, start: usize) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for request in &replica.link.requests()[start..] {
        if request.key.starts_with("shop/") && request.resource != "events" {
            *counts
                .entry(format!("{} {}", request.verb, request.resource))
                .or_default() += 1;
        }
    }
    counts
}

/// A controller, and no kubelet to start its Pods.
async fn without_kubelet() -> (Cluster, Replica) {
    let cluster = Cluster::start().await;
    allow_agents(&cluster, "shop").await;
    let replica = Replica::start(&chart().grant_access(&cluster).await, &[]).await;
    (cluster, replica)
}

#[tokio::test]
async fn a_new_grant_costs_one_read_and_three_writes_and_a_new_token_three_writes() {
    const GRANTS: usize = 20;
    let shop = Shop::open().await;
    for number in 0..GRANTS {
        shop.apply(&grant(&format!("app-{number}"), json!({}))).await;
    }
    let replica = shop.replica(&[]).await;
    until("every grant", async || shop.list(GRANT).await.iter().all(is_ready)).await;
    replica.link.settle(CALM).await;
    assert_eq!(
        json!(counts(&replica, 0)),
        json!({"get pods": GRANTS, "create secrets": GRANTS, "create pods": GRANTS, "patch capacitygrants/status": GRANTS})
    );

    let start = replica.link.requests().len();
    shop.apply(&grant("app-0", json!({"lease": "1h"}))).await;
    shop.wait_for(GRANT, "shop/app-0", |grant| grant["status"]["observedGeneration"] == 2)
        .await;
    replica.link.settle(CALM).await;
    assert_eq!(
        json!(counts(&replica, start)),
        json!({"patch secrets": 1, "patch pods": 1, "patch capacitygrants/status": 1})
    );
}

#[tokio::test]
async fn a_pod_that_is_slow_to_start_gets_its_status_all_the_same() {
    let (cluster, _replica) = without_kubelet().await;
    cluster.apply(&grant("web", json!({}))).await;
    let is_waiting = |grant: &_| state(grant).starts_with("Reconciling AgentNotReady");
    let waiting = cluster.wait_for(GRANT, "shop/web", is_waiting).await;
    assert!(waiting["status"]["expiresAt"].is_string());
    let _kubelet = Kubelet::start(&cluster);
    cluster.wait_for(GRANT, "shop/web", is_ready).await;
}

#[tokio::test]
async fn a_grant_that_is_deleted_before_its_first_status_gets_no_new_token() {
    let (cluster, replica) = without_kubelet().await;
    cluster.apply(&grant("web", json!({}))).await;
    cluster.wait_for("Pod", "shop/web-grant", |_| true).await;
    replica
        .link
        .watches(Watches::Lagging("capacitygrants".into(), testkit::PATIENCE));
    cluster.delete(GRANT, "shop/web").await;
    cluster.delete("Secret", "shop/web-grant").await;
    until("a live read", async || {
        counts(&replica, 0).contains_key("get capacitygrants")
    })
    .await;
    replica.link.settle_writes(CALM).await;
    assert_eq!(counts(&replica, 0)["create secrets"], 1);
}

#[tokio::test]
async fn a_secret_that_no_watch_shows_is_found_by_the_create_and_left_alone() {
    let shop = Shop::open().await;
    let metadata = json!({"namespace": "shop", "name": "web-grant"});
    let theirs = shop
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}))
        .await;
    let _replica = shop.replica(&[]).await;
    shop.apply(&grant("web", json!({}))).await;
    shop.message("web", "secret web-grant exists and is not owned").await;
    assert_eq!(
        (shop.get("Secret", "shop/web-grant").await, shop.pod("web").await),
        (Some(theirs), None)
    );
}

#[tokio::test]
async fn a_settled_grant_gets_its_status_back() {
    let shop = Shop::open().await;
    let replica = shop.replica(&[]).await;
    shop.serve("web", json!({})).await;
    replica.link.settle(CALM).await;
    shop.patch_status(GRANT, "shop/web", json!({"ready": false})).await;
    shop.ready("web").await;
}
