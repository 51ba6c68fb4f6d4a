//! Admission of all the kinds that Aether's chart sends to `/validate`.

use serde_json::{Value, json};
use testkit::{documents, opaque_crd};

use crate::support::{Mesh, Replica, replacing_chart};

async fn verdict(replica: &Replica, kind: &str, spec: &Value) -> Value {
    replica
        .review("/validate", json!({"kind": {"kind": kind}, "object": {"spec": spec}}))
        .await
}

async fn mesh_with_filters() -> Mesh {
    let mesh = Mesh::with(&replacing_chart()).await;
    let crd = opaque_crd("config.aether.io/v1", "HTTPFilter", "httpfilters", "Namespaced");
    mesh.install_crds([crd]).await;
    mesh
}

fn chain_filter(service: &str) -> Value {
    json!({"scope": "SCOPE_CHAIN", "targetRefs": [{"kind": "Service", "name": service}], "extAuthz": {}})
}

#[tokio::test]
async fn each_spec_gets_its_verdict() {
    let mesh = mesh_with_filters().await;
    let replica = mesh.replica(&[]).await;
    let mut wrong = Vec::new();
    for (kind, groups) in documents(include_str!("verdicts.yaml"))[0].as_object().unwrap() {
        for (group, specs) in groups.as_object().unwrap() {
            for spec in specs.as_array().unwrap() {
                let response = verdict(&replica, kind, spec).await;
                let found: &[&str] = match (response["allowed"] == true, response["warnings"].is_array()) {
                    (true, false) => &["allowed"],
                    (true, true) => &["warned", "laxer"],
                    (false, _) => &["denied", "stricter"],
                };
                if !found.contains(&group.as_str()) {
                    wrong.push(format!("{kind} {spec} should be {group}: {response}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn a_denial_names_the_field_and_traps_no_stored_object() {
    let mesh = Mesh::open().await;
    let replica = mesh.replica(&[]).await;
    let object = json!({"spec": {"rbac": {"policies": [{"name": "a", "principals": [{"namespace": "b"}, {}]}]}}});
    let text =
        "HTTPFilter spec is invalid: spec.rbac.policies[0].principals[1]: want either spiffeId or namespace, got {}";
    let response = verdict(&replica, "HTTPFilter", &object["spec"]).await;
    assert_eq!(response["status"]["message"], text);

    let update = json!({"kind": {"kind": "HTTPFilter"}, "operation": "UPDATE", "object": object, "oldObject": object});
    let response = replica.review("/validate", update).await;
    assert_eq!(
        (&response["allowed"], &response["warnings"]),
        (&json!(true), &json!([text]))
    );
}

#[tokio::test]
async fn a_service_has_one_chain_filter() {
    let mesh = mesh_with_filters().await;
    for (namespace, name, spec) in [
        ("shop", "broken", json!({"scope": []})),
        ("shop", "default", chain_filter("stock")),
        ("shop", "first", chain_filter("cart")),
        ("other", "first", chain_filter("web")),
    ] {
        let metadata = json!({"namespace": namespace, "name": name});
        mesh.apply(
            &json!({"apiVersion": "config.aether.io/v1", "kind": "HTTPFilter", "metadata": metadata, "spec": spec}),
        )
        .await;
    }
    let replica = mesh.replica(&[]).await;
    let denial = verdict(&replica, "HTTPFilter", &chain_filter("cart")).await["status"]["message"].to_string();
    assert!(denial.contains("cart") && denial.contains("first"), "{denial}");
    // The first is the object's own, and the second is taken only in another namespace.
    for service in ["stock", "web"] {
        let response = verdict(&replica, "HTTPFilter", &chain_filter(service)).await;
        assert!(
            response["allowed"] == true && response["warnings"].is_null(),
            "{response}"
        );
    }

    replica.link.cut();
    let response = verdict(&replica, "HTTPFilter", &chain_filter("cart")).await;
    assert!(
        response["allowed"] == true && response["warnings"][0].to_string().contains("not checked"),
        "{response}"
    );
}
