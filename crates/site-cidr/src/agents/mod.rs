//! Replaces the node agents whose Node has changed Site or pool. An agent reads its role only at start.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::core::Selector;
use kube_utils::{Cache, Change, Failure, Key, Loop, Next, Reconciler, Runtime, Watch, Write};

use crate::{
    context::Context,
    node::{
        agent::{AGENT, agent_node, is_confirmed, is_stale_agent},
        slim::{self, Slim, is_heartbeat},
    },
};

struct AgentReconciler {
    context: Arc<Context>,
    nodes: Cache<Slim<Node>>,
    pods: Cache<Slim<Pod>>,
}

pub(crate) fn install(runtime: &mut Runtime, context: &Arc<Context>, workers: usize) {
    let namespace = context.options.namespace.clone();
    let labels = Selector::from_iter([
        ("app.kubernetes.io/name", AGENT),
        ("app.kubernetes.io/component", "node"),
    ]);
    let pods = runtime.cache::<Slim<Pod>>(Watch::all().within(&namespace).labelled(labels));
    let nodes = slim::node_cache(runtime);
    let by_node = pods.index(move |pod| Vec::from_iter(agent_node(pod, &namespace).map(str::to_owned)));
    let its_agents = move |change: &Change<Slim<Node>>| {
        if is_heartbeat(change) {
            return Vec::new();
        }
        by_node.keys(change.key().name())
    };
    let spec = Loop::new("agents")
        .concurrency(workers)
        .of(&pods)
        .on(&nodes, its_agents);
    let reconciler = AgentReconciler {
        context: Arc::clone(context),
        nodes,
        pods,
    };
    runtime.reconcile(context.metrics.counted("NodeAssignments", spec), reconciler);
}

impl Reconciler for AgentReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let namespace = &self.context.options.namespace;
        let Some(suspect) = self.pods.get(key) else {
            return Ok(Next::OnChange);
        };
        let node = agent_node(&suspect, namespace).and_then(|name| self.nodes.get(&Key::cluster(name)));
        let Some(node) = node.filter(|node| is_stale_agent(&suspect, node)) else {
            return Ok(Next::OnChange);
        };

        // A Node is without a network while its agent restarts, so the caches' word is not enough.
        let node = self.nodes.fetch(&Key::of(&*node)).await?;
        let pod = self.pods.fetch(key).await?;
        if let (Some(pod), Some(node)) = (&pod, &node)
            && is_confirmed(&suspect, pod, node, namespace)
        {
            self.context.writer.send(Write::delete(&**pod)).await?;
            tracing::info!("deleted an agent whose Node has changed Site or pool");
        }
        Ok(Next::OnChange)
    }
}
