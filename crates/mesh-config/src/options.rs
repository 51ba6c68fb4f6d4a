use std::time::Duration;

use kube_utils::Clock;

use crate::api::CONFIG_MAP_NAME;

/// How a [`Controller`](crate::Controller) behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The namespace whose MeshConfig is the base of all others.
    pub fallback_namespace: String,
    /// The name of the ConfigMaps; by default [`CONFIG_MAP_NAME`].
    pub config_map: String,
    /// Whether to taint a Node whose agent, in `fallback_namespace`, is not ready. By default it does not,
    /// and it never does in a runtime that serves a list of namespaces.
    pub taint_guard: bool,
    /// How long an agent may be unready before that; by default 30 s.
    pub taint_grace: Duration,
    /// Where the time comes from.
    pub clock: Clock,
}

impl Options {
    /// The defaults, with the mesh-wide base in `fallback_namespace`.
    pub fn new(fallback_namespace: &str) -> Self {
        Self {
            fallback_namespace: fallback_namespace.to_owned(),
            config_map: CONFIG_MAP_NAME.to_owned(),
            taint_guard: false,
            taint_grace: Duration::from_secs(30),
            clock: Clock::default(),
        }
    }
}
