//! The snapshots that a cluster could be restored from.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    api::{BackupAttempt, Point},
    backup::{mark_of, time_of},
    spec::{Goal, Shelf, Wish},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    /// An object's key, or `member:<name>`.
    pub(crate) path: String,
    pub(crate) taken_at: Timestamp,
    /// With its `replay`. Zero if it is unknown.
    pub(crate) revision: i64,
    pub(crate) tie: Tie,
    /// Where it is, if not in the cluster's own store.
    pub(crate) shelf: Option<Arc<Shelf>>,
    pub(crate) replay: Option<Replay>,
}

/// The stored changes that are to be added to a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Replay {
    pub(crate) cluster_id: u64,
    /// The snapshot's own revision.
    pub(crate) after: i64,
    pub(crate) to: Point,
}

/// How far a snapshot is known to be the right cluster's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tie {
    /// It comes from a member, has the cluster's mark, or someone has asked for it.
    Certain,
    /// The cluster wrote this key, but a namesake may have written over it. Its revision was noted
    /// from the snapshot itself, or may have been noted shortly before.
    Unmarked { is_exact: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Search {
    /// Best first. Without any, they are all of the cluster's own in the store.
    pub(crate) candidates: Vec<Source>,
    pub(crate) purpose: Purpose,
}

/// What a search is for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Purpose {
    pub(crate) goal: Goal,
    /// The uid of the EtcdRestore.
    pub(crate) request: Option<String>,
}

/// A source that has been read to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub(crate) source: Source,
    /// The revision of the last write in it, which is what a restore adds to.
    pub(crate) last_write: Option<i64>,
    pub(crate) purpose: Purpose,
}

impl Source {
    pub(crate) fn named(path: String, taken_at: Timestamp) -> Self {
        Self {
            path,
            taken_at,
            revision: 0,
            tie: Tie::Certain,
            shelf: None,
            replay: None,
        }
    }

    /// The snapshot that `wish` names, if it names one.
    pub(crate) fn wished(wish: &Wish) -> Option<Self> {
        let key = wish.key.clone()?;
        let taken_at = time_of(&key).unwrap_or_default();
        Some(Self {
            shelf: wish.shelf.clone(),
            ..Self::named(key, taken_at)
        })
    }

    /// The backup that an attempt has stored, unless its mark is of another lineage. The history of a new
    /// cluster is someone's request, and so is an entry without a time.
    pub(crate) fn of_attempt(attempt: &BackupAttempt, lineage: &str, is_new: bool) -> Option<Self> {
        let taken_at = attempt.execute_time.as_ref().map(|time| time.0);
        let tie = match mark_of(&attempt.path) {
            found if is_new || taken_at.is_none() || found.is_some_and(|mark| mark.starts_with(lineage)) => {
                Tie::Certain
            }
            Some(_) => return None,
            // Upstream leaves the version out.
            None => Tie::Unmarked {
                is_exact: !attempt.etcd_version.is_empty(),
            },
        };
        attempt.succeeded.then(|| Self {
            revision: attempt.etcd_revision,
            tie,
            ..Self::named(attempt.path.clone(), taken_at.unwrap_or_default())
        })
    }

    pub(crate) fn of_member(name: &str, revision: i64, now: Timestamp) -> Self {
        Self {
            revision,
            ..Self::named(format!("member:{name}"), now)
        }
    }

    /// The member that serves it, unless it is in the store.
    pub(crate) fn member(&self) -> Option<&str> {
        // The key of a backup has an underscore, which no Pod's name can have.
        self.path.strip_prefix("member:").filter(|name| !name.contains('_'))
    }
}

impl Found {
    /// Whether it may be a namesake's, since it does not end where the cluster's own did. It may also
    /// be that the last writes were deletions, and have been compacted away.
    pub(super) fn is_doubtful(&self) -> bool {
        let (Tie::Unmarked { is_exact }, Some(last_write)) = (self.source.tie, self.last_write) else {
            return false;
        };
        last_write < self.source.revision || (is_exact && last_write > self.source.revision)
    }
}
