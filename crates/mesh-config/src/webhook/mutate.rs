//! The mutating webhook of Aether's own controller, which this one lacks, and says so.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, http::StatusCode, routing::any};
use parking_lot::Mutex;

const WARNING_INTERVAL: Duration = Duration::from_mins(1);

/// Answers `/mutate` like any unknown path, and warns once a minute.
pub(crate) fn route() -> Router {
    let last_warning = Arc::new(Mutex::new(None::<Instant>));
    let refuse = move || async move {
        let mut last_warning = last_warning.lock();
        if last_warning.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            *last_warning = Some(Instant::now());
            tracing::warn!(
                "/mutate was called, and mesh-config has no such webhook: new Pods are not added to the mesh"
            );
        }
        StatusCode::NOT_FOUND
    };
    Router::new().route("/mutate", any(refuse))
}
