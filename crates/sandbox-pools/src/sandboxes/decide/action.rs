use kube::Resource;
use kube_utils::{Backoff, Failure, children::Child, meta, owner};

use crate::api::{keys, reasons::RECONCILER_ERROR};

/// What to do about one child.
#[derive(Clone, Debug)]
pub(in crate::sandboxes) enum Action {
    Leave,
    /// Create, adopt or repair it.
    Keep(Child),
    /// Give it its owner if it lacks that, and change nothing else.
    Adopt(Child),
    Delete,
    /// Its name is taken by something that the Sandbox cannot use.
    Refuse(Failure),
}

impl Action {
    pub(super) fn refuse<K: Resource<DynamicType = ()>>(child: &K, why: &str) -> Self {
        let message = format!("{} {:?} {why}", K::kind(&()), meta::name(child));
        Self::Refuse(if meta::is_deleting(child) {
            Failure::transient(message)
        } else {
            name_taken(message)
        })
    }

    pub(super) fn refuse_namesake<K: Resource<DynamicType = ()>>(child: &K) -> Self {
        let whose = match owner::controller_of(child) {
            Some(owner) if meta::is_deleting(child) => {
                format!(
                    "is controlled by another {} {:?}, until its deletion is over",
                    owner.kind, owner.name
                )
            }
            Some(owner) => format!("is controlled by {} {:?}", owner.kind, owner.name),
            None => format!(
                "has no controller; label it {}=true to have it adopted",
                keys::ADOPTABLE
            ),
        };
        Self::refuse(child, &format!("exists and {whose}"))
    }

    /// What is left of it during a pause. Deleting the Sandbox has to take along what it `may_adopt`.
    pub(super) fn during_pause(self, may_adopt: bool) -> Self {
        match self {
            Self::Keep(child) if may_adopt => Self::Adopt(child),
            Self::Keep(_) | Self::Delete => Self::Leave,
            other => other,
        }
    }

    /// The write that it comes to.
    #[cfg(test)]
    pub(super) fn verb<K: kube_utils::Object>(&self, sandbox: &crate::Sandbox, existing: Option<&K>) -> String {
        let text = match self {
            Self::Keep(child) => format!("{:?}", child.step(sandbox, existing)),
            other => format!("{other:?}"),
        };
        text.split('(').next().unwrap().to_owned()
    }
}

/// A person has to decide about a namesake.
pub(crate) fn name_taken(message: String) -> Failure {
    unwatched(Failure::stalled(RECONCILER_ERROR, message))
}

/// Another object has to change.
pub(super) fn blocked(message: String) -> Failure {
    unwatched(Failure::blocked(RECONCILER_ERROR, message))
}

/// The cause may not be watched, and agent-sandbox has no reason of its own for it.
fn unwatched(failure: Failure) -> Failure {
    failure.without_reason().backing_off(Backoff::default())
}

/// What the volumes and the NetworkPolicy allow the Pod. The greater of two prevails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clearance {
    Start,
    /// A Pod that exists stays, since it may hold the last way to the data. No other starts.
    Wait,
    Stop,
}
