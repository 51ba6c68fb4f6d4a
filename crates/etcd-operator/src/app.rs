use std::{env, process::ExitCode, sync::Arc, time::Duration};

use k8s_openapi::{
    api::core::v1::Pod, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube_utils::{
    Key, OnLoss, Runtime,
    names::is_subdomain,
    rbac::RuleSet,
    shell::{self, App, Backend, BindAddress, Fatal, IgnoredFlags, Listener, LogFormat, Settings},
};

use crate::{
    Environment, Options, Probe, api, children::RECEIVE_COMMAND, clusters::NAME, controller, network::PortForward,
    transfer::receiver,
};

/// Runs the `etcd-operator` program: the operator, or in a member's Pod the receiver of a snapshot.
pub fn main() -> ExitCode {
    if env::args_os().nth(1).is_some_and(|command| command == RECEIVE_COMMAND) {
        receiver::main(env::args_os().skip(1))
    } else {
        shell::main::<EtcdOperator>()
    }
}

/// Runs mutual-TLS etcd clusters, with repair, updates, backup and restore.
#[derive(Debug, clap::Args)]
struct EtcdOperator {
    /// The domain that cluster DNS serves
    #[arg(long, value_name = "DOMAIN", default_value_t = Environment::default().cluster_domain, value_parser = domain)]
    cluster_domain: String,
    /// The keys that a template's annotations may have although they lift the members' confinement
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    allowed_annotations: Vec<String>,
    /// The namespaces whose clusters may back up with the credentials in the operator's own environment, or *
    #[arg(long, value_name = "NAMESPACE,...", value_delimiter = ',')]
    ambient_credentials_namespaces: Vec<String>,
    /// The etcd image, without a tag
    #[arg(long, value_name = "IMAGE", default_value_t = Environment::default().etcd_image_repository)]
    etcd_image_repository: String,
    /// The image that receives the snapshot in a restore; otherwise the operator's own
    #[arg(long, value_name = "IMAGE")]
    helper_image: Option<String>,
    /// How many clusters get a pass at once
    #[arg(long, value_name = "COUNT", default_value_t = Options::default().workers)]
    workers: usize,
    /// This replica's name in the Lease; otherwise a random one
    #[arg(long)]
    id: Option<String>,
    /// Where any path answers 200 once the operator has started [default without --admin-addr: :6000]
    #[arg(long, value_name = "HOST:PORT")]
    probe_addr: Option<BindAddress>,
    /// Where to serve /metrics [default without --admin-addr: :8080]
    #[arg(long, value_name = "HOST:PORT")]
    metrics_addr: Option<BindAddress>,
    /// Run outside the cluster: no election, and etcd and MinIO are reached by port-forwarding
    #[arg(long)]
    dev: bool,
    /// Upstream's spelling of --log-format
    #[arg(long, value_parser = ["json", "console"])]
    log_encoding: Option<String>,
}

impl App for EtcdOperator {
    const NAME: &str = NAME;
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    /// A backup keeps one busy with TLS and checksums.
    const THREADS: usize = 4;
    const RBAC: &[RuleSet] = crate::RBAC;
    const IGNORED_FLAGS: IgnoredFlags = IgnoredFlags {
        with_values: &["cert", "key"],
        switches: &["disable-webhook"],
    };

    fn backends(&self) -> Vec<Backend> {
        // Upstream's one process answers them all. proxy-operator may take over the last two.
        vec![
            Backend::dropped(".etcd.f110.dev"),
            Backend::served(".proxy.f110.dev"),
            Backend::served("heimdallr.f110.dev"),
        ]
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        api::crds()
    }

    fn customize(command: clap::Command) -> clap::Command {
        command
            .mut_arg("leader_election_id", |flag| flag.visible_alias("lease-lock-name"))
            .mut_arg("leader_election_namespace", |flag| {
                flag.visible_alias("lease-lock-namespace")
            })
    }

    fn log_format(&self) -> Option<LogFormat> {
        match self.log_encoding.as_deref()? {
            "console" => Some(LogFormat::Text),
            _ => Some(LogFormat::Json),
        }
    }

    fn configure(&self, settings: &mut Settings) {
        settings.leader_elect = !self.dev;
        let election = &mut settings.election;
        election.duration = Duration::from_secs(30);
        election.renew_deadline = Duration::from_secs(15);
        election.retry_period = Duration::from_secs(5);
        election.on_loss = OnLoss::Stop;
        if let Some(id) = self.id.as_ref().filter(|id| !id.is_empty()) {
            election.identity.clone_from(id);
        }
    }

    async fn install(self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        let helper_image = match self.helper_image.filter(|image| !image.is_empty()) {
            None => own_image(runtime, settings).await?,
            given => given,
        };
        let helper_image = helper_image.unwrap_or_else(|| Environment::default().helper_image);
        tracing::info!(helper_image, "restores and verifications will run this image");
        let mut options = Options {
            environment: Environment {
                cluster_domain: self.cluster_domain,
                allowed_annotations: self.allowed_annotations,
                ambient_credentials_namespaces: self.ambient_credentials_namespaces,
                etcd_image_repository: self.etcd_image_repository,
                helper_image,
            },
            workers: self.workers,
            ..Options::default()
        };
        if self.dev {
            options.network = Arc::new(PortForward::new(runtime.client().kube()));
        }
        controller::install(runtime, options)?;

        let probe = Probe::following(runtime.readiness());
        let listeners = [
            Listener::unless_admin(settings, self.metrics_addr, 8080, runtime.metrics_routes()),
            Listener::unless_admin(settings, self.probe_addr, 6000, probe.routes()),
        ];
        Listener::open(runtime, listeners).await
    }
}

/// The image of this very container, if it runs in a Pod. Only the Pod shows what Kustomize or admission has made of it.
async fn own_image(runtime: &Runtime, settings: &Settings) -> Result<Option<String>, Fatal> {
    let name = env::var("KUBERNETES_SERVICE_HOST").and_then(|_| env::var("POD_NAME").or_else(|_| env::var("HOSTNAME")));
    let Ok(name) = name else { return Ok(None) };
    let pod = runtime.client().get::<Pod>(&Key::new(&settings.namespace, &name)).await;
    let pod = pod.map_err(|error| format!("cannot find our own image; set --helper-image: {}", error.with_remedy()))?;
    let containers = pod.and_then(|pod| pod.spec).unwrap_or_default().containers;
    // A mesh may put its sidecar first.
    let own = containers.iter().find(|container| container.name == NAME);
    Ok(own.or(containers.first()).and_then(|container| container.image.clone()))
}

/// Empty is upstream's default, and gives names that no DNS serves.
fn domain(text: &str) -> Result<String, &'static str> {
    match text.trim_matches('.') {
        "" => Ok(Environment::default().cluster_domain),
        domain if is_subdomain(domain) => Ok(domain.to_owned()),
        _ => Err("it is no DNS domain"),
    }
}
