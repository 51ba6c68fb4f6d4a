//! Deletes the snapshots that are no longer kept, and the changes that no kept one needs.

use std::{collections::BTreeSet, pin::pin};

use futures::TryStreamExt;

use super::{Store, TransferError};
use crate::backup::{Anchor, Log, Pruning, Sorted, Span, time_of};

impl Store {
    pub(crate) async fn prune(&self, pruning: &Pruning) -> Result<(), TransferError> {
        let sorted = self.folder.sort(self.keys().await?, pruning);
        self.delete(&sorted.surplus).await?;
        for log in &sorted.logs {
            self.prune_log(log, &sorted).await?;
        }
        Ok(())
    }

    async fn prune_log(&self, log: &Log, sorted: &Sorted) -> Result<(), TransferError> {
        let folders: Vec<Vec<String>> = self
            .pages(log.root(), None)
            .map_ok(|page| page.folders)
            .try_collect()
            .await?;
        if folders.iter().all(Vec::is_empty) {
            return Ok(());
        }
        let times = |keys: &[String]| -> BTreeSet<_> {
            let own = keys.iter().filter(|key| Log::of(key).as_ref() == Some(log));
            own.filter_map(|key| time_of(key)).collect()
        };
        let [kept, protected] = [&sorted.kept, &sorted.protected].map(|keys| times(keys));
        let anchors = self.anchors(log).await?;
        for cluster_id in folders.iter().flatten().filter_map(|folder| Log::cluster_in(folder)) {
            let starts = anchors
                .iter()
                .filter(|anchor| anchor.cluster_id == cluster_id && kept.contains(&anchor.taken_at));
            let oldest = starts.map(|anchor| anchor.revision).min();
            self.delete_segments(&log.segments(cluster_id), oldest.unwrap_or(i64::MAX))
                .await?;
        }
        let is_spent = |anchor: &&Anchor| !kept.contains(&anchor.taken_at) && !protected.contains(&anchor.taken_at);
        let spent: Vec<String> = anchors.iter().filter(is_spent).map(|it| log.anchor_key(*it)).collect();
        self.delete(&spent).await
    }

    /// Deletes those that end by `revision`. They are listed first, so the many that stay are never listed.
    async fn delete_segments(&self, folder: &str, revision: i64) -> Result<(), TransferError> {
        let mut pages = pin!(self.pages(folder, None));
        while let Some(page) = pages.try_next().await? {
            let segments = page
                .keys
                .into_iter()
                .filter_map(|key| Some((Span::from_key(&key)?, key)));
            let (old, needed): (Vec<_>, Vec<_>) = segments.partition(|(span, _)| span.last <= revision);
            self.delete(&old.into_iter().map(|(_, key)| key).collect::<Vec<_>>())
                .await?;
            if !needed.is_empty() {
                break;
            }
        }
        Ok(())
    }
}
