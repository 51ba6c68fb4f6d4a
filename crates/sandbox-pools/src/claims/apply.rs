//! A claim's writes. Their order is what keeps one Sandbox to one claim, and a warm claim to two round
//! trips, so most are sent directly.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube_utils::{
    ApiError, Backoff, Events, Failure, Key, Memory, Pass, Write,
    children::Children,
    meta::{self, created_at, is_deleting},
    time::later,
};
use serde_json::json;

use super::{
    build::{self, Stamps},
    customize::member_metadata,
    decide::Decision,
    observe::{Attempt, Caches, Observed, Source},
    record::Former,
    status::{self, EXPIRED_MESSAGE, Unserved},
};
use crate::{
    ClaimError, EventSink, Sandbox, SandboxClaim, Span,
    api::{ClaimShutdownPolicy, PodMetadata, keys, metadata::annotation, reasons},
    member::inventory::{Offer, Reservation, Waiter},
    metrics::ClaimMetrics,
    policy::{Policies, policy_key, unconfined},
    sandboxes::{build_pod, name_taken, unkept},
    wake::MISSING_RECHECK,
};

const CONTENTION: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
const CREATE_PENDING: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(5));
/// For this long a restored claim that has expired stays, so that its Sandbox, if that follows, goes with it.
const RESTORE_PATIENCE: Duration = Duration::from_mins(10);

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(super) struct Remembered {
    first_seen: Option<Timestamp>,
    /// The pool that it last asked for a member.
    asked: Option<Key>,
    attempt: Option<Attempt>,
    /// Whether the attempt is known to have succeeded, and that has been announced.
    has_acquired: bool,
    /// Whether the last attempt was refused outright.
    was_refused: bool,
    has_been_ready: bool,
    has_reported_loss: bool,
}

/// What the passes over all claims share.
pub(super) struct Applier {
    pub(super) caches: Caches,
    pub(super) policies: Arc<Policies>,
    pub(super) pods: Children<Sandbox>,
    pub(super) events: Events,
    pub(super) metrics: ClaimMetrics,
    pub(super) memory: Memory<Remembered>,
}

/// One pass over one claim.
pub(super) struct Binding<'a> {
    applier: &'a Applier,
    pass: &'a mut Pass<SandboxClaim>,
    first_seen: Timestamp,
    span: Box<dyn Span>,
    sandbox: Option<Arc<Sandbox>>,
    /// Every member that was tried, so that a lagging cache does not offer it again.
    reservations: Vec<Reservation<'a>>,
}

/// How applying a decision ended.
pub(super) enum Applied {
    Bound,
    /// A member may have an address by this time.
    Waiting(Timestamp),
    /// The world was not as it had been observed.
    Outdated,
}

impl Applier {
    pub(super) fn begin<'a>(&'a self, pass: &'a mut Pass<SandboxClaim>) -> Binding<'a> {
        let inventory = &self.caches.inventory;
        let claim = &**pass.object();
        // The annotation leaves beside the transfer, so it proves nothing until a status has followed.
        let was_ready = annotation(claim, keys::FIRST_READY_AT).is_some()
            && (claim.condition(reasons::READY).is_some() || Former::of(claim).is_some());
        let mut first_seen = pass.now();
        let mut asked = None;
        self.memory.edit(&self.caches.claims, claim, |remembered| {
            remembered.has_been_ready |= claim.is_ready() || (remembered.first_seen.is_none() && was_ready);
            first_seen = *remembered.first_seen.get_or_insert(first_seen);
            asked = remembered.asked.replace(claim.pool_key());
        });
        if let Some(pool) = asked {
            inventory.stop_waiting(
                &pool,
                &Waiter {
                    since: first_seen,
                    claim: Key::of(claim),
                },
            );
        }
        Binding {
            applier: self,
            span: inventory.options.tracer.start("ReconcileSandboxClaim", &claim.metadata),
            pass,
            first_seen,
            sandbox: None,
            reservations: Vec::new(),
        }
    }

    pub(super) fn announce(&self, claim: &SandboxClaim, type_: &str, reason: &'static str, message: &str) {
        match &self.caches.inventory.options.claims.events {
            EventSink::Cluster if type_ == "Warning" => self.events.warning(claim, reason, message),
            EventSink::Cluster => self.events.normal(claim, reason, message),
            EventSink::Custom(handler) => handler(claim, type_, reason, message),
            EventSink::Off => {}
        }
    }

    /// Older releases of agent-sandbox kept a NetworkPolicy for each claim.
    pub(super) async fn remove_old_policy(&self, pass: &Pass<SandboxClaim>) {
        let claim = &**pass.object();
        let policy = policy_key(&Key::of(claim));
        let policies = &self.policies.caches.policies;
        if let Err(error) = pass.children().remove(claim, policies, policy.name()).await {
            tracing::warn!(error = error.to_string(), "cannot delete the claim's old NetworkPolicy");
        }
    }

    /// Takes the pool's marks off the Pod no later than its user hears of it, since the router
    /// refuses it and the autoscaler may evict it until then. The Sandbox's own pass is the retry.
    async fn relabel_pod(&self, sandbox: Option<&Sandbox>) {
        let inventory = &self.caches.inventory;
        let Some(sandbox) = sandbox else { return };
        let Some(pod) = inventory.pod_of(sandbox) else { return };
        let desired = build_pod(sandbox, Some(&pod), inventory.options.profile);
        if let Err(error) = self.pods.keep_found(sandbox, Some(pod), &desired).await {
            tracing::debug!(error = error.to_string(), "cannot relabel the Pod");
        }
    }
}

impl Binding<'_> {
    /// The claim as of the latest write.
    pub(super) fn claim(&self) -> &SandboxClaim {
        self.pass.object()
    }

    pub(super) async fn observe(&mut self, source: Source) -> Result<Observed, ApiError> {
        let attempt = self.remembered().attempt;
        let observed = self.applier.caches.observe(self.pass.object(), attempt, source).await?;
        self.sandbox = observed.found().cloned();
        Ok(observed)
    }

    /// For a claim that is not served. Its Sandbox has to go with it all the same.
    pub(super) async fn observe_and_take_back(&mut self) -> Result<Observed, ApiError> {
        let observed = self.observe(Source::Cache).await?;
        let Some(sandbox) = observed.returned() else {
            return Ok(observed);
        };
        self.take_back(sandbox).await?;
        self.observe(Source::Cache).await
    }

    pub(super) async fn apply(
        &mut self,
        observed: &Observed,
        decision: Result<Decision, ClaimError>,
    ) -> Result<Applied, Unserved> {
        self.settle_past(observed).await?;
        let name = meta::name(&*observed.claim);
        match decision? {
            Decision::Keep { sandbox, patch } => {
                // The answer to our write was lost.
                if observed.attempted_name() == Some(meta::name(&*sandbox)) && !self.remembered().has_acquired {
                    self.acquired(Arc::clone(&sandbox));
                }
                if let Some(patch) = patch {
                    self.sandbox = Some(Arc::new(self.pass.writer().send(Write::patch(&*sandbox, patch)).await?));
                }
                Ok(Applied::Bound)
            }
            Decision::TakeBack(sandbox) => {
                self.take_back(&sandbox).await?;
                Ok(Applied::Bound)
            }
            Decision::Bereft(message) => Err(Failure::stalled(reasons::SANDBOX_MISSING, message).into()),
            Decision::Resume { member, metadata } => {
                let key = Key::of(&*member);
                if self.reservations.iter().all(|reservation| reservation.member != key) {
                    let reservation = self.applier.caches.inventory.reserve(&self.claim().pool_key(), &key);
                    self.reservations.push(reservation.ok_or_else(contention)?);
                }
                self.transfer(&member, metadata).await
            }
            Decision::Choose { metadata } => self.choose(observed, metadata).await,
            Decision::StartCold => self.start_cold(observed).await,
            Decision::WaitForSandbox => {
                let message = "its Sandbox is paused, so additionalPodMetadata cannot be applied";
                Err(Failure::waiting(reasons::SANDBOX_NOT_READY, message, MISSING_RECHECK).into())
            }
            Decision::Blocked => {
                Err(name_taken(format!("Sandbox {name:?} exists, and is not controlled by this claim")).into())
            }
        }
    }

    /// Becomes the controller of the Sandbox that it had before a restore.
    async fn take_back(&mut self, sandbox: &Sandbox) -> Result<(), ApiError> {
        let claim = self.claim();
        self.applier.caches.claims.confirm(claim).await?;
        let patch = Write::patch(sandbox, build::reunion(claim, sandbox));
        let sandbox = self.pass.writer().send(patch).await?;
        let message = format!("Took back Sandbox {}", meta::name(&sandbox));
        self.applier.announce(claim, "Normal", "SandboxRestored", &message);
        self.sandbox = Some(Arc::new(sandbox));
        Ok(())
    }

    /// The Sandbox's status may not show yet that its NetworkPolicy is missing.
    pub(super) async fn confirm_confinement(&self) -> Result<(), Unserved> {
        if let Some(sandbox) = self.sandbox.as_deref().filter(|sandbox| sandbox.is_ready()) {
            self.applier.policies.admit(sandbox, false).await.map_err(unconfined)?;
        }
        Ok(())
    }

    /// Deletes the Sandboxes that it has too many, and says once that the user's is gone.
    async fn settle_past(&mut self, observed: &Observed) -> Result<(), ApiError> {
        let claim = &*observed.claim;
        let remembered = self.remembered();
        let is_lost = self.sandbox.is_none()
            && observed.former().is_none()
            && (claim.sandbox_name().is_some() || remembered.has_acquired);
        // A claim that is deleted loses its Sandbox too, and the cache may show that first.
        if is_lost || observed.extras().next().is_some() {
            self.applier.caches.claims.confirm(claim).await?;
        }
        for extra in observed.extras() {
            self.pass.writer().send(Write::delete(&**extra).owned_by(claim)).await?;
        }
        let is_news = is_lost && claim.reason() != reasons::CLAIM_EXPIRED && !remembered.has_reported_loss;
        let Some(name) = claim.sandbox_name().filter(|_| is_news) else {
            return Ok(());
        };
        // An Event may be dropped or turned off, which is not enough for a loss of data.
        if observed.may_have_volumes() {
            self.pass
                .patch(json!({"metadata": {"annotations": {keys::LOST_SANDBOX: name}}}))
                .await?;
        }
        self.remember(|remembered| remembered.has_reported_loss = true);
        let message = format!("Sandbox {name} is gone; the claim gets a new one");
        self.applier.announce(claim, "Warning", "SandboxLost", &message);
        Ok(())
    }

    /// A claim takes nothing from a template whose Pods are not confined.
    async fn admit_template(&self, observed: &Observed) -> Result<(), Failure> {
        if let Some(template) = &observed.template {
            let admitted = self.applier.policies.admit_template(&template.source).await;
            admitted.map_err(unconfined)?;
        }
        Ok(())
    }

    /// Takes the best member that is confined and whose volumes are sound, waits for one, or starts cold.
    async fn choose(&mut self, observed: &Observed, metadata: Option<PodMetadata>) -> Result<Applied, Unserved> {
        self.admit_template(observed).await?;
        let Applier { caches, policies, .. } = self.applier;
        let claim = &*observed.claim;
        // The creation time is cut to whole seconds, so it only bounds the claim's age.
        let born = self.first_seen.min(later(created_at(claim), Duration::from_secs(1)));
        let deadline = later(born, caches.inventory.options.claims.candidate_grace);
        let mut waiter = (self.pass.now() < deadline).then(|| Waiter {
            since: self.first_seen,
            claim: Key::of(claim),
        });
        loop {
            match caches.inventory.offer(&claim.pool_key(), waiter.clone()) {
                Offer::Member(member, reservation) => {
                    self.reservations.push(reservation);
                    if policies.admit(&member, false).await.is_ok() && caches.has_sound_volumes(&member).await? {
                        return self.transfer(&member, metadata).await;
                    }
                    // It goes back into the queue after this pass, and would wake a waiter at once.
                    waiter = None;
                }
                Offer::Soon if waiter.is_some() => return Ok(Applied::Waiting(deadline)),
                Offer::Soon | Offer::Nothing => return self.start_cold(observed).await,
            }
        }
    }

    /// Sends the transfer and the claim's annotations together.
    async fn transfer(&mut self, member: &Sandbox, metadata: Option<PodMetadata>) -> Result<Applied, Unserved> {
        let metadata = metadata.map_or_else(|| member_metadata(self.claim(), member), Ok)?;
        let was_open = self.attempt(Attempt::on(member));
        let patch = build::transfer(self.claim(), member, &metadata, self.trace().as_deref());
        // After a refusal they wait, or writing and correcting them would wake the claim for ever.
        let ahead = Some(member).filter(|_| !self.remembered().was_refused);
        let writer = self.pass.writer().clone();
        let (transferred, annotated) = tokio::join!(
            writer.send(Write::patch(member, patch)),
            self.annotate(ahead, ahead.is_some_and(Sandbox::is_ready))
        );
        match transferred {
            Ok(sandbox) => {
                self.acquired(Arc::new(sandbox));
                annotated?;
                Ok(Applied::Bound)
            }
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(Applied::Outdated),
            Err(error) => {
                self.abandon(&error, was_open);
                Err(error.into())
            }
        }
    }

    async fn start_cold(&mut self, observed: &Observed) -> Result<Applied, Unserved> {
        let desired = build::cold_sandbox(self.claim(), observed.required_template()?)?;
        let desired = desired.annotation(keys::TRACE_CONTEXT, self.trace().as_deref());
        self.admit_template(observed).await?;
        let was_open = self.attempt(Attempt::Create);
        let error = match self.pass.children().keep_found(self.claim(), None, &desired).await {
            Ok(kept) => {
                self.acquired(kept.object);
                return Ok(Applied::Bound);
            }
            Err(error) => error,
        };
        match error.api_error() {
            Some(cause) if cause.is_conflict() && !was_open => return Ok(Applied::Outdated),
            Some(cause) if cause.is_conflict() => {
                let pending = Failure::waiting(
                    reasons::SANDBOX_CREATE_PENDING,
                    "the Sandbox cannot be read back yet",
                    Duration::ZERO,
                );
                return Err(pending.backing_off(CREATE_PENDING).into());
            }
            // An earlier one that got no answer was no more valid.
            Some(cause) => self.abandon(cause, was_open && !cause.is_invalid()),
            None => {}
        }
        Err(unkept(error).into())
    }

    /// Notes a write before it leaves, and returns whether the same one was outstanding.
    fn attempt(&self, attempt: Attempt) -> bool {
        let was_open = self.remembered().attempt.as_ref() == Some(&attempt);
        self.remember(|remembered| {
            remembered.attempt = Some(attempt);
            remembered.has_acquired = false;
        });
        was_open
    }

    fn abandon(&self, error: &ApiError, was_open: bool) {
        if !was_open && !error.may_have_landed() {
            self.remember(|remembered| {
                remembered.attempt = None;
                remembered.was_refused = true;
            });
        }
    }

    fn acquired(&mut self, sandbox: Arc<Sandbox>) {
        let is_cold = self.remembered().attempt == Some(Attempt::Create);
        let reason = if is_cold {
            "SandboxProvisioned"
        } else {
            "SandboxAdopted"
        };
        let verb = if is_cold { "Created" } else { "Adopted warm" };
        self.remember(|remembered| remembered.has_acquired = true);
        self.span.event(reason);
        self.applier.metrics.served(self.claim(), &sandbox);
        let message = format!("{verb} Sandbox {}", meta::name(&*sandbox));
        self.applier.announce(self.claim(), "Normal", reason, &message);
        self.sandbox = Some(sandbox);
    }

    /// Says that the claim has expired, and then deletes it or its Sandbox, or says until when that waits.
    pub(super) async fn expire(&mut self, observed: &Observed) -> Result<Option<Timestamp>, Failure> {
        let lifecycle = observed.claim.spec.lifecycle.as_ref();
        let policy = lifecycle.map(|lifecycle| lifecycle.shutdown_policy).unwrap_or_default();
        let mut unserved = Unserved::Expired;
        if let Some(foreign) = observed
            .foreign()
            .filter(|_| policy == ClaimShutdownPolicy::Retain && self.sandbox.is_none())
        {
            let error = ClaimError::SandboxNotOwned(meta::name(&**foreign).to_owned());
            self.pass
                .writer()
                .problem::<SandboxClaim>(&Key::of(self.claim()), error.to_failure().message());
            unserved = error.into();
        }
        // A pause does not hold it back, so this generation is in effect.
        self.pass.status.observed_generation = observed.claim.metadata.generation;
        self.publish(Some(&unserved)).await?;
        let claim = self.claim();
        if observed.claim.reason() != reasons::CLAIM_EXPIRED {
            self.applier
                .announce(claim, "Normal", reasons::CLAIM_EXPIRED, EXPIRED_MESSAGE);
        }
        let held_until = observed.former().map(|_| later(created_at(claim), RESTORE_PATIENCE));
        if let Some(time) = held_until.filter(|time| self.pass.now() < *time) {
            return Ok(Some(time));
        }
        match policy {
            ClaimShutdownPolicy::Delete => drop(self.pass.writer().send(Write::delete(claim)).await?),
            ClaimShutdownPolicy::DeleteForeground => {
                drop(self.pass.writer().send(Write::delete(claim).in_foreground()).await?);
            }
            ClaimShutdownPolicy::Retain => {
                for sandbox in observed.owned().filter(|sandbox| !is_deleting(&***sandbox)) {
                    let write = Write::delete(&**sandbox).owned_by(claim).any_version();
                    self.pass.children().delete(claim, write).await?;
                }
            }
        }
        Ok(None)
    }

    /// Stores the annotations, and then the status.
    pub(super) async fn report(&mut self, unserved: Option<&Unserved>) -> Result<(), Failure> {
        let applier = self.applier;
        let sandbox = self.sandbox.clone();
        let is_ready = unserved.is_none() && sandbox.as_ref().is_some_and(|sandbox| sandbox.is_ready());
        let remembered = self.remembered();
        // While a write may yet land, the annotation is how a successor would know of it.
        let is_unsure = sandbox.is_none()
            && matches!(unserved, Some(Unserved::Failed(_)))
            && (remembered.attempt.is_some() || !remembered.was_refused);
        if !is_unsure && let Err(error) = self.annotate(sandbox.as_deref(), is_ready).await {
            let failure = Failure::from(error);
            if !failure.is_waiting() {
                self.publish(unserved.or(Some(&failure.clone().into()))).await?;
            }
            return Err(failure);
        }

        let is_new = |sandbox: &Sandbox| self.claim().sandbox_name() != Some(meta::name(sandbox));
        let handed_over = sandbox
            .as_deref()
            .filter(|sandbox| is_new(sandbox) && !self.pass.writer().is_dry_run());
        let ((), published) = tokio::join!(applier.relabel_pod(handed_over), self.publish(unserved));
        published?;
        let Some(sandbox) = sandbox else { return Ok(()) };
        if is_ready && !remembered.has_been_ready {
            applier
                .metrics
                .first_ready(self.claim(), &sandbox, self.first_seen, self.pass.now());
        }
        self.remember(|remembered| {
            remembered.attempt = None;
            remembered.was_refused = false;
            remembered.has_reported_loss = false;
            remembered.has_been_ready |= is_ready;
        });
        Ok(())
    }

    /// Shows what a paused claim has. One that has lost its Sandbox keeps the name, so that it can say so later.
    pub(super) async fn report_paused(&mut self) -> Result<(), Failure> {
        let missing = Failure::waiting(reasons::SANDBOX_MISSING, "Sandbox does not exist", MISSING_RECHECK);
        let unserved = self.sandbox.is_none().then_some(Unserved::Failed(missing));
        self.publish(unserved.as_ref()).await
    }

    async fn publish(&mut self, unserved: Option<&Unserved>) -> Result<(), Failure> {
        let claim = Arc::clone(self.pass.object());
        let state = status::describe(&mut self.pass.status, &claim, self.sandbox.as_deref(), unserved);
        self.pass.report(state);
        let written = self.pass.write_status().await;
        written.map_err(|error| Failure::from(error).during("update status"))
    }

    async fn annotate(&mut self, sandbox: Option<&Sandbox>, is_ready: bool) -> Result<(), ApiError> {
        let trace = self.trace();
        let stamps = Stamps {
            enabled: self.applier.caches.inventory.options.claims.annotate,
            first_seen: self.first_seen,
            is_ready,
            has_been_ready: self.remembered().has_been_ready,
            trace: trace.as_deref(),
            now: self.pass.now(),
        };
        match build::claim_repair(self.claim(), sandbox, &stamps) {
            Some(patch) => self.pass.patch(patch).await,
            None => Ok(()),
        }
    }

    fn trace(&self) -> Option<String> {
        let stamped = annotation(self.claim(), keys::TRACE_CONTEXT);
        stamped.map(str::to_owned).or_else(|| self.span.context())
    }

    fn remembered(&self) -> Remembered {
        self.applier.memory.get(self.claim())
    }

    fn remember(&self, edit: impl FnOnce(&mut Remembered)) {
        self.applier
            .memory
            .edit(&self.applier.caches.claims, self.claim(), edit);
    }
}

pub(super) fn contention() -> Failure {
    let message = "others keep changing the Sandboxes that this claim tries";
    Failure::waiting(reasons::ADOPTION_CONFLICT, message, Duration::ZERO).backing_off(CONTENTION)
}
