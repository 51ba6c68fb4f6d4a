//! Who has each name or host that another object asks for too, as the Proxy's annotation records it.
//!
//! A restore brings objects back one by one, with new ages and no status, and the access files forget whoever is
//! missing. The annotation comes back with the Proxy, and no tenant can write it.

use std::collections::{BTreeMap, HashMap, HashSet};

use kube::Resource;
use kube_utils::{
    Key,
    meta::{annotation, uid},
    owner,
};
use serde::{Deserialize, Serialize};

use super::{
    entry::{Entry, Standing},
    problem::Reason,
    stored::Stored,
};
use crate::{
    api::{HOLDERS_ANNOTATION, INGRESS_ANNOTATION, Proxy, ROUTE_ANNOTATION},
    formats::json,
};

/// The most bytes in the annotation. All of an object's together may have four times as many.
const SIZE_LIMIT: usize = 64 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Holder {
    /// The Proxy's stamp. It stays that of the backup until the object is back.
    proxy: String,
    kind: String,
    namespace: String,
    object: String,
    /// What the data plane calls it.
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    host: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
}

/// The uids of a Backend that stands for an Ingress or a route, and of its controller.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    uid: String,
    owner: Option<String>,
}

/// The objects that have kept another out, each with whether that was of another namespace.
pub(super) type Winners = BTreeMap<Key, bool>;

impl Origin {
    pub(super) fn of(object: &impl Resource) -> Option<Self> {
        annotation(object, INGRESS_ANNOTATION).or(annotation(object, ROUTE_ANNOTATION))?;
        Some(Self {
            uid: uid(object).to_owned(),
            owner: owner::controller_of(object).map(|it| it.uid.clone()),
        })
    }
}

impl Holder {
    /// Whether its `entry` is there to stay. Until an Ingress or a route has taken a Backend back, that may be
    /// deleted and made again: by the garbage collector, or for want of a class.
    fn is_back(&self, entry: &Entry) -> bool {
        let (Some(then), Some(now)) = (&self.origin, &entry.origin) else {
            return true;
        };
        let is_stale = now.owner == then.owner && now.uid != then.uid;
        now.owner.is_some() && !is_stale
    }

    fn key(&self) -> Key {
        Key::new(&self.namespace, &self.object)
    }

    fn claims(&self) -> impl Iterator<Item = (&'static str, String)> {
        claims(&self.name, self.host.clone())
    }
}

fn claims(name: &str, host: Option<String>) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let host = host.map(|host| ("host", host));
    host.into_iter().chain([("name", name.to_lowercase())])
}

/// Those of a `kind` from before a restore, unless the `file` that is being served has other holders.
pub(super) fn awaited(proxy: &Proxy, kind: &str, file: &[Stored<'_>]) -> Vec<Holder> {
    let recorded = annotation(proxy, HOLDERS_ANNOTATION).and_then(|text| serde_json::from_str(text).ok());
    let mut holders: Vec<Holder> = recorded.unwrap_or_default();
    holders.retain(|it| it.kind == kind && proxy.succeeds(&it.proxy));
    if !holders.is_empty() {
        let domain = proxy.domain();
        let mut served = HashMap::new();
        for stored in file {
            served.extend(claims(stored.name, Some(stored.host(&domain))).map(|claim| (claim, &stored.holder)));
        }
        let rival = |claim| served.get(&claim).and_then(|holder| holder.as_ref());
        holders.retain(|it| it.claims().filter_map(rival).all(|key| *key == it.key()));
    }
    holders
}

/// Adds an entry for each of `awaited` that `file` lacks, so that it is recognized as it comes back.
pub(super) fn remember<'a>(file: &mut Vec<Stored<'a>>, awaited: &'a [Holder]) {
    for holder in awaited {
        let key = Some(holder.key());
        if file.iter().all(|stored| stored.holder != key) {
            file.push(Stored {
                holder: key,
                name: &holder.name,
                fqdn: holder.host.as_deref().unwrap_or_default(),
                ..Stored::default()
            });
        }
    }
}

/// Suspends each of `entries` that asks for what is kept for a missing object.
pub(super) fn reserve(entries: &mut [Entry], awaited: &[Holder]) {
    if awaited.is_empty() {
        return;
    }
    let present: HashSet<&Key> = entries.iter().map(|entry| &entry.key).collect();
    let missing = awaited.iter().filter(|it| !present.contains(&it.key()));
    let kept: HashMap<_, _> = missing
        .flat_map(|it| it.claims().map(|claim| (claim, it.key())))
        .collect();
    for entry in entries
        .iter_mut()
        .filter(|it| it.is_in() && it.standing != Standing::Default)
    {
        let taken = claims(&entry.name, entry.host.clone()).find_map(|claim| kept.get_key_value(&claim));
        if let Some(((what, text), holder)) = taken {
            let why = format!(
                "{holder} has the {what} {text}, and is yet to be restored; if it will not be, take it out of the \
                 Proxy's annotation {HOLDERS_ANNOTATION}"
            );
            entry.suspend(Reason::Conflict, &why);
        }
    }
}

/// What the annotation is to say, given for each kind its entries, its winners and who was awaited. Should they
/// not all fit, the awaited come first, and then those that have a rival in another namespace.
pub(super) fn record(proxy: &Proxy, kinds: [(&[Entry], &Winners, &[Holder]); 3]) -> Option<String> {
    let mut all = Vec::new();
    for (entries, winners, awaited) in kinds {
        let mut awaited: BTreeMap<Key, &Holder> = awaited.iter().map(|it| (it.key(), it)).collect();
        for entry in entries {
            if awaited.get(&entry.key).is_some_and(|it| it.is_back(entry)) {
                awaited.remove(&entry.key);
            }
            let is_due = entry.is_in() && entry.standing != Standing::Default && !awaited.contains_key(&entry.key);
            if let Some(has_stranger) = winners.get(&entry.key).filter(|_| is_due) {
                let holder = Holder {
                    proxy: proxy.stamp(),
                    kind: entry.kind.clone(),
                    namespace: entry.namespace().to_owned(),
                    object: entry.key.name().to_owned(),
                    name: entry.name.clone(),
                    host: entry.host.clone(),
                    origin: entry.origin.clone(),
                };
                all.push((2 - u8::from(*has_stranger), json(&holder)));
            }
        }
        all.extend(awaited.values().map(|holder| (0, json(holder))));
    }
    all.sort_unstable();
    let mut size = 0;
    let fitting = all.into_iter().map(|(_, line)| line).take_while(|line| {
        size += line.len() + ",\n".len();
        size <= SIZE_LIMIT
    });
    let lines: Vec<String> = fitting.collect();
    (!lines.is_empty()).then(|| format!("[{}]", lines.join(",\n")))
}
