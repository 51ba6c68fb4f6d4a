//! ConfigMaps and status.

use std::time::Duration;

use kube_utils::Key;
use mesh_config::{Controller, MeshConfig, Options, Spec};
use serde_json::{Value, json};
use testkit::{Fault, documents, until};

use crate::support::{KIND, Mesh, OUT_OF_RANGE, SYSTEM, condition, config, file};

const MAP: &str = "shop/aether-mesh-config";
const CALM: Duration = Duration::from_millis(300);
const PASSES: &str = r#"controller_runtime_reconcile_total{controller="meshconfig",result="success"}"#;
const ERRORS: &str = r#"controller_runtime_reconcile_errors_total{controller="meshconfig"}"#;

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[tokio::test]
async fn a_namespace_follows_the_base_and_keeps_its_file_when_deleted() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    let mut other = config("other", json!({}));
    other["metadata"]["name"] = "second".into();
    mesh.apply(&other).await;
    mesh.apply_yaml(&example("override.yaml")).await;
    let alone = file(&["accessLogsEnabled: false", "traceSampleRate: 1"]);
    let map = mesh.wait_for_file("checkout", &alone).await;
    for field in ["labels", "annotations", "ownerReferences", "finalizers"] {
        assert_eq!(map["metadata"][field], Value::Null);
    }
    let managed = &map["metadata"]["managedFields"][0];
    assert_eq!(
        json!([managed["manager"], managed["operation"]]),
        json!(["aether-controller", "Apply"])
    );
    let projected = mesh.wait_for_reason("checkout", "Projected").await;
    assert_eq!(
        json!([projected["status"], projected["message"]]),
        json!(["True", "projected to checkout/aether-mesh-config"])
    );

    mesh.apply_yaml(&example("base.yaml")).await;
    let layered = [
        "accessLogSuccessSampleRate: 10",
        "accessLogsEnabled: false",
        "traceSampleRate: 1",
        "tracingEnabled: true",
    ];
    mesh.wait_for_file("checkout", &file(&layered)).await;
    mesh.wait_for_reason(SYSTEM, "Projected").await;
    mesh.delete(KIND, "aether-system/default").await;
    mesh.wait_for_file("checkout", &alone).await;
    assert_eq!(mesh.wait_for_reason("checkout", "Projected").await, projected);

    mesh.delete(KIND, "checkout/default").await;
    replica.link.settle(CALM).await;
    assert!(mesh.config_map("checkout").await.is_some() && mesh.config_map(SYSTEM).await.is_some());
    assert_eq!(mesh.config_map("other").await, None);
    assert!(condition(&mesh.get(KIND, "other/second").await.unwrap()).is_null());
    assert_eq!(mesh.events("default").await, [""; 0]);
}

#[tokio::test]
async fn a_bad_object_replaces_no_file_and_stops_no_other() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    mesh.apply(&config("shop", json!({"emitStatsPod": true}))).await;
    let good = mesh.wait_for_file("shop", &file(&["emitStatsPod: true"])).await;

    mesh.apply(&config("shop", json!({"traceSampleRate": "1.5"}))).await;
    assert_eq!(
        mesh.wait_for_reason("shop", "InvalidConfig").await["message"],
        OUT_OF_RANGE
    );
    mesh.apply(&config("shop", json!({"traceSampleRate": true}))).await;
    assert_eq!(
        mesh.wait_for_reason("shop", "InvalidConfig").await["message"],
        "MeshConfig spec is invalid: spec.proxy.traceSampleRate: want a number from 0 to 1, got true"
    );
    mesh.apply(&config("other", json!({"traceSampleRate": 0.123_456_789_012_345_66})))
        .await;
    let other = mesh
        .wait_for_file("other", &file(&["traceSampleRate: 0.12345678901234566"]))
        .await;

    mesh.apply(&config(SYSTEM, json!([]))).await;
    let inherited = mesh.wait_for_reason("other", "InvalidConfig").await;
    assert!(
        inherited["message"].as_str().unwrap().contains("aether-system/default"),
        "{inherited}"
    );
    mesh.wait_for_reason(SYSTEM, "InvalidConfig").await;
    assert_eq!(
        (mesh.config_map("shop").await, mesh.config_map("other").await),
        (Some(good), Some(other))
    );
    assert_eq!(mesh.config_map(SYSTEM).await, None);
    assert_eq!(replica.program.metric(ERRORS).await, Some(0));
}

#[tokio::test]
async fn deep_nesting_and_a_malformed_status_do_no_harm() {
    let mesh = Mesh::open().await;
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    // The replies are too deep for this client to read.
    let patch = async |path: &str, body: Value| {
        let request = http::Request::patch(format!("/apis/config.aether.io/v1/namespaces/{path}"));
        let request = request
            .header("content-type", "application/merge-patch+json")
            .body(body.to_string().into_bytes());
        mesh.client().request_text(request.unwrap()).await.unwrap();
    };
    for (namespace, conditions) in [
        ("deep", deep.clone()),
        ("text", json!("rubbish")),
        ("map", json!({"a": 1})),
    ] {
        mesh.apply(&config(namespace, json!({}))).await;
        patch(
            &format!("{namespace}/meshconfigs/default/status"),
            json!({"status": {"conditions": conditions}}),
        )
        .await;
    }
    // Unlike lists, objects are mirrored level by level in the metadata's managed fields.
    let deep = (0..200).fold(deep, |inner, _| json!({"a": inner}));
    patch("deep/meshconfigs/default", json!({"spec": {"other": deep}})).await;

    let _replica = mesh.replica(&[]).await;
    mesh.wait_for_file("deep", "proxy: {}\n").await;
    patch("deep/meshconfigs/default", json!({"spec": {"other": null}})).await;
    let read = kube::Api::<MeshConfig>::namespaced(mesh.client(), "deep");
    until("a readable status", async || {
        read.get("default").await.is_ok_and(|it| it.conditions().len() == 2)
    })
    .await;
    for namespace in ["text", "map"] {
        mesh.wait_for_reason(namespace, "Projected").await;
    }
}

#[tokio::test]
async fn a_config_map_is_taken_over_and_repaired() {
    let mesh = Mesh::open().await;
    let metadata = json!({"namespace": "shop", "name": "aether-mesh-config", "labels": {"team": "shop"}});
    let data = json!({"mesh-config.yaml": "old", "notes": "kept"});
    mesh.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
        .await;
    mesh.apply(&config("shop", json!({}))).await;
    let replica = mesh.replica(&[]).await;
    let map = mesh.wait_for_file("shop", "proxy: {}\n").await;
    assert_eq!(
        json!([map["data"]["notes"], map["metadata"]["labels"]["team"]]),
        json!(["kept", "shop"])
    );

    for edit in [json!("edited"), Value::Null] {
        mesh.patch("ConfigMap", MAP, json!({"data": {"mesh-config.yaml": edit}}))
            .await;
        mesh.wait_for_file("shop", "proxy: {}\n").await;
    }
    mesh.delete("ConfigMap", MAP).await;
    mesh.wait_for_file("shop", "proxy: {}\n").await;
    let mut reads = replica
        .link
        .requests()
        .into_iter()
        .filter(|it| it.resource == "configmaps" && !it.is_write());
    assert!(reads.all(|read| read.query.contains("aether-mesh-config")));
}

#[tokio::test]
async fn status_alone_starts_no_pass_and_others_conditions_stay() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    mesh.apply(&config(SYSTEM, json!({}))).await;
    let mut ours = mesh.wait_for_reason(SYSTEM, "Projected").await;
    replica.link.settle(CALM).await;
    let before = (replica.program.metric(PASSES).await.unwrap(), replica.link.writes());

    // Aether's own controller stamps the time like this on each of its passes.
    ours["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
    let conditions = json!([{"type": "Audited", "status": "True"}, ours]);
    mesh.patch_status(KIND, "aether-system/default", json!({"conditions": conditions}))
        .await;
    replica.link.settle(CALM).await;
    assert_eq!(
        (replica.program.metric(PASSES).await.unwrap(), replica.link.writes()),
        before
    );

    mesh.apply(&config(SYSTEM, json!({"emitStatsPod": true}))).await;
    assert_eq!(
        mesh.wait_for_reason(SYSTEM, "Projected").await["lastTransitionTime"],
        "2020-01-01T00:00:00Z"
    );
    assert_eq!(
        mesh.get(KIND, "aether-system/default").await.unwrap()["status"]["conditions"][0],
        conditions[0]
    );
}

#[tokio::test]
async fn failed_writes_are_reported_and_retried() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    replica
        .link
        .intercept(|request| match (request.resource.as_str(), request.key.as_str()) {
            ("configmaps", MAP) | ("meshconfigs/status", "other/default") => Fault::Refuse(500),
            _ => Fault::None,
        });
    for namespace in ["shop", "other"] {
        mesh.apply(&config(namespace, json!({}))).await;
    }
    assert_eq!(mesh.wait_for_reason("shop", "ApplyFailed").await["status"], "False");
    mesh.wait_for_file("other", "proxy: {}\n").await;
    let attempts = || {
        replica
            .link
            .writes()
            .iter()
            .filter(|write| write.ends_with("status other/default"))
            .count()
    };
    until("the status write to be retried", async || attempts() > 2).await;
    assert!(replica.program.metric(ERRORS).await > Some(0));

    replica.link.intercept(|_| Fault::None);
    for namespace in ["shop", "other"] {
        mesh.wait_for_reason(namespace, "Projected").await;
    }
}

#[tokio::test]
async fn a_terminating_namespace_is_not_retried() {
    let mesh = Mesh::open().await;
    mesh.apply(&config("leaving", json!({}))).await;
    mesh.delete("Namespace", "leaving").await;
    let metadata = json!({"namespace": "leaving", "name": "probe"});
    until("the API server to refuse new objects", async || {
        let mut probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        probe["metadata"]["name"] = format!("probe-{}", fastrand::u32(..)).into();
        mesh.try_apply(&probe).await.is_err()
    })
    .await;
    let replica = mesh.replica(&[]).await;
    mesh.wait_for_reason("leaving", "ApplyFailed").await;
    replica.link.settle(CALM).await;
    assert_eq!(
        replica.link.writes(),
        [
            "patch configmaps leaving/aether-mesh-config",
            "patch meshconfigs/status leaving/default"
        ]
    );
}

#[tokio::test]
async fn a_library_reconciles_one_object_once() {
    let mesh = Mesh::open().await;
    mesh.apply(&config("base", json!({"tracingEnabled": true}))).await;
    mesh.apply(&config("bad", json!({"traceSampleRate": "2"}))).await;
    mesh.apply(&json!(MeshConfig::new("shop", &Spec::default()))).await;
    let link = mesh.link().await;
    let controller = Controller::new(link.client(), Options::new("base"));

    link.intercept(|request| {
        if request.key.starts_with("base") {
            Fault::Refuse(500)
        } else {
            Fault::None
        }
    });
    assert!(
        controller.reconcile(&Key::new("shop", "default")).await.is_err(),
        "a base that cannot be read is not absent"
    );
    link.intercept(|_| Fault::None);
    for (namespace, name) in [("shop", "second"), ("nowhere", "default"), ("shop", "default")] {
        assert_eq!(
            controller.reconcile(&Key::new(namespace, name)).await,
            Ok(kube_utils::Next::OnChange)
        );
    }
    assert_eq!(
        link.writes(),
        [
            format!("patch configmaps {MAP}"),
            "patch meshconfigs/status shop/default".to_owned()
        ]
    );
    mesh.wait_for_file("shop", &file(&["tracingEnabled: true"])).await;
    assert_eq!(
        controller
            .reconcile(&Key::new("bad", "default"))
            .await
            .unwrap_err()
            .message(),
        OUT_OF_RANGE
    );
}

#[tokio::test]
#[ignore = "needs a folder of upstream's manifests in SEXTET_SAMPLES"]
async fn upstream_samples_have_their_outcomes() {
    let mesh = Mesh::open().await;
    let _replica = mesh.replica(&[]).await;
    let full = |on: bool| {
        let logs = format!("accessLogsEnabled: {on}");
        let tracing = format!("tracingEnabled: {on}");
        file(&[
            "accessLogSuccessSampleRate: 100",
            &logs,
            "emitStatsPod: false",
            "traceSampleRate: 0.01",
            &tracing,
        ])
    };
    for (name, yaml) in testkit::samples("mesh-config") {
        let wanted = match name.trim_end_matches(".yaml") {
            "chart-control-plane" | "chart-hook" => Some("proxy: {}\n".to_owned()),
            "chart-edge" => Some("{}\n".to_owned()),
            "chart-values-example" => Some(full(false)),
            "getting-started" => Some(full(true)),
            "inheritance" => Some(file(&["accessLogsEnabled: true", "traceSampleRate: 0.1"])),
            "unknown-field" => Some(file(&["tracingEnabled: true"])),
            "invalid-trace-rate" => None,
            _ => panic!("no outcome is known for {name}"),
        };
        let objects = documents(&yaml);
        let namespace = objects.last().unwrap()["metadata"]["namespace"].as_str().unwrap();
        let Some(file) = wanted else {
            let refusal = mesh.try_apply(&objects[0]).await.unwrap_err().to_string();
            assert!(refusal.contains("less than or equal to 1"), "{refusal}");
            continue;
        };
        mesh.apply_yaml(&yaml).await;
        mesh.wait_for_reason(namespace, "Projected").await;
        mesh.wait_for_file(namespace, &file).await;
        for object in &objects {
            mesh.delete(KIND, &testkit::key_of(object)).await;
        }
    }
}
