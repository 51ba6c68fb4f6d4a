//! A rolling update. Old members go as new ones stay Ready, and until the first has, the pool refills with
//! copies of an old one.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use kube_utils::{
    Key,
    meta::{created_at, is_deleting},
    owner,
    time::later,
};

use super::observe::Observed;
use crate::{
    Sandbox,
    api::{
        RollingUpdate, count, keys,
        metadata::label,
        reasons::{INVALID_CONFIGURATION, READY},
        time::seconds,
    },
};

/// A roll that is under way.
#[derive(Clone, Debug)]
pub(super) struct Roll {
    /// The hash of the template that it leads to.
    hash: String,
    pub(super) since: Timestamp,
    /// The outdated members.
    pub(super) old: BTreeSet<Key>,
    /// How many are not, and how many of those have stayed Ready for long enough.
    pub(super) updated: usize,
    pub(super) updated_ready: usize,
    /// When the next will have.
    pub(super) next_ready_at: Option<Timestamp>,
    /// Whether any member from that template has.
    pub(super) is_proven: bool,
    /// An old member that was Ready. A burst may take the last of them.
    pattern: Option<Arc<Sandbox>>,
    /// Whether an old member's Pod is refused by now, as that of each copy would be.
    is_pattern_refused: bool,
}

/// What a roll calls for now.
#[derive(Debug)]
pub(super) struct Step {
    pub(super) delete: Vec<Arc<Sandbox>>,
    pub(super) create: usize,
    pub(super) copy: usize,
}

impl Roll {
    /// What has become of the `earlier` one. All members must be listed if any is outdated.
    pub(super) fn follow(earlier: Option<&Self>, observed: &Observed, now: Timestamp) -> Option<Self> {
        let update = observed.pool.extras().rolling_update.as_ref()?;
        let template = observed.template.as_ref()?;
        let members = observed.listed.iter();
        let members = members.filter(|it| owner::controls(&*observed.pool, &***it) && !is_deleting(&***it));
        // Members that were made alike are judged once.
        let mut verdicts = HashMap::new();
        let (old, new): (Vec<&Arc<Sandbox>>, Vec<&Arc<Sandbox>>) = members.partition(|member| {
            let origin = [keys::TEMPLATE_REF_HASH, keys::TEMPLATE_HASH].map(|key| label(&***member, key));
            *verdicts.entry(origin).or_insert_with(|| template.finds_stale(member))
        });

        // Only this template's NetworkPolicy is known to be in place.
        let may_be_copied = |member: &Arc<Sandbox>| {
            member.is_ready() && label(&**member, keys::TEMPLATE_REF_HASH) == Some(&template.ref_hash)
        };
        let remembered = earlier.and_then(|roll| roll.pattern.as_ref());
        let patterns = old.iter().copied().chain(remembered).filter(|it| may_be_copied(it));
        let pattern = patterns.max_by_key(|member| created_at(&***member));
        let same = earlier.filter(|roll| roll.hash == template.hash);
        let conditions = new
            .iter()
            .filter(|it| it.is_ready())
            .filter_map(|it| it.condition(READY));
        let times = conditions.map(|ready| later(ready.last_transition_time.0, seconds(update.min_ready_seconds)));
        let updated_ready = times.clone().filter(|time| *time <= now).count();
        let is_refused = |member: &&Arc<Sandbox>| member.reason() == INVALID_CONFIGURATION;
        let roll = Self {
            hash: template.hash.clone(),
            since: same.map_or(now, |roll| roll.since),
            old: old.iter().map(|member| Key::of(&***member)).collect(),
            updated: new.len(),
            updated_ready,
            next_ready_at: times.filter(|time| now < *time).min(),
            is_proven: updated_ready > 0 || same.is_some_and(|roll| roll.is_proven),
            pattern: pattern.filter(|pattern| template.finds_stale(pattern)).cloned(),
            is_pattern_refused: same.is_some_and(|roll| roll.is_pattern_refused) || old.iter().any(is_refused),
        };
        (!roll.old.is_empty() || roll.pattern().is_some()).then_some(roll)
    }

    /// The member to make copies of, while that is called for.
    pub(super) fn pattern(&self) -> Option<&Arc<Sandbox>> {
        (self.pattern.as_ref()).filter(|_| !self.is_proven && !self.is_pattern_refused)
    }

    /// `old` and `new` are the members that could stay, and `total` counts all.
    pub(super) fn step(
        &self,
        update: &RollingUpdate,
        target: usize,
        total: usize,
        mut old: Vec<Arc<Sandbox>>,
        new: &[Arc<Sandbox>],
    ) -> Step {
        let surge = update.max_surge.map_or(target.div_ceil(4), count);
        let floor = update.min_ready.map_or(target, count).min(target);
        let needed = floor.saturating_sub(self.updated_ready.min(new.len()));
        // The Ready stay, and then those that are nearest to it.
        old.sort_by_key(|member| (!member.is_ready(), created_at(&**member)));
        let delete = old.split_off(needed.min(old.len()));
        let room = (target + surge).saturating_sub(total);
        let copy = self.pattern().map_or(0, |_| (needed - old.len()).min(room));
        Step {
            delete,
            create: target.saturating_sub(new.len()).min(room - copy),
            copy,
        }
    }
}
