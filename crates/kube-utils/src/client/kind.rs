use std::borrow::Cow;

use super::Object;

/// A kind as a value. Code that takes one is compiled once, not once per type, and a binary's size
/// counts as memory.
pub(crate) struct Kind {
    pub(crate) name: Cow<'static, str>,
    pub(crate) plural: Cow<'static, str>,
    pub(crate) group: Cow<'static, str>,
    pub(crate) is_metadata_only: bool,
    path: fn(Option<&str>) -> String,
}

impl Kind {
    pub(crate) fn of<K: Object>() -> Self {
        Self {
            name: K::kind(&()),
            plural: K::plural(&()),
            group: K::group(&()),
            is_metadata_only: K::metadata_api(),
            path: |namespace| K::url_path(&(), namespace),
        }
    }

    /// The request builder for the objects in a namespace, or in all of them.
    pub(crate) fn collection(&self, namespace: Option<&str>) -> kube::core::Request {
        kube::core::Request::new((self.path)(namespace))
    }
}
