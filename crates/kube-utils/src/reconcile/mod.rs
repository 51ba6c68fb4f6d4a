//! Reconcile loops: what wakes them, and how they run.

mod queue;
mod worker;

use std::{sync::Arc, time::Duration};

use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::queue::{Queue, Urgency};
pub(crate) use self::{
    queue::Report,
    worker::{Passed, Worker},
};
use crate::{ApiError, Backoff, Cache, Change, Events, Failure, Key, Next, Object, client::Kind, owner};

type Observer = Box<dyn Fn(&Result<Next, Failure>, Duration) + Send + Sync>;

/// Brings one object at a time to the wanted state.
pub trait Reconciler: Send + Sync + 'static {
    /// Makes one pass over the object with this key, which may no longer exist.
    ///
    /// No two passes over one key overlap. A pass may be dropped at any `await`, when the Lease is
    /// lost, so whatever must survive belongs in the cluster.
    fn reconcile(&self, key: &Key) -> impl Future<Output = Result<Next, Failure>> + Send;

    /// Takes the place of a pass over an object that does not decode. `failure` says why it does not.
    fn undecodable(&self, _key: &Key, _failure: &Failure) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// Runs each time this replica starts to lead, after the caches have caught up and before the
    /// first pass. A new term also begins once the cluster has been restored to an earlier state. It
    /// is the place to rebuild what is kept in memory.
    fn begin_term(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Takes the place of a pass over a key that another installation serves. It is the place to end what
    /// earlier passes have left running.
    fn unserved(&self, _key: &Key) {}
}

impl<R: Reconciler> Reconciler for Arc<R> {
    fn reconcile(&self, key: &Key) -> impl Future<Output = Result<Next, Failure>> + Send {
        R::reconcile(self, key)
    }

    fn undecodable(&self, key: &Key, failure: &Failure) -> impl Future<Output = Result<(), Failure>> + Send {
        R::undecodable(self, key, failure)
    }

    fn begin_term(&self) -> impl Future<Output = ()> + Send {
        R::begin_term(self)
    }

    fn unserved(&self, key: &Key) {
        R::unserved(self, key);
    }
}

/// What wakes a [`Reconciler`], and how it is run. Hand both to
/// [`Runtime::reconcile`](crate::Runtime::reconcile).
///
/// When a replica starts to lead, every object in every cache named here counts as just added.
#[must_use = "nothing runs until the loop is handed to a runtime"]
pub struct Loop {
    trigger: Trigger,
    concurrency: usize,
    per_namespace: usize,
    is_scoped: bool,
    backoff: Backoff,
    timeout: Option<Duration>,
    observer: Option<Observer>,
    events: Option<Events>,
    primary: Option<Box<dyn Primary>>,
    replays: Vec<Box<dyn Fn() + Send + Sync>>,
}

impl Loop {
    /// A loop with 16 workers and the default [`Backoff`]. `name` labels its metrics and logs.
    pub fn new(name: &'static str) -> Self {
        Self {
            trigger: Trigger(Arc::new(SharedQueue {
                name,
                queue: Mutex::default(),
                wake: Notify::new(),
            })),
            concurrency: 16,
            per_namespace: usize::MAX,
            is_scoped: true,
            backoff: Backoff::default(),
            timeout: None,
            observer: None,
            events: None,
            primary: None,
            replays: Vec::new(),
        }
    }

    /// Reconciles the objects in `cache`, each whenever it changes. One that does not decode gets
    /// no pass, and stalls with the reason `Undecodable`.
    pub fn of<K: Object>(mut self, cache: &Cache<K>) -> Self {
        self.primary = Some(Box::new(cache.clone()));
        self.subscribe(cache, |change, trigger| {
            let urgency = if change.is_status_only() {
                Urgency::AfterBackoff
            } else {
                Urgency::Now
            };
            trigger.push(change.key().clone(), urgency);
        })
    }

    /// On each change of an object in `cache`, wakes its owners. Call it after [`of`](Self::of), which
    /// says of what kind they are.
    pub fn owns<K: Object>(self, cache: &Cache<K>) -> Self {
        let primary = self.primary.as_ref().map(|primary| primary.owner_key());
        self.on(cache, move |change| {
            let references = change.states().flat_map(ResourceExt::owner_references);
            references
                .filter_map(|reference| primary?(change.key(), reference))
                .collect()
        })
    }

    /// On each change in `cache`, wakes the keys that `keys` returns.
    pub fn on<K: Object>(
        self,
        cache: &Cache<K>,
        keys: impl Fn(&Change<K>) -> Vec<Key> + Send + Sync + 'static,
    ) -> Self {
        self.subscribe(cache, move |change, trigger| {
            keys(change).into_iter().for_each(|key| trigger.wake(key));
        })
    }

    /// Makes a pass over `key` whenever a term or a plan begins, even if every cache is empty.
    pub fn starting_with(mut self, key: Key) -> Self {
        let trigger = self.trigger();
        self.replays.push(Box::new(move || trigger.wake(key.clone())));
        self
    }

    /// For what is the installation's own, such as its key: passes are made whoever serves the key's namespace.
    pub fn unscoped(self) -> Self {
        Self {
            is_scoped: false,
            ..self
        }
    }

    /// Runs at most this many passes at once.
    pub fn concurrency(self, passes: usize) -> Self {
        Self {
            concurrency: passes.max(1),
            ..self
        }
    }

    /// Lets one namespace have at most this many of them, so that a tenant whose passes hang, say
    /// on an admission webhook, leaves workers for the others.
    pub fn per_namespace(self, passes: usize) -> Self {
        Self {
            per_namespace: passes.max(1),
            ..self
        }
    }

    /// Retries transient failures on this schedule.
    pub fn backoff(self, backoff: Backoff) -> Self {
        Self { backoff, ..self }
    }

    /// Abandons a pass that takes longer than this, and retries it.
    pub fn timeout(self, limit: Duration) -> Self {
        Self {
            timeout: Some(limit),
            ..self
        }
    }

    /// Tells `observer` the outcome and the length of each pass, for metrics of the controller's own.
    pub fn observed_by(self, observer: impl Fn(&Result<Next, Failure>, Duration) + Send + Sync + 'static) -> Self {
        Self {
            observer: Some(Box::new(observer)),
            ..self
        }
    }

    /// Reports each [`Failure`] that calls for it as a Warning on the object.
    pub fn events(self, events: Events) -> Self {
        Self {
            events: Some(events),
            ..self
        }
    }

    /// A handle for waking this loop from elsewhere.
    pub fn trigger(&self) -> Trigger {
        self.trigger.clone()
    }

    fn subscribe<K: Object>(
        mut self,
        cache: &Cache<K>,
        handle: impl Fn(&Change<K>, &Trigger) + Send + Sync + 'static,
    ) -> Self {
        let trigger = self.trigger();
        let handle = Arc::new(move |change: &Change<K>| handle(change, &trigger));
        let replayed = cache.clone();
        let listener = Arc::clone(&handle);
        cache.listen(move |change| listener(change));
        self.replays.push(Box::new(move || replayed.replay(&*handle)));
        self
    }
}

/// Wakes a [`Loop`] for reasons that no cache knows of.
#[derive(Clone)]
pub struct Trigger(Arc<SharedQueue>);

struct SharedQueue {
    name: &'static str,
    queue: Mutex<Queue>,
    wake: Notify,
}

impl Trigger {
    /// Asks for a pass over `key`. On a standby it does nothing.
    pub fn wake(&self, key: Key) {
        self.push(key, Urgency::Now);
    }

    /// How many keys wait for a pass.
    pub fn due(&self) -> usize {
        self.0.queue.lock().due()
    }

    pub(crate) fn report(&self) -> Report {
        self.0.queue.lock().report(self.0.name)
    }

    fn push(&self, key: Key, urgency: Urgency) {
        self.0.queue.lock().push(key, urgency);
        self.0.wake.notify_one();
    }
}

/// The cache of a loop's own objects, whatever their kind.
trait Primary: Send + Sync {
    fn keys(&self) -> Vec<Key>;
    fn reference(&self, key: &Key) -> Option<ObjectReference>;
    fn undecodable(&self, key: &Key) -> Option<ApiError>;
    /// What gives the key of a child's owner, if that is of this kind. It does not keep the cache alive.
    fn owner_key(&self) -> fn(&Key, &OwnerReference) -> Option<Key>;
}

impl<K: Object> Primary for Cache<K> {
    fn keys(&self) -> Vec<Key> {
        self.all_keys()
    }

    fn reference(&self, key: &Key) -> Option<ObjectReference> {
        Cache::reference(self, key)
    }

    fn undecodable(&self, key: &Key) -> Option<ApiError> {
        Cache::undecodable(self, key)
    }

    fn owner_key(&self) -> fn(&Key, &OwnerReference) -> Option<Key> {
        |child, owner| owner::is_a::<K>(owner).then(|| Kind::of::<K>().owner_key(child, owner))
    }
}
