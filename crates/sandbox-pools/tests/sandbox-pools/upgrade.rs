use std::process::Command;

use serde_json::json;
use testkit::{
    Chart, Cluster, Link, Request, until,
    upgrade::{Upgrade, assert_takes_over},
};

use crate::support::{
    BINARY, CLAIM, POOL, SANDBOX, bound, chart, claim, is_ready, owner, pool, reason, sandbox, template, volumes,
};

struct SandboxPools;

impl Upgrade for SandboxPools {
    const REPORTED: &[&str] = &[SANDBOX, POOL, CLAIM];
    const BINARY: &str = BINARY;

    fn chart(&self) -> Chart {
        chart()
    }

    fn command(&self, binary: &str, link: &Link) -> Command {
        let mut command = link.command(binary, "system");
        command.arg("--extensions");
        command
    }

    async fn settle(&self, cluster: &Cluster) {
        let labelled = json!({"metadata": {"labels": {"team": "a"}}});
        let blueprint = json!({"service": true, "volumeClaimTemplates": volumes(), "podTemplate": labelled});
        let mut shell = template(blueprint.clone());
        shell["spec"]["envVarsInjectionPolicy"] = "Allowed".into();
        cluster.apply(&shell).await;
        cluster
            .apply(&pool(1, json!({"updateStrategy": {"type": "Recreate"}})))
            .await;
        cluster
            .wait_for(POOL, "lab/warm", |pool| pool["status"]["readyReplicas"] == 1)
            .await;

        let retained = json!({"volumeClaimTemplates": volumes(), "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}});
        let objects = [
            (
                claim("taken", json!({"additionalPodMetadata": {"annotations": {"a": "b"}}})),
                "DependenciesReady",
            ),
            (
                claim("cold", json!({"env": [{"name": "A", "value": "b"}]})),
                "DependenciesReady",
            ),
            (
                claim("lost", json!({"warmPoolRef": {"name": "none"}})),
                "WarmPoolNotFound",
            ),
            (sandbox("box", blueprint), "DependenciesReady"),
            (sandbox("retained", retained), "DependenciesReady"),
            (
                sandbox("asleep", json!({"operatingMode": "Suspended"})),
                "SandboxSuspended",
            ),
        ];
        for (object, wanted) in objects {
            cluster.apply(&object).await;
            let kind = object["kind"].as_str().unwrap();
            cluster
                .wait_for(kind, &testkit::key_of(&object), |it| reason(it) == wanted)
                .await;
        }
        until("the refill", async || {
            cluster
                .list(SANDBOX)
                .await
                .iter()
                .any(|it| owner(it)["kind"] == POOL && is_ready(it))
        })
        .await;
    }

    /// Each Sandbox's record of its volumes, each claim's of its Sandbox, and each policy's reference to itself and new default rules.
    fn is_named(&self, write: &Request) -> bool {
        let annotations = write.body["metadata"]["annotations"].as_object();
        let only = |key: &str| annotations.is_some_and(|all| all.keys().eq([key]));
        match (write.verb, &*write.resource) {
            ("patch", "sandboxes") => only("agents.x-k8s.io/volume-uids") && write.body["spec"].is_null(),
            ("patch", "sandboxclaims") => only("agents.x-k8s.io/binding") && write.body["spec"].is_null(),
            ("patch", "networkpolicies") => only("agents.x-k8s.io/sandbox-template-ref"),
            _ => false,
        }
    }

    async fn afterwards(&self, cluster: &Cluster) {
        assert!(is_ready(&cluster.get(CLAIM, "lab/taken").await.unwrap()));
        cluster.apply(&claim("new", json!({}))).await;
        assert!(bound(&cluster.wait_for(CLAIM, "lab/new", is_ready).await).starts_with("lab/warm-"));
    }
}

#[tokio::test]
#[ignore = "needs hack/tools releases"]
async fn takes_over_from_each_earlier_release() {
    assert_takes_over(&SandboxPools).await;
}
