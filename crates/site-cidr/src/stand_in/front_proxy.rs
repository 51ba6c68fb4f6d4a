//! Whether a client is the API server's aggregation layer.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::{Client, Key, pki::Certificate};
use rustls::{
    RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use tokio::{sync::Mutex, time::Instant};

/// How long a reading of the API server's settings is used, however many clients ask.
const FRESHNESS: Duration = Duration::from_secs(5);

pub(super) struct FrontProxy {
    client: Client,
    reading: Mutex<Reading>,
}

#[derive(Default)]
struct Reading {
    at: Option<Instant>,
    trust: Option<Trust>,
}

struct Trust {
    verifier: Arc<dyn ClientCertVerifier>,
    /// If there are none, any common name will do.
    names: Vec<String>,
}

impl FrontProxy {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            reading: Mutex::default(),
        }
    }

    /// Whether this is its chain. While the settings cannot be read, the last ones count.
    pub(super) async fn owns(&self, chain: &[CertificateDer<'_>]) -> bool {
        let Some((leaf, intermediates)) = chain.split_first() else {
            return false;
        };
        let mut reading = self.reading.lock().await;
        if reading.at.is_none_or(|at| at.elapsed() > FRESHNESS) {
            reading.at = Some(Instant::now());
            let key = Key::new("kube-system", "extension-apiserver-authentication");
            match self.client.get::<ConfigMap>(&key).await {
                Ok(settings) => reading.trust = settings.and_then(|it| Trust::of(&it.data?)),
                Err(error) => tracing::warn!(error = error.with_remedy(), "cannot read ConfigMap {key}"),
            }
        }
        let name = Certificate::from_der(leaf).ok().and_then(|leaf| leaf.common_name());
        reading.trust.as_ref().is_some_and(|trust| {
            let verified = trust.verifier.verify_client_cert(leaf, intermediates, UnixTime::now());
            verified.is_ok() && (trust.names.is_empty() || name.is_some_and(|name| trust.names.contains(&name)))
        })
    }
}

impl Trust {
    fn of(settings: &BTreeMap<String, String>) -> Option<Self> {
        let authorities = settings.get("requestheader-client-ca-file")?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authorities.as_bytes()).flatten());
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), default_provider().into());
        let names = settings.get("requestheader-allowed-names");
        let names = names.map_or(Ok(None), |list| serde_json::from_str(list));
        Some(Self {
            verifier: verifier.build().ok()?,
            names: names.ok()?.unwrap_or_default(),
        })
    }
}
