use std::error::Error;

use super::logs::LogControl;
use crate::{Election, ListenAddr};

/// An error that ends the process. Its text is the last line of the log.
pub type Fatal = Box<dyn Error + Send + Sync>;

/// What differs between controllers in the common part of the process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The controller's own namespace: `POD_NAMESPACE`, else the service account's or the
    /// kubeconfig's.
    pub namespace: String,
    /// Whether that is a Pod's namespace. A kubeconfig's says nothing of where the controller is installed.
    pub is_in_pod: bool,
    /// Whether to hold an election. On by default.
    pub leader_elect: bool,
    /// The election. An empty namespace stands for the controller's own.
    pub election: Election,
    /// The namespaces to serve. Empty, the default, stands for all.
    pub watch_namespaces: Vec<String>,
    /// Whether to keep out of the way of other installations, by [claims](crate::scope). On by default.
    pub claims: bool,
    /// Where the admin server listens. Nowhere by default.
    pub admin_addr: Option<ListenAddr>,
    /// For changing the log level later.
    pub log: LogControl,
}
