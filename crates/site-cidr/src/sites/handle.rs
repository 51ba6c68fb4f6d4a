//! What the site reconciler shows to others.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube_utils::{Cache, Key, Readiness, Runtime, meta::name};
use serde_json::json;

use super::{
    debug_state::{AssignmentState, CacheSizes, DebugState},
    observe::Caches,
};
use crate::{
    api::{Site, SiteStatus},
    ledger::assigner::Assigner,
    metrics::gauge,
    node::slim::Slim,
    nodes::progress::Progress,
    options::NAME,
};

/// A view of the running site reconciler. Clones show the same one.
#[derive(Clone)]
pub struct SiteHandle {
    assigner: Arc<Assigner>,
    caches: Caches,
    progress: Arc<Progress>,
    readiness: Readiness,
}

impl SiteHandle {
    /// Also shows it in the runtime's metrics and debug state.
    pub(super) fn install(
        runtime: &mut Runtime,
        assigner: &Arc<Assigner>,
        caches: &Caches,
        progress: &Arc<Progress>,
    ) -> prometheus::Result<Self> {
        let register = |name, help, field: fn(&SiteStatus) -> Option<i64>| {
            let sites = caches.sites.clone();
            let series = move |site: &Arc<Site>| {
                let value = site.status.as_ref().and_then(field).unwrap_or_default();
                (site.name_any(), value.try_into().unwrap_or_default())
            };
            gauge(runtime.registry(), name, help, "site", move || {
                sites.list().iter().map(series).collect()
            })
        };
        register("site_nodes_total", "Members of a Site.", |status| status.node_count)?;
        register("site_node_slices_total", "Slices of a Site.", |status| {
            status.slice_count
        })?;

        let handle = Self {
            assigner: Arc::clone(assigner),
            caches: caches.clone(),
            progress: Arc::clone(progress),
            readiness: runtime.readiness(),
        };
        let shown = handle.clone();
        runtime.expose(NAME, move || json!(shown.debug_state()));
        Ok(handle)
    }

    /// Completes once this replica leads, knows every Node's CIDRs, and has made a first pass over
    /// each Node, successful or not.
    pub async fn ready(&self) {
        self.progress.first_round_over().await;
    }

    /// The cached Site that the Node belongs to.
    pub fn site_of(&self, node: &Node) -> Option<Arc<Site>> {
        let parsed = self.caches.directory.read().site_of(node).cloned()?;
        self.caches.sites.get(&Key::of(&*parsed.site))
    }

    /// The Nodes. [`Cache::listen`] tells of changes.
    pub fn nodes(&self) -> &Cache<Slim<Node>> {
        &self.caches.nodes
    }

    /// The Sites. [`Cache::listen`] tells of changes.
    pub fn sites(&self) -> &Cache<Site> {
        &self.caches.sites
    }

    /// The allocators, the length of the Nodes' queue and the sizes of the caches, for a debug page.
    pub fn debug_state(&self) -> DebugState {
        let sites = self.caches.sites.list().len();
        DebugState {
            has_synced: self.readiness.unfilled_caches().is_empty(),
            allocators_ready: self.progress.has_begun(),
            workqueue_length: self.progress.queue.due(),
            site_count: sites,
            allocators: self.allocators(),
            informer_counts: CacheSizes {
                sites,
                site_node_slices: self.caches.slices.list().len(),
                gateway_pools: self.caches.pools.list().len(),
                nodes: self.caches.nodes.list().len(),
            },
        }
    }

    fn allocators(&self) -> Vec<AssignmentState> {
        let sites = self.caches.directory.read().all();
        let mut all = Vec::new();
        for parsed in sites {
            let site = name(&*parsed.site);
            for assignment in &parsed.assignments().usable {
                let index = assignment.index;
                all.extend(parsed.site.assignments().get(index).map(|spec| AssignmentState {
                    key: format!("{site}/{index}"),
                    site_name: site.to_owned(),
                    assignment_index: index,
                    cidr_blocks: spec.cidr_blocks.clone(),
                    node_regexes: spec.node_regex.clone(),
                    allocator: self.assigner.snapshot(&assignment.pools),
                }));
            }
        }
        all.sort_by(|a, b| a.key.cmp(&b.key));
        all
    }
}
