//! The guard of the node taint.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Api, run};

use crate::support::{Mesh, SYSTEM, command, replacing_chart};

fn taint() -> Value {
    json!({"key": "aether.io/agent-not-ready", "value": "true", "effect": "NoSchedule"})
}

pub(crate) fn is_tainted(node: &Value) -> bool {
    node["spec"]["taints"]
        .as_array()
        .is_some_and(|taints| taints.contains(&taint()))
}

pub(crate) fn node(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
}

/// A Pod on `node`, which is also its name.
pub(crate) fn agent(namespace: &str, node: &str, image: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": node, "labels": {"app.kubernetes.io/name": "aether-agent"}});
    let spec = json!({"nodeName": node, "containers": [{"name": "agent", "image": image}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

async fn set_ready(api: &Api, name: &str, status: &str) {
    let conditions = json!({"conditions": [{"type": "Ready", "status": status}]});
    api.patch_status("Pod", &format!("{SYSTEM}/{name}"), conditions).await;
}

#[tokio::test]
async fn only_a_node_whose_agent_is_not_ready_is_tainted_and_it_stays_so() {
    let mesh = Mesh::with(&replacing_chart()).await;
    for name in ["down", "up", "leaving", "uncovered"] {
        mesh.apply(&node(name)).await;
        let namespace = if name == "uncovered" { "tenant" } else { SYSTEM };
        mesh.apply(&agent(namespace, name, "agent")).await;
    }
    for name in ["up", "leaving"] {
        set_ready(&mesh, name, "True").await;
    }
    mesh.delete("Pod", "aether-system/leaving").await;
    let others = json!({"key": "gpu", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"});
    mesh.patch("Node", "down", json!({"spec": {"taints": [others]}})).await;

    let (code, plan) = run(command(&mesh.link().await).arg("plan")).await;
    assert!(code == 2 && plan.contains("aether.io/agent-not-ready"), "{plan}");

    let replica = mesh.replica(&["--node-taint-grace=300ms"]).await;
    let down = mesh.wait_for("Node", "down", is_tainted).await;
    assert_eq!(down["spec"]["taints"], json!([others, taint()]));
    mesh.wait_for("Node", "leaving", is_tainted).await;
    set_ready(&mesh, "down", "True").await;
    assert!(replica.link.settle(Duration::from_secs(1)).await);
    let mut writes = replica.link.writes();
    writes.sort();
    assert_eq!(writes, ["patch nodes down", "patch nodes leaving"]);

    set_ready(&mesh, "up", "False").await;
    mesh.wait_for("Node", "up", is_tainted).await;
    assert_eq!(replica.link.forbidden(), [""; 0]);
}

#[tokio::test]
async fn beside_aethers_controller_it_asks_for_no_node() {
    let mesh = Mesh::with(&replacing_chart()).await;
    let replica = mesh.replica(&["--node-taint-guard=false"]).await;
    assert!(
        replica
            .link
            .requests()
            .iter()
            .all(|request| request.resource != "nodes")
    );
}
