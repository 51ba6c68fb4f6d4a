use kube_utils::rbac::{EVENTS, Rule, RuleSet};

use crate::api::{GROUP, PLURAL};

/// What the controller needs to be allowed, apart from the Lease.
pub const RBAC: &[RuleSet] = &[RuleSet {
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
}];
