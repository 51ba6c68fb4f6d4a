//! The keys under which the changes between snapshots are stored. They are a stored format.
//!
//! ```text
//! <path>/<name>_<seconds>_<mark>                                                     a snapshot
//! <path>/<name>_<mark>.changes/snapshots/<seconds>_<cluster id>_<revision>_<users>   its anchor, which is empty
//! <path>/<name>_<mark>.changes/<cluster id>/<last>_<after>_<milliseconds>            a segment
//! ```
//!
//! Each restore begins a new etcd cluster, whose revisions need not lie beyond the old one's. So
//! segments are kept apart by its id, and an anchor says which of them continue a snapshot.

use jiff::Timestamp;

use super::mark_of;

const ANCHORS: &str = "snapshots/";

/// The changes that one resource has stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Log {
    /// It ends in a slash.
    root: String,
}

/// What ties a snapshot to the changes after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Anchor {
    pub(crate) taken_at: Timestamp,
    pub(crate) cluster_id: u64,
    /// The snapshot has every write up to this, and may have a few more.
    pub(crate) revision: i64,
    /// Zero without etcd's own authentication, and else a number that changes with its users and roles.
    pub(crate) users: u64,
}

/// The revisions in one segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) last: i64,
    /// The one before its first.
    pub(crate) after: i64,
    /// When the last was seen.
    pub(crate) seen_at: Timestamp,
}

impl Log {
    /// `stem` is what the keys of its snapshots start with.
    pub(super) fn new(stem: &str, mark: &str) -> Self {
        Self {
            root: format!("{stem}{mark}.changes/"),
        }
    }

    /// That of whoever wrote the snapshot.
    pub(crate) fn of(snapshot: &str) -> Option<Self> {
        let mark = mark_of(snapshot)?;
        let dated = snapshot.strip_suffix(mark)?.strip_suffix('_')?;
        Some(Self::new(
            dated.trim_end_matches(|digit: char| digit.is_ascii_digit()),
            mark,
        ))
    }

    pub(crate) fn root(&self) -> &str {
        &self.root
    }

    /// The folder of the anchors.
    pub(crate) fn anchors(&self) -> String {
        format!("{}{ANCHORS}", self.root)
    }

    /// The folder of one etcd cluster's segments.
    pub(crate) fn segments(&self, cluster_id: u64) -> String {
        format!("{}{cluster_id:016x}/", self.root)
    }

    /// The etcd cluster whose segments are in `folder`, which has no final slash.
    pub(crate) fn cluster_in(folder: &str) -> Option<u64> {
        u64::from_str_radix(file_name(folder), 16).ok()
    }

    pub(crate) fn anchor_key(&self, anchor: Anchor) -> String {
        let second = anchor.taken_at.as_second();
        format!(
            "{}{second}_{:016x}_{}_{}",
            self.anchors(),
            anchor.cluster_id,
            anchor.revision,
            anchor.users
        )
    }

    /// The digits are padded, so that a store lists segments in order.
    pub(crate) fn segment_key(&self, cluster_id: u64, span: Span) -> String {
        let Span { last, after, seen_at } = span;
        let folder = self.segments(cluster_id);
        format!("{folder}{last:019}_{after}_{}", seen_at.as_millisecond())
    }

    /// What sorts before the keys of all segments that go beyond `revision`, and after all others.
    pub(crate) fn bound(&self, cluster_id: u64, revision: i64) -> String {
        format!("{}{:019}", self.segments(cluster_id), revision.saturating_add(1))
    }
}

impl Anchor {
    pub(crate) fn from_key(key: &str) -> Option<Self> {
        let [second, cluster_id, revision, users] = fields(key)?;
        Some(Self {
            taken_at: Timestamp::from_second(second.parse().ok()?).ok()?,
            cluster_id: u64::from_str_radix(cluster_id, 16).ok()?,
            revision: revision.parse().ok()?,
            users: users.parse().ok()?,
        })
    }
}

impl Span {
    pub(crate) fn from_key(key: &str) -> Option<Self> {
        let [last, after, seen_at] = fields(key)?;
        Some(Self {
            last: last.parse().ok()?,
            after: after.parse().ok()?,
            seen_at: Timestamp::from_millisecond(seen_at.parse().ok()?).ok()?,
        })
    }
}

/// Those of `spans` that lead on from `revision` without a gap, in order. Two leaders may have stored the same
/// revisions, so spans may overlap.
pub(crate) fn chain(mut spans: Vec<Span>, mut revision: i64) -> Vec<Span> {
    spans.sort();
    spans.retain(|span| {
        let continues = (span.after..span.last).contains(&revision);
        if continues {
            revision = span.last;
        }
        continues
    });
    spans
}

fn file_name(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

fn fields<const COUNT: usize>(key: &str) -> Option<[&str; COUNT]> {
    file_name(key).split('_').collect::<Vec<_>>().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(after: i64, last: i64) -> Span {
        let seen_at = Timestamp::from_millisecond(1500).unwrap();
        Span { last, after, seen_at }
    }

    /// If this fails, what an earlier release has stored is no longer found.
    #[test]
    fn the_stored_keys() {
        let log = Log::of("/a_1/db-2_1700000000_0a").unwrap();
        let anchor = Anchor {
            taken_at: Timestamp::from_second(1_700_000_000).unwrap(),
            cluster_id: 255,
            revision: 7,
            users: 3,
        };
        let keys = [log.anchor_key(anchor), log.segment_key(255, span(7, 12))];
        assert_eq!(
            keys,
            [
                "/a_1/db-2_0a.changes/snapshots/1700000000_00000000000000ff_7_3",
                "/a_1/db-2_0a.changes/00000000000000ff/0000000000000000012_7_1500"
            ]
        );
        assert_eq!(Anchor::from_key(&keys[0]), Some(anchor));
        assert_eq!(Span::from_key(&keys[1]), Some(span(7, 12)));
        assert!(log.bound(255, 11) < keys[1] && keys[1] < log.bound(255, 12));
        assert_eq!(Log::of("db_1700000000"), None);
    }

    #[test]
    fn a_chain_takes_overlaps_and_ends_at_a_gap() {
        let spans = vec![
            span(9, 12),
            span(0, 5),
            span(5, 9),
            span(5, 8),
            span(6, 9),
            span(13, 20),
        ];
        assert_eq!(chain(spans.clone(), 6), [span(5, 8), span(5, 9), span(9, 12)]);
        assert_eq!(chain(spans, 12), []);
    }
}
