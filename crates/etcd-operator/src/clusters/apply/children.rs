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
        build::{self, Desired},
        comeback,
        decide::{self, Signer},
        known::Known,
        observe::Shared,
        remembered::Remembered,
    },
    members::{Objects, Warning},
    record::Record,
};

const LONGEST_CRON_JOB_NAME: usize = 52;

impl Applier<'_> {
    /// Returns them as they then are.
    pub(in crate::clusters) async fn keep_shared(&mut self, mut stored: Shared) -> Result<Shared, Failure> {
        let desired = build::prerequisites(&self.cluster, &stored, &self.inheritance);
        self.keep_stored(&mut stored.discovery, &desired.discovery).await?;
        self.keep_stored(&mut stored.client, &desired.client).await?;
        let earlier = self.warnings.len();
        self.keep_stored(&mut stored.account, &desired.account).await?;
        self.keep_stored(&mut stored.role, &desired.role).await?;
        let troubles = || self.warnings.iter().skip(earlier).map(|(warning, _)| warning);
        // Neither someone else's account nor their Role is ours to bind, not even during a pause.
        if troubles().any(|warning| matches!(warning, Warning::NameConflict | Warning::ChildTerminating)) {
            let own = stored
                .binding
                .clone()
                .filter(|binding| self.cluster.recognises(&**binding));
            self.remove_found(own).await?;
            return Ok(stored);
        }
        // Until those two are adopted, upstream's binding is what vouches for them.
        let is_own = stored.binding.as_deref().is_none_or(|it| self.cluster.recognises(it));
        // In a blank cluster, a refusal may hide a namesake.
        if (is_own && !self.is_blank) || troubles().next().is_none() {
            self.keep_stored(&mut stored.binding, &desired.binding).await?;
        }
        Ok(stored)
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
            None => {
                let found = self.find(&caches.budgets, &names.disruption_budget()).await?;
                self.remove_found(found.filter(|it| self.cluster.recognises(&**it)))
                    .await?;
            }
        }
        match desired.cron_job {
            Some(cron_job) => self.keep_cron_job(cron_job, desired.is_running).await?,
            None if self.is_paused => {}
            None => {
                let found = self.find(&caches.cron_jobs, &names.defragment_cron_job()).await?;
                let own = found.filter(|it| self.cluster.recognises(&**it) || self.inheritance.has_cron_job(it));
                self.remove_found(own).await?;
            }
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
        // A stranger's, or one of upstream's that is yet to be adopted, is not in the cache.
        let found = if is_running {
            cache.find(&self.key().sibling(&name)).await?
        } else {
            self.find(cache, &name).await?
        };
        let exists = found.is_some();
        // It would mount the namesake of a certificate's Secret.
        let has_conflict = (self.warnings.iter()).any(|(warning, _)| *warning == Warning::NameConflict);
        if !exists && (!is_running || has_conflict) {
            return Ok(());
        }
        let is_inherited = found.as_ref().is_some_and(|it| self.inheritance.has_cron_job(it));
        let cron_job = build::inherited_if(is_inherited, cron_job);
        let mut outcome = self.keep_found(found.clone(), &cron_job).await;
        if let Err(ChildError::Request { error, .. }) = &outcome
            && error.is_invalid()
            && error.to_string().contains("spec.schedule")
        {
            self.warn(Warning::InvalidSchedule, format!("spec.defragmentSchedule: {error}"));
            if !exists {
                return Ok(());
            }
            outcome = self.keep_found(found, &build::on_old_schedule(cron_job)).await;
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

    /// Only a restore from a backup needs it, so a refusal stops nothing.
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

    pub(super) async fn adopt_pods(&mut self, objects: &Objects, signer: &Signer) -> Result<(), Failure> {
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

    /// If that fails, the `stored` one stays.
    pub(super) async fn keep_stored<K: Object>(
        &mut self,
        stored: &mut Option<Arc<K>>,
        child: &Child,
    ) -> Result<(), Failure> {
        let outcome = self.keep_found(stored.clone(), child).await;
        let what = format!("{} {}", K::kind(&()), child.name());
        *stored = self.tolerate(outcome, &what)?.unwrap_or(stored.take());
        Ok(())
    }

    /// The caller vouches that it is the cluster's.
    async fn remove_found<K: Object>(&mut self, found: Option<Arc<K>>) -> Result<(), Failure> {
        let Some(stored) = found else { return Ok(()) };
        let write = Write::delete(&*stored).any_version();
        let outcome = self.children.delete(self.cluster.resource(), write).await;
        self.tolerate(outcome, &format!("{} {}", K::kind(&()), meta::name(&*stored)))
            .map(drop)
    }

    /// One that upstream made may lack the label that the cache goes by, so the first pass asks, unless
    /// the operator's role does not allow that kind.
    async fn find<K: Object>(&self, cache: &Cache<K>, name: &str) -> Result<Option<Arc<K>>, ApiError> {
        let key = self.key().sibling(name);
        if self.has_looked || !cache.is_available() {
            Ok(cache.get(&key))
        } else {
            cache.find(&key).await
        }
    }
}
