//! Plain mode beside the real kube-controller-manager.

use testkit::Process;

use crate::support::{Net, join, merged, node, stop};

fn controller_manager(net: &Net, flags: &[&str]) -> Process {
    net.control_plane()
        .controller_manager("nodeipam", &[&["--allocate-node-cidrs"], flags].concat())
}

#[tokio::test]
async fn the_same_flags_give_the_same_blocks_and_kube_controller_manager_can_go_on_from_ours() {
    let net = Net::open().await;
    for flags in [
        &["--cluster-cidr=fd00:7::/56,10.8.0.0/16"][..],
        &[
            "--cluster-cidr=10.8.0.0/16,fd00:7::/60",
            "--node-cidr-mask-size-ipv4=26",
            "--node-cidr-mask-size-ipv6=0",
        ],
        &["--cluster-cidr=fd00:7::/112", "--node-cidr-mask-size=120"],
    ] {
        let ours = net.leader(flags).await;
        let first = net.serve("first", "192.168.0.1").await;
        let second = net.serve("second", "192.168.0.2").await;
        stop(ours).await;
        net.delete("Node", "first").await;

        let theirs = controller_manager(&net, flags);
        assert_eq!(net.serve("third", "192.168.0.3").await, first, "{flags:?}");
        assert_ne!(net.serve("fourth", "192.168.0.4").await, second);
        drop(theirs);
        for name in ["second", "third", "fourth"] {
            net.delete("Node", name).await;
        }
    }
}

#[tokio::test]
async fn nodes_in_the_other_order_keep_their_blocks_and_are_warned_of() {
    let net = Net::open().await;
    let held = serde_json::json!({"spec": {"podCIDR": "10.8.0.0/24", "podCIDRs": ["10.8.0.0/24", "fd00:7::/72"]}});
    join(&net, merged(node("old", "192.168.0.1"), &held)).await;
    let as_before = [
        "--cluster-cidr=10.8.0.0/16,fd00:7::/56",
        "--node-cidr-mask-size-ipv6=72",
    ];
    assert_eq!(net.plan(&as_before).await, (0, vec![]));
    let uniform = net.leader(&as_before).await;
    assert_eq!(
        net.serve("alike", "192.168.0.2").await,
        "10.8.1.0/24 fd00:7:0:0:100::/72"
    );
    stop(uniform).await;
    let theirs = controller_manager(&net, &as_before);
    assert_eq!(
        net.serve("theirs", "192.168.0.3").await,
        "10.8.2.0/24 fd00:7:0:0:200::/72"
    );
    drop(theirs);

    let turned = ["--cluster-cidr=fd00:7::/56,10.8.0.0/16"];
    let _replica = net.leader(&turned).await;
    assert_eq!(net.serve("new", "192.168.0.4").await, "fd00:7:0:1::/64 10.8.3.0/24");
    net.wait_for_event(
        "old",
        "Warning PodCIDROrder: podCIDRs is [10.8.0.0/24 fd00:7::/72], but",
    )
    .await;
    let (code, problems) = net.plan(&turned).await;
    assert_eq!((code, problems.len()), (1, 3), "{problems:?}");
    assert!(!controller_manager(&net, &turned).wait().await.success());
}
