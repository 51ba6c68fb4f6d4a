//! What is unknown is not gone, and what is invalid reaches no child.

use serde_json::{Value, json};
use site_cidr::api::{
    DECLARED_IP_ANNOTATION, GATEWAY_POOL_LABEL, KUBE_PROXY_LABEL, SITE_LABEL, WIREGUARD_PORT_ANNOTATION,
};
use testkit::{Replica, until};

use crate::support::{
    CALM, NO_PROXY, Net, POOL, SITE, SLICE, agent, annotations, gateway, join, labels, merged, names, no_address, node,
    object, passes, pool, site, site_with, stop,
};

const SET: &str = "system/unbounded-net-kube-proxy-east";

/// A Site with a worker and its agent, and a gateway whose public address is in its status.
async fn settled(net: &Net, flags: &[&str]) -> Replica {
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    net.apply(&pool("edge")).await;
    net.apply(&assignment()).await;
    let replica = net.leader(flags).await;
    net.serve("worker", "10.1.0.1").await;
    net.apply(&agent("agent", "worker", "east")).await;
    let mut gate = merged(
        gateway("gate", "10.1.0.2", "edge"),
        &annotations(&json!({DECLARED_IP_ANNOTATION: null})),
    );
    gate["status"]["addresses"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "ExternalIP", "address": "192.0.2.2"}));
    join(net, gate).await;
    until("all to settle", async || net.plan(flags).await.0 == 0).await;
    replica.link.settle(CALM).await;
    replica
}

fn assignment() -> Value {
    object(
        "SiteGatewayPoolAssignment",
        "east-edge",
        &json!({"sites": ["east"], "gatewayPools": ["edge"]}),
    )
}

async fn assert_a_new_leader_writes_nothing(net: &Net, flags: &[&str]) -> Replica {
    let replica = net.leader(flags).await;
    until("a pass", async || passes(&replica, "gateways").await > 0).await;
    replica.link.settle(CALM).await;
    assert_eq!(replica.link.writes(), [""; 0]);
    replica
}

#[tokio::test]
async fn a_node_without_an_address_keeps_all_that_it_has_until_it_reports_one_elsewhere() {
    let net = Net::open().await;
    let first = settled(&net, &[]).await;
    let before = first.link.writes();
    for name in ["worker", "gate"] {
        net.patch_status("Node", name, no_address()).await;
        net.wait_for_event(
            name,
            "Warning NoAddress: the Node reports no InternalIP, and stays in Site east",
        )
        .await;
    }
    first.link.settle(CALM).await;
    assert_eq!(first.link.writes(), before);
    stop(first).await;
    let _second = assert_a_new_leader_writes_nothing(&net, &[]).await;

    net.serve("another", "10.1.0.3").await;
    let slice = net
        .wait_for(SLICE, "east-0", |slice| names(&slice["nodes"]) == ["another", "worker"])
        .await;
    assert_eq!(slice["nodes"][1]["internalIPs"], json!(["10.1.0.1"]));
    net.patch_status("Node", "worker", node("worker", "10.9.0.1")["status"].take())
        .await;
    net.wait_for_label("worker", KUBE_PROXY_LABEL, None).await;
    net.wait_for(SLICE, "east-0", |slice| names(&slice["nodes"]) == ["another"])
        .await;

    // Only the label tells that this Site's end concerns the Node.
    net.delete(SITE, "east").await;
    net.patch(SITE, "east", json!({"metadata": {"finalizers": null}})).await;
    net.wait_for_label("gate", SITE_LABEL, None).await;
}

#[tokio::test]
async fn a_typo_in_a_site_costs_no_member_and_restarts_no_kube_proxy() {
    let net = Net::open().await;
    net.drop_rules("Site").await;
    let replica = settled(&net, &[]).await;
    let before = replica.link.writes();
    let assignments = json!([{"cidrBlocks": ["100.64.0.0/166"]}, {"cidrBlocks": ["100.65.0.0/16"]}]);
    net.apply(&site_with("east", &["10.1.0.0/166"], &assignments)).await;
    net.wait_for_event("east", "Warning InvalidNodeCIDR").await;
    replica.link.settle(CALM).await;
    assert_eq!(replica.link.writes()[before.len()..], ["patch sites/status east"]);

    net.apply(&site("east", "10.2.0.0/16", "100.65.0.0/16")).await;
    net.wait_for_label("worker", SITE_LABEL, None).await;
    net.wait_for("DaemonSet", SET, |set| {
        set.to_string().contains("--cluster-cidr=100.65.0.0/16")
    })
    .await;
}

#[tokio::test]
async fn nothing_invalid_reaches_a_daemon_set_a_slice_or_a_pool() {
    let net = Net::open().await;
    net.drop_rules("Site").await;
    let assignments = json!([{"cidrBlocks": ["100.66.0.0/166", "fd00::/48"]}, {"cidrBlocks": ["100.64.0.0/16"]}]);
    net.apply(&site_with("east", &["10.1.0.0/16"], &assignments)).await;
    net.apply(&site("broken", "10.2.0.0/16", "100.67.0.0/166")).await;
    net.apply(&pool("edge")).await;
    let _replica = net.leader(&[]).await;
    let flag = |set: &Value| set["spec"]["template"]["spec"]["containers"][0]["command"][3].clone();
    let set = net.wait_for("DaemonSet", SET, |_| true).await;
    assert_eq!(flag(&set), "--cluster-cidr=100.64.0.0/16");

    let mut containers = set["spec"]["template"]["spec"]["containers"].clone();
    containers[0]["command"][3] = "--cluster-cidr=100.66.0.0/166".into();
    net.patch(
        "DaemonSet",
        SET,
        json!({"spec": {"template": {"spec": {"containers": containers}}}}),
    )
    .await;
    net.wait_for("DaemonSet", SET, |mended| flag(mended) == flag(&set))
        .await;

    for mut node in [node("worker", "10.1.0.1"), gateway("gate", "10.1.0.2", "edge")] {
        node["status"]["addresses"]
            .as_array_mut()
            .unwrap()
            .push(json!({"type": "InternalIP", "address": "10.1.0.256"}));
        join(&net, node).await;
    }
    net.wait_for(SLICE, "east-0", |slice| {
        slice["nodes"][0]["internalIPs"] == json!(["10.1.0.1"])
    })
    .await;
    net.wait_for(POOL, "edge", |pool| {
        pool["status"]["nodes"][0]["internalIPs"] == json!(["10.1.0.2"])
    })
    .await;
    assert_eq!(net.list("DaemonSet").await.len(), 1);
}

#[tokio::test]
async fn a_pool_or_an_assignment_that_does_not_decode_takes_nothing_away() {
    let net = Net::private().await;
    let first = settled(&net, &[NO_PROXY]).await;
    let before = first.link.writes().len();
    for (plural, object, odd, expected) in [
        (
            "sitegatewaypoolassignments",
            assignment(),
            json!({"enabled": "perhaps"}),
            &[][..],
        ),
        (
            "gatewaypools",
            pool("edge"),
            json!({"routedCidrs": "all"}),
            &["patch gatewaypools/status edge"],
        ),
    ] {
        let crd = format!("{plural}.net.unbounded-cloud.io");
        net.apply_past_the_schema(&crd, &merged(object.clone(), &json!({"spec": odd})))
            .await;
        net.wait_for_event(object["metadata"]["name"].as_str().unwrap(), "Warning Undecodable")
            .await;
        first.link.settle(CALM).await;
        assert_eq!(first.link.writes()[before..], *expected);
    }
    let edge = net.get("GatewayPool", "edge").await.unwrap();
    assert!(testkit::status::state(&edge).starts_with("Stalled Undecodable"));
    assert_eq!(edge["status"]["nodes"][0]["name"], "gate");
    let (code, problems) = net.plan(&[NO_PROXY]).await;
    assert_eq!((code, problems.len()), (1, 2), "{problems:?}");
    stop(first).await;
    let _second = assert_a_new_leader_writes_nothing(&net, &[NO_PROXY]).await;

    net.apply(&pool("other")).await;
    join(&net, gateway("late", "10.1.0.3", "other")).await;
    let late = net.wait_for_label("late", GATEWAY_POOL_LABEL, Some("other")).await;
    assert_eq!(late["metadata"]["annotations"][WIREGUARD_PORT_ANNOTATION], "51822");
    net.patch("Node", "gate", labels(&json!({"pool": null}))).await;
    net.apply(&pool("edge")).await;
    net.wait_gone("GatewayPoolNode", "gate").await;
}
