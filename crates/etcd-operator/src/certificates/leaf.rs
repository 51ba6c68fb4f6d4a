use std::{net::Ipv4Addr, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube_utils::time::until;

use super::{
    Authority, Certificate, Identity, PkiError,
    secret::{entry, secret},
};
use crate::{Cluster, Names, api, children};

const RENEWAL_WINDOW: Duration = Duration::from_hours(90 * 24);
/// etcd takes a certificate's common name for a user's, and has this user whenever its authentication is on.
const ROOT: &str = "root";

/// One of the certificates that the authority signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Leaf {
    /// What members show to clients and to each other.
    Server,
    /// What clients show.
    Client,
    /// What the operator and the defragmentation show, which etcd takes for its user `root`.
    Root,
}

impl Leaf {
    /// Issues it on a new key, valid for a year.
    pub fn issue(self, names: &Names, authority: &Identity, now: Timestamp) -> Result<Identity, PkiError> {
        match self {
            Self::Server => authority.issue(&names.server_dns_names(), &[Ipv4Addr::LOCALHOST.into()], now),
            Self::Client => authority.issue(&[names.client_dns_name()], &[], now),
            Self::Root => authority.issue(&[ROOT.to_owned()], &[], now),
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
            Self::Root => names.root_secret(),
        }
    }

    /// The Secret that holds it.
    pub fn secret(self, cluster: &Cluster, leaf: &Identity, authority: &Certificate) -> Secret {
        self.secret_with(cluster, leaf, authority.pem(), None)
    }

    /// The same with every authority that is trusted.
    pub(crate) fn secret_under(self, cluster: &Cluster, leaf: &Identity, authority: &Authority) -> Secret {
        self.secret_with(cluster, leaf, authority.bundle(), authority.chain())
    }

    fn secret_with(self, cluster: &Cluster, leaf: &Identity, bundle: String, chain: Option<&Certificate>) -> Secret {
        let shown = [leaf.certificate()]
            .into_iter()
            .chain(chain.filter(|_| self == Self::Server));
        let mut entries = vec![
            (self.certificate_file(), shown.map(Certificate::pem).collect()),
            (self.key_file(), leaf.key_pem()),
        ];
        if self != Self::Server {
            entries.push((api::CA_CERT_FILE, bundle));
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
                && (self != Self::Server || certificate.dns_names() == names.server_dns_names())
        })
    }

    /// When a leaf's age makes it due.
    pub(crate) fn due_at(leaf: &Certificate) -> Timestamp {
        leaf.not_after().checked_sub(RENEWAL_WINDOW).unwrap_or(Timestamp::MIN)
    }

    /// What `secret` holds, unless it has to be issued anew.
    pub(crate) fn keep(self, secret: &Secret, names: &Names, ca: &Authority, now: Timestamp) -> Option<Identity> {
        let all_in = |file| Certificate::all_from_pem(entry(secret, file)).unwrap_or_default();
        let is_whole = match self {
            Self::Server => ca
                .chain()
                .is_none_or(|bridge| all_in(api::SERVER_CERT_FILE).contains(bridge)),
            Self::Client | Self::Root => all_in(api::CA_CERT_FILE).iter().eq(ca.trusted()),
        };
        let is_due = self.is_due(entry(secret, self.certificate_file()), names, now);
        self.load(secret)
            .ok()
            .filter(|leaf| is_whole && !is_due && leaf.certificate().is_issued_by(ca.certificate()))
    }

    /// Whether `secret` holds a certificate of this cluster's, going by its name or its issuer.
    pub(crate) fn is_in(self, secret: &Secret, names: &Names, ca: &Authority) -> bool {
        let name = match self {
            Self::Server => names.server_dns_names().into_iter().next(),
            Self::Client => Some(names.client_dns_name()),
            Self::Root => None,
        };
        Certificate::from_pem(entry(secret, self.certificate_file())).is_ok_and(|leaf| {
            name.is_some_and(|name| leaf.dns_names().contains(&name)) || ca.trusted().any(|ca| leaf.is_issued_by(ca))
        })
    }

    /// Whether members could still work with this server certificate, due or not.
    pub(crate) fn can_serve(server: &Certificate, names: &Names, ca: &Certificate, now: Timestamp) -> bool {
        server.is_issued_by(ca) && server.not_after() > now && server.dns_names() == names.server_dns_names()
    }

    fn certificate_file(self) -> &'static str {
        match self {
            Self::Server => api::SERVER_CERT_FILE,
            Self::Client | Self::Root => api::CLIENT_CERT_FILE,
        }
    }

    fn key_file(self) -> &'static str {
        match self {
            Self::Server => api::SERVER_KEY_FILE,
            Self::Client | Self::Root => api::CLIENT_KEY_FILE,
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use serde_json::json;

    use super::*;
    use crate::{
        certificates::{issue_authority, secret::encoded},
        fixtures::{cluster, now},
    };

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
                leaf.keep(&secret, cluster.names(), &authority.clone().into(), last_moment)
                    .is_some()
            );
            assert!(
                leaf.keep(
                    &secret,
                    cluster.names(),
                    &authority.clone().into(),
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
        let is_kept = |leaf: Leaf, secret: &Secret| {
            leaf.keep(secret, cluster.names(), &ours.clone().into(), now())
                .is_some()
        };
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
    fn clients_get_the_whole_bundle() {
        let cluster = cluster(json!({}));
        let [ours, theirs] = [(); 2].map(|()| issue_authority(cluster.names(), now()).unwrap());
        let short = stored(Leaf::Client, &cluster, &ours);
        let mut authority = Authority::from(ours);
        authority.others.push(theirs.certificate().clone());
        let whole = Leaf::Client.secret_under(&cluster, &Leaf::Client.load(&short).unwrap(), &authority);
        let is_kept = |secret| Leaf::Client.keep(secret, cluster.names(), &authority, now()).is_some();
        assert_eq!([is_kept(&short), is_kept(&whole)], [false, true]);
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
