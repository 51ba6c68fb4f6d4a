//! Writes statuses under definitions and roles that may be another project's.

use std::{collections::BTreeSet, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::OnceCell, time::Instant};

use crate::{ApiError, Cache, Client, Key, Write, Writer, status::Reported};

/// How long to go without an optional status, once it has been refused.
const REFUSAL_PAUSE: Duration = Duration::from_mins(5);

pub(super) struct StatusWriter {
    pub(super) writer: Writer,
    /// The fields that the installed definition has been seen to drop. They are no reason for a write.
    dropped: Mutex<BTreeSet<String>>,
    refused_at: Mutex<Option<Instant>>,
    client: Client,
    /// The fields that the definition keeps. A plan sends nothing, so it has to ask.
    known: OnceCell<Option<BTreeSet<String>>>,
}

impl StatusWriter {
    pub(super) fn new(client: Client, writer: Writer) -> Self {
        Self {
            writer,
            dropped: Mutex::default(),
            refused_at: Mutex::default(),
            client,
            known: OnceCell::new(),
        }
    }

    /// Returns the object as it then is, unless nothing was written.
    pub(super) async fn write<K: Reported>(&self, object: &K, status: &K::Status) -> Result<Option<K>, ApiError> {
        if object.stored_status() == Some(status) {
            return Ok(None);
        }
        let old = json!(object.stored_status());
        let new = json!(status);
        if self.writer.is_dry_run() {
            self.foresee_dropped::<K>(&new).await;
        }
        if self.differs_only_in_dropped(&old, &new) {
            return Ok(None);
        }
        let stored = self.writer.send(Write::status(object, &new)).await?;
        let kept = json!(stored.stored_status());
        let mut dropped = self.dropped.lock();
        for (name, _) in new
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !is_absent(value))
        {
            if is_absent(&kept[name]) {
                dropped.insert(name.clone());
            } else {
                dropped.remove(name);
            }
        }
        Ok(Some(stored))
    }

    /// The same for a status that the role may not allow, or that the definition may not have.
    pub(super) async fn write_if_possible<K: Reported>(
        &self,
        cache: &Cache<K>,
        object: &K,
        status: &K::Status,
    ) -> Result<Option<K>, ApiError> {
        if self.refused_at.lock().is_some_and(|at| at.elapsed() < REFUSAL_PAUSE) {
            return Ok(None);
        }
        let error = match self.write(object, status).await {
            Err(error) if error.is_unauthorized() => error,
            // A missing subresource is reported as a missing object is.
            Err(error) if error.is_not_found() && cache.fetch(&Key::of(object)).await?.is_some() => error,
            outcome => return outcome,
        };
        if self.refused_at.lock().replace(Instant::now()).is_none() {
            tracing::warn!(kind = %K::kind(&()), error = error.to_string(), "cannot write statuses; going without");
        }
        Ok(None)
    }

    /// If the schema cannot be read, a plan shows the write, as it may well be due.
    async fn foresee_dropped<K: Reported>(&self, status: &Value) {
        let read = || async { self.client.status_fields::<K>().await.ok().flatten() };
        if let Some((known, fields)) = self.known.get_or_init(read).await.as_ref().zip(status.as_object()) {
            let unknown = fields.keys().filter(|name| !known.contains(*name));
            self.dropped.lock().extend(unknown.cloned());
        }
    }

    fn differs_only_in_dropped(&self, old: &Value, new: &Value) -> bool {
        let dropped = self.dropped.lock();
        let mut names = [old, new]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|fields| fields.keys());
        !dropped.is_empty()
            && names.all(|name| old[name] == new[name] || (dropped.contains(name) && is_absent(&old[name])))
    }
}

fn is_absent(field: &Value) -> bool {
    field.is_null() || field.as_array().is_some_and(Vec::is_empty)
}
