//! The series that dashboards for Aether's own controller expect of a reconciler.

use std::time::Duration;

use kube_utils::{Failure, Next, metrics::register};
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry};

pub(crate) struct PassMetrics {
    seconds: Histogram,
    successes: IntCounter,
    failures: IntCounter,
    errors: IntCounter,
}

impl PassMetrics {
    pub(crate) fn new(registry: &Registry, controller: &str) -> prometheus::Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).const_label("controller", controller);
        let passes = opts(
            "controller_runtime_reconcile_total",
            "Passes. One that finds an invalid spec is a success.",
        );
        let passes = register(registry, IntCounterVec::new(passes, &["result"]))?;
        let errors = opts(
            "controller_runtime_reconcile_errors_total",
            "Passes that failed, and are retried.",
        );
        let seconds = HistogramOpts::from(opts("controller_runtime_reconcile_time_seconds", "Length of a pass."));
        Ok(Self {
            seconds: register(registry, Histogram::with_opts(seconds))?,
            successes: passes.with_label_values(&["success"]),
            failures: passes.with_label_values(&["error"]),
            errors: register(registry, IntCounter::with_opts(errors))?,
        })
    }

    pub(crate) fn count(&self, outcome: &Result<Next, Failure>, length: Duration) {
        self.seconds.observe(length.as_secs_f64());
        if outcome.as_ref().is_err_and(Failure::is_transient) {
            self.failures.inc();
            self.errors.inc();
        } else {
            self.successes.inc();
        }
    }
}
