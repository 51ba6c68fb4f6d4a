//! The ways to install it, and a release's life.

use e2e::{Live, Manual, Workload};
use serde_json::Value;
use testkit::{Chart, key_of, tool, until};

use crate::{IMAGE, NOTEBOOK, SYSTEM, example, has};

/// Deletes the CRDs, which name the release that has installed them.
async fn forget(live: &Live) {
    let names = [
        "sandboxes.agents.x-k8s.io",
        "sandboxclaims.extensions.agents.x-k8s.io",
        "sandboxtemplates.extensions.agents.x-k8s.io",
        "sandboxwarmpools.extensions.agents.x-k8s.io",
    ];
    live.kubectl(&[&["delete", "crd", "--ignore-not-found"], &names[..]].concat())
        .await;
}

fn pod_of(claim: &Value) -> String {
    format!("agents/{}", claim["status"]["sandbox"]["name"].as_str().unwrap())
}

#[tokio::test]
async fn the_quick_start_works_as_printed() {
    let live = Live::connect(&[]).await;
    live.load_controller_image("sandbox-pools").await;
    let sleep = format!("{}=/bin/sleep", tool("busybox").display());
    live.load_new_image(&["docker.io/library/busybox:1.37", "", &sleep])
        .await;
    forget(&live).await;
    let cleanup = "helm uninstall sandbox-pools -n agent-sandbox-system --wait
        kubectl delete namespace agents agent-sandbox-system
        kubectl delete lease -n kube-system sextet-sandbox-pools-all";
    let then = async || {
        live.wait_for("SandboxWarmPool", "agents/shell", has("Ready")).await;
        let claim = live.get("SandboxClaim", "agents/first").await.unwrap();
        let pod = live.get("Pod", &pod_of(&claim)).await.unwrap();
        let status = &pod["status"]["containerStatuses"][0];
        assert!(status["ready"] == true && status["restartCount"] == 0, "{pod}");
    };
    Manual::open("sandbox-pools.md").quick_start(cleanup, then).await;
    forget(&live).await;
}

#[tokio::test]
#[ignore = "slow: one more installation"]
async fn the_plain_manifest_installs_and_removes() {
    Live::connect(&[]).await.assert_plain_manifest("sandbox-pools").await;
}

/// A pool, its claims, and a Sandbox with a volume.
struct Agents;

impl Workload for Agents {
    async fn start(&self, live: &Live) {
        live.load_new_image(&[IMAGE, "", "/bin/sh=/bin/sh", "/bin/sleep=/bin/sleep"])
            .await;
        for object in example("pool.yaml").into_iter().chain(example("sandbox.yaml")) {
            live.apply(&object).await;
        }
        live.wait_for("Sandbox", NOTEBOOK, has("Ready")).await;
        self.exercise(live, 0).await;
    }

    async fn exercise(&self, live: &Live, step: usize) {
        let is_full = |pool: &Value| pool["status"]["readyReplicas"] == 3;
        live.wait_for("SandboxWarmPool", "agents/python", is_full).await;
        let mut claim = example("claim.yaml").remove(0);
        claim["metadata"]["name"] = format!("session-{step}").into();
        live.apply(&claim).await;
        let served = live.wait_for("SandboxClaim", &key_of(&claim), has("Ready")).await;
        assert_ne!(pod_of(&served), key_of(&claim), "it has started cold");
        until("the pool to be refilled", async || {
            live.pods("agents").await.len() == 5 + step
        })
        .await;
    }

    async fn pods(&self, live: &Live) -> Vec<String> {
        let first = live.get("SandboxClaim", "agents/session-0").await.unwrap();
        vec![NOTEBOOK.to_owned(), pod_of(&first)]
    }
}

#[tokio::test]
#[ignore = "slow: needs hack/tools releases"]
async fn sandboxes_run_on_through_upgrade_rollback_and_uninstall() {
    let live = Live::connect(&[SYSTEM, "agents"]).await;
    forget(&live).await;
    live.assert_lifecycle(&Chart::new("sandbox-pools", SYSTEM), &Agents)
        .await;
}
