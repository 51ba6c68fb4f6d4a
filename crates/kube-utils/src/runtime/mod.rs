//! Puts the parts together.

mod admin;
mod error;
mod groups;
mod guard;
mod lead;
mod once;
mod signal;

use std::time::Duration;
use std::{any::Any, sync::Arc};

use axum::Router;
use futures::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use prometheus::Registry;
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

pub(crate) use self::signal::stop_on_signal;
use self::{admin::Overview, groups::Groups, lead::Leadership};
pub use self::{admin::Readiness, error::RuntimeError};
use crate::{
    Cache, Client, Election, Events, Key, ListenAddr, Loop, Object, Passes, Plan, Reconciler, Watch, Writer,
    children::Children,
    client::Kind,
    events::EventQueue,
    lease::{Elector, Fence},
    metrics::Metrics,
    reconcile::Worker,
    rewind::Rewinds,
    scope::{self, Claims, Scope},
    server,
    status::Reported,
    trace::Tracer,
    writer::{Repeats, Schemas, Shared, Urgency},
};

/// The caches, loops and listeners of one process. Several controllers can share one, and with it
/// their watches, Lease and metrics.
///
/// Set it up, then call one of [`run`](Self::run), [`run_elected`](Self::run_elected),
/// [`run_once`](Self::run_once) and [`plan`](Self::plan).
pub struct Runtime {
    registry: Registry,
    overview: Arc<Overview>,
    event_queue: Arc<EventQueue>,
    leadership: Leadership,
    election: Option<Election>,
    listeners: Vec<(TcpListener, Router, Option<TlsAcceptor>)>,
    linger: Duration,
    tracer: Option<Arc<dyn Tracer>>,
    are_metrics_private: bool,
    /// Behind a lock only so that a runtime can be shared between threads.
    tasks: Mutex<Vec<BoxFuture<'static, ()>>>,
}

impl Runtime {
    /// A runtime on the caller's client, with its metrics in the caller's registry.
    ///
    /// The client should come from [`connect`](crate::connect), or have `default_retry` off.
    pub fn new(client: kube::Client, registry: &Registry) -> Result<Self, RuntimeError> {
        Self::build(client, registry, None)
    }

    /// A runtime that writes nothing and opens no listener, for [`plan`](Self::plan).
    pub fn dry_run(client: kube::Client) -> Result<Self, RuntimeError> {
        Self::build(client, &Registry::new(), Some(Mutex::default()))
    }

    fn build(client: kube::Client, registry: &Registry, plan: Option<Mutex<Plan>>) -> Result<Self, RuntimeError> {
        let metrics = Arc::new(Metrics::new(registry)?);
        let client = Client::new(client, Arc::clone(&metrics));
        let fence = Fence::default();
        let rewinds = Rewinds::new(fence.clone(), metrics.rewinds.clone());
        let shared = Arc::new(Shared {
            repeats: Repeats::default(),
            schemas: Schemas::default(),
            urgency: Urgency::default(),
            client,
            fence,
            rewinds,
            scope: Scope::default(),
            caches: RwLock::default(),
            plan,
            is_single_pass: false.into(),
        });
        let (event_queue, events) = EventQueue::new(Writer::new("events", Arc::clone(&shared)), metrics);
        Ok(Self {
            registry: registry.clone(),
            overview: Overview::new(Arc::clone(&shared), registry)?,
            event_queue,
            leadership: Leadership {
                shared,
                groups: Groups::default(),
                idle_loops: 0.into(),
                release_checks: Vec::new(),
                claims: None,
                events,
            },
            election: None,
            listeners: Vec::new(),
            linger: Duration::ZERO,
            tracer: None,
            are_metrics_private: false,
            tasks: Mutex::default(),
        })
    }

    /// For live reads.
    pub fn client(&self) -> &Client {
        &self.shared().client
    }

    /// Where a controller registers its own metrics.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// A writer that signs its changes as the field manager `manager`.
    pub fn writer(&self, manager: &str) -> Writer {
        Writer::new(manager, Arc::clone(self.shared()))
    }

    /// A source of Events that come from `component`.
    pub fn events(&self, component: &str) -> Events {
        Events::new(component, Arc::clone(&self.event_queue))
    }

    /// What makes passes over the objects in `cache`, and writes their children and statuses as `manager`.
    pub fn passes<K: Reported>(&self, cache: &Cache<K>, manager: &str) -> Passes<K> {
        Passes::new(cache, self.client().clone(), self.writer(manager))
    }

    /// What keeps the children of `owners`, for a kind whose status is not ours.
    pub fn children<O: Object>(&self, owners: &Cache<O>, manager: &str) -> Children<O> {
        Children::new(owners, self.writer(manager))
    }

    /// Lets `install` add one controller, whose loops wait only for the caches that it asks for. So a
    /// kind that cannot be listed holds up no controller that has no use for it.
    ///
    /// `install` must [ask for](Self::cache) every cache that those loops read. In a nested call, those
    /// that the outer one has asked for so far count too. A loop outside any call waits for all caches.
    pub fn controller<T>(&mut self, install: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.leadership.groups.current;
        self.leadership.groups.begin();
        let installed = install(self);
        self.leadership.groups.current = outer;
        installed
    }

    /// The cache of the `K`s that `watch` selects. Asking twice gives the same one.
    pub fn cache<K: Object>(&mut self, watch: Watch) -> Cache<K> {
        let cache = self.shared_cache(watch);
        self.leadership.groups.add_need(Arc::new(cache.clone()));
        cache
    }

    fn shared_cache<K: Object>(&self, watch: Watch) -> Cache<K> {
        let Shared {
            client,
            scope,
            rewinds,
            caches,
            ..
        } = &**self.shared();
        let watch = watch.among(scope.namespaces(), &Kind::of::<K>());
        let mut caches = caches.write();
        let mut of_kind = caches
            .iter()
            .filter_map(|cache| (&**cache as &dyn Any).downcast_ref::<Cache<K>>());
        if let Some(cache) = of_kind.find(|cache| *cache.watch() == watch) {
            return cache.clone();
        }
        let cache = Cache::new(client.clone(), watch, scope.clone(), rewinds.clone());
        let event_queue = Arc::downgrade(&self.event_queue);
        cache.listen(move |change| {
            if let (Some(uid), Some(event_queue)) = (change.departed(), event_queue.upgrade()) {
                event_queue.forget(uid);
            }
        });
        caches.push(Arc::new(cache.clone()));
        cache
    }

    /// Runs `reconciler` as `spec` says, while this replica leads.
    pub fn reconcile(&mut self, spec: Loop, reconciler: impl Reconciler) {
        self.overview.loops.write().push(spec.trigger());
        let worker = Worker::new(spec, reconciler, Arc::clone(&self.client().metrics));
        let worker = worker.within(&self.shared().scope, self.tracer.clone());
        let groups = &mut self.leadership.groups;
        groups.workers.push((groups.current, Arc::new(worker)));
    }

    /// Drops all work but these loops, which then only give their keys to `due`.
    pub(crate) fn forward(&mut self, loops: &[&str], due: impl Fn(&Key) + Send + Sync + 'static) {
        let due: Arc<dyn Fn(&Key) + Send + Sync> = Arc::new(due);
        let groups = &mut self.leadership.groups;
        groups.duties.clear();
        for (group, worker) in std::mem::take(&mut groups.workers) {
            let worker = Arc::into_inner(worker).filter(|worker| loops.contains(&worker.name()));
            groups
                .workers
                .extend(worker.map(|worker| (group, Arc::new(worker.forwarding(Arc::clone(&due))))));
        }
    }

    /// Runs `task` during [`run`](Self::run), leader or not. It is dropped when the run ends.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.get_mut().push(Box::pin(task));
    }

    /// Calls `duty` each time this replica starts to lead during [`run`](Self::run), and drops its
    /// future when that ends. A [`plan`](Self::plan) knows nothing of it, so prefer a [`Loop`].
    pub fn while_leading<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        duty: impl Fn() -> F + Send + Sync + 'static,
    ) {
        let groups = &mut self.leadership.groups;
        groups.duties.push((groups.current, Box::new(move || Box::pin(duty()))));
    }

    /// Serves only these namespaces, or all if there are none. Call it before any controller is added.
    ///
    /// Each is listed and watched by itself, so Roles are enough. A [`Watch`] that names its namespace, or is of a
    /// cluster-scoped kind, stays as it is; but of Namespaces only these are read, every ten seconds.
    pub fn serve_only(&mut self, namespaces: impl IntoIterator<Item = String>) {
        self.shared().scope.limit_to(namespaces.into_iter().collect());
    }

    /// The namespaces that are served. Empty stands for all.
    pub fn namespaces(&self) -> Vec<String> {
        self.shared().scope.namespaces()
    }

    /// Keeps out of the way of other installations of `controller`, by [claims](crate::scope). `installation` is
    /// the same in all replicas of this one. Call it after [`serve_only`](Self::serve_only).
    ///
    /// Without `by_namespace`, the controller is one that cannot leave a namespace to another.
    pub fn claim(&mut self, controller: &str, installation: &Key, by_namespace: bool) {
        let watch = Watch::all().named(scope::claim_of_namespace(controller, "").name());
        let cache = by_namespace.then(|| self.shared_cache(watch.dispensable()));
        let (client, scope) = (self.client().unlimited(), self.shared().scope.clone());
        self.leadership.claims = Some(Arc::new(Claims::new(client, scope, controller, installation, cache)));
    }

    /// Gives each pass of the loops that are added from now on a span, with one in it for each write.
    pub fn trace(&mut self, tracer: Arc<dyn Tracer>) {
        self.tracer = Some(tracer);
    }

    /// Ends that, for a controller that makes its own spans.
    pub fn take_tracer(&mut self) -> Option<Arc<dyn Tracer>> {
        self.tracer.take()
    }

    /// Limits requests, apart from watches and the Lease. A rate that is not above zero is no limit.
    pub fn limit_rate(&mut self, per_second: f64, burst: u32) {
        self.client().limit_rate(per_second, burst);
    }

    /// Whether it was made by [`dry_run`](Self::dry_run).
    pub fn is_dry_run(&self) -> bool {
        self.shared().plan.is_some()
    }

    /// Reconciles only while holding a Lease. Without this, the runtime always leads.
    pub fn elect(&mut self, election: Election) {
        self.election = Some(election);
    }

    /// Marks a release of the Lease as clean if every such `check` then holds: see
    /// [`Writer::inherits_writes`]. A check must fail while a write that matters may still land,
    /// whether this replica sent it or inherited it.
    pub fn clean_release_if(&mut self, check: impl Fn() -> bool + Send + Sync + 'static) {
        self.leadership.release_checks.push(Box::new(check));
    }

    /// Opens `addr` now, and serves `router` there over plain HTTP while running, leader or not.
    pub async fn listen(&mut self, addr: &ListenAddr, router: Router) -> Result<(), RuntimeError> {
        self.open(addr, router, None).await
    }

    /// Like [`listen`](Self::listen), over TLS. [`tls::server_config`](crate::tls::server_config)
    /// makes a `config`.
    pub async fn listen_tls(
        &mut self,
        addr: &ListenAddr,
        router: Router,
        config: rustls::ServerConfig,
    ) -> Result<(), RuntimeError> {
        self.open(addr, router, Some(Arc::new(config).into())).await
    }

    /// If a listener has TLS, keeps them all open for `time` after the Lease has been released. Webhook calls
    /// reach a Pod that is ending until every node has taken it out of its Service.
    pub fn linger(&mut self, time: Duration) {
        if self.listeners.iter().any(|(_, _, tls)| tls.is_some()) {
            self.linger = time;
        }
    }

    async fn open(&mut self, addr: &ListenAddr, router: Router, tls: Option<TlsAcceptor>) -> Result<(), RuntimeError> {
        if !self.is_dry_run() {
            let listener = addr
                .bind()
                .await
                .map_err(|error| RuntimeError::Listen(addr.clone(), error))?;
            tracing::info!(%addr, "listening");
            self.listeners.push((listener, router, tls));
        }
        Ok(())
    }

    /// Keeps `/readyz` failing while `check` does. The error says what is missing. In a
    /// [`plan`](Self::plan) it is a problem.
    pub fn require(&mut self, name: &'static str, check: impl Fn() -> Result<(), String> + Send + Sync + 'static) {
        self.overview.checks.write().push((name, Box::new(check)));
    }

    /// Adds a controller's own view to `/debug/state`. It must hold no secret and no object body.
    pub fn expose(&mut self, name: &'static str, view: impl Fn() -> Value + Send + Sync + 'static) {
        self.overview.views.write().push((name, Box::new(view)));
    }

    /// The routes `/healthz`, `/readyz`, `/metrics` and `/debug/state`.
    ///
    /// Unless `debug_from_anywhere` is set, the last answers only peers that axum's `ConnectInfo`
    /// shows to be on loopback.
    pub fn admin_routes(&self, debug_from_anywhere: bool) -> Router {
        self.overview.router(debug_from_anywhere).merge(self.metrics_routes())
    }

    /// Only `/healthz` and `/readyz`.
    pub fn probe_routes(&self) -> Router {
        self.readiness().routes()
    }

    /// Only `/metrics`.
    pub fn metrics_routes(&self) -> Router {
        let routes = admin::metrics_routes(self.registry.clone());
        if self.are_metrics_private {
            admin::for_loopback(routes)
        } else {
            routes
        }
    }

    /// `/metrics` for those whose bearer token the API server knows, and allows to `get` that path. Serve it over
    /// TLS. The routes that are asked for after this answer `/metrics` only to loopback peers.
    pub fn guarded_metrics_routes(&mut self) -> Router {
        self.are_metrics_private = true;
        guard::routes(self.client().unlimited(), admin::metrics_routes(self.registry.clone()))
    }

    /// A live view of what `/readyz` goes by.
    pub fn readiness(&self) -> Readiness {
        Readiness(Arc::clone(&self.overview))
    }

    /// Reconciles while holding the Lease of `election`, until SIGTERM or SIGINT. Then it stops as
    /// [`run`](Self::run) does. From this call on, those signals no longer end the process by themselves.
    pub async fn run_elected(mut self, election: Election) -> Result<(), RuntimeError> {
        self.elect(election);
        let stop = stop_on_signal().map_err(RuntimeError::Signals)?;
        Box::pin(self.run(stop)).await
    }

    /// Runs until `stop`. Then it lets passes in flight finish, for up to ten seconds, and releases
    /// the Lease.
    pub async fn run(self, stop: CancellationToken) -> Result<(), RuntimeError> {
        let Self {
            overview,
            mut leadership,
            election,
            listeners,
            linger,
            tasks,
            ..
        } = self;
        if election.as_ref().is_some_and(|election| !election.is_safe()) {
            return Err(RuntimeError::UnsafeElection);
        }
        if stop.is_cancelled() {
            return Ok(());
        }
        let shared = Arc::clone(&leadership.shared);
        let caches = leadership.caches();
        let closing = if linger.is_zero() {
            stop.child_token()
        } else {
            CancellationToken::new()
        };
        let mut background: JoinSet<()> = tasks.into_inner().into_iter().collect();
        let mut servers: JoinSet<()> = listeners
            .into_iter()
            .map(|(listener, router, tls)| server::serve(listener, router, tls, closing.clone()))
            .collect();
        let mut elector = election.filter(|_| shared.plan.is_none()).map(|election| {
            let report = Arc::clone(&overview.election);
            Box::new(Elector::new(
                election,
                shared.client.unlimited(),
                shared.fence.clone(),
                report,
            ))
        });
        if let Some(elector) = &mut elector {
            stop.run_until_cancelled(Box::pin(elector.look_ahead())).await;
        }
        caches.iter().for_each(|cache| _ = background.spawn(cache.run()));

        let work = async {
            // A replica that cannot see the cluster must not take the Lease from one that can.
            let can_run = leadership.groups.any_can_run(&caches);
            if stop.run_until_cancelled(can_run).await.is_none() {
                return Ok(());
            }
            let Some(elector) = elector else {
                leadership.alone(&stop).await;
                return Ok(());
            };
            Box::pin(leadership.elected(*elector, &stop)).await
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = shared.rewinds.recover_with(|| lead::list_again(&caches)) => Err(RuntimeError::TaskEnded),
            () = panic_in(&mut background) => Err(RuntimeError::TaskEnded),
            () = panic_in(&mut servers) => Err(RuntimeError::TaskEnded),
        };
        shared.fence.close();
        shared.client.metrics.leader.set(0);
        if outcome.is_ok() && !linger.is_zero() {
            tokio::time::sleep(linger).await;
        }
        closing.cancel();
        while servers.join_next().await.is_some() {}
        outcome
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.leadership.shared
    }
}

/// Completes if one of the tasks panics.
async fn panic_in(tasks: &mut JoinSet<()>) {
    while let Some(outcome) = tasks.join_next().await {
        if outcome.is_err() {
            return;
        }
    }
    std::future::pending::<()>().await;
}
