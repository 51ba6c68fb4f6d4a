use kube_utils::rbac::{EVENTS, Rule, RuleSet};

use crate::api::{GROUP, PLURAL};

/// What the controller needs to be allowed, apart from the Lease.
///
/// `key` is for when its own namespace is not among those that it serves. The name to give is the key Secret's.
pub const RBAC: &[RuleSet] = &[
    RuleSet {
        name: "base",
        rules: &[
            Rule::new(GROUP, &[PLURAL], &["get", "list", "watch"]),
            Rule::new(GROUP, &["capacitygrants/status"], &["patch"]),
            // Some clusters demand this of whoever sets blockOwnerDeletion.
            Rule::new(GROUP, &["capacitygrants/finalizers"], &["update"]),
            Rule::new("", &["pods"], &["get", "list", "watch", "create", "patch", "delete"]),
            Rule::new("", &["secrets"], &["get", "list", "watch", "create", "patch"]),
            Rule::new("", &["namespaces"], &["get", "list", "watch"]),
            EVENTS,
        ],
    },
    RuleSet {
        name: "key",
        rules: &[
            Rule::new("", &["secrets"], &["get", "list", "watch", "patch"])
                .in_own_namespace()
                .for_given_names(),
            Rule::new("", &["secrets"], &["create"]).in_own_namespace(),
            EVENTS.in_own_namespace(),
        ],
    },
];
