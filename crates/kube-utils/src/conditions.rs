//! Status conditions.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

/// The longest message that the standard condition schema allows.
const MESSAGE_LIMIT: usize = 32_768;

/// What a condition says, apart from its type and its times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    status: &'static str,
    reason: String,
    message: String,
}

impl Verdict {
    /// A condition that is `True`.
    pub fn yes(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            status: "True",
            reason: reason.into(),
            message: message.into(),
        }
    }

    /// A condition that is `False`.
    pub fn no(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            status: "False",
            ..Self::yes(reason, message)
        }
    }

    /// A condition that is `Unknown`.
    pub fn unknown(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            status: "Unknown",
            ..Self::yes(reason, message)
        }
    }
}

impl From<&Condition> for Verdict {
    fn from(condition: &Condition) -> Self {
        match condition.status.as_str() {
            "True" => Self::yes(&condition.reason, &condition.message),
            "False" => Self::no(&condition.reason, &condition.message),
            _ => Self::unknown(&condition.reason, &condition.message),
        }
    }
}

/// The condition of this type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// [`set`], or without a verdict removes the condition.
pub fn set_or_remove(
    conditions: &mut Vec<Condition>,
    type_: &str,
    verdict: Option<Verdict>,
    generation: Option<i64>,
    now: Timestamp,
) {
    match verdict {
        Some(verdict) => set(conditions, type_, verdict, generation, now),
        None => conditions.retain(|condition| condition.type_ != type_),
    }
}

/// Sets the condition of type `type_` in place, and leaves the others as they are.
///
/// `lastTransitionTime` moves only when the status does, so setting the same verdict again changes
/// nothing and causes no write.
pub fn set(conditions: &mut Vec<Condition>, type_: &str, verdict: Verdict, generation: Option<i64>, now: Timestamp) {
    let Verdict {
        status,
        reason,
        mut message,
    } = verdict;
    message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
    let existing = conditions.iter_mut().find(|condition| condition.type_ == type_);
    let last_transition_time = match &existing {
        Some(condition) if condition.status == status => condition.last_transition_time.clone(),
        _ => crate::time::stored(now),
    };
    let condition = Condition {
        type_: type_.to_owned(),
        status: status.to_owned(),
        reason,
        message,
        observed_generation: generation,
        last_transition_time,
    };
    match existing {
        Some(existing) => *existing = condition,
        None => conditions.push(condition),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millisecond: i64) -> Timestamp {
        Timestamp::from_millisecond(millisecond).unwrap()
    }

    #[test]
    fn the_time_moves_only_with_the_status() {
        let mut conditions = Vec::new();
        set(
            &mut conditions,
            "Ready",
            Verdict::no("Starting", ""),
            Some(1),
            at(1_500),
        );
        set(
            &mut conditions,
            "Other",
            Verdict::unknown("Unseen", ""),
            Some(1),
            at(2_000),
        );
        set(
            &mut conditions,
            "Ready",
            Verdict::no("Pulling", "slowly"),
            Some(2),
            at(3_000),
        );
        let ready = &conditions[0];
        assert_eq!((ready.reason.as_str(), ready.observed_generation), ("Pulling", Some(2)));
        assert_eq!(ready.last_transition_time.0, at(1_000));

        set(
            &mut conditions,
            "Ready",
            Verdict::yes("Running", ""),
            Some(2),
            at(4_000),
        );
        let times: Vec<_> = conditions
            .iter()
            .map(|condition| condition.last_transition_time.0)
            .collect();
        assert_eq!(times, [at(4_000), at(2_000)]);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let mut conditions = Vec::new();
        set(
            &mut conditions,
            "Ready",
            Verdict::no("Long", "€".repeat(20_000)),
            None,
            at(0),
        );
        assert_eq!(conditions[0].message, "€".repeat(MESSAGE_LIMIT / 3));
    }
}
