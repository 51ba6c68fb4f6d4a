//! The counters and histograms. Each reconciler registers its own gauges, which are read from the caches.

use kube_utils::{
    Loop, Runtime,
    metrics::{gauge_by, register},
};
use prometheus::{HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, Result};

const BUCKETS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0,
];

#[derive(Clone)]
pub(crate) struct Metrics {
    pub(crate) allocations: IntCounter,
    pub(crate) releases: IntCounter,
    pub(crate) exhaustions: IntCounter,
    pub(crate) crd_seconds: HistogramVec,
    pub(crate) crd_errors: IntCounterVec,
    pass_seconds: HistogramVec,
    passes: IntCounterVec,
    errors: IntCounterVec,
    retries: IntCounterVec,
    is_leader: IntGauge,
    transitions: IntCounter,
}

impl Metrics {
    pub(crate) fn new(runtime: &mut Runtime) -> Result<Self> {
        let registry = runtime.registry();
        let counter = |name, help| register(registry, IntCounter::with_opts(opts(name, help)));
        let counters = |name, help, labels| register(registry, IntCounterVec::new(opts(name, help), labels));
        let seconds = |name, help, labels| {
            register(
                registry,
                HistogramVec::new(HistogramOpts::from(opts(name, help)).buckets(BUCKETS.into()), labels),
            )
        };
        let metrics = Self {
            allocations: counter("pod_cidr_allocations_total", "Blocks reserved for Nodes.")?,
            releases: counter("pod_cidr_releases_total", "Blocks freed by the deletion of a Node.")?,
            exhaustions: counter("pod_cidr_exhaustion_total", "Attempts that found a family full.")?,
            crd_seconds: seconds("crd_ensure_duration_seconds", "Time to make sure of a CRD.", &["crd"])?,
            crd_errors: counters("crd_ensure_errors_total", "Failures to make sure of a CRD.", &["crd"])?,
            pass_seconds: seconds("reconciliation_duration_seconds", "Length of a pass.", &["controller"])?,
            passes: counters("reconciliation_total", "Passes.", &["controller", "result"])?,
            errors: counters("reconciliation_errors_total", "Passes that failed.", &["controller"])?,
            retries: counters(
                "workqueue_retries_total",
                "Passes that are to be tried again.",
                &["controller"],
            )?,
            is_leader: register(
                registry,
                IntGauge::with_opts(opts("leader_is_leader", "1 on the leader.")),
            )?,
            transitions: counter(
                "leader_election_transitions_total",
                "Times that the lead was gained or lost.",
            )?,
        };
        let shared = metrics.clone();
        runtime.while_leading(move || {
            let term = Term::begin(shared.clone());
            async move {
                let _term = term;
                std::future::pending::<()>().await;
            }
        });
        Ok(metrics)
    }

    /// The loop, with its passes counted under this value of the label `controller`.
    pub(crate) fn counted(&self, controller: &'static str, spec: Loop) -> Loop {
        let seconds = self.pass_seconds.clone();
        let successes = self.passes.with_label_values(&[controller, "success"]);
        let failures = self.passes.with_label_values(&[controller, "error"]);
        let errors = self.errors.with_label_values(&[controller]);
        let retries = self.retries.with_label_values(&[controller]);
        spec.observed_by(move |outcome, length| {
            seconds.with_label_values(&[controller]).observe(length.as_secs_f64());
            let Err(failure) = outcome else { return successes.inc() };
            failures.inc();
            errors.inc();
            retries.inc_by((!failure.is_stalled()).into());
        })
    }
}

/// Registers a gauge with a series for each Site or pool that `measure` names.
pub(crate) fn gauge(
    registry: &Registry,
    name: &str,
    help: &str,
    label: &str,
    measure: impl Fn() -> Vec<(String, usize)> + Send + Sync + 'static,
) -> Result<()> {
    gauge_by(registry, opts(name, help), label, measure)
}

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("unbounded_cni_controller")
}

/// Shows this replica as the leader until it is dropped.
struct Term(Metrics);

impl Term {
    fn begin(metrics: Metrics) -> Self {
        metrics.is_leader.set(1);
        metrics.transitions.inc();
        Self(metrics)
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        self.0.is_leader.set(0);
        self.0.transitions.inc();
    }
}
