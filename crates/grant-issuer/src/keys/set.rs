use serde::{Deserialize, Serialize};

use super::jwk::{self, KeyError, PrivateKey, PublicKey};

/// The key that signs, and the others that are published beside it.
#[derive(Clone, Debug, PartialEq)]
pub struct Keys {
    pub(crate) signing: Option<PrivateKey>,
    /// Published ahead of signing, so that agents know it in time.
    pub(crate) next: Option<PrivateKey>,
    /// Published until their last tokens have expired.
    pub(crate) retired: Vec<PublicKey>,
}

#[derive(Serialize, Deserialize)]
struct Jwks<K> {
    keys: Vec<K>,
}

impl Keys {
    /// Keys that verify but cannot sign, from a JWKS document.
    pub fn from_jwks(json: &[u8]) -> Result<Self, KeyError> {
        let retired = jwk::parse::<Jwks<jwk::Jwk>>(json)?.keys.into_iter().map(PublicKey::new);
        Ok(Self {
            signing: None,
            next: None,
            retired: retired.collect::<Result<_, _>>()?,
        })
    }

    /// Every key that verifies, the signing one first. Of two with one id, only the first counts.
    pub fn published(&self) -> Vec<&PublicKey> {
        let mut keys: Vec<&PublicKey> = Vec::new();
        for key in self
            .signing
            .iter()
            .chain(&self.next)
            .map(PrivateKey::public)
            .chain(&self.retired)
        {
            if keys.iter().all(|other| other.kid() != key.kid()) {
                keys.push(key);
            }
        }
        keys
    }
}

impl From<PrivateKey> for Keys {
    fn from(signing: PrivateKey) -> Self {
        Self {
            signing: Some(signing),
            next: None,
            retired: Vec::new(),
        }
    }
}

/// The JWKS document of `keys`.
pub(crate) fn jwks(keys: Vec<&PublicKey>) -> String {
    serde_json::to_string(&Jwks { keys }).unwrap_or_default()
}
