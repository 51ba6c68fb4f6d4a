use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::{
    ApiError, Cache, Clock, Events, Failure, Key, Object, Pass, Trigger, Writer,
    children::{Child, ChildError, Children, Step},
    meta,
};

use crate::{
    Cluster, EtcdCluster,
    clusters::{
        inheritance::Inheritance,
        observe::{Caches, Stored},
        remembered::Remembered,
    },
    jobs::Jobs,
    members::Warning,
};

/// What the passes over all clusters write with.
pub(in crate::clusters) struct Tools {
    pub(in crate::clusters) caches: Caches,
    pub(in crate::clusters) jobs: Jobs,
    pub(in crate::clusters) events: Events,
    pub(in crate::clusters) trigger: Trigger,
    pub(in crate::clusters) clock: Clock,
}

/// Makes the writes of one pass. During a pause it only takes backups, withdraws access, lets go
/// of what is to be retained, and takes back what was restored.
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub(in crate::clusters) struct Applier<'a> {
    pub(super) tools: &'a Tools,
    pub(super) children: Children<EtcdCluster>,
    pub(super) writer: Writer,
    pub(super) cluster: Cluster,
    pub(super) inheritance: Inheritance,
    pub(super) record_map: Option<Arc<ConfigMap>>,
    pub(super) is_paused: bool,
    /// Without a restore, a child that loses its owner during a pause has been set aside by a person.
    is_restored: bool,
    pub(super) has_looked: bool,
    /// As in [`Stored`].
    pub(in crate::clusters) is_blank: bool,
    /// What is wrong with children. None of it may keep the members from being repaired.
    pub(in crate::clusters) warnings: Vec<(Warning, String)>,
    /// Whether the API server has refused a write that the pass could do without.
    pub(in crate::clusters) is_refused: bool,
    /// Whether the pause has held back a write.
    pub(in crate::clusters) is_behind: bool,
}

impl<'a> Applier<'a> {
    pub(in crate::clusters) fn new(
        tools: &'a Tools,
        pass: &Pass<EtcdCluster>,
        cluster: &Cluster,
        stored: &Stored,
        inheritance: Inheritance,
        remembered: &Remembered,
    ) -> Self {
        Self {
            tools,
            children: pass.children().clone(),
            writer: pass.writer().clone(),
            cluster: cluster.clone(),
            inheritance,
            record_map: stored.record_map.clone(),
            is_restored: stored.record.is_resumed(cluster.resource()),
            is_paused: pass.is_paused(),
            has_looked: remembered.has_looked || stored.is_blank,
            is_blank: stored.is_blank,
            warnings: Vec::new(),
            is_refused: false,
            is_behind: false,
        }
    }

    /// Whether all that it has been given so far is as it should be.
    pub(in crate::clusters) fn is_content(&self) -> bool {
        self.warnings.is_empty() && !self.is_refused && !self.is_behind
    }

    pub(super) fn key(&self) -> Key {
        Key::of(self.cluster.resource())
    }

    pub(super) async fn keep<K: Object>(&mut self, cache: &Cache<K>, child: &Child) -> Result<(), ChildError> {
        let key = self.key().sibling(child.name());
        if self.is_blank {
            return self.keep_found(cache.get(&key), child).await.map(drop);
        }
        if self.is_paused {
            let found = cache.find(&key).await;
            return self.keep_found(found.unwrap_or_default(), child).await.map(drop);
        }
        self.children
            .keep(self.cluster.resource(), cache, child)
            .await
            .map(drop)
    }

    /// Returns the child as it then is.
    pub(super) async fn keep_found<K: Object>(
        &mut self,
        mut found: Option<Arc<K>>,
        child: &Child,
    ) -> Result<Option<Arc<K>>, ChildError> {
        let owner = self.cluster.resource();
        if !self.is_paused {
            return Ok(Some(self.children.keep_found(owner, found, child).await?.object));
        }
        if self.is_restored {
            found = self.children.adopt(owner, found, child).await?;
        }
        match (child.step(owner, found.as_deref()), &found) {
            (Step::Namesake, Some(namesake)) => return Err(ChildError::namesake(owner, &**namesake)),
            (step, _) => self.is_behind |= step != Step::Leave,
        }
        Ok(found)
    }

    /// Writes a ConfigMap that later steps rely on. One that is being deleted is not repaired, so that fails.
    pub(super) async fn store(
        &self,
        found: Option<Arc<ConfigMap>>,
        child: &Child,
    ) -> Result<Arc<ConfigMap>, ChildError> {
        let kept = self.children.keep_found(self.cluster.resource(), found, child).await?;
        if meta::is_deleting(&*kept.object) {
            return Err(ChildError::Terminating(format!("ConfigMap {}", child.name())));
        }
        Ok(kept.object)
    }

    /// Turns a namesake, a refusal or a duel into a warning. `what` is such as `Service db-client`.
    pub(super) fn tolerate<T>(&mut self, outcome: Result<T, ChildError>, what: &str) -> Result<Option<T>, Failure> {
        match outcome {
            Ok(kept) => return Ok(Some(kept)),
            Err(ChildError::Request { error, .. }) => self.tolerate_refusal(error, what)?,
            Err(error @ (ChildError::Namesake { is_leaving: true, .. } | ChildError::Terminating(_))) => {
                self.warn(Warning::ChildTerminating, error.to_string());
            }
            Err(error @ ChildError::Namesake { .. }) => self.warn(Warning::NameConflict, error.to_string()),
            Err(error) => self.warn(Warning::ChildRefused, error.to_string()),
        }
        Ok(None)
    }

    pub(super) fn tolerate_refusal(&mut self, error: ApiError, what: &str) -> Result<(), Failure> {
        self.tolerate_as(Warning::ChildRefused, error, what)
    }

    pub(super) fn tolerate_as(&mut self, warning: Warning, error: ApiError, what: &str) -> Result<(), Failure> {
        if let ApiError::Contested { .. } = error {
            self.warn(Warning::Contested, error.to_string());
        } else if error.code().is_none() || error.is_conflict() {
            return Err(Failure::from(error).during(&format!("write the {what}")));
        } else {
            self.warn(warning, format!("cannot write the {what}: {error}"));
        }
        self.is_refused = true;
        Ok(())
    }

    pub(super) fn warn(&mut self, warning: Warning, message: String) {
        self.warnings.push((warning, message));
    }

    pub(super) fn log(&self, step: &str) {
        if !self.writer.is_dry_run() {
            tracing::info!(step, "took a step");
        }
    }
}
