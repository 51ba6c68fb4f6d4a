//! A Node's public addresses.

use std::net::IpAddr;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::annotation;

use crate::{
    api::{DECLARED_IP_ANNOTATION, DISCOVERED_IP_ANNOTATION, DISCOVERED_IP_EXPIRY_ANNOTATION},
    input::text::quoted,
    node::{EXTERNAL_IP, addresses},
};

/// A Node's public addresses at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExternalIps {
    /// Canonical if from an annotation, and verbatim if from the Node's status.
    pub addresses: Vec<String>,
    /// When a discovered address expires, or did.
    pub expires_at: Option<Timestamp>,
}

/// An annotation about a Node's public address that cannot be used. Its message is under 256 bytes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AddressError {
    /// The annotation is not an IP address, or has a zone.
    #[error("{annotation} is {}, which is not an IP address", quoted(.value))]
    #[non_exhaustive]
    NotAnAddress {
        /// The annotation's key.
        annotation: &'static str,
        /// Its value.
        value: String,
    },
    /// The discovered address has no expiry.
    #[error("{DISCOVERED_IP_EXPIRY_ANNOTATION} is missing")]
    NoExpiry,
    /// The discovered address has this expiry, which is not a time in RFC 3339.
    #[error("{DISCOVERED_IP_EXPIRY_ANNOTATION} is {}, which is not an RFC 3339 time", quoted(.0))]
    InvalidExpiry(String),
}

/// The Node's public addresses at `now`, from the first source that is present, even if it is faulty:
/// the declared address, the `ExternalIP` entries of its status, or the discovered address.
pub fn external_ips(node: &Node, now: Timestamp) -> Result<ExternalIps, AddressError> {
    if let Some(declared) = annotated(node, DECLARED_IP_ANNOTATION)? {
        return Ok(ExternalIps {
            addresses: vec![declared],
            expires_at: None,
        });
    }
    let addresses: Vec<String> = addresses(node, EXTERNAL_IP).cloned().collect();
    if !addresses.is_empty() {
        return Ok(ExternalIps {
            addresses,
            expires_at: None,
        });
    }
    let Some(discovered) = annotated(node, DISCOVERED_IP_ANNOTATION)? else {
        return Ok(ExternalIps::default());
    };
    let expiry = annotation(node, DISCOVERED_IP_EXPIRY_ANNOTATION).ok_or(AddressError::NoExpiry)?;
    let expiry = parse_rfc3339(expiry).ok_or_else(|| AddressError::InvalidExpiry(expiry.to_owned()))?;
    Ok(ExternalIps {
        addresses: Vec::from_iter((now < expiry).then_some(discovered)),
        expires_at: Some(expiry),
    })
}

fn annotated(node: &Node, key: &'static str) -> Result<Option<String>, AddressError> {
    let canonical = |value: &str| match value.parse::<IpAddr>() {
        Ok(address) => Ok(address.to_canonical().to_string()),
        Err(_) => Err(AddressError::NotAnAddress {
            annotation: key,
            value: value.to_owned(),
        }),
    };
    annotation(node, key).map(canonical).transpose()
}

/// jiff alone also takes the other forms of ISO 8601.
fn parse_rfc3339(text: &str) -> Option<Timestamp> {
    let shape = text.replace(|c: char| c.is_ascii_digit(), "0");
    let rest = shape.strip_prefix("0000-00-00T00:00:00")?;
    let offset = rest
        .strip_prefix(".0")
        .map_or(rest, |fraction| fraction.trim_start_matches('0'));
    // jiff's time ends a day before the date that people write for "never".
    let never = || text.starts_with("9999-12-31T").then_some(Timestamp::MAX);
    ["Z", "+00:00", "-00:00"]
        .contains(&offset)
        .then(|| text.parse().ok().or_else(never))?
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::{
            DECLARED_IP_ANNOTATION as DECLARED, DISCOVERED_IP_ANNOTATION as FOUND,
            DISCOVERED_IP_EXPIRY_ANNOTATION as UNTIL,
        },
        fixtures::{NOON, node},
    };

    const LATER: &str = "2026-09-17T14:00:00.5+02:00";

    fn at_noon(annotations: &Value, listed: &[&str]) -> Result<ExternalIps, AddressError> {
        let addresses: Value = listed
            .iter()
            .map(|ip| json!({"type": "ExternalIP", "address": ip}))
            .collect();
        let node = node(
            "n",
            &json!({"metadata": {"annotations": annotations}, "status": {"addresses": addresses}}),
        );
        external_ips(&node, NOON.parse().unwrap())
    }

    #[test]
    fn the_first_source_that_is_present_decides() {
        for (annotations, listed, addresses, expiry) in [
            (
                json!({DECLARED: "2001:DB8:0::1", FOUND: "junk"}),
                &["192.0.2.1"][..],
                &["2001:db8::1"][..],
                None,
            ),
            (json!({DECLARED: "::ffff:192.0.2.7"}), &[], &["192.0.2.7"], None),
            (json!({FOUND: "junk"}), &["192.0.2.2", "odd"], &["192.0.2.2"], None),
            (
                json!({FOUND: "192.0.2.9", UNTIL: LATER}),
                &[],
                &["192.0.2.9"],
                Some(LATER),
            ),
            (json!({FOUND: "192.0.2.9", UNTIL: NOON}), &[], &[], Some(NOON)),
            (json!({UNTIL: LATER}), &[], &[], None),
        ] {
            let found = at_noon(&annotations, listed).unwrap();
            assert_eq!(found.addresses, addresses);
            assert_eq!(found.expires_at, expiry.map(|time| time.parse().unwrap()));
        }
    }

    #[test]
    fn a_faulty_declaration_has_no_fallback() {
        for value in ["", "fe80::1%eth0", "192.0.2.1/32", " 192.0.2.1"] {
            let expected = AddressError::NotAnAddress {
                annotation: DECLARED,
                value: value.to_owned(),
            };
            assert_eq!(at_noon(&json!({DECLARED: value}), &["192.0.2.1"]), Err(expected));
        }
    }

    #[test]
    fn a_discovered_address_needs_a_proper_expiry() {
        assert_eq!(at_noon(&json!({FOUND: "192.0.2.9"}), &[]), Err(AddressError::NoExpiry));
        for time in [
            "",
            "2027-01-01",
            "2027-01-01T00:00Z",
            "2027-01-01 00:00:00Z",
            "2027-01-01T00:00:00+01",
            "2027-13-01T00:00:00Z",
        ] {
            assert_eq!(
                at_noon(&json!({FOUND: "192.0.2.9", UNTIL: time}), &[]),
                Err(AddressError::InvalidExpiry(time.into()))
            );
        }
    }

    #[test]
    fn the_last_day_of_the_calendar_is_an_expiry_too() {
        assert_eq!(parse_rfc3339("9999-12-31T23:59:59Z"), Some(Timestamp::MAX));
    }

    #[test]
    fn messages_stay_short() {
        let long = "\u{1}".repeat(100_000);
        for annotations in [
            json!({DECLARED: long}),
            json!({FOUND: long}),
            json!({FOUND: "192.0.2.9", UNTIL: long}),
        ] {
            assert!(at_noon(&annotations, &[]).unwrap_err().to_string().len() < 256);
        }
    }
}
