//! The conditions in the status.

use jiff::Timestamp;
use kube_utils::{
    Failure, Pass,
    conditions::{self, Verdict},
    meta, owner, pod,
    status::{State, is_paused},
};

use super::fields::{is_news, with_addresses};
use crate::{
    EtcdCluster, EtcdClusterStatus, Names, Phase, backup,
    clusters::{decide::Findings, remembered::Remembered},
    etcd::Change,
    members::{Objects, Step, Warning},
    pods,
    spec::quorum,
};

/// Gives the pass its status and its state.
pub(in crate::clusters) fn report(pass: &mut Pass<EtcdCluster>, findings: &Findings<'_>, remembered: &Remembered) {
    let resource = findings.known.cluster.resource();
    let mut status = findings.known.status.clone();
    let verdicts = [
        ("Available", Some(available(findings))),
        ("Progressing", Some(progressing(findings))),
        ("Degraded", Some(degraded(findings))),
        ("BackupHealthy", backup_healthy(findings)),
        ("Restored", restored(findings)),
        ("RevisionAtRisk", revision_at_risk(findings)),
    ];
    for (type_, verdict) in verdicts {
        set(&mut status, resource, type_, verdict, findings.observed.facts.now);
    }
    if let Some(stored) = resource.status.as_ref().filter(|stored| !is_news(stored, &status)) {
        status.members.clone_from(&stored.members);
    }
    pass.status = status;
    let state = state(findings, remembered.failure_of(&findings.decision.step));
    if !(state.is_ready() && findings.is_behind) {
        pass.report(state);
    }
}

/// For a cluster that nothing is done for. etcd is not asked, so it goes by what the Pods show.
pub(in crate::clusters) fn refused(
    resource: &EtcdCluster,
    names: &Names,
    objects: &Objects,
    cause: &Failure,
    now: Timestamp,
) -> EtcdClusterStatus {
    let mut status = with_addresses(&resource.status.clone().unwrap_or_default(), names);
    let own = objects.pods.values().filter(|pod| owner::controls(resource, &***pod));
    status.ready = own.filter(|pod| pods::is_ready(pod)).count() >= quorum(objects.count_members(resource));
    let reason = cause.reason().unwrap_or_default();
    let message = cause.message();
    let available = if status.ready { Verdict::unknown } else { Verdict::no };
    for (type_, verdict) in [
        ("Available", available(reason, message)),
        ("Progressing", Verdict::no(reason, message)),
        ("Degraded", Verdict::yes(reason, message)),
    ] {
        set(&mut status, resource, type_, Some(verdict), now);
    }
    status
}

/// What the conditions say is wrong or unknown.
pub(in crate::clusters) fn faults(status: &EtcdClusterStatus) -> impl Iterator<Item = String> {
    let faults = status.conditions.iter().filter(|condition| match &*condition.type_ {
        "Available" | "BackupHealthy" => condition.status != "True",
        "Ready" => condition.status == "False",
        "Degraded" => condition.status == "True",
        _ => false,
    });
    faults.map(|condition| format!("{}: {}", condition.reason, condition.message))
}

/// What `Ready` says: the gravest cause why the cluster is not as its spec says.
fn state(findings: &Findings<'_>, failed_step: Option<&Failure>) -> State {
    let cause = gravest(findings).map(|(warning, message)| {
        let state = if warning.needs_a_person() {
            State::stalled
        } else {
            State::reconciling
        };
        state(warning.reason(), message)
    });
    let cause = cause
        .or_else(|| failed_step.map(State::from))
        .or_else(|| pod_trouble(findings));
    let status = &findings.known.status;
    cause.unwrap_or_else(|| match progress(findings) {
        None if status.ready => State::ready("Running", tally(findings)),
        Some(work) if status.ready || !status.creating_completed => State::reconciling(phase(findings), work),
        work => State::reconciling("NoQuorum", work.unwrap_or_else(|| tally(findings))),
    })
}

fn pod_trouble(findings: &Findings<'_>) -> Option<State> {
    if findings.decision.step == Step::Rest {
        return None;
    }
    let pods = findings.observed.objects.pods.values().map(|pod| &**pod);
    let unready =
        pods.filter(|pod| findings.known.cluster.owns(*pod) && !meta::is_deleting(*pod) && !pods::is_ready(pod));
    let mut troubles = unready.filter_map(|pod| pod::Status::from(pod.status.as_ref()?).trouble(meta::name(pod)));
    // That is how each new member waits for its ConfigMap.
    troubles.find(|trouble| trouble.reason != "CreateContainerConfigError")
}

fn available(findings: &Findings<'_>) -> Verdict {
    match gravest(findings) {
        _ if findings.known.status.ready => Verdict::yes("HasQuorum", tally(findings)),
        Some((warning, message)) => Verdict::no(warning.reason(), message),
        None => Verdict::no("NoQuorum", tally(findings)),
    }
}

fn progressing(findings: &Findings<'_>) -> Verdict {
    match progress(findings) {
        None => Verdict::no("Settled", ""),
        Some(work) if findings.known.is_paused => Verdict::no("Paused", work),
        Some(work) => Verdict::yes(phase(findings), work),
    }
}

/// What is being done or awaited, if anything.
fn progress(findings: &Findings<'_>) -> Option<String> {
    Some(match (&findings.decision.step, gravest(findings)) {
        (Step::Rest, _) => return None,
        _ if findings.known.is_paused => "the members are left as they are until the pause ends".to_owned(),
        // A step that is only repeated is no news.
        (Step::FindSource(_) | Step::ListBackups, Some((Warning::QuorumLost | Warning::RestoreFailure, why)))
        | (Step::ListBackups, Some((Warning::BackupsExist | Warning::BackupsUnknown, why)))
        | (
            Step::Wait { .. }
            | Step::Tell {
                change: Change::SetPeerUrl(..),
                ..
            },
            Some((Warning::DatabaseQuotaExceeded, why)),
        )
        | (Step::Wait { why, .. }, _) => why.clone(),
        (step, _) => format!("working on {}", step.subject().unwrap_or("the data")),
    })
}

fn degraded(findings: &Findings<'_>) -> Verdict {
    let status = &findings.known.status;
    let is_whole = matches!(status.phase, Some(Phase::Running | Phase::Updating));
    match gravest(findings) {
        Some((warning, message)) => Verdict::yes(warning.reason(), message),
        None if status.creating_completed && !is_whole => Verdict::yes("MemberDown", tally(findings)),
        None => Verdict::no("AsExpected", ""),
    }
}

fn backup_healthy(findings: &Findings<'_>) -> Option<Verdict> {
    let Findings {
        known,
        membership,
        presence,
        ..
    } = findings;
    let spec = known.cluster.spec().backup.as_ref()?;
    let history = known.status.backup.as_ref();
    Some(backup::verdict(
        spec,
        history,
        presence,
        membership.can_back_up(),
        membership.facts.now,
    ))
}

fn restored(findings: &Findings<'_>) -> Option<Verdict> {
    let record = &findings.known.record;
    Some(match record.restore_notice() {
        Some(notice) => Verdict::yes("Unacknowledged", notice),
        None => Verdict::no("Acknowledged", &record.restored.as_ref()?.path),
    })
}

fn revision_at_risk(findings: &Findings<'_>) -> Option<Verdict> {
    let restored = findings.known.record.unacknowledged();
    if restored.is_some_and(|restored| restored.revision_bump == 0) {
        let message = "the restore could not raise the revision, which has gone back; restart the clients that watch";
        return Some(Verdict::yes("RestoreWithoutRevisionBump", message));
    }
    let version = findings.membership.usable_version();
    let message = format!("a restore on {version} would take the revision back; v3.4.27 and v3.5.10 can raise it");
    (!version.can_bump_revision()).then(|| Verdict::yes("VersionCannotBumpRevision", message))
}

fn gravest<'a>(findings: &'a Findings<'_>) -> Option<&'a (Warning, String)> {
    findings
        .decision
        .warnings
        .iter()
        .filter(|(warning, _)| !warning.is_advice())
        .min()
}

fn phase(findings: &Findings<'_>) -> String {
    format!("{:?}", findings.known.status.phase.unwrap_or(Phase::Pending))
}

fn tally(findings: &Findings<'_>) -> String {
    let voters = findings.known.cluster.size().max(findings.membership.voters().count());
    format!(
        "{} of {voters} voters are healthy",
        findings.membership.healthy_voters()
    )
}

/// During a pause, the conditions go on speaking of the generation that was last reconciled.
fn set(status: &mut EtcdClusterStatus, resource: &EtcdCluster, type_: &str, verdict: Option<Verdict>, now: Timestamp) {
    let generation = if is_paused(resource) {
        status.observed_generation.filter(|generation| *generation >= 0)
    } else {
        resource.metadata.generation
    };
    conditions::set_or_remove(&mut status.conditions, type_, verdict, generation, now);
}
