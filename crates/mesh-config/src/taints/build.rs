use k8s_openapi::api::core::v1::Taint;
use serde_json::{Value, json};

use super::observe::Node;
use crate::api::NOT_READY_TAINT;

/// The merge patch that adds the taint. It replaces the list, so it relies on the writer's version check.
pub(super) fn tainting(node: &Node) -> Value {
    let ours = Taint {
        key: NOT_READY_TAINT.to_owned(),
        value: Some("true".to_owned()),
        effect: "NoSchedule".to_owned(),
        time_added: None,
    };
    json!({"spec": {"taints": node.spec.taints.iter().chain([&ours]).collect::<Vec<_>>()}})
}
