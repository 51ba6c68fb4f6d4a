//! The HTTPS port that existing probes and scrapers know.

use std::{collections::HashMap, time::Duration};

use axum::{
    Json, Router,
    extract::Query,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use kube_utils::{Client, Runtime, Writer};
use serde_json::{Value, json};

use crate::{options::NAME, reachability::observe::Caches, sites::handle::SiteHandle, stand_in::not_served};

const PROBE_PATIENCE: Duration = Duration::from_secs(5);

/// What `/status/json` shows.
#[derive(Clone)]
struct Status {
    requires_auth: bool,
    writer: Writer,
    /// Absent in plain mode.
    sites: Option<(SiteHandle, Caches)>,
}

pub(super) fn routes(runtime: &mut Runtime, sites: Option<SiteHandle>, requires_auth: bool) -> Router {
    let client = runtime.client().clone();
    let status = Status {
        requires_auth,
        writer: runtime.writer(NAME),
        sites: sites.map(|sites| (sites, Caches::of(runtime))),
    };
    let probe = get(move || probe(client.clone()));
    let status = get(async move |Query(query): Query<HashMap<String, String>>| status.answer(query.get("debug")));
    Router::new()
        .route("/healthz", probe.clone())
        .route("/readyz", probe)
        .route("/status/json", status)
        .merge(runtime.metrics_routes())
}

async fn probe(client: Client) -> (StatusCode, &'static str) {
    match tokio::time::timeout(PROBE_PATIENCE, client.version()).await {
        Ok(Ok(_)) => (StatusCode::OK, "ok"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the API server does not answer"),
    }
}

impl Status {
    fn answer(&self, debug: Option<&String>) -> Response {
        let refusal = match (&self.sites, debug.map(String::as_str)) {
            // That is the dashboard's document.
            (_, None) => return not_served(),
            _ if self.requires_auth => (
                StatusCode::UNAUTHORIZED,
                "open only with --require-dashboard-auth=false\n",
            ),
            _ if !self.writer.is_leading() => (StatusCode::SERVICE_UNAVAILABLE, "this replica is not the leader\n"),
            (None, _) => (
                StatusCode::NOT_FOUND,
                "there are no Sites with --cluster-cidr; see /debug/state\n",
            ),
            (Some((sites, caches)), Some(part @ ("allocators" | "informers" | "all"))) => {
                return Json(document(part, &json!(sites.debug_state()), caches)).into_response();
            }
            _ => (StatusCode::BAD_REQUEST, "want ?debug=allocators, informers or all\n"),
        };
        refusal.into_response()
    }
}

fn document(part: &str, state: &Value, caches: &Caches) -> Value {
    let pick = |names: [&str; 3]| -> Value { names.into_iter().map(|name| (name, state[name].clone())).collect() };
    let mut document = if part == "informers" {
        json!({})
    } else {
        pick(["allocators", "allocatorsReady", "workqueueLength"])
    };
    if part != "allocators" {
        document["informers"] = json!({
            "siteController": pick(["hasSynced", "siteCount", "informerCounts"]),
            "sites": caches.sites.list().len(),
            "gatewayPools": caches.pools.list().len(),
            "sitePeerings": caches.site_peerings.list().len(),
            "siteGatewayPoolAssignments": caches.assignments.list().len(),
            "gatewayPoolPeerings": caches.pool_peerings.list().len(),
        });
    }
    document
}
