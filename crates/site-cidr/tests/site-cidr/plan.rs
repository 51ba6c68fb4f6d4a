//! `plan` exits 0 only if all is well.

use serde_json::json;
use site_cidr::api::TUNNEL_MTU_ANNOTATION;
use testkit::{Fault, Link, until};

use crate::support::{
    EAST_PROXY, Net, POOL, annotations, gateway, holding, join, labels, merged, no_address, node, object, pool, site,
    site_with,
};

/// Waits until the controller has written all that it will, and `plan` has this problem left.
async fn wait_for_problem(net: &Net, start: &str) {
    let mut last = (2, Vec::new());
    until(start, async || {
        last = net.plan(&[]).await;
        last.0 != 2
    })
    .await;
    assert!(
        last.0 == 1 && last.1.iter().any(|problem| problem.starts_with(start)),
        "{start}: {last:?}"
    );
}

#[tokio::test]
async fn what_is_wrong_with_a_node_a_site_or_a_pool_is_a_problem_though_no_write_is_due() {
    let net = Net::open().await;
    net.drop_rules(POOL).await;
    net.drop_rules("Site").await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/23")).await;
    net.apply(&pool("edge")).await;
    let _replica = net.leader(&[]).await;
    net.serve("sound", "10.1.0.1").await;
    let all_is_well = async || until("an empty plan", async || net.plan(&[]).await == (0, vec![])).await;
    all_is_well().await;

    let outside = || node("odd", "10.9.0.1");
    let member = || node("odd", "10.1.0.2");
    for (odd, start) in [
        (outside(), "odd: the Node is in no Site"),
        (
            merged(outside(), &json!({"status": no_address()})),
            "odd: the Node reports no InternalIP",
        ),
        (
            holding(outside(), "100.64.0.0/25"),
            "sound: PodCIDRConflict: 100.64.0.0/25 is also in the pod CIDRs of Node odd",
        ),
        (
            holding(outside(), "10.96.7.0/24"),
            "odd: PodCIDRConflict: 10.96.7.0/24 overlaps 10.96.0.0/16",
        ),
        (
            merged(member(), &annotations(&json!({TUNNEL_MTU_ANNOTATION: "1200"}))),
            "odd: node.mtu is 1280",
        ),
        (
            merged(member(), &labels(&json!({"pool": "edge"}))),
            "odd: GatewayIneligible",
        ),
    ] {
        join(&net, odd).await;
        wait_for_problem(&net, start).await;
        net.delete("Node", "odd").await;
    }
    all_is_well().await;

    net.apply(&object("SitePeering", "typo", &json!({"sites": ["east", "wset"]})))
        .await;
    wait_for_problem(&net, "typo: SiteNotFound").await;
    net.delete("SitePeering", "typo").await;
    let pods =
        |available: u8| json!({"desiredNumberScheduled": 1, "currentNumberScheduled": 1, "numberAvailable": available});
    net.patch_status("DaemonSet", EAST_PROXY, pods(0)).await;
    wait_for_problem(&net, "east: KubeProxyUnavailable").await;
    // A rollout is only progress.
    net.patch_status("DaemonSet", EAST_PROXY, pods(1)).await;
    all_is_well().await;

    join(&net, gateway("gate", "10.1.0.3", "edge")).await;
    net.blocks("gate").await;
    join(&net, node("third", "10.1.0.4")).await;
    wait_for_problem(&net, "third: CIDRExhausted").await;
    net.patch(POOL, "edge", json!({"spec": {"routedCidrs": ["10.5.0.0"]}}))
        .await;
    wait_for_problem(&net, "edge: InvalidRoutedCIDR").await;
    let unmanaged = site_with("west", &["10.2.0.0/16"], &json!([{"cidrBlocks": ["100.65.0.0/166"]}]));
    net.apply(&merged(unmanaged, &json!({"spec": {"manageCniPlugin": false}})))
        .await;
    wait_for_problem(&net, "west: InvalidPodCIDRAssignment").await;
}

#[tokio::test]
async fn what_cannot_be_read_is_a_problem() {
    let net = Net::open().await;
    let link = Link::to(&net.account.client).await;
    assert_eq!(Net::plan_through(&link, &[]).await, (0, vec![]));
    for (path, flags, expected) in [
        ("/servicecidrs", &[][..], "--service-cluster-ip-range is not given"),
        (
            "/servicecidrs",
            &["--cluster-cidr=100.64.0.0/16"],
            "--service-cluster-ip-range is not given",
        ),
        ("/kube-system/pods", &[], "a static kube-proxy cannot be seen"),
    ] {
        link.intercept(move |request| {
            if request.path.ends_with(path) {
                Fault::Refuse(403)
            } else {
                Fault::None
            }
        });
        let (code, problems) = Net::plan_through(&link, flags).await;
        assert!(
            code == 1 && problems.concat().ends_with(expected),
            "{path}: {problems:?}"
        );
    }
    // The chart's role has no access to CRDs.
    assert_eq!(net.plan(&["--ensure-crds"]).await.0, 1);
}
