//! A Sandbox's Pod, Service and PVCs. Each is declared for a caller that has found its name free, or
//! what has the name to be the Sandbox's own or adoptable.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::util::intstr::IntOrString};
use kube::Resource;
use kube_utils::{
    children::{Adoption, Child},
    meta,
    owner::controller_key,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Profile, Sandbox, SandboxClaim,
    api::{
        SandboxFiles, VolumeClaimTemplate, keys,
        metadata::{Strings, known_creator, label},
    },
    blueprint::spec::{container_index, items},
    name_hash,
    trimmed::{Pod, Volume},
};

const FILES_VOLUME: &str = "sextet-claim-files";

fn child<T: Resource<DynamicType = (), Scope: 'static> + Serialize>(
    sandbox: &Sandbox,
    name: &str,
    object: &T,
) -> Child {
    Child::new(object)
        .named(name)
        .label(keys::NAME_HASH, name_hash(meta::name(sandbox)).as_str())
        .adopting(Adoption::Any)
        .repairing_only(&["/metadata"])
        .unrecorded()
}

/// A Pod that exists follows only the metadata, so it is declared without its spec.
pub(crate) fn pod(sandbox: &Sandbox, existing: Option<&Pod>, profile: Profile) -> Child {
    let template = sandbox.spec.blueprint.pod_template.metadata();
    let name = existing.map_or(meta::name(sandbox), meta::name);
    let listed = |list| existing.and_then(|pod| meta::annotation(pod, list));
    let labels = Propagated::new(&template.labels, listed(keys::PROPAGATED_LABELS));
    let annotations = Propagated::new(&template.annotations, listed(keys::PROPAGATED_ANNOTATIONS));
    let mut pod = child(sandbox, name, &core::Pod::default()).any_version();
    for (key, value) in labels.entries.iter().filter(|(key, _)| **key != keys::NAME_HASH) {
        pod = pod.label(key, *value);
    }
    for (key, value) in &annotations.entries {
        pod = pod.annotation(key, *value);
    }

    let is_claimed = controller_key::<SandboxClaim>(sandbox).is_some();
    let pool = label(sandbox, keys::WARM_POOL).filter(|_| sandbox.is_member());
    pod = pod
        .annotation(keys::PROPAGATED_LABELS, labels.list.as_deref())
        .annotation(keys::PROPAGATED_ANNOTATIONS, annotations.list.as_deref())
        .label(keys::WARM_POOL, pool)
        .label(keys::CLAIM_UID, label(sandbox, keys::CLAIM_UID).filter(|_| is_claimed))
        .label(keys::TEMPLATE_REF_HASH, sandbox.template_hash())
        .label(keys::CREATED_BY, label(sandbox, keys::CREATED_BY).map(known_creator));
    if profile == Profile::V1_0 {
        pod = pod.label(keys::SANDBOX_UID, meta::uid(sandbox));
    }
    match existing {
        Some(_) => pod,
        None => pod.passing_through("/spec", pod_spec(sandbox)),
    }
}

/// Only the label that keeps the Pod under its NetworkPolicy.
pub(super) fn confined_pod(pod: &Pod, template_hash: &str) -> Child {
    let pod = Child::new(&core::Pod::default()).named(meta::name(pod));
    pod.label(keys::TEMPLATE_REF_HASH, template_hash)
        .unrecorded()
        .any_version()
}

/// The labels, or the annotations, that a Pod gets from its template. agent-sandbox lists their keys on the Pod.
struct Propagated<'a> {
    /// Those without a value were listed, and have left the template.
    entries: BTreeMap<&'a str, Option<&'a str>>,
    list: Option<String>,
}

impl<'a> Propagated<'a> {
    fn new(template: &'a Strings, listed: Option<&'a str>) -> Self {
        let is_reserved = |key: &str| {
            key.starts_with("agents.x-k8s.io/")
                || key.starts_with("extensions.agents.x-k8s.io/")
                || key == keys::TRACE_CONTEXT
        };
        let copied = template.iter().filter(|(key, _)| !is_reserved(key));
        let keys: Vec<&str> = copied.clone().map(|(key, _)| key.as_str()).collect();
        let earlier = listed.unwrap_or_default().split_terminator(',').map(|key| (key, None));
        let current = copied.map(|(key, value)| (key.as_str(), Some(value.as_str())));
        Self {
            entries: earlier.chain(current).collect(),
            list: (listed.is_some() || !keys.is_empty()).then(|| keys.join(",")),
        }
    }
}

fn pod_spec(sandbox: &Sandbox) -> Value {
    let blueprint = &sandbox.spec.blueprint;
    let mut spec = blueprint.pod_template.spec.to_value();
    if let Some(files) = sandbox.extras().files.as_ref().filter(|_| spec.is_object()) {
        mount_files(&mut spec, files);
    }
    let entries = blueprint.volume_claim_templates.iter();
    let names: Vec<&str> = entries.map(|entry| entry.metadata.name.as_str()).collect();
    if names.is_empty() || !spec.is_object() {
        return spec;
    }
    let mount = |name: &&str| {
        let claim = core::PersistentVolumeClaimVolumeSource {
            claim_name: sandbox.volume_name(name),
            read_only: None,
        };
        json!(core::Volume {
            name: (*name).to_owned(),
            persistent_volume_claim: Some(claim),
            ..core::Volume::default()
        })
    };
    let others = items(&spec["volumes"]).filter(|volume| !names.contains(&volume["name"].as_str().unwrap_or_default()));
    spec["volumes"] = others.cloned().chain(names.iter().map(mount)).collect();
    spec
}

/// The Secret is optional, so that a member runs before any claim has made it.
fn mount_files(spec: &mut Value, files: &SandboxFiles) {
    let append = |list: &mut Value, item: Value| *list = items(list).cloned().chain([item]).collect();
    let volume = core::Volume {
        name: FILES_VOLUME.into(),
        secret: Some(core::SecretVolumeSource {
            secret_name: Some(files.secret_name.clone()),
            optional: Some(true),
            ..core::SecretVolumeSource::default()
        }),
        ..core::Volume::default()
    };
    append(&mut spec["volumes"], json!(volume));
    let mount = core::VolumeMount {
        name: FILES_VOLUME.into(),
        mount_path: files.mount.mount_path.clone(),
        read_only: Some(true),
        ..core::VolumeMount::default()
    };
    let containers = files.mount.containers().filter_map(|name| container_index(spec, name));
    for index in containers.collect::<BTreeSet<usize>>() {
        if let Some(container) = spec["containers"][index].as_object_mut() {
            append(container.entry("volumeMounts").or_insert(Value::Null), json!(mount));
        }
    }
}

/// A PVC that exists keeps all but our label and its owner. If it is retained, the label is what lets a
/// later Sandbox use it, and keeps a second one off it.
pub(super) fn volume(sandbox: &Sandbox, entry: &VolumeClaimTemplate, existing: Option<&Volume>) -> Child {
    let mut claim = core::PersistentVolumeClaim::default();
    if existing.is_none() {
        claim.metadata.labels = Some(entry.metadata.labels.clone());
        claim.metadata.annotations = Some(entry.metadata.annotations.clone());
    }
    let volume = child(sandbox, &sandbox.volume_name(&entry.metadata.name), &claim)
        .passing_through("/spec", entry.spec.to_value());
    if sandbox.spec.blueprint.retains_volumes() {
        volume.retained()
    } else {
        volume
    }
}

pub(super) fn service(sandbox: &Sandbox, profile: Profile) -> Child {
    let selector = match profile {
        Profile::V0_5 => (keys::NAME_HASH.into(), name_hash(meta::name(sandbox))),
        Profile::V1_0 => (keys::SANDBOX_UID.into(), meta::uid(sandbox).into()),
    };
    let spec = core::ServiceSpec {
        cluster_ip: Some("None".into()),
        selector: Some([selector].into()),
        ports: Some(ports(sandbox)),
        ..core::ServiceSpec::default()
    };
    let service = core::Service {
        spec: Some(spec),
        ..core::Service::default()
    };
    let service = child(sandbox, meta::name(sandbox), &service).any_version();
    // The ports are ours only if the Service was asked for.
    if sandbox.spec.blueprint.service == Some(true) {
        service
            .repairing_only(&["/metadata", "/spec/selector", "/spec/ports"])
            .exact(&["/spec/ports"])
    } else {
        service.repairing_only(&["/metadata", "/spec/selector"])
    }
}

/// One for each number and protocol, under the first of its names that no other has taken.
fn ports(sandbox: &Sandbox) -> Vec<core::ServicePort> {
    let spec = sandbox.spec.blueprint.pod_template.spec.to_value();
    let sidecars = items(&spec["initContainers"]).filter(|container| container["restartPolicy"] == "Always");
    let containers = items(&spec["containers"]).chain(sidecars);
    let mut names = BTreeMap::<(i32, &str), Option<&str>>::new();
    let mut taken = BTreeSet::new();
    for port in containers.flat_map(|container| items(&container["ports"])) {
        let text = |field: &str| port[field].as_str().filter(|text| !text.is_empty());
        let number = port["containerPort"].as_i64().and_then(|number| number.try_into().ok());
        let Some(number) = number.filter(|number| *number != 0) else {
            continue;
        };
        let name = names.entry((number, text("protocol").unwrap_or("TCP"))).or_default();
        if name.is_none() {
            *name = text("name").filter(|name| taken.insert((*name).to_owned()));
        }
    }

    let mut ports = Vec::new();
    for ((port, protocol), name) in names {
        let stem = format!("p-{port}-{}", protocol.to_lowercase());
        let mut generated =
            std::iter::once(stem.clone()).chain((2..=u32::MAX).map(|number| format!("{stem}-{number}")));
        ports.push(core::ServicePort {
            name: name
                .map(str::to_owned)
                .or_else(|| generated.find(|name| taken.insert(name.clone()))),
            port,
            protocol: Some(protocol.into()),
            target_port: Some(IntOrString::Int(port)),
            ..core::ServicePort::default()
        });
    }
    ports
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;
    use kube_utils::children::Step;

    use super::*;
    use crate::fixtures::{edited, parse, sandbox};

    #[test]
    fn metadata_follows_the_template_and_spares_other_parties() {
        let repair = |sandbox: &Sandbox, existing: &Pod, profile| {
            pod(sandbox, Some(existing), profile).step(sandbox, Some(existing))
        };
        let labels = json!({"b": "1", "a": "2", keys::WARM_POOL: "forged"});
        let before = sandbox(json!({"podTemplate": {"metadata": {"labels": labels}}}));
        let made: Pod = parse(pod(&before, None, Profile::V0_5).manifest(&before));
        assert_eq!(
            json!(made.labels()),
            json!({"a": "2", "b": "1", keys::NAME_HASH: name_hash("box")})
        );
        assert_eq!(json!(made.annotations()), json!({keys::PROPAGATED_LABELS: "a,b"}));
        assert_eq!(repair(&before, &made, Profile::V0_5), Step::Leave);

        let meshed = edited(&made, json!({"metadata": {"labels": {"mesh": "on"}}}));
        let labels = json!({"a": null, "b": null, keys::SANDBOX_UID: "box-uid"});
        let patch = json!({"metadata": {"labels": labels, "annotations": {keys::PROPAGATED_LABELS: ""}}});
        assert_eq!(repair(&sandbox(json!({})), &meshed, Profile::V1_0), Step::Patch(patch));
    }

    #[test]
    fn the_spec_passes_through_with_its_volumes_replaced() {
        let spec = json!({"fieldOfTheFuture": 1, "volumes": [{"name": "data", "emptyDir": {}}, {"name": "tmp"}]});
        let volumes = json!([{"metadata": {"name": "data"}, "spec": {}}]);
        let sandbox = sandbox(json!({"podTemplate": {"spec": spec}, "volumeClaimTemplates": volumes}));
        let pod = pod(&sandbox, None, Profile::V1_0).manifest(&sandbox);
        assert_eq!(pod["spec"]["fieldOfTheFuture"], 1);
        assert_eq!(
            pod["spec"]["volumes"],
            json!([{"name": "tmp"}, {"name": "data", "persistentVolumeClaim": {"claimName": "data-box"}}])
        );
    }

    #[test]
    fn ports_are_sorted_and_uniquely_named() {
        let port = |number: i32, name: &str| json!({"containerPort": number, "name": name});
        let spec = json!({
            "containers": [{"ports": [
                port(9090, ""), port(80, "web"), {"containerPort": 53, "protocol": "UDP"}, port(8080, "web"), port(0, "none"),
            ]}],
            "initContainers": [{"ports": [port(1, "init")]}, {"restartPolicy": "Always", "ports": [port(80, "late"), port(7, "p-9090-tcp")]}],
        });
        let ports = ports(&sandbox(json!({"podTemplate": {"spec": spec}})));
        let names: Vec<&str> = ports.iter().map(|port| port.name.as_deref().unwrap()).collect();
        assert_eq!(names, ["p-9090-tcp", "p-53-udp", "web", "p-8080-tcp", "p-9090-tcp-2"]);
    }
}
