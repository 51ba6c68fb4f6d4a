use std::{fmt, io, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use rustls::{
    ClientConfig, RootCertStore,
    client::Resumption,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::EtcdError;
use crate::{Names, api, certificates::entry};

/// Sooner than load balancers drop a quiet connection, and not as often as the 5 s that etcd allows for pings.
pub(super) const KEEPALIVE: Duration = Duration::from_secs(15);

/// What a client needs to be let in by one cluster, and to recognise it.
#[derive(Clone)]
pub struct Credentials {
    config: Arc<ClientConfig>,
    server_name: ServerName<'static>,
    pub(super) host: String,
}

impl Credentials {
    /// Reads them from the Secret that `status.clientCertSecretName` names.
    pub fn from_secret(names: &Names, secret: &Secret) -> Result<Self, EtcdError> {
        let unusable = |file: &str| EtcdError::Credentials(format!("cannot read {file} of {}", names.client_secret()));
        let certificates = |file| {
            let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(entry(secret, file)).collect();
            all.ok().filter(|all| !all.is_empty()).ok_or_else(|| unusable(file))
        };
        let key = PrivateKeyDer::from_pem_slice(entry(secret, api::CLIENT_KEY_FILE));
        let key = key.map_err(|_| unusable(api::CLIENT_KEY_FILE))?;
        let chain = certificates(api::CLIENT_CERT_FILE)?;
        let mut roots = RootCertStore::empty();
        for authority in certificates(api::CA_CERT_FILE)? {
            roots.add(authority).map_err(|_| unusable(api::CA_CERT_FILE))?;
        }

        let mut config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_root_certificates(roots).with_client_auth_cert(chain, key))
            .map_err(|error| EtcdError::Credentials(error.to_string()))?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        // They are kept for months, and a resumed session would skip the check of the member's certificate.
        config.resumption = Resumption::disabled();
        let host = names.client_host();
        let server_name = host
            .clone()
            .try_into()
            .map_err(|_| EtcdError::Credentials(format!("{host} is no host name")))?;
        Ok(Self {
            config: Arc::new(config),
            server_name,
            host,
        })
    }

    pub(crate) async fn connect(&self, addr: impl ToSocketAddrs) -> io::Result<TlsStream<TcpStream>> {
        let socket = TcpStream::connect(addr).await?;
        socket.set_nodelay(true)?;
        SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))?;
        TlsConnector::from(Arc::clone(&self.config))
            .connect(self.server_name.clone(), socket)
            .await
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("host", &self.host)
            .finish_non_exhaustive()
    }
}
