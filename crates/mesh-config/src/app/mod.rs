mod probes;

use std::{path::PathBuf, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::{
    GoDuration, ListenAddr, Runtime,
    rbac::RuleSet,
    shell::{App, BindAddress, Fatal, IgnoredFlags, Listener, Settings},
};
use rustls::ServerConfig;
use tracing::level_filters::LevelFilter;

use crate::{
    Injector, InjectorOptions, MeshConfigValidator, Options,
    admission::Dispatcher,
    api, controller,
    identity::{self, WorkloadApi},
    webhook::mutate,
};

/// Runs the `mesh-config` program.
pub fn main() -> std::process::ExitCode {
    kube_utils::shell::main::<MeshConfigApp>()
}

/// Validates the MeshConfigs of an Aether mesh, and writes each namespace's to a ConfigMap.
#[derive(Debug, clap::Args)]
struct MeshConfigApp {
    /// The name of the ConfigMaps
    #[arg(long, value_name = "NAME", default_value = api::CONFIG_MAP_NAME, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    mesh_config_configmap: String,
    /// The namespace of the mesh-wide MeshConfig; otherwise our Pod's
    #[arg(long, value_name = "NAMESPACE")]
    fallback_namespace: Option<String>,
    /// Where to serve /validate, over TLS
    #[arg(long, value_name = "HOST:PORT", default_value = ":9443")]
    webhook_bind_address: ListenAddr,
    /// The folder with tls.crt and tls.key; otherwise k8s-webhook-server/serving-certs in $TMPDIR
    #[arg(long, value_name = "FOLDER")]
    webhook_cert_dir: Option<PathBuf>,
    /// Where to serve /healthz and /readyz; otherwise :8082, unless --admin-addr is given
    #[arg(long, value_name = "HOST:PORT")]
    health_probe_bind_address: Option<BindAddress>,
    /// Where to serve /metrics; otherwise :8080, unless --admin-addr is given
    #[arg(long, value_name = "HOST:PORT")]
    metrics_bind_address: Option<BindAddress>,
    /// Whether to open --metrics-bind-address
    #[arg(long, default_value_t = true)]
    metrics_enabled: bool,
    /// The same as --log-level=trace
    #[arg(long)]
    debug: bool,

    /// Serve with an SVID instead of files, and inject its trust bundle
    #[arg(long, help_heading = SPIRE)]
    spire_enabled: bool,
    /// The Workload API: a path, or a unix:// or tcp:// URI
    #[arg(long, value_name = "SOCKET", default_value = "/run/secrets/workload-spiffe-uds/socket", help_heading = SPIRE)]
    spire_workload_socket: String,
    /// When the wait for a first SVID turns from INFO to WARN
    #[arg(long, value_name = "DURATION", default_value = "2m", help_heading = SPIRE)]
    spire_wait_warn_after: GoDuration,
    /// The validating webhook configuration to inject into
    #[arg(long, value_name = "NAME", help_heading = SPIRE)]
    webhook_config_name: Option<String>,
    /// The mutating webhook configuration to inject into
    #[arg(long, value_name = "NAME", help_heading = SPIRE)]
    mutating_webhook_config_name: Option<String>,
}

const SPIRE: &str = "SPIRE";
/// With the wrong base, every namespace would lose what it inherits.
const NO_BASE: &str = "outside a Pod, the namespace of the mesh-wide MeshConfig is unknown; \
                       pass --fallback-namespace, which is aether-system in the chart";

impl App for MeshConfigApp {
    const NAME: &str = "mesh-config";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RBAC: &[RuleSet] = crate::RBAC;
    const IGNORED_FLAGS: IgnoredFlags = IgnoredFlags {
        switches: &["otel-enabled", "logs-enabled", "trace-export", "identity-gate"],
        with_values: &[
            "otlp-endpoint",
            "trace-sample-rate",
            "mesh-domain",
            "identity-gate-image",
            "identity-gate-image-pull-policy",
            "identity-gate-workload-socket",
            "identity-gate-timeout",
            "identity-gate-cpu-request",
            "identity-gate-memory-request",
            "identity-gate-cpu-limit",
            "identity-gate-memory-limit",
        ],
    };

    fn crds() -> Vec<CustomResourceDefinition> {
        api::crds()
    }

    fn log_level(&self) -> Option<LevelFilter> {
        self.debug.then_some(LevelFilter::TRACE)
    }

    fn configure(&self, settings: &mut Settings) {
        "aether-controller.config.aether.io".clone_into(&mut settings.election.name);
    }

    async fn install(self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        let fallback = self
            .fallback_namespace
            .as_ref()
            .filter(|namespace| !namespace.is_empty());
        let fallback = fallback
            .or(settings.is_in_pod.then_some(&settings.namespace))
            .ok_or(NO_BASE)?;
        let mut options = Options::new(fallback);
        options.config_map.clone_from(&self.mesh_config_configmap);
        controller::install(runtime, options)?;

        let dispatcher = Dispatcher::default().with(api::KIND, MeshConfigValidator);
        let routes = dispatcher.routes(api::VALIDATE_PATH, runtime.registry())?;
        let webhook = Listener::at(self.webhook_bind_address.clone(), routes.merge(mutate::route()));
        let webhook = if self.spire_enabled {
            let config = self.tls_from_spire(runtime)?;
            webhook.tls(|| Ok(config))
        } else {
            let default = || std::env::temp_dir().join("k8s-webhook-server/serving-certs");
            let folder = self.webhook_cert_dir.unwrap_or_else(default);
            webhook.tls_from_files(folder.join("tls.crt"), folder.join("tls.key"))
        };
        let probes = probes::routes(runtime.readiness());
        let probes = Listener::unless_admin(settings, self.health_probe_bind_address, 8082, probes);
        let metrics = Listener::unless_admin(settings, self.metrics_bind_address, 8080, runtime.metrics_routes());
        let metrics = self.metrics_enabled.then_some(metrics);
        Listener::open(runtime, [webhook, probes].into_iter().chain(metrics)).await
    }
}

impl MeshConfigApp {
    fn tls_from_spire(&self, runtime: &mut Runtime) -> Result<ServerConfig, Fatal> {
        let warn_after = self.spire_wait_warn_after.positive().unwrap_or_default();
        let source = WorkloadApi::new(&self.spire_workload_socket, warn_after, runtime.registry())?;
        runtime.spawn(Arc::clone(&source).run());
        let checked = Arc::clone(&source);
        if !runtime.is_dry_run() {
            runtime.require("spire-svid", move || checked.check().map_err(|error| error.to_string()));
        }
        let options = InjectorOptions {
            validating: self.webhook_config_name.clone().unwrap_or_default(),
            mutating: self.mutating_webhook_config_name.clone().unwrap_or_default(),
            ..InjectorOptions::default()
        };
        Injector::new(source.clone(), options).install(runtime)?;
        Ok(identity::server_config(source)?)
    }
}
