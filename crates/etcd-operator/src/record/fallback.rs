//! The spec to go by, when the resource's own may be refused.

use std::sync::Arc;

use kube_utils::status::is_paused;

use super::Record;
use crate::{
    Cluster, Environment, EtcdCluster, EtcdClusterSpec, InvalidSpec,
    api::{BackupSpec, DeletionPolicy, RestorePolicy},
};

/// The cluster to keep.
pub(crate) struct InEffect {
    pub(crate) cluster: Cluster,
    pub(crate) validity: Validity,
}

/// How the spec in effect relates to the resource's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Validity {
    Valid,
    /// The spec has been edited during a pause, so the one from before is in effect.
    Postponed,
    /// The API server would refuse the Pods of the resource's spec, for this cause, so the last one is in effect.
    Held(String),
    /// The last valid spec is in effect.
    Reverted(InvalidSpec),
    /// No valid spec is known, so the refused fields are left out. Nobody asked for the result, so it
    /// serves only for repairs and backups.
    Salvaged(InvalidSpec),
}

impl Validity {
    /// What users are told.
    pub(crate) fn refusal(&self) -> Option<String> {
        match self {
            Self::Valid | Self::Postponed | Self::Held(_) => None,
            Self::Reverted(cause) => Some(format!("{cause}; the last valid spec stays in effect")),
            Self::Salvaged(cause) => Some(format!("{cause}; only repairs and backups go on")),
        }
    }
}

impl Record {
    /// The cluster as the resource asks for it, if that gives the Pods fields that the API server has yet to judge.
    pub(crate) fn untried(&self, resource: &Arc<EtcdCluster>, environment: &Environment) -> Option<Cluster> {
        let last = self.last_valid_spec.as_ref()?;
        let given = &resource.spec;
        let is_same = (&last.template, &last.resources, &last.image_repository)
            == (&given.template, &given.resources, &given.image_repository);
        if is_same || self.is_returning(resource) || is_paused(&**resource) {
            return None;
        }
        Cluster::new(Arc::clone(resource), environment).ok()
    }

    /// `members` is how many the cluster has, as far as its objects show. `refusal` is the API server's of
    /// an [untried](Self::untried) Pod.
    pub(crate) fn in_effect(
        &mut self,
        resource: &Arc<EtcdCluster>,
        members: usize,
        refusal: Option<String>,
        environment: &Environment,
    ) -> Result<InEffect, InvalidSpec> {
        let validate = |mut spec: EtcdClusterSpec| {
            if let Some(version) = self.version.clone().filter(|_| spec.version.is_empty()) {
                spec.version = version;
            }
            Cluster::under(spec, self.identity.clone(), Arc::clone(resource), environment)
        };
        let in_effect = |cluster, validity| Ok(InEffect { cluster, validity });
        let given = &resource.spec;
        // A new resource is held to its own spec, and not to that of a deleted one.
        let is_new = self.is_succeeded(resource);
        let earlier = || {
            let last = self.last_valid_spec.clone().filter(|last| !is_new && last != given)?;
            validate(cautious(last, given)).ok()
        };
        let cause = match validate(given.clone()) {
            Ok(cluster) => {
                if let Some(earlier) = is_paused(&**resource).then(earlier).flatten() {
                    return in_effect(earlier, Validity::Postponed);
                }
                if let Some((cause, earlier)) = refusal.and_then(|cause| Some((cause, earlier()?))) {
                    return in_effect(earlier, Validity::Held(cause));
                }
                self.last_valid_spec = Some(given.clone());
                return in_effect(cluster, Validity::Valid);
            }
            Err(cause) if is_new => return Err(cause),
            Err(cause) => cause,
        };
        if let Some(earlier) = earlier() {
            return in_effect(earlier, Validity::Reverted(cause));
        }
        let mut spec = given.clone();
        loop {
            let refusal = match validate(spec.clone()) {
                Ok(cluster) => return in_effect(cluster, Validity::Salvaged(cause)),
                Err(refusal) => refusal,
            };
            spec = without(&spec, &refusal, members)
                .filter(|less| members > 0 && *less != spec)
                .ok_or(cause.clone())?;
        }
    }
}

/// A policy that protects data counts as soon as it is asked for.
fn cautious(mut last: EtcdClusterSpec, given: &EtcdClusterSpec) -> EtcdClusterSpec {
    if given.deletion_policy == DeletionPolicy::Retain {
        last.deletion_policy = DeletionPolicy::Retain;
    }
    if given.restore_policy == RestorePolicy::Manual {
        last.restore_policy = RestorePolicy::Manual;
    }
    last
}

fn without(spec: &EtcdClusterSpec, refusal: &InvalidSpec, members: usize) -> Option<EtcdClusterSpec> {
    let mut spec = spec.clone();
    match refusal.field()? {
        "members" => spec.members = members.try_into().ok()?,
        "version" => spec.version.clear(),
        "template" => spec.template = None,
        "volumeClaimTemplate" => spec.volume_claim_template = None,
        "defragmentSchedule" => spec.defragment_schedule.clear(),
        "emptyDir" => spec.empty_dir = false,
        "imageRepository" => spec.image_repository.clear(),
        "resources" => spec.resources = None,
        "etcd" => spec.etcd = None,
        "caRotation" => spec.ca_rotation = None,
        "backup" => {
            let backup = spec.backup.take()?;
            spec.backup = Some(BackupSpec {
                interval_in_seconds: backup.interval_in_seconds,
                // What was to be kept is unknown, so nothing goes.
                max_backups: if backup.max_age.is_empty() {
                    backup.max_backups
                } else {
                    -1
                },
                continuous: backup.continuous,
                storage: backup.storage,
                ..BackupSpec::default()
            });
        }
        _ => return None,
    }
    Some(spec)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::resource;

    fn in_effect(record: &mut Record, spec: Value, members: usize) -> Option<InEffect> {
        record
            .in_effect(&Arc::new(resource(spec)), members, None, &Environment::default())
            .ok()
    }

    #[test]
    fn a_refused_spec_changes_nothing_but_a_policy_that_protects_data() {
        let mut record = Record::new(&resource(json!({})));
        in_effect(&mut record, json!({"deletionPolicy": "Delete"}), 0).unwrap();
        let edit = json!({"members": 1, "version": "3.4.16", "restorePolicy": "Manual"});
        let InEffect { cluster, validity } = in_effect(&mut record, edit, 3).unwrap();
        assert!(matches!(validity, Validity::Reverted(_)));
        assert_eq!(*cluster.spec(), resource(json!({"restorePolicy": "Manual"})).spec);
    }

    #[test]
    fn without_a_valid_spec_the_members_stand_in_for_the_refused_fields() {
        let mut record = Record {
            version: Some("v3.4.16".to_owned()),
            ..Record::new(&resource(json!({})))
        };
        let spec = json!({"members": 0, "version": "3.4.16", "volumeClaimTemplate": {}, "antiAffinity": true});
        assert!(in_effect(&mut record, spec.clone(), 0).is_none());
        let InEffect { cluster, validity } = in_effect(&mut record, spec.clone(), 5).unwrap();
        assert!(matches!(validity, Validity::Salvaged(_)) && record.last_valid_spec.is_none());
        assert_eq!(
            *cluster.spec(),
            resource(json!({"members": 5, "version": "v3.4.16", "antiAffinity": true})).spec
        );
        record.version = Some("v3.3.27".to_owned());
        assert!(in_effect(&mut record, spec, 5).is_none());
    }
}
