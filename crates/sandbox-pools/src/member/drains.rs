//! The nodes that are being emptied.

use std::collections::HashMap;

use jiff::Timestamp;
use kube_utils::Change;
use parking_lot::Mutex;

use crate::trimmed::Node;

/// The cluster autoscaler and Karpenter taint a node that they drain, and need not cordon it.
const TAINTS: [&str; 3] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
];

/// When each was first seen so.
#[derive(Default)]
pub(crate) struct Drains(Mutex<HashMap<String, Timestamp>>);

impl Drains {
    /// Returns whether a drain has begun or ended.
    pub(super) fn follow(&self, change: &Change<Node>, now: Timestamp) -> bool {
        let is_draining = change.after().is_some_and(|node| {
            node.spec.unschedulable || node.spec.taints.iter().any(|taint| TAINTS.contains(&&*taint.key))
        });
        let mut nodes = self.0.lock();
        let name = change.key().name();
        let was_draining = nodes.contains_key(name);
        if is_draining {
            nodes.entry(name.to_owned()).or_insert(now);
        } else {
            nodes.remove(name);
        }
        is_draining != was_draining
    }

    pub(crate) fn since(&self, node: &str) -> Option<Timestamp> {
        self.0.lock().get(node).copied()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }
}
