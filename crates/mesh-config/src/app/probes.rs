//! Probes in the form that Aether's own controller answers them.

use axum::{Router, extract::RawQuery, http::StatusCode, routing::get};
use kube_utils::Readiness;

pub(crate) fn routes(readiness: Readiness) -> Router {
    let ready = move |RawQuery(query): RawQuery| async move {
        let mut checks = vec![("readyz", true), ("cache-sync", readiness.unfilled_caches().is_empty())];
        checks.extend(
            readiness
                .checks()
                .into_iter()
                .map(|(name, outcome)| (name, outcome.is_ok())),
        );
        let is_verbose = query
            .unwrap_or_default()
            .split('&')
            .any(|pair| pair.split('=').next() == Some("verbose"));
        answer(&checks, is_verbose)
    };
    Router::new().route("/healthz", get("ok")).route("/readyz", get(ready))
}

fn answer(checks: &[(&str, bool)], is_verbose: bool) -> (StatusCode, String) {
    let line = |&(name, passes): &(&str, bool)| {
        if passes {
            format!("[+]{name} ok\n")
        } else {
            format!("[-]{name} failed: reason withheld\n")
        }
    };
    match (checks.iter().all(|(_, passes)| *passes), is_verbose) {
        (true, false) => (StatusCode::OK, "ok".to_owned()),
        (true, true) => (StatusCode::OK, checks.iter().map(line).collect()),
        (false, _) => (StatusCode::INTERNAL_SERVER_ERROR, checks.iter().map(line).collect()),
    }
}
