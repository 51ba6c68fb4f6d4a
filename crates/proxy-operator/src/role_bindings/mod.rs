//! Warns each RoleBinding of what the Proxies have left out of it. The kind has no status.

use kube_utils::{Cache, Failure, Key, Next, Reconciler, Runtime, Watch};

use crate::{api::RoleBinding, compilations::Reporter, options::bounded_loop};

pub(crate) const LOOP: &str = "role-bindings";

struct RoleBindingReconciler {
    reporter: Reporter,
    bindings: Cache<RoleBinding>,
}

pub(crate) fn install(runtime: &mut Runtime, reporter: &Reporter) {
    let bindings = runtime.cache(Watch::all());
    let wakes = reporter.wakes(bounded_loop(LOOP), &bindings);
    let reporter = reporter.clone();
    runtime.reconcile(wakes, RoleBindingReconciler { reporter, bindings });
}

impl Reconciler for RoleBindingReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        if let Some(binding) = self.bindings.get(key)
            && let Some(findings) = self.reporter.findings(&*binding)
        {
            self.reporter.warn(&*binding, &findings, None);
        }
        Ok(Next::OnChange)
    }
}
