//! The reconciler of SandboxClaims, which gives each one Sandbox until it expires.

mod apply;
mod build;
mod customize;
mod decide;
mod extras;
mod files;
mod lifetime;
mod observe;
mod record;
mod resources;
#[cfg(test)]
mod simulation;
mod status;
mod validate;

use std::{path::PathBuf, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube_utils::{
    Cache, Failure, Key, Loop, Memory, Next, ObjectReconciler, Pass, Runtime, Trigger, meta::is_deleting,
    status::is_paused,
};
use parking_lot::RwLock;

pub use self::decide::check_claim;
pub(crate) use self::observe::read_domains;
use self::{
    apply::{Applied, Applier, Binding, contention},
    decide::decide,
    files::Files,
    lifetime::expiry,
    observe::{Caches, Source},
    record::Former,
    status::Unserved,
};
use crate::{
    EventSink, Options, SandboxClaim,
    api::reasons,
    member::inventory::{Inventory, changes_offer},
    metrics::ClaimMetrics,
    policy::Policies,
    sandboxes,
    wake::{self, owner_and_namesake, timer},
};

pub(crate) const LOOP: &str = "claims";
const MANAGER: &str = "sandboxclaim-controller";
/// How many writes in a row may lose a race before the claim says so.
const ROUNDS: usize = 5;
const DOMAINS_POLL: Duration = Duration::from_secs(2);

type Domains = Arc<RwLock<Vec<String>>>;

struct ClaimReconciler {
    applier: Applier,
    options: Arc<Options>,
    allowed_domains: Domains,
}

impl ObjectReconciler for ClaimReconciler {
    type Object = SandboxClaim;

    async fn reconcile(&self, pass: &mut Pass<SandboxClaim>) -> Result<Next, Failure> {
        // The status leaves beside the Pod's patch, so the binding writes it.
        pass.leave_status();
        let claim = Arc::clone(pass.object());
        if !claim.is_ready() && expiry(&claim).is_none_or(|time| pass.now() < time) {
            pass.make_urgent();
        }
        let outcome = match expiry(&claim) {
            Some(time) if time <= pass.now() => self.expire(pass).await,
            _ if pass.is_paused() => self.show(pass).await,
            _ => self.serve(pass).await,
        };
        if !pass.is_paused() {
            self.applier.remove_old_policy(pass).await;
        }
        // For the cluster, the loop itself sends these.
        if let (EventSink::Custom(_), Err(failure)) = (&self.options.claims.events, &outcome)
            && let Some(reason) = failure
                .reason()
                .filter(|reason| !failure.is_waiting() && *reason != claim.reason())
        {
            self.applier.announce(&claim, "Warning", reason, failure.message());
        }
        outcome
    }

    async fn while_paused(&self, pass: &mut Pass<SandboxClaim>) -> Result<Next, Failure> {
        self.reconcile(pass).await
    }

    async fn begin_term(&self) {
        self.applier.caches.inventory.forget_waiters();
    }
}

impl ClaimReconciler {
    async fn serve(&self, pass: &mut Pass<SandboxClaim>) -> Result<Next, Failure> {
        let mut binding = self.applier.begin(pass);
        let unserved = match self.bind(&mut binding).await {
            Ok(Some(deadline)) => {
                return Ok(timer([Some(deadline), expiry(binding.claim())], self.options.clock.now()).into());
            }
            // It is retried at once, and is not worth a message.
            Err(Unserved::Failed(failure)) if failure.is_lost_race() => return Err(failure),
            outcome => outcome.err(),
        };
        // Also for a claim that is refused, since that may take a file away.
        let (notice_at, unserved) = match binding.deliver_files().await {
            Ok(notice_at) => (notice_at, unserved),
            Err(Unserved::Failed(failure)) if failure.is_lost_race() => return Err(failure),
            Err(undelivered) => (None, unserved.or(Some(undelivered))),
        };
        let reported = binding.report(unserved.as_ref()).await;
        let failure = reported.err().or(unserved.and_then(|unserved| unserved.failure()));
        wake::within(
            timer([notice_at, expiry(binding.claim())], self.options.clock.now()),
            failure,
        )
    }

    /// Finds or gets the claim's Sandbox, or says until when to wait for one.
    async fn bind(&self, binding: &mut Binding<'_>) -> Result<Option<Timestamp>, Unserved> {
        let mut source = Source::Cache;
        for _ in 0..ROUNDS {
            let observed = binding.observe(source).await?;
            let decision = decide(&observed, &self.allowed_domains.read());
            match binding.apply(&observed, decision).await {
                Ok(Applied::Bound) => return binding.confirm_confinement().await.map(|()| None),
                Ok(Applied::Waiting(deadline)) => return Ok(Some(deadline)),
                Ok(Applied::Outdated) => {}
                // Clients take a refusal as final, so a lagging cache must not be its cause.
                Err(Unserved::Refused(error)) if source == Source::Cache && !status::shows(binding.claim(), &error) => {
                    source = Source::Server;
                }
                Err(unserved) => return Err(unserved),
            }
        }
        Err(contention().into())
    }

    async fn expire(&self, pass: &mut Pass<SandboxClaim>) -> Result<Next, Failure> {
        let mut binding = self.applier.begin(pass);
        let observed = binding.observe_and_take_back().await?;
        let held_until = binding.expire(&observed).await?;
        Ok(timer([held_until], self.options.clock.now()).into())
    }

    /// A paused claim still follows its Sandbox, whose end may start the clock of its expiry.
    async fn show(&self, pass: &mut Pass<SandboxClaim>) -> Result<Next, Failure> {
        let mut binding = self.applier.begin(pass);
        let failure = match binding.observe_and_take_back().await {
            Ok(_) => binding.report_paused().await.err(),
            Err(failure) => Some(failure),
        };
        wake::within(timer([expiry(binding.claim())], self.options.clock.now()), failure)
    }
}

pub(crate) fn install(
    runtime: &mut Runtime,
    inventory: &Arc<Inventory>,
    policies: &Arc<Policies>,
) -> prometheus::Result<()> {
    let options = &inventory.options;
    let claims = runtime.cache::<SandboxClaim>(options.limited_watch());
    let events = runtime.events(MANAGER);
    let mut wakes = wakes(&claims, inventory, policies);
    let files = options.claims.files.then(|| Files::new(runtime, &claims, inventory));
    if let Some(files) = &files {
        wakes = files.waking(wakes, policies);
    }
    if matches!(options.claims.events, EventSink::Cluster) {
        wakes = wakes.events(events.clone());
    }
    drop(inventory.claim_loop.set(wakes.trigger()));
    inventory.listen(&claims, |inventory, change| {
        let is_out = |claim: &Arc<SandboxClaim>| is_deleting(&**claim) || is_paused(&**claim);
        let has_left = change.departed().is_some() || change.after().is_some_and(is_out);
        if let Some(claim) = change
            .before()
            .filter(|claim| has_left && claim.sandbox_name().is_none())
        {
            inventory.forget_waiter(&claim.pool_key(), change.key());
        }
    });
    let allowed_domains = Arc::new(RwLock::new(validate::parse_domains(
        &options.claims.allowed_label_domains.join(","),
    )));
    if let Some(file) = options.claims.allowed_label_domains_file.clone() {
        runtime.spawn(follow_domains(
            file,
            Arc::clone(&allowed_domains),
            claims.clone(),
            wakes.trigger(),
        ));
    }

    let passes = runtime.passes(&claims, MANAGER).with_clock(options.clock.clone());
    let applier = Applier {
        policies: Arc::clone(policies),
        pods: runtime.children(&inventory.sandboxes, sandboxes::MANAGER).urgent(),
        metrics: ClaimMetrics::new(runtime.registry(), inventory)?,
        memory: Memory::default().follow(&claims),
        caches: Caches {
            claims,
            inventory: Arc::clone(inventory),
            client: runtime.client().clone(),
        },
        files,
        events,
    };
    let reconciler = ClaimReconciler {
        applier,
        options: Arc::clone(options),
        allowed_domains,
    };
    runtime.reconcile(
        options.share(runtime, wakes, options.claims.workers),
        passes.by(reconciler),
    );
    Ok(())
}

fn wakes(claims: &Cache<SandboxClaim>, inventory: &Inventory, policies: &Policies) -> Loop {
    let by_pool = claims.index(|claim| Vec::from_iter(depends_on_pool(claim).then(|| claim.pool_key().to_string())));
    let of_pool = move |pool: &Key| by_pool.keys(&pool.to_string());
    let of_any_pool = of_pool.clone();
    let pools_of = inventory.pool_finder();
    let by_former = claims.index(|claim| {
        Vec::from_iter(Former::of(claim).map(|former| Key::of(claim).sibling(&former.name).to_string()))
    });
    let wakes = Loop::new(LOOP)
        .of(claims)
        .on(&inventory.sandboxes, owner_and_namesake(claims))
        .on(&inventory.sandboxes, move |change| {
            by_former.keys(&change.key().to_string())
        })
        .on(&inventory.pools, move |change| {
            if changes_offer(change) {
                of_pool(change.key())
            } else {
                Vec::new()
            }
        });
    policies.waking(
        wakes,
        |_| true,
        move |template| pools_of(template).iter().flat_map(&of_any_pool).collect(),
    )
}

/// Whether a change to its pool or template may help a claim.
fn depends_on_pool(claim: &SandboxClaim) -> bool {
    claim.sandbox_name().is_none()
        || matches!(
            claim.reason(),
            reasons::INVALID_METADATA
                | reasons::TEMPLATE_NOT_FOUND
                | reasons::WARM_POOL_NOT_FOUND
                | reasons::INVALID_CONFIGURATION
        )
}

async fn follow_domains(file: PathBuf, domains: Domains, claims: Cache<SandboxClaim>, trigger: Trigger) {
    let mut was_readable = true;
    loop {
        let read = read_domains(&file).await;
        match &read {
            Ok(new) if *new != *domains.read() => {
                domains.write().clone_from(new);
                let affected = claims
                    .each()
                    .filter(|claim| claim.spec.additional_pod_metadata.is_some());
                affected.for_each(|claim| trigger.wake(Key::of(&*claim)));
            }
            Err(error) if was_readable => {
                tracing::warn!(file = %file.display(), %error, "keeping the allowed label domains");
            }
            _ => {}
        }
        was_readable = read.is_ok();
        tokio::time::sleep(DOMAINS_POLL).await;
    }
}
