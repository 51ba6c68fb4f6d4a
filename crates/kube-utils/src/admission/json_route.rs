use std::sync::Arc;

use axum::{
    Json,
    extract::Request,
    http::StatusCode,
    response::IntoResponse,
    routing::{MethodRouter, post},
};
use serde_json::Value;

use super::body::{Budget, is_json};

/// A route that takes a POST of JSON, within the same limits of time and memory as a
/// [`Dispatcher`](super::Dispatcher). It suits a conversion webhook.
///
/// Whatever is wrong with a request gets an HTTP error, and an error from `answer` is a 400.
pub fn json_route(answer: impl Fn(&[u8]) -> Result<Value, String> + Send + Sync + 'static) -> MethodRouter {
    let shared = Arc::new((Budget::new(), answer));
    post(move |request: Request| async move {
        let (budget, answer) = &*shared;
        if !is_json(request.headers()) {
            return (StatusCode::BAD_REQUEST, "the Content-Type must be application/json").into_response();
        }
        match budget.read(request.into_body()).await {
            Ok(body) => answer(&body.bytes)
                .map(Json)
                .map_err(|error| (StatusCode::BAD_REQUEST, error))
                .into_response(),
            Err(error) => (error.status(), error.to_string()).into_response(),
        }
    })
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn only_a_post_of_good_json_is_answered() {
        let echo = json_route(|body| serde_json::from_slice(body).map_err(|error| error.to_string()));
        for (method, content_type, body, code) in [
            ("POST", "application/json; charset=utf-8", "{}".to_owned(), 200),
            ("GET", "application/json", "{}".to_owned(), 405),
            ("POST", "text/plain", "{}".to_owned(), 400),
            ("POST", "application/json", "{".to_owned(), 400),
            ("POST", "application/json", " ".repeat(8 << 20), 413),
        ] {
            let request = Request::builder().method(method).header("content-type", content_type);
            let response = echo
                .clone()
                .oneshot(request.body(Body::from(body)).unwrap())
                .await
                .unwrap();
            assert_eq!(response.status(), code, "{method} {content_type}");
        }
    }
}
