//! Runs kube-proxy, one DaemonSet for each Site, on the Nodes where the provider does not.

pub(crate) mod coverage;
mod daemon_sets;
mod image;
mod labels;
mod providers;

use std::sync::Arc;

use kube_utils::{Loop, Runtime};

use self::coverage::Coverage;
use crate::context::Context;

/// A plan runs the loops in this order, so each comes after those that it waits for.
pub(crate) fn install(runtime: &mut Runtime, context: &Arc<Context>, workers: usize) {
    let coverage = Arc::new(Coverage::new(runtime));
    context.coverage.get_or_init(|| Arc::clone(&coverage));
    let sets = Loop::new("kube-proxy").concurrency(workers);
    let labels = Loop::new("kube-proxy-labels").concurrency(workers);

    providers::install(runtime, context, &coverage, labels.trigger());
    image::install(runtime, context, &coverage, sets.trigger(), labels.trigger());
    daemon_sets::install(runtime, context, &coverage, sets);
    labels::install(runtime, context, &coverage, labels);
}
