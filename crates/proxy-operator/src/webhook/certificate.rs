//! The webhook's own certificate. Until the CRDs trust it, no kind that has an old object can be listed.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::core::v1::Secret, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::api::{Api, Patch, PatchParams};
use kube_utils::{
    Client, Clock, Key, Runtime, Watch,
    certificate::{self, Registration, Served},
    shell::Fatal,
};
use serde_json::json;

use super::{calls, client_config};
use crate::{
    access::Service,
    api::{DEFINITIONS, PROXY_MANAGER},
};

const RETRY: Duration = Duration::from_secs(1);

pub(crate) fn install(runtime: &mut Runtime, service: Key) -> Arc<Served> {
    let secret = service.sibling(&format!("{}-serving-cert", service.name()));
    let options = certificate::Options {
        name: "webhook-certificate",
        service: service.clone(),
        is_foreign: false,
        secret: secret.name().to_owned(),
        config_map: None,
        registrations: DEFINITIONS
            .iter()
            .map(|name| Registration::Conversion((*name).to_owned()))
            .collect(),
        clock: Clock::default(),
    };
    let client = runtime.client().clone();
    runtime.spawn(async move {
        while let Err(error) = fill_empty_bundles(&client, &service, &secret).await {
            tracing::debug!(error = error.to_string(), "cannot give the CRDs their first CA bundle");
            tokio::time::sleep(RETRY).await;
        }
    });
    runtime.controller(|runtime| {
        // A replica stands for election once some loop has its caches, and this one needs no conversion.
        runtime.cache::<Service>(Watch::all());
        certificate::install(runtime, PROXY_MANAGER, options)
    })
}

/// Without the Lease: in an upgrade its holder may keep no bundle, and stay until this replica is ready.
async fn fill_empty_bundles(client: &Client, service: &Key, secret: &Key) -> Result<(), Fatal> {
    let stored = client.get::<Secret>(secret).await?;
    let bundle = stored.and_then(|stored| stored.data?.remove("ca.crt"));
    let bundle = bundle.ok_or("there is no certificate yet")?;
    let definitions = Api::<CustomResourceDefinition>::all(client.kube());
    let params = PatchParams {
        field_manager: Some(PROXY_MANAGER.to_owned()),
        ..PatchParams::default()
    };
    for name in DEFINITIONS {
        let found = client.get::<CustomResourceDefinition>(&Key::cluster(name)).await?;
        let found = found.ok_or("a CRD is missing")?;
        if calls(&found, service) && client_config(&found).is_some_and(|config| config.ca_bundle.is_none()) {
            let patch = json!({
                "metadata": {"resourceVersion": found.metadata.resource_version},
                "spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}},
            });
            definitions.patch(name, &params, &Patch::Merge(patch)).await?;
        }
    }
    Ok(())
}
