//! Tokens: compact JWS, minted and checked by the agent's rules.

use std::{fmt, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Keys, PrivateKey, grant::Grant};

/// The longest token that the agent reads.
const SIZE_LIMIT: usize = 8_192;
/// A dot and 64 bytes in base64, for either algorithm.
const SIGNATURE_SIZE: usize = 87;

/// A token that was just minted, or whose signature has been checked. It is a credential, so its
/// `Debug` form leaves the text out.
#[derive(Clone, PartialEq)]
pub struct Token {
    text: String,
    kid: String,
    grant: Grant,
    issued_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
}

/// Why no token was minted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MintError {
    /// The issuer can only verify.
    #[error("the issuer has no private key")]
    NoPrivateKey,
    /// The agent would refuse the grant, for the given reason.
    #[error("{0}")]
    Unacceptable(&'static str),
    /// The token would have this many bytes.
    #[error("the token would have {0} bytes, and the agent reads at most 8192")]
    TooLarge(usize),
    /// The cryptographic library failed.
    #[error("signing failed")]
    Signing,
}

/// Why a token is refused. The text never quotes the token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// It is not a compact JWS of at most 8192 bytes with an algorithm and a key id.
    #[error("not a token")]
    Malformed,
    /// No published key has signed it.
    #[error("not signed by a published key")]
    Unsigned,
    /// It is properly signed, but breaks the given rule.
    #[error("{0}")]
    Unacceptable(&'static str),
}

/// Here and in [`Claims`], the fields are in byte order.
#[derive(Serialize, Deserialize)]
struct Header {
    alg: String,
    kid: String,
    typ: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    aud: Audience,
    exp: Option<i64>,
    grant: Grant,
    iat: Option<i64>,
    iss: String,
    jti: String,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Audience {
    Plain(String),
    Listed([String; 1]),
}

impl Token {
    /// The compact form, as the agent reads it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The id of the key that signed it.
    pub fn kid(&self) -> &str {
        &self.kid
    }

    /// What it grants.
    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// When it was issued. Every token minted here says.
    pub fn issued_at(&self) -> Option<Timestamp> {
        self.issued_at
    }

    /// When it expires. Every token minted here does.
    pub fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }

    pub(crate) fn mint(key: &PrivateKey, grant: &Grant, lease: Duration, now: Timestamp) -> Result<Self, MintError> {
        let (message, claims) = unsigned(key, grant, lease, now)?;
        let signature = key.sign(message.as_bytes()).ok_or(MintError::Signing)?;
        Ok(Self::new(
            format!("{message}.{}", BASE64.encode(signature)),
            key.public().kid(),
            claims,
        ))
    }

    /// Checks everything but who the token is from and for. An expired token passes.
    pub(crate) fn read(text: &str, keys: &Keys) -> Result<Self, VerifyError> {
        let (message, signature) = text
            .rsplit_once('.')
            .filter(|_| text.len() <= SIZE_LIMIT)
            .ok_or(VerifyError::Malformed)?;
        let (header, payload) = message
            .split_once('.')
            .filter(|(_, rest)| !rest.contains('.'))
            .ok_or(VerifyError::Malformed)?;
        let header: Header = decode(header).ok_or(VerifyError::Malformed)?;
        let signature = BASE64.decode(signature).map_err(|_| VerifyError::Malformed)?;
        let key = keys
            .published()
            .into_iter()
            .find(|key| key.kid() == header.kid && key.alg() == header.alg);
        if !key.is_some_and(|key| key.has_signed(message.as_bytes(), &signature)) {
            return Err(VerifyError::Unsigned);
        }

        let claims: Claims =
            decode(payload).ok_or(VerifyError::Unacceptable("a claim is missing, unknown or mistyped"))?;
        let (Audience::Plain(audience) | Audience::Listed([audience])) = &claims.aud;
        let grant = &claims.grant;
        if (&claims.jti, &claims.iss, audience) != (&grant.grant_uid, &grant.issuer, &grant.audience)
            || claims.exp != grant.lease_expiry.map(Timestamp::as_second)
        {
            return Err(VerifyError::Unacceptable(
                "jti, iss, aud or exp differs from the grant's",
            ));
        }
        acceptable(grant).map_err(VerifyError::Unacceptable)?;
        Ok(Self::new(text.to_owned(), &header.kid, claims))
    }

    fn new(text: String, kid: &str, claims: Claims) -> Self {
        let [issued_at, expires_at] = [claims.iat, claims.exp].map(|second| Timestamp::from_second(second?).ok());
        Self {
            text,
            kid: kid.to_owned(),
            grant: Grant {
                lease_expiry: None,
                ..claims.grant
            },
            issued_at,
            expires_at,
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut token = f.debug_struct("Token");
        token
            .field("kid", &self.kid)
            .field("grant", &self.grant)
            .field("expires_at", &self.expires_at)
            .finish_non_exhaustive()
    }
}

/// What `text` says that it grants, with its expiry. Nothing is checked, so anyone may have written it.
pub(crate) fn claimed_grant(text: &str) -> Option<Grant> {
    let payload = text.split('.').nth(1).filter(|_| text.len() <= SIZE_LIMIT)?;
    decode::<Claims>(payload).map(|claims| claims.grant)
}

/// Whether [`Token::mint`] would succeed, without the cost of signing.
pub(crate) fn mintable(key: &PrivateKey, grant: &Grant, lease: Duration, now: Timestamp) -> Result<(), MintError> {
    unsigned(key, grant, lease, now).map(drop)
}

fn unsigned(key: &PrivateKey, grant: &Grant, lease: Duration, now: Timestamp) -> Result<(String, Claims), MintError> {
    acceptable(grant).map_err(MintError::Unacceptable)?;
    let expiry = now
        .checked_add(lease)
        .and_then(|expiry| Timestamp::from_second(expiry.as_second()));
    let expiry = expiry.map_err(|_| MintError::Unacceptable("the lease is too long"))?;
    let header = Header {
        alg: key.public().alg().to_owned(),
        kid: key.public().kid().to_owned(),
        typ: Some("JWT".to_owned()),
    };
    let claims = Claims {
        aud: Audience::Plain(grant.audience.clone()),
        exp: Some(expiry.as_second()),
        grant: Grant {
            lease_expiry: Some(expiry),
            ..grant.clone()
        },
        iat: Some(now.as_second()),
        iss: grant.issuer.clone(),
        jti: grant.grant_uid.clone(),
    };
    let message = format!("{}.{}", encode(&header), encode(&claims));
    match message.len() + SIGNATURE_SIZE {
        ..=SIZE_LIMIT => Ok((message, claims)),
        size => Err(MintError::TooLarge(size)),
    }
}

fn acceptable(grant: &Grant) -> Result<(), &'static str> {
    let uid = &grant.grant_uid;
    let tenant = &grant.tenant;
    let is_label = (1..=63).contains(&uid.len())
        && uid.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && uid.trim_matches('-') == uid;
    let is_tenant = tenant.len() <= 253
        && tenant
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && !tenant.starts_with(['.', '_', '-']);
    let rules = [
        (!grant.issuer.is_empty(), "the grant has no issuer URL"),
        (!grant.audience.is_empty(), "the grant has no audience"),
        (is_label, "the grant's uid is not a DNS-1123 label"),
        (is_tenant, "the grant's tenant is not a valid name"),
    ];
    rules
        .into_iter()
        .try_for_each(|(holds, broken)| holds.then_some(()).ok_or(broken))
}

fn encode(part: &impl Serialize) -> String {
    BASE64.encode(serde_json::to_vec(part).unwrap_or_default())
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&BASE64.decode(part).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{EC_KEY, at, issuer, key, merged, with_spec};

    const LEASE: Duration = Duration::from_mins(10);

    fn grant(spec: Value) -> Grant {
        Grant {
            audience: "web-grant".into(),
            ..issuer().terms(&with_spec(spec)).unwrap().grant
        }
    }

    fn token() -> Token {
        Token::mint(&key(), &grant(json!({})), LEASE, at("0")).unwrap()
    }

    fn parts(token: &Token) -> [String; 2] {
        let mut parts = token
            .text
            .split('.')
            .map(|part| String::from_utf8(BASE64.decode(part).unwrap()).unwrap());
        [(); 2].map(|()| parts.next().unwrap())
    }

    /// Reads the usual token after changing it and signing it again.
    fn read_altered(header: &Value, claims: &Value) -> Result<Token, VerifyError> {
        let [usual_header, usual_claims] = parts(&token()).map(|part| part.parse().unwrap());
        let message = format!(
            "{}.{}",
            encode(&merged(usual_header, header)),
            encode(&merged(usual_claims, claims))
        );
        Token::read(
            &format!("{message}.{}", BASE64.encode(key().sign(message.as_bytes()).unwrap())),
            &key().into(),
        )
    }

    #[test]
    fn a_known_token_comes_out_byte_for_byte() {
        let token = token();
        assert_eq!(
            parts(&token),
            [
                r#"{"alg":"EdDSA","kid":"kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k","typ":"JWT"}"#,
                r#"{"aud":"web-grant","exp":1789647000,"grant":{"audience":"web-grant","fibers":{"max":10},"grantUid":"6f1c2a9e-3b7d-4c55-9a10-2e8f4d6b7c01","issuer":"http://grant-issuer.fiberd-system.svc:8080","leaseExpiry":"2026-09-17T12:10:00Z","minTier":"FIBER_CHECKPOINT","policy":{"durability":"BEST_EFFORT","isolation":"TRUSTED"},"templateDigest":"sha256:0123456789abcdef","tenant":"tenant-a","wBudgetBytes":"67108864"},"iat":1789646400,"iss":"http://grant-issuer.fiberd-system.svc:8080","jti":"6f1c2a9e-3b7d-4c55-9a10-2e8f4d6b7c01"}"#,
            ]
        );
        let signature = "TOLxBtwLf5SAAdGlEcyJOlcH3X3eqACDa7vFDtotohMqlFBzFmenbohSqNegws32GJWm4q2FSvprE8B7sjlfCQ";
        assert_eq!(
            (token.text.rsplit('.').next(), token.text.len()),
            (Some(signature), 889)
        );
        assert!(!format!("{token:?}").contains(signature));
    }

    #[test]
    fn members_are_sorted_at_every_level() {
        let full =
            json!({"fibers": {"warm": 1}, "sessionClass": "gold", "deviceBudget": {"bytes": "1", "class": "gpu"}});
        let [_, claims] = parts(&Token::mint(&key(), &grant(full), LEASE, at("0")).unwrap());
        let mut sorted: Value = claims.parse().unwrap();
        sorted.sort_all_objects();
        assert_eq!(claims, sorted.to_string());
    }

    #[test]
    fn times_are_rounded_down() {
        let token = Token::mint(&key(), &grant(json!({})), Duration::from_millis(2_500), at("900ms")).unwrap();
        assert_eq!((token.issued_at, token.expires_at), (Some(at("0")), Some(at("3s"))));
    }

    #[test]
    fn es256_signatures_are_the_bare_r_and_s() {
        let key = PrivateKey::from_jwk(EC_KEY.as_bytes()).unwrap();
        let token = Token::mint(&key, &grant(json!({})), LEASE, at("0")).unwrap();
        assert_eq!(parts(&token)[0], r#"{"alg":"ES256","kid":"mine","typ":"JWT"}"#);
        assert_eq!(BASE64.decode(token.text.rsplit('.').next().unwrap()).unwrap().len(), 64);
        assert_eq!(Token::read(&token.text, &key.into()), Ok(token));
    }

    #[test]
    fn the_size_limit_is_exact() {
        let mint = |length| Token::mint(&key(), &grant(json!({"template": "t".repeat(length)})), LEASE, at("0"));
        let longest = (5_400..5_600)
            .rev()
            .find_map(|length| Some((length, mint(length).ok()?.text.len())))
            .unwrap();
        assert!((SIZE_LIMIT - 1..=SIZE_LIMIT).contains(&longest.1));
        assert!(matches!(mint(longest.0 + 1), Err(MintError::TooLarge(size)) if size > SIZE_LIMIT));
    }

    #[test]
    fn what_the_agent_would_refuse_is_not_minted() {
        let usual = || grant(json!({}));
        for grant in [
            Grant {
                issuer: String::new(),
                ..usual()
            },
            Grant {
                audience: String::new(),
                ..usual()
            },
            Grant {
                grant_uid: String::new(),
                ..usual()
            },
            Grant {
                grant_uid: "Capital".into(),
                ..usual()
            },
            Grant {
                grant_uid: "dash-".into(),
                ..usual()
            },
            Grant {
                tenant: ".hidden".into(),
                ..usual()
            },
        ] {
            assert!(
                matches!(
                    Token::mint(&key(), &grant, LEASE, at("0")),
                    Err(MintError::Unacceptable(_))
                ),
                "{grant:?}"
            );
        }
    }

    #[test]
    fn claims_are_held_to_the_agents_rules() {
        for claims in [
            json!({"aud": ["web-grant"]}),
            json!({"exp": null, "grant": {"leaseExpiry": null}}),
            json!({"cnf": {"x5t#S256": "abc"}, "grant": {"diskBudgetBytes": 5, "policy": {"endpointMode": "DIRECT"}}}),
        ] {
            assert!(read_altered(&json!({}), &claims).is_ok(), "{claims}");
        }
        for claims in [
            json!({"aud": ["web-grant", "other"]}),
            json!({"aud": "other"}),
            json!({"jti": "other"}),
            json!({"iss": "http://other"}),
            json!({"exp": 1}),
            json!({"exp": null}),
            json!({"grant": {"extra": 1}}),
            json!({"grant": {"fibers": {"extra": 1}}}),
            json!({"grant": {"minTier": "FABRIC"}}),
            json!({"grant": {"tenant": "a b"}}),
        ] {
            assert!(
                matches!(read_altered(&json!({}), &claims), Err(VerifyError::Unacceptable(_))),
                "{claims}"
            );
        }
    }

    #[test]
    fn the_header_must_name_a_published_key_and_its_algorithm() {
        assert_eq!(
            read_altered(&json!({"kid": null}), &json!({})),
            Err(VerifyError::Malformed)
        );
        for header in [json!({"kid": "other"}), json!({"alg": "none"}), json!({"alg": "ES256"})] {
            assert_eq!(
                read_altered(&header, &json!({})),
                Err(VerifyError::Unsigned),
                "{header}"
            );
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded(256))]

        #[test]
        fn any_text_survives_signing(template: String, class: String, max: u32, bytes: u64) {
            let grant = grant(json!({"template": template, "sessionClass": class, "fibers": {"max": max}, "wBudget": bytes.to_string()}));
            let token = Token::mint(&key(), &grant, LEASE, at("0")).unwrap();
            prop_assert_eq!(Token::read(&token.text, &key().into()).unwrap().grant, grant);
        }

        #[test]
        fn no_changed_character_goes_unnoticed(position in 0..889_usize, replacement: char) {
            let mut text = token().text;
            text.replace_range(position..=position, &replacement.to_string());
            prop_assert_eq!(Token::read(&text, &key().into()).is_ok(), text == token().text);
        }
    }
}
