//! Running without a Lease or a queue: one list, and then single passes.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use futures::future::try_join_all;

use super::{Runtime, RuntimeError};
use crate::{ApiError, Failure, Key, Next, Plan, lease::Trust, plan::Weight, reconcile::Passed};

impl Runtime {
    /// Lists everything, and makes one pass over each object without taking the Lease.
    ///
    /// It fails only if a list does. The passes that failed are returned.
    pub async fn run_once(mut self) -> Result<Vec<(Key, Failure)>, RuntimeError> {
        let failed = self.pass_over_all_once().await;
        self.shared().fence.close();
        failed
    }

    /// Lists everything, and returns the writes that one pass over each object would make.
    pub async fn plan(self) -> Result<Plan, RuntimeError> {
        let recorded = self.shared().plan.as_ref().ok_or(RuntimeError::NotDryRun)?;
        let passes = self.pass_over_all().await?;
        let mut plan = std::mem::take(&mut *recorded.lock());
        for Passed { kind, key, outcome } in passes {
            let Err(failure) = outcome else { continue };
            if failure.is_cut_short {
                plan.add_error(&kind, &key, failure.message());
            } else {
                let reason = failure.reason().map(|reason| format!("{reason}: ")).unwrap_or_default();
                plan.add_note(Weight::Problem, &kind, &key, &format!("{reason}{failure}"));
            }
        }
        for (name, outcome) in self.readiness().checks() {
            if let Err(missing) = outcome {
                plan.add_note(Weight::Problem, "Check", &Key::cluster(name), &missing);
            }
        }
        self.rehearse_proposal(&mut plan).await;
        plan.drop_repeats();
        // Manifests that cause no write have caused no other object's problem.
        if let Some(proposal) = self.client().proposal().filter(|_| plan.is_empty()) {
            plan.keep_problems_of(|kind, key| proposal.has(kind, key));
        }
        Ok(plan)
    }

    pub(crate) async fn pass_over_all_once(&mut self) -> Result<Vec<(Key, Failure)>, RuntimeError> {
        let passes = self.pass_over_all().await?;
        self.send_events().await;
        let failure = |passed: Passed| Some((passed.key, passed.outcome.err()?));
        Ok(passes.into_iter().filter_map(failure).collect())
    }

    pub(crate) async fn pass_over_one(&mut self, name: &str, key: &Key) -> Result<Next, Failure> {
        let mut workers = self.leadership.groups.workers.iter().map(|(_, worker)| worker);
        let worker = workers.find(|worker| worker.name() == name);
        let worker = worker.ok_or_else(|| Failure::stalled("NotInstalled", format!("there is no loop {name}")))?;
        let outcome = Arc::clone(worker).single(key).await;
        self.send_events().await;
        outcome
    }

    /// Fills every cache, and lets writes through. Returns whether the cluster has gone back since the last time.
    pub(crate) async fn list_afresh(&self) -> Result<bool, RuntimeError> {
        let shared = self.shared();
        shared.is_single_pass.store(true, Relaxed);
        let caches = self.leadership.caches();
        let filled = try_join_all(caches.iter().map(|cache| cache.fill())).await;
        filled.map_err(RuntimeError::List)?;
        shared.fence.extend(Trust::Always);
        shared.fence.admit();
        Ok(shared.rewinds.end_recovery())
    }

    pub(crate) async fn begin_term(&self) {
        self.forget();
        for (_, worker) in &self.leadership.groups.workers {
            worker.begin_term().await;
        }
    }

    async fn pass_over_all(&self) -> Result<Vec<Passed>, RuntimeError> {
        self.list_afresh().await?;
        if let Some(plan) = &self.shared().plan {
            self.take_in_proposal()
                .await
                .map_err(|error| RuntimeError::List(error.with_remedy()))?;
            for (namespace, owner) in self.leadership.claims.iter().flat_map(|claims| claims.foresee()) {
                let text = format!("it is left out, since the installation {owner} serves it");
                plan.lock()
                    .add_note(Weight::Note, "Namespace", &Key::cluster(&namespace), &text);
            }
        }
        self.forget();
        let mut passes = Vec::new();
        for (_, worker) in &self.leadership.groups.workers {
            passes.extend(worker.once(self.is_dry_run()).await);
        }
        Ok(passes)
    }

    /// Puts the proposed objects into the caches, as if they had just been written.
    async fn take_in_proposal(&self) -> Result<(), ApiError> {
        for cache in self.leadership.caches() {
            let kind = cache.kind();
            for key in self.client().proposed_keys(&kind) {
                let json = self.client().get_raw(&kind, &key).await?;
                json.iter().for_each(|json| cache.written(json, &()));
            }
        }
        Ok(())
    }

    /// Only the API server knows the CRDs' rules, and what admission says.
    async fn rehearse_proposal(&self, plan: &mut Plan) {
        let kinds: BTreeMap<_, _> = self
            .leadership
            .caches()
            .iter()
            .map(|cache| cache.kind())
            .filter(|kind| self.client().proposal().is_some_and(|it| it.has_own(kind)))
            .map(|kind| ((kind.group.clone(), kind.name.clone()), kind))
            .collect();
        for kind in kinds.values() {
            for key in self.client().proposed_keys(kind) {
                match self.client().rehearse_proposed(kind, &key).await {
                    Ok(()) => {}
                    Err(error) if error.is_refusal() && !error.is_unauthorized() => {
                        plan.add_error(&kind.name, &key, &format!("the API server would refuse it: {error}"));
                    }
                    Err(error) => {
                        let text = format!("it has not been checked by a dry run: {error}");
                        plan.add_note(Weight::Note, &kind.name, &key, &text);
                    }
                }
            }
        }
    }

    fn forget(&self) {
        self.leadership.caches().iter().for_each(|cache| cache.begin_term());
    }

    async fn send_events(&mut self) {
        self.leadership.events.run(|| false, async {}).await;
    }
}
