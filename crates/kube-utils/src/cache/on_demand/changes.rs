//! Which objects of a kind change, from a watch of their metadata. Nothing is listed, and nothing is kept.

use std::{sync::Arc, time::Duration};

use futures::TryStreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    api::{ListParams, WatchParams},
    core::Status,
};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use crate::{
    ApiError, Client, Key,
    cache::reader::{Event, HEALTHY_AGE, RETRY, WATCH_GRACE, WATCH_SECONDS},
    client::{Kind, decode, within},
};

/// The objects of one kind, in one namespace or in all.
#[derive(Clone)]
pub(super) struct Collection {
    pub(super) client: Client,
    pub(super) kind: Arc<Kind>,
    /// Empty for all.
    pub(super) namespace: String,
}

/// What an [`OnDemand`](super::OnDemand) hears of each object that changes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    namespace: String,
    name: String,
    pub(super) resource_version: String,
    /// The object's owners.
    pub owner_references: Vec<OwnerReference>,
}

pub(super) enum News<'a> {
    /// Every change from now on will be told.
    Following,
    Changed(&'a Head),
    /// Changes are being missed, for this reason if there was an error.
    Lost(Option<String>),
}

#[derive(Deserialize)]
struct Headed {
    metadata: Head,
}

type Tell<'a> = &'a (dyn Fn(News<'_>) + Sync);

impl Head {
    /// The object's key.
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

impl Collection {
    /// Runs for ever.
    pub(super) async fn follow(&self, tell: Tell<'_>) {
        let errors = self.client.metrics.watch_errors.with_label_values(&[&self.kind.name]);
        let mut failures: u32 = 0;
        loop {
            let started = Instant::now();
            let error = self
                .follow_once(tell)
                .await
                .err()
                .filter(|error| error.code() != Some(410));
            errors.inc_by(error.is_some().into());
            tell(News::Lost(error.map(|error| error.with_remedy())));
            failures = if started.elapsed() > HEALTHY_AGE {
                1
            } else {
                failures.saturating_add(1)
            };
            sleep(RETRY.after(failures)).await;
        }
    }

    /// The keys of the objects that are `wanted`.
    pub(super) async fn search(&self, wanted: impl Fn(&Head) -> bool + Sync) -> Result<Vec<Key>, ApiError> {
        let mut keys = Vec::new();
        let mut take = |json: &[u8]| {
            let Headed { metadata } = decode(json)?;
            keys.extend(wanted(&metadata).then(|| metadata.key()));
            Ok(())
        };
        self.client
            .list_raw(&self.kind, self.namespace(), ListParams::default(), &mut take)
            .await?;
        Ok(keys)
    }

    fn namespace(&self) -> Option<&str> {
        Some(&*self.namespace).filter(|it| !it.is_empty())
    }

    /// Only a watch that has run its time is resumed. A server that was away may have been restored.
    async fn follow_once(&self, tell: Tell<'_>) -> Result<(), ApiError> {
        let length = Duration::from_secs(WATCH_SECONDS.into());
        let mut position = self.client.current_version(&self.kind, self.namespace(), None).await?;
        tell(News::Following);
        loop {
            let started = Instant::now();
            within(length + WATCH_GRACE, self.watch_from(&mut position, tell)).await?;
            if started.elapsed() < length {
                return Ok(());
            }
        }
    }

    async fn watch_from(&self, position: &mut String, tell: Tell<'_>) -> Result<(), ApiError> {
        let params = WatchParams::default().timeout(WATCH_SECONDS);
        let request = self.kind.collection(self.namespace()).watch_metadata(&params, position);
        let mut events = self.client.events(request.map_err(ApiError::malformed)?).await?;
        while let Some(json) = events.try_next().await? {
            let event: Event<'_> = decode(&json)?;
            let json = event.object.get().as_bytes();
            if event.type_ == "ERROR" {
                return Err(decode::<Status>(json)?.into());
            }
            let Headed { metadata } = decode(json)?;
            if event.type_ != "BOOKMARK" {
                tell(News::Changed(&metadata));
            }
            *position = metadata.resource_version;
        }
        Ok(())
    }
}
