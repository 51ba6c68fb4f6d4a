//! Telling the claim's user what it has.

use std::sync::Arc;

use kube_utils::{ApiError, Failure, meta};

use super::{Applier, Binding};
use crate::{
    Sandbox,
    api::reasons,
    claims::{
        build::{self, Stamps},
        status::{self, Unserved},
    },
    sandboxes::build_pod,
    wake::MISSING_RECHECK,
};

impl Applier {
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
    /// Stores the annotations, and then the status.
    pub(in crate::claims) async fn report(&mut self, unserved: Option<&Unserved>) -> Result<(), Failure> {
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
            remembered.has_asked = false;
            remembered.trials = None;
            remembered.has_been_ready |= is_ready;
        });
        Ok(())
    }

    /// Shows what a paused claim has. One that has lost its Sandbox keeps the name, so that it can say so later.
    pub(in crate::claims) async fn report_paused(&mut self) -> Result<(), Failure> {
        let missing = Failure::waiting(reasons::SANDBOX_MISSING, "Sandbox does not exist", MISSING_RECHECK);
        let unserved = self.sandbox.is_none().then_some(Unserved::Failed(missing));
        self.publish(unserved.as_ref()).await
    }

    pub(super) async fn publish(&mut self, unserved: Option<&Unserved>) -> Result<(), Failure> {
        let claim = Arc::clone(self.pass.object());
        let state = status::describe(&mut self.pass.status, &claim, self.sandbox.as_deref(), unserved);
        self.pass.report(state);
        let written = self.pass.write_status().await;
        written.map_err(|error| Failure::from(error).during("update status"))
    }

    pub(super) async fn annotate(&mut self, sandbox: Option<&Sandbox>, is_ready: bool) -> Result<(), ApiError> {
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
}
