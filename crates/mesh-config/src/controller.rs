use kube_utils::{CancellationToken, Election, Failure, Key, Next, Runtime, RuntimeError, Standalone};

use crate::{Options, api::DEFAULT_NAME, projections, taints};

/// Projection, and the taint guard if it is on, with no listener. To share a Lease, watches or metrics with other
/// controllers, use [`install`] instead.
pub struct Controller(Standalone);

impl Controller {
    /// A controller for the MeshConfigs in all namespaces.
    pub fn new(client: kube::Client, options: Options) -> Self {
        Self(Standalone::new(client, move |runtime, namespace| {
            wire(runtime, options.clone(), namespace)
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

    /// Makes one pass over one object. Why that failed is in its status too. An object that is missing,
    /// or not named `default`, needs nothing done.
    pub async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        if key.name() != DEFAULT_NAME || key.namespace().is_none() {
            return Ok(Next::OnChange);
        }
        let mut passes = self.0.single_passes(key.namespace()).await?;
        passes.reconcile(projections::LOOP_NAME, key).await
    }
}

/// Adds projection, and the taint guard if it is on, to a runtime. Admission and the [`Injector`](crate::Injector) are added apart.
pub fn install(runtime: &mut Runtime, options: Options) -> Result<(), RuntimeError> {
    wire(runtime, options, None)
}

/// A `namespace` is that of a single pass over a MeshConfig.
fn wire(runtime: &mut Runtime, options: Options, namespace: Option<&str>) -> Result<(), RuntimeError> {
    // Nodes belong to no namespace, so they are left to an installation that serves all.
    if options.taint_guard && namespace.is_none() && runtime.namespaces().is_empty() {
        runtime.controller(|runtime| taints::install(runtime, &options))?;
    }
    runtime.controller(|runtime| projections::install(runtime, options, namespace))
}
