//! Keeping a drain and a planned disruption from taking two members at once.
//!
//! The budget counts ready Pods some time after the fact, and the operator's own deletions do not ask
//! it. So it is closed before each, and opened again once it would count right.

use super::{
    Life, Membership, Step,
    facts::{Budget, Gate, Slot},
};

impl Membership<'_> {
    /// `step`, which takes a healthy voter out of service, or what has to come before it.
    pub(super) fn without_evictions(&self, step: Step) -> Step {
        match self.facts.budget {
            Budget::None | Budget::Closed => step,
            Budget::Open => Step::CloseBudget,
            Budget::Evicting => Step::soon("waiting for an eviction to end"),
        }
    }

    /// Whether the budget is closed, and is to stay so while `step` is taken.
    pub(crate) fn keeps_budget_closed(&self, step: &Step) -> bool {
        let is_miscounted = |(name, slot): (&String, &Slot)| {
            slot.pod.as_ref().is_some_and(|pod| match pod.life {
                Life::Leaving => true,
                // That of a removed member stays ready for some seconds.
                Life::Live => self.leader.is_some() && pod.gate != Gate::Closed && !self.is_member(name),
                Life::Ended | Life::Stuck => false,
            })
        };
        self.facts.budget == Budget::Closed && (step.stops().is_some() || self.facts.slots.iter().any(is_miscounted))
    }
}
