//! A resource that has passed validation.

use std::{sync::Arc, time::Duration};

use kube::{Resource, ResourceExt};
use kube_utils::{meta, owner};
use serde_json::json;

use super::{BackupPolicy, Environment, InvalidSpec, Tuning, Wish, pods, refusal::duration, short_hash, validate};
use crate::{
    EtcdCluster, EtcdClusterSpec, Names, Version,
    api::{self, BackupStorage, DeletionPolicy, InitialData, PodSettings, TemplateMetadata},
};

/// As long as clients have to take up a renewed certificate.
const DEFAULT_OVERLAP: Duration = Duration::from_hours(90 * 24);

/// An [`EtcdCluster`] with a valid name and spec, from which its [children](crate::children) follow.
#[derive(Clone, Debug)]
pub struct Cluster {
    resource: Arc<EtcdCluster>,
    /// The resource's own, unless that is refused.
    spec: Arc<EtcdClusterSpec>,
    /// What ties claims, records and backups to the cluster. It outlasts the resource's uid.
    identity: String,
    environment: Environment,
    names: Names,
    size: usize,
    version: Version,
    tuning: Tuning,
    policy: Option<BackupPolicy>,
    initial_wish: Option<Wish>,
    overlap: Duration,
}

impl Cluster {
    /// Validates `resource`.
    pub fn new(resource: impl Into<Arc<EtcdCluster>>, environment: &Environment) -> Result<Self, InvalidSpec> {
        let resource = resource.into();
        Self::under(
            resource.spec.clone(),
            meta::uid(&*resource).to_owned(),
            resource,
            environment,
        )
    }

    /// Validates `spec` in place of the resource's own.
    pub(crate) fn under(
        spec: EtcdClusterSpec,
        identity: String,
        resource: Arc<EtcdCluster>,
        environment: &Environment,
    ) -> Result<Self, InvalidSpec> {
        let names = environment.names_of(&resource);
        validate::name(&names)?;
        let size = validate::size(&spec)?;
        validate::bytes(&spec, size)?;
        let version = validate::version(&spec)?;
        validate::templates(&spec, environment)?;
        validate::stores(&spec)?;
        pods::check(&spec)?;
        let backup = spec.backup.as_ref();
        let initial_wish = backup.map(|backup| Wish::initial(backup, names.cluster()));
        let overlap = spec.ca_rotation.as_ref().map_or("", |rotation| &rotation.overlap);
        Ok(Self {
            tuning: Tuning::new(&spec.etcd.clone().unwrap_or_default())?,
            policy: backup.map(BackupPolicy::new).transpose()?,
            initial_wish: initial_wish.transpose()?.flatten(),
            overlap: duration("caRotation.overlap", overlap)?.unwrap_or(DEFAULT_OVERLAP),
            resource,
            spec: Arc::new(spec),
            identity,
            environment: environment.clone(),
            names,
            size,
            version,
        })
    }

    /// The resource.
    pub fn resource(&self) -> &EtcdCluster {
        &self.resource
    }

    /// The names of its children.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// The number of voters that is asked for.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The version that is asked for.
    pub fn version(&self) -> &Version {
        &self.version
    }

    pub(crate) fn spec(&self) -> &EtcdClusterSpec {
        &self.spec
    }

    pub(crate) fn identity(&self) -> &str {
        &self.identity
    }

    /// What the marks of all its backups start with. A copy of its objects in another namespace differs.
    pub(crate) fn lineage(&self) -> String {
        short_hash(json!([self.names.namespace(), self.identity]))
    }

    /// What the keys end in that this very resource writes and prunes. A copy of its objects in another
    /// Kubernetes cluster has the same lineage, and may run at the same time.
    pub(crate) fn mark(&self) -> String {
        self.mark_under(meta::uid(self.resource()))
    }

    /// The same for the resource that had this uid.
    pub(crate) fn mark_under(&self, uid: &str) -> String {
        self.lineage() + &short_hash(json!(uid))
    }

    /// Whether its claims, records and CA are to outlast the resource.
    pub(crate) fn is_retained(&self) -> bool {
        self.spec.deletion_policy == DeletionPolicy::Retain
    }

    /// Whether `child` has a reference to this very resource.
    pub(crate) fn owns(&self, child: &impl Resource) -> bool {
        let uid = meta::uid(self.resource());
        child.owner_references().iter().any(|owner| owner.uid == uid)
    }

    /// Whether a child that holds no data is its own, or was before a restore from a backup took its owner away.
    pub(crate) fn recognises(&self, child: &impl Resource) -> bool {
        let has_label = meta::label(child, api::NAME_LABEL) == Some(self.names.cluster());
        self.owns(child) || (has_label && owner::controller_of(child).is_none())
    }

    /// Whether a claim, a ConfigMap or a Secret is its own, from this resource or from an earlier one.
    pub(crate) fn keeps(&self, child: &impl Resource) -> bool {
        let has_identity = meta::annotation(child, api::IDENTITY_ANNOTATION) == Some(&self.identity);
        self.owns(child) || (has_identity && owner::controller_of(child).is_none())
    }

    /// Where its backups go, if the spec names a store.
    pub(crate) fn storage(&self) -> Option<&BackupStorage> {
        let storage = self.spec.backup.as_ref()?.storage.as_ref();
        storage.filter(|storage| storage.provider().is_some())
    }

    /// When it is backed up, unless the spec asks for no backups at all.
    pub(crate) fn policy(&self) -> Option<&BackupPolicy> {
        let backup = self.spec.backup.as_ref()?;
        let only_starts = backup.storage.is_none() && self.initial_wish.is_some();
        self.policy.as_ref().filter(|_| !only_starts)
    }

    /// The backup that it is to start with, if it is new.
    pub(crate) fn initial_wish(&self) -> Option<&Wish> {
        self.initial_wish.as_ref()
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.tuning
    }

    /// What names the rotation of the authority that was last asked for. It may be empty.
    pub(crate) fn rotation_id(&self) -> &str {
        self.spec.ca_rotation.as_ref().map_or("", |rotation| rotation.id.trim())
    }

    /// How long a replaced authority is still trusted.
    pub(crate) fn overlap(&self) -> Duration {
        self.overlap
    }

    pub(crate) fn image_repository(&self) -> &str {
        match self.spec.image_repository.trim() {
            "" => &self.environment.etcd_image_repository,
            given => given,
        }
    }

    pub(crate) fn pod_settings(&self) -> Option<&PodSettings> {
        self.spec.template.as_ref()?.spec.as_ref()
    }

    pub(crate) fn initial_data(&self) -> Option<&InitialData> {
        self.spec.backup.as_ref()?.initial_data.as_ref()
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }

    pub(crate) fn is_persistent(&self) -> bool {
        !self.spec.empty_dir
    }

    /// The Pod template's labels and annotations, without those that belong to the operator.
    pub(crate) fn pod_template(&self) -> TemplateMetadata {
        let mut template = self
            .spec()
            .template
            .as_ref()
            .and_then(|template| template.metadata.clone())
            .unwrap_or_default();
        template.labels.retain(|key, _| !is_own_label(key));
        template.annotations.retain(|key, _| !is_own_annotation(key));
        template
    }
}

/// How many of `voters` make a majority.
pub(crate) fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

pub(crate) fn is_own_label(key: &str) -> bool {
    [api::NAME_LABEL, api::VERSION_LABEL, api::ROLE_LABEL].contains(&key)
}

pub(crate) fn is_own_annotation(key: &str) -> bool {
    [
        api::SERVER_CERT_ANNOTATION,
        api::TEMPORARY_MEMBER_ANNOTATION,
        api::RUNNING_AT_ANNOTATION,
        api::NUDGED_AT_ANNOTATION,
        api::SPEC_HASH_ANNOTATION,
        api::UID_ANNOTATION,
        api::USER_ANNOTATION,
        api::TRUST_ANNOTATION,
    ]
    .contains(&key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{cluster, resource};

    #[test]
    fn a_refusal_names_the_field() {
        let template = |metadata| json!({"template": {"metadata": metadata}});
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 1}}});
        for (spec, start) in [
            (json!({"members": 0}), "spec.members"),
            (
                json!({"volumeClaimTemplate": {}}),
                "spec.volumeClaimTemplate.spec.accessModes",
            ),
            (
                json!({"volumeClaimTemplate": {"spec": {"accessModes": ["a"]}}}),
                "spec.volumeClaimTemplate.spec.resources",
            ),
            (
                json!({"emptyDir": true, "volumeClaimTemplate": {"spec": claim}}),
                "spec.emptyDir",
            ),
            (
                json!({"backup": {"initialData": {"from": "Backup"}}}),
                "spec.backup.initialData",
            ),
            (
                json!({"backup": {"initialData": {"from": "Empty", "path": "db_1"}}}),
                "spec.backup.initialData",
            ),
            (
                template(json!({"annotations": {"container.apparmor.security.beta.kubernetes.io/etcd": "unconfined"}})),
                "spec.template.metadata.annotations",
            ),
            (
                json!({"members": 99, "template": {"metadata": {"annotations": {"a": "x".repeat(30_000)}}}}),
                "spec.template: 30037 bytes, where this cluster may have 21183",
            ),
            (
                template(json!({"labels": (0..1001).map(|n| (format!("a{n}"), "")).collect::<serde_json::Value>()})),
                "spec.template.metadata.labels: more than 1000",
            ),
            (
                json!({"volumeClaimTemplate": {"spec": {"accessModes": vec!["a"; 100_000]}}}),
                "spec.volumeClaimTemplate: ",
            ),
            (
                json!({"backup": {"storage": {"gcs": {"path": "x".repeat(20_000)}}}}),
                "spec.backup: ",
            ),
            (
                json!({"defragmentSchedule": "1,".repeat(9000)}),
                "spec.defragmentSchedule: ",
            ),
            (
                json!({"imageRepository": "mirror:5000/etcd:v3.6.1"}),
                "spec.imageRepository",
            ),
            (json!({"caRotation": {"overlap": "soon"}}), "spec.caRotation.overlap"),
            (
                json!({"template": {"spec": {"priorityClassName": "system-node-critical"}}}),
                "spec.template.spec.priorityClassName",
            ),
            (
                json!({"template": {"spec": {"securityContext": {"runAsUser": 0}}}}),
                "spec.template.spec.securityContext.runAsUser",
            ),
            (
                json!({"template": {"spec": {"securityContext": {"seLinuxOptions": {"type": "spc_t"}}}}}),
                "spec.template.spec.securityContext.seLinuxOptions",
            ),
            (
                json!({"backup": {"storage": {"s3": {}, "gcs": {}}}}),
                "spec.backup.storage",
            ),
            (
                json!({"backup": {"initialData": {"from": "Backup", "backupName": "a", "path": "b"}}}),
                "spec.backup.initialData: give a backupName or a path",
            ),
            (json!({"members": -3}), "spec.members"),
            (json!({"members": 100}), "spec.members"),
            (json!({"version": "3.5.9"}), "spec.version: \"3.5.9\" is not"),
            (json!({"version": "v3.3.27"}), "spec.version: v3.3.27 has no learners"),
            (
                template(json!({"labels": {"team": "a b"}})),
                "spec.template.metadata.labels",
            ),
            (
                template(json!({"labels": {"A.io/team": "a"}})),
                "spec.template.metadata.labels",
            ),
            (
                template(json!({"annotations": {"a/b/c": ""}})),
                "spec.template.metadata.annotations",
            ),
            (
                template(json!({"annotations": {"a": "x".repeat(250_000)}})),
                "spec.template.metadata.annotations",
            ),
        ] {
            let refusal = Cluster::new(resource(spec), &Environment::default())
                .unwrap_err()
                .to_string();
            assert!(refusal.starts_with(start), "{refusal}");
        }
    }

    #[test]
    fn the_name_must_fit_in_a_service_name() {
        for (name, is_valid) in [
            ("a".repeat(53), true),
            ("a".repeat(54), false),
            ("1db".into(), false),
            ("a.b".into(), false),
        ] {
            let mut resource = resource(json!({}));
            resource.metadata.name = Some(name.clone());
            assert_eq!(
                Cluster::new(resource, &Environment::default()).is_ok(),
                is_valid,
                "{name}"
            );
        }
    }

    #[test]
    fn a_template_cannot_set_the_operators_own_keys() {
        let metadata = json!({
            "labels": {api::NAME_LABEL: "other", "team": ""},
            "annotations": {api::TEMPORARY_MEMBER_ANNOTATION: "true", "Example.com/Note": "a b"},
        });
        let template = cluster(json!({"template": {"metadata": metadata}})).pod_template();
        assert_eq!(
            json!(template),
            json!({"labels": {"team": ""}, "annotations": {"Example.com/Note": "a b"}})
        );
    }

    #[test]
    fn an_annotation_that_lifts_confinement_needs_an_administrators_leave() {
        let is_valid = |key: &str, allowed: &str| {
            let environment = Environment {
                allowed_annotations: vec![allowed.to_owned()],
                ..Environment::default()
            };
            Cluster::new(
                resource(json!({"template": {"metadata": {"annotations": {key: "false"}}}})),
                &environment,
            )
            .is_ok()
        };
        for key in [
            "k8s.v1.cni.cncf.io/networks",
            "iam.amazonaws.com/role",
            "sidecar.istio.io/proxyImage",
        ] {
            assert_eq!([is_valid(key, "other"), is_valid(key, key)], [false, true], "{key}");
        }
        assert!(is_valid("sidecar.istio.io/inject", "other"));
    }
}
