use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::{
    api::resource,
    formats::{json, sha256},
};

/// A Secret without its values.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "AnySecret")]
pub(crate) struct SecretDigest {
    metadata: ObjectMeta,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) keys: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) digest: String,
}

resource! { SecretDigest, "", "v1", "Secret", "secrets", NamespaceResourceScope }

impl SecretDigest {
    /// The digest of a Secret with this `data`.
    pub(crate) fn digest_of(data: &impl Serialize) -> String {
        sha256(&json(data))
    }

    /// What a write may be given: a plan shows it, and guesses could be tested against a digest.
    pub(crate) fn metadata_only(&self) -> Self {
        Self {
            metadata: self.metadata.clone(),
            keys: Vec::new(),
            digest: String::new(),
        }
    }
}

/// A Secret from the API server, or a plan's forecast of one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AnySecret {
    metadata: ObjectMeta,
    data: BTreeMap<String, String>,
    keys: Vec<String>,
    digest: Option<String>,
}

impl From<AnySecret> for SecretDigest {
    fn from(secret: AnySecret) -> Self {
        match secret.digest {
            Some(digest) if secret.data.is_empty() => Self {
                metadata: secret.metadata,
                keys: secret.keys,
                digest,
            },
            _ => Self {
                metadata: secret.metadata,
                digest: Self::digest_of(&secret.data),
                keys: secret.data.into_keys().collect(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_digest_reads_back_as_it_was_written_and_has_no_values() {
        let read = |json| serde_json::from_value::<SecretDigest>(json).unwrap();
        let whole = read(json!({"metadata": {"name": "a"}, "data": {"token": "c2VjcmV0"}}));
        let unpacked = read(json!(whole));
        assert_eq!(
            (unpacked.keys, unpacked.digest),
            (vec!["token".to_owned()], whole.digest.clone())
        );
        assert!(!json!(whole).to_string().contains("c2VjcmV0"));
        assert_eq!(json!(whole.metadata_only()), json!({"metadata": {"name": "a"}}));
    }
}
