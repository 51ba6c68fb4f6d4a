use std::collections::BTreeMap;

use kube_utils::{
    Key,
    children::{Adoption, Child},
};

use super::Source;
use crate::{
    api::{Backend, BackendSpec},
    formats::sha256,
};

/// A dash and eight digits.
const SUFFIX_LENGTH: usize = 9;

/// The most Backends that one Ingress or route makes.
const HOST_LIMIT: usize = 1_000;
/// The most paths in all of them together.
const PATHS_LIMIT: usize = 10_000;

/// Says why an Ingress or a route is too large to serve, if it is. A path counts once for each host that has it.
pub(crate) fn check_size(hosts: usize, paths: usize) -> Result<(), String> {
    if hosts > HOST_LIMIT {
        Err(format!("it has over {HOST_LIMIT} hosts; split it"))
    } else if paths > PATHS_LIMIT {
        Err(format!("its hosts have over {PATHS_LIMIT} paths together; split it"))
    } else {
        Ok(())
    }
}

/// The name of the Backend for one of the hosts of `owner`.
pub(crate) fn hashed_name(owner: &str, host: &str) -> String {
    let stem = owner[..owner.floor_char_boundary(253 - SUFFIX_LENGTH)].trim_end_matches(['.', '-']);
    format!("{stem}-{}", &sha256(host)[..SUFFIX_LENGTH - 1])
}

pub(crate) fn backend<O: Source>(
    owner: &O,
    name: &str,
    labels: &BTreeMap<String, String>,
    spec: BackendSpec,
) -> Backend {
    let mut backend = Backend::default();
    backend.metadata.namespace.clone_from(&owner.meta().namespace);
    backend.metadata.name = Some(name.to_owned());
    backend.metadata.labels = Some(labels.clone());
    backend.metadata.annotations = Some([(O::ANNOTATION.to_owned(), Key::of(owner).to_string())].into());
    backend.spec = spec;
    backend
}

/// The spec of a Backend that only keeps `host`, while what was asked for there is refused. It lets nobody in.
pub(crate) fn closed(host: &str) -> BackendSpec {
    BackendSpec {
        fqdn: host.to_owned(),
        ..BackendSpec::default()
    }
}

/// All of its spec and labels are ours. The caller vouches that one of its name may be adopted.
pub(super) fn child(backend: &Backend) -> Child {
    Child::new(backend)
        .adopting(Adoption::Any)
        .exact(&["/spec", "/metadata/labels"])
        .unrecorded()
        .lenient()
}

/// What gives a Backend its owner and its annotation, and changes nothing that it serves.
pub(super) fn adoption(backend: &Backend) -> Child {
    child(backend).exact(&[]).repairing_only(&["/metadata/annotations"])
}
