//! Swapping only the image of Aether's controller.

use std::time::Duration;

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use testkit::{Api, Link};

use crate::support::{KIND, Mesh, Replica, SYSTEM, config, file};

const UPSTREAM_RBAC: [&str; 9] = [
    "core nodes get,list,watch,patch",
    "core pods get,list,watch",
    "config.aether.io httpfilters,edgeconfigs get,list",
    "gateway.networking.k8s.io httproutes get,list,watch",
    "config.aether.io meshconfigs get,list,watch",
    "config.aether.io meshconfigs/status get,update,patch",
    "core configmaps get,list,watch,create,update,patch",
    "coordination.k8s.io leases get,list,watch,create,update,patch locally",
    "core events create,patch locally",
];
const UPSTREAM_FLAGS: [&str; 4] = [
    "--debug=true",
    "--mesh-config-configmap=aether-mesh-config",
    "--trace-sample-rate=0.1",
    "--mesh-domain=aether.internal",
];

/// A MeshConfig with its ConfigMap and status, as Aether's field manager leaves them.
async fn lay_out(api: &Api, namespace: &str, proxy: Value, lines: &[&str]) {
    let as_aether = PatchParams::apply("aether-controller").force();
    api.apply(&config(namespace, proxy)).await;
    let map = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "aether-mesh-config"},
        "data": {"mesh-config.yaml": file(lines)},
    });
    let maps = api.collection("ConfigMap", Some(namespace)).await;
    maps.patch("aether-mesh-config", &as_aether, &Patch::Apply(map))
        .await
        .unwrap();
    let condition = json!({
        "type": "Projected", "status": "True", "reason": "Projected", "observedGeneration": 1,
        "message": format!("projected to {namespace}/aether-mesh-config"), "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let status = json!({
        "apiVersion": "config.aether.io/v1", "kind": KIND, "metadata": {"name": "default"},
        "status": {"conditions": [condition]},
    });
    let configs = api.collection(KIND, Some(namespace)).await;
    configs
        .patch_status("default", &as_aether, &Patch::Apply(status))
        .await
        .unwrap();
}

#[tokio::test]
async fn under_upstreams_rbac_and_flags_it_only_adds_ready_until_there_is_a_change() {
    let mesh = Mesh::open().await;
    lay_out(
        &mesh,
        SYSTEM,
        json!({"traceSampleRate": 0.000_025}),
        &["traceSampleRate: 2.5e-05"],
    )
    .await;
    lay_out(
        &mesh,
        "shop",
        json!({"emit_stats_pod": false}),
        &["emitStatsPod: false", "traceSampleRate: 2.5e-05"],
    )
    .await;
    let account = mesh.account_with("aether-system/upstream", &UPSTREAM_RBAC).await;
    let replica = Replica::spawn(Link::to(&account.client).await, &UPSTREAM_FLAGS);
    replica.wait_until_ready(true).await;
    replica.program.wait_until_leading(true).await;
    assert!(replica.link.settle(Duration::from_secs(1)).await);
    let mut writes = replica.link.writes();
    writes.sort();
    assert_eq!(
        writes,
        [SYSTEM, "shop"].map(|namespace| format!("patch meshconfigs/status {namespace}/default"))
    );

    mesh.apply(&config(SYSTEM, json!({"traceSampleRate": 1}))).await;
    mesh.wait_for_file("shop", &file(&["emitStatsPod: false", "traceSampleRate: 1"]))
        .await;
    mesh.wait_for_reason(SYSTEM, "Projected").await;
    let pod = replica
        .review("/mutate", json!({"object": {"metadata": {}, "spec": {}}}))
        .await;
    assert_eq!(pod["patchType"], "JSONPatch");
    // That role knows nothing of claims.
    let refused = replica.link.forbidden();
    assert!(refused.iter().all(|request| request.contains(" leases")), "{refused:?}");
}
