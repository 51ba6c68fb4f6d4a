use serde_json::json;
use site_cidr::api::{KUBE_PROXY_LABEL, SITE_LABEL};
use testkit::{Cluster, Fault};

use crate::support::{BINARY, LEASE, Net, SLICE, chart, gateway, join, pool, site};

#[tokio::test]
async fn generated_files_are_current() {
    chart().assert_generated_files_are_current(BINARY).await;
}

#[tokio::test]
async fn keeps_the_conventions() {
    chart().assert_conventions(&Cluster::start().await).await;
}

#[tokio::test]
async fn its_flags_and_rbac_work_where_owner_references_need_permission() {
    let cluster = Cluster::with_guarded_owner_references().await;
    let chart = chart().with(&json!({"serviceCIDRs": ["100.64.0.0/23"]}));
    let net = Net {
        account: chart.grant_access(&cluster).await,
        cluster,
    };
    let mut args = chart.args().await;
    args.extend(["webhook", "health"].map(|name| format!("--{name}-port={}", testkit::free_port())));
    let _replica = net.replica(&args.iter().map(String::as_str).collect::<Vec<_>>()).await;

    net.apply(&site("east", "10.1.0.0/16", "100.64.0.0/16")).await;
    net.apply(&pool("edge")).await;
    assert_eq!(net.serve("worker", "10.1.0.1").await, "100.64.2.0/24");
    join(&net, gateway("gate", "10.1.0.2", "edge")).await;
    net.wait_for("GatewayPoolNode", "gate", |member| member["spec"]["site"] == "east")
        .await;
    net.wait_for(SLICE, "east-0", |_| true).await;
    net.patch(SLICE, "east-0", json!({"metadata": {"ownerReferences": null}}))
        .await;
    net.wait_for(SLICE, "east-0", |slice| slice["metadata"]["ownerReferences"].is_array())
        .await;
    net.wait_for_label("worker", KUBE_PROXY_LABEL, Some("managed")).await;
    net.wait_for("DaemonSet", "system/unbounded-net-kube-proxy-east", |_| true)
        .await;
    assert!(
        net.get("ServiceAccount", "system/unbounded-net-kube-proxy")
            .await
            .is_some()
    );
    assert!(net.get("Lease", LEASE).await.is_some());
}

#[tokio::test]
async fn plain_mode_needs_no_crd() {
    let plain = json!({"clusterCIDRs": ["fd00::/48", "10.244.0.0/16"], "maskSizeIPv4": 26, "maskSizeIPv6": 80, "nodeRegex": r"^n\d{1,3}$"});
    let cluster = Cluster::start().await;
    let chart = chart().with(&json!({"plain": plain, "crds": {"install": false}}));
    let net = Net {
        account: chart.grant_access(&cluster).await,
        cluster,
    };
    let mut args = chart.args().await;
    args.extend(crate::support::stated_ranges().map(str::to_owned));
    let replica = net.replica(&args.iter().map(String::as_str).collect::<Vec<_>>()).await;

    assert_eq!(net.serve("n1", "10.1.0.1").await, "fd00::/80 10.244.0.0/26");
    net.wait_for_event("n1", "Normal CIDRAssigned: Assigned podCIDRs [fd00::/80 10.244.0.0/26]")
        .await;
    net.wait_for_label("n1", SITE_LABEL, None).await;
    // Events that hang hold up no block.
    replica.link.intercept(|request| {
        if request.resource == "events" {
            Fault::Swallow
        } else {
            Fault::None
        }
    });
    for number in 2..=40 {
        net.serve(&format!("n{number}"), "10.1.0.1").await;
    }
    assert!(
        replica
            .link
            .requests()
            .iter()
            .all(|request| ["nodes", "servicecidrs", "leases", "events"].contains(&request.resource.as_str()))
    );
}
