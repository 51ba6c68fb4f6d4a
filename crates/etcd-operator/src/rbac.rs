use kube_utils::rbac::{EVENTS, Rule, RuleSet};

use crate::api::GROUP;

const KINDS: &[&str] = &["etcdbackups", "etcdclusters", "etcdrestores"];
const STATUSES: &[&str] = &["etcdbackups/status", "etcdclusters/status", "etcdrestores/status"];
const KEEP: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

/// What the operator needs to be allowed, apart from the Lease.
pub const RBAC: &[RuleSet] = &[BASE, OWN_IMAGE];

/// Without `--helper-image`, the program reads its own Pod, whose namespace it may not serve.
const OWN_IMAGE: RuleSet = RuleSet {
    name: "ownImage",
    rules: &[Rule::new("", &["pods"], &["get"]).in_own_namespace()],
};

const BASE: RuleSet = RuleSet {
    name: "base",
    rules: &[
        Rule::new(GROUP, KINDS, &["get", "list", "watch", "patch"]),
        Rule::new(GROUP, STATUSES, &["patch"]),
        // Some clusters demand this of whoever sets blockOwnerDeletion.
        Rule::new(GROUP, &["etcdclusters/finalizers"], &["update"]),
        Rule::new("", &["configmaps", "persistentvolumeclaims", "pods", "services"], KEEP),
        Rule::new("", &["pods/status"], &["patch"]),
        // No account or Secret is ever deleted. Some clusters demand that right of whoever changes their owner.
        Rule::new("", &["secrets", "serviceaccounts"], KEEP),
        Rule::new("rbac.authorization.k8s.io", &["roles", "rolebindings"], KEEP),
        Rule::new("batch", &["cronjobs"], KEEP),
        Rule::new("batch", &["jobs"], &["list", "watch"]),
        Rule::new("policy", &["poddisruptionbudgets"], KEEP),
        EVENTS,
    ],
};
