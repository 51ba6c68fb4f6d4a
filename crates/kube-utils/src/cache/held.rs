//! How the store holds an object: ready to hand out, or packed.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::entry::{Change, Entry, Undecodable, Version};
use crate::{Key, Object};

#[derive(Clone, Debug)]
pub(super) enum Held<K> {
    Plain(Entry<K>),
    Packed(Arc<Packed>),
}

#[derive(Debug)]
pub(super) struct Packed {
    uid: Box<str>,
    version: Version,
    json: Box<[u8]>,
}

impl<K: Object> Held<K> {
    pub(super) fn new(entry: Entry<K>, packed: bool) -> Self {
        match entry
            .object()
            .filter(|_| packed)
            .and_then(|object| serde_json::to_vec(object).ok())
        {
            // Copied, since shrinking it in place would leave a hole in the heap.
            Some(json) => Self::Packed(Arc::new(Packed {
                uid: entry.uid().into(),
                version: entry.version(),
                json: json[..].into(),
            })),
            None => Self::Plain(entry),
        }
    }

    pub(super) fn entry(&self) -> Entry<K> {
        match self {
            Self::Plain(entry) => entry.clone(),
            Self::Packed(packed) => Entry::decode(&packed.json).unwrap_or_else(|error| {
                Entry::Undecodable(Arc::new(Undecodable {
                    metadata: ObjectMeta::default(),
                    error,
                }))
            }),
        }
    }

    pub(super) fn object(&self) -> Option<Arc<K>> {
        self.entry().into_result().ok()
    }

    pub(super) fn is_undecodable(&self) -> bool {
        matches!(self, Self::Plain(Entry::Undecodable(_)))
    }

    pub(super) fn uid(&self) -> &str {
        match self {
            Self::Plain(entry) => entry.uid(),
            Self::Packed(packed) => &packed.uid,
        }
    }

    pub(super) fn version(&self) -> Version {
        match self {
            Self::Plain(entry) => entry.version(),
            Self::Packed(packed) => packed.version,
        }
    }

    /// Whether it is this very state of this object.
    pub(super) fn is(&self, uid: &str, version: Version) -> bool {
        self.uid() == uid && self.version() == version
    }
}

/// A [`Change`] that is not unpacked yet, since a list brings many at once.
pub(super) struct Pending<K> {
    pub(super) key: Key,
    pub(super) old: Option<Held<K>>,
    pub(super) new: Option<Held<K>>,
}

impl<K: Object> Pending<K> {
    pub(super) fn change(&self) -> Change<K> {
        Change {
            key: self.key.clone(),
            old: self.old.as_ref().map(Held::entry),
            new: self.new.as_ref().map(Held::entry),
        }
    }
}
