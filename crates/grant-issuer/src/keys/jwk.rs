//! Ed25519 and P-256 keys as JSON Web Keys.

use std::fmt;

use aws_lc_rs::{
    digest::{SHA256, digest},
    rand,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, crypto::aws_lc::DEFAULT_PROVIDER};
use serde::{Deserialize, Serialize};
use serde_json::error::Category;

/// Both curves have coordinates and secrets of this many bytes.
const PART_LENGTH: usize = 32;

/// Why a key is unusable. The text never quotes the key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The text is not JSON, or not of the right shape.
    #[error("{0}")]
    Syntax(String),
    /// The named member is absent or empty.
    #[error("the JWK has no {0}")]
    Missing(&'static str),
    /// The named member is not 32 bytes in unpadded base64url.
    #[error("{0} is not 32 bytes in unpadded base64url")]
    Malformed(&'static str),
    /// `kty`, `crv` and `alg` name something else.
    #[error("want an Ed25519 key for EdDSA or a P-256 key for ES256")]
    Unsupported,
    /// `d` does not belong to `x` and `y`.
    #[error("the private part does not match the public part")]
    Mismatch,
    /// Another key has the same id, so tokens could not say which signed them.
    #[error("its kid is that of a different key")]
    DuplicateId,
    /// The system's random number generator failed.
    #[error("cannot generate a key")]
    Generate,
}

/// The members of a JWK, in the order in which they are written.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Jwk {
    #[serde(rename = "use", skip_serializing_if = "String::is_empty")]
    use_: String,
    kty: String,
    kid: String,
    crv: String,
    alg: String,
    x: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    y: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    d: String,
}

/// A key that checks signatures. It serializes as its JWK.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct PublicKey {
    jwk: Jwk,
    #[serde(skip)]
    algorithm: Algorithm,
}

/// A key that signs. Its `Debug` form shows only the key id.
#[derive(Clone)]
pub struct PrivateKey {
    public: PublicKey,
    secret: String,
    encoding: EncodingKey,
}

impl PublicKey {
    /// Reads a JWK. A private part, if there is one, is dropped.
    pub fn from_jwk(json: &[u8]) -> Result<Self, KeyError> {
        Self::new(parse(json)?)
    }

    /// The key's id, by which tokens name it.
    pub fn kid(&self) -> &str {
        &self.jwk.kid
    }

    /// `EdDSA` or `ES256`.
    pub fn alg(&self) -> &str {
        &self.jwk.alg
    }

    pub(super) fn new(jwk: Jwk) -> Result<Self, KeyError> {
        // The curve leaves only one choice, so `alg` may be left out.
        let (algorithm, alg) = match (jwk.kty.as_str(), jwk.crv.as_str(), jwk.alg.as_str()) {
            ("OKP", "Ed25519", "EdDSA" | "") => (Algorithm::EdDSA, "EdDSA"),
            ("EC", "P-256", "ES256" | "") => (Algorithm::ES256, "ES256"),
            _ => return Err(KeyError::Unsupported),
        };
        if jwk.kid.is_empty() {
            return Err(KeyError::Missing("kid"));
        }
        let key = Self {
            jwk: Jwk {
                alg: alg.to_owned(),
                d: String::new(),
                ..jwk
            },
            algorithm,
        };
        key.point().map(|_| key)
    }

    pub(crate) fn has_signed(&self, message: &[u8], signature: &Vec<u8>) -> bool {
        let key = self.point().map(|point| match self.algorithm {
            Algorithm::EdDSA => DecodingKey::from_ed_der(&point),
            _ => DecodingKey::from_ec_der(&point),
        });
        // Naming the provider keeps us independent of the one that a linking program may choose.
        let verifier = key
            .ok()
            .and_then(|key| (DEFAULT_PROVIDER.verifier_factory)(&self.algorithm, &key).ok());
        verifier.is_some_and(|verifier| verifier.verify(message, signature).is_ok())
    }

    /// The raw public key; for P-256, an uncompressed point.
    fn point(&self) -> Result<Vec<u8>, KeyError> {
        let x = part("x", &self.jwk.x)?;
        Ok(if self.algorithm == Algorithm::EdDSA {
            x
        } else {
            [vec![4], x, part("y", &self.jwk.y)?].concat()
        })
    }
}

impl PrivateKey {
    /// A new Ed25519 key, whose id is its RFC 7638 thumbprint.
    pub fn generate() -> Result<Self, KeyError> {
        let mut seed = [0; PART_LENGTH];
        rand::fill(&mut seed).map_err(|_| KeyError::Generate)?;
        Self::from_seed(&seed)
    }

    /// Reads a private JWK, and checks that its parts belong together.
    pub fn from_jwk(json: &[u8]) -> Result<Self, KeyError> {
        Self::new(parse(json)?)
    }

    /// The JWK, private part included.
    pub fn to_jwk(&self) -> String {
        serde_json::to_string(&Jwk {
            d: self.secret.clone(),
            ..self.public.jwk.clone()
        })
        .unwrap_or_default()
    }

    /// The half that may be published.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        (DEFAULT_PROVIDER.signer_factory)(&self.public.algorithm, &self.encoding)
            .ok()?
            .try_sign(message)
            .ok()
    }

    fn from_seed(seed: &[u8]) -> Result<Self, KeyError> {
        let x = BASE64.encode(
            Ed25519KeyPair::from_seed_unchecked(seed)
                .map_err(|_| KeyError::Generate)?
                .public_key(),
        );
        let thumbprint = digest(
            &SHA256,
            format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{x}"}}"#).as_bytes(),
        );
        let [use_, kty, crv] = ["sig", "OKP", "Ed25519"].map(str::to_owned);
        Self::new(Jwk {
            use_,
            kty,
            crv,
            kid: BASE64.encode(thumbprint),
            x,
            d: BASE64.encode(seed),
            ..Jwk::default()
        })
    }

    fn new(jwk: Jwk) -> Result<Self, KeyError> {
        let secret = jwk.d.clone();
        let public = PublicKey::new(jwk)?;
        let d = part("d", &secret)?;
        let point = public.point()?;
        let encoding = if public.algorithm == Algorithm::EdDSA {
            let pair = Ed25519KeyPair::from_seed_and_public_key(&d, &point).ok();
            pair.and_then(|pair| Some(EncodingKey::from_ed_der(pair.to_pkcs8v1().ok()?.as_ref())))
        } else {
            let pair = EcdsaKeyPair::from_private_key_and_public_key(&ECDSA_P256_SHA256_FIXED_SIGNING, &d, &point).ok();
            pair.and_then(|pair| Some(EncodingKey::from_ec_der(pair.to_pkcs8v1().ok()?.as_ref())))
        };
        Ok(Self {
            public,
            secret,
            encoding: encoding.ok_or(KeyError::Mismatch)?,
        })
    }
}

impl PartialEq for PrivateKey {
    fn eq(&self, other: &Self) -> bool {
        self.public == other.public
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PublicKey").field(&self.kid()).finish()
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PrivateKey").field(&self.public.kid()).finish()
    }
}

/// Reports only where the JSON is wrong, since serde's own message may quote it.
pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, KeyError> {
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)).map_err(|error| {
        let fault = if error.classify() == Category::Data {
            "unexpected value"
        } else {
            "not valid UTF-8 JSON"
        };
        KeyError::Syntax(format!("{fault} at line {}, column {}", error.line(), error.column()))
    })
}

fn part(name: &'static str, text: &str) -> Result<Vec<u8>, KeyError> {
    if text.is_empty() {
        return Err(KeyError::Missing(name));
    }
    BASE64
        .decode(text)
        .ok()
        .filter(|bytes| bytes.len() == PART_LENGTH)
        .ok_or(KeyError::Malformed(name))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{EC_KEY, KEY, key, merged};

    fn read(jwk: &str, patch: &Value) -> Result<PrivateKey, KeyError> {
        PrivateKey::from_jwk(format!("{:#}\r\n", merged(jwk.parse().unwrap(), patch)).as_bytes())
    }

    #[test]
    fn a_generated_key_is_named_by_its_thumbprint() {
        let seed = BASE64.decode(&key().secret).unwrap();
        assert_eq!(PrivateKey::from_seed(&seed).unwrap().to_jwk(), KEY);
        assert_ne!(PrivateKey::generate(), PrivateKey::generate());
    }

    #[test]
    fn layout_and_unknown_members_do_not_matter() {
        assert_eq!(read(KEY, &json!({"key_ops": ["sign"], "alg": null})), Ok(key()));
        assert_eq!(PrivateKey::from_jwk(format!("\u{feff}{KEY}").as_bytes()), Ok(key()));
    }

    #[test]
    fn unusable_keys_are_refused() {
        let other = BASE64.encode([7; PART_LENGTH]);
        for jwk in [KEY, EC_KEY] {
            assert_eq!(read(jwk, &json!({"d": null})), Err(KeyError::Missing("d")));
            assert_eq!(read(jwk, &json!({"kid": null})), Err(KeyError::Missing("kid")));
            assert_eq!(read(jwk, &json!({"alg": "RS256"})), Err(KeyError::Unsupported));
            assert_eq!(read(jwk, &json!({"x": "AAAA"})), Err(KeyError::Malformed("x")));
            assert_eq!(read(jwk, &json!({"d": other})), Err(KeyError::Mismatch));
        }
        assert_eq!(read(KEY, &json!({"alg": "ES256"})), Err(KeyError::Unsupported));
    }

    #[test]
    fn the_private_part_shows_nowhere() {
        let double_encoded = PrivateKey::from_jwk(json!(KEY).to_string().as_bytes()).unwrap_err();
        let shown = format!("{double_encoded} {:?} {}", key(), json!(key().public()));
        assert!(!shown.contains(&key().secret), "{shown}");
    }
}
