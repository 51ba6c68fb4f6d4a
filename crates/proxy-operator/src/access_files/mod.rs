//! Keeps each Proxy's access files current.
//!
//! This loop writes one ConfigMap and nothing else, so that no gate, slow webhook or backlog of
//! statuses can stand between a revocation and the data plane.

mod build;
mod decide;
mod observe;
mod triggers;

use kube_utils::{Failure, Key, Next, Reconciler, Runtime, Writer, children::Children};

use self::{
    decide::{Decision, decide},
    observe::Caches,
};
use crate::{
    access::Trust,
    api::{Backend, PROXY_MANAGER, Proxy, Role, RoleBinding, RpcPermission},
    compilations::{Compilation, Compilations},
    options::{Options, bounded_loop},
};

pub(crate) const LOOP: &str = "access";

struct AccessFileReconciler {
    caches: Caches,
    children: Children<Proxy>,
    compilations: Compilations,
    writer: Writer,
    trust: Trust,
}

pub(crate) fn install(runtime: &mut Runtime, compilations: &Compilations, options: &Options) {
    let caches = Caches::new(runtime);
    let wakes = triggers::wakes(bounded_loop(LOOP), &caches);
    let reconciler = AccessFileReconciler {
        children: runtime.children(&caches.proxies, PROXY_MANAGER),
        caches,
        compilations: compilations.clone(),
        writer: runtime.writer(PROXY_MANAGER),
        trust: options.trust(),
    };
    runtime.reconcile(wakes, reconciler);
}

impl Reconciler for AccessFileReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        self.compilations.set_foreign(key, false);
        let Some(observed) = self.caches.observe(key) else {
            self.publish(key, None);
            return Ok(Next::OnChange);
        };
        let proxy = observed.installation.proxy.clone();
        let decision = decide(observed, &self.trust);
        if self.writer.is_dry_run() {
            self.add_to_plan(key, &decision);
        }
        let mut compilation = decision.compilation;
        if let Some(desired) = &decision.desired {
            let kept = self.children.keep(&proxy, &self.caches.config_maps, desired).await;
            match kept.map_err(Failure::from) {
                Ok(_) => compilation.is_stored = true,
                Err(failure) if failure.is_waiting() => return Err(failure),
                Err(failure) => compilation.fault = Some(failure),
            }
        }
        let outcome = compilation.fault.clone().map_or(Ok(Next::OnChange), Err);
        self.publish(key, Some(compilation));
        outcome
    }

    async fn begin_term(&self) {
        self.compilations.clear();
    }

    fn unserved(&self, key: &Key) {
        self.compilations
            .set_foreign(key, self.caches.proxies.get(key).is_some());
        self.publish(key, None);
    }
}

impl AccessFileReconciler {
    fn publish(&self, proxy: &Key, compilation: Option<Compilation>) {
        self.compilations
            .publish(proxy, compilation, || self.caches.backends.keys());
    }

    /// Only a plan tells of what is withdrawn. The Proxy's owner may not learn of it, nor cause Events on it.
    fn add_to_plan(&self, proxy: &Key, decision: &Decision) {
        for (backend, change) in &decision.changes {
            self.writer
                .note::<Backend>(backend, &format!("Proxy {proxy}: {change}"));
        }
        for problem in &decision.withdrawn {
            let text = format!("{}: Proxy {proxy}: {}", problem.reason.as_str(), problem.message);
            match problem.kind.as_str() {
                "Backend" => self.writer.problem::<Backend>(&problem.object, &text),
                "Role" => self.writer.problem::<Role>(&problem.object, &text),
                "RoleBinding" => self.writer.problem::<RoleBinding>(&problem.object, &text),
                _ => self.writer.problem::<RpcPermission>(&problem.object, &text),
            }
        }
    }
}
