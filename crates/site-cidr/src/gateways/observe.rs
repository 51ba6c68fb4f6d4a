//! What a pass over all pools goes by.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube_utils::{
    Cache, Key,
    meta::{label, name},
};

use crate::{
    api::{GATEWAY_POOL_LABEL, GatewayPool, GatewayPoolNode},
    awaited::Awaited,
    node::slim::Slim,
};

#[derive(Clone)]
pub(super) struct Caches {
    pub(super) nodes: Cache<Slim<Node>>,
    pub(super) pools: Cache<GatewayPool>,
    pub(super) pool_nodes: Cache<GatewayPoolNode>,
    pub(super) awaited: Awaited<GatewayPool>,
}

pub(super) struct Observed {
    pub(super) pools: Vec<Arc<GatewayPool>>,
    /// The names of the Nodes whose pool cannot be read, or is awaited. They stay as they are, and are in neither list below.
    pub(super) held: BTreeSet<String>,
    /// By the Node's name, the pool that is awaited, and for how much longer.
    pub(super) waiting: BTreeMap<String, (String, Duration)>,
    pub(super) nodes: Vec<Arc<Slim<Node>>>,
    pub(super) pool_nodes: Vec<Arc<GatewayPoolNode>>,
}

impl Caches {
    pub(super) fn observe(&self) -> Observed {
        let pools = self.pools.list();
        // A pool that was missing from that list, and decodes by now, is as unknown to this pass.
        let is_late = |pool: &str| self.pools.get(&Key::cluster(pool)).is_some() && !among(&pools)(pool);
        let mut waiting = BTreeMap::new();
        let mut is_held = |node: &Node| {
            let awaited = self.awaited.by(node, among(&pools));
            waiting.extend(awaited.map(|(pool, rest)| (node.name_any(), (pool.to_owned(), rest))));
            awaited.is_some()
                || is_in_unreadable_pool(node, &self.pools)
                || label(node, GATEWAY_POOL_LABEL).is_some_and(is_late)
        };
        let (held, nodes): (Vec<_>, Vec<_>) = self.nodes.list().into_iter().partition(|node| is_held(node));
        let held: BTreeSet<String> = held.iter().map(|node| node.name_any()).collect();
        let mut pool_nodes = self.pool_nodes.list();
        pool_nodes.retain(|stored| !held.contains(name(&**stored)));
        Observed {
            pools,
            held,
            waiting,
            nodes,
            pool_nodes,
        }
    }
}

/// Tells whether one of `pools` has a name.
pub(crate) fn among(pools: &[Arc<GatewayPool>]) -> impl Fn(&str) -> bool {
    |wanted| pools.iter().any(|pool| name(&**pool) == wanted)
}

/// Whether the Node is a member of a pool that no longer decodes. It is then left as it is.
pub(crate) fn is_in_unreadable_pool(node: &Node, pools: &Cache<GatewayPool>) -> bool {
    label(node, GATEWAY_POOL_LABEL).is_some_and(|pool| pools.undecodable(&Key::cluster(pool)).is_some())
}
