//! mesh-config's chart and image. The API server reaches the webhook through its Service.
#![cfg(test)]

mod aether;
mod install;
mod same_answers;
mod switch;

use std::time::Duration;

use e2e::{Live, example_file};
use serde_json::{Value, json};
use testkit::{Chart, documents, key_of, until};

const SYSTEM: &str = "e2e-mesh-config";
const TENANT: &str = "e2e-mesh-tenant";

fn example(file: &str, namespace: &str) -> Value {
    let mut object = documents(&example_file("mesh-config", file)).remove(0);
    object["metadata"]["namespace"] = namespace.into();
    object
}

/// A CRD that an earlier test has left names that test's release.
async fn forget(live: &Live) {
    let left = ["crd/meshconfigs.config.aether.io", "lease/sextet-mesh-config-all"];
    live.kubectl(&[&["delete", "--ignore-not-found", "--namespace=kube-system"], &left[..]].concat())
        .await;
}

async fn refusal(live: &Live) -> Result<(), String> {
    let mut invalid = example("override.yaml", TENANT);
    // In quotes, it gets past the schema to the webhook.
    invalid["spec"]["proxy"]["traceSampleRate"] = "1.5".into();
    let objects = kube::Api::<mesh_config::MeshConfig>::namespaced(live.client(), TENANT);
    let params = kube::api::PatchParams::apply("test").force().dry_run();
    match objects
        .patch("default", &params, &kube::api::Patch::Apply(invalid))
        .await
    {
        Err(kube::Error::Api(status)) if status.message.contains("proxy.trace_sample_rate: must be") => Ok(()),
        outcome => Err(format!("{outcome:?}")),
    }
}

async fn base_reaches_the_tenant(live: &Live, percent: u32) {
    let mut base = example("base.yaml", SYSTEM);
    base["spec"]["proxy"]["accessLogSuccessSampleRate"] = percent.into();
    live.apply(&base).await;
    let file = format!(
        "proxy:\n  accessLogSuccessSampleRate: {percent}\n  accessLogsEnabled: false\n  traceSampleRate: 1\n  tracingEnabled: true\n"
    );
    let key = format!("{TENANT}/aether-mesh-config");
    live.wait_for("ConfigMap", &key, |map| map["data"]["mesh-config.yaml"] == file)
        .await;
}

#[tokio::test]
async fn admission_and_projection_go_on_through_an_upgrade() {
    let live = Live::connect(&[SYSTEM, TENANT]).await;
    forget(&live).await;
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    live.patch("Namespace", SYSTEM, json!({"metadata": {"labels": labels}}))
        .await;
    let values = json!({"fallbackNamespace": SYSTEM, "webhook": {"failurePolicy": "Fail"}});
    let chart = Chart::new("mesh-config", SYSTEM).with(&values);
    let release = live.install(&chart).await;
    until("the API server to reach the webhook", async || {
        refusal(&live).await.is_ok()
    })
    .await;
    live.apply(&example("override.yaml", TENANT)).await;
    base_reaches_the_tenant(&live, 10).await;

    let first_pods: Vec<String> = live.pods(SYSTEM).await.iter().map(key_of).collect();
    let upgrade = async {
        live.upgrade(&chart.clone().with(&json!({"log": {"level": "debug"}})))
            .await;
        for pod in &first_pods {
            live.wait_gone("Pod", pod).await;
        }
    };
    let traffic = async {
        loop {
            if let Err(outcome) = refusal(&live).await {
                return outcome;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        () = upgrade => {}
        outcome = traffic => panic!("a request failed during the upgrade: {outcome}"),
    }
    base_reaches_the_tenant(&live, 20).await;

    drop(release);
    assert!(live.get("MeshConfig", &format!("{TENANT}/default")).await.is_some());
    assert!(
        live.get("ConfigMap", &format!("{TENANT}/aether-mesh-config"))
            .await
            .is_some()
    );
}
