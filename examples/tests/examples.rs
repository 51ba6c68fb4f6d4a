//! The examples, as programs on a real API server.
#![allow(clippy::unwrap_used)]

use std::{fs, process::Command};

use serde_json::{Value, json};
use testkit::{
    Cluster, Link, Process, Program, documents, http_get, repository, run,
    status::{assert_fails_wait, assert_passes_wait},
};

async fn cluster_for(binary: &str) -> (Cluster, Link) {
    let cluster = Cluster::start().await;
    cluster
        .install_crds(documents(
            &Process::output(Command::new(binary).args(["crds", "--default-status"])).await,
        ))
        .await;
    cluster.ensure_namespace("system").await;
    let link = Link::to(&cluster.client()).await;
    (cluster, link)
}

fn greeting(name: &str, guests: &[&str]) -> Value {
    let metadata = json!({"namespace": "shop", "name": name});
    json!({"apiVersion": "example.com/v1", "kind": "Greeting", "metadata": metadata, "spec": {"guests": guests}})
}

#[tokio::test]
async fn a_short_controller_keeps_its_children_and_tells_the_truth() {
    let binary = env!("CARGO_BIN_EXE_greeter");
    assert!(include_str!("../src/bin/greeter.rs").lines().count() < 100);
    let (cluster, link) = cluster_for(binary).await;
    cluster.apply(&greeting("morning", &["world", "moon"])).await;
    let (code, plan) = run(link.command(binary, "system").arg("plan")).await;
    assert!(code == 2 && plan.contains("Hello, world!"), "{plan}");

    let program = Program::start(&mut link.command(binary, "system")).await;
    let is_right = |map: &Value| map["data"]["text"] == "Hello, world!";
    cluster.wait_for("ConfigMap", "shop/morning-world", is_right).await;
    cluster
        .patch("ConfigMap", "shop/morning-world", json!({"data": {"text": "Go away"}}))
        .await;
    cluster.wait_for("ConfigMap", "shop/morning-world", is_right).await;
    cluster.wait_for("ConfigMap", "shop/morning-moon", |_| true).await;
    cluster.apply(&greeting("morning", &["world"])).await;
    cluster.wait_gone("ConfigMap", "shop/morning-moon").await;
    assert_passes_wait(&cluster, &greeting("noon", &["sun"])).await;

    let metadata = json!({"namespace": "shop", "name": "night-owl"});
    cluster
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
        .await;
    let namesake = "ConfigMap night-owl exists and is not owned by this Greeting";
    assert_fails_wait(&cluster, &greeting("night", &["owl"]), namesake).await;
    cluster.wait_for_event("night", "Warning NameConflict").await;

    assert!(cluster.get("Lease", "system/greeter").await.is_some());
    assert_eq!(program.metric("sextet_leader").await, Some(1));
    assert!(program.debug_state().await.to_string().contains(namesake));
    let (code, plan) = run(link.command(binary, "system").arg("plan")).await;
    assert!(code == 1 && plan.contains(namesake), "{plan}");
    cluster.delete("Greeting", "shop/night").await;
    assert_eq!(run(link.command(binary, "system").arg("plan")).await.0, 0);
}

#[tokio::test]
async fn three_controllers_share_a_process() {
    let binary = env!("CARGO_BIN_EXE_platform");
    let (cluster, link) = cluster_for(binary).await;
    let program = Program::start(link.command(binary, "system").arg("--helper-image=localhost/unused")).await;
    for file in [
        "sandbox-pools/examples/pool.yaml",
        "etcd-operator/examples/minimal.yaml",
    ] {
        cluster
            .apply_yaml(&fs::read_to_string(repository().join("crates").join(file)).unwrap())
            .await;
    }
    let metadata = json!({"namespace": "system", "name": "default"});
    cluster
        .apply(&json!({"apiVersion": "config.aether.io/v1", "kind": "MeshConfig", "metadata": metadata}))
        .await;

    cluster
        .wait_for("SandboxWarmPool", "agents/python", |pool| {
            pool["status"]["replicas"].as_u64() > Some(0)
        })
        .await;
    cluster
        .wait_for("ConfigMap", "system/aether-mesh-config", |_| true)
        .await;
    cluster.wait_for("Service", "shop/cache-client", |_| true).await;
    assert!(cluster.get("Lease", "system/platform").await.is_some());
    let is_of_a_lease = |request: &&testkit::Request| request.resource == "leases" && request.is_write();
    for request in link.requests().iter().filter(is_of_a_lease) {
        assert!(
            ["system/platform", "kube-system/sextet-platform-all"].contains(&&*request.key),
            "{request}"
        );
    }
    let metrics = http_get(&format!("{}/metrics", program.admin_url()))
        .await
        .unwrap()
        .text;
    for kind in ["Sandbox", "ConfigMap", "Service"] {
        assert!(
            metrics.contains(&format!("sextet_writes_total{{kind=\"{kind}\"")),
            "no {kind} in {metrics}"
        );
    }
}
