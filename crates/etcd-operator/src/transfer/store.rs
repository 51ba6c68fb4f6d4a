use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use object_store::{
    ObjectStore, ObjectStoreExt,
    buffered::BufWriter,
    list::{PaginatedListOptions, PaginatedListStore},
    path::Path,
};

use super::{Pieces, TransferError, revision::Outline, verified};
use crate::{
    backup::{self, Folder, Pruning},
    network::Route,
};

/// The least that S3 and GCS take. An upload has at most 10,000 parts, so this allows 48 GiB.
const PART_BYTES: usize = 5 << 20;
const PARTS_IN_FLIGHT: usize = 2;
/// Of the keys of one name. That is some 300,000, or eight years of backups at the default interval.
const LISTING_BYTES: usize = 16 << 20;

/// What both kinds of store can do.
pub(super) trait Bucket: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Bucket for T {}

/// One cluster's bucket.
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
        Ok(verified(pieces.boxed()))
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
        let stem = self.folder.stem();
        let (objects, prefix) = self.locate(&stem)?;
        let root = if stem.starts_with('/') { "/" } else { "" };
        let mut options = PaginatedListOptions {
            delimiter: Some("/".into()),
            ..PaginatedListOptions::default()
        };
        let mut keys = Vec::new();
        let mut bytes = 0;
        loop {
            let page = objects.list_paginated(Some(prefix.as_ref()), options.clone()).await?;
            for object in page.result.objects {
                bytes += object.location.as_ref().len();
                keys.push(format!("{root}{}", object.location));
            }
            if bytes > LISTING_BYTES {
                let cause = format!("the keys that start with {stem} take more than 16 MiB; delete old ones");
                return Err(TransferError::Store(cause));
            }
            options.page_token = page.page_token;
            if options.page_token.is_none() {
                return Ok(keys);
            }
        }
    }

    /// Deletes the cluster's surplus backups.
    pub(crate) async fn prune(&self, pruning: &Pruning) -> Result<(), TransferError> {
        for key in backup::surplus(&self.folder, self.keys().await?, pruning) {
            let (objects, path) = self.locate(&key)?;
            match objects.delete(&path).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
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
