//! Brings one Backend's entry up to date without compiling the others, if the edit can matter to none of them.

use std::sync::Arc;

use kube::core::ObjectMeta;
use kube_utils::meta::namespace;

use super::{
    backends::check_durations, compiler::Compiler, location::Router, roles::grantable, select::Objects,
    services::Service, space::Space, stored, trust::Trust,
};
use crate::{
    api::{Backend, Proxy, or},
    formats::syntax::upstream_host,
};

/// What a compilation leaves behind for later edits. It holds only if that compilation changed nothing in the files
/// that it was given, and for as long as nothing but those edits has happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Basis {
    pub(super) router: Router,
    pub(super) space: Space,
}

/// Two states of a Backend.
#[derive(Clone)]
pub(crate) struct Edit {
    pub(crate) before: Arc<Backend>,
    pub(crate) after: Arc<Backend>,
}

impl Basis {
    /// What a compilation would make of `file`, which is `proxies.yaml`, after `edit`. All else that it would find
    /// is as it was. `None` if only a compilation can tell. `services_in` gives the Services of a namespace.
    pub(crate) fn amend(
        &mut self,
        proxy: &Proxy,
        trust: &Trust,
        file: &str,
        edit: &Edit,
        services_in: impl Fn(&str) -> Vec<Arc<Service>>,
    ) -> Option<String> {
        if !edit.concerns_no_other() || check_durations(&edit.after).is_err() {
            return None;
        }
        let mut namespaces = [&edit.before, &edit.after]
            .map(|it| service_namespaces(it, namespace(proxy)))
            .concat();
        namespaces.sort_unstable();
        namespaces.dedup();
        let objects = Objects {
            services: namespaces.iter().flat_map(|it| services_in(it)).collect(),
            ..Objects::default()
        };
        let compiler = Compiler::new(self.router, proxy, &objects, trust);
        let [old, new] = [&edit.before, &edit.after].map(|backend| compiler.backend_entry(backend));
        // One that looks like its stub may be suspended.
        if [&old, &new]
            .iter()
            .any(|it| it.text == it.stub || !it.problems.is_empty())
        {
            return None;
        }
        let comment = stored::comment(&old.key);
        let (above, below) = file.split_once(&[comment.as_str(), &old.text].concat())?;
        let is_whole = below.is_empty() || below.starts_with('#');
        (is_whole && self.space.exchange(&old, &new)).then(|| [above, &comment, &new.text, below].concat())
    }
}

impl Edit {
    /// Whether selection, trust, names, hosts, the certificate and the bindings find the same in both states.
    fn concerns_no_other(&self) -> bool {
        let [before, after] = [&*self.before, &*self.after].map(|backend| {
            let metadata = ObjectMeta {
                generation: None,
                resource_version: None,
                ..backend.metadata.clone()
            };
            let spec = &backend.spec;
            (
                metadata,
                &spec.layer,
                &spec.fqdn,
                spec.socket.is_some(),
                grantable(spec),
            )
        });
        before == after
    }
}

/// The namespaces whose Services may affect the Backend's entry. `home` stands for that of the Proxy.
pub(crate) fn service_namespaces(backend: &Backend, home: &str) -> Vec<String> {
    let spec = &backend.spec;
    let routes = spec
        .http
        .iter()
        .map(|it| (it.service_selector.as_deref(), &it.upstream));
    let socket = spec
        .socket
        .iter()
        .map(|it| (it.service_selector.as_ref(), &it.upstream));
    let mut namespaces = Vec::new();
    for (selector, upstream) in routes.chain(socket) {
        namespaces.extend(selector.map(|selector| or(selector.namespace.as_str(), namespace(backend)).to_owned()));
        let host = upstream_host(upstream).unwrap_or_default();
        // As in `name`, `name.namespace` and `pod.name.namespace.svc`.
        namespaces.extend(host.split('.').skip(1).take(2).map(str::to_owned));
        namespaces.extend((!host.is_empty() && !host.contains('.')).then(|| home.to_owned()));
    }
    namespaces
}
