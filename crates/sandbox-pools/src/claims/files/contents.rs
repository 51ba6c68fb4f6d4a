//! Which files a claim asks for, and which Secrets they may come from.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use kube::Resource;
use kube_utils::{meta, names::is_subdomain};

use crate::{
    ClaimError, SandboxClaim,
    api::{AllowedSecrets, FileMount, RawJson, SecretKeyRef, keys},
    blueprint::spec::container_index,
    limits::{MOST_FILE_BYTES, MOST_FILES, MOST_SECRETS},
};

const LONGEST_NAME: usize = 253;

/// What a file is to hold.
#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Text(&'a str),
    Secret(&'a SecretKeyRef),
}

/// What a claim asks for. One bad file holds up no other, or it could keep a revoked one in place.
#[derive(Default)]
pub(in crate::claims) struct Wanted<'a> {
    /// The sound files, by name.
    pub(super) files: BTreeMap<&'a str, Content<'a>>,
    /// The Secrets that those come from.
    pub(super) sources: BTreeSet<&'a str>,
    /// What is wrong with the first that is left out.
    pub(in crate::claims) fault: Option<ClaimError>,
}

/// The files that can be stored, and why another cannot.
pub(super) struct Contents {
    pub(super) data: BTreeMap<String, ByteString>,
    size: usize,
    fault: Option<ClaimError>,
}

pub(in crate::claims) fn are_asked_for(claim: &SandboxClaim, mount: Option<&FileMount>) -> bool {
    !claim.extras().files.is_empty() || (!claim.spec.env.is_empty() && mount.is_some_and(|mount| mount.from_env))
}

/// The names of the Secrets that the claim's files come from.
pub(super) fn sources(claim: &SandboxClaim) -> BTreeSet<&str> {
    let references = claim.extras().files.iter().filter_map(|it| it.secret_key_ref.as_ref());
    references.map(|reference| reference.name.as_str()).collect()
}

impl<'a> Wanted<'a> {
    /// The claim's files, for a Pod with this mount and spec.
    pub(in crate::claims) fn of(claim: &'a SandboxClaim, mount: Option<&FileMount>, spec: &RawJson) -> Self {
        let mut wanted = Self::default();
        if !are_asked_for(claim, mount) {
            return wanted;
        }
        let Some(mount) = mount else {
            wanted.refuse("its Sandbox is from a template without sextet.claimFiles".into());
            return wanted;
        };
        let spec = spec.to_value();
        let place = |name: &str| container_index(&spec, name);
        if let Some(name) = mount.containers().find(|name| place(name).is_none()) {
            wanted.refuse(format!(
                "the template's claimFiles name the container {name:?}, which it lacks"
            ));
        }
        for file in &claim.extras().files {
            let text = Content::Text(file.value.as_deref().unwrap_or_default());
            wanted.add(&file.name, file.secret_key_ref.as_ref().map_or(text, Content::Secret));
        }
        for variable in claim.spec.env.iter().filter(|_| mount.from_env) {
            // Each container with the mount reads every file.
            let container = &variable.container_name;
            if container.is_empty() || mount.containers().all(|name| place(name) == place(container)) {
                wanted.add(&variable.name, Content::Text(&variable.value));
            } else {
                wanted.refuse(format!("{:?} cannot be given to its container alone", variable.name));
            }
        }
        wanted
    }

    fn add(&mut self, name: &'a str, content: Content<'a>) {
        let source = match content {
            Content::Secret(reference) => Some(reference.name.as_str()),
            Content::Text(_) => None,
        };
        let is_new_source = source.is_some_and(|source| !self.sources.contains(source));
        if !is_file_name(name) {
            self.refuse(format!("{name:?} is not a name of letters, digits, '-', '_' and '.'"));
        } else if self.files.contains_key(name) {
            self.refuse(format!("two are called {name:?}"));
        } else if let Some(source) = source.filter(|source| !is_subdomain(source)) {
            self.refuse(format!("{source:?} is not the name of a Secret"));
        } else if self.files.len() == MOST_FILES || (is_new_source && self.sources.len() == MOST_SECRETS) {
            self.refuse(format!(
                "a claim may have at most {MOST_FILES}, from {MOST_SECRETS} Secrets"
            ));
        } else {
            self.files.insert(name, content);
            self.sources.extend(source);
        }
    }

    fn refuse(&mut self, fault: String) {
        self.fault.get_or_insert(ClaimError::InvalidFiles(fault));
    }

    /// The files that come from Secrets.
    pub(super) fn references(&self) -> impl Iterator<Item = (&'a str, &'a SecretKeyRef)> {
        self.files.iter().filter_map(|(name, content)| match content {
            Content::Secret(reference) => Some((*name, *reference)),
            Content::Text(_) => None,
        })
    }
}

impl Contents {
    /// Those that need no Secret.
    pub(super) fn new(wanted: &Wanted<'_>) -> Self {
        let mut contents = Self {
            data: BTreeMap::new(),
            size: 0,
            fault: wanted.fault.clone(),
        };
        for (name, content) in &wanted.files {
            if let Content::Text(text) = content {
                contents.add(name, text.as_bytes());
            }
        }
        contents
    }

    pub(super) fn add(&mut self, name: &str, value: &[u8]) {
        if self.size + value.len() > MOST_FILE_BYTES {
            let fault = format!("together they may have at most {MOST_FILE_BYTES} bytes");
            self.fault.get_or_insert(ClaimError::InvalidFiles(fault));
        } else {
            self.size += value.len();
            self.data.insert(name.to_owned(), ByteString(value.to_vec()));
        }
    }

    /// Why these are not all that is `wanted`.
    pub(super) fn lack(&self, wanted: &Wanted<'_>) -> Option<ClaimError> {
        self.fault.clone().or_else(|| {
            let (_, reference) = wanted.references().find(|(name, _)| !self.data.contains_key(*name))?;
            Some(ClaimError::SecretUnavailable {
                secret: reference.name.clone(),
                key: reference.key.clone(),
            })
        })
    }
}

/// As for a Secret's keys. The kubelet keeps the names that start with two dots for itself.
fn is_file_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len())
        && name != "."
        && !name.starts_with("..")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Whether the Secret of this name is worth reading.
pub(super) fn may_allow(allowed: &AllowedSecrets, name: &str) -> bool {
    !allowed.match_labels.is_empty() || allowed.names.iter().any(|it| it == name)
}

/// Another claim's files never are.
pub(super) fn allows(allowed: &AllowedSecrets, secret: &impl Resource) -> bool {
    let labels = &allowed.match_labels;
    let is_labelled = !labels.is_empty()
        && labels
            .iter()
            .all(|(key, value)| meta::label(secret, key) == Some(value));
    (is_labelled || allowed.names.iter().any(|it| it == meta::name(secret)))
        && meta::label(secret, keys::FILES_OF).is_none()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{claim, parse};

    #[test]
    fn names_must_be_plain_and_unique_and_reach_only_their_container() {
        let spec = json!({"containers": [{"name": "main"}, {"name": "side"}]}).into();
        let count = |containers: &[&str], file: &str, variable: Value| {
            let mount = parse(json!({"mountPath": "/run/claim", "containerNames": containers, "fromEnv": true}));
            let claim = claim(
                "c",
                json!({"env": [variable], "sextet": {"files": [{"name": file, "value": ""}]}}),
            );
            let wanted = Wanted::of(&claim, Some(&mount), &spec);
            wanted.fault.is_none().then_some(wanted.files.len())
        };
        let token = |container: &str| json!({"name": "TOKEN", "value": "", "containerName": container});
        assert_eq!(count(&[], ".netrc", token("main")), Some(2));
        assert_eq!(count(&["main", "side"], "a", token("")), Some(2));
        assert_eq!(count(&["main", "side"], "a", token("side")), None);
        assert_eq!(count(&["absent"], "a", token("")), None);
        for name in ["TOKEN", "", ".", "..data", "a/b", "a b"] {
            assert_eq!(count(&[], name, token("")), None, "{name}");
        }
    }

    #[test]
    fn a_secret_is_allowed_by_name_or_by_all_labels() {
        let is_allowed = |allowed: Value, labels: Value| {
            let secret: Secret = parse(json!({"metadata": {"name": "s", "labels": labels}}));
            allows(&parse(allowed), &secret)
        };
        assert!(!is_allowed(json!({"matchLabels": {}}), json!({"a": "1"})));
        assert!(is_allowed(json!({"names": ["s"]}), json!({})));
        assert!(is_allowed(
            json!({"matchLabels": {"a": "1"}}),
            json!({"a": "1", "b": "2"})
        ));
        assert!(!is_allowed(
            json!({"matchLabels": {"a": "1", "b": "2"}}),
            json!({"a": "1"})
        ));
        assert!(!is_allowed(json!({"names": ["s"]}), json!({keys::FILES_OF: "x"})));
    }
}
