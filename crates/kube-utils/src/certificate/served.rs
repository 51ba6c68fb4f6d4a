//! The certificate that handshakes get.

use std::sync::Arc;

use crate::tls::certified_key;
use k8s_openapi::api::core::v1::Secret;
use parking_lot::RwLock;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use super::decide::{CERTIFICATE, KEY, entry};

/// The last usable pair that it was given. Until there is one, handshakes fail.
#[derive(Debug, Default)]
pub struct Served(RwLock<Option<Arc<CertifiedKey>>>);

impl Served {
    /// Serves this chain and key, in PEM, unless they are unusable.
    pub fn offer(&self, chain: &[u8], key: &[u8]) {
        let read = || {
            let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().ok()?;
            certified_key(chain, PrivateKeyDer::from_pem_slice(key).ok()?).ok()
        };
        if let Some(pair) = read() {
            *self.0.write() = Some(pair);
        }
    }

    pub(super) fn load(&self, secret: &Secret) {
        if let Some(entries) = &secret.data {
            self.offer(entry(entries, CERTIFICATE), entry(entries, KEY));
        }
    }

    pub(super) fn is_some(&self) -> bool {
        self.0.read().is_some()
    }
}

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}
