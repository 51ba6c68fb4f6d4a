//! Keeps each Site's DaemonSet.

mod build;
pub(super) mod decide;
mod status;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use kube_utils::{
    Cache, Failure, Key, Loop, Next, Reconciler, Runtime, Watch, Write, children::Children, meta::name, status::State,
};

use self::decide::{is_unwanted, site_key};
use super::coverage::{CONTROLLER, Coverage};
use crate::{
    api::Site, awaited::Awaited, context::Context, input::pause::is_paused, kube_proxy::PREFIX, loops::limited,
    options::NAME,
};

struct DaemonSetReconciler {
    context: Arc<Context>,
    coverage: Arc<Coverage>,
    sites: Cache<Site>,
    awaited: Awaited<Site>,
    sets: Cache<DaemonSet>,
    children: Children<Site>,
}

pub(super) fn install(runtime: &mut Runtime, context: &Arc<Context>, coverage: &Arc<Coverage>, spec: Loop) {
    let sites = runtime.cache(limited());
    let awaited = Awaited::sites(runtime, context);
    let sets = runtime.cache(Watch::all());
    let namespace = context.options.namespace.clone();
    let spec = spec
        .of(&sites)
        .on(&sets, move |change| Vec::from_iter(site_key(change.key(), &namespace)));
    let reconciler = DaemonSetReconciler {
        context: Arc::clone(context),
        coverage: Arc::clone(coverage),
        children: runtime.children(&sites, NAME),
        sites,
        awaited,
        sets,
    };
    runtime.reconcile(context.metrics.counted(CONTROLLER, spec), reconciler);
}

impl Reconciler for DaemonSetReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let image = self.coverage.image.lock().clone();
        let report = |site: &Site, state| self.context.findings.set_kube_proxy(&self.sites, site, state);
        match (self.sites.get(key), image) {
            (Some(site), Some(Ok(image))) => match self.keep(&site, &image).await {
                Ok(state) => report(&site, state),
                Err(failure) if failure.is_lost_race() => return Err(failure),
                Err(failure) => {
                    report(&site, State::from(&failure));
                    return Err(failure);
                }
            },
            (Some(site), Some(Err(failure))) => report(&site, State::from(&failure)),
            (None, Some(Ok(_))) => match self.awaited.rest(key.name()) {
                Some(rest) => return Ok(Next::After(rest)),
                None => self.prune(key.name()).await?,
            },
            _ => {}
        }
        Ok(Next::OnChange)
    }

    async fn begin_term(&self) {
        self.awaited.begin_term();
    }
}

impl DaemonSetReconciler {
    async fn keep(&self, site: &Site, image: &str) -> Result<State, Failure> {
        let namespace = &self.context.options.namespace;
        let stored = self.sets.get(&Key::new(namespace, &format!("{PREFIX}{}", name(site))));
        let Some(desired) = build::desired(site, stored.as_deref(), namespace, image) else {
            return Ok(State::ready("NoRange", "the Site has no range for a kube-proxy"));
        };
        if is_paused(site) {
            self.children.adopt(site, stored.clone(), &desired).await?;
            return Ok(status::while_paused(site, stored.as_deref(), &desired));
        }
        let kept = self.children.keep_found(site, stored, &desired).await?;
        Ok(status::state(&kept.object))
    }

    async fn prune(&self, gone_site: &str) -> Result<(), Failure> {
        for name in [&format!("{PREFIX}{gone_site}"), gone_site] {
            let set = self.sets.get(&Key::new(&self.context.options.namespace, name));
            if let Some(set) = set.filter(|set| is_unwanted(set, gone_site)) {
                self.context.writer.send(Write::delete(&*set)).await?;
            }
        }
        Ok(())
    }
}
