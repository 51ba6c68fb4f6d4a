//! The cluster's own etcd goes back to an earlier state.

use sandbox_pools::Options;
use serde_json::json;
use testkit::{Cluster, Kubelet, key_of};

use crate::support::{CALM, CLAIM, Lab, SANDBOX, bound, claim, is_ready, owner, pool, uid};

#[tokio::test]
async fn the_stock_follows_the_cluster_back_and_a_used_member_gets_no_second_user() {
    let mut lab = Lab::on(Cluster::private().await).await;
    let (link, _controller) = lab.linked(Options::default()).await;
    lab.stock(2).await;
    assert!(link.settle(CALM).await);
    let members: Vec<String> = lab.members().await.iter().map(key_of).collect();
    let saved = lab.save().await;
    let used = bound(&lab.serve(&claim("first", json!({}))).await);
    let spare = members.iter().find(|member| **member != used).unwrap();
    lab.apply(&pool(0, json!({}))).await;
    lab.wait_gone(SANDBOX, spare).await;

    lab.cluster.rewind(&saved).await;
    lab.kubelet = Some(Kubelet::start(&lab));
    lab.wait_gone(SANDBOX, &used).await;
    lab.wait_for_event(
        pool(0, json!({}))["metadata"]["name"].as_str().unwrap(),
        "Warning MemberWasUsed",
    )
    .await;
    lab.apply(&claim("second", json!({}))).await;
    let second = lab.wait_for(CLAIM, "lab/second", is_ready).await;
    assert_eq!(bound(&second), *spare);
    assert_eq!(owner(&lab.get(SANDBOX, spare).await.unwrap())["uid"], uid(&second));
    lab.filled(2).await;
}
