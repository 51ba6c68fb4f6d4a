//! For a kind that comes in tens of thousands, of which a dozen are needed that no label marks.

mod changes;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;

pub use self::changes::Head;
use self::changes::{Collection, News};
use super::entry::{self, Version};
use crate::{
    Client, Failure, Key, Loop, Object, Runtime,
    children::{Child, Children},
    client::{Kind, trim},
    names::is_subdomain,
};

/// What is still needed after this long is read again, so that the rest takes no room.
const RETENTION: Duration = Duration::from_mins(10);

/// Reads an object when it is asked for, and keeps it until a watch says that it has changed. While there is no
/// watch, as in a plan, every read is live. Clones share their contents.
#[derive(Clone)]
pub struct OnDemand<K> {
    client: Client,
    collections: Arc<[Collection]>,
    state: Arc<Mutex<State<K>>>,
    listeners: Arc<Mutex<Vec<Listener>>>,
}

type Listener = Box<dyn Fn(Option<&Head>) + Send>;

struct State<K> {
    /// The namespaces of the collections whose changes are being told.
    followed: HashSet<String>,
    /// Why all namespaces are not followed, until they have been once.
    problem: Option<String>,
    /// A request holds on to its slot, so what it brings is dropped if the slots were cleared meanwhile.
    slots: HashMap<Key, Arc<Mutex<Slot<K>>>>,
}

struct Slot<K> {
    /// The version of the last change that has been told.
    changed: Version,
    known: Known<K>,
}

enum Known<K> {
    Nothing,
    Absent,
    Present(Arc<K>),
}

impl<K: Object> OnDemand<K> {
    /// Follows the namespaces that `runtime` serves. `plural` names its check of readiness.
    pub fn new(runtime: &mut Runtime, plural: &'static str) -> Self {
        let client = runtime.client().clone();
        let mut namespaces = runtime.namespaces();
        namespaces.extend(namespaces.is_empty().then(String::new));
        let collection = |namespace: String| Collection {
            client: client.clone(),
            kind: Arc::new(Kind::of::<K>().metadata_only()),
            namespace,
        };
        let this = Self {
            collections: namespaces.into_iter().map(collection).collect(),
            client,
            state: Arc::new(Mutex::new(State {
                followed: HashSet::new(),
                problem: None,
                slots: HashMap::new(),
            })),
            listeners: Arc::default(),
        };
        for collection in this.collections.iter().cloned() {
            runtime.spawn(this.clone().follow(collection));
        }
        let sweeper = this.clone();
        runtime.spawn(async move {
            loop {
                tokio::time::sleep(RETENTION).await;
                sweeper.clear();
            }
        });
        let state = Arc::clone(&this.state);
        runtime.require(plural, move || state.lock().problem.clone().map_or(Ok(()), Err));
        this
    }

    /// `spec`, woken for the keys that `keys` gives for each change. It gets `None` if anything may have changed.
    pub fn wakes(&self, spec: Loop, keys: impl Fn(Option<&Head>) -> Vec<Key> + Send + 'static) -> Loop {
        let trigger = spec.trigger();
        let listener = move |head: Option<&Head>| keys(head).into_iter().for_each(|key| trigger.wake(key));
        self.listeners.lock().push(Box::new(listener));
        spec
    }

    /// The object. Like a cache, it may lag behind other writers.
    pub async fn get(&self, key: &Key) -> Result<Option<Arc<K>>, Failure> {
        match &self.slot(key).lock().known {
            Known::Present(object) => return Ok(Some(Arc::clone(object))),
            Known::Absent => return Ok(None),
            Known::Nothing => {}
        }
        self.fetch(key).await
    }

    /// The same, but `None` means that it really does not exist.
    pub async fn get_or_fetch(&self, key: &Key) -> Result<Option<Arc<K>>, Failure> {
        if let Known::Present(object) = &self.slot(key).lock().known {
            return Ok(Some(Arc::clone(object)));
        }
        self.fetch(key).await
    }

    /// Awaits a write to `current`, and keeps the reply.
    pub async fn write(
        &self,
        current: &K,
        write: impl Future<Output = Result<K, impl Into<Failure>>>,
    ) -> Result<Arc<K>, Failure> {
        let written = async { write.await.map(Arc::new).map_err(Into::into) };
        self.record(&Key::of(current), version(current), written).await
    }

    /// Keeps `child`, given what was `found` under its name.
    pub async fn keep<O: Object>(
        &self,
        children: &Children<O>,
        owner: &O,
        found: Option<Arc<K>>,
        child: &Child,
    ) -> Result<Arc<K>, Failure> {
        let before = found.as_deref().map_or(0, version);
        let kept = async { Ok(children.keep_found(owner, found, child).await?.object) };
        self.record(&child.key(owner), before, kept).await
    }

    /// For an object that has just been deleted, or written without a look at the result.
    pub fn forget(&self, key: &Key) {
        self.state.lock().slots.remove(key);
    }

    /// For the start of a term: the last leader's writes may not have been told yet.
    pub fn clear(&self) {
        self.state.lock().slots.clear();
    }

    /// Goes through the metadata of all, for the keys of those that are `wanted`. A listed namespace that cannot be
    /// read hides no other's.
    pub(crate) async fn search(&self, wanted: impl Fn(&Head) -> bool + Sync) -> Result<Vec<Key>, Failure> {
        let mut keys = Vec::new();
        for collection in &*self.collections {
            match collection.search(&wanted).await {
                Ok(found) => keys.extend(found),
                Err(_) if !collection.namespace.is_empty() => {}
                Err(error) => return Err(Failure::transient(format!("list {}: {error}", K::plural(&())))),
            }
        }
        Ok(keys)
    }

    /// A write that is skipped returns the object that it was given, at the version `before`, which is no news.
    async fn record(
        &self,
        key: &Key,
        before: Version,
        write: impl Future<Output = Result<Arc<K>, Failure>>,
    ) -> Result<Arc<K>, Failure> {
        let slot = self.slot(key);
        let written = Box::pin(write).await;
        match &written {
            Ok(object) if version(&**object) == before => {}
            Ok(object) => slot.lock().offer(object),
            Err(_) => slot.lock().known = Known::Nothing,
        }
        written
    }

    async fn fetch(&self, key: &Key) -> Result<Option<Arc<K>>, Failure> {
        if !is_subdomain(key.name()) {
            return Ok(None);
        }
        let slot = self.slot(key);
        let changed = slot.lock().changed;
        let found = Box::pin(self.client.get::<K>(key)).await;
        let found =
            found.map_err(|error| Failure::from(error).during(&format!("get {} {}", K::kind(&()), key.name())))?;
        let found = found.map(trimmed);
        let mut slot = slot.lock();
        match (&found, &slot.known) {
            (Some(object), _) => slot.offer(object),
            (None, Known::Nothing) if slot.changed == changed => slot.known = Known::Absent,
            (None, _) => {}
        }
        Ok(found)
    }

    /// Where no change would be told, it is one that nobody else has.
    fn slot(&self, key: &Key) -> Arc<Mutex<Slot<K>>> {
        let new = || {
            Arc::new(Mutex::new(Slot {
                changed: 0,
                known: Known::Nothing,
            }))
        };
        let mut state = self.state.lock();
        if state.followed.contains("") || key.namespace().is_some_and(|it| state.followed.contains(it)) {
            Arc::clone(state.slots.entry(key.clone()).or_insert_with(new))
        } else {
            new()
        }
    }

    async fn follow(self, collection: Collection) {
        let namespace = &collection.namespace;
        let has_begun = Mutex::new(false);
        let last_error = Mutex::new(None);
        let announce = |head: Option<&Head>| self.listeners.lock().iter().for_each(|listener| listener(head));
        let hear = |news: News<'_>| match news {
            News::Following => {
                *has_begun.lock() = true;
                let mut state = self.state.lock();
                state.followed.insert(namespace.clone());
                state.problem = None;
                drop(state);
                announce(None);
            }
            News::Changed(head) => {
                if let Some(slot) = self.state.lock().slots.get(&head.key()) {
                    slot.lock().expire(entry::version(Some(&head.resource_version)));
                }
                announce(Some(head));
            }
            News::Lost(error) => {
                let problem = error.map(|error| format!("cannot watch {}: {error}", K::plural(&())));
                let earlier = std::mem::replace(&mut *last_error.lock(), problem.clone());
                if let Some(problem) = problem.as_ref().filter(|_| problem != earlier) {
                    tracing::warn!("{problem}");
                }
                let mut state = self.state.lock();
                state.followed.remove(namespace);
                state.problem = problem.filter(|_| namespace.is_empty() && !*has_begun.lock());
                let is_elsewhere = |key: &Key| !namespace.is_empty() && key.namespace() != Some(namespace);
                state.slots.retain(|key, _| is_elsewhere(key));
            }
        };
        collection.follow(&hear).await;
    }
}

impl<K: Object> Slot<K> {
    /// Keeps `object`, unless a later state is known of.
    fn offer(&mut self, object: &Arc<K>) {
        let offered = version(&**object);
        if offered >= self.changed && !self.has(offered) {
            self.known = Known::Present(Arc::clone(object));
        }
    }

    fn expire(&mut self, changed: Version) {
        self.changed = changed;
        if !self.has(changed) {
            self.known = Known::Nothing;
        }
    }

    fn has(&self, at_least: Version) -> bool {
        matches!(&self.known, Known::Present(object) if version(&**object) >= at_least)
    }
}

fn version(object: &impl Object) -> Version {
    entry::version(object.meta().resource_version.as_deref())
}

fn trimmed<K: Object>(mut object: K) -> Arc<K> {
    trim(object.meta_mut());
    Arc::new(object)
}
