//! The reconcilers of our GatewayClasses and their Gateways, which only report.

mod listeners;
mod observe;
mod status;

use kube_utils::{
    Cache, Clock, Failure, Key, Next, Reconciler, Runtime, Write, Writer,
    conditions::{self, Verdict},
};

pub(crate) use self::listeners::{admits, is_named, narrower, shared_hosts};
use self::observe::Caches;
use crate::{
    access::Trust,
    api::{ACCEPTED, GATEWAY_MANAGER},
    kinds::gateway::{Gateway, GatewayClass, HttpRoute},
    options::Options,
    routing::{Entrance, every},
};

struct GatewayClassReconciler {
    classes: Cache<GatewayClass>,
    writer: Writer,
    clock: Clock,
}

struct GatewayReconciler {
    caches: Caches,
    trust: Trust,
    writer: Writer,
    clock: Clock,
}

pub(crate) fn install(runtime: &mut Runtime, options: &Options) {
    let caches = Caches::new(runtime);
    // A class is the whole cluster's, and so is left to an installation that serves all of it.
    if options.served_namespaces.is_empty() {
        let reconciler = GatewayClassReconciler {
            classes: caches.classes.clone(),
            writer: runtime.writer(GATEWAY_MANAGER),
            clock: options.clock.clone(),
        };
        runtime.reconcile(options.worker_loop("gateway-classes").of(&caches.classes), reconciler);
    }

    let wakes = options
        .worker_loop("gateways")
        .of(&caches.gateways)
        .on(&caches.classes, every(&caches.gateways, |_| true))
        .on(&caches.proxies, every(&caches.gateways, |_| true))
        .on(&caches.namespaces, every(&caches.gateways, |_| true))
        .on(&caches.services, every(&caches.gateways, Entrance::moves))
        .on(&caches.routes, |change| {
            change.states().flat_map(HttpRoute::gateways).collect()
        });
    let reconciler = GatewayReconciler {
        caches,
        trust: options.trust(),
        writer: runtime.writer(GATEWAY_MANAGER),
        clock: options.clock.clone(),
    };
    runtime.reconcile(wakes, reconciler);
}

impl Reconciler for GatewayClassReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        if let Some(class) = self.classes.get(key).filter(|class| class.is_ours()) {
            let mut status = class.status.clone();
            let generation = class.metadata.generation;
            conditions::set(
                &mut status.conditions,
                ACCEPTED,
                accepted(),
                generation,
                self.clock.now(),
            );
            self.writer.send(Write::status(&*class, &status)).await?;
        }
        Ok(Next::OnChange)
    }
}

impl Reconciler for GatewayReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        if let Some(observed) = self.caches.observe(key, &self.trust) {
            let status = status::of(&observed, self.clock.now());
            // A plan does not show what a status says already.
            for complaint in status::complaints(&status) {
                self.writer.problem::<Gateway>(key, &complaint);
            }
            self.writer.send(Write::status(&*observed.gateway, &status)).await?;
        }
        Ok(Next::OnChange)
    }
}

fn accepted() -> Verdict {
    Verdict::yes(ACCEPTED, "its HTTPRoutes become Backends")
}
