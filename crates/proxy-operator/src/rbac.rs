use kube_utils::rbac::{EVENTS, Rule, RuleSet};

use crate::api::{DEFINITIONS, GROUP};

const GATEWAY: &str = "gateway.networking.k8s.io";
const EXTENSIONS: &str = "apiextensions.k8s.io";
const NETWORKING: &str = "networking.k8s.io";
const READ: &[&str] = &["get", "list", "watch"];
/// Some clusters demand `delete` of whoever changes the owner of an object that exists.
const KEEP: &[&str] = &["list", "watch", "create", "patch", "delete"];

/// What the controllers need to be allowed, apart from the Lease. The set `gateway` is for HTTPRoutes,
/// `clusterScoped` for `Options::read_cluster_scoped`, and `conversion` for the program's webhook.
pub const RBAC: &[RuleSet] = &[
    RuleSet {
        name: "base",
        rules: &[
            Rule::new(GROUP, &["proxies"], &["get", "list", "watch", "patch"]),
            Rule::new(GROUP, &["backends", "roles", "rolebindings", "rpcpermissions"], KEEP),
            // To tell a missing object from a definition without a status.
            Rule::new(GROUP, &["rpcpermissions"], &["get"]),
            Rule::new(GROUP, &["proxies/status", "backends/status"], &["patch"]),
            Rule::new(GROUP, &["roles/status", "rpcpermissions/status"], &["patch"]),
            // Some clusters demand this of whoever sets blockOwnerDeletion.
            Rule::new(GROUP, &["proxies/finalizers"], &["update"]),
            Rule::new(
                "",
                &["secrets", "configmaps"],
                &["get", "list", "watch", "create", "patch", "delete"],
            ),
            Rule::new("", &["services"], KEEP),
            Rule::new("apps", &["deployments"], KEEP),
            Rule::new("policy", &["poddisruptionbudgets"], KEEP),
            Rule::new("etcd.f110.dev", &["etcdclusters"], KEEP),
            Rule::new("cert-manager.io", &["certificates"], KEEP),
            Rule::new("cert-manager.io", &["issuers"], READ),
            Rule::new("cert-manager.io", &["clusterissuers"], READ).only_for_all_namespaces(),
            Rule::new("monitoring.coreos.com", &["servicemonitors", "podmonitors"], KEEP),
            Rule::new(NETWORKING, &["ingressclasses"], READ).only_for_all_namespaces(),
            Rule::new(NETWORKING, &["ingresses"], &["get", "list", "watch", "patch"]),
            Rule::new(NETWORKING, &["ingresses/status"], &["patch"]),
            Rule::new(NETWORKING, &["ingresses/finalizers"], &["update"]),
            EVENTS,
        ],
    },
    RuleSet {
        name: "gateway",
        rules: &[
            Rule::new(GATEWAY, &["gatewayclasses"], &["list", "watch"]).cluster_scoped(),
            Rule::new(GATEWAY, &["gateways", "referencegrants"], &["list", "watch"]),
            Rule::new(GATEWAY, &["httproutes"], READ),
            Rule::new(GATEWAY, &["gatewayclasses/status"], &["patch"]).only_for_all_namespaces(),
            Rule::new(GATEWAY, &["gateways/status", "httproutes/status"], &["patch"]),
            Rule::new(GATEWAY, &["httproutes/finalizers"], &["update"]),
            Rule::new("", &["namespaces"], READ),
        ],
    },
    RuleSet {
        name: "clusterScoped",
        rules: &[
            Rule::new("cert-manager.io", &["clusterissuers"], READ).cluster_scoped(),
            Rule::new(NETWORKING, &["ingressclasses"], READ).cluster_scoped(),
        ],
    },
    RuleSet {
        name: "conversion",
        rules: &[
            Rule::new(EXTENSIONS, &["customresourcedefinitions"], &["get", "update", "patch"])
                .named(DEFINITIONS)
                .cluster_scoped(),
            Rule::new(EXTENSIONS, &["customresourcedefinitions/status"], &["patch"])
                .named(DEFINITIONS)
                .cluster_scoped(),
        ],
    },
];
