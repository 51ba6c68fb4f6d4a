//! A pool's status. While no member is in trouble it follows from the counts, so it costs no write of its own.

use std::sync::Arc;

use kube_utils::{
    meta::{self, created_at, is_deleting},
    status::{READY, State},
};

use super::observe::{Counts, Observed};
use crate::{
    Sandbox, SandboxWarmPool,
    api::{
        SandboxWarmPoolStatus, keys,
        reasons::{DEPENDENCIES_NOT_READY, POD_TERMINATING},
    },
    name_hash,
    trimmed::Pod,
};

/// How many Pods are looked at in one pass. What ails a template shows first on its oldest members.
const MOST_PODS: usize = 8;

/// Updates all but the common fields.
pub(super) fn describe(status: &mut SandboxWarmPoolStatus, pool: &SandboxWarmPool, counts: Counts) {
    status.replicas = counts.active.try_into().ok();
    status.ready_replicas = counts.ready.try_into().ok();
    status.selector = format!("{}={}", keys::WARM_POOL, name_hash(meta::name(pool)));
}

pub(super) fn by_counts(pool: &SandboxWarmPool, counts: Counts) -> State {
    let message = format!("{} of {} members are Ready", counts.ready, pool.target());
    if counts.ready < pool.target() {
        State::reconciling("Filling", message)
    } else {
        State::ready("Full", message)
    }
}

/// The state of a pool whose writes have succeeded, from how it was `before` and `after` them.
pub(super) fn state(before: &Observed, after: &Observed, pod_of: impl Fn(&Sandbox) -> Option<Arc<Pod>>) -> State {
    let counts = after.counts();
    let target = after.pool.target();
    if counts.active > target {
        return State::reconciling(
            "Shrinking",
            format!("it has {} members, and is to have {target}", counts.active),
        );
    }
    let state = trouble(after, pod_of).unwrap_or_else(|| by_counts(&after.pool, counts));
    let template = before.template.as_ref().filter(|_| before.pool.recreates());
    let is_stale =
        |member: &Sandbox| !is_deleting(member) && template.is_some_and(|template| template.finds_stale(member));
    if state.is_ready() && before.listed_members().any(is_stale) {
        return State::reconciling("Replacing", "some members are from an earlier state of the template");
    }
    state
}

/// What keeps the oldest member that is in trouble from being handed out.
fn trouble(observed: &Observed, pod_of: impl Fn(&Sandbox) -> Option<Arc<Pod>>) -> Option<State> {
    if let Some(paused) = observed.paused_members().next() {
        let name = meta::name(paused);
        return Some(State::reconciling(
            "MemberPaused",
            format!("Sandbox {name} is paused, so no claim gets it"),
        ));
    }
    let is_unready = |member: &&Sandbox| !member.is_ready() && !is_deleting(*member) && !member.reason().is_empty();
    let mut unready: Vec<&Sandbox> = observed.listed_members().filter(is_unready).collect();
    unready.sort_by_key(|member| created_at(*member));
    let of_pod = |member: &&Sandbox| pod_of(member)?.status.trouble(member.pod_name());
    let of_member = unready.iter().find_map(|member| own_trouble(member));
    let state = of_member.or_else(|| unready.iter().take(MOST_PODS).find_map(of_pod))?;
    // Whatever it is, no edit of the pool would mend it.
    Some(State::reconciling(state.reason, state.message))
}

fn own_trouble(member: &Sandbox) -> Option<State> {
    let ready = member.condition(READY)?;
    let message = format!("Sandbox {}: {}", meta::name(member), ready.message);
    match ready.reason.as_str() {
        DEPENDENCIES_NOT_READY | POD_TERMINATING => None,
        reason => Some(State::reconciling(reason, message)),
    }
}
