//! Which Sandbox a claim has. A restore from a backup loses the status, the uids and the owner references,
//! so an annotation says it too.

use kube_utils::{
    meta::{self, created_at, is_deleting, uid},
    names::is_subdomain,
    owner,
};
use serde::{Deserialize, Serialize};

use super::build::annotated_name;
use crate::{
    Sandbox, SandboxClaim,
    api::{
        keys,
        metadata::{annotation, label},
        reasons::CLAIM_EXPIRED,
    },
};

#[derive(Serialize, Deserialize)]
struct Record {
    /// The name and the uid of the claim that it was written for.
    claim: String,
    uid: String,
    sandbox: String,
}

/// The annotation of a claim that has `sandbox`.
pub(super) fn record(claim: &SandboxClaim, sandbox: &Sandbox) -> String {
    let record = Record {
        claim: meta::name(claim).to_owned(),
        uid: uid(claim).to_owned(),
        sandbox: meta::name(sandbox).to_owned(),
    };
    serde_json::json!(record).to_string()
}

/// The Sandbox that a claim had before it was restored.
#[derive(Debug)]
pub(super) struct Former {
    pub(super) name: String,
    /// The uid that the claim had then, unless the backup is older than the record.
    claim_uid: Option<String>,
}

impl Former {
    /// `None` unless the claim is a restored one, and has recorded no Sandbox since.
    pub(super) fn of(claim: &SandboxClaim) -> Option<Self> {
        let stored = annotation(claim, keys::BINDING).and_then(|text| serde_json::from_str::<Record>(text).ok());
        let former = match stored {
            // A copy under another name is a new claim.
            Some(record) if record.uid == uid(claim) || record.claim != meta::name(claim) => return None,
            Some(record) => Self {
                name: record.sandbox,
                claim_uid: Some(record.uid),
            },
            None if was_served_before_its_creation(claim) => Self {
                name: annotated_name(claim).unwrap_or(meta::name(claim)).to_owned(),
                claim_uid: None,
            },
            None => return None,
        };
        is_subdomain(&former.name).then_some(former)
    }

    /// Whether `namesake` is that Sandbox, and has not become another's. A name alone proves nothing.
    pub(super) fn is(&self, namesake: &Sandbox) -> bool {
        let is_former = |uid: Option<&str>| uid.is_some() && uid == self.claim_uid.as_deref();
        let is_ours = match owner::controller_of(namesake) {
            Some(owner) => is_former(Some(&owner.uid)),
            None => is_former(label(namesake, keys::CLAIM_UID)) || label(namesake, keys::ADOPTABLE) == Some("true"),
        };
        is_ours && !is_deleting(namesake)
    }

    /// Why the claim does not have it, and how to go on.
    pub(super) fn describe(&self, claim: &SandboxClaim, namesake: Option<&Sandbox>) -> String {
        let how = match namesake
            .filter(|sandbox| !is_deleting(*sandbox))
            .map(owner::controller_of)
        {
            None => "is missing; it is taken back if it is restored too".to_owned(),
            Some(Some(owner)) => format!("is now controlled by {} {:?}", owner.kind, owner.name),
            Some(None) => format!(
                "has nothing to show that it was this claim's; label it {}=true to have it taken back",
                keys::ADOPTABLE
            ),
        };
        format!(
            "the claim has been restored, and its Sandbox {:?} {how}. To go on with a new one, run: \
             kubectl -n {} annotate sandboxclaim {} {}- {}-",
            self.name,
            meta::namespace(claim),
            meta::name(claim),
            keys::BINDING,
            keys::FIRST_READY_AT,
        )
    }
}

/// What gives away a restored claim that has no record, as one that agent-sandbox has served.
fn was_served_before_its_creation(claim: &SandboxClaim) -> bool {
    let first_seen = || annotation(claim, keys::FIRST_OBSERVED_AT)?.parse().ok();
    claim.sandbox_name().is_none()
        && claim.reason() != CLAIM_EXPIRED
        && annotation(claim, keys::FIRST_READY_AT).is_some()
        && first_seen().is_some_and(|time: jiff::Timestamp| time < created_at(claim))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{at, claim, edited, member};

    fn annotated(annotations: &Value, more: Value) -> SandboxClaim {
        let claim = edited(
            &claim("c", json!({})),
            json!({"metadata": {"annotations": annotations}}),
        );
        edited(&claim, more)
    }

    /// Whether it takes a Sandbox with its label, with its stale reference, with another's label, of
    /// another owner, and one that is offered.
    fn takes(former: &Former) -> [bool; 5] {
        let stale = owner::reference(&claim("c", json!({})));
        [
            json!({"ownerReferences": null, "labels": {keys::CLAIM_UID: "c-uid"}}),
            json!({"ownerReferences": [stale]}),
            json!({"ownerReferences": null, "labels": {keys::CLAIM_UID: "other"}}),
            json!({"labels": {keys::CLAIM_UID: "c-uid", keys::ADOPTABLE: "true"}}),
            json!({"ownerReferences": null, "labels": {keys::ADOPTABLE: "true"}}),
        ]
        .map(|metadata| former.is(&edited(&*member("a"), json!({"metadata": metadata}))))
    }

    #[test]
    fn only_the_claim_of_the_record_under_a_new_uid_takes_its_sandbox_back() {
        let recorded = json!({keys::BINDING: record(&claim("c", json!({})), &member("a"))});
        let former = |metadata: Value| Former::of(&annotated(&recorded, json!({"metadata": metadata})));
        assert!(former(json!({})).is_none() && former(json!({"uid": "new", "name": "copy"})).is_none());
        assert_eq!(
            takes(&former(json!({"uid": "new"})).unwrap()),
            [true, true, false, false, true]
        );
    }

    #[test]
    fn without_a_record_a_restored_claim_waits_to_be_told() {
        let former = |first_seen, more| {
            let stamps = json!({keys::FIRST_OBSERVED_AT: at(first_seen), keys::FIRST_READY_AT: "unknown"});
            Former::of(&annotated(&stamps, more))
        };
        assert!(former(0, json!({})).is_none());
        assert!(former(-60, json!({"status": {"sandbox": {"name": "a"}}})).is_none());
        assert_eq!(
            takes(&former(-60, json!({})).unwrap()),
            [false, false, false, false, true]
        );
    }
}
