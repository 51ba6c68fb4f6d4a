use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use jiff::Timestamp;
use kube_utils::{Backoff, time::later};

use crate::Token;

const REPLACEMENT: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(5));
const REPAIR_INTERVAL: Duration = Duration::from_secs(1);

/// What is remembered about one grant between passes. It only slows things down and tells causes
/// apart, so losing it in a restart does no harm.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Remembered {
    minted: Option<Minted>,
    /// The fingerprint of the id of the key that signed the last good token.
    signer: Option<u64>,
    deaths: Option<Deaths>,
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

impl Remembered {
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

fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
