use kube_utils::ApiError;

use super::{reference::ParseImageError, tag::TagError};

/// Why there is no image for kube-proxy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// The configured image is not a reference.
    #[error(transparent)]
    Malformed(#[from] ParseImageError),
    /// The provider's DaemonSet cannot be read.
    #[error("cannot read DaemonSet kube-system/kube-proxy: {0}")]
    Provider(#[source] ApiError),
    /// The API server does not tell its version.
    #[error("cannot read the API server's version: {0}")]
    Version(#[source] ApiError),
    /// The registry did not give a whole list of tags.
    #[error("cannot list the tags of {repository}: {cause}")]
    #[non_exhaustive]
    Search {
        /// The repository, as it was spelled.
        repository: String,
        /// What went wrong.
        cause: String,
    },
    /// No tag fits the API server's version.
    #[error(transparent)]
    Tag(#[from] TagError),
    /// The caller gave up.
    #[error("cancelled")]
    Cancelled,
}
