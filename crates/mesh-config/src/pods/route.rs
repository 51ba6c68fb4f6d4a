//! Serves a [`PodMutator`]. A `Dispatcher` cannot, since its decisions carry no patch.

use axum::{
    Router,
    extract::Request as HttpRequest,
    middleware::{Next, from_fn},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use kube_utils::metrics::register;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, Opts, Registry};
use serde_json::Value;

use super::PodMutator;
use crate::admission::{Decision, Request, json_route};

impl PodMutator {
    /// One route at `path`, which can be merged with others. Its metrics go into `registry`.
    ///
    /// # Panics
    ///
    /// If `path` does not start with a slash.
    pub fn routes(self, path: &str, registry: &Registry) -> prometheus::Result<Router> {
        // The registry wants the same help texts as the dispatcher's.
        let requests = Opts::new(
            "controller_runtime_webhook_requests_total",
            "Admission requests, by HTTP status.",
        );
        let requests = register(
            registry,
            IntCounterVec::new(requests.const_label("webhook", path), &["code"]),
        )?;
        requests.with_label_values(&["200"]);
        let latency = HistogramOpts::new(
            "controller_runtime_webhook_latency_seconds",
            "Time to answer a request.",
        );
        let latency = register(registry, Histogram::with_opts(latency.const_label("webhook", path)))?;
        let count = move |request: HttpRequest, next: Next| {
            let (timer, requests) = (latency.start_timer(), requests.clone());
            async move {
                let response = next.run(request).await;
                timer.observe_duration();
                requests.with_label_values(&[response.status().as_str()]).inc();
                response
            }
        };
        let route = json_route(move |body| self.answer(body));
        Ok(Router::new().route(path, route.layer(from_fn(count))))
    }

    fn answer(&self, body: &[u8]) -> Result<Value, String> {
        let request = Request::from_review(body).map_err(|error| error.to_string())?;
        let patch = match self.patch(&request) {
            Ok(patch) => patch,
            Err(problem) => return Ok(request.answer(&Decision::deny(problem))),
        };
        let mut review = request.answer(&Decision::allow());
        if !patch.is_empty() {
            review["response"]["patchType"] = "JSONPatch".into();
            review["response"]["patch"] = BASE64_STANDARD.encode(Value::from(patch).to_string()).into();
        }
        Ok(review)
    }
}
