//! Keeps new Pods off a Node whose agent is not ready, since they would start outside the mesh.
//!
//! The kubelet sets the taint only when it first registers. The guard sets it again, and only the agent lifts it.

mod build;
mod decide;
mod observe;

use std::time::Duration;

use jiff::Timestamp;
use kube_utils::{Clock, Failure, Key, Loop, Memory, Next, Reconciler, Runtime, RuntimeError, Write, Writer};

use self::{
    decide::{Decision, decide},
    observe::{Caches, Node},
};
use crate::{Options, api::FIELD_MANAGER, metrics::PassMetrics};

const LOOP_NAME: &str = "node-taint-guard";

struct TaintReconciler {
    caches: Caches,
    /// When each Node was first seen open to Pods without a ready agent. A new leader starts afresh, and so waits longer.
    exposed_since: Memory<Option<Timestamp>>,
    grace: Duration,
    clock: Clock,
    writer: Writer,
}

pub(crate) fn install(runtime: &mut Runtime, options: &Options) -> Result<(), RuntimeError> {
    let caches = Caches::new(runtime, &options.fallback_namespace);
    let metrics = PassMetrics::new(runtime.registry(), LOOP_NAME)?;
    let wakes = Loop::new(LOOP_NAME)
        .of(&caches.nodes)
        .on(&caches.agents, observe::affected_by_agent)
        .observed_by(move |outcome, length| metrics.count(outcome, length));
    let reconciler = TaintReconciler {
        exposed_since: Memory::default().follow(&caches.nodes),
        caches,
        // A plan has no later pass, so it shows what is due if nothing changes.
        grace: if runtime.is_dry_run() {
            Duration::ZERO
        } else {
            options.taint_grace
        },
        clock: options.clock.clone(),
        writer: runtime.writer(FIELD_MANAGER),
    };
    runtime.reconcile(wakes, reconciler);
    Ok(())
}

impl Reconciler for TaintReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let Some(node) = self.caches.nodes.get(key) else {
            return Ok(Next::OnChange);
        };
        let now = self.clock.now();
        let since = self.exposed_since.get(&*node).unwrap_or(now);
        let left = self
            .grace
            .saturating_sub(now.duration_since(since).try_into().unwrap_or_default());
        let mut decision = decide(&node, &self.caches.agents_on(key), left);
        if decision == Decision::Taint {
            // A watch that lags must not close a healthy Node.
            decision = decide(&node, &self.caches.live_agents_on(key).await?, left);
        }
        self.remember(&node, (decision != Decision::Leave).then_some(since));
        match decision {
            Decision::Leave => {}
            Decision::Wait(left) => return Ok(Next::After(left)),
            Decision::Taint => self.taint(&node).await?,
        }
        Ok(Next::OnChange)
    }
}

impl TaintReconciler {
    async fn taint(&self, node: &Node) -> Result<(), Failure> {
        self.writer.send(Write::patch(node, build::tainting(node))).await?;
        self.remember(node, None);
        if !self.writer.is_dry_run() {
            tracing::warn!(node = node.metadata.name, "tainted a Node whose agent is not ready");
        }
        Ok(())
    }

    fn remember(&self, node: &Node, since: Option<Timestamp>) {
        self.exposed_since.edit(&self.caches.nodes, node, |kept| *kept = since);
    }
}
