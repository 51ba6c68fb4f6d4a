//! The first member of a new cluster, and what it starts with.

use std::{collections::BTreeMap, time::Duration};

use kube_utils::{text::excerpt, time::until};

use super::{
    Decision, Membership, Source, Step, Warning,
    facts::{Process, Slot, Start},
    join::blocked,
};
use crate::{
    Version,
    backup::mark_of,
    children::{MemberPod, bootstrap::Bootstrap},
    spec::{Wish, quorum},
};

const LISTING_PAUSE: Duration = Duration::from_secs(15);

impl Membership<'_> {
    /// Clears away the records of a deleted resource's cluster, if that is all that is left of it.
    pub(super) fn start_over(&self) -> Option<Step> {
        let is_spent = |slot: &Slot| {
            let has_legacy_claim = slot.claim.is_some_and(|claim| claim.is_legacy);
            slot.pod.is_none() && slot.taken_by.is_none() && !slot.has_data() && !has_legacy_claim
        };
        let slots = &self.facts.slots;
        if !self.facts.may_start_over || !slots.values().all(is_spent) {
            return None;
        }
        // A claim goes first, since without its ConfigMap it would look as if it had data.
        let leftover = slots.iter().find_map(|(name, slot)| match slot.claim {
            Some(claim) if !claim.is_leaving => Some(Step::DeleteClaim(name.clone())),
            Some(_) => Some(Step::later(format!("waiting for the old {name} to go"))),
            None => slot.bootstrap.as_ref().map(|_| Step::DeleteBootstrap(name.clone())),
        });
        Some(leftover.unwrap_or(Step::StartOver))
    }

    /// The backups that a new cluster has been told to start from, if it has, best first.
    pub(super) fn initial_sources(&self) -> Option<Result<Vec<Source>, Box<Decision>>> {
        if let Some(Start::Awaited(cause)) = self.facts.start.as_ref().filter(|_| self.facts.is_new) {
            let message = format!("spec.backup.initialData waits, since {cause}");
            return Some(Err(Decision::stalled(Warning::RestoreFailure, message).into()));
        }
        if let Some(named) = Source::wished(self.initial_wish()?) {
            return Some(Ok(vec![named]));
        }
        Some(self.namesakes().and_then(|found| {
            // Keys without a mark are taken for the past of the one cluster that has a mark.
            let marked = found
                .iter()
                .rev()
                .filter_map(|source| Some((mark_of(&source.path)?, source.path.as_str())));
            let newest: Vec<&str> = marked.collect::<BTreeMap<_, _>>().into_values().take(5).collect();
            match (found, &newest[..]) {
                ([], _) => {
                    let shelf = self.initial_wish().and_then(|wish| wish.shelf.as_ref());
                    let message = format!(
                        "spec.backup.initialData asks for a backup of {}, and the store's path has none that fits",
                        shelf.map_or(self.facts.names.cluster(), |shelf| &shelf.cluster)
                    );
                    Err(self.list_again(Warning::RestoreFailure, message))
                }
                ([first, ..], [] | [_]) if mark_of(&first.path).is_some() != newest.is_empty() => Ok(found
                    .iter()
                    .filter(|source| mark_of(&source.path) == mark_of(&first.path))
                    .cloned()
                    .collect()),
                ([first, ..], _) => {
                    let unmarked = mark_of(&first.path).is_none().then_some(first.path.as_str());
                    let keys: Vec<String> = unmarked.into_iter().chain(newest).map(excerpt).collect();
                    let message = format!(
                        "several clusters of this name have backups, whose newest are {}; name one in \
                         spec.backup.initialData.path",
                        keys.join(", ")
                    );
                    Err(self.list_again(Warning::BackupsExist, message))
                }
            }
        }))
    }

    /// The data that a new cluster has been told to start with.
    pub(super) fn initial_wish(&self) -> Option<&Wish> {
        match &self.facts.start {
            Some(Start::From(wish)) if self.facts.is_new => Some(wish),
            _ => None,
        }
    }

    /// The backups that the resource before this one took after the newest on record, newest first.
    pub(super) fn unrecorded_backups(&self) -> Result<Vec<Source>, Box<Decision>> {
        let Some(mark) = &self.facts.earlier_mark else {
            return Ok(Vec::new());
        };
        let recorded = self.facts.backups.first().map(|backup| backup.taken_at);
        let is_later = |found: &&Source| mark_of(&found.path) == Some(mark) && Some(found.taken_at) > recorded;
        Ok(self.namesakes()?.iter().filter(is_later).cloned().collect())
    }

    /// What has to come before an empty cluster is founded, or instead.
    fn before_founding(&self) -> Option<Decision> {
        match &self.facts.start {
            Some(Start::From(_) | Start::Awaited(_)) => Some(self.begin_restore()),
            None if self.facts.has_store => self
                .namesakes()
                .map_or_else(Some, |found| {
                    let message = format!(
                        "the store has backups of this name, the newest being {}; set spec.backup.initialData.from to \
                     Backup to start with their data, or to Empty",
                        excerpt(&found.first()?.path)
                    );
                    Some(self.list_again(Warning::BackupsExist, message))
                })
                .map(|decision| *decision),
            _ => None,
        }
    }

    fn namesakes(&self) -> Result<&[Source], Box<Decision>> {
        Err(match &self.remembered.listed {
            Some((_, Ok(found))) => return Ok(found),
            Some((_, Err(cause))) => {
                let remedy = if self.facts.is_new {
                    "; mend that, or set spec.backup.initialData.from to Empty"
                } else {
                    ""
                };
                let message = format!("cannot tell whether the store has backups of this name: {cause}{remedy}");
                self.list_again(Warning::BackupsUnknown, message)
            }
            None if self.remembered.job.is_some() => Box::new(Step::later("waiting for the list of backups").into()),
            None => Box::new(self.list().into()),
        })
    }

    fn list(&self) -> Step {
        Step::ListBackups(self.initial_wish().cloned().unwrap_or_default())
    }

    fn list_again(&self, warning: Warning, message: String) -> Box<Decision> {
        let is_old = self
            .remembered
            .listed
            .as_ref()
            .is_some_and(|(at, _)| until(self.facts.now, *at) >= LISTING_PAUSE);
        let step = if is_old && self.remembered.job.is_none() {
            self.list()
        } else {
            Step::later(&message)
        };
        Box::new(step.warning(warning, message))
    }

    /// The version of a member on a claim that clients may be using, although no member answers us.
    pub(crate) fn version_unheard(&self) -> Option<&Version> {
        let mut pods = self.facts.slots.values().filter_map(Slot::live_pod);
        let serving = pods.find(|pod| pod.is_persistent && pod.etcd == Process::Ready)?;
        self.reports().next().is_none().then_some(&serving.version)
    }

    /// Whether there is no data anywhere, and nobody was ever told that there is a cluster.
    pub(super) fn is_unfounded(&self) -> bool {
        let first = self.facts.names.member(1);
        let is_founder = |(name, slot): (&str, &Slot)| {
            name == first && !slot.is_legacy() && slot.bootstrap.as_ref().is_none_or(|bootstrap| bootstrap.founds)
        };
        !self.facts.was_ready
            && self.voter_count() < quorum(self.facts.size)
            && self.reports().next().is_none()
            && self.survivors().all(is_founder)
    }

    pub(super) fn found(&self) -> Decision {
        let name = self.facts.names.member(1);
        let slot = self.facts.slot(&name);
        let is_used = slot.bootstrap.as_ref().is_some_and(|bootstrap| !bootstrap.founds);
        let mut leftovers = self.facts.slots.iter().filter(|(other, _)| **other != name || is_used);
        if let Some(step) = leftovers.find_map(|(other, slot)| self.clear(other, slot, false)) {
            return step.into();
        }
        if slot.is_blocked() {
            return blocked(&name, slot);
        }
        if let Some(decision) = slot.bootstrap.is_none().then(|| self.before_founding()).flatten() {
            return decision;
        }
        let step = match (slot.live_pod(), &slot.bootstrap) {
            // It may be serving already, and only we cannot reach it.
            (Some(pod), Some(_)) if pod.is_running() => Step::soon(format!("waiting for {name} to answer")),
            (pod, bootstrap) => match self.prepare(&MemberPod {
                is_gated: false,
                ..self.new_pod(&name)
            }) {
                Err(step) => *step,
                Ok(_) if bootstrap.is_none() => {
                    let alone = Bootstrap::alone(&self.facts.names, &name, self.facts.new_token.clone(), 0);
                    Step::WriteBootstrap(name, Bootstrap { founds: true, ..alone })
                }
                Ok(_) if pod.is_some_and(|pod| !pod.has_started() && !pod.is_nudged) => Step::Nudge(name),
                Ok(_) => Step::soon(format!("waiting for {name} to start")),
            },
        };
        step.into()
    }
}
