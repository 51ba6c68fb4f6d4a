//! What to do about a Sandbox's PVCs, and whether its Pod may use them.

use kube_utils::{
    meta::{self, is_deleting, uid},
    owner,
};

use super::action::{Action, Clearance};
use crate::{
    Sandbox,
    api::{keys, metadata::annotation},
    sandboxes::{
        build,
        observe::{FoundVolume, Mode, Observed},
        ownership::Ownership,
        record::Record,
    },
    trimmed::Volume,
};

pub(super) struct Decision {
    /// One for each entry.
    pub(super) actions: Vec<Action>,
    /// The record before these actions.
    pub(super) record: Record,
    /// What is lost, and how to go on, unless that has been accepted.
    pub(super) loss: Option<String>,
    /// What the Pod is allowed if every action succeeds.
    pub(super) clearance: Clearance,
}

pub(super) fn decide(observed: &Observed, volumes: &[FoundVolume]) -> Decision {
    let sandbox = &*observed.sandbox;
    let is_expired = observed.mode == Mode::Expired;
    let pod = observed.pod.controlled_by(sandbox);
    let exists = |name: &str| volumes.iter().any(|found| found.name == name && found.volume.is_some());
    let record = Record::stored(sandbox).unwrap_or_else(|| Record::presumed(sandbox, pod, exists));
    let loss_of = |found| Loss::of(sandbox, found, &record).filter(|_| !is_expired);
    let lost: Vec<Loss<'_>> = volumes.iter().filter_map(loss_of).collect();
    let is_accepted = lost.iter().all(|loss| !observed.is_paused && loss.is_accepted(sandbox));
    // A Pod goes on writing to what it has mounted, so it must end before that is forgotten.
    let may_have_pod = pod.is_some() || observed.pod.is_unclear();
    let may_replace = is_accepted && !may_have_pod;

    let action = |found: &FoundVolume| {
        let is_lost = lost.iter().any(|loss| loss.name == found.name);
        let existing = found.volume.as_deref();
        let keep = || Action::Keep(build::volume(sandbox, &found.entry, existing));
        match existing {
            // It has to lose its owner, whatever else holds.
            Some(volume)
                if sandbox.spec.blueprint.retains_volumes()
                    && owner::controls(sandbox, volume)
                    && !is_deleting(volume) =>
            {
                keep()
            }
            // It was its own before a restore, and has to go with it.
            Some(volume)
                if is_expired
                    && record.id(&found.name) == Some(uid(sandbox))
                    && if_unusable(sandbox, volume, found.rival.as_deref(), false).is_none() =>
            {
                keep()
            }
            _ if is_expired || (is_lost && !may_replace) => Action::Leave,
            Some(volume) => if_unusable(sandbox, volume, found.rival.as_deref(), is_lost).unwrap_or_else(keep),
            None => keep(),
        }
    };
    let actions: Vec<Action> = volumes.iter().map(action).collect();

    let is_blocked = actions.iter().any(|action| matches!(action, Action::Refuse(_)));
    // It would mount whatever has the name when it gets a node.
    let is_unstarted = pod.is_some_and(|pod| !pod.has_node()) && (is_blocked || !lost.is_empty());
    let is_anothers = |found: &FoundVolume| found.rival.is_some() && record.id(&found.name).is_none();
    let is_intruding = pod.is_some() && volumes.iter().any(is_anothers);
    let is_restarting = !lost.is_empty() && is_accepted && may_have_pod;
    let clearance = if is_unstarted || is_intruding || is_restarting {
        Clearance::Stop
    } else if is_accepted {
        Clearance::Start
    } else {
        Clearance::Wait
    };
    let loss = (!is_accepted).then(|| describe(sandbox, &lost));
    Decision {
        actions,
        record,
        loss,
        clearance,
    }
}

/// What to do if the Sandbox cannot use what has the name.
fn if_unusable(sandbox: &Sandbox, volume: &Volume, rival: Option<&str>, is_given_up: bool) -> Option<Action> {
    Some(match rival.filter(|_| owner::controller_of(volume).is_none()) {
        Some(rival) => Action::refuse(volume, &format!("exists and is retained for Sandbox {rival:?}")),
        _ if Ownership::of(sandbox, volume) == Ownership::Foreign => Action::refuse_namesake(volume),
        _ if is_deleting(volume) => Action::refuse(volume, BEING_DELETED),
        _ if !volume.has_lost_storage() => return None,
        _ if is_given_up => Action::Delete,
        _ => Action::refuse(volume, WITHOUT_STORAGE),
    })
}

const BEING_DELETED: &str = "is being deleted";
const WITHOUT_STORAGE: &str = "has lost its PersistentVolume";

/// A volume that the Sandbox has had, and cannot count on any more.
struct Loss<'a> {
    name: &'a str,
    id: &'a str,
    how: &'static str,
}

impl<'a> Loss<'a> {
    fn of(sandbox: &Sandbox, found: &'a FoundVolume, record: &'a Record) -> Option<Self> {
        let name = &found.name;
        let id = record.id(name)?;
        let how = match found.volume.as_deref() {
            None => "is gone",
            Some(volume) if record.uid(name).is_some_and(|recorded| recorded != uid(volume)) => {
                "has been replaced by another of that name"
            }
            Some(volume) if Ownership::of(sandbox, volume) == Ownership::Foreign => return None,
            Some(volume) if is_deleting(volume) => BEING_DELETED,
            Some(volume) if volume.has_lost_storage() => WITHOUT_STORAGE,
            Some(_) => return None,
        };
        Some(Self { name, id, how })
    }

    /// The annotation names one PVC for ever, so leaving it in place accepts no later loss.
    fn is_accepted(&self, sandbox: &Sandbox) -> bool {
        let accepted = annotation(sandbox, keys::ACCEPT_VOLUME_LOSS).unwrap_or_default();
        accepted.split(',').any(|id| id.trim() == self.id)
    }
}

fn describe(sandbox: &Sandbox, lost: &[Loss<'_>]) -> String {
    let facts: Vec<String> = lost
        .iter()
        .map(|loss| format!("PersistentVolumeClaim {:?} {}", loss.name, loss.how))
        .collect();
    let ids: Vec<&str> = lost.iter().map(|loss| loss.id).collect();
    format!(
        "{}. No new Pod starts, and one that still runs may be the last way to the data. To delete any such \
         Pod, and go on with an empty volume or with a PVC that you have restored under that name, run: \
         kubectl -n {} annotate --overwrite sandbox {} {}={}",
        facts.join("; "),
        meta::namespace(sandbox),
        meta::name(sandbox),
        keys::ACCEPT_VOLUME_LOSS,
        ids.join(","),
    )
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::VolumeClaimTemplate,
        fixtures::{NOW, edited, parse, pod_of, stateful},
        sandboxes::{
            observe::FoundPod,
            ownership::{is_sound, rival},
        },
    };

    fn volume(sandbox: &Sandbox, patch: Value) -> Volume {
        let built = build::volume(sandbox, &sandbox.spec.blueprint.volume_claim_templates[0], None).manifest(sandbox);
        parse(edited(&edited(&built, json!({"metadata": {"uid": "first"}})), patch))
    }

    fn with_record(sandbox: &Sandbox, volumes: &Value, accepted: &str) -> Sandbox {
        let record = json!({"sandbox": "box-uid", "volumes": volumes}).to_string();
        let annotations = json!({keys::VOLUME_UIDS: record, keys::ACCEPT_VOLUME_LOSS: accepted});
        edited(sandbox, json!({"metadata": {"annotations": annotations}}))
    }

    /// The steps, the clearance, and `lost` if a loss is reported. `node` is that of the Pod.
    fn run(sandbox: &Sandbox, mode: Mode, volumes: &[Option<Volume>], node: Option<&str>) -> String {
        let find = |(entry, volume): (&VolumeClaimTemplate, &Option<Volume>)| FoundVolume {
            entry: entry.clone(),
            name: sandbox.volume_name(&entry.metadata.name),
            volume: volume.clone().map(Arc::new),
            rival: volume.as_ref().and_then(|volume| rival(sandbox, volume, &[])),
        };
        let found: Vec<_> = sandbox
            .spec
            .blueprint
            .volume_claim_templates
            .iter()
            .zip(volumes)
            .map(find)
            .collect();
        let pod = node.map(|node| Arc::new(edited(&*pod_of(sandbox), json!({"spec": {"nodeName": node}}))));
        let decision = decide(
            &Observed::of(sandbox, mode, pod.map_or(FoundPod::None, FoundPod::One)),
            &found,
        );
        let verbs = decision
            .actions
            .iter()
            .zip(volumes)
            .map(|(action, volume)| action.verb(sandbox, volume.as_ref()));
        let words = verbs
            .chain([format!("{:?}", decision.clearance)])
            .chain(decision.loss.map(|_| "lost".into()));
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_what_is_ours_or_invites_adoption_is_touched() {
        let plain = stateful(json!({}));
        let foreign = edited(&owner::reference(&plain), json!({"uid": "other"}));
        let volumes = [
            json!({}),
            json!({"ownerReferences": null}),
            json!({"ownerReferences": null, "labels": {keys::NAME_HASH: null, keys::ADOPTABLE: "true"}}),
            json!({"ownerReferences": null, "labels": null}),
            json!({"ownerReferences": [foreign]}),
        ]
        .map(|metadata| volume(&plain, json!({"metadata": metadata})));
        let steps = |policy: &str, mode| {
            let sandbox = stateful(json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy}}));
            volumes
                .clone()
                .map(|volume| run(&sandbox, mode, &[Some(volume)], None).replace(" Start", ""))
                .join(" ")
        };
        assert_eq!(steps("Delete", Mode::Suspended), "Leave Patch Patch Refuse Refuse");
        assert_eq!(steps("Retain", Mode::Running), "Patch Leave Patch Refuse Refuse");
        assert_eq!(steps("Retain", Mode::Expired), "Patch Leave Leave Leave Leave");
    }

    #[test]
    fn a_stale_reference_is_replaced_only_for_the_sandbox_that_it_names() {
        let saved = with_record(&stateful(json!({})), &json!({"data-box": "first"}), "");
        let restored = edited(&saved, json!({"metadata": {"uid": "new"}}));
        let held_by = |patch: Value| {
            let owners = [edited(&owner::reference(&saved), patch)];
            let volume = volume(&saved, json!({"metadata": {"ownerReferences": owners}}));
            run(&restored, Mode::Running, &[Some(volume)], None)
        };
        assert_eq!(held_by(json!({})), "Patch Start");
        assert_eq!(held_by(json!({"uid": "other"})), "Refuse Start");
        assert_eq!(held_by(json!({"name": "original"})), "Refuse Start");
    }

    #[test]
    fn a_loss_changes_nothing_until_it_is_accepted_and_the_pod_has_ended() {
        let new = stateful(json!({}));
        let [lost, accepted] =
            ["older", "older, first"].map(|ids| with_record(&new, &json!({"data-box": "first"}), ids));
        let cases = [
            (None, "Create Start"),
            (Some(json!({"metadata": {"uid": "second"}})), "Leave Start"),
            (
                Some(json!({"metadata": {"uid": "second", "ownerReferences": null, "labels": null}})),
                "Refuse Start",
            ),
            (Some(json!({"metadata": {"deletionTimestamp": NOW}})), "Refuse Start"),
            (Some(json!({"status": {"phase": "Lost"}})), "Delete Start"),
        ];
        for (patch, afterwards) in cases {
            let volumes = [patch.map(|patch| volume(&new, patch))];
            assert!(volumes.iter().flatten().all(|volume| !is_sound(&lost, volume)));
            assert_eq!(run(&lost, Mode::Running, &volumes, None), "Leave Wait lost");
            assert_eq!(run(&lost, Mode::Running, &volumes, Some("node")), "Leave Wait lost");
            assert_eq!(run(&lost, Mode::Running, &volumes, Some("")), "Leave Stop lost");
            assert_eq!(run(&lost, Mode::Expired, &volumes, None), "Leave Start");
            assert_eq!(run(&accepted, Mode::Running, &volumes, Some("node")), "Leave Stop");
            assert_eq!(run(&accepted, Mode::Running, &volumes, None), afterwards);
        }
        assert_eq!(
            run(&accepted, Mode::Running, &[Some(volume(&new, json!({})))], Some("node")),
            "Leave Start"
        );
    }

    #[test]
    fn the_pod_stays_while_any_loss_is_not_accepted() {
        let entries = ["data", "logs"].map(|name| json!({"metadata": {"name": name}, "spec": {}}));
        let two = edited(&stateful(json!({})), json!({"spec": {"volumeClaimTemplates": entries}}));
        let sandbox = with_record(&two, &json!({"data-box": "first", "logs-box": "second"}), "first");
        assert_eq!(
            run(&sandbox, Mode::Running, &[None, None], Some("node")),
            "Leave Leave Wait lost"
        );
    }

    #[test]
    fn a_running_pod_is_stopped_only_if_it_started_on_another_sandboxs_volume() {
        let new = stateful(json!({}));
        let held_by = |kind: &str, name: &str| {
            let holder = edited(
                &owner::reference(&new),
                json!({"kind": kind, "name": name, "uid": "other"}),
            );
            [Some(volume(
                &new,
                json!({"metadata": {"uid": "second", "ownerReferences": [holder]}}),
            ))]
        };
        let running = |sandbox: &Sandbox, volumes: &[_]| run(sandbox, Mode::Running, volumes, Some("node"));
        assert_eq!(running(&new, &held_by("Sandbox", "other")), "Refuse Stop");
        assert_eq!(running(&new, &held_by("Sandbox", "box")), "Refuse Start");
        assert_eq!(running(&new, &held_by("Backup", "other")), "Refuse Start");
        let started_on_its_own = with_record(&new, &json!({"data-box": "first"}), "");
        assert_eq!(
            running(&started_on_its_own, &held_by("Sandbox", "other")),
            "Leave Wait lost"
        );
    }
}
