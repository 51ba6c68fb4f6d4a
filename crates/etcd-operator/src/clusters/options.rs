use std::sync::Arc;

use kube_utils::Clock;

use crate::{
    Environment,
    etcd::Dialer,
    network::{Direct, Network},
};

/// How a [`Controller`](crate::Controller) behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The cluster domain and the images.
    pub environment: Environment,
    /// How many clusters get a pass at once. A member that does not answer holds one for seconds.
    pub workers: usize,
    /// Where the time comes from.
    pub clock: Clock,
    /// The way to members and to S3 servers.
    pub network: Arc<dyn Network>,
    /// What stands in for gRPC over that network.
    pub dialer: Option<Arc<dyn Dialer>>,
    /// What stands in for `https://storage.googleapis.com`: a URL without a path.
    pub gcs_url: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            environment: Environment::default(),
            workers: 16,
            clock: Clock::default(),
            network: Arc::new(Direct),
            dialer: None,
            gcs_url: None,
        }
    }
}
