//! What a Lease says and when it may be taken, with no I/O. The fields are used as client-go uses
//! them, so that either kind of replica can follow the other.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::ResourceExt;
use tokio::time::Instant;

use crate::meta::annotation;

/// Holds the `renewTime` of a clean release, so that any later write of the record voids it.
const CLEAN_RELEASE: &str = "released-cleanly-at";

/// The Lease as last read, and since when it has looked that way on our own clock. The times
/// inside it are never compared with ours, so clock skew between nodes does not matter.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) spec: LeaseSpec,
    since: Instant,
}

impl Sighting {
    pub(super) fn new(spec: LeaseSpec, now: Instant) -> Self {
        Self { spec, since: now }
    }

    pub(super) fn update(&mut self, spec: &LeaseSpec, now: Instant) {
        if self.spec != *spec {
            *self = Self::new(spec.clone(), now);
        }
    }

    pub(super) fn holder(&self) -> Option<&str> {
        self.spec.holder_identity.as_deref().filter(|holder| !holder.is_empty())
    }

    /// Whether `identity` may write itself into the Lease.
    pub(super) fn is_open_to(&self, identity: &str, now: Instant) -> bool {
        let seconds = self
            .spec
            .lease_duration_seconds
            .and_then(|seconds| u64::try_from(seconds).ok());
        self.holder().is_none_or(|holder| holder == identity)
            || now.duration_since(self.since) >= Duration::from_secs(seconds.unwrap_or_default())
    }
}

/// The record after `identity` has taken or renewed it.
pub(super) fn claimed(previous: &LeaseSpec, identity: &str, duration: Duration, now: Timestamp) -> LeaseSpec {
    let renewed = LeaseSpec {
        renew_time: Some(MicroTime(now)),
        // Rounded up: others must not think the Lease shorter than we do.
        lease_duration_seconds: Some(i32::try_from(duration.as_millis().div_ceil(1_000)).unwrap_or(i32::MAX)),
        ..previous.clone()
    };
    if previous.holder_identity.as_deref() == Some(identity) {
        return renewed;
    }
    LeaseSpec {
        holder_identity: Some(identity.to_owned()),
        acquire_time: Some(MicroTime(now)),
        lease_transitions: Some(previous.lease_transitions.map_or(0, |count| count.saturating_add(1))),
        ..renewed
    }
}

/// The record after its holder has let go.
pub(super) fn released(previous: &LeaseSpec, now: Timestamp) -> LeaseSpec {
    LeaseSpec {
        holder_identity: Some(String::new()),
        lease_duration_seconds: Some(1),
        renew_time: Some(MicroTime(now)),
        ..previous.clone()
    }
}

/// Says on a Lease that has just been released that its holder left no write on its way.
pub(super) fn mark_clean(lease: &mut Lease) {
    let mark = release_time(lease).map(|time| (CLEAN_RELEASE.to_owned(), time));
    lease.annotations_mut().extend(mark);
}

pub(super) fn is_clean(lease: &Lease) -> bool {
    release_time(lease).is_some_and(|time| annotation(lease, CLEAN_RELEASE) == Some(&time))
}

pub(super) fn is_vacant(lease: &Lease) -> bool {
    lease
        .spec
        .as_ref()
        .and_then(|spec| spec.holder_identity.as_deref())
        .is_none_or(str::is_empty)
}

fn release_time(lease: &Lease) -> Option<String> {
    let spec = lease.spec.as_ref().filter(|_| is_vacant(lease))?;
    Some(format!("{:.6}", spec.renew_time.as_ref()?.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DURATION: Duration = Duration::from_secs(15);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn expiry_is_judged_by_how_long_the_record_has_stood_still() {
        // The holder's clock is decades behind ours.
        let first = claimed(&LeaseSpec::default(), "them", DURATION, at(0));
        let start = Instant::now();
        let after = |seconds| start + Duration::from_secs(seconds);
        let mut sighting = Sighting::new(first.clone(), start);
        assert!(!sighting.is_open_to("us", after(14)));
        assert!(sighting.is_open_to("them", after(0)));

        let second = claimed(&first, "them", DURATION, at(2));
        sighting.update(&second, after(10));
        sighting.update(&second, after(20));
        assert!(!sighting.is_open_to("us", after(24)));
        assert!(sighting.is_open_to("us", after(25)));
    }

    #[test]
    fn a_released_lease_is_open_at_once() {
        let spec = released(&claimed(&LeaseSpec::default(), "them", DURATION, at(0)), at(1));
        assert!(Sighting::new(spec, Instant::now()).is_open_to("us", Instant::now()));
    }

    #[test]
    fn only_the_very_release_that_was_marked_is_clean() {
        let spec = released(&LeaseSpec::default(), Timestamp::new(1, 123_456_789).unwrap());
        let mut lease = Lease {
            spec: Some(spec.clone()),
            ..Lease::default()
        };
        assert!(!is_clean(&lease));
        mark_clean(&mut lease);
        let stored: Lease = serde_json::from_value(serde_json::json!(lease)).unwrap();
        assert!(is_clean(&stored));
        for later in [claimed(&spec, "them", DURATION, at(2)), released(&spec, at(3))] {
            assert!(!is_clean(&Lease {
                spec: Some(later),
                ..stored.clone()
            }));
        }
    }

    #[test]
    fn transitions_count_changes_of_holder() {
        let first = claimed(&LeaseSpec::default(), "a", Duration::from_millis(1_500), at(1));
        let renewed = claimed(&first, "a", DURATION, at(2));
        let taken = claimed(&renewed, "b", DURATION, at(3));
        let summary = |spec: &LeaseSpec| (spec.lease_transitions, spec.acquire_time.as_ref().map(|time| time.0));
        assert_eq!(first.lease_duration_seconds, Some(2));
        assert_eq!(
            [&first, &renewed, &taken].map(summary),
            [(Some(0), Some(at(1))), (Some(0), Some(at(1))), (Some(1), Some(at(3)))]
        );
    }
}
