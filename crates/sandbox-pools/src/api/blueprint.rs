use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::{PersistentVolumeClaimSpec, PodSpec};
use kube_utils::crd::embedded;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::rules::DNS_LABEL;

/// A part of a core resource that passes through whole. It is held as compact text, which takes a
/// fraction of the memory of a parsed tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RawJson(Arc<str>);

impl RawJson {
    /// The JSON, parsed.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    fn is_absent(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Value> for RawJson {
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

/// What a Sandbox is made of. Sandboxes and templates share these fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Blueprint {
    /// The Pod to run. A running Pod follows changes to the metadata, but not to the spec.
    pub pod_template: PodTemplate,
    /// Volumes that outlive the Pod. Each yields a PVC named `<entry>-<sandbox>`, which the Pod gets
    /// as the volume `<entry>`. On a Sandbox they cannot change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volume_claim_templates: Vec<VolumeClaimTemplate>,
    /// Whether to keep a headless Service named like the Sandbox. If absent, none is created, and
    /// one that the Sandbox already has stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<bool>,
    /// What becomes of the PVCs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persistent_volume_claim_retention_policy: Option<RetentionPolicy>,
}

impl Blueprint {
    pub(crate) fn retains_volumes(&self) -> bool {
        let policy = self.persistent_volume_claim_retention_policy.as_ref();
        policy.is_some_and(|policy| policy.when_deleted == VolumeRetention::Retain)
    }
}

/// A Pod's metadata and spec.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PodTemplate {
    /// As in a Pod.
    #[schemars(schema_with = "embedded::<PodSpec>")]
    pub spec: RawJson,
    /// Copied to the Pod, except for keys under `agents.x-k8s.io/` and `extensions.agents.x-k8s.io/`.
    #[serde(
        default,
        skip_serializing_if = "RawJson::is_absent",
        deserialize_with = "packed_metadata"
    )]
    #[schemars(with = "PodMetadata")]
    metadata: RawJson,
}

impl PodTemplate {
    /// The Pod's labels and annotations.
    pub fn metadata(&self) -> PodMetadata {
        serde_json::from_str(&self.metadata.0).unwrap_or_default()
    }

    /// Replaces the Pod's labels and annotations.
    pub fn set_metadata(&mut self, metadata: &PodMetadata) {
        self.metadata = metadata.packed();
    }
}

fn packed_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RawJson, D::Error> {
    PodMetadata::deserialize(deserializer).map(|metadata| metadata.packed())
}

/// Labels and annotations for a Pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PodMetadata {
    /// The labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl PodMetadata {
    /// Every cached Sandbox has these, and two small maps take three times the memory of their text.
    fn packed(&self) -> RawJson {
        if *self == Self::default() {
            RawJson::default()
        } else {
            serde_json::json!(self).into()
        }
    }
}

/// A PVC that each Sandbox gets for itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct VolumeClaimTemplate {
    /// The volume's name, and the PVC's labels and annotations.
    #[serde(default, skip_serializing_if = "VolumeMetadata::is_empty")]
    pub metadata: VolumeMetadata,
    /// As in a PersistentVolumeClaim.
    #[schemars(schema_with = "embedded::<PersistentVolumeClaimSpec>")]
    pub spec: RawJson,
}

/// The metadata of a volume claim template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct VolumeMetadata {
    /// The name that containers mount: at most 63 small letters, digits and `-`.
    #[schemars(pattern(DNS_LABEL))]
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The PVC's labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The PVC's annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl VolumeMetadata {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What becomes of a Sandbox's PVCs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RetentionPolicy {
    /// Whether they are deleted with the Sandbox, or retained.
    #[serde(default)]
    pub when_deleted: VolumeRetention,
}

/// Whether PVCs outlive their Sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum VolumeRetention {
    /// They go with it.
    #[default]
    Delete,
    /// They stay, and a later Sandbox of the same name uses them.
    Retain,
}
