//! The objects that have the API server call a Service, and their `caBundle`s.

use std::marker::PhantomData;

use crate::{Client, Failure, Key, Object, Write, Writer};
use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// One of them, by name.
#[derive(Clone, Debug)]
pub enum Registration {
    /// A `ValidatingWebhookConfiguration`.
    Validating(String),
    /// A `MutatingWebhookConfiguration`.
    Mutating(String),
    /// An `APIService`.
    Aggregated(String),
    /// A `CustomResourceDefinition` with a conversion webhook.
    Conversion(String),
}

/// A `K` with the fields that are new to us too, since a role may allow only `update`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
struct Whole<K> {
    metadata: ObjectMeta,
    #[serde(flatten)]
    rest: Map<String, Value>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

crate::impl_resource!(Whole);

impl Registration {
    /// Puts `authorities` wherever it calls `service`.
    pub(super) async fn inject(
        &self,
        client: &Client,
        writer: &Writer,
        service: &Key,
        authorities: &[u8],
    ) -> Result<(), Failure> {
        let edit = |object| with_bundle(object, service, &json!(ByteString(authorities.to_vec())));
        match self {
            Self::Validating(name) => update::<ValidatingWebhookConfiguration>(client, writer, name, edit).await,
            Self::Mutating(name) => update::<MutatingWebhookConfiguration>(client, writer, name, edit).await,
            Self::Aggregated(name) => update::<APIService>(client, writer, name, edit).await,
            Self::Conversion(name) => update::<CustomResourceDefinition>(client, writer, name, edit).await,
        }
    }
}

async fn update<K: Object>(
    client: &Client,
    writer: &Writer,
    name: &str,
    edit: impl FnOnce(Value) -> Value,
) -> Result<(), Failure> {
    let about = |error| Failure::from(error).during(&format!("{} {name}", K::kind(&())));
    let Some(mut stored) = client.get::<Whole<K>>(&Key::cluster(name)).await.map_err(about)? else {
        return Ok(());
    };
    stored.metadata.managed_fields = None;
    let write = Write::replace(&stored, edit(json!(stored)));
    writer.send(write).await.map(drop).map_err(about)
}

fn with_bundle(mut object: Value, service: &Key, bundle: &Value) -> Value {
    let set = |config: &mut Value| {
        let called = &config["service"];
        let is_ours = called["name"] == service.name() && called["namespace"].as_str() == service.namespace();
        // The API server refuses a bundle beside that.
        if is_ours && config["insecureSkipTLSVerify"] != true {
            config["caBundle"] = bundle.clone();
        }
    };
    object.get_mut("spec").into_iter().for_each(set);
    let conversion = object.pointer_mut("/spec/conversion/webhook/clientConfig");
    conversion.into_iter().for_each(set);
    let webhooks = object.get_mut("webhooks").and_then(Value::as_array_mut);
    (webhooks.into_iter().flatten())
        .filter_map(|webhook| webhook.get_mut("clientConfig"))
        .for_each(set);
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_calls_the_service_changes() {
        let inject = |object| with_bundle(object, &Key::new("shop", "web"), &json!("new"));
        let calling = |namespace: &str, bundle: &str| json!({"service": {"namespace": namespace, "name": "web"}, "caBundle": bundle, "novel": 1});
        let webhooks = |bundle| {
            let configs = [calling("shop", bundle), calling("bank", "theirs"), json!({"url": "u"})];
            json!({"webhooks": configs.map(|config| json!({"clientConfig": config}))})
        };
        assert_eq!(inject(webhooks("old")), webhooks("new"));
        let aggregated = |bundle| json!({"spec": calling("shop", bundle)});
        assert_eq!(inject(aggregated("old")), aggregated("new"));
        let converted =
            |bundle| json!({"spec": {"conversion": {"webhook": {"clientConfig": calling("shop", bundle)}}}});
        assert_eq!(inject(converted("old")), converted("new"));
        let mut unverified = aggregated("");
        unverified["spec"]["insecureSkipTLSVerify"] = true.into();
        assert_eq!(inject(unverified.clone()), unverified);
    }
}
