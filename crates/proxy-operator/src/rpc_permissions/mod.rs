//! Tells each RpcPermission what the Proxies have made of it.

use kube_utils::{Failure, Next, ObjectReconciler, Pass, Runtime, Watch};

use crate::{
    api::RpcPermission,
    compilations::Reporter,
    options::{Options, bounded_loop},
};

pub(crate) const LOOP: &str = "rpc-permissions";

struct RpcPermissionReconciler {
    reporter: Reporter,
}

pub(crate) fn install(runtime: &mut Runtime, reporter: &Reporter, options: &Options) {
    let permissions = runtime.cache(Watch::all());
    let wakes = reporter.wakes(bounded_loop(LOOP), &permissions);
    // Heimdallr's own role may not write it.
    let passes = options.passes(runtime, &permissions).with_optional_status();
    let reporter = reporter.clone();
    runtime.reconcile(wakes, passes.by(RpcPermissionReconciler { reporter }));
}

impl ObjectReconciler for RpcPermissionReconciler {
    type Object = RpcPermission;

    async fn reconcile(&self, pass: &mut Pass<RpcPermission>) -> Result<Next, Failure> {
        let findings = match self.reporter.observe(pass) {
            Ok(findings) => findings,
            Err(next) => return Ok(next),
        };
        self.reporter.warn(&**pass.object(), &findings, None);
        if !pass.is_paused() {
            pass.report(findings.state());
        }
        Ok(Next::OnChange)
    }

    async fn while_paused(&self, pass: &mut Pass<RpcPermission>) -> Result<Next, Failure> {
        self.reconcile(pass).await
    }
}
