//! What the schema refuses without a webhook.

use serde_json::{Value, json};
use testkit::until;

use crate::support::{KIND, Mesh, config, file};

const DEFINITION: &str = "meshconfigs.config.aether.io";

fn bad_values() -> [(Value, &'static str); 9] {
    [
        (json!({"tracingEnabled": "true"}), "true or false, without quotes"),
        (json!({"access_logs_enabled": 1}), "supported values"),
        (json!({"emitStatsPod": {}}), "supported values"),
        (json!({"traceSampleRate": 1.5}), "less than or equal to 1"),
        (json!({"trace_sample_rate": -0.1}), "greater than or equal to 0"),
        (json!({"traceSampleRate": "NaN"}), "a_number_from_0_to_1>"),
        (json!({"accessLogSuccessSampleRate": "10%"}), "a_number_from_0_to_100"),
        (json!({"accessLogSuccessSampleRate": 101}), "less than or equal to 100"),
        (json!({"accessLogSuccessSampleRate": 0.5}), "a multiple of 1"),
    ]
}

/// Waits for the definition to be in force, which shows in whether it refuses a bad value.
async fn set_versions(mesh: &Mesh, versions: Value, refuses: bool) {
    mesh.patch(
        "CustomResourceDefinition",
        DEFINITION,
        json!({"spec": {"versions": versions}}),
    )
    .await;
    let mut rate = 1;
    until("the definition to be in force", async || {
        rate += 1;
        mesh.try_apply(&config("probe", json!({"traceSampleRate": rate})))
            .await
            .is_err()
            == refuses
    })
    .await;
}

#[tokio::test]
async fn bad_values_are_refused_and_all_that_aether_reads_is_not() {
    let mesh = Mesh::open().await;
    for (proxy, text) in bad_values() {
        let refusal = mesh.try_apply(&config("shop", proxy)).await.unwrap_err().to_string();
        assert!(refusal.contains(text), "{refusal}");
    }
    for proxy in [
        Value::Null,
        json!({"tracingEnabled": null, "traceSampleRate": null, "emit_stats_pod": false}),
        json!({"traceSampleRate": "1e-2", "accessLogSuccessSampleRate": "25.0"}),
        json!({"traceSampleRate": 1, "accessLogSuccessSampleRate": 100.0}),
        json!({"traceSampleRate": 0, "accessLogSuccessSampleRate": 0}),
    ] {
        mesh.apply(&config("shop", proxy)).await;
    }
    let unknown = json!({"futureKnob": [42]});
    assert_eq!(
        mesh.apply(&config("shop", unknown.clone())).await["spec"]["proxy"],
        unknown
    );
}

#[tokio::test]
async fn a_stored_bad_value_is_reported_and_traps_nothing() {
    let mesh = Mesh::open().await;
    let definition = mesh.get("CustomResourceDefinition", DEFINITION).await.unwrap();
    let strict = definition["spec"]["versions"].clone();
    let mut lax = strict.clone();
    lax[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"].take();
    let numbered = bad_values().into_iter().enumerate();
    let stored: Vec<_> = numbered
        .map(|(number, (proxy, _))| (format!("shop-{number}"), proxy))
        .collect();
    set_versions(&mesh, lax, false).await;
    for (namespace, proxy) in &stored {
        mesh.apply(&config(namespace, proxy.clone())).await;
    }
    set_versions(&mesh, strict, true).await;

    let _replica = mesh.replica(&[]).await;
    for (namespace, mut proxy) in stored {
        mesh.wait_for_reason(&namespace, "InvalidConfig").await;
        proxy["elsewhere"] = true.into();
        mesh.apply(&config(&namespace, proxy)).await;
        let key = format!("{namespace}/default");
        mesh.patch(KIND, &key, json!({"metadata": {"finalizers": ["example.test/hold"]}}))
            .await;
        mesh.delete(KIND, &key).await;
        mesh.patch(KIND, &key, json!({"metadata": {"finalizers": null}})).await;
        mesh.wait_gone(KIND, &key).await;
    }
    mesh.apply(&config("probe", json!({"traceSampleRate": 1}))).await;
    mesh.wait_for_file("probe", &file(&["traceSampleRate: 1"])).await;
}
