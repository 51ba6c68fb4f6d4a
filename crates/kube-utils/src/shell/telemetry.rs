//! The flags for traces, and for metrics over TLS.

use std::{path::PathBuf, sync::Arc};

use clap::Args;
use rustls::server::ResolvesServerCert;

use super::{
    app::App,
    settings::{Fatal, Settings},
};
use crate::{
    Clock, Key, ListenAddr, Runtime, certificate,
    tls::{self, FileCertificates},
};

#[derive(Debug, Args)]
pub(super) struct TelemetryFlags {
    /// Where to serve /metrics over TLS, to those whom the API server allows. Plain ports then serve it to loopback only
    #[arg(long, value_name = "HOST:PORT")]
    secure_metrics_addr: Option<ListenAddr>,
    /// The folder with its tls.crt and tls.key; otherwise a certificate is made, and kept in the Secret SERVICE-tls
    #[arg(long, value_name = "FOLDER", requires = "secure_metrics_addr")]
    secure_metrics_cert_dir: Option<PathBuf>,
    /// The Service that the certificate is made for; otherwise NAME-metrics
    #[arg(long, value_name = "SERVICE", requires = "secure_metrics_addr")]
    secure_metrics_service: Option<String>,
    /// Export spans by OTLP over gRPC, as the `OTEL_EXPORTER_OTLP_*` variables say
    #[arg(long)]
    enable_tracing: bool,
}

impl TelemetryFlags {
    /// To be called before the controller is added.
    pub(super) async fn install<A: App>(&self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        if let Some(addr) = &self.secure_metrics_addr {
            let config = tls::server_config(self.certificate(A::NAME, runtime, settings)?)?;
            let routes = runtime.guarded_metrics_routes();
            runtime.listen_tls(addr, routes, config).await?;
        }
        if self.enable_tracing {
            #[cfg(feature = "otlp")]
            runtime.trace(Arc::new(crate::trace::Otlp::from_env(A::TRACED_AS)?));
            #[cfg(not(feature = "otlp"))]
            return Err("--enable-tracing needs a build with the feature otlp".into());
        }
        Ok(())
    }

    fn certificate(
        &self,
        program: &str,
        runtime: &mut Runtime,
        settings: &Settings,
    ) -> Result<Arc<dyn ResolvesServerCert>, Fatal> {
        if let Some(folder) = &self.secure_metrics_cert_dir {
            return Ok(FileCertificates::load(folder.join("tls.crt"), folder.join("tls.key"))?);
        }
        let service = self
            .secure_metrics_service
            .clone()
            .unwrap_or_else(|| format!("{program}-metrics"));
        let options = certificate::Options {
            name: "metrics-certificate",
            service: Key::new(&settings.election.namespace, &service),
            is_foreign: false,
            secret: format!("{service}-tls"),
            config_map: None,
            registrations: Vec::new(),
            clock: Clock::default(),
        };
        Ok(certificate::install(runtime, program, options))
    }
}
