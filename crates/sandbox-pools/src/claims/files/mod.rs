//! A claim's files. Each Sandbox's Pod mounts a Secret of its own from the start, which exists only once a claim
//! has that Sandbox for good. No value is cached.

mod contents;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::core::PartialObjectMeta;
use kube_utils::{
    ApiError, Cache, Client, Failure, Key, Loop, Memory, Pass, Runtime, Write,
    children::{Adoption, Child},
    meta, owner,
    time::later,
};
use serde_json::json;

use self::contents::{Contents, allows, may_allow, sources};
pub(super) use self::contents::{Wanted, are_asked_for};
use super::status::Unserved;
use crate::{
    Sandbox, SandboxClaim,
    api::{AllowedSecrets, SandboxFiles, keys},
    blueprint::PreparedTemplate,
    member::inventory::Inventory,
    name_hash,
    policy::Policies,
    sandboxes::unkept,
};

/// The kubelet may hear of the Pod's change before the Secret's, so it is told again after this long.
const SECOND_NOTICE: Duration = Duration::from_secs(1);

pub(super) struct Files {
    secrets: Cache<PartialObjectMeta<Secret>>,
    claims: Cache<SandboxClaim>,
    inventory: Arc<Inventory>,
    client: Client,
    memory: Memory<Remembered>,
}

#[derive(Clone, Default)]
struct Remembered {
    /// The inputs, and the version of the claim's Secret, when that was last found right.
    stored: Option<(Inputs, String)>,
    second_notice_at: Option<Timestamp>,
}

/// The versions of all that the files follow from.
#[derive(Clone, PartialEq)]
struct Inputs {
    generation: Option<i64>,
    allowed: Option<AllowedSecrets>,
    sources: Vec<Option<String>>,
}

impl Files {
    pub(super) fn new(runtime: &mut Runtime, claims: &Cache<SandboxClaim>, inventory: &Arc<Inventory>) -> Self {
        Self {
            secrets: runtime.cache(inventory.options.watch().packed()),
            claims: claims.clone(),
            inventory: Arc::clone(inventory),
            client: runtime.client().clone(),
            memory: Memory::default().follow(claims),
        }
    }

    /// Wakes a claim for its own Secret, for those that it reads, and for what its template allows.
    pub(super) fn waking(&self, wakes: Loop, policies: &Policies) -> Loop {
        let by_source = self.claims.index(|claim| {
            let names = sources(claim).into_iter();
            names.map(|name| Key::of(claim).sibling(name).to_string()).collect()
        });
        let sandboxes = self.inventory.sandboxes.clone();
        let sandboxes_of = policies.caches.sandbox_finder();
        // By label and not by owner, which a restore takes away.
        let by_hash = self
            .claims
            .index(|claim| vec![Key::of(claim).sibling(&name_hash(meta::name(claim))).to_string()]);
        let wakes = wakes.on(&self.secrets, move |change| {
            let hashes = change.states().filter_map(|secret| meta::label(secret, keys::FILES_OF));
            hashes
                .flat_map(|hash| by_hash.keys(&change.key().sibling(hash).to_string()))
                .collect()
        });
        let wakes = wakes.on(&self.secrets, move |change| by_source.keys(&change.key().to_string()));
        wakes.on(&self.inventory.templates, move |change| {
            if change.states().all(|template| template.extras().claim_files.is_none()) {
                return Vec::new();
            }
            let found = sandboxes_of(change.key())
                .into_iter()
                .filter_map(|key| sandboxes.get(&key));
            found
                .filter_map(|it| owner::controller_key::<SandboxClaim>(&*it))
                .collect()
        })
    }

    /// Whether a member's Secret exists. A restore can bring that back from after a claim, and the member from before.
    pub(super) fn are_in(&self, member: &Sandbox) -> bool {
        let files = member.extras().files.as_ref();
        files.is_some_and(|files| self.version(&Key::of(member).sibling(&files.secret_name)).is_some())
    }

    /// Refuses a new claim whose files cannot all be read.
    pub(super) async fn check(&self, claim: &SandboxClaim, template: &PreparedTemplate) -> Result<(), Unserved> {
        let wanted = Wanted::of(claim, template.mount(), &template.secured.pod_template.spec);
        let read = self.read(claim, &wanted, &allowed_by(template)).await?;
        read.lack(&wanted).map_or(Ok(()), |lack| Err(lack.into()))
    }

    /// Makes the Secret of the claim's Sandbox hold its files, and tells the kubelet. Returns when to do so again.
    pub(super) async fn deliver(
        &self,
        pass: &Pass<SandboxClaim>,
        sandbox: &Sandbox,
    ) -> Result<Option<Timestamp>, Unserved> {
        let claim = &**pass.object();
        let wanted = Wanted::of(claim, sandbox.mount(), &sandbox.spec.blueprint.pod_template.spec);
        let without_files = || wanted.fault.clone().map_or(Ok(None), |fault| Err(fault.into()));
        let files = sandbox.extras().files.as_ref();
        self.prune(pass, files).await?;
        let Some(files) = files else { return without_files() };
        let key = Key::of(claim).sibling(&files.secret_name);
        let version = self.version(&key);
        if wanted.files.is_empty() && version.is_none() {
            return without_files();
        }
        let template = self.inventory.template_of(sandbox);
        let sources = wanted.sources.iter();
        let inputs = Inputs {
            generation: claim.metadata.generation,
            allowed: template.as_deref().map(allowed_by),
            sources: sources.map(|name| self.version(&key.sibling(name))).collect(),
        };
        let known = self.memory.get(claim).stored;
        if let Some((_, stored)) = known.filter(|(known, stored)| *known == inputs && version.as_ref() == Some(stored))
        {
            return Ok(self.tell_kubelet(pass, sandbox, &stored).await?);
        }

        let found = match version {
            Some(_) => self.client.get::<Secret>(&key).await?,
            None => None,
        };
        let read = match &inputs.allowed {
            Some(allowed) => self.read(claim, &wanted, allowed).await?,
            None => kept(&wanted, found.as_ref().filter(|it| owner::controls(claim, *it))),
        };
        let lack = read.lack(&wanted);
        let child = secret(claim, key.name(), read.data);
        let kept = pass.children().keep_found(claim, found.map(Arc::new), &child).await;
        let Some(stored) = kept.map_err(unkept)?.object.metadata.resource_version.clone() else {
            return Ok(None);
        };
        let next = self.tell_kubelet(pass, sandbox, &stored).await?;
        if let Some(lack) = lack {
            let wake = next.map(|_| SECOND_NOTICE);
            return Err(lack.to_failure().waking_within(wake).into());
        }
        self.memory
            .edit(&self.claims, claim, |it| it.stored = Some((inputs, stored)));
        Ok(next)
    }

    /// For a claim that is not served. A Secret that a restore has left without an owner has to go with it all the same.
    pub(super) async fn take_back(&self, pass: &Pass<SandboxClaim>, sandbox: &Sandbox) -> Result<(), Failure> {
        let claim = &**pass.object();
        let Some(files) = &sandbox.extras().files else {
            return Ok(());
        };
        let found = self.secrets.get(&Key::of(claim).sibling(&files.secret_name));
        let child = secret(claim, &files.secret_name, BTreeMap::new());
        pass.children()
            .adopt(claim, found, &child)
            .await
            .map(drop)
            .map_err(unkept)
    }

    /// Deletes the claim's Secrets, but for that of these files.
    pub(super) async fn prune(&self, pass: &Pass<SandboxClaim>, files: Option<&SandboxFiles>) -> Result<(), Failure> {
        let claim = &**pass.object();
        let mut stale = self.secrets.owned_by(claim);
        // Its user may have made it the owner of others.
        stale.retain(|secret| {
            meta::label(&**secret, keys::FILES_OF).is_some()
                && owner::controls(claim, &**secret)
                && files.is_none_or(|files| files.secret_name != meta::name(&**secret))
        });
        pass.children().prune(claim, &stale, &[]).await.map_err(unkept)
    }

    fn version(&self, secret: &Key) -> Option<String> {
        self.secrets.get(secret)?.metadata.resource_version.clone()
    }

    async fn read(
        &self,
        claim: &SandboxClaim,
        wanted: &Wanted<'_>,
        allowed: &AllowedSecrets,
    ) -> Result<Contents, ApiError> {
        let mut contents = Contents::new(wanted);
        for source in wanted.sources.iter().filter(|source| may_allow(allowed, source)) {
            let secret = self.client.get::<Secret>(&Key::of(claim).sibling(source)).await?;
            let values = secret
                .filter(|it| allows(allowed, it))
                .and_then(|it| it.data)
                .unwrap_or_default();
            for (name, reference) in wanted.references().filter(|(_, it)| it.name == *source) {
                if let Some(value) = values.get(&reference.key) {
                    contents.add(name, &value.0);
                }
            }
        }
        Ok(contents)
    }

    /// The kubelet looks at a Pod's Secrets about once a minute, and whenever the Pod changes.
    async fn tell_kubelet(
        &self,
        pass: &Pass<SandboxClaim>,
        sandbox: &Sandbox,
        version: &str,
    ) -> Result<Option<Timestamp>, ApiError> {
        let claim = &**pass.object();
        let Some(pod) = self.inventory.pod_of(sandbox).filter(|pod| !meta::is_deleting(&**pod)) else {
            return Ok(None);
        };
        let first = format!("{version}?");
        let (notice, next) = match meta::annotation(&*pod, keys::FILES_VERSION) {
            Some(told) if told == version => return Ok(None),
            Some(told) if told == first => match self.memory.get(claim).second_notice_at {
                Some(time) if pass.now() < time => return Ok(Some(time)),
                _ => (version, None),
            },
            _ => (&*first, Some(later(pass.now(), SECOND_NOTICE))),
        };
        self.memory.edit(&self.claims, claim, |it| it.second_notice_at = next);
        let patch = json!({"metadata": {"annotations": {keys::FILES_VERSION: notice}}});
        pass.writer().send(Write::patch(&*pod, patch).any_version()).await?;
        Ok(next)
    }
}

fn allowed_by(template: &PreparedTemplate) -> AllowedSecrets {
    let files = template.source.extras().claim_files.as_ref();
    files.map(|files| files.allowed_secrets.clone()).unwrap_or_default()
}

/// For a claim that has outlived its template, what it has `stored` from Secrets stays.
fn kept(wanted: &Wanted<'_>, stored: Option<&Secret>) -> Contents {
    let mut contents = Contents::new(wanted);
    for (name, _) in wanted.references() {
        if let Some(value) = stored.and_then(|secret| secret.data.as_ref()?.get(name)) {
            contents.add(name, &value.0);
        }
    }
    contents
}

fn secret(claim: &SandboxClaim, name: &str, data: BTreeMap<String, ByteString>) -> Child {
    let is_empty = data.is_empty();
    let secret = Secret {
        data: Some(data),
        ..Secret::default()
    };
    let child = Child::new(&secret)
        .named(name)
        .label(keys::FILES_OF, name_hash(meta::name(claim)).as_str())
        .adopting(Adoption::Labelled(keys::FILES_OF))
        .unrecorded();
    if is_empty {
        child.without("/data")
    } else {
        child.exact(&["/data"])
    }
}
