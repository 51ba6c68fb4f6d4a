mod certificate;
mod gate;
mod probes;

use std::{path::PathBuf, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::{
    GoDuration, Key, Runtime,
    admission::Dispatcher,
    names::is_dns_label,
    rbac::RuleSet,
    shell::{App, Backend, BindAddress, Fatal, IgnoredFlags, Listener, Settings},
    tls,
};
use rustls::ServerConfig;
use tracing::level_filters::LevelFilter;

use self::gate::GateFlags;
use crate::{
    Injector, InjectorOptions, Options, PodMutator, api, controller,
    identity::{self, WorkloadApi},
    otlp, validators,
};

/// Runs the `mesh-config` program.
pub fn main() -> std::process::ExitCode {
    kube_utils::shell::main::<MeshConfigApp>()
}

/// Writes the MeshConfigs of an Aether mesh to ConfigMaps, adds Pods to the mesh, and validates its resources.
#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
struct MeshConfigApp {
    /// The name of the ConfigMaps
    #[arg(long, value_name = "NAME", default_value = api::CONFIG_MAP_NAME, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    mesh_config_configmap: String,
    /// The namespace of the mesh-wide MeshConfig; otherwise our Pod's
    #[arg(long, value_name = "NAMESPACE")]
    fallback_namespace: Option<String>,
    /// The domain of the mesh's names, which decides the DNS option ndots of Pods
    #[arg(long, value_name = "DOMAIN", default_value = "aether.internal")]
    mesh_domain: String,
    /// Whether to taint a Node whose agent is not ready; never with --watch-namespaces
    #[arg(long, default_value_t = true)]
    node_taint_guard: bool,
    /// How long an agent may be unready before that
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    node_taint_grace: GoDuration,
    /// Where to serve /validate and /mutate, over TLS; 0 is nowhere, and needs no certificate
    #[arg(long, value_name = "HOST:PORT", default_value = ":9443")]
    webhook_bind_address: BindAddress,
    /// The folder with tls.crt and tls.key; otherwise k8s-webhook-server/serving-certs in $TMPDIR
    #[arg(long, value_name = "FOLDER")]
    webhook_cert_dir: Option<PathBuf>,
    /// The Service that leads to the webhook, in our namespace. With it, a certificate is made, kept in the Secret
    /// NAME-serving-cert, and injected
    #[arg(long, value_name = "NAME", value_parser = service_name, conflicts_with = "webhook_cert_dir")]
    webhook_service: Option<String>,
    /// The validating webhook configuration to inject into, with --webhook-service or --spire-enabled
    #[arg(long, value_name = "NAME")]
    webhook_config_name: Option<String>,
    /// The mutating webhook configuration to inject into
    #[arg(long, value_name = "NAME")]
    mutating_webhook_config_name: Option<String>,
    /// Where to serve /healthz and /readyz; otherwise :8082, unless --admin-addr is given
    #[arg(long, value_name = "HOST:PORT")]
    health_probe_bind_address: Option<BindAddress>,
    /// Where to serve /metrics; otherwise :8080, unless --admin-addr is given
    #[arg(long, value_name = "HOST:PORT")]
    metrics_bind_address: Option<BindAddress>,
    /// Whether to open --metrics-bind-address
    #[arg(long, default_value_t = true)]
    metrics_enabled: bool,
    /// A collector to send the metrics to, by OTLP over gRPC without TLS
    #[arg(long, value_name = "HOST:PORT")]
    otlp_endpoint: Option<String>,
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

    #[command(flatten)]
    gate: GateFlags,
}

const SPIRE: &str = "SPIRE";
/// With the wrong base, every namespace would lose what it inherits.
const NO_BASE: &str = "outside a Pod, the namespace of the mesh-wide MeshConfig is unknown; \
                       pass --fallback-namespace, which is aether-system in the chart";

fn service_name(text: &str) -> Result<String, &'static str> {
    is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or("want the name of a Service")
}

impl App for MeshConfigApp {
    const NAME: &str = "mesh-config";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RBAC: &[RuleSet] = crate::RBAC;
    const IGNORED_FLAGS: IgnoredFlags = IgnoredFlags {
        switches: &["otel-enabled", "logs-enabled", "trace-export"],
        with_values: &["trace-sample-rate"],
    };

    fn backends(&self) -> Vec<Backend> {
        vec![Backend::served(".aether.io")]
    }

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
        options.taint_guard = self.node_taint_guard;
        options.taint_grace = self.node_taint_grace.positive().unwrap_or_default();
        controller::install(runtime, options)?;
        if let Some(endpoint) = self.otlp_endpoint.as_ref().filter(|endpoint| !endpoint.is_empty()) {
            otlp::install(runtime, endpoint)?;
        }

        let webhook = self.webhook(runtime, &settings.namespace)?;
        let probes = probes::routes(runtime.readiness());
        let probes = Listener::unless_admin(settings, self.health_probe_bind_address, 8082, probes);
        let metrics = Listener::unless_admin(settings, self.metrics_bind_address, 8080, runtime.metrics_routes());
        let metrics = self.metrics_enabled.then_some(metrics);
        Listener::open(runtime, webhook.into_iter().chain([probes]).chain(metrics)).await
    }
}

impl MeshConfigApp {
    fn webhook(&self, runtime: &mut Runtime, namespace: &str) -> Result<Option<Listener>, Fatal> {
        let Some(addr) = self.webhook_bind_address.0.clone() else {
            return Ok(None);
        };
        let validate = validators(runtime.client().kube()).routes(api::VALIDATE_PATH, runtime.registry())?;
        let mutate = Dispatcher::default()
            .with("*", PodMutator::new(&self.mesh_domain, self.gate.gate()?))
            .routes(api::MUTATE_PATH, runtime.registry())?;
        let webhook = Listener::at(addr, validate.merge(mutate));
        Ok(Some(match (self.spire_enabled, &self.webhook_service) {
            (true, Some(_)) => return Err("give only one of --spire-enabled and --webhook-service".into()),
            (true, None) => {
                let config = self.tls_from_spire(runtime)?;
                webhook.tls(|| Ok(config))
            }
            (false, Some(service)) => {
                let served = certificate::install(runtime, Key::new(namespace, service), self.targets());
                webhook.tls(|| Ok(tls::server_config(served)?))
            }
            (false, None) => {
                let default = || std::env::temp_dir().join("k8s-webhook-server/serving-certs");
                let folder = self.webhook_cert_dir.clone().unwrap_or_else(default);
                webhook.tls_from_files(folder.join("tls.crt"), folder.join("tls.key"))
            }
        }))
    }

    fn targets(&self) -> InjectorOptions {
        InjectorOptions {
            validating: self.webhook_config_name.clone().unwrap_or_default(),
            mutating: self.mutating_webhook_config_name.clone().unwrap_or_default(),
            ..InjectorOptions::default()
        }
    }

    fn tls_from_spire(&self, runtime: &mut Runtime) -> Result<ServerConfig, Fatal> {
        let warn_after = self.spire_wait_warn_after.positive().unwrap_or_default();
        let source = WorkloadApi::new(&self.spire_workload_socket, warn_after, runtime.registry())?;
        runtime.spawn(Arc::clone(&source).run());
        let checked = Arc::clone(&source);
        if !runtime.is_dry_run() {
            runtime.require("spire-svid", move || checked.check().map_err(|error| error.to_string()));
        }
        Injector::new(source.clone(), self.targets()).install(runtime)?;
        Ok(identity::server_config(source)?)
    }
}
