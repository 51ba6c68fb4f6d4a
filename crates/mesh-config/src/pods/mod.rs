//! Adds a new Pod to the mesh.

mod gate;

use std::collections::BTreeMap;

use kube_utils::text::json_fault;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::gate::IdentityGate;
use crate::{
    admission::{Decision, Operation, Request, Validator},
    api::MANAGED_LABEL,
};

/// Gives a Pod the label that Aether's CNI plugin goes by, the DNS option `ndots`, and perhaps an
/// [`IdentityGate`]. The webhook's selectors decide which Pods it sees.
#[derive(Clone, Debug)]
pub struct PodMutator {
    ndots: usize,
    gate: Option<IdentityGate>,
}

/// What is read of a Pod. The patch only adds, so all else stays as it is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<Annotations>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "aether.io/identity-gate")]
    gate: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    host_network: bool,
    dns_config: Option<DnsConfig>,
    init_containers: Option<Vec<Named>>,
    volumes: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct DnsConfig {
    options: Option<Vec<Named>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

impl PodMutator {
    /// A mutator for a mesh whose names end in `mesh_domain`.
    pub fn new(mesh_domain: &str, gate: Option<IdentityGate>) -> Self {
        // `service.mesh_domain` has this many dots, so resolvers try it before their search list.
        let ndots = mesh_domain.split('.').count();
        Self { ndots, gate }
    }

    /// The operations of the JSON patch for the request's Pod. There are none for one that has it all, or
    /// whose label keeps it out of the mesh. It fails if the request holds no Pod.
    pub fn patch(&self, request: &Request<'_>) -> Result<Vec<Value>, String> {
        // What we add to the spec cannot change later.
        if request.operation() != Operation::Create {
            return Ok(Vec::new());
        }
        let pod = request.object().ok_or("the request has no object")?;
        let pod: Pod = serde_json::from_str(pod).map_err(|error| format!("not a Pod: {}", json_fault(&error)))?;
        let label = match pod.metadata.labels.as_ref().map(|labels| labels.get(MANAGED_LABEL)) {
            None => Some(add("/metadata/labels", &json!({MANAGED_LABEL: "true"}))),
            Some(None) => Some(add(
                &format!("/metadata/labels/{}", MANAGED_LABEL.replace('/', "~1")),
                &json!("true"),
            )),
            Some(Some(value)) if value == "true" => None,
            Some(Some(_)) => return Ok(Vec::new()),
        };
        let gate = self.gate.iter().flat_map(|gate| gate.patch(&pod, request.namespace()));
        Ok(label.into_iter().chain(self.ndots(&pod.spec)).chain(gate).collect())
    }

    fn ndots(&self, spec: &Spec) -> Option<Value> {
        let option = json!({"name": "ndots", "value": self.ndots.to_string()});
        match &spec.dns_config {
            None => Some(add("/spec/dnsConfig", &json!({"options": [option]}))),
            Some(config) => append("/spec/dnsConfig/options", config.options.as_deref(), &option),
        }
    }
}

/// Serve it for the kind `Pod` with a `Dispatcher`.
impl Validator for PodMutator {
    async fn validate(&self, request: &Request<'_>) -> Decision {
        self.patch(request).map_or_else(Decision::deny, Decision::patch)
    }
}

fn add(path: &str, value: &Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

/// Puts `item` at `index` of the `list` at `path`, unless that has one of its name.
fn insert(path: &str, list: Option<&[Named]>, index: usize, item: &Value) -> Option<Value> {
    match list {
        None => Some(add(path, &json!([item]))),
        Some(list) if list.iter().any(|other| item["name"] == other.name) => None,
        Some(_) => Some(add(&format!("{path}/{index}"), item)),
    }
}

fn append(path: &str, list: Option<&[Named]>, item: &Value) -> Option<Value> {
    insert(path, list, list.map_or(0, <[_]>::len), item)
}
