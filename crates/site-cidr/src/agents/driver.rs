//! The loop that deletes stale agents.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::core::Selector;
use kube_utils::{Cache, Failure, Key, Loop, Next, Reconciler, Runtime, Watch, Write};

use super::decide::{AGENT, agent_node, decide, is_stale_agent};
use crate::{
    Slim,
    driver::Context,
    slim::{self, is_heartbeat},
};

struct Agents {
    context: Arc<Context>,
    nodes: Cache<Slim<Node>>,
    pods: Cache<Slim<Pod>>,
}

pub(crate) fn install(runtime: &mut Runtime, context: &Arc<Context>, workers: usize) {
    let namespace = context.options.namespace.clone();
    let labels = Selector::from_iter([("app.kubernetes.io/name", AGENT), ("app.kubernetes.io/component", "node")]);
    let pods = runtime.cache::<Slim<Pod>>(Watch::all().within(&namespace).labelled(labels));
    let nodes = slim::nodes(runtime);
    let by_node = pods.index(move |pod| agent_node(pod, &namespace).map(str::to_owned).into_iter().collect());
    let spec = Loop::new("agents").concurrency(workers).of(&pods).on(&nodes, move |change| {
        if is_heartbeat(change) {
            Vec::new()
        } else {
            by_node.get(change.key().name()).iter().map(|pod| Key::of(&**pod)).collect()
        }
    });
    let agents = Agents { context: Arc::clone(context), nodes, pods };
    runtime.reconcile(spec, context.metrics.counted("NodeAssignments", agents));
}

impl Reconciler for Agents {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let namespace = &self.context.options.namespace;
        let Some(suspect) = self.pods.get(key) else { return Ok(Next::OnChange) };
        let node = agent_node(&suspect, namespace).and_then(|name| self.nodes.get(&Key::cluster(name)));
        let Some(node) = node.filter(|node| is_stale_agent(&suspect, node)) else { return Ok(Next::OnChange) };

        // A Node is without a network while its agent restarts, so the caches' word is not enough.
        let (node, pod) = (self.nodes.fetch(&Key::of(&*node)).await?, self.pods.fetch(key).await?);
        if let Some(pod) = &pod
            && decide(&suspect, Some(pod), node.as_ref().map(|node| &node.0), namespace).is_some()
        {
            self.context.writer.send(Write::delete(&**pod)).await?;
            tracing::info!("deleted an agent whose Node has changed Site or pool");
        }
        Ok(Next::OnChange)
    }
}
