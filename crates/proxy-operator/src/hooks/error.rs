use kube_utils::{ApiError, Key};

use crate::github::GitHubError;

/// Why a repository is not as it should be.
#[derive(Debug, thiserror::Error)]
pub(super) enum HookError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    GitHub(#[from] GitHubError),
    #[error("no credentials are known for it")]
    NoCredentials,
    #[error("there is no Secret {0}")]
    NoSecret(Key),
    #[error("{0}")]
    NotPermitted(String),
    #[error("Secret {0} is unusable: {1}")]
    Malformed(Key, String),
}

#[derive(Debug, thiserror::Error)]
#[error("{repository}: {error}")]
pub(super) struct RepositoryError {
    pub(super) repository: String,
    pub(super) error: HookError,
}

impl HookError {
    /// The lost race for a write, if that is all it is.
    pub(super) fn conflict(&self) -> Option<&ApiError> {
        match self {
            Self::Api(error) if error.is_conflict() => Some(error),
            _ => None,
        }
    }

    /// Whether trying again would end the same way.
    pub(super) fn is_refusal(&self) -> bool {
        !matches!(self, Self::Api(_)) && !self.is_outage()
    }

    pub(super) fn is_outage(&self) -> bool {
        matches!(self, Self::GitHub(error) if error.is_outage())
    }
}
