//! What to do about a Sandbox's PVCs, Pod and Service.

mod action;
mod volumes;

use std::collections::BTreeMap;

use kube_utils::{Failure, confinement::PERMIT, meta, owner, time::rfc3339};

pub(super) use self::action::Action;
pub(crate) use self::action::name_taken;
use self::action::{Clearance, blocked};
use super::{
    activity::Activity,
    build,
    observe::{FoundPod, Mode, Observed},
    ownership::{Ownership, is_labelled_for},
    privileges::HOST_NETWORK,
    record::Record,
    resize::{self, Resize},
};
use crate::{
    Profile,
    api::{
        OperatingMode, PolicyManagement, ShutdownPolicy, keys,
        metadata::annotation,
        reasons::{MULTIPLE_PODS, VOLUME_LOST},
    },
    policy::{Confinement, unconfined},
    trimmed::Service,
};

pub(super) struct Decision {
    /// One for each observed volume.
    pub(super) volumes: Vec<Action>,
    /// The record to store, once it has the PVCs that those actions leave.
    pub(super) record: Option<Record>,
    /// Whether a PVC is recorded also in place of a lost one.
    pub(super) replaces_lost_volumes: bool,
    /// The Sandbox's other annotations that are wrong, with their right values.
    pub(super) annotations: BTreeMap<&'static str, Option<String>>,
    /// A new Pod also waits until its volumes are usable and recorded.
    pub(super) pod: Action,
    /// What its resources come to, if they were looked at.
    pub(super) resize: Option<Resize>,
    pub(super) service: Action,
    /// Whether the Sandbox itself is to be deleted, once its children are.
    pub(super) is_over: bool,
    /// What is wrong, whatever the actions come to.
    pub(super) faults: Vec<Failure>,
    /// Why its next Pod would be refused, for a plan.
    pub(super) forecast: Option<Failure>,
}

pub(super) fn decide(observed: &Observed, profile: Profile) -> Decision {
    let sandbox = &*observed.sandbox;
    let is_expired = observed.mode == Mode::Expired;
    let mut decision = Decision {
        volumes: Vec::new(),
        record: None,
        replaces_lost_volumes: false,
        annotations: corrections(observed, profile),
        pod: Action::Leave,
        resize: None,
        service: Action::Leave,
        is_over: is_expired && sandbox.spec.shutdown_policy == ShutdownPolicy::Delete,
        faults: Vec::new(),
        forecast: None,
    };
    let by_volumes = decision.add_volumes(observed);
    let by_confinement = decision.add_confinement(observed);
    let clearance = by_volumes.max(by_confinement);
    match &observed.pod {
        FoundPod::Unknown(failure) => decision.faults.push(failure.clone()),
        FoundPod::Several(count) => {
            let message = format!("Sandbox controls {count} Pods; delete all but one");
            decision.faults.push(Failure::stalled(MULTIPLE_PODS, message));
        }
        FoundPod::None | FoundPod::One(_) => decision.pod = pod(observed, clearance, profile),
    }
    match &observed.sized_pod {
        Err(failure) => decision.faults.push(failure.clone()),
        Ok(pod) => decision.resize = pod.as_ref().map(|pod| resize::decide(sandbox, pod)),
    }
    match &observed.service {
        Err(failure) => decision.faults.push(failure.clone()),
        Ok(_) if matches!(observed.pod, FoundPod::Several(_)) => {}
        Ok(existing) => decision.service = service(observed, existing.as_deref(), profile),
    }
    if observed.is_paused {
        decision.only_revocations(observed, clearance)
    } else {
        decision
    }
}

impl Decision {
    fn add_volumes(&mut self, observed: &Observed) -> Clearance {
        let volumes = match &observed.volumes {
            Ok(found) if found.is_empty() => return Clearance::Start,
            Ok(found) => volumes::decide(observed, found),
            Err(failure) => {
                self.faults.push(failure.clone());
                return Clearance::Wait;
            }
        };
        self.volumes = volumes.actions;
        self.record = (!self.is_over).then_some(volumes.record);
        self.replaces_lost_volumes = volumes.clearance == Clearance::Start && observed.mode != Mode::Expired;
        self.faults
            .extend(volumes.loss.map(|loss| Failure::stalled(VOLUME_LOST, loss)));
        volumes.clearance
    }

    fn add_confinement(&mut self, observed: &Observed) -> Clearance {
        let refusal = match &observed.confinement {
            Err(failure) => Some(unconfined(failure.clone())),
            Ok(confinement) if observed.is_starting => refused_privileges(observed, *confinement),
            Ok(confinement) => {
                self.forecast = refused_privileges(observed, *confinement);
                None
            }
        };
        let Some(refusal) = refusal else {
            return Clearance::Start;
        };
        // It would start as soon as it gets a node.
        let pod = observed.pod.controlled_by(&observed.sandbox);
        let is_unstarted = pod.is_some_and(|pod| !pod.has_node());
        let clearance = if is_unstarted && !refusal.is_waiting() {
            Clearance::Stop
        } else {
            Clearance::Wait
        };
        self.faults.push(refusal);
        clearance
    }

    /// A paused Sandbox's Pod is still kept under its policy, and off volumes that are not its own.
    fn only_revocations(self, observed: &Observed, clearance: Clearance) -> Self {
        let sandbox = &*observed.sandbox;
        let pod = match observed.pod.controlled_by(sandbox).zip(sandbox.template_hash()) {
            _ if clearance == Clearance::Stop && matches!(self.pod, Action::Delete) => Action::Delete,
            Some((pod, hash)) => Action::Keep(build::confined_pod(pod, hash)),
            None => self.pod.during_pause(observed.pod.one().is_some()),
        };
        // Without a restore, a PVC that loses its owner during a pause has been set aside by a person.
        let is_restored = Record::is_inherited(sandbox);
        Self {
            volumes: self
                .volumes
                .into_iter()
                .map(|it| it.during_pause(is_restored))
                .collect(),
            record: None,
            annotations: BTreeMap::new(),
            pod,
            service: self.service.during_pause(true),
            ..self
        }
    }
}

fn refused_privileges(observed: &Observed, confinement: Confinement) -> Option<Failure> {
    if confinement == Confinement::Policy && observed.privileges.contains(HOST_NETWORK) {
        let message = "no NetworkPolicy applies to a Pod with hostNetwork, so its template must be Unmanaged";
        return Some(unconfined(blocked(message.into())));
    }
    let doubt = match &observed.are_privileges_allowed {
        Ok(true) => return None,
        Ok(false) => String::new(),
        Err(error) => format!(" (the namespace cannot be read: {error})"),
    };
    let (key, value) = PERMIT;
    Some(blocked(format!(
        "the Pod would reach past its namespace through {}; an administrator can allow that with the \
         namespace's label {key}={value}, or with --privileged-namespaces{doubt}",
        Vec::from_iter(observed.privileges.clone()).join(", ")
    )))
}

/// The name of its Pod, its last activity, and whether its template is `Unmanaged`.
fn corrections(observed: &Observed, profile: Profile) -> BTreeMap<&'static str, Option<String>> {
    let sandbox = &*observed.sandbox;
    let mut annotations = BTreeMap::new();
    let name = pod_name(observed, profile);
    if name != annotation(sandbox, keys::POD_NAME) {
        annotations.insert(keys::POD_NAME, name.map(str::to_owned));
    }
    if observed.activity == Activity::Unmarked {
        annotations.insert(keys::LAST_ACTIVITY, Some(rfc3339(observed.now)));
    }
    // An old mark would keep it from resuming.
    if sandbox.spec.operating_mode == OperatingMode::Suspended
        && sandbox.extras().idle_timeout_seconds.is_some()
        && annotation(sandbox, keys::LAST_ACTIVITY).is_some()
    {
        annotations.insert(keys::LAST_ACTIVITY, None);
    }
    if let Some(management) = observed.management {
        let mark = (management == PolicyManagement::Unmanaged).then_some(keys::UNMANAGED);
        if mark != annotation(sandbox, keys::POLICY_MANAGEMENT) {
            annotations.insert(keys::POLICY_MANAGEMENT, mark.map(str::to_owned));
        }
    }
    annotations
}

/// What the annotation is to say. It never names a Pod that is foreign, and v0.5 has it on each running Sandbox.
fn pod_name(observed: &Observed, profile: Profile) -> Option<&str> {
    let sandbox = &*observed.sandbox;
    let stored = annotation(sandbox, keys::POD_NAME);
    let is_expected = profile == Profile::V0_5 && observed.mode == Mode::Running;
    match &observed.pod {
        FoundPod::None => stored.filter(|name| is_expected && *name == meta::name(sandbox)),
        FoundPod::One(pod) if Ownership::of(sandbox, &**pod) == Ownership::Foreign => None,
        FoundPod::One(pod) => Some(meta::name(&**pod)).filter(|name| is_expected || stored == Some(name)),
        FoundPod::Several(_) | FoundPod::Unknown(_) => stored,
    }
}

fn pod(observed: &Observed, clearance: Clearance, profile: Profile) -> Action {
    let sandbox = &*observed.sandbox;
    let is_running = observed.mode == Mode::Running;
    let Some(pod) = observed.pod.one().map(|pod| &**pod) else {
        let may_start = is_running && clearance == Clearance::Start;
        return if may_start {
            Action::Keep(build::pod(sandbox, None, profile))
        } else {
            Action::Leave
        };
    };
    match Ownership::of(sandbox, pod) {
        Ownership::Ours if !is_running || clearance == Clearance::Stop => Action::Delete,
        // Its logs go with it, so it stays while no other could start.
        Ownership::Ours
            if observed.is_recovering() && clearance == Clearance::Start && observed.next_recovery <= observed.now =>
        {
            Action::Delete
        }
        // It has been restored after its time, and is deleted next.
        Ownership::Adoptable if observed.mode == Mode::Expired && is_labelled_for(meta::name(sandbox), pod) => {
            Action::Adopt(build::pod(sandbox, Some(pod), profile))
        }
        _ if !is_running => Action::Leave,
        Ownership::Foreign => Action::refuse_namesake(pod),
        Ownership::Ours | Ownership::Adoptable => Action::Keep(build::pod(sandbox, Some(pod), profile)),
    }
}

fn service(observed: &Observed, existing: Option<&Service>, profile: Profile) -> Action {
    let sandbox = &*observed.sandbox;
    let wanted = if observed.mode == Mode::Expired {
        Some(false)
    } else {
        sandbox.spec.blueprint.service
    };
    let keep = || Action::Keep(build::service(sandbox, profile));
    let Some(service) = existing else {
        return if wanted == Some(true) { keep() } else { Action::Leave };
    };
    // It was its own until a restore took the reference away.
    let is_restored = is_headless(service) && is_labelled_for(meta::name(sandbox), service);
    match (wanted, Ownership::of(sandbox, service)) {
        (Some(false), Ownership::Ours) => Action::Delete,
        (_, Ownership::Ours) => keep(),
        (Some(true), Ownership::Foreign) => Action::refuse_namesake(service),
        (None, Ownership::Foreign) if owner::controller_of(service).is_some() => Action::refuse_namesake(service),
        (Some(true), Ownership::Adoptable) if is_headless(service) => keep(),
        (None, Ownership::Adoptable) if is_restored => keep(),
        (_, Ownership::Adoptable) if is_restored && observed.mode == Mode::Expired => {
            Action::Adopt(build::service(sandbox, profile))
        }
        (Some(true), Ownership::Adoptable) => Action::refuse(service, "has a cluster IP, so it cannot be adopted"),
        _ => Action::Leave,
    }
}

fn is_headless(service: &Service) -> bool {
    matches!(service.spec.cluster_ip.as_str(), "" | "None")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::{
        fixtures::{edited, parse, sandbox},
        name_hash,
        trimmed::Pod,
    };

    /// Ours, adoptable, stray and foreign.
    fn children<K: serde::de::DeserializeOwned>(name: &str) -> [K; 4] {
        let ours = owner::reference(&sandbox(json!({})));
        let foreign = edited(&ours, json!({"uid": "other"}));
        let hashed = json!({keys::NAME_HASH: name_hash("box")});
        [
            (vec![ours], &hashed),
            (vec![], &hashed),
            (vec![], &json!({})),
            (vec![foreign], &hashed),
        ]
        .map(|(owners, labels)| parse(json!({"metadata": {"name": name, "ownerReferences": owners, "labels": labels}})))
    }

    fn with_pod(mode: Mode, pod: Pod) -> Observed {
        Observed::of(&sandbox(json!({})), mode, FoundPod::One(Arc::new(pod)))
    }

    fn pod_verb(observed: &Observed) -> String {
        decide(observed, Profile::V0_5)
            .pod
            .verb(&observed.sandbox, observed.pod.one().map(|pod| &**pod))
    }

    #[test]
    fn only_what_is_ours_or_invites_adoption_is_touched() {
        let pods = |mode| children("box").map(|pod| pod_verb(&with_pod(mode, pod))).join(" ");
        assert_eq!(pods(Mode::Running), "Leave Patch Refuse Refuse");
        assert_eq!(pods(Mode::Suspended), "Delete Leave Leave Leave");
        let services = |wanted: Value| {
            let observed = Observed::of(&sandbox(json!({"service": wanted})), Mode::Running, FoundPod::None);
            let verb = |existing: Service| {
                service(&observed, Some(&existing), Profile::V1_0).verb(&observed.sandbox, Some(&existing))
            };
            children("box").map(verb).join(" ")
        };
        assert_eq!(services(json!(true)), "Patch Patch Refuse Refuse");
        assert_eq!(services(json!(false)), "Delete Leave Leave Leave");
        assert_eq!(services(Value::Null), "Patch Patch Leave Refuse");
    }

    #[test]
    fn a_pause_keeps_a_pod_unless_it_would_start_unconfined() {
        let [ours, adoptable, ..] = children::<Pod>("box");
        let paused = |mode, pod: &Pod| Observed {
            is_paused: true,
            ..with_pod(mode, pod.clone())
        };
        assert_eq!(pod_verb(&paused(Mode::Suspended, &ours)), "Leave");
        assert_eq!(pod_verb(&paused(Mode::Running, &adoptable)), "Adopt");
        let mut unconfined = paused(Mode::Running, &ours);
        unconfined.confinement = Err(Failure::transient("no policy"));
        assert_eq!(pod_verb(&unconfined), "Delete");
    }

    #[test]
    fn ownership_picks_the_pod_whatever_its_name() {
        let [ours, .., foreign] = children::<Pod>("box").map(Arc::new);
        let [renamed, ..] = children::<Pod>("old").map(Arc::new);
        let sandbox = edited(
            &sandbox(json!({})),
            json!({"metadata": {"annotations": {keys::POD_NAME: "box"}}}),
        );
        let corrects_name = |found| {
            corrections(&Observed::of(&sandbox, Mode::Running, found), Profile::V1_0).contains_key(keys::POD_NAME)
        };
        let found = FoundPod::among(&sandbox, &[foreign, Arc::clone(&renamed)]);
        assert!(meta::name(&**found.one().unwrap()) == "old" && corrects_name(found));
        assert!(!corrects_name(FoundPod::among(&sandbox, &[Arc::clone(&ours)])));
        assert!(matches!(
            FoundPod::among(&sandbox, &[ours, renamed]),
            FoundPod::Several(2)
        ));
    }
}
