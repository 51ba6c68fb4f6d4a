//! What is due in the Secret. No I/O.
//!
//! An authority is replaced in two steps. Its successor joins the bundle a year ahead, since some clients read
//! that only when they start, and begins to sign a month before the end.

use std::{collections::BTreeMap, net::IpAddr};

use crate::{
    Key,
    pki::{Certificate, Identity, PkiError, Subject},
};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use rustls::{client::verify_server_name, pki_types::ServerName, server::ParsedCertificate};

pub(super) const CERTIFICATE: &str = "tls.crt";
pub(super) const KEY: &str = "tls.key";
/// Every authority that is to be trusted. The one that signs comes first.
pub(super) const AUTHORITIES: &str = "ca.crt";
const AUTHORITY_KEY: &str = "ca.key";
const SUCCESSOR_KEY: &str = "next-ca.key";

const LAST_MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);
const LAST_YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
/// A client's clock may be behind ours.
const SKEW: SignedDuration = SignedDuration::from_hours(1);

pub(super) type Entries = BTreeMap<String, ByteString>;
/// The entries to set, or to remove. Others stay.
pub(super) type Changes = BTreeMap<&'static str, Option<ByteString>>;

/// What clients call a Service.
pub(super) struct Names {
    hosts: Vec<String>,
    addresses: Vec<IpAddr>,
}

impl Names {
    pub(super) fn of(service: &Key, addresses: Vec<IpAddr>) -> Self {
        let name = service.name();
        let full = format!("{name}.{}", service.namespace().unwrap_or_default());
        Self {
            hosts: vec![
                format!("{full}.svc"),
                format!("{full}.svc.cluster.local"),
                full,
                name.to_owned(),
            ],
            addresses,
        }
    }

    fn are_in(&self, certificate: &Certificate) -> bool {
        let der = certificate.der().into();
        let has_addresses = ParsedCertificate::try_from(&der).is_ok_and(|parsed| {
            let has = |address: &IpAddr| verify_server_name(&parsed, &ServerName::from(*address)).is_ok();
            self.addresses.iter().all(has)
        });
        has_addresses && self.hosts.iter().all(|host| certificate.dns_names().contains(host))
    }
}

pub(super) fn entry<'a>(entries: &'a Entries, name: &str) -> &'a [u8] {
    entries.get(name).map_or(&[], |bytes| &bytes.0)
}

/// `is_published` says that all clients have been given the stored authorities.
pub(super) fn renewal(
    stored: &Entries,
    names: &Names,
    is_published: bool,
    now: Timestamp,
) -> Result<Changes, PkiError> {
    let start = now.checked_sub(SKEW).unwrap_or(now);
    let lasts = |it: &Identity, time| it.certificate().not_after().duration_since(now) > time;
    let bundle = Certificate::all_from_pem(entry(stored, AUTHORITIES)).unwrap_or_default();
    let unexpired = || bundle.iter().filter(|certificate| certificate.not_after() > now);
    let with_key = |key| unexpired().find_map(|it| Identity::from_pem(it.pem().as_bytes(), entry(stored, key)).ok());
    // With the time, so that no two in a bundle have one name.
    let new_authority = || Identity::authority(&Subject::named(&format!("serving-ca@{}", now.as_second())), start);

    let [signer, successor] = [AUTHORITY_KEY, SUCCESSOR_KEY].map(with_key);
    let (authority, next) = match (signer.clone(), successor.clone()) {
        (None, None) => (new_authority()?, None),
        (None, Some(next)) => (next, None),
        (Some(old), Some(next)) if is_published && !lasts(&old, LAST_MONTH) => (next, None),
        (Some(old), None) if !lasts(&old, LAST_YEAR) => (old, Some(new_authority()?)),
        (Some(current), next) => (current, next),
    };

    let mut changes = Changes::new();
    let mut set = |name, text: Option<String>| _ = changes.insert(name, text.map(|text| ByteString(text.into())));
    let ours = || [&authority].into_iter().chain(&next).map(Identity::certificate);
    // A former authority stays until it ends: other replicas serve its certificate for a little longer.
    let trusted: Vec<&Certificate> = ours()
        .chain(unexpired().filter(|other| ours().all(|it| it != *other)))
        .collect();
    if !trusted.iter().copied().eq(&bundle) {
        set(AUTHORITIES, Some(trusted.iter().map(|it| it.pem()).collect()));
    }
    if signer.as_ref() != Some(&authority) {
        set(AUTHORITY_KEY, Some(authority.key_pem()));
    }
    if successor != next {
        set(SUCCESSOR_KEY, next.as_ref().map(Identity::key_pem));
    }
    let is_sound = Identity::from_pem(entry(stored, CERTIFICATE), entry(stored, KEY)).is_ok_and(|leaf| {
        let certificate = leaf.certificate();
        lasts(&leaf, LAST_MONTH) && certificate.is_issued_by(authority.certificate()) && names.are_in(certificate)
    });
    if !is_sound {
        let leaf = authority.issue(&names.hosts, &names.addresses, start)?;
        set(CERTIFICATE, Some(leaf.certificate().pem()));
        set(KEY, Some(leaf.key_pem()));
    }
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Timestamp {
        "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * number)
    }

    fn names(addresses: &[&str]) -> Names {
        let addresses = addresses.iter().map(|text| text.parse().unwrap());
        Names::of(&Key::new("shop", "web"), addresses.collect())
    }

    /// Makes the changes that are due, and returns their names.
    fn renew(stored: &mut Entries, names: &Names, is_published: bool, now: Timestamp) -> Vec<&'static str> {
        let changes = renewal(stored, names, is_published, now).unwrap();
        for (name, bytes) in changes.clone() {
            stored.remove(name);
            stored.extend(bytes.map(|bytes| (name.to_owned(), bytes)));
        }
        changes.into_keys().collect()
    }

    fn fresh() -> Entries {
        let mut stored = Entries::new();
        renew(&mut stored, &names(&[]), false, day(0));
        stored
    }

    fn passes(served: &Entries, trusted: &Entries, now: Timestamp) -> bool {
        let leaf = Certificate::from_pem(entry(served, CERTIFICATE)).unwrap();
        let bundle = Certificate::all_from_pem(entry(trusted, AUTHORITIES)).unwrap();
        leaf.not_after() > now && bundle.iter().any(|it| it.not_after() > now && leaf.is_issued_by(it))
    }

    #[test]
    fn for_decades_a_client_that_read_the_bundle_within_ten_months_trusts_every_replica() {
        let mut history = vec![fresh()];
        let mut writes = 0;
        for now in (1..1200).map(|week| day(7 * week)) {
            let mut stored = history.last().unwrap().clone();
            let lagging = stored.clone();
            writes += usize::from(!renew(&mut stored, &names(&[]), true, now).is_empty());
            assert!(
                passes(&stored, &history[history.len().saturating_sub(44)], now),
                "{now}"
            );
            assert!(passes(&stored, &stored, now) && passes(&lagging, &stored, now), "{now}");
            history.push(stored);
        }
        assert!((25..35).contains(&writes), "{writes}");
        let bundle = Certificate::all_from_pem(entry(history.last().unwrap(), AUTHORITIES));
        assert_eq!(bundle.unwrap().len(), 1);
    }

    #[test]
    fn a_successor_signs_only_once_it_is_published_or_the_old_one_has_ended() {
        let (mut stored, names, late) = (fresh(), names(&[]), day(3640));
        let old = stored.clone();
        renew(&mut stored, &names, true, late);
        assert!(passes(&stored, &old, late));
        assert_eq!(renew(&mut stored, &names, false, late), [""; 0]);
        let all = [AUTHORITIES, AUTHORITY_KEY, SUCCESSOR_KEY, CERTIFICATE, KEY];
        for (is_published, now) in [(true, late), (false, day(3660))] {
            let mut promoted = stored.clone();
            assert_eq!(renew(&mut promoted, &names, is_published, now), all);
            assert!(passes(&promoted, &stored, now) && !promoted.contains_key(SUCCESSOR_KEY));
        }
    }

    #[test]
    fn a_new_address_takes_only_a_new_leaf() {
        let (mut stored, dual) = (fresh(), names(&["10.96.0.9", "fd00::9"]));
        assert_eq!(renew(&mut stored, &dual, true, day(1)), [CERTIFICATE, KEY]);
        assert_eq!(renew(&mut stored, &dual, true, day(1)), [""; 0]);
    }

    #[test]
    fn whatever_is_damaged_is_made_again() {
        for name in [AUTHORITIES, AUTHORITY_KEY, CERTIFICATE, KEY] {
            for damage in [ByteString::default(), ByteString(vec![0xff; 9]), fresh()[name].clone()] {
                let mut stored = fresh();
                stored.insert(name.to_owned(), damage);
                assert!(renew(&mut stored, &names(&[]), false, day(1)).contains(&name));
                assert!(passes(&stored, &stored, day(1)));
                assert_eq!(renew(&mut stored, &names(&[]), true, day(1)), [""; 0]);
            }
        }
    }
}
