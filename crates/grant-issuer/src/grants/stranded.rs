//! An agent that trusts another issuer: its grant was handed over, or our URL has changed. No I/O.

use jiff::Timestamp;
use kube_utils::meta;

use super::{
    children::{AgentPod, TokenSecret},
    observe::StoredToken,
};
use crate::{CapacityGrant, Issuer, token::claimed_grant};

/// An agent that could verify no token that we mint.
#[derive(Debug)]
pub(super) struct Stranded {
    /// The URL that it was started with.
    pub(super) issuer: String,
    /// When the stored token expires, if that is from this URL.
    pub(super) expires_at: Option<Timestamp>,
}

impl Stranded {
    pub(super) fn of(
        resource: &CapacityGrant,
        pod: Option<&AgentPod>,
        secret: Option<&TokenSecret>,
        stored: Option<&StoredToken>,
        issuer: &Issuer,
    ) -> Option<Self> {
        let url = pod?.issuer().filter(|url| !issuer.answers_at(url))?;
        let claimed = secret.and_then(|secret| claimed_grant(&secret.token()?));
        let held = claimed.filter(|grant| grant.issuer == url && grant.grant_uid == meta::uid(resource));
        // Another's signature cannot be checked, so its token counts only as far as the status has vouched for it.
        let vouched = stored.map(|stored| stored.expires_at).or(resource.token_expiry());
        Some(Self {
            issuer: url.to_owned(),
            expires_at: held.and_then(|grant| grant.lease_expiry).min(vouched),
        })
    }
}
