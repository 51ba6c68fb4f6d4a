//! What is known of all that may serve Services besides our kube-proxy.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use k8s_openapi::api::core::v1::Node;
use kube_utils::{Cache, Failure, Index, Key, Runtime, Watch};
use parking_lot::Mutex;

use crate::{
    kube_proxy::{
        evidence::{Evidence, MirrorPod, Provider, disables_k3s_proxy},
        mirror::SystemPod,
    },
    node::slim::{self, Slim},
};

/// The value of the label `controller` for the loops of managed kube-proxy.
pub(super) const CONTROLLER: &str = "ManagedKubeProxy";
/// A plugin's settings seldom change without its DaemonSet, and few clusters have any, so they are polled.
pub(super) const RECHECK: Duration = Duration::from_mins(1);
pub(super) const SYSTEM: &str = "kube-system";
const PODS_PER_PAGE: u32 = 100;
const K3S_PROXY_OFF: &str = "off";

/// What the Nodes' label depends on. The site reconciler asks too, and so saves a new Node a write.
pub(crate) struct Coverage {
    /// The outcome of the last search. Nothing is labelled until the image is known.
    pub(super) image: Mutex<Option<Result<String, Failure>>>,
    /// `None` until they have been looked for in this term.
    pub(super) providers: Mutex<Option<Arc<[Provider]>>>,
    pub(super) pods: Cache<SystemPod>,
    mirrors: Index<SystemPod>,
    has_seen_mirror: Arc<AtomicBool>,
    k3s_servers: Index<Slim<Node>>,
}

impl Coverage {
    pub(super) fn new(runtime: &mut Runtime) -> Self {
        let nodes = slim::node_cache(runtime);
        let watch = Watch::all()
            .within(SYSTEM)
            .optional()
            .packed()
            .in_pages_of(PODS_PER_PAGE);
        let pods = runtime.cache::<SystemPod>(watch);
        let has_seen_mirror = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&has_seen_mirror);
        pods.listen(move |change| _ = seen.fetch_or(change.states().any(|pod| pod.proxies.is_some()), SeqCst));
        Self {
            image: Mutex::default(),
            providers: Mutex::default(),
            mirrors: pods.index(|pod| Vec::from_iter(pod.proxies.clone())),
            pods,
            has_seen_mirror,
            k3s_servers: nodes.index(|node| Vec::from_iter(disables_k3s_proxy(node).then(|| K3S_PROXY_OFF.to_owned()))),
        }
    }

    /// `None` while Nodes are not to be labelled.
    pub(crate) fn evidence(&self, node: &Key) -> Option<Evidence> {
        self.image.lock().as_ref()?.as_ref().ok()?;
        let providers = self.providers.lock().clone()?;
        let mirror_pod = if self.mirrors.count(node.name()) > 0 {
            MirrorPod::Present
        } else if !self.has_seen_mirror.load(SeqCst) {
            MirrorPod::NeverSeen
        } else if self.pods.is_available() {
            MirrorPod::Missing
        } else {
            MirrorPod::Hidden
        };
        Some(Evidence {
            providers,
            mirror_pod,
            is_k3s_proxy_off: self.k3s_servers.count(K3S_PROXY_OFF) > 0,
        })
    }
}
