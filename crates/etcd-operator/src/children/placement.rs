//! Where Pods run.

use k8s_openapi::{
    api::core::v1::{PodAffinityTerm, PodSpec, WeightedPodAffinityTerm},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};

use crate::{Cluster, api};

/// What all Pods of the cluster get: the nodes that they may use, and the right to pull.
pub(super) fn common(cluster: &Cluster) -> PodSpec {
    let settings = cluster.pod_settings().cloned().unwrap_or_default();
    PodSpec {
        node_selector: settings.node_selector,
        tolerations: settings.tolerations,
        image_pull_secrets: settings.image_pull_secrets,
        automount_service_account_token: Some(false),
        // A Service named etcd or etcdctl would otherwise turn into flags.
        enable_service_links: Some(false),
        ..PodSpec::default()
    }
}

/// What a member gets. The operator only ever prefers, so that a cluster fits on few nodes too.
pub(super) fn of_member(cluster: &Cluster, is_temporary: bool) -> PodSpec {
    let settings = cluster.pod_settings().cloned().unwrap_or_default();
    let mut affinity = settings.affinity;
    let mut constraints = settings.topology_spread_constraints;
    for constraint in constraints.iter_mut().flatten() {
        constraint.label_selector.get_or_insert_with(|| members(cluster));
    }
    let has_own_rules = constraints.iter().flatten().next().is_some()
        || affinity.as_ref().is_some_and(|it| it.pod_anti_affinity.is_some());
    let preferences = [
        (!has_own_rules || cluster.spec().anti_affinity).then(|| apart(cluster, "kubernetes.io/hostname", 100)),
        (!has_own_rules).then(|| apart(cluster, "topology.kubernetes.io/zone", 50)),
    ];
    for preference in preferences.into_iter().flatten().filter(|_| !is_temporary) {
        let rules = affinity
            .get_or_insert_default()
            .pod_anti_affinity
            .get_or_insert_default();
        let preferred = &mut rules.preferred_during_scheduling_ignored_during_execution;
        preferred.get_or_insert_default().push(preference);
    }
    PodSpec {
        affinity,
        topology_spread_constraints: constraints,
        priority_class_name: settings.priority_class_name,
        ..common(cluster)
    }
}

fn apart(cluster: &Cluster, topology_key: &str, weight: i32) -> WeightedPodAffinityTerm {
    WeightedPodAffinityTerm {
        weight,
        pod_affinity_term: PodAffinityTerm {
            topology_key: topology_key.to_owned(),
            label_selector: Some(members(cluster)),
            ..PodAffinityTerm::default()
        },
    }
}

fn members(cluster: &Cluster) -> LabelSelector {
    let is_member = LabelSelectorRequirement {
        key: api::NAME_LABEL.to_owned(),
        operator: "In".to_owned(),
        values: Some(vec![cluster.names().cluster().to_owned()]),
    };
    LabelSelector {
        match_expressions: Some(vec![is_member]),
        match_labels: None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::cluster;

    fn preferred(spec: &PodSpec) -> Vec<String> {
        let rules = json!(spec.affinity)["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"].take();
        let keys = rules.as_array().into_iter().flatten();
        keys.map(|rule| rule["podAffinityTerm"]["topologyKey"].as_str().unwrap().to_owned())
            .collect()
    }

    fn placed(settings: &Value, anti_affinity: bool) -> PodSpec {
        let spec = json!({"antiAffinity": anti_affinity, "template": {"spec": settings}});
        of_member(&cluster(spec), false)
    }

    #[test]
    fn members_spread_over_nodes_and_zones_unless_they_are_told_how() {
        let on_some_nodes = json!({"affinity": {"nodeAffinity": {}}});
        assert_eq!(
            preferred(&placed(&on_some_nodes, false)),
            ["kubernetes.io/hostname", "topology.kubernetes.io/zone"]
        );
        let by_rack = json!({"topologySpreadConstraints": [{"topologyKey": "rack"}]});
        let spec = placed(&by_rack, false);
        assert_eq!(spec.affinity, None);
        assert!(spec.topology_spread_constraints.unwrap()[0].label_selector.is_some());
        assert_eq!(preferred(&placed(&by_rack, true)), ["kubernetes.io/hostname"]);
        assert_eq!(of_member(&cluster(json!({})), true).affinity, None);
    }
}
