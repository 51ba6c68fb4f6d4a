//! The checks that a resource has to pass.

use std::collections::BTreeMap;

use kube_utils::{
    confinement,
    names::{is_dns_label, is_label_value, is_qualified_name},
    text::excerpt,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Environment, InvalidSpec, refusal::check_amount};
use crate::{
    EtcdClusterSpec, Names, Version,
    api::{self, BackupStorage, TemplateMetadata},
};

/// Far more than etcd works well with. It bounds the work of a pass.
const MOST_MEMBERS: usize = 99;
/// The API server's limit of 256 KiB, less room for the annotations that the operator adds.
const ANNOTATION_BYTES: usize = 240 * 1024;
/// Of labels, and of annotations.
const MOST_KEYS: usize = 1000;
/// As JSON. The record holds the whole spec, and a ConfigMap at most 1 MiB.
const TEMPLATE_BYTES: usize = 256 * 1024;
const SETTINGS_BYTES: usize = 16 * 1024;
/// Of the copies of one template. Each member has one, which the operator caches and hashes.
const COPIES_BYTES: usize = 2 << 20;

pub(super) fn name(names: &Names) -> Result<(), InvalidSpec> {
    let service = names.discovery_service();
    if service.starts_with(|first: char| first.is_ascii_lowercase()) && is_dns_label(&service) {
        return Ok(());
    }
    Err(InvalidSpec(format!(
        "metadata.name: {service} is no valid Service name; use at most 53 letters, digits and dashes, \
         starting with a letter"
    )))
}

pub(super) fn size(spec: &EtcdClusterSpec) -> Result<usize, InvalidSpec> {
    match usize::try_from(spec.members) {
        Ok(size @ 1..=MOST_MEMBERS) => Ok(size),
        _ => Err(InvalidSpec(format!("spec.members: must be from 1 to {MOST_MEMBERS}"))),
    }
}

pub(super) fn bytes(spec: &EtcdClusterSpec, members: usize) -> Result<(), InvalidSpec> {
    let each = TEMPLATE_BYTES.min(COPIES_BYTES / members);
    let fields = [
        ("template", json_bytes(&spec.template), each),
        ("volumeClaimTemplate", json_bytes(&spec.volume_claim_template), each),
        ("backup", json_bytes(&spec.backup), SETTINGS_BYTES),
        ("resources", json_bytes(&spec.resources), SETTINGS_BYTES),
        ("etcd", json_bytes(&spec.etcd), SETTINGS_BYTES),
        ("caRotation", json_bytes(&spec.ca_rotation), SETTINGS_BYTES),
        ("defragmentSchedule", spec.defragment_schedule.len(), SETTINGS_BYTES),
    ];
    let excess = fields.into_iter().find(|(_, bytes, most)| bytes > most);
    excess.map_or(Ok(()), |(field, bytes, most)| {
        Err(InvalidSpec(format!(
            "spec.{field}: {bytes} bytes, where this cluster may have {most}"
        )))
    })
}

pub(super) fn version(spec: &EtcdClusterSpec) -> Result<Version, InvalidSpec> {
    let tag = if spec.version.is_empty() {
        api::DEFAULT_VERSION
    } else {
        &spec.version
    };
    let cause = match tag.parse::<Version>() {
        Ok(version) if version.is_at_least([3, 4, 0]) => return Ok(version),
        Ok(version) => format!("{version} has no learners; use v3.4.0 or later"),
        Err(error) => error.to_string(),
    };
    Err(InvalidSpec(format!("spec.version: {cause}")))
}

/// Without this, a member would be stopped for a Pod or a claim that the API server then refuses.
pub(super) fn templates(spec: &EtcdClusterSpec, environment: &Environment) -> Result<(), InvalidSpec> {
    if let Some(metadata) = spec.template.as_ref().and_then(|template| template.metadata.as_ref()) {
        check_metadata("template", Some(metadata))?;
        check_confinement(metadata, environment)?;
    }
    let Some(claim) = &spec.volume_claim_template else {
        return Ok(());
    };
    check_metadata("volumeClaimTemplate", claim.metadata.as_ref())?;
    check_claim(&json!(claim.spec))?;
    if spec.empty_dir {
        return Err(InvalidSpec(
            "spec.emptyDir: it cannot go with a volumeClaimTemplate".to_owned(),
        ));
    }
    Ok(())
}

pub(super) fn stores(spec: &EtcdClusterSpec) -> Result<(), InvalidSpec> {
    let Some(backup) = &spec.backup else { return Ok(()) };
    let initial = backup.initial_data.as_ref().and_then(|data| data.storage.as_ref());
    let is_ambiguous = |it: &BackupStorage| it.s3.is_some() && (it.minio.is_some() || it.gcs.is_some());
    for (field, storage) in [
        ("backup.storage", backup.storage.as_ref()),
        ("backup.initialData.storage", initial),
    ] {
        if storage.is_some_and(is_ambiguous) {
            return Err(InvalidSpec::at(field, "s3 cannot go with another store"));
        }
    }
    Ok(())
}

fn check_confinement(metadata: &TemplateMetadata, environment: &Environment) -> Result<(), InvalidSpec> {
    let mut ways_out = metadata
        .annotations
        .iter()
        .filter(|(key, value)| is_loosened_by(key, value));
    ways_out.find(|(key, _)| !environment.allowed_annotations.contains(key)).map_or(Ok(()), |(key, _)| {
        Err(InvalidSpec(format!(
            "spec.template.metadata.annotations: \"{}\" would lift the members' confinement, so it needs to be in the \
             operator's --allowed-annotations",
            excerpt(key)
        )))
    })
}

fn check_metadata(field: &str, metadata: Option<&TemplateMetadata>) -> Result<(), InvalidSpec> {
    let Some(TemplateMetadata { labels, annotations }) = metadata else {
        return Ok(());
    };
    let refuse = |part: &str, cause: String| Err(InvalidSpec(format!("spec.{field}.metadata.{part}: {cause}")));
    for (part, keys) in [("labels", labels), ("annotations", annotations)] {
        if keys.len() > MOST_KEYS {
            return refuse(part, format!("more than {MOST_KEYS} keys"));
        }
    }
    let is_label = |key: &str, value: &str| is_qualified_name(key) && is_label_value(value);
    if let Some((key, value)) = labels.iter().find(|(key, value)| !is_label(key, value)) {
        return refuse(
            "labels",
            format!("\"{}: {}\" is no valid label", excerpt(key), excerpt(value)),
        );
    }
    if let Some(key) = annotations
        .keys()
        .find(|key| !is_qualified_name(&key.to_ascii_lowercase()))
    {
        return refuse("annotations", format!("\"{}\" is no valid key", excerpt(key)));
    }
    if bytes_in(annotations) > ANNOTATION_BYTES {
        return refuse("annotations", format!("more than {ANNOTATION_BYTES} bytes"));
    }
    Ok(())
}

fn check_claim(spec: &Value) -> Result<(), InvalidSpec> {
    let is_missing = |field: &&str| {
        let value = field.split('.').fold(spec, |value, name| &value[name]);
        value.is_null() || value.as_array().is_some_and(Vec::is_empty)
    };
    let missing = ["accessModes", "resources.requests.storage"]
        .into_iter()
        .find(is_missing);
    if let Some(field) = missing {
        return Err(InvalidSpec(format!(
            "spec.volumeClaimTemplate.spec.{field}: a claim needs it"
        )));
    }
    let size = &spec["resources"]["requests"]["storage"];
    let size = size.as_str().map_or_else(|| size.to_string(), str::to_owned);
    check_amount("volumeClaimTemplate.spec.resources.requests.storage", &size)
}

/// Whether a Pod's annotation would lift the members' confinement.
fn is_loosened_by(key: &str, value: &str) -> bool {
    // Members bring their own TLS, so meshes are often told to leave them alone.
    let leaves_mesh = key == "sidecar.istio.io/inject"
        || [
            "traffic.sidecar.istio.io/",
            "config.linkerd.io/skip-",
            "config.linkerd.io/opaque-",
        ]
        .iter()
        .any(|start| key.starts_with(start));
    confinement::is_lifted_by(key, value) && !leaves_mesh
}

fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

fn bytes_in(entries: &BTreeMap<String, String>) -> usize {
    entries.iter().map(|(key, value)| key.len() + value.len()).sum()
}
