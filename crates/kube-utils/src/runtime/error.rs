use std::io;

use crate::{Failure, ListenAddr};

/// Why a [`Runtime`](crate::Runtime) could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuntimeError {
    /// A metric of the same name is in the registry already.
    #[error("cannot register metrics: {0}")]
    Metrics(#[from] prometheus::Error),
    /// A listener could not be opened.
    #[error("cannot listen on {0}: {1}")]
    Listen(ListenAddr, #[source] io::Error),
    /// A cache could not be filled. The text names the cause and the remedy.
    #[error("{0}")]
    List(String),
    /// The [`Election`](crate::Election) could let two replicas write at once.
    #[error("leader election needs an identity, and 0 < retry period < renew deadline < lease duration")]
    UnsafeElection,
    /// This replica led, and can no longer be sure that it does.
    #[error("lost the leader lease")]
    LeaseLost,
    /// Signals cannot be caught.
    #[error("cannot catch signals: {0}")]
    Signals(#[source] io::Error),
    /// A watch, a listener or a spawned task panicked.
    #[error("a background task ended unexpectedly")]
    TaskEnded,
    /// [`Runtime::plan`](crate::Runtime::plan) was called on a runtime whose writers really write.
    #[error("only a runtime made by `Runtime::dry_run` can plan")]
    NotDryRun,
}

impl From<RuntimeError> for Failure {
    fn from(error: RuntimeError) -> Self {
        Self::transient(error.to_string())
    }
}
