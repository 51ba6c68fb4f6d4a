//! Which controllers a set of manifests could make write. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::{
    controller::Controller,
    installations::{ChoiceError, Installation},
    kind::{Kind, SERVED, Served},
};

pub(super) struct Concern {
    pub(super) controller: &'static Controller,
    /// Whether one is of a kind that the controller defines, so that it has to be installed.
    pub(super) is_own: bool,
    /// Where those manifests are. Empty stands for anywhere.
    namespaces: BTreeSet<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum ManifestFault {
    #[error("the files hold no manifest")]
    Empty,
    #[error("manifest {0} misspells the kind {kind} of the group {group}", kind = .1.name, group = .1.group)]
    Misspelt(usize, &'static Kind),
}

/// What kubectl would refuse must not pass for a change that causes nothing. `groups` are those that the cluster serves.
pub(super) fn check(manifests: &[Value], groups: &[&str]) -> Result<(), ManifestFault> {
    if manifests.is_empty() {
        return Err(ManifestFault::Empty);
    }
    let defines = |group: &str| {
        manifests
            .iter()
            .any(|it| it["kind"] == "CustomResourceDefinition" && it["spec"]["group"] == group)
    };
    for (number, (group, kind)) in (1..).zip(manifests.iter().filter_map(group_and_kind)) {
        // Other projects have a Role or a Backend too.
        let is_anothers = |meant: &Kind| meant.group != group && (groups.contains(&group) || defines(group));
        let meant = Served::called(kind).map(|served| &served.kind);
        if let Some(meant) = meant.filter(|meant| !is_anothers(meant) && (meant.name != kind || meant.group != group)) {
            return Err(ManifestFault::Misspelt(number, meant));
        }
    }
    Ok(())
}

fn group_and_kind(manifest: &Value) -> Option<(&str, &str)> {
    let (group, _) = manifest["apiVersion"].as_str()?.split_once('/').unwrap_or_default();
    Some((group, manifest["kind"].as_str()?))
}

impl Concern {
    pub(super) fn everything(controller: &'static Controller) -> Self {
        Self {
            controller,
            is_own: true,
            namespaces: BTreeSet::new(),
        }
    }

    /// `None` if the controller may read none of their kinds. `namespace` is for the manifests that name none.
    pub(super) fn of(controller: &'static Controller, manifests: &[Value], namespace: &str) -> Option<Self> {
        let rules: Vec<PolicyRule> = controller.rbac.iter().flat_map(|set| set.cluster_rules(&[])).collect();
        let definitions = (controller.crds)();
        let mut concern = Self {
            is_own: false,
            ..Self::everything(controller)
        };
        let (mut is_concerned, mut is_anywhere) = (false, false);
        for manifest in manifests {
            let (group, kind) = group_and_kind(manifest)?;
            let served = SERVED
                .iter()
                .find(|served| served.kind.group == group && served.kind.name == kind);
            let plural = served.map_or_else(
                || ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural,
                |it| it.kind.plural.clone(),
            );
            let is_own = definitions
                .iter()
                .any(|it| it.spec.group == group && it.spec.names.kind == kind);
            if !is_own && !rules.iter().any(|rule| allows_reading(rule, group, &plural)) {
                continue;
            }
            is_concerned = true;
            concern.is_own |= is_own;
            let given = manifest["metadata"]["namespace"].as_str().filter(|it| !it.is_empty());
            let place = given.or(served.filter(|it| it.kind.is_namespaced).map(|_| namespace));
            is_anywhere |= place.is_none();
            concern.namespaces.extend(place.map(str::to_owned));
        }
        concern.namespaces.retain(|_| !is_anywhere);
        is_concerned.then_some(concern)
    }

    /// Why it reaches none of `installations`.
    pub(super) fn fault(&self, installations: &[Installation]) -> ChoiceError {
        let controller = self.controller.name;
        if installations.iter().any(|it| it.controller == self.controller) {
            ChoiceError::Unserved(controller, self.namespaces.iter().cloned().collect())
        } else {
            ChoiceError::NoDeployment(controller)
        }
    }

    pub(super) fn reaches(&self, installation: &Installation) -> bool {
        let serves =
            |namespace: &String| installation.asks_for(namespace) && !installation.served_by.contains_key(namespace);
        installation.controller == self.controller && (self.namespaces.is_empty() || self.namespaces.iter().any(serves))
    }
}

fn allows_reading(rule: &PolicyRule, group: &str, plural: &str) -> bool {
    let has = |list: &Option<Vec<String>>, wanted: &str| list.iter().flatten().any(|entry| entry == wanted);
    has(&rule.api_groups, group)
        && has(&rule.resources, plural)
        && rule.verbs.iter().any(|verb| verb == "get" || verb == "list")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controller::ALL;

    fn concerned(api_version: &str, kind: &str) -> Vec<String> {
        let manifests = [json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}})];
        let concerns = ALL
            .into_iter()
            .filter_map(|controller| Concern::of(controller, &manifests, "shop"));
        concerns
            .map(|it| format!("{} {} {:?}", it.controller.name, it.is_own, it.namespaces))
            .collect()
    }

    #[test]
    fn a_manifest_concerns_whoever_defines_or_reads_its_kind() {
        assert_eq!(
            concerned("fiberd.io/v1alpha1", "CapacityGrant"),
            [r#"grant-issuer true {"shop"}"#]
        );
        assert_eq!(concerned("unbounded-cloud.io/v1alpha3", "Site"), ["site-cidr true {}"]);
        assert_eq!(
            concerned("etcd.f110.dev/v1alpha2", "EtcdCluster"),
            [r#"etcd-operator true {"shop"}"#, r#"proxy-operator false {"shop"}"#]
        );
        assert_eq!(
            concerned("networking.k8s.io/v1", "Ingress"),
            [r#"proxy-operator false {"shop"}"#]
        );
        assert_eq!(concerned("example.com/v1", "Widget"), [""; 0]);
    }

    #[test]
    fn a_misspelt_kind_or_group_is_refused() {
        assert_eq!(check(&[], &[]), Err(ManifestFault::Empty));
        let is_taken = |version, kind| {
            let manifest = json!({"apiVersion": version, "kind": kind});
            check(&[manifest], &["fiberd.io", "rbac.authorization.k8s.io"]).is_ok()
        };
        assert!(is_taken("fiberd.io/v1alpha1", "CapacityGrant") && is_taken("rbac.authorization.k8s.io/v1", "Role"));
        assert!(!is_taken("fiberd.io/v1alpha1", "capacitygrant"));
        assert!(!is_taken("config.aehter.io/v1", "MeshConfig") && !is_taken("v1", "MeshConfig"));
    }
}
