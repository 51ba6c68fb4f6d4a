//! A small certificate authority, whose keys and certificates live in Secrets.
//!
//! It makes P-256 keys in SEC1 form, which is what the Go programs that read those Secrets expect.
//!
//! ```
//! use kube_utils::pki::{Identity, Subject};
//!
//! let now = jiff::Timestamp::now();
//! let authority = Identity::authority(&Subject::named("shop-ca"), now)?;
//! let server = authority.issue(&["web.shop.svc".to_owned()], &[], now)?;
//!
//! let stored = Identity::from_pem(server.certificate().pem().as_bytes(), server.key_pem().as_bytes())?;
//! assert!(stored.certificate().is_issued_by(authority.certificate()));
//! # Ok::<(), kube_utils::pki::PkiError>(())
//! ```

mod certificate;
mod identity;

pub use self::{
    certificate::Certificate,
    identity::{Identity, Subject, Successor},
};

/// Why a certificate or a key cannot be read or made. It never quotes a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PkiError {
    /// The text holds no certificate that parses.
    #[error("no readable PEM certificate")]
    UnreadableCertificate,
    /// The text holds no key of a kind that can sign.
    #[error("no readable PEM private key in SEC1, PKCS#8 or PKCS#1 form")]
    UnreadableKey,
    /// The key belongs to another certificate.
    #[error("the private key does not match the certificate")]
    KeyMismatch,
    /// A name or a time does not fit in a certificate, or the authority cannot sign.
    #[error("cannot issue a certificate: {0}")]
    Issue(String),
}

impl PkiError {
    fn issue(error: impl std::fmt::Display) -> Self {
        Self::Issue(error.to_string())
    }
}

/// The first PEM block whose label ends in `label`. OpenSSL writes a key's parameters before it.
fn first_block(text: &[u8], label: &str) -> Option<pem::Pem> {
    blocks(text, label).next()
}

fn blocks(text: &[u8], label: &str) -> impl Iterator<Item = pem::Pem> {
    let all = pem::parse_many(text).unwrap_or_default();
    all.into_iter().filter(move |block| block.tag().ends_with(label))
}

fn encode(block: &pem::Pem) -> String {
    pem::encode_config(block, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
