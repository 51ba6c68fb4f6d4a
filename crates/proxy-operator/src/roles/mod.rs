//! Tells each Role what the Proxies have made of it, and what it is bound to.

mod status;

use kube_utils::{Cache, Failure, Index, Key, Next, ObjectReconciler, Pass, Runtime, Watch};

use crate::{
    api::{Role, RoleBinding},
    compilations::Reporter,
    options::{Options, bounded_loop},
};

pub(crate) const LOOP: &str = "roles";

struct RoleReconciler {
    reporter: Reporter,
    /// By the key of their Role.
    bindings: Index<RoleBinding>,
}

pub(crate) fn install(runtime: &mut Runtime, reporter: &Reporter, options: &Options) {
    let roles = runtime.cache(Watch::all());
    let bindings: Cache<RoleBinding> = runtime.cache(Watch::all());
    let wakes = reporter.wakes(bounded_loop(LOOP), &roles);
    let wakes = wakes.on(&bindings, |change| change.states().map(RoleBinding::role).collect());
    let passes = options.passes(runtime, &roles);
    let reconciler = RoleReconciler {
        reporter: reporter.clone(),
        bindings: bindings.index(|binding| vec![binding.role().to_string()]),
    };
    runtime.reconcile(wakes, passes.by(reconciler));
}

impl ObjectReconciler for RoleReconciler {
    type Object = Role;

    async fn reconcile(&self, pass: &mut Pass<Role>) -> Result<Next, Failure> {
        let findings = match self.reporter.observe(pass) {
            Ok(findings) => findings,
            Err(next) => return Ok(next),
        };
        let role = pass.object().clone();
        self.reporter.warn(&*role, &findings, None);
        if findings.live().next().is_some() {
            let bindings = self.bindings.get(&Key::of(&*role).to_string());
            pass.status.backends = status::subjects(&role, &bindings, &findings, &self.reporter.trust);
        }
        if !pass.is_paused() {
            pass.report(findings.state());
        }
        Ok(Next::OnChange)
    }

    async fn while_paused(&self, pass: &mut Pass<Role>) -> Result<Next, Failure> {
        self.reconcile(pass).await
    }
}
