//! The disruption budget in the model, whose controller counts ready Pods only now and then.

use super::world::World;
use crate::{
    members::facts::{Budget, Life, Process},
    spec::quorum,
};

#[derive(Default)]
pub(super) struct Guard {
    is_closed: bool,
    min_available: usize,
    /// How many evictions it allows, as last counted.
    allowed: usize,
    is_evicting: bool,
}

impl Guard {
    pub(super) fn state(&self) -> Budget {
        match (self.is_evicting, self.is_closed) {
            (true, _) => Budget::Evicting,
            (false, true) => Budget::Closed,
            (false, false) => Budget::Open,
        }
    }

    /// After an edit, the API server allows no eviction until the controller has counted again.
    pub(super) fn set(&mut self, is_closed: bool, voters: usize) {
        if (self.is_closed, self.min_available) != (is_closed, quorum(voters)) {
            (self.is_closed, self.min_available, self.allowed) = (is_closed, quorum(voters), 0);
        }
    }
}

impl World {
    pub(super) fn recount(&mut self) {
        let pods = self.pods.values();
        let ready = pods.filter(|pod| pod.life == Life::Live && pod.is_let_in && pod.etcd == Process::Ready);
        let spare = ready.count().saturating_sub(self.budget.min_available);
        self.budget.allowed = if self.budget.is_closed { 0 } else { spare };
        self.budget.is_evicting = false;
    }

    /// As a drain does. Returns whether the budget has allowed it.
    pub(super) fn evict(&mut self, name: &str) -> bool {
        let pod = self.pods.get_mut(name).filter(|pod| pod.life == Life::Live);
        let Some(pod) = pod.filter(|_| self.budget.allowed > 0) else {
            return false;
        };
        pod.life = Life::Leaving;
        self.budget.allowed -= 1;
        self.budget.is_evicting = true;
        true
    }
}
