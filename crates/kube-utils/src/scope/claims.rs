//! Takes and renews an installation's claims, and follows those of others.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::api::{Patch, PatchParams};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{
    Rivals, Scope,
    decide::{DURATION_SECONDS, RENEWAL, Step, claim_of_cluster, claim_of_namespace, step},
};
use crate::{
    ApiError, Cache, Client, Key,
    cache::AnyCache,
    client::{Kind, decode, within},
    meta,
};

const REVIEW: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);
/// How long to leave a claim alone that the role does not allow.
const REFUSAL_PAUSE: Duration = Duration::from_mins(1);
/// What is left of a claim after a clean exit: enough for another replica to take the lead.
const FAREWELL_SECONDS: i32 = 15;
const FAREWELL_DEADLINE: Duration = Duration::from_secs(2);
const WRITES_AT_ONCE: usize = 8;

pub(crate) struct Claims {
    client: Client,
    scope: Scope,
    controller: String,
    us: String,
    /// The claims of namespaces, if the controller's kinds have any.
    namespaced: Option<Cache<Lease>>,
    changed: Arc<Notify>,
    known: Mutex<BTreeMap<Key, Known>>,
    took_over: AtomicBool,
}

/// A claim that this installation wants.
#[derive(Clone, Default)]
struct Known {
    lease: Option<Lease>,
    rival: Option<String>,
    refused_at: Option<Instant>,
    /// When a rival's claim was found deleted.
    vanished_at: Option<Instant>,
    is_settled: bool,
}

impl Claims {
    pub(crate) fn new(
        client: Client,
        scope: Scope,
        controller: &str,
        installation: &Key,
        namespaced: Option<Cache<Lease>>,
    ) -> Self {
        let changed = Arc::<Notify>::default();
        if let Some(cache) = &namespaced {
            let changed = Arc::clone(&changed);
            cache.listen(move |_| changed.notify_one());
        }
        Self {
            client,
            scope,
            controller: controller.to_owned(),
            us: installation.to_string(),
            namespaced,
            changed,
            known: Mutex::default(),
            took_over: false.into(),
        }
    }

    /// Whether the cluster has come from another installation since the last call.
    pub(crate) fn took_over(&self) -> bool {
        self.took_over.swap(false, Relaxed)
    }

    /// Completes once it is known what this installation serves.
    pub(crate) async fn settle(&self) {
        if let Some(cache) = &self.namespaced {
            cache.current().await;
        }
        // Another replica may have renewed it since.
        self.known.lock().values_mut().for_each(|known| known.lease = None);
        let mut complaint = None;
        while let Err(error) = self.review().await {
            if !error.is_conflict() && complaint.as_ref() != Some(&error) {
                tracing::error!("cannot learn whether another installation is at work: {error}");
            }
            let is_race = error.is_conflict() && complaint.is_none();
            complaint = Some(error);
            sleep(if is_race { Duration::ZERO } else { RETRY }).await;
        }
    }

    /// Keeps the claims, and completes when that of the whole cluster has come or gone.
    pub(crate) async fn keep(&self) {
        let has_cluster = || self.scope.0.borrow().rivals.all_served_by.is_none();
        let had_cluster = has_cluster();
        while has_cluster() == had_cluster {
            let _ = timeout(REVIEW, self.changed.notified()).await;
            if let Err(error) = self.review().await {
                tracing::debug!(error = error.to_string(), "cannot renew a claim");
                sleep(RETRY).await;
            }
        }
    }

    /// For a plan, which claims nothing. Returns the namespaces that it leaves out, and who serves them.
    pub(crate) fn foresee(&self) -> BTreeMap<String, String> {
        let served_by = self.narrower();
        self.scope.set_rivals(&Rivals {
            all_served_by: None,
            served_by: served_by.clone(),
        });
        served_by
    }

    /// Lets the claim of the cluster run out soon, for an installation that is to take this one's place.
    pub(crate) async fn leave(&self) {
        let key = claim_of_cluster(&self.controller);
        let held = self.known.lock().remove(&key).filter(|known| known.rival.is_none());
        if let Some(lease) = held.and_then(|known| known.lease) {
            // If this fails, it runs out a little later.
            let _ = within(FAREWELL_DEADLINE, self.write(&key, Some(&lease), FAREWELL_SECONDS)).await;
        }
    }

    async fn review(&self) -> Result<(), ApiError> {
        let listed = self.scope.namespaces();
        if listed.is_empty() {
            return self.review_cluster().await;
        }
        self.review_namespaces(&listed).await;
        Ok(())
    }

    async fn review_cluster(&self) -> Result<(), ApiError> {
        let key = claim_of_cluster(&self.controller);
        let mut rivals = Rivals {
            all_served_by: self.rival_for(&key),
            served_by: self.narrower(),
        };
        // First, since a renewal may hang.
        self.publish(&rivals);
        let outcome = self.pursue(key.clone()).await;
        rivals.all_served_by = self.rival_for(&key);
        self.publish(&rivals);
        outcome
    }

    /// One whose claim fails waits for the next review, and holds up no other.
    async fn review_namespaces(&self, listed: &[String]) {
        let key = |namespace: &str| claim_of_namespace(&self.controller, namespace);
        let keys: Vec<Key> = listed.iter().map(|namespace| key(namespace)).collect();
        let pursued = stream::iter(keys).map(|key| self.pursue(key));
        pursued.buffer_unordered(WRITES_AT_ONCE).count().await;
        let contested = |namespace: String| self.rival_for(&key(&namespace)).map(|rival| (namespace, rival));
        self.publish(&Rivals {
            all_served_by: None,
            served_by: listed.iter().cloned().filter_map(contested).collect(),
        });
        for namespace in listed {
            let is_settled = self.known.lock().get(&key(namespace)).is_some_and(|it| it.is_settled);
            self.scope.set_readable(namespace, "its claim".to_owned(), is_settled);
        }
    }

    /// The namespaces that an installation with a list has taken from this one, which has none.
    fn narrower(&self) -> BTreeMap<String, String> {
        let cache = self.namespaced.iter().filter(|_| self.scope.namespaces().is_empty());
        let taken = |claim: Arc<Lease>| match step(Some(&claim), &self.us, Timestamp::now()) {
            Step::YieldTo(rival) => Some((meta::namespace(&*claim).to_owned(), rival)),
            Step::Keep | Step::Take => None,
        };
        cache.flat_map(Cache::list).filter_map(taken).collect()
    }

    fn rival_for(&self, key: &Key) -> Option<String> {
        self.known.lock().get(key)?.rival.clone()
    }

    /// Says once what has changed.
    fn publish(&self, rivals: &Rivals) {
        let before = self.scope.set_rivals(rivals);
        let everything = |rivals: &Rivals| -> BTreeMap<String, String> {
            let all = rivals
                .all_served_by
                .iter()
                .map(|it| ("all namespaces".into(), it.clone()));
            let some = rivals.served_by.iter();
            all.chain(some.map(|(namespace, it)| (format!("namespace {namespace}"), it.clone())))
                .collect()
        };
        let (before, after) = (everything(&before), everything(rivals));
        for (what, owner) in after.iter().filter(|(what, owner)| before.get(*what) != Some(owner)) {
            tracing::warn!(
                owner,
                "another installation serves {what}; leaving the objects there to it"
            );
        }
        for what in before.keys().filter(|what| !after.contains_key(*what)) {
            tracing::info!("no other installation serves {what} any more; taking over");
        }
    }

    /// Takes or renews one claim, if that is due. After an error, what was known of its holder stands.
    async fn pursue(&self, key: Key) -> Result<(), ApiError> {
        let mut known = self.known.lock().get(&key).cloned().unwrap_or_default();
        if known.refused_at.is_some_and(|at| at.elapsed() < REFUSAL_PAUSE) {
            return Ok(());
        }
        // A renewal that is refused is first read again: the claim may have been deleted.
        let was_read = known.lease.is_some();
        let outcome = match self.advance(&key, &mut known).await {
            // Upstream's roles know nothing of claims, and a listed namespace need not exist.
            Err(error) if !was_read && (error.is_refusal() || error.is_not_found()) => {
                if known.refused_at.replace(Instant::now()).is_none() {
                    let error = error.to_string();
                    tracing::info!(lease = %key, error, "cannot claim; a second installation would not be kept out");
                }
                Ok(())
            }
            outcome => outcome,
        };
        known.is_settled |= outcome.is_ok();
        self.known.lock().insert(key, known);
        outcome
    }

    async fn advance(&self, key: &Key, known: &mut Known) -> Result<(), ApiError> {
        let is_of_cluster = *key == claim_of_cluster(&self.controller);
        let watched = self.namespaced.as_ref().and_then(|cache| cache.get(key));
        let lease = match (watched, known.lease.take()) {
            (Some(watched), _) => Some(Arc::unwrap_or_clone(watched)),
            (None, Some(ours)) if known.rival.is_none() && is_of_cluster => Some(ours),
            (None, _) => self.client.get(key).await?,
        };
        // Nobody watches that one, so its holder misses it only when it next renews it.
        if is_of_cluster && lease.is_none() && known.rival.is_some() {
            if known.vanished_at.get_or_insert_with(Instant::now).elapsed() < RENEWAL.unsigned_abs() + 2 * REVIEW {
                return Ok(());
            }
        } else {
            known.vanished_at = None;
        }
        let last_holder = lease.as_ref().and_then(|it| it.spec.as_ref()?.holder_identity.as_ref());
        let was_anothers = known.rival.is_some() || last_holder.is_some_and(|holder| *holder != self.us);
        (known.lease, known.rival) = match step(lease.as_ref(), &self.us, Timestamp::now()) {
            Step::Keep => (lease, None),
            Step::Take => {
                self.took_over.fetch_or(is_of_cluster && was_anothers, Relaxed);
                (Some(self.write(key, lease.as_ref(), DURATION_SECONDS).await?), None)
            }
            Step::YieldTo(rival) => (lease, Some(rival)),
        };
        Ok(())
    }

    /// Unlike a create, an apply can be allowed for one name. It conflicts with another installation's.
    async fn write(&self, key: &Key, stored: Option<&Lease>, seconds: i32) -> Result<Lease, ApiError> {
        let version = stored.and_then(|lease| lease.metadata.resource_version.as_ref());
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"name": key.name(), "resourceVersion": version},
            "spec": {"holderIdentity": self.us, "leaseDurationSeconds": seconds, "renewTime": MicroTime(Timestamp::now())},
        });
        let params = PatchParams {
            force: stored.is_some(),
            ..PatchParams::apply(&field_manager(&self.us))
        };
        let leases = Kind::of::<Lease>().collection(key.namespace());
        let request = leases.patch(key.name(), &params, &Patch::Apply(lease));
        decode(&self.client.call(request.map_err(ApiError::malformed)?).await?)
    }
}

/// A field manager's name has at most 128 characters.
fn field_manager(installation: &str) -> String {
    installation.chars().take(128).collect()
}
