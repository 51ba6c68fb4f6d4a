use std::process::Command;

use serde_json::json;
use site_cidr::api::{GATEWAY_POOL_LABEL, KUBE_PROXY_LABEL};
use testkit::{
    Chart, Cluster, Link,
    upgrade::{Upgrade, assert_takes_over},
};

use crate::support::{BINARY, POOL, SITE, SLICE, chart, command_of, gateway, join, node, object, pool, site};

struct SiteCidr;

impl Upgrade for SiteCidr {
    const REPORTED: &[&str] = &[SITE, POOL, "SitePeering"];
    const BINARY: &str = BINARY;

    fn chart(&self) -> Chart {
        chart()
    }

    fn command(&self, binary: &str, link: &Link) -> Command {
        command_of(binary, link)
    }

    async fn settle(&self, cluster: &Cluster) {
        let assignment = json!({"sites": ["east"], "gatewayPools": ["edge"]});
        for object in [
            site("east", "10.1.0.0/16", "100.64.0.0/16"),
            site("west", "10.2.0.0/16", "100.65.0.0/16"),
            pool("edge"),
            object("SitePeering", "both", &json!({"sites": ["east", "west"]})),
            object("SiteGatewayPoolAssignment", "east", &assignment),
        ] {
            cluster.apply(&object).await;
        }
        join(cluster, node("worker", "10.1.0.1")).await;
        cluster
            .wait_for("Node", "worker", |it| {
                it["metadata"]["labels"][KUBE_PROXY_LABEL] == "managed"
            })
            .await;
        join(cluster, gateway("gate", "10.1.0.2", "edge")).await;
        cluster
            .wait_for("Node", "gate", |it| {
                it["metadata"]["labels"][GATEWAY_POOL_LABEL] == "edge"
            })
            .await;
        cluster
            .wait_for("DaemonSet", "system/unbounded-net-kube-proxy-east", |_| true)
            .await;
    }

    async fn afterwards(&self, cluster: &Cluster) {
        join(cluster, node("young", "10.1.0.3")).await;
        cluster
            .wait_for(SLICE, "east-0", |slice| {
                slice["nodes"][1]["podCIDRs"][0] == "100.64.2.0/24"
            })
            .await;
    }
}

#[tokio::test]
#[ignore = "needs hack/tools releases"]
async fn takes_over_from_each_earlier_release() {
    assert_takes_over(&SiteCidr).await;
}
