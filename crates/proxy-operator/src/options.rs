use std::{fmt, sync::Arc, time::Duration};

use kube_utils::{Cache, Clock, Loop, Object, Passes, Runtime, Watch, status::Reported};
use url::Url;

use crate::{
    access::{CrossNamespace, Trust},
    api::{
        DEFAULT_GITHUB_API_URL, GATEWAY_MANAGER, GITHUB_FINALIZER, GITHUB_MANAGER, INGRESS_FINALIZER, INGRESS_MANAGER,
        PROXY_MANAGER,
    },
    github::Transport,
};

const PASS_LIMIT: Duration = Duration::from_secs(30);

/// One of the controllers, each of which can run without the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// Installs Proxies, and compiles their access files.
    Proxy,
    /// Keeps the hooks of Backends on GitHub.
    GitHub,
    /// Locks Ingresses into Backends.
    Ingress,
    /// Locks HTTPRoutes into Backends.
    Gateway,
}

impl Part {
    /// The source of its Events, and its field manager.
    pub fn name(self) -> &'static str {
        match self {
            Self::Proxy => PROXY_MANAGER,
            Self::GitHub => GITHUB_MANAGER,
            Self::Ingress => INGRESS_MANAGER,
            Self::Gateway => GATEWAY_MANAGER,
        }
    }

    /// The finalizers that it puts on objects.
    pub fn finalizers(self) -> &'static [&'static str] {
        match self {
            Self::GitHub => &[GITHUB_FINALIZER],
            Self::Ingress => &[INGRESS_FINALIZER],
            Self::Proxy | Self::Gateway => &[],
        }
    }
}

/// How a [`Controller`](crate::Controller) behaves.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Which controllers run. By default all but [`Part::Gateway`].
    pub parts: Vec<Part>,
    /// How many passes each makes at once; by default one. Access files never wait for a worker.
    pub workers: usize,
    /// What a reference from one namespace to another needs.
    pub cross_namespace: CrossNamespace,
    /// The administrators' namespaces, as in [`Trust::namespaces`]. By default none.
    pub trusted_namespaces: Vec<String>,
    /// What follows `.svc.` in the full name of a Service; by default `cluster.local`.
    pub cluster_domain: String,
    /// The base of GitHub's REST API; by default that of github.com.
    pub github_api_url: Url,
    /// What carries requests there, in place of the built-in HTTP client.
    pub github_transport: Option<Arc<dyn Transport>>,
    /// Where the time comes from.
    pub clock: Clock,
    /// The registry of Heimdallr's images, as in [`Installation`](crate::Installation::image_registry).
    pub image_registry: String,
    /// Whether to read `IngressClass`es and `ClusterIssuer`s even if the runtime serves a list of namespaces.
    pub read_cluster_scoped: bool,
    /// That list, once the options have met a runtime.
    pub(crate) served_namespaces: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        let trust = Trust::default();
        Self {
            parts: vec![Part::Proxy, Part::GitHub, Part::Ingress],
            workers: 1,
            cross_namespace: trust.cross_namespace,
            trusted_namespaces: trust.namespaces,
            cluster_domain: trust.cluster_domain,
            #[expect(clippy::expect_used, reason = "a constant")]
            github_api_url: Url::parse(DEFAULT_GITHUB_API_URL).expect("it is a URL"),
            github_transport: None,
            clock: Clock::default(),
            image_registry: String::new(),
            read_cluster_scoped: false,
            served_namespaces: Vec::new(),
        }
    }
}

impl Options {
    /// A [bounded loop](bounded_loop) with the chosen number of workers.
    pub(crate) fn worker_loop(&self, name: &'static str) -> Loop {
        bounded_loop(name).concurrency(self.workers)
    }

    /// What makes passes over `objects` as the controller of Proxies.
    pub(crate) fn passes<K: Reported>(&self, runtime: &Runtime, objects: &Cache<K>) -> Passes<K> {
        runtime.passes(objects, PROXY_MANAGER).with_clock(self.clock.clone())
    }

    pub(crate) fn trust(&self) -> Trust {
        Trust {
            cross_namespace: self.cross_namespace,
            namespaces: self.trusted_namespaces.clone(),
            cluster_domain: self.cluster_domain.trim_matches('.').to_lowercase(),
            served_namespaces: self.served_namespaces.clone(),
        }
    }

    /// The cache of a kind that no Role can allow, unless it is to be done without.
    pub(crate) fn cluster_scoped<K: Object>(&self, runtime: &mut Runtime, watch: Watch) -> Option<Cache<K>> {
        (self.served_namespaces.is_empty() || self.read_cluster_scoped).then(|| runtime.cache(watch))
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("parts", &self.parts)
            .field("workers", &self.workers)
            .field("cross_namespace", &self.cross_namespace)
            .field("trusted_namespaces", &self.trusted_namespaces)
            .finish_non_exhaustive()
    }
}

/// A loop that abandons a pass that takes too long.
pub(crate) fn bounded_loop(name: &'static str) -> Loop {
    Loop::new(name).timeout(PASS_LIMIT)
}
