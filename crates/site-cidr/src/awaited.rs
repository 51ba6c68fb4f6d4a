//! Sites and pools that Nodes still name, and that a restore from a backup may be about to bring back.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube_utils::{
    Cache, Clock, Key, Object, Runtime,
    meta::label,
    time::{later, until},
};
use parking_lot::Mutex;

use crate::{
    api::{DEPRECATED_SITE_LABEL, GATEWAY_POOL_LABEL, GatewayPool, SITE_LABEL, Site},
    context::Context,
    loops::limited,
    node::{
        site_label,
        slim::{self, Slim},
    },
};

const PATIENCE: Duration = Duration::from_hours(1);

/// The `K`s that were missing when the term began, although a Node's label named them.
///
/// A finalizer keeps one that has members, so it was either lost or deleted by force, and nothing tells which.
/// To let its Nodes go would stop their kube-proxy, replace their agents and give their ports away.
///
/// A name stays here when its object comes, since each loop has its own view of that. It goes when the object is
/// seen to go, so make this before the loop subscribes.
#[derive(Clone)]
pub(crate) struct Awaited<K> {
    objects: Cache<K>,
    nodes: Cache<Slim<Node>>,
    named_by: fn(&Node) -> Option<&str>,
    clock: Clock,
    deadlines: Arc<Mutex<HashMap<String, Timestamp>>>,
}

impl Awaited<Site> {
    pub(crate) fn sites(runtime: &mut Runtime, context: &Context) -> Self {
        Self::new(runtime, context, site_label)
    }

    /// The message of the Warning `SiteMissing`.
    pub(crate) fn warning(site: &str) -> String {
        warning(
            "Site",
            site,
            &format!("labels {SITE_LABEL} and {DEPRECATED_SITE_LABEL}"),
        )
    }
}

impl Awaited<GatewayPool> {
    pub(crate) fn pools(runtime: &mut Runtime, context: &Context) -> Self {
        Self::new(runtime, context, |node| label(node, GATEWAY_POOL_LABEL))
    }

    /// The message of the Warning `PoolMissing`.
    pub(crate) fn warning(pool: &str) -> String {
        warning("GatewayPool", pool, &format!("label {GATEWAY_POOL_LABEL}"))
    }
}

impl<K: Object> Awaited<K> {
    fn new(runtime: &mut Runtime, context: &Context, named_by: fn(&Node) -> Option<&str>) -> Self {
        let objects = runtime.cache::<K>(limited());
        let deadlines = Arc::<Mutex<HashMap<String, Timestamp>>>::default();
        let followed = Arc::clone(&deadlines);
        objects.listen(move |change| {
            if change.departed().is_some() {
                followed.lock().remove(change.key().name());
            }
        });
        Self {
            objects,
            nodes: slim::node_cache(runtime),
            named_by,
            clock: context.options.clock.clone(),
            deadlines,
        }
    }

    pub(crate) fn begin_term(&self) {
        // Under the lock, so that a deletion is either before this or takes its name out afterwards.
        let mut deadlines = self.deadlines.lock();
        let deadline = later(self.clock.now(), PATIENCE);
        let is_missing = |key: &Key| self.objects.get(key).is_none() && self.objects.undecodable(key).is_none();
        let nodes = self.nodes.list();
        let names = nodes.iter().filter_map(|node| (self.named_by)(node));
        let missing = names.filter(|name| is_missing(&Key::cluster(name)));
        *deadlines = missing.map(|name| (name.to_owned(), deadline)).collect();
    }

    /// How much longer to wait for the one of this name, if the caller does not see it.
    pub(crate) fn rest(&self, name: &str) -> Option<Duration> {
        let deadline = *self.deadlines.lock().get(name)?;
        Some(until(deadline, self.clock.now())).filter(|rest| !rest.is_zero())
    }

    /// The same for the one that the Node names, unless the caller `sees` it.
    pub(crate) fn by<'a>(&self, node: &'a Node, sees: impl FnOnce(&str) -> bool) -> Option<(&'a str, Duration)> {
        let name = (self.named_by)(node)?;
        self.rest(name).filter(|_| !sees(name)).map(|rest| (name, rest))
    }
}

fn warning(kind: &str, name: &str, labels: &str) -> String {
    format!(
        "there is no {kind} {name}; the Node is left as it is for up to an hour, in case that is being restored. \
         To let it go now, remove its {labels}"
    )
}
