//! How a Backend's locations change in meaning, once they are spelt for the router and no longer copied.

use std::collections::BTreeSet;

use kube_utils::{Key, text::excerpt};

use super::{
    entry::{Entry, Place},
    location::{self, Router},
};
use crate::api::Backend;

/// Empty unless another operator or an earlier release wrote what is being served.
pub(super) fn of(backend: &Backend, entry: &Entry, router: Router) -> Vec<(Key, String)> {
    if entry.place != Place::Whole || !entry.held.as_ref().is_some_and(|held| held.is_inherited) {
        return Vec::new();
    }
    let locations = backend.spec.permissions.iter().flat_map(|it| &it.locations);
    let mut patterns = BTreeSet::new();
    for location in locations {
        let valid = location
            .patterns()
            .filter(|(method, pattern)| location::spell(pattern, method, router).is_ok());
        patterns.extend(valid.map(|(_, pattern)| pattern));
    }
    let condition = if router == Router::Unknown {
        "if Heimdallr is below 0.16, "
    } else {
        ""
    };
    let note = |pattern: &str| {
        let change = change(pattern).filter(|_| router != Router::Chi)?;
        Some((
            entry.key.clone(),
            format!("{condition}location \"{}\" will grant {change}", excerpt(pattern)),
        ))
    };
    patterns.into_iter().filter_map(note).collect()
}

/// gorilla/mux took a pattern as the start of a string, and a star as itself.
fn change(pattern: &str) -> Option<&'static str> {
    if pattern.ends_with("/*") {
        Some("more: every path under it, where the star matched only itself")
    } else if pattern.ends_with('/') || pattern.ends_with(location::EXACT) {
        None
    } else {
        Some("less: only whole segments, and no longer every path that starts so")
    }
}
