//! The ways to install it, and a release's life.

use std::time::{Duration, Instant};

use e2e::{Live, Manual, Workload};
use serde_json::json;
use testkit::{Chart, tool, until};

use crate::{SYSTEM, TENANT, base_reaches_the_tenant, example, forget, refusal};

const READER: &str = "localhost/e2e/reader:0";

#[tokio::test]
async fn the_quick_start_works_as_printed() {
    let live = Live::connect(&[]).await;
    live.load_controller_image("mesh-config").await;
    forget(&live).await;
    let cleanup = "helm uninstall mesh-config -n aether-system --wait; kubectl delete namespace checkout aether-system";
    let layered = "proxy:\n  traceSampleRate: 1\n  tracingEnabled: true\n";
    let then = async || {
        let is_layered = |map: &serde_json::Value| map["data"]["mesh-config.yaml"] == layered;
        live.wait_for("ConfigMap", "checkout/aether-mesh-config", is_layered)
            .await;
    };
    Manual::open("mesh-config.md").quick_start(cleanup, then).await;
    forget(&live).await;
}

#[tokio::test]
#[ignore = "slow: one more installation"]
async fn the_plain_manifest_installs_and_removes() {
    Live::connect(&[]).await.assert_plain_manifest("mesh-config").await;
}

/// A Pod that mounts the ConfigMap, as an agent does.
struct Reader;

impl Workload for Reader {
    async fn start(&self, live: &Live) {
        let busybox = format!("{}=/busybox", tool("busybox").display());
        live.load_new_image(&[READER, "/busybox", &busybox]).await;
        until("the webhook to answer", async || refusal(live).await.is_ok()).await;
        live.apply(&example("override.yaml", TENANT)).await;
        base_reaches_the_tenant(live, 0).await;
        let container = json!({
            "name": "reader", "image": READER, "args": ["tail", "-f", "/etc/aether/mesh-config.yaml"],
            "volumeMounts": [{"name": "config", "mountPath": "/etc/aether"}],
        });
        let volume = json!({"name": "config", "configMap": {"name": "aether-mesh-config"}});
        let spec = json!({"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 0});
        let metadata = json!({"namespace": TENANT, "name": "reader"});
        live.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
            .await;
    }

    async fn exercise(&self, live: &Live, step: usize) {
        until("the webhook to answer", async || refusal(live).await.is_ok()).await;
        base_reaches_the_tenant(live, step.try_into().unwrap()).await;
    }

    fn pods(&self, _: &Live) -> impl Future<Output = Vec<String>> {
        std::future::ready(vec![format!("{TENANT}/reader")])
    }
}

/// Prints for how long the webhook was away each time, from its first answer on.
async fn print_gaps(live: &Live) {
    let (mut answered_at, mut is_away) = (None::<Instant>, false);
    loop {
        let answers = refusal(live).await.is_ok();
        if answers
            && let Some(last) = answered_at.replace(Instant::now())
            && is_away
        {
            eprintln!("the webhook was away for {:.1?}", last.elapsed());
        }
        is_away = !answers;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test]
#[ignore = "slow: needs hack/tools releases"]
async fn a_pod_runs_on_through_upgrade_rollback_and_uninstall() {
    let live = Live::connect(&[SYSTEM, TENANT]).await;
    forget(&live).await;
    let values = json!({"fallbackNamespace": SYSTEM, "webhook": {"failurePolicy": "Fail"}});
    let chart = Chart::new("mesh-config", SYSTEM).with(&values);
    tokio::select! {
        () = live.assert_lifecycle(&chart, &Reader) => {}
        () = print_gaps(&live) => {}
    }
    forget(&live).await;
}
