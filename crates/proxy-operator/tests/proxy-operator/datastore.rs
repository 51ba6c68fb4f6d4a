//! A Proxy's EtcdCluster.

use serde_json::{Value, json};
use testkit::Cluster;

use crate::support::{CALM, Edge, GATE, apply_all, condition, example, secret, spec, start_datastore};

const KIND: &str = "EtcdCluster";
const DATASTORE: &str = "edge/gate-datastore";

/// As the first release made it, or without `owner` as upstream does.
fn old_datastore(owner: Option<&Value>) -> Value {
    let reference = |proxy: &Value| {
        let uid = &proxy["metadata"]["uid"];
        json!([{"apiVersion": proxy["apiVersion"], "kind": "Proxy", "name": "gate", "uid": uid, "controller": true}])
    };
    json!({
        "apiVersion": "etcd.f110.dev/v1alpha2", "kind": KIND,
        "metadata": {"namespace": "edge", "name": "gate-datastore", "ownerReferences": owner.map_or(json!([]), reference)},
        "spec": {"members": 3, "version": "v3.4.8", "defragmentSchedule": ""},
    })
}

async fn apply_gate(edge: &Edge) {
    apply_all(
        edge,
        [
            example("gate.yaml"),
            vec![secret("edge/gate-cert", "tls.crt", "a certificate")],
        ]
        .concat(),
    )
    .await;
}

#[tokio::test]
async fn it_outlives_the_proxy_and_serves_the_next() {
    let edge = Edge::on(Cluster::private().await).await;
    let _collector = edge.garbage_collector();
    let _replica = edge.replica(&[]).await;
    apply_gate(&edge).await;
    edge.bring_up(GATE).await;
    let first = edge.must_get(KIND, DATASTORE).await;
    // With neither of these, it gets claims.
    assert_eq!(
        (&first["spec"]["emptyDir"], &first["spec"]["volumeClaimTemplate"]),
        (&Value::Null, &Value::Null)
    );
    assert_eq!(first["spec"]["version"], "v3.6.17");

    edge.delete("Proxy", GATE).await;
    for key in ["edge/gate-rpcserver", GATE, "edge/gate-dashboard"] {
        edge.wait_gone("Deployment", key).await;
    }
    edge.wait_gone("ConfigMap", "edge/gate-proxy").await;
    apply_gate(&edge).await;
    edge.wait_for("Deployment", "edge/gate-rpcserver", |_| true).await;
    assert_eq!(
        edge.must_get(KIND, DATASTORE).await["metadata"]["uid"],
        first["metadata"]["uid"]
    );
}

#[tokio::test]
async fn an_old_one_keeps_its_version_and_has_no_owner_even_under_an_invalid_proxy() {
    for was_owned in [true, false] {
        let edge = Edge::open().await;
        edge.admit_anything().await;
        apply_gate(&edge).await;
        let proxy = edge.patch("Proxy", GATE, spec(json!({"replicas": -1}))).await;
        edge.apply(&old_datastore(was_owned.then_some(&proxy))).await;
        let replica = edge.replica(&[]).await;
        edge.gate_says("InvalidSpec").await;
        assert_eq!(
            edge.must_get(KIND, DATASTORE).await["metadata"]["ownerReferences"],
            Value::Null
        );

        edge.patch("Proxy", GATE, spec(json!({"replicas": 1}))).await;
        edge.bring_up(GATE).await;
        replica.link.settle(CALM).await;
        let datastore = edge.must_get(KIND, DATASTORE).await;
        assert_eq!(datastore["metadata"]["ownerReferences"], Value::Null);
        assert_eq!(datastore["spec"], old_datastore(None)["spec"]);
    }
}

#[tokio::test]
async fn data_that_a_deleted_one_has_left_gets_no_other_version() {
    let edge = Edge::open().await;
    edge.apply(&secret("edge/etcd-gate-datastore-ca", "ca.crt", "a certificate"))
        .await;
    let _replica = edge.replica(&[]).await;
    apply_gate(&edge).await;
    assert_eq!(edge.wait_for(KIND, DATASTORE, |_| true).await["spec"]["version"], "");
}

#[tokio::test]
async fn one_that_cannot_start_says_why_on_the_proxy_and_can_be_corrected() {
    let edge = Edge::open().await;
    let replica = edge.replica(&[]).await;
    apply_gate(&edge).await;
    let backup = |bucket| json!({"storage": {"gcs": {"bucket": bucket}}});
    edge.patch(
        "Proxy",
        GATE,
        spec(json!({"dataStore": {"etcd": {"backup": backup("typo")}}})),
    )
    .await;
    edge.wait_for(KIND, DATASTORE, |datastore| datastore["spec"]["backup"].is_object())
        .await;
    let degraded = json!({
        "type": "Degraded", "status": "True", "reason": "NoStorageClass", "message": "choose one",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    edge.patch_status(KIND, DATASTORE, json!({"ready": false, "conditions": [degraded]}))
        .await;
    let why = "EtcdCluster gate-datastore says NoStorageClass: choose one";
    edge.wait_for("Proxy", GATE, |proxy| {
        condition(&proxy["status"], "Ready")["message"] == why
    })
    .await;
    let (code, plan) = edge.plan(&replica.link, &[]).await;
    assert!(code == 1 && plan.contains(why), "{plan}");

    let own = json!({
        "emptyDir": true, "deletionPolicy": "Delete", "restorePolicy": "Manual",
        "backup": {"initialData": {"from": "Empty"}},
    });
    edge.patch(KIND, DATASTORE, spec(own.clone())).await;
    let corrected = json!({"version": "v3.5.36", "backup": backup("right")});
    edge.patch("Proxy", GATE, spec(json!({"dataStore": {"etcd": corrected}})))
        .await;
    let datastore = edge
        .wait_for(KIND, DATASTORE, |datastore| datastore["spec"]["version"] == "v3.5.36")
        .await;
    let mut expected = json!({"members": 3, "defragmentSchedule": ""});
    [own, corrected]
        .iter()
        .for_each(|fields| json_patch::merge(&mut expected, fields));
    assert_eq!(datastore["spec"], expected);

    // One that is down may need another store to come back.
    start_datastore(&edge, GATE).await;
    edge.patch_status(KIND, DATASTORE, json!({"ready": false})).await;
    edge.patch(
        "Proxy",
        GATE,
        spec(json!({"dataStore": {"etcd": {"backup": backup("moved")}}})),
    )
    .await;
    edge.wait_for(KIND, DATASTORE, |datastore| {
        datastore["spec"]["backup"]["storage"] == backup("moved")["storage"]
    })
    .await;
}
