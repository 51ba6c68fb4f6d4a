//! Rewrites owner references that name a version which is no longer served.

use std::time::{Duration, Instant};

use futures::future::{BoxFuture, join_all};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    Cache, Change, Failure, Head, Key, Loop, Next, Object, OnDemand, Reconciler, Runtime, Trigger, Write, Writer,
    meta::is_deleting,
};

/// An owner's first pass mends the reference along with whatever else is due, and should not be raced.
const HEAD_START: Duration = Duration::from_secs(5);
const WORKERS: usize = 4;

/// A version of a kind that its CRD no longer serves.
#[derive(Clone, Debug)]
pub struct DroppedVersion {
    kind: String,
    dropped: String,
    served: String,
}

impl DroppedVersion {
    /// The `version` of `K`, such as `v1alpha1`.
    pub fn of<K: Resource<DynamicType = ()>>(version: &str) -> Self {
        Self {
            kind: K::kind(&()).into_owned(),
            dropped: format!("{}/{version}", K::group(&())),
            served: K::api_version(&()).into_owned(),
        }
    }
}

/// A loop that rewrites references to [`DroppedVersion`]s. The garbage collector cannot look such an owner up, and
/// so never deletes the child.
///
/// It goes by the child alone, since no owner's pass reaches one whose owner is paused, or already gone. The
/// garbage collector then deletes the latter.
#[must_use]
pub struct OwnerVersions {
    wakes: Loop,
    versions: Vec<DroppedVersion>,
    children: Vec<Box<dyn AnyChildren>>,
}

impl OwnerVersions {
    /// The loop called `name`, for no kind of child yet.
    pub fn new(name: &'static str, versions: impl Into<Vec<DroppedVersion>>) -> Self {
        Self {
            wakes: Loop::new(name).concurrency(WORKERS),
            versions: versions.into(),
            children: Vec::new(),
        }
    }

    /// Adds a kind of child.
    pub fn among<K: Object>(mut self, children: &Cache<K>) -> Self {
        let versions = self.versions.clone();
        self.wakes = self.wakes.on(children, move |change: &Change<K>| {
            let references = change.after().and_then(|child| rewritten(&**child, &versions));
            Vec::from_iter(references.map(|_| change.key().clone()))
        });
        self.children.push(Box::new(children.clone()));
        self
    }

    /// Adds a kind that no cache lists, and that is searched instead, by a pass over a key without a namespace. Give
    /// it a loop of its own, or each child of another kind costs a read.
    pub fn among_on_demand<K: Object>(mut self, children: &OnDemand<K>) -> Self {
        let versions = self.versions.clone();
        let search = Key::cluster("all");
        self.wakes = children.wakes(self.wakes.starting_with(search.clone()), move |head| match head {
            Some(head) => Vec::from_iter(has_dropped_owner(head, &versions).then(|| head.key())),
            None => vec![search.clone()],
        });
        self.children.push(Box::new(children.clone()));
        self
    }

    /// Adds the loop to a runtime. It writes as the field manager `manager`.
    pub fn install(self, runtime: &mut Runtime, manager: &'static str) {
        let rewriter = Rewriter {
            versions: self.versions,
            children: self.children,
            writer: runtime.writer(manager),
            trigger: self.wakes.trigger(),
            term_began: Mutex::default(),
        };
        runtime.reconcile(self.wakes, rewriter);
    }
}

struct Rewriter {
    versions: Vec<DroppedVersion>,
    children: Vec<Box<dyn AnyChildren>>,
    writer: Writer,
    trigger: Trigger,
    term_began: Mutex<Option<Instant>>,
}

impl Reconciler for Rewriter {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let wait = (self.term_began.lock()).and_then(|began| HEAD_START.checked_sub(began.elapsed()));
        if let Some(wait) = wait.filter(|_| self.writer.has_next_pass()) {
            return Ok(Next::After(wait));
        }
        let outcomes = join_all(self.children.iter().map(|kind| kind.rewrite(key, self))).await;
        outcomes.into_iter().collect::<Result<(), _>>()?;
        Ok(Next::OnChange)
    }

    async fn begin_term(&self) {
        *self.term_began.lock() = Some(Instant::now());
    }
}

trait AnyChildren: Send + Sync {
    fn rewrite<'a>(&'a self, key: &'a Key, by: &'a Rewriter) -> BoxFuture<'a, Result<(), Failure>>;
}

impl<K: Object> AnyChildren for Cache<K> {
    fn rewrite<'a>(&'a self, key: &'a Key, by: &'a Rewriter) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            if let Some(child) = self.get(key)
                && let Some(references) = rewritten(&*child, &by.versions)
            {
                let patch = json!({"metadata": {"ownerReferences": references}});
                by.writer.send(Write::patch(&*child, patch).lenient()).await?;
            }
            Ok(())
        })
    }
}

impl<K: Object> AnyChildren for OnDemand<K> {
    fn rewrite<'a>(&'a self, key: &'a Key, by: &'a Rewriter) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            if key.namespace().is_none() {
                for found in self.search(|head| has_dropped_owner(head, &by.versions)).await? {
                    if by.writer.has_next_pass() {
                        by.trigger.wake(found);
                    } else {
                        self.rewrite(&found, by).await?;
                    }
                }
            } else if let Some(child) = self.get(key).await?
                && let Some(references) = rewritten(&*child, &by.versions)
            {
                let patch = json!({"metadata": {"ownerReferences": references}});
                self.write(&child, by.writer.send(Write::patch(&*child, patch))).await?;
            }
            Ok(())
        })
    }
}

/// What `owner` should name, if it names one of `versions`.
fn served<'a>(owner: &OwnerReference, versions: &'a [DroppedVersion]) -> Option<&'a String> {
    let is_named = |it: &&DroppedVersion| it.kind == owner.kind && it.dropped == owner.api_version;
    versions.iter().find(is_named).map(|it| &it.served)
}

fn has_dropped_owner(head: &Head, versions: &[DroppedVersion]) -> bool {
    (head.owner_references.iter()).any(|owner| served(owner, versions).is_some())
}

/// The child's references, if one of them names one of `versions`.
fn rewritten(child: &impl Resource, versions: &[DroppedVersion]) -> Option<Vec<OwnerReference>> {
    let owners = child.owner_references();
    let is_due = !is_deleting(child) && owners.iter().any(|owner| served(owner, versions).is_some());
    let rewrite = |owner: &OwnerReference| OwnerReference {
        api_version: served(owner, versions).unwrap_or(&owner.api_version).clone(),
        ..owner.clone()
    };
    is_due.then(|| owners.iter().map(rewrite).collect())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};

    use super::*;

    #[test]
    fn only_references_to_that_version_of_that_kind_are_rewritten() {
        let run = |api_version: &str, kind: &str| {
            let owners = json!([{"apiVersion": api_version, "kind": kind, "name": "a", "uid": "a"}]);
            let child: Pod = serde_json::from_value(json!({"metadata": {"ownerReferences": owners}})).unwrap();
            let references = rewritten(&child, &[DroppedVersion::of::<Deployment>("v1beta1")]);
            references.map(|mut references| references.remove(0).api_version)
        };
        assert_eq!(run("apps/v1beta1", "Deployment").unwrap(), "apps/v1");
        assert_eq!(run("apps/v1", "Deployment"), None);
        assert_eq!(run("apps/v2", "Deployment"), None);
        assert_eq!(run("apps/v1beta1", "StatefulSet"), None);
        assert_eq!(run("example.com/v1beta1", "Deployment"), None);
    }
}
