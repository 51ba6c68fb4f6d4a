//! The SPIFFE identity that the webhook serves with, and where it comes from.

mod workload_api;

use std::{fmt, sync::Arc};

use jiff::Timestamp;
use kube_utils::tls::{self, TlsError};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::sync::watch;
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

pub use self::workload_api::{SourceError, WorkloadApi};

/// Why a source has nothing to give.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IdentityError {
    /// There has never been an identity. That is a wait, and no failure.
    #[error("no SVID has been issued yet")]
    Pending,
    /// The last SVID has run out, and no other has come.
    #[error("the SVID has expired")]
    Expired,
    /// What was asked for has been withdrawn, or is unusable.
    #[error("{0}")]
    Unavailable(String),
}

/// Gives the current identity. Its methods are called at each handshake, and must not block.
pub trait IdentitySource: Send + Sync + 'static {
    /// The current SVID.
    fn svid(&self) -> Result<Svid, IdentityError>;

    /// The X.509 authorities of `trust_domain`, such as `example.org`.
    fn bundle(&self, trust_domain: &str) -> Result<Vec<CertificateDer<'static>>, IdentityError>;

    /// A receiver that sees a change when the first identity lands, and at each later update.
    fn updates(&self) -> watch::Receiver<()>;
}

/// An X.509 SVID with its private key. Cheap to clone.
#[derive(Clone)]
pub struct Svid {
    key: Arc<CertifiedKey>,
    trust_domain: Arc<str>,
    expires_at: Timestamp,
    has_dns_name: bool,
}

impl Svid {
    /// An SVID from its chain, leaf first. It fails if the leaf has no SPIFFE ID, or another key.
    pub fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, IdentityError> {
        let unusable = |error: &dyn fmt::Display| IdentityError::Unavailable(format!("unusable SVID: {error}"));
        let der = chain.first().ok_or_else(|| unusable(&"it has no certificate"))?;
        let id = spiffe::cert::spiffe_id_from_der(der).map_err(|error| unusable(&error))?;
        let (_, leaf) = parse_x509_certificate(der).map_err(|error| unusable(&error))?;
        let names = leaf.subject_alternative_name().ok().flatten();
        let is_dns = |name: &GeneralName<'_>| matches!(name, GeneralName::DNSName(_));
        let has_dns_name = names.is_some_and(|names| names.value.general_names.iter().any(is_dns));
        let expires_at = Timestamp::from_second(leaf.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX);
        let key = tls::certified_key(chain, key).map_err(|error| unusable(&error))?;
        Ok(Self {
            key,
            trust_domain: id.trust_domain().to_string().into(),
            expires_at,
            has_dns_name,
        })
    }

    /// The trust domain of its SPIFFE ID.
    pub fn trust_domain(&self) -> &str {
        &self.trust_domain
    }

    /// When the leaf runs out.
    pub fn expires_at(&self) -> Timestamp {
        self.expires_at
    }
}

impl fmt::Debug for Svid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            trust_domain,
            expires_at,
            ..
        } = self;
        f.debug_struct("Svid")
            .field("trust_domain", trust_domain)
            .field("expires_at", expires_at)
            .finish_non_exhaustive()
    }
}

/// A TLS configuration that presents the source's current SVID at each handshake, and asks for no
/// client certificate. Handshakes fail while there is none.
pub fn server_config(source: Arc<dyn IdentitySource>) -> Result<ServerConfig, TlsError> {
    tls::server_config(Arc::new(Resolver(source)))
}

struct Resolver(Arc<dyn IdentitySource>);

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.svid().ok().map(|svid| svid.key)
    }
}

impl fmt::Debug for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resolver").field(&self.0.svid()).finish()
    }
}
