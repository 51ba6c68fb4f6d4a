//! Which controllers a set of manifests could make write. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::{controller::Controller, installations::Installation, kind::SERVED};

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
}

/// What is no manifest would concern nobody, and so pass for a change that causes nothing.
pub(super) fn check(manifests: &[Value], were_asked_for: bool) -> Result<(), ManifestFault> {
    let is_complete = |manifest: &Value| {
        [
            &manifest["apiVersion"],
            &manifest["kind"],
            &manifest["metadata"]["name"],
        ]
        .iter()
        .all(|it| it.is_string())
    };
    match manifests.iter().position(|manifest| !is_complete(manifest)) {
        Some(index) => Err(ManifestFault::Incomplete(index + 1)),
        None if manifests.is_empty() && were_asked_for => Err(ManifestFault::Empty),
        None => Ok(()),
    }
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
        let defined: BTreeSet<String> = (controller.crds)().into_iter().map(|it| it.spec.group).collect();
        let mut concern = Self {
            is_own: false,
            ..Self::everything(controller)
        };
        let (mut is_concerned, mut is_anywhere) = (false, false);
        for manifest in manifests {
            let kind = manifest["kind"].as_str().unwrap_or_default();
            let (group, _) = manifest["apiVersion"]
                .as_str()
                .and_then(|it| it.split_once('/'))
                .unwrap_or_default();
            let served = SERVED
                .iter()
                .find(|served| served.kind.group == group && served.kind.name == kind);
            let plural = served.map_or_else(
                || ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural,
                |it| it.kind.plural.clone(),
            );
            if !defined.contains(group) && !rules.iter().any(|rule| allows_reading(rule, group, &plural)) {
                continue;
            }
            is_concerned = true;
            concern.is_own |= defined.contains(group);
            match manifest["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()) {
                Some(given) => concern.namespaces.insert(given.to_owned()),
                None if served.is_some_and(|it| it.kind.is_namespaced) => {
                    concern.namespaces.insert(namespace.to_owned())
                }
                None => std::mem::replace(&mut is_anywhere, true),
            };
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
    }
}
