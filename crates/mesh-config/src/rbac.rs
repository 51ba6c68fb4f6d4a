use kube_utils::rbac::{Rule, RuleSet};

use crate::api::{DEFAULT_NAME, GROUP, PLURAL};

/// What the controller needs to be allowed, apart from the Lease.
///
/// The name to give for `base` is that of the ConfigMaps. For `injector` and `mutatingInjector`, which a certificate
/// in files does not need, it is that of the webhook configuration.
/// `taintGuard` wants the agents' namespace to be its own.
/// `filters` is for the validator of `HTTPFilters`. `inheritance` is for the fallback namespace, if a list of
/// namespaces is served that lacks it.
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
        name: "inheritance",
        rules: &[Rule::new(GROUP, &[PLURAL], &["get", "list", "watch"]).named(&[DEFAULT_NAME])],
    },
    RuleSet {
        name: "injector",
        rules: &[Rule::new(
            "admissionregistration.k8s.io",
            &["validatingwebhookconfigurations"],
            &["get", "update"],
        )
        .for_given_names()
        .cluster_scoped()],
    },
    RuleSet {
        name: "mutatingInjector",
        rules: &[Rule::new(
            "admissionregistration.k8s.io",
            &["mutatingwebhookconfigurations"],
            &["get", "update"],
        )
        .for_given_names()
        .cluster_scoped()],
    },
    RuleSet {
        name: "taintGuard",
        rules: &[
            Rule::new("", &["nodes"], &["get", "list", "watch", "patch"]).only_for_all_namespaces(),
            Rule::new("", &["pods"], &["get", "list", "watch"])
                .in_own_namespace()
                .only_for_all_namespaces(),
        ],
    },
    RuleSet {
        name: "filters",
        rules: &[Rule::new(GROUP, &["httpfilters"], &["list"])],
    },
];
