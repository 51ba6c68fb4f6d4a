//! A pool's members. Those that need nothing are counted, and not read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube_utils::{
    Cache, Index, Key, Runtime,
    meta::{is_deleting, uid},
    owner,
    status::is_paused,
    time::later,
};

use super::{
    index::Terms,
    refill::Refill,
    roll::Roll,
    sizing::{Demand, Sizer},
};
use crate::{
    Part, Sandbox, SandboxWarmPool,
    api::{count, keys, metadata::label},
    blueprint::PreparedTemplate,
    member::inventory::Inventory,
    trimmed::Autoscaler,
    wake::Streak,
};

/// How long a write that got no answer is expected to show up.
const DOUBT_LIMIT: Duration = Duration::from_mins(5);

#[derive(Clone, Default)]
pub(super) struct Remembered {
    pub(super) refill: Refill,
    /// The rounds in which members that had ended were replaced.
    pub(super) replacements: Streak,
    pub(super) sizer: Option<Sizer>,
    pub(super) roll: Option<Roll>,
    /// When each was first sent.
    pub(super) unanswered_creates: BTreeMap<Key, Timestamp>,
    pub(super) unanswered_deletes: BTreeMap<Key, Timestamp>,
    /// When each was adopted. A restore may still be about to bring its Pod.
    pub(super) adopted: BTreeMap<Key, Timestamp>,
    pub(super) is_blocked: bool,
    pub(super) status_written: Option<Instant>,
    pub(super) rests_until: Option<Instant>,
    fresh: Option<FreshHashes>,
}

/// Other hashes than its own whose members were all found to match a template.
#[derive(Clone)]
struct FreshHashes {
    template: Arc<PreparedTemplate>,
    hashes: BTreeSet<String>,
}

/// What sets a pool's size.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum SizedBy {
    Replicas,
    Itself,
    /// It would size itself, but for the `HorizontalPodAutoscaler` of this name.
    Autoscaler(String),
    /// It would size itself, but cannot tell whether it has one.
    Unknown,
}

pub(super) struct Observed {
    pub(super) pool: Arc<SandboxWarmPool>,
    /// How many members it is to have.
    pub(super) target: usize,
    pub(super) sized_by: SizedBy,
    pub(super) template: Option<Arc<PreparedTemplate>>,
    /// How many members the pool controls, terminating ones included.
    pub(super) members: usize,
    /// The Sandboxes with its label. Ready members may be left out, unless some may have to go.
    pub(super) listed: Vec<Arc<Sandbox>>,
    /// Those of them that a claim is taking.
    pub(super) reserved: Vec<Key>,
    /// Those that a claim has had.
    pub(super) used: Vec<Key>,
    /// Those on a draining node, with when that was first seen.
    pub(super) stranded: BTreeMap<Key, Timestamp>,
    /// Whether this process also writes the status of Sandboxes.
    pub(super) serves_sandboxes: bool,
}

/// The members that are not being deleted, and those of them that are Ready.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Counts {
    pub(super) active: usize,
    pub(super) ready: usize,
}

impl Observed {
    pub(super) fn listed_members(&self) -> impl Iterator<Item = &Sandbox> {
        let listed = self.listed.iter().map(|sandbox| &**sandbox);
        listed.filter(|sandbox| owner::controls(&*self.pool, *sandbox))
    }

    pub(super) fn counts(&self) -> Counts {
        let deleting = self.listed_members().filter(|member| is_deleting(*member));
        let unready = self
            .listed_members()
            .filter(|member| is_deleting(*member) || !member.is_ready());
        Counts {
            active: self.members.saturating_sub(deleting.count()),
            ready: self.members.saturating_sub(unready.count()),
        }
    }

    pub(super) fn paused_members(&self) -> impl Iterator<Item = &Sandbox> {
        self.listed_members()
            .filter(|member| is_paused(*member) && !is_deleting(*member))
    }

    /// The template hashes of the members, if all of them are listed and none is stale.
    pub(super) fn fresh_hashes(&self) -> Option<BTreeSet<String>> {
        let is_whole = self.listed_members().count() == self.members;
        let template = self.template.as_ref().filter(|_| is_whole)?;
        let hash = |member: &Sandbox| label(member, keys::TEMPLATE_HASH).unwrap_or_default().to_owned();
        self.listed_members()
            .map(|member| (!template.finds_stale(member)).then(|| hash(member)))
            .collect()
    }
}

#[derive(Clone)]
pub(super) struct Caches {
    pub(super) inventory: Arc<Inventory>,
    by_terms: Index<Sandbox>,
    pub(super) autoscalers: Cache<Autoscaler>,
    autoscalers_by_pool: Index<Autoscaler>,
}

impl Caches {
    pub(super) fn new(runtime: &mut Runtime, inventory: &Arc<Inventory>) -> Self {
        let autoscalers = runtime.cache::<Autoscaler>(inventory.options.watch().dispensable().packed());
        Self {
            autoscalers_by_pool: autoscalers.index(|it| scaled_pool(it).iter().map(Key::to_string).collect()),
            autoscalers,
            inventory: Arc::clone(inventory),
            by_terms: inventory.sandboxes.index(Terms::all_of),
        }
    }

    /// Lists the Ready members too if some of them may have to go.
    pub(super) fn observe(&self, pool: &Arc<SandboxWarmPool>, remembered: &mut Remembered, now: Timestamp) -> Observed {
        // Before members are counted: one that shows up in between is then at worst created twice.
        let is_recent = |sent: &Timestamp| now < later(*sent, DOUBT_LIMIT);
        let exists = |key: &Key| self.inventory.sandboxes.get(key).is_some();
        remembered
            .unanswered_creates
            .retain(|key, sent| is_recent(sent) && !exists(key));
        remembered
            .unanswered_deletes
            .retain(|key, sent| is_recent(sent) && exists(key));
        remembered.adopted.retain(|_, sent| is_recent(sent));

        let mut observed = self.observe_unsettled(pool);
        self.size(&mut observed, remembered, now);
        let extras = pool.extras();
        let replaces = |template: &Arc<PreparedTemplate>| {
            pool.recreates() || extras.rolling_update.is_some() || template.offers_extras()
        };
        let template = observed.template.clone().filter(replaces);
        let unvetted = template.filter(|template| self.known_fresh(pool, template, remembered) != observed.members);
        let drains = &self.inventory.drains;
        let may_be_stranded = extras.replace_on_drain && !drains.is_empty();
        let may_go = unvetted.is_some() || may_be_stranded || remembered.roll.is_some() || !observed.used.is_empty();
        let key = Key::of(&**pool);
        if may_go || observed.members > observed.target {
            observed.listed = self.by_terms.get(&Terms::of_pool(&key).all());
            observed.members = observed.listed_members().count();
        }
        if let Some(template) = unvetted {
            remembered.fresh = observed.fresh_hashes().map(|hashes| FreshHashes { template, hashes });
        }
        if may_be_stranded {
            let stranded = |member: &Sandbox| drains.since(member.node()).map(|since| (Key::of(member), since));
            observed.stranded = observed.listed_members().filter_map(stranded).collect();
        }
        remembered.roll = Roll::follow(remembered.roll.as_ref(), &observed, now);
        let keys = observed.listed.iter().map(|sandbox| Key::of(&**sandbox));
        observed.reserved = keys
            .filter(|key| self.inventory.options.queue.is_reserved(key))
            .collect();
        remembered.refill.count(observed.counts().active, observed.target, now);
        observed
    }

    fn size(&self, observed: &mut Observed, remembered: &mut Remembered, now: Timestamp) {
        let Inventory { history, options, .. } = &*self.inventory;
        let pool = &*observed.pool;
        let key = Key::of(pool);
        let claims = history.take_claims(&key);
        let earlier = remembered.sizer.take();
        let Some(spec) = &pool.extras().autoscaling else { return };
        observed.sized_by = match self.autoscalers_by_pool.keys(&key.to_string()).first() {
            Some(autoscaler) => SizedBy::Autoscaler(autoscaler.name().to_owned()),
            None if self.autoscalers.is_available() => SizedBy::Itself,
            None => SizedBy::Unknown,
        };
        if observed.sized_by != SizedBy::Itself {
            return;
        }
        let stored = pool.status_extras().and_then(|status| status.desired_replicas);
        let mut sizer = earlier.unwrap_or_else(|| Sizer::new(stored.map_or(observed.members, count)));
        let demand = Demand {
            claims,
            waiters: self.inventory.waiters(&key),
            start_time: history.start_time(&key),
            replenish_delay: options.pools.replenish_delay,
        };
        sizer.update(spec, demand, now);
        observed.target = sizer.size;
        remembered.sizer = Some(sizer);
    }

    /// Enough to count the members.
    pub(super) fn observe_unsettled(&self, pool: &Arc<SandboxWarmPool>) -> Observed {
        let key = Key::of(&**pool);
        let terms = Terms::of_pool(&key);
        Observed {
            pool: Arc::clone(pool),
            target: pool.replicas(),
            sized_by: SizedBy::Replicas,
            stranded: BTreeMap::new(),
            template: self.inventory.template(&pool.template_key()),
            listed: self.by_terms.get(&terms.unsettled()),
            members: self.by_terms.count(&terms.controlled_by(uid(&**pool))),
            reserved: Vec::new(),
            used: self.inventory.used_members(&key),
            serves_sandboxes: self.inventory.options.parts.contains(&Part::Sandbox),
        }
    }

    /// Every Sandbox with the pool's label, whatever its owner.
    pub(super) fn count_labelled(&self, pool: &SandboxWarmPool) -> Counts {
        let terms = Terms::of_pool(&Key::of(pool));
        Counts {
            active: self.by_terms.count(&terms.all()),
            ready: self.by_terms.count(&terms.ready()),
        }
    }

    /// The members, for metrics.
    pub(super) fn members_of(&self, pool: &SandboxWarmPool) -> Vec<Arc<Sandbox>> {
        let terms = Terms::of_pool(&Key::of(pool));
        let is_status_only = self.inventory.options.pools.status_only;
        self.by_terms.get(&if is_status_only {
            terms.all()
        } else {
            terms.controlled_by(uid(pool))
        })
    }

    /// Why the pool has no template.
    pub(super) fn missing_template(&self, pool: &SandboxWarmPool) -> String {
        let key = pool.template_key();
        match self.inventory.templates.undecodable(&key) {
            Some(error) => format!("SandboxTemplate {:?} cannot be used: {error}", key.name()),
            None => format!("SandboxTemplate {:?} not found", key.name()),
        }
    }

    /// How many members match the template, going by their hashes alone.
    fn known_fresh(&self, pool: &SandboxWarmPool, template: &Arc<PreparedTemplate>, remembered: &Remembered) -> usize {
        let fresh = remembered
            .fresh
            .as_ref()
            .filter(|fresh| Arc::ptr_eq(&fresh.template, template));
        let mut hashes = fresh.map(|fresh| fresh.hashes.clone()).unwrap_or_default();
        hashes.insert(template.hash.clone());
        let terms = Terms::of_pool(&Key::of(pool));
        let count = |hash: &String| self.by_terms.count(&terms.made_from(pool, template, hash));
        hashes.iter().map(count).sum()
    }
}

/// The pool whose `replicas` it sets, if it is for one.
pub(super) fn scaled_pool(autoscaler: &Autoscaler) -> Option<Key> {
    let target = &autoscaler.spec.scale_target_ref;
    (target.kind == "SandboxWarmPool").then(|| Key::of(autoscaler).sibling(&target.name))
}

#[cfg(test)]
impl Observed {
    pub(super) fn of(pool: Arc<SandboxWarmPool>, template: Arc<PreparedTemplate>, listed: Vec<Arc<Sandbox>>) -> Self {
        Self {
            target: pool.replicas(),
            sized_by: SizedBy::Replicas,
            template: Some(template),
            members: listed.iter().filter(|it| owner::controls(&*pool, &***it)).count(),
            pool,
            listed,
            reserved: Vec::new(),
            used: Vec::new(),
            stranded: BTreeMap::new(),
            serves_sandboxes: true,
        }
    }
}
