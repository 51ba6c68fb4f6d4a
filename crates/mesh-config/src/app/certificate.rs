//! The webhook's own certificate, for when neither files nor SPIRE provide one.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    core::v1::Secret,
};
use kube::{api::PostParams, core::Request};
use kube_utils::{
    Backoff, Client, Clock, Key, Object, Runtime,
    certificate::{self, Registration, Served},
    shell::Fatal,
};
use serde_json::Value;

use crate::{InjectorOptions, api::FIELD_MANAGER, injector::Configuration};

const DEADLINE: Duration = Duration::from_secs(10);
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(10));

/// Keeps a certificate for `service`, and its authorities in the configurations that `targets` names.
pub(super) fn install(runtime: &mut Runtime, service: Key, targets: InjectorOptions) -> Arc<Served> {
    let secret = service.sibling(&format!("{}-serving-cert", service.name()));
    let named = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
    let validating = named(&targets.validating).map(Registration::Validating);
    let mutating = named(&targets.mutating).map(Registration::Mutating);
    let options = certificate::Options {
        name: "webhook-certificate",
        service: service.clone(),
        is_foreign: false,
        secret: secret.name().to_owned(),
        config_map: None,
        registrations: validating.into_iter().chain(mutating).collect(),
        clock: Clock::default(),
    };
    let first = FirstBundle {
        client: runtime.client().clone(),
        service,
        secret,
        targets,
    };
    runtime.spawn(first.run());
    certificate::install(runtime, FIELD_MANAGER, options)
}

/// Fills an empty `caBundle` without the Lease, and so not through a writer. In an upgrade, its holder may know
/// nothing of that configuration, and stay until the last Pod is replaced. The version that was read goes back
/// with it, so it overwrites nothing.
struct FirstBundle {
    client: Client,
    service: Key,
    secret: Key,
    targets: InjectorOptions,
}

impl FirstBundle {
    async fn run(self) {
        let mut failures = 0_u32;
        loop {
            let Err(error) = self.attempt().await else { return };
            tracing::debug!(
                error = error.to_string(),
                "cannot give the webhooks their first CA bundle"
            );
            failures = failures.saturating_add(1);
            tokio::time::sleep(BACKOFF.after(failures)).await;
        }
    }

    async fn attempt(&self) -> Result<(), Fatal> {
        let stored = self.client.get::<Secret>(&self.secret).await?;
        let authorities = stored.and_then(|stored| stored.data?.remove("ca.crt"));
        let bundle = BASE64_STANDARD.encode(authorities.ok_or("there is no certificate yet")?.0);
        let targets = &self.targets;
        self.fill::<MutatingWebhookConfiguration>(&targets.mutating, &bundle)
            .await?;
        self.fill::<ValidatingWebhookConfiguration>(&targets.validating, &bundle)
            .await
    }

    async fn fill<K: Object>(&self, name: &str, bundle: &str) -> Result<(), Fatal> {
        if name.is_empty() {
            return Ok(());
        }
        let Some(stored) = self.client.get::<Configuration<K>>(&Key::cluster(name)).await? else {
            return Ok(());
        };
        let is_due = |client: &Value| {
            let called = &client["service"];
            client["caBundle"].is_null()
                && called["name"] == self.service.name()
                && called["namespace"].as_str() == self.service.namespace()
        };
        if let Some(filled) = stored.with_bundle(bundle, is_due) {
            let params = PostParams {
                field_manager: Some(FIELD_MANAGER.to_owned()),
                ..PostParams::default()
            };
            let request = Request::new(K::url_path(&(), None)).replace(name, &params, filled.to_string().into())?;
            tokio::time::timeout(DEADLINE, self.client.kube().request_text(request)).await??;
        }
        Ok(())
    }
}
