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

/// Which `caBundle`s are set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bundles {
    All,
    /// Any replica may set these.
    Empty,
}

/// A registration with the fields that are new to us too, since a role may allow only `update`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Whole<K> {
    metadata: ObjectMeta,
    #[serde(flatten)]
    rest: Map<String, Value>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

crate::impl_resource!(Whole);

impl<K> Whole<K> {
    /// The object with `authorities` in each client configuration that `is_due`, unless that changes nothing.
    pub fn with_bundle(&self, authorities: &[u8], is_due: impl Fn(&Value) -> bool) -> Option<Value> {
        let (stored, bundle) = (json!(self), json!(ByteString(authorities.to_vec())));
        let mut object = stored.clone();
        let set = |config: &mut Value| {
            if config.is_object() && is_due(config) {
                config["caBundle"] = bundle.clone();
            }
        };
        for pointer in ["/spec", "/spec/conversion/webhook/clientConfig"] {
            object.pointer_mut(pointer).into_iter().for_each(set);
        }
        let webhooks = object.get_mut("webhooks").and_then(Value::as_array_mut);
        (webhooks.into_iter().flatten())
            .filter_map(|webhook| webhook.get_mut("clientConfig"))
            .for_each(set);
        (object != stored).then_some(object)
    }
}

/// Puts `authorities` wherever a registration calls `service`.
pub(super) struct Injection<'a> {
    pub(super) client: &'a Client,
    pub(super) writer: &'a Writer,
    pub(super) service: &'a Key,
    pub(super) authorities: &'a [u8],
    pub(super) bundles: Bundles,
}

impl Injection<'_> {
    pub(super) async fn apply_to(&self, registration: &Registration) -> Result<(), Failure> {
        match registration {
            Registration::Validating(name) => self.update::<ValidatingWebhookConfiguration>(name).await,
            Registration::Mutating(name) => self.update::<MutatingWebhookConfiguration>(name).await,
            Registration::Aggregated(name) => self.update::<APIService>(name).await,
            Registration::Conversion(name) => self.update::<CustomResourceDefinition>(name).await,
        }
    }

    async fn update<K: Object>(&self, name: &str) -> Result<(), Failure> {
        let about = |error| Failure::from(error).during(&format!("{} {name}", K::kind(&())));
        let Some(mut stored) = self.client.get::<Whole<K>>(&Key::cluster(name)).await.map_err(about)? else {
            return Ok(());
        };
        stored.metadata.managed_fields = None;
        let only_empty = self.bundles == Bundles::Empty;
        let is_due = |config: &Value| calls(config, self.service) && (!only_empty || config["caBundle"].is_null());
        let Some(object) = stored.with_bundle(self.authorities, is_due) else {
            return Ok(());
        };
        let write = Write::replace(&stored, object).unfenced_if(only_empty);
        self.writer.send(write).await.map(drop).map_err(about)
    }
}

fn calls(config: &Value, service: &Key) -> bool {
    let called = &config["service"];
    let is_ours = called["name"] == service.name() && called["namespace"].as_str() == service.namespace();
    // The API server refuses a bundle beside that.
    is_ours && config["insecureSkipTLSVerify"] != true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_calls_the_service_changes() {
        let inject = |mut object: Value| {
            object["metadata"] = json!({});
            let whole: Whole<APIService> = serde_json::from_value(object.clone()).unwrap();
            // These bytes are "new0" in base64.
            let changed = whole.with_bundle(&[0x9d, 0xec, 0x34], |config| calls(config, &Key::new("shop", "web")));
            let mut object = changed.unwrap_or(object);
            object.as_object_mut().unwrap().remove("metadata");
            object
        };
        let calling = |namespace: &str, bundle: &str| json!({"service": {"namespace": namespace, "name": "web"}, "caBundle": bundle, "novel": 1});
        let webhooks = |bundle| {
            let configs = [calling("shop", bundle), calling("bank", "theirs"), json!({"url": "u"})];
            json!({"webhooks": configs.map(|config| json!({"clientConfig": config}))})
        };
        assert_eq!(inject(webhooks("old")), webhooks("new0"));
        let aggregated = |bundle| json!({"spec": calling("shop", bundle)});
        assert_eq!(inject(aggregated("old")), aggregated("new0"));
        let converted =
            |bundle| json!({"spec": {"conversion": {"webhook": {"clientConfig": calling("shop", bundle)}}}});
        assert_eq!(inject(converted("old")), converted("new0"));
        let mut unverified = aggregated("");
        unverified["spec"]["insecureSkipTLSVerify"] = true.into();
        assert_eq!(inject(unverified.clone()), unverified);
    }
}
