//! Keeps each Proxy's access files current.
//!
//! This loop writes one ConfigMap and nothing else, so that no gate, slow webhook or backlog of
//! statuses can stand between a revocation and the data plane.

mod build;
mod decide;
mod edits;
mod observe;
mod triggers;

use std::sync::Arc;

use kube::ResourceExt;
use kube_utils::{
    Failure, Key, Next, OnDemand, Reconciler, Runtime, Write, Writer, children::Children, meta::is_deleting,
};
use serde_json::json;

use self::{
    decide::{Decision, amended, decide},
    edits::{Edits, Settled, Since},
    observe::{Caches, Observed},
};
use crate::{
    access::{Edit, FILES, Trust},
    api::{Backend, PROXY_MANAGER, Proxy, Role, RoleBinding, RpcPermission},
    compilations::{Compilation, Compilations},
    kinds::ConfigMap,
    options::{Options, bounded_loop},
};

pub(crate) const LOOP: &str = "access";

struct AccessFileReconciler {
    caches: Caches,
    children: Children<Proxy>,
    compilations: Compilations,
    edits: Edits,
    writer: Writer,
    trust: Trust,
}

pub(crate) fn install(
    runtime: &mut Runtime,
    compilations: &Compilations,
    config_maps: OnDemand<ConfigMap>,
    options: &Options,
) {
    let caches = Caches::new(runtime, config_maps);
    let edits = Edits::default();
    let wakes = triggers::wakes(bounded_loop(LOOP), &caches, &edits);
    let reconciler = AccessFileReconciler {
        children: runtime.children(&caches.proxies, PROXY_MANAGER).urgent(),
        caches,
        edits,
        compilations: compilations.clone(),
        writer: runtime.writer(PROXY_MANAGER).urgent(),
        trust: options.trust(),
    };
    runtime.reconcile(wakes, reconciler);
}

impl Reconciler for AccessFileReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        self.compilations.set_foreign(key, false);
        let since = self.edits.begin_pass(key);
        let Some((installation, config_map)) = self.caches.files(key).await? else {
            self.forget(key);
            return Ok(Next::OnChange);
        };
        let is_amended = match &config_map {
            Some(map) => self.amend(&installation.proxy, map, since).await?,
            None => false,
        };
        if !is_amended {
            self.compile(key, self.caches.observe(installation, config_map)).await?;
        }
        Ok(Next::OnChange)
    }

    async fn begin_term(&self) {
        self.compilations.clear();
        self.edits.clear();
        self.caches.config_maps.clear();
    }

    fn unserved(&self, key: &Key) {
        self.compilations
            .set_foreign(key, self.caches.proxies.get(key).is_some());
        self.forget(key);
    }
}

impl AccessFileReconciler {
    /// Rewrites only the entries of the Backends that were edited, and returns whether that was enough.
    async fn amend(&self, proxy: &Proxy, map: &ConfigMap, since: Since) -> Result<bool, Failure> {
        let Since { settled, edits } = since;
        let Some(mut settled) = settled.filter(|it| it.resource_version == map.resource_version()) else {
            return Ok(false);
        };
        let key = Key::of(proxy);
        if !edits.is_empty() {
            let services_in = |namespace: &str| self.caches.services_by_namespace.get(namespace);
            let amend = |file: &str, edit: &Edit| settled.basis.amend(proxy, &self.trust, file, edit, services_in);
            let compilation = self.compilations.get(proxy);
            let Some(file) = compilation.and_then(|it| amended(map, &it, &edits, amend)) else {
                return Ok(false);
            };
            let write = Write::patch(map, json!({"data": {FILES[0]: file}}));
            // A compilation reports a refusal, and deals with what admission has changed.
            match self.caches.config_maps.write(map, self.writer.send(write)).await {
                Ok(stored) if stored.data.get(FILES[0]) == Some(&file) => {
                    settled.resource_version = stored.resource_version();
                }
                Err(failure) if failure.is_waiting() => return Err(failure),
                _ => return Ok(false),
            }
            for edit in &edits {
                self.compilations.revise(&key, &edit.after);
            }
        }
        self.edits.settle(&key, settled);
        Ok(true)
    }

    async fn compile(&self, key: &Key, observed: Observed) -> Result<(), Failure> {
        let proxy = Arc::clone(&observed.installation.proxy);
        let found = observed.config_map.clone();
        let decision = decide(observed, &self.trust);
        if self.writer.is_dry_run() {
            self.add_to_plan(key, &decision);
        }
        let mut compilation = decision.compilation;
        if let Some(desired) = &decision.desired {
            let resource_version = found.as_ref().and_then(|map| map.resource_version());
            match self
                .caches
                .config_maps
                .keep(&self.children, &proxy, found, desired)
                .await
            {
                Ok(_) => compilation.is_stored = true,
                Err(failure) if failure.is_waiting() => return Err(failure),
                Err(failure) => compilation.fault = Some(failure),
            }
            if let Some(basis) = decision.basis.filter(|_| compilation.is_stored) {
                self.edits.settle(
                    key,
                    Settled {
                        basis,
                        resource_version,
                    },
                );
            }
        }
        let outcome = compilation.fault.clone().map_or(Ok(()), Err);
        self.publish(key, (!is_deleting(&*proxy)).then_some(compilation));
        outcome
    }

    fn forget(&self, proxy: &Key) {
        self.edits.add(proxy, None);
        self.publish(proxy, None);
    }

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
