use std::{net::IpAddr, sync::Arc};

use k8s_openapi::api::core::v1::PodDNSConfig;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    hash::{blueprint_hash, meaning, name_hash, pod_template_hash},
    spec::{amount, container_index, resources},
};
use crate::api::{
    Blueprint, FileMount, PolicyManagement, RawJson, Sandbox, SandboxExtras, SandboxFiles, SandboxSpec,
    SandboxTemplate, keys,
    metadata::{Strings, label, set},
};

const PUBLIC_NAME_SERVERS: [&str; 2] = ["8.8.8.8", "1.1.1.1"];

/// Applies to a Pod's spec what every Sandbox made from `template` gets. Doing so again changes
/// nothing.
///
/// No service account token is mounted unless the spec asks for one. Under the default
/// NetworkPolicy, which blocks the cluster's DNS, a spec without a `dnsPolicy` gets public name
/// servers.
pub fn apply_secure_defaults(pod_spec: &mut Value, template: &SandboxTemplate) {
    secure(pod_spec, template, &[]);
}

/// The same with the installation's own name servers, if it has any.
fn secure(pod_spec: &mut Value, template: &SandboxTemplate, name_servers: &[IpAddr]) {
    if !pod_spec.is_object() {
        return;
    }
    if pod_spec["automountServiceAccountToken"].is_null() {
        pod_spec["automountServiceAccountToken"] = false.into();
    }
    let spec = &template.spec;
    let has_default_policy =
        spec.network_policy_management == PolicyManagement::Managed && spec.network_policy.is_none();
    if has_default_policy && pod_spec["dnsPolicy"].as_str().is_none_or(str::is_empty) {
        pod_spec["dnsPolicy"] = "None".into();
        let servers = match name_servers {
            [] => PUBLIC_NAME_SERVERS.map(str::to_owned).into(),
            own => own.iter().map(IpAddr::to_string).collect(),
        };
        let config = PodDNSConfig {
            nameservers: Some(servers),
            ..PodDNSConfig::default()
        };
        pod_spec["dnsConfig"] = json!(config);
    }
}

/// A template with everything that is worked out once for all its Sandboxes.
#[derive(Debug)]
pub(crate) struct PreparedTemplate {
    pub(crate) source: Arc<SandboxTemplate>,
    /// The blueprint with the secure defaults.
    pub(crate) secured: Blueprint,
    pub(crate) ref_hash: String,
    pub(crate) hash: String,
    pub(crate) pod_hash: String,
    /// The bytes of `secured`, as JSON.
    pub(crate) size: usize,
    /// What is wrong with its `sextet` fields, which the schema cannot tell.
    pub(crate) fault: Option<String>,
    meaning: Value,
}

impl PreparedTemplate {
    pub(crate) fn new(template: Arc<SandboxTemplate>, name_servers: &[IpAddr]) -> Self {
        let blueprint = &template.spec.blueprint;
        let mut secured = blueprint.clone();
        let mut spec = blueprint.pod_template.spec.to_value();
        secure(&mut spec, &template, name_servers);
        let fault = fault(&template, &spec);
        secured.pod_template.spec = spec.into();
        let hash = match &template.extras().claim_files {
            Some(files) => name_hash(&json!([blueprint_hash(blueprint), files.mount]).to_string()),
            None => blueprint_hash(blueprint),
        };
        Self {
            size: json!(secured).to_string().len(),
            ref_hash: name_hash(&template.name_any()),
            hash,
            fault,
            pod_hash: pod_template_hash(blueprint),
            meaning: meaning(&secured),
            secured,
            source: template,
        }
    }

    pub(crate) fn mount(&self) -> Option<&FileMount> {
        self.source.extras().claim_files.as_ref().map(|files| &files.mount)
    }

    /// The spec of a new Sandbox. If it has a mount, the Secret for that has yet to be [named](name_files).
    pub(crate) fn spec(&self, blueprint: Blueprint) -> SandboxSpec {
        let extras = |mount: &FileMount| SandboxExtras {
            files: Some(SandboxFiles {
                mount: mount.clone(),
                secret_name: String::new(),
            }),
            ..SandboxExtras::default()
        };
        SandboxSpec {
            blueprint,
            sextet: self.mount().map(extras).map(Box::new),
            ..SandboxSpec::default()
        }
    }

    /// The annotations of a new Sandbox.
    pub(crate) fn annotations(&self) -> Strings {
        let mut annotations = Strings::from([(keys::TEMPLATE_REF.into(), self.source.name_any())]);
        let is_unmanaged = self.source.spec.network_policy_management == PolicyManagement::Unmanaged;
        set(
            &mut annotations,
            keys::POLICY_MANAGEMENT,
            is_unmanaged.then_some(keys::UNMANAGED),
        );
        annotations
    }

    /// Whether claims may ask for files or resources.
    pub(crate) fn offers_extras(&self) -> bool {
        self.mount().is_some() || !self.source.extras().resize.is_empty()
    }

    /// Whether `sandbox` is stale in the very things that those build on.
    pub(crate) fn finds_unfit(&self, sandbox: &Sandbox) -> bool {
        let sizes = |blueprint: &Blueprint| resources(&blueprint.pod_template.spec.to_value());
        self.offers_extras()
            && self.finds_stale(sandbox)
            && (sandbox.mount() != self.mount() || sizes(&sandbox.spec.blueprint) != sizes(&self.secured))
    }

    /// Whether `sandbox` differs from what the template gives now. A hash can only show that it does
    /// not, and is believed only of a Sandbox that has a controller.
    pub(crate) fn finds_stale(&self, sandbox: &Sandbox) -> bool {
        let vouched = kube_utils::owner::controller_of(sandbox).is_some()
            && label(sandbox, keys::TEMPLATE_HASH) == Some(&self.hash);
        label(sandbox, keys::TEMPLATE_REF_HASH) != Some(&self.ref_hash)
            || sandbox.mount() != self.mount()
            || !(vouched || meaning(&sandbox.spec.blueprint) == self.meaning)
    }
}

fn fault(template: &SandboxTemplate, pod_spec: &Value) -> Option<String> {
    let extras = template.extras();
    let mounted = extras.claim_files.iter().flat_map(|files| files.mount.containers());
    let mut containers = mounted.chain(extras.resize.iter().map(|bounds| &*bounds.container_name));
    if let Some(name) = containers.find(|name| container_index(pod_spec, name).is_none()) {
        return Some(format!("sextet names the container {name:?}, which it lacks"));
    }
    let maxima = extras
        .resize
        .iter()
        .flat_map(|it| [&it.max_allowed.cpu, &it.max_allowed.memory]);
    let garbled = maxima
        .flatten()
        .map(RawJson::to_value)
        .find(|it| amount(it).is_none())?;
    Some(format!(
        "{garbled} in sextet.resize is not a quantity such as 500m or 2Gi"
    ))
}

/// Names the Secret of a new Sandbox's files, if it has any. No other Sandbox may ever have had `id`.
pub(crate) fn name_files(sandbox: &mut Sandbox, id: &str) {
    if let Some(files) = sandbox.spec.sextet.as_mut().and_then(|extras| extras.files.as_mut()) {
        files.secret_name = format!("claim-files-{id}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{edited, member, prepared, template};

    #[test]
    fn secure_defaults_fill_only_what_is_unset() {
        let secured = |mut spec: Value, more: Value| {
            apply_secure_defaults(&mut spec, &template(more));
            spec
        };
        let public = json!({
            "automountServiceAccountToken": false, "dnsPolicy": "None", "dnsConfig": {"nameservers": ["8.8.8.8", "1.1.1.1"]},
        });
        assert_eq!(secured(json!({"dnsConfig": {"searches": ["x"]}}), json!({})), public);
        assert_eq!(secured(public.clone(), json!({})), public);
        let chosen = json!({"automountServiceAccountToken": true, "dnsPolicy": "ClusterFirst"});
        assert_eq!(secured(chosen.clone(), json!({})), chosen);
        for more in [
            json!({"networkPolicy": {}}),
            json!({"networkPolicyManagement": "Unmanaged"}),
        ] {
            assert_eq!(secured(json!({}), more), json!({"automountServiceAccountToken": false}));
        }
    }

    #[test]
    fn a_differing_hash_alone_is_not_stale() {
        let member = member("a");
        assert!(!prepared(json!({"podTemplate": {"metadata": {"labels": {"new": "label"}}}})).finds_stale(&member));
        assert!(prepared(json!({"service": true})).finds_stale(&member));
        let other = edited(
            &*member,
            json!({"metadata": {"labels": {keys::TEMPLATE_REF_HASH: "other"}}}),
        );
        assert!(prepared(json!({})).finds_stale(&other));
    }
}
