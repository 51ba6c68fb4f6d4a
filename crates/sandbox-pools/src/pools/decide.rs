//! Which members a pool deletes, adopts and creates.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube_utils::{
    Failure, Key,
    meta::{created_at, is_deleting},
    owner,
    status::is_paused,
    time::later,
};

use super::observe::{Observed, Remembered, SizedBy};
use crate::{
    PoolOptions, Sandbox,
    api::{
        count, keys,
        metadata::label,
        reasons::{self, INVALID_CONFIGURATION, POD_SCHEDULED, READY, VOLUME_LOST},
        time::seconds,
    },
    limits::{MOST_POOL_MIB, MOST_REPLICAS},
    wake::Streak,
};

const DEFAULT_BATCH_SIZE: usize = 300;
/// A pool grows no further while this many of its members are not Ready. A quota or a full cluster stops
/// only Pods, so a large `replicas` would otherwise fill etcd with Sandboxes that cannot run.
const MOST_UNREADY: usize = 1_000;
/// Up to this many members that are not Ready, a pass costs too little to be put off.
const FEW_UNREADY: usize = 100;
const REST_PER_UNREADY: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(super) struct Decision {
    pub(super) delete: Vec<Arc<Sandbox>>,
    /// Whether some of those go because their Pod has ended, or their volume is lost.
    pub(super) replaces_ended: bool,
    /// Ownerless Sandboxes, and members without their launch type.
    pub(super) adopt: Vec<Arc<Sandbox>>,
    pub(super) create: usize,
    /// How many copies of an old member to create besides, during a roll.
    pub(super) copy: usize,
    /// Whether a roll has brought no Ready member within the grace.
    pub(super) is_roll_stalled: bool,
    /// Whether a member has waited for a node for longer than the grace.
    pub(super) is_blocked: bool,
    pub(super) wake: Option<Timestamp>,
    /// How long the next pass is put off. Each reads every member that is not Ready, so one for each change to them
    /// would cost the square of their number.
    pub(super) rest: Option<Duration>,
    /// Why the pool is left as it is.
    pub(super) refusal: Option<Failure>,
}

pub(super) fn decide(observed: &Observed, remembered: &Remembered, options: &PoolOptions, now: Timestamp) -> Decision {
    let pool = &*observed.pool;
    let batch = usize::try_from(options.max_batch_size)
        .ok()
        .filter(|size| *size > 0)
        .unwrap_or(DEFAULT_BATCH_SIZE);
    let mut decision = Decision {
        refusal: excess(observed),
        ..Decision::default()
    };
    let is_held = is_paused(pool) || decision.refusal.is_some();
    let mut kept = Vec::new();
    let mut arriving = 0;
    for sandbox in observed.listed.iter().filter(|sandbox| !is_deleting(&***sandbox)) {
        let key = Key::of(&**sandbox);
        let is_ours = owner::controls(pool, &**sandbox) && !observed.reserved.contains(&key);
        let is_orphan = owner::controller_of(&**sandbox).is_none();
        // No pause holds back the deletion of one user's data from the next.
        if is_ours && observed.used.contains(&key) {
            decision.delete.push(Arc::clone(sandbox));
            continue;
        }
        // If it is from a backup, a claim may have had it by the time its volumes were saved.
        let may_be_used = is_orphan && sandbox.volume_names().next().is_some();
        if is_held || is_paused(&**sandbox) || !(is_ours || is_orphan) {
            // Deleting the pool has to take it along.
            decision
                .adopt
                .extend((is_orphan && !may_be_used).then(|| Arc::clone(sandbox)));
            continue;
        }
        let deadline = later(created_at(&**sandbox), options.readiness_grace);
        if is_orphan && observed.serves_sandboxes && lacks_its_children(sandbox) && now < deadline {
            arriving += usize::from(!may_be_used);
            decision.wake_at(Some(deadline));
        } else if is_outdated(observed, sandbox)
            || (is_ours && decision.is_overdue(sandbox, &remembered.replacements, options, now))
            || (is_ours && decision.is_stranded(observed, sandbox, options, now))
        {
            decision.delete.push(Arc::clone(sandbox));
        } else if may_be_used {
            // Until then, that claim may be restored too, and take it back.
            let is_due = decision.has_come(deadline, now);
            decision.delete.extend(is_due.then(|| Arc::clone(sandbox)));
        } else if is_orphan {
            decision.adopt.push(Arc::clone(sandbox));
        } else {
            kept.push(Arc::clone(sandbox));
        }
    }
    let total = observed.members + decision.adopt.len() + arriving;
    decision.create = observed.target.saturating_sub(total);
    if let Some((roll, update)) = remembered.roll.as_ref().zip(pool.extras().rolling_update.as_ref()) {
        let old = kept
            .extract_if(.., |member| roll.old.contains(&Key::of(&**member)))
            .collect();
        let step = roll.step(update, observed.target, total, old, &kept);
        decision.delete.extend(step.delete);
        (decision.create, decision.copy) = (step.create, step.copy);
        decision.wake_at(roll.next_ready_at);
        let patience = options
            .readiness_grace
            .saturating_add(seconds(update.min_ready_seconds));
        let deadline = Some(later(roll.since, patience)).filter(|_| !roll.is_proven);
        decision.is_roll_stalled = deadline.is_some_and(|deadline| decision.has_come(deadline, now));
    }

    let surplus = (kept.len() + observed.paused_members().count()).saturating_sub(observed.target);
    if surplus > 0 {
        // Those that may be gone already go first, and those just restored last. Else the unready, then the newest.
        kept.sort_by_cached_key(|member| {
            let key = Key::of(&**member);
            (
                !remembered.unanswered_deletes.contains_key(&key),
                remembered.adopted.contains_key(&key),
                member.is_ready(),
                Reverse((created_at(&**member), key)),
            )
        });
    }
    decision.delete.extend(kept.drain(..surplus.min(kept.len())));
    decision.delete.truncate(batch);
    kept.retain(|member| label(&**member, keys::LAUNCH_TYPE) != Some("warm"));
    decision.adopt.extend(kept);

    let unready = observed.members - observed.counts().ready;
    let room = MOST_UNREADY.max(batch).saturating_sub(unready).min(batch);
    let room = if observed.template.is_some() && !is_held {
        room
    } else {
        0
    };
    let allowance = remembered
        .refill
        .allow(room.min(decision.create + decision.copy), options, now);
    decision.copy = decision.copy.min(allowance.now);
    decision.create = allowance.now - decision.copy;
    decision.wake_at(allowance.more_at);
    decision.wake_at(remembered.sizer.as_ref().and_then(|sizer| sizer.review_at));
    let is_idle = decision.create + decision.copy + decision.delete.len() + decision.adopt.len() == 0;
    let counted = u32::try_from(unready.min(MOST_UNREADY)).ok();
    decision.rest = counted
        .filter(|_| is_idle && unready > FEW_UNREADY)
        .map(|count| REST_PER_UNREADY * count);
    decision
}

/// Whether a restored Sandbox may not have taken back its Pod and PVCs yet, which deleting it would leave behind.
fn lacks_its_children(sandbox: &Sandbox) -> bool {
    matches!(sandbox.reason(), "" | VOLUME_LOST)
}

/// Which limit the pool is past.
fn excess(observed: &Observed) -> Option<Failure> {
    let (field, replicas) = match &observed.pool.extras().autoscaling {
        Some(spec) if observed.sized_by == SizedBy::Itself => ("maxReplicas", count(spec.max_replicas)),
        _ => ("replicas", observed.target),
    };
    if replicas > MOST_REPLICAS {
        let message = format!("{field} is {replicas}, and a pool may have at most {MOST_REPLICAS}");
        return Some(Failure::stalled(reasons::TOO_LARGE, message));
    }
    let size = observed.template.as_ref()?.size;
    let most = (MOST_POOL_MIB << 20)
        .checked_div(size)
        .filter(|most| replicas > *most)?;
    let message = format!(
        "each member's spec has {size} bytes, and a pool's may have {MOST_POOL_MIB} MiB in all; lower {field} to \
         {most}, or shorten the template"
    );
    Some(Failure::blocked(reasons::TOO_LARGE, message))
}

/// Whether a member, or an ownerless Sandbox, has to go because the template has changed.
fn is_outdated(observed: &Observed, sandbox: &Sandbox) -> bool {
    let Some(template) = &observed.template else {
        return false;
    };
    match sandbox.reason() {
        _ if owner::controller_of(sandbox).is_none() => template.finds_stale(sandbox),
        // Metadata makes no member stale, but it can make one invalid.
        INVALID_CONFIGURATION => {
            template.finds_stale(sandbox) || label(sandbox, keys::TEMPLATE_HASH) != Some(&template.hash)
        }
        _ if observed.pool.extras().rolling_update.is_some() => false,
        // A claim with files or resources may pass it over, so it might stay for ever.
        _ if template.finds_unfit(sandbox) => true,
        // A replacement from another template need not fail in the same way.
        _ => (observed.pool.recreates() || sandbox.has_ended()) && template.finds_stale(sandbox),
    }
}

impl Decision {
    fn wake_at(&mut self, time: Option<Timestamp>) {
        self.wake = self.wake.into_iter().chain(time).min();
    }

    /// If it has not, notes to look again then.
    fn has_come(&mut self, time: Timestamp, now: Timestamp) -> bool {
        self.wake_at(Some(time).filter(|time| now < *time));
        time <= now
    }

    /// Whether a member on a draining node is to be replaced now. One that has come there since tolerates the
    /// drain, as its replacement would.
    fn is_stranded(&mut self, observed: &Observed, member: &Sandbox, options: &PoolOptions, now: Timestamp) -> bool {
        let created = created_at(member);
        let since = observed.stranded.get(&Key::of(member));
        since.is_some_and(|since| created <= *since || self.has_come(later(created, options.readiness_grace), now))
    }

    /// Whether an ended or stuck member is to be replaced now. If not, notes when to look again.
    fn is_overdue(&mut self, member: &Sandbox, replacements: &Streak, options: &PoolOptions, now: Timestamp) -> bool {
        if member.is_ready() || member.reason() == INVALID_CONFIGURATION {
            return false;
        }
        let scheduled = member.condition(POD_SCHEDULED);
        let is_unplaced = scheduled.is_some_and(|it| {
            it.status == "False" && matches!(it.reason.as_str(), "Unschedulable" | "SchedulingGated")
        });
        let restarts = [scheduled.filter(|it| it.status == "True"), member.condition(READY)];
        let times = restarts
            .into_iter()
            .flatten()
            .map(|condition| condition.last_transition_time.0);
        let deadline = if member.has_ended() {
            replacements.next()
        } else {
            later(times.fold(created_at(member), Timestamp::max), options.readiness_grace)
        };
        if !self.has_come(deadline, now) {
            return false;
        }
        if is_unplaced && !member.has_ended() {
            self.is_blocked = true;
            self.wake_at(Some(later(now, options.unschedulable_recheck)));
            return false;
        }
        self.replaces_ended |= member.has_ended();
        true
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        Options,
        api::reasons::{DEPENDENCIES_NOT_READY, POD_FAILED},
        fixtures::{NOW, at, condition, edited, member, pool, prepared},
    };

    fn with(name: &str, patch: Value) -> Arc<Sandbox> {
        Arc::new(edited(&*member(name), patch))
    }

    fn unready(name: &str, reason: &str, since: i64, scheduled: Value) -> Arc<Sandbox> {
        let conditions: Vec<Value> = [condition(READY, "False", reason, since), scheduled]
            .into_iter()
            .filter(Value::is_object)
            .collect();
        with(name, json!({"status": {"conditions": conditions}}))
    }

    fn observe(spec: Value, listed: Vec<Arc<Sandbox>>) -> Observed {
        Observed::of(Arc::new(pool(spec)), Arc::new(prepared(json!({}))), listed)
    }

    fn run(observed: &Observed, now: Timestamp) -> Decision {
        decide(observed, &Remembered::default(), &Options::default().pools, now)
    }

    fn names(sandboxes: &[Arc<Sandbox>]) -> String {
        sandboxes.iter().map(|sandbox| sandbox.name_any()).collect()
    }

    #[test]
    fn fills_around_terminating_adopted_and_foreign_sandboxes() {
        let terminating = with("t", json!({"metadata": {"deletionTimestamp": NOW}}));
        let orphan = with("o", json!({"metadata": {"ownerReferences": null}}));
        let stale_orphan = with(
            "s",
            json!({"metadata": {"ownerReferences": null}, "spec": {"service": true}}),
        );
        let foreign = with(
            "f",
            json!({"metadata": {"ownerReferences": [edited(&member("f").owner_references()[0], json!({"uid": "x"}))]}}),
        );
        let mut observed = observe(
            json!({"replicas": 5}),
            vec![member("a"), terminating, orphan, stale_orphan, foreign],
        );
        let decision = run(&observed, NOW);
        assert_eq!(
            (decision.create, names(&decision.adopt), names(&decision.delete)),
            (2, "o".into(), "s".into())
        );
        assert_eq!((observed.counts().active, observed.counts().ready), (1, 1));
        observed.template = None;
        assert_eq!((run(&observed, NOW).create, run(&observed, NOW).delete.len()), (0, 0));
        assert_eq!(run(&observe(json!({"replicas": 1000}), Vec::new()), NOW).create, 300);
    }

    #[test]
    fn a_restored_member_has_the_grace_to_get_its_children_back() {
        let restored = json!({"metadata": {"ownerReferences": null}, "spec": {"service": true}});
        let waiting = edited(&*unready("v", VOLUME_LOST, 0, Value::Null), restored.clone());
        let new = edited(&*with("n", restored), json!({"status": null}));
        let observed = observe(json!({"replicas": 2}), vec![waiting.into(), new.into()]);
        let summary = |second| {
            let decision = run(&observed, at(second));
            (names(&decision.delete), decision.create, decision.wake)
        };
        assert_eq!(summary(299), (String::new(), 0, Some(at(300))));
        assert_eq!(summary(300), ("vn".into(), 2, None));
    }

    #[test]
    fn a_pool_grows_only_as_fast_as_its_members_start() {
        let stuck = unready("s", "ReconcilerError", 0, Value::Null);
        let creates = |listed| run(&observe(json!({"replicas": MOST_REPLICAS}), listed), NOW).create;
        assert_eq!(
            [900, 1_000].map(|count| creates(vec![Arc::clone(&stuck); count])),
            [100, 0]
        );
        assert_eq!(creates(vec![member("a"); 2_000]), 300);
    }

    #[test]
    fn only_a_pool_that_waits_for_many_members_rests() {
        let starting = unready("s", DEPENDENCIES_NOT_READY, 0, Value::Null);
        let rest = |(replicas, count)| {
            let observed = observe(json!({"replicas": replicas}), vec![Arc::clone(&starting); count]);
            run(&observed, NOW).rest.map(|rest| rest.as_millis())
        };
        assert_eq!(
            [(100, 100), (500, 500), (501, 500), (499, 500), (3_000, 2_000)].map(rest),
            [None, Some(500), None, None, Some(1_000)]
        );
    }

    #[test]
    fn shrinks_unready_then_newest_and_never_what_a_claim_is_taking() {
        let newest = with("n", json!({"metadata": {"creationTimestamp": at(9)}}));
        let starting = unready("u", DEPENDENCIES_NOT_READY, 0, Value::Null);
        let mut observed = observe(json!({"replicas": 1}), vec![member("a"), newest, starting, member("b")]);
        assert_eq!(names(&run(&observed, at(10)).delete), "unb");
        observed.reserved = vec![Key::new("lab", "n")];
        let mut remembered = Remembered::default();
        remembered.unanswered_deletes.insert(Key::new("lab", "a"), NOW);
        assert_eq!(
            names(&decide(&observed, &remembered, &Options::default().pools, at(10)).delete),
            "au"
        );
    }

    #[test]
    fn a_pause_spares_every_member_but_one_that_a_claim_has_had() {
        let pause = json!({"metadata": {"annotations": {"sextet/paused": "true"}}});
        let stuck = unready("s", DEPENDENCIES_NOT_READY, 0, Value::Null);
        let paused = Arc::new(edited(&*stuck, pause.clone()));
        let decision = run(&observe(json!({}), vec![paused, member("a")]), at(600));
        assert_eq!((names(&decision.delete), decision.create), ("a".into(), 0));

        let mut observed = observe(json!({"replicas": 5}), vec![stuck, member("u")]);
        observed.pool = Arc::new(edited(&*observed.pool, pause));
        observed.used = vec![Key::new("lab", "u")];
        let decision = run(&observed, at(600));
        assert_eq!((names(&decision.delete), decision.create), ("u".into(), 0));
    }

    #[test]
    fn a_member_that_came_to_a_draining_node_is_replaced_only_after_the_grace() {
        let later = with("l", json!({"metadata": {"creationTimestamp": at(20)}}));
        let mut observed = observe(json!({"replicas": 3}), vec![member("a"), member("b"), later]);
        observed.stranded = ["a", "l"].map(|name| (Key::new("lab", name), at(10))).into();
        assert_eq!(
            [30, 320].map(|second| names(&run(&observed, at(second)).delete)),
            ["a", "al"]
        );
    }

    #[test]
    fn only_recreate_deletes_stale_members() {
        for (strategy, deleted) in [("Recreate", "a"), ("OnReplenish", "")] {
            let mut observed = observe(json!({"updateStrategy": {"type": strategy}}), vec![member("a")]);
            observed.template = Some(Arc::new(prepared(json!({"service": true}))));
            assert_eq!(names(&run(&observed, NOW).delete), deleted);
        }
    }

    #[test]
    fn an_invalid_member_is_replaced_once_even_the_templates_metadata_changes() {
        let mut observed = observe(json!({}), vec![unready("i", INVALID_CONFIGURATION, 0, Value::Null)]);
        assert_eq!(names(&run(&observed, NOW).delete), "");
        observed.template = Some(Arc::new(prepared(
            json!({"podTemplate": {"metadata": {"labels": {"a": "b"}}}}),
        )));
        assert_eq!(names(&run(&observed, NOW).delete), "i");
    }

    #[test]
    fn hashes_are_vouched_for_only_by_a_whole_and_fresh_pool() {
        let mut observed = observe(json!({}), vec![member("a"), member("b")]);
        observed.template = Some(Arc::new(prepared(
            json!({"podTemplate": {"metadata": {"labels": {"a": "b"}}}}),
        )));
        assert_eq!(observed.fresh_hashes(), Some([prepared(json!({})).hash].into()));
        observed.members += 1;
        assert_eq!(observed.fresh_hashes(), None);
        observed.listed.push(with("s", json!({"spec": {"service": true}})));
        assert_eq!(observed.fresh_hashes(), None);
    }

    #[test]
    fn the_grace_runs_from_scheduling_or_from_the_last_readiness() {
        let observed = observe(
            json!({"replicas": 5}),
            vec![
                unready("s", DEPENDENCIES_NOT_READY, 0, Value::Null),
                unready(
                    "l",
                    DEPENDENCIES_NOT_READY,
                    0,
                    condition(POD_SCHEDULED, "True", POD_SCHEDULED, 100),
                ),
                unready(
                    "f",
                    DEPENDENCIES_NOT_READY,
                    200,
                    condition(POD_SCHEDULED, "True", POD_SCHEDULED, 0),
                ),
                unready(
                    "h",
                    DEPENDENCIES_NOT_READY,
                    0,
                    condition(POD_SCHEDULED, "False", "Unschedulable", 0),
                ),
                unready("i", INVALID_CONFIGURATION, 0, Value::Null),
            ],
        );
        let summary = |second| {
            let decision = run(&observed, at(second));
            (names(&decision.delete), decision.is_blocked, decision.wake)
        };
        assert_eq!(summary(299), (String::new(), false, Some(at(300))));
        assert_eq!(summary(300), ("s".into(), true, Some(at(360))));
        assert_eq!(summary(500), ("slf".into(), true, Some(at(560))));
    }

    #[test]
    fn ended_members_are_replaced_at_once_and_then_with_backoff() {
        let observed = observe(json!({}), vec![unready("e", POD_FAILED, 0, Value::Null)]);
        let mut remembered = Remembered::default();
        assert!(run(&observed, NOW).replaces_ended);
        (0..3).for_each(|_| remembered.replacements.extend(NOW));
        let decision = decide(&observed, &remembered, &Options::default().pools, at(1));
        assert_eq!((decision.delete.len(), decision.wake), (0, Some(at(4))));
    }
}
