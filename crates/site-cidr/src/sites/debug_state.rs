//! The site reconciler's state, as a debug page shows it.

use serde::{Serialize, Serializer};

use crate::AllocatorSnapshot;

/// What [`SiteHandle::debug_state`](crate::SiteHandle::debug_state) gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DebugState {
    /// Whether every cache has been filled.
    pub has_synced: bool,
    /// Whether this replica leads, and knows every Node's CIDRs.
    pub allocators_ready: bool,
    /// The Nodes that wait for a pass.
    pub workqueue_length: usize,
    /// The Sites.
    pub site_count: usize,
    /// One for each usable assignment, by key.
    #[serde(serialize_with = "null_if_empty")]
    pub allocators: Vec<AssignmentState>,
    /// The sizes of the caches.
    pub informer_counts: CacheSizes,
}

/// One of a Site's `podCidrAssignments`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AssignmentState {
    /// `<site>/<index>`.
    pub key: String,
    /// The Site.
    pub site_name: String,
    /// Its place in the Site's list.
    pub assignment_index: usize,
    /// Its ranges, as they were written.
    pub cidr_blocks: Vec<String>,
    /// The patterns of the Nodes that it serves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_regexes: Vec<String>,
    /// What is taken of its ranges.
    pub allocator: AllocatorSnapshot,
}

/// How many objects of each kind are cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CacheSizes {
    /// Sites.
    pub sites: usize,
    /// Their slices.
    pub site_node_slices: usize,
    /// Gateway pools.
    pub gateway_pools: usize,
    /// Nodes.
    pub nodes: usize,
}

/// As upstream's page has it.
fn null_if_empty<S: Serializer>(list: &[AssignmentState], serializer: S) -> Result<S::Ok, S::Error> {
    Some(list).filter(|list| !list.is_empty()).serialize(serializer)
}
