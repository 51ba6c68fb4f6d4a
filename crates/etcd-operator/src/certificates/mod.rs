//! A cluster's certificate authority and its two leaves, as they are kept in Secrets.

use std::{net::Ipv4Addr, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::core::ObjectMeta;
pub use kube_utils::pki::{Certificate, Identity, PkiError};
use kube_utils::{pki::Subject, time::until};

use crate::{Cluster, Names, api, children};

const RENEWAL_WINDOW: Duration = Duration::from_hours(90 * 24);

/// Makes a cluster's certificate authority, valid for ten years.
pub fn issue_authority(names: &Names, now: Timestamp) -> Result<Identity, PkiError> {
    Identity::authority(&Subject::named(&format!("{}-ca", names.cluster())), now)
}

/// Reads the authority from its Secret.
pub fn load_authority(secret: &Secret) -> Result<Identity, PkiError> {
    Identity::from_pem(entry(secret, api::CA_CERT_FILE), entry(secret, api::CA_KEY_FILE))
}

/// The Secret that holds the authority.
pub fn authority_secret(cluster: &Cluster, authority: &Identity) -> Secret {
    let metadata = children::lasting_metadata(cluster, &cluster.names().ca_secret());
    let entries = vec![
        (api::CA_CERT_FILE, authority.certificate().pem()),
        (api::CA_KEY_FILE, authority.key_pem()),
    ];
    secret(metadata, entries)
}

/// One of the two certificates that the authority signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Leaf {
    /// What members show to clients and to each other.
    Server,
    /// What clients show.
    Client,
}

impl Leaf {
    /// Issues it on a new key, valid for a year.
    pub fn issue(self, names: &Names, authority: &Identity, now: Timestamp) -> Result<Identity, PkiError> {
        match self {
            Self::Server => authority.issue(&names.server_dns_names(), &[Ipv4Addr::LOCALHOST.into()], now),
            Self::Client => authority.issue(&[names.client_dns_name()], &[], now),
        }
    }

    /// Reads it from its Secret, and checks that the key belongs to it.
    pub fn load(self, secret: &Secret) -> Result<Identity, PkiError> {
        Identity::from_pem(entry(secret, self.certificate_file()), entry(secret, self.key_file()))
    }

    /// The name of its Secret.
    pub fn secret_name(self, names: &Names) -> String {
        match self {
            Self::Server => names.server_secret(),
            Self::Client => names.client_secret(),
        }
    }

    /// The Secret that holds it.
    pub fn secret(self, cluster: &Cluster, leaf: &Identity, authority: &Certificate) -> Secret {
        let mut entries = vec![
            (self.certificate_file(), leaf.certificate().pem()),
            (self.key_file(), leaf.key_pem()),
        ];
        if self == Self::Client {
            entries.push((api::CA_CERT_FILE, authority.pem()));
        }
        secret(
            children::owned_metadata(cluster, &self.secret_name(cluster.names())),
            entries,
        )
    }

    /// Whether the certificate in `pem` is unreadable, has under 90 days left, or is a server's
    /// with other names than it should have.
    pub fn is_due(self, pem: &[u8], names: &Names, now: Timestamp) -> bool {
        !Certificate::from_pem(pem).is_ok_and(|certificate| {
            until(certificate.not_after(), now) >= RENEWAL_WINDOW
                && (self == Self::Client || certificate.dns_names() == names.server_dns_names())
        })
    }

    /// What `secret` holds, unless it has to be issued anew.
    pub(crate) fn keep(self, secret: &Secret, names: &Names, ca: &Certificate, now: Timestamp) -> Option<Identity> {
        let trusts_authority = self == Self::Server
            || Certificate::from_pem(entry(secret, api::CA_CERT_FILE)).is_ok_and(|trusted| trusted == *ca);
        let is_due = self.is_due(entry(secret, self.certificate_file()), names, now);
        self.load(secret)
            .ok()
            .filter(|leaf| trusts_authority && !is_due && leaf.certificate().is_issued_by(ca))
    }

    /// Whether members could still work with this server certificate, due or not.
    pub(crate) fn can_serve(server: &Certificate, names: &Names, ca: &Certificate, now: Timestamp) -> bool {
        server.is_issued_by(ca) && server.not_after() > now && server.dns_names() == names.server_dns_names()
    }

    fn certificate_file(self) -> &'static str {
        match self {
            Self::Server => api::SERVER_CERT_FILE,
            Self::Client => api::CLIENT_CERT_FILE,
        }
    }

    fn key_file(self) -> &'static str {
        match self {
            Self::Server => api::SERVER_KEY_FILE,
            Self::Client => api::CLIENT_KEY_FILE,
        }
    }
}

pub(crate) fn entry<'a>(secret: &'a Secret, name: &str) -> &'a [u8] {
    secret
        .data
        .as_ref()
        .and_then(|data| data.get(name))
        .map_or(&[], |bytes| &bytes.0)
}

fn encoded(pem: String) -> ByteString {
    ByteString(pem.into_bytes())
}

fn secret(metadata: ObjectMeta, entries: Vec<(&str, String)>) -> Secret {
    let data = entries.into_iter().map(|(file, pem)| (file.to_owned(), encoded(pem)));
    Secret {
        metadata,
        type_: Some("Opaque".to_owned()),
        data: Some(data.collect()),
        ..Secret::default()
    }
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{cluster, now};

    fn stored(leaf: Leaf, cluster: &Cluster, authority: &Identity) -> Secret {
        let issued = leaf.issue(cluster.names(), authority, now()).unwrap();
        leaf.secret(cluster, &issued, authority.certificate())
    }

    #[test]
    fn a_leaf_is_kept_until_its_last_ninety_days() {
        let cluster = cluster(json!({}));
        let authority = issue_authority(cluster.names(), now()).unwrap();
        for leaf in [Leaf::Server, Leaf::Client] {
            let secret = stored(leaf, &cluster, &authority);
            let last_moment = now() + (275 * 24).hours();
            assert!(
                leaf.keep(&secret, cluster.names(), authority.certificate(), last_moment)
                    .is_some()
            );
            assert!(
                leaf.keep(
                    &secret,
                    cluster.names(),
                    authority.certificate(),
                    last_moment + 1.second()
                )
                .is_none()
            );
        }
    }

    #[test]
    fn the_secrets_are_plain_and_the_client_has_one_name() {
        let cluster = cluster(json!({}));
        let secret = stored(
            Leaf::Client,
            &cluster,
            &issue_authority(cluster.names(), now()).unwrap(),
        );
        assert_eq!(
            (secret.type_.as_deref(), &secret.metadata.labels),
            (Some("Opaque"), &None)
        );
        assert_eq!(
            Leaf::Client.load(&secret).unwrap().certificate().dns_names(),
            ["db.db-discovery.shop.svc.cluster.local"]
        );
    }

    #[test]
    fn a_leaf_of_another_authority_or_key_is_not_kept() {
        let cluster = cluster(json!({}));
        let [ours, theirs] = [(); 2].map(|()| issue_authority(cluster.names(), now()).unwrap());
        let is_kept =
            |leaf: Leaf, secret: &Secret| leaf.keep(secret, cluster.names(), ours.certificate(), now()).is_some();
        assert!(!is_kept(Leaf::Server, &stored(Leaf::Server, &cluster, &theirs)));
        for (leaf, file, content) in [
            (Leaf::Server, "tls.key", theirs.key_pem()),
            (Leaf::Client, "ca.crt", theirs.certificate().pem()),
        ] {
            let mut secret = stored(leaf, &cluster, &ours);
            secret.data.as_mut().unwrap().insert(file.into(), encoded(content));
            assert!(!is_kept(leaf, &secret), "{file}");
        }
    }

    #[test]
    fn only_a_server_is_due_for_its_names() {
        let names = cluster(json!({})).names().clone();
        let authority = issue_authority(&names, now()).unwrap();
        let mut reordered = names.server_dns_names();
        reordered.swap(1, 2);
        for dns_names in [&names.server_dns_names()[..4], &reordered] {
            let pem = authority.issue(dns_names, &[], now()).unwrap().certificate().pem();
            assert!(Leaf::Server.is_due(pem.as_bytes(), &names, now()));
            assert!(!Leaf::Client.is_due(pem.as_bytes(), &names, now()));
        }
        assert!(Leaf::Client.is_due(b"", &names, now()));
    }
}
