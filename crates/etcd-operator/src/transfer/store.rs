use std::{pin::pin, sync::Arc};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, future::try_join_all, stream};
use object_store::{
    ObjectStore, ObjectStoreExt,
    buffered::BufWriter,
    list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore},
    path::Path,
};

use super::{Pieces, TransferError, revision::Outline, verified};
use crate::{backup::Folder, network::Route};

/// The least that S3 and GCS take. An upload has at most 10,000 parts, so this allows 48 GiB.
const PART_BYTES: usize = 5 << 20;
const PARTS_IN_FLIGHT: usize = 2;
const DELETIONS_IN_FLIGHT: usize = 8;
/// Of the keys of one name. That is some 300,000, or eight years of backups at the default interval.
const LISTING_BYTES: usize = 16 << 20;

/// What all kinds of store can do.
pub(super) trait Bucket: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Bucket for T {}

/// A part of a listing.
pub(super) struct Page {
    pub(super) keys: Vec<String>,
    /// Without their final slashes.
    pub(super) folders: Vec<String>,
}

/// One cluster's bucket.
#[derive(Clone)]
pub(crate) struct Store {
    pub(super) objects: Arc<dyn Bucket>,
    /// The objects whose keys start with a slash, where the store keeps that apart.
    pub(super) rooted: Option<Arc<dyn Bucket>>,
    pub(crate) folder: Folder,
    pub(super) route: Option<Arc<Route>>,
}

impl Store {
    /// Stores a snapshot, and returns the revision of its last write. Nothing appears under `key`
    /// unless it is whole.
    pub(crate) async fn put(&self, key: &str, pieces: Pieces) -> Result<Option<i64>, TransferError> {
        let (objects, path) = self.locate(key)?;
        let mut writer = BufWriter::with_capacity(Arc::clone(objects) as Arc<dyn ObjectStore>, path, PART_BYTES)
            .with_max_concurrency(PARTS_IN_FLIGHT);
        let mut pieces = verified(pieces);
        let mut outline = Outline::default();
        let copied: Result<(), TransferError> = async {
            while let Some(piece) = pieces.try_next().await? {
                outline.feed(&piece);
                writer.put(piece).await?;
            }
            Ok(())
        }
        .await;
        if let Err(error) = copied {
            // The first error is the one to tell.
            let _ = writer.abort().await;
            return Err(error);
        }
        tokio::io::AsyncWriteExt::shutdown(&mut writer).await.map_err(|error| {
            match error.downcast::<object_store::Error>() {
                Ok(error) => error.into(),
                Err(error) => TransferError::Store(error.to_string()),
            }
        })?;
        Ok(outline.last_revision())
    }

    /// A stored snapshot, which ends in an error unless it is whole.
    pub(crate) async fn get(&self, key: &str) -> Result<Pieces, TransferError> {
        self.pieces(key).await.map(verified)
    }

    async fn pieces(&self, key: &str) -> Result<Pieces, TransferError> {
        let (objects, path) = self.locate(key).map_err(|_| TransferError::Missing)?;
        let object = objects.get(&path).await.map_err(|error| match error {
            object_store::Error::NotFound { .. } => TransferError::Missing,
            error => error.into(),
        })?;
        let route = self.route.clone();
        let pieces = object.into_stream().map(move |piece| {
            let _open = &route;
            Ok(piece?)
        });
        Ok(pieces.boxed())
    }

    pub(crate) async fn has(&self, key: &str) -> Result<bool, TransferError> {
        let (objects, path) = self.locate(key)?;
        match objects.head(&path).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// The keys of the cluster's name in its folder, whoever wrote them.
    pub(crate) async fn keys(&self) -> Result<Vec<String>, TransferError> {
        self.list(&self.folder.stem(), None).await
    }

    pub(super) async fn put_whole(&self, key: &str, bytes: Bytes) -> Result<(), TransferError> {
        let (objects, path) = self.locate(key)?;
        Ok(objects.put(&path, bytes.into()).await.map(drop)?)
    }

    /// An object of at most `limit` bytes.
    pub(super) async fn get_whole(&self, key: &str, limit: usize) -> Result<Bytes, TransferError> {
        let mut pieces = self.pieces(key).await?;
        let mut whole = Vec::new();
        while let Some(piece) = pieces.try_next().await? {
            if whole.len() + piece.len() > limit {
                return Err(TransferError::Corrupt);
            }
            whole.extend_from_slice(&piece);
        }
        Ok(whole.into())
    }

    /// The keys that start with `prefix`, have no later slash, and sort after `bound`.
    pub(super) async fn list(&self, prefix: &str, bound: Option<&str>) -> Result<Vec<String>, TransferError> {
        let mut pages = pin!(self.pages(prefix, bound));
        let mut keys = Vec::new();
        let mut bytes = 0;
        while let Some(page) = pages.try_next().await? {
            bytes += page.keys.iter().map(String::len).sum::<usize>();
            keys.extend(page.keys);
            if bytes > LISTING_BYTES {
                let cause = format!("the keys that start with {prefix} take more than 16 MiB; delete old ones");
                return Err(TransferError::Store(cause));
            }
        }
        Ok(keys)
    }

    /// The same one page at a time, in order, and with the folders there.
    pub(super) fn pages<'a>(
        &'a self,
        prefix: &'a str,
        bound: Option<&str>,
    ) -> impl Stream<Item = Result<Page, TransferError>> + 'a {
        let root = if prefix.starts_with('/') { "/" } else { "" };
        let first = PaginatedListOptions {
            delimiter: Some("/".into()),
            offset: bound.map(|bound| bound.trim_start_matches('/').to_owned()),
            ..PaginatedListOptions::default()
        };
        stream::try_unfold(Some(first), move |options| async move {
            let Some(options) = options else { return Ok(None) };
            let (objects, _) = self.locate(prefix)?;
            let listed = objects.list_paginated(Some(prefix.trim_start_matches('/')), options.clone());
            let PaginatedListResult { result, page_token } = listed.await?;
            let whole = |path: &Path| format!("{root}{path}");
            let page = Page {
                keys: result.objects.iter().map(|object| whole(&object.location)).collect(),
                folders: result.common_prefixes.iter().map(whole).collect(),
            };
            let next = page_token
                .is_some()
                .then_some(PaginatedListOptions { page_token, ..options });
            Ok(Some((page, next)))
        })
    }

    pub(super) async fn delete(&self, keys: &[String]) -> Result<(), TransferError> {
        let delete = |key| async move {
            let (objects, path) = self.locate(key)?;
            match objects.delete(&path).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
                Err(error) => Err(TransferError::from(error)),
            }
        };
        for some in keys.chunks(DELETIONS_IN_FLIGHT) {
            try_join_all(some.iter().map(String::as_str).map(delete)).await?;
        }
        Ok(())
    }

    fn locate(&self, key: &str) -> Result<(&Arc<dyn Bucket>, Path), TransferError> {
        let path =
            Path::parse(key).map_err(|_| TransferError::Settings("the path holds a control character".to_owned()))?;
        Ok((
            self.rooted
                .as_ref()
                .filter(|_| key.starts_with('/'))
                .unwrap_or(&self.objects),
            path,
        ))
    }
}
