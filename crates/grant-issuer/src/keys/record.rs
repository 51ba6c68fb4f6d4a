//! The key Secret's format. No I/O.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, api::ObjectMeta};
use kube_utils::{ApiError, Key, RuntimeError, time::rfc3339};
use serde_json::{Value, json};

use crate::{
    KeyError, Keys, PrivateKey,
    api::{PROMOTE_AT_ANNOTATION, ROTATE_ANNOTATION, ROTATED_FOR_ANNOTATION},
    keys::jwks,
};

/// Always the key that signs, so that a controller which knows nothing of rotation can take over.
const SIGNING: &str = "key.json";
const NEXT: &str = "next.json";
const RETIRED: &str = "retired.json";

const RETIRE_AT: &str = "issuer.fiberd.io/retire-at";
const ROTATED_AT: &str = "issuer.fiberd.io/rotated-at";

/// Why there are no keys. The text never quotes one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The Secret lacks the entry with the signing key.
    #[error("secret {0} has no key.json")]
    NoKey(Key),
    /// An entry of the Secret is unusable.
    #[error("secret {secret} {entry}: {cause}")]
    #[non_exhaustive]
    Entry {
        /// The Secret's namespace and name.
        secret: Key,
        /// The entry's name.
        entry: &'static str,
        /// What is wrong with it.
        cause: KeyError,
    },
    /// The Secret could not be read or created.
    #[error("secret {secret}: {}", .1.with_remedy(), secret = .0)]
    Api(Key, #[source] ApiError),
    /// No key could be generated.
    #[error(transparent)]
    Generate(KeyError),
    /// The client could not be set up.
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
}

/// The keys and their deadlines. A deadline that is missing or unreadable is set afresh.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub(crate) keys: Keys,
    /// When the next key starts to sign.
    pub(crate) promote_at: Option<Timestamp>,
    /// By key id, when a retired key is withdrawn.
    pub(crate) retire_at: BTreeMap<String, Timestamp>,
    pub(crate) created_at: Option<Timestamp>,
    /// When the last rotation began.
    pub(crate) rotated_at: Option<Timestamp>,
    /// The user's request for a rotation, and the last one that was acted on.
    pub(crate) request: Option<String>,
    pub(crate) rotated_for: Option<String>,
}

impl Record {
    pub(crate) fn read(secret: &Secret) -> Result<Self, LoadError> {
        let entry = |name: &str| Some(secret.data.as_ref()?.get(name)?.0.as_slice());
        let fault = |entry| {
            move |cause| LoadError::Entry {
                secret: Key::of(secret),
                entry,
                cause,
            }
        };
        let signing = entry(SIGNING).ok_or_else(|| LoadError::NoKey(Key::of(secret)))?;
        let keys = Keys {
            signing: Some(PrivateKey::from_jwk(signing).map_err(fault(SIGNING))?),
            next: entry(NEXT).map(PrivateKey::from_jwk).transpose().map_err(fault(NEXT))?,
            retired: entry(RETIRED)
                .map(Keys::from_jwks)
                .transpose()
                .map_err(fault(RETIRED))?
                .map(|keys| keys.retired)
                .unwrap_or_default(),
        };
        let published = keys.published();
        let mut others = keys
            .next
            .iter()
            .map(|key| (NEXT, key.public()))
            .chain(keys.retired.iter().map(|key| (RETIRED, key)));
        if let Some((entry, _)) = others.find(|(_, key)| !published.contains(key)) {
            return Err(fault(entry)(KeyError::DuplicateId));
        }
        let annotation = |name: &str| secret.annotations().get(name).filter(|value| !value.is_empty());
        let time = |name| annotation(name)?.parse().ok();
        Ok(Self {
            keys,
            promote_at: time(PROMOTE_AT_ANNOTATION),
            retire_at: annotation(RETIRE_AT)
                .and_then(|json| serde_json::from_str(json).ok())
                .unwrap_or_default(),
            created_at: secret.creation_timestamp().map(|time| time.0),
            rotated_at: time(ROTATED_AT),
            request: annotation(ROTATE_ANNOTATION).cloned(),
            rotated_for: annotation(ROTATED_FOR_ANNOTATION).cloned(),
        })
    }

    /// The merge patch from `self` to `new`. What has not changed keeps its bytes.
    pub(crate) fn patch_to(&self, new: &Self) -> Value {
        let mut patch = json!({});
        for (_, (name, new)) in self
            .entries()
            .into_iter()
            .zip(new.entries())
            .filter(|(old, new)| old != new)
        {
            patch["data"][name] = json!(new.map(|text| BASE64_STANDARD.encode(text)));
        }
        for (_, (name, new)) in self
            .annotations()
            .into_iter()
            .zip(new.annotations())
            .filter(|(old, new)| old != new)
        {
            patch["metadata"]["annotations"][name] = json!(new);
        }
        patch
    }

    fn entries(&self) -> [(&'static str, Option<String>); 3] {
        let Keys { signing, next, retired } = &self.keys;
        [
            (SIGNING, signing.as_ref().map(PrivateKey::to_jwk)),
            (NEXT, next.as_ref().map(PrivateKey::to_jwk)),
            (RETIRED, (!retired.is_empty()).then(|| jwks(retired.iter().collect()))),
        ]
    }

    fn annotations(&self) -> [(&'static str, Option<String>); 4] {
        let retire_at: BTreeMap<&String, String> = self.retire_at.iter().map(|(kid, at)| (kid, rfc3339(*at))).collect();
        [
            (PROMOTE_AT_ANNOTATION, self.promote_at.map(rfc3339)),
            (RETIRE_AT, (!retire_at.is_empty()).then(|| json!(retire_at).to_string())),
            (ROTATED_AT, self.rotated_at.map(rfc3339)),
            (ROTATED_FOR_ANNOTATION, self.rotated_for.clone()),
        ]
    }
}

pub(crate) fn new_secret(name: &Key, key: &PrivateKey) -> Secret {
    Secret {
        metadata: ObjectMeta {
            namespace: name.namespace().map(str::to_owned),
            name: Some(name.name().to_owned()),
            ..ObjectMeta::default()
        },
        type_: Some("Opaque".to_owned()),
        data: Some([(SIGNING.to_owned(), ByteString(key.to_jwk().into()))].into()),
        ..Secret::default()
    }
}
