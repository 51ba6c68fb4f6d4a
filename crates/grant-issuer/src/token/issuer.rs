use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use serde_json::json;

use crate::{
    CapacityGrant, Keys, MintError, PublicKey, SpecError, Terms, Token, VerifyError,
    grant::Grant,
    keys,
    token::{jwt, terms},
};

pub(crate) const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";
pub(crate) const JWKS_PATH: &str = "/openid/v1/jwks";

/// Signs and checks tokens, and publishes the keys. Clones share their keys, and so follow a
/// rotation together.
#[derive(Clone, Debug)]
pub struct Issuer(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    url: String,
    former_urls: Vec<String>,
    keys: RwLock<Arc<Keys>>,
    /// By key id, the latest expiry among the tokens minted or read here. Callers keep copies, so a
    /// token still matters after its Secret has moved on.
    last_expiry: Mutex<HashMap<String, Timestamp>>,
}

impl Issuer {
    /// An issuer that agents reach at `url`. A [`PrivateKey`](crate::PrivateKey) will do for `keys`.
    pub fn new(keys: impl Into<Keys>, url: impl Into<String>) -> Self {
        Self::moved(keys, url, Vec::new())
    }

    /// The same for one that running agents still reach at `former_urls`, and whose tokens for them go on
    /// naming those. Requests are told apart by their host and port, so each URL needs its own.
    pub fn moved(keys: impl Into<Keys>, url: impl Into<String>, former_urls: Vec<String>) -> Self {
        Self(Arc::new(Inner {
            url: url.into(),
            former_urls,
            keys: RwLock::new(Arc::new(keys.into())),
            last_expiry: Mutex::default(),
        }))
    }

    /// The URL in its tokens.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// Its keys at this moment.
    pub fn keys(&self) -> Arc<Keys> {
        Arc::clone(&self.0.keys.read())
    }

    /// Validates a resource, and returns what it asks this issuer for.
    pub fn terms(&self, resource: &CapacityGrant) -> Result<Terms, SpecError> {
        terms::validate(resource, self.url())
    }

    /// Signs `grant`, from `now` for the length of `lease`. Both ends are rounded down to seconds.
    pub fn mint(&self, grant: &Grant, lease: Duration, now: Timestamp) -> Result<Token, MintError> {
        let keys = self.keys();
        Token::mint(keys.signing.as_ref().ok_or(MintError::NoPrivateKey)?, grant, lease, now)
            .inspect(|token| self.note(token))
    }

    /// Checks a token as the agent with the node id `audience` does.
    ///
    /// Like the agent, it accepts a token that has expired: look at [`Token::expires_at`].
    pub fn verify(&self, token: &str, audience: &str) -> Result<Token, VerifyError> {
        let token = self.read(token)?;
        if token.grant().issuer != self.url() {
            return Err(VerifyError::Unacceptable("the token is from another issuer"));
        }
        if token.grant().audience != audience {
            return Err(VerifyError::Unacceptable("the token is for another audience"));
        }
        Ok(token)
    }

    /// The document for `/.well-known/openid-configuration`.
    pub fn discovery_document(&self) -> String {
        self.discovery_document_at(authority(self.url()))
    }

    /// The same for a request to `host`. An agent refuses a document that names another URL than its own.
    pub(crate) fn discovery_document_at(&self, host: &str) -> String {
        let keys = self.keys();
        let url = self.url_at(host);
        let algorithms: BTreeSet<&str> = keys.published().into_iter().map(PublicKey::alg).collect();
        let document = json!({
            "id_token_signing_alg_values_supported": algorithms,
            "issuer": url,
            "jwks_uri": format!("{}{JWKS_PATH}", base(url)),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
        });
        document.to_string()
    }

    /// The document for `/openid/v1/jwks`.
    pub fn jwks_document(&self) -> String {
        keys::jwks(self.keys().published())
    }

    /// Whether an agent that was started with `url` gets our keys from there.
    pub(crate) fn answers_at(&self, url: &str) -> bool {
        base(self.url_at(authority(url))) == base(url)
    }

    pub(crate) fn mintable(&self, grant: &Grant, lease: Duration, now: Timestamp) -> Result<(), MintError> {
        jwt::mintable(
            self.keys().signing.as_ref().ok_or(MintError::NoPrivateKey)?,
            grant,
            lease,
            now,
        )
    }

    /// Like [`verify`](Self::verify), whoever the token is from and for.
    pub(crate) fn read(&self, token: &str) -> Result<Token, VerifyError> {
        Token::read(token, &self.keys()).inspect(|token| self.note(token))
    }

    pub(crate) fn last_expiry(&self, kid: &str) -> Option<Timestamp> {
        self.0.last_expiry.lock().get(kid).copied()
    }

    /// Returns whether they differ from the keys before.
    pub(crate) fn replace_keys(&self, keys: Keys) -> bool {
        let published = keys.published();
        self.0
            .last_expiry
            .lock()
            .retain(|kid, _| published.iter().any(|key| key.kid() == kid));
        let keys = Arc::new(keys);
        std::mem::replace(&mut *self.0.keys.write(), Arc::clone(&keys)) != keys
    }

    fn url_at(&self, host: &str) -> &str {
        let mut urls = [&self.0.url].into_iter().chain(&self.0.former_urls);
        urls.find(|url| authority(url).eq_ignore_ascii_case(host))
            .unwrap_or(&self.0.url)
    }

    fn note(&self, token: &Token) {
        if let Some(expiry) = token.expires_at() {
            let mut last = self.0.last_expiry.lock();
            last.entry(token.kid().to_owned())
                .and_modify(|last| *last = expiry.max(*last))
                .or_insert(expiry);
        }
    }
}

fn base(url: &str) -> &str {
    url.strip_suffix('/').unwrap_or(url)
}

fn authority(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        PrivateKey,
        fixtures::{EC_KEY, KEY, URL, at, issuer, key, with_spec},
    };

    #[test]
    fn the_documents_name_the_issuer_as_tokens_do_and_hold_no_private_part() {
        let issuer = Issuer::new(key(), "https://issuer.example/path/");
        assert_eq!(
            issuer.discovery_document(),
            r#"{"id_token_signing_alg_values_supported":["EdDSA"],"issuer":"https://issuer.example/path/","jwks_uri":"https://issuer.example/path/openid/v1/jwks","response_types_supported":["id_token"],"subject_types_supported":["public"]}"#
        );
        assert_eq!(
            issuer.jwks_document(),
            format!(r#"{{"keys":[{}}}]}}"#, KEY.split_once(r#","d":"#).unwrap().0)
        );
        assert_eq!(
            issuer.terms(&with_spec(json!({}))).unwrap().grant.issuer,
            "https://issuer.example/path/"
        );
    }

    #[test]
    fn it_answers_at_former_urls_that_have_a_host_of_their_own() {
        let issuer = Issuer::moved(
            key(),
            "https://new",
            vec!["http://old:8080/".into(), "http://new".into()],
        );
        let urls = ["https://new/", "http://old:8080", "http://old", "http://new", "rubbish"];
        assert_eq!(
            urls.map(|url| issuer.answers_at(url)),
            [true, true, false, false, false]
        );
        assert!(
            issuer
                .discovery_document_at("OLD:8080")
                .contains(r#""issuer":"http://old:8080/""#)
        );
        assert_eq!(issuer.discovery_document_at("10.0.0.1"), issuer.discovery_document());
    }

    #[test]
    fn each_key_and_algorithm_is_published_once() {
        let next = PrivateKey::from_jwk(EC_KEY.as_bytes()).ok();
        let retired = vec![key().public().clone(), PrivateKey::generate().unwrap().public().clone()];
        let issuer = Issuer::new(
            Keys {
                next,
                retired,
                ..key().into()
            },
            URL,
        );
        assert_eq!(issuer.keys().published().len(), 3);
        assert!(issuer.discovery_document().contains(r#"["ES256","EdDSA"]"#));
    }

    #[test]
    fn published_keys_verify_but_do_not_sign() {
        let terms = issuer().terms(&with_spec(json!({}))).unwrap();
        let token = issuer().mint(&terms.grant, terms.lease, at("0")).unwrap();
        let published = || Keys::from_jwks(issuer().jwks_document().as_bytes()).unwrap();
        let agent = Issuer::new(published(), URL);
        assert_eq!(agent.verify(token.as_str(), "web-grant.tenant-a").as_ref(), Ok(&token));
        assert!(agent.verify(token.as_str(), "web-grant.tenant-b").is_err());
        assert!(
            Issuer::new(published(), format!("{URL}/"))
                .verify(token.as_str(), "web-grant.tenant-a")
                .is_err()
        );
        assert_eq!(
            agent.mint(&terms.grant, terms.lease, at("0")),
            Err(MintError::NoPrivateKey)
        );
    }

    #[test]
    fn a_shorter_token_does_not_hide_a_longer_one() {
        let grant = issuer().terms(&with_spec(json!({}))).unwrap().grant;
        let issuer = issuer();
        for minutes in [60, 5] {
            issuer.mint(&grant, Duration::from_mins(minutes), at("0")).unwrap();
        }
        assert_eq!(issuer.last_expiry(key().public().kid()), Some(at("1h")));
    }
}
