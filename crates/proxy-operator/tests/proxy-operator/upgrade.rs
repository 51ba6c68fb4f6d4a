use std::process::Command;

use serde_json::json;
use testkit::{
    Chart, Cluster, Link, Request,
    status::state,
    upgrade::{Upgrade, assert_takes_over},
};

use crate::support::{
    BINARY, BINDING, DEPLOYMENTS, GATE, NO_GITHUB, REPORTED, apply_all, chart, example, foreign_crds, roll_out, says,
    secret, start_datastore, start_pods,
};

struct ProxyOperator;

impl Upgrade for ProxyOperator {
    const REPORTED: &[&str] = REPORTED;
    const BINARY: &str = BINARY;

    fn chart(&self) -> Chart {
        chart()
    }

    /// The first release has no other way to say whom it trusts.
    fn command(&self, binary: &str, link: &Link) -> Command {
        let mut command = link.command(binary, "system");
        command.args([
            "--dev",
            "--disable-webhook",
            "--enable-gateway-api",
            "--cross-namespace=allow",
        ]);
        command.args(["--github-api-url", NO_GITHUB]);
        command
    }

    async fn prepare(&self, cluster: &Cluster) {
        cluster.install_crds(foreign_crds()).await;
    }

    async fn settle(&self, cluster: &Cluster) {
        let mut gate = example("gate.yaml");
        let more = json!({"antiAffinity": true, "httpPort": 80, "monitor": {"prometheusMonitoring": true}});
        json_patch::merge(&mut gate[2]["spec"], &more);
        let others = ["access.yaml", "ingress.yaml", "gateway.yaml"].map(example).concat();
        apply_all(cluster, [gate, others].concat()).await;
        cluster
            .apply(&secret("edge/gate-cert", "tls.crt", "a certificate"))
            .await;
        cluster.wait_for("EtcdCluster", "edge/gate-datastore", |_| true).await;
        start_datastore(cluster, GATE).await;
        for deployment in DEPLOYMENTS {
            cluster.wait_for("Deployment", deployment, |_| true).await;
            start_pods(cluster, deployment).await;
        }
        cluster.wait_for("Proxy", GATE, |it| says(it, "Ready", "Ready")).await;
    }

    /// The record of our fields, the datastore's release from its owner, and the new form of the access files,
    /// and what a restore needs on Proxies and on the Backends of routes.
    fn is_named(&self, write: &Request) -> bool {
        let only = |fields: &serde_json::Value, names: &[&str]| {
            let mut all = fields.as_object().into_iter().flatten();
            all.all(|(name, _)| names.contains(&name.as_str()))
        };
        let metadata = &write.body["metadata"];
        let allowed: &[&str] = match write.resource.as_str() {
            "configmaps" => return write.to_string() == "patch configmaps edge/gate-proxy",
            "etcdclusters" => &["resourceVersion", "annotations", "ownerReferences"],
            _ => &["resourceVersion", "annotations"],
        };
        let annotation = match write.resource.as_str() {
            "proxies" => "proxy.f110.dev/installed",
            "backends" => "proxy.f110.dev/http-route",
            _ => "proxy.f110.dev/fields",
        };
        write.to_string().starts_with("patch ")
            && only(&write.body, &["metadata"])
            && only(metadata, allowed)
            && only(&metadata["annotations"], &[annotation])
    }

    async fn afterwards(&self, cluster: &Cluster) {
        roll_out(cluster, GATE).await;
        for kind in REPORTED {
            for object in cluster.list(kind).await {
                assert!(state(&object).starts_with("Ready"), "{object}");
            }
        }
        cluster.delete(BINDING, "edge/staff").await;
        let is_revoked = |map: &serde_json::Value| !map["data"]["roles.yaml"].to_string().contains("backend: wiki");
        cluster.wait_for("ConfigMap", "edge/gate-proxy", is_revoked).await;
    }
}

#[tokio::test]
#[ignore = "needs hack/tools releases"]
async fn takes_over_from_each_earlier_release() {
    assert_takes_over(&ProxyOperator).await;
}
