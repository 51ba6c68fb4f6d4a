//! A template's blueprint, with what a claim adds to it.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1 as core;
use kube_utils::meta::uid;
use serde_json::{Value, json};

use crate::{
    ClaimError, Sandbox, SandboxClaim,
    api::{
        Blueprint, EnvVar, Permission, PodMetadata, VolumeClaimTemplate, keys,
        metadata::{Strings, label, set},
    },
    blueprint::PreparedTemplate,
    limits::{MOST_VARIABLES, MOST_VOLUMES},
};

/// The blueprint of a Sandbox that is started for `claim`.
pub(super) fn blueprint(claim: &SandboxClaim, template: &PreparedTemplate) -> Result<Blueprint, ClaimError> {
    let mut blueprint = template.secured.clone();
    let policies = &template.source.spec;
    add_volumes(
        &mut blueprint.volume_claim_templates,
        &claim.spec.volume_claim_templates,
        policies.volume_claim_templates_policy,
    )?;
    blueprint.pod_template.set_metadata(&pod_metadata(claim, template)?);
    if claim.spec.env.len() > MOST_VARIABLES {
        return Err(ClaimError::TooManyEnvVars(MOST_VARIABLES));
    }
    let mut spec = blueprint.pod_template.spec.to_value();
    let are_files = template.mount().is_some_and(|mount| mount.from_env);
    let mut variables: Vec<&EnvVar> = claim.spec.env.iter().filter(|_| !are_files).collect();
    variables.sort_by_key(|variable| variable.container_name.is_empty());
    for variable in variables {
        inject(&mut spec, variable, policies.env_vars_injection_policy)
            .map_err(ClaimError::EnvVarsInjectionRejected)?;
    }
    blueprint.pod_template.spec = spec.into();
    Ok(blueprint)
}

/// The metadata of a claimed Pod.
pub(super) fn pod_metadata(claim: &SandboxClaim, template: &PreparedTemplate) -> Result<PodMetadata, ClaimError> {
    claimed(template.secured.pod_template.metadata(), claim, &template.ref_hash)
}

/// The same for a member whose template is missing. What the member has stands for what that sets.
pub(super) fn member_metadata(claim: &SandboxClaim, member: &Sandbox) -> Result<PodMetadata, ClaimError> {
    let mut pooled = member.spec.blueprint.pod_template.metadata();
    pooled
        .annotations
        .retain(|key, value| key != keys::SAFE_TO_EVICT || value != "true");
    claimed(
        pooled,
        claim,
        label(member, keys::TEMPLATE_REF_HASH).unwrap_or_default(),
    )
}

/// The template's metadata with what the claim adds.
fn claimed(mut template: PodMetadata, claim: &SandboxClaim, ref_hash: &str) -> Result<PodMetadata, ClaimError> {
    let added = claim.spec.additional_pod_metadata.clone().unwrap_or_default();
    for (kind, fixed, added) in [
        ("label", &template.labels, &added.labels),
        ("annotation", &template.annotations, &added.annotations),
    ] {
        let differs = |key: &&String| fixed.get(*key).is_some_and(|value| Some(value) != added.get(*key));
        if let Some(key) = added.keys().find(differs) {
            return Err(ClaimError::InvalidMetadata(format!(
                "the template sets {kind} {key:?} to another value"
            )));
        }
    }
    template.labels.extend(added.labels);
    template.annotations.extend(added.annotations);
    identify(&mut template.labels, claim, ref_hash);
    Ok(template)
}

/// Sets the labels that a claimed Sandbox and its Pod share.
pub(super) fn identify(labels: &mut Strings, claim: &SandboxClaim, ref_hash: &str) {
    labels.extend([
        (keys::CLAIM_UID.into(), uid(claim).into()),
        (keys::TEMPLATE_REF_HASH.into(), ref_hash.into()),
    ]);
    set(labels, keys::CREATED_BY, label(claim, keys::CREATED_BY));
}

fn add_volumes(
    volumes: &mut Vec<VolumeClaimTemplate>,
    added: &[VolumeClaimTemplate],
    policy: Permission,
) -> Result<(), ClaimError> {
    for (whose, list) in [("template", &volumes[..]), ("claim", added)] {
        if list.len() > MOST_VOLUMES {
            let excess = format!("the {whose} has more than {MOST_VOLUMES} entries");
            return Err(ClaimError::VolumeClaimTemplatesInvalid(excess));
        }
        let mut seen = BTreeSet::new();
        let mut names = list.iter().map(|entry| &entry.metadata.name);
        if let Some(name) = names.find(|name| name.is_empty() || !seen.insert(*name)) {
            let fault = if name.is_empty() {
                "an entry without a name".into()
            } else {
                format!("two entries named {name:?}")
            };
            return Err(ClaimError::VolumeClaimTemplatesInvalid(format!(
                "the {whose} has {fault}"
            )));
        }
    }
    let fixed = volumes.len();
    for entry in added {
        let place = volumes[..fixed]
            .iter()
            .position(|known| known.metadata.name == entry.metadata.name);
        match (policy, place) {
            (Permission::Disallowed, _) => return Err(ClaimError::VolumeClaimTemplatesDisallowed),
            (Permission::Allowed, Some(_)) => {
                return Err(ClaimError::VolumeClaimTemplatesOverrideForbidden(
                    entry.metadata.name.clone(),
                ));
            }
            (Permission::Overrides, Some(place)) => volumes[place] = entry.clone(),
            (_, None) => volumes.push(entry.clone()),
        }
    }
    Ok(())
}

fn inject(spec: &mut Value, variable: &EnvVar, policy: Permission) -> Result<(), String> {
    let EnvVar {
        name,
        value,
        container_name,
    } = variable;
    if policy == Permission::Disallowed {
        return Err("the template's envVarsInjectionPolicy is Disallowed".into());
    }
    let place = |list: &'static str| {
        let is_target = |container: &Value| {
            container["name"] == **container_name || (container_name.is_empty() && list == "containers")
        };
        let index = spec[list].as_array()?.iter().position(is_target)?;
        Some(format!("/{list}/{index}"))
    };
    let path = place("containers").or_else(|| place("initContainers"));
    let container = path.and_then(|path| spec.pointer_mut(&path)?.as_object_mut());
    let container = container.ok_or_else(|| format!("the template has no container {container_name:?}"))?;
    let sources = container.get("envFrom").and_then(Value::as_array);
    if policy == Permission::Allowed && sources.is_some_and(|sources| !sources.is_empty()) {
        return Err(format!(
            "{name:?} could override what its container gets from envFrom, which needs the policy Overrides"
        ));
    }
    let mut env = match container.remove("env") {
        Some(Value::Array(env)) => env,
        _ => Vec::new(),
    };
    let entry = json!(core::EnvVar {
        name: name.clone(),
        value: Some(value.clone()),
        value_from: None
    });
    match env.iter_mut().find(|known| known["name"] == **name) {
        Some(_) if policy == Permission::Allowed => {
            return Err(format!(
                "{name:?} is set already, and overriding needs the policy Overrides"
            ));
        }
        Some(known) => *known = entry,
        None => env.push(entry),
    }
    container.insert("env".into(), env.into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{claim, prepared};

    #[test]
    fn env_goes_where_the_policy_lets_it() {
        let spec = json!({
            "containers": [{"name": "main", "env": [{"name": "A", "valueFrom": {}}]}, {"name": "side", "envFrom": [{}]}],
            "initContainers": [{"name": "init"}],
        });
        let run = |policy: &str, env: &[(&str, &str)]| {
            let env: Vec<Value> = env
                .iter()
                .map(|(name, to)| json!({"name": name, "value": to, "containerName": to}))
                .collect();
            let prepared = prepared(json!({"envVarsInjectionPolicy": policy, "podTemplate": {"spec": spec}}));
            blueprint(&claim("c", json!({"env": env})), &prepared)
                .map(|blueprint| blueprint.pod_template.spec.to_value())
        };
        let spec = run(
            "Overrides",
            &[("B", ""), ("A", "main"), ("C", "main"), ("D", "init"), ("E", "side")],
        )
        .unwrap();
        let plain = |name, value| json!({"name": name, "value": value});
        assert_eq!(
            spec["containers"][0]["env"],
            json!([plain("A", "main"), plain("C", "main"), plain("B", "")])
        );
        assert_eq!(spec["initContainers"][0]["env"], json!([plain("D", "init")]));
        assert!(run("Allowed", &[("B", "")]).is_ok());
        let refused: [(&str, &[_]); 5] = [
            ("Disallowed", &[("B", "")]),
            ("Allowed", &[("A", "")]),
            ("Allowed", &[("B", ""), ("B", "main")]),
            ("Allowed", &[("B", "side")]),
            ("Overrides", &[("B", "nobody")]),
        ];
        for (policy, env) in refused {
            assert!(
                matches!(run(policy, env), Err(ClaimError::EnvVarsInjectionRejected(_))),
                "{policy} {env:?}"
            );
        }
    }

    #[test]
    fn volumes_are_added_or_replaced_as_the_policy_says() {
        let list = |names: &[&str], by: &str| {
            names
                .iter()
                .map(|name| json!({"metadata": {"name": name}, "spec": by}))
                .collect::<Value>()
        };
        let run = |policy: &str, names: &[&str]| {
            let prepared =
                prepared(json!({"volumeClaimTemplatesPolicy": policy, "volumeClaimTemplates": list(&["a", "b"], "t")}));
            let volumes = blueprint(
                &claim("c", json!({"volumeClaimTemplates": list(names, "c")})),
                &prepared,
            )?
            .volume_claim_templates;
            Ok(volumes
                .iter()
                .map(|entry| entry.metadata.name.clone() + entry.spec.to_value().as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" "))
        };
        assert_eq!(run("Overrides", &["x", "a"]), Ok("ac bt xc".into()));
        assert_eq!(
            run("Allowed", &["a"]),
            Err(ClaimError::VolumeClaimTemplatesOverrideForbidden("a".into()))
        );
        assert_eq!(
            run("Disallowed", &["x"]),
            Err(ClaimError::VolumeClaimTemplatesDisallowed)
        );
        for names in [&["x", "x"][..], &[""]] {
            assert!(matches!(
                run("Disallowed", names),
                Err(ClaimError::VolumeClaimTemplatesInvalid(_))
            ));
        }
    }

    #[test]
    fn a_claim_may_repeat_a_template_key_but_not_change_it() {
        let prepared = prepared(json!({"podTemplate": {"metadata": {"annotations": {"tier": "gold"}}}}));
        let with = |tier| {
            pod_metadata(
                &claim("c", json!({"additionalPodMetadata": {"annotations": {"tier": tier}}})),
                &prepared,
            )
        };
        assert_eq!(with("gold").unwrap().labels[keys::CLAIM_UID], "c-uid");
        assert!(matches!(with("lead"), Err(ClaimError::InvalidMetadata(_))));
    }
}
