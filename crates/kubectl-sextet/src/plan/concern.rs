//! Which controllers a set of manifests could make write. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::core::{ApiResource, GroupVersionKind};
use kube_utils::names::is_subdomain;
use serde_json::Value;

use crate::{
    controller::Controller,
    installations::Installation,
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
    #[error("manifest {0} lacks apiVersion, kind or metadata.name")]
    Incomplete(usize),
    #[error("manifest {0} misspells the kind {kind} of the group {group}", kind = .1.name, group = .1.group)]
    Misspelt(usize, &'static Kind),
    #[error(
        "manifest {0} has a name that the API server would refuse: want lower-case letters, digits, dashes and dots"
    )]
    InvalidName(usize),
}

/// What kubectl would refuse must not pass for a change that causes nothing.
pub(super) fn check(manifests: &[Value], were_asked_for: bool) -> Result<(), ManifestFault> {
    if manifests.is_empty() && were_asked_for {
        return Err(ManifestFault::Empty);
    }
    for (number, manifest) in (1..).zip(manifests) {
        let found = group_and_kind(manifest).zip(manifest["metadata"]["name"].as_str());
        let ((group, kind), name) = found.ok_or(ManifestFault::Incomplete(number))?;
        let Some(meant) = Served::called(&format!("{kind}.{group}")).filter(|_| !group.is_empty()) else {
            continue;
        };
        if meant.kind.name != kind || meant.kind.group != group {
            return Err(ManifestFault::Misspelt(number, &meant.kind));
        }
        if !is_subdomain(name) {
            return Err(ManifestFault::InvalidName(number));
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
    fn what_is_no_manifest_is_refused() {
        assert_eq!(check(&[], true), Err(ManifestFault::Empty));
        assert_eq!(check(&[json!("text")], true), Err(ManifestFault::Incomplete(1)));
        let grant =
            |kind, name| [json!({"apiVersion": "fiberd.io/v1alpha1", "kind": kind, "metadata": {"name": name}})];
        assert_eq!(check(&grant("CapacityGrant", "a"), true), Ok(()));
        assert_eq!(
            check(&grant("CapacityGrant", "A b"), true),
            Err(ManifestFault::InvalidName(1))
        );
        assert!(matches!(
            check(&grant("capacitygrant", "a"), true),
            Err(ManifestFault::Misspelt(1, _))
        ));
    }
}
