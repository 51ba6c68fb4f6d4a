//! What a pass over a Site goes by.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use kube_utils::{Cache, meta::name, status::State};
use parking_lot::RwLock;

use crate::{
    api::{GatewayPool, Site, SiteNodeSlice},
    awaited::Awaited,
    context::Context,
    gateways::observe::{among, is_in_unreadable_pool},
    loops::is_same_spec,
    membership::directory::{Directory, ParsedSite},
    node::{pod_cidrs, slim::Slim},
};

#[derive(Clone)]
pub(super) struct Caches {
    pub(super) nodes: Cache<Slim<Node>>,
    pub(super) sites: Cache<Site>,
    pub(super) slices: Cache<SiteNodeSlice>,
    pub(super) pools: Cache<GatewayPool>,
    pub(super) awaited_sites: Awaited<Site>,
    pub(super) awaited_pools: Awaited<GatewayPool>,
    pub(super) directory: Arc<RwLock<Directory>>,
}

pub(super) struct Observed {
    pub(super) parsed: Arc<ParsedSite>,
    pub(super) all_sites: Vec<Arc<Site>>,
    /// Gateways too.
    pub(super) members: Vec<Arc<Slim<Node>>>,
    /// The members, less those of a pool that does not decode, or is awaited.
    pub(super) possible_workers: Vec<Arc<Slim<Node>>>,
    pub(super) unserved: Vec<Unserved>,
    /// Why the first member whose labels cannot be put right has them wrong.
    pub(super) mislabelled: Option<State>,
    pub(super) pools: Vec<Arc<GatewayPool>>,
    /// Those of every Site.
    pub(super) slices: Vec<Arc<SiteNodeSlice>>,
    /// `None` until its loop has looked at this spec.
    pub(super) kube_proxy: Option<State>,
}

/// A member without a pod CIDR.
pub(super) struct Unserved {
    pub(super) node: Arc<Slim<Node>>,
    /// Why its pass has failed, if it has.
    pub(super) cause: Option<State>,
}

impl Caches {
    /// `None` if the directory has yet to hear of this spec. A pass follows when it has.
    pub(super) fn observe(&self, site: &Site, context: &Context) -> Option<Observed> {
        let parsed = self.directory.read().get(name(site))?;
        if !is_same_spec(site, &*parsed.site) {
            return None;
        }
        let members = self.members(&parsed);
        let unserved = members
            .iter()
            .filter(|node| pod_cidrs(node).is_empty())
            .map(|node| Unserved {
                node: Arc::clone(node),
                cause: context.findings.node(node, site),
            });
        let unserved = unserved.collect();
        let mislabelled = members.iter().find_map(|node| {
            let cause = (context.findings.node(node, site)).or_else(|| context.findings.proxy_label(node, site))?;
            let message = format!("cannot label Node {}: {}", name(&node.0), cause.message);
            Some(State { message, ..cause })
        });
        let pools = self.pools.list();
        let mut possible_workers = members.clone();
        possible_workers.retain(|node| {
            !is_in_unreadable_pool(node, &self.pools) && self.awaited_pools.by(node, among(&pools)).is_none()
        });
        let kube_proxy = match context.coverage.get() {
            Some(_) => context.findings.kube_proxy(site),
            None => Some(State::ready("Unmanaged", "kube-proxy is not managed")),
        };
        Some(Observed {
            parsed,
            all_sites: self.sites.list(),
            members,
            possible_workers,
            unserved,
            mislabelled,
            pools,
            slices: self.slices.list(),
            kube_proxy,
        })
    }

    fn members(&self, parsed: &Arc<ParsedSite>) -> Vec<Arc<Slim<Node>>> {
        let candidates = self.directory.read().candidates(parsed);
        let is_member = |node: &Node| {
            let directory = self.directory.read();
            let is_elsewhere = self
                .awaited_sites
                .by(node, |site| directory.get(site).is_some())
                .is_some();
            !is_elsewhere && (directory.site_of(node)).is_some_and(|its| name(&*its.site) == name(&*parsed.site))
        };
        let nodes = candidates.iter().filter_map(|key| self.nodes.get(key));
        nodes.filter(|node| is_member(node)).collect()
    }
}
