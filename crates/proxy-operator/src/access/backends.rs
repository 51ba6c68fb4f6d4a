//! The entries of `proxies.yaml`.

use std::collections::BTreeSet;

use kube_utils::{
    GoDuration,
    meta::{label, name, namespace},
    text::excerpt,
};

use super::{
    compiler::Compiler,
    entry::{Entry, NODE_MEMORY},
    files::SIZE_LIMIT,
    format,
    hosts::OWN_HOST,
    limits,
    location::{self, Router},
    problem::{Fault, Reason},
    routes,
    services::{Port, Service},
};
use crate::{
    api::{Backend, HttpRoute, Permission, ServiceSelector, Socket, VIRTUAL_DASHBOARD_LABEL, or},
    formats::syntax::{host_name, is_repository, upstream_host},
};

impl<'a> Compiler<'a> {
    pub(super) fn backend_entry(&self, backend: &'a Backend) -> Entry {
        let name = backend.config_name();
        let mut entry = Entry::new(self.proxy, backend, name.clone(), self.standing(backend, "-dashboard"));
        entry.host = Some(backend.host(&self.domain));
        entry.dns_names = self.added_names(backend);
        entry.excess = limits::excess(backend);
        let fqdn = host_name(&backend.spec.fqdn);
        let stub = format::Backend::closed(&name, &fqdn);
        if entry.excess.is_some() {
            entry.write(&stub, &stub);
            return entry;
        }
        let mut draft = Draft {
            compiler: self,
            backend,
            entry,
            pattern_bytes: 0,
        };
        let whole = draft.compile(&name, &fqdn);
        draft.entry.write(&whole, &stub);
        draft.entry
    }
}

/// One that the data plane cannot parse would make it refuse the whole file.
pub(super) fn check_durations(backend: &Backend) -> Result<(), String> {
    let spec = &backend.spec;
    let timeout = spec.socket.as_ref().map_or("", |socket| &socket.timeout);
    for (field, text) in [
        ("maxSessionDuration", spec.max_session_duration.as_str()),
        ("socket.timeout", timeout),
    ] {
        if let (false, Err(error)) = (text.is_empty(), text.parse::<GoDuration>()) {
            return Err(format!("{field} \"{}\" is invalid: {error}", excerpt(text)));
        }
        if text.starts_with('-') {
            return Err(format!("{field} \"{}\" is negative", excerpt(text)));
        }
    }
    Ok(())
}

fn canonical(duration: &str) -> Option<String> {
    duration.parse::<GoDuration>().ok().map(|duration| duration.to_string())
}

/// One Backend's entry in the making.
struct Draft<'a, 'b> {
    compiler: &'b Compiler<'a>,
    backend: &'a Backend,
    entry: Entry,

    /// The length of the patterns so far, which can be far more than that of what was written.
    pattern_bytes: usize,
}

impl<'a> Draft<'a, '_> {
    fn compile<'n>(&mut self, name: &'n str, fqdn: &'n str) -> format::Backend<'n>
    where
        'a: 'n,
    {
        let backend = self.backend;
        let spec = &self.backend.spec;
        let mut routes = Vec::new();
        for route in &spec.http {
            let part = || format!("route \"{}\"", excerpt(&route.path));
            let checked = routes::check(&route.path).map_err(|why| Reason::InvalidRoute.because(why));
            if self.keep(checked, part).is_some() {
                let compiled = self.route(route);
                self.entry.is_resolved &= !compiled.as_ref().is_err_and(|it| it.reason == Reason::FindServiceError);
                self.entry.memory += NODE_MEMORY * route.path.split('/').count();
                routes.push((route.path.as_str(), self.keep(compiled, part)));
            }
        }
        let socket = spec.socket.as_ref().map(|socket| self.socket(socket));
        let socket = socket.and_then(|socket| self.keep(socket, || "the socket".to_owned()));
        let permissions = spec.permissions.iter().map(|it| self.permission(it)).collect();
        let repositories = backend.github_hooks().flat_map(|hooks| &hooks.repositories);
        for repository in repositories.filter(|name| !is_repository(name)) {
            let fault = Reason::InvalidSpec.because("it must be owner/repo");
            self.keep::<()>(Err(fault), || format!("repository \"{}\"", excerpt(repository)));
        }
        format::Backend {
            name,
            fqdn,
            allow_root_user: spec.allow_root_user,
            disable_authn: spec.disable_authn,
            allow_http: spec.allow_http,
            allow_preflight: spec.allow_preflight,
            max_session_duration: canonical(&spec.max_session_duration),
            http: routes::complete(routes),
            socket,
            permissions,
        }
    }

    fn keep<T>(&mut self, compiled: Result<T, Fault>, part: impl FnOnce() -> String) -> Option<T> {
        compiled
            .map_err(|Fault { reason, why }| self.entry.report(reason, format!("{} is dropped: {why}", part())))
            .ok()
    }

    fn route(&mut self, route: &'a HttpRoute) -> Result<format::Route<'a>, Fault> {
        if self.entry.host.as_ref() == Some(&self.compiler.domain) {
            return Err(Reason::Conflict.because(OWN_HOST));
        }
        let from = namespace(self.backend);
        let is_virtual = label(self.backend, VIRTUAL_DASHBOARD_LABEL).is_some();
        let selector = route.service_selector.as_ref().filter(|_| !is_virtual);
        let upstream = match (route.upstream.as_str(), selector, route.agent) {
            ("", Some(selector), true) => self.compiler.service(from, selector).map(|_| None)?,
            ("", Some(selector), false) => {
                let service = self.compiler.service(from, selector)?;
                let port = service.port(&selector.port).ok_or_else(|| no_port(service, selector))?;
                let url = self.address(or(selector.scheme.as_str(), port.scheme()), service, &port);
                // A scheme such as `http://elsewhere/#` would lead past every check.
                let is_scheme = selector.scheme.chars().all(|it| it.is_ascii_alphanumeric());
                if !is_scheme || upstream_host(&url).is_none() {
                    return Err(
                        Reason::InvalidRoute.because(format!("\"{}\" is not a scheme", excerpt(&selector.scheme)))
                    );
                }
                Some(url)
            }
            ("", None, true) => None,
            ("", None, false) => {
                return Err(Reason::InvalidRoute.because("it has no upstream, selector or agent"));
            }
            (upstream, ..) => Some(self.compiler.literal(from, upstream)?),
        };
        Ok(format::Route {
            path: &route.path,
            upstream,
            insecure: route.insecure,
            agent: route.agent,
            default: false,
        })
    }

    fn socket(&mut self, socket: &'a Socket) -> Result<format::Socket, Fault> {
        let from = namespace(self.backend);
        let find = |selector| self.compiler.service(from, selector).map(|service| (service, selector));
        let selected = socket.service_selector.as_ref().map(find).transpose()?;
        let found =
            selected.and_then(|(service, selector)| Some(self.address("tcp", service, &service.port(&selector.port)?)));
        let upstream = match (found, selected) {
            (Some(found), _) => Some(found),
            _ if !socket.upstream.is_empty() => Some(self.compiler.literal(from, &socket.upstream)?),
            _ if socket.agent => None,
            (None, Some((service, selector))) => return Err(no_port(service, selector)),
            (None, None) => return Err(Reason::PortNotFound.because("it has no upstream, selector or agent")),
        };
        Ok(format::Socket {
            upstream,
            timeout: canonical(&socket.timeout),
            agent: socket.agent,
        })
    }

    /// Only the Pods know the number of a named port. It is mostly the Service's own, so that is tried.
    fn address(&mut self, scheme: &str, service: &Service, port: &Port) -> String {
        let (name, namespace) = (name(service), namespace(service));
        let number = service.number_to_dial(port).unwrap_or_else(|target| {
            let message = format!(
                "its Pods are tried on port {}, because Service {namespace}/{name} is headless and its targetPort \
                 \"{}\" is a name; make that a number, or use a Service with a cluster IP",
                port.number,
                excerpt(target)
            );
            self.entry.report(Reason::PortNotFound, message);
            port.number
        });
        format!("{scheme}://{name}.{namespace}.svc:{number}")
    }

    /// It stays even if all its locations are dropped: without permissions, a public Backend is open everywhere.
    fn permission(&mut self, permission: &'a Permission) -> format::Permission<'a> {
        self.entry.memory += NODE_MEMORY;
        let mut locations = Vec::new();
        let mut decoys: BTreeSet<String> = BTreeSet::new();
        for location in &permission.locations {
            // The entry cannot fit any more, whatever else it would have.
            if self.pattern_bytes > SIZE_LIMIT {
                break;
            }
            // A location has one pattern for each method, and a pattern may be spelt as two.
            let mut spelt: Vec<format::Location> = Vec::new();
            for (method, pattern) in location.patterns() {
                let spelling = location::spell(pattern, method, self.compiler.router);
                let name = &permission.name;
                let part = || format!("location \"{}\" of permission \"{}\"", excerpt(pattern), excerpt(name));
                let Some(spelling) = self.keep(spelling.map_err(|why| Reason::InvalidLocation.because(why)), part)
                else {
                    // Otherwise another version of the Proxy would do.
                    let refuses = |router| location::spell(pattern, method, router).is_err();
                    if refuses(Router::Mux) && refuses(Router::Chi) {
                        self.entry.needs_edit();
                    }
                    continue;
                };
                self.entry.memory += spelling.memory;
                let new = spelling.decoys.iter().filter(|decoy| !decoys.contains(*decoy));
                self.pattern_bytes += new.chain(&spelling.patterns).map(String::len).sum::<usize>();
                decoys.extend(spelling.decoys);
                spelt.resize_with(spelt.len().max(spelling.patterns.len()), format::Location::new);
                for (location, pattern) in spelt.iter_mut().zip(spelling.patterns) {
                    location.insert(method, pattern);
                }
            }
            locations.extend(spelt);
        }
        locations.extend(decoys.into_iter().map(|decoy| [("connect", decoy)].into()));
        format::Permission {
            name: &permission.name,
            webhook: &permission.webhook,
            locations,
        }
    }
}

fn no_port(service: &Service, selector: &ServiceSelector) -> Fault {
    let key = kube_utils::Key::of(service);
    Reason::PortNotFound.because(format!("Service {key} has no port \"{}\"", excerpt(&selector.port)))
}
