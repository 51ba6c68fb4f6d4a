use std::{env, fs, net::IpAddr, path::Path};

use http::{HeaderValue, Uri, header::USER_AGENT};
use kube::{
    Config,
    client::ConfigExt,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use secrecy::{ExposeSecret, SecretString};
use tower::{BoxError, ServiceBuilder};

use super::{connect_error::ConnectError, connections::Connections, renewal::renewing};

/// Finds the cluster: in `kubeconfig`, else in `KUBECONFIG`, the Pod's service account or
/// `~/.kube/config`, in that order.
pub async fn load_config(kubeconfig: Option<&Path>) -> Result<Config, ConnectError> {
    load_context(kubeconfig, None).await
}

/// The same for a context other than the current one.
pub async fn load_context(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Config, ConnectError> {
    let context = context.filter(|name| !name.is_empty()).map(str::to_owned);
    if context.is_none() && uses_service_account(kubeconfig) {
        return Ok(Config::incluster()?);
    }
    let file = kubeconfig.map_or_else(read_default, Kubeconfig::read_from)?;
    let has_own_proxy = |url: &Uri| {
        let clusters = file.clusters.iter().filter_map(|named| named.cluster.as_ref());
        clusters
            .filter_map(|it| it.proxy_url.as_ref()?.parse().ok())
            .any(|own: Uri| own == *url)
    };
    let options = KubeConfigOptions {
        context,
        ..KubeConfigOptions::default()
    };
    let mut config = Config::from_custom_kubeconfig(file.clone(), &options).await?;
    // Go reaches loopback directly whatever the environment says, and takes a proxy without a scheme for HTTP.
    let proxy = config
        .proxy_url
        .take()
        .filter(|url| has_own_proxy(url) || !is_loopback(&config.cluster_url));
    config.proxy_url = proxy.map(|url| match url.scheme() {
        Some(_) => url,
        None => format!("http://{url}").parse().unwrap_or(url),
    });
    Ok(config)
}

/// kubectl passes over the files in `KUBECONFIG` that do not exist.
fn read_default() -> Result<Kubeconfig, KubeconfigError> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let files = env::split_paths(&listed).filter(|path| path.exists()).map(|path| {
        let mut file = Kubeconfig::read_from(path)?;
        // kubectl writes an empty one, which must not win over a later file's.
        file.current_context.take_if(|name| name.is_empty());
        Ok(file)
    });
    files
        .reduce(|merged, next| merged?.merge(next?))
        .unwrap_or_else(Kubeconfig::read)
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub(crate) fn uses_service_account(kubeconfig: Option<&Path>) -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    kubeconfig.is_none() && !is_set("KUBECONFIG") && is_set("KUBERNETES_SERVICE_HOST")
}

/// Builds a client that sends `user_agent`, sets `TCP_NODELAY` and keepalive, and retries nothing.
///
/// kube's default client repeats any request that is answered with 503 or 504, so a create with a
/// generated name can leave several objects behind.
///
/// A client certificate that comes from a file or a plugin is read again when the server refuses it.
///
/// If the process has no default rustls provider yet, this installs aws-lc-rs, as kube itself does.
pub fn connect(mut config: Config, user_agent: &str) -> Result<kube::Client, ConnectError> {
    // An error here only says that the caller has chosen a provider already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    config.default_retry = false;
    config
        .headers
        .extend(HeaderValue::from_str(user_agent).map(|value| (USER_AGENT, value)));
    let user = &config.auth_info;
    if user.client_certificate.is_some() || user.exec.is_some() || token_with_line_break(&config).is_some() {
        renewing(config, build)
    } else {
        build(config)
    }
}

/// kube reads a token file again by itself, but cannot send one that an editor has saved.
fn token_with_line_break(config: &Config) -> Option<SecretString> {
    let text = fs::read_to_string(config.auth_info.token_file.as_ref()?).ok()?;
    text.ends_with('\n').then(|| text.into())
}

fn build(mut config: Config) -> Result<kube::Client, ConnectError> {
    if let Some(token) = config.auth_info.token.take().or_else(|| token_with_line_break(&config)) {
        // A YAML block ends in a line break too, and kube panics on what no header can hold.
        let token = token.expose_secret().trim();
        HeaderValue::from_str(token)
            .map_err(|_| ConnectError::Credentials("the kubeconfig's token has a control character in it".into()))?;
        config.auth_info.token = Some(token.into());
    }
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
