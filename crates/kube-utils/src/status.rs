//! The part of a status that is the same on every kind, as Flux and kstatus read it.
//!
//! | Field | Meaning |
//! |---|---|
//! | `observedGeneration` | The generation that the status speaks of |
//! | `Ready` | True only while the object is as its spec says |
//! | `Reconciling` | There only while the controller is still working, will try again, or waits for another object |
//! | `Stalled` | There only while someone has to edit this object, or decide what is to happen |
//! | `Paused` | There only while the object has the annotation [`PAUSED_ANNOTATION`] |

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Resource, core::object::HasStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Failure, Object,
    conditions::{self, Verdict},
    meta,
};

/// The type of the condition that sums up an object.
pub const READY: &str = "Ready";
/// The type of the condition that says that work goes on.
pub const RECONCILING: &str = "Reconciling";
/// The type of the condition that says that no work will help.
pub const STALLED: &str = "Stalled";
/// The type of the condition that says that the object is left alone.
pub const PAUSED: &str = "Paused";

/// The annotation that pauses the reconciling of one object.
pub const PAUSED_ANNOTATION: &str = "sextet/paused";

/// What a definition [with a default status](crate::crd::with_default_status) makes `observedGeneration`
/// until the first pass.
pub const UNOBSERVED: i64 = -1;

/// Whether the object is paused. Any value does that, such as the reason, unless it means no.
pub fn is_paused(object: &impl Resource) -> bool {
    let means_no = |value: &str| {
        ["false", "no", "off", "0"]
            .iter()
            .any(|no| value.trim().eq_ignore_ascii_case(no))
    };
    meta::annotation(object, PAUSED_ANNOTATION).is_some_and(|value| !means_no(value))
}

/// A status with the common fields. [`impl_status!`](crate::impl_status) implements it.
pub trait Status: Clone + Default + PartialEq + Serialize + Send + Sync + 'static {
    /// Its `conditions`.
    fn conditions_mut(&mut self) -> &mut Vec<Condition>;
    /// Its `observedGeneration`.
    fn observed_generation_mut(&mut self) -> &mut Option<i64>;
}

/// Implements [`Status`] for types with the fields `conditions` and `observed_generation` of [`Summary`].
#[macro_export]
macro_rules! impl_status {
    ($($status:ty),+) => {$(
        impl $crate::status::Status for $status {
            fn conditions_mut(&mut self) -> &mut Vec<$crate::k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition> {
                &mut self.conditions
            }

            fn observed_generation_mut(&mut self) -> &mut Option<i64> {
                &mut self.observed_generation
            }
        }
    )+};
}

/// A kind whose status the runtime writes. A derived custom resource is one if its status is a [`Status`].
pub trait Reported: Object {
    /// The type of its status.
    type Status: Status;

    /// The status as it is stored.
    fn stored_status(&self) -> Option<&Self::Status>;
}

impl<K: Object + HasStatus<Status: Status>> Reported for K {
    type Status = <K as HasStatus>::Status;

    fn stored_status(&self) -> Option<&Self::Status> {
        self.status()
    }
}

/// What the controller has made of the resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The generation that this status speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready; and Reconciling, Stalled or Paused while they are true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "crate::crd::conditions")]
    pub conditions: Vec<Condition>,
}

impl_status!(Summary);

/// How an object is doing, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    /// How it is doing.
    pub health: Health,
    /// Why, in `CamelCase`.
    pub reason: String,
    /// Why, for people. It should not change from pass to pass, and must hold no secret.
    pub message: String,
}

/// How an object is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It is as its spec says.
    Ready,
    /// It is not yet, and may get there as it is: in time, or when another object changes.
    Reconciling,
    /// It will not get there until someone edits it, or decides what is to happen.
    Stalled,
    /// It is not ready, and is not meant to be: it is suspended, say, or has expired.
    Inactive,
}

impl State {
    /// See [`Health::Ready`].
    pub fn ready(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            health: Health::Ready,
            reason: reason.into(),
            message: message.into(),
        }
    }

    /// See [`Health::Reconciling`].
    pub fn reconciling(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            health: Health::Reconciling,
            ..Self::ready(reason, message)
        }
    }

    /// See [`Health::Stalled`].
    pub fn stalled(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            health: Health::Stalled,
            ..Self::ready(reason, message)
        }
    }

    /// See [`Health::Inactive`].
    pub fn inactive(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            health: Health::Inactive,
            ..Self::ready(reason, message)
        }
    }

    /// What stored conditions say, such as a child's. `None` if they have no `Ready`.
    pub fn of(stored: &[Condition]) -> Option<Self> {
        let ready = conditions::find(stored, READY)?;
        let holds = |type_| conditions::find(stored, type_).is_some_and(|condition| condition.status == "True");
        let health = match () {
            () if holds(READY) => Health::Ready,
            () if holds(STALLED) => Health::Stalled,
            () if holds(RECONCILING) => Health::Reconciling,
            () => Health::Inactive,
        };
        Some(Self {
            health,
            ..Self::ready(&ready.reason, &ready.message)
        })
    }

    /// Whether it is [`Health::Ready`].
    pub fn is_ready(&self) -> bool {
        self.health == Health::Ready
    }

    /// Puts it into the common fields of the status of an object at `generation`.
    pub fn write_to(&self, status: &mut impl Status, generation: Option<i64>, now: Timestamp) {
        *status.observed_generation_mut() = generation;
        let yes = Verdict::yes(&self.reason, &self.message);
        let ready = if self.is_ready() {
            yes.clone()
        } else {
            Verdict::no(&self.reason, &self.message)
        };
        let while_it_is = |health| (self.health == health).then(|| yes.clone());
        let verdicts = [
            (READY, Some(ready)),
            (RECONCILING, while_it_is(Health::Reconciling)),
            (STALLED, while_it_is(Health::Stalled)),
            (PAUSED, None),
        ];
        for (type_, verdict) in verdicts {
            conditions::set_or_remove(status.conditions_mut(), type_, verdict, generation, now);
        }
    }
}

impl From<&Failure> for State {
    fn from(failure: &Failure) -> Self {
        let state = Self::reconciling(failure.condition_reason(), failure.message());
        if failure.is_stalled() && !failure.is_blocked() {
            Self {
                health: Health::Stalled,
                ..state
            }
        } else {
            state
        }
    }
}

/// Marks the status of a paused object. `seen` is what could be told without writing; it counts only
/// for the generation that has been reconciled. Otherwise `Ready` is unknown.
#[cfg_attr(not(any(test, feature = "runtime")), expect(dead_code))]
pub(crate) fn write_paused(status: &mut impl Status, seen: Option<&State>, generation: Option<i64>, now: Timestamp) {
    let message = format!("reconciling is paused by the annotation {PAUSED_ANNOTATION}");
    let since = conditions::find(status.conditions_mut(), PAUSED).cloned();
    // Another project's definition may drop the field, and keep the conditions.
    let ready = conditions::find(status.conditions_mut(), READY).filter(|ready| ready.status != "Unknown");
    let of_ready = ready.and_then(|ready| ready.observed_generation);
    let reconciled = status.observed_generation_mut().or(of_ready);
    match seen.filter(|_| reconciled == generation) {
        Some(state) => state.write_to(status, generation, now),
        None => conditions::set(
            status.conditions_mut(),
            READY,
            Verdict::unknown(PAUSED, &message),
            generation,
            now,
        ),
    }
    let all = status.conditions_mut();
    all.retain(|condition| ![RECONCILING, STALLED, PAUSED].contains(&condition.type_.as_str()));
    all.extend(since);
    conditions::set(all, PAUSED, Verdict::yes(PAUSED, message), generation, now);
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;

    fn shown(status: &Summary) -> Vec<String> {
        let line = |it: &Condition| format!("{}={} {}", it.type_, it.status, it.reason);
        status.conditions.iter().map(line).collect()
    }

    #[test]
    fn each_state_has_its_conditions_and_reads_back() {
        let mut status = Summary::default();
        conditions::set(
            &mut status.conditions,
            "Other",
            Verdict::yes("Theirs", ""),
            None,
            Timestamp::UNIX_EPOCH,
        );
        let waiting = Failure::waiting("Slow", "", Duration::ZERO);
        for (state, expected) in [
            (
                State::from(&waiting),
                &["Ready=False Slow", "Reconciling=True Slow"][..],
            ),
            (
                State::from(&Failure::stalled("Bad", "")),
                &["Ready=False Bad", "Stalled=True Bad"],
            ),
            (
                State::from(&Failure::transient("")),
                &["Ready=False ReconcilerError", "Reconciling=True ReconcilerError"],
            ),
            (State::inactive("Off", ""), &["Ready=False Off"]),
            (State::ready("Fine", ""), &["Ready=True Fine"]),
        ] {
            state.write_to(&mut status, Some(3), Timestamp::UNIX_EPOCH);
            assert_eq!(shown(&status), [&["Other=True Theirs"], expected].concat());
            assert_eq!(
                (status.observed_generation, State::of(&status.conditions)),
                (Some(3), Some(state))
            );
        }
    }

    #[test]
    fn a_paused_object_is_not_ready_for_a_spec_that_it_has_not_been_given() {
        let fine = State::ready("Fine", "");
        let mut status = Summary::default();
        fine.write_to(&mut status, Some(1), Timestamp::UNIX_EPOCH);
        write_paused(&mut status, Some(&fine), Some(1), Timestamp::UNIX_EPOCH);
        assert_eq!(shown(&status), ["Ready=True Fine", "Paused=True Paused"]);
        let before = status.clone();
        write_paused(&mut status, Some(&fine), Some(1), Timestamp::MAX);
        assert_eq!(status, before);

        write_paused(&mut status, Some(&fine), Some(2), Timestamp::UNIX_EPOCH);
        assert_eq!(shown(&status), ["Ready=Unknown Paused", "Paused=True Paused"]);
        assert_eq!(status.observed_generation, Some(1));
    }

    #[test]
    fn any_value_pauses_unless_it_means_no() {
        for (value, expected) in [
            ("true", true),
            ("", true),
            ("moving", true),
            ("False ", false),
            ("0", false),
        ] {
            let mut map = ConfigMap::default();
            map.metadata.annotations = Some([(PAUSED_ANNOTATION.into(), value.into())].into());
            assert_eq!(is_paused(&map), expected, "{value:?}");
        }
    }
}
