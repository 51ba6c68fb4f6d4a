//! What a claim may put on a Pod.

use kube_utils::{
    confinement,
    names::{is_label_value, is_qualified_name},
};

use crate::{
    ClaimError,
    api::{PodMetadata, keys},
};

const DEFAULT_DOMAIN: &str = "sandbox.users.io";
const RESERVED_DOMAINS: [&str; 3] = ["kubernetes.io", "k8s.io", "agents.x-k8s.io"];

/// The domains in a list that is split by commas or lines.
pub(super) fn parse_domains(text: &str) -> Vec<String> {
    let entries = text
        .trim_start_matches('\u{feff}')
        .split([',', '\n', '\r'])
        .map(str::trim);
    entries
        .filter(|entry| !entry.is_empty())
        .map(str::to_lowercase)
        .collect()
}

pub(super) fn validate(metadata: &PodMetadata, allowed: &[String]) -> Result<(), ClaimError> {
    let allowed: Vec<&str> = if allowed.is_empty() {
        vec![DEFAULT_DOMAIN]
    } else {
        allowed.iter().map(String::as_str).collect()
    };
    let refuse = |detail: String| Err(ClaimError::InvalidMetadata(detail));
    for (key, value) in &metadata.labels {
        if key.eq_ignore_ascii_case("app") && value.eq_ignore_ascii_case("sandbox-router") {
            return refuse(format!("label {key}={value} is reserved for the router"));
        } else if !is_qualified_name(key) {
            return refuse(format!("label key {key:?} is not a qualified name"));
        } else if !is_label_value(value) {
            return refuse(format!("label {key:?} has the invalid value {value:?}"));
        } else if !is_within(key, &allowed) {
            return refuse(format!(
                "label key {key:?} needs a prefix in one of the domains {}",
                allowed.join(", ")
            ));
        }
    }
    for (key, value) in &metadata.annotations {
        if !is_qualified_name(key) {
            return refuse(format!("annotation key {key:?} is not a qualified name"));
        } else if is_within(key, &RESERVED_DOMAINS) && key != keys::SAFE_TO_EVICT {
            return refuse(format!("annotation key {key:?} is in a reserved domain"));
        } else if confinement::is_lifted_by(key, value) {
            return refuse(format!(
                "annotation key {key:?} changes the Pod's isolation, so only a template may set it"
            ));
        }
    }
    Ok(())
}

fn is_within(key: &str, domains: &[&str]) -> bool {
    let Some((prefix, _)) = key.split_once('/') else {
        return false;
    };
    domains.iter().any(|domain| {
        prefix
            .strip_suffix(domain)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::parse;

    #[test]
    fn keys_must_be_valid_and_in_the_right_domain() {
        let accepts = |kind: &str, key: &str, value: &str, domains: &str| {
            validate(&parse(json!({kind: {key: value}})), &parse_domains(domains)).is_ok()
        };
        assert!(
            accepts("labels", "sandbox.users.io/a", "", "") && accepts("labels", "eu.sandbox.users.io/a", "B_1", " \n")
        );
        for key in [
            "plain",
            "xsandbox.users.io/a",
            "sandbox.users.io/",
            "sandbox.users.io/a/b",
            "app",
        ] {
            assert!(!accepts("labels", key, "sandbox-router", ""), "{key}");
        }
        assert!(!accepts("labels", "sandbox.users.io/a", "two words", ""));
        let saved = "\u{feff}Corp.Example ,\r\nlab.example\r\n";
        assert!(
            accepts("labels", "corp.example/a", "b", saved) && !accepts("labels", "sandbox.users.io/a", "b", saved)
        );
        for (key, accepted) in [
            ("note", true),
            (keys::SAFE_TO_EVICT, true),
            ("a.k8s.io/b", false),
            (keys::POD_NAME, false),
            ("a b", false),
            ("k8s.v1.cni.cncf.io/networks", false),
            ("iam.amazonaws.com/role", false),
            ("io.katacontainers.config.hypervisor.kernel_params", false),
        ] {
            assert_eq!(accepts("annotations", key, "any text", ""), accepted, "{key}");
        }
    }
}
