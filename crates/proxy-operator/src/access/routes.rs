//! The HTTP routes of one Backend, so that each request goes to the longest prefix that it lies under.
//!
//! The data plane walks a tree of segments as far as it can, and never back. Where it stops between two
//! routes it takes the default route, or answers 502.

use std::collections::HashSet;

use super::format::Route;
use crate::formats::syntax::{PATH_LIMIT, prefixes};

/// Why the data plane would not read `path` as a prefix, if it would not.
pub(super) fn check(path: &str) -> Result<(), &'static str> {
    if !path.starts_with('/') {
        Err("its path must start with a slash")
    } else if path.len() > PATH_LIMIT {
        Err("its path is longer than 1,024 bytes")
    } else if path.contains("//") {
        Err("its path has an empty segment, which would match any")
    } else {
        Ok(())
    }
}

/// The path that lies between two of `paths` other than the root, if there is one. Requests that stop
/// there cannot be sent to the shorter of the two.
pub(crate) fn stranded<'a>(paths: &HashSet<&'a str>) -> Option<&'a str> {
    let above = |path: &&'a str| {
        let steps: Vec<&str> = prefixes(path).filter(|prefix| !prefix.is_empty()).collect();
        let mut from_first_route = steps.into_iter().rev().skip_while(|step| !paths.contains(step));
        from_first_route.find(|step| !paths.contains(step))
    };
    paths.iter().filter_map(above).min()
}

fn gaps<'a>(paths: &HashSet<&'a str>) -> impl Iterator<Item = &'a str> {
    paths
        .iter()
        .flat_map(|path| prefixes(path))
        .filter(|prefix| !prefix.is_empty() && !paths.contains(prefix))
}

/// `routes` has the path of each valid one, with its entry unless it is dropped. A dropped route that lies
/// under another stays, leading nowhere, or its requests would go to that one's upstream.
pub(super) fn complete<'a>(routes: Vec<(&'a str, Option<Route<'a>>)>) -> Vec<Route<'a>> {
    let kept = routes.iter().filter(|(_, route)| route.is_some());
    let kept: HashSet<&str> = kept.map(|(path, _)| path.trim_end_matches('/')).collect();
    let dead_end = |path: &'a str| {
        let is_shadowed = !kept.contains(path.trim_end_matches('/')) && prefixes(path).any(|it| kept.contains(it));
        is_shadowed.then(|| Route {
            path,
            ..Route::default()
        })
    };
    let routes = routes
        .into_iter()
        .filter_map(|(path, route)| route.or_else(|| dead_end(path)));
    let mut routes: Vec<Route<'a>> = routes.collect();
    let paths = routes.iter().map(|route| route.path.trim_end_matches('/')).collect();
    if gaps(&paths).next().is_some() && stranded(&paths).is_none() {
        for route in &mut routes {
            route.default = route.path == "/";
        }
    }
    routes
}
