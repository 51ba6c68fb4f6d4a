//! The Secrets and Services that a store needs, and whether a cluster may use them.

use k8s_openapi::api::core::v1::{Secret, Service};
use kube_utils::{
    Key, Object,
    names::{is_dns_label, is_subdomain},
    reference::is_allowed,
    text::excerpt,
};

use super::Locator;
use crate::{
    Cluster,
    api::{
        ALLOW_FROM_ANNOTATION, BackupStorage, CaSelector, GcsCredentials, MinioCredentials, Provider, ServiceSelector,
    },
    certificates::entry,
    transfer::TransferError,
};

/// An object that the spec names.
#[derive(Clone, Copy)]
pub(super) struct Reference<'a> {
    field: &'static str,
    namespace: &'a str,
    name: &'a str,
}

macro_rules! references {
    ($($selector:ty => $field:literal),+) => {$(
        impl<'a> From<&'a $selector> for Reference<'a> {
            fn from(selector: &'a $selector) -> Self {
                Self { field: $field, namespace: &selector.namespace, name: &selector.name }
            }
        }
    )+};
}

references! {
    MinioCredentials => "credentialSelector",
    GcsCredentials => "credentialSelector",
    CaSelector => "caSelector",
    ServiceSelector => "serviceSelector"
}

impl Locator {
    /// What keeps the cluster from using each thing outside its namespace that its store needs.
    pub(crate) async fn obstacles(&self, cluster: &Cluster) -> Vec<TransferError> {
        let Some(provider) = cluster.storage().and_then(BackupStorage::provider) else {
            return Vec::new();
        };
        let (keys, authorities, service) = match provider {
            Provider::Minio(it) => (to(&it.credential_selector), None, to(&it.service_selector)),
            Provider::S3(it) => (to(&it.credential_selector), to(&it.ca_selector), None),
            Provider::Gcs(it) => (to(&it.credential_selector), None, None),
        };
        let mut obstacles = Vec::new();
        if keys.is_none() && !matches!(provider, Provider::Minio(_)) {
            obstacles.extend(check_ambient(cluster).err());
        }
        let is_elsewhere = |it: &Reference<'_>| !["", cluster.names().namespace()].contains(&it.namespace);
        for secret in [keys, authorities] {
            if let Some(secret) = secret.filter(is_elsewhere) {
                obstacles.extend(self.fetch::<Secret>(secret, cluster).await.err());
            }
        }
        if let Some(service) = service.filter(is_elsewhere) {
            obstacles.extend(self.fetch::<Service>(service, cluster).await.err());
        }
        obstacles
    }

    pub(super) async fn fetch<K: Object>(&self, to: Reference<'_>, cluster: &Cluster) -> Result<K, TransferError> {
        let Reference { field, namespace, name } = to;
        let home = cluster.names().namespace();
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
pub(super) fn text<'a>(secret: &'a Secret, name: &str) -> Result<&'a str, TransferError> {
    let text = str::from_utf8(entry(secret, name)).map_err(|_| unusable(secret, name, "is not UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        Err(unusable(secret, name, "is missing or empty"))
    } else {
        Ok(text)
    }
}

pub(super) fn unusable(secret: &Secret, name: &str, cause: &str) -> TransferError {
    TransferError::Settings(format!(
        "the entry \"{}\" of the Secret {} {cause}",
        excerpt(name),
        Key::of(secret)
    ))
}

/// Fails unless the cluster may use the credentials in the operator's environment.
pub(super) fn check_ambient(cluster: &Cluster) -> Result<(), TransferError> {
    let home = cluster.names().namespace();
    let allowed = &cluster.environment().ambient_credentials_namespaces;
    if allowed.iter().any(|namespace| [home, "*"].contains(&namespace.trim())) {
        return Ok(());
    }
    Err(TransferError::NotAllowed(format!(
        "credentialSelector: name a Secret, or add {home} to the operator's --ambient-credentials-namespaces"
    )))
}

#[expect(clippy::ref_option, reason = "it is given fields")]
fn to<'a, T>(selector: &'a Option<T>) -> Option<Reference<'a>>
where
    &'a T: Into<Reference<'a>>,
{
    selector.as_ref().map(Into::into)
}
