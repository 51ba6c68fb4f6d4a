//! Who needs leave for what, and how that is given.

use std::str::FromStr;

use kube::Resource;
use kube_utils::{
    meta::{annotation, namespace},
    names::is_dns_label,
    text::excerpt,
};

use crate::{
    api::{ALLOW_FROM_ANNOTATION, Proxy},
    formats::syntax::is_dns_name,
};

/// What a reference from one namespace to another needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CrossNamespace {
    /// Nothing: every namespace is trusted.
    Allow,
    /// To come from a [trusted](Trust::namespaces) namespace, or from one that the target lists in its
    /// [`ALLOW_FROM_ANNOTATION`].
    #[default]
    Grant,
}

impl FromStr for CrossNamespace {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "allow" => Ok(Self::Allow),
            "grant" => Ok(Self::Grant),
            _ => Err("want allow or grant"),
        }
    }
}

/// What the cluster's administrator has said about its namespaces. By default none is trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trust {
    /// What a reference from one namespace to another needs.
    pub cross_namespace: CrossNamespace,
    /// The administrators' namespaces. Their Proxies select from all others, and what is written in
    /// them may lead anywhere.
    pub namespaces: Vec<String>,
    /// What follows `.svc.` in the full name of a Service.
    pub cluster_domain: String,
    /// The only namespaces whose objects can be read. Empty stands for all.
    pub served_namespaces: Vec<String>,
}

impl Default for Trust {
    fn default() -> Self {
        CrossNamespace::default().into()
    }
}

impl From<CrossNamespace> for Trust {
    fn from(cross_namespace: CrossNamespace) -> Self {
        Self {
            cross_namespace,
            namespaces: Vec::new(),
            cluster_domain: "cluster.local".to_owned(),
            served_namespaces: Vec::new(),
        }
    }
}

impl Trust {
    /// Says why nothing in `namespace` can be referred to, if it is not served.
    pub(crate) fn require_served(&self, namespace: &str) -> Result<(), String> {
        let served = &self.served_namespaces;
        if served.is_empty() || served.iter().any(|other| other == namespace) {
            return Ok(());
        }
        Err(format!(
            "namespace {} is not in the operator's --watch-namespaces",
            excerpt(namespace)
        ))
    }

    pub(crate) fn trusts(&self, namespace: &str) -> bool {
        self.cross_namespace == CrossNamespace::Allow || self.namespaces.iter().any(|other| other == namespace)
    }

    /// Whether an object in the namespace `from` may use `target`.
    pub(crate) fn allows(&self, from: &str, target: &impl Resource) -> bool {
        self.trusts(from) || is_granted(from, target)
    }

    /// Whether `proxy` may have `object`. It would read it, and get its hooks' deliveries, so `*` is not enough.
    pub(crate) fn lets_take(&self, proxy: &Proxy, object: &impl Resource) -> bool {
        let home = namespace(proxy);
        let mut listed = annotation(object, ALLOW_FROM_ANNOTATION).unwrap_or_default().split(',');
        self.trusts(home) || home == namespace(object) || listed.any(|listed| listed.trim() == home)
    }

    /// Whether the namespace `from` has the say over `proxy`, and is not just one of its tenants.
    pub(crate) fn owns(&self, from: &str, proxy: &Proxy) -> bool {
        self.trusts(from) || from == namespace(proxy)
    }
}

/// Whether `target` itself accepts a reference from the namespace `from`.
pub(crate) fn is_granted(from: &str, target: &impl Resource) -> bool {
    kube_utils::reference::is_allowed(from, target, ALLOW_FROM_ANNOTATION)
}

/// Says which annotation on `target` would allow a reference from the namespace `from`.
pub(crate) fn needs_grant(target: &str, from: &str) -> String {
    format!("{target} needs the annotation {ALLOW_FROM_ANNOTATION}: {from}")
}

/// The flag that trusts `namespace`, and what that gives away.
pub(crate) fn trusting(namespace: &str) -> String {
    format!("--trusted-namespaces={namespace} (which lets whoever writes there administer every Proxy)")
}

/// The hosts that an annotation of a Proxy gives each namespace, as in `shop=*.shop.example, *=cdn.example`.
#[derive(Default)]
pub(crate) struct HostList {
    entries: Vec<(String, String)>,
    /// The entries that cannot be read, and so give nothing.
    pub(crate) faults: Vec<String>,
}

impl HostList {
    /// `None` if the Proxy lacks the annotation.
    pub(crate) fn of(proxy: &Proxy, key: &str) -> Option<Self> {
        let mut list = Self::default();
        for entry in annotation(proxy, key)?
            .split([',', '\n'])
            .map(str::trim)
            .filter(|entry| !entry.is_empty())
        {
            let read = read(entry);
            let fault = || {
                format!(
                    "{key}: \"{}\" is not namespace=host, and allows nothing",
                    excerpt(entry)
                )
            };
            list.faults.extend(read.is_none().then(fault));
            list.entries.extend(read);
        }
        Some(list)
    }

    /// `host` is in lower case.
    pub(super) fn gives(&self, namespace: &str, host: &str) -> bool {
        self.entries
            .iter()
            .any(|(listed, pattern)| (listed == namespace || listed == "*") && covers(pattern, host))
    }
}

/// `*` is any host, and `*.a` is any under `a`, however deep.
pub(super) fn covers(pattern: &str, host: &str) -> bool {
    pattern
        .strip_prefix('*')
        .map_or(pattern == host, |suffix| host.ends_with(suffix))
}

fn read(entry: &str) -> Option<(String, String)> {
    let (namespace, host) = entry.split_once('=')?;
    let namespace = namespace.trim();
    let host = host.trim().to_lowercase();
    let is_address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok();
    // Upstreams can have names that no certificate could.
    let is_name = is_dns_name(
        &host
            .strip_prefix("*.")
            .unwrap_or(&host)
            .trim_end_matches('.')
            .replace('_', "x"),
    );
    let is_valid = (namespace == "*" || is_dns_label(namespace)) && (host == "*" || is_address || is_name);
    is_valid.then(|| (namespace.to_owned(), host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_gives_whole_labels_to_whole_namespaces() {
        let mut proxy = Proxy::default();
        let text = "shop = *.Shop.example,\n *=cdn.example, ops=*, db=10.0.0.1,, media, media=*x.example\n";
        proxy.metadata.annotations = Some([("list".to_owned(), text.to_owned())].into());
        let list = HostList::of(&proxy, "list").unwrap();
        for (namespace, host, is_given) in [
            ("shop", "a.b.shop.example", true),
            ("shop", "shop.example", false),
            ("shop", "workshop.example", false),
            ("shop-2", "a.shop.example", false),
            ("media", "cdn.example", true),
            ("media", "x.example", false),
            ("ops", "anything", true),
            ("db", "10.0.0.1", true),
            ("db", "10.0.0.10", false),
        ] {
            assert_eq!(list.gives(namespace, host), is_given, "{namespace} {host}");
        }
        assert_eq!(list.faults.len(), 2);
    }
}
