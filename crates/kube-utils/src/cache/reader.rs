//! Lists and watches that keep a cache current.
//!
//! kube's `watcher` does not tell the version of a list. Without it, an object that we have just
//! created cannot be told from one that was deleted while the watch was down. It also resumes a
//! watch after any outage, and a server whose etcd was restored meanwhile accepts that in silence.

use std::time::Duration;

use futures::TryStreamExt;
use kube::{
    api::{ListParams, WatchParams},
    core::Status,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Watch,
    entry::version,
    feed::{Feed, Mode},
    sink::{Listing, Sink},
};
use crate::{
    ApiError, Backoff, Client, Key,
    client::{Kind, MetadataOnly, decode},
    protobuf,
    rewind::Rewinds,
    scope::Scope,
};

pub(super) const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
/// The server ends a watch after this long. One that outlasts it by `WATCH_GRACE` is dead.
pub(super) const WATCH_SECONDS: u32 = 290;
pub(super) const WATCH_GRACE: Duration = Duration::from_secs(5);
/// A watch that has been open for this long was working, even if it brought nothing.
pub(super) const HEALTHY_AGE: Duration = Duration::from_secs(2);
/// How often to look whether a missing permission has been granted.
const PERMISSION_RECHECK: Duration = Duration::from_mins(1);
/// An API server that has just started refuses everything until it has read its RBAC rules.
const FIRST_RECHECK: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub(super) struct Event<'a> {
    #[serde(rename = "type")]
    pub(super) type_: &'a str,
    pub(super) object: &'a RawValue,
}

type Listed<'a> = (Box<dyn Listing + 'a>, String);

/// Fills a cache from the API server, without knowing the type of its objects.
pub(super) struct Reader<'a> {
    pub(super) client: &'a Client,
    pub(super) kind: Kind,
    pub(super) watch: &'a Watch,
    /// The namespace, where each is listed by itself.
    pub(super) part: Option<&'a str>,
    pub(super) feed: &'a Feed,
    pub(super) scope: &'a Scope,
    pub(super) rewinds: &'a Rewinds,
    pub(super) sink: &'a dyn Sink,
}

impl Reader<'_> {
    pub(super) async fn keep_current(&self) {
        let feed = self.feed;
        let mut wanted = feed.wanted.subscribe();
        // The version to watch from; none while a list is due.
        let mut position: Option<String> = None;
        let mut failures = 0;
        loop {
            let asked = *wanted.borrow_and_update();
            position.take_if(|_| feed.health.borrow().served < asked);
            let attempt = async {
                sleep(RETRY.after(failures).mul_f64(1.0 + fastrand::f64() / 4.0)).await;
                let progress = feed.health.borrow().progress;
                let mut opened = None;
                if let Err(error) = self.follow(&mut position, &mut opened).await {
                    self.complain(&error);
                }
                // Merely starting an attempt must not reset the backoff, or it would never grow.
                feed.health.borrow().progress > progress || opened.is_some_and(|at| at.elapsed() > HEALTHY_AGE)
            };
            let healthy = tokio::select! {
                healthy = attempt => Some(healthy),
                _ = wanted.changed() => None,
            };
            failures = if healthy == Some(false) {
                failures.saturating_add(1)
            } else {
                0
            };
        }
    }

    /// Lists if need be, then follows changes in the best way allowed, for as long as that lasts.
    /// It notes in `opened` when it has begun to follow, or to go without.
    async fn follow(&self, position: &mut Option<String>, opened: &mut Option<Instant>) -> Result<(), ApiError> {
        let was_allowed = self.feed.mode() == Mode::Watching;
        *position = match position.take() {
            Some(last) if self.can_resume(&last).await => Some(last),
            _ => self.relist().await?,
        };
        let started = *opened.insert(Instant::now());
        if position.is_none() {
            sleep(if was_allowed { FIRST_RECHECK } else { PERMISSION_RECHECK }).await;
            return Ok(());
        }
        if let Some(interval) = self.watch.poll.filter(|_| self.watch.only_gets) {
            self.feed
                .health
                .send_modify(|health| (health.mode, health.problem) = (Mode::Polling, None));
            *position = None;
            sleep(interval).await;
            return Ok(());
        }
        let length = Duration::from_secs(WATCH_SECONDS.into());
        let ended = timeout(length + WATCH_GRACE, self.watch_from(position)).await;
        position.take_if(|_| self.watch.lists_after_breaks && started.elapsed() < length);
        let error = match ended {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error,
            Err(_silent) => {
                *position = None;
                return Ok(());
            }
        };
        // A broken connection can be resumed. After a refusal, the position itself is suspect.
        position.take_if(|_| !matches!(error, ApiError::Unreachable(_)));
        match (error.code(), self.watch.poll) {
            (Some(410), _) => Ok(()),
            (Some(403), Some(interval)) => self.poll(interval, &error).await,
            _ => Err(error),
        }
    }

    /// Whether the server is still there, and has come as far as `position`. One that was away may
    /// have been restored, and have passed that version since on another path.
    async fn can_resume(&self, position: &str) -> bool {
        let namespace = self.watch.namespace.as_deref();
        let current = self
            .client
            .current_version(&self.kind, namespace, self.watch.field_selector())
            .await;
        current.is_ok_and(|current| version(Some(&current)) >= version(Some(position)))
    }

    async fn poll(&self, interval: Duration, cause: &ApiError) -> Result<(), ApiError> {
        if self.feed.enter(Mode::Polling) {
            tracing::warn!(kind = %self.kind.name, ?interval, error = cause.to_string(), "cannot watch; polling instead");
        }
        let started = Instant::now();
        loop {
            sleep(interval).await;
            if started.elapsed() > PERMISSION_RECHECK || self.relist().await?.is_none() {
                return Ok(());
            }
        }
    }

    /// Replaces the contents with a consistent read, and returns its version. Returns none if the
    /// cache is optional and has to do without.
    pub(super) async fn relist(&self) -> Result<Option<String>, ApiError> {
        let feed = self.feed;
        let ticket = *feed.wanted.borrow();
        self.sink.begin_list(self.part);
        let listed = match self.watch.single() {
            Some(key) if feed.mode() == Mode::Polling || self.watch.only_gets => self.list_one(&key).await,
            Some(key) => match self.list_all().await {
                Err(error) if error.is_forbidden() => self.list_one(&key).await,
                listed => listed,
            },
            None => self.list_all().await,
        };
        let outcome = match listed {
            Ok((listing, position)) => {
                if listing.contradicts_cache() {
                    self.rewinds.notice(&self.kind.name);
                }
                // Under the store's lock, so that nobody finds the cache available and still empty.
                feed.heard(listing.swap_in(version(Some(&position)), &|| {
                    if feed.mode() == Mode::Off {
                        feed.enter(Mode::Watching);
                    }
                }));
                self.set_readable(true);
                Ok(Some(position))
            }
            Err(error) if self.watch.optional && (error.is_forbidden() || error.is_not_found()) => {
                feed.health.send_modify(|health| health.problem = None);
                self.go_without(&error);
                Ok(None)
            }
            Err(error) if self.watch.dispensable && feed.is_awaited() => {
                self.go_without(&error);
                Err(error)
            }
            // A listed namespace that is gone, with its Role, must not hold up the others.
            Err(error) if self.part.is_some() && error.is_forbidden() && feed.is_awaited() => {
                self.set_readable(false);
                feed.enter(Mode::Off);
                Err(error)
            }
            Err(error) => return Err(error),
        };
        feed.health.send_modify(|health| {
            (health.served, health.lists) = (ticket, health.lists + 1);
            if health.mode == Mode::Filling {
                health.mode = Mode::Watching;
            }
        });
        outcome
    }

    fn set_readable(&self, is_readable: bool) {
        if let Some(namespace) = self.part {
            let cache = format!("{} {}", self.kind.plural, self.watch);
            self.scope.set_readable(namespace, cache, is_readable);
        }
    }

    fn go_without(&self, cause: &ApiError) {
        if self.feed.enter(Mode::Off) {
            tracing::warn!(kind = %self.kind.name, error = cause.to_string(), "cannot list; going without a cache");
        }
        self.sink.abandon(self.part);
    }

    async fn list_all(&self) -> Result<Listed<'_>, ApiError> {
        let watch = self.watch;
        let params = ListParams {
            label_selector: watch.label_selector(),
            field_selector: watch.field_selector(),
            limit: watch.page_size,
            ..ListParams::default()
        };
        let mut listing = self.sink.listing(self.part);
        let mut keep = |json: &[u8]| listing.add(json).map(drop);
        let position = self
            .client
            .list_raw(&self.kind, watch.namespace.as_deref(), params, &mut keep)
            .await?;
        if version(Some(&position)) < self.feed.reached() {
            self.rewinds.notice(&self.kind.name);
        }
        self.feed.reach(version(Some(&position)));
        Ok((listing, position))
    }

    async fn list_one(&self, key: &Key) -> Result<Listed<'_>, ApiError> {
        let json = self.client.get_raw(&self.kind, key).await?;
        let mut listing = self.sink.listing(self.part);
        let position = json.map(|json| listing.add(&json)).transpose()?;
        Ok((listing, position.flatten().unwrap_or_default()))
    }

    /// Applies events until the server ends the watch, moving `position` along.
    async fn watch_from(&self, position: &mut Option<String>) -> Result<(), ApiError> {
        let collection = self.kind.collection(self.watch.namespace.as_deref());
        let params = WatchParams {
            label_selector: self.watch.label_selector(),
            field_selector: self.watch.field_selector(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let from = position.as_deref().unwrap_or_default();
        let request = if self.kind.is_metadata_only {
            collection.watch_metadata(&params, from)
        } else {
            collection.watch(&params, from)
        };
        let request = protobuf::asking(request.map_err(ApiError::malformed)?, self.kind.message);
        let mut events = self.client.events(request).await?;
        self.feed
            .health
            .send_modify(|health| (health.mode, health.problem) = (Mode::Watching, None));
        while let Some(json) = events.try_next().await? {
            let event: Event<'_> = decode(&json)?;
            let json = event.object.get().as_bytes();
            let changes;
            (*position, changes) = match event.type_ {
                "ERROR" => return Err(decode::<Status>(json)?.into()),
                "BOOKMARK" => (decode::<MetadataOnly>(json)?.metadata.resource_version, 0),
                verb => self.sink.watched(json, verb == "DELETED")?,
            };
            self.feed.heard(changes);
            position
                .iter()
                .for_each(|position| self.feed.reach(version(Some(position))));
        }
        Ok(())
    }

    /// Counts every failure, but logs a problem only when it is new.
    fn complain(&self, error: &ApiError) {
        self.client
            .metrics
            .watch_errors
            .with_label_values(&[&self.kind.name])
            .inc();
        let problem = diagnose(&self.kind, error);
        if self.feed.problem().as_ref() != Some(&problem) {
            tracing::error!("{problem}");
        }
        self.feed
            .health
            .send_modify(|health| (health.errors, health.problem) = (health.errors + 1, Some(problem)));
    }
}

/// One line with the cause and the remedy.
pub(super) fn diagnose(Kind { plural, group, .. }: &Kind, error: &ApiError) -> String {
    if error.is_not_found() {
        format!(
            "the CRD {plural}.{group} is not installed; install the Helm chart, or apply the output of the `crds` command"
        )
    } else {
        format!("cannot read {plural}: {}", error.with_remedy())
    }
}
