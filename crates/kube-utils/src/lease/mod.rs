//! Leader election on a `coordination.k8s.io` Lease.

mod fence;
mod record;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::api::{ObjectMeta, PostParams};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::{Instant, sleep, sleep_until};

pub(crate) use self::fence::{Fence, Trust};
use self::record::Sighting;
use crate::{
    ApiError, Client, Key,
    client::{Kind, decode, within},
};

/// A Lease that cannot be released in this time is left to expire.
const RELEASE_DEADLINE: Duration = Duration::from_secs(3);
/// A failed renewal is repeated this soon, since a whole retry period may outlast the trust.
const RENEWAL_RETRY: Duration = Duration::from_secs(1);

/// How replicas choose the one that writes. It needs `get`, `create` and `update` on the Lease.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Election {
    /// The Lease's namespace.
    pub namespace: String,
    /// The Lease's name.
    pub name: String,
    /// This replica's name in the Lease. No two running processes may share one.
    pub identity: String,
    /// How long others wait for a renewal before they take over.
    pub duration: Duration,
    /// How long the leader goes on writing after it began its last successful renewal.
    pub renew_deadline: Duration,
    /// The pause between attempts to take or renew the Lease.
    pub retry_period: Duration,
    /// What a leader does when it loses the Lease.
    pub on_loss: OnLoss,
    /// Stay a standby for ever, and never touch the Lease.
    pub abstain: bool,
}

/// What a leader does when it loses the Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnLoss {
    /// End the run with [`RuntimeError::LeaseLost`](crate::RuntimeError::LeaseLost).
    Stop,
    /// Keep serving, and compete again.
    StandBy,
}

impl Election {
    /// An election with controller-runtime's timings: 15 s, 10 s and 2 s.
    pub fn new(namespace: &str, name: &str) -> Self {
        let host = hostname::get().unwrap_or_default();
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            identity: format!("{}_{:016x}", host.to_string_lossy(), fastrand::u64(..)),
            duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
            on_loss: OnLoss::Stop,
            abstain: false,
        }
    }

    /// Whether a leader gets a chance to renew, and stops before another may start.
    pub(crate) fn is_safe(&self) -> bool {
        !self.identity.is_empty()
            && !self.retry_period.is_zero()
            && self.retry_period < self.renew_deadline
            && self.renew_deadline < self.duration
    }
}

/// The election in the debug state.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    lease: Option<Key>,
    identity: Option<String>,
    holder: Option<String>,
    transitions: Option<i32>,
    problem: Option<String>,
}

/// One replica's part in an election.
pub(crate) struct Elector {
    election: Election,
    client: Client,
    fence: Fence,
    report: Arc<Mutex<Report>>,
    sighting: Sighting,
    /// The Lease as our last write left it, which spares a renewal the read.
    held: Option<Lease>,
    /// Whether the last attempt found that there never was a Lease, or a clean release.
    found_fresh: bool,
    /// The Lease as it was before the first lists, if nobody held it. It has no version if it was absent.
    vacancy: Option<Lease>,
    /// Whether the last attempt went for that very version.
    fills_vacancy: bool,
}

impl Elector {
    pub(crate) fn new(election: Election, client: Client, fence: Fence, report: Arc<Mutex<Report>>) -> Self {
        *report.lock() = Report {
            lease: Some(Key::new(&election.namespace, &election.name)),
            identity: Some(election.identity.clone()),
            ..Report::default()
        };
        let sighting = Sighting::new(LeaseSpec::default(), Instant::now());
        Self {
            election,
            client,
            fence,
            report,
            sighting,
            held: None,
            found_fresh: false,
            vacancy: None,
            fills_vacancy: false,
        }
    }

    pub(crate) fn on_loss(&self) -> OnLoss {
        self.election.on_loss
    }

    /// To be called before the caches list. If the Lease is vacant now and is still that version when
    /// it is taken, nobody has led since the lists began, and they need not be repeated.
    pub(crate) async fn look_ahead(&mut self) {
        if !self.election.abstain {
            let found = within(self.election.renew_deadline / 2, self.read()).await;
            self.vacancy = found.ok().filter(record::is_vacant);
        }
    }

    /// Completes when this replica holds the Lease, and says whether another may have led since
    /// [`look_ahead`](Self::look_ahead).
    pub(crate) async fn acquire(&mut self) -> bool {
        while self.election.abstain || self.attempt().await != Some(true) {
            sleep(self.election.retry_period).await;
        }
        self.fence.set_fresh(self.found_fresh);
        tracing::info!(lease = %self.key(), identity = self.election.identity, "acquired the lease");
        !self.fills_vacancy
    }

    /// Renews the Lease, and completes when it can no longer be trusted.
    pub(crate) async fn hold(&mut self) {
        let fence = self.fence.clone();
        let renew = async {
            // Counted from start to start, so that a slow server's delay is not paid on top of it.
            let period = self.election.retry_period;
            let mut due = Instant::now() + period;
            loop {
                sleep_until(due).await;
                due = Instant::now();
                due += match self.attempt().await {
                    Some(true) => period,
                    Some(false) => return,
                    None => period.min(RENEWAL_RETRY),
                };
            }
        };
        tokio::select! {
            biased;
            () = fence.distrusted() => {}
            () = renew => {}
        }
        fence.close();
        tracing::warn!(lease = %self.key(), "lost the lease");
    }

    /// Hands the Lease back if it names us, so that the next leader need not wait for it to expire.
    /// `is_clean` is asked once no further write can leave.
    pub(crate) async fn release(&mut self, is_clean: impl FnOnce() -> bool) {
        // Without a term under way, whatever was inherited is still outstanding.
        let had_term = self.fence.is_open();
        self.fence.close();
        self.held = None;
        if self.election.abstain {
            return;
        }
        let release = async {
            // Read afresh: a renewal that was cut short may have landed.
            let Some(mut lease) = self.client.get::<Lease>(&self.key()).await? else {
                return Ok(());
            };
            let spec = lease.spec.unwrap_or_default();
            if spec.holder_identity.as_ref() == Some(&self.election.identity) {
                lease.spec = Some(record::released(&spec, Timestamp::now()));
                if had_term && is_clean() {
                    record::mark_clean(&mut lease);
                }
                self.write(&lease).await?;
            }
            Ok(())
        };
        if let Err(error) = within(RELEASE_DEADLINE, release).await {
            tracing::warn!(lease = %self.key(), error = error.to_string(), "cannot release the lease; it will expire");
        }
    }

    /// Tries once to take or renew the Lease. Says whether it is ours, unless that is unknown.
    async fn attempt(&mut self) -> Option<bool> {
        // Half the deadline, so that one stuck connection does not cost the Lease.
        let outcome = within(self.election.renew_deadline / 2, self.claim()).await;
        let problem = outcome
            .as_ref()
            .err()
            .filter(|error| !error.is_conflict())
            .map(ApiError::with_remedy);
        let mut report = self.report.lock();
        if let Some(problem) = problem
            .as_ref()
            .filter(|problem| report.problem.as_ref() != Some(problem))
        {
            tracing::error!("cannot take or renew the lease {}: {problem}", self.key());
        }
        report.problem = problem;
        report.holder = self.sighting.holder().map(str::to_owned);
        report.transitions = self.sighting.spec.lease_transitions;
        outcome.ok()
    }

    async fn claim(&mut self) -> Result<bool, ApiError> {
        (self.found_fresh, self.fills_vacancy) = (false, self.vacancy.is_some());
        if let Some(held) = self.held.take() {
            match self.take(held).await {
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                outcome => return outcome.map(|()| true),
            }
        }
        let lease = match self.vacancy.take() {
            Some(lease) => lease,
            None => self.read().await?,
        };
        if lease.metadata.resource_version.is_some() {
            self.found_fresh = record::is_clean(&lease);
            self.sighting
                .update(&lease.spec.clone().unwrap_or_default(), Instant::now());
        } else {
            // A deleted Lease leaves the sighting as it was: its holder may still trust it.
            self.found_fresh = self.sighting.spec == LeaseSpec::default();
        }
        if !self.sighting.is_open_to(&self.election.identity, Instant::now()) {
            return Ok(false);
        }
        self.take(lease).await.map(|()| true)
    }

    /// The Lease, or a blank one to be created.
    async fn read(&self) -> Result<Lease, ApiError> {
        let metadata = ObjectMeta {
            name: Some(self.election.name.clone()),
            ..ObjectMeta::default()
        };
        Ok(self
            .client
            .get(&self.key())
            .await?
            .unwrap_or(Lease { metadata, spec: None }))
    }

    async fn take(&mut self, mut lease: Lease) -> Result<(), ApiError> {
        let Election {
            identity,
            duration,
            renew_deadline,
            ..
        } = &self.election;
        let spec = record::claimed(&self.sighting.spec, identity, *duration, Timestamp::now());
        lease.spec = Some(spec);
        // Others may count the duration from any moment after the request has left.
        let begun = Instant::now();
        let lease = self.write(&lease).await?;
        self.fence.extend(Trust::Until(begun + *renew_deadline));
        self.sighting
            .update(&lease.spec.clone().unwrap_or_default(), Instant::now());
        self.held = Some(lease);
        Ok(())
    }

    /// Creates the Lease, or replaces it provided that its version still holds.
    async fn write(&self, lease: &Lease) -> Result<Lease, ApiError> {
        let leases = Kind::of::<Lease>().collection(Some(&self.election.namespace));
        let params = PostParams::default();
        let body = serde_json::to_vec(lease).map_err(ApiError::malformed)?;
        let request = match lease.metadata.resource_version {
            Some(_) => leases.replace(&self.election.name, &params, body),
            None => leases.create(&params, body),
        };
        decode(&self.client.call(request.map_err(ApiError::malformed)?).await?)
    }

    fn key(&self) -> Key {
        Key::new(&self.election.namespace, &self.election.name)
    }
}
