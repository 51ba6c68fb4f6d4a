//! Deletes the slices that garbage collection has missed.

mod decide;

use std::{sync::Arc, time::Duration};

use kube::{CustomResource, core::PartialObjectMeta};
use kube_utils::{ApiError, Cache, Failure, Key, Loop, Next, Reconciler, Runtime, Watch, Write, meta::name};
use serde::{Deserialize, Serialize};

use self::decide::orphans;
use crate::{
    api::{Site, SiteNodeSlice},
    awaited::Awaited,
    context::Context,
    loops::{about, each, whole},
};

const INTERVAL: Duration = Duration::from_mins(10);

/// A Site in the group that it had before. Only its existence matters.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize)]
#[kube(
    group = "net.unbounded-cloud.io",
    version = "v1alpha1",
    kind = "Site",
    root = "FormerSite",
    schema = "disabled"
)]
struct FormerSiteSpec {}

struct OrphanReconciler {
    context: Arc<Context>,
    slices: Cache<SiteNodeSlice>,
    awaited: Awaited<Site>,
}

pub(crate) fn install(runtime: &mut Runtime, context: &Arc<Context>) {
    let reconciler = OrphanReconciler {
        context: Arc::clone(context),
        slices: runtime.cache(Watch::all()),
        awaited: Awaited::sites(runtime, context),
    };
    runtime.reconcile(Loop::new("orphan-slices").starting_with(whole()), reconciler);
}

impl Reconciler for OrphanReconciler {
    async fn reconcile(&self, _: &Key) -> Result<Next, Failure> {
        let mut slices = self.slices.list();
        slices.retain(|slice| self.awaited.rest(&slice.spec.site_name).is_none());
        if !slices.is_empty() {
            // Metadata alone, so that a Site that does not decode spoils no list.
            let sites: Vec<PartialObjectMeta<Site>> = self.context.client.list().await?;
            let orphans = orphans(slices.iter().map(Arc::as_ref), &sites);
            each(orphans.into_iter().map(|slice| self.delete(slice)).collect(), 1).await?;
        }
        Ok(Next::After(INTERVAL))
    }

    async fn begin_term(&self) {
        self.awaited.begin_term();
    }
}

impl OrphanReconciler {
    async fn delete(&self, slice: &SiteNodeSlice) -> Result<(), Failure> {
        let failure = about::<SiteNodeSlice>(name(slice));
        if !self.exists(&slice.spec.site_name).await.map_err(&failure)? {
            self.context.writer.send(Write::delete(slice)).await.map_err(&failure)?;
        }
        Ok(())
    }

    async fn exists(&self, site: &str) -> Result<bool, ApiError> {
        // `siteName` is free text, and only a possible name may become part of a URL.
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if !site.starts_with(is_plain) || !site.chars().all(|c| is_plain(c) || "-.".contains(c)) || site.len() > 253 {
            return Ok(false);
        }
        let client = &self.context.client;
        let key = Key::cluster(site);
        // A migration creates the new Site before it deletes the former, so this order cannot miss both.
        Ok(client.get::<PartialObjectMeta<FormerSite>>(&key).await?.is_some()
            || client.get::<PartialObjectMeta<Site>>(&key).await?.is_some())
    }
}
