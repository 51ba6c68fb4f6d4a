//! Everything that a decision is made from.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::{Resource, ResourceExt, api::ObjectMeta, core::Expression};
use kube_utils::{
    Cache, Failure, Index, Key, Runtime, Watch,
    children::{Children, Relation},
    confinement::{self, PERMIT},
    meta,
    time::until,
};
use serde::{Deserialize, Serialize};

use super::{
    children::{AgentPod, POD, REMINT_AT, Stage, TokenSecret, child_of},
    remembered::{Remembered, fingerprint},
    stranded::Stranded,
};
use crate::{
    CapacityGrant, Issuer, Options, Policy, Token, VerifyError, agent::NamespaceAccess, api::GRANT_LABEL,
    token::claimed_grant,
};

/// A replica that may not watch the key Secret must still learn of a next key in good time.
const LONGEST_KEY_POLL: Duration = Duration::from_secs(10);

/// In the spec of a grant. With 64 passes at once, they then stay within the chart's memory limit.
const MOST_VALUES: usize = 2_000;

const QUEUED: &str = "queued";

pub(crate) struct Caches {
    pub(crate) grants: Cache<CapacityGrant>,
    pub(crate) secrets: Cache<TokenSecret>,
    pub(crate) key_secret: Option<Cache<Secret>>,
    pub(super) pods: Cache<AgentPod>,
    /// Those that allow privileged Pods.
    pub(super) namespaces: Cache<NamespaceLabels>,
    /// By name, the Pods whose audience is that name alone.
    pub(super) bare_audiences: Index<AgentPod>,
    /// The Pods that only wait for the scheduler or a kubelet.
    queued: Index<AgentPod>,
}

/// What has been read, before any of it is checked.
pub(super) struct Found {
    pub(super) resource: Arc<CapacityGrant>,
    pub(super) pod: Option<Arc<AgentPod>>,
    pub(super) secret: Option<Arc<TokenSecret>>,
    pub(super) access: NamespaceAccess,
    pub(super) remembered: Remembered,
}

pub(super) struct Observed {
    pub(super) resource: Arc<CapacityGrant>,
    pub(super) pod: Option<Arc<AgentPod>>,
    pub(super) secret: Option<Arc<TokenSecret>>,
    pub(super) token: Result<StoredToken, Unusable>,
    pub(super) stranded: Option<Stranded>,
    pub(super) access: NamespaceAccess,
    pub(super) remembered: Remembered,
}

impl Caches {
    pub(crate) fn new(runtime: &mut Runtime, options: &Options) -> Self {
        let poll = options.poll_interval();
        let everywhere = Watch::all().or_poll(poll).packed();
        let children = everywhere
            .clone()
            .labelled(Expression::Exists(GRANT_LABEL.to_owned()))
            .optional();
        let privileged = Expression::Equal(PERMIT.0.to_owned(), PERMIT.1.to_owned());
        let key_watch = options.key_secret.as_ref().map(Watch::one);
        let pods: Cache<AgentPod> = runtime.cache(children.clone().in_protobuf(POD));
        let is_queued = |pod: &AgentPod| pod.stage() == Stage::Pending && pod.is_starting();
        Self {
            namespaces: runtime.cache(everywhere.clone().labelled(privileged).optional()),
            grants: runtime.cache(everywhere.limited_to(MOST_VALUES)),
            secrets: runtime.cache(children),
            key_secret: key_watch.map(|watch| runtime.cache(watch.or_poll(poll.min(LONGEST_KEY_POLL)))),
            bare_audiences: pods.index(|pod| Vec::from_iter(pod.has_bare_audience().then(|| pod.name_any()))),
            queued: pods.index(move |pod| Vec::from_iter(is_queued(pod).then(|| QUEUED.to_owned()))),
            pods,
        }
    }

    pub(super) async fn find(
        &self,
        resource: &Arc<CapacityGrant>,
        children: &Children<CapacityGrant>,
        policy: &Policy,
        remembered: Remembered,
    ) -> Result<Found, Failure> {
        let child = Key::of(&**resource).sibling(&resource.pod_name());
        // Read even for a new grant: its token is stored first, and someone else's Pod of this name would mount it.
        let pod = self.pods.find(&child).await;
        let pod = pod.map_err(|error| Failure::from(error).during("get pod"))?;
        let secret = match pod {
            Some(_) => self.secrets.find(&child).await,
            None => children.find(resource, &self.secrets, &child).await,
        };
        let secret = secret.map_err(|error| Failure::from(error).during("get secret"))?;
        // Without a status it still passes for new, but its children may have gone because it has.
        if remembered.status_due.is_some() && resource.is_unreported() && (pod.is_none() || secret.is_none()) {
            self.grants.confirm(resource).await?;
        }
        Ok(Found {
            resource: Arc::clone(resource),
            access: self.access(policy, meta::namespace(&**resource)).await,
            pod,
            secret,
            remembered,
        })
    }

    pub(super) fn queued_pods(&self) -> usize {
        self.queued.count(QUEUED)
    }

    /// Whether a change to a child wakes its grant.
    pub(super) fn watch_children(&self) -> bool {
        self.pods.is_available() && self.secrets.is_available()
    }

    async fn access(&self, policy: &Policy, namespace: &str) -> NamespaceAccess {
        if policy.names_namespace(namespace) {
            return NamespaceAccess::Labelled;
        }
        if !self.namespaces.is_available() {
            return NamespaceAccess::Unknown;
        }
        // The label may have come just before the grant. If the read fails, the watch will tell.
        match self.namespaces.find(&Key::cluster(namespace)).await {
            Ok(Some(found)) if confinement::is_waived_in(&*found) => NamespaceAccess::Labelled,
            _ => NamespaceAccess::Unlabelled,
        }
    }
}

impl Found {
    /// Covers all that a decision is made from, but for the time and the status.
    pub(super) fn versions(&self, issuer: &Issuer) -> u64 {
        fingerprint(&(
            (self.resource.metadata.generation, self.resource.annotations()),
            self.pod.as_deref().map(ResourceExt::resource_version),
            self.secret.as_deref().map(ResourceExt::resource_version),
            std::mem::discriminant(&self.access),
            issuer.jwks_document(),
        ))
    }
}

impl Observed {
    pub(super) fn of(found: Found, issuer: &Issuer) -> Self {
        let Found {
            resource,
            pod,
            secret,
            access,
            mut remembered,
        } = found;
        if pod.as_deref().is_some_and(AgentPod::is_ready) {
            remembered.pod_is_ready();
        }
        let token = StoredToken::read(&resource, secret.as_deref(), issuer);
        Self {
            stranded: Stranded::of(
                &resource,
                pod.as_deref(),
                secret.as_deref(),
                token.as_ref().ok(),
                issuer,
            ),
            resource,
            pod,
            secret,
            token,
            access,
            remembered,
        }
    }

    /// Whether the grant has no status yet, and could say only that its Pod is starting.
    pub(super) fn is_starting(&self) -> bool {
        self.resource.is_unreported() && self.pod.as_deref().is_some_and(AgentPod::is_starting)
    }

    pub(super) fn expiry(&self) -> Option<Timestamp> {
        self.token.as_ref().ok().map(|stored| stored.expires_at)
    }

    /// Until when the agent has a token that it takes.
    pub(super) fn agent_expiry(&self) -> Option<Timestamp> {
        self.stranded
            .as_ref()
            .map_or(self.expiry(), |stranded| stranded.expires_at)
    }

    /// When a token may be minted, if someone else has changed the entry since we stored ours.
    pub(super) fn next_repair(&self) -> Option<Timestamp> {
        self.remembered
            .next_repair(self.token.as_ref().ok().map(|stored| &stored.token))
    }

    /// When the token is to be sent again after a change of key, if it is.
    pub(super) fn resend_time(&self) -> Option<Timestamp> {
        meta::annotation(self.secret.as_deref()?, REMINT_AT)?.parse().ok()
    }

    /// What the Pod or the Secret is to the grant.
    pub(super) fn relation(&self, child: &impl Resource) -> Relation {
        child_of(&self.resource, &Secret::default()).relation(&*self.resource, child)
    }

    /// Whether the grant has been served, and its Pod is still there. A Pod alone does not prove the
    /// first, because others can make one that looks like ours.
    pub(super) fn is_running(&self) -> bool {
        let was_served = self.token.is_ok() || self.resource.token_expiry().is_some();
        let is_ours = |pod: &AgentPod| pod.is_live() && self.relation(pod) != Relation::Foreign;
        was_served && self.pod.as_deref().is_some_and(is_ours)
    }

    /// Whether the stored token has time left, and its key is gone. A token that someone has merely
    /// overwritten does not count, since the key that signed ours is then still published.
    pub(super) fn has_lost_its_key(&self, issuer: &Issuer, now: Timestamp) -> bool {
        let keys = issuer.keys();
        matches!(self.token, Err(Unusable::Unsigned))
            && self.resource.token_expiry().is_some_and(|expiry| now < expiry)
            && !keys
                .published()
                .iter()
                .any(|key| self.remembered.was_signed_by(key.kid()))
    }

    /// What to carry over to the next pass.
    pub(super) fn to_remember(&self) -> Remembered {
        let mut remembered = self.remembered;
        remembered.expiry = self.expiry();
        if let Ok(stored) = &self.token {
            remembered.verified(&stored.token);
        }
        remembered
    }
}

/// A namespace, as far as it is read.
#[derive(Clone, Default, Resource, Serialize, Deserialize)]
#[resource(inherit = Namespace)]
pub(super) struct NamespaceLabels {
    metadata: ObjectMeta,
}

/// A token that we have signed for this very resource.
#[derive(Clone, Debug)]
pub(super) struct StoredToken {
    pub(super) token: Token,
    pub(super) issued_at: Timestamp,
    pub(super) expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unusable {
    Missing,
    /// Not a token, or another resource's.
    Invalid,
    /// A token, but not by a key that is published.
    Unsigned,
    /// The same, and it names another issuer.
    Foreign,
}

impl StoredToken {
    pub(super) fn read(
        resource: &CapacityGrant,
        secret: Option<&TokenSecret>,
        issuer: &Issuer,
    ) -> Result<Self, Unusable> {
        let text = secret.and_then(TokenSecret::token).ok_or(Unusable::Missing)?;
        let is_foreign = || claimed_grant(&text).is_some_and(|grant| !issuer.answers_at(&grant.issuer));
        match issuer.read(&text) {
            Ok(token) if Some(&token.grant().grant_uid) == resource.uid().as_ref() => Self::new(token),
            Err(VerifyError::Unsigned) if is_foreign() => Err(Unusable::Foreign),
            Err(VerifyError::Unsigned) => Err(Unusable::Unsigned),
            _ => Err(Unusable::Invalid),
        }
    }

    pub(super) fn new(token: Token) -> Result<Self, Unusable> {
        let (issued_at, expires_at) = token.issued_at().zip(token.expires_at()).ok_or(Unusable::Invalid)?;
        Ok(Self {
            token,
            issued_at,
            expires_at,
        })
    }

    pub(super) fn lifetime(&self) -> Duration {
        until(self.expires_at, self.issued_at)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        Issuer, PrivateKey,
        fixtures::{URL, at},
        grants::fixtures::Case,
    };

    #[test]
    fn a_grant_stays_settled_only_while_nothing_that_was_read_changes() {
        let found = Case::settled().found();
        let mut remembered = found.remembered;
        remembered.settle(found.versions(&Case::settled().issuer), &found.resource, at("5m"));
        let until = |case: Case| remembered.settled_until(case.found().versions(&case.issuer), &case.found().resource);
        assert_eq!(until(Case::settled()), Some(at("5m")));

        let written = json!({"metadata": {"resourceVersion": "2"}});
        let mut rekeyed = Case::settled();
        rekeyed.issuer = Issuer::new(PrivateKey::generate().unwrap(), URL);
        for case in [
            Case::settled().edit(&written),
            Case::settled().edit(&json!({"metadata": {"generation": 2}})),
            Case::settled().pod(&written),
            Case::settled().secret(&written),
            Case::settled().no_pod(),
            rekeyed,
        ] {
            assert_eq!(until(case), None);
        }
    }
}
