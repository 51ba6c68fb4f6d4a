//! Rebuilding a cluster that has lost its quorum for good.
//!
//! 1. Find a snapshot whose digest is right, wait for approval if that is needed, and record it.
//! 2. Mark the ConfigMap of a member without data as restoring, with the next epoch.
//! 3. Start that member from the snapshot, hidden from clients. Until it is healthy, it can be
//!    started over at will, since nothing else has been touched.
//! 4. Mark it as a voter. That supersedes the survivors, and the cluster grows as any other does.

use std::time::Duration;

use kube_utils::{text::excerpt, time::until};
use serde_json::json;

use super::{
    Decision, Found, Membership, Search, Source, Step, Warning,
    facts::{PodFacts, Restore, Slot},
    join::blocked,
};
use crate::{
    Version,
    api::APPROVE_RESTORE_ANNOTATION,
    children::{
        MemberPod, REVISION_MARGIN,
        bootstrap::{Bootstrap, Standing},
    },
    record::Restoration,
    spec::short_hash,
};

const SEARCH_PAUSE: Duration = Duration::from_secs(30);

impl Membership<'_> {
    pub(super) fn begin_restore(&self) -> Decision {
        let facts = self.facts;
        let names = &self.facts.names;
        let is_free = |name: &String| {
            let slot = facts.slot(name);
            let is_survivor = self.survivors().any(|(survivor, _)| survivor == name);
            !(slot.is_blocked() || is_survivor || (self.is_superseded(slot) && slot.has_data()))
        };
        let Some(name) = (1..=facts.slots.len() + 1)
            .map(|index| names.member(index))
            .find(is_free)
        else {
            return blocked(&names.member(1), facts.slot(&names.member(1)));
        };
        if let Err(decision) = self.source() {
            return *decision;
        }
        let epoch = self.epoch.saturating_add(1);
        let alone = Bootstrap::alone(names, &name, facts.new_token.clone(), epoch);
        let version = self.running_version().cloned();
        Step::WriteBootstrap(
            name,
            Bootstrap {
                standing: Standing::Restoring,
                version,
                ..alone
            },
        )
        .into()
    }

    pub(super) fn continue_restore(&self) -> Option<Decision> {
        let is_restoring = |(_, slot): &(&String, &Slot)| slot.standing() == Some(Standing::Restoring);
        let (name, slot) = self.facts.slots.iter().find(is_restoring)?;
        let bootstrap = slot.bootstrap.as_ref()?;
        let pod = slot.live_pod().filter(|pod| pod.restore.is_some());
        if let (Some(pod), Some(report)) = (pod, slot.report.as_ref().filter(|report| report.alarms.is_some())) {
            let cluster_id = Some(report.health.cluster_id);
            let version = Some(pod.version.clone());
            let voter = Bootstrap {
                standing: Standing::Voter,
                cluster_id,
                version,
                ..bootstrap.clone()
            };
            return Some(Step::WriteBootstrap(name.clone(), voter).into());
        }
        if slot.is_blocked() {
            return Some(blocked(name, slot));
        }
        let revision_bump = self
            .facts
            .restoring
            .as_ref()
            .map_or(REVISION_MARGIN, |restoring| restoring.revision_bump);
        let version = self.restore_version().clone();
        let wanted = MemberPod {
            restores: true,
            version,
            revision_bump,
            ..self.new_pod(name)
        };
        if let Err(step) = self.prepare(&wanted) {
            return Some((*step).into());
        }
        let is_delivered = self.remembered.delivered_to == pod.and_then(PodFacts::listener);
        Some(match pod.and_then(|pod| pod.restore) {
            Some(Restore::Failed) => Step::DeletePod(name.clone()).warning(
                Warning::RestoreFailure,
                format!("{name} has failed to start from the snapshot, and starts over; see its init containers"),
            ),
            Some(Restore::Unpullable) => Decision::stalled(
                Warning::RestoreFailure,
                format!("{name} cannot pull an image for the restore; check --helper-image and spec.version"),
            ),
            Some(Restore::Listening(_)) if !is_delivered => match self.source() {
                Ok(source) => Step::SendSnapshot {
                    to: name.clone(),
                    source,
                }
                .into(),
                Err(decision) => *decision,
            },
            _ => Step::soon(format!("waiting for {name} to start from the snapshot")).into(),
        })
    }

    /// A restore stays on the minor version that the members ran. An upgrade can follow.
    fn restore_version(&self) -> &Version {
        let wished = &self.facts.version;
        self.running_version()
            .filter(|running| running.series() != wished.series())
            .unwrap_or(wished)
    }

    /// A snapshot that is verified and recorded, or else what to do to get there.
    fn source(&self) -> Result<Source, Box<Decision>> {
        if let Some(decision) = self.obstacle() {
            return Err(decision.into());
        }
        let candidates = self.candidates()?;
        let now = self.facts.now;
        let survivor = candidates.iter().find(|candidate| candidate.member().is_some());
        let still_holds = |source: &Source| {
            candidates.iter().any(|candidate| candidate.path == source.path)
                && survivor.is_none_or(|survivor| survivor.revision <= source.revision)
        };
        let is_busy = self.remembered.job.is_some();
        Err(Box::new(match &self.remembered.found {
            None | Some((_, Ok(_))) if is_busy => Step::later("waiting for the transfer of a snapshot").into(),
            _ if candidates.is_empty() => {
                let message = if self.facts.backups.is_empty() {
                    "too few voters have their data, and there is no backup to restore from"
                } else {
                    "too few voters have their data; there have been backups, but spec.backup names no store"
                };
                Decision::stalled(Warning::QuorumLost, message.to_owned())
            }
            Some((_, Ok(found))) if still_holds(&found.source) => match self.commit_to(found) {
                Some(decision) => decision,
                None => return Ok(found.source.clone()),
            },
            Some((at, Err(cause))) => {
                let message = format!("too few voters have their data, and no snapshot is usable: {cause}");
                let is_due = !is_busy && until(now, *at) >= SEARCH_PAUSE;
                let step = if is_due {
                    Step::FindSource(Search(candidates))
                } else {
                    Step::later(&message)
                };
                step.warning(Warning::QuorumLost, message)
            }
            _ => Step::FindSource(Search(candidates)).into(),
        }))
    }

    /// Has the restore from `found` approved and recorded, unless it is.
    fn commit_to(&self, found: &Found) -> Option<Decision> {
        let facts = self.facts;
        let source = &found.source;
        let past = self
            .highest_revision()
            .saturating_sub(found.last_write.unwrap_or_default())
            .max(0);
        let can_bump = self.restore_version().can_bump_revision();
        let revision_bump = if can_bump {
            past.saturating_add(REVISION_MARGIN)
        } else {
            0
        };
        let is_recorded =
            |recorded: &Restoration| recorded.path == source.path && recorded.revision_bump >= revision_bump;
        if facts.restoring.as_ref().is_some_and(is_recorded) {
            return None;
        }
        // Not by the key, since a survivor is stored under a new one after each restart of the operator.
        let id = short_hash(json!([facts.restore_seed, source.revision]));
        let needs_approval = found.is_doubtful() || (facts.restores_need_approval && !facts.is_new);
        if needs_approval && facts.approval.as_ref() != Some(&id) {
            let doubt = if found.is_doubtful() {
                ", though it may be another cluster's by now"
            } else {
                ""
            };
            let message = format!(
                "too few voters have their data; to restore from {} at revision {}{doubt}, and drop all later \
                 writes, annotate this resource with {APPROVE_RESTORE_ANNOTATION}={id}",
                excerpt(&source.path),
                source.revision,
            );
            return Some(Decision::stalled(Warning::RestoreNeedsApproval, message));
        }
        let path = source.path.clone();
        let taken_at = source.taken_at;
        let epoch = self.epoch.saturating_add(1);
        let restoration = Restoration {
            id,
            path,
            taken_at,
            epoch,
            revision_bump,
            is_acknowledged: facts.is_new,
        };
        Some(Step::RecordRestore(restoration).into())
    }

    /// The backups, newest first, with the best survivor before the first that is not ahead of it.
    fn candidates(&self) -> Result<Vec<Source>, Box<Decision>> {
        let facts = self.facts;
        let mut candidates = if facts.has_store {
            [self.unrecorded_backups()?, facts.backups.clone()].concat()
        } else {
            Vec::new()
        };
        if candidates.is_empty() {
            candidates = self.initial_sources().transpose()?.unwrap_or_default();
        }
        let answering = facts
            .slots
            .iter()
            .filter(|(_, slot)| slot.standing() != Some(Standing::Restoring));
        let answering = answering.filter_map(|(name, slot)| Some((name, slot, &slot.report.as_ref()?.health)));
        let best = answering
            .filter(|(_, _, health)| !health.is_learner && !health.is_corrupt)
            .max_by_key(|(_, slot, health)| (!self.is_superseded(slot), health.revision, health.applied_index));
        if let Some((name, _, health)) = best {
            let place = candidates.iter().position(|backup| backup.revision <= health.revision);
            candidates.insert(
                place.unwrap_or(candidates.len()),
                Source::of_member(name, health.revision, facts.now),
            );
        }
        Ok(candidates)
    }
}
