//! Nodes and their agents, as the caches hold them.

use std::sync::Arc;

use k8s_openapi::{
    api::core::v1::{self as core, Taint},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{Resource, core::Expression};
use kube_utils::{ApiError, Cache, Change, Index, Key, Runtime, Watch, pod};
use serde::{Deserialize, Serialize};

use crate::essentials::essentials;

/// A Node lists its images, so a page of 500 would not fit the memory that Aether's chart allows.
const PAGE: u32 = 100;

pub(super) struct Caches {
    pub(super) nodes: Cache<Node>,
    pub(super) agents: Cache<Agent>,
    by_node: Index<Agent>,
}

impl Caches {
    /// Both are optional, so that a role which lacks them still serves for all else.
    pub(super) fn new(runtime: &mut Runtime, namespace: &str) -> Self {
        let all = || Watch::all().in_pages_of(PAGE).optional();
        let label = Expression::Equal("app.kubernetes.io/name".to_owned(), "aether-agent".to_owned());
        let agents = runtime.cache(all().within(namespace).labelled(label));
        Self {
            nodes: runtime.cache(all()),
            by_node: agents.index(|agent: &Agent| Vec::from_iter(agent.spec.node_name.clone())),
            agents,
        }
    }

    pub(super) fn agents_on(&self, node: &Key) -> Vec<Arc<Agent>> {
        self.by_node.get(node.name())
    }

    /// The same agents, as the API server has them now.
    pub(super) async fn live_agents_on(&self, node: &Key) -> Result<Vec<Arc<Agent>>, ApiError> {
        let mut agents = Vec::new();
        for key in self.by_node.keys(node.name()) {
            agents.extend(self.agents.fetch(&key).await?);
        }
        Ok(agents)
    }
}

pub(super) fn affected_by_agent(change: &Change<Agent>) -> Vec<Key> {
    let nodes = change.states().filter_map(|agent| agent.spec.node_name.as_deref());
    nodes.map(Key::cluster).collect()
}

#[derive(Clone, Default, Resource, Serialize, Deserialize)]
#[resource(inherit = core::Node)]
#[serde(default)]
pub(super) struct Node {
    #[serde(deserialize_with = "essentials")]
    pub(super) metadata: ObjectMeta,
    pub(super) spec: NodeSpec,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct NodeSpec {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) taints: Vec<Taint>,
}

/// A Pod of the agents' DaemonSet.
#[derive(Clone, Default, Resource, Serialize, Deserialize)]
#[resource(inherit = core::Pod)]
#[serde(default)]
pub(super) struct Agent {
    metadata: ObjectMeta,
    spec: AgentSpec,
    pub(super) status: pod::Status,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AgentSpec {
    node_name: Option<String>,
}
