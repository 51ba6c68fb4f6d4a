use std::{fmt, time::Instant};

use http::{Method, Version, request::Parts};
use serde_json::Value;

/// One request that came through a [`Link`](super::Link), in the terms of RBAC.
#[derive(Clone, Debug)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: &'static str,
    /// Such as `pods` or `pods/status`; the whole path if it names no resource.
    pub resource: String,
    /// `namespace/name`, or as much of that as the request has.
    pub key: String,
    /// The path, without the query string.
    pub path: String,
    /// The query string.
    pub query: String,
    /// The version of HTTP.
    pub version: Version,
    /// The `User-Agent` header.
    pub user_agent: String,
    /// The `Content-Type` header.
    pub content_type: String,
    /// The body; null if there is none.
    pub body: Value,
    /// When it arrived.
    pub arrived: Instant,
    /// The API server's status code and when it came, once there is one.
    pub answer: Option<(u16, Instant)>,
}

impl Request {
    pub(super) fn parse(head: &Parts, body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let query = head.uri.query().unwrap_or_default().to_owned();
        let segments: Vec<&str> = head.uri.path().split('/').skip(1).collect();
        let (namespace, rest) = match segments.as_slice() {
            ["api", _, "namespaces", namespace, rest @ ..] | ["apis", _, _, "namespaces", namespace, rest @ ..]
                if !rest.is_empty() =>
            {
                (Some(*namespace), rest)
            }
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => (None, rest),
            _ => (None, &[][..]),
        };
        let verb = match head.method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE => "delete",
            _ if query.contains("watch=true") => "watch",
            _ if rest.len() == 1 => "list",
            _ => "get",
        };
        let resource = match rest {
            [] => head.uri.path().to_owned(),
            [resource, _, subresource, ..] => format!("{resource}/{subresource}"),
            [resource, ..] => (*resource).to_owned(),
        };
        let name = rest.get(1).copied().or(body["metadata"]["name"].as_str());
        let key = [namespace, name].into_iter().flatten().collect::<Vec<_>>().join("/");
        let [user_agent, content_type] = ["user-agent", "content-type"].map(|name| {
            head.headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
                .to_owned()
        });
        let path = head.uri.path().to_owned();
        let arrived = Instant::now();
        Self {
            verb,
            resource,
            key,
            path,
            query,
            version: head.version,
            user_agent,
            content_type,
            body,
            arrived,
            answer: None,
        }
    }

    /// Whether it would change something.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb, "get" | "list" | "watch") && !self.query.contains("dryRun=All")
    }

    /// Whether it is a write of something other than a Lease or an Event.
    pub fn changes_state(&self) -> bool {
        self.is_write() && !matches!(self.resource.as_str(), "leases" | "events")
    }

    /// Whether it is a list that is meant to fill a cache, and not just to learn the current version.
    pub fn is_full_list(&self) -> bool {
        self.verb == "list" && !self.query.split('&').any(|parameter| parameter == "limit=1")
    }

    /// The API server's status code, once there is one.
    pub fn code(&self) -> Option<u16> {
        self.answer.map(|(code, _)| code)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {} {}", self.verb, self.resource, self.key).trim_end())
    }
}
