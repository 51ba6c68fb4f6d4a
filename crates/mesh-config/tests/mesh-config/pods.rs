//! The mutation of Pods.

use std::process::Command;

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::api::PostParams;
use serde_json::{Value, json};
use testkit::{Api, documents, eventually, run};

use crate::support::{BINARY, MUTATING, Mesh, Replica, SYSTEM, command, replacing_chart};

const MANAGED: &str = "aether.io/managed";
const GATE: [&str; 2] = ["--identity-gate=true", "--identity-gate-image=registry.example/agent:2"];

/// One that the Pod Security level `restricted` admits.
fn pod(changes: &Value) -> Value {
    let security = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let containers = json!([{"name": "app", "image": "app", "securityContext": security}]);
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": containers}});
    json_patch::merge(&mut pod, changes);
    pod
}

async fn patch_for(replica: &Replica, request: Value) -> Value {
    let response = replica.review("/mutate", request).await;
    assert_eq!(response["allowed"], true);
    let decode = |patch| serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
    response["patch"].as_str().map_or(json!([]), decode)
}

/// What the API server would store.
async fn admitted(api: &Api, namespace: &str, changes: Value) -> Result<Value, kube::Error> {
    let params = PostParams {
        dry_run: true,
        field_manager: None,
    };
    let pod = serde_json::from_value(pod(&changes)).unwrap();
    let stored = api
        .collection("Pod", Some(namespace))
        .await
        .create(&params, &pod)
        .await?;
    Ok(json!(stored))
}

/// Installs the chart's webhooks, pointed at `replica`, and waits until they are called for the namespace `meshed`.
async fn register(mesh: &Mesh, replica: &Replica) {
    let labels = json!({MANAGED: "true", "pod-security.kubernetes.io/enforce": "restricted"});
    mesh.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "meshed", "labels": labels}}))
        .await;
    let mut objects = replacing_chart().render().await.into_iter();
    let mut configuration = objects.find(|object| object["kind"] == MUTATING).unwrap();
    for webhook in configuration["webhooks"].as_array_mut().unwrap() {
        let path = webhook["clientConfig"]["service"]["path"].as_str().unwrap();
        let url = format!("https://localhost:{}{path}", replica.webhook.0);
        webhook["clientConfig"] = json!({"url": url, "caBundle": BASE64_STANDARD.encode(replica.authority.pem())});
    }
    mesh.apply(&configuration).await;
    eventually("a Pod to be added to the mesh", async || {
        let pod = admitted(mesh, "meshed", json!({})).await.ok()?;
        (pod["metadata"]["labels"][MANAGED] == "true").then_some(())
    })
    .await;
}

#[tokio::test]
async fn each_pod_gets_its_patch() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    let cases = documents(include_str!("pods.yaml")).remove(0);
    for case in cases.as_array().unwrap() {
        let patch = patch_for(&replica, json!({"object": pod(&case["pod"])})).await;
        assert_eq!(patch, case["patch"], "{}", case["pod"]);
    }
    // The API server would refuse an update that changes dnsConfig.
    let update = json!({"operation": "UPDATE", "object": pod(&json!({}))});
    assert_eq!(patch_for(&replica, update).await, json!([]));
    let odd = json!({"object": pod(&json!({"spec": {"dnsConfig": 1}}))});
    assert_eq!(replica.review("/mutate", odd).await["allowed"], false);
    let series = r#"controller_runtime_webhook_requests_total{code="200",webhook="/mutate"}"#;
    assert_eq!(
        replica.program.metric(series).await,
        Some(cases.as_array().unwrap().len() as u64 + 2)
    );
}

#[tokio::test]
async fn the_chart_lets_no_pod_of_the_mesh_past_and_holds_up_no_other() {
    let mesh = Mesh::open().await;
    mesh.ensure_namespace("plain").await;
    let mut replica = mesh.replica(&["--mesh-domain=mesh.example.org"]).await;
    register(&mesh, &replica).await;
    let labelled = |value: &str| json!({"metadata": {"labels": {MANAGED: value}}});
    let members = [
        ("meshed", json!({})),
        ("meshed", labelled("true")),
        ("plain", labelled("true")),
    ];
    for (namespace, changes) in members.clone() {
        let pod = admitted(&mesh, namespace, changes).await.unwrap();
        assert_eq!(
            pod["spec"]["dnsConfig"],
            json!({"options": [{"name": "ndots", "value": "3"}]})
        );
        assert!(pod["spec"]["initContainers"].is_null());
    }

    replica.program.kill();
    for (namespace, changes) in members {
        assert!(admitted(&mesh, namespace, changes).await.is_err());
    }
    for (namespace, changes) in [
        ("meshed", labelled("false")),
        ("plain", json!({})),
        (SYSTEM, labelled("true")),
    ] {
        assert!(admitted(&mesh, namespace, changes).await.unwrap()["spec"]["dnsConfig"].is_null());
    }
}

#[tokio::test]
async fn the_identity_gate_comes_first_and_once() {
    let mesh = Mesh::open().await;
    let flags = [
        "--identity-gate-timeout=2m",
        "--identity-gate-memory-limit=",
        "--identity-gate-cpu-limit=0.5",
    ];
    let replica = mesh.replica(&[&GATE[..], &flags].concat()).await;
    register(&mesh, &replica).await;
    let mut own = pod(&json!({}))["spec"]["containers"].clone();
    own[0]["name"] = "migrate".into();
    let changes = json!({"spec": {"initContainers": own, "volumes": [{"name": "data", "emptyDir": {}}]}});
    for changes in [json!({}), changes] {
        let gated = admitted(&mesh, "meshed", changes).await.unwrap();
        let gate = &gated["spec"]["initContainers"][0];
        let wanted = json!({
            "name": "aether-identity-ready", "image": "registry.example/agent:2", "command": ["/identity-ready"],
            "args": ["--spire-workload-socket=/run/secrets/workload-spiffe-uds/socket", "--timeout=2m0s"],
            "resources": {"requests": {"cpu": "5m", "memory": "16Mi"}, "limits": {"cpu": "500m"}},
            "volumeMounts": [{"name": "aether-identity-gate-spiffe", "mountPath": "/run/secrets/workload-spiffe-uds", "readOnly": true}],
        });
        for (field, value) in wanted.as_object().unwrap() {
            assert_eq!(&gate[field], value, "{field}");
        }
        let volume = gated["spec"]["volumes"].as_array().unwrap().last().unwrap();
        assert_eq!(volume["csi"], json!({"driver": "csi.spiffe.io", "readOnly": true}));
        assert!(gated["spec"]["containers"][0]["volumeMounts"].is_null());
        assert_eq!(patch_for(&replica, json!({"object": gated})).await, json!([]));
    }

    for (namespace, changes) in [
        (
            "shop",
            json!({"metadata": {"annotations": {"aether.io/identity-gate": "false"}}}),
        ),
        ("shop", json!({"spec": {"hostNetwork": true}})),
        ("spire-server", json!({})),
    ] {
        let patch = patch_for(&replica, json!({"namespace": namespace, "object": pod(&changes)})).await;
        assert_eq!(patch.as_array().unwrap().len(), 2, "only the label and ndots: {patch}");
    }
}

#[tokio::test]
async fn a_gate_that_would_spoil_every_pod_stops_the_start() {
    let mesh = Mesh::open().await;
    let link = mesh.link().await;
    for flag in [
        "--identity-gate-image=",
        "--identity-gate-image-pull-policy=Sometimes",
        "--identity-gate-workload-socket=/socket",
        "--identity-gate-workload-socket=run/socket",
        "--identity-gate-timeout=-1s",
        "--identity-gate-cpu-request=lots",
        "--identity-gate-memory-limit=1Mi",
    ] {
        let (code, output) = run(command(&link).arg("plan").args(GATE).arg(flag)).await;
        assert!(
            code == 1 && output.contains(flag.split('=').next().unwrap()),
            "{flag}: {output}"
        );
    }
    let (_, help) = run(Command::new(BINARY).arg("--help")).await;
    assert!(help.contains("--identity-gate-image"));
}
