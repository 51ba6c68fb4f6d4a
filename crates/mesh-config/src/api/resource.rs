use k8s_openapi::{
    NamespaceResourceScope,
    apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::names::{API_VERSION, DEFAULT_NAME, GROUP, KIND, PLURAL, VERSION};
use crate::{DecodeError, Spec};

/// The proxy settings of one namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MeshConfig {
    api_version: String,
    kind: String,
    /// The standard metadata.
    pub metadata: ObjectMeta,
    /// The spec as it is stored; null if there is none.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub spec: Value,
    /// The status as it is stored; null if there is none.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub status: Value,
}

impl Default for MeshConfig {
    fn default() -> Self {
        Self {
            api_version: API_VERSION.to_owned(),
            kind: KIND.to_owned(),
            metadata: ObjectMeta::default(),
            spec: Value::Null,
            status: Value::Null,
        }
    }
}

impl MeshConfig {
    /// The object that counts in `namespace`.
    pub fn new(namespace: &str, spec: &Spec) -> Self {
        let name = Some(DEFAULT_NAME.to_owned());
        let namespace = Some(namespace.to_owned());
        Self {
            metadata: ObjectMeta {
                name,
                namespace,
                ..ObjectMeta::default()
            },
            spec: json!(spec),
            ..Self::default()
        }
    }

    /// Reads the spec, without checking its ranges.
    pub fn decode(&self) -> Result<Spec, DecodeError> {
        Spec::decode(&self.spec.to_string())
    }

    /// The well-formed conditions in the status.
    pub fn conditions(&self) -> Vec<Condition> {
        let entries = self.status["conditions"].as_array().into_iter().flatten();
        entries.filter_map(|entry| Condition::deserialize(entry).ok()).collect()
    }
}

impl k8s_openapi::Resource for MeshConfig {
    const API_VERSION: &str = API_VERSION;
    const GROUP: &str = GROUP;
    const KIND: &str = KIND;
    const URL_PATH_SEGMENT: &str = PLURAL;
    const VERSION: &str = VERSION;
    type Scope = NamespaceResourceScope;
}

impl k8s_openapi::Metadata for MeshConfig {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
