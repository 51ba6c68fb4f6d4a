//! What is too large to compile. It is refused whole, since decoding may have cut its lists short.

use crate::api::{
    Backend, Location,
    size::{ITEM_LIMIT, Items},
};

/// The most bytes in all the paths and patterns of one Backend.
const PATHS_LIMIT: usize = 256 << 10;

/// Why `count` of `what` are too many, if they are.
pub(super) fn too_many(count: usize, what: &str) -> Option<String> {
    (count > ITEM_LIMIT).then(|| format!("it has over {ITEM_LIMIT} {what}"))
}

/// Why `backend` is too large, if it is.
pub(crate) fn excess(backend: &Backend) -> Option<String> {
    let spec = &backend.spec;
    let locations = spec.permissions.iter().flat_map(|it| &it.locations);
    let patterns = locations.flat_map(Location::patterns).map(|(_, pattern)| pattern.len());
    let bytes: usize = patterns.chain(spec.http.iter().map(|route| route.path.len())).sum();
    too_many(
        spec.items(),
        "routes, permissions, patterns and other items in its lists",
    )
    .or_else(|| (bytes > PATHS_LIMIT).then(|| format!("its paths and patterns pass {} KiB", PATHS_LIMIT >> 10)))
}
