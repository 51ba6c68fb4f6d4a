use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder};
use serde::{Deserialize, Serialize};

use super::{
    Locator, bucket,
    http::{self, Transport},
    references::{check_ambient, text, unusable},
};
use crate::{
    Cluster,
    api::{GcsCredentials, GcsStorage},
    backup::Folder,
    transfer::{Store, TransferError},
};

const GCS_URL: &str = "https://storage.googleapis.com";

/// All that is taken from a key file. Other entries could send the operator to another host.
#[derive(Deserialize, Serialize)]
struct ServiceAccountKey {
    client_email: String,
    private_key: String,
    private_key_id: String,
}

impl Locator {
    pub(super) async fn gcs(
        &self,
        gcs: &GcsStorage,
        cluster: &Cluster,
        folder: Folder,
    ) -> Result<Store, TransferError> {
        let transport = Transport::new(match self.gcs_url {
            Some(_) => http::client().no_proxy(),
            None => http::client(),
        })?;
        let builder = GoogleCloudStorageBuilder::new()
            .with_base_url(self.gcs_url.as_deref().unwrap_or(GCS_URL))
            .with_bucket_name(bucket(&gcs.bucket)?)
            .with_retry(http::retry())
            .with_http_connector(transport.clone());
        let credentials = match &gcs.credential_selector {
            Some(selector) => self.service_account(selector, cluster, builder.clone()).await?,
            None => self.own_account(cluster).await?,
        };
        let builder = builder.with_credentials(credentials);
        Ok(Store {
            objects: Arc::new(builder.clone().build()?),
            rooted: Some(Arc::new(builder.with_http_connector(transport.rooted()).build()?)),
            folder,
            route: None,
        })
    }

    async fn service_account(
        &self,
        selector: &GcsCredentials,
        cluster: &Cluster,
        builder: GoogleCloudStorageBuilder,
    ) -> Result<GcpCredentialProvider, TransferError> {
        let secret: Secret = self.fetch(selector.into(), cluster).await?;
        let entry = &selector.service_account_json_key;
        let key = serde_json::from_str::<ServiceAccountKey>(text(&secret, entry)?);
        // The parsers' own messages could quote the key.
        let key = key.and_then(|key| serde_json::to_string(&key));
        let key = key.map_err(|_| unusable(&secret, entry, "is not a service account's JSON key"))?;
        let store = builder.with_service_account_key(key).build();
        let store = store.map_err(|_| unusable(&secret, entry, "has no readable private_key"))?;
        Ok(Arc::clone(store.credentials()))
    }

    async fn own_account(&self, cluster: &Cluster) -> Result<GcpCredentialProvider, TransferError> {
        check_ambient(cluster)?;
        let find = async || {
            let builder = GoogleCloudStorageBuilder::from_env()
                .with_bucket_name("any")
                .with_retry(http::retry())
                .with_http_connector(Transport::new(http::client())?);
            let unusable = |_| TransferError::Settings("the operator's own Google credentials are unusable".to_owned());
            Ok(Arc::clone(builder.build().map_err(unusable)?.credentials()))
        };
        self.ambient.google.get_or_try_init(find).await.cloned()
    }
}
