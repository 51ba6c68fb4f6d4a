//! Probes, metrics and debug state.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::{ConnectInfo, Request},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::get,
};
use parking_lot::{Mutex, RwLock};
use prometheus::{Opts, Registry, TEXT_FORMAT, TextEncoder};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::{
    Trigger,
    lease::{self, Trust},
    metrics::gauge_by,
    writer::Shared,
};

type Check = Box<dyn Fn() -> Result<(), String> + Send + Sync>;
type View = Box<dyn Fn() -> Value + Send + Sync>;

/// Everything that the admin server looks at.
pub(super) struct Overview {
    pub(super) shared: Arc<Shared>,
    pub(super) election: Arc<Mutex<lease::Report>>,
    pub(super) loops: RwLock<Vec<Trigger>>,
    pub(super) checks: RwLock<Vec<(&'static str, Check)>>,
    pub(super) views: RwLock<Vec<(&'static str, View)>>,
    /// What `/readyz` last named.
    last_missing: Mutex<Vec<String>>,
}

impl Overview {
    pub(super) fn new(shared: Arc<Shared>, registry: &Registry) -> prometheus::Result<Arc<Self>> {
        let overview = Arc::new(Self {
            shared,
            election: Arc::default(),
            loops: RwLock::default(),
            checks: RwLock::default(),
            views: RwLock::default(),
            last_missing: Mutex::default(),
        });
        let gauge = |name, help, label, measure: fn(&Self) -> Vec<(String, usize)>| {
            // Weak, so that the caller's registry does not keep the caches alive.
            let overview = Arc::downgrade(&overview);
            gauge_by(registry, Opts::new(name, help), label, move || {
                overview.upgrade().map(|it| measure(&it)).unwrap_or_default()
            })
        };
        gauge("sextet_cache_objects", "Objects held in memory.", "kind", |overview| {
            overview
                .caches()
                .into_iter()
                .map(|cache| (cache.kind, cache.objects))
                .collect()
        })?;
        gauge(
            "sextet_queue_depth",
            "Objects that are due for a pass.",
            "controller",
            |overview| {
                overview
                    .queues()
                    .into_iter()
                    .map(|queue| (queue.name.to_owned(), queue.due))
                    .collect()
            },
        )?;
        gauge(
            "sextet_failing_objects",
            "Objects whose last pass stalled or failed.",
            "controller",
            |overview| {
                overview
                    .queues()
                    .into_iter()
                    .map(|queue| (queue.name.to_owned(), queue.failing))
                    .collect()
            },
        )?;
        Ok(overview)
    }

    pub(super) fn router(self: &Arc<Self>, debug_from_anywhere: bool) -> Router {
        let overview = Arc::clone(self);
        let state = move || async move {
            let text = format!("{:#}\n", overview.debug_state());
            ([(CONTENT_TYPE, "application/json")], text)
        };
        let debug = Router::new().route("/debug/state", get(state));
        let debug = if debug_from_anywhere {
            debug
        } else {
            for_loopback(debug)
        };
        debug.merge(Readiness(Arc::clone(self)).routes())
    }

    fn caches(&self) -> Vec<crate::cache::Report> {
        self.shared.caches.read().iter().map(|cache| cache.report()).collect()
    }

    fn queues(&self) -> Vec<crate::reconcile::Report> {
        self.loops.read().iter().map(Trigger::report).collect()
    }

    fn debug_state(&self) -> Value {
        let mut lease = json!(*self.election.lock());
        lease["leading"] = self.shared.fence.is_open().into();
        if let Trust::Until(end) = self.shared.fence.trust() {
            lease["trustedForSeconds"] = end.duration_since(Instant::now()).as_secs_f64().into();
        }
        let views: Map<String, Value> = self
            .views
            .read()
            .iter()
            .map(|(name, view)| ((*name).to_owned(), view()))
            .collect();
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        json!({
            "lease": lease,
            "watches": self.caches(),
            "scope": self.shared.scope.report(),
            "rewinds": self.shared.rewinds.count(),
            "queues": self.queues(),
            "tasks": tasks,
            "controllers": views,
        })
    }
}

/// What `/readyz` goes by, for a controller that has to answer probes in a form of its own.
#[derive(Clone)]
pub struct Readiness(pub(super) Arc<Overview>);

impl Readiness {
    /// For each cache that has not been filled yet, the reason. After a restore of the cluster, all
    /// have to be filled again.
    pub fn unfilled_caches(&self) -> Vec<String> {
        let Shared { caches, rewinds, .. } = &*self.0.shared;
        let rewound = rewinds
            .is_recovering()
            .then(|| "the cluster has gone back; waiting for new lists".to_owned());
        caches
            .read()
            .iter()
            .filter_map(|cache| cache.unready())
            .chain(rewound)
            .collect()
    }

    /// The outcome of each check from [`Runtime::require`](crate::Runtime::require).
    pub fn checks(&self) -> Vec<(&'static str, Result<(), String>)> {
        self.0
            .checks
            .read()
            .iter()
            .map(|(name, check)| (*name, check()))
            .collect()
    }

    pub(super) fn routes(self) -> Router {
        Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(move || async move { self.answer() }))
    }

    pub(crate) fn missing(&self) -> Vec<String> {
        let mut missing = self.unfilled_caches();
        missing.extend(
            self.checks()
                .into_iter()
                .filter_map(|(name, outcome)| Some(format!("{name}: {}", outcome.err()?))),
        );
        missing
    }

    fn answer(&self) -> (StatusCode, String) {
        let missing = self.missing();
        // The kubelet shows nobody the body of a probe's answer.
        if std::mem::replace(&mut *self.0.last_missing.lock(), missing.clone()) != missing && !missing.is_empty() {
            tracing::info!(missing = missing.join("; "), "not ready");
        }
        if missing.is_empty() {
            (StatusCode::OK, "ok\n".to_owned())
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, missing.join("\n") + "\n")
        }
    }
}

pub(super) fn for_loopback(routes: Router) -> Router {
    routes.route_layer(from_fn(async |request: Request, next: Next| {
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
        if peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback()) {
            return next.run(request).await;
        }
        (
            StatusCode::FORBIDDEN,
            "only for loopback peers; try kubectl port-forward\n",
        )
            .into_response()
    }))
}

pub(super) fn metrics_routes(registry: Registry) -> Router {
    Router::new().route("/metrics", get(move || async move { metrics(&registry) }))
}

fn metrics(registry: &Registry) -> Response {
    match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => ([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
