//! Which fields a write sets, in few bytes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::Value;

/// A patch with more places than this counts as setting everything.
const MOST_PLACES: usize = 32;

pub(super) enum Fields {
    All,
    Only(Box<[Place]>),
}

/// A field that is set, or an object above one.
pub(super) struct Place {
    path: u64,
    is_set: bool,
}

impl Fields {
    /// Those of a merge patch.
    pub(super) fn of(patch: &Value) -> Self {
        let mut places = Vec::new();
        add(patch, 0, &mut places);
        if places.len() > MOST_PLACES {
            Self::All
        } else {
            Self::Only(places.into())
        }
    }

    pub(super) fn overlap(&self, other: &Self) -> bool {
        let (Self::Only(ours), Self::Only(theirs)) = (self, other) else {
            return true;
        };
        let clash = |one: &Place| {
            theirs
                .iter()
                .any(|other| one.path == other.path && (one.is_set || other.is_set))
        };
        ours.iter().any(clash)
    }
}

fn add(patch: &Value, above: u64, places: &mut Vec<Place>) {
    for (name, field) in patch.as_object().into_iter().flatten() {
        if places.len() > MOST_PLACES {
            return;
        }
        let path = BuildHasherDefault::<DefaultHasher>::new().hash_one((above, name));
        let is_set = !field.is_object();
        places.push(Place { path, is_set });
        add(field, path, places);
    }
}
