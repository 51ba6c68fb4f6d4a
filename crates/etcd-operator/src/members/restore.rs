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
    Decision, Found, Membership, Purpose, Search, Source, Step, Warning,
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
    etcd::Health,
    record::Restoration,
    spec::short_hash,
};

const SEARCH_PAUSE: Duration = Duration::from_secs(30);
/// A store that takes no writes may still be read.
const STORING_LIMIT: Duration = Duration::from_secs(30);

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
        self.hide(name, None).into()
    }

    pub(super) fn continue_restore(&self) -> Option<Decision> {
        let (name, slot) = self.hidden(None)?;
        let step = Self::take_over(name, slot).map(Decision::from);
        Some(step.unwrap_or_else(|| self.fill(name, slot, || self.source())))
    }

    /// Sets `name` aside for the restored data.
    pub(super) fn hide(&self, name: String, request: Option<String>) -> Step {
        let epoch = self.epoch.saturating_add(1);
        let bootstrap = Bootstrap {
            standing: Standing::Restoring,
            version: self.running_version().cloned(),
            request,
            ..Bootstrap::alone(&self.facts.names, &name, self.facts.new_token.clone(), epoch)
        };
        Step::WriteBootstrap(name, bootstrap)
    }

    /// The member that has been set aside for this EtcdRestore, or for none.
    pub(super) fn hidden(&self, request: Option<&str>) -> Option<(&str, &Slot)> {
        let mut slots = self.facts.slots.iter().map(|(name, slot)| (name.as_str(), slot));
        slots.find(|(_, slot)| slot.standing() == Some(Standing::Restoring) && slot.request() == request)
    }

    /// Makes the hidden member the cluster, if it is healthy.
    pub(super) fn take_over(name: &str, slot: &Slot) -> Option<Step> {
        let pod = slot.live_pod().filter(|pod| pod.restore.is_some())?;
        let report = slot.report.as_ref().filter(|report| report.alarms.is_some())?;
        let voter = Bootstrap {
            standing: Standing::Voter,
            cluster_id: Some(report.health.cluster_id),
            version: Some(pod.version.clone()),
            request: None,
            ..slot.bootstrap.clone()?
        };
        Some(Step::WriteBootstrap(name.to_owned(), voter))
    }

    /// The next step in starting the hidden member from `source`.
    pub(super) fn fill(
        &self,
        name: &str,
        slot: &Slot,
        source: impl FnOnce() -> Result<Source, Box<Decision>>,
    ) -> Decision {
        if slot.is_blocked() {
            return blocked(name, slot);
        }
        let restoring = self.facts.restoring.as_ref();
        let wanted = MemberPod {
            restores: true,
            version: self.restore_version().clone(),
            revision_bump: restoring.map_or(REVISION_MARGIN, |restoring| restoring.revision_bump),
            ..self.new_pod(name)
        };
        if let Err(step) = self.prepare(&wanted) {
            return (*step).into();
        }
        let pod = slot.live_pod();
        let is_delivered = self.remembered.delivered_to == pod.and_then(PodFacts::listener);
        let to = name.to_owned();
        match pod.and_then(|pod| pod.restore) {
            Some(Restore::Failed) => Step::DeletePod(to).warning(
                Warning::RestoreFailure,
                format!("{name} has failed to start from the snapshot, and starts over; see its init containers"),
            ),
            Some(Restore::Unpullable) => Decision::stalled(
                Warning::RestoreFailure,
                format!("{name} cannot pull an image for the restore; check --helper-image and spec.version"),
            ),
            Some(Restore::Listening(_)) if !is_delivered => {
                source().map_or_else(|decision| *decision, |source| Step::SendSnapshot { to, source }.into())
            }
            _ => Step::soon(format!("waiting for {name} to start from the snapshot")).into(),
        }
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
        if self.remembered.has_unstored_changes && self.remembered.leaderless_for(self.facts.now) < STORING_LIMIT {
            return Err(Box::new(Step::soon("waiting for the last changes to be stored").into()));
        }
        let candidates = self.candidates()?;
        if candidates.is_empty() {
            let message = if self.facts.backups.is_empty() {
                "too few voters have their data, and there is no backup to restore from"
            } else {
                "too few voters have their data; there have been backups, but spec.backup names no store"
            };
            return Err(Decision::stalled(Warning::QuorumLost, message.to_owned()).into());
        }
        let goal = self.initial_wish().filter(|_| self.facts.backups.is_empty());
        let purpose = Purpose {
            goal: goal.map(|wish| wish.goal).unwrap_or_default(),
            request: None,
        };
        self.settle_on(Search { candidates, purpose })
    }

    /// What `search` finds, once that is recorded, or else what to do to get there.
    pub(super) fn settle_on(&self, search: Search) -> Result<Source, Box<Decision>> {
        let survivor = search.candidates.iter().find(|it| it.member().is_some());
        let is_asked = search.purpose.request.is_some();
        let still_holds = |Found { source, purpose, .. }: &Found| {
            *purpose == search.purpose
                && (is_asked || search.candidates.iter().any(|candidate| candidate.path == source.path))
                && survivor.is_none_or(|survivor| survivor.revision <= source.revision)
        };
        let is_busy = self.remembered.job.is_some();
        Err(Box::new(match &self.remembered.found {
            None | Some((_, Ok(_))) if is_busy => Step::later("waiting for the transfer of a snapshot").into(),
            Some((_, Ok(found))) if still_holds(found) => match self.commit_to(found) {
                Some(decision) => decision,
                None => return Ok(found.source.clone()),
            },
            Some((at, Err(cause))) => {
                let (warning, situation) = if is_asked || self.facts.is_new {
                    (Warning::RestoreFailure, "the data that is asked for cannot be had")
                } else {
                    (
                        Warning::QuorumLost,
                        "too few voters have their data, and no snapshot is usable",
                    )
                };
                let message = format!("{situation}: {cause}");
                let is_due = !is_busy && until(self.facts.now, *at) >= SEARCH_PAUSE;
                let step = if is_due {
                    Step::FindSource(search)
                } else {
                    Step::later(&message)
                };
                step.warning(warning, message)
            }
            _ => Step::FindSource(search).into(),
        }))
    }

    /// Has the restore from `found` approved and recorded, unless it is.
    fn commit_to(&self, found: &Found) -> Option<Decision> {
        let facts = self.facts;
        let wanted = self.restoration(found);
        // The cluster that a request is to replace goes on taking writes.
        let slack = if wanted.request.is_some() {
            REVISION_MARGIN / 2
        } else {
            0
        };
        let is_recorded = |recorded: &Restoration| {
            (&recorded.path, &recorded.request) == (&wanted.path, &wanted.request)
                && recorded.replayed_to == wanted.replayed_to
                && recorded.revision_bump >= wanted.revision_bump - slack
        };
        if facts.restoring.as_ref().is_some_and(is_recorded) {
            return None;
        }
        let needs_approval = found.is_doubtful() || (facts.restores_need_approval && !wanted.is_acknowledged);
        if needs_approval && facts.approval.as_ref() != Some(&wanted.id) {
            let doubt = if found.is_doubtful() {
                ", though it may be another cluster's by now"
            } else {
                ""
            };
            let message = format!(
                "too few voters have their data; to restore from {} at revision {}{doubt}, and drop all later \
                 writes, annotate this resource with {APPROVE_RESTORE_ANNOTATION}={}",
                excerpt(&wanted.path),
                wanted.revision,
                wanted.id,
            );
            return Some(Decision::stalled(Warning::RestoreNeedsApproval, message));
        }
        Some(Step::RecordRestore(wanted).into())
    }

    fn restoration(&self, found: &Found) -> Restoration {
        let source = &found.source;
        let past = self
            .highest_revision()
            .saturating_sub(found.last_write.unwrap_or_default());
        let can_bump = self.restore_version().can_bump_revision();
        Restoration {
            // Not by the key, since a survivor is stored under a new one after each restart of the operator.
            id: short_hash(json!([self.facts.restore_seed, source.revision])),
            path: source.path.clone(),
            taken_at: source.taken_at,
            epoch: self.epoch.saturating_add(1),
            revision_bump: if can_bump {
                past.max(0).saturating_add(REVISION_MARGIN)
            } else {
                0
            },
            is_acknowledged: self.facts.is_new || found.purpose.request.is_some(),
            revision: source.revision,
            replayed_to: source.replay.as_ref().map(|replay| replay.to.clone()),
            request: found.purpose.request.clone(),
            saved_as: String::new(),
        }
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
        if let Some((name, health)) = self.best_survivor() {
            let place = candidates.iter().position(|backup| backup.revision <= health.revision);
            candidates.insert(
                place.unwrap_or(candidates.len()),
                Source::of_member(name, health.revision, facts.now),
            );
        }
        Ok(candidates)
    }

    /// The voter with the newest data, among those that answer.
    pub(super) fn best_survivor(&self) -> Option<(&str, &Health)> {
        let slots = self.facts.slots.iter();
        let answering = slots.filter(|(_, slot)| slot.standing() != Some(Standing::Restoring));
        let answering = answering.filter_map(|(name, slot)| Some((name, slot, &slot.report.as_ref()?.health)));
        let (name, _, health) = answering
            .filter(|(_, _, health)| !health.is_learner && !health.is_corrupt)
            .max_by_key(|(_, slot, health)| (!self.is_superseded(slot), health.revision, health.applied_index))?;
        Some((name, health))
    }
}
