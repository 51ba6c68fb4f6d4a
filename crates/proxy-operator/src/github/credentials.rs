//! A GitHub App's credentials: where they are, and the JWT that they sign.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube_utils::{Key, meta::namespace, text::excerpt};
use serde::{Deserialize, Serialize};

use crate::{
    api::{Backend, GitHubHooks, or},
    formats::{json, sha256},
};

/// Where the credentials are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CredentialRef {
    namespace: String,
    name: String,
    app_id_key: String,
    installation_id_key: String,
    private_key_key: String,
}

impl CredentialRef {
    pub(crate) fn of(backend: &Backend, hooks: &GitHubHooks) -> Self {
        Self {
            namespace: or(hooks.credential_secret_namespace.as_str(), namespace(backend)).to_owned(),
            name: hooks.credential_secret_name.clone(),
            app_id_key: hooks.app_id_key.clone(),
            installation_id_key: hooks.installation_id_key.clone(),
            private_key_key: hooks.private_key_key.clone(),
        }
    }

    pub(crate) fn secret(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

pub(crate) struct Credentials {
    pub(crate) app: i64,
    pub(crate) installation: i64,
    /// Differs with the ids and with the key, so that nobody gets a token by knowing the ids alone.
    pub(crate) fingerprint: String,
    key: RsaKeyPair,
}

#[derive(Serialize)]
struct Claims {
    exp: i64,
    iat: i64,
    iss: String,
}

impl Credentials {
    /// The error quotes none of the Secret's values.
    pub(crate) fn read(secret: &Secret, reference: &CredentialRef) -> Result<Self, String> {
        let entry = |field: &str, key: &str| {
            let bytes = secret.data.as_ref().and_then(|data| data.get(key));
            let text = bytes.map(|bytes| {
                String::from_utf8_lossy(&bytes.0)
                    .trim_start_matches('\u{feff}')
                    .trim()
                    .to_owned()
            });
            text.ok_or_else(|| format!("it has no entry \"{}\", which {field} names", excerpt(key)))
        };
        let id = |field, key| {
            entry(field, key)?
                .parse::<i64>()
                .map_err(|_| format!("its entry {key} is not a decimal id"))
        };
        let app = id("appIdKey", &reference.app_id_key)?;
        let installation = id("installationIdKey", &reference.installation_id_key)?;
        let text = entry("privateKeyKey", &reference.private_key_key)?;
        let key = pem::parse(&text).ok().and_then(|block| match block.tag() {
            "RSA PRIVATE KEY" => RsaKeyPair::from_der(block.contents()).ok(),
            _ => RsaKeyPair::from_pkcs8(block.contents()).ok(),
        });
        let key = key.ok_or_else(|| {
            format!(
                "its entry {} is not an RSA private key in PEM",
                reference.private_key_key
            )
        })?;
        Ok(Self {
            app,
            installation,
            fingerprint: sha256(&format!("{app} {installation} {text}")),
            key,
        })
    }

    /// It is dated back, in case GitHub's clock is behind ours.
    pub(crate) fn jwt(&self, now: Timestamp) -> Option<String> {
        let issued = now.as_second() - 30;
        let claims = Claims {
            exp: issued + 120,
            iat: issued,
            iss: self.app.to_string(),
        };
        let parts = [r#"{"alg":"RS256","typ":"JWT"}"#, &json(&claims)];
        let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        self.key
            .sign(
                &RSA_PKCS1_SHA256,
                &SystemRandom::new(),
                message.as_bytes(),
                &mut signature,
            )
            .ok()?;
        Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
