//! Which Nodes get kube-proxy from their provider, and which from us.

use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Container, Node, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint, Toleration},
};
use kube_utils::meta::{label, name};
use serde_json::Value;

use super::{APP, CONTAINER, NAME_LABEL, PREFIX, pod_spec};
use crate::{
    api::{KUBE_PROXY_LABEL, KUBE_PROXY_MANAGED},
    metadata::relabel,
    node::{has_labels, site_label},
};

const AKS_MANAGED_LABEL: &str = "kubernetes.azure.com/managedby";
const AKS_CLUSTER_LABEL: &str = "kubernetes.azure.com/cluster";
/// Taints under these prefixes come and go, and a second kube-proxy must not come and go with them.
const PASSING_TAINTS: [&str; 2] = ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"];

/// The Pod templates of the DaemonSets that run someone else's kube-proxy.
pub(crate) struct Providers<'a>(Vec<&'a PodSpec>);

impl<'a> Providers<'a> {
    /// `sets` are the DaemonSets of all namespaces.
    pub(crate) fn among(sets: impl IntoIterator<Item = &'a DaemonSet>) -> Self {
        let is_proxy = |container: &Container| {
            container.name == CONTAINER || container.image.as_ref().is_some_and(|image| image.contains(CONTAINER))
        };
        let foreign =
            sets.into_iter().filter(|set| !name(*set).starts_with(PREFIX) && label(*set, NAME_LABEL) != Some(APP));
        Self(foreign.filter_map(pod_spec).filter(|pod| pod.containers.iter().any(is_proxy)).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The merge patch for the label that brings our kube-proxy to a Node, if one is due.
    pub(crate) fn node_patch(&self, node: &Node) -> Option<Value> {
        relabel(node, &[(KUBE_PROXY_LABEL, self.label_for(node))])
    }

    /// The value that this label should have.
    pub(crate) fn label_for(&self, node: &Node) -> Option<&'static str> {
        let is_provided = label(node, AKS_MANAGED_LABEL).is_some()
            || label(node, AKS_CLUSTER_LABEL).is_some_and(|cluster| !cluster.is_empty())
            || self.0.iter().any(|pod| covers(pod, node));
        (site_label(node).is_some() && !is_provided).then_some(KUBE_PROXY_MANAGED)
    }
}

fn covers(pod: &PodSpec, node: &Node) -> bool {
    let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let mut barriers = taints.filter(|taint| {
        matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute")
            && !PASSING_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix))
    });
    pod.node_selector.as_ref().is_none_or(|selector| has_labels(node, selector))
        && required_affinity(pod)
            .is_none_or(|required| required.node_selector_terms.iter().any(|term| matches(term, node)))
        && barriers.all(|taint| pod.tolerations.iter().flatten().any(|toleration| tolerates(toleration, taint)))
}

fn required_affinity(pod: &PodSpec) -> Option<&NodeSelector> {
    pod.affinity.as_ref()?.node_affinity.as_ref()?.required_during_scheduling_ignored_during_execution.as_ref()
}

/// As for the scheduler, a term with no requirement matches no Node.
fn matches(term: &NodeSelectorTerm, node: &Node) -> bool {
    let labels = term.match_expressions.iter().flatten().map(|rule| (rule, label(node, &rule.key)));
    let fields =
        term.match_fields.iter().flatten().map(|rule| (rule, (rule.key == "metadata.name").then(|| name(node))));
    let mut rules = labels.chain(fields).peekable();
    rules.peek().is_some() && rules.all(|(rule, value)| meets(rule, value))
}

fn meets(rule: &NodeSelectorRequirement, value: Option<&str>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let is_listed = values.iter().any(|listed| Some(listed.as_str()) == value);
    match (rule.operator.as_str(), value, values) {
        ("In", ..) => is_listed,
        ("NotIn", ..) => !is_listed,
        ("Exists", Some(_), _) | ("DoesNotExist", None, _) => true,
        (operator, Some(value), [bound]) => compares(value, operator, bound),
        _ => false,
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let [key, effect, operator, bound, value] =
        [&toleration.key, &toleration.effect, &toleration.operator, &toleration.value, &taint.value]
            .map(|field| field.as_deref().unwrap_or_default());
    let takes_value = match operator {
        "Exists" => true,
        "Equal" | "" => value == bound,
        _ => compares(value, operator, bound),
    };
    takes_value && (key.is_empty() || key == taint.key) && (effect.is_empty() || effect == taint.effect)
}

fn compares(value: &str, operator: &str, bound: &str) -> bool {
    match (value.parse::<i64>(), operator, bound.parse::<i64>()) {
        (Ok(value), "Gt", Ok(bound)) => value > bound,
        (Ok(value), "Lt", Ok(bound)) => value < bound,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::{DEPRECATED_SITE_LABEL, SITE_LABEL},
        fixtures::{merged, node, object, patched},
    };

    fn provider(pod: &Value) -> DaemonSet {
        let pod = merged(json!({"containers": [{"name": "kube-proxy"}]}), pod);
        object("proxy", &json!({"spec": {"selector": {}, "template": {"spec": pod}}}))
    }

    fn worker(fields: &Value) -> Node {
        patched(&node("worker", &json!({"metadata": {"labels": {SITE_LABEL: "east", "cores": "8"}}})), fields)
    }

    fn is_ours(node: &Node, sets: &[DaemonSet]) -> bool {
        let patch = Providers::among(sets).node_patch(node).unwrap_or(json!({}));
        label(&patched(node, &patch), KUBE_PROXY_LABEL) == Some("managed")
    }

    #[test]
    fn a_node_needs_a_site_and_no_sign_of_aks() {
        for (labels, expected) in [
            (json!({}), true),
            (json!({SITE_LABEL: null, DEPRECATED_SITE_LABEL: "east"}), true),
            (json!({SITE_LABEL: null, KUBE_PROXY_LABEL: "managed"}), false),
            (json!({AKS_MANAGED_LABEL: ""}), false),
            (json!({AKS_CLUSTER_LABEL: "prod"}), false),
            (json!({AKS_CLUSTER_LABEL: ""}), true),
        ] {
            assert_eq!(is_ours(&worker(&json!({"metadata": {"labels": labels}})), &[]), expected, "{labels}");
        }
        let settled = worker(&json!({"metadata": {"labels": {KUBE_PROXY_LABEL: "managed"}}}));
        assert_eq!(Providers::among([]).node_patch(&settled), None);
    }

    #[test]
    fn a_provider_is_known_by_its_container_and_is_never_one_of_ours() {
        let any = provider(&json!({}));
        for (set, is_provider) in [
            (any.clone(), true),
            (provider(&json!({"containers": [{"name": "main", "image": "cloud.example/kube-proxy-amd64:1"}]})), true),
            (provider(&json!({"containers": [{"name": "main"}], "initContainers": [{"name": "kube-proxy"}]})), false),
            (patched(&any, &json!({"metadata": {"name": "unbounded-net-kube-proxy-east"}})), false),
            (patched(&any, &json!({"metadata": {"labels": {NAME_LABEL: APP}}})), false),
        ] {
            assert_eq!(is_ours(&worker(&json!({})), &[set]), !is_provider);
        }
    }

    #[test]
    fn selector_and_affinity_are_read_as_the_scheduler_reads_them() {
        let rule =
            |key: &str, operator: &str, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
        let on_label = |key, operator, values| json!([{"matchExpressions": [rule(key, operator, values)]}]);
        let on_name = |operator, name| json!([{"matchFields": [rule("metadata.name", operator, &[name])]}]);
        let (yes, no) = (rule("cores", "Exists", &[]), rule("gpu", "Exists", &[]));
        let is_covered = |pod: Value| !is_ours(&worker(&json!({})), &[provider(&pod)]);
        for (terms, expected) in [
            (on_label("cores", "In", &["4", "8"]), true),
            (on_label("gpu", "In", &[""]), false),
            (on_label("cores", "NotIn", &["8"]), false),
            (on_label("gpu", "NotIn", &["1"]), true),
            (on_label("gpu", "DoesNotExist", &[]), true),
            (on_label("cores", "DoesNotExist", &[]), false),
            (on_label("cores", "Gt", &["7"]), true),
            (on_label("cores", "Gt", &["8"]), false),
            (on_label("cores", "Lt", &["10"]), true),
            (on_label(SITE_LABEL, "Lt", &["10"]), false),
            (on_name("In", "worker"), true),
            (on_name("In", "other"), false),
            (on_name("NotIn", "worker"), false),
            (json!([{"matchExpressions": [yes, no]}]), false),
            (json!([{"matchExpressions": [no]}, {"matchExpressions": [yes]}]), true),
            (json!([{}]), false),
        ] {
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            assert_eq!(is_covered(json!({"affinity": {"nodeAffinity": required}})), expected, "{terms}");
        }
        assert_eq!(["8", "4"].map(|cores| is_covered(json!({"nodeSelector": {"cores": cores}}))), [true, false]);
    }

    #[test]
    fn a_lasting_taint_keeps_the_provider_off_unless_it_is_tolerated() {
        for (key, effect, toleration, is_covered) in [
            ("edge", "NoSchedule", json!({"key": "other", "operator": "Exists"}), false),
            ("edge", "NoExecute", json!({"operator": "Exists", "effect": "NoSchedule"}), false),
            ("edge", "NoExecute", json!({"operator": "Exists"}), true),
            ("edge", "NoSchedule", json!({"key": "edge", "value": "5"}), true),
            ("edge", "NoSchedule", json!({"key": "edge", "operator": "Equal"}), false),
            ("edge", "NoSchedule", json!({"key": "edge", "operator": "Gt", "value": "4"}), true),
            ("edge", "NoSchedule", json!({"key": "edge", "operator": "Lt", "value": "4"}), false),
            ("edge", "PreferNoSchedule", json!({"key": "other"}), true),
            ("node.kubernetes.io/unreachable", "NoExecute", json!({"key": "other"}), true),
            ("node.cloudprovider.kubernetes.io/uninitialized", "NoSchedule", json!({"key": "other"}), true),
        ] {
            let node = worker(&json!({"spec": {"taints": [{"key": key, "value": "5", "effect": effect}]}}));
            assert_eq!(
                is_ours(&node, &[provider(&json!({"tolerations": [toleration]}))]),
                !is_covered,
                "{key} {toleration}"
            );
        }
    }
}
