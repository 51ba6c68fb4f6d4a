use std::process::Command;

use serde_json::json;
use testkit::{
    Chart, Cluster, Link,
    status::state,
    upgrade::{Upgrade, assert_takes_over},
};

use crate::support::{BINARY, GRANT, allow_agents, chart, grant, is_ready};

struct GrantIssuer;

impl Upgrade for GrantIssuer {
    const REPORTED: &[&str] = &[GRANT];
    const BINARY: &str = BINARY;

    fn chart(&self) -> Chart {
        chart()
    }

    fn command(&self, binary: &str, link: &Link) -> Command {
        let mut command = link.command(binary, "system");
        command.arg("--addr=127.0.0.1:0");
        command
    }

    async fn settle(&self, cluster: &Cluster) {
        allow_agents(cluster, "shop").await;
        let full = json!({"runtime": "gvisor", "labels": {"a": "1"}, "annotations": {"b": "2"}, "resources": {"limits": {"cpu": 1}}, "nodeSelector": {"zone": "a"}});
        for (name, pod) in [("plain", json!({})), ("full", full)] {
            cluster.apply(&grant(name, json!({"pod": pod}))).await;
            cluster.wait_for(GRANT, &format!("shop/{name}"), is_ready).await;
        }
    }

    async fn afterwards(&self, cluster: &Cluster) {
        for grant in cluster.list(GRANT).await {
            assert!(state(&grant).starts_with("Ready"), "{grant}");
        }
        cluster
            .patch(GRANT, "shop/full", json!({"spec": {"pod": {"labels": null}}}))
            .await;
        cluster
            .wait_for("Pod", "shop/full-grant", |pod| pod["metadata"]["labels"]["a"].is_null())
            .await;
    }
}

#[tokio::test]
#[ignore = "needs hack/tools releases"]
async fn takes_over_from_each_earlier_release() {
    assert_takes_over(&GrantIssuer).await;
}
