//! The program's flags.

mod listeners;
mod network;

use std::{num::NonZero, path::PathBuf, time::Duration};

use clap::value_parser;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::{
    GoDuration, Runtime,
    rbac::RuleSet,
    shell::{App, Backend, Fatal, IgnoredFlags, LogFormat, Settings},
};
use tracing::level_filters::LevelFilter;

use self::{listeners::ListenerFlags, network::NetworkFlags};
use crate::{
    ClaimOptions, EventSink, Options, Part, PoolOptions, Profile, SandboxOptions, TemplateOptions, api, claims,
};

const LEASE: &str = "a3317529.agent-sandbox.x-k8s.io";

/// Runs the `sandbox-pools` program.
pub fn main() -> std::process::ExitCode {
    kube_utils::shell::main::<SandboxPools>()
}

/// Runs Sandboxes, keeps pools of them warm, and hands them to claims.
#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
struct SandboxPools {
    /// Also serve templates, pools and claims
    #[arg(long)]
    extensions: bool,
    /// The only namespace to serve: --watch-namespaces with a list of one
    #[arg(long, value_parser = one_namespace)]
    namespace: Option<String>,
    /// The line of agent-sandbox releases to behave like: v0.5 or v1.0
    #[arg(long, value_name = "PROFILE", default_value = "v1.0", value_parser = profile)]
    upstream_profile: Profile,
    /// The cluster's DNS domain
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local")]
    cluster_domain: String,
    /// The namespace whose router may reach Sandboxes; otherwise --webhook-namespace, or our own
    #[arg(long, value_name = "NAMESPACE")]
    router_namespace: Option<String>,
    #[arg(long, hide = true)]
    webhook_namespace: Option<String>,
    #[arg(long, hide = true, value_parser = ["standard"])]
    default_runtime: Option<String>,
    /// Namespaces whose Sandboxes may be privileged, or use the node in other ways
    #[arg(long, value_name = "NAMESPACE,...", value_delimiter = ',', value_parser = namespace_name)]
    privileged_namespaces: Vec<String>,
    /// Watch only the Pods and Services that have our label
    #[arg(long)]
    cache_label_selectors: bool,
    /// The most requests per second; no limit unless above 0
    #[arg(long, value_name = "RATE", default_value = "-1")]
    kube_api_qps: f64,
    /// How many requests may exceed that rate at once
    #[arg(long, value_name = "COUNT", default_value = "10")]
    kube_api_burst: NonZero<u32>,
    #[arg(long, hide = true, value_parser = zap_level)]
    zap_log_level: Option<LevelFilter>,
    #[arg(long, hide = true)]
    zap_encoder: Option<LogFormat>,

    /// How many Sandboxes are reconciled at once
    #[arg(long, value_name = "COUNT", default_value = "100")]
    sandbox_concurrent_workers: NonZero<usize>,
    /// How many templates are
    #[arg(long, value_name = "COUNT", default_value = "1")]
    sandbox_template_concurrent_workers: NonZero<usize>,
    /// How many pools are
    #[arg(long, value_name = "COUNT", default_value = "16")]
    sandbox_warm_pool_concurrent_workers: NonZero<usize>,
    /// How many claims are
    #[arg(long, value_name = "COUNT", default_value = "50")]
    sandbox_claim_concurrent_workers: NonZero<usize>,
    /// Send no Events about Sandboxes
    #[arg(long)]
    disable_sandbox_events: bool,

    /// The most members to create, or to delete, in one pass
    #[arg(long, value_name = "COUNT", default_value = "300", value_parser = value_parser!(i32).range(1..), help_heading = "Pools")]
    sandbox_warm_pool_max_batch_size: i32,
    /// How long after the latest loss of a member refilling starts
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = delay, help_heading = "Pools")]
    sandbox_warm_pool_replenish_delay: Duration,
    /// The most members to create per second and pool; 0 is no limit
    #[arg(long, value_name = "RATE", default_value = "0", value_parser = rate, help_heading = "Pools")]
    sandbox_warm_pool_max_refill_rate: f64,
    /// How long a member may be unready before it is replaced
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = period, help_heading = "Pools")]
    sandbox_warm_pool_readiness_grace_period: Duration,
    /// How often to look at members that cannot be scheduled
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = period, help_heading = "Pools")]
    sandbox_warm_pool_unschedulable_recheck_interval: Duration,
    /// Let the cluster autoscaler evict members
    #[arg(long, default_value_t = true, help_heading = "Pools")]
    enable_warm_pool_eviction: bool,
    /// Only count members, which something else manages
    #[arg(long, help_heading = "Pools")]
    sandbox_warm_pool_disable_cr_management: bool,

    /// How long a new claim waits for a member to get an address, before it starts cold
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = period, help_heading = "Claims")]
    sandbox_claim_warm_candidate_grace_period: Duration,
    /// The file with the domains that a claim's Pod labels may be in
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/sandbox-config/allowed-label-domains",
        help_heading = "Claims"
    )]
    allowed_label_domains_file: PathBuf,
    /// Let claims put files into their Pods, for which it reads and writes Secrets
    #[arg(long, help_heading = "Claims")]
    claim_files: bool,
    /// Send no Events about claims
    #[arg(long, help_heading = "Claims")]
    disable_claim_events: bool,
    /// Do not annotate claims with their Sandbox and their timings
    #[arg(long, help_heading = "Claims")]
    disable_claim_observability_annotations: bool,

    #[command(flatten)]
    listeners: ListenerFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl App for SandboxPools {
    const NAME: &str = "sandbox-pools";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RBAC: &[RuleSet] = crate::RBAC;
    const TRACED_AS: &str = "agent-sandbox-controller";
    const IGNORED_FLAGS: IgnoredFlags = IgnoredFlags {
        switches: &[
            "separate-watch-connection",
            "enable-rest-client-metrics",
            "enable-pprof",
            "enable-pprof-debug",
            "zap-devel",
            "enable-webhook",
            "manage-webhook-certs",
        ],
        with_values: &[
            "api-connections",
            "sandbox-write-behind-window",
            "pprof-block-profile-rate",
            "pprof-mutex-profile-fraction",
            "zap-stacktrace-level",
            "zap-time-encoding",
            "webhook-port",
            "webhook-cert-dir",
            "webhook-cert-name",
            "webhook-key-name",
            "webhook-service-name",
        ],
    };

    fn backends(&self) -> Vec<Backend> {
        vec![Backend::dropped(".agents.x-k8s.io")]
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        api::crds()
    }

    fn log_level(&self) -> Option<LevelFilter> {
        self.zap_log_level
    }

    fn log_format(&self) -> Option<LogFormat> {
        self.zap_encoder
    }

    fn configure(&self, settings: &mut Settings) {
        LEASE.clone_into(&mut settings.election.name);
        settings.watch_namespaces = Vec::from_iter(self.namespace());
    }

    async fn install(self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        if self.namespace().is_some_and(|only| settings.watch_namespaces != [only]) {
            return Err("--namespace and --watch-namespaces disagree: give only one".into());
        }
        let mut options = self.options(settings);
        self.network.apply(&mut options.templates)?;
        if self.extensions {
            let file = &self.allowed_label_domains_file;
            let domains = claims::read_domains(file).await;
            options.claims.allowed_label_domains =
                domains.map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        } else {
            options.parts = vec![Part::Sandbox];
        }
        if let Some(tracer) = runtime.take_tracer() {
            options.tracer = tracer;
        }
        runtime.limit_rate(self.kube_api_qps, self.kube_api_burst.get());
        self.listeners.open(runtime, settings).await?;
        Ok(crate::install(runtime, options)?)
    }
}

impl SandboxPools {
    fn namespace(&self) -> Option<String> {
        self.namespace.clone().filter(|namespace| !namespace.is_empty())
    }

    fn options(&self, settings: &Settings) -> Options {
        // Outside a cluster, the kubeconfig's namespace says nothing of where the router is.
        let is_deployed = ["POD_NAMESPACE", "KUBERNETES_SERVICE_HOST"]
            .iter()
            .any(|name| std::env::var_os(name).is_some());
        let routers = [
            self.router_namespace.as_ref(),
            self.webhook_namespace.as_ref(),
            is_deployed.then_some(&settings.namespace),
        ];
        let router = routers.into_iter().flatten().find(|namespace| !namespace.is_empty());
        Options {
            namespace: self.namespace(),
            profile: self.upstream_profile,
            cache_label_selectors: self.cache_label_selectors,
            sandboxes: SandboxOptions {
                workers: self.sandbox_concurrent_workers.get(),
                cluster_domain: self.cluster_domain.clone(),
                events: !self.disable_sandbox_events,
                privileged_namespaces: self.privileged_namespaces.clone(),
            },
            templates: TemplateOptions {
                workers: self.sandbox_template_concurrent_workers.get(),
                router_namespace: router.cloned().unwrap_or_default(),
                ..Options::default().templates
            },
            pools: PoolOptions {
                workers: self.sandbox_warm_pool_concurrent_workers.get(),
                max_batch_size: self.sandbox_warm_pool_max_batch_size,
                mark_evictable: self.enable_warm_pool_eviction,
                status_only: self.sandbox_warm_pool_disable_cr_management,
                readiness_grace: self.sandbox_warm_pool_readiness_grace_period,
                unschedulable_recheck: self.sandbox_warm_pool_unschedulable_recheck_interval,
                replenish_delay: self.sandbox_warm_pool_replenish_delay,
                max_refill_rate: self.sandbox_warm_pool_max_refill_rate,
            },
            claims: ClaimOptions {
                workers: self.sandbox_claim_concurrent_workers.get(),
                allowed_label_domains: Vec::new(),
                allowed_label_domains_file: Some(self.allowed_label_domains_file.clone()),
                candidate_grace: self.sandbox_claim_warm_candidate_grace_period,
                annotate: !self.disable_claim_observability_annotations,
                files: self.claim_files,
                events: if self.disable_claim_events {
                    EventSink::Off
                } else {
                    EventSink::Cluster
                },
            },
            ..Options::default()
        }
    }
}

fn one_namespace(text: &str) -> Result<String, &'static str> {
    if text.contains(',') {
        Err("want one namespace; --watch-namespaces takes a list")
    } else {
        Ok(text.to_owned())
    }
}

fn namespace_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    if kube_utils::names::is_dns_label(name) {
        Ok(name.to_owned())
    } else {
        Err("want the name of a namespace")
    }
}

fn profile(text: &str) -> Result<Profile, &'static str> {
    match text {
        "v0.5" => Ok(Profile::V0_5),
        "v1.0" => Ok(Profile::V1_0),
        _ => Err("want v0.5 or v1.0"),
    }
}

fn zap_level(text: &str) -> Result<LevelFilter, &'static str> {
    match (text.to_lowercase().as_str(), text.parse::<NonZero<u8>>()) {
        ("debug", _) | (_, Ok(_)) => Ok(LevelFilter::DEBUG),
        ("info", _) => Ok(LevelFilter::INFO),
        ("error" | "panic", _) => Ok(LevelFilter::ERROR),
        _ => Err("want debug, info, error, panic or a number above 0"),
    }
}

fn delay(text: &str) -> Result<Duration, Fatal> {
    let duration: GoDuration = text.parse()?;
    if duration < GoDuration::default() {
        Err("must not be negative".into())
    } else {
        Ok(duration.positive().unwrap_or_default())
    }
}

fn period(text: &str) -> Result<Duration, Fatal> {
    Ok(text.parse::<GoDuration>()?.positive().ok_or("must be above 0")?)
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate: &f64| rate.is_finite() && *rate >= 0.0)
        .ok_or("want a finite number, 0 or more")
}
