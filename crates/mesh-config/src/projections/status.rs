//! A status that anyone may have filled with anything.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_utils::{
    conditions,
    status::{self, PAUSED, READY, RECONCILING, STALLED},
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::api::PROJECTED_CONDITION;

const OUR_TYPES: [&str; 5] = [PROJECTED_CONDITION, READY, RECONCILING, STALLED, PAUSED];

/// Others' conditions are kept as they are, and anything else in the list is dropped.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(into = "Stored")]
pub(super) struct Status {
    observed_generation: Option<i64>,
    pub(super) ours: Vec<Condition>,
    others: Vec<Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    #[serde(skip_serializing_if = "Value::is_null")]
    observed_generation: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    conditions: Value,
}

impl<'de> Deserialize<'de> for Status {
    /// One that is nested too deeply to parse counts as empty.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored: Stored =
            serde_json::from_str(Box::<RawValue>::deserialize(deserializer)?.get()).unwrap_or_default();
        let mut status = Self {
            observed_generation: stored.observed_generation.as_i64(),
            ..Self::default()
        };
        for entry in stored.conditions.as_array().into_iter().flatten() {
            match entry["type"].as_str() {
                Some(type_) if !OUR_TYPES.contains(&type_) => status.others.push(entry.clone()),
                Some(type_) if conditions::find(&status.ours, type_).is_none() => {
                    status.ours.extend(Condition::deserialize(entry));
                }
                _ => {}
            }
        }
        Ok(status)
    }
}

impl From<Status> for Stored {
    fn from(status: Status) -> Self {
        let mut conditions = status.others;
        conditions.extend(status.ours.iter().map(|condition| json!(condition)));
        Self {
            observed_generation: status.observed_generation.into(),
            conditions: (!conditions.is_empty()).then_some(conditions).into(),
        }
    }
}

impl status::Status for Status {
    fn conditions_mut(&mut self) -> &mut Vec<Condition> {
        &mut self.ours
    }

    fn observed_generation_mut(&mut self) -> &mut Option<i64> {
        &mut self.observed_generation
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use kube_utils::conditions::Verdict;

    use super::*;

    fn step(before: &Value, verdict: Verdict, second: i64) -> Value {
        let mut status: Status = serde_json::from_str(&before.to_string()).unwrap();
        let now = Timestamp::from_second(second).unwrap();
        conditions::set(&mut status.ours, PROJECTED_CONDITION, verdict, Some(3), now);
        json!(status)
    }

    #[test]
    fn the_time_moves_only_when_the_status_flips() {
        let first = step(&Value::Null, Verdict::no("A", "a"), 1);
        assert_eq!(step(&first, Verdict::no("A", "a"), 2), first);
        let time = |status: Value| status["conditions"][0]["lastTransitionTime"].clone();
        assert_eq!(time(step(&first, Verdict::no("B", "b"), 2)), "1970-01-01T00:00:01Z");
        assert_eq!(time(step(&first, Verdict::yes("C", "c"), 2)), "1970-01-01T00:00:02Z");
    }

    #[test]
    fn other_conditions_stay_and_rubbish_goes() {
        let other = json!({"type": "Audited", "by": ["someone"]});
        let before = json!({"conditions": [1, {"type": "Projected", "status": []}, other, {"type": "Projected"}]});
        let ours = json!({
            "type": "Projected", "status": "True", "reason": "Projected", "message": "m",
            "observedGeneration": 3, "lastTransitionTime": "1970-01-01T00:00:00Z",
        });
        assert_eq!(
            step(&before, Verdict::yes("Projected", "m"), 0),
            json!({"conditions": [other, ours]})
        );
    }
}
