//! What a resource should have, given this installation's options.

use std::{collections::BTreeSet, time::Duration};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use kube::ResourceExt;
use kube_utils::GoDuration;
use serde_json::{Value, json};

use super::{
    children::AgentPod,
    observe::{Observed, StoredToken},
};
use crate::{CapacityGrant, Issuer, Options, UpdatePolicy, agent::pod, grant::Grant};

/// On the Pod: the hash of what it was made from.
pub(super) const SPEC_HASH: &str = "issuer.fiberd.io/spec-hash";
/// On the Pod: the uid that went into that hash. A restore from a backup gives the grant another.
pub(super) const HASHED_UID: &str = "issuer.fiberd.io/hashed-uid";

/// Half of anything shorter may pass before the kubelet delivers a renewed token.
const COMFORTABLE_LEASE: Duration = Duration::from_mins(3);

/// How the message of a refusal starts.
pub(crate) const POLICY: &str = "policy: ";

#[derive(Debug)]
pub(super) struct Desired {
    pub(super) grant: Grant,
    pub(super) lease: Duration,
    pub(super) update_policy: UpdatePolicy,
    variant: pod::Variant,
    /// What the policy's defaults hold against a new Pod, if anything.
    pub(super) objections: Option<String>,
    /// The annotations that a running Pod is not given.
    pub(super) withheld: BTreeSet<String>,
    /// Covers whatever takes a new Pod to change.
    pub(super) hash: String,
    /// The Pod's spec without the lease, which is the part of it that the hash covers.
    hashed_spec: Value,
}

/// Why a resource gets nothing new, as its message.
#[derive(Debug)]
pub(super) enum Refusal {
    Policy(String),
    Invalid(String),
}

impl Desired {
    pub(super) fn of(observed: &Observed, issuer: &Issuer, options: &Options, now: Timestamp) -> Result<Self, Refusal> {
        let resource = &*observed.resource;
        // First, or a refused grant could keep its renewals by breaking its own spec.
        if let Some(refusal) = options.policy.refusal(resource) {
            return Err(Refusal::Policy(format!("{POLICY}{refusal}")));
        }
        let terms = issuer
            .terms(resource)
            .map_err(|error| Refusal::Invalid(error.to_string()))?;
        let mut grant = terms.grant;
        // An agent cannot change its audience, and that is no reason to end its fibers.
        let bare_audience = observed
            .pod
            .as_deref()
            .and_then(AgentPod::bare_audience)
            .unwrap_or(!options.namespaced_audience);
        if bare_audience {
            grant.audience = resource.pod_name();
        }
        if !options.tenant_claim {
            grant.tenant.clear();
        }
        // Found out now, before a working Pod is deleted for terms that cannot be signed.
        issuer
            .mintable(&grant, terms.lease, now)
            .map_err(|error| Refusal::Invalid(format!("mint: {error}")))?;

        let variant = pod::Variant {
            program: terms.agent.unwrap_or(options.agent),
            apparmor_unconfined: options.apparmor_unconfined,
            bare_audience,
        };
        let hashed_spec = pod::build(resource, issuer.url(), Duration::ZERO, variant)["spec"].take();
        let objections = options.policy.objections(resource, observed.access);
        Ok(Self {
            objections: (!objections.is_empty()).then(|| objections.join("; ")),
            withheld: options
                .policy
                .withheld_annotations(resource)
                .map(str::to_owned)
                .collect(),
            hash: hash(&hashed_spec, &grant),
            hashed_spec,
            variant,
            grant,
            lease: terms.lease,
            update_policy: terms.update_policy.unwrap_or(options.update_policy),
        })
    }

    pub(super) fn pod_spec(&self, resource: &CapacityGrant) -> Value {
        pod::build(resource, &self.grant.issuer, self.lease, self.variant)["spec"].take()
    }

    /// What a Pod was made from. One from before stamps is taken to match the spec in everything but
    /// what the stored token shows.
    pub(super) fn stamp(&self, pod: &AgentPod, stored: Option<&StoredToken>) -> String {
        let presumed = || {
            hash(
                &self.hashed_spec,
                stored.map_or(&self.grant, |stored| stored.token.grant()),
            )
        };
        let stamp = pod.annotations().get(SPEC_HASH).cloned().unwrap_or_else(presumed);
        let earlier_uid = pod
            .annotations()
            .get(HASHED_UID)
            .filter(|uid| **uid != self.grant.grant_uid);
        let is_same_but_for = |uid: &String| {
            let mut grant = self.grant.clone();
            grant.grant_uid.clone_from(uid);
            hash(&self.hashed_spec, &grant) == stamp
        };
        if earlier_uid.is_some_and(is_same_but_for) {
            self.hash.clone()
        } else {
            stamp
        }
    }

    /// Whether we have made `pod` from this very spec, whatever admission has done to it.
    pub(super) fn has_made(&self, pod: &AgentPod) -> bool {
        pod.annotations().get(SPEC_HASH) == Some(&self.hash)
    }

    pub(super) fn short_lease(&self) -> Option<String> {
        let lease = GoDuration::from(self.lease);
        (self.lease < COMFORTABLE_LEASE)
            .then(|| format!("with a lease of {lease}, a renewed token may reach the agent too late; use at least 3m"))
    }

    pub(super) fn warm_exceeds_max(&self) -> Option<String> {
        let max = self.grant.fibers.max;
        let warm = self.grant.fibers.warm;
        (max > 0 && warm > max).then(|| format!("spec.fibers.warm is {warm}, but at most {max} fibers may run"))
    }
}

/// Running Pods carry this hash, so a release that computes it differently would replace them all.
fn hash(pod_spec: &Value, grant: &Grant) -> String {
    let mut covered = json!([pod_spec, grant]);
    // A linking program may turn on serde_json's `preserve_order`.
    covered.sort_all_objects();
    BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, covered.to_string().as_bytes()).as_ref()[..15])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grants::fixtures::Case;

    #[expect(clippy::needless_pass_by_value, reason = "reads better in tables")]
    fn desired(spec: Value, options: &Options) -> Desired {
        let mut case = Case::settled().no_pod().edit(&json!({"spec": spec}));
        case.options = options.clone();
        case.desired().unwrap()
    }

    fn bare() -> Options {
        Options {
            namespaced_audience: false,
            ..Options::default()
        }
    }

    #[test]
    fn the_hash_never_changes_between_releases() {
        assert_eq!(desired(json!({}), &bare()).hash, "kdhc7rJFWW3EInGx4fPU");
    }

    #[test]
    fn the_hash_covers_the_pod_and_the_grant_but_not_what_changes_in_place() {
        let is_usual =
            |spec, options: Options| desired(spec, &options).hash == desired(json!({}), &Options::default()).hash;
        for spec in [
            json!({"lease": "1h"}),
            json!({"pod": {"labels": {"a": "b"}, "annotations": {"c": "d"}, "runtime": "proc"}}),
        ] {
            assert!(is_usual(spec, Options::default()));
        }
        for spec in [json!({"fibers": {"max": 11}}), json!({"pod": {"image": "other"}})] {
            assert!(!is_usual(spec, Options::default()));
        }
        assert!(!is_usual(json!({}), bare()));
    }

    #[test]
    fn options_shape_the_claim() {
        let grant = desired(
            json!({}),
            &Options {
                tenant_claim: false,
                ..bare()
            },
        )
        .grant;
        assert_eq!((grant.audience.as_str(), grant.tenant.as_str()), ("web-grant", ""));
    }

    #[test]
    fn warnings_start_just_past_their_limits() {
        let warnings = |lease, max, warm| {
            let desired = desired(
                json!({"lease": lease, "fibers": {"max": max, "warm": warm}}),
                &Options::default(),
            );
            (desired.short_lease().is_some(), desired.warm_exceeds_max().is_some())
        };
        assert_eq!(
            [warnings("3m", 2, 2), warnings("179s", 0, 9), warnings("1h", 2, 3)],
            [(false, false), (true, false), (false, true)]
        );
    }
}
