//! Serving TLS with a certificate that can change.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::Router;
use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier, danger::ClientCertVerifier},
    sign::CertifiedKey,
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::peer_chain::AnyChain;
pub use crate::peer_chain::PeerChain;

/// How old a reading of the certificate files may be when a handshake needs them.
const FRESHNESS: Duration = Duration::from_secs(1);

/// Why there is no certificate to serve.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TlsError {
    /// The file is missing, or holds no PEM section of the right kind. Its text is not quoted.
    #[error("cannot read {}: {}", .0.display(), .1)]
    File(PathBuf, String),
    /// The key is of an unknown kind, or is not the certificate's.
    #[error("unusable certificate or key: {0}")]
    Unusable(#[from] rustls::Error),
}

/// A configuration for TLS 1.2 and 1.3, HTTP/2 and HTTP/1.1, that asks for no client certificate.
/// Each handshake takes its certificate from `resolver`, and fails if there is none.
pub fn server_config(resolver: Arc<dyn ResolvesServerCert>) -> Result<ServerConfig, TlsError> {
    configure(resolver, WebPkiClientVerifier::no_client_auth())
}

/// Like [`server_config`], but it asks for a client certificate, and takes any or none. A route gets it as a
/// [`PeerChain`], and has to verify it.
pub fn peer_config(resolver: Arc<dyn ResolvesServerCert>) -> Result<ServerConfig, TlsError> {
    configure(
        resolver,
        Arc::new(AnyChain(default_provider().signature_verification_algorithms)),
    )
}

fn configure(
    resolver: Arc<dyn ResolvesServerCert>,
    clients: Arc<dyn ClientCertVerifier>,
) -> Result<ServerConfig, TlsError> {
    let builder = ServerConfig::builder_with_provider(Arc::new(default_provider()));
    let mut config = builder
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(resolver);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

/// A chain, leaf first, with its key. It checks that they belong together.
pub fn certified_key(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<Arc<CertifiedKey>, TlsError> {
    Ok(Arc::new(CertifiedKey::from_der(chain, key, &default_provider())?))
}

/// Serves `router` until `stop`, then lets the requests in flight finish. With a runtime, use
/// [`Runtime::listen_tls`](crate::Runtime::listen_tls).
pub async fn serve(listener: TcpListener, router: Router, config: ServerConfig, stop: CancellationToken) {
    crate::server::serve(listener, router, Some(Arc::new(config).into()), stop).await;
}

/// A certificate and its key from PEM files, which are read again as handshakes need them.
///
/// While the files are unusable, as they are halfway through a replacement, the last good pair stays.
#[derive(Debug)]
pub struct FileCertificates {
    chain: PathBuf,
    key: PathBuf,
    state: Mutex<Reading>,
}

#[derive(Debug)]
struct Reading {
    pair: Arc<CertifiedKey>,
    at: Instant,
    failed: bool,
}

impl FileCertificates {
    /// Reads both files, which must be usable now.
    pub fn load(chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Result<Arc<Self>, TlsError> {
        let chain = chain.into();
        let key = key.into();
        let state = Mutex::new(Reading {
            pair: read(&chain, &key)?,
            at: Instant::now(),
            failed: false,
        });
        Ok(Arc::new(Self { chain, key, state }))
    }

    fn current(&self, now: Instant) -> Arc<CertifiedKey> {
        let mut state = self.state.lock();
        if now.duration_since(state.at) >= FRESHNESS {
            let reading = read(&self.chain, &self.key);
            if let (Err(error), false) = (&reading, state.failed) {
                tracing::error!(
                    error = error.to_string(),
                    "cannot reload the certificate; serving the previous one"
                );
            }
            *state = Reading {
                failed: reading.is_err(),
                pair: reading.unwrap_or_else(|_| Arc::clone(&state.pair)),
                at: now,
            };
        }
        Arc::clone(&state.pair)
    }
}

impl ResolvesServerCert for FileCertificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current(Instant::now()))
    }
}

fn read(chain: &Path, key: &Path) -> Result<Arc<CertifiedKey>, TlsError> {
    let fault = |path: &Path, why: &str| TlsError::File(path.to_owned(), why.to_owned());
    let text = |path: &Path| std::fs::read_to_string(path).map_err(|error| fault(path, &error.to_string()));
    let chain_text = text(chain)?;
    let key_text = text(key)?;
    let [chain_pem, key_pem] = [&chain_text, &key_text].map(|text| text.trim_start_matches('\u{feff}').as_bytes());
    let certificates = CertificateDer::pem_slice_iter(chain_pem)
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|all| !all.is_empty());
    certified_key(
        certificates.ok_or_else(|| fault(chain, "want PEM certificates"))?,
        PrivateKeyDer::from_pem_slice(key_pem).map_err(|_| fault(key, "want an unencrypted PEM private key"))?,
    )
}

#[cfg(test)]
mod tests {
    use testkit::Scratch;

    use super::*;

    #[test]
    fn a_new_pair_is_served_once_both_halves_are_there() {
        let scratch = Scratch::new();
        let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["a".into()]).unwrap());
        let windows = |pem: String| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        let files = FileCertificates::load(
            scratch.write("crt", windows(old.cert.pem())),
            scratch.write("key", old.signing_key.serialize_pem()),
        )
        .unwrap();
        let served = |seconds| files.current(Instant::now() + Duration::from_secs(seconds)).cert[0].clone();

        scratch.write("crt", new.cert.pem());
        assert_eq!(served(10), *old.cert.der());
        assert!(matches!(
            FileCertificates::load(scratch.join("crt"), scratch.join("key")),
            Err(TlsError::Unusable(_))
        ));
        scratch.write("key", new.signing_key.serialize_pem());
        assert_eq!(served(20), *new.cert.der());
    }

    #[test]
    fn an_error_names_the_file_and_does_not_quote_it() {
        let scratch = Scratch::new();
        let pair = rcgen::generate_simple_self_signed(["a".into()]).unwrap();
        let error = FileCertificates::load(
            scratch.write("crt", pair.cert.pem()),
            scratch.write("key", "-----BEGIN classified"),
        );
        assert_eq!(
            error.unwrap_err().to_string(),
            format!(
                "cannot read {}: want an unencrypted PEM private key",
                scratch.join("key").display()
            )
        );
    }
}
