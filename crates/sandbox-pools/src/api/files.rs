//! Files that a claim puts into its running Pod.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{FILE_NAME, OBJECT_NAME};

/// Where a claim's files appear, and what they may come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimFiles {
    /// Where they appear.
    #[serde(flatten)]
    pub mount: FileMount,
    /// The Secrets of this namespace that every claim on the template may read. None if absent.
    #[serde(default, skip_serializing_if = "AllowedSecrets::is_empty")]
    pub allowed_secrets: AllowedSecrets,
}

/// The folder that holds a claim's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileMount {
    /// The folder, which is read-only.
    #[schemars(pattern("^/[^:]+$"))]
    pub mount_path: String,
    /// The containers that have it. The first if absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub container_names: Vec<String>,
    /// Whether each of a claim's `env` becomes a file of its name, and no variable. That keeps the warm start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_env: bool,
}

impl FileMount {
    /// The containers' names, where an empty one stands for the first.
    pub(crate) fn containers(&self) -> impl Iterator<Item = &str> {
        let named = self.container_names.iter().map(String::as_str);
        named.chain(self.container_names.is_empty().then_some(""))
    }
}

/// Secrets, by name or by label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AllowedSecrets {
    /// Those with one of these names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Those with all of these labels, unless there are none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
}

impl AllowedSecrets {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Where a Sandbox's Pod has its claim's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SandboxFiles {
    /// Where they appear.
    #[serde(flatten)]
    pub mount: FileMount,
    /// The Secret that holds them. It need not exist yet.
    #[schemars(pattern("^claim-files-[a-z0-9-]+$"))]
    pub secret_name: String,
}

/// One file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct File {
    /// Its name, of letters, digits, `-`, `_` and `.`. It is not `.`, and does not start with `..`.
    #[schemars(pattern(FILE_NAME))]
    pub name: String,
    /// What it holds. Whoever can read the claim sees this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// What it holds, from a Secret that the template allows. The file follows the Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<SecretKeyRef>,
}

/// One key of a Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretKeyRef {
    /// The Secret's name.
    #[schemars(pattern(OBJECT_NAME))]
    pub name: String,
    /// The key.
    pub key: String,
}
