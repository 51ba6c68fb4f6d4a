//! From the spec to a store. Credentials come from the named Secret, or from the operator's environment
//! where that is allowed: a builder that lacked them would turn to the cloud's metadata service.

mod gcs;
mod http;
mod references;
mod s3;

use std::sync::Arc;

use kube_utils::{Client, text::excerpt};
use object_store::{aws::AwsCredentialProvider, gcp::GcpCredentialProvider};
use tokio::sync::OnceCell;

use super::{Store, TransferError};
use crate::{
    Cluster,
    api::{BackupStorage, Provider},
    backup::Folder,
    network::Network,
    spec::Shelf,
};

/// Opens clusters' stores.
#[derive(Clone)]
pub(crate) struct Locator {
    pub(crate) client: Client,
    pub(crate) network: Arc<dyn Network>,
    gcs_url: Option<String>,
    ambient: Arc<Ambient>,
}

/// The operator's own credentials. They are kept, so that their tokens are.
#[derive(Default)]
struct Ambient {
    aws: OnceCell<AwsCredentialProvider>,
    google: OnceCell<GcpCredentialProvider>,
}

impl Locator {
    pub(crate) fn new(client: Client, network: Arc<dyn Network>, gcs_url: Option<String>) -> Self {
        Self {
            client,
            network,
            gcs_url,
            ambient: Arc::default(),
        }
    }

    pub(crate) async fn open(&self, cluster: &Cluster) -> Result<Store, TransferError> {
        self.open_at(cluster, None).await
    }

    /// Opens `shelf` with the rights of `cluster`, or else that one's own store.
    pub(crate) async fn open_at(&self, cluster: &Cluster, shelf: Option<&Shelf>) -> Result<Store, TransferError> {
        let none = BackupStorage::default();
        let storage = shelf.map(|shelf| &shelf.storage).or(cluster.storage()).unwrap_or(&none);
        let name = shelf.map_or(cluster.names().cluster(), |shelf| &shelf.cluster);
        let folder = Folder::new(storage, name, cluster.mark());
        match storage.provider() {
            Some(Provider::Minio(minio)) => self.minio(minio, cluster, folder).await,
            Some(Provider::S3(s3)) => self.s3(s3, cluster, folder).await,
            Some(Provider::Gcs(gcs)) => self.gcs(gcs, cluster, folder).await,
            None => Err(TransferError::Settings("spec.backup.storage names no store".to_owned())),
        }
    }
}

fn bucket(name: &str) -> Result<&str, TransferError> {
    let is_valid = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    is_valid
        .then_some(name)
        .ok_or_else(|| TransferError::Settings(format!("\"{}\" is no bucket name", excerpt(name))))
}
