use k8s_openapi::{
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::{Pod, Service},
        discovery::v1::{Endpoint, EndpointSlice},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{ResourceExt, api::ListParams, core::PartialObjectMeta};
use serde::Deserialize;

use super::Backend;
use crate::{
    ApiError, Client, Key, Object,
    client::{Kind, decode},
    meta,
};

/// Something of upstream's that makes the API server call a Service.
pub(super) struct Registration {
    pub(super) kind: &'static str,
    pub(super) name: String,
    /// Its name within a configuration.
    pub(super) webhook: String,
    pub(super) fails_open: bool,
    pub(super) is_served: bool,
    pub(super) service: Key,
    pub(super) destination: Destination,
}

/// Where a Service leads.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    /// It is missing, has no ready endpoint, or fails the API server's own check.
    Nothing,
    OurChart,
    Other,
}

/// The parts of all four kinds that matter here.
#[derive(Deserialize)]
struct Registered {
    metadata: kube::api::ObjectMeta,
    #[serde(default)]
    webhooks: Vec<Webhook>,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
struct Condition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
}

#[derive(Deserialize)]
struct Slice {
    endpoints: Option<Vec<Endpoint>>,
}

#[derive(Default, Deserialize)]
struct Spec {
    service: Option<ServiceName>,
    #[serde(default)]
    conversion: Conversion,
}

#[derive(Default, Deserialize)]
struct Conversion {
    webhook: Option<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    name: String,
    failure_policy: String,
    client_config: ClientConfig,
}

#[derive(Default, Deserialize)]
struct ClientConfig {
    service: Option<ServiceName>,
}

#[derive(Deserialize)]
struct ServiceName {
    namespace: String,
    name: String,
}

pub(super) async fn registrations(client: &Client, backends: &[Backend]) -> Result<Vec<Registration>, ApiError> {
    let backend_of = |name: &str| backends.iter().find(|backend| name.ends_with(backend.suffix));
    let mut objects = all::<ValidatingWebhookConfiguration>(client).await?;
    objects.extend(all::<MutatingWebhookConfiguration>(client).await?);
    objects.extend(all::<APIService>(client).await?);
    // A cluster's CRDs come to many megabytes.
    let kind = Kind::of::<CustomResourceDefinition>();
    for crd in client.list::<PartialObjectMeta<CustomResourceDefinition>>().await? {
        if backend_of(&crd.name_any()).is_some()
            && let Some(json) = client.get_raw(&kind, &Key::of(&crd)).await?
        {
            objects.push((
                <CustomResourceDefinition as k8s_openapi::Resource>::KIND,
                decode(&json)?,
            ));
        }
    }

    let mut found = Vec::new();
    for (
        kind,
        Registered {
            metadata,
            webhooks,
            spec,
            status,
        },
    ) in objects
    {
        let name = metadata.name.unwrap_or_default();
        let mut conditions = status.conditions.iter().flatten();
        let is_unavailable = conditions.any(|it| it.type_ == "Available" && it.status == "False");
        let aggregated = Webhook {
            client_config: ClientConfig { service: spec.service },
            ..Webhook::default()
        };
        for webhook in webhooks.into_iter().chain(spec.conversion.webhook).chain([aggregated]) {
            let backend = backend_of(&webhook.name).or(backend_of(&name));
            let Some((backend, service)) = backend.zip(webhook.client_config.service) else {
                continue;
            };
            let service = Key::new(&service.namespace, &service.name);
            found.push(Registration {
                kind,
                name: name.clone(),
                webhook: webhook.name,
                fails_open: webhook.failure_policy == "Ignore",
                is_served: backend.is_served,
                destination: if is_unavailable {
                    Destination::Nothing
                } else {
                    destination(client, &service).await?
                },
                service,
            });
        }
    }
    Ok(found)
}

async fn all<K: Object + k8s_openapi::Resource>(client: &Client) -> Result<Vec<(&'static str, Registered)>, ApiError> {
    let mut objects = Vec::new();
    let mut keep = |json: &[u8]| decode(json).map(|object| objects.push((K::KIND, object)));
    client
        .list_raw(&Kind::of::<K>(), None, ListParams::default(), &mut keep)
        .await?;
    Ok(objects)
}

async fn destination(client: &Client, key: &Key) -> Result<Destination, ApiError> {
    let Some(service) = client.get::<Service>(key).await? else {
        return Ok(Destination::Nothing);
    };
    let is_external = service.spec.as_ref().is_some_and(|spec| spec.external_name.is_some());
    Ok(match meta::label(&service, "app.kubernetes.io/part-of") {
        _ if !is_external && !has_ready_endpoint(client, key).await? => Destination::Nothing,
        Some("sextet") => Destination::OurChart,
        _ => Destination::Other,
    })
}

async fn has_ready_endpoint(client: &Client, service: &Key) -> Result<bool, ApiError> {
    let mut endpoints: Vec<Endpoint> = Vec::new();
    let mut keep = |json: &[u8]| decode(json).map(|slice: Slice| endpoints.extend(slice.endpoints.unwrap_or_default()));
    let its_own = ListParams::default().labels(&format!("kubernetes.io/service-name={}", service.name()));
    client
        .list_raw(&Kind::of::<EndpointSlice>(), service.namespace(), its_own, &mut keep)
        .await?;
    // One that does not say counts as ready.
    endpoints.retain(|it| it.conditions.as_ref().and_then(|it| it.ready) != Some(false));
    for endpoint in endpoints {
        let Some(target) = endpoint.target_ref.filter(|it| it.kind.as_deref() == Some("Pod")) else {
            return Ok(true);
        };
        // Without a selector, nothing takes a Pod that is gone out of the slice.
        let key = service.sibling(target.name.as_deref().unwrap_or_default());
        if client.get::<PartialObjectMeta<Pod>>(&key).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
