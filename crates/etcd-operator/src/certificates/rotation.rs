//! Replacing the authority while members and clients go on: trust both, reissue, retire the old.
//!
//! Each stage is one write of the authority's Secret. The leaves and the members follow from that.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube_utils::{
    pki::Successor,
    time::{later, until},
};

use super::{
    Authority, Certificate, PkiError,
    authority::{subject, trusts},
};
use crate::Cluster;

/// From then on, a new leaf would outlast the authority.
const NOTICE: Duration = Duration::from_hours(365 * 24);

/// How far a rotation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The members are restarted to trust the new authority too.
    Trusting,
    /// It signs, and the old one is trusted until then.
    Overlapping(Timestamp),
}

impl Authority {
    pub(crate) fn stage(&self, cluster: &Cluster) -> Option<Stage> {
        if self.next.is_some() {
            return Some(Stage::Trusting);
        }
        let end = later(self.reissued_at?, cluster.overlap());
        let expiry = self.replaced().map_or(Timestamp::MAX, Certificate::not_after);
        Some(Stage::Overlapping(end.min(expiry)))
    }

    /// Until when it can stay as it is, unless the spec changes.
    pub(crate) fn rests_until(&self, cluster: &Cluster) -> Timestamp {
        let notice = self.certificate().not_after().checked_sub(NOTICE);
        let end_of_stage = match self.stage(cluster) {
            // That ends with the members' restarts.
            Some(Stage::Trusting) => Timestamp::MIN,
            Some(Stage::Overlapping(end)) => end,
            None => Timestamp::MAX,
        };
        end_of_stage.min(notice.unwrap_or(Timestamp::MIN))
    }

    /// What is to be stored next, if a stage is over or a rotation is due. `members` are all their Pods.
    pub(crate) fn advanced(
        &self,
        cluster: &Cluster,
        members: &[&Pod],
        now: Timestamp,
    ) -> Result<Option<Self>, PkiError> {
        Ok(match self.stage(cluster) {
            Some(Stage::Trusting) => self.reissued(members, now),
            Some(Stage::Overlapping(end)) => (now >= end).then(|| self.retired()),
            None if (self.is_asked_to_go(cluster) || self.is_expiring(now)) && self.is_replaceable(cluster) => {
                Some(self.with_successor(cluster, now)?)
            }
            None => None,
        })
    }

    pub(crate) fn is_asked_to_go(&self, cluster: &Cluster) -> bool {
        !["", &self.rotation].contains(&cluster.rotation_id())
    }

    pub(crate) fn is_expiring(&self, now: Timestamp) -> bool {
        until(self.certificate().not_after(), now) < NOTICE
    }

    pub(crate) fn is_replaceable(&self, cluster: &Cluster) -> bool {
        is_replaceable(self.certificate(), cluster)
    }

    fn with_successor(&self, cluster: &Cluster, now: Timestamp) -> Result<Self, PkiError> {
        let mut subject = subject(cluster.names());
        subject.unit = now.as_second().to_string();
        let Successor { authority, bridge, .. } = self.signer.successor(&subject, now)?;
        Ok(Self {
            others: [&self.others[..], &[authority.certificate().clone()]].concat(),
            next: Some(authority),
            bridge: Some(bridge),
            rotation: cluster.rotation_id().to_owned(),
            ..self.clone()
        })
    }

    fn reissued(&self, members: &[&Pod], now: Timestamp) -> Option<Self> {
        let next = self.next.clone()?;
        let is_trusted = members.iter().all(|pod| trusts(pod, next.certificate()) == Some(true));
        is_trusted.then(|| Self {
            others: self.trusted().filter(|it| *it != next.certificate()).cloned().collect(),
            signer: next,
            next: None,
            reissued_at: Some(now),
            ..self.clone()
        })
    }

    fn retired(&self) -> Self {
        let others = self.others.iter().filter(|other| Some(*other) != self.replaced());
        Self {
            others: others.cloned().collect(),
            bridge: None,
            reissued_at: None,
            ..self.clone()
        }
    }

    fn replaced(&self) -> Option<&Certificate> {
        let bridge = self.bridge.as_ref()?;
        self.others.iter().find(|other| bridge.is_issued_by(other))
    }
}

/// Whether an authority is as the operator and upstream make them. Any other may be part of someone's wider PKI.
pub(crate) fn is_replaceable(authority: &Certificate, cluster: &Cluster) -> bool {
    authority.common_name() == Some(subject(cluster.names()).common_name) && authority.is_issued_by(authority)
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use kube_utils::pki::{Identity, Subject};
    use serde_json::json;

    use super::*;
    use crate::{
        api,
        certificates::{authority_secret, issue_authority},
        fixtures::{cluster, now},
    };

    /// The authority as it reads back from its Secret.
    fn stored(authority: &Authority) -> Authority {
        let mut secret = json!({"metadata": {}});
        json_patch::merge(&mut secret, &authority.patch());
        Authority::read(&serde_json::from_value(secret).unwrap()).unwrap()
    }

    fn member(authority: &Authority) -> Pod {
        let annotations = json!({api::TRUST_ANNOTATION: authority.trust()});
        serde_json::from_value(json!({"metadata": {"annotations": annotations}})).unwrap()
    }

    #[test]
    fn the_new_authority_signs_only_once_all_trust_it_and_the_old_one_goes_after_the_overlap() {
        let cluster = cluster(json!({"caRotation": {"id": "a", "overlap": "1h"}}));
        let mut old = Authority::from(issue_authority(cluster.names(), now()).unwrap());
        let partner = Identity::authority(&Subject::named("partner"), now()).unwrap();
        old.others.push(partner.certificate().clone());
        let advance = |from: &Authority, members: &[&Pod], minutes: i64| {
            let next = from.advanced(&cluster, members, now() + minutes.minutes()).unwrap();
            next.as_ref().map(stored)
        };

        let both = advance(&old, &[&member(&old)], 0).unwrap();
        assert_eq!((&both.signer, both.chain()), (&old.signer, None));
        assert_eq!(advance(&both, &[&member(&both), &member(&old)], 500), None);

        let reissued = advance(&both, &[&member(&both)], 0).unwrap();
        assert_eq!(Some(&reissued.signer), both.next.as_ref());
        assert_eq!(reissued.trust(), both.trust());
        assert!(reissued.chain().unwrap().is_issued_by(old.certificate()));
        assert_eq!(advance(&reissued, &[], 59), None);

        let retired = advance(&reissued, &[], 60).unwrap();
        assert_eq!((&retired.signer, &retired.others), (&reissued.signer, &old.others));
        assert_eq!(retired.is_trusted_by(&member(&both)), Some(true));
        assert_eq!(advance(&retired, &[], 500), None);
    }

    #[test]
    fn only_an_authority_of_our_kind_is_replaced_before_it_expires_and_a_new_one_not_for_an_old_request() {
        let cluster = cluster(json!({"caRotation": {"id": "a"}}));
        let is_replaced = |signer: &Identity, days: i64| {
            let authority = Authority::read(&authority_secret(&cluster, signer)).unwrap();
            let next = authority.advanced(&cluster, &[], now() + (days * 24).hours());
            next.unwrap().is_some()
        };
        let ours = issue_authority(cluster.names(), now()).unwrap();
        let theirs = Identity::authority(&Subject::named("company"), now()).unwrap();
        assert_eq!(
            [
                is_replaced(&ours, 3280),
                is_replaced(&ours, 3300),
                is_replaced(&theirs, 3300)
            ],
            [false, true, false]
        );
    }
}
