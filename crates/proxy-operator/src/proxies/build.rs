//! How each object of an [`Installation`](crate::Installation) is kept.

use etcd_operator::api::EtcdCluster;
use k8s_openapi::api::{
    apps::v1::{Deployment, DeploymentSpec},
    core::v1 as core,
};
use kube::Resource;
use kube_utils::{
    children::{Adoption, Child},
    meta::{annotation, label},
};
use serde::Serialize;

use crate::{
    access::Service,
    api::{
        FIELDS_ANNOTATION, IGNORED_ADDRESS_ANNOTATION, INSTANCE_LABEL, MANAGED_BY_LABEL, REVOKED_ANNOTATION,
        SECRETS_HASH_ANNOTATION,
    },
    kinds::{self, SecretDigest},
};

/// On a Pod template, the hash of the Secrets as of their last change.
const SECRETS_CHECKSUM: &str = "checksum/secrets";

pub(super) trait Manifest: Resource<DynamicType = (), Scope: 'static> + Serialize {}
impl<T: Resource<DynamicType = (), Scope: 'static> + Serialize> Manifest for T {}

/// A child that always has the same fields.
pub(super) fn fixed(object: &impl Manifest) -> Child {
    Child::new(object).adopting(Adoption::Orphan).unrecorded()
}

/// A child with a spec, which loses the fields that we have set and no longer want.
pub(super) fn recorded(object: &impl Manifest) -> Child {
    fixed(object).recorded_in(FIELDS_ANNOTATION)
}

/// The same for another project's kind, whose definition may be of any age.
pub(super) fn foreign(object: &impl Manifest) -> Child {
    recorded(object).lenient()
}

/// A default resource, which the user may edit. One that we have made is taken back; the user's own stays theirs.
pub(super) fn default<K: Manifest>(new: &K, found: Option<&K>) -> Child {
    let child = fixed(new).lenient();
    if found.is_some_and(|found| is_labelled_like(found, new)) {
        adoption(&child)
    } else {
        child.never_repaired()
    }
}

/// Whether a default resource is one that we have made.
pub(super) fn is_labelled_like<K: Resource>(found: &K, new: &K) -> bool {
    [MANAGED_BY_LABEL, INSTANCE_LABEL]
        .iter()
        .all(|key| label(found, key) == label(new, key))
}

/// Stands for a child of any kind where it is only adopted, which goes by nothing but the name.
pub(super) fn orphan(name: &str) -> Child {
    fixed(&core::ConfigMap::default()).named(name).lenient()
}

/// What adopts an object of the child's name, and changes nothing else.
pub(super) fn adoption(child: &Child) -> Child {
    child.clone().repairing_only(&[]).unrecorded()
}

pub(super) fn datastore(cluster: &EtcdCluster) -> Child {
    let child = foreign(cluster).retained();
    match cluster.spec.backup.as_ref().and_then(|it| it.storage.as_ref()) {
        Some(storage) if storage.minio.is_some() => child.without("/spec/backup/storage/gcs"),
        Some(_) => child.without("/spec/backup/storage/minio"),
        None => child,
    }
}

/// What holds a component's `config.yaml`.
pub(super) fn config(holder: &impl Manifest) -> Child {
    fixed(holder).annotation(REVOKED_ANNOTATION, None)
}

/// A write is not given the digest, so it is compared here.
pub(super) fn config_secret(secret: &core::Secret, found: Option<&SecretDigest>) -> Child {
    let is_current = found.is_some_and(|found| found.digest == SecretDigest::digest_of(&secret.data));
    if is_current {
        adoption(&fixed(secret))
    } else {
        config(secret)
    }
}

/// A first hash of the Secrets only goes on record, so that a takeover restarts nothing.
pub(super) fn deployment(mut deployment: Deployment, found: Option<&kinds::Deployment>) -> Child {
    let hash = annotation(&deployment, SECRETS_HASH_ANNOTATION);
    let checksum = found.and_then(|found| match annotation(found, SECRETS_HASH_ANNOTATION) {
        Some(old) if Some(old) != hash => hash,
        _ => found.spec["template"]["metadata"]["annotations"][SECRETS_CHECKSUM].as_str(),
    });
    // The field is an Option before Kubernetes 1.37.
    if let Some(checksum) = checksum.map(str::to_owned)
        && let Some(spec) = Option::<&mut DeploymentSpec>::from(&mut deployment.spec)
    {
        let pod = spec.template.metadata.get_or_insert_default();
        let annotations = pod.annotations.get_or_insert_default();
        annotations.insert(SECRETS_CHECKSUM.into(), checksum);
    }
    recorded(&deployment)
}

/// The address that `service` asks for, if the Service lacked it when it was taken over. Heimdallr's operator
/// asks only as it creates the Service, and users reach that where it is. A later change of address is applied.
pub(super) fn ignored_address(service: &core::Service, found: &Service) -> Option<String> {
    let asked = service.spec.as_ref()?.load_balancer_ip.as_deref()?;
    let is_takeover = annotation(found, FIELDS_ANNOTATION).is_none();
    let is_ignored = is_takeover || annotation(found, IGNORED_ADDRESS_ANNOTATION) == Some(asked);
    (is_ignored && found.load_balancer_ip() != Some(asked)).then(|| asked.to_owned())
}

pub(super) fn service(mut service: core::Service, ignored_address: Option<&str>) -> Child {
    if ignored_address.is_some() {
        service.spec.get_or_insert_default().load_balancer_ip = None;
    }
    recorded(&service).annotation(IGNORED_ADDRESS_ANNOTATION, ignored_address)
}
