//! Which objects of a kind change, from a watch of their metadata. Nothing is listed, and nothing is kept.

use std::time::Duration;

use futures::{AsyncBufReadExt, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ListParams, WatchParams};
use kube_utils::{Backoff, Key, shell::Fatal};
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
/// Load balancers drop a connection that is idle for 30 s, some without a word, and this one has no ping.
const WATCH_SECONDS: u32 = 25;
const WATCH_GRACE: Duration = Duration::from_secs(5);
/// A watch that has been open for this long was working.
const HEALTHY_AGE: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 250;

/// The objects of one kind, in one namespace or in all.
#[derive(Clone)]
pub(super) struct Collection {
    pub(super) client: kube::Client,
    pub(super) requests: kube::core::Request,
    /// Empty for all.
    pub(super) namespace: String,
}

/// What is read of the metadata of an object or a list.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Head {
    namespace: String,
    name: String,
    pub(super) resource_version: String,
    pub(crate) owner_references: Vec<OwnerReference>,
    #[serde(rename = "continue")]
    next_page: String,
}

pub(super) enum News<'a> {
    /// Every change from now on will be told.
    Following,
    Changed(&'a Head),
    /// Changes are being missed, for this reason if there was an error.
    Lost(Option<String>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    metadata: Head,
    items: Option<Vec<Reply>>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    type_: String,
    object: Reply,
}

impl Head {
    pub(crate) fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

impl Collection {
    /// Runs for ever.
    pub(super) async fn follow(&self, tell: &(dyn Fn(News<'_>) + Sync)) {
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let error = self.follow_once(tell).await.err();
            tell(News::Lost(error.map(|error| error.to_string())));
            failures = if started.elapsed() > HEALTHY_AGE {
                1
            } else {
                failures + 1
            };
            sleep(RETRY.after(failures)).await;
        }
    }

    /// The keys of the objects that are `wanted`.
    pub(super) async fn search(&self, wanted: fn(&Head) -> bool) -> Result<Vec<Key>, Fatal> {
        let mut params = ListParams::default().limit(PAGE_SIZE);
        let mut keys = Vec::new();
        loop {
            let page = self.page(&params).await?;
            let heads = page.items.iter().flatten().map(|item| &item.metadata);
            keys.extend(heads.filter(|head| wanted(head)).map(Head::key));
            if page.metadata.next_page.is_empty() {
                return Ok(keys);
            }
            params.continue_token = Some(page.metadata.next_page);
        }
    }

    /// Only a watch that has run its time is resumed. A server that was away may have been restored.
    async fn follow_once(&self, tell: &(dyn Fn(News<'_>) + Sync)) -> Result<(), Fatal> {
        let length = Duration::from_secs(WATCH_SECONDS.into());
        let mut position = self
            .page(&ListParams::default().limit(1))
            .await?
            .metadata
            .resource_version;
        tell(News::Following);
        loop {
            let started = Instant::now();
            timeout(length + WATCH_GRACE, self.watch_from(&mut position, tell)).await??;
            if started.elapsed() < length {
                return Ok(());
            }
        }
    }

    async fn watch_from(&self, position: &mut String, tell: &(dyn Fn(News<'_>) + Sync)) -> Result<(), Fatal> {
        let params = WatchParams::default().timeout(WATCH_SECONDS);
        let request = self.requests.watch_metadata(&params, position)?;
        let mut lines = Box::pin(self.client.request_stream(request).await?).lines();
        while let Some(line) = lines.try_next().await? {
            let Event { type_, object } = serde_json::from_str(&line)?;
            match type_.as_str() {
                "ERROR" => return Err("the API server has given up the watch".into()),
                "BOOKMARK" => {}
                _ => tell(News::Changed(&object.metadata)),
            }
            *position = object.metadata.resource_version;
        }
        Ok(())
    }

    /// Decoded here, since kube would log a reply that it cannot read, and an annotation may hold a Secret's data.
    async fn page(&self, params: &ListParams) -> Result<Reply, Fatal> {
        let request = self.requests.list_metadata(params)?;
        let text = timeout(DEADLINE, self.client.request_text(request)).await??;
        Ok(serde_json::from_str(&text)?)
    }
}
