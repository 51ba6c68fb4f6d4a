//! The admission webhooks: [`validate`] for the five kinds, and a consent to every Node.

mod decide;

use std::{sync::Arc, time::Duration};

use axum::Router;
use ipnet::IpNet;
use kube_utils::{
    Cache, Client, Object, Runtime,
    admission::{Decision, Dispatcher, Request, Validator},
};
use tokio::{sync::Semaphore, task::spawn_blocking, time::timeout};

use self::decide::{Change, verdict};
use crate::{
    api::{GatewayPool, GatewayPoolPeering, Site, SiteGatewayPoolAssignment, SitePeering},
    loops::limited,
    service_ranges::{self, observe::ServiceCidr},
    validate::{self, Faults, Invalid},
};

/// Well within the five seconds that the API server waits.
const LIST_PATIENCE: Duration = Duration::from_secs(1);

/// What an object is checked against.
#[derive(Clone)]
struct Cluster {
    client: Client,
    sites: Cache<Site>,
    pools: Cache<GatewayPool>,
    published_services: Cache<ServiceCidr>,
    stated_services: Vec<IpNet>,
    /// Anyone can call, and a Site's patterns can take a while. One at a time leaves room for the reconcilers.
    turn: Arc<Semaphore>,
}

#[derive(Default)]
struct Others {
    sites: Vec<Site>,
    pools: Vec<GatewayPool>,
    services: Vec<IpNet>,
}

struct Checker<K> {
    cluster: Cluster,
    reads: Reads,
    check: fn(&K, &Others) -> Result<(), Invalid>,
}

#[derive(Clone, Copy)]
enum Reads {
    Nothing,
    Sites,
    Pools,
    Both,
}

/// A Node gets its labels from the reconciler, a moment later and in one write with its blocks.
struct AnyNode;

/// `/validate` and `/mutate-nodes`.
pub(crate) fn routes(runtime: &mut Runtime, stated_services: Vec<IpNet>) -> prometheus::Result<Router> {
    let cluster = Cluster {
        client: runtime.client().clone(),
        sites: runtime.cache(limited()),
        pools: runtime.cache(limited()),
        published_services: service_ranges::cache(runtime),
        stated_services,
        turn: Arc::new(Semaphore::new(1)),
    };
    let mut kinds = Dispatcher::default();
    kinds = cluster.add(kinds, Reads::Sites, |it: &Site, others| {
        let faults = Faults::of_site(it).beside(it, &others.sites);
        faults.among_services(it, &others.services).verdict()
    });
    kinds = cluster.add(kinds, Reads::Nothing, |it: &GatewayPool, _| validate::gateway_pool(it));
    kinds = cluster.add(kinds, Reads::Sites, |it: &SitePeering, others| {
        validate::site_peering(it, &others.sites)
    });
    kinds = cluster.add(kinds, Reads::Both, |it: &SiteGatewayPoolAssignment, others| {
        validate::site_gateway_pool_assignment(it, &others.sites, &others.pools)
    });
    kinds = cluster.add(kinds, Reads::Pools, |it: &GatewayPoolPeering, others| {
        validate::gateway_pool_peering(it, &others.pools)
    });
    let nodes = Dispatcher::default().with("Node", AnyNode);
    let registry = runtime.registry();
    Ok((kinds.routes("/validate", registry)?).merge(nodes.routes("/mutate-nodes", registry)?))
}

impl Cluster {
    fn add<K: Object>(
        &self,
        kinds: Dispatcher,
        reads: Reads,
        check: fn(&K, &Others) -> Result<(), Invalid>,
    ) -> Dispatcher {
        let cluster = self.clone();
        kinds.with(&K::kind(&()), Checker { cluster, reads, check })
    }

    async fn read(&self, reads: Reads) -> Others {
        let mut others = Others::default();
        let published = self.published_services.list();
        others.services.extend(published.iter().flat_map(|it| it.ranges()));
        others.services.extend(&self.stated_services);
        if matches!(reads, Reads::Sites | Reads::Both) {
            others.sites = self.latest(&self.sites).await;
        }
        if matches!(reads, Reads::Pools | Reads::Both) {
            others.pools = self.latest(&self.pools).await;
        }
        others
    }

    /// Live if it can be, since the cache may not yet show the object before this one in a file.
    async fn latest<K: Object>(&self, cache: &Cache<K>) -> Vec<K> {
        // A list would decode what is too large, or fail.
        if !cache.has_undecodable()
            && let Ok(Ok(objects)) = timeout(LIST_PATIENCE, self.client.list()).await
        {
            return objects;
        }
        cache.each().map(Arc::unwrap_or_clone).collect()
    }
}

impl<K: Object> Validator for Checker<K> {
    async fn validate(&self, request: &Request<'_>) -> Decision {
        let turn = Arc::clone(&self.cluster.turn).acquire_owned().await;
        let Change { new, old } = match Change::<K>::read(request.object(), request.old_object()) {
            Ok(change) => change,
            Err(decision) => return decision,
        };
        let (others, check) = (self.cluster.read(self.reads).await, self.check);
        let judged = spawn_blocking(move || {
            let _turn = turn;
            let faults = |object: &K| check(object, &others).err();
            verdict(faults(&new).as_ref(), old.as_ref().and_then(faults).as_ref())
        });
        let unchecked = |_| Decision::allow().with_warnings(["site-cidr could not check this".to_owned()]);
        judged.await.unwrap_or_else(unchecked)
    }
}

impl Validator for AnyNode {
    async fn validate(&self, _: &Request<'_>) -> Decision {
        Decision::allow()
    }
}
