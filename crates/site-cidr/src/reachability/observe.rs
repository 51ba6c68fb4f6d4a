//! Everything that a [`Topology`] is made of.

use std::sync::Arc;

use kube_utils::{Cache, Runtime};

use crate::{
    api::{GatewayPool, GatewayPoolPeering, Site, SiteGatewayPoolAssignment, SitePeering},
    loops::limited,
    topology::Topology,
};

#[derive(Clone)]
pub(crate) struct Caches {
    pub(crate) sites: Cache<Site>,
    pub(crate) pools: Cache<GatewayPool>,
    pub(crate) assignments: Cache<SiteGatewayPoolAssignment>,
    pub(crate) site_peerings: Cache<SitePeering>,
    pub(crate) pool_peerings: Cache<GatewayPoolPeering>,
}

impl Caches {
    pub(crate) fn of(runtime: &mut Runtime) -> Self {
        Self {
            sites: runtime.cache(limited()),
            pools: runtime.cache(limited()),
            assignments: runtime.cache(limited()),
            site_peerings: runtime.cache(limited()),
            pool_peerings: runtime.cache(limited()),
        }
    }

    /// Whether every object decodes.
    pub(super) fn is_whole(&self) -> bool {
        !(self.sites.has_undecodable()
            || self.pools.has_undecodable()
            || self.assignments.has_undecodable()
            || self.site_peerings.has_undecodable()
            || self.pool_peerings.has_undecodable())
    }

    pub(super) fn with_topology<T>(&self, read: impl FnOnce(&Topology) -> T) -> T {
        read(&Topology::new(
            self.sites.list().iter().map(Arc::as_ref),
            self.pools.list().iter().map(Arc::as_ref),
            self.assignments.list().iter().map(Arc::as_ref),
            self.site_peerings.list().iter().map(Arc::as_ref),
            self.pool_peerings.list().iter().map(Arc::as_ref),
        ))
    }
}
