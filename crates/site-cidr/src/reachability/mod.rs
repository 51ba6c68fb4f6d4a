//! Keeps the pools' lists of Sites, and the status of each Site peering.

pub(crate) mod observe;
mod status;
mod warnings;

use std::sync::Arc;

use kube::ResourceExt;
use kube_utils::{Change, Failure, Key, Loop, Next, Object, Pass, Passes, Reconciler, Runtime, Write, meta::name};

use self::observe::Caches;
use crate::{
    api::{GatewayPool, GatewayPoolStatus, SitePeering},
    context::Context,
    input::warning::{self, Warning},
    loops::{about, each, report, report_undecodable, warn_of_undecodable, whole},
    metrics::gauge,
    options::NAME,
    topology::Topology,
};

struct ReachabilityReconciler {
    context: Arc<Context>,
    caches: Caches,
    peerings: Passes<SitePeering>,
    workers: usize,
}

impl Reconciler for ReachabilityReconciler {
    async fn reconcile(&self, _: &Key) -> Result<Next, Failure> {
        let pools = self.caches.pools.list();
        let peerings = self.caches.site_peerings.list();
        let mut of_pools = Vec::new();
        let mut of_peerings = Vec::new();
        self.caches.with_topology(|topology| {
            let is_whole = self.caches.is_whole();
            for pool in &pools {
                of_pools.extend(status::of_pool(pool, topology, is_whole).map(|status| self.write_lists(pool, status)));
            }
            let is_unreadable = |site: &str| self.caches.sites.undecodable(&Key::cluster(site)).is_some();
            for peering in &peerings {
                let mut pass = self.peerings.begin(Arc::clone(peering));
                let state = status::of_peering(peering, topology, is_unreadable, &mut pass.status);
                let invalid = warnings::of_site_peering(peering);
                self.warn(&**peering, &invalid);
                report(&mut pass, warning::state(&invalid).unwrap_or(state));
                of_peerings.push(finish(pass));
            }
        });
        for assignment in self.caches.assignments.each() {
            self.warn(&*assignment, &warnings::of_assignment(&assignment, &self.caches));
        }
        for peering in self.caches.pool_peerings.each() {
            self.warn(&*peering, &warnings::of_pool_peering(&peering, &self.caches));
        }
        let pools = each(of_pools, self.workers).await;
        let peerings = each(of_peerings, self.workers).await;
        pools.and(peerings).map(|()| Next::OnChange)
    }
}

impl ReachabilityReconciler {
    fn warn(&self, link: &impl Object, found: &[Warning]) {
        for reason in warnings::REASONS {
            (self.context.events).standing(link, reason, warning::messages(found, reason));
        }
    }

    /// The rest of a pool's status is written by the pass over its members.
    async fn write_lists(&self, pool: &GatewayPool, status: GatewayPoolStatus) -> Result<(), Failure> {
        let written = self.context.writer.send(Write::status(pool, &status)).await;
        written.map(drop).map_err(about::<GatewayPool>(name(pool)))
    }
}

async fn finish(pass: Pass<SitePeering>) -> Result<(), Failure> {
    let step = format!("SitePeering {}", name(&**pass.object()));
    let finished = pass.finish(Ok(Next::OnChange)).await;
    finished.map(drop).map_err(|failure| failure.during(&step))
}

pub(crate) fn install(runtime: &mut Runtime, context: &Arc<Context>, workers: usize) -> prometheus::Result<()> {
    fn always<K>(_: &Change<K>) -> Vec<Key> {
        vec![whole()]
    }
    let caches = Caches::of(runtime);
    let register = |metric, help, measure: fn(&Topology, &str) -> usize| {
        let caches = caches.clone();
        gauge(runtime.registry(), metric, help, "pool", move || {
            let pools = caches.pools.list();
            caches.with_topology(|topology| {
                let series = |pool: &Arc<GatewayPool>| (pool.name_any(), measure(topology, name(&**pool)));
                pools.iter().map(series).collect()
            })
        })
    };
    register(
        "gateway_pool_reachable_sites_total",
        "Sites that a pool reaches.",
        |topology, pool| topology.reachable_sites(pool).len(),
    )?;
    register(
        "gateway_pool_routes_total",
        "Ranges that a pool reaches.",
        |topology, pool| topology.routes(pool).len(),
    )?;

    let events = &context.events;
    let peerings = runtime
        .passes(&caches.site_peerings, NAME)
        .with_clock(context.options.clock.clone());
    warn_of_undecodable(runtime, events, "undecodable-assignments", &caches.assignments);
    warn_of_undecodable(runtime, events, "undecodable-pool-peerings", &caches.pool_peerings);
    report_undecodable(
        runtime,
        events,
        "undecodable-site-peerings",
        &caches.site_peerings,
        &peerings,
    );

    let spec = Loop::new("reachability")
        .on(&caches.sites, always)
        .on(&caches.pools, always)
        .on(&caches.assignments, always)
        .on(&caches.site_peerings, always)
        .on(&caches.pool_peerings, always);
    let reconciler = ReachabilityReconciler {
        context: Arc::clone(context),
        caches,
        peerings,
        workers,
    };
    runtime.reconcile(context.metrics.counted("Peerings", spec), reconciler);
    Ok(())
}
