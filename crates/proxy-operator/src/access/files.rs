//! The result of a compilation.

use std::collections::{BTreeMap, BTreeSet};

use kube_utils::Key;

use super::{amend::Basis, problem::Problem};

/// A file without entries.
pub(super) const EMPTY: &str = "[]\n";
/// The API server's limit on the values of a ConfigMap, less three empty files.
pub(super) const SIZE_LIMIT: usize = (1 << 20) - 3 * EMPTY.len();
/// The names of the three files in the ConfigMap.
pub(crate) const FILES: [&str; 3] = ["proxies.yaml", "roles.yaml", "rpc_permissions.yaml"];

/// One of the three files.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct File {
    /// Its YAML.
    pub text: String,
    /// What is left out of it.
    pub problems: Vec<Problem>,
}

/// Everything that follows from a Proxy's selected objects.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// `proxies.yaml`, from the Backends.
    pub backends: File,
    /// `roles.yaml`, from the Roles and their bindings.
    pub roles: File,
    /// `rpc_permissions.yaml`.
    pub rpc_permissions: File,
    /// The names that the public certificate needs, sorted.
    pub dns_names: Vec<String>,
    /// The objects of other namespaces that the Proxy selects, and may not have. Its owner is not to see these.
    pub withheld: Vec<Problem>,
    /// The kind and key of those among them that the files had.
    pub(crate) withdrawn: BTreeSet<(String, Key)>,
    /// By Backend, how its locations differ in meaning from the inherited files.
    pub(crate) changes: Vec<(Key, String)>,
    pub(crate) served: BTreeMap<Key, Served>,
    /// What the Proxy's annotation is to say of contested names and hosts.
    pub(crate) holders: Option<String>,
    /// `None` if something has found no room, since any edit may then make some.
    pub(crate) basis: Option<Basis>,
}

/// A Backend that has its whole entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Served {
    pub(crate) host: String,
    /// Whether each HTTP route that selects a Service has found it.
    pub(crate) is_resolved: bool,
}

impl Access {
    /// The three files, by their names in the ConfigMap.
    pub(crate) fn files(&self) -> [(&'static str, &File); 3] {
        [
            (FILES[0], &self.backends),
            (FILES[1], &self.roles),
            (FILES[2], &self.rpc_permissions),
        ]
    }
}
