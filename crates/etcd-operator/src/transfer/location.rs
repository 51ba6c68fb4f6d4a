//! From the spec to a store. Credentials come from the named Secret and from nowhere else: a builder
//! that lacked them would turn to the environment and the cloud's metadata service.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{Secret, Service};
use kube_utils::{
    Client, Key, Object,
    names::{is_dns_label, is_subdomain},
    reference::is_allowed,
    text::{excerpt, root_cause},
};
use object_store::{RetryConfig, aws::AmazonS3Builder, gcp::GoogleCloudStorageBuilder};
use serde::{Deserialize, Serialize};

use super::{Store, TransferError, gcs::Transport, store::Bucket};
use crate::{
    Cluster,
    api::{ALLOW_FROM_ANNOTATION, GcsStorage, MinioStorage},
    backup::Folder,
    certificates::entry,
    network::Network,
};

const GCS_URL: &str = "https://storage.googleapis.com";

/// Opens clusters' stores.
#[derive(Clone)]
pub(crate) struct Locator {
    pub(crate) client: Client,
    pub(crate) network: Arc<dyn Network>,
    pub(crate) gcs_url: Option<String>,
}

/// All that is taken from a key file. Other entries could send the operator to another host.
#[derive(Deserialize, Serialize)]
struct ServiceAccountKey {
    client_email: String,
    private_key: String,
    private_key_id: String,
}

impl Locator {
    pub(crate) async fn open(&self, cluster: &Cluster) -> Result<Store, TransferError> {
        let storage = cluster
            .spec()
            .backup
            .as_ref()
            .and_then(|backup| backup.storage.clone())
            .unwrap_or_default();
        let home = cluster.names().namespace();
        let folder = Folder::new(&storage, cluster.names().cluster(), cluster.mark());
        match (&storage.minio, &storage.gcs) {
            (Some(minio), _) => self.minio(minio, home, folder).await,
            (None, Some(gcs)) => self.gcs(gcs, home, folder).await,
            (None, None) => Err(TransferError::Settings("spec.backup.storage names no store".to_owned())),
        }
    }

    /// What keeps the cluster from using each object in another namespace that its store needs.
    pub(crate) async fn obstacles(&self, cluster: &Cluster) -> Vec<TransferError> {
        let home = cluster.names().namespace();
        let minio = cluster.storage().and_then(|storage| storage.minio.as_ref());
        let gcs = cluster
            .storage()
            .and_then(|storage| storage.gcs.as_ref())
            .filter(|_| minio.is_none());
        let secret = minio
            .and_then(|minio| minio.credential_selector.as_ref())
            .map(|keys| (&keys.namespace, &keys.name));
        let secret = secret.or_else(|| {
            gcs?.credential_selector
                .as_ref()
                .map(|keys| (&keys.namespace, &keys.name))
        });
        let service = minio
            .and_then(|minio| minio.service_selector.as_ref())
            .map(|it| (&it.namespace, &it.name));
        let is_elsewhere = |(namespace, _): &(&String, &String)| !namespace.is_empty() && *namespace != home;
        let mut obstacles = Vec::new();
        if let Some((namespace, name)) = secret.filter(is_elsewhere) {
            obstacles.extend(
                self.fetch::<Secret>("credentialSelector", namespace, name, home)
                    .await
                    .err(),
            );
        }
        if let Some((namespace, name)) = service.filter(is_elsewhere) {
            obstacles.extend(
                self.fetch::<Service>("serviceSelector", namespace, name, home)
                    .await
                    .err(),
            );
        }
        obstacles
    }

    async fn minio(&self, minio: &MinioStorage, home: &str, folder: Folder) -> Result<Store, TransferError> {
        let keys = minio.credential_selector.clone().unwrap_or_default();
        let secret: Secret = self
            .fetch("credentialSelector", &keys.namespace, &keys.name, home)
            .await?;
        let id = text(&secret, &keys.access_key_id_key)?;
        let key = text(&secret, &keys.secret_access_key_key)?;
        if !id.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(unusable(
                &secret,
                &keys.access_key_id_key,
                "holds more than one word of ASCII",
            ));
        }
        let selector = minio.service_selector.clone().unwrap_or_default();
        let service: Service = self
            .fetch("serviceSelector", &selector.namespace, &selector.name, home)
            .await?;
        let name = Key::of(&service);
        let port = service
            .spec
            .as_ref()
            .and_then(|spec| spec.ports.as_ref()?.first())
            .map(|port| port.port);
        let port = port.ok_or_else(|| TransferError::Settings(format!("the Service {name} has no port")))?;
        let host = format!("{}.{}.svc", name.name(), name.namespace().unwrap_or_default());

        let route = self
            .network
            .to_service(&service)
            .await
            .map_err(|error| TransferError::Store(error.to_string()))?;
        let (client, port) = match &route {
            Some(route) => (http().resolve(&host, route.addr()), route.addr().port().into()),
            None => (http(), port),
        };
        let objects = AmazonS3Builder::new()
            .with_endpoint(format!(
                "{}://{host}:{port}",
                if minio.secure { "https" } else { "http" }
            ))
            .with_bucket_name(bucket(&minio.bucket)?)
            .with_access_key_id(id)
            .with_secret_access_key(key)
            .with_allow_http(!minio.secure)
            .with_retry(retry())
            .with_http_connector(transport(client.no_proxy())?)
            .build()?;
        Ok(Store {
            objects: Arc::new(objects),
            rooted: None,
            folder,
            route: route.map(Arc::new),
        })
    }

    async fn gcs(&self, gcs: &GcsStorage, home: &str, folder: Folder) -> Result<Store, TransferError> {
        let keys = gcs.credential_selector.clone().unwrap_or_default();
        let secret: Secret = self
            .fetch("credentialSelector", &keys.namespace, &keys.name, home)
            .await?;
        // The parser's own message could quote the key.
        let not_a_key = |_| {
            unusable(
                &secret,
                &keys.service_account_json_key,
                "is not a service account's JSON key",
            )
        };
        let key = serde_json::from_str::<ServiceAccountKey>(text(&secret, &keys.service_account_json_key)?);
        let key = key.and_then(|key| serde_json::to_string(&key)).map_err(not_a_key)?;
        let plain = transport(if self.gcs_url.is_some() {
            http().no_proxy()
        } else {
            http()
        })?;
        let build = |is_rooted| -> Result<Arc<dyn Bucket>, TransferError> {
            let builder = GoogleCloudStorageBuilder::new()
                .with_base_url(self.gcs_url.as_deref().unwrap_or(GCS_URL))
                .with_bucket_name(bucket(&gcs.bucket)?)
                .with_service_account_key(&key)
                .with_retry(retry())
                .with_http_connector(Transport {
                    is_rooted,
                    ..plain.clone()
                });
            let unreadable = |_| unusable(&secret, &keys.service_account_json_key, "has no readable private_key");
            Ok(Arc::new(builder.build().map_err(unreadable)?))
        };
        Ok(Store {
            objects: build(false)?,
            rooted: Some(build(true)?),
            folder,
            route: None,
        })
    }

    async fn fetch<K: Object>(&self, field: &str, namespace: &str, name: &str, home: &str) -> Result<K, TransferError> {
        let kind = K::kind(&());
        let namespace = if namespace.is_empty() { home } else { namespace };
        let key = Key::new(namespace, name);
        let refuse = |cause: String| TransferError::Settings(format!("{field}: {cause}"));
        if !is_dns_label(namespace) || !is_subdomain(name) {
            return Err(refuse(format!(
                "\"{}\" does not name a {kind}",
                excerpt(&key.to_string())
            )));
        }
        match self.client.get(&key).await.map_err(|error| refuse(error.to_string()))? {
            Some(object) if is_allowed(home, &object, ALLOW_FROM_ANNOTATION) => Ok(object),
            None if namespace == home => Err(refuse(format!("the {kind} {key} does not exist"))),
            // Whether it exists is its own namespace's business too.
            _ => Err(TransferError::NotAllowed(format!(
                "{field}: the {kind} {key} has to exist, with the annotation {ALLOW_FROM_ANNOTATION}={home}"
            ))),
        }
    }
}

/// Without what editors and `echo` put around a text.
fn text<'a>(secret: &'a Secret, name: &str) -> Result<&'a str, TransferError> {
    let text = str::from_utf8(entry(secret, name)).map_err(|_| unusable(secret, name, "is not UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        Err(unusable(secret, name, "is missing or empty"))
    } else {
        Ok(text)
    }
}

fn unusable(secret: &Secret, name: &str, cause: &str) -> TransferError {
    TransferError::Settings(format!(
        "the entry \"{}\" of the Secret {} {cause}",
        excerpt(name),
        Key::of(secret)
    ))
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

/// No limit on a whole request, since a snapshot may be large; only on silence. TCP keepalive is reqwest's default.
fn http() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_mins(1))
        .redirect(reqwest::redirect::Policy::none())
}

fn transport(client: reqwest::ClientBuilder) -> Result<Transport, TransferError> {
    let client = client
        .build()
        .map_err(|error| TransferError::Store(root_cause(&error)))?;
    Ok(Transport {
        client,
        is_rooted: false,
    })
}

/// Brief, since a whole attempt is retried too, and that shows in the status.
fn retry() -> RetryConfig {
    RetryConfig {
        max_retries: 3,
        ..RetryConfig::default()
    }
}
