use std::error::Error;

use kube_utils::text::root_cause;

/// Why a call to etcd did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EtcdError {
    /// The certificates cannot be used.
    #[error("unusable etcd credentials: {0}")]
    Credentials(String),
    /// No answer came. A change may have been made, or may be made yet.
    #[error("no answer from etcd: {0}")]
    Unreachable(String),
    /// etcd will not make the change until its members have been connected for a while, or its
    /// learner has caught up.
    #[error("{0}")]
    NotYet(String),
    /// etcd answered with another error.
    #[error("{0}")]
    Refused(String),
}

impl EtcdError {
    pub(super) fn unreachable(error: &(dyn Error + 'static)) -> Self {
        Self::Unreachable(root_cause(error))
    }
}
