//! Whether a Node is due its taint.

use std::{sync::Arc, time::Duration};

use kube_utils::meta::is_deleting;

use super::observe::{Agent, Node};
use crate::api::NOT_READY_TAINT;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Decision {
    Leave,
    /// The agent may just be restarting, or may have lifted the taint a moment before it turns ready.
    Wait(Duration),
    Taint,
}

pub(super) fn decide(node: &Node, agents: &[Arc<Agent>], grace_left: Duration) -> Decision {
    let is_tainted = node.spec.taints.iter().any(|taint| taint.key == NOT_READY_TAINT);
    let is_served = agents
        .iter()
        .any(|agent| agent.status.holds("Ready") && !is_deleting(&**agent));
    // Where the DaemonSet puts no agent, none would ever lift the taint.
    if is_tainted || is_served || agents.is_empty() {
        Decision::Leave
    } else if grace_left.is_zero() {
        Decision::Taint
    } else {
        Decision::Wait(grace_left)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn agent(ready: &str) -> Arc<Agent> {
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        serde_json::from_str(&json!({"status": status}).to_string()).unwrap()
    }

    fn node(taints: &Value) -> Node {
        serde_json::from_str(&json!({"spec": {"taints": taints}}).to_string()).unwrap()
    }

    #[test]
    fn an_unready_agent_has_its_grace() {
        let (open, second) = (node(&json!([])), Duration::from_secs(1));
        assert_eq!(decide(&open, &[agent("False")], second), Decision::Wait(second));
        assert_eq!(decide(&open, &[agent("Unknown")], Duration::ZERO), Decision::Taint);
    }

    #[test]
    fn one_ready_agent_or_the_taint_with_any_effect_is_enough() {
        let rolling = [agent("False"), agent("True")];
        assert_eq!(decide(&node(&json!([])), &rolling, Duration::ZERO), Decision::Leave);
        let closed = node(&json!([{"key": NOT_READY_TAINT, "effect": "NoExecute"}]));
        assert_eq!(decide(&closed, &[agent("False")], Duration::ZERO), Decision::Leave);
    }
}
