//! A claim's status, which is its Sandbox's unless something stands between them.

use kube_utils::{
    ApiError, Failure, meta,
    status::{Health, State, is_paused},
};

use crate::{
    ClaimError, Sandbox, SandboxClaim,
    api::{
        ClaimStatusExtras, ClaimedSandbox, SandboxClaimStatus,
        reasons::{
            CLAIM_EXPIRED, DEPENDENCIES_NOT_READY, FINISHED, INVALID_CONFIGURATION, POD_SUCCEEDED, READY,
            RECONCILER_ERROR, SANDBOX_EXPIRED, SANDBOX_MISSING, SANDBOX_NOT_READY, SANDBOX_SUSPENDED,
        },
    },
    sandboxes::resizing,
    wake::MISSING_RECHECK,
};

pub(super) const EXPIRED_MESSAGE: &str = "Claim expired. Sandbox cleanup initiated.";

/// Why a claim does not show its Sandbox's readiness.
#[derive(Clone, Debug)]
pub(super) enum Unserved {
    Refused(ClaimError),
    Failed(Failure),
    Expired,
}

impl From<ClaimError> for Unserved {
    fn from(error: ClaimError) -> Self {
        Self::Refused(error)
    }
}

impl From<Failure> for Unserved {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<ApiError> for Unserved {
    fn from(error: ApiError) -> Self {
        Self::Failed(error.into())
    }
}

impl Unserved {
    /// How the pass ends.
    pub(super) fn failure(&self) -> Option<Failure> {
        match self {
            Self::Refused(error) => {
                let is_missing = matches!(error, ClaimError::TemplateNotFound(_) | ClaimError::WarmPoolNotFound(_));
                Some(error.to_failure().waking_within(is_missing.then_some(MISSING_RECHECK)))
            }
            Self::Failed(failure) => Some(failure.clone()),
            Self::Expired => None,
        }
    }

    fn is_expired(&self) -> bool {
        matches!(self, Self::Expired | Self::Refused(ClaimError::SandboxNotOwned(_)))
    }

    fn state(&self) -> State {
        match self.failure() {
            None => State::inactive(CLAIM_EXPIRED, EXPIRED_MESSAGE),
            Some(failure) if self.is_expired() => State::inactive(CLAIM_EXPIRED, failure.message()),
            Some(failure) if failure.reason().is_none() => {
                State::from(&failure.during("Error seen").because(RECONCILER_ERROR))
            }
            Some(failure) => State::from(&failure),
        }
    }
}

/// Updates all but the common fields, and returns what those are to say.
pub(super) fn describe(
    status: &mut SandboxClaimStatus,
    claim: &SandboxClaim,
    sandbox: Option<&Sandbox>,
    unserved: Option<&Unserved>,
) -> State {
    // A failure that may pass says nothing about whether the Sandbox is still there.
    let is_unsure = sandbox.is_none() && matches!(unserved, Some(Unserved::Failed(_)));
    if !is_unsure {
        status.sandbox = sandbox.map(address);
    }
    if let Some(lifetime) = sandbox.and_then(|sandbox| sandbox.extras().claim_lifetime.clone()) {
        status.sextet = Some(Box::new(ClaimStatusExtras {
            lifetime: Some(lifetime),
        }));
    }
    let finished = if is_unsure || unserved.is_some_and(Unserved::is_expired) {
        claim.condition(FINISHED)
    } else {
        sandbox.and_then(|sandbox| sandbox.condition(FINISHED))
    };
    status.conditions.retain(|condition| condition.type_ != FINISHED);
    if let Some(mut finished) = finished.cloned() {
        finished.observed_generation = claim.metadata.generation;
        // agent-sandbox sorts them by type.
        status.conditions.insert(0, finished);
    }

    let state = match (unserved, sandbox) {
        (Some(unserved), _) => unserved.state(),
        (None, None) => State::reconciling(SANDBOX_MISSING, "Sandbox does not exist"),
        // Its Ready may be from before the resources were raised.
        (None, Some(sandbox))
            if sandbox.extras().resize_in_place
                && sandbox.is_ready()
                && !sandbox.is_observed()
                && !is_paused(sandbox) =>
        {
            resizing()
        }
        (None, Some(sandbox)) => state_of(sandbox),
    };
    // What is wrong with a Pod's spec comes from the template.
    if state.health == Health::Stalled && matches!(&*state.reason, INVALID_CONFIGURATION | DEPENDENCIES_NOT_READY) {
        State::reconciling(state.reason, state.message)
    } else {
        state
    }
}

fn state_of(sandbox: &Sandbox) -> State {
    let state = sandbox.status.as_ref().and_then(|status| State::of(&status.conditions));
    let state = state.unwrap_or_else(|| State::reconciling(SANDBOX_NOT_READY, "Sandbox is not ready"));
    let is_at_rest = state.is_ready() || matches!(&*state.reason, SANDBOX_SUSPENDED | SANDBOX_EXPIRED | POD_SUCCEEDED);
    if is_paused(sandbox) && !is_at_rest {
        let message = format!("Sandbox {} is paused: {}", meta::name(sandbox), state.message);
        State::reconciling(state.reason, message)
    } else {
        state
    }
}

/// Whether the claim's status already gives this refusal of its current spec.
pub(super) fn shows(claim: &SandboxClaim, error: &ClaimError) -> bool {
    let refusal = State::from(&error.to_failure());
    claim.condition(READY).is_some_and(|ready| {
        ready.reason == refusal.reason
            && ready.message == refusal.message
            && ready.observed_generation == claim.metadata.generation
    })
}

fn address(sandbox: &Sandbox) -> ClaimedSandbox {
    let shown = sandbox.status.clone().unwrap_or_default();
    ClaimedSandbox {
        name: meta::name(sandbox).to_owned(),
        pod_ips: shown.pod_ips,
        service_fqdn: shown.service_fqdn,
    }
}

/// The status that a pass would write.
#[cfg(test)]
pub(super) fn written(
    claim: &SandboxClaim,
    sandbox: Option<&Sandbox>,
    unserved: Option<&Unserved>,
    now: jiff::Timestamp,
) -> SandboxClaimStatus {
    let mut status = claim.status.clone().unwrap_or_default();
    describe(&mut status, claim, sandbox, unserved).write_to(&mut status, claim.metadata.generation, now);
    status
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        claims::lifetime::expiry,
        fixtures::{NOW, at, claim, condition, edited, member},
    };

    #[test]
    fn finishing_starts_the_clock_and_outlasts_the_sandbox() {
        let mut claim = claim(
            "c",
            json!({"lifecycle": {"shutdownTime": at(100), "ttlSecondsAfterFinished": 30}}),
        );
        assert_eq!(expiry(&claim), Some(at(100)));
        let ended = edited(
            &*member("a"),
            json!({"status": {"conditions": [condition(FINISHED, "True", "PodFailed", 5)]}}),
        );
        claim.status = Some(written(&claim, Some(&ended), None, at(20)));
        assert_eq!(expiry(&claim), Some(at(35)));
        claim.status = Some(written(&claim, None, Some(&Unserved::Expired), at(35)));
        assert_eq!(
            (claim.reason(), claim.sandbox_name(), expiry(&claim)),
            (CLAIM_EXPIRED, None, Some(at(35)))
        );
    }

    #[test]
    fn a_passing_failure_keeps_the_name() {
        let mut claim = claim("c", json!({}));
        claim.status = Some(written(&claim, Some(&member("a")), None, NOW));
        assert!(claim.is_ready());
        claim.status = Some(written(
            &claim,
            None,
            Some(&Unserved::Failed(Failure::transient("boom"))),
            NOW,
        ));
        assert_eq!(
            (claim.sandbox_name(), claim.condition(READY).unwrap().message.as_str()),
            (Some("a"), "Error seen: boom")
        );
    }
}
