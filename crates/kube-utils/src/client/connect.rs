use std::{path::Path, time::Duration};

use http::{HeaderValue, Request, header::USER_AGENT};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Builder, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt},
    config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use tower::{BoxError, ServiceBuilder, service_fn};

/// With three probes, a peer that vanished without a word is noticed in a minute.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 3;

/// Marks a request that may share an HTTP/2 connection, which saves CPU. An API server allows 100
/// at once on one and the rest wait, so it is for neither a watch nor the Lease.
#[derive(Clone, Copy)]
pub(super) struct Multiplexed;

/// Why there is no client.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// No usable kubeconfig was found.
    #[error("{0}; pass --kubeconfig, set KUBECONFIG, or run in a Pod")]
    Kubeconfig(#[from] KubeconfigError),
    /// The process runs in a Pod that has no usable service account.
    #[error("{0}; mount the service account's token, or pass --kubeconfig")]
    InCluster(#[from] InClusterError),
    /// The configuration's certificates or credentials are unusable.
    #[error("cannot set up the connection to the cluster: {0}")]
    Client(#[source] Box<kube::Error>),
}

impl From<kube::Error> for ConnectError {
    fn from(error: kube::Error) -> Self {
        Self::Client(Box::new(error))
    }
}

/// Finds the cluster: in `kubeconfig`, else in `KUBECONFIG`, the Pod's service account or
/// `~/.kube/config`, in that order.
pub async fn load_config(kubeconfig: Option<&Path>) -> Result<Config, ConnectError> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let file = match kubeconfig {
        Some(path) => Kubeconfig::read_from(path)?,
        None if !is_set("KUBECONFIG") && is_set("KUBERNETES_SERVICE_HOST") => return Ok(Config::incluster()?),
        None => Kubeconfig::read()?,
    };
    Ok(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?)
}

/// Builds a client that sends `user_agent`, sets `TCP_NODELAY` and keepalive, and retries nothing.
///
/// kube's default client repeats any request that is answered with 503 or 504, so a create with a
/// generated name can leave several objects behind.
///
/// If the process has no default rustls provider yet, this installs aws-lc-rs, as kube itself does.
pub fn connect(mut config: Config, user_agent: &str) -> Result<kube::Client, ConnectError> {
    // An error here only says that the caller has chosen a provider already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    config.default_retry = false;
    config.headers.extend(HeaderValue::from_str(user_agent).map(|value| (USER_AGENT, value)));
    if config.proxy_url.is_some() {
        // kube does not let its proxy tunnels run over another connector.
        return Ok(kube::Client::try_from(config)?);
    }

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE));
    tcp.set_keepalive_retries(Some(KEEPALIVE_PROBES));
    let mut builder = Builder::new(TokioExecutor::new());
    builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
    // A shared connection outlives the calls that time out on it, so a dead one has to be found.
    builder.http2_keep_alive_interval(KEEPALIVE).http2_keep_alive_timeout(KEEPALIVE);
    let separate = builder.build(config.rustls_https_connector_with_connector(tcp.clone())?);
    let shared = builder.build(offering_http2(&config, tcp)?);
    let http = service_fn(move |request: Request<Body>| {
        if request.extensions().get::<Multiplexed>().is_some() { &shared } else { &separate }.request(request)
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}

/// kube's own connector offers only HTTP/1.1.
fn offering_http2(config: &Config, tcp: HttpConnector) -> Result<HttpsConnector<HttpConnector>, ConnectError> {
    let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    // kube has refused a name that does not parse.
    if let Some(name) = config.tls_server_name.clone().and_then(|name| name.try_into().ok()) {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(tls.enable_all_versions().wrap_connector(tcp))
}

#[cfg(test)]
mod tests {
    use http::Version;
    use testkit::Cluster;

    use super::*;

    #[tokio::test]
    async fn only_marked_requests_use_http2_and_they_get_over_a_restart() {
        let mut cluster = Cluster::private().await;
        let config = load_config(Some(&cluster.control_plane().kubeconfig())).await.unwrap();
        let version = async |client: &kube::Client, is_marked: bool| {
            let request = Request::get("/version");
            let request = if is_marked { request.extension(Multiplexed) } else { request };
            Some(client.send(request.body(Body::empty()).unwrap()).await.ok()?.version())
        };
        let client = connect(config.clone(), "ours/1").unwrap();
        assert_eq!(version(&client, true).await, Some(Version::HTTP_2));
        assert_eq!(version(&client, false).await, Some(Version::HTTP_11));
        cluster.restart_api_server().await;
        assert_eq!(version(&client, true).await, Some(Version::HTTP_2));

        let mut misnamed = config;
        misnamed.tls_server_name = Some("elsewhere.test".to_owned());
        assert_eq!(version(&connect(misnamed, "ours/1").unwrap(), true).await, None);
    }
}
