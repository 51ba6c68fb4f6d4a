//! Takes the actions that were decided. One that fails leaves its failure here, and the others go on.

use std::{sync::Arc, time::Duration};

use kube_utils::{
    Backoff, Failure, Object, Pass, Write, children::ChildError, meta::is_deleting, owner, status::State,
};
use serde_json::json;

use super::{
    decide::{Action, Decision},
    observe::{FoundPod, Observed},
    ownership::is_usable,
    resize::{self, Resize},
};
use crate::{
    Sandbox, Span,
    api::{
        keys,
        metadata::annotation,
        reasons::{INVALID_CONFIGURATION, RESIZE_REFUSED},
    },
};

/// How things stand after the writes so far.
pub(super) struct Applied {
    pub(super) pod: FoundPod,
    pub(super) pod_failed: bool,
    /// Why the Pod does not have the resources of the spec yet.
    pub(super) resize: Option<State>,
    /// Whether the Sandbox controls a Service.
    pub(super) has_service: bool,
    pub(super) failures: Vec<Failure>,
    /// No Pod may write to a volume whose loss would go unnoticed.
    are_volumes_recorded: bool,
}

impl Applied {
    pub(super) fn new(observed: &Observed, decision: &Decision) -> Self {
        Self {
            pod: observed.pod.clone(),
            pod_failed: observed.pod.is_unclear(),
            resize: None,
            has_service: false,
            failures: decision.faults.clone(),
            are_volumes_recorded: true,
        }
    }

    /// Keeps the PVCs, and then stores their record with the Sandbox's other annotations.
    pub(super) async fn volumes(
        &mut self,
        pass: &mut Pass<Sandbox>,
        observed: &Observed,
        decision: &Decision,
        span: &dyn Span,
    ) {
        let sandbox = &*observed.sandbox;
        let _span = span.child("reconcilePVCs");
        let mut record = decision.record.clone();
        for (found, action) in observed.volumes.iter().flatten().zip(&decision.volumes) {
            let volume = self.take(pass, action, found.volume.clone()).await;
            let usable = volume.filter(|volume| !matches!(action, Action::Refuse(_)) && is_usable(sandbox, volume));
            match (usable, &mut record) {
                (None, _) => self.are_volumes_recorded = false,
                (Some(volume), Some(record)) if decision.replaces_lost_volumes || record.uid(&found.name).is_none() => {
                    record.insert(&volume);
                }
                _ => {}
            }
        }

        let mut annotations = decision.annotations.clone();
        if let Some(text) = record.as_ref().and_then(|record| record.update(sandbox)) {
            annotations.insert(keys::VOLUME_UIDS, Some(text));
        }
        if !pass.is_paused() && annotation(sandbox, keys::TRACE_CONTEXT).is_none() {
            annotations.extend(span.context().map(|context| (keys::TRACE_CONTEXT, Some(context))));
        }
        if !annotations.is_empty()
            && let Err(error) = pass.patch(json!({"metadata": {"annotations": annotations}})).await
        {
            self.are_volumes_recorded &= record.is_none();
            self.failures.push(error.into());
        }
    }

    pub(super) async fn pod(&mut self, pass: &Pass<Sandbox>, decision: &Decision, span: &dyn Span) {
        let _span = span.child("reconcilePod");
        let existing = self.pod.one().cloned();
        if self.pod.is_unclear() || (existing.is_none() && !self.are_volumes_recorded) {
            return;
        }
        let earlier_failures = self.failures.len();
        let pod = self.take(pass, &decision.pod, existing).await;
        self.pod = pod.map_or(FoundPod::None, FoundPod::One);
        self.pod_failed = self.failures.len() > earlier_failures;
    }

    pub(super) async fn resize(&mut self, pass: &Pass<Sandbox>, observed: &Observed, decision: &Decision) {
        let (patch, pod) = match (&decision.resize, &observed.sized_pod) {
            (Some(Resize::Due(patch)), Ok(Some(pod))) => (patch.clone(), pod),
            (Some(Resize::Unfinished(state)), _) => return self.resize = Some(state.clone()),
            _ => return,
        };
        self.resize = Some(resize::under_way());
        match pass.writer().send(Write::resize(pod, patch).any_version()).await {
            Ok(_) => {}
            // Before Kubernetes 1.33 there is no such subresource.
            Err(error) if error.is_invalid() || error.is_forbidden() || error.is_not_found() => {
                let refusal = Failure::waiting(RESIZE_REFUSED, format!("resize Pod: {error}"), Duration::ZERO);
                self.resize = Some(State::from(&refusal));
                self.failures.push(refusal.backing_off(Backoff::default()));
            }
            Err(error) => self.failures.push(Failure::from(error).during("resize Pod")),
        }
    }

    pub(super) async fn service(&mut self, pass: &Pass<Sandbox>, observed: &Observed, decision: &Decision) {
        let existing = observed.service.clone().ok().flatten();
        // A new selector must wait until the Pod has the label.
        let must_wait = self.pod_failed && existing.is_some() && !matches!(self.pod, FoundPod::None);
        let service = match &decision.service {
            Action::Keep(_) if must_wait => existing,
            action => self.take(pass, action, existing).await,
        };
        self.has_service =
            service.is_some_and(|service| owner::controls(&*observed.sandbox, &*service) && !is_deleting(&*service));
    }

    /// Returns the child as it then is.
    async fn take<K: Object>(
        &mut self,
        pass: &Pass<Sandbox>,
        action: &Action,
        existing: Option<Arc<K>>,
    ) -> Option<Arc<K>> {
        let sandbox = &**pass.object();
        let outcome = match (action, &existing) {
            (Action::Keep(child), _) => {
                let kept = pass.children().keep_found(sandbox, existing.clone(), child).await;
                kept.map(|kept| Some(kept.object)).map_err(unkept)
            }
            (Action::Adopt(child), _) => {
                let adopted = pass.children().adopt(sandbox, existing.clone(), child).await;
                adopted.map_err(unkept)
            }
            (Action::Delete, Some(child)) => {
                // Whether a PVC may go is decided on one version. Any other need not lose to the kubelet.
                let is_volume = K::kind(&()) == "PersistentVolumeClaim";
                let write = Write::delete(&**child);
                let write = if is_volume { write } else { write.any_version() };
                pass.children().delete(sandbox, write).await.map_err(retried)
            }
            (Action::Refuse(failure), _) => Err(failure.clone()),
            _ => return existing,
        };
        outcome.unwrap_or_else(|failure| {
            self.failures.push(failure);
            existing
        })
    }
}

/// The failure to create or repair a child, under agent-sandbox's reasons.
pub(crate) fn unkept(error: ChildError) -> Failure {
    match error.api_error() {
        Some(cause) if cause.is_invalid() => Failure::from(error).because(INVALID_CONFIGURATION),
        _ => retried(error),
    }
}

fn retried(error: ChildError) -> Failure {
    match error {
        ChildError::Request { step, error, .. } => Failure::from(error).during(&step),
        other => Failure::from(other).without_reason(),
    }
}
