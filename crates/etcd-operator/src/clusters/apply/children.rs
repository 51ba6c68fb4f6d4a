//! Keeps the children that no step is about.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use kube_utils::{
    ApiError, Cache, Failure, Object, Pass, Write,
    children::{Child, ChildError},
    meta,
};
use serde_json::json;

use super::Applier;
use crate::{
    EtcdCluster, api,
    clusters::{
        build::{self, Desired, Prerequisites},
        comeback,
        decide::{self, Signer},
        known::Known,
        remembered::Remembered,
    },
    members::{Objects, Warning},
    record::Record,
};

const LONGEST_CRON_JOB_NAME: usize = 52;

impl Applier<'_> {
    pub(in crate::clusters) async fn keep_prerequisites(&mut self, desired: &Prerequisites) -> Result<(), Failure> {
        let caches = &self.tools.caches;
        for service in &desired.services {
            self.keep_or_warn(&caches.services, service).await?;
        }
        let earlier = self.warnings.len();
        self.keep_or_warn(&caches.accounts, &desired.account).await?;
        self.keep_or_warn(&caches.roles, &desired.role).await?;
        // Neither someone else's account nor their Role is ours to bind, not even during a pause.
        if self
            .warnings
            .iter()
            .skip(earlier)
            .any(|(warning, _)| matches!(warning, Warning::NameConflict | Warning::ChildTerminating))
        {
            return self.remove(&caches.bindings, desired.binding.name()).await;
        }
        self.keep_or_warn(&caches.bindings, &desired.binding).await
    }

    pub(in crate::clusters) async fn keep_policies(
        &mut self,
        desired: Desired,
        remembered: &mut Remembered,
    ) -> Result<(), Failure> {
        let caches = &self.tools.caches;
        let names = self.cluster.names().clone();
        if let Some(service) = &desired.client_service {
            self.keep_or_warn(&caches.services, service).await?;
        }
        match desired.budget {
            Some(budget) => self.keep_or_warn(&caches.budgets, &budget).await?,
            None if self.is_paused => {}
            None => self.remove(&caches.budgets, &names.disruption_budget()).await?,
        }
        match desired.cron_job {
            Some(cron_job) => self.keep_cron_job(cron_job, desired.is_running).await?,
            None if self.is_paused => {}
            None => self.remove(&caches.cron_jobs, &names.defragment_cron_job()).await?,
        }
        remembered.has_looked |= !self.is_paused;
        Ok(())
    }

    /// The API server is the judge of the schedule. While it refuses one, the old one stays.
    async fn keep_cron_job(&mut self, cron_job: Child, is_running: bool) -> Result<(), Failure> {
        let name = cron_job.name().to_owned();
        if name.len() > LONGEST_CRON_JOB_NAME {
            let message =
                format!("{name} is too long for a CronJob; only a name of up to 36 characters can have a schedule");
            self.warn(Warning::InvalidSchedule, message);
            return Ok(());
        }
        let cache = &self.tools.caches.cron_jobs;
        let exists = self.find(cache, &name).await?.is_some();
        if !exists && !is_running {
            return Ok(());
        }
        let mut outcome = self.keep(cache, &cron_job).await;
        if let Err(ChildError::Request { error, .. }) = &outcome
            && error.is_invalid()
            && error.to_string().contains("spec.schedule")
        {
            self.warn(Warning::InvalidSchedule, format!("spec.defragmentSchedule: {error}"));
            if !exists {
                return Ok(());
            }
            outcome = self.keep(cache, &build::on_old_schedule(cron_job)).await;
        }
        self.tolerate(outcome, &format!("CronJob {name}")).map(drop)
    }

    pub(in crate::clusters) async fn keep_retention(&mut self, objects: &Objects) -> Result<(), Failure> {
        for claim in objects.claims.values() {
            self.retain_if(self.cluster.keeps(&**claim), claim).await?;
        }
        for map in objects.bootstraps.values() {
            self.retain_if(self.cluster.keeps(&**map), map).await?;
        }
        Ok(())
    }

    pub(super) async fn retain_if<K>(&mut self, is_own: bool, stored: &Arc<K>) -> Result<(), Failure>
    where
        K: Object<Scope: 'static> + Default,
    {
        if !is_own {
            return Ok(());
        }
        let child = build::retention(&self.cluster, &**stored);
        let found = Some(Arc::clone(stored));
        // A pause must not let the data go with the resource once `Retain` has been asked for.
        let outcome = if self.cluster.is_retained() && self.cluster.owns(&**stored) {
            self.children
                .keep_found(self.cluster.resource(), found, &child)
                .await
                .map(drop)
        } else {
            self.keep_found(found, &child).await.map(drop)
        };
        self.tolerate(outcome, &format!("{} {}", K::kind(&()), child.name()))
            .map(drop)
    }

    /// Stores the record. If that is refused, repairs and backups go on with the one in memory.
    pub(in crate::clusters) async fn keep_record(
        &mut self,
        record: &Record,
        remembered: &mut Remembered,
    ) -> Result<(), Failure> {
        if self.is_paused {
            let Some(map) = self.record_map.clone() else {
                return Ok(());
            };
            return self.retain_if(Record::is_in(&map, self.cluster.resource()), &map).await;
        }
        let outcome = self.store_record(record).await;
        let what = format!("ConfigMap {}", self.cluster.names().record_config_map());
        remembered.unsaved = self.tolerate(outcome, &what)?.is_none().then(|| record.clone());
        Ok(())
    }

    pub(super) async fn store_record(&mut self, record: &Record) -> Result<(), ChildError> {
        let resource = self.cluster.resource();
        if let Some(namesake) = self.record_map.as_deref().filter(|map| !Record::is_in(map, resource)) {
            return Err(ChildError::namesake(resource, namesake));
        }
        let child = build::lasting(&self.cluster, Child::new(&record.render(&self.cluster)));
        self.record_map = Some(self.store(self.record_map.clone(), &child).await?);
        Ok(())
    }

    /// Upstream's role does not allow this, and only a restore from a backup needs it.
    pub(in crate::clusters) async fn keep_identity(
        &mut self,
        pass: &mut Pass<EtcdCluster>,
        record: &Record,
    ) -> Result<(), Failure> {
        let Some(value) = record.missing_annotation(pass.object()).filter(|_| !self.is_paused) else {
            return Ok(());
        };
        let patch = json!({"metadata": {"annotations": {api::IDENTITY_ANNOTATION: value}}});
        pass.patch(patch).await.or_else(|error| {
            let what = "annotation that a restored copy of this resource knows its data by";
            self.tolerate_as(Warning::IdentityNotRecorded, error, what)
        })
    }

    pub(in crate::clusters) async fn adopt_pods(&mut self, objects: &Objects, signer: &Signer) -> Result<(), Failure> {
        let Signer::Stored(authority) = signer else {
            return Ok(());
        };
        for (name, pod) in &objects.pods {
            if comeback::is_orphaned_member(&self.cluster, authority, pod) {
                let outcome = self.keep_found(Some(Arc::clone(pod)), &build::adoption(&**pod)).await;
                self.tolerate(outcome, &format!("Pod {name}"))?;
            }
        }
        Ok(())
    }

    pub(in crate::clusters) async fn mark_pods(&mut self, known: &Known, objects: &Objects) -> Result<(), Failure> {
        for pod in objects.pods.values().filter(|_| !known.is_paused) {
            let Some(marks) = decide::missing_marks(known, pod, self.tools.clock.now()) else {
                continue;
            };
            if let Err(error) = self.mark(pod, &marks).await
                && !error.is_not_found()
            {
                self.tolerate_refusal(error, &format!("Pod {}", meta::name(&**pod)))?;
            }
        }
        Ok(())
    }

    /// The kubelet changes Pods all the time, so only the uid has to match.
    pub(super) async fn mark(&self, pod: &Pod, marks: &ObjectMeta) -> Result<(), ApiError> {
        let write = Write::patch(pod, json!({"metadata": marks})).any_version();
        self.writer.send(write).await.map(drop)
    }

    async fn keep_or_warn<K: Object>(&mut self, cache: &Cache<K>, child: &Child) -> Result<(), Failure> {
        let outcome = self.keep(cache, child).await;
        self.tolerate(outcome, &format!("{} {}", K::kind(&()), child.name()))
            .map(drop)
    }

    async fn remove<K: Object>(&mut self, cache: &Cache<K>, name: &str) -> Result<(), Failure> {
        let Some(stored) = self
            .find(cache, name)
            .await?
            .filter(|stored| self.cluster.recognises(&**stored))
        else {
            return Ok(());
        };
        let write = Write::delete(&*stored).any_version();
        let outcome = self.children.delete(self.cluster.resource(), write).await;
        self.tolerate(outcome, &format!("{} {name}", K::kind(&()))).map(drop)
    }

    /// One that upstream made may lack the label that the cache goes by, so the first pass asks. Under
    /// upstream's role, it may not even look for a budget.
    async fn find<K: Object>(&self, cache: &Cache<K>, name: &str) -> Result<Option<Arc<K>>, ApiError> {
        let key = self.key().sibling(name);
        if self.has_looked || !cache.is_available() {
            Ok(cache.get(&key))
        } else {
            cache.find(&key).await
        }
    }
}
