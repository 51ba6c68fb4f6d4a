//! A controller's permissions as data. Its chart's roles are generated from them.

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde::Serialize;

/// What a replica needs in the Lease's namespace. The name to give is the Lease's.
pub const ELECTION: RuleSet = RuleSet {
    name: "election",
    rules: &[
        Rule::new("coordination.k8s.io", &["leases"], &["get", "update"])
            .in_own_namespace()
            .for_given_names(),
        // RBAC cannot limit a create by name.
        Rule::new("coordination.k8s.io", &["leases"], &["create"]).in_own_namespace(),
    ],
};

/// What keeps two installations apart, wherever one serves. The names to give are those of its claims.
pub const CLAIMS: RuleSet = RuleSet {
    name: "claims",
    // The name limits a list or a watch that selects it, and the create that is part of an apply.
    rules: &[Rule::new(
        "coordination.k8s.io",
        &["leases"],
        &["get", "list", "watch", "create", "patch"],
    )
    .for_given_names()],
};

/// What keeping a serving certificate needs. The names to give are those of the Secrets.
pub const CERTIFICATES: RuleSet = RuleSet {
    name: "certificates",
    rules: &[
        Rule::new("", &["secrets"], &["get", "patch"])
            .in_own_namespace()
            .for_given_names(),
        Rule::new("", &["secrets"], &["create"]).in_own_namespace(),
    ],
};

/// What asking the API server who may read the metrics needs.
pub const SECURE_METRICS: RuleSet = RuleSet {
    name: "secureMetrics",
    rules: &[
        Rule::new("authentication.k8s.io", &["tokenreviews"], &["create"]).cluster_scoped(),
        Rule::new("authorization.k8s.io", &["subjectaccessreviews"], &["create"]).cluster_scoped(),
    ],
};

/// The sets that are the same for every controller.
pub const COMMON: &[RuleSet] = &[CERTIFICATES, CLAIMS, ELECTION, SECURE_METRICS];

/// What a controller needs in order to send Events.
pub const EVENTS: Rule = Rule::new("", &["events"], &["create", "patch"]);

/// The rules that one part of a controller needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleSet {
    /// The part.
    pub name: &'static str,
    /// Its rules.
    pub rules: &'static [Rule],
}

/// One permission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "a chart reads them by name")]
pub struct Rule {
    api_groups: [&'static str; 1],
    resources: &'static [&'static str],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    resource_names: &'static [&'static str],
    verbs: &'static [&'static str],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    in_own_namespace: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    for_given_names: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cluster_scoped: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    only_for_all_namespaces: bool,
}

impl Rule {
    /// Allows `verbs` on `resources` in the namespaces that are served. The core group is `""`.
    pub const fn new(group: &'static str, resources: &'static [&'static str], verbs: &'static [&'static str]) -> Self {
        Self {
            api_groups: [group],
            resources,
            resource_names: &[],
            verbs,
            in_own_namespace: false,
            for_given_names: false,
            cluster_scoped: false,
            only_for_all_namespaces: false,
        }
    }

    /// Only for the objects with these names.
    pub const fn named(self, resource_names: &'static [&'static str]) -> Self {
        Self { resource_names, ..self }
    }

    /// Only for the objects whose names the installation chooses.
    pub const fn for_given_names(self) -> Self {
        Self {
            for_given_names: true,
            ..self
        }
    }

    /// For resources that have no namespace, so that it stays in a `ClusterRole` when a list of namespaces is served.
    pub const fn cluster_scoped(self) -> Self {
        Self {
            cluster_scoped: true,
            ..self
        }
    }

    /// The controller does without it when it serves a list of namespaces.
    pub const fn only_for_all_namespaces(self) -> Self {
        Self {
            only_for_all_namespaces: true,
            ..self
        }
    }

    /// Only in the controller's own namespace.
    pub const fn in_own_namespace(self) -> Self {
        Self {
            in_own_namespace: true,
            ..self
        }
    }
}

impl RuleSet {
    /// The rules for a `ClusterRole`. `names` are those that the installation has chosen, such as a
    /// ConfigMap's. Without any, the rules that need them are left out.
    pub fn cluster_rules(&self, names: &[&str]) -> Vec<PolicyRule> {
        self.policy_rules(false, names)
    }

    /// The same for a Role in the controller's own namespace.
    pub fn namespace_rules(&self, names: &[&str]) -> Vec<PolicyRule> {
        self.policy_rules(true, names)
    }

    fn policy_rules(&self, in_own_namespace: bool, names: &[&str]) -> Vec<PolicyRule> {
        let owned = |words: &[&str]| -> Vec<String> { words.iter().map(|&word| word.to_owned()).collect() };
        let applies =
            |rule: &&Rule| rule.in_own_namespace == in_own_namespace && !(rule.for_given_names && names.is_empty());
        let convert = |rule: &Rule| PolicyRule {
            api_groups: Some(owned(&rule.api_groups)),
            resources: Some(owned(rule.resources)),
            resource_names: Some(owned(if rule.for_given_names {
                names
            } else {
                rule.resource_names
            }))
            .filter(|names| !names.is_empty()),
            verbs: owned(rule.verbs),
            non_resource_urls: None,
        };
        self.rules.iter().filter(applies).map(convert).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_for_given_names_is_never_left_open() {
        let names = |given| -> Vec<_> {
            ELECTION
                .namespace_rules(given)
                .into_iter()
                .map(|rule| rule.resource_names)
                .collect()
        };
        assert_eq!(names(&["ours"]), [Some(vec!["ours".to_owned()]), None]);
        assert_eq!(ELECTION.namespace_rules(&[])[0].verbs, ["create"]);
        assert_eq!((names(&[]).len(), ELECTION.cluster_rules(&["ours"]).len()), (1, 0));
    }
}
