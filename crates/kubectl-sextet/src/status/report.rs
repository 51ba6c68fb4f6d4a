//! What `status` has found. Its fields are those of `--output json`.

use std::collections::HashSet;

use jiff::Timestamp;
use kube_utils::Key;
use sandbox_pools::api::{SandboxWarmPoolSpec, SandboxWarmPoolStatus};
use serde::Serialize;

use super::{cidrs::CidrPool, etcd::Etcd};
use crate::{
    cluster::{Gap, Need, Object},
    controller::Controller,
    error::Outcome,
    health::{Health, State},
    installations::Installation,
    kind::{Kind, Served},
};

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    /// The one that was looked at, unless all were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) namespace: Option<String>,
    pub(super) controllers: Vec<Installation>,
    /// The controllers that have objects, and no installation.
    pub(super) not_installed: Vec<&'static Controller>,
    pub(super) kinds: Vec<Tally>,
    /// The objects that are not Ready, or are paused. The gravest come first.
    pub(super) attention: Vec<Finding>,
    /// The objects that were asked for by name, with their children.
    pub(super) trees: Vec<Entry>,
    pub(super) cidr_pools: Vec<CidrPool>,
    pub(super) warm_pools: Vec<WarmPool>,
    pub(super) etcd_clusters: Vec<Etcd>,
    pub(super) unread: Vec<Gap>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Tally {
    pub(super) kind: &'static str,
    pub(super) controller: &'static Controller,
    pub(super) total: usize,
    /// Absent for a kind without a status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) ready: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Entry {
    pub(super) kind: String,
    #[serde(flatten)]
    pub(super) id: Id,
    #[serde(flatten)]
    pub(super) health: Health,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) created: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) children: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Id {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) namespace: Option<String>,
    pub(super) name: String,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Finding {
    #[serde(flatten)]
    pub(super) object: Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) child_at_fault: Option<Entry>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct WarmPool {
    #[serde(flatten)]
    pub(super) id: Id,
    pub(super) template: String,
    pub(super) ready: u64,
    pub(super) desired: u64,
}

impl Report {
    pub(super) fn outcome(&self) -> Outcome {
        let mut objects = self.attention.iter().map(|finding| &finding.object).chain(&self.trees);
        if self.unread.iter().any(|gap| gap.needed_for == Need::Objects) {
            Outcome::Failed
        } else if objects.any(|object| object.health.state.is_trouble())
            || self
                .controllers
                .iter()
                .any(|it| it.is_failing(self.namespace.as_deref()))
        {
            Outcome::Found
        } else {
            Outcome::Fine
        }
    }
}

impl Tally {
    pub(super) fn of(served: &'static Served, entries: &[Entry]) -> Self {
        let ready = entries
            .iter()
            .filter(|entry| entry.health.state == State::Ready)
            .count();
        Self {
            kind: &served.kind.name,
            controller: served.controller,
            total: entries.len(),
            ready: served.has_conditions.then_some(ready),
        }
    }
}

impl Entry {
    pub(super) fn of(kind: &Kind, object: &Object) -> Self {
        Self {
            kind: kind.name.clone(),
            id: Id::of(object),
            health: Health::of(kind, object),
            created: object.metadata.creation_timestamp,
            children: Vec::new(),
        }
    }

    pub(super) fn needs_attention(&self) -> bool {
        self.health.state < State::Ready || self.health.paused.is_some()
    }

    /// Of the children in trouble, one that the message speaks of, or else the gravest; and so on downwards.
    fn culprit(&self) -> Option<&Self> {
        let words: HashSet<&str> = self.health.message.split([' ', ':', ',', ';', '/', '"']).collect();
        let is_unnamed = |child: &Self| [&child.id.name, &child.kind].map(|word| !words.contains(word.as_str()));
        let troubled = self.children.iter().filter(|child| child.health.state.is_trouble());
        let gravest = troubled.min_by_key(|child| (is_unnamed(child), child.health.state, child.created))?;
        gravest.culprit().or(Some(gravest))
    }
}

impl From<Entry> for Finding {
    fn from(entry: Entry) -> Self {
        let alone = |entry: Entry| Entry {
            children: Vec::new(),
            ..entry
        };
        Self {
            child_at_fault: entry.culprit().cloned().map(alone),
            object: alone(entry),
        }
    }
}

impl Id {
    pub(super) fn of(object: &Object) -> Self {
        Self {
            namespace: object.metadata.namespace.clone(),
            name: object.metadata.name.clone(),
        }
    }

    pub(super) fn key(&self) -> Key {
        self.namespace
            .as_ref()
            .map_or_else(|| Key::cluster(&self.name), |namespace| Key::new(namespace, &self.name))
    }
}

impl WarmPool {
    /// `None` if the pool does not decode, which its own status says.
    pub(super) fn of(pool: &Object) -> Option<Self> {
        let (spec, status): (SandboxWarmPoolSpec, SandboxWarmPoolStatus) = (pool.spec().ok()?, pool.status().ok()?);
        let chosen = status.sextet.and_then(|extras| extras.desired_replicas);
        let count = |count: i32| u64::try_from(count).unwrap_or(0);
        Some(Self {
            id: Id::of(pool),
            template: spec.sandbox_template_ref.name,
            ready: count(status.ready_replicas.unwrap_or(0)),
            desired: count(chosen.unwrap_or(spec.replicas)),
        })
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    #[test]
    fn the_child_at_fault_is_the_one_that_the_parent_speaks_of_or_else_the_gravest() {
        let entry = |kind: Kind, name: &str, phase: &str| {
            Entry::of(
                &kind,
                &object(&json!({"metadata": {"name": name}, "status": {"phase": phase}})),
            )
        };
        let at_fault = |message: &str| {
            let mut parent = entry(Kind::of::<Pod>(), "parent", "Pending");
            parent.health.message = message.into();
            parent.children = vec![
                entry(Kind::of::<Pod>(), "first", "Pending"),
                entry(Kind::of::<Pod>(), "second", "Pending"),
                entry(Kind::of::<PersistentVolumeClaim>(), "data", "Lost"),
            ];
            Finding::from(parent).child_at_fault.unwrap().id.name
        };
        assert_eq!(
            ["", "a Pod is late", "Pod shop/second: no node"].map(at_fault),
            ["data", "first", "second"]
        );
    }
}
