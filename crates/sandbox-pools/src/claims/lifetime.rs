//! When a claim ends: by its own lifecycle, or by the terms that its pool had when it got its Sandbox.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_utils::time::{later, stored};

use crate::{
    SandboxClaim, SandboxWarmPool,
    api::{ClaimShutdownPolicy, Lifetime, reasons::FINISHED, time::seconds},
};

/// The terms for a claim that gets a Sandbox `now`. One that has had another before keeps those.
pub(super) fn terms(claim: &SandboxClaim, pool: Option<&SandboxWarmPool>, now: Timestamp) -> Option<Lifetime> {
    claim.lifetime().cloned().or_else(|| {
        let terms = pool?.extras().claim_lifetime.as_ref()?;
        let after = |count: i32| stored(later(now, seconds(count)));
        Some(Lifetime {
            default_time: terms.default_seconds.map(after),
            latest_time: terms.max_seconds.map(after),
            shutdown_policy: terms.shutdown_policy.unwrap_or(ClaimShutdownPolicy::Delete),
        })
    })
}

pub(super) fn expiry(claim: &SandboxClaim) -> Option<Timestamp> {
    end(claim).map(|(time, _)| time)
}

/// That of whichever ends the claim.
pub(super) fn shutdown_policy(claim: &SandboxClaim) -> ClaimShutdownPolicy {
    end(claim).map(|(_, policy)| policy).unwrap_or_default()
}

fn end(claim: &SandboxClaim) -> Option<(Timestamp, ClaimShutdownPolicy)> {
    let time = |field: &Option<Time>| field.as_ref().map(|time| time.0);
    let lifecycle = claim.spec.lifecycle.clone().unwrap_or_default();
    let finished = claim.condition(FINISHED).filter(|finished| finished.status == "True");
    let after_finishing = finished
        .zip(lifecycle.ttl_seconds_after_finished)
        .map(|(finished, ttl)| later(finished.last_transition_time.0, seconds(ttl)));
    let shutdown = time(&lifecycle.shutdown_time);
    let terms = claim.lifetime().cloned().unwrap_or_default();
    let ends = [
        (shutdown, lifecycle.shutdown_policy),
        (after_finishing, lifecycle.shutdown_policy),
        (
            time(&terms.default_time).filter(|_| shutdown.is_none()),
            terms.shutdown_policy,
        ),
        (time(&terms.latest_time), terms.shutdown_policy),
    ];
    let ends = ends.into_iter().filter_map(|(time, policy)| Some((time?, policy)));
    ends.min_by_key(|(time, _)| *time)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{NOW, at, claim, edited, pool};

    #[test]
    fn the_earliest_end_counts_with_its_own_policy() {
        let pool = pool(json!({"sextet": {"claimLifetime": {"defaultSeconds": 60, "maxSeconds": 600}}}));
        let end_of = |lifecycle: Value| {
            let claim = claim("c", json!({"lifecycle": lifecycle}));
            let status = json!({"sextet": {"lifetime": terms(&claim, Some(&pool), NOW)}});
            let claim = edited(&claim, json!({"status": status}));
            assert_eq!(terms(&claim, Some(&pool), at(30)).as_ref(), claim.lifetime());
            end(&claim).unwrap()
        };
        let [retain, delete] = [ClaimShutdownPolicy::Retain, ClaimShutdownPolicy::Delete];
        assert_eq!(end_of(Value::Null), (at(60), delete));
        assert_eq!(end_of(json!({"ttlSecondsAfterFinished": 5})), (at(60), delete));
        assert_eq!(end_of(json!({"shutdownTime": at(300)})), (at(300), retain));
        assert_eq!(
            end_of(json!({"shutdownTime": "9999-12-31T23:59:59Z"})),
            (at(600), delete)
        );
    }
}
