//! What the status of each kind says, and what pausing does.

use kube_utils::status::PAUSED_ANNOTATION;
use serde_json::json;
use site_cidr::api::{GATEWAY_POOL_LABEL, KUBE_PROXY_LABEL, SITE_LABEL};
use testkit::{
    Fault, Replica,
    status::{assert_fails_wait, assert_passes_wait, condition},
};

use crate::support::{
    CALM, EAST_PROXY, NO_PROXY, Net, POOL, SITE, SLICE, annotations, command, gateway, join, labels, merged, names,
    node, object, pool, site, site_with, stop, writes_but_statuses,
};

async fn set_paused(net: &Net, kind: &str, name: &str, is_paused: bool) {
    net.patch(
        kind,
        name,
        annotations(&json!({PAUSED_ANNOTATION: is_paused.then_some("true")})),
    )
    .await;
    net.wait_for(kind, name, |it| condition(it, "Paused").is_object() == is_paused)
        .await;
}

#[tokio::test]
async fn a_site_with_too_many_values_is_set_aside_alone() {
    let net = Net::open().await;
    let replica = net.leader(&[]).await;
    let assignments = json!([{"cidrBlocks": ["100.65.0.0/16"], "nodeRegex": vec!["a"; 20_000]}]);
    net.apply(&site_with("large", &["10.2.0.0/16"], &assignments)).await;
    net.wait_for_state(SITE, "large", "Stalled Undecodable").await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    net.serve("n1", "10.1.0.1").await;
    // A loop that asked for another watch would decode it all the same.
    for resource in ["sites", "gatewaypools"] {
        let requests = replica.link.requests();
        let watches = requests
            .iter()
            .filter(|it| it.verb == "watch" && it.resource == resource);
        assert_eq!(watches.count(), 1, "{resource}");
    }
}

#[tokio::test]
async fn helm_and_kubectl_wait_for_each_kind() {
    let net = Net::open().await;
    net.drop_rules(SITE).await;
    net.drop_rules(POOL).await;
    let _replica = net.leader(&[]).await;
    net.apply(&site("west", "10.2.0.0/16", "100.65.0.0/16")).await;
    let peering = |name, other| object("SitePeering", name, &json!({"sites": ["west", other]}));
    for good in [
        site("east", "10.1.0.0/16", "100.64.0.0/16"),
        pool("edge"),
        peering("good", "east"),
    ] {
        assert_passes_wait(&net, &good).await;
    }
    let mistyped = merged(pool("typo"), &json!({"spec": {"routedCidrs": ["10.5.0.0"]}}));
    let broken = [
        (
            site("typo", "10.3.0.0/16", "100.66.0.0/166"),
            "InvalidPodCIDRAssignment",
        ),
        (mistyped, "InvalidRoutedCIDR"),
        (peering("typo", "eats"), "SiteNotFound"),
    ];
    futures::future::join_all(
        broken
            .iter()
            .map(|(object, cause)| assert_fails_wait(&net, object, cause)),
    )
    .await;
}

#[tokio::test]
async fn a_node_that_waits_for_a_cidr_shows_on_its_site_through_a_restart() {
    let net = Net::open().await;
    let with = |ranges: &[&str]| {
        site_with(
            "east",
            &["10.1.0.0/16"],
            &json!([{"cidrBlocks": ranges, "nodeRegex": ["^n"]}]),
        )
    };
    net.apply(&with(&["100.64.0.0/23"])).await;
    let theirs = json!({"type": "NetReady", "status": "True", "reason": "R", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    net.patch_status(SITE, "east", json!({"conditions": [theirs]})).await;
    let first = net.leader(&[]).await;
    net.serve("n1", "10.1.0.1").await;
    net.serve("n2", "10.1.0.2").await;
    net.wait_for_state(SITE, "east", "Ready").await;

    join(&net, node("n3", "10.1.0.3")).await;
    let full = "Reconciling CIDRExhausted: Node n3 waits for a pod CIDR: no IPv4 block is free";
    net.wait_for_state(SITE, "east", full).await;
    join(&net, node("n4", "10.1.0.4")).await;
    net.wait_for_state(
        SITE,
        "east",
        "Reconciling CIDRExhausted: 2 Nodes wait for a pod CIDR, such as n3",
    )
    .await;
    first.link.settle(CALM).await;
    stop(first).await;
    let second = net.leader(&[]).await;
    second.link.settle(CALM * 2).await;
    assert_eq!(second.link.writes(), [""; 0]);

    net.apply(&with(&["100.64.0.0/23", "100.65.0.0/16"])).await;
    let east = net.wait_for_state(SITE, "east", "Ready").await;
    assert_eq!(condition(&east, "NetReady"), &theirs);
    assert!(net.get("Node", "n4").await.unwrap()["spec"]["podCIDR"].is_string());

    // As upstream's operator does in each of its passes.
    net.patch_status(SITE, "east", json!({"conditions": [theirs]})).await;
    net.wait_for_state(SITE, "east", "Ready").await;

    join(&net, node("other", "10.1.0.5")).await;
    net.wait_for_state(SITE, "east", "Reconciling NoAssignment: Node other")
        .await;
}

#[tokio::test]
async fn what_is_wrong_with_a_child_shows_on_its_owner() {
    let net = Net::open().await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    net.apply(&pool("edge")).await;
    let first = net.leader(&["--managed-kube-proxy-image=localhost/Bad Name"]).await;
    net.wait_for_state(SITE, "east", "Reconciling InvalidImage").await;
    net.wait_for_state(POOL, "edge", "Ready NoMembers").await;
    join(
        &net,
        merged(node("keyless", "10.1.0.1"), &labels(&json!({"pool": "edge"}))),
    )
    .await;
    net.wait_for_state(POOL, "edge", "Reconciling GatewayIneligible: Node keyless cannot join")
        .await;
    net.delete("Node", "keyless").await;
    stop(first).await;

    let second = Replica::start(&net.account, |link| {
        link.intercept(|request| {
            if request.verb == "create" && request.resource != "leases" {
                Fault::Refuse(403)
            } else {
                Fault::None
            }
        });
        command(link)
    })
    .await;
    join(&net, gateway("gate", "10.1.0.2", "edge")).await;
    net.wait_for_state(POOL, "edge", "Reconciling ChildRefused: create GatewayPoolNode gate")
        .await;
    net.wait_for_state(SITE, "east", "Reconciling ChildRefused: create DaemonSet")
        .await;
    second.link.intercept(|_| Fault::None);
    net.wait_for_state(POOL, "edge", "Ready Reconciled").await;
    net.wait_for_state(SITE, "east", "Ready").await;

    for (available, updated, expected) in [
        (0, 2, "Reconciling KubeProxyUnavailable"),
        (1, 1, "Reconciling KubeProxyRollingOut"),
        (1, 2, "Ready"),
    ] {
        let status = json!({"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberAvailable": available, "updatedNumberScheduled": updated});
        net.patch_status("DaemonSet", EAST_PROXY, status).await;
        net.wait_for_state(SITE, "east", expected).await;
    }
}

#[tokio::test]
async fn a_paused_site_serves_nobody_and_still_drops_a_peer_that_has_left() {
    let net = Net::open().await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let replica = net.leader(&[]).await;
    net.serve("a", "10.1.0.1").await;
    net.serve("b", "10.1.0.2").await;
    net.wait_for_label("b", KUBE_PROXY_LABEL, Some("managed")).await;
    net.wait_for(SLICE, "east-0", |slice| slice["nodes"][1]["podCIDRs"].is_array())
        .await;
    net.wait_for_state(SITE, "east", "Ready").await;

    set_paused(&net, SITE, "east", true).await;
    let before = writes_but_statuses(&replica).len();
    join(&net, node("c", "10.1.0.3")).await;
    net.delete("DaemonSet", EAST_PROXY).await;
    net.patch("Node", "b", labels(&json!({KUBE_PROXY_LABEL: null}))).await;
    net.delete("Node", "a").await;
    net.wait_for(SLICE, "east-0", |slice| names(&slice["nodes"]) == ["b"])
        .await;
    net.wait_for_state(SITE, "east", "Inactive Paused: Node c waits").await;
    replica.link.settle(CALM).await;
    assert_eq!(writes_but_statuses(&replica)[before..], ["patch sitenodeslices east-0"]);

    set_paused(&net, SITE, "east", false).await;
    net.wait_for_label("c", SITE_LABEL, Some("east")).await;
    net.wait_for_label("b", KUBE_PROXY_LABEL, Some("managed")).await;
    net.wait_for("DaemonSet", EAST_PROXY, |_| true).await;
    net.wait_for_state(SITE, "east", "Ready").await;
}

#[tokio::test]
async fn a_paused_site_is_not_ready_while_a_child_is_missing_or_has_drifted() {
    let net = Net::open().await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let _replica = net.leader(&[]).await;
    net.serve("a", "10.1.0.1").await;
    net.wait_for(SLICE, "east-0", |_| true).await;
    net.wait_for_state(SITE, "east", "Ready").await;
    set_paused(&net, SITE, "east", true).await;

    let host_pid = |value: Option<bool>| json!({"spec": {"template": {"spec": {"hostPID": value}}}});
    let proxy = "Inactive Paused: DaemonSet unbounded-net-kube-proxy-east";
    net.patch("DaemonSet", EAST_PROXY, host_pid(Some(true))).await;
    net.wait_for_state(SITE, "east", &format!("{proxy} has drifted")).await;
    net.patch("DaemonSet", EAST_PROXY, host_pid(None)).await;
    net.wait_for_state(SITE, "east", "Ready").await;
    net.delete(SLICE, "east-0").await;
    net.wait_for_state(SITE, "east", "Inactive Paused: Node a is in no slice")
        .await;
    net.delete("DaemonSet", EAST_PROXY).await;
    net.wait_for_state(SITE, "east", &format!("{proxy} is missing")).await;
}

#[tokio::test]
async fn a_paused_pool_takes_nobody_and_still_lets_a_member_go() {
    let net = Net::open().await;
    net.apply(&pool("edge")).await;
    let _replica = net.leader(&[NO_PROXY]).await;
    join(&net, gateway("a", "10.1.0.1", "edge")).await;
    net.wait_for("GatewayPoolNode", "a", |_| true).await;

    set_paused(&net, POOL, "edge", true).await;
    join(&net, gateway("b", "10.1.0.2", "edge")).await;
    let edge = net
        .wait_for_state(
            POOL,
            "edge",
            "Inactive GatewayIneligible: Node b cannot join: the pool is paused",
        )
        .await;
    assert_eq!(names(&edge["status"]["nodes"]), ["a"]);
    net.patch("Node", "a", labels(&json!({"pool": null}))).await;
    net.wait_gone("GatewayPoolNode", "a").await;
    net.wait_for(POOL, "edge", |pool| pool["status"]["nodes"] == json!([]))
        .await;

    set_paused(&net, POOL, "edge", false).await;
    net.wait_for_label("b", GATEWAY_POOL_LABEL, Some("edge")).await;
}
