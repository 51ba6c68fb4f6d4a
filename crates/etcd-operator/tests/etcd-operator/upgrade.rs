//! No etcd runs here, so this shows the first pass after an upgrade. The replacement of the members,
//! which follows once they answer, is tested in `e2e`.

use std::process::Command;

use etcd_operator::api;
use serde_json::json;
use testkit::{
    Chart, Cluster, Link, Request,
    upgrade::{Upgrade, assert_takes_over},
};

use crate::support::{BINARY, KIND, chart, claim_template, condition, resource};

const CLUSTERS: [&str; 2] = ["lasting", "fleeting"];

struct EtcdOperator;

impl Upgrade for EtcdOperator {
    const REPORTED: &[&str] = &[KIND];
    const BINARY: &str = BINARY;

    fn chart(&self) -> Chart {
        chart()
    }

    /// With `--dev` it asks only the API server for the members, and dials no Pod's address.
    fn command(&self, binary: &str, link: &Link) -> Command {
        let mut command = link.command(binary, "system");
        command.arg("--dev");
        command
    }

    async fn settle(&self, cluster: &Cluster) {
        for (name, claim) in CLUSTERS.into_iter().zip([Some(claim_template()), None]) {
            let mut db = resource(&json!({"defragmentSchedule": "", "volumeClaimTemplate": claim, "emptyDir": null}));
            db["metadata"]["name"] = json!(name);
            cluster.apply(&db).await;
            let bootstrap = format!("shop/{name}-1-bootstrap");
            cluster.wait_for("ConfigMap", &bootstrap, |_| true).await;
            let pod = format!("shop/{name}-1");
            let etcd = json!({"name": "etcd", "ready": true, "started": true, "state": {"running": {}}});
            cluster
                .wait_for("Pod", &pod, |pod| pod["status"]["phase"] == "Running")
                .await;
            cluster
                .patch_status("Pod", &pod, json!({"containerStatuses": [etcd]}))
                .await;
            cluster
                .wait_for("Pod", &pod, |pod| {
                    pod["metadata"]["annotations"][api::RUNNING_AT_ANNOTATION].is_string()
                })
                .await;
            // What each release writes down once the member has answered.
            let founded = json!({
                "metadata": {"annotations": {"etcdcluster.f110.dev/standing": "voter"}},
                "data": {"ETCD_INITIAL_CLUSTER_STATE": "existing"},
            });
            cluster.patch("ConfigMap", &bootstrap, founded).await;
        }
    }

    /// The record, the budget for data in an emptyDir, the release of what outlasts the resource, and the annotations
    /// that a restore from a backup goes by.
    fn is_named(&self, write: &Request) -> bool {
        let is_release = write.verb == "patch"
            && write.body.as_object().is_some_and(|fields| fields.len() == 1)
            && write.body["metadata"].get("ownerReferences") == Some(&json!([]));
        let sets_only = |key: &str| {
            let annotations = write.body["metadata"]["annotations"].as_object();
            write.body.as_object().is_some_and(|fields| fields.len() == 1)
                && annotations.is_some_and(|annotations| annotations.keys().eq([key]))
        };
        match write.resource.as_str() {
            "etcdclusters" => sets_only(api::IDENTITY_ANNOTATION),
            "pods" => write.key == "shop/fleeting-1" && sets_only(api::UID_ANNOTATION),
            "secrets" if write.key.ends_with("-cert") => sets_only(api::IDENTITY_ANNOTATION),
            "configmaps" => write.key.ends_with("-record") || is_release,
            "persistentvolumeclaims" => is_release,
            "secrets" => write.key.ends_with("-ca") && is_release,
            "poddisruptionbudgets" => write.verb == "create" && write.key == "shop/fleeting-etcd",
            _ => false,
        }
    }

    async fn afterwards(&self, cluster: &Cluster) {
        for name in CLUSTERS {
            let db = cluster.get(KIND, &format!("shop/{name}")).await.unwrap();
            assert_eq!(condition(&db, "Available")["status"], "False");
            let service = format!("shop/{name}-client");
            cluster.delete("Service", &service).await;
            cluster.wait_for("Service", &service, |_| true).await;
        }
        let claim = cluster.get("PersistentVolumeClaim", "shop/lasting-1").await.unwrap();
        assert!(claim["metadata"]["ownerReferences"].is_null());
    }
}

#[tokio::test]
#[ignore = "needs hack/tools releases"]
async fn takes_over_from_each_earlier_release() {
    assert_takes_over(&EtcdOperator).await;
}
