//! Which agent Pods are stale. No I/O.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube_utils::{
    meta::{annotation, is_deleting, label, name},
    owner::controller_of,
};

use super::site_label;
use crate::api::{EFFECTIVE_GATEWAY_POOL_ANNOTATION, EFFECTIVE_SITE_ANNOTATION, GATEWAY_POOL_LABEL};

pub(crate) const AGENT: &str = "unbounded-net-node";

/// The name of the Node whose agent this Pod is: its key in [`POD_BY_NODE_INDEX`](crate::api::POD_BY_NODE_INDEX).
///
/// `None` unless it is scheduled, and belongs to the agents' DaemonSet in `namespace`.
pub fn agent_node<'a>(pod: &'a Pod, namespace: &str) -> Option<&'a str> {
    let controller = controller_of(pod)?;
    let is_agent = pod.metadata.namespace.as_deref() == Some(namespace)
        && label(pod, "app.kubernetes.io/name") == Some(AGENT)
        && label(pod, "app.kubernetes.io/component") == Some("node")
        && [&controller.api_version, &controller.kind, &controller.name] == ["apps/v1", "DaemonSet", AGENT];
    pod.spec
        .as_ref()?
        .node_name
        .as_deref()
        .filter(|node| is_agent && !node.is_empty())
}

/// Whether an agent started in another Site or pool than its Node is in now.
///
/// One that is terminating, or has not yet said both where it started, is not stale.
pub fn is_stale_agent(pod: &Pod, node: &Node) -> bool {
    let started_in = annotation(pod, EFFECTIVE_SITE_ANNOTATION).zip(annotation(pod, EFFECTIVE_GATEWAY_POOL_ANNOTATION));
    let is_in = (
        site_label(node).unwrap_or_default(),
        label(node, GATEWAY_POOL_LABEL).unwrap_or_default(),
    );
    !is_deleting(pod) && started_in.is_some_and(|started_in| started_in != is_in)
}

/// Whether live reads of a `suspect` from the cache, and of its Node, bear the cache out.
pub(crate) fn is_confirmed(suspect: &Pod, pod: &Pod, node: &Node, namespace: &str) -> bool {
    let is_same = pod.metadata.uid == suspect.metadata.uid && agent_node(pod, namespace) == Some(name(node));
    is_same && is_stale_agent(pod, node)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::{
            DEPRECATED_SITE_LABEL, EFFECTIVE_GATEWAY_POOL_ANNOTATION as POOL, EFFECTIVE_SITE_ANNOTATION as SITE,
            SITE_LABEL,
        },
        fixtures::{NOON, merged, node, object, patched},
    };

    fn owned(fields: &Value) -> Value {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": AGENT, "uid": "u", "controller": true});
        json!({"metadata": {"ownerReferences": [merged(owner, fields)]}})
    }

    /// The agent of `n`, which started as a worker in `east`.
    fn agent(fields: &Value) -> Pod {
        let base = json!({
            "metadata": {
                "namespace": "system",
                "labels": {"app.kubernetes.io/name": AGENT, "app.kubernetes.io/component": "node"},
                "annotations": {SITE: "east", POOL: ""},
            },
            "spec": {"nodeName": "n", "containers": []},
        });
        patched(&object("agent", &merged(base, &owned(&json!({})))), fields)
    }

    fn labelled(labels: &Value) -> Node {
        node("n", &json!({"metadata": {"labels": labels}}))
    }

    #[test]
    fn only_scheduled_pods_of_the_agents_daemon_set_have_a_node() {
        assert_eq!(agent_node(&agent(&json!({})), "system"), Some("n"));
        for change in [
            json!({"metadata": {"namespace": "other"}}),
            json!({"metadata": {"labels": {"app.kubernetes.io/name": "other"}}}),
            json!({"metadata": {"labels": {"app.kubernetes.io/component": null}}}),
            json!({"spec": {"nodeName": ""}}),
            owned(&json!({"controller": false})),
            owned(&json!({"name": "other"})),
            owned(&json!({"kind": "ReplicaSet"})),
            owned(&json!({"apiVersion": "other/v1"})),
        ] {
            assert_eq!(agent_node(&agent(&change), "system"), None, "{change}");
        }
    }

    #[test]
    fn an_agent_is_stale_when_it_has_stated_a_role_that_is_no_longer_its_nodes() {
        for (metadata, labels, expected) in [
            (json!({}), json!({SITE_LABEL: "east"}), false),
            (json!({}), json!({DEPRECATED_SITE_LABEL: "east"}), false),
            (json!({"annotations": {SITE: ""}}), json!({}), false),
            (json!({}), json!({SITE_LABEL: "west"}), true),
            (json!({}), json!({}), true),
            (json!({}), json!({SITE_LABEL: "east", GATEWAY_POOL_LABEL: "p"}), true),
            (json!({"annotations": {POOL: "p"}}), json!({SITE_LABEL: "east"}), true),
            (json!({"annotations": {POOL: null}}), json!({SITE_LABEL: "west"}), false),
            (
                json!({"annotations": {SITE: null}}),
                json!({GATEWAY_POOL_LABEL: "p"}),
                false,
            ),
            (json!({"deletionTimestamp": NOON}), json!({SITE_LABEL: "west"}), false),
        ] {
            assert_eq!(
                is_stale_agent(&agent(&json!({"metadata": metadata})), &labelled(&labels)),
                expected,
                "{metadata} {labels}"
            );
        }
    }

    #[test]
    fn it_is_deleted_only_if_live_reads_agree() {
        let suspect = agent(&json!({}));
        let successor = agent(&json!({"metadata": {"uid": "next"}}));
        let moved = labelled(&json!({SITE_LABEL: "west"}));
        let back = labelled(&json!({SITE_LABEL: "east"}));
        assert!(is_confirmed(&suspect, &suspect, &moved, "system"));
        assert!(!is_confirmed(&suspect, &successor, &moved, "system"));
        assert!(!is_confirmed(&suspect, &suspect, &back, "system"));
    }
}
