use std::{fmt, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{Selector, SelectorExt};

use crate::{Key, client::Kind, protobuf::Message};

/// How often a listed namespace is read. A Role can allow that, but no watch of it.
const NAMESPACE_POLL: Duration = Duration::from_secs(10);

/// Which objects a [`Cache`](super::Cache) holds, and what it does when it may not watch them.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Watch {
    pub(super) namespace: Option<String>,
    /// The namespaces that the runtime serves, if not all, and the watch names none.
    among: Vec<String>,
    name: Option<String>,
    labels: Selector,
    pub(super) poll: Option<Duration>,
    /// Set if one cluster-scoped object is polled, and never listed or watched.
    pub(super) only_gets: bool,
    pub(super) optional: bool,
    pub(super) dispensable: bool,
    pub(super) packed: bool,
    pub(super) lists_after_breaks: bool,
    pub(super) page_size: Option<u32>,
    pub(super) most_values: Option<usize>,
    pub(super) message: Option<Message>,
}

impl Watch {
    /// Every object of the kind, in the namespaces that the runtime [serves](crate::Runtime::serve_only).
    pub fn all() -> Self {
        Self::default()
    }

    /// One object. With [`or_poll`](Self::or_poll), permission to `get` it is enough.
    pub fn one(key: &Key) -> Self {
        Self {
            namespace: key.namespace().map(str::to_owned),
            ..Self::all().named(key.name())
        }
    }

    /// Only the objects in `namespace`.
    pub fn within(self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.to_owned()),
            ..self
        }
    }

    /// Only the objects called `name`.
    pub fn named(self, name: &str) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..self
        }
    }

    /// Only the objects whose labels match.
    pub fn labelled(self, labels: impl Into<Selector>) -> Self {
        Self {
            labels: labels.into(),
            ..self
        }
    }

    /// If watching is forbidden, list every `interval` instead.
    pub fn or_poll(self, interval: Duration) -> Self {
        Self {
            poll: Some(interval),
            ..self
        }
    }

    /// Lists again whenever a watch ends before its time, where it would resume. That costs a list for each
    /// broken connection, and finds a restore of the cluster that a network partition has hidden.
    pub fn listing_after_breaks(self) -> Self {
        Self {
            lists_after_breaks: true,
            ..self
        }
    }

    /// If listing is forbidden or the kind does not exist, stay empty instead of blocking
    /// readiness. [`Cache::is_available`](super::Cache::is_available) tells.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// Like [`optional`](Self::optional), whatever makes the list fail, such as a conversion webhook
    /// that is down. The cache then holds up neither the start nor a new leader, and keeps trying.
    pub fn dispensable(self) -> Self {
        Self {
            dispensable: true,
            ..self.optional()
        }
    }

    /// Holds each object as JSON, and decodes it at every read. That takes about a third of the
    /// memory, and suits many small objects that are read one at a time. The type must read back
    /// all that it writes.
    pub fn packed(self) -> Self {
        Self { packed: true, ..self }
    }

    /// Lists this many at a time instead of 500. A page is in memory whole, so large objects want fewer.
    pub fn in_pages_of(self, objects: u32) -> Self {
        Self {
            page_size: Some(objects),
            ..self
        }
    }

    /// Sets aside, as one that does not decode, an object whose spec has more fields and list items than this.
    /// A megabyte of short ones takes a hundred to work on.
    pub fn limited_to(self, values: usize) -> Self {
        Self {
            most_values: Some(values),
            ..self
        }
    }

    /// Reads a built-in kind in [protobuf](crate::protobuf), which pays where most of an object is not wanted.
    /// `message` must name every field that the type holds.
    pub fn in_protobuf(self, message: Message) -> Self {
        Self {
            message: Some(message),
            ..self
        }
    }

    /// What it comes to for `kind` in a runtime that serves only `namespaces`.
    pub(crate) fn among(self, namespaces: Vec<String>, kind: &Kind) -> Self {
        if self.namespace.is_some() || kind.is_cluster_scoped && !kind.is_namespace() {
            return self;
        }
        Self {
            among: namespaces,
            ..self
        }
    }

    /// The watches that the API server is asked for: one for each listed namespace, or else just this.
    pub(super) fn parts(&self, kind: &Kind) -> Vec<(Option<String>, Self)> {
        let whole = || Self {
            among: Vec::new(),
            ..self.clone()
        };
        let part = |namespace: &str| {
            if !kind.is_namespace() {
                return whole().within(namespace);
            }
            Self {
                only_gets: true,
                ..whole().named(namespace).or_poll(NAMESPACE_POLL)
            }
        };
        if self.among.is_empty() {
            return vec![(None, whole())];
        }
        self.among.iter().map(|it| (Some(it.clone()), part(it))).collect()
    }

    fn is_among(&self, namespace: Option<&str>) -> bool {
        self.among.is_empty() || self.among.iter().any(|listed| Some(&**listed) == namespace)
    }

    pub(super) fn selects(&self, meta: &ObjectMeta) -> bool {
        (self.namespace.is_none() || self.namespace == meta.namespace)
            && self.is_among(meta.namespace.as_deref().or(meta.name.as_deref()))
            && (self.name.is_none() || self.name == meta.name)
            && self
                .labels
                .matches(meta.labels.as_ref().unwrap_or(&std::collections::BTreeMap::new()))
    }

    /// Whether an object that the watch does not show is sure not to exist.
    pub(super) fn covers(&self, key: &Key) -> bool {
        let is_within = self.namespace.is_none() || self.namespace.as_deref() == key.namespace();
        let is_named = self.name.as_ref().is_none_or(|name| name == key.name());
        is_within && self.is_among(key.namespace()) && is_named && self.labels.selects_all()
    }

    /// The only object that can match, if there is just one.
    pub(super) fn single(&self) -> Option<Key> {
        let name = self.name.as_ref()?;
        (self.only_gets || self.namespace.is_some()).then(|| Key::scoped(self.namespace.as_deref(), name))
    }

    pub(super) fn label_selector(&self) -> Option<String> {
        (!self.labels.selects_all()).then(|| self.labels.to_string())
    }

    pub(crate) fn field_selector(&self) -> Option<String> {
        let name = self
            .name
            .as_ref()?
            .replace('\\', r"\\")
            .replace(',', r"\,")
            .replace('=', r"\=");
        Some(format!("metadata.name={name}"))
    }
}

impl fmt::Display for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self
            .namespace
            .as_ref()
            .map(|namespace| format!("metadata.namespace={namespace}"));
        let terms: Vec<String> = [namespace, self.field_selector(), self.label_selector()]
            .into_iter()
            .flatten()
            .collect();
        f.write_str(&terms.join(","))
    }
}
