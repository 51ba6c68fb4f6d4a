use e2e::{controller, example_file, print_table};
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Program, documents, eventually, free_port, key_of};

use crate::{Shown, say};

const SYSTEM: &str = "aether-system";

pub(crate) async fn show(cluster: &Cluster) -> Shown {
    say("mesh-config: installing its chart's CRD, RBAC and webhook");
    let chart = Chart::new("mesh-config", SYSTEM);
    let account = chart.grant_access(cluster).await;
    let objects = chart.render().await;
    let port = free_port();
    let one = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap().clone();
    let mut command = controller("mesh-config");
    command
        .arg("--node-taint-guard=false")
        .env("KUBECONFIG", &account.kubeconfig)
        .env("POD_NAMESPACE", SYSTEM);
    command
        .arg("--leader-election-id=mesh-config")
        .arg(format!("--webhook-bind-address=127.0.0.1:{port}"));
    // There are no Pods here, so the Service is another name for this machine.
    let mut service = one("Service");
    let mut webhook = one("ValidatingWebhookConfiguration");
    service["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
    webhook["webhooks"][0]["clientConfig"]["service"]["port"] = port.into();
    cluster.apply(&service).await;
    cluster.apply(&webhook).await;
    let name = key_of(&webhook);
    command.args(["--webhook-service=mesh-config", "--webhook-config-name", &name]);
    let controller = Program::start(&mut command).await;

    say("Applying mesh-wide settings, and a namespace that overrides two of them");
    for file in ["base.yaml", "override.yaml"] {
        cluster.apply_yaml(&example_file("mesh-config", file)).await;
    }
    let base = projected(cluster, SYSTEM).await;
    let layered = projected(cluster, "checkout").await;
    let row = |(base, layered): (&str, &str)| {
        let (name, base) = base.trim().split_once(": ")?;
        let (_, layered) = layered.split_once(": ")?;
        Some([name, base, layered].map(str::to_owned))
    };
    let rows: Vec<_> = base.lines().zip(layered.lines()).filter_map(row).collect();
    print_table(["SETTING", "AETHER-SYSTEM", "CHECKOUT"], &rows);

    say("Asking to trace 150% of requests");
    let mut invalid = documents(&example_file("mesh-config", "override.yaml")).remove(0);
    // In quotes, it gets past the schema to the webhook.
    invalid["spec"]["proxy"]["traceSampleRate"] = "1.5".into();
    invalid["metadata"]["namespace"] = "default".into();
    let refusal = eventually("a refusal", async || {
        if let Err(kube::Error::Api(status)) = cluster.try_apply(&invalid).await {
            return Some(status.message);
        }
        // The API server has not seen the webhook yet.
        cluster.delete("MeshConfig", "default/default").await;
        None
    })
    .await;
    println!("\n  {refusal}\n");

    say("Deleting the ConfigMap that agents mount");
    cluster.delete("ConfigMap", "checkout/aether-mesh-config").await;
    let is_repaired = projected(cluster, "checkout").await == layered;
    say("It is back");
    let is_right = is_repaired && layered.contains("traceSampleRate: 1\n") && refusal.contains("trace_sample_rate");
    Shown {
        is_right,
        _controller: controller,
    }
}

/// A namespace's file, once it has the setting that only the base gives.
async fn projected(cluster: &Cluster, namespace: &str) -> String {
    let file = |map: &Value| map["data"]["mesh-config.yaml"].as_str().unwrap_or_default().to_owned();
    let key = format!("{namespace}/aether-mesh-config");
    file(
        &cluster
            .wait_for("ConfigMap", &key, |map| file(map).contains("tracingEnabled"))
            .await,
    )
}
