use std::{fmt, net::IpAddr, time::SystemTime};

use aws_lc_rs::{
    encoding::AsDer,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair},
};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, SanType, SigningKey,
};

use super::{Certificate, PkiError, certificate::parse, encode, first_block};

const AUTHORITY_YEARS: i64 = 10;
const LEAF_YEARS: i64 = 1;

/// The name of an authority. Parts that are empty are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subject {
    /// C
    pub country: String,
    /// O
    pub organization: String,
    /// OU
    pub unit: String,
    /// CN
    pub common_name: String,
}

impl Subject {
    /// A subject with only a common name.
    pub fn named(common_name: &str) -> Self {
        Self {
            common_name: common_name.to_owned(),
            ..Self::default()
        }
    }

    fn distinguished_name(&self) -> DistinguishedName {
        let mut name = DistinguishedName::new();
        let parts = [
            (DnType::CountryName, &self.country),
            (DnType::OrganizationName, &self.organization),
            (DnType::OrganizationalUnitName, &self.unit),
            (DnType::CommonName, &self.common_name),
        ];
        parts
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .for_each(|(part, value)| name.push(part, value));
        name
    }
}

/// A certificate with its private key, which `Debug` does not show.
#[derive(Clone, PartialEq)]
pub struct Identity {
    certificate: Certificate,
    key: pem::Pem,
}

/// An authority that is to take the place of another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Successor {
    /// The new authority, which is self-signed.
    pub authority: Identity,
    /// Its name and key, signed by the old one. With this in its chain, a leaf of the new authority passes
    /// where only the old one is trusted.
    pub bridge: Certificate,
}

impl Identity {
    /// Makes a self-signed authority that is valid for ten years from `now`.
    pub fn authority(subject: &Subject, now: Timestamp) -> Result<Self, PkiError> {
        let key = new_key()?;
        let signed = authority_params(subject, now)?.self_signed(&signer(&key)?);
        let signed = signed.map_err(PkiError::issue)?;
        Ok(Self {
            certificate: Certificate::from_der(signed.der())?,
            key,
        })
    }

    /// Makes the next [authority](Self::authority). Give it another subject, or OpenSSL takes the bridge for
    /// a self-signed certificate.
    pub fn successor(&self, subject: &Subject, now: Timestamp) -> Result<Successor, PkiError> {
        let authority = Self::authority(subject, now)?;
        let bridge = self.sign(&authority_params(subject, now)?, &authority.key)?;
        Ok(Successor { authority, bridge })
    }

    /// Issues a certificate for servers and clients alike, on a new key, valid for a year from `now`.
    /// The first DNS name is also its common name.
    pub fn issue(&self, dns_names: &[String], addresses: &[IpAddr], now: Timestamp) -> Result<Self, PkiError> {
        let subject = Subject::named(dns_names.first().map_or("", String::as_str));
        let key = new_key()?;
        let mut params = new_params(&subject, now, LEAF_YEARS)?;
        for name in dns_names {
            params
                .subject_alt_names
                .push(SanType::DnsName(name.as_str().try_into().map_err(PkiError::issue)?));
        }
        params
            .subject_alt_names
            .extend(addresses.iter().copied().map(SanType::IpAddress));
        params.is_ca = IsCa::ExplicitNoCa;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let certificate = self.sign(&params, &key)?;
        Ok(Self { certificate, key })
    }

    fn sign(&self, params: &CertificateParams, key: &pem::Pem) -> Result<Certificate, PkiError> {
        let issuer = Issuer::new(CertificateParams::default(), signer(&self.key)?);
        let signed = params.signed_by(&signer(key)?, &issuer).map_err(PkiError::issue)?;
        Certificate::from_der(&self.named_as_issuer(signed.der(), issuer.key())?)
    }

    /// The certificate, signed again with our subject in it byte for byte. rcgen encodes the issuer's name
    /// anew, keeps only one attribute of each type, such as one of two `DC`s, and cannot read a part with two.
    fn named_as_issuer(&self, certificate: &[u8], key: &KeyPair) -> Result<Vec<u8>, PkiError> {
        let mut parts = elements(certificate)?;
        let [signed, _algorithm, signature] = &mut parts[..] else {
            return Err(PkiError::UnreadableCertificate);
        };
        let mut fields = elements(signed)?;
        let [_version, _serial, _algorithm, issuer, ..] = &mut fields[..] else {
            return Err(PkiError::UnreadableCertificate);
        };
        *issuer = parse(self.certificate.der())?.subject().as_raw().to_vec();
        *signed = sequence(&fields);
        let bits = key.sign(signed).map_err(PkiError::issue)?;
        *signature = yasna::construct_der(|writer| writer.write_bitvec_bytes(&bits, 8 * bits.len()));
        Ok(sequence(&parts))
    }

    /// Reads a certificate and its key, in SEC1, PKCS#8 or PKCS#1 form.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self, PkiError> {
        let certificate = Certificate::from_pem(certificate)?;
        let key = first_block(key, "PRIVATE KEY").ok_or(PkiError::UnreadableKey)?;
        if !certificate.has_public_key(signer(&key)?.public_key_raw()) {
            return Err(PkiError::KeyMismatch);
        }
        Ok(Self { certificate, key })
    }

    /// The public half.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// The private key as one PEM block, in the form that it was made or read in.
    pub fn key_pem(&self) -> String {
        encode(&self.key)
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity")
            .field("certificate", &self.certificate)
            .finish_non_exhaustive()
    }
}

/// The elements of a DER sequence, each as it is encoded.
fn elements(der: &[u8]) -> Result<Vec<Vec<u8>>, PkiError> {
    #[expect(
        clippy::redundant_closure_for_method_calls,
        reason = "the method is not general over lifetimes"
    )]
    yasna::parse_der(der, |reader| reader.collect_sequence_of(|element| element.read_der())).map_err(PkiError::issue)
}

fn sequence(elements: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|sequence| elements.iter().for_each(|element| sequence.next().write_der(element)));
    })
}

fn new_key() -> Result<pem::Pem, PkiError> {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).map_err(PkiError::issue)?;
    Ok(pem::Pem::new(
        "EC PRIVATE KEY",
        pair.private_key().as_der().map_err(PkiError::issue)?.as_ref(),
    ))
}

fn signer(key: &pem::Pem) -> Result<KeyPair, PkiError> {
    KeyPair::try_from(key.contents()).map_err(|_| PkiError::UnreadableKey)
}

fn authority_params(subject: &Subject, now: Timestamp) -> Result<CertificateParams, PkiError> {
    let mut params = new_params(subject, now, AUTHORITY_YEARS)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .key_usages
        .extend([KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign]);
    Ok(params)
}

fn new_params(subject: &Subject, now: Timestamp, years: i64) -> Result<CertificateParams, PkiError> {
    let end = now
        .to_zoned(TimeZone::UTC)
        .checked_add(years.years())
        .map_err(PkiError::issue)?
        .timestamp();
    let mut random = [0; 8];
    aws_lc_rs::rand::fill(&mut random).map_err(PkiError::issue)?;

    let mut params = CertificateParams::default();
    params.distinguished_name = subject.distinguished_name();
    params.serial_number = Some((u64::from_be_bytes(random) >> 1).max(1).into());
    (params.not_before, params.not_after) = (SystemTime::from(now).into(), SystemTime::from(end).into());
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
    Ok(params)
}

#[cfg(test)]
mod tests {
    use rcgen::{DnValue, PKCS_RSA_SHA256};

    use super::*;

    /// The object identifier of P-256, without which Go cannot read a SEC1 key.
    const P256: [u8; 10] = [0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];

    fn leap_day() -> Timestamp {
        "2028-02-29T12:00:00Z".parse().unwrap()
    }

    fn authority() -> Identity {
        Identity::authority(
            &Subject {
                country: "jp".into(),
                ..Subject::named("shop")
            },
            leap_day(),
        )
        .unwrap()
    }

    #[test]
    fn an_authority_lasts_ten_years_and_signs_certificates() {
        let authority = authority();
        let parsed = parse(authority.certificate.der()).unwrap();
        assert_eq!(parsed.subject().to_string(), "C=jp, CN=shop");
        assert_eq!(authority.certificate.not_after().to_string(), "2038-02-28T12:00:00Z");
        assert!(parsed.is_ca() && parsed.key_usage().unwrap().unwrap().value.key_cert_sign());
        assert!((1..=63).contains(&parsed.serial.bits()));
        assert!(authority.key_pem().starts_with("-----BEGIN EC PRIVATE KEY-----\n"));
        assert!(authority.key.contents().windows(P256.len()).any(|bytes| bytes == P256));
    }

    #[test]
    fn a_leaf_keeps_its_names_in_order_and_belongs_to_one_authority() {
        let ours = authority();
        let namesake = authority();
        let names = ["z".repeat(60) + ".example.org", "*.a.example.org".to_owned()];
        let leaf = ours
            .issue(&names, &[[127, 0, 0, 1].into()], leap_day())
            .unwrap()
            .certificate;
        assert_eq!(leaf.dns_names(), names);
        assert_eq!(leaf.not_after().to_string(), "2029-02-28T12:00:00Z");
        assert_eq!(
            parse(leaf.der()).unwrap().subject().to_string(),
            format!("CN={}", names[0])
        );
        assert!(leaf.is_issued_by(&ours.certificate) && !leaf.is_issued_by(&namesake.certificate));
        assert!(ours.issue(&["bücher".into()], &[], leap_day()).is_err());
    }

    #[test]
    fn a_bridge_leads_from_a_successors_leaf_to_the_old_authority() {
        let old = authority();
        let Successor { authority, bridge } = old.successor(&Subject::named("next"), leap_day()).unwrap();
        let leaf = authority.issue(&["a".into()], &[], leap_day()).unwrap().certificate;
        assert!(leaf.is_issued_by(&bridge) && bridge.is_issued_by(&old.certificate));
        assert!(parse(bridge.der()).unwrap().is_ca());
        let chain = leaf.pem() + &bridge.pem();
        assert_eq!(Certificate::all_from_pem(chain.as_bytes()), Ok(vec![leaf, bridge]));
    }

    #[test]
    fn anothers_authority_serves_with_empty_attributes_and_any_kind_of_key() {
        for key in [
            KeyPair::generate().unwrap(),
            KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap(),
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap(),
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap(),
            KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap(),
        ] {
            let mut params = CertificateParams::default();
            params.distinguished_name = DistinguishedName::new();
            for (part, value) in [
                (DnType::CountryName, ""),
                (DnType::OrganizationName, ""),
                (DnType::CommonName, "ca"),
            ] {
                params
                    .distinguished_name
                    .push(part, DnValue::PrintableString(value.try_into().unwrap()));
            }
            let certificate = params.self_signed(&key).unwrap().pem();
            let authority = Identity::from_pem(certificate.as_bytes(), key.serialize_pem().as_bytes()).unwrap();
            let leaf = authority.issue(&["a".into()], &[], leap_day()).unwrap();
            assert!(leaf.certificate.is_issued_by(&authority.certificate));
        }
    }

    #[test]
    fn an_authority_whose_subject_has_a_part_with_two_attributes_is_named_as_it_is() {
        let Identity { certificate, key } = authority();
        let mut parts = elements(certificate.der()).unwrap();
        let mut fields = elements(&parts[0]).unwrap();
        // The subject's two parts become one set, as in `C=jp+CN=shop`. Its own signature is not looked at.
        let attributes: Vec<u8> = (elements(&fields[5]).unwrap().iter())
            .flat_map(|set| set[2..].to_vec())
            .collect();
        fields[5] = sequence(&[[vec![0x31, attributes.len().try_into().unwrap()], attributes].concat()]);
        parts[0] = sequence(&fields);
        let certificate = Certificate::from_der(&sequence(&parts)).unwrap();
        assert_eq!(
            parse(certificate.der()).unwrap().subject().to_string(),
            "C=jp + CN=shop"
        );

        let authority = Identity { certificate, key };
        let leaf = authority.issue(&["a".into()], &[], leap_day()).unwrap();
        assert!(leaf.certificate().is_issued_by(authority.certificate()));
    }

    #[test]
    fn an_authority_whose_subject_repeats_an_attribute_is_named_as_it_is() {
        let key = new_key().unwrap();
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        // Two spellings of one type, since rcgen keeps only one value of each.
        params
            .distinguished_name
            .push(DnType::OrganizationalUnitName, "platform");
        params
            .distinguished_name
            .push(DnType::CustomDnType(vec![2, 5, 4, 11]), "storage");
        let certificate = Certificate::from_der(params.self_signed(&signer(&key).unwrap()).unwrap().der()).unwrap();
        let authority = Identity { certificate, key };

        let leaf = authority.issue(&["a.example.org".to_owned()], &[], leap_day()).unwrap();
        assert!(leaf.certificate().is_issued_by(authority.certificate()));
        assert_eq!(
            parse(leaf.certificate().der())
                .unwrap()
                .issuer()
                .iter_organizational_unit()
                .count(),
            2
        );
    }

    #[test]
    fn reading_forgives_the_way_of_saving_and_names_what_is_wrong() {
        let ours = authority();
        let other = authority();
        let read = |certificate: &str, key: &str| Identity::from_pem(certificate.as_bytes(), key.as_bytes());
        let certificate = ours.certificate.pem();
        let key = ours.key_pem();
        let with_parameters = encode(&pem::Pem::new("EC PARAMETERS", P256)) + &key;
        let from_windows = format!("\u{feff}{}", certificate.replace('\n', "\r\n"));
        assert_eq!(read(&from_windows, &with_parameters), Ok(ours));
        assert_eq!(read(&certificate, &other.key_pem()), Err(PkiError::KeyMismatch));
        assert_eq!(read(&key, &key), Err(PkiError::UnreadableCertificate));
        assert_eq!(read(&certificate, &certificate), Err(PkiError::UnreadableKey));
    }
}
