use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{Request as HttpRequest, State},
    response::{IntoResponse, Response},
    routing::any,
};
use futures::future::BoxFuture;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, Opts, Registry};

use super::{
    Decision, Request, Validator,
    body::{BodyError, Budget, is_json},
    review::refusal,
};
use crate::{metrics::register, text::excerpt};

type Boxed = Box<dyn for<'a> Fn(&'a Request<'a>) -> BoxFuture<'a, Decision> + Send + Sync>;

/// Hands each admission request to the validator for its kind. A kind without one is allowed.
#[derive(Default)]
pub struct Dispatcher {
    validators: HashMap<String, Boxed>,
}

struct Endpoint {
    dispatcher: Dispatcher,
    budget: Budget,
    requests: IntCounterVec,
    latency: Histogram,
}

impl Dispatcher {
    /// Adds the validator for `kind`, in whatever group and version. It replaces an earlier one.
    /// That for `*` gets the kinds that have none.
    pub fn with(mut self, kind: &str, validator: impl Validator) -> Self {
        let validator = Arc::new(validator);
        let boxed: Boxed = Box::new(move |request| {
            let validator = Arc::clone(&validator);
            Box::pin(async move { validator.validate(request).await })
        });
        self.validators.insert(kind.to_owned(), boxed);
        self
    }

    /// One route at `path`, which can be merged with others. Its metrics go into `registry`.
    ///
    /// # Panics
    ///
    /// If `path` does not start with a slash.
    pub fn routes(self, path: &str, registry: &Registry) -> prometheus::Result<Router> {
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
        let endpoint = Endpoint {
            dispatcher: self,
            budget: Budget::new(),
            requests,
            latency,
        };
        Ok(Router::new().route(path, any(handle)).with_state(Arc::new(endpoint)))
    }

    async fn decide(&self, request: &Request<'_>) -> Decision {
        let Some(validator) = self.validators.get(request.kind()).or(self.validators.get("*")) else {
            tracing::warn!(kind = excerpt(request.kind()), "allowing a kind that has no validator");
            return Decision::allow();
        };
        validator(request).await
    }
}

async fn handle(State(endpoint): State<Arc<Endpoint>>, request: HttpRequest) -> Response {
    let _timer = endpoint.latency.start_timer();
    let response = endpoint.answer(request).await;
    endpoint.requests.with_label_values(&[response.status().as_str()]).inc();
    response
}

impl Endpoint {
    async fn answer(&self, request: HttpRequest) -> Response {
        let refuse = |code, message: &str| Json(refusal(code, message)).into_response();
        let is_json = is_json(request.headers());
        let body = match self.budget.read(request.into_body()).await {
            Ok(body) if body.bytes.is_empty() => return refuse(400, "the request body is empty"),
            Ok(_) if !is_json => return refuse(400, "the Content-Type must be application/json"),
            Ok(body) => body,
            Err(error @ (BodyError::TooLarge | BodyError::Broken)) => {
                return refuse(error.status().as_u16(), &error.to_string());
            }
            // These say nothing about the object, so the webhook's failure policy should decide.
            Err(error) => return (error.status(), error.to_string()).into_response(),
        };
        match Request::from_review(&body.bytes) {
            Ok(request) => Json(request.answer(&self.dispatcher.decide(&request).await)).into_response(),
            Err(error) => refuse(400, &error.to_string()),
        }
    }
}
