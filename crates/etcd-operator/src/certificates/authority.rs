use std::collections::BTreeSet;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube_utils::{meta::annotation, pki::Subject, text::hex};
use serde_json::{Value, json};

use super::{
    Certificate, Identity, PkiError,
    secret::{encoded, entry, secret},
};
use crate::{Cluster, Names, api, children};

const NEXT_KEY_FILE: &str = "next.key";
const BRIDGE_FILE: &str = "bridge.crt";
const ROTATION: &str = "etcdcluster.f110.dev/rotation";
const REISSUED_AT: &str = "etcdcluster.f110.dev/reissuedAt";

/// All that the authority's Secret holds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Authority {
    pub(crate) signer: Identity,
    /// Those that are trusted beside it.
    pub(super) others: Vec<Certificate>,
    /// The one of them that is to sign once every member trusts it.
    pub(super) next: Option<Identity>,
    /// The newer authority of a rotation, signed by the older.
    pub(super) bridge: Option<Certificate>,
    /// When the newer one began to sign, while the older is still trusted.
    pub(super) reissued_at: Option<Timestamp>,
    /// The id of the last rotation that was asked for and begun.
    pub(super) rotation: String,
}

/// What a new Pod finds in the Secrets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Issued {
    /// The server certificate as PEM.
    pub(crate) certificate: String,
    /// For [`api::TRUST_ANNOTATION`].
    pub(crate) trust: String,
}

/// Makes a cluster's certificate authority, valid for ten years.
pub fn issue_authority(names: &Names, now: Timestamp) -> Result<Identity, PkiError> {
    Identity::authority(&subject(names), now)
}

pub(super) fn subject(names: &Names) -> Subject {
    Subject::named(&format!("{}-ca", names.cluster()))
}

/// Reads the authority from its Secret.
pub fn load_authority(secret: &Secret) -> Result<Identity, PkiError> {
    Identity::from_pem(entry(secret, api::CA_CERT_FILE), entry(secret, api::CA_KEY_FILE))
}

/// The Secret that holds the authority.
pub fn authority_secret(cluster: &Cluster, authority: &Identity) -> Secret {
    let mut metadata = children::lasting_metadata(cluster, &cluster.names().ca_secret());
    // A new authority is all that a rotation could bring.
    let asked = Some(cluster.rotation_id()).filter(|id| !id.is_empty());
    let annotations = metadata.annotations.get_or_insert_default();
    annotations.extend(asked.map(|id| (ROTATION.to_owned(), id.to_owned())));
    let entries = vec![
        (api::CA_CERT_FILE, authority.certificate().pem()),
        (api::CA_KEY_FILE, authority.key_pem()),
    ];
    secret(metadata, entries)
}

impl Authority {
    pub(crate) fn read(secret: &Secret) -> Result<Self, PkiError> {
        let signer = load_authority(secret)?;
        let mut others = Certificate::all_from_pem(entry(secret, api::CA_CERT_FILE))?;
        others.retain(|other| other != signer.certificate());
        let with_key = |other: &Certificate| Identity::from_pem(other.pem().as_bytes(), entry(secret, NEXT_KEY_FILE));
        Ok(Self {
            next: others.iter().find_map(|other| with_key(other).ok()),
            bridge: Certificate::from_pem(entry(secret, BRIDGE_FILE)).ok(),
            reissued_at: annotation(secret, REISSUED_AT).and_then(|time| time.parse().ok()),
            rotation: annotation(secret, ROTATION).unwrap_or_default().to_owned(),
            signer,
            others,
        })
    }

    /// The merge patch that makes a Secret hold it.
    pub(crate) fn patch(&self) -> Value {
        json!({
            "metadata": {"annotations": {
                ROTATION: Some(&self.rotation).filter(|id| !id.is_empty()),
                REISSUED_AT: self.reissued_at,
            }},
            "data": {
                api::CA_CERT_FILE: encoded(self.bundle()),
                api::CA_KEY_FILE: encoded(self.signer.key_pem()),
                NEXT_KEY_FILE: self.next.as_ref().map(|next| encoded(next.key_pem())),
                BRIDGE_FILE: self.bridge.as_ref().map(|bridge| encoded(bridge.pem())),
            },
        })
    }

    pub(crate) fn certificate(&self) -> &Certificate {
        self.signer.certificate()
    }

    /// The signer comes first, since some clients read no further.
    pub(super) fn trusted(&self) -> impl Iterator<Item = &Certificate> {
        [self.certificate()].into_iter().chain(&self.others)
    }

    pub(super) fn bundle(&self) -> String {
        self.trusted().map(Certificate::pem).collect()
    }

    /// What follows the server certificate in its chain, for clients that have not heard of the signer.
    pub(super) fn chain(&self) -> Option<&Certificate> {
        self.bridge.as_ref().filter(|_| self.reissued_at.is_some())
    }

    /// For [`api::TRUST_ANNOTATION`].
    pub(crate) fn trust(&self) -> String {
        let fingerprints: BTreeSet<String> = self.trusted().map(fingerprint).collect();
        Vec::from_iter(fingerprints).join(",")
    }

    /// Whether the member in `pod` trusts the signer. `None` if the Pod does not tell.
    pub(crate) fn is_trusted_by(&self, pod: &Pod) -> Option<bool> {
        trusts(pod, self.certificate())
    }
}

impl From<Identity> for Authority {
    fn from(signer: Identity) -> Self {
        Self {
            signer,
            others: Vec::new(),
            next: None,
            bridge: None,
            reissued_at: None,
            rotation: String::new(),
        }
    }
}

impl Issued {
    /// Whether `pod` trusts other authorities than a new one would. etcd reads them only when it starts.
    pub(crate) fn is_news_to(&self, pod: &Pod) -> bool {
        annotation(pod, api::TRUST_ANNOTATION).map_or(self.trust.contains(','), |trust| trust != self.trust)
    }
}

pub(crate) fn trusts(pod: &Pod, authority: &Certificate) -> Option<bool> {
    let listed = annotation(pod, api::TRUST_ANNOTATION).unwrap_or_default();
    if listed.split(',').any(|it| it == fingerprint(authority)) {
        return Some(true);
    }
    let shown = Certificate::from_pem(annotation(pod, api::SERVER_CERT_ANNOTATION)?.as_bytes()).ok()?;
    Some(shown.is_issued_by(authority))
}

/// The start of its SHA-256.
fn fingerprint(certificate: &Certificate) -> String {
    hex(&digest(&SHA256, certificate.der()).as_ref()[..8])
}
