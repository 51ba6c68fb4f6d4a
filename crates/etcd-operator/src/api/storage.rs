//! Where backups are kept.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// An object store. Of `minio` and `gcs` together, the first is used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupStorage {
    /// An S3 server behind a Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minio: Option<MinioStorage>,
    /// Google Cloud Storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gcs: Option<GcsStorage>,
    /// Amazon S3, or any server that speaks its protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Storage>,
}

/// The store that is in use.
#[derive(Clone, Copy)]
pub(crate) enum Provider<'a> {
    Minio(&'a MinioStorage),
    Gcs(&'a GcsStorage),
    S3(&'a S3Storage),
}

impl BackupStorage {
    pub(crate) fn provider(&self) -> Option<Provider<'_>> {
        let minio = self.minio.as_ref().map(Provider::Minio);
        minio
            .or(self.gcs.as_ref().map(Provider::Gcs))
            .or(self.s3.as_ref().map(Provider::S3))
    }
}

/// A bucket of Amazon S3, or of any server that speaks its protocol.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct S3Storage {
    /// The bucket, which must exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bucket: String,
    /// The folder in the bucket. Objects are named `<path>/<cluster>_<Unix seconds>_<mark>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// The server, such as `https://s3.example.com`. Without a scheme it is HTTPS. By default, Amazon's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoint: String,
    /// By default, `us-east-1`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub region: String,
    /// Whether the bucket is named in a URL's path, and not in its host. By default it is if there is an
    /// `endpoint`, or a dot in its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force_path_style: Option<bool>,
    /// The Secret with the authorities that the server's certificate comes from. By default, the public ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_selector: Option<CaSelector>,
    /// The Secret with the access key, by default in `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without
    /// it, the operator's own credentials are used, if it has been told that this namespace may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential_selector: Option<MinioCredentials>,
}

/// Where a bundle of certificate authorities is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CaSelector {
    /// The Secret's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace. Empty means the cluster's. In another, it needs the annotation
    /// `proxy.f110.dev/allow-from-namespaces`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The Secret's entry with the certificates, as PEM. By default, `ca.crt`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
}

/// An S3 server behind a Service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MinioStorage {
    /// The Service. Its first port is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_selector: Option<ServiceSelector>,
    /// The Secret with the access key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential_selector: Option<MinioCredentials>,
    /// The bucket, which must exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bucket: String,
    /// The folder in the bucket. Objects are named `<path>/<cluster>_<Unix seconds>_<mark>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// Use HTTPS.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secure: bool,
}

/// A reference to a Service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServiceSelector {
    /// The Service's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace. Empty means the cluster's. In another, it needs the annotation
    /// `proxy.f110.dev/allow-from-namespaces`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
}

/// Where an S3 access key is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MinioCredentials {
    /// The Secret's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace. Empty means the cluster's. In another, it needs the annotation
    /// `proxy.f110.dev/allow-from-namespaces`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The Secret's entry with the key's id.
    #[serde(rename = "accessKeyIDKey", default, skip_serializing_if = "is_default")]
    pub access_key_id_key: String,
    /// The Secret's entry with the secret key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_access_key_key: String,
}

/// A bucket in Google Cloud Storage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GcsStorage {
    /// The bucket, which must exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bucket: String,
    /// The folder in the bucket. Objects are named `<path>/<cluster>_<Unix seconds>_<mark>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// The Secret with a service account's key. Without it, the operator's own credentials are used, if it has
    /// been told that this namespace may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential_selector: Option<GcsCredentials>,
}

/// Where a Google service account's key is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GcsCredentials {
    /// The Secret's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace. Empty means the cluster's. In another, it needs the annotation
    /// `proxy.f110.dev/allow-from-namespaces`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The Secret's entry with the key's JSON file.
    #[serde(rename = "serviceAccountJSONKey", default, skip_serializing_if = "is_default")]
    pub service_account_json_key: String,
}
