//! A restore that someone has asked for, in place of data that may well be in use.
//!
//! The steps are those of any [restore](super::restore), beside the running cluster. Only once the
//! restored member is healthy is the present data backed up, and then superseded. Until then the
//! request can be withdrawn, and nothing has happened.

use super::{
    Decision, Membership, Purpose, Search, Source, Step, Warning,
    facts::{Request, Slot},
    join::MOST_STAND_INS,
};
use crate::record::Restoration;

impl<'a> Membership<'a> {
    /// The request that is being prepared. A restore that has begun by itself ends first.
    pub(crate) fn request(&self) -> Option<&'a Request> {
        let request = self.facts.request.as_ref()?;
        let has_taken_over = request.is_carried_out || self.recorded(request).is_some_and(|it| self.epoch >= it.epoch);
        (!has_taken_over && !self.facts.is_new && self.hidden(None).is_none()).then_some(request)
    }

    /// Clears away a member that was being filled for a request that is gone.
    pub(super) fn abandon_request(&self) -> Option<Step> {
        let wanted = self.request().filter(|request| self.recorded(request).is_some());
        let is_abandoned = |slot: &Slot| {
            slot.request()
                .is_some_and(|id| wanted.is_none_or(|wanted| wanted.id != id))
        };
        let mut abandoned = self.facts.slots.iter().filter(|(_, slot)| is_abandoned(slot));
        abandoned.find_map(|(name, slot)| self.clear(name, slot, true))
    }

    pub(super) fn restore_as_asked(&self) -> Option<Decision> {
        let request = self.request()?;
        let source = || {
            self.settle_on(Search {
                candidates: Source::wished(&request.wish).into_iter().collect(),
                purpose: Purpose {
                    goal: request.wish.goal,
                    request: Some(request.id.clone()),
                },
            })
        };
        let Some((name, slot)) = self.hidden(Some(&request.id)) else {
            let hide = |_| self.hide(self.spare_name(), Some(request.id.clone())).into();
            return Some(source().map_or_else(|decision| *decision, hide));
        };
        Some(match (Self::take_over(name, slot), self.to_be_saved()) {
            (None, _) => self.fill(name, slot, source),
            (Some(step), None) => step.into(),
            (Some(_), Some(Ok(_))) => Step::later("waiting for a backup of the present data").into(),
            (Some(_), Some(Err(cause))) => Decision::stalled(
                Warning::RestoreFailure,
                format!(
                    "the present data cannot be backed up before the restore, since {cause}; to give it up, set \
                     spec.discardData on the EtcdRestore"
                ),
            ),
        })
    }

    /// If a backup is all that the request waits for, the member to take it from, or why there is none.
    pub(crate) fn to_be_saved(&self) -> Option<Result<&str, &'static str>> {
        let request = self.request().filter(|request| !request.discards)?;
        let (name, slot) = self.hidden(Some(&request.id))?;
        Self::take_over(name, slot)?;
        self.recorded(request).filter(|it| it.saved_as.is_empty())?;
        self.facts.slots.values().find(|slot| slot.has_data())?;
        Some(if !self.facts.has_store {
            Err("the cluster has no store")
        } else if self.is_corrupt() {
            Err("etcd has found it to be corrupt")
        } else if !self.has_healthy_quorum() && self.silent_survivor().is_some() {
            Err("a member that may hold the latest writes is silent")
        } else {
            self.best_survivor().map(|(name, _)| name).ok_or("no member answers")
        })
    }

    fn recorded(&self, request: &Request) -> Option<&'a Restoration> {
        self.facts.restoring.as_ref().filter(|it| it.is_for(&request.id))
    }

    /// One that no repair or update needs meanwhile. Later the member leaves, as in a scale-down.
    fn spare_name(&self) -> String {
        let mut index = self.size().max(self.facts.size) + MOST_STAND_INS;
        loop {
            index += 1;
            let name = self.facts.names.member(index);
            if !self.facts.slots.contains_key(&name) && !self.is_member(&name) {
                return name;
            }
        }
    }
}
