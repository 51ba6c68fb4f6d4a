//! Manifests that a plan takes as applied. No I/O.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{
    ByteString,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
    },
    apimachinery::pkg::apis::meta::v1::Time,
};
use serde_json::{Value, json};

use super::Kind;
use crate::{
    Key,
    names::{is_dns_label, is_subdomain},
    patch::difference,
    text::excerpt,
};

const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// Later than any that a cluster has reached.
const VERSION: &str = "9000000000000000000";

/// By group, kind, namespace and name. Of two manifests for one object, the later counts.
pub(crate) struct Proposal(BTreeMap<(String, String), BTreeMap<Key, Manifest>>);

struct Manifest {
    body: Value,
    /// Whether the kind is the controller's own, whose defaults are known and have been filled in.
    is_whole: bool,
    number: usize,
}

impl Proposal {
    /// `namespace` is for the manifests that name none. The error says which is at fault.
    pub(crate) fn new(
        manifests: Vec<Value>,
        namespace: &str,
        definitions: &[CustomResourceDefinition],
    ) -> Result<Self, String> {
        let mut kinds: BTreeMap<(String, String), BTreeMap<Key, Manifest>> = BTreeMap::new();
        for (number, mut body) in manifests.into_iter().enumerate() {
            let text = |pointer| body.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            let [api_version, kind, name] =
                ["/apiVersion", "/kind", "/metadata/name"].map(|it| text(it).unwrap_or_default());
            let given = text("/metadata/namespace").filter(|it| !it.is_empty());
            let key = Key::new(given.as_deref().unwrap_or(namespace), &name);
            let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
            let is_it = |it: &&CustomResourceDefinition| {
                it.spec.group == group && it.spec.names.kind.eq_ignore_ascii_case(&kind)
            };
            let definition = definitions.iter().find(is_it);
            if let Some(definition) = definition {
                if definition.spec.names.kind != kind {
                    return Err(format!(
                        "manifest {} misspells the kind {}",
                        number + 1,
                        definition.spec.names.kind
                    ));
                }
                if !is_subdomain(&name) || !given.as_deref().is_none_or(is_dns_label) {
                    return Err(format!(
                        "manifest {} has a name or a namespace that the API server would refuse",
                        number + 1
                    ));
                }
                complete(&mut body, definition, version)
                    .map_err(|fault| format!("{kind} {}: {fault}", excerpt(&name)))?;
            }
            let manifest = Manifest {
                body,
                is_whole: definition.is_some(),
                number,
            };
            kinds.entry((group.to_owned(), kind)).or_default().insert(key, manifest);
        }
        Ok(Self(kinds))
    }

    pub(super) fn keys(&self, kind: &Kind) -> Vec<Key> {
        let keys = self.of(kind).into_iter().flat_map(BTreeMap::keys);
        keys.map(|key| Key::scoped(key.namespace().filter(|_| !kind.is_cluster_scoped), key.name()))
            .collect()
    }

    /// The object as `kubectl apply` would leave it, if there is a manifest for it.
    pub(super) fn applied(&self, kind: &Kind, key: &Key, live: impl FnOnce() -> Option<Value>) -> Option<Value> {
        let manifests = self.of(kind)?;
        let manifest = if kind.is_cluster_scoped {
            manifests.iter().find(|(other, _)| other.name() == key.name())?.1
        } else {
            manifests.get(key)?
        };
        Some(manifest.applied_to(key, live()))
    }

    /// Whether there is a manifest for this object.
    pub(crate) fn has(&self, kind: &str, key: &Key) -> bool {
        let is_it = |other: &Key| other == key || key.namespace().is_none() && other.name() == key.name();
        self.0
            .iter()
            .any(|((_, name), manifests)| name == kind && manifests.keys().any(is_it))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has manifests of `kind`, and that is one of the controller's own.
    pub(crate) fn has_own(&self, kind: &Kind) -> bool {
        self.of(kind)
            .is_some_and(|manifests| manifests.values().any(|manifest| manifest.is_whole))
    }

    /// The object that would be sent to create or replace `live`.
    pub(super) fn submitted(&self, kind: &Kind, key: &Key, live: Option<&Value>) -> Option<Value> {
        let mut object = settable(&self.applied(kind, key, || live.cloned())?);
        let version = live.map(|live| &live["metadata"]["resourceVersion"]);
        json_patch::merge(&mut object, &json!({"metadata": {"resourceVersion": version}}));
        Some(object)
    }

    fn of(&self, kind: &Kind) -> Option<&BTreeMap<Key, Manifest>> {
        self.0.get(&(kind.group.to_string(), kind.name.to_string()))
    }
}

impl Manifest {
    fn applied_to(&self, key: &Key, live: Option<Value>) -> Value {
        let live = live.filter(Value::is_object).unwrap_or_else(|| {
            let uid = format!("00000000-0000-0000-0000-{:012}", self.number);
            json!({"metadata": {"uid": uid, "creationTimestamp": Time(Timestamp::now())}})
        });
        let wanted = settable(&self.body);
        let mut object = live.clone();
        let last = live.pointer(LAST_APPLIED).and_then(Value::as_str);
        match last.and_then(|text| serde_json::from_str(text).ok()) {
            Some(last) => json_patch::merge(&mut object, &difference(&settable(&last), &wanted)),
            // Helm and Flux, too, remove what a manifest no longer has.
            None if self.is_whole => json_patch::merge(&mut object, &json!({"spec": null})),
            None => {}
        }
        json_patch::merge(&mut object, &wanted);
        let generation = live["metadata"]["generation"].as_i64().unwrap_or(0);
        let generation = generation.saturating_add((object["spec"] != live["spec"]).into());
        let metadata = json!({"namespace": key.namespace(), "name": key.name(), "resourceVersion": VERSION, "generation": generation});
        json_patch::merge(&mut object, &json!({"metadata": metadata}));
        object
    }
}

/// A manifest without what the API server keeps for itself.
fn settable(manifest: &Value) -> Value {
    let mut wanted = manifest.clone();
    let kept = json!({"uid": null, "creationTimestamp": null, "generation": null, "resourceVersion": null});
    json_patch::merge(
        &mut wanted,
        &json!({"status": null, "stringData": null, "metadata": kept}),
    );
    for (name, text) in manifest["stringData"].as_object().into_iter().flatten() {
        let bytes = text.as_str().map(|text| ByteString(text.into()));
        json_patch::merge(&mut wanted, &json!({"data": {name: bytes}}));
    }
    wanted
}

fn complete(manifest: &mut Value, definition: &CustomResourceDefinition, version: &str) -> Result<(), String> {
    let stored = definition.spec.versions.iter().find(|it| it.storage);
    let Some(stored) = stored else { return Ok(()) };
    if stored.name != version {
        return Err(format!("a plan reads only the version {}", stored.name));
    }
    let schema = stored.schema.as_ref().and_then(|it| it.open_api_v3_schema.as_ref());
    match (
        schema.and_then(|it| it.properties.as_ref()?.get("spec")),
        manifest.get_mut("spec"),
    ) {
        (Some(schema), Some(spec)) => fill(spec, schema, "spec"),
        _ => Ok(()),
    }
}

/// Adds the schema's defaults, and refuses a field that it does not know.
fn fill(value: &mut Value, schema: &JSONSchemaProps, path: &str) -> Result<(), String> {
    match (value, &schema.items) {
        (Value::Array(items), Some(JSONSchemaPropsOrArray::Schema(schema))) => {
            items.iter_mut().try_for_each(|item| fill(item, schema, path))
        }
        (Value::Object(fields), _) => {
            fields.retain(|_, field| !field.is_null());
            for (name, field) in schema.properties.iter().flatten() {
                if let Some(default) = &field.default {
                    fields.entry(name).or_insert_with(|| default.0.clone());
                }
            }
            fields.iter_mut().try_for_each(|(name, field)| {
                let path = format!("{path}.{name}");
                match (
                    schema.properties.as_ref().and_then(|it| it.get(name)),
                    &schema.additional_properties,
                ) {
                    (Some(schema), _) => fill(field, schema, &path),
                    (None, Some(JSONSchemaPropsOrBool::Schema(schema))) => fill(field, schema, &path),
                    (None, None) if schema.x_kubernetes_preserve_unknown_fields != Some(true) => {
                        Err(format!("unknown field {}", excerpt(&path)))
                    }
                    (None, _) => Ok(()),
                }
            })
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    #[test]
    fn what_was_applied_before_and_is_no_longer_wanted_goes() {
        let secret = |entries: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": entries});
        let last = secret(json!({"old": "a"})).to_string();
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": last});
        let live =
            json!({"metadata": {"uid": "u", "annotations": annotations}, "data": {"old": "YQ==", "theirs": "YQ=="}});
        let proposal = Proposal::new(vec![secret(json!({"new": "b"}))], "shop", &[]).unwrap();
        let applied = |namespace| {
            proposal.applied(&Kind::of::<Secret>(), &Key::new(namespace, "key"), || {
                Some(live.clone())
            })
        };
        let object = applied("shop").unwrap();
        assert_eq!(object["data"], json!({"new": "Yg==", "theirs": "YQ=="}));
        assert_eq!(object["metadata"]["uid"], "u");
        assert_eq!(applied("bank"), None);
    }
}
