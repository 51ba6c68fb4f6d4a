//! How the reconcilers behave.

use std::{sync::Arc, time::Instant};

use ipnet::IpNet;
use kube_utils::Clock;

pub(crate) const NAME: &str = "site-cidr";
pub(crate) const DEFAULT_NAMESPACE: &str = "unbounded-system";

/// Tells until when the caller's own Lease is trusted, if it is. It is called often, and must be quick.
pub type LeaseFence = Arc<dyn Fn() -> Option<Instant> + Send + Sync>;

/// How the reconcilers behave.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Where the node agents and the kube-proxy DaemonSets are. `unbounded-system` by default.
    pub namespace: String,
    /// All Service ranges. They are spared beside the cluster's `ServiceCIDR`s, and are needed only if
    /// those cannot be read.
    pub service_cidrs: Vec<IpNet>,
    /// The MTU that agents are configured with. Zero means 1280.
    pub node_mtu: i64,
    /// Whether [`install`](crate::install) and [`Reconcilers::all`](crate::Reconcilers::all) include managed kube-proxy. On by default.
    pub managed_kube_proxy: bool,
    /// Its image, as for [`resolve_kube_proxy_image`](crate::resolve_kube_proxy_image).
    pub kube_proxy_image: String,
    /// While that is empty, what takes the place of the registry in the image that is chosen, such as
    /// `mirror.example/all`. None by default.
    pub image_registry: String,
    /// Whether the plain reconciler sends an Event for each Node that it serves. On by default.
    pub assignment_events: bool,
    /// For a caller that holds a Lease of its own instead of the runtime's. Blocks are reserved and sent
    /// only while it is trusted; other writes go on.
    ///
    /// Run the runtime only once that Lease is held: what an earlier leader may have left in flight is
    /// noted at its start. Once another process may have led again, stop it and make a new one.
    pub lease_fence: Option<LeaseFence>,
    /// Where the time comes from, by which gateways' addresses expire and a mirror Pod is waited for.
    pub clock: Clock,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: DEFAULT_NAMESPACE.to_owned(),
            service_cidrs: Vec::new(),
            node_mtu: 0,
            managed_kube_proxy: true,
            kube_proxy_image: String::new(),
            image_registry: String::new(),
            assignment_events: true,
            lease_fence: None,
            clock: Clock::default(),
        }
    }
}
