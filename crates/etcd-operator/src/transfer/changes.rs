//! Stores and reads the changes between snapshots.

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt, future,
    stream::{self, BoxStream},
};

use super::{
    Store, TransferError,
    segment::{self, Excerpt},
};
use crate::{
    backup::{self, Anchor, Log, Span},
    spec::Goal,
};

/// Segments are small and many, so waiting for each in turn would take most of a restore.
const SEGMENTS_IN_FLIGHT: usize = 4;

pub(crate) type Excerpts = BoxStream<'static, Result<Excerpt, TransferError>>;

impl Store {
    pub(crate) async fn put_anchor(&self, anchor: Anchor) -> Result<(), TransferError> {
        self.put_whole(&self.folder.log().anchor_key(anchor), Bytes::new())
            .await
    }

    pub(crate) async fn put_segment(&self, cluster_id: u64, span: Span, segment: Bytes) -> Result<(), TransferError> {
        self.put_whole(&self.folder.log().segment_key(cluster_id, span), segment)
            .await
    }

    pub(crate) async fn anchors(&self, log: &Log) -> Result<Vec<Anchor>, TransferError> {
        let keys = self.list(&log.anchors(), None).await?;
        Ok(keys.iter().filter_map(|key| Anchor::from_key(key)).collect())
    }

    /// The segments that lead on from `revision`.
    pub(crate) async fn chain(&self, log: &Log, cluster_id: u64, revision: i64) -> Result<Vec<Span>, TransferError> {
        Ok(backup::chain(self.beyond(log, cluster_id, revision).await?, revision))
    }

    /// All that end after `revision`, whether or not they lead on from it.
    pub(crate) async fn beyond(&self, log: &Log, cluster_id: u64, revision: i64) -> Result<Vec<Span>, TransferError> {
        let bound = log.bound(cluster_id, revision);
        let keys = self.list(&log.segments(cluster_id), Some(&bound)).await?;
        Ok(keys.iter().filter_map(|key| Span::from_key(key)).collect())
    }

    /// The changes from the revision `after` to `last`, which end in an error unless they are all there.
    pub(crate) async fn changes_up_to(
        &self,
        log: &Log,
        cluster_id: u64,
        after: i64,
        last: i64,
    ) -> Result<Excerpts, TransferError> {
        let excerpts = self.changes(log, cluster_id, after, Goal::Revision(last)).await?;
        let step = move |(mut excerpts, reached): (Excerpts, i64)| async move {
            let Some(excerpt) = excerpts.try_next().await? else {
                return (reached == last).then_some(None).ok_or(TransferError::Missing);
            };
            let reached = excerpt.span.map_or(reached, |span| span.last);
            Ok(Some((excerpt, (excerpts, reached))))
        };
        Ok(stream::try_unfold((excerpts, after), step).boxed())
    }

    /// The changes from the revision `after` to `goal`, as far as the store has them without a gap.
    pub(crate) async fn changes(
        &self,
        log: &Log,
        cluster_id: u64,
        after: i64,
        goal: Goal,
    ) -> Result<Excerpts, TransferError> {
        let mut position = after;
        let mut needed = Vec::new();
        for span in self.chain(log, cluster_id, after).await? {
            needed.push((log.segment_key(cluster_id, span), span, position));
            position = span.last;
            if !goal.includes(span.last.saturating_add(1), span.seen_at) {
                break;
            }
        }
        let store = self.clone();
        let excerpts = stream::iter(needed).map(move |(key, span, after)| {
            let store = store.clone();
            async move {
                let excerpt = segment::excerpt(&store.get_whole(&key, segment::LARGEST).await?, span, after, goal)?;
                Ok((after, excerpt))
            }
        });
        // A clock that was set back can end one excerpt early, and leave the next within the goal.
        let mut reached = after;
        let unbroken = excerpts
            .buffered(SEGMENTS_IN_FLIGHT)
            .try_take_while(move |(after, excerpt)| {
                let continues = *after == reached;
                reached = excerpt.span.map_or(reached, |span| span.last);
                future::ok(continues)
            });
        Ok(unbroken.map_ok(|(_, excerpt)| excerpt).boxed())
    }
}
