//! What the API server refuses. The controllers check as much, for what was stored without.
//!
//! Each rule runs at every write, so claims and Sandboxes have few. A Pod's spec is left to the API server, which judges
//! the Pod. Inside a list or a map the cost estimate allows CEL no regular expression, so those values have a pattern.

use kube_utils::crd::Validation;

use super::keys::SAFE_TO_EVICT;
use crate::limits::{MOST_VARIABLES, MOST_VOLUMES};

pub(super) const QUANTITY: &str = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]+)?$";
pub(super) const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
pub(super) const OBJECT_NAME: &str = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
pub(super) const FILE_NAME: &str = r"^\.?[-_a-zA-Z0-9][-_.a-zA-Z0-9]*$";

const KEY_PREFIX: &str = "[a-z0-9]([-a-z0-9.]*[a-z0-9])?/";
const KEY_NAME: &str = "[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?";

pub(super) fn sandbox() -> Vec<Validation> {
    vec![
        Validation::of(
            "",
            "self.metadata.name.size() <= 63 || !(has(self.spec.service) && self.spec.service)",
            "a Sandbox with a Service needs a name of at most 63 characters",
        )
        .reading(&["spec.service"]),
        Validation::of(
            "spec",
            "!oldSelf.hasValue()",
            "volumeClaimTemplates is immutable: keep it as it was, or make another Sandbox",
        )
        .reading(&["volumeClaimTemplates"]),
        few_volumes(),
        named_volumes(),
    ]
}

pub(super) fn template() -> Vec<Validation> {
    vec![
        Validation::of(
            "spec",
            "!self.podTemplate.spec.?hostNetwork.orValue(false) || self.networkPolicyManagement == 'Unmanaged'",
            "no NetworkPolicy applies to a Pod with hostNetwork: remove that, or set networkPolicyManagement to Unmanaged",
        )
        .reading(&["podTemplate.spec.hostNetwork", "networkPolicyManagement"]),
        Validation::across("spec.podTemplate.spec", "has(self.containers) && self.containers.size() > 0", "list at least one container"),
        few_volumes(),
        named_volumes(),
    ]
}

pub(super) fn pool() -> Vec<Validation> {
    vec![
        reference("spec.sandboxTemplateRef.name", "SandboxTemplate"),
        Validation::of(
            "spec",
            "!has(self.sextet) || !has(self.sextet.rollingUpdate) \
             || !has(self.updateStrategy) || self.updateStrategy.type != 'Recreate'",
            "sextet.rollingUpdate does not go with the updateStrategy Recreate: remove one",
        )
        .reading(&["sextet.rollingUpdate", "updateStrategy"]),
        Validation::of(
            "spec.sextet.autoscaling",
            "!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",
            "minReplicas must not exceed maxReplicas",
        )
        .reading(&["minReplicas", "maxReplicas"]),
        Validation::of(
            "spec.sextet.claimLifetime",
            "!has(self.defaultSeconds) || !has(self.maxSeconds) || self.defaultSeconds <= self.maxSeconds",
            "defaultSeconds must not exceed maxSeconds",
        )
        .reading(&["defaultSeconds", "maxSeconds"]),
    ]
}

/// A volume without a name is left to the status, where agent-sandbox's tests look for it.
pub(super) fn claim() -> Vec<Validation> {
    vec![
        reference("spec.warmPoolRef.name", "SandboxWarmPool"),
        Validation::of(
            "spec.additionalPodMetadata.labels",
            format!("self.all(key, key.matches('^{KEY_PREFIX}{KEY_NAME}$'))"),
            "write each key as an allowed domain, a slash and a name, such as sandbox.users.io/user",
        ),
        Validation::of(
            "spec.additionalPodMetadata.annotations",
            format!("self.all(key, key.matches('^({KEY_PREFIX})?{KEY_NAME}$'))"),
            "write each key as a name, with a domain and a slash before it if you like, such as example.com/note",
        ),
        Validation::of(
            "spec.additionalPodMetadata.annotations",
            format!(
                "self.all(key, key == '{SAFE_TO_EVICT}' \
                 || !key.matches('(^|[.])(kubernetes|k8s|agents[.]x-k8s)[.]io/'))"
            ),
            "use a domain of your own: kubernetes.io, k8s.io and agents.x-k8s.io are reserved",
        ),
        Validation::of(
            "spec.env",
            format!("self.size() <= {MOST_VARIABLES} && self.all(variable, variable.name != '')"),
            format!("list at most {MOST_VARIABLES} variables, each with a name"),
        ),
        few_volumes(),
        Validation::of(
            "spec.sextet.files",
            "self.all(file, has(file.value) != has(file.secretKeyRef))",
            "give each file either value or secretKeyRef",
        ),
        Validation::of(
            "spec",
            "!has(self.volumeClaimTemplates) || self.volumeClaimTemplates.size() == 0 \
             || self.?sextet.?memberPolicy.orValue('') != 'ReadyOnly'",
            "volumeClaimTemplates need a cold start: remove them, or set sextet.memberPolicy to ReadyOrCold",
        )
        .reading(&["volumeClaimTemplates", "sextet.memberPolicy"]),
    ]
}

fn reference(path: &'static str, kind: &str) -> Validation {
    Validation::of(
        path,
        format!("self.size() <= 253 && self.matches('{OBJECT_NAME}')"),
        format!("write the name of a {kind} in this namespace"),
    )
}

fn few_volumes() -> Validation {
    Validation::of(
        "spec.volumeClaimTemplates",
        format!("self.size() <= {MOST_VOLUMES}"),
        format!("list at most {MOST_VOLUMES} volumes"),
    )
}

fn named_volumes() -> Validation {
    Validation::of(
        "spec.volumeClaimTemplates",
        "self.all(volume, has(volume.metadata) && has(volume.metadata.name))",
        "give each volume a metadata.name, which containers mount",
    )
}
