//! Which files a claim asks for, and which Secrets they may come from.

use std::collections::{BTreeMap, BTreeSet};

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
pub(in crate::claims) enum Content<'a> {
    Text(&'a str),
    Secret(&'a SecretKeyRef),
}

/// By the files' names.
pub(in crate::claims) type Wanted<'a> = BTreeMap<&'a str, Content<'a>>;

pub(in crate::claims) fn are_asked_for(claim: &SandboxClaim, mount: Option<&FileMount>) -> bool {
    !claim.extras().files.is_empty() || (!claim.spec.env.is_empty() && mount.is_some_and(|mount| mount.from_env))
}

/// The names of the Secrets that the claim's files come from.
pub(super) fn sources(claim: &SandboxClaim) -> BTreeSet<&str> {
    let references = claim.extras().files.iter().filter_map(|it| it.secret_key_ref.as_ref());
    references.map(|reference| reference.name.as_str()).collect()
}

/// The claim's files, for a Pod with this mount and spec.
pub(in crate::claims) fn wanted<'a>(
    claim: &'a SandboxClaim,
    mount: Option<&FileMount>,
    spec: &RawJson,
) -> Result<Wanted<'a>, ClaimError> {
    let refuse = |fault: String| Err(ClaimError::InvalidFiles(fault));
    let mut wanted = Wanted::new();
    if !are_asked_for(claim, mount) {
        return Ok(wanted);
    }
    let Some(mount) = mount else {
        return refuse("its Sandbox is from a template without sextet.claimFiles".into());
    };
    let spec = spec.to_value();
    if let Some(name) = mount.containers().find(|name| container_index(&spec, name).is_none()) {
        return refuse(format!(
            "the template's claimFiles name the container {name:?}, which it lacks"
        ));
    }
    let variables = claim.spec.env.iter().filter(|_| mount.from_env);
    // Each container with the mount reads every file.
    let is_the_only = |name: &str| {
        mount
            .containers()
            .all(|it| container_index(&spec, it) == container_index(&spec, name))
    };
    if let Some(variable) = variables
        .clone()
        .find(|it| !it.container_name.is_empty() && !is_the_only(&it.container_name))
    {
        return refuse(format!("{:?} cannot be given to its container alone", variable.name));
    }

    let files = claim.extras().files.iter().map(|file| {
        let text = Content::Text(file.value.as_deref().unwrap_or_default());
        (&*file.name, file.secret_key_ref.as_ref().map_or(text, Content::Secret))
    });
    for (name, content) in files.chain(variables.map(|it| (&*it.name, Content::Text(&it.value)))) {
        if !is_file_name(name) {
            return refuse(format!("{name:?} is not a name of letters, digits, '-', '_' and '.'"));
        } else if wanted.insert(name, content).is_some() {
            return refuse(format!("two are called {name:?}"));
        }
    }
    let sources = sources(claim);
    if let Some(name) = sources.iter().find(|name| !is_subdomain(name)) {
        return refuse(format!("{name:?} is not the name of a Secret"));
    } else if wanted.len() > MOST_FILES || sources.len() > MOST_SECRETS {
        return refuse(format!(
            "a claim may have at most {MOST_FILES}, from {MOST_SECRETS} Secrets"
        ));
    }
    Ok(wanted)
}

pub(super) fn check_size(bytes: usize) -> Result<(), ClaimError> {
    if bytes > MOST_FILE_BYTES {
        let fault = format!("together they may have at most {MOST_FILE_BYTES} bytes");
        return Err(ClaimError::InvalidFiles(fault));
    }
    Ok(())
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
            wanted(&claim, Some(&mount), &spec).map(|wanted| wanted.len()).ok()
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
