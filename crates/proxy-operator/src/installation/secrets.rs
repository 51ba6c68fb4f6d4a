//! The five Secrets that are made once, and outlive the Proxy.

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::core::ObjectMeta;
use kube_utils::{
    meta::{name, namespace},
    pki::{Identity, PkiError, Subject},
};

use crate::api::{Proxy, ProxyStatus, or};

const LETTERS: &[u8; 52] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// One of the Secrets that the operator makes if the user has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GeneratedSecret {
    /// The internal certificate authority.
    Authority,
    /// The key that signs identity tokens.
    SigningKey,
    /// What GitHub signs its deliveries with.
    GitHubWebhook,
    /// The keys of session cookies.
    Cookie,
    /// What the components show each other.
    InternalToken,
}

impl GeneratedSecret {
    /// All five.
    pub const ALL: &[Self] = &[
        Self::Authority,
        Self::SigningKey,
        Self::GitHubWebhook,
        Self::Cookie,
        Self::InternalToken,
    ];

    /// Its name in the Proxy's namespace.
    pub fn name(self, proxy: &Proxy) -> String {
        let suffix = match self {
            Self::Authority => "ca",
            Self::SigningKey => "privkey",
            Self::GitHubWebhook => "github-secret",
            Self::Cookie if proxy.spec.session.type_ != "secure_cookie" => {
                return proxy.spec.session.key_secret_ref.name.clone();
            }
            Self::Cookie => "cookie-secret",
            Self::InternalToken => "internal-token",
        };
        format!("{}-{suffix}", name(proxy))
    }

    /// Whether the Proxy's status names a Secret for this purpose. From then on one is in use, and
    /// none must be generated, under whatever name.
    pub fn is_recorded(self, proxy: &Proxy) -> bool {
        !self.record(&mut proxy.status.clone()).is_empty()
    }

    pub(crate) fn record(self, status: &mut ProxyStatus) -> &mut String {
        match self {
            Self::Authority => &mut status.ca_secret_name,
            Self::SigningKey => &mut status.signing_private_key_secret_name,
            Self::GitHubWebhook => &mut status.github_webhook_secret_name,
            Self::Cookie => &mut status.cookie_secret_name,
            Self::InternalToken => &mut status.internal_token_secret_name,
        }
    }

    /// A Secret with new random contents. It has no owner.
    pub fn generate(self, proxy: &Proxy, now: Timestamp) -> Result<Secret, PkiError> {
        let entries = match self {
            Self::Authority => {
                let authority = Identity::authority(&subject(proxy), now)?;
                vec![
                    ("ca.crt", authority.certificate().pem()),
                    ("ca.key", authority.key_pem()),
                ]
            }
            // An authority's key has the very form that is wanted here.
            Self::SigningKey => vec![(
                "privkey.pem",
                Identity::authority(&Subject::named("unused"), now)?.key_pem(),
            )],
            Self::GitHubWebhook => vec![("webhook_secret", letters(32)?)],
            Self::Cookie => vec![("cookie_secret", format!("{}\n{}", letters(32)?, letters(16)?))],
            Self::InternalToken => vec![("internal_token", letters(32)?)],
        };
        let data = entries
            .into_iter()
            .map(|(key, text)| (key.to_owned(), ByteString(text.into())));
        Ok(Secret {
            metadata: ObjectMeta {
                name: Some(self.name(proxy)),
                namespace: Some(namespace(proxy).to_owned()),
                ..ObjectMeta::default()
            },
            type_: Some("Opaque".into()),
            data: Some(data.collect()),
            ..Secret::default()
        })
    }
}

fn subject(proxy: &Proxy) -> Subject {
    let local = proxy.spec.certificate_authority.local.clone().unwrap_or_default();
    let mut subject = Subject::named(or(&local.name, "Heimdallr CA"));
    subject.country = or(local.country, "jp".to_owned());
    subject.organization = local.organization;
    subject.unit = local.administrator_unit;
    subject
}

fn letters(count: usize) -> Result<String, PkiError> {
    let mut text = String::new();
    while text.len() < count {
        let mut byte = [0];
        aws_lc_rs::rand::fill(&mut byte).map_err(|_| PkiError::Issue("the system gives no randomness".to_owned()))?;
        // Drawing again, instead of taking a remainder, keeps all letters equally likely.
        text.extend(LETTERS.get(usize::from(byte[0] >> 2)).copied().map(char::from));
    }
    Ok(text)
}
