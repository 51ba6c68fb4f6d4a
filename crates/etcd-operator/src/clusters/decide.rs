//! The decisions of a pass, apart from those on [backups](super::backups), and the next step, which
//! [`members`](crate::members) chooses.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::{ResourceExt, api::ObjectMeta};
use kube_utils::meta;

use super::{
    known::Known,
    observe::{Observed, Shared, Stored},
    remembered::Remembered,
    secrets::{Certificates, Secrets},
};
use crate::{
    Cluster, Names, api,
    backup::Presence,
    certificates::Authority,
    continuous::Progress,
    members::{Decision, Membership, Objects, Step, Warning},
    pods,
    record::Validity,
};

/// All that a pass has found and decided, before its step.
pub(super) struct Findings<'a> {
    pub(super) known: &'a Known,
    pub(super) observed: &'a Observed,
    pub(super) membership: Membership<'a>,
    pub(super) decision: Decision,
    pub(super) presence: Presence,
    /// Of the continuous backup, if one runs.
    pub(super) progress: Option<Progress>,
    /// Whether a pause holds back an edit of the spec, or a write to a child.
    pub(super) is_behind: bool,
}

pub(super) enum Signer {
    Stored(Box<Authority>),
    ToBeIssued {
        /// Whether clients may have certificates of an earlier one.
        has_had_one: bool,
    },
    /// What is wrong with its Secret.
    Unusable(String),
}

/// Members trust only the authority that they started with, so a new one would split the cluster.
pub(super) fn signer(cluster: &Cluster, secrets: &Secrets, stored: &Stored) -> Signer {
    let objects = &stored.objects;
    let mut pods = objects.pods.values().filter(|pod| cluster.owns(&***pod));
    let Some(secret) = &secrets.authority else {
        let has_claims = objects.claims.values().any(|claim| cluster.keeps(&**claim));
        let is_in_use = pods.next().is_some() || (has_claims && !stored.record.is_returning(cluster.resource()));
        return if is_in_use {
            Signer::Unusable("is missing".to_owned())
        } else {
            Signer::ToBeIssued {
                has_had_one: stored.record.has_served,
            }
        };
    };
    match Authority::read(secret) {
        Ok(authority) if pods.all(|pod| authority.is_trusted_by(pod) != Some(false)) => {
            Signer::Stored(authority.into())
        }
        Ok(_) => Signer::Unusable("is not the one that the members trust".to_owned()),
        Err(error) => Signer::Unusable(format!("is unusable: {error}")),
    }
}

/// The first thing that a new member would need, and that is not in place. It goes by what is there, whoever owns it.
pub(super) fn lack(names: &Names, certificates: &Certificates, shared: &Shared) -> Option<String> {
    let selector = Some([(api::NAME_LABEL.to_owned(), names.cluster().to_owned())].into());
    let leading_to_members = |service: Option<&Service>| {
        let spec = service.filter(|service| !meta::is_deleting(*service))?.spec.clone();
        spec.filter(|spec| spec.selector == selector)
    };
    // A member has to be found by its host name before it can be ready.
    let gives_names = leading_to_members(shared.discovery.as_deref()).is_some_and(|spec| {
        spec.cluster_ip.as_deref() == Some("None") && spec.publish_not_ready_addresses == Some(true)
    });
    if certificates.server.is_none() {
        Some("a usable server certificate".to_owned())
    } else if !gives_names {
        Some(format!("the Service {}", names.discovery_service()))
    } else if leading_to_members(shared.client.as_deref()).is_none() {
        Some(format!("the Service {}", names.client_service()))
    } else if shared.account.as_deref().is_none_or(meta::is_deleting) {
        Some(format!("the ServiceAccount {}", names.service_account()))
    } else {
        None
    }
}

/// The members whose objects have to be read live before `step` is taken, given those that have been `read`.
pub(super) fn to_read_live(
    step: &Step,
    membership: &Membership<'_>,
    objects: &Objects,
    read: Option<BTreeSet<String>>,
) -> Option<BTreeSet<String>> {
    // A cache that is behind cannot make these wrong.
    let is_harmless = step.is_idle() || matches!(step, Step::Nudge(_) | Step::OpenGate(_));
    let is_confirmed = read
        .as_ref()
        .is_some_and(|read| step.subject().is_none_or(|name| read.contains(name)));
    if is_harmless || is_confirmed {
        return None;
    }
    let mut members = read.unwrap_or_default();
    members.extend(objects.names().cloned());
    members.extend(membership.peers.iter().map(|peer| peer.name.clone()));
    members.extend(step.subject().map(str::to_owned));
    Some(members)
}

/// The member whose claim or Pod `step` creates. That fails if the name is taken, and starts nothing without the
/// member's ConfigMap. So in a blank cluster, only that has to be read live.
pub(super) fn founder(step: &Step) -> Option<&str> {
    step.subject()
        .filter(|_| matches!(step, Step::CreateClaim(_) | Step::CreatePod(_)))
}

/// What a Pod lacks of its label, the stamps that it has come up and of its uid, and a nudge towards a new certificate.
pub(super) fn missing_marks(known: &Known, pod: &Pod, now: Timestamp) -> Option<ObjectMeta> {
    if !known.cluster.owns(pod) || meta::is_deleting(pod) {
        return None;
    }
    let certificates = &known.certificates;
    let nudged_at = meta::annotation(pod, api::NUDGED_AT_ANNOTATION).and_then(|time| time.parse().ok());
    let server = certificates.server.as_ref().map(|issued| &*issued.certificate);
    let has_other_certificate = meta::annotation(pod, api::SERVER_CERT_ANNOTATION) != server;
    let mut marks = Pod::default();
    if has_other_certificate && nudged_at < certificates.renewed_at {
        marks.metadata = nudge(known, now);
    }
    if pods::has_just_come_up(pod) {
        marks
            .annotations_mut()
            .insert(api::RUNNING_AT_ANNOTATION.to_owned(), format!("{now:.0}"));
    }
    if !pods::is_persistent(pod) && meta::annotation(pod, api::UID_ANNOTATION).is_none() {
        marks
            .annotations_mut()
            .insert(api::UID_ANNOTATION.to_owned(), meta::uid(pod).to_owned());
    }
    let name = known.cluster.names().cluster();
    if meta::label(pod, api::NAME_LABEL) != Some(name) {
        marks.labels_mut().insert(api::NAME_LABEL.to_owned(), name.to_owned());
    }
    Some(marks.metadata).filter(|marks| *marks != ObjectMeta::default())
}

pub(super) fn nudge(known: &Known, now: Timestamp) -> ObjectMeta {
    // Never before the renewal, or a clock that is behind would nudge for ever.
    let time = known.certificates.renewed_at.unwrap_or(now).max(now);
    ObjectMeta {
        annotations: Some([(api::NUDGED_AT_ANNOTATION.to_owned(), time.to_string())].into()),
        ..ObjectMeta::default()
    }
}

/// The warnings that are not about the members.
pub(super) fn warnings(
    known: &Known,
    remembered: &Remembered,
    of_children: &[(Warning, String)],
) -> Vec<(Warning, String)> {
    let mut warnings = of_children.to_vec();
    let refusals = remembered.backups.refusals.iter().cloned();
    warnings.extend(refusals.map(|cause| (Warning::ReferenceNotAllowed, cause)));
    warnings.extend(known.validity.refusal().map(|message| (Warning::InvalidSpec, message)));
    if let Validity::Held(cause) = &known.validity {
        let message =
            format!("the API server would refuse the members' Pods, so the last spec stays in effect: {cause}");
        warnings.push((Warning::ChildRefused, message));
    }
    warnings.extend(known.record.restore_notice().map(|notice| (Warning::Restored, notice)));
    warnings
}
