use aws_lc_rs::signature::{ECDSA_P521_SHA512_ASN1, UnparsedPublicKey};
use jiff::Timestamp;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use super::{PkiError, blocks, encode, first_block};

const LABEL: &str = "CERTIFICATE";

/// An X.509 certificate that is known to parse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    der: Vec<u8>,
    not_after: Timestamp,
    dns_names: Vec<String>,
}

impl Certificate {
    /// Reads the first certificate in a PEM text.
    pub fn from_pem(text: &[u8]) -> Result<Self, PkiError> {
        Self::from_der(
            first_block(text, LABEL)
                .ok_or(PkiError::UnreadableCertificate)?
                .contents(),
        )
    }

    /// Reads every certificate in a PEM text, such as a chain or a bundle of authorities.
    pub fn all_from_pem(text: &[u8]) -> Result<Vec<Self>, PkiError> {
        let certificates = blocks(text, LABEL).map(|block| Self::from_der(block.contents()));
        certificates.collect()
    }

    /// Reads a certificate in DER.
    pub fn from_der(der: &[u8]) -> Result<Self, PkiError> {
        let parsed = parse(der)?;
        let names = parsed
            .subject_alternative_name()
            .map_err(|_| PkiError::UnreadableCertificate)?;
        let dns_names = names
            .iter()
            .flat_map(|names| &names.value.general_names)
            .filter_map(|name| match name {
                GeneralName::DNSName(name) => Some((*name).to_owned()),
                _ => None,
            });
        // "Never" is written as the last second of 9999, a day past what a timestamp holds.
        let not_after = Timestamp::from_second(parsed.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX);
        Ok(Self {
            der: der.to_vec(),
            not_after,
            dns_names: dns_names.collect(),
        })
    }

    /// The certificate as one PEM block.
    pub fn pem(&self) -> String {
        encode(&pem::Pem::new(LABEL, &*self.der))
    }

    /// The certificate in DER.
    pub fn der(&self) -> &[u8] {
        &self.der
    }

    /// When it expires.
    pub fn not_after(&self) -> Timestamp {
        self.not_after
    }

    /// Its DNS names, in their order.
    pub fn dns_names(&self) -> &[String] {
        &self.dns_names
    }

    /// The first common name in its subject.
    pub fn common_name(&self) -> Option<String> {
        let parsed = parse(&self.der).ok()?;
        let name = parsed.subject().iter_common_name().next()?;
        name.as_str().ok().map(str::to_owned)
    }

    /// Whether `authority` signed it and is named in it byte for byte, as Go's verifier demands.
    /// The time is not looked at.
    pub fn is_issued_by(&self, authority: &Self) -> bool {
        let (Ok(leaf), Ok(authority)) = (parse(&self.der), parse(&authority.der)) else {
            return false;
        };
        let key = authority.public_key();
        // x509-parser does not know this curve.
        let by_p521 = || {
            let key = UnparsedPublicKey::new(&ECDSA_P521_SHA512_ASN1, &key.subject_public_key.data);
            key.verify(leaf.tbs_certificate.as_ref(), &leaf.signature_value.data)
        };
        leaf.issuer().as_raw() == authority.subject().as_raw()
            && (leaf.verify_signature(Some(key)).is_ok() || by_p521().is_ok())
    }

    pub(super) fn has_public_key(&self, key: &[u8]) -> bool {
        parse(&self.der).is_ok_and(|parsed| *parsed.public_key().subject_public_key.data == *key)
    }
}

pub(super) fn parse(der: &[u8]) -> Result<X509Certificate<'_>, PkiError> {
    X509Certificate::from_der(der)
        .map(|(_, parsed)| parsed)
        .map_err(|_| PkiError::UnreadableCertificate)
}
