//! Adding the reconcilers to a runtime.

use std::sync::{Arc, OnceLock};

use k8s_openapi::api::core::v1::Node;
use kube_utils::{Cache, Runtime};

use crate::{
    agents,
    api::ensure::{self, EnsureError},
    conflicts,
    context::Context,
    gateways,
    ledger::{assigner::Assigner, scope::Scope},
    metrics::Metrics,
    node::slim::{self, Slim},
    nodes,
    options::{NAME, Options},
    orphans, plain, proxies, reachability, service_ranges,
    sites::{self, findings::Findings, handle::SiteHandle},
};

/// For the loops that give Nodes their blocks, which a new cluster is waiting for.
const NODE_WORKERS: usize = 32;
const WORKERS: usize = 8;

/// Why a reconciler cannot be added.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// The registry has these metrics already.
    #[error("cannot register metrics: {0}")]
    Metrics(#[from] prometheus::Error),
    /// [`Options::namespace`] is empty.
    #[error("the controller's namespace is empty")]
    NoNamespace,
}

/// Adds everything for a cluster with Sites to a runtime.
pub fn install(runtime: &mut Runtime, options: Options) -> Result<SiteHandle, InstallError> {
    Reconcilers::new(runtime, options)?.all()
}

/// Adds reconcilers to a runtime one by one, each at most once. They share its caches, and each
/// watches only what it reads. `workers` is how many objects one of them works on at a time.
///
/// [`Runtime::readiness`] tells whether the caches are filled.
pub struct Reconcilers<'a> {
    runtime: &'a mut Runtime,
    context: Arc<Context>,
    assigner: Option<Arc<Assigner>>,
    node_cache: fn(&mut Runtime) -> Cache<Slim<Node>>,
}

impl<'a> Reconcilers<'a> {
    /// Registers the metrics in the runtime's registry, and adds no reconciler yet.
    pub fn new(runtime: &'a mut Runtime, options: Options) -> Result<Self, InstallError> {
        if options.namespace.is_empty() {
            return Err(InstallError::NoNamespace);
        }
        let context = Context {
            client: runtime.client().clone(),
            writer: runtime.writer(NAME),
            events: runtime.events(NAME),
            metrics: Metrics::new(runtime)?,
            options,
            coverage: OnceLock::new(),
            findings: Findings::default(),
        };
        Ok(Self {
            runtime,
            context: Arc::new(context),
            assigner: None,
            node_cache: slim::node_cache,
        })
    }

    /// Adds all but [`plain`](Self::plain).
    pub fn all(&mut self) -> Result<SiteHandle, InstallError> {
        // First, so that a plan knows the image by the time it comes to the Nodes.
        if self.context.options.managed_kube_proxy {
            self.kube_proxy(WORKERS)?;
        }
        let sites = self.sites(NODE_WORKERS)?;
        self.gateway_pools(WORKERS)?;
        self.reachability(WORKERS)?;
        self.agents(WORKERS)?;
        Ok(sites)
    }

    /// Pod CIDRs from one set of pools, for a cluster without Sites. It needs no CRD.
    pub fn plain(&mut self, scope: Scope, workers: usize) -> Result<(), InstallError> {
        self.add_assigning(|runtime, assigner| {
            plain::install(runtime, assigner, scope, workers);
            Ok(())
        })
    }

    /// The same, for a caller that adds no other reconciler.
    pub(crate) fn only_plain(&mut self, scope: Scope) -> Result<(), InstallError> {
        self.node_cache = slim::unlabelled_node_cache;
        self.plain(scope, NODE_WORKERS)
    }

    /// The Nodes' site labels and pod CIDRs, and the Sites' slices, status and finalizer.
    pub fn sites(&mut self, workers: usize) -> Result<SiteHandle, InstallError> {
        self.add_assigning(|runtime, assigner| {
            let progress = nodes::install(runtime, assigner, workers);
            // Apart, so that Nodes get their blocks even if pools or slices cannot be listed.
            runtime.controller(|runtime| {
                let handle = sites::install(runtime, assigner, progress, workers)?;
                orphans::install(runtime, &assigner.context);
                Ok(handle)
            })
        })
    }

    /// The members of gateway pools, and their ports.
    pub fn gateway_pools(&mut self, workers: usize) -> Result<(), InstallError> {
        Ok(self
            .runtime
            .controller(|runtime| gateways::install(runtime, &self.context, workers))?)
    }

    /// The Sites that each pool reaches, and the size of each Site peering.
    pub fn reachability(&mut self, workers: usize) -> Result<(), InstallError> {
        Ok(self
            .runtime
            .controller(|runtime| reachability::install(runtime, &self.context, workers))?)
    }

    /// A kube-proxy DaemonSet for each Site, and the label on the Nodes that need it.
    pub fn kube_proxy(&mut self, workers: usize) -> Result<(), InstallError> {
        self.runtime
            .controller(|runtime| proxies::install(runtime, &self.context, workers));
        Ok(())
    }

    /// The deletion of node agents whose Node has changed Site or pool.
    pub fn agents(&mut self, workers: usize) -> Result<(), InstallError> {
        self.runtime
            .controller(|runtime| agents::install(runtime, &self.context, workers));
        Ok(())
    }

    /// Creates each CRD that is absent, and waits until all are established. One that exists is never
    /// changed, since it may be newer. This needs no Lease, and can be awaited before the runtime runs.
    pub fn ensure_crds(&self) -> impl Future<Output = Result<(), EnsureError>> + Send + use<> {
        let context = Arc::clone(&self.context);
        async move { ensure::ensure(&context).await }
    }

    /// Tries [`ensure_crds`](Self::ensure_crds) again, with backoff, until it succeeds.
    pub(crate) fn keep_ensuring_crds(&self) -> impl Future<Output = ()> + Send + use<> {
        ensure::retry(Arc::clone(&self.context))
    }

    /// All that hand out blocks share one assigner, so that they see each other's reservations.
    fn add_assigning<T>(
        &mut self,
        install: impl FnOnce(&mut Runtime, &Arc<Assigner>) -> prometheus::Result<T>,
    ) -> Result<T, InstallError> {
        self.runtime.controller(|runtime| {
            // Each waits for these, whichever of them has added the assigner.
            let nodes = (self.node_cache)(runtime);
            let service_cidrs = service_ranges::cache(runtime);
            if let Some(assigner) = &self.assigner {
                return Ok(install(runtime, assigner)?);
            }
            let search = conflicts::spec();
            let assigner = Assigner::install(runtime, &self.context, nodes, search.trigger())?;
            // Before any loop that serves Nodes, so that a plan knows the ranges by then.
            service_ranges::install(runtime, &assigner, &service_cidrs);
            conflicts::install(runtime, &assigner, search);
            Ok(install(runtime, self.assigner.insert(assigner))?)
        })
    }
}
