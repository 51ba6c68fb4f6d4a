//! The decisions of a pass, apart from the next step, which [`members`](crate::members) chooses.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::ObjectMeta};
use kube_utils::{
    meta,
    time::{later, until},
};

use super::{
    known::Known,
    observe::{Observed, Stored},
    remembered::Remembered,
    secrets::{CLOCK_SKEW, Secrets},
};
use crate::{
    Cluster, api,
    backup::{self, Presence, Pruning},
    certificates::{self, Certificate, Identity},
    etcd::Change,
    members::{Decision, Membership, Objects, Step, Warning},
    pods,
};

/// Secrets are not watched, so it takes a pass to see that one has been annotated.
const REFUSAL_PAUSE: Duration = Duration::from_secs(10);

/// All that a pass has found and decided, before its step.
pub(super) struct Findings<'a> {
    pub(super) known: &'a Known,
    pub(super) observed: &'a Observed,
    pub(super) membership: Membership<'a>,
    pub(super) decision: Decision,
    pub(super) presence: Presence,
    /// Whether a pause holds back an edit of the spec, or a write to a child.
    pub(super) is_behind: bool,
}

pub(super) enum Authority {
    Stored(Box<Identity>),
    ToBeIssued {
        /// Whether clients may have certificates of an earlier one.
        has_had_one: bool,
    },
    /// What is wrong with its Secret.
    Unusable(String),
}

pub(super) enum BackupStep<'a> {
    /// Gives up the turn that a backup waits for.
    GiveWay,
    Nothing,
    Wait(Duration),
    Prune(Pruning),
    TakeFrom(&'a str),
}

/// Members trust only the authority that they started with, so a new one would split the cluster.
pub(super) fn authority(cluster: &Cluster, secrets: &Secrets, stored: &Stored) -> Authority {
    let objects = &stored.objects;
    let mut pods = objects.pods.values().filter(|pod| cluster.owns(&***pod));
    let Some(secret) = &secrets.authority else {
        let has_claims = objects.claims.values().any(|claim| cluster.keeps(&**claim));
        let is_in_use = pods.next().is_some() || (has_claims && !stored.record.is_returning(cluster.resource()));
        return if is_in_use {
            Authority::Unusable("is missing".to_owned())
        } else {
            Authority::ToBeIssued {
                has_had_one: stored.record.has_served,
            }
        };
    };
    let shown = pods.filter_map(|pod| meta::annotation(&**pod, api::SERVER_CERT_ANNOTATION));
    let mut shown = shown.filter_map(|pem| Certificate::from_pem(pem.as_bytes()).ok());
    match certificates::load_authority(secret) {
        Ok(authority) if shown.all(|leaf| leaf.is_issued_by(authority.certificate())) => {
            Authority::Stored(authority.into())
        }
        Ok(_) => Authority::Unusable("is not the one that the members trust".to_owned()),
        Err(error) => Authority::Unusable(format!("is unusable: {error}")),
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

/// What a Pod lacks of its label, the stamps that it has come up and of its uid, and a nudge towards a new certificate.
pub(super) fn missing_marks(known: &Known, pod: &Pod, now: Timestamp) -> Option<ObjectMeta> {
    if !known.cluster.owns(pod) || meta::is_deleting(pod) {
        return None;
    }
    let certificates = &known.certificates;
    let nudged_at = meta::annotation(pod, api::NUDGED_AT_ANNOTATION).and_then(|time| time.parse().ok());
    let has_other_certificate = meta::annotation(pod, api::SERVER_CERT_ANNOTATION) != certificates.server.as_deref();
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
    warnings.extend(known.record.restore_notice().map(|notice| (Warning::Restored, notice)));
    warnings
}

pub(super) fn backups<'a>(findings: &'a Findings<'_>, remembered: &Remembered) -> BackupStep<'a> {
    let Findings {
        known,
        membership,
        presence,
        ..
    } = findings;
    if matches!(presence, Presence::NotAllowed(_)) {
        return BackupStep::Wait(REFUSAL_PAUSE);
    }
    let facts = membership.facts;
    let step = if known.is_paused {
        &Step::Rest
    } else {
        &findings.decision.step
    };
    let starts_job = matches!(
        step,
        Step::CompareData
            | Step::Tell {
                change: Change::Defragment,
                ..
            }
    );
    let is_calm = membership.can_back_up() && !starts_job && (known.status.ready || facts.was_ready);
    let Some(spec) = known.cluster.spec().backup.as_ref().filter(|_| is_calm) else {
        return BackupStep::GiveWay;
    };
    if remembered.running.is_some() {
        return BackupStep::Nothing;
    }
    let backups = &remembered.backups;
    let may_prune = backups.is_pruning_due && !known.is_paused && membership.dissenters().next().is_none();
    if let Some(keep) = backup::kept(spec).filter(|_| may_prune) {
        // A restore chooses by the history, so what that names has to stay.
        let protected = facts
            .backups
            .iter()
            .take(keep)
            .map(|backup| backup.path.clone())
            .collect();
        let inherited_at = later(meta::created_at(known.cluster.resource()), CLOCK_SKEW);
        // By then, an original that still runs has shown itself with a backup.
        let has_waited = until(facts.now, inherited_at) / 2 >= backup::interval(spec);
        let earlier = known.record.earlier_uids.iter().filter(|_| has_waited);
        return BackupStep::Prune(Pruning {
            keep,
            protected,
            inherited: earlier.map(|uid| known.cluster.mark_under(uid)).collect(),
            inherited_at,
        });
    }
    let is_lacking = matches!(presence, Presence::Due | Presence::Missing(_));
    let due = match known.status.backup.as_ref() {
        // The failures so far were with other settings or rights, or before the operator's restart.
        Some(history) if (is_lacking || !history.succeeded) && !backups.has_tried => backup::next_key_at(history),
        history => backup::next_due(
            spec,
            history,
            backups.failed_at,
            is_lacking || membership.awaits_backup(),
        ),
    };
    match (until(due, facts.now), membership.backup_source(step)) {
        (Duration::ZERO, Some(source)) => BackupStep::TakeFrom(&source.name),
        (Duration::ZERO, None) => BackupStep::Nothing,
        (wait, _) => BackupStep::Wait(wait),
    }
}
