//! What the members' Pods and the defragmentation's have in common.

use k8s_openapi::api::core::v1::{KeyToPath, SecretVolumeSource, Volume, VolumeMount};

use crate::{Cluster, Version, api};

pub(super) const CA_VOLUME: &str = "ca";
pub(super) const CA_FOLDER: &str = "/etc/etcd-ca";
pub(super) const CERT_VOLUME: &str = "cert";

pub(super) fn image(cluster: &Cluster, version: &Version) -> String {
    format!("{}:{version}", cluster.image_repository())
}

/// The authority's certificate, without its key.
pub(super) fn ca_volume(cluster: &Cluster) -> Volume {
    let certificate = KeyToPath {
        key: api::CA_CERT_FILE.to_owned(),
        path: api::CA_CERT_FILE.to_owned(),
        ..KeyToPath::default()
    };
    secret_volume(CA_VOLUME, cluster.names().ca_secret(), Some(vec![certificate]))
}

pub(super) fn secret_volume(name: &str, secret: String, items: Option<Vec<KeyToPath>>) -> Volume {
    Volume {
        name: name.to_owned(),
        secret: Some(SecretVolumeSource {
            secret_name: Some(secret),
            items,
            ..SecretVolumeSource::default()
        }),
        ..Volume::default()
    }
}

pub(super) fn mount(volume: &str, folder: &str) -> VolumeMount {
    VolumeMount {
        name: volume.to_owned(),
        mount_path: folder.to_owned(),
        read_only: [CA_VOLUME, CERT_VOLUME].contains(&volume).then_some(true),
        ..VolumeMount::default()
    }
}
