use kube_utils::{CancellationToken, Election, Failure, Key, Runtime, RuntimeError, Standalone};
use serde_json::json;

use crate::{
    Issuer, Options, PublicKey,
    api::CONTROLLER,
    grants::{self, Caches},
    rotation,
};

/// The controller on its own, with no listener. To share a Lease, watches or metrics with other
/// controllers, use [`install`] instead.
pub struct Controller(Standalone);

impl Controller {
    /// A controller for the grants in all namespaces.
    pub fn new(client: kube::Client, issuer: Issuer, options: Options) -> Self {
        Self(Standalone::new(client, move |runtime, _| {
            install(runtime, issuer.clone(), options.clone())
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

    /// Makes one pass over all grants. It fails only if listing does; the grants whose pass failed
    /// are returned, and have the cause in their status. Nothing is remembered between calls, so the
    /// caller sets the pace of repairs.
    pub async fn run_once(&self) -> Result<Vec<(Key, Failure)>, RuntimeError> {
        self.0.run_once().await
    }
}

/// Adds the controller to a runtime. Serving [`Issuer::routes`] is left to the caller.
pub fn install(runtime: &mut Runtime, issuer: Issuer, options: Options) -> Result<(), RuntimeError> {
    runtime.controller(|runtime| {
        let caches = Caches::new(runtime, &options);
        rotation::install(runtime, &caches, &issuer, &options);
        let mut wakes = grants::wakes(&caches);
        if let Some(key_secret) = &caches.key_secret {
            let issuer = issuer.clone();
            let grants = caches.grants.clone();
            wakes = wakes.on(key_secret, move |change| {
                let has_new_keys = rotation::follow(&issuer, change);
                if has_new_keys { grants.keys() } else { Vec::new() }
            });
        }
        grants::install(runtime, wakes, caches, &issuer, options)
    })?;
    runtime.expose(CONTROLLER, move || {
        let keys = issuer.keys();
        let published: Vec<&str> = keys.published().into_iter().map(PublicKey::kid).collect();
        json!({"issuer": issuer.url(), "publishedKeys": published})
    });
    Ok(())
}
