//! A grant's Secret and Pod, as they should be.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::{
    ByteString,
    api::core::v1::{Pod, Secret},
};
use kube_utils::{
    children::Child,
    meta,
    time::{later, rfc3339},
};

use super::{
    children::{REMINT_AT, child_of},
    decide::MintReason,
    desired::{Desired, HASHED_UID, SPEC_HASH},
    observe::Observed,
};
use crate::{
    Token,
    api::{GRANT_LABEL, TOKEN_FILE},
};

const PREFIX: &str = "issuer.fiberd.io/";
/// On the Pod: the token's expiry. Any change to a Pod makes the kubelet refresh its volumes.
const EXPIRES_AT: &str = "issuer.fiberd.io/expires-at";
/// On the Pod: which keys came from the spec, so that they can go when the spec drops them.
const COPIED_LABELS: &str = "issuer.fiberd.io/labels";
const COPIED_ANNOTATIONS: &str = "issuer.fiberd.io/annotations";

/// The agent fetches keys at most once a minute, and skips a token that failed until it changes.
const REMINT_DELAY: Duration = Duration::from_secs(90);

/// A token that is about to be stored.
pub(super) struct Minted {
    pub(super) token: Token,
    pub(super) reason: MintReason,
}

/// Its entry is changed in place: the agent takes a file that vanishes as a revocation.
pub(super) fn secret(observed: &Observed, minted: Option<&Minted>, now: Timestamp) -> Child {
    let entry = |minted: &Minted| (TOKEN_FILE.to_owned(), ByteString(minted.token.as_str().into()));
    let secret = Secret {
        type_: Some("Opaque".to_owned()),
        data: minted.map(|minted| [entry(minted)].into()),
        ..Secret::default()
    };
    let mut child = child_of(&observed.resource, &secret).repairing_only(&["/metadata", "/data"]);
    if minted.is_some() && observed.next_repair().is_some() {
        child = child.as_repeat();
    }
    match minted.map(|minted| minted.reason) {
        Some(MintReason::Key) => child.annotation(REMINT_AT, &*rfc3339(later(now, REMINT_DELAY))),
        Some(_) if observed.resend_time().is_none_or(|at| at <= now) => child.annotation(REMINT_AT, None),
        _ => child,
    }
}

/// Without `desired`, it has only what delivers the token and keeps the Pod ours.
pub(super) fn pod(observed: &Observed, desired: Option<&Desired>) -> Child {
    let mut child = child_of(&observed.resource, &Pod::default())
        .repairing_only(&["/metadata"])
        .any_version();
    let recorded = |record| meta::annotation(observed.pod.as_deref()?, record);
    let expiry = observed.expiry().map(rfc3339);
    if let Some(expiry) = &expiry {
        child = child.annotation(EXPIRES_AT, &**expiry);
    }
    let Some(desired) = desired else { return child };
    // A Pod that lacks it gets it with the next renewal.
    if recorded(HASHED_UID).is_some() || recorded(EXPIRES_AT) != expiry.as_deref() {
        child = child.annotation(HASHED_UID, meta::uid(&*observed.resource));
    }
    child = match &observed.pod {
        Some(pod) => child.annotation(SPEC_HASH, &*desired.stamp(pod, observed.token.as_ref().ok())),
        None => child
            .annotation(SPEC_HASH, &*desired.hash)
            .passing_through("/spec", desired.pod_spec(&observed.resource))
            .strict(),
    };

    let settings = &observed.resource.spec.pod;
    let labels = Copied::of(&settings.labels, recorded(COPIED_LABELS), &BTreeSet::new());
    let annotations = Copied::of(&settings.annotations, recorded(COPIED_ANNOTATIONS), &desired.withheld);
    for (key, value) in labels.changes {
        child = child.label(key, value);
    }
    for (key, value) in annotations.changes {
        child = child.annotation(key, value);
    }
    child
        .annotation(COPIED_LABELS, labels.record.as_deref())
        .annotation(COPIED_ANNOTATIONS, annotations.record.as_deref())
}

/// The labels or the annotations that go from the spec to the Pod.
struct Copied<'a> {
    /// Without a value, a key is to be removed.
    changes: Vec<(&'a str, Option<&'a str>)>,
    record: Option<String>,
}

impl<'a> Copied<'a> {
    /// `record` lists the keys that we have set before. Those that are `withheld` stay as the Pod has them.
    fn of(entries: &'a BTreeMap<String, String>, record: Option<&'a str>, withheld: &BTreeSet<String>) -> Self {
        let is_users = |key: &&str| *key != GRANT_LABEL && !key.starts_with(PREFIX);
        let earlier: BTreeSet<&str> = record
            .unwrap_or_default()
            .split_terminator(',')
            .filter(is_users)
            .collect();
        let mut keys: Vec<&str> = entries.keys().map(String::as_str).filter(is_users).collect();
        keys.retain(|key| !withheld.contains(*key) || earlier.contains(key));
        let changed = earlier.iter().chain(&keys).filter(|key| !withheld.contains(**key));
        Self {
            changes: changed
                .map(|&key| (key, entries.get(key).map(String::as_str)))
                .collect(),
            record: (!keys.is_empty()).then(|| keys.join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;
    use kube_utils::{Object, children::Step};
    use serde_json::{Value, json};

    use super::*;
    use crate::{fixtures::at, grants::fixtures::Case};

    fn patch(observed: &Observed, child: &Child, found: Option<&impl Object>) -> Value {
        match child.step(&*observed.resource, found) {
            Step::Patch(patch) => patch,
            _ => json!({}),
        }
    }

    fn patched(case: Case) -> Case {
        let observed = case.observed();
        let child = pod(&observed, case.desired().ok().as_ref());
        case.pod(&patch(&observed, &child, observed.pod.as_deref()))
    }

    #[test]
    fn keys_dropped_from_the_spec_go_and_other_peoples_stay() {
        let settings = |labels: Value| json!({"spec": {"pod": {"labels": labels, "annotations": labels}}});
        let theirs = json!({"metadata": {"labels": {"theirs": "1"}, "annotations": {"theirs": "1"}}});
        let case = patched(
            Case::settled()
                .pod(&theirs)
                .edit(&settings(json!({"a": "1", "b": "1", GRANT_LABEL: "x", SPEC_HASH: "x"}))),
        );
        let case = patched(case.edit(&settings(json!({"a": null, "b": "2"}))));
        let pod = case.observed().pod.unwrap();
        assert_eq!(
            json!(pod.labels()),
            json!({"b": "2", "theirs": "1", GRANT_LABEL: "web"})
        );
        assert_eq!(
            pod.annotations().keys().collect::<Vec<_>>(),
            [
                "b",
                COPIED_ANNOTATIONS,
                EXPIRES_AT,
                HASHED_UID,
                COPIED_LABELS,
                SPEC_HASH,
                "theirs"
            ]
        );
        assert_eq!(pod.annotations()[SPEC_HASH], case.desired().unwrap().hash);

        let pod = patched(case.edit(&settings(Value::Null))).observed().pod.unwrap();
        assert_eq!(
            pod.annotations().keys().collect::<Vec<_>>(),
            [EXPIRES_AT, HASHED_UID, SPEC_HASH, "theirs"]
        );
    }

    #[test]
    fn only_a_missing_stamp_is_set() {
        let stamp = |case| patched(case).observed().pod.unwrap().annotations()[SPEC_HASH].clone();
        let edited = || Case::settled().edit(&json!({"spec": {"pod": {"image": "new"}}}));
        assert_eq!(stamp(edited()), Case::settled().desired().unwrap().hash);
        assert_eq!(
            stamp(edited().pod(&json!({"metadata": {"annotations": null}}))),
            edited().desired().unwrap().hash
        );
    }

    #[test]
    fn a_pod_that_is_stamped_while_its_token_differs_is_current_once_the_difference_goes() {
        let unstamped = Case::settled().pod(&json!({"metadata": {"annotations": null}}));
        let case = patched(unstamped.edit(&json!({"spec": {"fibers": {"max": 20}}})));
        assert_eq!(
            case.observed().pod.unwrap().annotations()[SPEC_HASH],
            Case::settled().desired().unwrap().hash
        );
    }

    #[test]
    fn the_second_mint_after_a_change_of_key_survives_a_renewal_in_between() {
        let mut case = Case::settled();
        let mut after = |reason, now| {
            let observed = case.observed();
            let token = observed.token.clone().unwrap().token;
            let child = secret(&observed, Some(&Minted { token, reason }), at(now));
            let patch = patch(&observed, &child, observed.secret.as_deref());
            case = std::mem::replace(&mut case, Case::settled()).secret(&patch);
            case.observed().secret.unwrap().annotations().get(REMINT_AT).cloned()
        };
        let due = Some("2026-09-17T12:01:30Z".to_owned());
        assert_eq!(
            [
                after(MintReason::Key, "0"),
                after(MintReason::Renewal, "1m"),
                after(MintReason::Resend, "90s")
            ],
            [due.clone(), due, None]
        );
    }
}
