use kube_utils::{CancellationToken, Election, Failure, Key, Next, OnDemand, Runtime, RuntimeError, Standalone};

use crate::{
    access_files, backends,
    compilations::{Compilations, Reporter},
    gateways, hooks, http_routes, ingresses,
    kinds::SecretDigest,
    metrics,
    options::{Options, Part},
    proxies, role_bindings, roles, rpc_permissions,
};

/// The controllers on their own, with no listener. To share a Lease, watches or metrics with other
/// controllers, use [`install`] instead.
pub struct Controller {
    all: Standalone,
    /// Each part alone, in the order of their declaration.
    parts: [Standalone<Option<Reporter>>; 4],
}

impl Controller {
    /// Controllers for all namespaces.
    pub fn new(client: kube::Client, options: Options) -> Self {
        let parts = [Part::Proxy, Part::GitHub, Part::Ingress, Part::Gateway].map(|part| {
            let options = options.clone();
            Standalone::new(client.clone(), move |runtime, _| {
                install_part(runtime, part, &options, &mut None)
            })
        });
        let all = Standalone::new(client, move |runtime, _| install(runtime, options.clone()));
        Self { all, parts }
    }

    /// Runs without a Lease until `stop`, and returns at once if that has already happened.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), RuntimeError> {
        self.all.run(stop).await
    }

    /// Runs under a Lease until SIGTERM or SIGINT, and then hands it back.
    pub async fn run_elected(&self, election: Election) -> Result<(), RuntimeError> {
        self.all.run_elected(election).await
    }

    /// Makes one pass over one object of the kind that `part` is for, which finalizes it if it is being
    /// deleted, and says when the next is due.
    ///
    /// A Proxy's pass includes the statuses of what it selects. An HTTPRoute's leaves its Gateways alone.
    pub async fn reconcile(&self, part: Part, key: &Key) -> Result<Next, Failure> {
        let mut passes = self.parts[part as usize].single_passes(None).await?;
        let reporter = passes.handle().clone();
        let mut outcome = Ok(Next::OnChange);
        for name in loops(part) {
            outcome = outcome.and(passes.reconcile(name, key).await);
        }
        for (kind, object) in reporter.iter().flat_map(|reporter| reporter.concerned_by(key)) {
            let reported = passes.reconcile(report_loop(kind), &object).await;
            outcome = outcome.and_then(|next| reported.map(|_| next));
        }
        outcome
    }

    /// Maps changes in the cluster to the objects of `part` that they concern, for a caller with a queue
    /// of its own. Until `stop`, `due` gets each key that [`run`](Self::run) would make a pass over,
    /// beginning with all of them, and no pass is made. Retries and timers are left to the caller.
    pub async fn watch(
        &self,
        part: Part,
        due: impl Fn(&Key) + Send + Sync + 'static,
        stop: CancellationToken,
    ) -> Result<(), RuntimeError> {
        self.parts[part as usize].forward(loops(part), due, stop).await
    }
}

/// The loops whose keys are of the kind that `part` is for.
fn loops(part: Part) -> &'static [&'static str] {
    match part {
        Part::Proxy => &[access_files::LOOP, proxies::LOOP],
        Part::GitHub => &[hooks::LOOP],
        Part::Ingress => &[ingresses::LOOP],
        Part::Gateway => &[http_routes::LOOP],
    }
}

fn report_loop(kind: &str) -> &'static str {
    match kind {
        "Backend" => backends::LOOP,
        "Role" => roles::LOOP,
        "RoleBinding" => role_bindings::LOOP,
        _ => rpc_permissions::LOOP,
    }
}

/// Adds the controllers to a runtime. Serving [`webhook_routes`](crate::webhook_routes) is left to the caller.
#[expect(
    clippy::needless_pass_by_value,
    reason = "every controller's `install` owns its options"
)]
pub fn install(runtime: &mut Runtime, options: Options) -> Result<(), RuntimeError> {
    let mut secrets = None;
    for part in [Part::Proxy, Part::GitHub, Part::Ingress, Part::Gateway] {
        if options.parts.contains(&part) {
            install_part(runtime, part, &options, &mut secrets)?;
        }
    }
    Ok(())
}

/// The parts share `secrets`, which the first that needs them makes.
fn install_part(
    runtime: &mut Runtime,
    part: Part,
    options: &Options,
    secrets: &mut Option<OnDemand<SecretDigest>>,
) -> Result<Option<Reporter>, RuntimeError> {
    let options = &Options {
        served_namespaces: runtime.namespaces(),
        ..options.clone()
    };
    runtime.controller(|runtime| {
        let mut secrets = || secrets.get_or_insert_with(|| OnDemand::new(runtime, "secrets")).clone();
        match part {
            Part::Proxy => {
                let secrets = secrets();
                return install_proxies(runtime, secrets, options).map(Some);
            }
            Part::GitHub => {
                let secrets = secrets();
                hooks::install(runtime, secrets, options);
            }
            Part::Ingress => ingresses::install(runtime, options),
            Part::Gateway => {
                gateways::install(runtime, options);
                http_routes::install(runtime, options);
            }
        }
        Ok(None)
    })
}

/// A plan runs the loops in this order, and the others read what the first has found.
fn install_proxies(
    runtime: &mut Runtime,
    secrets: OnDemand<SecretDigest>,
    options: &Options,
) -> Result<Reporter, RuntimeError> {
    let compilations = Compilations::default();
    let config_maps = OnDemand::new(runtime, "configmaps");
    access_files::install(runtime, &compilations, config_maps.clone(), options);
    // A revocation must not wait for a list of the kinds that only this loop reads.
    runtime.controller(|runtime| proxies::install(runtime, &compilations, secrets, config_maps, options));
    let reporter = Reporter::new(runtime, &compilations, options.trust());
    backends::install(runtime, &reporter, options);
    roles::install(runtime, &reporter, options);
    role_bindings::install(runtime, &reporter);
    rpc_permissions::install(runtime, &reporter, options);
    metrics::register(runtime, &compilations)?;
    Ok(reporter)
}
