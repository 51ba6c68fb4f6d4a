//! Validation: from a resource to terms that later stages can trust.

use std::{str::FromStr, time::Duration};

use kube::ResourceExt;
use kube_utils::{GoDuration, Quantity};
use serde_json::Value;

use crate::{
    AgentProgram, CapacityGrant, ParseBytesError,
    api::{CapacityGrantSpec, FreeForm, UPDATE_POLICY_ANNOTATION, or_default},
    grant::{DeviceBudget, Durability, Fibers, Grant, GrantPolicy, Isolation, Tier},
    parse_bytes,
};

/// Times in a token are whole seconds, so half of anything shorter could be over when it is minted.
pub(crate) const SHORTEST_LEASE: Duration = Duration::from_secs(2);
/// The agent finds its Pod by its host name, which holds 63 characters, suffix included.
const NAME_LIMIT: usize = 57;

/// What a valid resource asks for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Terms {
    /// What its tokens grant.
    pub grant: Grant,
    /// How long each token lasts.
    pub lease: Duration,
    /// Its own choice of what a changed spec does to a running Pod.
    pub update_policy: Option<UpdatePolicy>,
    /// Its own choice of agent.
    pub agent: Option<AgentProgram>,
}

/// What happens to a running Pod when its grant's spec changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum UpdatePolicy {
    /// It keeps running on the old terms until someone deletes it.
    #[default]
    OnDelete,
    /// It is deleted, which ends its fibers.
    Recreate,
}

impl FromStr for UpdatePolicy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "OnDelete" => Ok(Self::OnDelete),
            "Recreate" => Ok(Self::Recreate),
            _ => Err("want OnDelete or Recreate"),
        }
    }
}

/// The first fault in a resource. Its text becomes `status.message`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpecError {
    /// `lease` is not a duration above zero.
    #[error("spec.lease {0:?}: want a positive duration, in units of h, m or s, such as 24h")]
    Lease(String),
    /// `wBudget` is not a count of bytes.
    #[error("spec.wBudget: {0}")]
    WBudget(ParseBytesError),
    /// `minTier` names no tier.
    #[error("spec.minTier: unknown tier {0:?}")]
    MinTier(String),
    /// `isolation` is neither value.
    #[error("spec.isolation: unknown isolation {0:?}")]
    Isolation(String),
    /// Untrusted code would run without isolation.
    #[error(
        "spec.isolation UNTRUSTED needs an isolating runtime (gvisor or hyperlight); set spec.pod.runtime, or set \
         spec.isolation TRUSTED if the code is trusted"
    )]
    NotIsolated,
    /// `durability` is neither value.
    #[error("spec.durability {0:?}")]
    Durability(String),
    /// `deviceBudget.bytes` is not a count of bytes.
    #[error("spec.deviceBudget.bytes: {0}")]
    DeviceBytes(ParseBytesError),
    /// The named field of `fibers` does not fit in a token.
    #[error("spec.fibers.{0}: want a number from 0 to 4294967295")]
    Fibers(&'static str),
    /// `lease` is too short to be renewed in time.
    #[error("spec.lease {0:?}: want at least 2s")]
    LeaseTooShort(String),
    /// The name is too long for the agent's host name.
    #[error("metadata.name: want at most 57 characters, so that the Pod's name fits in a host name")]
    NameTooLong,
    /// The update policy annotation names no policy.
    #[error("metadata.annotations[{UPDATE_POLICY_ANNOTATION}] {0:?}: want OnDelete or Recreate")]
    UpdatePolicy(String),
    /// `pod.agent` names no program.
    #[error("spec.pod.agent {0:?}: want fiberd or fiberd-k8s")]
    Agent(String),
    /// `pod.resources` has a field that a container's has not.
    #[error("spec.pod.resources: unknown field {0:?}, which no Pod takes; write only limits, requests and claims")]
    ResourcesField(String),
    /// An amount in `pod.resources` is no quantity.
    #[error("spec.pod.resources.{field} {value}: want a quantity, such as 2, 250m, 512Mi or 1G")]
    Quantity {
        /// Such as `limits[memory]`.
        field: String,
        /// What it holds, as JSON.
        value: String,
    },
    /// `pod.resources` or `pod.resourceClaims` has another shape than in a Pod.
    #[error("spec.pod: {0}")]
    Pod(String),
}

/// Checks in a fixed order, since only the first fault is reported.
pub(crate) fn validate(resource: &CapacityGrant, issuer_url: &str) -> Result<Terms, SpecError> {
    let spec = &resource.spec;
    let lease = or_default(&spec.lease, "10m")
        .parse()
        .ok()
        .and_then(GoDuration::positive);
    let lease = lease.ok_or_else(|| SpecError::Lease(spec.lease.clone()))?;
    let w_budget_bytes = parse_bytes(&spec.w_budget).map_err(SpecError::WBudget)?;
    let min_tier = tier(&spec.min_tier)?;
    let isolation = isolation(spec)?;
    let durability = Some(durability(&spec.durability)?);
    let device_budget = device_budget(spec)?;

    let count = |field, count: i64| u32::try_from(count).map_err(|_| SpecError::Fibers(field));
    let fibers = Fibers {
        max: count("max", spec.fibers.max)?,
        warm: count("warm", spec.fibers.warm.unwrap_or(0))?,
    };
    if lease < SHORTEST_LEASE {
        return Err(SpecError::LeaseTooShort(spec.lease.clone()));
    }
    if resource.name_any().len() > NAME_LIMIT {
        return Err(SpecError::NameTooLong);
    }
    let update_policy = resource
        .annotations()
        .get(UPDATE_POLICY_ANNOTATION)
        .filter(|value| !value.is_empty());
    let update_policy = update_policy.map(|value| value.parse().map_err(|_| SpecError::UpdatePolicy(value.clone())));

    spec.pod.resources.as_ref().map_or(Ok(()), resources)?;

    let grant = Grant {
        audience: resource.audience(),
        device_budget,
        fibers,
        grant_uid: resource.uid().unwrap_or_default(),
        issuer: issuer_url.to_owned(),
        min_tier,
        policy: GrantPolicy {
            durability,
            isolation,
            session_class: spec.session_class.clone(),
            ..GrantPolicy::default()
        },
        template_digest: spec.template.clone(),
        tenant: resource.namespace().unwrap_or_default(),
        w_budget_bytes,
        ..Grant::default()
    };
    Ok(Terms {
        grant,
        lease,
        update_policy: update_policy.transpose()?,
        agent: spec.pod.program()?,
    })
}

fn tier(text: &str) -> Result<Option<Tier>, SpecError> {
    let name = or_default(text, "BASIC").to_ascii_uppercase();
    match name.strip_prefix("FIBER_").unwrap_or(&name) {
        "BASIC" => Ok(Some(Tier::Basic)),
        "WARM" => Ok(Some(Tier::Warm)),
        "CHECKPOINT" => Ok(Some(Tier::Checkpoint)),
        "SNAPSHOT" => Ok(Some(Tier::Snapshot)),
        "UNSPECIFIED" | "TIER_UNSPECIFIED" => Ok(None),
        _ => Err(SpecError::MinTier(text.to_owned())),
    }
}

fn isolation(spec: &CapacityGrantSpec) -> Result<Option<Isolation>, SpecError> {
    let isolation = match spec.isolation.to_ascii_uppercase().as_str() {
        "TRUSTED" => return Ok(Some(Isolation::Trusted)),
        "UNTRUSTED" => Some(Isolation::Untrusted),
        "" | "UNSPECIFIED" | "ISOLATION_UNSPECIFIED" => None,
        _ => return Err(SpecError::Isolation(spec.isolation.clone())),
    };
    matches!(spec.pod.effective_runtime(), "gvisor" | "hyperlight")
        .then_some(isolation)
        .ok_or(SpecError::NotIsolated)
}

fn durability(text: &str) -> Result<Durability, SpecError> {
    match text.to_ascii_lowercase().as_str() {
        "" | "best-effort" | "best_effort" | "besteffort" => Ok(Durability::BestEffort),
        "sync" => Ok(Durability::Sync),
        _ => Err(SpecError::Durability(text.to_owned())),
    }
}

fn device_budget(spec: &CapacityGrantSpec) -> Result<Option<DeviceBudget>, SpecError> {
    let Some(budget) = &spec.device_budget else {
        return Ok(None);
    };
    let bytes = parse_bytes(&budget.bytes).map_err(SpecError::DeviceBytes)?;
    Ok(Some(DeviceBudget {
        bytes,
        class: budget.class.clone(),
    })
    .filter(|budget| *budget != DeviceBudget::default()))
}

/// The API server would refuse these in a new Pod, but one that runs may have been made without them.
fn resources(resources: &FreeForm) -> Result<(), SpecError> {
    let is_amount = |amount: &Value| match amount {
        Value::String(text) => Quantity::parse(text.trim()).is_some(),
        other => other.is_number() || other.is_null(),
    };
    for (list, amounts) in &resources.0 {
        if !matches!(&**list, "limits" | "requests" | "claims") {
            return Err(SpecError::ResourcesField(list.clone()));
        }
        if let Some((name, amount)) = amounts.as_object().into_iter().flatten().find(|(_, it)| !is_amount(it)) {
            return Err(SpecError::Quantity {
                field: format!("{list}[{name}]"),
                value: amount.to_string(),
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{URL, resource, with_spec};

    fn claim(spec: Value) -> Value {
        json!(validate(&with_spec(spec), URL).unwrap().grant)
    }

    #[test]
    fn faults_are_reported_one_at_a_time_in_a_fixed_order() {
        let mut faulty = json!({
            "metadata": {"name": "n".repeat(58), "annotations": {UPDATE_POLICY_ANNOTATION: "Rolling"}},
            "spec": {
                "lease": "0s", "wBudget": "1.5Gi", "minTier": "FABRIC", "isolation": " TRUSTED", "durability": "async",
                "deviceBudget": {"bytes": "17179869184Gi"}, "fibers": {"max": 4_294_967_296_i64, "warm": -1},
            },
        });
        let mended_in_turn = [
            ("/spec/lease", json!("1999ms")),
            ("/spec/wBudget", json!("")),
            ("/spec/minTier", json!("")),
            ("/spec/isolation", json!("")),
            ("/spec/isolation", json!("TRUSTED")),
            ("/spec/durability", json!("")),
            ("/spec/deviceBudget/bytes", json!("")),
            ("/spec/fibers/max", json!(4_294_967_295_i64)),
            ("/spec/fibers/warm", json!(0)),
            ("/spec/lease", json!("2s")),
            ("/metadata/name", json!("n".repeat(57))),
            (
                "/metadata/annotations/issuer.fiberd.io~1update-policy",
                json!("Recreate"),
            ),
        ];
        let messages = mended_in_turn.map(|(field, mended)| {
            let message = validate(&resource(&faulty), URL).unwrap_err().to_string();
            *faulty.pointer_mut(field).unwrap() = mended;
            message
        });
        insta::assert_snapshot!(messages.join("\n"), @r#"
        spec.lease "0s": want a positive duration, in units of h, m or s, such as 24h
        spec.wBudget: want whole bytes with an optional suffix Ki, Mi, Gi, K, M or G
        spec.minTier: unknown tier "FABRIC"
        spec.isolation: unknown isolation " TRUSTED"
        spec.isolation UNTRUSTED needs an isolating runtime (gvisor or hyperlight); set spec.pod.runtime, or set spec.isolation TRUSTED if the code is trusted
        spec.durability "async"
        spec.deviceBudget.bytes: more bytes than fit in 64 bits
        spec.fibers.max: want a number from 0 to 4294967295
        spec.fibers.warm: want a number from 0 to 4294967295
        spec.lease "1999ms": want at least 2s
        metadata.name: want at most 57 characters, so that the Pod's name fits in a host name
        metadata.annotations[issuer.fiberd.io/update-policy] "Rolling": want OnDelete or Recreate
        "#);
        assert_eq!(
            validate(&resource(&faulty), URL).unwrap().update_policy,
            Some(UpdatePolicy::Recreate)
        );
    }

    #[test]
    fn a_lease_must_be_above_zero() {
        for lease in ["0", "-1m", "0.1ns", "10", "1d", " 10m"] {
            assert_eq!(
                validate(&with_spec(json!({"lease": lease})), URL),
                Err(SpecError::Lease(lease.into()))
            );
        }
        assert_eq!(
            validate(&with_spec(json!({"lease": ""})), URL).unwrap().lease,
            Duration::from_mins(10)
        );
    }

    #[test]
    fn spellings_are_more_lenient_than_the_schema() {
        for (spec, member, expected) in [
            (json!({"minTier": "warm"}), "/minTier", Some("FIBER_WARM")),
            (json!({"minTier": "Fiber_Snapshot"}), "/minTier", Some("FIBER_SNAPSHOT")),
            (json!({"minTier": ""}), "/minTier", Some("FIBER_BASIC")),
            (json!({"minTier": "tier_unspecified"}), "/minTier", None),
            (json!({"durability": "SYNC"}), "/policy/durability", Some("SYNC")),
            (
                json!({"durability": "BestEffort"}),
                "/policy/durability",
                Some("BEST_EFFORT"),
            ),
            (
                json!({"isolation": "trusted", "pod": {"runtime": "other"}}),
                "/policy/isolation",
                Some("TRUSTED"),
            ),
            (
                json!({"isolation": "untrusted", "pod": {"runtime": "gvisor"}}),
                "/policy/isolation",
                Some("UNTRUSTED"),
            ),
            (
                json!({"isolation": "unspecified", "pod": {"runtime": "hyperlight"}}),
                "/policy/isolation",
                None,
            ),
        ] {
            assert_eq!(
                claim(spec.clone()).pointer(member).and_then(Value::as_str),
                expected,
                "{spec}"
            );
        }
        let shouted = with_spec(json!({"isolation": "UNTRUSTED", "pod": {"runtime": "GVISOR"}}));
        assert_eq!(validate(&shouted, URL), Err(SpecError::NotIsolated));
    }

    #[test]
    fn zeros_and_empty_strings_stay_out_of_the_claim() {
        let bare = claim(json!({"template": "", "fibers": {"max": 0}, "wBudget": "0", "deviceBudget": {"bytes": "0"}}));
        let members: Vec<_> = bare.as_object().unwrap().keys().collect();
        assert_eq!(
            members,
            [
                "audience", "fibers", "grantUid", "issuer", "minTier", "policy", "tenant"
            ]
        );
        assert_eq!(bare["fibers"], json!({}));

        assert_eq!(
            claim(json!({"deviceBudget": {"bytes": "1Ki"}}))["deviceBudget"],
            json!({"bytes": "1024"})
        );
        assert_eq!(
            claim(json!({"deviceBudget": {"bytes": "", "class": "gpu"}}))["deviceBudget"],
            json!({"class": "gpu"})
        );
    }
}
