//! The aggregated API: discovery, without which no namespace can be deleted, and a refusal of all else.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{any, get},
};
use kube_utils::{Client, tls::PeerChain};
use serde_json::{Value, json};

use super::front_proxy::FrontProxy;

pub(super) const GROUP: &str = "status.net.unbounded-cloud.io";
pub(super) const VERSION: &str = "v1alpha1";

/// Also refuses what agents and browsers ask of the port directly.
pub(crate) fn routes(client: Client) -> Router {
    let front_proxy = Arc::new(FrontProxy::new(client));
    let discovery = |document: Value| {
        let front_proxy = Arc::clone(&front_proxy);
        get(async move |Extension(PeerChain(chain))| {
            if front_proxy.owns(&chain).await {
                Json(document).into_response()
            } else {
                let message = "only for the API server's front-proxy client certificate";
                refusal(StatusCode::FORBIDDEN, message)
            }
        })
    };
    let full = format!("{GROUP}/{VERSION}");
    let version = json!({"groupVersion": full, "version": VERSION});
    let group = json!({"apiVersion": "v1", "kind": "APIGroup", "name": GROUP, "versions": [version], "preferredVersion": version});
    // Upstream lists only subresources, whose parents then have no verbs, which some clients cannot decode.
    let list = json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": full, "resources": []});
    let router = Router::new()
        .route(&format!("/apis/{GROUP}"), discovery(group))
        .route(&format!("/apis/{full}"), discovery(list));
    let below = format!("/apis/{full}/{{*rest}}");
    ["/", "/status", "/status/{*rest}", "/token/{*rest}", &below]
        .into_iter()
        .fold(router, |router, path| router.route(path, any(async || not_served())))
}

/// Not a 5xx: every agent keeps asking, and the API server would count those as its own errors.
pub(crate) fn not_served() -> Response {
    let message = "this controller is site-cidr, which takes no node status, issues no tokens and has no dashboard";
    refusal(StatusCode::GONE, message)
}

/// In the form that kubectl prints.
fn refusal(code: StatusCode, message: &str) -> Response {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code.as_u16(), "reason": code.canonical_reason(), "message": message,
    });
    (code, Json(status)).into_response()
}
