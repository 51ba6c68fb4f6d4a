use std::{path::PathBuf, time::Duration};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::{
    Client, Key, ListenAddr, Runtime,
    names::{is_dns_label, is_subdomain},
    rbac::RuleSet,
    shell::{App, Backend, BindAddress, Fatal, Listener, Settings},
    tls,
};
use url::Url;

use crate::{
    CrossNamespace, Options, Part, Probe, RBAC, api, controller,
    webhook::{certificate, retirement},
    webhook_routes,
};

/// Runs the `proxy-operator` program.
pub fn main() -> std::process::ExitCode {
    kube_utils::shell::main::<ProxyOperator>()
}

/// Installs the Heimdallr identity-aware proxy, and compiles who may reach what.
#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
struct ProxyOperator {
    /// What a reference to another namespace needs: grant for an annotation on its target, allow for nothing
    #[arg(long, value_name = "MODE", default_value = "grant")]
    cross_namespace: CrossNamespace,
    /// The administrators' namespaces, whose Proxies serve all others and whose references need no annotation
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = namespace)]
    trusted_namespaces: Vec<String>,
    /// Turn HTTPRoutes into Backends; the Gateway API must be installed
    #[arg(long)]
    enable_gateway_api: bool,
    /// The base of GitHub's REST API, which is called only for Backends that ask for hooks
    #[arg(long, value_name = "URL", default_value = api::DEFAULT_GITHUB_API_URL, value_parser = web_url)]
    github_api_url: Url,
    /// The registry that Heimdallr's images come from, in place of ghcr.io
    #[arg(long, value_name = "HOST[/PATH]")]
    image_registry: Option<String>,
    /// With --watch-namespaces, read the classes of Ingresses and cluster-wide issuers all the same; without that, no Ingress is served
    #[arg(long)]
    read_cluster_scoped: bool,
    /// How many passes each controller makes at once
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    workers: usize,
    /// Serve neither /validate nor /conversion
    #[arg(long)]
    disable_webhook: bool,
    /// Where to serve those, over TLS
    #[arg(long, value_name = "HOST:PORT", default_value = ":8080")]
    webhook_bind_address: ListenAddr,
    /// The webhook's certificate, in PEM
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The Service that leads to the webhook. Without --cert, its certificate is made, kept in the Secret
    /// NAME-serving-cert, and given to the CRDs
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = key)]
    webhook_service: Option<Key>,
    /// Store every object as v1alpha2, take the conversion webhook out of the CRDs, and exit. With --webhook-service,
    /// only out of those that call it
    #[arg(long)]
    retire_v1alpha1: bool,
    /// With --retire-v1alpha1, do nothing if this ConfigMap exists
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = key, requires = "retire_v1alpha1")]
    unless_config_map: Option<Key>,
    /// Where to answer readiness probes, on any path; otherwise :6000, unless --admin-addr is given
    #[arg(long, value_name = "HOST:PORT")]
    probe_addr: Option<BindAddress>,
    /// Where to serve /metrics, which may be the webhook's address; otherwise :8080, unless --admin-addr is given
    #[arg(long, value_name = "HOST:PORT")]
    metrics_addr: Option<BindAddress>,
    /// The name under which to hold the Lease; otherwise a random one
    #[arg(long, value_name = "NAME")]
    id: Option<String>,
    /// The same as --leader-elect=false
    #[arg(long)]
    dev: bool,
    /// What follows .svc. in an upstream that names a Service; otherwise cluster.local
    #[arg(long, value_name = "DOMAIN")]
    cluster_domain: Option<String>,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned())
        .filter(|name| is_dns_label(name))
        .ok_or("want the names of namespaces")
}

fn key(text: &str) -> Result<Key, &'static str> {
    let names = text
        .split_once('/')
        .filter(|(namespace, name)| is_dns_label(namespace) && is_subdomain(name));
    names
        .map(|(namespace, name)| Key::new(namespace, name))
        .ok_or("want NAMESPACE/NAME")
}

fn web_url(text: &str) -> Result<Url, &'static str> {
    let is_base =
        |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
    Url::parse(text).ok().filter(is_base).ok_or("want an http or https URL")
}

impl App for ProxyOperator {
    const NAME: &str = "proxy-operator";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    /// The webhook has to answer during a long compilation.
    const THREADS: usize = 2;
    const RBAC: &[RuleSet] = RBAC;

    fn backends(&self) -> Vec<Backend> {
        let ours = |suffix| Backend::served_if(!self.disable_webhook, suffix);
        vec![
            Backend::dropped(".etcd.f110.dev"),
            ours(".proxy.f110.dev"),
            ours("heimdallr.f110.dev"),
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
            .mut_arg("log_format", |flag| flag.visible_alias("log-encoding"))
    }

    fn configure(&self, settings: &mut Settings) {
        let election = &mut settings.election;
        settings.leader_elect = !self.dev;
        [election.duration, election.renew_deadline, election.retry_period] = [30, 15, 5].map(Duration::from_secs);
        if let Some(id) = self.id.as_ref().filter(|id| !id.is_empty()) {
            election.identity.clone_from(id);
        }
    }

    async fn run_instead(&self, client: &Client) -> Option<Result<(), Fatal>> {
        if !self.retire_v1alpha1 {
            return None;
        }
        let (service, veto) = (self.webhook_service.as_ref(), self.unless_config_map.as_ref());
        Some(Box::pin(retirement::retire(client, service, veto)).await)
    }

    async fn install(self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        let mut options = Options {
            workers: self.workers,
            cross_namespace: self.cross_namespace,
            trusted_namespaces: self.trusted_namespaces,
            github_api_url: self.github_api_url,
            image_registry: self.image_registry.unwrap_or_default(),
            read_cluster_scoped: self.read_cluster_scoped,
            ..Options::default()
        };
        if let Some(domain) = self.cluster_domain.filter(|domain| !domain.is_empty()) {
            options.cluster_domain = domain;
        }
        options.parts.extend(self.enable_gateway_api.then_some(Part::Gateway));
        controller::install(runtime, options)?;

        let probe = Probe::following(runtime.readiness());
        let mut listeners = vec![
            Listener::unless_admin(settings, self.metrics_addr, 8080, runtime.metrics_routes()),
            Listener::unless_admin(settings, self.probe_addr, 6000, probe.routes()),
        ];
        if !self.disable_webhook {
            let webhook = Listener::at(self.webhook_bind_address, webhook_routes());
            listeners.push(match (self.cert, self.key, self.webhook_service) {
                (Some(cert), Some(key), _) => webhook.tls_from_files(cert, key),
                (None, None, Some(service)) => {
                    let served = certificate::install(runtime, service);
                    webhook.tls(|| Ok(tls::server_config(served)?))
                }
                _ => webhook.tls(|| {
                    Err("the webhook needs --cert and --key, or --webhook-service; or pass --disable-webhook".into())
                }),
            });
        }
        // The webhook comes first, so that nothing is opened without its certificate.
        Listener::open(runtime, listeners.into_iter().rev()).await
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    fn parse(flags: &[&str]) -> Result<ProxyOperator, clap::Error> {
        let command = ProxyOperator::augment_args(clap::Command::new("test").no_binary_name(true));
        ProxyOperator::from_arg_matches(&command.try_get_matches_from(flags)?)
    }

    #[test]
    fn defaults() {
        let flags = parse(&[]).unwrap();
        assert_eq!(flags.github_api_url.as_str(), "https://api.github.com/");
        assert_eq!(flags.github_api_url, Options::default().github_api_url);
        assert_eq!(
            (flags.cross_namespace, flags.trusted_namespaces.len()),
            (CrossNamespace::Grant, 0)
        );
        assert_eq!(
            parse(&["--trusted-namespaces=a, b"]).unwrap().trusted_namespaces,
            ["a", "b"]
        );
        assert_eq!(flags.webhook_bind_address, ListenAddr::any(8080));
        assert_eq!((flags.metrics_addr, flags.probe_addr), (None, None));
        let given = parse(&["--probe-addr=:1"]).unwrap().probe_addr;
        assert_eq!(given, Some(BindAddress(Some(ListenAddr::any(1)))));
    }

    #[test]
    fn the_api_needs_a_web_url() {
        for url in ["", "github.test", "ftp://github.test", "https://github.test/?a"] {
            assert!(parse(&["--github-api-url", url]).is_err(), "{url}");
        }
    }
}
