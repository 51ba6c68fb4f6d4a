//! Finds out where a cluster's Services are, so that no block overlaps them.

pub(crate) mod observe;

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use kube_utils::{Cache, Failure, Key, Loop, Next, Reconciler, Runtime, Watch};

use self::observe::{ServiceCidr, Services};
use crate::{
    ledger::{Ledger, assigner::Assigner},
    loops::whole,
};

const RECHECK: Duration = Duration::from_mins(1);
const UNKNOWN: &str = "none can be read, and --service-cluster-ip-range is not given";

/// Asks the API server when the cache has nothing to tell.
struct ServiceRangeReconciler {
    assigner: Arc<Assigner>,
    cache: Cache<ServiceCidr>,
}

pub(crate) fn cache(runtime: &mut Runtime) -> Cache<ServiceCidr> {
    runtime.cache(Watch::all().optional())
}

pub(crate) fn install(runtime: &mut Runtime, assigner: &Arc<Assigner>, cache: &Cache<ServiceCidr>) {
    let reconciler = Arc::new(ServiceRangeReconciler {
        assigner: Arc::clone(assigner),
        cache: cache.clone(),
    });
    let follower = Arc::downgrade(&reconciler);
    // A cache that loses its permission is emptied, and the ranges then stay as they were.
    cache.listen(move |_| {
        if let Some(reconciler) = follower.upgrade()
            && let Some(found) = Services::published(reconciler.cache.list().iter().map(Arc::as_ref))
        {
            reconciler.enter(found);
        }
    });
    runtime.reconcile(Loop::new("service-ranges").starting_with(whole()), reconciler);
}

impl ServiceRangeReconciler {
    fn enter(&self, services: Services) {
        self.assigner.edit(|ledger| services.enter(ledger));
        self.assigner.recheck_conflicts();
    }
}

impl Reconciler for ServiceRangeReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        if self.assigner.read(Ledger::knows_services) {
            return Ok(Next::OnChange);
        }
        let context = &self.assigner.context;
        let found = Services::find(&context.client).await;
        let outcome = found.map(|found| self.enter(found));
        self.assigner.has_asked.store(true, SeqCst);
        outcome.map_err(|error| Failure::from(error).during("read the Service ranges"))?;
        if !self.assigner.read(Ledger::knows_services) {
            context.writer.problem::<ServiceCidr>(key, UNKNOWN);
        }
        Ok(Next::After(RECHECK))
    }
}
