use k8s_openapi::api::core::v1::Secret;
use kube_utils::{Key, Runtime, Write};
use prometheus::Registry;

use super::record::{self, LoadError, Record};
use crate::{Keys, PrivateKey, api::CONTROLLER};

/// Reads the keys from a Secret, first creating it with a new key if it does not exist. Replicas
/// that race to do so all end up with the same key. An existing Secret is never repaired.
pub async fn load_or_create_keys(client: kube::Client, namespace: &str, name: &str) -> Result<Keys, LoadError> {
    Keys::load_or_create(&Runtime::new(client, &Registry::new())?, &Key::new(namespace, name)).await
}

impl Keys {
    /// Like [`load_or_create_keys`], on a runtime. In a dry run a missing key is made in memory.
    pub async fn load_or_create(runtime: &Runtime, secret: &Key) -> Result<Self, LoadError> {
        let failed = |error| LoadError::Api(secret.clone(), error);
        loop {
            if let Some(found) = runtime.client().get::<Secret>(secret).await.map_err(failed)? {
                return Ok(Record::read(&found)?.keys);
            }
            let key = PrivateKey::generate().map_err(LoadError::Generate)?;
            let writer = runtime.writer(CONTROLLER);
            match writer
                .send(Write::<Secret>::create(record::new_secret(secret, &key)).unfenced())
                .await
            {
                Ok(_) => {
                    writer.note::<Secret>(
                        secret,
                        "the tokens in this plan are signed with a key that was made for it, and is not kept",
                    );
                    return Ok(key.into());
                }
                Err(error) if error.is_conflict() => {}
                Err(error) => return Err(failed(error)),
            }
        }
    }
}
