//! The state of a cluster, now and at every moment since a run began.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use kube::api::{WatchEvent, WatchParams};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::webhook;
use crate::{Api, Task, key_of, until};

/// The annotation that wakes an object after the clock has jumped.
pub(super) const POKE: &str = "testkit/poked-at";
/// The objects of some kinds at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct World(BTreeMap<(&'static str, String), Value>);

impl World {
    /// Lists the objects of these kinds, one kind after another.
    pub async fn read(api: &Api, kinds: &[&'static str]) -> Self {
        let mut world = Self::default();
        for &kind in kinds {
            world.0.extend(
                api.list(kind)
                    .await
                    .into_iter()
                    .map(|object| ((kind, key_of(&object)), object)),
            );
        }
        world
    }

    /// The object, or null, so that `world.get("Pod", "shop/web")["status"]` always works.
    pub fn get(&self, kind: &'static str, key: &str) -> &Value {
        self.0.get(&(kind, key.to_owned())).unwrap_or(&Value::Null)
    }

    /// Every object of a kind.
    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0
            .iter()
            .filter(move |((other, _), _)| *other == kind)
            .map(|(_, object)| object)
    }

    /// Every object, with its kind.
    pub(super) fn objects(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.0.iter().map(|((kind, _), object)| (*kind, object))
    }

    /// The world as text, without what differs from run to run by nature. Objects are named only by
    /// their own content, so `normalize` can also blank a generated name.
    pub(super) fn describe(&self, normalize: impl Fn(&str, &mut Value)) -> String {
        let describe = |((kind, _), object): (&(&str, String), &Value)| {
            let mut object = object.clone();
            normalize(kind, &mut object);
            self.blank(&mut object);
            format!("{kind} {}: {object:#}\n", key_of(&object))
        };
        let mut objects: Vec<String> = self.0.iter().map(describe).collect();
        objects.sort();
        objects.concat()
    }

    /// Drops versions, and replaces each time, and each uid of an existing object, by a marker.
    fn blank(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                for name in [
                    "managedFields",
                    "resourceVersion",
                    "generation",
                    "observedGeneration",
                    POKE,
                ] {
                    fields.remove(name);
                }
                for (list, key) in [("conditions", "type"), ("ownerReferences", "kind")] {
                    if let Some(Value::Array(items)) = fields.get_mut(list) {
                        items.sort_by_key(|item| item[key].to_string());
                    }
                }
                fields.values_mut().for_each(|field| self.blank(field));
                fields.retain(|name, field| name != "annotations" || *field != json!({}));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.blank(item)),
            Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => "<time>".clone_into(text),
            Value::String(text) => {
                for ((kind, _), object) in &self.0 {
                    *text = text.replace(
                        object["metadata"]["uid"].as_str().unwrap(),
                        &format!("<uid of a {kind}>"),
                    );
                }
            }
            _ => {}
        }
    }

    /// Holds each object of these kinds to `rules`.
    pub(super) fn each(&self, kinds: &[&str], rules: fn(&Value) -> Result<(), String>) -> Result<(), String> {
        let mut objects = self.0.iter().filter(|((kind, _), _)| kinds.contains(kind));
        objects.try_for_each(|((kind, key), object)| {
            rules(object).map_err(|why| format!("the status of {kind} {key} is wrong: {why}: {}", object["status"]))
        })
    }

    fn record(&mut self, change: &Change) {
        let key = (change.kind, key_of(&change.object));
        if change.deleted {
            self.0.remove(&key);
        } else {
            self.0.insert(key, change.object.clone());
        }
    }
}

struct Change {
    kind: &'static str,
    object: Value,
    deleted: bool,
}

/// Every change to some kinds, from watches of the test's own, without what the admission check's webhook adds.
pub(super) struct History {
    api: Api,
    kinds: &'static [&'static str],
    start: World,
    latest: Arc<Mutex<(World, Vec<Change>)>>,
    _watches: Vec<Task>,
}

impl History {
    pub(super) async fn record(api: &Api, kinds: &'static [&'static str]) -> Self {
        let latest: Arc<Mutex<(World, Vec<Change>)>> = Arc::default();
        let mut start = World::default();
        let mut watches = Vec::new();
        for &kind in kinds {
            let (objects, version) = api.list_with_version(kind).await;
            for object in objects {
                let change = Change {
                    kind,
                    object: webhook::undone(object),
                    deleted: false,
                };
                start.record(&change);
                latest.lock().0.record(&change);
            }
            let events = api
                .collection(kind, None)
                .await
                .watch(&WatchParams::default(), &version)
                .await
                .unwrap();
            let mut events = events.boxed();
            let latest = Arc::clone(&latest);
            watches.push(Task::spawn(async move {
                while let Ok(Some(event)) = events.try_next().await {
                    let deleted = matches!(event, WatchEvent::Deleted(_));
                    if let WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object) =
                        event
                    {
                        let change = Change {
                            kind,
                            object: webhook::undone(json!(object)),
                            deleted,
                        };
                        let mut latest = latest.lock();
                        latest.0.record(&change);
                        latest.1.push(change);
                    }
                }
            }));
        }
        Self {
            api: api.clone(),
            kinds,
            start,
            latest,
            _watches: watches,
        }
    }

    /// The latest state seen, which may lag a little.
    pub(super) fn now(&self) -> World {
        self.latest.lock().0.clone()
    }

    /// Waits until the watches have shown everything that happened before this call.
    pub(super) async fn catch_up(&self) {
        for &kind in self.kinds {
            until(&format!("the test's own watch of {kind} to catch up"), async || {
                let listed = self.api.list(kind).await;
                let world = self.now();
                let is_seen = |object: &Value| version(world.get(kind, &key_of(object))) >= version(object);
                listed.iter().all(is_seen) && world.all(kind).count() == listed.len()
            })
            .await;
        }
    }

    /// Checks every state that the cluster has been in. All kinds live in one etcd, so their
    /// versions give one order.
    pub(super) fn verify(&self, invariant: impl Fn(&World) -> Result<(), String>) -> Result<(), String> {
        let mut latest = self.latest.lock();
        latest.1.sort_by_key(|change| version(&change.object));
        let mut world = self.start.clone();
        latest.1.iter().try_for_each(|change| {
            world.record(change);
            invariant(&world).map_err(|why| {
                format!(
                    "an invariant broke when {} {} changed: {why}",
                    change.kind,
                    key_of(&change.object)
                )
            })
        })
    }
}

fn version(object: &Value) -> Option<u64> {
    object["metadata"]["resourceVersion"].as_str()?.parse().ok()
}
