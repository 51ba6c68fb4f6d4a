use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use jiff::Timestamp;
use kube_utils::{Backoff, time::later};

use crate::{CapacityGrant, Token};

const REPLACEMENT: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(5));
const REPAIR_INTERVAL: Duration = Duration::from_secs(1);

/// What is remembered about one grant between passes. It only sets the pace, saves work and tells causes
/// apart, so losing it in a restart does no harm.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Remembered {
    minted: Option<Minted>,
    /// The fingerprint of the id of the key that signed the last good token.
    signer: Option<u64>,
    deaths: Option<Deaths>,
    settled: Option<Settled>,
    /// Until when the first status waits for the Pod to turn ready.
    pub(super) status_due: Option<Timestamp>,
    pub(super) patch_forbidden_at: Option<Timestamp>,
    /// For the metric: the status does not follow renewals while a pass keeps failing.
    pub(crate) expiry: Option<Timestamp>,
}

/// The last token that we stored.
#[derive(Clone, Copy, Debug)]
struct Minted {
    at: Timestamp,
    fingerprint: u64,
}

/// The Pods that have died since one was last ready.
#[derive(Clone, Copy, Debug)]
struct Deaths {
    count: u32,
    latest: Timestamp,
}

/// A pass that found nothing to do, and left the status current.
#[derive(Clone, Copy, Debug)]
struct Settled {
    fingerprint: u64,
    until: Timestamp,
}

impl Remembered {
    /// `versions` are those that the pass began with, and `resource` is as it has left it.
    pub(super) fn settle(&mut self, versions: u64, resource: &CapacityGrant, until: Timestamp) {
        let fingerprint = fingerprint(&(versions, &resource.metadata.resource_version));
        self.settled = Some(Settled { fingerprint, until });
    }

    /// Until when a pass would only repeat that one.
    pub(super) fn settled_until(&self, versions: u64, resource: &CapacityGrant) -> Option<Timestamp> {
        let settled = self.settled?;
        (settled.fingerprint == fingerprint(&(versions, &resource.metadata.resource_version))).then_some(settled.until)
    }

    pub(super) fn stored(&mut self, token: &Token, now: Timestamp) {
        self.minted = Some(Minted {
            at: now,
            fingerprint: fingerprint(token.as_str()),
        });
    }

    pub(super) fn verified(&mut self, token: &Token) {
        self.signer = Some(fingerprint(token.kid()));
    }

    pub(super) fn was_signed_by(&self, kid: &str) -> bool {
        self.signer == Some(fingerprint(kid))
    }

    pub(super) fn next_repair(&self, found: Option<&Token>) -> Option<Timestamp> {
        let minted = self.minted?;
        (found.map(Token::as_str).map(fingerprint) != Some(minted.fingerprint))
            .then(|| later(minted.at, REPAIR_INTERVAL))
    }

    /// Returns how long the replacement has to wait.
    pub(super) fn pod_died(&mut self, now: Timestamp) -> Duration {
        let earlier = self.deaths.map_or(0, |deaths| deaths.count);
        self.deaths = Some(Deaths {
            count: earlier.saturating_add(1),
            latest: now,
        });
        REPLACEMENT.after(earlier)
    }

    pub(super) fn pod_is_ready(&mut self) {
        self.deaths = None;
    }

    pub(super) fn next_pod(&self) -> Option<Timestamp> {
        self.deaths
            .map(|deaths| later(deaths.latest, REPLACEMENT.after(deaths.count - 1)))
    }
}

pub(super) fn fingerprint(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
