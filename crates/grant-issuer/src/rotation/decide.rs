//! The next step of a key rotation. No I/O.

use std::time::Duration;

use jiff::Timestamp;
use kube_utils::time::later;

use crate::{KeyError, PrivateKey, keys::record::Record};

/// An agent fetches keys at most once a minute, and the JWKS may be cached for another.
const MARGIN: Duration = Duration::from_mins(2);

impl Record {
    /// The record as it should be at `now`. `last_expiry` gives, for a key id, when the last token
    /// that it signed expires.
    pub(super) fn advanced(
        &self,
        period: Option<Duration>,
        now: Timestamp,
        last_expiry: impl Fn(&str) -> Option<Timestamp>,
    ) -> Result<Self, KeyError> {
        let mut new = self.clone();
        let keys = &mut new.keys;
        if self.promote_at.is_some_and(|at| at <= now)
            && let Some(next) = keys.next.take()
        {
            keys.retired
                .extend(keys.signing.replace(next).map(|old| old.public().clone()));
        }
        // An operator may have moved a key back into use by hand.
        let signing = keys.signing.as_ref().map(|key| key.public().kid());
        keys.next.take_if(|next| Some(next.public().kid()) == signing);
        keys.retired.retain(|key| Some(key.kid()) != signing);

        let deadline = |kid: &str| match (self.retire_at.get(kid), last_expiry(kid)) {
            (Some(at), _) if now < *at => *at,
            // A token that was being minted during the promotion can outlast the first estimate.
            (Some(at), expiry) => expiry.map_or(*at, after_margin),
            (None, expiry) => after_margin(expiry.map_or(now, |expiry| expiry.max(now))),
        };
        new.retire_at = keys
            .retired
            .iter()
            .map(|key| (key.kid().to_owned(), deadline(key.kid())))
            .filter(|(_, at)| now < *at)
            .collect();
        keys.retired.retain(|key| new.retire_at.contains_key(key.kid()));

        new.promote_at = self.promote_at.filter(|_| keys.next.is_some());
        let is_requested = self.request.is_some() && self.request != self.rotated_for;
        if keys.next.is_none() && (is_requested || self.next_rotation(period).is_some_and(|at| at <= now)) {
            keys.next = Some(PrivateKey::generate()?);
            (new.rotated_at, new.rotated_for) = (Some(now), self.request.clone());
        }
        new.promote_at = new.promote_at.or(keys.next.as_ref().map(|_| after_margin(now)));
        Ok(new)
    }

    /// Whether [`advanced`](Self::advanced) will rely on `last_expiry`.
    pub(super) fn needs_expiries(&self, now: Timestamp) -> bool {
        let is_open = |kid: &str| self.retire_at.get(kid).is_none_or(|at| *at <= now);
        self.promote_at.is_some_and(|at| at <= now) || self.keys.retired.iter().any(|key| is_open(key.kid()))
    }

    pub(super) fn next_deadline(&self, period: Option<Duration>) -> Option<Timestamp> {
        self.retire_at
            .values()
            .copied()
            .chain(self.promote_at.or(self.next_rotation(period)))
            .min()
    }

    fn next_rotation(&self, period: Option<Duration>) -> Option<Timestamp> {
        Some(later(self.rotated_at.or(self.created_at)?, period?))
    }
}

/// Rounded up, since the annotations hold whole seconds.
fn after_margin(time: Timestamp) -> Timestamp {
    let past = later(time, MARGIN + Duration::from_nanos(999_999_999));
    Timestamp::from_second(past.as_second()).unwrap_or(past)
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use kube_utils::Key;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::ROTATE_ANNOTATION,
        fixtures::{EC_KEY, KEY, at, key, merged},
        keys::record::new_secret,
    };

    /// The key Secret, which every step reads afresh as a new leader would.
    struct KeySecret {
        secret: Value,
        period: Option<Duration>,
        last_expiry: Option<Timestamp>,
    }

    impl KeySecret {
        fn new(patch: &Value) -> Self {
            let secret = merged(
                json!(new_secret(&Key::new("system", "key"), &key())),
                &json!({"metadata": {"creationTimestamp": at("0")}}),
            );
            Self {
                secret: merged(secret, patch),
                period: None,
                last_expiry: None,
            }
        }

        fn requested() -> Self {
            Self::new(&request("1"))
        }

        fn record(&self) -> Record {
            Record::read(&serde_json::from_value(self.secret.clone()).unwrap()).unwrap()
        }

        /// Advances, and tells what part the original key plays and how many keys are published.
        fn step(&mut self, now: &str) -> (&'static str, usize) {
            let before = self.record();
            let expiry = self.last_expiry.filter(|_| before.needs_expiries(at(now)));
            let patch = before.patch_to(&before.advanced(self.period, at(now), |_| expiry).unwrap());
            json_patch::merge(&mut self.secret, &patch);
            let keys = self.record().keys;
            let part = match (keys.signing == Some(key()), keys.retired.contains(key().public())) {
                (true, false) => "signing",
                (false, true) => "retired",
                (false, false) => "gone",
                (true, true) => "both",
            };
            (part, keys.published().len())
        }
    }

    fn request(value: &str) -> Value {
        json!({"metadata": {"annotations": {ROTATE_ANNOTATION: value}}})
    }

    #[test]
    fn nothing_happens_unasked() {
        let mut secret = KeySecret::new(&json!({}));
        assert_eq!(secret.step("9000h"), ("signing", 1));
        assert_eq!(
            (&secret.secret, secret.record().next_deadline(None)),
            (&KeySecret::new(&json!({})).secret, None)
        );
    }

    #[test]
    fn a_key_is_published_before_it_signs_and_after_its_last_token() {
        let mut secret = KeySecret {
            last_expiry: Some(at("10m")),
            ..KeySecret::requested()
        };
        assert_eq!([secret.step("500ms"), secret.step("2m")], [("signing", 2); 2]);
        assert_eq!(secret.record().next_deadline(None), Some(at("2m1s")));
        assert_eq!([secret.step("2m1s"), secret.step("11m59s")], [("retired", 2); 2]);
        assert_eq!(secret.record().next_deadline(None), Some(at("12m")));
        assert_eq!([secret.step("12m"), secret.step("24h")], [("gone", 1); 2]);
        assert_eq!(
            secret.secret["data"].as_object().unwrap().keys().collect::<Vec<_>>(),
            ["key.json"]
        );
    }

    #[test]
    fn a_token_found_late_extends_the_deadline() {
        let mut secret = KeySecret::requested();
        assert_eq!([secret.step("0"), secret.step("2m")], [("signing", 2), ("retired", 2)]);
        secret.last_expiry = Some(at("1h"));
        assert_eq!(
            [secret.step("4m"), secret.step("1h1m59s"), secret.step("1h2m")],
            [("retired", 2), ("retired", 2), ("gone", 1)]
        );
    }

    #[test]
    fn a_request_during_a_rotation_waits_its_turn() {
        let mut secret = KeySecret::requested();
        secret.step("0");
        json_patch::merge(&mut secret.secret, &request("2"));
        assert_eq!(
            [secret.step("1m"), secret.step("2m"), secret.step("3m59s")],
            [("signing", 2), ("retired", 3), ("retired", 3)]
        );
        assert_eq!(secret.record().promote_at, Some(at("4m")));
    }

    #[test]
    fn a_period_counts_from_the_last_rotation() {
        let mut secret = KeySecret {
            period: Some(Duration::from_hours(1)),
            ..KeySecret::new(&json!({}))
        };
        let steps = ["59m", "1h", "1h2m", "1h59m", "2h"].map(|now| secret.step(now));
        assert_eq!(
            steps,
            [("signing", 1), ("signing", 2), ("retired", 2), ("gone", 1), ("gone", 2)]
        );
    }

    #[test]
    fn a_next_key_added_by_hand_gets_its_time_and_keeps_its_id() {
        let mut secret = KeySecret::new(&json!({"data": {"next.json": BASE64_STANDARD.encode(EC_KEY)}}));
        assert_eq!(
            [secret.step("1h"), secret.step("1h2m")],
            [("signing", 2), ("retired", 2)]
        );
        assert_eq!(secret.record().keys.published()[0].kid(), "mine");
    }

    #[test]
    fn a_next_key_with_the_signing_keys_id_is_refused_and_not_lost() {
        let secret = KeySecret::new(
            &json!({"data": {"next.json": BASE64_STANDARD.encode(EC_KEY.replace("mine", key().public().kid()))}}),
        );
        let error = Record::read(&serde_json::from_value(secret.secret).unwrap()).unwrap_err();
        assert_eq!(
            error.to_string(),
            "secret system/key next.json: its kid is that of a different key"
        );
    }

    #[test]
    fn a_retired_key_put_back_by_hand_is_no_longer_retired() {
        let mut secret = KeySecret::requested();
        secret.step("0");
        secret.step("2m");
        secret.secret["data"]["key.json"] = BASE64_STANDARD.encode(KEY).into();
        assert_eq!(secret.step("3m"), ("signing", 1));
    }
}
