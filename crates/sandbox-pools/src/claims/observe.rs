//! The Sandboxes that are or may be a claim's, and its pool and template.

use std::{io, path::Path, sync::Arc};

use futures::future::try_join_all;
use jiff::Timestamp;
use kube_utils::{
    ApiError, Cache, Client, Key,
    meta::{self, is_deleting},
    names::is_subdomain,
    owner,
};

use super::{build::annotated_name, record::Former, validate::parse_domains};
use crate::{
    ClaimError, Sandbox, SandboxClaim, SandboxWarmPool,
    api::FileMount,
    blueprint::PreparedTemplate,
    member::inventory::Inventory,
    sandboxes::is_sound,
    trimmed::{Pod, Volume},
};

/// A write that would give the claim a Sandbox, and whose outcome has not been seen.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Attempt {
    /// It is conditional on this version of the member.
    Transfer {
        member: String,
        version: Option<String>,
    },
    Create,
}

impl Attempt {
    pub(super) fn on(member: &Sandbox) -> Self {
        Self::Transfer {
            member: meta::name(member).to_owned(),
            version: member.metadata.resource_version.clone(),
        }
    }
}

pub(super) struct Observed {
    pub(super) claim: Arc<SandboxClaim>,
    /// The Sandboxes that it controls, its namesake, and those that were [`Self::confirm`]ed.
    pub(super) sandboxes: Vec<Arc<Sandbox>>,
    /// The Pods of the confirmed ones.
    pub(super) pods: Vec<Arc<Pod>>,
    /// The confirmed ones whose volumes are not their own and sound.
    pub(super) unsound: Vec<String>,
    pub(super) pool: Option<Arc<SandboxWarmPool>>,
    pub(super) template: Option<Arc<PreparedTemplate>>,
    /// The template that its Sandbox was made from, if the claim asks for resources.
    pub(super) own_template: Option<Arc<PreparedTemplate>>,
    pub(super) attempt: Option<Attempt>,
    pub(super) now: Timestamp,
}

impl Observed {
    /// A claim for which nothing exists.
    pub(super) fn new(claim: Arc<SandboxClaim>) -> Self {
        Self {
            claim,
            sandboxes: Vec::new(),
            pods: Vec::new(),
            unsound: Vec::new(),
            pool: None,
            template: None,
            own_template: None,
            attempt: None,
            now: Timestamp::UNIX_EPOCH,
        }
    }

    pub(super) fn owned(&self) -> impl Iterator<Item = &Arc<Sandbox>> {
        self.sandboxes
            .iter()
            .filter(|sandbox| owner::controls(&*self.claim, &***sandbox))
    }

    pub(super) fn named(&self, name: &str) -> Option<&Arc<Sandbox>> {
        self.sandboxes.iter().find(|sandbox| meta::name(&***sandbox) == name)
    }

    pub(super) fn attempted_name(&self) -> Option<&str> {
        match self.attempt.as_ref()? {
            Attempt::Transfer { member, .. } => Some(member),
            Attempt::Create => Some(meta::name(&*self.claim)),
        }
    }

    /// The Sandboxes that may be the claim's although the cache does not say so. Only a live read
    /// can rule them out.
    pub(super) fn doubts(&self) -> Vec<String> {
        let former = self.former();
        let mentioned = [
            self.claim.sandbox_name(),
            annotated_name(&self.claim),
            former.as_ref().map(|former| &*former.name),
            self.attempted_name(),
        ];
        let mut names: Vec<String> = mentioned.into_iter().flatten().map(str::to_owned).collect();
        names.retain(|name| is_subdomain(name) && self.owned().all(|owned| meta::name(&**owned) != name));
        names.dedup();
        names
    }

    /// Takes in a live read.
    pub(super) fn confirm(&mut self, name: &str, sandbox: Option<Arc<Sandbox>>) {
        self.sandboxes.retain(|known| meta::name(&**known) != name);
        self.sandboxes.extend(sandbox);
    }

    /// The claim's Sandbox.
    pub(super) fn found(&self) -> Option<&Arc<Sandbox>> {
        let preferred = [
            self.claim.sandbox_name(),
            annotated_name(&self.claim),
            Some(meta::name(&*self.claim)),
        ];
        self.owned().min_by_key(|sandbox| {
            let name = meta::name(&***sandbox);
            let rank = preferred.iter().position(|other| *other == Some(name));
            (is_deleting(&***sandbox), rank.unwrap_or(preferred.len()), name)
        })
    }

    /// What a restored claim had, while it has no Sandbox.
    pub(super) fn former(&self) -> Option<Former> {
        Former::of(&self.claim).filter(|_| self.owned().next().is_none())
    }

    /// That Sandbox, if it is back.
    pub(super) fn returned(&self) -> Option<&Arc<Sandbox>> {
        let former = self.former()?;
        self.named(&former.name).filter(|namesake| former.is(namesake))
    }

    /// The other Sandboxes that it controls, which only a write that landed late can have brought.
    pub(super) fn extras(&self) -> impl Iterator<Item = &Arc<Sandbox>> {
        let kept = self.found().map(|sandbox| meta::name(&**sandbox));
        self.owned()
            .filter(move |sandbox| Some(meta::name(&***sandbox)) != kept)
    }

    /// Someone else's Sandbox that has the claim's name, or the name in its status.
    pub(super) fn foreign(&self) -> Option<&Arc<Sandbox>> {
        let names = self.claim.sandbox_name().into_iter().chain([meta::name(&*self.claim)]);
        names
            .filter_map(|name| self.named(name))
            .find(|sandbox| !owner::controls(&*self.claim, &***sandbox))
    }

    /// The template, or why there is none.
    pub(super) fn required_template(&self) -> Result<&PreparedTemplate, ClaimError> {
        let Some(pool) = &self.pool else {
            return Err(ClaimError::WarmPoolNotFound(self.claim.spec.warm_pool_ref.name.clone()));
        };
        self.template
            .as_deref()
            .ok_or_else(|| ClaimError::TemplateNotFound(pool.spec.sandbox_template_ref.name.clone()))
    }

    pub(super) fn mount(&self) -> Option<&FileMount> {
        self.template.as_ref()?.mount()
    }

    /// Whether the claim's Sandboxes have volumes, as far as that can be told.
    pub(super) fn may_have_volumes(&self) -> bool {
        let has_volumes = |template: &PreparedTemplate| !template.secured.volume_claim_templates.is_empty();
        !self.claim.spec.volume_claim_templates.is_empty() || self.template.as_deref().is_none_or(has_volumes)
    }
}

/// Where the pool and its template are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Cache,
    Server,
}

pub(super) struct Caches {
    pub(super) claims: Cache<SandboxClaim>,
    pub(super) inventory: Arc<Inventory>,
    pub(super) client: Client,
}

impl Caches {
    pub(super) async fn observe(
        &self,
        claim: &Arc<SandboxClaim>,
        attempt: Option<Attempt>,
        source: Source,
    ) -> Result<Observed, ApiError> {
        let inventory = &*self.inventory;
        let is_live = |key: &Key| source == Source::Server && is_subdomain(key.name());
        let pool = match claim.pool_key() {
            key if is_live(&key) => inventory.pools.fetch(&key).await?,
            key => inventory.pools.get(&key),
        };
        let template = match pool.as_ref().map(|pool| pool.template_key()) {
            Some(key) if is_live(&key) => {
                let live = inventory.templates.fetch(&key).await?;
                live.map(|template| inventory.prepare(template))
            }
            key => key.and_then(|key| inventory.template(&key)),
        };
        let mut observed = Observed {
            sandboxes: self.cached_sandboxes(claim),
            pool,
            template,
            attempt,
            now: inventory.options.clock.now(),
            ..Observed::new(Arc::clone(claim))
        };
        for name in observed.doubts() {
            let live = inventory.sandboxes.fetch(&Key::of(&**claim).sibling(&name)).await?;
            if let Some(sandbox) = live.as_deref() {
                observed.pods.extend(inventory.pod_of(sandbox));
                if !owner::controls(&**claim, sandbox) && !self.has_sound_volumes(sandbox).await? {
                    observed.unsound.push(name.clone());
                }
            }
            observed.confirm(&name, live);
        }
        let resizable = observed.found().filter(|_| !claim.extras().resources.is_empty());
        observed.own_template = resizable.and_then(|sandbox| inventory.template_of(sandbox));
        Ok(observed)
    }

    /// Whether the member's PVCs are its own and sound at this moment, which its status may not show yet.
    pub(super) async fn has_sound_volumes(&self, member: &Sandbox) -> Result<bool, ApiError> {
        let keys: Vec<Key> = member.volume_keys().collect();
        let volumes = try_join_all(keys.iter().map(|key| self.client.get::<Volume>(key))).await?;
        Ok(volumes
            .iter()
            .all(|volume| volume.as_ref().is_some_and(|volume| is_sound(member, volume))))
    }

    fn cached_sandboxes(&self, claim: &SandboxClaim) -> Vec<Arc<Sandbox>> {
        let key = Key::of(claim);
        let mut sandboxes = self.inventory.sandboxes.owned_by(claim);
        // An owner reference cannot reach into another namespace.
        sandboxes.retain(|sandbox| {
            sandbox.metadata.namespace == claim.metadata.namespace && meta::name(&**sandbox) != key.name()
        });
        sandboxes.extend(self.inventory.sandboxes.get(&key));
        sandboxes
    }
}

/// The domains in a file; none if it is missing.
pub(crate) async fn read_domains(file: &Path) -> io::Result<Vec<String>> {
    match tokio::fs::read_to_string(file).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        text => Ok(parse_domains(&text?)),
    }
}
