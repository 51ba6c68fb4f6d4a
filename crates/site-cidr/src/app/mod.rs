//! The program: its flags, its config file, and what it installs.

mod config;
mod health;
mod ports;
mod uninstall;

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use ipnet::IpNet;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::{
    Client, GoDuration, Key, Runtime,
    rbac::RuleSet,
    shell::{App, Backend, Fatal, IgnoredFlags, LogControl, Settings},
};
use tracing::level_filters::LevelFilter;

use self::{
    config::{Config, ServerUrl},
    ports::{Ports, WebhookFlags},
};
use crate::{
    Allocator, Family, PoolError, Reconcilers,
    api::{self, BlockSizes},
    input::cidr,
    ledger::scope::Scope,
    nodes::dry_run::dry_run,
    options::{DEFAULT_NAMESPACE, Options},
};

const DEFAULT_CONFIG_FILE: &str = "/etc/unbounded-net/config.yaml";
const DEFAULT_HEALTH_PORT: u16 = 9999;
const DEFAULT_LEASE: &str = "unbounded-net-controller";
const RELOAD_INTERVAL: Duration = Duration::from_secs(2);
const PLAIN: &str = "Plain mode (pod CIDRs alone, with no Sites and no CRDs)";

/// Runs the `site-cidr` program.
pub fn main() -> std::process::ExitCode {
    kube_utils::shell::main::<SiteCidr>()
}

/// Places Nodes in Sites, gives them pod CIDRs, picks gateways, and runs kube-proxy where the provider does not.
#[derive(Debug, clap::Args)]
struct SiteCidr {
    /// Settings that the flags override; otherwise /etc/unbounded-net/config.yaml, if it exists
    #[arg(long, value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// The API server's address, in place of the one in the kubeconfig or the Pod's environment
    #[arg(long, value_name = "URL")]
    apiserver_url: Option<String>,
    /// All Service ranges, separated by commas. Needed only if they cannot be read from the cluster
    #[arg(long, value_name = "CIDRS", default_value = "")]
    service_cluster_ip_range: String,
    /// Run kube-proxy on the Nodes where the provider does not; true by default
    #[arg(long)]
    managed_kube_proxy: Option<bool>,
    /// Its image or repository; otherwise the provider's, or the one for the API server's version
    #[arg(long, value_name = "IMAGE")]
    managed_kube_proxy_image: Option<String>,
    /// Takes the place of the registry in the image that is chosen without that flag, such as mirror.example/all
    #[arg(long, value_name = "REGISTRY")]
    image_registry: Option<String>,
    /// The MTU that the node agents are configured with, to warn of Nodes that cannot carry it; 1280 by default
    #[arg(long, value_name = "BYTES")]
    node_mtu: Option<i64>,
    /// Create the CRDs that are missing
    #[arg(long)]
    ensure_crds: bool,
    /// Print the blocks that Nodes would get, write nothing, and exit
    #[arg(long)]
    dry_run: bool,
    /// After an uninstall: once nobody leads by this Lease, remove the finalizer of Sites and pools, and exit
    #[arg(long, value_name = "NAMESPACE/LEASE", value_parser = uninstall::lease_key, conflicts_with = "dry_run")]
    remove_finalizers: Option<Key>,
    /// The HTTPS port for probes, metrics and the Service unbounded-net-controller, or 0 for none; 9999 unless --admin-addr is given
    #[arg(long, value_name = "PORT")]
    health_port: Option<u16>,
    /// Keep /status/json on that port closed; true by default
    #[arg(long)]
    require_dashboard_auth: Option<bool>,
    /// How long others wait for a renewal before they take over; 30s by default
    #[arg(long, value_name = "DURATION")]
    leader_elect_lease_duration: Option<GoDuration>,
    /// How long the leader trusts a renewal; 15s by default
    #[arg(long, value_name = "DURATION")]
    leader_elect_renew_deadline: Option<GoDuration>,
    /// The pause between attempts to take or renew the Lease; 10s by default
    #[arg(long, value_name = "DURATION")]
    leader_elect_retry_period: Option<GoDuration>,
    /// Stay a standby
    #[arg(long)]
    force_not_leader: bool,
    /// Log debug lines from 4 on, and trace lines from 6 on
    #[arg(long = "v", short = 'v', value_name = "LEVEL")]
    verbosity: Option<i32>,
    /// The caches need no resync, so this is only checked.
    #[arg(long, hide = true)]
    informer_resync_period: Option<GoDuration>,

    /// The ranges to cut blocks from, separated by commas; the family of the first comes first on a Node. This selects plain mode
    #[arg(long, value_name = "CIDRS", help_heading = PLAIN)]
    cluster_cidr: Option<String>,
    /// The prefix length of blocks, if all ranges are of one family
    #[arg(long, value_name = "LENGTH", requires = "cluster_cidr", help_heading = PLAIN)]
    node_cidr_mask_size: Option<u8>,
    /// The prefix length of IPv4 blocks; 24 by default
    #[arg(long, value_name = "LENGTH", requires = "cluster_cidr", help_heading = PLAIN)]
    node_cidr_mask_size_ipv4: Option<u8>,
    /// The prefix length of IPv6 blocks; 64 by default
    #[arg(long, value_name = "LENGTH", requires = "cluster_cidr", help_heading = PLAIN)]
    node_cidr_mask_size_ipv6: Option<u8>,
    /// Serve only the Nodes in whose name this finds a match
    #[arg(long, value_name = "REGEX", requires = "cluster_cidr", help_heading = PLAIN)]
    node_regex: Option<String>,

    #[command(flatten)]
    webhook: WebhookFlags,

    #[arg(skip)]
    loaded: Loaded,
}

/// What the flags and the file come to.
#[derive(Debug, Default)]
struct Loaded {
    config: Config,
    service_cidrs: Vec<IpNet>,
    plain: Option<Scope>,
}

impl App for SiteCidr {
    const NAME: &str = crate::options::NAME;
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const IS_NAMESPACED: bool = false;
    const LEASE_LOSS_IS_SUCCESS: bool = true;
    const RBAC: &[RuleSet] = crate::RBAC;
    const IGNORED_FLAGS: IgnoredFlags = IgnoredFlags {
        with_values: &[
            "kube-proxy-health-interval",
            "node-agent-health-port",
            "node-token-lifetime",
            "oidc-audience",
            "oidc-issuer-url",
            "status-detail-cache-ttl",
            "status-detail-request-timeout",
            "status-stale-threshold",
            "status-ws-keepalive-failure-count",
            "status-ws-keepalive-interval",
            "viewer-token-lifetime",
            // klog's
            "log_backtrace_at",
            "log_dir",
            "log_file",
            "log_file_max_size",
            "stderrthreshold",
            "vmodule",
        ],
        switches: &[
            "register-aggregated-apiserver",
            // klog's
            "add_dir_header",
            "alsologtostderr",
            "logtostderr",
            "one_output",
            "skip_headers",
            "skip_log_headers",
        ],
    };

    fn backends(&self) -> Vec<Backend> {
        let stands_in = self.loaded.config.health_port != Some(0) && self.loaded.plain.is_none();
        vec![
            Backend::served_if(stands_in, "status.net.unbounded-cloud.io"),
            Backend::served_if(stands_in, "unbounded-net-mutating-webhook"),
            Backend::served_if(stands_in, "unbounded-net-validating-webhook"),
            Backend::served("site-cidr.net.unbounded-cloud.io"),
        ]
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        api::crds()
    }

    fn customize(command: clap::Command) -> clap::Command {
        command
            .mut_arg("leader_election_id", |flag| flag.alias("leader-elect-resource-name"))
            .mut_arg("leader_election_namespace", |flag| {
                flag.alias("leader-elect-resource-namespace")
            })
    }

    fn load(&mut self) -> Result<(), Fatal> {
        let file = match Config::read(self.config_path()) {
            Err(error) if error.is_missing() && self.config_file.is_none() => Config::default(),
            file => file?,
        };
        let services: Result<_, _> = list(&self.service_cluster_ip_range)
            .into_iter()
            .map(cidr::parse)
            .collect();
        self.loaded = Loaded {
            config: self.override_with_flags(file)?,
            service_cidrs: services.map_err(|error| format!("--service-cluster-ip-range: {error}"))?,
            plain: self
                .cluster_cidr
                .as_deref()
                .map(|ranges| self.scope(ranges))
                .transpose()?,
        };
        Ok(())
    }

    fn log_level(&self) -> Option<LevelFilter> {
        // Below that the default stands, which is quieter for `plan`.
        Some(level(self.loaded.config.log_level)).filter(|level| *level > LevelFilter::INFO)
    }

    fn adjust_connection(&self, connection: &mut kube::Config) {
        if let Some(ServerUrl(url)) = &self.loaded.config.apiserver_url {
            connection.cluster_url = url.clone();
        }
    }

    fn configure(&self, settings: &mut Settings) {
        let period = |given: Option<GoDuration>, default| {
            given.map_or(Duration::from_secs(default), |given| {
                given.positive().unwrap_or_default()
            })
        };
        let config = &self.loaded.config;
        let election = &mut settings.election;
        settings.namespace = variable("POD_NAMESPACE").unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned());
        settings.leader_elect = config.leader_elect.unwrap_or(true);
        election.namespace = config.lease_namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE).into();
        election.name = config.lease_name.as_deref().unwrap_or(DEFAULT_LEASE).into();
        election.duration = period(config.lease_duration, 30);
        election.renew_deadline = period(config.renew_deadline, 15);
        election.retry_period = period(config.retry_period, 10);
        // One that serves only some Nodes, from ranges of its own, is meant to run beside others.
        settings.claims = self.node_regex.as_deref().is_none_or(str::is_empty);
        election.abstain = self.force_not_leader;
        // Outside a Pod the host name keeps its random suffix, or two processes on one host would both lead.
        if let Some(pod) = variable("POD_NAME") {
            election.identity = pod;
        }
    }

    async fn run_instead(&self, client: &Client) -> Option<Result<(), Fatal>> {
        if let Some(election) = &self.remove_finalizers {
            Some(uninstall::remove_finalizers(client, election).await)
        } else if self.dry_run {
            Some(self.print_dry_run(client).await)
        } else {
            None
        }
    }

    async fn install(self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        tracing::debug!(settings = ?self.loaded.config, "read the flags and the config file");
        if self.force_not_leader && !settings.leader_elect {
            return Err("--force-not-leader needs leader election".into());
        }
        if self.verbosity.is_none() {
            runtime.spawn(follow_log_level(self.config_path().to_owned(), settings.log.clone()));
        }
        let Loaded {
            config,
            service_cidrs,
            plain,
        } = self.loaded;
        let options = Options {
            namespace: settings.namespace.clone(),
            service_cidrs: service_cidrs.clone(),
            node_mtu: config.node_mtu.unwrap_or_default(),
            managed_kube_proxy: config.managed_kube_proxy.unwrap_or(true),
            kube_proxy_image: config.kube_proxy_image.unwrap_or_default(),
            image_registry: self.image_registry.unwrap_or_default(),
            ..Options::default()
        };
        let is_plan = runtime.is_dry_run();
        let mut reconcilers = Reconcilers::new(runtime, options)?;
        let sites = match plain {
            Some(scope) => reconcilers.only_plain(scope).map(|()| None)?,
            None => Some(reconcilers.all()?),
        };
        if self.ensure_crds
            && let Err(error) = reconcilers.ensure_crds().await
        {
            if is_plan {
                return Err(error.into());
            }
            // The process stays up, so that the failure can be scraped.
            tracing::error!("{error}");
            let retrying = reconcilers.keep_ensuring_crds();
            runtime.spawn(retrying);
        }
        let by_default = settings.admin_addr.is_none().then_some(DEFAULT_HEALTH_PORT);
        let ports = Ports {
            has_sites: sites.is_some(),
            health: config.health_port.or(by_default).filter(|port| *port != 0),
            health_routes: health::routes(runtime, sites, config.require_dashboard_auth.unwrap_or(true)),
            webhook: self.webhook,
            service_cidrs,
        };
        ports.open(runtime, &settings.namespace).await
    }
}

impl SiteCidr {
    fn config_path(&self) -> &Path {
        self.config_file.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG_FILE))
    }

    fn override_with_flags(&self, file: Config) -> Result<Config, Fatal> {
        let apiserver_url = match self.apiserver_url.as_deref() {
            None => file.apiserver_url,
            Some("") => None,
            Some(url) => Some(url.parse().map_err(|error| format!("--apiserver-url: {error}"))?),
        };
        Ok(Config {
            apiserver_url,
            log_level: self.verbosity.or(file.log_level),
            health_port: self.health_port.or(file.health_port),
            require_dashboard_auth: self.require_dashboard_auth.or(file.require_dashboard_auth),
            managed_kube_proxy: self.managed_kube_proxy.or(file.managed_kube_proxy),
            kube_proxy_image: self.managed_kube_proxy_image.clone().or(file.kube_proxy_image),
            lease_duration: self.leader_elect_lease_duration.or(file.lease_duration),
            renew_deadline: self.leader_elect_renew_deadline.or(file.renew_deadline),
            retry_period: self.leader_elect_retry_period.or(file.retry_period),
            node_mtu: self.node_mtu.or(file.node_mtu),
            ..file
        })
    }

    fn scope(&self, ranges: &str) -> Result<Scope, String> {
        let ranges = Some(list(ranges))
            .filter(|ranges| !ranges.is_empty())
            .ok_or("--cluster-cidr names no range")?;
        // As for kube-controller-manager, a length of 0 is none.
        let [either, ipv4, ipv6] = [
            self.node_cidr_mask_size,
            self.node_cidr_mask_size_ipv4,
            self.node_cidr_mask_size_ipv6,
        ]
        .map(|length| length.filter(|length| *length != 0));
        let is_dual_stack = ranges
            .iter()
            .any(|range| range.contains(':') != ranges[0].contains(':'));
        if either.is_some() && (is_dual_stack || ipv4.or(ipv6).is_some()) {
            return Err(
                "--node-cidr-mask-size is for one family, and goes with neither of its -ipv4 and -ipv6 forms".into(),
            );
        }
        let sizes = BlockSizes {
            ipv4: ipv4.or(either),
            ipv6: ipv6.or(either),
        };
        let allocator = Allocator::plain(&ranges, sizes).map_err(|error| match error {
            PoolError::BlockLength { pool, .. } => {
                let family = Family::of(pool).to_string().to_lowercase();
                format!("--cluster-cidr: {error}; set --node-cidr-mask-size-{family}")
            }
            PoolError::Cidr(_) => format!("--cluster-cidr: {error}"),
        })?;
        Scope::new(allocator, self.node_regex.as_deref().unwrap_or_default())
            .map_err(|error| format!("--node-regex: {error}"))
    }

    async fn print_dry_run(&self, client: &Client) -> Result<(), Fatal> {
        let Loaded {
            plain, service_cidrs, ..
        } = &self.loaded;
        let found = dry_run(client, plain.as_ref(), service_cidrs).await;
        let found = found.map_err(|error| format!("cannot read the cluster: {}", error.with_remedy()))?;
        found
            .lines
            .iter()
            .try_for_each(|line| writeln!(std::io::stdout(), "{line}"))?;
        found.unserved.map_or(Ok(()), |error| Err(error.into()))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn list(text: &str) -> Vec<&str> {
    text.split(',')
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
        .collect()
}

fn level(verbosity: Option<i32>) -> LevelFilter {
    match verbosity.unwrap_or_default() {
        ..4 => LevelFilter::INFO,
        4..6 => LevelFilter::DEBUG,
        6.. => LevelFilter::TRACE,
    }
}

/// While the file is missing or malformed, the level stays as it is.
async fn follow_log_level(path: PathBuf, log: LogControl) {
    let mut last = None;
    loop {
        let read = Config::read(&path);
        let is_missing = read.as_ref().is_err_and(config::ConfigError::is_missing);
        let read = read
            .map(|config| level(config.log_level))
            .map_err(|error| error.to_string());
        match &read {
            _ if is_missing || last.as_ref() == Some(&read) => {}
            Ok(level) => log.set_level(*level),
            Err(error) => tracing::warn!("keeping the log level: {error}"),
        }
        last = Some(read);
        tokio::time::sleep(RELOAD_INTERVAL).await;
    }
}
