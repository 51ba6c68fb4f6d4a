//! An HTTPS port whose routes see the client's certificates, and judge them by themselves.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::Router;
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use kube_utils::{CancellationToken, ListenAddr, Runtime, RuntimeError, shell::Fatal};
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{WebPkiSupportedAlgorithms, aws_lc_rs::default_provider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, UnixTime},
    server::{
        ResolvesServerCert,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

/// For the handshake, for the first request after it, and for the last one to end.
const PATIENCE: Duration = Duration::from_secs(5);
/// Go's clients give up an idle connection after 90 s, and should be the ones to close it.
const IDLE_LIMIT: Duration = Duration::from_secs(100);
/// So that a client that never reads cannot stay for ever.
const AGE_LIMIT: Duration = Duration::from_mins(10);
/// Others wait in the backlog.
const CONNECTION_LIMIT: usize = 1_024;
const BUFFER_LIMIT: usize = 16 * 1_024;

/// An extension of each request: the client's chain, if it has shown one. It has proved that it holds the first
/// one's key, and nothing else has been checked.
#[derive(Clone)]
pub(crate) struct PeerChain(pub(crate) Arc<[CertificateDer<'static>]>);

/// Opens `port` on every address now, and serves `router` there over HTTP/1.1 while `runtime` runs.
pub(crate) async fn listen(
    runtime: &mut Runtime,
    port: u16,
    router: Router,
    certificate: Arc<dyn ResolvesServerCert>,
) -> Result<(), Fatal> {
    if runtime.is_dry_run() {
        return Ok(());
    }
    let provider = Arc::new(default_provider());
    let verifier = AnyChain(provider.signature_verification_algorithms);
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(Arc::new(verifier))
        .with_cert_resolver(certificate);
    // The first takes both families, and a kernel without IPv6 refuses it.
    let everywhere: [SocketAddr; 2] = [
        (Ipv6Addr::UNSPECIFIED, port).into(),
        (Ipv4Addr::UNSPECIFIED, port).into(),
    ];
    let listener = TcpListener::bind(&everywhere[..]).await;
    let listener = listener.map_err(|error| RuntimeError::Listen(ListenAddr::any(port), error))?;
    tracing::info!(addr = %ListenAddr::any(port), "listening");
    runtime.spawn(serve(listener, Arc::new(config).into(), router));
    Ok(())
}

async fn serve(listener: TcpListener, tls: TlsAcceptor, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < CONNECTION_LIMIT => match accepted {
                Ok((stream, _)) => _ = connections.spawn(converse(stream, tls.clone(), router.clone())),
                // Most likely out of file descriptors; they come back as connections end.
                Err(_) => sleep(Duration::from_millis(100)).await,
            },
        }
    }
}

async fn converse(stream: TcpStream, tls: TlsAcceptor, router: Router) {
    let _ = stream.set_nodelay(true);
    let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await else {
        return;
    };
    let chain = PeerChain(stream.get_ref().1.peer_certificates().unwrap_or_default().into());
    let router = TowerToHyperService::new(router);
    let asked = CancellationToken::new();
    let service = service_fn(|mut request: Request<Incoming>| {
        asked.cancel();
        request.extensions_mut().insert(chain.clone());
        router.call(request)
    });
    let mut connection = std::pin::pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_LIMIT)
            .max_buf_size(BUFFER_LIMIT)
            .serve_connection(TokioIo::new(stream), service)
    );
    let opening = timeout(PATIENCE, asked.run_until_cancelled(connection.as_mut())).await;
    if matches!(opening, Ok(None)) && timeout(AGE_LIMIT, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(PATIENCE, connection).await;
    }
}

/// Takes a client with no certificate, or with any whose key it holds.
#[derive(Debug)]
struct AnyChain(WebPkiSupportedAlgorithms);

impl ClientCertVerifier for AnyChain {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
