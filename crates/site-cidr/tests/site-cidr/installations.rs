//! Two installations in one cluster.

use serde_json::json;
use testkit::{Fault, Replica, free_port, until};

use crate::{
    safety::{land, withhold},
    support::{Auditor, CALM, NO_PROXY, Net, chart, command, join, node, site, stop},
    unbounded::{self, SERVICE, run_pod},
};

/// A release with a Lease of its own, under the chart's RBAC.
async fn release(net: &Net, name: &str, flags: &[&str]) -> Replica {
    let chart = chart().with(&json!({"fullnameOverride": name, "leaderElection": {"id": name}}));
    let replica = Replica::start(&chart.grant_access(net).await, |link| {
        let mut command = command(link);
        command
            .env("POD_NAME", name)
            .arg(format!("--leader-election-id={name}"));
        command.arg(NO_PROXY).args(flags);
        command
    })
    .await;
    replica.program.wait_until_leading(true).await;
    replica
}

/// Has a first installation stop with a patch for the Node `slow` outstanding. `between` runs just before.
async fn assert_a_late_patch_is_void<T>(
    between: impl AsyncFnOnce(&Net) -> T,
    after: impl AsyncFnOnce(&Net, T) -> Replica,
) {
    let net = Net::open().await;
    let auditor = Auditor::start(&net).await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let first = release(&net, "first", &[]).await;
    let patch = withhold(&net, &first.link, "slow", Fault::Refuse(504)).await;
    let kept = between(&net).await;
    // The successor then has no cause of its own to write to that Node.
    net.patch(
        "Site",
        "east",
        json!({"spec": {"podCidrAssignments": [{"cidrBlocks": ["100.64.0.0/16"], "nodeRegex": ["^n"]}]}}),
    )
    .await;
    stop(first).await;
    net.patch(
        "Lease",
        "kube-system/sextet-site-cidr-all",
        json!({"spec": {"leaseDurationSeconds": 1}}),
    )
    .await;
    until("the claim to run out", async || {
        let claim = net.get("Lease", "kube-system/sextet-site-cidr-all").await.unwrap();
        let claim = serde_json::from_value(claim).unwrap();
        kube_utils::scope::holder(&claim, jiff::Timestamp::now()) != Some("system/first")
    })
    .await;

    let _second = after(&net, kept).await;
    assert_eq!(
        net.serve("next", "10.1.0.2").await,
        patch["spec"]["podCIDR"].as_str().unwrap()
    );
    assert!(!land(&net, "slow", &patch).await);
    auditor.finish(&net).await.unwrap();
}

#[tokio::test]
async fn the_second_gives_no_block_until_the_first_has_gone_and_then_voids_its_patches() {
    let waiting = async |net: &Net| {
        let second = release(net, "second", &[]).await;
        second.link.settle(CALM).await;
        assert_eq!(second.link.writes(), [""; 0]);
        assert_eq!(second.link.forbidden(), [""; 0]);
        assert_eq!(
            second.program.stderr().matches("another installation serves").count(),
            1
        );
        second
    };
    assert_a_late_patch_is_void(waiting, async |_, second| second).await;
}

#[tokio::test]
async fn one_that_starts_after_another_has_gone_voids_its_patches() {
    assert_a_late_patch_is_void(async |_| {}, async |net, ()| release(net, "second", &[]).await).await;
}

#[tokio::test]
async fn plain_installations_for_some_nodes_work_beside_each_other_and_beside_sites() {
    let net = Net::open().await;
    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    let _all = [
        release(&net, "red", &["--cluster-cidr=100.70.0.0/16", "--node-regex=^red"]).await,
        release(&net, "sites", &[]).await,
        release(&net, "blue", &["--cluster-cidr=100.71.0.0/16", "--node-regex=^blue"]).await,
    ];
    assert_eq!(net.serve("red", "10.2.0.1").await, "100.70.0.0/24");
    assert_eq!(net.serve("blue", "10.2.0.2").await, "100.71.0.0/24");
    assert_eq!(net.serve("member", "10.1.0.1").await, "100.64.0.0/24");

    // Without a pattern it would serve them all.
    let greedy = release(&net, "greedy", &["--cluster-cidr=100.72.0.0/16"]).await;
    join(&net, node("other", "10.2.0.3")).await;
    greedy.link.settle(CALM).await;
    assert_eq!(greedy.link.writes(), [""; 0]);
}

#[tokio::test]
async fn an_idle_installation_still_serves_upstreams_service() {
    let net = Net::open().await;
    net.apply(&unbounded::service()).await;
    run_pod(&net, "second", &["10.1.0.7"]).await;
    let _first = release(&net, "first", &[]).await;
    let second = release(&net, "second", &[&format!("--health-port={}", free_port())]).await;
    net.wait_for("EndpointSlice", SERVICE, |it| {
        it["endpoints"][0]["addresses"][0] == "10.1.0.7"
    })
    .await;
    assert!(second.program.stderr().contains("another installation serves"));
}
