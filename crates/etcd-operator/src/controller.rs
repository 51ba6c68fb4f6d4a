use kube_utils::{CancellationToken, Election, Failure, Key, Next, Runtime, RuntimeError, Standalone};

use crate::{Options, clusters, requests};

/// The controller on its own, with no listener. To share a Lease, watches or metrics with other
/// controllers, use [`install`] instead.
///
/// Only one controller may act on a cluster at a time.
pub struct Controller(Standalone);

impl Controller {
    /// A controller for the clusters in all namespaces.
    pub fn new(client: kube::Client, options: Options) -> Self {
        Self(Standalone::new(client, move |runtime, namespace| {
            install_within(runtime, options.clone(), namespace)
        }))
    }

    /// Runs without a Lease until `stop`, and returns at once if that has already happened.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), RuntimeError> {
        self.0.run(stop).await
    }

    /// Runs under a Lease until SIGTERM or SIGINT, and then hands it back.
    pub async fn run_elected(&self, election: Election) -> Result<(), RuntimeError> {
        self.0.run_elected(election).await
    }

    /// Takes at most one step for one cluster, and waits for any backup or transfer that it starts.
    /// It lists all that it watches in that namespace first, so it suits tools and tests.
    ///
    /// Some steps wait for time to pass between two calls on the same controller. It says when the
    /// next call is due.
    pub async fn reconcile(&self, cluster: &Key) -> Result<Next, Failure> {
        let mut passes = self.0.single_passes(cluster.namespace()).await?;
        passes.reconcile(clusters::LOOP, cluster).await
    }
}

/// Adds the controller to a runtime.
pub fn install(runtime: &mut Runtime, options: Options) -> Result<(), RuntimeError> {
    runtime.controller(|runtime| install_within(runtime, options, None))
}

fn install_within(runtime: &mut Runtime, options: Options, namespace: Option<&str>) -> Result<(), RuntimeError> {
    let caches = clusters::Caches::new(runtime, namespace);
    requests::install(runtime, &caches, &options.clock);
    clusters::install(runtime, options, caches)
}
