//! What the unit tests share.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::{Value, json};

use crate::{cluster::Object, terminal::Line};

pub(crate) fn now() -> Timestamp {
    "2027-01-01T12:00:00Z".parse().unwrap()
}

pub(crate) fn object(json: &Value) -> Object {
    serde_json::from_str(&json.to_string()).unwrap()
}

pub(crate) fn condition(type_: &str, status: &str, reason: &str) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2027-01-01T11:55:00Z"})
}

/// The Deployment `namespace/main` with this Pod spec, and two ready Pods.
pub(crate) fn deployment(namespace: &str, pod: &Value) -> Deployment {
    let deployment = json!({
        "metadata": {"namespace": namespace, "name": "main"},
        "spec": {"replicas": 2, "selector": {}, "template": {"spec": pod}},
        "status": {"readyReplicas": 2},
    });
    serde_json::from_value(deployment).unwrap()
}

pub(crate) fn text(lines: &[Line]) -> String {
    lines
        .iter()
        .map(|line| line.paint(false))
        .collect::<Vec<_>>()
        .join("\n")
}
