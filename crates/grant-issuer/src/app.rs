use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::{
    GoDuration, Key, ListenAddr, OnLoss, Runtime,
    axum::http::Uri,
    rbac::RuleSet,
    shell::{App, Fatal, Listener, Settings},
};

use crate::{AgentProgram, Issuer, Keys, Options, Policy, UpdatePolicy, api, controller};

/// Runs the `grant-issuer` program.
pub fn main() -> std::process::ExitCode {
    kube_utils::shell::main::<GrantIssuer>()
}

/// Issues signed capacity grants to fiberd agents: a Pod and a token for each CapacityGrant.
#[derive(Debug, clap::Args)]
struct GrantIssuer {
    /// Where to serve the discovery document and the JWKS
    #[arg(long, value_name = "HOST:PORT", default_value = ":8080")]
    addr: ListenAddr,
    /// The URL at which agents reach --addr; otherwise `http://grant-issuer.NAMESPACE.svc:8080`
    #[arg(long, value_name = "URL", value_parser = issuer_url)]
    issuer: Option<String>,
    /// Earlier values of --issuer that still lead here, comma-separated; agents that trust any other are replaced
    #[arg(long, value_name = "URLS", value_parser = issuer_url, value_delimiter = ',')]
    former_issuers: Vec<String>,
    /// Where the key Secret and the Lease are; otherwise our own
    #[arg(long)]
    namespace: Option<String>,
    /// The Secret with the signing key, which is created if it is missing
    #[arg(long, value_name = "NAME", default_value = api::DEFAULT_KEY_SECRET)]
    key_secret: String,
    /// How often to rotate the signing key; 0 is only on request
    #[arg(long, value_name = "DURATION", default_value = "0")]
    key_rotation: GoDuration,
    /// The interval between passes where RBAC forbids watching
    #[arg(long, value_name = "DURATION", default_value = "2s")]
    poll: GoDuration,
    /// What a changed spec does to a running Pod: `OnDelete` or `Recreate`
    #[arg(long, value_name = "POLICY", default_value = "OnDelete")]
    update_policy: UpdatePolicy,
    /// The agent of grants that name none: fiberd, as in the released images, or fiberd-k8s
    #[arg(long, value_name = "PROGRAM", default_value = "fiberd-k8s")]
    agent: AgentProgram,
    /// Name the namespace as the tenant in tokens; older agents refuse that
    #[arg(long, default_value_t = true)]
    tenant_claim: bool,
    /// Run unprivileged agents without an AppArmor profile
    #[arg(long)]
    apparmor_unconfined: bool,
    /// End new Pods' audiences in .NAMESPACE, so that a token is no good to a namesake elsewhere
    #[arg(long, default_value_t = true)]
    namespaced_audience: bool,

    /// The namespaces that may have grants; otherwise those labelled pod-security.kubernetes.io/enforce=privileged
    #[arg(long, value_name = "LIST", help_heading = LISTS)]
    allowed_namespaces: Option<String>,
    /// The namespaces that may have privileged Pods; otherwise all that may have grants
    #[arg(long, value_name = "LIST", help_heading = LISTS)]
    privileged_namespaces: Option<String>,
    /// The ServiceAccounts that Pods may run as; otherwise fiberd-grant
    #[arg(long, value_name = "LIST", help_heading = LISTS)]
    allowed_service_accounts: Option<String>,
    /// The images that Pods may run; otherwise any
    #[arg(long, value_name = "LIST", help_heading = LISTS)]
    allowed_images: Option<String>,
    /// The flags that pod.args may hold; otherwise any. admin-unsafe also governs pod.unsafeAdmin
    #[arg(long, value_name = "LIST", help_heading = LISTS)]
    allowed_agent_flags: Option<String>,
    /// The nodes that pod.nodeName may name; otherwise none
    #[arg(long, value_name = "LIST", help_heading = LISTS)]
    allowed_nodes: Option<String>,
    /// The keys that pod.annotations may hold although they lift confinement; otherwise none
    #[arg(long, value_name = "LIST", help_heading = LISTS)]
    allowed_annotations: Option<String>,
}

const LISTS: &str = "Allow-lists (comma-separated; an entry may end in *; empty allows none)";

/// Agents compare it byte for byte, and append a path to it. Empty means the default.
fn issuer_url(text: &str) -> Result<String, &'static str> {
    let has_scheme = |url: Uri| matches!(url.scheme_str(), Some("http" | "https"));
    let is_usable = text.parse().is_ok_and(has_scheme) && !text.contains(['?', '#']);
    let why = "it must start with http:// or https://, and have no space, query or fragment";
    (is_usable || text.is_empty()).then(|| text.to_owned()).ok_or(why)
}

impl App for GrantIssuer {
    const NAME: &str = api::CONTROLLER;
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RBAC: &[RuleSet] = crate::RBAC;

    fn crds() -> Vec<CustomResourceDefinition> {
        api::crds()
    }

    fn configure(&self, settings: &mut Settings) {
        if let Some(namespace) = self.namespace.as_ref().filter(|namespace| !namespace.is_empty()) {
            settings.namespace.clone_from(namespace);
        }
        settings.leader_elect = false;
        // Agents need the keys most when the API server is down, which is when the Lease is lost.
        settings.election.on_loss = OnLoss::StandBy;
        settings.admin_addr = Some(ListenAddr::any(8081));
    }

    async fn install(self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        let namespace = &settings.namespace;
        let key_secret = Key::new(namespace, &self.key_secret);
        let url = self.issuer.clone().filter(|url| !url.is_empty());
        let url = url.unwrap_or_else(|| format!("http://grant-issuer.{namespace}.svc:8080"));
        let mut former = self.former_issuers.clone();
        former.retain(|url| !url.is_empty());
        let issuer = Issuer::moved(Keys::load_or_create(runtime, &key_secret).await?, url, former.clone());
        if let Some(url) = former.iter().find(|url| !issuer.answers_at(url)) {
            let why = "another URL has the same host and port, so requests for the two cannot be told apart";
            return Err(format!("--former-issuers {url}: {why}; leave it out").into());
        }
        Listener::open(runtime, [Listener::at(self.addr.clone(), issuer.routes())]).await?;
        let options = Options {
            poll: self.poll.positive().unwrap_or_default(),
            update_policy: self.update_policy,
            agent: self.agent,
            policy: self.policy(namespace),
            tenant_claim: self.tenant_claim,
            apparmor_unconfined: self.apparmor_unconfined,
            namespaced_audience: self.namespaced_audience,
            key_secret: Some(key_secret),
            key_rotation: self.key_rotation.positive(),
            ..Options::default()
        };
        Ok(controller::install(runtime, issuer, options)?)
    }
}

impl GrantIssuer {
    fn policy(&self, namespace: &str) -> Policy {
        let list = |flag: &Option<String>| {
            let entries = flag
                .as_ref()?
                .split(',')
                .map(str::trim)
                .filter(|entry| !entry.is_empty());
            Some(entries.map(str::to_owned).collect())
        };
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut reserved = vec![Key::new(namespace, api::CONTROLLER)];
        if let Some(account) = variable("POD_SERVICE_ACCOUNT") {
            // We may run in another namespace than the key's.
            reserved.extend(
                [namespace]
                    .into_iter()
                    .chain(variable("POD_NAMESPACE").as_deref())
                    .map(|namespace| Key::new(namespace, &account)),
            );
        }
        Policy {
            namespaces: list(&self.allowed_namespaces),
            privileged_namespaces: list(&self.privileged_namespaces),
            service_accounts: list(&self.allowed_service_accounts),
            images: list(&self.allowed_images),
            agent_flags: list(&self.allowed_agent_flags),
            nodes: list(&self.allowed_nodes),
            annotations: list(&self.allowed_annotations),
            reserved_service_accounts: reserved,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_issuer_must_be_a_url_that_a_path_can_follow() {
        for good in ["", "http://issuer:8080", "https://example.com/grants/"] {
            assert_eq!(issuer_url(good).as_deref(), Ok(good));
        }
        for bad in [
            "issuer:8080",
            " http://a",
            "http://a ",
            "http://a?x=1",
            "http://a/#x",
            "ftp://a",
        ] {
            assert!(issuer_url(bad).is_err(), "{bad}");
        }
    }
}
