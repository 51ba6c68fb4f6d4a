//! Objects that come back from a backup, in the orders that do the most harm.

use serde_json::{Value, json};
use testkit::{key_of, status::state, until};

use crate::{
    routes::ingress,
    support::{BINDING, CALM, Edge, GATE, ROLE, apply_all, example, object, says, service, spec, start_datastore},
};

/// Those of a Proxy's children.
const KINDS: [&str; 9] = [
    "Deployment",
    "Service",
    "ConfigMap",
    "PodDisruptionBudget",
    "Certificate",
    "Backend",
    ROLE,
    BINDING,
    "RpcPermission",
];

/// Deletes an object, and returns it as a restore would send it.
pub(crate) async fn lose(edge: &Edge, kind: &str, key: &str) -> Value {
    let mut saved = edge.must_get(kind, key).await;
    edge.patch(kind, key, json!({"metadata": {"finalizers": null}})).await;
    edge.delete(kind, key).await;
    let gone = json!({
        "uid": null, "resourceVersion": null, "creationTimestamp": null, "generation": null, "managedFields": null,
        "ownerReferences": null,
    });
    json_patch::merge(&mut saved, &json!({"metadata": gone, "status": null}));
    saved
}

/// Loses the Proxy with all that it controls, and returns the Proxy.
async fn lose_gate(edge: &Edge) -> Value {
    let gate = lose(edge, "Proxy", GATE).await;
    for kind in KINDS {
        for child in edge.list(kind).await {
            if child["metadata"]["ownerReferences"][0]["kind"] == "Proxy" {
                edge.delete(kind, &key_of(&child)).await;
            }
        }
    }
    gate
}

async fn is_controlled_by(edge: &Edge, kind: &str, key: &str, owner: &Value) {
    let is_owned = |it: &Value| it["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"];
    edge.wait_for(kind, key, is_owned).await;
}

#[tokio::test]
async fn a_proxy_that_comes_first_waits_for_what_cannot_be_made_again() {
    let (edge, replica) = Edge::running(&[]).await;
    edge.patch(
        "RpcPermission",
        "edge/gate-admin",
        spec(json!({"allow": ["proxy.rpc.admin.userlist"]})),
    )
    .await;
    let ranges = json!({"loadBalancerSourceRanges": ["192.0.2.0/24"]});
    edge.patch("Service", GATE, spec(ranges)).await;
    edge.file_has("rpc_permissions.yaml", "userlist", true).await;
    assert!(replica.link.settle(CALM).await);
    drop(replica);
    let files = lose(&edge, "ConfigMap", "edge/gate-proxy").await;
    let role = lose(&edge, ROLE, "edge/gate-admin").await;
    let mut lost = Vec::new();
    for (kind, key, reason) in [
        ("Secret", "edge/gate-ca", "SecretLost"),
        ("Secret", "edge/gate-cookie-secret", "SecretLost"),
        ("EtcdCluster", "edge/gate-datastore", "DatastoreLost"),
        ("RpcPermission", "edge/gate-admin", "ChildLost"),
        ("Service", GATE, "ChildLost"),
    ] {
        lost.push((kind, key, reason, lose(&edge, kind, key).await));
    }
    let saved = lose_gate(&edge).await;

    let _replica = edge.replica(&[]).await;
    apply_all(&edge, [files, role]).await;
    let gate = edge.apply(&saved).await;
    // A revocation waits for none of them.
    edge.delete(BINDING, "edge/staff").await;
    for (kind, key, reason, saved) in lost {
        let name = format!("{kind} {} is not", key.trim_start_matches("edge/"));
        let names_it = |it: &Value| state(it).starts_with(&format!("Stalled {reason}")) && state(it).contains(&name);
        edge.wait_for("Proxy", GATE, names_it).await;
        edge.file_has("roles.yaml", "backend: wiki", false).await;
        assert_eq!(edge.get(kind, key).await, None);
        edge.apply(&saved).await;
    }
    start_datastore(&edge, GATE).await;
    edge.roll_out().await;
    edge.file_has("rpc_permissions.yaml", "userlist", true).await;
    for kind in [ROLE, "RpcPermission"] {
        is_controlled_by(&edge, kind, "edge/gate-admin", &gate).await;
    }

    // A copy is a new Proxy.
    let mut copy = saved.clone();
    copy["metadata"]["name"] = "door".into();
    edge.apply(&copy).await;
    edge.wait_for("Secret", "edge/door-ca", |_| true).await;
}

#[tokio::test]
async fn a_proxy_that_is_refused_takes_back_its_own_and_nothing_else() {
    let (edge, replica) = Edge::running(&[]).await;
    edge.admit_anything().await;
    drop(replica);
    let mut gate = lose(&edge, "Proxy", GATE).await;
    let mut children = Vec::new();
    for kind in KINDS {
        for child in edge.list(kind).await {
            if child["metadata"]["ownerReferences"][0]["kind"] == "Proxy" {
                let orphaned = json!({"metadata": {"ownerReferences": null}});
                edge.patch(kind, &key_of(&child), orphaned).await;
                children.push((kind, key_of(&child), child["spec"].clone()));
            }
        }
    }
    assert_eq!(children.len(), 19);
    let (_, usurped, _) = children.remove(children.iter().position(|it| it.0 == "Service").unwrap());
    edge.delete("Service", &usurped).await;
    edge.apply(&service(&usurped)).await;
    gate["spec"]["replicas"] = (-1).into();
    let replica = edge.replica(&[]).await;

    // Its name is that of the other's dashboard.
    let mut namesake = gate.clone();
    namesake["metadata"]["name"] = "gate-dashboard".into();
    edge.apply(&namesake).await;
    edge.wait_until("Proxy", "edge/gate-dashboard", "Ready", "InvalidSpec")
        .await;
    let gate = edge.apply(&gate).await;
    edge.gate_says("InvalidSpec").await;
    for (kind, key, spec) in children {
        is_controlled_by(&edge, kind, &key, &gate).await;
        assert_eq!(edge.must_get(kind, &key).await["spec"], spec);
    }
    assert!(replica.link.settle(CALM).await);
    for (kind, key) in [
        ("Service", &*usurped),
        ("Secret", "edge/gate-ca"),
        ("EtcdCluster", "edge/gate-datastore"),
    ] {
        assert!(edge.must_get(kind, key).await["metadata"]["ownerReferences"].is_null());
    }
}

#[tokio::test]
async fn a_proxy_starts_afresh_when_it_is_told_to() {
    let (edge, _replica) = Edge::running(&[]).await;
    edge.delete("Secret", "edge/gate-privkey").await;
    edge.gate_says("SecretLost").await;
    edge.patch_status("Proxy", GATE, json!({"signingPrivateKeySecretName": null}))
        .await;
    edge.roll_out().await;

    let saved = lose_gate(&edge).await;
    edge.delete("Secret", "edge/gate-privkey").await;
    edge.apply(&saved).await;
    let status = edge.gate_says("SecretLost").await.to_string();
    assert!(
        status.contains("remove the annotation proxy.f110.dev/installed"),
        "{status}"
    );
    edge.annotate("Proxy", GATE, "installed", Value::Null).await;
    edge.roll_out().await;
}

#[tokio::test]
async fn nobody_gains_a_host_or_a_name_by_coming_back_first() {
    let (edge, replica) = Edge::running(&[]).await;
    let asking = |key, host: &str| object("Backend", key, spec(json!({"fqdn": format!("{host}.example.com")})));
    let team = |key| object("Role", key, spec(json!({})));
    let reads = async |kind, key: &str, reason| edge.wait_for(kind, key, |it| says(it, "Ready", reason)).await;
    let holders = [("Backend", "shop/a"), ("Backend", "shop/b"), (ROLE, "shop/team")];
    let rivals = [("Backend", "media/x"), ("Backend", "media/y"), (ROLE, "media/team")];
    apply_all(
        &edge,
        [asking("shop/a", "one"), asking("shop/b", "two"), team("shop/team")],
    )
    .await;
    for (kind, key) in holders {
        reads(kind, key, "Accepted").await;
    }
    apply_all(
        &edge,
        [asking("media/x", "one"), asking("media/y", "two"), team("media/team")],
    )
    .await;
    for (kind, key) in rivals {
        reads(kind, key, "Conflict").await;
    }
    assert!(replica.link.settle(CALM).await);
    drop(replica);
    let mut saved = vec![lose_gate(&edge).await];
    for (kind, key) in rivals.into_iter().chain(holders) {
        saved.push(lose(&edge, kind, key).await);
    }

    let replica = edge.replica(&[]).await;
    apply_all(&edge, saved.drain(..4)).await;
    edge.roll_out().await;
    for (kind, key) in rivals {
        let rival = reads(kind, key, "Conflict").await;
        assert!(state(&rival).contains("is yet to be restored"), "{rival}");
    }
    // One never comes back.
    saved.remove(1);
    apply_all(&edge, saved).await;
    reads("Backend", "shop/a", "Accepted").await;
    reads(ROLE, "shop/team", "Accepted").await;
    assert!(replica.link.settle(CALM).await);
    edge.delete("Backend", "shop/a").await;
    reads("Backend", "media/x", "Accepted").await;
    reads("Backend", "media/y", "Conflict").await;
    edge.annotate("Proxy", GATE, "holders", Value::Null).await;
    reads("Backend", "media/y", "Accepted").await;
    reads(ROLE, "media/team", "Conflict").await;
}

#[tokio::test]
async fn an_ingress_and_a_route_take_their_backends_back_even_while_paused() {
    let edge = Edge::open().await;
    let replica = edge.replica(&["--enable-gateway-api"]).await;
    apply_all(&edge, [example("ingress.yaml").remove(0), ingress("news", &["a.org"])]).await;
    apply_all(&edge, example("gateway.yaml")).await;
    until("two Backends", async || edge.list("Backend").await.len() == 2).await;
    drop(replica);
    let keys: Vec<String> = edge.list("Backend").await.iter().map(key_of).collect();
    let mut all = Vec::new();
    for ((kind, key), backend) in [("HTTPRoute", "edge/handbook"), ("Ingress", "edge/news")]
        .iter()
        .zip(&keys)
    {
        all.push((lose(&edge, kind, key).await, lose(&edge, "Backend", backend).await));
    }

    let _replica = edge.replica(&["--enable-gateway-api"]).await;
    for ((mut owner, backend), warning) in all.into_iter().zip(["Warning RouteGone", "Warning IngressGone"]) {
        let backend = edge.apply(&backend).await;
        edge.wait_for_event(backend["metadata"]["name"].as_str().unwrap(), warning)
            .await;
        owner["metadata"]["annotations"]["sextet/paused"] = "true".into();
        is_controlled_by(&edge, "Backend", &key_of(&backend), &edge.apply(&owner).await).await;
    }
}
