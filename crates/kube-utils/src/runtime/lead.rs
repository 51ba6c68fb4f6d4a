//! The life of a replica once its caches are filled: stand by, lead, hand over.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::future::join_all;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    error::RuntimeError,
    groups::{Caches, Groups, current},
};
use crate::{
    OnLoss,
    events::EventSender,
    lease::{Elector, Trust},
    scope::Claims,
    writer::Shared,
};

/// How long passes in flight may take to finish, once asked to stop.
const PASS_DRAIN: Duration = Duration::from_secs(10);
/// How long the Events still queued may take after that.
const EVENT_DRAIN: Duration = Duration::from_secs(1);

/// A leader that cannot list for this long gives the Lease to a replica that perhaps can.
const CATCH_UP_LIMIT: Duration = Duration::from_mins(2);
/// How long it then stays out of the election.
const ABSTENTION: Duration = Duration::from_secs(15);

/// The work that only the leader does.
pub(super) struct Leadership {
    pub(super) shared: Arc<Shared>,
    pub(super) groups: Groups,
    /// How many loops still wait for their caches in this term.
    pub(super) idle_loops: AtomicUsize,
    pub(super) release_checks: Vec<Box<dyn Fn() -> bool + Send + Sync>>,
    pub(super) claims: Option<Arc<Claims>>,
    pub(super) events: EventSender,
}

impl Leadership {
    /// Leads until `stop`, with nobody to compete against.
    pub(super) async fn alone(&mut self, stop: &CancellationToken) {
        self.shared.fence.extend(Trust::Always);
        while !stop.is_cancelled() {
            self.terms(stop).await;
        }
    }

    /// Leads whenever this replica holds the Lease, until `stop`.
    pub(super) async fn elected(&mut self, mut elector: Elector, stop: &CancellationToken) -> Result<(), RuntimeError> {
        while let Some(follows_another) = stop.run_until_cancelled(elector.acquire()).await {
            let term = async {
                // The last leader's final writes may not have reached our watches yet.
                let caches = self.caches();
                caches
                    .iter()
                    .filter(|_| follows_another)
                    .for_each(|cache| cache.ask_for_list());
                let caught_up = timeout(CATCH_UP_LIMIT, self.groups.any_can_run(&caches));
                if let Some(Ok(())) = stop.run_until_cancelled(caught_up).await {
                    self.terms(stop).await;
                }
            };
            let is_lost = tokio::select! {
                biased;
                () = elector.hold() => true,
                () = term => false,
            };
            self.shared.client.metrics.leader.set(0);
            if is_lost && elector.on_loss() == OnLoss::Stop {
                return Err(RuntimeError::LeaseLost);
            }
            if !is_lost && !stop.is_cancelled() {
                tracing::error!("cannot bring the caches up to date; giving up the lease");
                elector.release(|| self.leaves_nothing_behind()).await;
                stop.run_until_cancelled(sleep(ABSTENTION)).await;
            }
        }
        elector.release(|| self.leaves_nothing_behind()).await;
        Ok(())
    }

    pub(super) fn caches(&self) -> Caches {
        self.shared.caches.read().clone()
    }

    fn leaves_nothing_behind(&self) -> bool {
        // A loop that has not begun knows nothing of what it has inherited.
        self.idle_loops.load(Relaxed) == 0
            && !self.release_checks.is_empty()
            && self.release_checks.iter().all(|check| check())
    }

    /// Leads until `stop`. It starts over after each rewind, and when the cluster passes to or from another
    /// installation. Gives up if the caches do not recover.
    async fn terms(&mut self, stop: &CancellationToken) {
        let rewinds = self.shared.rewinds.clone();
        while let Some(Ok(count)) = stop
            .run_until_cancelled(timeout(CATCH_UP_LIMIT, rewinds.recovered()))
            .await
        {
            tokio::select! {
                biased;
                () = rewinds.exceed(count) => {}
                is_over = self.claimed_term(stop) => if is_over { return },
            }
            // The term may have opened the fence just after the rewind was noticed.
            self.shared.fence.suspend();
        }
    }

    /// Says whether it was `stop` that ended the term.
    async fn claimed_term(&mut self, stop: &CancellationToken) -> bool {
        let Some(claims) = self.claims.clone() else {
            self.term(stop).await;
            return true;
        };
        if stop.run_until_cancelled(Box::pin(claims.settle())).await.is_none() {
            return true;
        }
        let term = async {
            // As after another replica: its last writes may be on their way, or not in our caches yet.
            if claims.took_over() {
                self.shared.fence.suspend();
                stop.run_until_cancelled(list_again(&self.caches())).await;
            }
            if !stop.is_cancelled() {
                self.term(stop).await;
            }
        };
        tokio::select! {
            biased;
            () = Box::pin(claims.keep()) => return false,
            () = term => {}
        }
        Box::pin(claims.leave()).await;
        true
    }

    async fn term(&mut self, stop: &CancellationToken) {
        let caches = self.caches();
        caches.iter().for_each(|cache| cache.begin_term());
        let groups = &self.groups;
        let idle_loops = &self.idle_loops;
        idle_loops.store(groups.workers.len(), Relaxed);
        self.shared.fence.admit();
        self.shared.client.metrics.leader.set(1);
        self.events.begin_term();
        let passes_done = CancellationToken::new();
        let passes = async {
            let caches = &caches;
            let running = join_all(groups.workers.iter().map(|(group, worker)| async move {
                tokio::select! {
                    biased;
                    () = current(groups.needs_of(*group, caches)) => {}
                    () = stop.cancelled() => return,
                }
                idle_loops.fetch_sub(1, Relaxed);
                Arc::clone(worker).run(stop.clone()).await;
            }));
            let duties = stop.run_until_cancelled(join_all(groups.duties.iter().map(|(group, duty)| async move {
                current(groups.needs_of(*group, caches)).await;
                duty().await;
            })));
            at_most(PASS_DRAIN, stop, async {
                tokio::join!(running, duties, stop.cancelled())
            })
            .await;
            passes_done.cancel();
        };
        let is_busy = || !stop.is_cancelled() && groups.workers.iter().any(|(_, worker)| worker.has_backlog());
        let events = self.events.run(is_busy, passes_done.cancelled());
        tokio::join!(passes, at_most(EVENT_DRAIN, &passes_done, events));
    }
}

/// Completes when every cache that has been filled holds a list that began after this call.
pub(super) async fn list_again(caches: &Caches) {
    let filled: Caches = caches
        .iter()
        .filter(|cache| cache.unready().is_none())
        .cloned()
        .collect();
    filled.iter().for_each(|cache| cache.ask_for_list());
    current(&filled).await;
}

/// Runs `work`, but for no longer than `grace` after `signal`.
async fn at_most(grace: Duration, signal: &CancellationToken, work: impl Future) {
    tokio::select! {
        _ = work => {}
        () = async { signal.cancelled().await; sleep(grace).await } => {}
    }
}
