//! Webhook configurations, and the bundle that belongs in them.

use std::{collections::HashSet, marker::PhantomData};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{
    api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube_utils::Object;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

/// One of the two kinds of configuration.
pub(super) trait Kind: Object {
    /// Its value of the label `kind`.
    const LABEL: &'static str;
    /// What is logged after a write.
    const INJECTED: &'static str;
}

impl Kind for ValidatingWebhookConfiguration {
    const INJECTED: &str = "injected SPIRE trust bundle into webhook caBundle";
    const LABEL: &str = "validating";
}

impl Kind for MutatingWebhookConfiguration {
    const INJECTED: &str = "injected SPIRE trust bundle into mutating webhook caBundle";
    const LABEL: &str = "mutating";
}

/// A `K` as the JSON that was read, so that writing it back loses no field that is new to us.
#[derive(Clone)]
pub(crate) struct Configuration<K> {
    metadata: ObjectMeta,
    json: Value,
    kind: PhantomData<K>,
}

impl<K> Configuration<K> {
    /// The whole object with `ca_bundle` in each `clientConfig` that `is_due`, unless that changes nothing.
    pub(crate) fn with_bundle(&self, ca_bundle: &str, is_due: impl Fn(&Value) -> bool) -> Option<Value> {
        let mut json = self.json.clone();
        for webhook in json.get_mut("webhooks")?.as_array_mut()? {
            if let Some(Value::Object(client)) = webhook.get_mut("clientConfig").filter(|client| is_due(client)) {
                client.insert("caBundle".to_owned(), ca_bundle.into());
            }
        }
        (json != self.json).then_some(json)
    }
}

/// The authorities in PEM, each once, and all that in base64 as the API wants it. `None` if there
/// are none.
pub(super) fn ca_bundle(authorities: &[CertificateDer<'_>]) -> Option<String> {
    let mut seen = HashSet::new();
    let distinct = authorities.iter().filter(|authority| seen.insert(*authority));
    let blocks = distinct.map(|authority| Pem::new("CERTIFICATE", authority.to_vec()));
    // `encode_many` would put an empty line between the blocks.
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let text: String = blocks.map(|block| pem::encode_config(&block, config)).collect();
    (!text.is_empty()).then(|| BASE64_STANDARD.encode(text))
}

impl<K> Serialize for Configuration<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de, K> Deserialize<'de> for Configuration<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        let metadata = ObjectMeta::deserialize(&json["metadata"]).map_err(D::Error::custom)?;
        Ok(Self {
            metadata,
            json,
            kind: PhantomData,
        })
    }
}

kube_utils::impl_resource!(Configuration);

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_bundle_keeps_its_order_and_drops_duplicates() {
        let long = CertificateDer::from(vec![0; 51]);
        let short = CertificateDer::from(vec![255]);
        let pem = BASE64_STANDARD
            .decode(ca_bundle(&[short.clone(), long, short]).unwrap())
            .unwrap();
        let block = |lines: &str| format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n");
        assert_eq!(
            String::from_utf8(pem).unwrap(),
            block("/w==") + &block(&format!("{}\nAAAA", "A".repeat(64)))
        );
        assert_eq!(ca_bundle(&[]), None);
    }

    #[test]
    fn only_the_bundles_change() {
        let object = |first: &str, second: Option<&str>| {
            let second = second.map_or(json!({}), |bundle| json!({"caBundle": bundle}));
            let webhooks = json!([{"clientConfig": {"caBundle": first, "novel": 1}}, {"clientConfig": second}]);
            json!({"metadata": {"name": "a", "novel": 2}, "webhooks": webhooks, "novel": 3})
        };
        let inject = |json| {
            Configuration::<()>::deserialize(json)
                .unwrap()
                .with_bundle("new", |_| true)
        };
        assert_eq!(inject(object("old", None)), Some(object("new", Some("new"))));
        assert_eq!(inject(object("new", Some("new"))), None);
        assert_eq!(inject(json!({"metadata": {}})), None);
    }
}
