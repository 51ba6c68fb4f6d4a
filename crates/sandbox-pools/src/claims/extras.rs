//! What a Sandbox gets when it becomes a claim's, beyond agent-sandbox's fields. A member and a cold start get
//! the same.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;
use kube_utils::{
    meta,
    time::{later, rfc3339},
};
use serde_json::{Value, json};

use super::{files, lifetime, observe::Observed, resources};
use crate::{
    ClaimError, Sandbox, SandboxClaim, Warmth,
    api::{FileMount, MemberPolicy, RawJson, ResizeBounds, SandboxExtras, keys, metadata::annotation},
    blueprint::{PreparedTemplate, spec},
    sandboxes::Activity,
};

/// How long a member's resize may take. The kubelet answers within a second or two.
const TRIAL: Duration = Duration::from_secs(15);

/// `sandbox` as the claim is to get it.
pub(super) fn extended(observed: &Observed, mut sandbox: Sandbox) -> Result<Sandbox, ClaimError> {
    let template = observed.template.as_deref();
    let offered = template.map(|template| template.source.extras());
    let resized = resized(&observed.claim, &sandbox, template)?;
    let extras = SandboxExtras {
        idle_timeout_seconds: offered.and_then(|it| it.idle_timeout_seconds),
        pod_failure_policy: offered.and_then(|it| it.pod_failure_policy),
        resize_in_place: resized.is_some(),
        base_resources: resized.as_ref().map(|_| base_resources(&sandbox)).unwrap_or_default(),
        claim_lifetime: lifetime::terms(&observed.claim, observed.pool.as_deref(), observed.now),
        files: sandbox.extras().files.clone(),
    };
    if extras.idle_timeout_seconds.is_some() {
        let mark = rfc3339(observed.now);
        sandbox.annotations_mut().insert(keys::LAST_ACTIVITY.into(), mark);
    }
    if let Some(spec) = resized {
        sandbox.spec.blueprint.pod_template.spec = spec;
        if sandbox.is_member() {
            let deadline = rfc3339(later(observed.now, TRIAL));
            sandbox.annotations_mut().insert(keys::ON_TRIAL.into(), deadline);
        }
    }
    sandbox.spec.sextet = (extras != SandboxExtras::default()).then(|| Box::new(extras));
    Ok(sandbox)
}

/// The Pod's spec with the claim's resources, unless it has them.
pub(super) fn resized(
    claim: &SandboxClaim,
    sandbox: &Sandbox,
    template: Option<&PreparedTemplate>,
) -> Result<Option<RawJson>, ClaimError> {
    let bounds: &[ResizeBounds] = template.map_or(&[], |template| &template.source.extras().resize);
    resources::resized(&sandbox.spec, &claim.extras().resources, bounds)
}

/// What the containers had before any claim raised that.
pub(super) fn base_resources(sandbox: &Sandbox) -> BTreeMap<String, RawJson> {
    match &sandbox.extras().base_resources {
        none if none.is_empty() => spec::resources(&sandbox.spec.blueprint.pod_template.spec.to_value()),
        stored => stored.clone(),
    }
}

/// Refuses a new claim for what its template does not allow, before it takes anything.
pub(super) fn check(observed: &Observed) -> Result<(), ClaimError> {
    let claim = &*observed.claim;
    if has_files(observed) || !claim.extras().resources.is_empty() {
        let template = observed.required_template()?;
        let spec = &template.secured.pod_template.spec;
        files::Wanted::of(claim, template.mount(), spec)
            .fault
            .map_or(Ok(()), Err)?;
        let cold = template.spec(template.secured.clone());
        resources::resized(&cold, &claim.extras().resources, &template.source.extras().resize)?;
    }
    if claim.insists_on_a_member() && (observed.pool.is_none() || !may_adopt(observed)) {
        observed.required_template()?;
        return Err(ClaimError::NeedsColdStart);
    }
    Ok(())
}

fn has_files(observed: &Observed) -> bool {
    files::are_asked_for(&observed.claim, observed.mount())
}

/// Whether all that the claim asks for can reach a Pod that runs.
pub(super) fn may_adopt(observed: &Observed) -> bool {
    let spec = &observed.claim.spec;
    (spec.env.is_empty() || observed.mount().is_some_and(|mount| mount.from_env))
        && spec.volume_claim_templates.is_empty()
}

/// How warm a member has to be for a claim that does not take just any.
pub(super) fn least_warmth(observed: &Observed) -> Option<Warmth> {
    let extras = observed.claim.extras();
    if extras.member_policy.unwrap_or_default() != MemberPolicy::Any || !extras.resources.is_empty() {
        Some(Warmth::Ready)
    } else {
        has_files(observed).then_some(Warmth::Addressed)
    }
}

/// Whether a member, which may be from an earlier state of the template, can be given what the claim asks for.
pub(super) fn fits(observed: &Observed, member: &Sandbox) -> bool {
    let is_alike = |(has, wanted): (&FileMount, &FileMount)| {
        (&has.mount_path, &has.container_names) == (&wanted.mount_path, &wanted.container_names)
            && (has.from_env || observed.claim.spec.env.is_empty())
    };
    (member.is_ready() || least_warmth(observed) != Some(Warmth::Ready))
        && (!has_files(observed) || member.mount().zip(observed.mount()).is_some_and(is_alike))
        && resized(&observed.claim, member, observed.template.as_deref()).is_ok()
}

/// By when the resize of a member has to succeed. Once the claim has shown it, it is the user's, whatever comes.
pub(super) fn trial_deadline(claim: &SandboxClaim, sandbox: &Sandbox) -> Option<Timestamp> {
    let deadline = annotation(sandbox, keys::ON_TRIAL)?.parse().ok();
    deadline.filter(|_| claim.sandbox_name() != Some(meta::name(sandbox)))
}

/// The patch that passes the claim's last activity on to its Sandbox, if that would keep it awake for longer.
pub(super) fn relayed_activity(claim: &SandboxClaim, sandbox: &Sandbox, now: Timestamp) -> Option<Value> {
    let mark = annotation(claim, keys::LAST_ACTIVITY)?;
    let is_news = match (
        Activity::with_mark(sandbox, Some(mark), now),
        Activity::of(sandbox, now),
    ) {
        (Activity::IdleFrom(new), Activity::IdleFrom(old)) => new > old.max(now),
        (Activity::IdleFrom(new), _) => new > now,
        _ => false,
    };
    is_news.then(|| json!({"metadata": {"annotations": {keys::LAST_ACTIVITY: mark}}}))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{NOW, at, claim, edited, sandbox};

    #[test]
    fn only_a_fresh_and_later_mark_is_passed_on() {
        let marked = |mark: &Value| json!({"metadata": {"annotations": {keys::LAST_ACTIVITY: mark}}});
        let is_relayed = |of_claim: Value, of_sandbox: Value, mode: &str| {
            let sandbox = sandbox(json!({"operatingMode": mode, "sextet": {"idleTimeoutSeconds": 60}}));
            let claim = edited(&claim("c", json!({})), marked(&of_claim));
            relayed_activity(&claim, &edited(&sandbox, marked(&of_sandbox)), NOW).is_some()
        };
        assert!(is_relayed(json!(at(-5)), json!(at(-600)), "Running"));
        for mistake in [json!("noon"), json!(at(3600))] {
            assert!(!is_relayed(mistake.clone(), json!(at(-5)), "Running"));
            assert!(is_relayed(json!(at(-5)), mistake, "Running"));
        }
        assert!(!is_relayed(json!(at(-5)), json!(at(-1)), "Running"));
        assert!(!is_relayed(json!(at(-60)), Value::Null, "Running"));
        assert!(!is_relayed(json!(at(-5)), Value::Null, "Suspended"));
    }
}
