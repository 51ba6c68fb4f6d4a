//! For tests that put a controller in the place of the program that it stands in for.

use std::{env, path::PathBuf, time::Duration};

use http::Request;
use serde_json::{Value, json};

use crate::{Api, PATIENCE, eventually_within, wait::poll};

/// The namespace controller waits five seconds before each try, and backs off while discovery fails.
const DELETION: Duration = Duration::from_secs(90);

/// The folder that `variable` names. It holds upstream's programs, and its checkout as `source`.
pub fn upstream(variable: &str) -> PathBuf {
    let folder = env::var_os(variable).map(PathBuf::from);
    let folder = folder.filter(|folder| folder.is_dir());
    folder.unwrap_or_else(|| panic!("set {variable} to a folder with upstream's programs; see docs/testing.md"))
}

/// Panics unless every webhook and APIService has a backend, and a new namespace can be deleted.
/// It needs a controller manager, and an API server that can reach Pods.
pub async fn assert_nothing_dangles(api: &Api) {
    if poll(PATIENCE, async || dangling(api).await.is_empty().then_some(()))
        .await
        .is_none()
    {
        panic!("without a backend: {:#?}", dangling(api).await);
    }
    api.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "doomed", "name": "doomed"}}))
        .await;
    api.delete("Namespace", "doomed").await;
    eventually_within(DELETION, "a namespace to be deleted", async || {
        api.get("Namespace", "doomed").await.is_none().then_some(())
    })
    .await;
}

/// The names of the APIServices that are not available, and of the webhooks whose Service does not answer at their path.
pub async fn dangling(api: &Api) -> Vec<String> {
    let text = |name: &Value| name.as_str().unwrap().to_owned();
    let admission = review("admission.k8s.io/v1", "AdmissionReview");
    let conversion = review("apiextensions.k8s.io/v1", "ConversionReview");
    let mut webhooks = Vec::new();
    for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
        for configuration in api.list(kind).await {
            for webhook in configuration["webhooks"].as_array().into_iter().flatten() {
                webhooks.push((
                    text(&webhook["name"]),
                    webhook["clientConfig"]["service"].clone(),
                    &admission,
                ));
            }
        }
    }
    for crd in api.list("CustomResourceDefinition").await {
        let service = &crd["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
        webhooks.push((text(&crd["metadata"]["name"]), service.clone(), &conversion));
    }

    let mut names = Vec::new();
    for (name, service, review) in webhooks {
        if !service.is_null() && !answers(api, &service, review).await {
            names.push(name);
        }
    }
    for service in api.list("APIService").await {
        if service["status"]["conditions"][0]["status"] != "True" {
            names.push(text(&service["metadata"]["name"]));
        }
    }
    names
}

/// A review that asks for nothing.
fn review(api_version: &str, kind: &str) -> Value {
    let request = json!({"uid": "probe", "desiredAPIVersion": "example.com/v1", "objects": []});
    json!({"apiVersion": api_version, "kind": kind, "request": request})
}

/// A webhook that is there may refuse the review. These codes mean that none saw it.
async fn answers(api: &Api, service: &Value, review: &Value) -> bool {
    let [namespace, name, path] =
        ["namespace", "name", "path"].map(|field| service[field].as_str().unwrap_or_default());
    let port = &service["port"];
    let Some(found) = api.get("Service", &format!("{namespace}/{name}")).await else {
        return false;
    };
    // The API server's proxy finds a port that has a name only by that name.
    let mut ports = found["spec"]["ports"].as_array().into_iter().flatten();
    let port = ports.find(|it| it["port"] == *port).and_then(|it| it["name"].as_str());
    let port = port.unwrap_or_default();
    let url = format!("/api/v1/namespaces/{namespace}/services/https:{name}:{port}/proxy{path}");
    let request = Request::post(url).header("content-type", "application/json");
    let reply = api
        .client()
        .send(request.body(review.to_string().into_bytes().into()).unwrap())
        .await;
    reply.is_ok_and(|reply| !matches!(reply.status().as_u16(), 404 | 502 | 503))
}
