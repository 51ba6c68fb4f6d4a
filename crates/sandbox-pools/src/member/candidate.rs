//! Which members a claim may take.

use kube_utils::{
    Key,
    meta::{created_at, is_deleting},
    owner,
    status::is_paused,
};

use crate::{
    Candidate, ClaimError, Sandbox, SandboxWarmPool, Warmth,
    api::{keys, metadata::label, reasons},
    blueprint::PreparedTemplate,
    trimmed::Pod,
};

/// `member` as a candidate, if claims on `pool` may take it.
pub(crate) fn candidate(
    member: &Sandbox,
    pod: Option<&Pod>,
    pool: &SandboxWarmPool,
    template: Option<&PreparedTemplate>,
) -> Result<Option<Candidate>, ClaimError> {
    if member.metadata.namespace != pool.metadata.namespace {
        return Err(ClaimError::CrossNamespaceAdoption);
    }
    let is_eligible = owner::controls(pool, member)
        && !is_deleting(member)
        && !is_paused(member)
        && [keys::WARM_POOL, keys::TEMPLATE_REF_HASH].iter().all(|key| label(member, key).is_some())
        && !member.has_ended()
        && !matches!(member.reason(), reasons::INVALID_CONFIGURATION | reasons::POD_TERMINATING)
        && pod.is_none_or(|pod| !is_deleting(pod) && !pod.status.has_ended())
        // Its Ready would be copied to the claim before its own pass could correct it.
        && (!member.is_ready() || pod.is_some_and(Pod::is_ready))
        && (!pool.recreates() || template.is_some_and(|template| !template.finds_stale(member)))
        && !is_unproven(member, pool, template);
    // A new member's status is held back, so its Pod knows first.
    let (has_address, node) = match (pod, &member.status) {
        (Some(pod), _) => (pod.has_address(), pod.spec.node_name.as_str()),
        (None, Some(status)) => (!status.pod_ips.is_empty(), status.node_name.as_str()),
        (None, None) => (false, ""),
    };
    let warmth = match (member.is_ready(), has_address) {
        (true, _) => Warmth::Ready,
        (false, true) => Warmth::Addressed,
        (false, false) => Warmth::Starting,
    };
    Ok(is_eligible.then(|| Candidate::new(Key::of(member), warmth, node, created_at(member))))
}

/// Whether it is from a template that the pool is rolling to, and whose members may not stay Ready.
fn is_unproven(member: &Sandbox, pool: &SandboxWarmPool, template: Option<&PreparedTemplate>) -> bool {
    pool.is_update_unproven()
        && template.is_some_and(|template| label(member, keys::TEMPLATE_HASH) == Some(&template.hash))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{condition, edited, member, parse, pod_of, pool, prepared};

    #[test]
    fn only_live_members_of_this_pool_are_candidates() {
        let warmth = |patch: Value, pod: Option<Value>| {
            let pod: Option<Pod> = pod.map(|status| parse(json!({"metadata": {}, "status": status})));
            candidate(&edited(&*member("a"), patch), pod.as_ref(), &pool(json!({})), None)
                .map(|it| it.map(|it| it.warmth))
        };
        let running = || Some(json!(pod_of(&member("a")).status));
        assert_eq!(warmth(json!({}), running()), Ok(Some(Warmth::Ready)));
        assert_eq!(
            [None, Some(json!({}))].map(|pod| warmth(json!({}), pod)),
            [Ok(None), Ok(None)]
        );
        assert_eq!(
            warmth(json!({"status": null}), Some(json!({"podIPs": [{"ip": "10.0.0.1"}]}))),
            Ok(Some(Warmth::Addressed))
        );
        assert_eq!(warmth(json!({"status": null}), None), Ok(Some(Warmth::Starting)));
        assert_eq!(warmth(json!({}), Some(json!({"phase": "Failed"}))), Ok(None));
        let paused = json!({"metadata": {"annotations": {"sextet/paused": "true"}}});
        assert_eq!(warmth(paused, running()), Ok(None));
        assert_eq!(
            warmth(json!({"metadata": {"ownerReferences": null}}), running()),
            Ok(None)
        );
        assert_eq!(
            warmth(
                json!({"status": {"conditions": [condition("Ready", "False", "InvalidConfiguration", 0)]}}),
                None
            ),
            Ok(None)
        );
        assert_eq!(
            warmth(json!({"metadata": {"namespace": "other"}}), None),
            Err(ClaimError::CrossNamespaceAdoption)
        );

        let strict = pool(json!({"updateStrategy": {"type": "Recreate"}}));
        let under = |prepared: Option<PreparedTemplate>| {
            candidate(&member("a"), Some(&pod_of(&member("a"))), &strict, prepared.as_ref())
                .unwrap()
                .is_some()
        };
        assert_eq!(
            [
                Some(prepared(json!({}))),
                Some(prepared(json!({"service": true}))),
                None
            ]
            .map(under),
            [true, false, false]
        );
    }
}
