use kube_utils::rbac::{Rule, RuleSet};

use crate::api::{GROUP, PLURAL};

/// What the controller needs to be allowed, apart from the Lease.
///
/// The name to give for `base` is that of the ConfigMaps. For `injector` and `mutatingInjector`, which only SPIRE
/// needs, it is that of the webhook configuration. `taintGuard` wants the agents' namespace to be its own.
/// `filters` is for the validator of `HTTPFilters`.
pub const RBAC: &[RuleSet] = &[
    RuleSet {
        name: "base",
        rules: &[
            Rule::new(GROUP, &[PLURAL], &["get", "list", "watch"]),
            Rule::new(GROUP, &["meshconfigs/status"], &["patch"]),
            // The name limits a list or a watch that selects it, and the create that is part of an apply.
            Rule::new("", &["configmaps"], &["get", "list", "watch", "create", "patch"]).for_given_names(),
        ],
    },
    RuleSet {
        name: "injector",
        rules: &[Rule::new(
            "admissionregistration.k8s.io",
            &["validatingwebhookconfigurations"],
            &["get", "update"],
        )
        .for_given_names()],
    },
    RuleSet {
        name: "mutatingInjector",
        rules: &[Rule::new(
            "admissionregistration.k8s.io",
            &["mutatingwebhookconfigurations"],
            &["get", "update"],
        )
        .for_given_names()],
    },
    RuleSet {
        name: "taintGuard",
        rules: &[
            Rule::new("", &["nodes"], &["get", "list", "watch", "patch"]),
            Rule::new("", &["pods"], &["get", "list", "watch"]).in_own_namespace(),
        ],
    },
    RuleSet {
        name: "filters",
        rules: &[Rule::new(GROUP, &["httpfilters"], &["list"])],
    },
];
