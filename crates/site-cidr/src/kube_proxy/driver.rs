//! Three loops: one finds the image, and then the others keep the DaemonSets and the Nodes' labels.

use std::sync::Arc;

use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::Node};
use kube_utils::{Backoff, Cache, Change, Failure, Index, Key, Loop, Next, Reconciler, Runtime, Trigger, Watch};
use parking_lot::Mutex;

use super::{
    PREFIX,
    coverage::Providers,
    decide::{decide, site_name},
    image::resolve::{ImageError, PROVIDER_RETRY, Resolution},
};
use crate::{
    Slim,
    api::Site,
    driver::{Context, is_new_spec},
    slim::{self, is_heartbeat},
};

const CONTROLLER: &str = "ManagedKubeProxy";
const PROVIDER: &str = "provider";
const SEARCH_RETRY: Backoff = Backoff::new(std::time::Duration::from_secs(1), std::time::Duration::from_mins(5));

struct Shared {
    context: Arc<Context>,
    sites: Cache<Site>,
    nodes: Cache<Slim<Node>>,
    sets: Cache<DaemonSet>,
    /// Nothing is written until it is known.
    image: Arc<Mutex<Option<String>>>,
}

struct Image {
    shared: Arc<Shared>,
    resolution: Resolution,
    sets: Trigger,
    labels: Trigger,
}

struct Sets(Arc<Shared>);

struct Labels(Arc<Shared>);

/// What the Nodes' label depends on. The site reconciler asks too, and so saves a new Node a write.
pub(crate) struct Coverage {
    image: Arc<Mutex<Option<String>>>,
    providers: Index<DaemonSet>,
}

impl Context {
    /// The DaemonSets that run someone else's kube-proxy; `None` while Nodes are not to be labelled.
    pub(crate) fn provider_sets(&self) -> Option<Vec<Arc<DaemonSet>>> {
        let Coverage { image, providers } = self.coverage.get()?;
        let has_image = image.lock().is_some();
        has_image.then(|| providers.get(PROVIDER))
    }
}

pub(crate) fn install(runtime: &mut Runtime, context: &Arc<Context>, workers: usize) {
    let shared = Arc::new(Shared {
        context: Arc::clone(context),
        sites: runtime.cache(Watch::all()),
        nodes: slim::nodes(runtime),
        sets: runtime.cache(Watch::all()),
        image: Arc::default(),
    });
    let (namespace, nodes) = (context.options.namespace.clone(), shared.nodes.clone());
    let sets = Loop::new("kube-proxy").concurrency(workers).of(&shared.sites).on(&shared.sets, move |change| {
        Vec::from_iter((!change.is_status_only()).then(|| site_of_set(change.key(), &namespace)).flatten())
    });
    let labels = Loop::new("kube-proxy-labels")
        .concurrency(workers)
        .on(&shared.nodes, |change| Vec::from_iter((!is_heartbeat(change)).then(|| change.key().clone())))
        .on(&shared.sets, move |change| if changes_coverage(change) { nodes.keys() } else { Vec::new() });
    let providers = shared.sets.index(|set| Vec::from_iter(is_provider(set).then(|| PROVIDER.to_owned())));
    context.coverage.get_or_init(|| Coverage { image: Arc::clone(&shared.image), providers });

    let resolution = Resolution::new(&context.options.kube_proxy_image);
    let image = Image { shared: Arc::clone(&shared), resolution, sets: sets.trigger(), labels: labels.trigger() };
    let metrics = &context.metrics;
    let first = Loop::new("kube-proxy-image").starting_with(Key::cluster("image")).backoff(SEARCH_RETRY);
    runtime.reconcile(first, metrics.counted(CONTROLLER, image));
    runtime.reconcile(sets, metrics.counted(CONTROLLER, Sets(Arc::clone(&shared))));
    runtime.reconcile(labels, metrics.counted(CONTROLLER, Labels(shared)));
}

fn site_of_set(set: &Key, namespace: &str) -> Option<Key> {
    (set.namespace() == Some(namespace)).then(|| Key::cluster(set.name().strip_prefix(PREFIX).unwrap_or(set.name())))
}

fn is_provider(set: &DaemonSet) -> bool {
    !Providers::among([set]).is_empty()
}

fn changes_coverage(change: &Change<DaemonSet>) -> bool {
    match [change.before(), change.after()].map(|set| set.is_some_and(|set| is_provider(set))) {
        [true, true] => is_new_spec(change),
        [was, is] => was != is,
    }
}

impl Reconciler for Image {
    async fn reconcile(&self, _: &Key) -> Result<Next, Failure> {
        let Shared { context, sites, nodes, sets, image } = &*self.shared;
        let found = self.resolution.attempt(&context.client).await.map_err(|error| {
            let message = format!("managed kube-proxy waits for its image: {error}");
            match error {
                ImageError::Malformed(_) => Failure::stalled("InvalidImage", message),
                ImageError::Provider(_) => Failure::transient(message).backing_off(PROVIDER_RETRY),
                _ => Failure::transient(message).because("ImageUnknown"),
            }
        })?;
        tracing::info!(image = found, "chose the image for managed kube-proxy");
        *image.lock() = Some(found);

        let of_sets = sets.keys().into_iter().filter_map(|set| site_of_set(&set, &context.options.namespace));
        sites.keys().into_iter().chain(of_sets).for_each(|site| self.sets.wake(site));
        nodes.keys().into_iter().for_each(|node| self.labels.wake(node));
        Ok(Next::OnChange)
    }

    async fn begin_term(&self) {
        *self.shared.image.lock() = None;
    }
}

impl Reconciler for Sets {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let Shared { context, sites, sets, image, .. } = &*self.0;
        let Some(image) = image.lock().clone() else { return Ok(Next::OnChange) };
        let (site, namespace) = (sites.get(key), &context.options.namespace);
        let stored = sets.get(&Key::new(namespace, &format!("{PREFIX}{key}")));
        context.take(decide(site.as_deref(), stored.as_deref(), namespace, &image)).await?;

        // One that is labelled as ours stands for the Site of its name, even without the prefix.
        let stray = sets.get(&Key::new(namespace, key.name()));
        let stray = stray.filter(|set| site.is_none() && site_name(set) == Some(key.name()));
        context.take(decide(None, stray.as_deref(), namespace, &image)).await?;
        Ok(Next::OnChange)
    }
}

impl Reconciler for Labels {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let Shared { context, nodes, .. } = &*self.0;
        if let Some((node, sets)) = nodes.get(key).zip(context.provider_sets()) {
            context.patch(&*node, Providers::among(sets.iter().map(Arc::as_ref)).node_patch(&node)).await?;
        }
        Ok(Next::OnChange)
    }
}
