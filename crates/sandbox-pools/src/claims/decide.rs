//! Where a claim's Sandbox comes from if it has none, and whether it keeps the one that it has.

use std::sync::Arc;

use jiff::Timestamp;
use kube_utils::{
    meta::{self, is_deleting},
    owner,
    status::is_paused,
};
use serde_json::Value;

use super::{
    build::{self, annotated_name},
    customize::pod_metadata,
    extras::{self, fits, may_adopt, resized, trial_deadline},
    observe::{Attempt, Observed},
    validate::validate,
};
use crate::{
    ClaimError, Profile, Sandbox, SandboxClaim, SandboxTemplate, SandboxWarmPool,
    api::{
        PodMetadata,
        metadata::Strings,
        reasons::{RESIZE_PENDING, RESIZE_REFUSED},
    },
    blueprint::PreparedTemplate,
    member::candidate::candidate,
};

/// What to do for a claim. The metadata is for the Pod, and absent if the template is.
#[derive(Debug)]
pub(super) enum Decision {
    /// It has its Sandbox, which may need this patch.
    Keep {
        sandbox: Arc<Sandbox>,
        patch: Option<Value>,
    },
    /// It has taken a member, whose resize has until this time.
    AwaitResize(Timestamp),
    /// That has failed. No user has seen the member, so it is deleted.
    GiveUp(Arc<Sandbox>),
    /// Its Sandbox lacks what the claim adds, and is paused.
    WaitForSandbox,
    /// It has been restored, and so has this Sandbox of its own.
    TakeBack(Arc<Sandbox>),
    /// It has been restored without its Sandbox, as this message says.
    Bereft(String),
    /// Finish the transfer of this member.
    Resume {
        member: Arc<Sandbox>,
        metadata: Option<PodMetadata>,
    },
    /// Take the best member, or else start cold.
    Choose {
        metadata: Option<PodMetadata>,
    },
    StartCold,
    /// Someone else's Sandbox has its name.
    Blocked,
}

pub(super) fn decide(observed: &Observed, allowed_domains: &[String]) -> Result<Decision, ClaimError> {
    let claim = &*observed.claim;
    if let Some(sandbox) = observed.returned() {
        return Ok(Decision::TakeBack(Arc::clone(sandbox)));
    }
    // A backup may have the member as it was before the transfer.
    if let Some(former) = observed.former().filter(|_| unfinished_transfer(observed).is_none()) {
        let namesake = observed.named(&former.name).map(|sandbox| &**sandbox);
        return Ok(Decision::Bereft(former.describe(claim, namesake)));
    }
    let added = claim.spec.additional_pod_metadata.clone().unwrap_or_default();
    validate(&added, allowed_domains)?;
    if let Some(sandbox) = observed.found() {
        return trial(observed, sandbox).map_or_else(|| keep(observed, sandbox, &added), Ok);
    }
    extras::check(observed)?;
    let template = observed.template.as_deref();
    let metadata = || template.map(|template| pod_metadata(claim, template)).transpose();
    Ok(match unfinished_transfer(observed) {
        Some(member) => Decision::Resume {
            member: Arc::clone(member),
            metadata: metadata()?,
        },
        None if observed.named(meta::name(claim)).is_some() => Decision::Blocked,
        None if observed.attempt == Some(Attempt::Create) || !may_adopt(observed) || observed.pool.is_none() => {
            Decision::StartCold
        }
        None => Decision::Choose { metadata: metadata()? },
    })
}

/// `None` unless the Sandbox is on trial, and has not passed.
fn trial(observed: &Observed, sandbox: &Arc<Sandbox>) -> Option<Decision> {
    let deadline = trial_deadline(&observed.claim, sandbox)?;
    match sandbox.reason() {
        _ if sandbox.is_observed() && sandbox.is_ready() => None,
        RESIZE_PENDING | RESIZE_REFUSED => Some(Decision::GiveUp(Arc::clone(sandbox))),
        _ if deadline <= observed.now => Some(Decision::GiveUp(Arc::clone(sandbox))),
        _ => Some(Decision::AwaitResize(deadline)),
    }
}

fn keep(observed: &Observed, sandbox: &Arc<Sandbox>, added: &PodMetadata) -> Result<Decision, ClaimError> {
    let has = sandbox.spec.blueprint.pod_template.metadata();
    let covers = |has: &Strings, added: &Strings| added.iter().all(|(key, value)| has.get(key) == Some(value));
    let is_applied = covers(&has.labels, &added.labels) && covers(&has.annotations, &added.annotations);
    if !is_applied {
        observed.required_template()?;
    }
    let mut patch = build::sandbox_repair(&observed.claim, sandbox, observed.template.as_deref())?;
    let resized = resized(&observed.claim, sandbox, observed.own_template.as_deref())?;
    if let Some(spec) = &resized {
        build::add_resize(patch.get_or_insert_default(), sandbox, spec);
    }
    if is_paused(&**sandbox) && (!is_applied || resized.is_some()) {
        return Ok(Decision::WaitForSandbox);
    }
    Ok(Decision::Keep {
        sandbox: Arc::clone(sandbox),
        patch: patch.filter(|_| !is_deleting(&**sandbox) && !is_paused(&**sandbox)),
    })
}

/// A member whose transfer was begun, and can or must be finished.
fn unfinished_transfer(observed: &Observed) -> Option<&Arc<Sandbox>> {
    let is_eligible = |member: &Sandbox| {
        let mut pods = observed.pods.iter().map(|pod| &**pod);
        let pod = pods.find(|pod| owner::controls(member, *pod));
        let is_candidate = |pool| matches!(candidate(member, pod, pool, observed.template.as_deref()), Ok(Some(_)));
        observed.pool.as_deref().is_some_and(is_candidate)
            && fits(observed, member)
            && observed.unsound.iter().all(|name| name != meta::name(member))
    };
    // While the version stands, the earlier write may land yet, so no other member may be taken.
    let is_open = |member: &Sandbox| observed.attempt == Some(Attempt::on(member));
    let annotated = annotated_name(&observed.claim).filter(|_| may_adopt(observed));
    let member = observed.named(observed.attempted_name().or(annotated)?)?;
    (is_open(member) || is_eligible(member)).then_some(member)
}

/// Why the controller would refuse a new `claim`, given its pool and that pool's template, or `None`
/// for one that is missing. No `allowed_domains` means the default.
///
/// It judges a cold start. A warm member needs no template, unless its pool recreates. It reads no Secret.
pub fn check_claim(
    claim: &SandboxClaim,
    pool: Option<&SandboxWarmPool>,
    template: Option<&SandboxTemplate>,
    allowed_domains: &[String],
) -> Result<(), ClaimError> {
    let observed = Observed {
        pool: pool.cloned().map(Arc::new),
        template: pool
            .and(template)
            .map(|template| Arc::new(PreparedTemplate::new(Arc::new(template.clone()), &[]))),
        ..Observed::new(Arc::new(claim.clone()))
    };
    decide(&observed, allowed_domains)?;
    build::cold_sandbox(&observed, Profile::default()).map(drop)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{claim, edited, member, pool, prepared};

    #[test]
    fn a_claim_can_be_checked_ahead() {
        let pool = pool(json!({}));
        let template = crate::fixtures::template(json!({}));
        let check = |spec, template| check_claim(&claim("c", spec), Some(&pool), template, &[]);
        assert_eq!(check(json!({}), Some(&template)), Ok(()));
        assert_eq!(
            check(json!({}), None),
            Err(ClaimError::TemplateNotFound("shell".into()))
        );
        let with_env = check(json!({"env": [{"name": "A", "value": "b"}]}), Some(&template));
        assert!(matches!(with_env, Err(ClaimError::EnvVarsInjectionRejected(_))));
    }

    fn bound(spec: Value, annotations: &Value) -> Observed {
        let claim = Arc::new(claim("c", spec));
        let metadata = json!({"ownerReferences": [owner::reference(&*claim)], "annotations": annotations});
        Observed {
            sandboxes: vec![Arc::new(edited(&*member("a"), json!({"metadata": metadata})))],
            ..Observed::new(claim)
        }
    }

    fn adding() -> Value {
        json!({"additionalPodMetadata": {"annotations": {"a": "b"}}})
    }

    #[test]
    fn a_bound_claim_outlives_its_pool_unless_it_has_metadata_to_apply() {
        let run = |spec| decide(&bound(spec, &json!({})), &[]);
        assert!(matches!(run(json!({})), Ok(Decision::Keep { patch: None, .. })));
        assert!(matches!(run(adding()), Err(ClaimError::WarmPoolNotFound(_))));
    }

    #[test]
    fn a_paused_sandbox_is_not_patched() {
        let run = |spec, paused: &str| {
            let mut observed = bound(spec, &json!({"sextet/paused": paused}));
            observed.pool = Some(Arc::new(pool(json!({}))));
            observed.template = Some(Arc::new(prepared(json!({}))));
            decide(&observed, &[]).unwrap()
        };
        assert!(matches!(run(json!({}), "false"), Decision::Keep { patch: Some(_), .. }));
        assert!(matches!(run(json!({}), "true"), Decision::Keep { patch: None, .. }));
        assert!(matches!(run(adding(), "true"), Decision::WaitForSandbox));
    }
}
