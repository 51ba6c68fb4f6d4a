//! No block is given twice after the cluster's own etcd has gone back. There is no election.

use testkit::{Fault, Request, until};

use crate::support::{CALM, NO_PROXY, Net, check_apart, join, labels, node, site};

const ALONE: &str = "--leader-elect=false";
/// Four blocks.
const PODS: &str = "100.64.0.0/22";

async fn assert_apart(net: &Net) {
    check_apart(net.list("Node").await.iter()).unwrap();
}

async fn blocks_stay_apart(mut net: Net, flag: &str) {
    let replica = net.leader(&[ALONE, flag]).await;
    assert_eq!(net.serve("returns", "10.1.0.1").await, "100.64.0.0/24");
    // In the copy, one Node waits for its patch and another for room.
    replica.link.intercept(|request| {
        if request.key == "unset" {
            Fault::Refuse(504)
        } else {
            Fault::None
        }
    });
    join(&net, node("unset", "10.1.0.2")).await;
    until("a patch", async || {
        replica.link.writes().contains(&"patch nodes unset".to_owned())
    })
    .await;
    for name in ["third", "fourth"] {
        net.serve(name, "10.1.0.3").await;
    }
    join(&net, node("heir", "10.1.0.4")).await;
    net.wait_for_event("heir", "Warning CIDRExhausted").await;
    let saved = net.save().await;

    replica.link.intercept(|_| Fault::None);
    assert_eq!(net.blocks("unset").await, "100.64.1.0/24");
    net.delete("Node", "returns").await;
    assert_eq!(net.blocks("heir").await, "100.64.0.0/24");
    net.delete("Node", "third").await;
    assert_eq!(net.serve("lost", "10.1.0.5").await, "100.64.2.0/24");

    // By the time it looks, one Node's version has passed the one that it remembers.
    replica.link.cut();
    // With this event held back, so is the end of the watch. It never sees that the server was away.
    net.patch("Node", "lost", labels(&serde_json::json!({"held": "back"})))
        .await;
    net.cluster.rewind(&saved).await;
    for beat in 0..60 {
        net.patch("Node", "unset", labels(&serde_json::json!({"beat": beat.to_string()})))
            .await;
    }
    replica.link.heal();
    assert_eq!(net.blocks("unset").await, "100.64.1.0/24");
    join(&net, node("new", "10.1.0.6")).await;
    net.wait_for_event("new", "Warning CIDRExhausted").await;
    assert_apart(&net).await;

    net.delete("Node", "new").await;
    net.delete("Node", "fourth").await;
    assert_eq!(net.blocks("heir").await, "100.64.3.0/24");
    assert_apart(&net).await;
}

#[tokio::test]
async fn in_plain_mode_a_returned_node_keeps_its_block_and_an_unset_one_gets_its_own_again() {
    blocks_stay_apart(Net::private().await, &format!("--cluster-cidr={PODS}")).await;
}

#[tokio::test]
async fn in_a_site_a_returned_node_keeps_its_block_and_an_unset_one_gets_its_own_again() {
    let net = Net::private().await;
    net.apply(&site("east", "10.1.0.0/16", PODS)).await;
    blocks_stay_apart(net, NO_PROXY).await;
}

#[tokio::test]
async fn a_retry_does_not_land_in_a_restored_cluster_before_it_has_been_listed() {
    let mut net = Net::private().await;
    let replica = net.leader(&[ALONE, "--cluster-cidr=100.64.0.0/23"]).await;
    for name in ["returns", "stays"] {
        net.serve(name, "10.1.0.1").await;
    }
    join(&net, node("heir", "10.1.0.2")).await;
    net.wait_for_event("heir", "Warning CIDRExhausted").await;
    let saved = net.save().await;

    // A conflict is retried within seconds. The patch is for the version of the Node that is in the copy.
    replica.link.intercept(|request| {
        if request.key == "heir" {
            Fault::Refuse(409)
        } else {
            Fault::None
        }
    });
    net.delete("Node", "returns").await;
    until("a patch", async || {
        replica.link.writes().contains(&"patch nodes heir".to_owned())
    })
    .await;
    let is_read = |request: &Request| !request.is_write();
    replica
        .link
        .intercept(move |request| Fault::Refuse(if is_read(request) { 503 } else { 409 }));
    net.cluster.rewind(&saved).await;
    replica.link.intercept(move |request| {
        if is_read(request) {
            Fault::Refuse(503)
        } else {
            Fault::None
        }
    });
    tokio::time::sleep(CALM * 15).await;
    assert_apart(&net).await;
}
