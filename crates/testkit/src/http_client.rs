use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::Value;

/// An HTTP response.
#[derive(Debug)]
pub struct Reply {
    /// The status code.
    pub code: u16,
    /// The headers.
    pub headers: HeaderMap,
    /// The body.
    pub text: String,
}

impl Reply {
    /// The body as JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

/// Makes a plain HTTP request on a new connection. `None` if there is no answer within 10 s.
pub async fn http(method: &str, url: &str, body: &str) -> Option<Reply> {
    let request = Request::builder()
        .method(method)
        .uri(url)
        .body(Full::new(Bytes::from(body.to_owned())))
        .unwrap();
    let exchange = async {
        let (head, body) = Client::builder(TokioExecutor::new())
            .build_http()
            .request(request)
            .await
            .ok()?
            .into_parts();
        let text = String::from_utf8_lossy(&body.collect().await.ok()?.to_bytes()).into_owned();
        Some(Reply {
            code: head.status.as_u16(),
            headers: head.headers,
            text,
        })
    };
    tokio::time::timeout(Duration::from_secs(10), exchange)
        .await
        .ok()
        .flatten()
}

/// A plain HTTP GET.
pub async fn http_get(url: &str) -> Option<Reply> {
    http("GET", url, "").await
}

/// The value of a series, written as in the exposition: `name{label="value"}`.
pub fn metric<T: std::str::FromStr>(exposition: &str, series: &str) -> Option<T> {
    exposition
        .lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}
