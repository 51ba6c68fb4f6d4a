//! A Sandbox's status, from what a pass left behind.

use std::time::Duration;

use jiff::Timestamp;
use kube_utils::{
    Failure,
    conditions::{self, Verdict},
    meta::{self, created_at, is_deleting},
    owner,
    status::{Health, State},
    time::later,
};

use super::{
    apply::Applied,
    observe::{FoundPod, Mode, Observed},
    record::Record,
};
use crate::{
    Options, Profile, Sandbox,
    api::{
        OperatingMode, SandboxStatus, keys,
        reasons::{
            DEPENDENCIES_NOT_READY, DEPENDENCIES_READY, FINISHED, INVALID_CONFIGURATION, MULTIPLE_PODS, NOT_FINISHED,
            NOT_SUSPENDED, POD_ABSENT, POD_FAILED, POD_NOT_OWNED, POD_RECOVERING, POD_SCHEDULED,
            POD_SCHEDULING_UNKNOWN, POD_STATE_UNKNOWN, POD_SUCCEEDED, POD_TERMINATED, POD_TERMINATING, READY,
            RECONCILER_ERROR, SANDBOX_EXPIRED, SANDBOX_SUSPENDED, SUSPENDED, VOLUME_LOST,
        },
    },
    name_hash,
    trimmed::Pod,
};

/// How long a new pool member may go without a status, so that a quick start costs one write.
const HOLD_BACK: Duration = Duration::from_secs(5);
const EXPIRED_MESSAGE: &str = "Sandbox has expired";

/// Updates all but the common fields.
pub(super) fn describe(
    status: &mut SandboxStatus,
    observed: &Observed,
    applied: &Applied,
    options: &Options,
    now: Timestamp,
) {
    let sandbox = &*observed.sandbox;
    let generation = sandbox.metadata.generation;
    let mut set = |type_, verdict| conditions::set_or_remove(&mut status.conditions, type_, verdict, generation, now);
    // A mode that was chosen during a pause has not begun.
    if !observed.is_paused
        || sandbox
            .condition(SUSPENDED)
            .is_some_and(|it| it.observed_generation == generation)
    {
        set(SUSPENDED, Some(suspended(observed, &applied.pod)));
    }
    set(POD_SCHEDULED, scheduled(observed, applied, options.profile));
    set(FINISHED, finished(observed, applied, options.profile));

    let is_expired = observed.mode == Mode::Expired;
    let pod = applied.pod.controlled_by(sandbox).filter(|_| !is_expired);
    let name = meta::name(sandbox);
    let if_served = |text: String| {
        if applied.has_service && !is_expired {
            text
        } else {
            String::new()
        }
    };
    status.service = if_served(name.to_owned());
    status.service_fqdn = if_served(format!(
        "{name}.{}.svc.{}",
        meta::namespace(sandbox),
        options.sandboxes.cluster_domain
    ));
    status.pod_ips = pod.iter().flat_map(|pod| pod.status.ips()).map(str::to_owned).collect();
    status.node_name = pod.map(|pod| pod.spec.node_name.clone()).unwrap_or_default();
    let by_hash = format!("{}={}", keys::NAME_HASH, name_hash(name));
    // agent-sandbox shows the selector of a suspended Sandbox beside a foreign Pod too.
    let namesake = applied.pod.one().filter(|_| observed.mode == Mode::Suspended);
    match (pod.or(namesake.map(|pod| &**pod)), options.profile) {
        (None, _) if is_expired => status.selector.clear(),
        (None, _) => {}
        (Some(_), Profile::V0_5) => status.selector = by_hash,
        (Some(_), Profile::V1_0) => status.selector = format!("{by_hash},{}={}", keys::SANDBOX_UID, meta::uid(sandbox)),
    }
}

pub(super) fn expired() -> State {
    State::inactive(SANDBOX_EXPIRED, EXPIRED_MESSAGE)
}

pub(super) fn idle() -> State {
    let message = format!(
        "Sandbox is idle; a later time in the annotation {} wakes it",
        keys::LAST_ACTIVITY
    );
    State::inactive(SANDBOX_SUSPENDED, message)
}

/// `None` where a state would make a later pass presume volumes that the pause has kept from being made.
pub(super) fn state(observed: &Observed, applied: &Applied, profile: Profile) -> Option<State> {
    let sandbox = &*observed.sandbox;
    if observed.is_paused && sandbox.volume_names().next().is_some() && Record::stored(sandbox).is_none() {
        return None;
    }
    let pod = applied.pod.controlled_by(sandbox);
    Some(match (observed.mode, fault(&applied.failures)) {
        (Mode::Expired, _) => expired(),
        // agent-sandbox's clients compare the whole set of a suspended Sandbox's conditions.
        (Mode::Suspended, Some(fault)) => State {
            health: Health::Inactive,
            ..fault
        },
        (Mode::Suspended, None) if observed.is_idle() => idle(),
        (Mode::Suspended, None) if applied.pod.one().is_some() => {
            State::inactive(SANDBOX_SUSPENDED, "Sandbox is suspending")
        }
        (Mode::Suspended, None) => State::inactive(SANDBOX_SUSPENDED, "Sandbox is suspended"),
        (Mode::Running, Some(fault)) => fault,
        (Mode::Running, None) if profile == Profile::V1_0 && pod.is_some_and(is_deleting) => {
            State::reconciling(POD_TERMINATING, "Pod is terminating")
        }
        (Mode::Running, None) if observed.is_recovering() => {
            State::reconciling(POD_RECOVERING, "Pod has failed or was evicted, and another follows")
        }
        (Mode::Running, None) => pod.and_then(ending).unwrap_or_else(|| {
            let state = dependencies(sandbox, pod, applied.has_service);
            applied.resize.clone().filter(|_| state.is_ready()).unwrap_or(state)
        }),
    })
}

/// Until when the status need not be written: it would only say that a new pool member is starting.
pub(super) fn held_until(observed: &Observed, applied: &Applied, state: &State) -> Option<Timestamp> {
    let sandbox = &*observed.sandbox;
    let pod = applied.pod.controlled_by(sandbox)?;
    let is_new_member = sandbox.is_member() && sandbox.condition(READY).is_none() && !observed.is_paused;
    let is_starting = state.reason == DEPENDENCIES_NOT_READY && pod.status.trouble(meta::name(pod)).is_none();
    (is_new_member && is_starting).then(|| later(created_at(sandbox), HOLD_BACK))
}

/// What the failures come to. A lost race for a write is not worth a message.
fn fault(failures: &[Failure]) -> Option<State> {
    let named = |reason| failures.iter().find(|failure| failure.reason() == Some(reason));
    if let Some(failure) = [MULTIPLE_PODS, VOLUME_LOST, INVALID_CONFIGURATION]
        .into_iter()
        .find_map(named)
    {
        return Some(failure.into());
    }
    let errors = failures.iter().filter(|failure| !failure.is_waiting());
    let errors: Vec<&str> = errors.map(Failure::message).collect();
    let state = if failures
        .iter()
        .any(|failure| failure.is_stalled() && !failure.is_blocked())
    {
        State::stalled
    } else {
        State::reconciling
    };
    (!errors.is_empty()).then(|| state(RECONCILER_ERROR, format!("Error seen: {}", errors.join("; "))))
}

/// The kubelet also ends a Pod that it is taking down. That does not count, since clients take these
/// reasons as final.
fn ending(pod: &Pod) -> Option<State> {
    match &*pod.status.phase {
        _ if is_deleting(pod) => None,
        "Succeeded" => Some(State::inactive(POD_SUCCEEDED, "Pod completed successfully")),
        "Failed" => Some(State::stalled(POD_FAILED, "Pod failed")),
        _ => None,
    }
}

fn dependencies(sandbox: &Sandbox, pod: Option<&Pod>, has_service: bool) -> State {
    let lack = match pod {
        None => Some("Pod does not exist".into()),
        Some(pod) if &*pod.status.phase != "Running" => Some(format!("Pod exists with phase: {}", pod.status.phase)),
        Some(pod) if !pod.is_ready() => Some("Pod is Running but not Ready".into()),
        Some(pod) if !pod.has_address() => Some("Pod is Ready but has no podIPs yet".into()),
        Some(_) => None,
    };
    let unready = pod.filter(|pod| !pod.is_ready());
    let trouble = unready.and_then(|pod| pod.status.trouble(meta::name(pod)));
    let cause = unready
        .and_then(|pod| pod.status.container_reason())
        .or(trouble.as_ref().map(|it| it.message.as_str()));
    let lacks_service = sandbox.spec.blueprint.service == Some(true) && !has_service;
    let service = if lacks_service {
        Some("Service does not exist")
    } else {
        has_service.then_some("Service Exists")
    };

    let parts = [lack.as_deref().or(Some("Pod is Ready")), cause, service];
    let message = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
    if lack.is_none() && !lacks_service {
        return State::ready(DEPENDENCIES_READY, message);
    }
    State {
        health: trouble.map_or(Health::Reconciling, |trouble| trouble.health),
        ..State::reconciling(DEPENDENCIES_NOT_READY, message)
    }
}

fn suspended(observed: &Observed, pod: &FoundPod) -> Verdict {
    let sandbox = &*observed.sandbox;
    match pod {
        _ if sandbox.spec.operating_mode == OperatingMode::Running && !observed.is_idle() => {
            Verdict::no(NOT_SUSPENDED, "Sandbox is not suspended")
        }
        FoundPod::Unknown(_) => Verdict::unknown(
            POD_STATE_UNKNOWN,
            "Pod state is unknown. Sandbox suspension cannot be confirmed",
        ),
        FoundPod::None => Verdict::yes(POD_TERMINATED, "Pod has been terminated. Sandbox is suspended"),
        FoundPod::One(pod) if !owner::controls(sandbox, &**pod) => Verdict::no(
            POD_NOT_OWNED,
            "Refused to delete pod because it is not owned by this sandbox",
        ),
        FoundPod::One(_) | FoundPod::Several(_) => {
            Verdict::no(POD_TERMINATING, "Pod is terminating. Sandbox is suspending")
        }
    }
}

fn scheduled(observed: &Observed, applied: &Applied, profile: Profile) -> Option<Verdict> {
    let if_kept = |verdict| (profile == Profile::V1_0).then_some(verdict);
    let unknown = Verdict::unknown(POD_SCHEDULING_UNKNOWN, "It is not known whether the Pod is scheduled");
    let pod = applied.pod.controlled_by(&observed.sandbox);
    let condition = match pod.map(|pod| pod.status.condition(POD_SCHEDULED)) {
        _ if observed.mode == Mode::Expired => return if_kept(Verdict::no(SANDBOX_EXPIRED, EXPIRED_MESSAGE)),
        _ if applied.pod_failed => return Some(unknown),
        None => return if_kept(Verdict::no(POD_ABSENT, "Pod does not exist")),
        Some(None) => return Some(unknown),
        Some(Some(condition)) => condition,
    };
    let reason_or = |fallback| {
        Some(&*condition.reason)
            .filter(|reason| !reason.is_empty())
            .unwrap_or(fallback)
    };
    let message = &*condition.message;
    Some(match &*condition.status {
        "True" => Verdict::yes(reason_or(POD_SCHEDULED), message),
        "False" => Verdict::no(reason_or(POD_SCHEDULING_UNKNOWN), message),
        _ => Verdict::unknown(reason_or(POD_SCHEDULING_UNKNOWN), message),
    })
}

fn finished(observed: &Observed, applied: &Applied, profile: Profile) -> Option<Verdict> {
    let so_far = observed.sandbox.condition(FINISHED).map(Verdict::from);
    let pod = applied.pod.controlled_by(&observed.sandbox);
    if let Some(end) = pod.and_then(ending).filter(|_| !observed.is_recovering()) {
        return Some(Verdict::yes(end.reason, end.message));
    }
    match profile {
        _ if observed.mode == Mode::Expired || matches!(applied.pod, FoundPod::Unknown(_)) => so_far,
        Profile::V0_5 => so_far.filter(|_| pod.is_some_and(|pod| pod.status.has_ended())),
        Profile::V1_0 if pod.is_none_or(is_deleting) => so_far,
        Profile::V1_0 => so_far.map(|_| Verdict::no(NOT_FINISHED, "Pod has not finished")),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::{
        fixtures::{NOW, edited, member, parse, sandbox},
        sandboxes::{build, decide::decide},
    };

    /// A pass that writes nothing.
    fn look(sandbox: &Sandbox, mode: Mode, pod: Option<Value>) -> (Observed, Applied) {
        let built: Pod = parse(build::pod(sandbox, None, Profile::V1_0).manifest(sandbox));
        let pod = pod.map_or(FoundPod::None, |pod| FoundPod::One(Arc::new(edited(&built, pod))));
        let observed = Observed::of(sandbox, mode, pod);
        let applied = Applied::new(&observed, &decide(&observed, Profile::V1_0));
        (observed, applied)
    }

    fn pass(sandbox: &mut Sandbox, profile: Profile, mode: Mode, pod: Option<Value>) -> String {
        let options = Options {
            profile,
            ..Options::default()
        };
        let (observed, applied) = look(sandbox, mode, pod);
        let status = sandbox.status.get_or_insert_default();
        describe(status, &observed, &applied, &options, NOW);
        state(&observed, &applied, profile).unwrap().write_to(status, None, NOW);
        let reasons = [READY, SUSPENDED, POD_SCHEDULED, FINISHED].map(|type_| Some(&*sandbox.condition(type_)?.reason));
        reasons.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_suspended_or_expired_sandbox_is_inactive_whatever_fails() {
        let health = |mode| {
            let (observed, mut applied) = look(&sandbox(json!({})), mode, None);
            applied.failures.push(Failure::stalled(VOLUME_LOST, "gone"));
            state(&observed, &applied, Profile::V1_0).unwrap().health
        };
        assert_eq!(
            [Mode::Running, Mode::Suspended, Mode::Expired].map(health),
            [Health::Stalled, Health::Inactive, Health::Inactive]
        );
    }

    #[test]
    fn the_profiles_differ_in_what_outlives_the_pod() {
        let story = |profile| {
            let mut sandbox = sandbox(json!({}));
            let running = json!({"phase": "Running", "podIPs": [{"ip": "10.0.0.1"}], "conditions": [
                {"type": "Ready", "status": "True"}, {"type": "PodScheduled", "status": "True"},
            ]});
            [
                (Mode::Running, Some(json!({"status": {"phase": "Failed"}}))),
                (Mode::Running, None),
                (Mode::Running, Some(json!({"status": running}))),
                (
                    Mode::Running,
                    Some(json!({"status": running, "metadata": {"deletionTimestamp": NOW}})),
                ),
                (Mode::Expired, None),
            ]
            .map(|(mode, pod)| pass(&mut sandbox, profile, mode, pod).replace(" NotSuspended", ""))
        };
        let old = [
            "PodFailed PodSchedulingUnknown PodFailed",
            "DependenciesNotReady",
            "DependenciesReady PodScheduled",
            "DependenciesReady PodScheduled",
            "SandboxExpired",
        ];
        assert_eq!(story(Profile::V0_5), old);
        let new = [
            "PodFailed PodSchedulingUnknown PodFailed",
            "DependenciesNotReady PodAbsent PodFailed",
            "DependenciesReady PodScheduled NotFinished",
            "PodTerminating PodScheduled NotFinished",
            "SandboxExpired SandboxExpired NotFinished",
        ];
        assert_eq!(story(Profile::V1_0), new);
    }

    #[test]
    fn trouble_is_named_and_never_held_back() {
        let waiting = |reason| json!({"status": {"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": reason}}}]}});
        let mut served = sandbox(json!({"service": true}));
        pass(
            &mut served,
            Profile::V1_0,
            Mode::Running,
            Some(waiting("ImagePullBackOff")),
        );
        assert_eq!(
            served.condition(READY).unwrap().message,
            "Pod exists with phase: Pending; ImagePullBackOff; Service does not exist"
        );

        let is_held = |sandbox: &Sandbox, pod| {
            let (observed, applied) = look(sandbox, Mode::Running, Some(pod));
            held_until(&observed, &applied, &state(&observed, &applied, Profile::V1_0).unwrap()).is_some()
        };
        let member = edited(&*member("a"), json!({"status": null}));
        assert!(is_held(&member, waiting("ContainerCreating")));
        assert!(!is_held(&member, waiting("ErrImagePull")));
        assert!(!is_held(
            &member,
            json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False"}]}})
        ));
        assert!(!is_held(&sandbox(json!({})), waiting("ContainerCreating")));
    }
}
