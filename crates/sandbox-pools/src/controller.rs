use std::sync::Arc;

use kube_utils::{CancellationToken, Election, Failure, Key, Next, Runtime, RuntimeError, Standalone};

use crate::{Options, Part, claims, member::inventory::Inventory, policy::Policies, pools, sandboxes, templates};

/// The controllers on their own, with no listener. To share a Lease or metrics with other controllers,
/// use [`install`] instead.
pub struct Controller {
    all: Standalone,
    // A single pass lists only the kinds that its own part needs.
    sandboxes: Standalone,
    templates: Standalone,
    pools: Standalone,
    claims: Standalone,
}

impl Controller {
    /// Controllers for the namespaces that `options` names.
    pub fn new(client: kube::Client, options: Options) -> Self {
        let only = |part| {
            standalone(
                client.clone(),
                Options {
                    parts: vec![part],
                    ..options.clone()
                },
            )
        };
        Self {
            sandboxes: only(Part::Sandbox),
            templates: only(Part::Template),
            pools: only(Part::WarmPool),
            claims: only(Part::Claim),
            all: standalone(client, options),
        }
    }

    /// Runs without a Lease until `stop`, and returns at once if that has already happened.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), RuntimeError> {
        self.all.run(stop).await
    }

    /// Works while it holds the Lease, until SIGTERM or SIGINT.
    pub async fn run_elected(&self, election: Election) -> Result<(), RuntimeError> {
        self.all.run_elected(election).await
    }

    /// Lists the object's namespace, makes one pass over the object of the kind that `part` is for,
    /// and says when the next is due.
    pub async fn reconcile(&self, part: Part, key: &Key) -> Result<Next, Failure> {
        let (standalone, name) = match part {
            Part::Sandbox => (&self.sandboxes, sandboxes::LOOP),
            Part::Template => (&self.templates, templates::LOOP),
            Part::WarmPool => (&self.pools, pools::LOOP),
            Part::Claim => (&self.claims, claims::LOOP),
        };
        let mut passes = standalone.single_passes(key.namespace()).await?;
        passes.reconcile(name, key).await
    }
}

fn standalone(client: kube::Client, options: Options) -> Standalone {
    Standalone::new(client, move |runtime, namespace| {
        let namespace = namespace.map(str::to_owned).or(options.namespace.clone());
        install(
            runtime,
            Options {
                namespace,
                ..options.clone()
            },
        )
    })
}

/// Adds the controllers to a runtime. Call it once for each runtime.
pub fn install(runtime: &mut Runtime, options: Options) -> Result<(), RuntimeError> {
    let options = Arc::new(options);
    let runs = |part| options.parts.contains(&part);
    // Each part waits for its own caches and the shared ones above it, so Sandboxes do not wait for pools.
    runtime.controller(|runtime| {
        let needs_members = runs(Part::WarmPool) || runs(Part::Claim);
        let policies = (needs_members || runs(Part::Template)).then(|| Policies::new(runtime, &options));
        if let Some(policies) = policies.as_ref().filter(|_| runs(Part::Template)) {
            runtime.controller(|runtime| templates::install(runtime, &options, policies))?;
        }
        let install_sandboxes = |runtime: &mut Runtime| sandboxes::install(runtime, &options, policies.clone());
        let sandbox_loop = runs(Part::Sandbox)
            .then(|| runtime.controller(install_sandboxes))
            .transpose()?;
        let Some(policies) = policies.filter(|_| needs_members) else {
            return Ok(());
        };
        let inventory = Inventory::new(runtime, &options, sandbox_loop);
        if runs(Part::WarmPool) {
            runtime.controller(|runtime| pools::install(runtime, &inventory, &policies))?;
        }
        if runs(Part::Claim) {
            runtime.controller(|runtime| claims::install(runtime, &inventory, &policies))?;
        }
        Ok(())
    })
}
