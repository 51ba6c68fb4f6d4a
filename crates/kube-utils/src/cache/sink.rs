//! A cache as its [`Reader`](super::reader::Reader) sees it, whatever its kind.

use super::entry::Version;
use crate::ApiError;

/// `part` is the namespace, where each is listed by itself.
pub(super) trait Sink: Sync {
    /// To be called before the first request of a list is sent.
    fn begin_list(&self, part: Option<&str>);
    fn listing<'a>(&'a self, part: Option<&'a str>) -> Box<dyn Listing + 'a>;
    /// Takes in a watch event. Returns its version, and how many objects it changed.
    fn watched(&self, json: &[u8], deleted: bool) -> Result<(Option<String>, usize), ApiError>;
    fn abandon(&self, part: Option<&str>);
}

/// A list as it arrives. The cache shows none of it until it is complete.
pub(super) trait Listing: Send {
    /// Returns the object's version.
    fn add(&mut self, json: &[u8]) -> Result<Option<String>, ApiError>;
    /// Whether it cannot have followed from what the cache has seen.
    fn contradicts_cache(&self) -> bool;
    /// Replaces the cache's contents, and returns how many objects changed.
    fn swap_in(self: Box<Self>, version: Version, while_locked: &dyn Fn()) -> usize;
}
