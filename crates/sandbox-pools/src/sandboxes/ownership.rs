//! Whose a Pod, a Service or a PVC is.

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use kube_utils::{
    meta::{self, is_deleting, uid},
    owner,
};
use serde_json::json;

use super::record::Record;
use crate::{
    Sandbox,
    api::{keys, metadata::label},
    name_hash,
    trimmed::Volume,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ownership {
    Ours,
    Adoptable,
    /// It has another controller, or none and no label that invites adoption.
    Foreign,
}

impl Ownership {
    pub(super) fn of(sandbox: &Sandbox, child: &impl Resource) -> Self {
        let invites = || label(child, keys::ADOPTABLE) == Some("true") || is_labelled_for(meta::name(sandbox), child);
        match owner::controller_of(child) {
            Some(owner) if owner.uid == uid(sandbox) => Self::Ours,
            // A copy has the record too, but another name.
            Some(owner)
                if owner.name == meta::name(sandbox)
                    && Record::stored(sandbox).is_some_and(|record| record.was(&owner.uid)) =>
            {
                Self::Adoptable
            }
            None if invites() => Self::Adoptable,
            _ => Self::Foreign,
        }
    }
}

/// Whether `volume` is the Sandbox's own, and will stay.
pub(super) fn is_usable(sandbox: &Sandbox, volume: &Volume) -> bool {
    let is_retained = sandbox.spec.blueprint.retains_volumes()
        && owner::controller_of(volume).is_none()
        && is_labelled_for(meta::name(sandbox), volume);
    (owner::controls(sandbox, volume) || is_retained) && !is_deleting(volume) && !volume.has_lost_storage()
}

/// Whether `volume` is usable, and has not taken the place of another.
pub(crate) fn is_sound(sandbox: &Sandbox, volume: &Volume) -> bool {
    let record = Record::stored(sandbox);
    let recorded = record.as_ref().and_then(|record| record.uid(meta::name(volume)));
    is_usable(sandbox, volume) && recorded.is_none_or(|recorded| recorded == uid(volume))
}

/// Which Sandbox other than `sandbox` has `volume`, given all that want a PVC of its name.
pub(super) fn rival(sandbox: &Sandbox, volume: &Volume, contenders: &[Arc<Sandbox>]) -> Option<String> {
    let mut names = contenders.iter().map(|other| meta::name(&**other));
    let holder = match owner::controller_of(volume) {
        Some(_) => owner::controller_key::<Sandbox>(volume).map(|key| key.name().to_owned()),
        None => names.find(|name| is_labelled_for(name, volume)).map(str::to_owned),
    };
    holder.filter(|name| name != meta::name(sandbox))
}

/// What to tell of a Sandbox that a claim has had, and that has no owner now.
pub(super) fn missing_claim(sandbox: &Sandbox) -> Option<String> {
    let uid = label(sandbox, keys::CLAIM_UID).filter(|_| sandbox.owner_references().is_empty())?;
    let binding = json!({"claim": "NAME", "uid": uid, "sandbox": meta::name(sandbox)});
    Some(format!(
        "no claim has this Sandbox any more. Restore its claim from a backup, or create the claim NAME with the \
         annotation {}='{binding}'. To keep it without one, remove its label {}",
        keys::BINDING,
        keys::CLAIM_UID
    ))
}

pub(super) fn is_labelled_for(sandbox: &str, child: &impl Resource) -> bool {
    label(child, keys::NAME_HASH) == Some(&name_hash(sandbox))
}
