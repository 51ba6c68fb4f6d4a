//! MeshConfigs and ConfigMaps as the caches hold them.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::Resource;
use kube_utils::{
    Cache, Change, Key, Runtime, Watch,
    status::{Reported, is_paused},
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::status::Status;
use crate::{DecodeError, MeshConfig, Options, Spec, api::DEFAULT_NAME, essentials::essentials};

pub(super) struct Caches {
    pub(super) layers: Cache<Layer>,
    pub(super) projections: Cache<Projection>,
    pub(super) base: Key,
    /// The cache that holds the base, which is `layers` unless that is limited to some namespaces. Such a cache goes
    /// on without a namespace that it may not read, and a base there would pass for absent.
    pub(super) bases: Cache<Layer>,
}

impl Caches {
    pub(super) fn new(runtime: &mut Runtime, options: &Options, namespace: Option<&str>) -> Self {
        let base = Key::new(&options.fallback_namespace, DEFAULT_NAME);
        let scope = namespace.map_or_else(Watch::all, |namespace| Watch::all().within(namespace));
        let is_limited = namespace.is_some() || !runtime.namespaces().is_empty();
        Self {
            layers: runtime.cache(scope.clone()),
            bases: runtime.cache(if is_limited { Watch::one(&base) } else { scope.clone() }),
            projections: runtime.cache(scope.named(&options.config_map)),
            base,
        }
    }

    /// What the object with this key inherits from.
    pub(super) fn base_of(&self, key: &Key) -> Option<Arc<Layer>> {
        self.bases.get(&self.base).filter(|_| *key != self.base)
    }

    /// The objects to project again after a change in `bases`.
    pub(super) fn affected_by_base(&self) -> impl Fn(&Change<Layer>) -> Vec<Key> + use<> {
        let layers = self.layers.clone();
        let base = self.base.clone();
        move |change| {
            if *change.key() != base || !alters_input(change) {
                return Vec::new();
            }
            layers.keys().into_iter().filter(|key| *key != base).collect()
        }
    }
}

/// The object to project again after a change to itself.
pub(super) fn affected_by_layer(change: &Change<Layer>) -> Vec<Key> {
    Vec::from_iter(alters_input(change).then(|| change.key().clone()))
}

/// Status alone does not.
fn alters_input(change: &Change<Layer>) -> bool {
    let input = |layer: &Arc<Layer>| (layer.metadata.generation, is_paused(&**layer));
    change.before().map(input) != change.after().map(input) || change.departed().is_some()
}

/// The object to project again after a change to its ConfigMap. Others' entries do not concern it.
pub(super) fn affected_by_projection(change: &Change<Projection>) -> Vec<Key> {
    let is_same = change
        .before()
        .zip(change.after())
        .is_some_and(|(old, new)| old.data.file == new.data.file);
    Vec::from_iter((!is_same).then(|| change.key().sibling(DEFAULT_NAME)))
}

/// A MeshConfig that is read without fail, whatever it holds.
#[derive(Clone, Resource, Serialize, Deserialize)]
#[resource(inherit = MeshConfig)]
pub(super) struct Layer {
    #[serde(deserialize_with = "essentials")]
    pub(super) metadata: ObjectMeta,
    #[serde(default = "no_spec", deserialize_with = "decoded", skip_serializing)]
    pub(super) spec: Result<Spec, DecodeError>,
    #[serde(default)]
    status: Status,
}

impl Reported for Layer {
    type Status = Status;

    fn stored_status(&self) -> Option<&Status> {
        Some(&self.status)
    }
}

#[expect(clippy::unnecessary_wraps, reason = "serde wants the field's type")]
fn no_spec() -> Result<Spec, DecodeError> {
    Ok(Spec::default())
}

fn decoded<'de, D: Deserializer<'de>>(spec: D) -> Result<Result<Spec, DecodeError>, D::Error> {
    Ok(Spec::decode(Box::<RawValue>::deserialize(spec)?.get()))
}

/// A ConfigMap without the entries of others.
#[derive(Clone, Default, Resource, Serialize, Deserialize)]
#[resource(inherit = ConfigMap)]
#[serde(default)]
pub(super) struct Projection {
    #[serde(deserialize_with = "essentials")]
    metadata: ObjectMeta,
    data: Data,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Data {
    #[serde(rename = "mesh-config.yaml", skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn managed_fields_may_be_of_any_depth() {
        let deep = r#"{"f:a":"#.repeat(1_000) + "{}" + &"}".repeat(1_000);
        let json = format!(r#"{{"metadata": {{"name": "a", "managedFields": [{{"fieldsV1": {deep}}}]}}}}"#);
        assert_eq!(
            serde_json::from_str::<Layer>(&json).unwrap().metadata.name.unwrap(),
            "a"
        );
        assert_eq!(
            serde_json::from_str::<Projection>(&json)
                .unwrap()
                .metadata
                .name
                .unwrap(),
            "a"
        );
    }
}
