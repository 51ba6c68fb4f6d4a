//! In-memory copies of what the API server holds.

mod entry;
mod feed;
mod held;
mod intake;
mod on_demand;
mod reader;
mod sink;
mod size;
mod store;
mod watch;

use std::{
    any::Any,
    sync::{Arc, OnceLock},
};

use futures::future::{BoxFuture, join_all, try_join_all};
use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::OwnerReference};
use parking_lot::{Mutex, RwLock};
use serde::Serialize;

pub use self::{
    entry::Change,
    on_demand::{Head, OnDemand},
    watch::Watch,
};
use self::{
    entry::Entry,
    feed::{Feed, Mode},
    held::{Held, Pending},
    reader::{Reader, diagnose},
    store::Store,
};
use crate::{ApiError, Client, Key, Object, client::Kind, rewind::Rewinds, scope::Scope};

type Listener<K> = Box<dyn Fn(&Change<K>) + Send + Sync>;

/// The objects of one kind, kept current by a watch. Get one from
/// [`Runtime::cache`](crate::Runtime::cache); clones share their contents.
///
/// It may lag behind other writers, but never behind a write that a [`Writer`](crate::Writer) of
/// the same runtime has seen succeed. Objects are held without their `managedFields` and kubectl's
/// last-applied annotation. One that does not decode is set aside, and affects no other.
pub struct Cache<K>(Arc<Inner<K>>);

struct Inner<K> {
    client: Client,
    /// Where the kind is served, for all namespaces.
    path: String,
    watch: Watch,
    parts: Vec<Part>,
    scope: Scope,
    rewinds: Rewinds,
    store: RwLock<Store<K>>,
    /// Locked for the whole of a commit, so that listeners hear of changes in order.
    listeners: Mutex<Vec<Listener<K>>>,
    /// What clears each [`Memory`](crate::Memory) that follows this cache.
    erasers: Mutex<Vec<Box<dyn Fn() + Send>>>,
    /// The number of the index by owner, which is made when it is first used.
    by_owner: OnceLock<usize>,
}

/// One list and watch.
struct Part {
    /// Set where each namespace is listed by itself.
    namespace: Option<String>,
    watch: Watch,
    feed: Feed,
}

impl<K> Clone for Cache<K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<K: Object> Cache<K> {
    pub(crate) fn new(client: Client, watch: Watch, scope: Scope, rewinds: Rewinds) -> Self {
        let part = |(namespace, watch)| Part {
            namespace,
            watch,
            feed: Feed::default(),
        };
        Self(Arc::new(Inner {
            client,
            path: K::url_path(&(), None),
            store: RwLock::new(Store::new(watch.packed)),
            parts: watch.parts(&Kind::of::<K>()).into_iter().map(part).collect(),
            watch,
            scope,
            rewinds,
            listeners: Mutex::default(),
            erasers: Mutex::default(),
            by_owner: OnceLock::new(),
        }))
    }

    /// The object, unless it is absent or [undecodable](Self::undecodable).
    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.0.store.read().entries.get(key)?.object()
    }

    /// Every object that decodes, in the order of their keys.
    pub fn list(&self) -> Vec<Arc<K>> {
        self.each().collect()
    }

    /// The same as [`list`](Self::list), but [packed](Watch::packed) objects are unpacked one at a time.
    pub fn each(&self) -> impl Iterator<Item = Arc<K>> + use<K> {
        let all: Vec<Held<K>> = self.0.store.read().entries.values().cloned().collect();
        all.into_iter().filter_map(|held| held.object())
    }

    /// The keys of what [`list`](Self::list) gives, without unpacking anything.
    pub fn keys(&self) -> Vec<Key> {
        let store = self.0.store.read();
        store
            .entries
            .iter()
            .filter(|(_, held)| !held.is_undecodable())
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// Why the object does not decode, if it exists and does not.
    pub fn undecodable(&self, key: &Key) -> Option<ApiError> {
        self.0
            .store
            .read()
            .entries
            .get(key)
            .filter(|held| held.is_undecodable())?
            .entry()
            .error()
            .cloned()
    }

    /// Whether any object is set aside as [undecodable](Self::undecodable).
    pub fn has_undecodable(&self) -> bool {
        self.0.store.read().entries.values().any(Held::is_undecodable)
    }

    /// Fails with [`ApiError::OwnerGone`] unless the API server still has `owner`, and is not deleting
    /// it. Its children can be seen to go before it is seen to go itself.
    pub async fn confirm(&self, owner: &K) -> Result<(), ApiError> {
        self.0
            .client
            .confirm(&Kind::of::<K>(), &Key::of(owner), crate::meta::uid(owner))
            .await
    }

    /// Reads the object from the API server, whether or not the watch selects it.
    pub async fn fetch(&self, key: &Key) -> Result<Option<Arc<K>>, ApiError> {
        let json = self.0.client.get_raw(&Kind::of::<K>(), key).await?;
        json.map(|json| self.entry_of(&json)?.into_result()).transpose()
    }

    /// The cached object, else the live one: `None` means that it really does not exist.
    pub async fn get_or_fetch(&self, key: &Key) -> Result<Option<Arc<K>>, ApiError> {
        match self.get(key) {
            Some(object) => Ok(Some(object)),
            None => self.fetch(key).await,
        }
    }

    /// Like [`get_or_fetch`](Self::get_or_fetch), but it reads live only if the watch would not show the
    /// object. One that does not decode is an error.
    pub async fn find(&self, key: &Key) -> Result<Option<Arc<K>>, ApiError> {
        match (self.get(key), self.undecodable(key)) {
            (Some(object), _) => Ok(Some(object)),
            (None, Some(error)) => Err(error),
            (None, None) if self.0.watch.covers(key) && self.is_available() => Ok(None),
            (None, None) => self.fetch(key).await,
        }
    }

    /// The objects that have a reference to `owner`.
    pub fn owned_by(&self, owner: &impl kube::Resource) -> Vec<Arc<K>> {
        let owners = |object: &K| {
            object
                .meta()
                .owner_references
                .iter()
                .flatten()
                .map(|it| it.uid.clone())
                .collect()
        };
        let number = *self.0.by_owner.get_or_init(|| self.index(owners).number);
        Index {
            cache: self.clone(),
            number,
        }
        .get(crate::meta::uid(owner))
    }

    /// False while an [optional](Watch::optional) cache cannot list, and so holds nothing. To trust that
    /// an object is absent, ask after looking for it.
    pub fn is_available(&self) -> bool {
        let is_on = |part: &Part| part.feed.mode() != Mode::Off;
        let gets_no_pass = |part: &Part| part.namespace.as_ref().is_some_and(|it| !self.0.scope.is_readable(it));
        self.0.parts.iter().any(is_on) && self.0.parts.iter().all(|part| is_on(part) || gets_no_pass(part))
    }

    /// Why lists or watches are failing, if they are. An optional kind that is merely forbidden or
    /// not installed has no problem.
    pub fn problem(&self) -> Option<String> {
        self.feeds().find_map(Feed::problem)
    }

    /// Indexes the objects by the terms that `terms` gives for each.
    pub fn index(&self, terms: impl Fn(&K) -> Vec<String> + Send + Sync + 'static) -> Index<K> {
        Index {
            cache: self.clone(),
            number: self.0.store.write().add_index(Box::new(terms)),
        }
    }

    /// Calls `listener` after each change, in order, on standbys too.
    ///
    /// It runs on the task that made the change, so it must be quick. It may read any cache, but
    /// must not add a listener to this one.
    pub fn listen(&self, listener: impl Fn(&Change<K>) + Send + Sync + 'static) {
        self.0.listeners.lock().push(Box::new(listener));
    }

    /// Calls `erase` before each term.
    pub(crate) fn before_term(&self, erase: impl Fn() + Send + 'static) {
        self.0.erasers.lock().push(Box::new(erase));
    }

    /// Tells `listener` of every object held, as if it had just been added. No change comes between.
    pub(crate) fn replay(&self, listener: impl Fn(&Change<K>)) {
        let _in_order = self.0.listeners.lock();
        let added = |(key, held): (&Key, &Held<K>)| Pending {
            key: key.clone(),
            old: None,
            new: Some(held.clone()),
        };
        let changes: Vec<Pending<K>> = self.0.store.read().entries.iter().map(added).collect();
        changes.iter().for_each(|pending| listener(&pending.change()));
    }

    /// Those of undecodable objects too.
    pub(crate) fn all_keys(&self) -> Vec<Key> {
        self.0.store.read().entries.keys().cloned().collect()
    }

    /// How an Event refers to the object, decodable or not.
    pub(crate) fn reference(&self, key: &Key) -> Option<ObjectReference> {
        Some(crate::object::reference::<K>(
            self.0.store.read().entries.get(key)?.entry().meta(),
        ))
    }

    pub(crate) fn watch(&self) -> &Watch {
        &self.0.watch
    }

    fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.0.parts.iter().map(|part| &part.feed)
    }

    fn readers(&self) -> Vec<Reader<'_>> {
        let readers = self.0.parts.iter().map(|part| Reader {
            client: &self.0.client,
            kind: Kind::of::<K>().read_by(part.watch.message),
            watch: &part.watch,
            part: part.namespace.as_deref(),
            feed: &part.feed,
            scope: &self.0.scope,
            rewinds: &self.0.rewinds,
            sink: self,
        });
        readers.collect()
    }

    /// Changes the store, and only then tells the listeners.
    fn commit<C: IntoIterator<Item = Change<K>>>(&self, edit: impl FnOnce(&mut Store<K>) -> C) -> usize {
        let listeners = self.0.listeners.lock();
        let changes = edit(&mut self.0.store.write());
        let announce = |change: &Change<K>| {
            if let Some(error) = change.new.as_ref().and_then(Entry::error) {
                warn_of_undecodable(&K::kind(&()), &change.key, error);
            }
            listeners.iter().for_each(|listener| listener(change));
        };
        changes.into_iter().inspect(announce).count()
    }
}

fn warn_of_undecodable(kind: &str, key: &Key, error: &ApiError) {
    tracing::warn!(%kind, object = %key, error = error.to_string(), "skipping an object");
}

/// A way into a [`Cache`] by something other than the name.
pub struct Index<K> {
    cache: Cache<K>,
    number: usize,
}

impl<K> Clone for Index<K> {
    fn clone(&self) -> Self {
        Self {
            cache: self.cache.clone(),
            number: self.number,
        }
    }
}

impl<K: Object> Index<K> {
    /// How many objects have `term`, without visiting them.
    pub fn count(&self, term: &str) -> usize {
        self.cache.0.store.read().indexed_count(self.number, term)
    }

    /// The keys of the objects that have `term`, in order.
    pub fn keys(&self, term: &str) -> Vec<Key> {
        self.cache.0.store.read().indexed(self.number, term).cloned().collect()
    }

    /// The objects that have `term`, in the order of their keys.
    pub fn get(&self, term: &str) -> Vec<Arc<K>> {
        let store = self.cache.0.store.read();
        store
            .indexed(self.number, term)
            .filter_map(|key| store.entries.get(key)?.object())
            .collect()
    }
}

/// A cache as the runtime and the writer see it, whatever its kind.
pub(crate) trait AnyCache: Any + Send + Sync {
    /// Keeps the cache current, for ever.
    fn run(&self) -> BoxFuture<'static, ()>;
    /// Fills a cache that is not running, once.
    fn fill(&self) -> BoxFuture<'_, Result<(), String>>;
    /// Makes a running cache list again.
    fn ask_for_list(&self);
    /// Waits until a running cache holds a consistent read that began after the last call for one.
    fn current(&self) -> BoxFuture<'_, ()>;
    /// What keeps the cache from being ready, if anything does.
    fn unready(&self) -> Option<String>;
    /// Whether it holds the kind that is served at this cluster-wide path.
    fn holds(&self, path: &str) -> bool;
    fn kind(&self) -> Kind;
    /// The kind that `owner` refers to, if this cache holds that kind.
    fn kind_of(&self, owner: &OwnerReference) -> Option<Kind>;
    /// Erases what reconcilers remember of the objects.
    fn begin_term(&self);
    /// `decoded` is the reply as the writer's type has it, which saves a cache of that type the work.
    fn written(&self, reply: &[u8], decoded: &dyn Any);
    fn deleted(&self, key: &Key, uid: &str);
    fn report(&self) -> Report;
}

/// A cache in the debug state.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    pub(crate) kind: String,
    selector: String,
    pub(crate) objects: usize,
    undecodable: Vec<Key>,
    #[serde(flatten)]
    feed: feed::Report,
}

impl<K: Object> AnyCache for Cache<K> {
    fn run(&self) -> BoxFuture<'static, ()> {
        let cache = self.clone();
        Box::pin(async move { _ = join_all(cache.readers().iter().map(Reader::keep_current)).await })
    }

    fn fill(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            try_join_all(self.readers().iter().map(Reader::relist))
                .await
                .map(drop)
                .map_err(|error| diagnose(&Kind::of::<K>(), &error))
        })
    }

    fn ask_for_list(&self) {
        self.feeds().for_each(Feed::ask_for_list);
    }

    fn current(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { _ = join_all(self.feeds().map(Feed::current)).await })
    }

    fn unready(&self) -> Option<String> {
        let waiting = || format!("waiting for the first list of {}", K::plural(&()));
        let has_nothing = !self.0.watch.optional && self.feeds().all(|feed| feed.mode() == Mode::Off);
        let missing = self.feeds().find(|feed| has_nothing || feed.mode() == Mode::Filling)?;
        Some(missing.problem().unwrap_or_else(waiting))
    }

    fn holds(&self, path: &str) -> bool {
        self.0.path == path
    }

    fn kind(&self) -> Kind {
        Kind::of::<K>().read_by(self.0.watch.message)
    }

    fn kind_of(&self, owner: &OwnerReference) -> Option<Kind> {
        crate::owner::is_a::<K>(owner).then(Kind::of::<K>)
    }

    fn begin_term(&self) {
        self.0.erasers.lock().iter().for_each(|erase| erase());
    }

    fn written(&self, reply: &[u8], decoded: &dyn Any) {
        let known = decoded
            .downcast_ref::<K>()
            .map(|object| Entry::Decoded(Arc::new(object.clone())));
        if let Some(entry) = known.or_else(|| self.entry_of(reply).ok()) {
            let selected = self.0.watch.selects(entry.meta());
            self.commit(|store| store.written(entry, selected));
        }
    }

    fn deleted(&self, key: &Key, uid: &str) {
        self.commit(|store| store.deleted(key, uid));
    }

    fn report(&self) -> Report {
        let store = self.0.store.read();
        let undecodable = store.entries.iter().filter(|(_, held)| held.is_undecodable());
        Report {
            kind: K::kind(&()).into_owned(),
            selector: self.0.watch.to_string(),
            objects: store.entries.len(),
            undecodable: undecodable.map(|(key, _)| key.clone()).collect(),
            feed: self
                .feeds()
                .map(Feed::report)
                .reduce(feed::Report::and)
                .unwrap_or_default(),
        }
    }
}
