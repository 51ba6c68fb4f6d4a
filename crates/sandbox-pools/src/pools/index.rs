use kube_utils::{
    Key,
    meta::{is_deleting, uid},
    owner,
    status::is_paused,
};

use crate::{
    Sandbox, SandboxWarmPool,
    api::{keys, metadata::label},
    blueprint::PreparedTemplate,
    name_hash,
};

/// The terms by which the Sandboxes with one pool's label are indexed. They let a pass count the members
/// that need nothing, without reading them.
pub(super) struct Terms(Key);

impl Terms {
    pub(super) fn of_pool(pool: &Key) -> Self {
        Self(pool.sibling(&name_hash(pool.name())))
    }

    pub(super) fn of_member(sandbox: &Sandbox) -> Option<Self> {
        Some(Self(Key::of(sandbox).sibling(label(sandbox, keys::WARM_POOL)?)))
    }

    pub(super) fn all(&self) -> String {
        self.0.to_string()
    }

    pub(super) fn ready(&self) -> String {
        format!("{} ready", self.0)
    }

    pub(super) fn controlled_by(&self, uid: &str) -> String {
        format!("{} of {uid}", self.0)
    }

    /// Those that may need something, whatever the template says.
    pub(super) fn unsettled(&self) -> String {
        format!("{} unsettled", self.0)
    }

    pub(super) fn made_from(&self, pool: &SandboxWarmPool, template: &PreparedTemplate, hash: &str) -> String {
        self.made(uid(pool), &template.ref_hash, hash)
    }

    fn made(&self, uid: &str, ref_hash: &str, hash: &str) -> String {
        format!("{} from {ref_hash} {hash}", self.controlled_by(uid))
    }

    /// All the terms that `sandbox` has.
    pub(super) fn all_of(sandbox: &Sandbox) -> Vec<String> {
        let Some(terms) = Self::of_member(sandbox) else {
            return Vec::new();
        };
        let owner = owner::controller_of(sandbox);
        let text = |key| label(sandbox, key).unwrap_or_default();
        let is_settled = owner.is_some()
            && sandbox.is_ready()
            && !is_deleting(sandbox)
            && !is_paused(sandbox)
            && text(keys::LAUNCH_TYPE) == "warm";
        let all = [
            Some(terms.all()),
            sandbox.is_ready().then(|| terms.ready()),
            (!is_settled).then(|| terms.unsettled()),
            owner.map(|owner| terms.controlled_by(&owner.uid)),
            owner.map(|owner| terms.made(&owner.uid, text(keys::TEMPLATE_REF_HASH), text(keys::TEMPLATE_HASH))),
        ];
        all.into_iter().flatten().collect()
    }
}
