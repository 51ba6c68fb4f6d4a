//! A mutating webhook that treats a controller's writes as those of real clusters do.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Json, Router, extract::State};
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::PostParams;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{Api, Task, tls::TlsListener, until};

const STAMP: &str = "testkit/admitted-at";
const MIRROR: &str = "mirror.test/";
const COMMENT: &str = "\n# admitted\n";
/// Long enough for the passes that a controller's own writes set off, so that only a retry comes later.
const REFUSAL: Duration = Duration::from_secs(1);

/// It sees what service accounts write, for as long as it is kept.
pub(super) struct Webhook {
    shared: Arc<Mutex<Shared>>,
    _server: Task,
}

#[derive(Default)]
struct Shared {
    /// The kinds of write, such as `CREATE pods`.
    seen: BTreeSet<String>,
    refused: Option<String>,
    refused_since: Option<Instant>,
}

impl Webhook {
    /// Returns once the API server calls it.
    pub(super) async fn install(api: &Api) -> Self {
        let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}/", tcp.local_addr().unwrap());
        let (listener, certificate) = TlsListener::around(tcp);
        let shared = Arc::<Mutex<Shared>>::default();
        let router = Router::new().fallback(review).with_state(Arc::clone(&shared));
        let server = Task::spawn(async move { axum::serve(listener, router).await.unwrap() });

        let callers = "request.dryRun || request.userInfo.username.startsWith('system:serviceaccount:')";
        api.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "testkit"},
            "webhooks": [{
                "name": "admission.testkit.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(certificate.pem())},
                // The configuration outlives the server by a moment, and the cluster is used again.
                "failurePolicy": "Ignore", "timeoutSeconds": 30,
                "matchConditions": [{"name": "callers", "expression": callers}],
                "rules": [{
                    "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"],
                    "operations": ["CREATE", "UPDATE", "DELETE"],
                }],
            }],
        }))
        .await;

        let maps = kube::Api::<ConfigMap>::namespaced(api.client(), "default");
        let probe = serde_json::from_value(json!({"metadata": {"name": "probe"}})).unwrap();
        let dry_run = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        until("the webhook to be called", async || {
            maps.create(&dry_run, &probe)
                .await
                .unwrap()
                .metadata
                .annotations
                .is_some()
        })
        .await;
        Self {
            shared,
            _server: server,
        }
    }

    /// The kinds of write that it has seen since the last call.
    pub(super) fn take_seen(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.shared.lock().seen)
    }

    /// Refuses this kind of write for a while, from the first that comes.
    pub(super) fn refuse(&self, write: Option<&str>) {
        let mut shared = self.shared.lock();
        shared.refused = write.map(str::to_owned);
        shared.refused_since = None;
    }
}

async fn review(State(shared): State<Arc<Mutex<Shared>>>, Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let mut response = answer(&mut shared.lock(), request);
    response["uid"] = request["uid"].clone();
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

fn answer(shared: &mut Shared, request: &Value) -> Value {
    let resource = request["resource"]["resource"].as_str().unwrap();
    if matches!(resource, "events" | "leases") {
        return json!({"allowed": true});
    }
    let operation = request["operation"].as_str().unwrap();
    let part = request["subResource"].as_str().map(|name| format!("/{name}"));
    let write = format!("{operation} {resource}{}", part.as_deref().unwrap_or_default());
    if shared.refused.as_ref() == Some(&write)
        && shared.refused_since.get_or_insert_with(Instant::now).elapsed() < REFUSAL
    {
        return json!({"allowed": false, "status": {"code": 422, "reason": "Invalid", "message": "not just now"}});
    }
    shared.seen.insert(write);
    let object = &request["object"];
    if object.is_null() || part.is_some() {
        return json!({"allowed": true});
    }
    let patch = json!(json_patch::diff(object, &admitted(object.clone())));
    json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
}

fn admitted(mut object: Value) -> Value {
    object["metadata"]["annotations"][STAMP] = json!(jiff::Timestamp::now());
    let pod_spec = match object["kind"].as_str().unwrap() {
        "Pod" => object.pointer_mut("/spec"),
        "DaemonSet" | "Deployment" => object.pointer_mut("/spec/template/spec"),
        "ConfigMap" => {
            let files = object.get_mut("data").and_then(Value::as_object_mut);
            for (_, text) in files.into_iter().flatten().filter(|(name, _)| name.contains(".yaml")) {
                *text = (text.as_str().unwrap().replace(COMMENT, "") + COMMENT).into();
            }
            None
        }
        _ => None,
    };
    let lists = pod_spec.and_then(Value::as_object_mut).into_iter().flatten();
    let lists = lists.filter(|(name, _)| matches!(name.as_str(), "containers" | "initContainers"));
    for container in lists.filter_map(|(_, list)| list.as_array_mut()).flatten() {
        let image = container["image"].as_str().unwrap_or_default();
        container["image"] = format!("{MIRROR}{}", image.trim_start_matches(MIRROR)).into();
    }
    object
}

/// `object` as it would be without the webhook, so that a story's goals hold with it too.
pub(super) fn undone(mut object: Value) -> Value {
    fn undo(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                let is_only_stamp = |field: &Value| field.as_object().is_some_and(|it| it.keys().eq([STAMP]));
                fields.retain(|name, field| name != STAMP && !is_only_stamp(field));
                fields.values_mut().for_each(undo);
            }
            Value::Array(items) => items.iter_mut().for_each(undo),
            Value::String(text) => *text = text.replace(MIRROR, "").replace(COMMENT, ""),
            _ => {}
        }
    }
    undo(&mut object);
    object
}
