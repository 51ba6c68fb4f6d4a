//! The reconciler of SandboxWarmPools, which keeps each full of members that can be handed out.

mod apply;
mod build;
mod decide;
mod index;
mod observe;
mod refill;
mod roll;
#[cfg(test)]
mod simulation;
mod sizing;
mod status;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube_utils::{
    Events, Failure, Key, Loop, Memory, Next, ObjectReconciler, Pass, Runtime,
    status::{State, is_paused},
};

#[cfg(test)]
pub(crate) use self::build::member as build_member;
use self::{
    apply::Applier,
    decide::{Decision, decide},
    index::Terms,
    observe::{Caches, Observed, Remembered, SizedBy, scaled_pool},
};
use crate::{
    SandboxWarmPool,
    api::reasons::{self, TEMPLATE_NOT_FOUND},
    member::inventory::{Inventory, RESERVATION_RECHECK},
    metrics::PoolMetrics,
    policy::Policies,
    wake::{self, MISSING_RECHECK, timer},
};

pub(crate) const LOOP: &str = "pools";
const MANAGER: &str = "sandboxwarmpool-controller";
const STATUS_INTERVAL: Duration = Duration::from_millis(250);

struct PoolReconciler {
    caches: Caches,
    applier: Applier,
    events: Events,
    memory: Memory<Remembered>,
}

impl ObjectReconciler for PoolReconciler {
    type Object = SandboxWarmPool;

    async fn reconcile(&self, pass: &mut Pass<SandboxWarmPool>) -> Result<Next, Failure> {
        // Members change all the time, so `publish` writes the status at its own pace.
        pass.leave_status();
        let pool = Arc::clone(pass.object());
        let inventory = &self.caches.inventory;
        let mut remembered = self.memory.get(&*pool);
        let outcome = if inventory.options.pools.status_only {
            let counts = self.caches.count_labelled(&pool);
            status::describe(&mut pass.status, &pool, counts);
            pass.report(status::by_counts(pool.replicas(), counts));
            publish(pass, &mut remembered).await.map(Next::from)
        } else {
            self.keep_members(pass, &mut remembered).await
        };
        self.memory.edit(&inventory.pools, &pool, |stored| *stored = remembered);
        outcome
    }

    /// The decision then has only revocations.
    async fn while_paused(&self, pass: &mut Pass<SandboxWarmPool>) -> Result<Next, Failure> {
        self.reconcile(pass).await
    }
}

impl PoolReconciler {
    async fn keep_members(
        &self,
        pass: &mut Pass<SandboxWarmPool>,
        remembered: &mut Remembered,
    ) -> Result<Next, Failure> {
        if let Some(left) = remembered
            .rests_until
            .and_then(|end| end.checked_duration_since(Instant::now()))
        {
            return Ok(Next::After(left));
        }
        let options = &self.caches.inventory.options;
        let now = pass.now();
        let observed = self.caches.observe(pass.object(), remembered, now);
        let decision = decide(&observed, remembered, &options.pools, now);
        self.announce(&observed, &decision, remembered);
        let applied = self.applier.apply(&observed, &decision, remembered, now).await;
        let applied = applied.and(decision.refusal.clone().map_or(Ok(()), Err));

        let after = self.caches.observe_unsettled(&observed.pool);
        status::describe(&mut pass.status, &after.pool, after.counts());
        pass.status.sextet = status::extras(&observed, remembered.roll.as_ref());
        pass.report(match &applied {
            Err(failure) if !failure.is_lost_race() => failure.into(),
            _ if after.template.is_none() => {
                State::reconciling(TEMPLATE_NOT_FOUND, self.caches.missing_template(&after.pool))
            }
            _ => {
                let trouble = status::trouble(&after, |member| self.caches.inventory.pod_of(member));
                match &remembered.roll {
                    Some(roll) => status::rolling(&observed, roll, &decision, trouble),
                    None => status::state(&observed, after.counts(), trouble),
                }
            }
        });
        let published = publish(pass, remembered).await;
        let wakes = [
            timer([decision.wake], pass.now()),
            observed.template.is_none().then_some(MISSING_RECHECK),
            (observed.sized_by == SizedBy::Unknown).then_some(MISSING_RECHECK),
            (!observed.reserved.is_empty()).then_some(RESERVATION_RECHECK),
            published.clone().ok().flatten(),
        ];
        let failure = applied.and(published).err();
        let rest = decision.rest.filter(|_| failure.is_none());
        remembered.rests_until = rest.map(|rest| Instant::now() + rest);
        wake::within(wakes.into_iter().flatten().min(), failure)
    }

    fn announce(&self, observed: &Observed, decision: &Decision, remembered: &mut Remembered) {
        let pool = &*observed.pool;
        let missing = observed.template.is_none().then(|| self.caches.missing_template(pool));
        self.events.standing(pool, TEMPLATE_NOT_FOUND, missing);
        let blocked = decision
            .is_blocked
            .then(|| "some members cannot be scheduled; they are kept until they can".to_owned());
        self.events.standing(pool, reasons::WARM_POOL_NOT_PROGRESSING, blocked);
        let replaced = observed.used.iter().map(|member| {
            let name = member.name();
            format!("a claim had Sandbox {name:?} before the cluster was restored, so it is deleted, with its volumes")
        });
        self.events.standing(pool, reasons::MEMBER_WAS_USED, replaced);
        let stalled = decision
            .is_roll_stalled
            .then(|| status::ROLL_STALLED_MESSAGE.to_owned());
        self.events.standing(pool, reasons::ROLLOUT_STALLED, stalled);
        let unknown = (observed.sized_by == SizedBy::Unknown).then(|| {
            "HorizontalPodAutoscalers cannot be listed, and one may be at work, so the pool keeps to replicas"
                .to_owned()
        });
        self.events.standing(pool, reasons::AUTOSCALING_OFF, unknown);
        let blind = (pool.extras().replace_on_drain && !self.caches.inventory.watches_nodes).then(|| {
            "Nodes are not read under --watch-namespaces, so members on a draining node are still handed out".to_owned()
        });
        self.events.standing(pool, reasons::REPLACE_ON_DRAIN_OFF, blind);
        if remembered.is_blocked && !decision.is_blocked && !is_paused(pool) {
            self.events.normal(
                pool,
                reasons::WARM_POOL_PROGRESSING,
                "no member is waiting for a node any more",
            );
        }
        remembered.is_blocked = decision.is_blocked;
    }
}

/// Writes the status, or says how long that has to wait.
async fn publish(pass: &mut Pass<SandboxWarmPool>, remembered: &mut Remembered) -> Result<Option<Duration>, Failure> {
    let pause = remembered
        .status_written
        .and_then(|written| STATUS_INTERVAL.checked_sub(written.elapsed()));
    if pause.is_some() && !pass.writer().is_single_pass() {
        return Ok(pause);
    }
    let before = Arc::clone(pass.object());
    let written = pass.write_status().await;
    if written.is_err() || !Arc::ptr_eq(&before, pass.object()) {
        remembered.status_written = Some(Instant::now());
    }
    written
        .map(|()| None)
        .map_err(|error| Failure::from(error).during("update status"))
}

pub(crate) fn install(
    runtime: &mut Runtime,
    inventory: &Arc<Inventory>,
    policies: &Arc<Policies>,
) -> prometheus::Result<()> {
    let options = &inventory.options;
    let events = runtime.events(MANAGER);
    let by_label = inventory.pools.index(|pool| vec![Terms::of_pool(&Key::of(pool)).all()]);
    let caches = Caches::new(runtime, inventory);
    let wakes = Loop::new(LOOP)
        .of(&inventory.pools)
        .on(&caches.autoscalers, |change| {
            change.states().filter_map(scaled_pool).collect()
        })
        .on(&inventory.sandboxes, move |change| {
            let labels = change.states().filter_map(Terms::of_member);
            labels.flat_map(|terms| by_label.keys(&terms.all())).collect()
        });
    let wakes = policies.waking(wakes.events(events.clone()), |_| true, inventory.pool_finder());
    drop(inventory.pool_loop.set(wakes.trigger()));

    let scraped = caches.clone();
    let applier = Applier {
        inventory: Arc::clone(inventory),
        policies: Arc::clone(policies),
        writer: runtime.writer(MANAGER),
        metrics: PoolMetrics::new(runtime.registry(), &options.clock, &inventory.pools, move |pool| {
            scraped.members_of(pool)
        })?,
    };
    let memory = Memory::default().follow(&inventory.pools);
    let passes = runtime
        .passes(&inventory.pools, MANAGER)
        .with_clock(options.clock.clone());
    let reconciler = PoolReconciler {
        caches,
        applier,
        events,
        memory,
    };
    runtime.reconcile(
        options.share(runtime, wakes, options.pools.workers),
        passes.by(reconciler),
    );
    Ok(())
}
