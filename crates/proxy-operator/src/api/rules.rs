//! What the API server refuses. The controller checks as much, for what was stored without.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::crd::{LABEL_VALUE, Validation, with_pattern, with_validations};

use super::{
    proxy::{PROVIDERS, SESSION_TYPES},
    size::ITEM_LIMIT,
};

/// In any case, and with a final dot or spaces around it.
const HOST: &str = r"self.matches('(?i)^[\\s\\pZ]*([a-z0-9](-*[a-z0-9])*([.]|[\\s\\pZ]*$))+[\\s\\pZ]*$')";
const DURATION: &str = "self.matches('^([+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+))?$')";
const REQUIREMENTS: &str = "self.all(it, (it.operator in ['In', 'NotIn']) == (has(it.values) && it.values.size() > 0))";
/// An image's tag, with or without a digest.
const TAG: &str = "self.matches('^([A-Za-z0-9_][-A-Za-z0-9_.]{0,127}(@[a-z0-9]+:[0-9a-f]{32,})?)?$')";
/// As `Installation::has_known_version`.
const KNOWN_VERSION: &str =
    "(!has(self.version) || self.version.matches('^(latest|v?0[.]([0-9]|1[0-6])([-.].*)?)?(@.*)?$'))";
const NO_EMPTY_SEGMENT: &str = "^/?([^/]+/?)*$";

pub(super) fn add(definition: CustomResourceDefinition) -> CustomResourceDefinition {
    match definition.spec.names.kind.as_str() {
        "Proxy" => {
            let labels = [
                "spec.backendSelector.matchLabels.*",
                "spec.roleSelector.matchLabels.*",
                "spec.rpcPermissionSelector.matchLabels.*",
            ];
            with_pattern(with_validations(definition, proxy()), &labels, LABEL_VALUE, None)
        }
        "Backend" => with_pattern(
            with_validations(definition, backend()),
            &["spec.http.*.path"],
            NO_EMPTY_SEGMENT,
            None,
        ),
        "RoleBinding" => with_validations(definition, role_binding()),
        "RpcPermission" => with_validations(definition, [short("spec.allow", "methods")]),
        _ => definition,
    }
}

fn proxy() -> Vec<Validation> {
    let port = |path| Validation::of(path, "self >= 0 && self <= 65535", "write a port from 1 to 65535");
    let count = |path| Validation::of(path, "self >= 0 && self <= 2147483647", "write a count of Pods, from 0");
    let selector = |path| {
        let message = "give values with In and NotIn, and none with Exists and DoesNotExist";
        Validation::of(path, REQUIREMENTS, message)
    };
    let choice = |field, known: &[&str]| {
        let rule = format!("self.{field} in {known:?} || !{KNOWN_VERSION}");
        let message = format!("set {field} to one of {}", known.join(", "));
        Validation::of("spec", rule, message).reading(&[field, "version"])
    };
    vec![
        Validation::of(
            "",
            "self.metadata.name.size() <= 43 && !self.metadata.name.contains('.')",
            "choose a name of at most 43 characters and without a dot, so that those of its Services are valid",
        )
        .reading(&["metadata.name"]),
        Validation::of("spec.domain", HOST, "write a DNS name, such as example.com"),
        Validation::of(
            "spec.identityProvider",
            "self.?clientSecretRef.?name.orValue('') != '' && self.?clientSecretRef.?key.orValue('') != ''",
            "give clientSecretRef the name of a Secret beside the Proxy, and a key",
        )
        .reading(&["clientSecretRef.name", "clientSecretRef.key"]),
        Validation::of(
            "spec.session",
            "self.type == 'secure_cookie' || self.?keySecretRef.?name.orValue('') != ''",
            "set type to secure_cookie, or name a Secret in keySecretRef",
        )
        .reading(&["type", "keySecretRef.name"]),
        Validation::of(
            "spec.version",
            TAG,
            "write a tag of Heimdallr's images, such as v0.15.0",
        ),
        choice("identityProvider.provider", PROVIDERS),
        choice("session.type", SESSION_TYPES),
        port("spec.port"),
        port("spec.httpPort"),
        count("spec.replicas"),
        count("spec.rpcReplicas"),
        count("spec.dashboardReplicas"),
        Validation::of(
            "spec.dataStore.etcd.version",
            "self.matches('^(v[0-9]+[.][0-9]+[.][0-9]+(-[-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')",
            "write a tag of the etcd image, such as v3.6.17",
        ),
        selector("spec.backendSelector.matchExpressions"),
        selector("spec.roleSelector.matchExpressions"),
        selector("spec.rpcPermissionSelector.matchExpressions"),
    ]
}

fn backend() -> Vec<Validation> {
    let host = |path, message: &str| Validation::of(path, format!("self == '' || {HOST}"), message);
    let duration = |path| Validation::of(path, DURATION, "write a duration in h, m or s, such as 90m");
    vec![
        host(
            "spec.fqdn",
            "write a DNS name without a wildcard, such as wiki.example.com",
        ),
        host("spec.layer", "write a part of a DNS name, such as tools"),
        duration("spec.maxSessionDuration"),
        duration("spec.socket.timeout"),
        Validation::of(
            "spec.http",
            "self.all(it, it.path.startsWith('/'))",
            "start each path with a slash, as in /api",
        ),
    ]
}

fn role_binding() -> Vec<Validation> {
    vec![
        Validation::of(
            "subjects",
            "self.all(it, it.kind in ['Backend', 'RpcPermission'])",
            "give each subject the kind Backend or RpcPermission; users get their Roles in Heimdallr's dashboard",
        ),
        short("subjects", "subjects"),
    ]
}

fn short(path: &'static str, items: &str) -> Validation {
    let message = format!("list at most {ITEM_LIMIT} {items}, and put the rest into another object");
    Validation::of(path, format!("self.size() <= {ITEM_LIMIT}"), message)
}
