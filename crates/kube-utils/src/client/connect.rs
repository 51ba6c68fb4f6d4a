use std::path::Path;

use http::{HeaderValue, header::USER_AGENT};
use kube::{
    Config,
    client::ConfigExt,
    config::{KubeConfigOptions, Kubeconfig},
};
use secrecy::ExposeSecret;
use tower::{BoxError, ServiceBuilder};

use super::{connect_error::ConnectError, connections::Connections};

/// Finds the cluster: in `kubeconfig`, else in `KUBECONFIG`, the Pod's service account or
/// `~/.kube/config`, in that order.
pub async fn load_config(kubeconfig: Option<&Path>) -> Result<Config, ConnectError> {
    if uses_service_account(kubeconfig) {
        return Ok(Config::incluster()?);
    }
    let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
    Ok(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?)
}

pub(crate) fn uses_service_account(kubeconfig: Option<&Path>) -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    kubeconfig.is_none() && !is_set("KUBECONFIG") && is_set("KUBERNETES_SERVICE_HOST")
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
    if let Some(token) = &mut config.auth_info.token {
        // A YAML block ends in a line break, and kube panics on what no header can hold.
        *token = token.expose_secret().trim().into();
        HeaderValue::from_str(token.expose_secret())
            .map_err(|_| ConnectError::Credentials("the kubeconfig's token has a control character in it".into()))?;
    }
    config
        .headers
        .extend(HeaderValue::from_str(user_agent).map(|value| (USER_AGENT, value)));
    if config.proxy_url.is_some() {
        // kube does not let its proxy tunnels run over another connector.
        return Ok(kube::Client::try_from(config)?);
    }

    let connections = Connections::new(&config)?;
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service_fn(move |request| connections.send(request));
    Ok(kube::Client::new(service, config.default_namespace))
}
