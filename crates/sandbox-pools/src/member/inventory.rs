//! What pools and claims share: the caches, the queue that they feed, and reservations of members.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock},
    time::Duration,
};

use jiff::Timestamp;
use kube_utils::{
    Cache, Change, Index, Key, Object, Runtime, Trigger,
    meta::uid,
    owner::{self, controller_key},
};
use parking_lot::Mutex;

use super::candidate::candidate;
use crate::{
    Candidate, Options, Sandbox, SandboxClaim, SandboxTemplate, SandboxWarmPool, Warmth, blueprint::PreparedTemplate,
    trimmed::Pod,
};

/// Whoever reserves a member wakes it and its pool afterwards, unless those are in another runtime.
pub(crate) const RESERVATION_RECHECK: Duration = Duration::from_millis(250);

/// A claim that waits for a member. The oldest is the least.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Waiter {
    pub(crate) since: Timestamp,
    pub(crate) claim: Key,
}

type Waiting = HashMap<Key, BTreeSet<Waiter>>;

pub(crate) struct Inventory {
    pub(crate) options: Arc<Options>,
    pub(crate) sandboxes: Cache<Sandbox>,
    pods: Cache<Pod>,
    pub(crate) pools: Cache<SandboxWarmPool>,
    pub(crate) templates: Cache<SandboxTemplate>,
    pools_by_template: Index<SandboxWarmPool>,
    prepared: Mutex<HashMap<Key, Arc<PreparedTemplate>>>,
    /// The claims that wait for a member of each pool, oldest first. Whoever reads the caches in
    /// order to change the queue locks this, so that an older view cannot overwrite a newer one.
    waiting: Mutex<Waiting>,
    /// Members that a claim has had, and their pools. Only a cluster that is restored to an earlier
    /// state gives one back, and its Pod and volumes then still hold the first user's data.
    used: Mutex<HashMap<Key, Key>>,
    sandbox_loop: Option<Trigger>,
    pub(crate) pool_loop: OnceLock<Trigger>,
    pub(crate) claim_loop: OnceLock<Trigger>,
}

/// What a pool has for a claim.
pub(crate) enum Offer<'a> {
    Member(Arc<Sandbox>, Reservation<'a>),
    /// Only members without an address.
    Soon,
    Nothing,
}

/// Keeps every other pass in the process off a Sandbox, until it is dropped.
pub(crate) struct Reservation<'a> {
    inventory: &'a Inventory,
    pool: Key,
    pub(crate) member: Key,
    /// A pool must not wake itself, or a delete that is refused would be retried without a pause.
    pub(crate) wakes_pool: bool,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.inventory.options.queue.release(&self.member);
        self.inventory.requeue(&self.pool, &self.member);
        wake(self.inventory.sandbox_loop.as_ref(), &self.member);
        if self.wakes_pool {
            wake(self.inventory.pool_loop.get(), &self.pool);
        }
    }
}

fn wake(trigger: Option<&Trigger>, key: &Key) {
    if let Some(trigger) = trigger {
        trigger.wake(key.clone());
    }
}

impl Inventory {
    pub(crate) fn new(runtime: &mut Runtime, options: &Arc<Options>, sandbox_loop: Option<Trigger>) -> Arc<Self> {
        let pools = runtime.cache::<SandboxWarmPool>(options.watch());
        let inventory = Arc::new(Self {
            options: Arc::clone(options),
            pools_by_template: pools.index(|pool| vec![pool.template_key().to_string()]),
            pools,
            sandboxes: runtime.cache(options.sandbox_watch()),
            pods: runtime.cache(options.child_watch().packed()),
            templates: runtime.cache(options.limited_watch()),
            prepared: Mutex::default(),
            waiting: Mutex::default(),
            used: Mutex::default(),
            sandbox_loop,
            pool_loop: OnceLock::new(),
            claim_loop: OnceLock::new(),
        });
        inventory.listen(&inventory.sandboxes, |inventory, change| {
            inventory.note_use(change);
            let pools: BTreeSet<Key> = change.states().filter_map(controller_key::<SandboxWarmPool>).collect();
            pools.iter().for_each(|pool| inventory.requeue(pool, change.key()));
        });
        inventory.listen(&inventory.pods, |inventory, change| {
            let key = change.states().find_map(controller_key::<Sandbox>);
            if let Some(sandbox) = key.and_then(|key| inventory.sandboxes.get(&key)) {
                inventory.requeue_member(&sandbox);
            }
        });
        inventory.listen(&inventory.pools, |inventory, change| {
            if changes_offer(change) {
                inventory.requeue_pool(change.key());
            }
        });
        inventory.listen(&inventory.templates, |inventory, change| {
            inventory.prepared.lock().remove(change.key());
            for pool in inventory.pool_finder()(change.key()) {
                inventory.requeue_pool(&pool);
            }
        });
        inventory
    }

    /// The caches must not keep the inventory alive, since it holds them.
    pub(crate) fn listen<K: Object>(self: &Arc<Self>, cache: &Cache<K>, listener: fn(&Self, &Change<K>)) {
        let inventory = Arc::downgrade(self);
        cache.listen(move |change| {
            if let Some(inventory) = inventory.upgrade() {
                listener(&inventory, change);
            }
        });
    }

    /// What gives the pools of a template.
    pub(crate) fn pool_finder(&self) -> impl Fn(&Key) -> Vec<Key> + Clone + use<> {
        let index = self.pools_by_template.clone();
        move |template| index.keys(&template.to_string())
    }

    /// The cached template, prepared once for each of its versions.
    pub(crate) fn template(&self, key: &Key) -> Option<Arc<PreparedTemplate>> {
        let mut prepared = self.prepared.lock();
        let template = self.templates.get(key)?;
        let known = prepared
            .remove(key)
            .filter(|known| Arc::ptr_eq(&known.source, &template));
        let template = known.unwrap_or_else(|| self.prepare(template));
        prepared.insert(key.clone(), Arc::clone(&template));
        Some(template)
    }

    pub(crate) fn prepare(&self, template: Arc<SandboxTemplate>) -> Arc<PreparedTemplate> {
        Arc::new(PreparedTemplate::new(template, &self.options.templates.name_servers))
    }

    pub(crate) fn pod_of(&self, sandbox: &Sandbox) -> Option<Arc<Pod>> {
        let pod = self.pods.get(&Key::of(sandbox).sibling(sandbox.pod_name()))?;
        owner::controls(sandbox, &*pod).then_some(pod)
    }

    /// `None` if another pass has reserved the member.
    pub(crate) fn reserve(&self, pool: &Key, member: &Key) -> Option<Reservation<'_>> {
        self.options.queue.reserve(pool, member).then(|| Reservation {
            inventory: self,
            pool: pool.clone(),
            member: member.clone(),
            wakes_pool: true,
        })
    }

    /// Takes the pool's best member. If there is none yet, a `waiter` is woken when one comes.
    pub(crate) fn offer(&self, pool: &Key, waiter: Option<Waiter>) -> Offer<'_> {
        let mut waiting = self.waiting.lock();
        let queue = &self.options.queue;
        while let Some(next) = queue.peek(pool) {
            // Others can add to the queue, so only the caches are believed.
            let member = self.sandboxes.get(&next.key);
            match member.and_then(|member| Some((self.as_candidate(pool, &member)?, member))) {
                None => drop(queue.remove(pool, &next.key)),
                Some((actual, _)) if actual != next => queue.add(pool, actual),
                Some(_) if next.warmth == Warmth::Starting => {
                    if let Some(waiter) = waiter {
                        waiting.entry(pool.clone()).or_default().insert(waiter);
                    }
                    return Offer::Soon;
                }
                Some((_, member)) => {
                    if let Some(reservation) = self.reserve(pool, &next.key) {
                        return Offer::Member(member, reservation);
                    }
                }
            }
        }
        Offer::Nothing
    }

    pub(crate) fn stop_waiting(&self, pool: &Key, waiter: &Waiter) {
        let mut waiting = self.waiting.lock();
        if waiting
            .get_mut(pool)
            .is_some_and(|claims| claims.remove(waiter) && claims.is_empty())
        {
            waiting.remove(pool);
        }
    }

    /// Forgets who waits. Each claim asks again in a new term, under a new time.
    pub(crate) fn forget_waiters(&self) {
        self.waiting.lock().clear();
    }

    pub(crate) fn used_members(&self, pool: &Key) -> Vec<Key> {
        let used = self.used.lock();
        used.keys().filter(|member| used[*member] == *pool).cloned().collect()
    }

    fn note_use(&self, change: &Change<Sandbox>) {
        let was_claimed = change
            .before()
            .is_some_and(|before| controller_key::<SandboxClaim>(&**before).is_some());
        let pool = change
            .after()
            .and_then(|after| controller_key::<SandboxWarmPool>(&**after));
        if change.departed().is_some() {
            self.used.lock().remove(change.key());
        } else if let Some(pool) = pool.filter(|_| was_claimed) {
            self.used.lock().insert(change.key().clone(), pool);
        }
    }

    /// Forgets a claim that is gone. If it had been woken for a member, the next one is.
    pub(crate) fn forget_waiter(&self, pool: &Key, claim: &Key) {
        let mut waiting = self.waiting.lock();
        if let Some(waiters) = waiting.get_mut(pool) {
            waiters.retain(|waiter| waiter.claim != *claim);
        }
        self.wake_waiters(&mut waiting, pool);
    }

    fn as_candidate(&self, pool: &Key, member: &Sandbox) -> Option<Candidate> {
        if self.used.lock().contains_key(&Key::of(member)) {
            return None;
        }
        let pool = self.pools.get(pool)?;
        let template = self.template(&pool.template_key());
        candidate(member, self.pod_of(member).as_deref(), &pool, template.as_deref()).ok()?
    }

    /// Brings the queue up to date on one member, and wakes the claims that this helps.
    fn requeue(&self, pool: &Key, member: &Key) {
        let mut waiting = self.waiting.lock();
        let queue = &self.options.queue;
        let sandbox = self.sandboxes.get(member);
        match sandbox.and_then(|sandbox| self.as_candidate(pool, &sandbox)) {
            Some(candidate) => queue.add(pool, candidate),
            None => drop(queue.remove(pool, member)),
        }
        self.wake_waiters(&mut waiting, pool);
    }

    fn wake_waiters(&self, waiting: &mut Waiting, pool: &Key) {
        let Some(mut claims) = waiting.remove(pool) else { return };
        let due = match self.options.queue.peek(pool).map(|next| next.warmth) {
            Some(Warmth::Starting) => 0,
            Some(_) => 1,
            None => claims.len(),
        };
        std::iter::from_fn(|| claims.pop_first())
            .take(due)
            .for_each(|waiter| wake(self.claim_loop.get(), &waiter.claim));
        waiting.extend((!claims.is_empty()).then(|| (pool.clone(), claims)));
    }

    fn requeue_member(&self, sandbox: &Sandbox) {
        controller_key::<SandboxWarmPool>(sandbox).inspect(|pool| self.requeue(pool, &Key::of(sandbox)));
    }

    fn requeue_pool(&self, key: &Key) {
        let Some(pool) = self.pools.get(key) else {
            return self.options.queue.drop_pool(key);
        };
        for member in self.sandboxes.owned_by(&*pool) {
            self.requeue_member(&member);
        }
    }
}

/// Whether a change to a pool changes what a claim would get from it.
pub(crate) fn changes_offer(change: &Change<SandboxWarmPool>) -> bool {
    let terms = |pool: &Arc<SandboxWarmPool>| (uid(&**pool).to_owned(), pool.template_key(), pool.recreates());
    change.before().map(terms) != change.after().map(terms)
}
