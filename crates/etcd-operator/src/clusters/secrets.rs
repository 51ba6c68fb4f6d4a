//! What the Secrets hold.

use std::{fmt::Display, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube_utils::{Failure, meta};

use crate::{
    Cluster,
    certificates::{Authority, Certificate, Identity, Issued, Leaf, Stage},
    etcd::Credentials,
    metrics::Expiry,
};

/// On the server Secret. Pods that have not been nudged since may still have the old files.
pub(super) const RENEWED_AT: &str = "etcdcluster.f110.dev/renewedAt";
pub(super) const CLOCK_SKEW: Duration = Duration::from_mins(5);

pub(super) struct Secrets {
    pub(super) authority: Option<Arc<Secret>>,
    pub(super) server: Option<Arc<Secret>>,
    pub(super) client: Option<Arc<Secret>>,
    /// It is looked for only under etcd's own authentication.
    pub(super) root: Option<Arc<Secret>>,
}

/// What can be used of them.
#[derive(Default)]
pub(super) struct Certificates {
    /// Without it no Pod is created.
    pub(super) server: Option<Issued>,
    pub(super) rotation: Option<Stage>,
    pub(super) renewed_at: Option<Timestamp>,
    pub(super) credentials: Option<Credentials>,
    pub(super) expiries: Vec<Expiry>,
}

impl Secrets {
    pub(super) fn under(
        &self,
        authority: &Authority,
        cluster: &Cluster,
        now: Timestamp,
    ) -> Result<Certificates, Failure> {
        let names = cluster.names();
        let ca = authority.certificate();
        let server = self.server.as_ref().and_then(|secret| Leaf::Server.load(secret).ok());
        let client = self.client.as_ref().and_then(|secret| Leaf::Client.load(secret).ok());
        let expiry = |certificate, identity: Option<&Identity>| {
            let at = identity?.certificate().not_after();
            Some(Expiry { certificate, at })
        };
        let expiries = [
            expiry("ca", Some(&authority.signer)),
            expiry("server", server.as_ref()),
            expiry("client", client.as_ref()),
        ];
        // The operator's own is never stored. It works whatever has become of the clients', and under authentication.
        let own = Leaf::Root.issue(names, &authority.signer, now.checked_sub(CLOCK_SKEW).unwrap_or(now));
        let own = Leaf::Root.secret_under(cluster, &own.map_err(failure)?, authority);
        let credentials = Credentials::from_secret(names, &own).map_err(failure)?;
        let issued = |server: &Certificate| Issued {
            certificate: server.pem(),
            trust: authority.trust(),
        };
        let server = server.as_ref().map(Identity::certificate);
        let renewed_at = self
            .server
            .as_deref()
            .and_then(|secret| meta::annotation(secret, RENEWED_AT));
        Ok(Certificates {
            server: server
                .filter(|server| Leaf::can_serve(server, names, ca, now))
                .map(issued),
            rotation: authority.stage(cluster),
            renewed_at: renewed_at.and_then(|time| time.parse().ok()),
            credentials: Some(credentials),
            expiries: expiries.into_iter().flatten().collect(),
        })
    }

    /// The old client certificate still serves to watch and to back up.
    pub(super) fn without_authority(&self, cluster: &Cluster) -> Certificates {
        let client = self.root.as_ref().or(self.client.as_ref());
        Certificates {
            credentials: client.and_then(|secret| Credentials::from_secret(cluster.names(), secret).ok()),
            ..Certificates::default()
        }
    }
}

pub(super) fn failure(error: impl Display) -> Failure {
    Failure::transient(error.to_string()).because("CertificateFailure")
}
