use std::process::Command;

use serde_json::json;
use testkit::{
    Chart, Cluster, Link, Scratch,
    upgrade::{Upgrade, assert_takes_over},
};

use crate::{
    authority::Authority,
    support::{BINARY, KIND, SYSTEM, chart, condition, config, file, mount},
};

struct MeshConfig {
    certificates: Scratch,
}

impl Upgrade for MeshConfig {
    const REPORTED: &[&str] = &[KIND];
    const BINARY: &str = BINARY;

    fn chart(&self) -> Chart {
        chart()
    }

    fn command(&self, binary: &str, link: &Link) -> Command {
        let mut command = link.command(binary, SYSTEM);
        command.args(["--leader-election-id=mesh-config", "--webhook-bind-address=127.0.0.1:0"]);
        command.arg("--webhook-cert-dir").arg(self.certificates.join("certs"));
        command
    }

    async fn settle(&self, cluster: &Cluster) {
        for (namespace, rate) in [(SYSTEM, json!(0.5)), ("shop", json!(null)), ("invalid", json!("2"))] {
            cluster
                .apply(&config(namespace, json!({"traceSampleRate": rate})))
                .await;
            cluster
                .wait_for(KIND, &format!("{namespace}/default"), |it| !condition(it).is_null())
                .await;
        }
    }

    async fn afterwards(&self, cluster: &Cluster) {
        cluster.apply(&config(SYSTEM, json!({"traceSampleRate": 1}))).await;
        let inherited = file(&["traceSampleRate: 1"]);
        cluster
            .wait_for("ConfigMap", "shop/aether-mesh-config", |map| {
                map["data"]["mesh-config.yaml"] == inherited
            })
            .await;
    }
}

#[tokio::test]
#[ignore = "needs hack/tools releases"]
async fn takes_over_from_each_earlier_release() {
    let certificates = Scratch::new();
    mount(&certificates.join("certs"), &Authority::new("files").issue());
    assert_takes_over(&MeshConfig { certificates }).await;
}
