//! Where a Backend may lead.

use kube_utils::{
    Key,
    meta::{name, namespace},
    text::excerpt,
};

use super::{
    compiler::Compiler,
    problem::{Fault, Reason},
    services::Service,
    trust::{is_granted, needs_grant},
};
use crate::{
    api::{ALLOW_UPSTREAMS_ANNOTATION, ServiceSelector, or},
    formats::syntax::{upstream_host, without_credentials},
};

impl<'a> Compiler<'a> {
    /// The Service that `selector` means, if a Backend in the namespace `from` may lead to it.
    pub(super) fn service(&self, from: &'a str, selector: &'a ServiceSelector) -> Result<&'a Service, Fault> {
        let target = or(selector.namespace.as_str(), from);
        self.require_served(target)?;
        let found = self.services.find(selector, from);
        let name = found.as_ref().map_or(selector.name.as_str(), |service| name(*service));
        // The same words whether or not there is one, so that they tell nothing of the other namespace.
        let described = match selector.name.as_str() {
            "" => format!("the Service with those labels in {}", excerpt(target)),
            name => format!("Service {}/{}", excerpt(target), excerpt(name)),
        };
        self.permit_service(from, &Key::new(target, name), &described)?;
        let service = found.map_err(|why| Reason::FindServiceError.because(why))?;
        match service.excess() {
            Some(why) => Err(Reason::ConfigTooLarge.because(format!("{described} is too large: {why}"))),
            None => Ok(service),
        }
    }

    /// An upstream that is written out, as it goes into the file. It is not quoted, since it may hold a password.
    pub(super) fn literal(&self, from: &str, upstream: &str) -> Result<String, Fault> {
        let invalid = || Reason::InvalidRoute.because("its upstream is not a URL with a scheme and a host");
        let host = upstream_host(upstream).ok_or_else(invalid)?;
        match self.service_at(&host) {
            Some(_) if self.is_listed(from, &host) => {}
            Some(service) => {
                self.permit_service(from, &service, &format!("Service {}", excerpt(&service.to_string())))?;
            }
            None => self.permit_host(
                from,
                &host,
                "it is not known to be a Service, as <name>.<namespace>.svc is",
            )?,
        }
        Ok(without_credentials(upstream))
    }

    /// The Service that the proxy's Pods reach under the name `host`, if that is certain. A short name that
    /// the cluster does not know is looked up in the world.
    fn service_at(&self, host: &str) -> Option<Key> {
        let domain = format!(".{}", self.trust.cluster_domain);
        let local = host
            .strip_suffix('.')
            .unwrap_or(host)
            .strip_suffix(&domain)
            .filter(|local| local.rsplit('.').next() == Some("svc"));
        let home = namespace(self.proxy);
        let resolves = |namespace, name| {
            self.services
                .get(namespace, name)
                .is_some_and(|found| !found.is_headless())
        };
        match *local.unwrap_or(host).split('.').collect::<Vec<_>>() {
            [name, namespace, "svc"] | [_, name, namespace, "svc"] => Some(Key::new(namespace, name)),
            [name, namespace] if resolves(namespace, name) => Some(Key::new(namespace, name)),
            // The dashboard's Backend is there before its Service.
            [name] if resolves(home, name) || name == self.default_name("-dashboard") => Some(Key::new(home, name)),
            _ => None,
        }
    }

    /// Whether a Backend in the namespace `from` may lead to this Service, which need not exist.
    fn permit_service(&self, from: &str, key: &Key, described: &str) -> Result<(), Fault> {
        let home = key.namespace().unwrap_or_default();
        let host = format!("{}.{home}.svc", key.name());
        let service = self.services.get(home, key.name());
        let is_open = from == home || service.is_some_and(|service| is_granted(from, service));
        if !(is_open || self.trust.trusts(from) || self.is_listed(from, &host)) {
            self.require_served(home)?;
            return Err(Reason::RefNotPermitted.because(needs_grant(described, from)));
        }
        let Some(service) = service else { return Ok(()) };
        // Whoever wrote the Service chooses where these two lead.
        match service.external_name() {
            Some(alias) => self.permit_host(
                home,
                &alias.to_lowercase(),
                &format!("Service {key} is an ExternalName"),
            ),
            None if service.selects_pods() || self.trust.trusts(from) || self.is_listed(from, &host) => Ok(()),
            None => self.permit_host(home, &host, &format!("Service {key} has no selector")),
        }
    }

    fn require_served(&self, namespace: &str) -> Result<(), Fault> {
        let served = self.trust.require_served(namespace);
        served.map_err(|why| Reason::RefNotPermitted.because(why))
    }

    /// Whether the namespace `from` may send requests to `host`, which could be anywhere.
    fn permit_host(&self, from: &str, host: &str, why: &str) -> Result<(), Fault> {
        if self.trust.trusts(from) || self.is_listed(from, host) {
            return Ok(());
        }
        let home = namespace(self.proxy);
        let listing = format!(
            "the Proxy needs the annotation {ALLOW_UPSTREAMS_ANNOTATION}: {from}={}",
            excerpt(host)
        );
        let trusting = format!("the operator needs {}", super::trust::trusting(home));
        let remedy = match (from == home, self.trust.trusts(home)) {
            (true, _) => trusting,
            (false, true) => listing,
            (false, false) => format!("{listing}, and {trusting}"),
        };
        Err(Reason::RefNotPermitted.because(format!("{why}, so {remedy}")))
    }

    /// A Proxy cannot hand out more than its own namespace has.
    fn is_listed(&self, from: &str, host: &str) -> bool {
        self.trust.trusts(namespace(self.proxy)) && self.upstreams.gives(from, host)
    }
}
