//! The limit: a client that reads and decides nothing, and sends only the writes that are needed.

use std::collections::{BTreeMap, HashMap};

use e2e::load::Load;
use futures::{StreamExt, stream};
use serde_json::Value;
use testkit::{Cluster, Request};

use crate::stage::Stage;

const AT_ONCE: usize = 32;

/// A controller's writes, by the name that they are about. Events and refused writes are left out,
/// and an object's patches are folded into one, however many the controller sent.
pub(crate) struct Script(Vec<Vec<Request>>);

impl Script {
    /// What the controller writes from a cold start.
    pub(crate) async fn record(load: &'static dyn Load, size: usize) -> Self {
        let cluster = Cluster::private().await;
        let stage = Stage::set(&cluster, load, size).await;
        let (link, _running) = stage.recorded_start().await;
        Self::from(link.requests())
    }

    pub(crate) fn from(requests: Vec<Request>) -> Self {
        let mut groups = Vec::<Vec<Request>>::new();
        let mut places = HashMap::new();
        let is_needed = |request: &Request| request.changes_state() && request.code().is_some_and(|code| code < 300);
        for mut request in requests.into_iter().filter(is_needed) {
            if let Some(metadata) = request.body.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.retain(|field, _| field != "uid" && field != "resourceVersion");
            }
            let place = *places.entry(request.key.clone()).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            let is_alike = |other: &&mut Request| {
                other.verb == "patch" && other.path == request.path && other.content_type == request.content_type
            };
            match groups[place].iter_mut().find(is_alike) {
                Some(earlier) => fold(&mut earlier.body, request.body),
                None => groups[place].push(request),
            }
        }
        Self(groups)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub(crate) async fn play(&self, client: &kube::Client) {
        let send = async |group: &Vec<Request>| {
            for write in group {
                let method = match write.verb {
                    "create" => "POST",
                    "patch" => "PATCH",
                    _ => panic!("a cold start should not {write}"),
                };
                let request = http::Request::builder()
                    .method(method)
                    .uri(format!("{}?{}", write.path, write.query));
                let request = request
                    .header("content-type", &write.content_type)
                    .body(write.body.to_string().into());
                client
                    .request_text(request.unwrap())
                    .await
                    .unwrap_or_else(|error| panic!("{write}: {error}"));
            }
        };
        stream::iter(&self.0).for_each_concurrent(AT_ONCE, send).await;
    }
}

/// Makes `patch` do what it did and then what `later` does.
fn fold(patch: &mut Value, later: Value) {
    match later {
        Value::Object(fields) if patch.is_object() => {
            fields
                .into_iter()
                .for_each(|(name, value)| fold(&mut patch[name], value));
        }
        later => *patch = later,
    }
}

/// The requests by verb, and how many met a conflict.
pub(crate) fn summary(requests: &[Request]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for request in requests.iter().filter(|request| request.resource != "leases") {
        *counts
            .entry(if request.resource == "events" {
                "Events"
            } else {
                request.verb
            })
            .or_default() += 1;
    }
    let conflicts = requests.iter().filter(|request| request.code() == Some(409)).count();
    let counts: Vec<String> = counts.iter().map(|(verb, count)| format!("{count} {verb}")).collect();
    format!("{}; {conflicts} conflicts", counts.join(", "))
}
