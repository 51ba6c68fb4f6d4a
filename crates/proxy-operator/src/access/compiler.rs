//! What every part of a compilation goes by: the Proxy, and whose each object is.

use std::sync::Arc;

use kube::Resource;
use kube_utils::{
    Key,
    meta::{created_at, name, namespace},
};

use super::{
    entry::{Entry, Standing},
    location::Router,
    problem::{Problem, Reason},
    select::Objects,
    services::ServiceIndex,
    trust::{self, HostList, Trust},
};
use crate::api::{ALLOW_HOSTS_ANNOTATION, ALLOW_UPSTREAMS_ANNOTATION, Proxy};

pub(super) struct Compiler<'a> {
    pub(super) proxy: &'a Proxy,
    pub(super) objects: &'a Objects,
    pub(super) trust: &'a Trust,
    pub(super) router: Router,
    /// In lower case.
    pub(super) domain: String,
    pub(super) hosts: Option<HostList>,
    pub(super) upstreams: HostList,
    pub(super) services: ServiceIndex<'a>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(router: Router, proxy: &'a Proxy, objects: &'a Objects, trust: &'a Trust) -> Self {
        Self {
            proxy,
            objects,
            trust,
            router,
            domain: proxy.domain(),
            hosts: HostList::of(proxy, ALLOW_HOSTS_ANNOTATION),
            upstreams: HostList::of(proxy, ALLOW_UPSTREAMS_ANNOTATION).unwrap_or_default(),
            services: ServiceIndex::new(&objects.services),
        }
    }

    /// `objects`, in the order in which they get to claim names that nobody holds: the Proxy's default, then the
    /// oldest, with those that `must_yield` last.
    pub(super) fn in_rank<K: Resource>(
        &self,
        objects: &'a [Arc<K>],
        default_suffix: &str,
        must_yield: impl Fn(&K) -> bool,
    ) -> Vec<&'a K> {
        let mut ranked: Vec<&K> = objects.iter().map(Arc::as_ref).collect();
        ranked.sort_by_cached_key(|object| {
            let is_default = self.standing(*object, default_suffix) == Standing::Default;
            (!is_default, must_yield(object), created_at(*object), Key::of(*object))
        });
        ranked
    }

    /// Whether the Proxy may have `object`, which is otherwise added to `withheld`.
    pub(super) fn takes<K: Resource<DynamicType = ()>>(&self, object: &K, withheld: &mut Vec<Problem>) -> bool {
        let is_taken = self.trust.lets_take(self.proxy, object);
        if !is_taken {
            let home = namespace(self.proxy);
            let annotating = trust::needs_grant(&format!("this {}", K::kind(&())), home);
            let message = format!(
                "left out, because {annotating}, or the operator {}",
                trust::trusting(home)
            );
            withheld.push(Problem::new(object, Reason::RefNotPermitted, message));
        }
        is_taken
    }

    pub(super) fn default_name(&self, suffix: &str) -> String {
        format!("{}{suffix}", name(self.proxy))
    }

    pub(super) fn standing(&self, object: &impl Resource, default_suffix: &str) -> Standing {
        let from = namespace(object);
        if from == namespace(self.proxy) && name(object).strip_suffix(default_suffix) == Some(name(self.proxy)) {
            Standing::Default
        } else if self.trust.owns(from, self.proxy) {
            Standing::Owner
        } else {
            Standing::Tenant
        }
    }

    /// Whether a tenant asks for the name or host of a default. Those are not to be had even while it is absent.
    pub(super) fn is_reserved(&self, entry: &Entry, default_suffix: &str) -> bool {
        let reserved = self.default_name(default_suffix);
        let has_host = entry.host == Some(format!("{reserved}.{}", self.domain));
        entry.standing == Standing::Tenant && (has_host || entry.name.eq_ignore_ascii_case(&reserved))
    }
}
