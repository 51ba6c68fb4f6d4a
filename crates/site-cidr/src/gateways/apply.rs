//! Writes the pools, their members' labels and ports, and the `GatewayPoolNode`s.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use kube_utils::{
    Failure, Key, Next, Pass, Passes, Write,
    children::Children,
    meta::{is_deleting, name},
};

use super::{
    build::{entry, node_patch, pool_node},
    decide::{Decision, Member},
    observe::{Caches, Observed},
    status,
};
use crate::{
    api::{Gateway, GatewayPool, GatewayPoolNode, PROTECTION_FINALIZER},
    context::Context,
    input::{text::count, warning},
    loops::{about, each, report},
    node::slim::Slim,
};

pub(super) struct Applier {
    pub(super) context: Arc<Context>,
    pub(super) caches: Caches,
    pub(super) passes: Passes<GatewayPool>,
    pub(super) children: Children<Slim<Node>>,
    pub(super) workers: usize,
}

impl Applier {
    /// One object that fails holds up no other.
    pub(super) async fn apply(&self, observed: &Observed, decision: &Decision<'_>) -> Result<(), Failure> {
        let pools = observed
            .pools
            .iter()
            .map(|pool| self.pass_over(pool, observed, decision));
        let kept = each(pools.collect(), self.workers).await;

        let is_member = |node: &str| decision.members.contains_key(node);
        let others = observed.nodes.iter().filter(|node| !is_member(name(&node.0)));
        let former = others.filter(|node| node_patch(node, None).is_some());
        let cleared = each(former.map(|node| self.mark(node, None)).collect(), self.workers).await;

        let stale = observed
            .pool_nodes
            .iter()
            .filter(|it| !is_member(name(&***it)) && !is_deleting(&***it));
        let pruned = each(stale.map(|it| self.delete(it)).collect(), self.workers).await;
        Failure::gravest([kept, cleared, pruned].into_iter().filter_map(Result::err)).map_or(Ok(()), Err)
    }

    async fn pass_over(
        &self,
        pool: &Arc<GatewayPool>,
        observed: &Observed,
        decision: &Decision<'_>,
    ) -> Result<(), Failure> {
        let warnings = status::warnings(pool);
        for reason in status::WARNING_REASONS {
            self.context
                .events
                .standing(&**pool, reason, warning::messages(&warnings, reason));
        }
        let mut pass = self.passes.begin(Arc::clone(pool));
        report(&mut pass, status::state(pool, &warnings, decision));
        let members: Vec<&Member> = decision.members_of(pool).collect();
        let outcome = self.keep_pool(&mut pass, observed, &members).await;
        let finished = pass.finish(outcome.map(|()| Next::OnChange)).await;
        finished
            .map(drop)
            .map_err(|failure| failure.during(&format!("GatewayPool {}", name(&**pool))))
    }

    async fn keep_pool(
        &self,
        pass: &mut Pass<GatewayPool>,
        observed: &Observed,
        members: &[&Member<'_>],
    ) -> Result<(), Failure> {
        if members.is_empty() && !pass.is_paused() {
            pass.remove_finalizer(PROTECTION_FINALIZER);
        } else if !pass.is_paused() {
            pass.add_finalizer(PROTECTION_FINALIZER).await?;
        }
        let entries: Vec<Gateway> = members.iter().map(|member| entry(member)).collect();
        pass.status.node_count = Some(count(entries.len()));
        if pass.status.nodes != entries {
            pass.status.nodes = entries;
            // A new leader recovers the ports from here, so it comes before the Nodes.
            pass.write_status().await?;
        }
        let is_paused = pass.is_paused();
        let nodes = observed.nodes.iter().filter_map(|node| {
            let index = members
                .binary_search_by_key(&name(&node.0), |member| name(member.node))
                .ok()?;
            Some(self.keep_member(node, members[index], is_paused))
        });
        each(nodes.collect(), self.workers).await
    }

    async fn keep_member(&self, node: &Slim<Node>, member: &Member<'_>, is_paused: bool) -> Result<(), Failure> {
        let stored = self.caches.pool_nodes.get(&Key::of(node));
        let child = pool_node(member, stored.as_deref());
        if is_paused {
            self.children.adopt(node, stored, &child).await?;
            return Ok(());
        }
        let marked = self.mark(node, Some(member)).await;
        self.children.keep_found(node, stored, &child).await?;
        marked
    }

    async fn mark(&self, node: &Slim<Node>, member: Option<&Member<'_>>) -> Result<(), Failure> {
        let patched = self.context.patch(node, node_patch(node, member)).await;
        patched.map_err(about::<Slim<Node>>(name(node)))
    }

    /// Its Node may be gone, so there is no owner to confirm.
    async fn delete(&self, pool_node: &GatewayPoolNode) -> Result<(), Failure> {
        let deleted = self.context.writer.send(Write::delete(pool_node)).await;
        deleted.map(drop).map_err(about::<GatewayPoolNode>(name(pool_node)))
    }
}
