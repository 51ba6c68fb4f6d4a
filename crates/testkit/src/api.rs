use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{
    Config,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
    discovery::{ApiGroup, Discovery},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{eventually, until, wait::poll};

/// The definitions that have been applied, by the uid and generation that they got. A reused cluster keeps them.
static INSTALLED: Mutex<BTreeMap<(String, i64), Value>> = Mutex::new(BTreeMap::new());

/// A cluster as a test's author sees it: JSON objects, named by kind and `namespace/name`.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    kinds: Arc<Mutex<HashMap<String, ApiResource>>>,
}

impl Api {
    /// Connects as `kubeconfig` says.
    pub async fn from_kubeconfig(kubeconfig: &Path) -> Self {
        Self {
            client: client_for(kubeconfig).await,
            kinds: Arc::default(),
        }
    }

    /// The client underneath.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Creates or updates an object by server-side apply, and its namespace if that is missing.
    pub async fn apply(&self, object: &Value) -> Value {
        self.try_apply(object)
            .await
            .unwrap_or_else(|error| panic!("cannot apply {}: {error}", key_of(object)))
    }

    /// Like [`apply`](Self::apply), but returns the server's refusal.
    pub async fn try_apply(&self, object: &Value) -> Result<Value, kube::Error> {
        match (self.send_apply(object).await, object["metadata"]["namespace"].as_str()) {
            (Err(kube::Error::Api(status)), Some(namespace)) if status.is_not_found() => {
                self.ensure_namespace(namespace).await;
                self.send_apply(object).await
            }
            (outcome, _) => outcome,
        }
    }

    /// Applies every document in a YAML text.
    pub async fn apply_yaml(&self, yaml: &str) {
        for object in documents(yaml) {
            self.apply(&object).await;
        }
    }

    /// Creates a namespace if it is missing.
    pub async fn ensure_namespace(&self, name: &str) {
        self.send_apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
            .await
            .unwrap();
    }

    /// Installs CRDs, given as anything that serializes to them, and waits until they are served.
    pub async fn install_crds(&self, crds: impl IntoIterator<Item = Value>) {
        let definitions = self.collection("CustomResourceDefinition", None).await;
        let stored = definitions.list_metadata(&ListParams::default()).await.unwrap();
        let is_installed = |crd: &Value| {
            let installed = INSTALLED.lock();
            let mut known = stored
                .iter()
                .filter_map(|it| installed.get(&(it.metadata.uid.clone()?, it.metadata.generation?)));
            known.any(|applied| applied == crd)
        };
        let crds: Vec<Value> = crds.into_iter().filter(|crd| !is_installed(crd)).collect();
        for crd in &crds {
            let metadata = self.apply(crd).await["metadata"].take();
            let state = (
                metadata["uid"].as_str().unwrap().to_owned(),
                metadata["generation"].as_i64().unwrap(),
            );
            INSTALLED.lock().insert(state, crd.clone());
        }
        for kind in crds.iter().map(|crd| crd["spec"]["names"]["kind"].as_str().unwrap()) {
            let objects = self.collection(kind, None).await;
            // The first read of a new kind can hang for a minute, while others succeed: kubernetes/kubernetes#140911.
            until(&format!("{kind} to be served"), async || {
                let listed = timeout(crate::PATIENCE / 5, objects.list(&ListParams::default())).await;
                matches!(listed, Ok(Ok(_)))
            })
            .await;
        }
    }

    /// The object, if it exists.
    pub async fn get(&self, kind: &str, key: &str) -> Option<Value> {
        let (objects, name) = self.locate(kind, key).await;
        objects.get_opt(name).await.unwrap().map(|object| json!(object))
    }

    /// Every object of a kind, in all namespaces.
    pub async fn list(&self, kind: &str) -> Vec<Value> {
        self.list_with_version(kind).await.0
    }

    /// Applies a JSON merge patch.
    pub async fn patch(&self, kind: &str, key: &str, patch: Value) -> Value {
        let (objects, name) = self.locate(kind, key).await;
        json!(
            objects
                .patch(name, &PatchParams::default(), &Patch::Merge(patch))
                .await
                .unwrap()
        )
    }

    /// Merges `status` into the object's status.
    pub async fn patch_status(&self, kind: &str, key: &str, status: Value) -> Value {
        let (objects, name) = self.locate(kind, key).await;
        json!(
            objects
                .patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": status})))
                .await
                .unwrap()
        )
    }

    /// Deletes an object, as `kubectl delete --wait=false` does.
    pub async fn delete(&self, kind: &str, key: &str) {
        let (objects, name) = self.locate(kind, key).await;
        objects.delete(name, &DeleteParams::background()).await.unwrap();
    }

    /// Waits until the object exists and `holds` is true of it. A failure shows its last state.
    pub async fn wait_for(&self, kind: &str, key: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let found = poll(crate::PATIENCE, async || self.get(kind, key).await.filter(&holds)).await;
        let Some(found) = found else {
            let mut last = self.get(kind, key).await.unwrap_or_default();
            last.get_mut("metadata")
                .and_then(|metadata| metadata.as_object_mut()?.remove("managedFields"));
            panic!("{kind} {key} never became as expected; it is {last:#}")
        };
        found
    }

    /// Waits until the object does not exist.
    pub async fn wait_gone(&self, kind: &str, key: &str) {
        until(&format!("{kind} {key} to go"), async || {
            self.get(kind, key).await.is_none()
        })
        .await;
    }

    /// The Events about the objects called `name`, oldest first, as `Type Reason: message`.
    pub async fn events(&self, name: &str) -> Vec<String> {
        let events = self
            .list("Event")
            .await
            .into_iter()
            .filter(|event| event["involvedObject"]["name"] == name);
        let line = |event: Value| {
            let [type_, reason, message] =
                ["type", "reason", "message"].map(|field| event[field].as_str().unwrap_or_default());
            format!("{type_} {reason}: {message}")
        };
        events.map(line).collect()
    }

    /// Waits for an Event about `name` whose line, as in [`events`](Self::events), has this start.
    pub async fn wait_for_event(&self, name: &str, start: &str) -> String {
        let what = format!("the event {start:?} on {name}");
        eventually(&what, async || {
            self.events(name).await.into_iter().find(|line| line.starts_with(start))
        })
        .await
    }

    pub(crate) async fn list_with_version(&self, kind: &str) -> (Vec<Value>, String) {
        let resource = self.resource(kind).await;
        let list = self.scoped(&resource, None).list(&ListParams::default()).await.unwrap();
        // The items of a built-in list do not say what they are.
        let typed = |object: &DynamicObject| {
            let mut object = json!(object);
            object["apiVersion"] = resource.api_version.clone().into();
            object["kind"] = resource.kind.clone().into();
            object
        };
        (
            list.items.iter().map(typed).collect(),
            list.metadata.resource_version.unwrap(),
        )
    }

    /// kube's own handle on a kind, for calls that may fail.
    pub async fn collection(&self, kind: &str, namespace: Option<&str>) -> kube::Api<DynamicObject> {
        self.scoped(&self.resource(kind).await, namespace)
    }

    fn scoped(&self, resource: &ApiResource, namespace: Option<&str>) -> kube::Api<DynamicObject> {
        match namespace {
            Some(namespace) => kube::Api::namespaced_with(self.client(), namespace, resource),
            None => kube::Api::all_with(self.client(), resource),
        }
    }

    async fn locate<'a>(&self, kind: &str, key: &'a str) -> (kube::Api<DynamicObject>, &'a str) {
        let (namespace, name) = key
            .split_once('/')
            .map_or((None, key), |(namespace, name)| (Some(namespace), name));
        (self.collection(kind, namespace).await, name)
    }

    async fn send_apply(&self, object: &Value) -> Result<Value, kube::Error> {
        let api_version = object["apiVersion"].as_str().unwrap();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let known = self
            .resource(&format!("{}.{group}", object["kind"].as_str().unwrap()))
            .await;
        let resource = ApiResource {
            version: version.to_owned(),
            api_version: api_version.to_owned(),
            ..known
        };
        let objects = self.scoped(&resource, object["metadata"]["namespace"].as_str());
        let params = PatchParams::apply("test").force();
        Ok(json!(
            objects
                .patch(
                    object["metadata"]["name"].as_str().unwrap(),
                    &params,
                    &Patch::Apply(object)
                )
                .await?
        ))
    }

    /// Finds `Kind` or `Kind.group`. A bare kind that several groups serve means the built-in one.
    async fn resource(&self, kind: &str) -> ApiResource {
        let mut known = self.kinds.lock().get(kind).cloned();
        let started = std::time::Instant::now();
        // Not `eventually`: this future has to be `Send`, which an async closure does not promise.
        while known.is_none() && started.elapsed() < crate::PATIENCE {
            self.discover().await;
            known = self.kinds.lock().get(kind).cloned();
        }
        known.unwrap_or_else(|| panic!("the cluster does not serve {kind}"))
    }

    async fn discover(&self) {
        let discovery = Discovery::new(self.client()).run_aggregated().await.unwrap();
        let mut resources: Vec<ApiResource> = discovery
            .groups()
            .flat_map(ApiGroup::resources_by_stability)
            .map(|(resource, _)| resource)
            .collect();
        resources.sort_by_key(|resource| (!resource.group.is_empty(), !resource.group.ends_with(".k8s.io")));
        let mut kinds = self.kinds.lock();
        for resource in resources {
            kinds.insert(format!("{}.{}", resource.kind, resource.group), resource.clone());
            kinds.entry(resource.kind.clone()).or_insert(resource);
        }
    }
}

pub(crate) async fn client_for(kubeconfig: &Path) -> kube::Client {
    let file = Kubeconfig::read_from(kubeconfig).unwrap();
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
        .await
        .unwrap();
    (config.default_retry, config.proxy_url) = (false, None);
    config.try_into().unwrap()
}

/// A stand-in for another project's CRD, which keeps whatever it is given.
pub fn opaque_crd(api_version: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    // Groups under k8s.io are refused without it.
    let annotations = json!({"api-approved.kubernetes.io": "unapproved, a test's"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": annotations},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
    })
}

/// The documents of a YAML text, without the empty ones.
pub fn documents(yaml: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    documents.into_iter().filter(|document| !document.is_null()).collect()
}

/// `namespace/name`, or the name alone for a cluster-scoped object.
pub fn key_of(object: &Value) -> String {
    let parts = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}

/// `Kind.group`, as [`Api`] takes it.
pub fn kind_of(object: &Value) -> String {
    let (group, _) = object["apiVersion"]
        .as_str()
        .unwrap()
        .split_once('/')
        .unwrap_or_default();
    format!("{}.{group}", object["kind"].as_str().unwrap())
}

/// An entry of a Secret, decoded.
pub fn secret_entry(secret: &Value, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(secret["data"][name].as_str()?).unwrap()).into_owned())
}
