//! The command line.

use std::process::Command;

use serde_json::json;
use testkit::{Link, Process, Scratch, eventually, free_port, http_get, run};

use crate::{
    authority::Authority,
    support::{BINARY, Mesh, command, config, mount},
};

#[tokio::test]
async fn it_takes_the_flags_ports_and_lease_of_aethers_controller() {
    let mesh = Mesh::open().await;
    let link = Link::to(&mesh.client()).await;
    let scratch = Scratch::new();
    let [webhook, probes, metrics] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    let mut command = command(&link);
    command
        .env("TMPDIR", scratch.join(""))
        .args(["--webhook-bind-address", &webhook]);
    command.args([
        "--health-probe-bind-address",
        &probes,
        "--metrics-bind-address",
        &metrics,
    ]);
    command.args([
        "--otel-enabled",
        "--mesh-config-configmap",
        "prod-mesh-config",
        "--logs-enabled=false",
    ]);
    command.args([
        "--trace-export=",
        "--otlp-endpoint=",
        "--mesh-domain",
        "",
        "--identity-gate-timeout=0s",
        "--debug",
    ]);
    let (code, output) = run(&mut command).await;
    assert!(
        code == 1 && output.contains("k8s-webhook-server/serving-certs/tls.crt"),
        "{output}"
    );

    mount(
        &scratch.join("k8s-webhook-server/serving-certs"),
        &Authority::new("files").issue(),
    );
    let process = Process::spawn(&mut command);
    mesh.apply(&config("shop", json!({}))).await;
    assert_eq!(
        mesh.wait_for_reason("shop", "Projected").await["message"],
        "projected to shop/prod-mesh-config"
    );
    assert!(
        mesh.get("Lease", "aether-system/aether-controller.config.aether.io")
            .await
            .is_some()
    );
    let get = async |url: String| eventually("an answer", async || http_get(&url).await).await.text;
    assert_eq!(get(format!("http://{probes}/readyz")).await, "ok");
    assert_eq!(
        get(format!("http://{probes}/readyz?verbose")).await,
        "[+]readyz ok\n[+]cache-sync ok\n"
    );
    let metrics = get(format!("http://{metrics}/metrics")).await;
    assert!(metrics.contains("controller_runtime_reconcile_time_seconds") && !metrics.contains("aether_controller"));
    let ignored = "--otel-enabled --logs-enabled --trace-export";
    assert_eq!(process.stderr().matches(ignored).count(), 1);
}

#[tokio::test]
async fn an_unknown_flag_is_an_error() {
    let (code, output) = run(Command::new(BINARY).arg("--spire-enable")).await;
    assert!(code == 1 && output.contains("unexpected argument"), "{output}");
}

#[tokio::test]
async fn a_plan_needs_no_certificate_and_writes_nothing() {
    let mesh = Mesh::open().await;
    mesh.apply(&config("base", json!({"tracingEnabled": true}))).await;
    mesh.apply(&config("shop", json!({}))).await;
    let link = mesh.link().await;
    let beside = ["plan", "--fallback-namespace=base", "--node-taint-guard=false"];
    let plan = async |flags: &[&str]| run(command(&link).args(beside).args(flags)).await;
    let (code, output) = plan(&[]).await;
    assert!(
        code == 2 && output.contains("shop/aether-mesh-config") && output.contains("tracingEnabled"),
        "{output}"
    );

    let metrics = format!("127.0.0.1:{}", free_port());
    let replica = mesh
        .replica(&[
            "--fallback-namespace=base",
            "--metrics-enabled=false",
            "--metrics-bind-address",
            &metrics,
        ])
        .await;
    assert!(http_get(&format!("http://{metrics}/metrics")).await.is_none());
    for namespace in ["base", "shop"] {
        mesh.wait_for_reason(namespace, "Projected").await;
    }
    drop(replica);
    let (code, output) = plan(&[]).await;
    // The chart's own role may not list webhooks.
    assert!(
        code == 0 && output.starts_with("No writes are due.") && output.contains("cannot tell whether a webhook"),
        "{output}"
    );
    let (code, output) = run(command(&link).arg("plan").env_remove("POD_NAMESPACE")).await;
    assert!(code == 1 && output.contains("pass --fallback-namespace"), "{output}");
    let (code, output) = plan(&["--fallback-namespace=typo"]).await;
    assert!(
        code == 2 && output.contains("inherits nothing, as there is no typo/default"),
        "{output}"
    );

    let socket = format!("--spire-workload-socket={}", Scratch::new().join("socket").display());
    let (code, output) = plan(&["--spire-enabled", &socket, "--webhook-config-name=hooks"]).await;
    assert!(code == 1 && output.contains("caBundle is due is unknown"), "{output}");
    assert!(link.requests().iter().all(|request| !request.is_write()));
}

#[tokio::test]
async fn a_plan_fails_while_an_object_is_refused() {
    let mesh = Mesh::open().await;
    mesh.apply(&config("shop", json!({"traceSampleRate": "2"}))).await;
    let replica = mesh.replica(&[]).await;
    mesh.wait_for_reason("shop", "InvalidConfig").await;
    drop(replica);
    let (code, output) = run(command(&mesh.link().await).arg("plan")).await;
    assert!(
        code == 1 && output.starts_with("No writes are due.") && output.contains("InvalidConfig"),
        "{output}"
    );
}

#[tokio::test]
async fn a_leader_that_loses_its_lease_exits_with_an_error() {
    let mesh = Mesh::open().await;
    let mut replica = mesh.replica(&[]).await;
    replica.program.wait_until_leading(true).await;
    replica.link.cut();
    assert_eq!(replica.program.wait().await.code(), Some(1));
}
