//! Secrets that were found in order, and need not be read again until something changes.
//!
//! No key from them is kept. A watch of their metadata tells when one is written.

use std::ops::Range;

use jiff::Timestamp;
use kube_utils::{Key, owner, status::is_paused};

use super::{
    observe::Stored,
    secrets::{Certificates, Secrets},
};
use crate::{EtcdCluster, certificates::trusts};

pub(super) struct Vetted {
    /// With the versions of the Secrets, which no later pass has confirmed.
    certificates: Certificates,
    premises: Premises,
    /// It has a start, since a clock that is set back leaves the operator's own certificate in the future.
    period: Range<Timestamp>,
}

/// What else decides how the Secrets should be, apart from the Pods.
#[derive(PartialEq, Eq)]
struct Premises {
    generation: Option<i64>,
    is_paused: bool,
    identity: String,
    has_authentication: bool,
}

impl Premises {
    fn of(resource: &EtcdCluster, stored: &Stored) -> Self {
        Self {
            generation: resource.metadata.generation,
            is_paused: is_paused(resource),
            identity: stored.record.identity.clone(),
            has_authentication: stored.record.authentication.is_some(),
        }
    }
}

impl Vetted {
    /// The caller vouches that nothing is wrong with `secrets` or due for them, under the resource's own spec.
    pub(super) fn new(
        resource: &EtcdCluster,
        stored: &Stored,
        secrets: &Secrets,
        certificates: &Certificates,
        now: Timestamp,
    ) -> Option<Self> {
        Some(Self {
            certificates: Certificates {
                unconfirmed: secrets.versions()?,
                ..certificates.clone()
            },
            premises: Premises::of(resource, stored),
            period: now..certificates.due_at,
        })
    }

    /// What was found, unless it may no longer hold. `is_at` tells whether the watch shows a Secret at a version.
    pub(super) fn recall(
        &self,
        resource: &EtcdCluster,
        stored: &Stored,
        is_at: impl Fn(&Key, &str) -> bool,
        now: Timestamp,
    ) -> Option<&Certificates> {
        let certificates = &self.certificates;
        let authority = certificates.authority.as_ref()?;
        let mut pods = stored.objects.pods.values();
        let stands = self.period.contains(&now)
            && self.premises == Premises::of(resource, stored)
            && certificates
                .unconfirmed
                .iter()
                .all(|(key, version)| is_at(key, version))
            && pods.all(|pod| owner::controls(resource, &**pod) && trusts(pod, authority) != Some(false));
        stands.then_some(certificates)
    }
}
