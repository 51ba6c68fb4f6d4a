use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, size};

/// Selects objects by their labels. With neither labels nor expressions it selects none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectSelector {
    /// Where to look. Everywhere if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Labels that must all be there.
    #[serde(default, deserialize_with = "size::labels", skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelRequirement>,
}

/// Names one port of one Service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServiceSelector {
    /// The Service's name. It wins over the labels, which must match exactly one Service.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Where to look. The Backend's namespace if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Labels that must all be there.
    #[serde(default, deserialize_with = "size::labels", skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelRequirement>,
    /// The port's name, or else its number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub port: String,
    /// `http` or `https`. If absent, it follows from the port's name or `appProtocol`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scheme: String,
}

/// A requirement on one label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LabelRequirement {
    /// The label.
    #[serde(default)]
    #[schemars(!default)]
    pub key: String,
    /// How to compare.
    #[serde(default)]
    #[schemars(!default, extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    pub operator: String,
    /// The values, for `In` and `NotIn`.
    #[serde(default, deserialize_with = "size::list", skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}
