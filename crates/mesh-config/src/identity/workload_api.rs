//! An identity from the SPIFFE Workload API.
//!
//! It uses the `spiffe` crate's client and not its `X509Source`, which retries on its own and so
//! would hide the attempts that are to be logged and counted.

use std::{
    error::Error,
    iter::successors,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream::BoxStream};
use jiff::Timestamp;
use kube_utils::{
    Backoff, GoDuration,
    metrics::{on_scrape, register},
    time::until,
};
use parking_lot::RwLock;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntGauge, Registry};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use spiffe::{Certificate, WorkloadApiClient, WorkloadApiError, X509Context, X509Svid, transport::Endpoint};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{IdentityError, IdentitySource, Svid};

const ATTEMPT_DEADLINE: Duration = Duration::from_secs(10);
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
const WARN_AFTER: Duration = Duration::from_mins(2);
/// SPIRE denies a workload for a moment while it replaces the SVIDs of a tainted authority, so it
/// takes this many denials in a row to withdraw an identity.
const DENIAL_LIMIT: u32 = 3;
const WAITING: &str = "waiting for the SPIRE Workload API to issue this workload's SVID";

type Responses = BoxStream<'static, Result<X509Context, WorkloadApiError>>;

/// Why a [`WorkloadApi`] cannot be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// The address is not one that the Workload API can have.
    #[error("the Workload API cannot be at {0:?}: {1}")]
    Address(String, String),
    /// A metric of the same name is in the registry already.
    #[error("cannot register metrics: {0}")]
    Metrics(#[from] prometheus::Error),
}

/// A source that waits for SPIRE for as long as it takes, and then follows it. It has nothing until
/// [`run`](Self::run) is polled.
pub struct WorkloadApi {
    socket: String,
    endpoint: Endpoint,
    warn_after: Duration,
    identity: RwLock<Result<Identity, IdentityError>>,
    updates: watch::Sender<()>,
    wait_seconds: Histogram,
    restarts: IntCounter,
}

struct Identity {
    svid: Svid,
    authorities: Vec<CertificateDer<'static>>,
}

/// Why a connection is given up.
#[derive(Debug, thiserror::Error)]
enum Break {
    /// It says nothing about the identity that is held.
    #[error("{0}")]
    Outage(String),
    /// The agent says that this workload has no identity.
    #[error("{0}")]
    Denied(String),
    /// A response, which replaces all before it, lacks the SVID or its bundle.
    #[error("{0}")]
    Incomplete(String),
    /// A response cannot be used, so the one before it stands.
    #[error("{0}")]
    Unusable(String),
}

impl From<WorkloadApiError> for Break {
    fn from(error: WorkloadApiError) -> Self {
        let text = error.to_string();
        match &error {
            WorkloadApiError::NoIdentityIssued | WorkloadApiError::PermissionDenied(_) => Self::Denied(text),
            WorkloadApiError::MissingRequiredField { .. } | WorkloadApiError::EmptyResponse => Self::Incomplete(text),
            WorkloadApiError::Transport(_) => match successors(error.source(), |cause| (*cause).source()).last() {
                Some(cause) => Self::Outage(format!("{text}: {cause}")),
                None => Self::Outage(text),
            },
            _ => Self::Unusable(text),
        }
    }
}

impl WorkloadApi {
    /// A source on `socket`: a `unix://` or `tcp://` URI, or else a path. The wait for the first
    /// identity is logged as a warning after `warn_after`, where zero means two minutes.
    pub fn new(socket: &str, warn_after: Duration, registry: &Registry) -> Result<Arc<Self>, SourceError> {
        let endpoint = if socket.contains("://") {
            socket.parse()
        } else {
            Ok(Endpoint::Unix(socket.into()))
        };
        let waited = HistogramOpts::new(
            "aether_controller_spire_wait_seconds",
            "From the start to the first identity.",
        )
        .buckets(vec![0.5, 1.0, 2.5, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0]);
        let restarts = IntCounter::new(
            "aether_controller_spire_source_restarts_total",
            "Connections that were dropped because they gave less than an SVID and its bundle.",
        );
        let source = Arc::new(Self {
            socket: socket.to_owned(),
            endpoint: endpoint.map_err(|error| SourceError::Address(socket.to_owned(), error.to_string()))?,
            warn_after: if warn_after.is_zero() { WARN_AFTER } else { warn_after },
            identity: RwLock::new(Err(IdentityError::Pending)),
            updates: watch::Sender::new(()),
            wait_seconds: register(registry, Histogram::with_opts(waited))?,
            restarts: register(registry, restarts)?,
        });
        let ready = IntGauge::new("aether_controller_spire_svid_ready", "1 with a complete identity.");
        let measured = Arc::downgrade(&source);
        on_scrape(registry, ready, move |gauge| {
            gauge.set(measured.upgrade().is_some_and(|source| source.check().is_ok()).into());
        })?;
        Ok(source)
    }

    /// For a readiness probe: fails while there is no SVID, or it is expired or withdrawn.
    pub fn check(&self) -> Result<(), IdentityError> {
        self.svid().map(drop)
    }

    /// Keeps the identity current, for ever. Drop the future to stop it.
    pub async fn run(self: Arc<Self>) {
        let started = Instant::now();
        let mut failures = 0;
        let mut denials = 0;
        loop {
            let attempt = timeout(ATTEMPT_DEADLINE, self.connect()).await;
            let cause = match attempt.unwrap_or_else(|_| Err(Break::Outage("no answer within 10s".to_owned()))) {
                Ok((identity, responses)) => {
                    self.report_success(&identity, failures + 1, started.elapsed());
                    (failures, denials) = (0, 0);
                    self.follow(identity, responses).await
                }
                Err(cause) => cause,
            };
            failures += 1;
            denials = if matches!(cause, Break::Denied(_)) {
                denials + 1
            } else {
                0
            };
            self.report_failure(&cause, failures, started.elapsed());
            let is_held = self.identity.read().is_ok();
            if is_held && (denials >= DENIAL_LIMIT || matches!(cause, Break::Incomplete(_))) {
                self.publish(Err(IdentityError::Unavailable(format!(
                    "the identity was withdrawn: {cause}"
                ))));
            }
            // A denial is confirmed or refuted soon, however long the outage before it was.
            sleep(pause(
                if is_held && denials > 0 { denials } else { failures },
                fastrand::f64(),
            ))
            .await;
        }
    }

    async fn connect(&self) -> Result<(Identity, Responses), Break> {
        let client = WorkloadApiClient::connect(self.endpoint.clone()).await?;
        let mut responses = client.stream_x509_contexts().await?.boxed();
        Ok((next(&mut responses).await?, responses))
    }

    async fn follow(&self, mut identity: Identity, mut responses: Responses) -> Break {
        loop {
            // An agent that stays silent until the SVID has run out is no better than none.
            let life = until(identity.svid.expires_at, Timestamp::now());
            self.publish(Ok(identity));
            match timeout(life, next(&mut responses)).await {
                Ok(Ok(update)) => identity = update,
                Ok(Err(cause)) => return cause,
                Err(_) => return Break::Outage("the SVID expired without being renewed".to_owned()),
            }
        }
    }

    fn publish(&self, identity: Result<Identity, IdentityError>) {
        *self.identity.write() = identity;
        self.updates.send_replace(());
    }

    fn is_pending(&self) -> bool {
        self.check() == Err(IdentityError::Pending)
    }

    fn report_success(&self, identity: &Identity, attempts: u32, elapsed: Duration) {
        let socket = &self.socket;
        let trust_domain = identity.svid.trust_domain();
        if self.is_pending() {
            self.wait_seconds.observe(elapsed.as_secs_f64());
            tracing::info!(
                socket,
                attempts,
                elapsed = %rounded(elapsed),
                trustDomain = trust_domain,
                "obtained this workload's SVID from the SPIRE Workload API"
            );
        } else {
            tracing::info!(
                socket,
                trustDomain = trust_domain,
                "reconnected to the SPIRE Workload API"
            );
        }
    }

    fn report_failure(&self, cause: &Break, attempt: u32, elapsed: Duration) {
        if matches!(cause, Break::Incomplete(_) | Break::Unusable(_)) {
            self.restarts.inc();
        }
        let socket = &self.socket;
        let error = cause.to_string();
        if self.is_pending() {
            let is_late = elapsed >= self.warn_after;
            let elapsed = rounded(elapsed);
            let limit = rounded(self.warn_after);
            if is_late {
                tracing::warn!(socket, attempt, %elapsed, warnAfter = %limit, error, "{WAITING}");
            } else {
                tracing::info!(socket, attempt, %elapsed, warnAfter = %limit, error, "{WAITING}");
            }
            return;
        }
        tracing::warn!(
            socket,
            attempt,
            error,
            "no updates from the SPIRE Workload API; reconnecting"
        );
    }
}

impl IdentitySource for WorkloadApi {
    fn svid(&self) -> Result<Svid, IdentityError> {
        let svid = self.identity.read().as_ref().map_err(Clone::clone)?.svid.clone();
        if svid.expires_at <= Timestamp::now() {
            Err(IdentityError::Expired)
        } else {
            Ok(svid)
        }
    }

    /// Only the SVID's own trust domain has a bundle here.
    fn bundle(&self, trust_domain: &str) -> Result<Vec<CertificateDer<'static>>, IdentityError> {
        match &*self.identity.read() {
            Ok(identity) if identity.svid.trust_domain() == trust_domain => Ok(identity.authorities.clone()),
            Ok(_) => Err(IdentityError::Unavailable(format!(
                "no bundle for the trust domain {trust_domain}"
            ))),
            Err(error) => Err(error.clone()),
        }
    }

    fn updates(&self) -> watch::Receiver<()> {
        self.updates.subscribe()
    }
}

async fn next(responses: &mut Responses) -> Result<Identity, Break> {
    let context = responses
        .next()
        .await
        .ok_or_else(|| Break::Outage("the stream ended".to_owned()))??;
    let identity = choose(&context, Timestamp::now())?;
    if !identity.svid.has_dns_name {
        tracing::warn!("the SVID has no DNS name, so the API server will refuse it; register SERVICE.NAMESPACE.svc");
    }
    Ok(identity)
}

/// The first usable SVID with a DNS name, since the API server accepts no other, else the first.
fn choose(context: &X509Context, now: Timestamp) -> Result<Identity, Break> {
    let owned = |certificates: &[Certificate]| certificates.iter().map(|it| it.as_bytes().to_vec().into()).collect();
    let identity = |offered: &X509Svid| {
        let key = PrivateKeyDer::Pkcs8(offered.private_key().as_bytes().to_vec().into());
        let svid = Svid::new(owned(offered.cert_chain()), key).map_err(|error| Break::Unusable(error.to_string()))?;
        if svid.expires_at <= now {
            return Err(Break::Unusable(IdentityError::Expired.to_string()));
        }
        let bundle = context.bundle_set().get(offered.spiffe_id().trust_domain());
        let bundle = bundle.ok_or_else(|| Break::Incomplete("the SVID's trust domain has no bundle".to_owned()))?;
        Ok(Identity {
            svid,
            authorities: owned(bundle.authorities()),
        })
    };
    let rank = |outcome: &Result<Identity, Break>| outcome.as_ref().map_or(2, |it| u8::from(!it.svid.has_dns_name));
    let best = context.svids().iter().map(|offered| identity(offered)).min_by_key(rank);
    best.unwrap_or_else(|| Err(Break::Incomplete("the response has no SVID".to_owned())))
}

/// `chance`, from 0 to 1, keeps replicas from calling in step.
fn pause(failures: u32, chance: f64) -> Duration {
    BACKOFF.after(failures).mul_f64(1.0 + chance / 5.0)
}

fn rounded(duration: Duration) -> GoDuration {
    Duration::new(duration.as_secs(), duration.subsec_millis() * 1_000_000).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_to_thirty_seconds_plus_a_fifth_at_most() {
        assert_eq!(
            [1, 2, 3, 4, 5, 6, 99].map(|failures| pause(failures, 0.0).as_secs()),
            [1, 2, 4, 8, 16, 30, 30]
        );
        assert_eq!(pause(99, 1.0), Duration::from_secs(36));
    }

    #[test]
    fn a_socket_is_a_uri_or_a_path() {
        let endpoint =
            |socket| WorkloadApi::new(socket, Duration::ZERO, &Registry::new()).map(|it| it.endpoint.clone());
        assert_eq!(endpoint("unix:///a/b").unwrap(), Endpoint::Unix("/a/b".into()));
        assert_eq!(endpoint("a b#c").unwrap(), Endpoint::Unix("a b#c".into()));
        assert_eq!(
            endpoint("tcp://127.0.0.1:1").unwrap(),
            Endpoint::Tcp {
                host: [127, 0, 0, 1].into(),
                port: 1
            }
        );
        assert!(endpoint("http://127.0.0.1").is_err());
    }
}
