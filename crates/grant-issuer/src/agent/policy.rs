use kube::ResourceExt;
use kube_utils::{Key, confinement};

use crate::{CapacityGrant, api::AGENT_ACCOUNT};

/// Limits on what a grant may ask for. Whoever is given an agent has at least `SYS_ADMIN` on a node.
///
/// An entry is exact, or a prefix that ends in `*`. A list that is set refuses whatever it lacks, and
/// then not even a running agent's token is renewed. What only a default forbids is refused to new Pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Policy {
    /// The namespaces that may have grants. By default, those with the label
    /// `pod-security.kubernetes.io/enforce=privileged`, and those in `privileged_namespaces`.
    pub namespaces: Option<Vec<String>>,
    /// The namespaces that may have privileged Pods. By default, all that may have grants.
    pub privileged_namespaces: Option<Vec<String>>,
    /// The names of the ServiceAccounts that Pods may run as. By default, `fiberd-grant`.
    pub service_accounts: Option<Vec<String>>,
    /// The images that Pods may run. By default, any.
    pub images: Option<Vec<String>>,
    /// The flags that `pod.args` may hold, without dashes. `admin-unsafe` also governs
    /// `pod.unsafeAdmin`. By default, any.
    pub agent_flags: Option<Vec<String>>,
    /// The nodes that `pod.nodeName` may name, bypassing their taints. By default, none.
    pub nodes: Option<Vec<String>>,
    /// The keys that `pod.annotations` may hold although they lift confinement. By default, none.
    pub annotations: Option<Vec<String>>,
    /// ServiceAccounts that no Pod may run as, because they can read the signing key.
    pub reserved_service_accounts: Vec<Key>,
}

/// What a grant's namespace says of agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NamespaceAccess {
    Labelled,
    Unlabelled,
    /// RBAC hides namespaces from us.
    Unknown,
}

impl Policy {
    /// Why `resource` is refused by a list that is set, or for a reserved ServiceAccount.
    pub fn refusal(&self, resource: &CapacityGrant) -> Option<String> {
        let namespace = resource.namespace().unwrap_or_default();
        let pod = &resource.spec.pod;
        let account = pod.effective_service_account();
        let lacks = |list: &Option<Vec<String>>, name: &str| list.is_some() && !names(list.as_deref(), name);
        // Which arguments are values is known only to the agent, so any with a dash counts as a flag.
        let flags = pod
            .args
            .iter()
            .filter(|arg| arg.starts_with('-'))
            .map(|arg| flag_name(arg));
        let mut flags = flags
            .chain(pod.unsafe_admin.then_some("admin-unsafe"))
            .filter(|name| !name.is_empty());

        if lacks(&self.namespaces, &namespace) {
            Some(format!(
                "namespace {namespace:?} may not have grants; see --allowed-namespaces"
            ))
        } else if self.reserved_service_accounts.contains(&Key::new(&namespace, account)) {
            Some(format!("service account {account:?} can read the signing key"))
        } else if pod.is_privileged() && lacks(&self.privileged_namespaces, &namespace) {
            Some(format!(
                "namespace {namespace:?} may not have privileged pods; see --privileged-namespaces"
            ))
        } else if lacks(&self.service_accounts, account) {
            Some(format!(
                "service account {account:?} is not allowed; see --allowed-service-accounts"
            ))
        } else if lacks(&self.images, &pod.image) {
            Some(format!("image {:?} is not allowed; see --allowed-images", pod.image))
        } else if !pod.node_name.is_empty() && lacks(&self.nodes, &pod.node_name) {
            Some(format!("node {:?} is not allowed; see --allowed-nodes", pod.node_name))
        } else if let Some(key) = self
            .withheld_annotations(resource)
            .next()
            .filter(|_| self.annotations.is_some())
        {
            Some(format!("annotation {key:?} is not allowed; see --allowed-annotations"))
        } else {
            let allowed = self.agent_flags.as_ref()?;
            let refused = flags.find(|name| !allowed.iter().any(|entry| matches(flag_name(entry), name)));
            refused.map(|name| format!("agent flag {name:?} is not allowed; see --allowed-agent-flags"))
        }
    }

    /// All that the defaults hold against a new Pod for `resource`, each with what would allow it.
    pub(crate) fn objections(&self, resource: &CapacityGrant, access: NamespaceAccess) -> Vec<String> {
        let namespace = resource.namespace().unwrap_or_default();
        let pod = &resource.spec.pod;
        let account = pod.effective_service_account();
        let (label, level) = confinement::PERMIT;
        let mut objections = Vec::new();
        match access {
            _ if self.names_namespace(&namespace) => {}
            NamespaceAccess::Labelled => {}
            NamespaceAccess::Unlabelled => objections.push(format!(
                "namespace {namespace:?} needs the label {label}={level}, or to be in --allowed-namespaces"
            )),
            NamespaceAccess::Unknown => objections.push(format!(
                "namespace {namespace:?} needs to be in --allowed-namespaces, since we may not list namespaces to find \
                 the label {label}={level}"
            )),
        }
        if account != AGENT_ACCOUNT && !names(self.service_accounts.as_deref(), account) {
            objections.push(format!(
                "service account {account:?} needs to be in --allowed-service-accounts"
            ));
        }
        if !pod.node_name.is_empty() && !names(self.nodes.as_deref(), &pod.node_name) {
            objections.push(format!("node {:?} needs to be in --allowed-nodes", pod.node_name));
        }
        let keys = self.withheld_annotations(resource).take(NAMED_ANNOTATIONS);
        objections.extend(keys.map(|key| format!("annotation {key:?} needs to be in --allowed-annotations")));
        objections
    }

    pub(crate) fn names_namespace(&self, namespace: &str) -> bool {
        names(self.namespaces.as_deref(), namespace) || names(self.privileged_namespaces.as_deref(), namespace)
    }

    /// The keys in `pod.annotations` that lift confinement, and are not allowed to.
    pub(crate) fn withheld_annotations<'a>(&self, resource: &'a CapacityGrant) -> impl Iterator<Item = &'a str> {
        let entries = resource.spec.pod.annotations.iter();
        let ways_out = entries.filter(|(key, value)| confinement::is_lifted_by(key, value));
        ways_out
            .map(|(key, _)| key.as_str())
            .filter(|key| !names(self.annotations.as_deref(), key))
    }
}

/// Keeps a message readable.
const NAMED_ANNOTATIONS: usize = 5;

fn names(list: Option<&[String]>, name: &str) -> bool {
    list.unwrap_or_default().iter().any(|entry| matches(entry, name))
}

fn matches(entry: &str, name: &str) -> bool {
    entry
        .strip_suffix('*')
        .map_or(entry == name, |prefix| name.starts_with(prefix))
}

fn flag_name(arg: &str) -> &str {
    arg.split_once('=')
        .map_or(arg, |(name, _)| name)
        .trim_start_matches('-')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{resource, with_spec};

    fn strict() -> Policy {
        let list = |entries: &[&str]| Some(entries.iter().map(ToString::to_string).collect());
        Policy {
            namespaces: list(&["tenant-a"]),
            privileged_namespaces: list(&[]),
            service_accounts: list(&["fiberd-grant", "issuer"]),
            images: list(&["registry.example/*", "agent:1"]),
            agent_flags: list(&["template", "-stale-ttl"]),
            nodes: list(&["gpu-*"]),
            annotations: list(&["devices.nri.io/pod"]),
            reserved_service_accounts: vec![Key::new("tenant-a", "issuer"), Key::new("elsewhere", "fiberd-grant")],
        }
    }

    #[test]
    fn allows_what_is_listed() {
        for pod in [
            json!({"image": "agent:1"}),
            json!({"nodeName": "gpu-7", "annotations": {"devices.nri.io/pod": "", "team": "web"}}),
            json!({"runtime": "runc", "privileged": false}),
            json!({"args": ["-template", "a=/bin/b --heap 1", "--stale-ttl=-1s", "--"]}),
        ] {
            assert_eq!(strict().refusal(&with_spec(json!({"pod": pod}))), None);
            assert_eq!(
                strict().objections(&with_spec(json!({"pod": pod})), NamespaceAccess::Unknown),
                [""; 0]
            );
        }
    }

    #[test]
    fn a_list_that_is_set_refuses_the_rest() {
        let pod = |pod| json!({"spec": {"pod": pod}});
        for (patch, refusal) in [
            (
                json!({"metadata": {"namespace": "other"}}),
                r#"namespace "other" may not have grants; see --allowed-namespaces"#,
            ),
            (
                pod(json!({"serviceAccountName": "issuer"})),
                r#"service account "issuer" can read the signing key"#,
            ),
            (
                pod(json!({"runtime": "gvisor"})),
                r#"namespace "tenant-a" may not have privileged pods; see --privileged-namespaces"#,
            ),
            (
                pod(json!({"serviceAccountName": "admin"})),
                r#"service account "admin" is not allowed; see --allowed-service-accounts"#,
            ),
            (
                pod(json!({"image": "agent:10"})),
                r#"image "agent:10" is not allowed; see --allowed-images"#,
            ),
            (
                pod(json!({"args": ["-template", "a", "--verifier=none"]})),
                r#"agent flag "verifier" is not allowed; see --allowed-agent-flags"#,
            ),
            (
                pod(json!({"nodeName": "cpu-1"})),
                r#"node "cpu-1" is not allowed; see --allowed-nodes"#,
            ),
            (
                pod(json!({"annotations": {"mounts.nri.io": ""}})),
                r#"annotation "mounts.nri.io" is not allowed; see --allowed-annotations"#,
            ),
            (
                pod(json!({"unsafeAdmin": true})),
                r#"agent flag "admin-unsafe" is not allowed; see --allowed-agent-flags"#,
            ),
        ] {
            assert_eq!(strict().refusal(&resource(&patch)).as_deref(), Some(refusal));
            assert_eq!(Policy::default().refusal(&resource(&patch)), None);
        }
    }

    #[test]
    fn the_defaults_name_every_objection_at_once() {
        let count = |pod, access| {
            Policy::default()
                .objections(&with_spec(json!({"pod": pod})), access)
                .len()
        };
        let greedy = json!({"serviceAccountName": "admin", "nodeName": "a", "annotations": {"mounts.nri.io": ""}});
        assert_eq!(
            [
                NamespaceAccess::Labelled,
                NamespaceAccess::Unlabelled,
                NamespaceAccess::Unknown
            ]
            .map(|it| count(json!({}), it)),
            [0, 1, 1]
        );
        assert_eq!(count(greedy, NamespaceAccess::Unlabelled), 4);
    }
}
