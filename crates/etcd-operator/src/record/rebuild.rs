//! The record of a cluster that has none: a new one, an inherited one, or one that has lost it.

use std::collections::BTreeSet;

use kube::core::ObjectMeta;
use kube_utils::{conditions, meta};

use super::{Record, Restoration, has_served};
use crate::{
    EtcdCluster, Version, api,
    children::{
        REVISION_MARGIN,
        bootstrap::{Bootstrap, Standing},
    },
    members::{Objects, claims::is_unbound},
    pods,
};

/// What an empty `spec.version` means to upstream, and meant to the first release.
const INHERITED_VERSION: &str = "v3.5.1";

impl Record {
    /// `identity` is what the ConfigMap of an unreadable record still says.
    pub(crate) fn rebuild(resource: &EtcdCluster, objects: &Objects, identity: Option<&str>) -> Self {
        let mut record = Self::new(resource);
        if let Some(identity) = identity.or_else(|| shared_identity(resource, objects)) {
            identity.clone_into(&mut record.identity);
        }
        let is_own = |metadata: &ObjectMeta| {
            let controller = controller(metadata);
            controller.map_or(identity_of(metadata) == Some(&record.identity), |uid| {
                uid == meta::uid(resource)
            })
        };
        let pods: Vec<_> = objects.pods.values().filter(|pod| is_own(&pod.metadata)).collect();
        let claims: Vec<_> = objects
            .claims
            .values()
            .filter(|claim| is_own(&claim.metadata))
            .collect();
        let maps = objects.bootstraps.values().filter(|map| is_own(&map.metadata));
        let bootstraps: Vec<Bootstrap> = maps.map(|map| Bootstrap::read(map)).collect();
        let status = resource.status.clone().unwrap_or_default();

        record.has_served = has_served(&status) || status.restored.is_some();
        if record.identity != record.resource_uid && pods.is_empty() {
            record.resource_uid.clear();
            record.has_served |= claims.iter().any(|claim| !is_unbound(claim));
        }
        let is_new = !record.has_served && pods.is_empty();
        record.streams_by_default = is_new || conditions::find(&status.conditions, api::CONTINUOUS_BACKUP).is_some();
        let voters = bootstraps
            .iter()
            .filter(|bootstrap| bootstrap.standing == Standing::Voter);
        let proven = voters.filter_map(|bootstrap| bootstrap.version.clone()).min();
        let version: Option<Version> = proven.or_else(|| pods.iter().filter_map(|pod| pods::version(pod)).min());
        let inherited = (has_served(&status) && resource.spec.version.is_empty()).then(|| INHERITED_VERSION.to_owned());
        record.version = version.map(|version| version.to_string()).or(inherited);
        record.is_on_empty_dir = pods.iter().any(|pod| !pods::is_persistent(pod))
            || (record.has_served && claims.is_empty() && resource.spec.volume_claim_template.is_none());

        if let Some(restored) = status.restored {
            // All its backups may be from before that restore raised the revision.
            let attempts = status.backup.iter().flat_map(|backup| &backup.backup_status_history);
            let newest = attempts.map(|attempt| attempt.etcd_revision).max().unwrap_or_default();
            record.highest_revision = newest.saturating_add(REVISION_MARGIN);
            record.restoring = (!restored.completed).then(|| Restoration {
                id: "inherited".to_owned(),
                path: restored.path,
                taken_at: restored.backup_time.map(|time| time.0).unwrap_or_default(),
                revision_bump: record.highest_revision.saturating_add(REVISION_MARGIN),
                ..Restoration::default()
            });
        }
        record
    }
}

/// The identity that the claims and ConfigMaps of this name agree on.
fn shared_identity<'a>(resource: &EtcdCluster, objects: &'a Objects) -> Option<&'a str> {
    let claims = objects.claims.values().map(|claim| &claim.metadata);
    let all = claims.chain(objects.bootstraps.values().map(|map| &map.metadata));
    let free = all.filter(|metadata| controller(metadata).is_none_or(|uid| uid == meta::uid(resource)));
    let identities: BTreeSet<&str> = free.filter_map(identity_of).collect();
    identities.first().copied().filter(|_| identities.len() == 1)
}

fn identity_of(metadata: &ObjectMeta) -> Option<&str> {
    metadata
        .annotations
        .as_ref()?
        .get(api::IDENTITY_ANNOTATION)
        .map(String::as_str)
}

fn controller(metadata: &ObjectMeta) -> Option<&str> {
    metadata
        .owner_references
        .iter()
        .flatten()
        .find(|owner| owner.controller == Some(true))
        .map(|owner| &*owner.uid)
}
