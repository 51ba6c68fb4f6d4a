//! The listeners for probes and metrics that stand in for the admin server.

use std::{path::PathBuf, sync::Arc};

use kube_utils::{
    Runtime,
    shell::{BindAddress, Fatal, Listener, Settings},
    tls::FileCertificates,
};
use rustls::{ServerConfig, SupportedCipherSuite, crypto::aws_lc_rs::default_provider, version};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Listeners")]
pub(super) struct ListenerFlags {
    /// Where to serve /metrics; 0 is nowhere. Otherwise :8080, unless --admin-addr is given
    #[arg(long, value_name = "HOST:PORT")]
    metrics_bind_address: Option<BindAddress>,
    /// Where to serve /healthz and /readyz; 0 is nowhere. Otherwise :8081, unless --admin-addr is given
    #[arg(long, value_name = "HOST:PORT")]
    health_probe_bind_address: Option<BindAddress>,
    /// Serve --metrics-bind-address over HTTPS, to anyone; needs --metrics-cert-dir
    #[arg(long)]
    metrics_secure_serving: bool,
    /// The folder with tls.crt and tls.key, which are reloaded when they change
    #[arg(long, value_name = "FOLDER")]
    metrics_cert_dir: Option<PathBuf>,
    /// The oldest TLS to accept
    #[arg(long, value_name = "VERSION", default_value = "VersionTLS12", value_parser = ["VersionTLS12", "VersionTLS13"])]
    tls_min_version: String,
    /// The cipher suites to accept under TLS 1.2, by their IANA names; otherwise all
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    tls_cipher_suites: Vec<String>,
}

impl ListenerFlags {
    pub(super) async fn open(self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        let mut metrics = Listener::unless_admin(
            settings,
            self.metrics_bind_address.clone(),
            8080,
            runtime.metrics_routes(),
        );
        let probes = Listener::unless_admin(
            settings,
            self.health_probe_bind_address.clone(),
            8081,
            runtime.probe_routes(),
        );
        if self.metrics_secure_serving {
            metrics = metrics.tls(move || self.tls());
        }
        Listener::open(runtime, [metrics, probes]).await
    }

    fn tls(&self) -> Result<ServerConfig, Fatal> {
        let folder = self
            .metrics_cert_dir
            .as_ref()
            .ok_or("--metrics-secure-serving needs --metrics-cert-dir")?;
        let mut provider = default_provider();
        let name = |suite: &SupportedCipherSuite| format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
        let wanted: Vec<&str> = self
            .tls_cipher_suites
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
            .collect();
        if let Some(unknown) = wanted
            .iter()
            .find(|wanted| provider.cipher_suites.iter().all(|suite| name(suite) != **wanted))
        {
            return Err(format!("--tls-cipher-suites: {unknown} is not supported").into());
        }
        provider
            .cipher_suites
            .retain(|suite| wanted.is_empty() || suite.tls13().is_some() || wanted.contains(&name(suite).as_str()));
        let versions = if self.tls_min_version == "VersionTLS13" {
            &[&version::TLS13][..]
        } else {
            rustls::ALL_VERSIONS
        };
        let certificates = FileCertificates::load(folder.join("tls.crt"), folder.join("tls.key"))?;
        let builder = ServerConfig::builder_with_provider(Arc::new(provider)).with_protocol_versions(versions)?;
        Ok(builder.with_no_client_auth().with_cert_resolver(certificates))
    }
}
