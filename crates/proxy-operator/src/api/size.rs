//! How many items an object may have in its lists.
//!
//! `{}` is two bytes on the wire and up to 240 in memory, and every object is cached whether or not a Proxy selects
//! it. So decoding keeps only as much of a list as shows that it is too long, and the compiler refuses the object whole.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::{
    BackendSpec, DeployedBy, HookStatus, HttpRoute, LabelRequirement, Location, Permission, ServiceSelector, Subject,
};

/// The most items in all the lists of one object together.
pub(crate) const ITEM_LIMIT: usize = 5_000;

/// What counts towards [`ITEM_LIMIT`].
pub(crate) trait Items {
    /// How many it counts for, with all that is in it.
    fn items(&self) -> usize {
        1
    }
}

impl Items for String {}
impl Items for Subject {}
impl Items for DeployedBy {}
impl Items for HookStatus {}
impl Items for Condition {}

impl<T: Items> Items for [T] {
    fn items(&self) -> usize {
        self.iter().map(T::items).sum()
    }
}

impl Items for Location {
    fn items(&self) -> usize {
        self.patterns().count().max(1)
    }
}

impl Items for Permission {
    fn items(&self) -> usize {
        let hooks = self.webhook_configuration.github.as_deref();
        1 + self.locations.items() + hooks.map_or(0, |hooks| hooks.repositories.len() + hooks.events.len())
    }
}

impl Items for LabelRequirement {
    fn items(&self) -> usize {
        1 + self.values.len()
    }
}

impl Items for ServiceSelector {
    fn items(&self) -> usize {
        self.match_labels.len() + self.match_expressions.items()
    }
}

impl Items for HttpRoute {
    fn items(&self) -> usize {
        1 + self.service_selector.as_deref().map_or(0, Items::items)
    }
}

impl Items for BackendSpec {
    fn items(&self) -> usize {
        let selector = self.socket.as_ref().and_then(|socket| socket.service_selector.as_ref());
        self.http.items() + self.permissions.items() + selector.map_or(0, Items::items)
    }
}

/// For `deserialize_with`: a list or null, up to the item that passes the limit.
pub(super) fn list<'de, D: Deserializer<'de>, T: Items + Deserialize<'de>>(list: D) -> Result<Vec<T>, D::Error> {
    list.deserialize_option(List(PhantomData))
}

/// The same for labels.
pub(super) fn labels<'de, D: Deserializer<'de>>(labels: D) -> Result<BTreeMap<String, String>, D::Error> {
    labels.deserialize_option(Labels)
}

struct List<T>(PhantomData<T>);

impl<'de, T: Items + Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a sequence")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_some<D: Deserializer<'de>>(self, list: D) -> Result<Self::Value, D::Error> {
        list.deserialize_seq(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut given: A) -> Result<Self::Value, A::Error> {
        let mut kept = Vec::new();
        let mut items = 0;
        while let Some(item) = given.next_element::<T>()? {
            items += item.items();
            kept.push(item);
            if items > ITEM_LIMIT {
                IgnoredAny.visit_seq(given)?;
                break;
            }
        }
        // A new list has room for four and mostly holds one, which tells when there are thousands of Backends.
        kept.shrink_to_fit();
        Ok(kept)
    }
}

struct Labels;

impl<'de> Visitor<'de> for Labels {
    type Value = BTreeMap<String, String>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(BTreeMap::new())
    }

    fn visit_some<D: Deserializer<'de>>(self, labels: D) -> Result<Self::Value, D::Error> {
        labels.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut given: A) -> Result<Self::Value, A::Error> {
        let mut kept = BTreeMap::new();
        while let Some((key, value)) = given.next_entry()? {
            kept.insert(key, value);
            if kept.len() > ITEM_LIMIT {
                IgnoredAny.visit_map(given)?;
                break;
            }
        }
        Ok(kept)
    }
}
