//! The two HTTPS ports: the health port, which has all that upstream's has, and that of our own webhook.

use std::sync::Arc;

use axum::Router;
use ipnet::IpNet;
use jiff::Timestamp;
use kube_utils::{
    Clock, Key, ListenAddr, Runtime,
    certificate::{self, Registration, Served},
    pki::{Identity, Subject},
    shell::Fatal,
    tls,
};

use super::variable;
use crate::{options::NAME, stand_in, webhook};

const HEADING: &str = "A validating webhook of its own";

#[derive(Debug, clap::Args)]
#[expect(clippy::struct_field_names, reason = "they are the flags' names")]
pub(super) struct WebhookFlags {
    /// The Service that leads to it, in the controller's namespace. Its certificate is kept in the Secret NAME-tls
    #[arg(long, value_name = "NAME", requires = "webhook_config_name", conflicts_with = "cluster_cidr", help_heading = HEADING)]
    webhook_service: Option<String>,
    /// The validating webhook configuration whose CA bundle is kept
    #[arg(long, value_name = "NAME", requires = "webhook_service", help_heading = HEADING)]
    webhook_config_name: Option<String>,
    /// Its HTTPS port
    #[arg(long, value_name = "PORT", default_value_t = 9982, help_heading = HEADING)]
    webhook_port: u16,
}

pub(super) struct Ports {
    pub(super) health: Option<u16>,
    pub(super) health_routes: Router,
    pub(super) webhook: WebhookFlags,
    /// Those that the user has stated.
    pub(super) service_cidrs: Vec<IpNet>,
    /// Plain mode has no webhook, and stands in for nothing.
    pub(super) has_sites: bool,
}

impl Ports {
    pub(super) async fn open(self, runtime: &mut Runtime, namespace: &str) -> Result<(), Fatal> {
        let webhooks = self
            .has_sites
            .then(|| webhook::routes(runtime, self.service_cidrs))
            .transpose()?;
        if let Some(port) = self.health {
            let mut routes = self.health_routes;
            let mut served = Arc::<Served>::default();
            if let Some(webhooks) = webhooks.clone() {
                routes = routes.merge(webhooks).merge(stand_in::routes(runtime.client().clone()));
                served = stand_in::install(runtime, namespace, variable("POD_NAME"), port, Clock::default());
            }
            // Until there is a better one, and for probes, which verify none.
            let now = Timestamp::now();
            let made_up = Identity::authority(&Subject::named(NAME), now)?.issue(&[NAME.to_owned()], &[], now)?;
            served.offer(made_up.certificate().pem().as_bytes(), made_up.key_pem().as_bytes());
            runtime
                .listen_tls(&ListenAddr::any(port), routes, tls::peer_config(served)?)
                .await?;
        }
        let flags = self.webhook;
        if let (Some(routes), Some(service)) = (webhooks, flags.webhook_service) {
            let options = certificate::Options {
                name: "webhook-certificate",
                service: Key::new(namespace, &service),
                is_foreign: false,
                secret: format!("{service}-tls"),
                config_map: None,
                registrations: Vec::from_iter(flags.webhook_config_name.map(Registration::Validating)),
                clock: Clock::default(),
            };
            let config = tls::server_config(certificate::install(runtime, NAME, options))?;
            runtime
                .listen_tls(&ListenAddr::any(flags.webhook_port), routes, config)
                .await?;
        }
        Ok(())
    }
}
