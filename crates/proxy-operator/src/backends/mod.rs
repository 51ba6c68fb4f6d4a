//! Tells each Backend what the Proxies have made of it.

mod status;

use kube_utils::{Failure, Next, ObjectReconciler, Pass, Runtime, Watch};

pub(crate) use self::status::{refused_credentials, state_of_hooks};
use crate::{
    api::Backend,
    compilations::Reporter,
    options::{Options, bounded_loop},
};

pub(crate) const LOOP: &str = "backends";

struct BackendReconciler {
    reporter: Reporter,
}

pub(crate) fn install(runtime: &mut Runtime, reporter: &Reporter, options: &Options) {
    let backends = runtime.cache(Watch::all());
    let wakes = reporter.wakes(bounded_loop(LOOP), &backends);
    let passes = options.passes(runtime, &backends);
    let reporter = reporter.clone();
    runtime.reconcile(wakes, passes.by(BackendReconciler { reporter }));
}

impl ObjectReconciler for BackendReconciler {
    type Object = Backend;

    async fn reconcile(&self, pass: &mut Pass<Backend>) -> Result<Next, Failure> {
        let findings = match self.reporter.observe(pass) {
            Ok(findings) => findings,
            Err(next) => return Ok(next),
        };
        let backend = pass.object().clone();
        self.reporter.warn(&*backend, &findings, refused_credentials(&backend));
        pass.status = status::of(&backend, &findings, |key| self.reporter.has_proxy(key), pass.now());
        if !pass.is_paused() {
            pass.report(status::state(&backend, &pass.status, &findings));
        }
        Ok(Next::OnChange)
    }

    async fn while_paused(&self, pass: &mut Pass<Backend>) -> Result<Next, Failure> {
        self.reconcile(pass).await
    }

    async fn begin_term(&self) {
        self.reporter.await_compilations().await;
    }

    /// It stops saying that it is served.
    async fn finalize(&self, pass: &mut Pass<Backend>) -> Result<Next, Failure> {
        self.reconcile(pass).await
    }
}
