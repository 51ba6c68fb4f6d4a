//! Writes statuses under definitions and roles that may be another project's.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{ApiError, Cache, Key, Write, Writer, status::Reported};

/// How long to go without an optional status, once it has been refused.
const REFUSAL_PAUSE: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub(super) struct StatusWriter {
    pub(super) writer: Writer,
    refused_at: Arc<Mutex<Option<Instant>>>,
}

impl StatusWriter {
    pub(super) fn new(writer: Writer) -> Self {
        Self {
            writer,
            refused_at: Arc::default(),
        }
    }

    /// Returns the object as it then is, unless it has that status already.
    pub(super) async fn write<K: Reported>(&self, object: &K, status: &K::Status) -> Result<Option<K>, ApiError> {
        if object.stored_status() == Some(status) {
            return Ok(None);
        }
        self.writer.send(Write::status(object, status)).await.map(Some)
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
}
