//! Notices when an object is given the same write again and again, with no write of ours to those fields between.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::{fields::Fields, write::Write};
use crate::{Backoff, Object, meta};

/// A person who tries an edit a few times is not in a duel.
const FREE_REPEATS: u32 = 5;
const DUEL: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_mins(1));
/// A write that has stood for this long was not undone by a rival.
const PEACE: Duration = Duration::from_mins(2);
/// A write that admission changes is tried again after this long, in case the webhook has gone.
const ACCEPTANCE: Duration = Duration::from_hours(1);
/// For one object.
const MOST_RECORDS: usize = 8;
/// These differ between two writes that mean the same.
const VOLATILE: [&str; 2] = ["lastTransitionTime", "resourceVersion"];

/// For each object that has been written lately, the writes that no later one has overlapped.
#[derive(Default)]
pub(crate) struct Repeats(Mutex<Records>);

#[derive(Default)]
struct Records {
    latest: HashMap<u64, Vec<Record>>,
    swept_at: Option<Instant>,
}

struct Record {
    content: u64,
    fields: Fields,
    times: u32,
    sent_at: Instant,
    /// What admission made of the fields that the write sets, if that is not what it asked for.
    admitted: Option<u64>,
    rival: Option<Box<str>>,
}

/// A write, as far as it matters here.
pub(super) struct Attempt<'a> {
    target: u64,
    /// None if repeating it means nothing.
    content: Option<u64>,
    changes_existing: bool,
    pub(super) body: &'a Value,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Send,
    /// The object is as admission has left it after this very write.
    Skip,
    HoldBack(Duration),
}

impl<'a> Attempt<'a> {
    pub(super) fn of<K: Object>(manager: &str, write: &'a Write<'_, K>) -> Self {
        let body = write.body();
        let kind = K::kind(&());
        // Pods are evicted by design, and the others are not repairs.
        let is_routine = body.is_null()
            || matches!(&*kind, "Event" | "Lease")
            || (write.current().is_none() && (kind == "Pod" || body["metadata"]["name"].is_null()));
        let mut content = DefaultHasher::new();
        write.current().map(meta::uid).hash(&mut content);
        if !write.is_repeat && !is_routine {
            add_lasting(body, &mut content);
        }
        let mut target = DefaultHasher::new();
        (manager, kind, write.key(), write.verb() == "status").hash(&mut target);
        Self {
            target: target.finish(),
            content: (!is_routine).then(|| content.finish()),
            changes_existing: write.current().is_some(),
            body,
        }
    }
}

impl Repeats {
    /// What to do with `attempt`, which would change `current`.
    pub(super) fn judge(&self, attempt: &Attempt<'_>, current: Option<&Value>, now: Instant) -> Verdict {
        let mut records = self.0.lock();
        let Some(record) = records.repeated_by(attempt, now) else {
            return Verdict::Send;
        };
        if record.admitted.is_some() && record.admitted == current.map(|current| overwritten(attempt.body, current)) {
            return Verdict::Skip;
        }
        let due = record.sent_at + DUEL.after((record.times + 1).saturating_sub(FREE_REPEATS));
        if due > now {
            Verdict::HoldBack(due - now)
        } else {
            Verdict::Send
        }
    }

    /// Notes that `attempt` has left the object as `stored` gives it.
    pub(super) fn record(&self, attempt: &Attempt<'_>, stored: impl FnOnce() -> Value, now: Instant) {
        let mut records = self.0.lock();
        records.sweep(now);
        let mut kept = records.latest.remove(&attempt.target).unwrap_or_default();
        let Some(content) = attempt.content else { return };
        let position = kept.iter().position(|record| record.is_repeated_by(attempt, now));
        let earlier = position.map(|position| kept.remove(position));
        let fields = if attempt.changes_existing {
            Fields::of(attempt.body)
        } else {
            Fields::All
        };
        kept.retain(|record| !record.fields.overlap(&fields));
        kept.truncate(MOST_RECORDS - 1);
        // Only a repeat is compared with its result, since nearly every write is none.
        let stored = (earlier.is_some() && attempt.changes_existing).then(stored);
        let changed = stored.filter(|stored| !holds(attempt.body, stored));
        let record = Record {
            content,
            fields,
            times: earlier.as_ref().map_or(1, |earlier| earlier.times.saturating_add(1)),
            sent_at: now,
            admitted: changed.map(|stored| overwritten(attempt.body, &stored)),
            rival: earlier.and_then(|earlier| earlier.rival),
        };
        kept.reserve_exact(1);
        kept.insert(0, record);
        records.latest.insert(attempt.target, kept);
    }

    pub(super) fn rival(&self, attempt: &Attempt<'_>) -> Option<String> {
        let mut records = self.0.lock();
        records
            .repeated_by(attempt, Instant::now())?
            .rival
            .as_deref()
            .map(str::to_owned)
    }

    pub(super) fn set_rival(&self, attempt: &Attempt<'_>, rival: Option<String>) {
        if let Some(record) = self.0.lock().repeated_by(attempt, Instant::now()) {
            record.rival = rival.map(String::into_boxed_str);
        }
    }
}

impl Records {
    fn repeated_by(&mut self, attempt: &Attempt<'_>, now: Instant) -> Option<&mut Record> {
        let mut kept = self.latest.get_mut(&attempt.target)?.iter_mut();
        kept.find(|record| record.is_repeated_by(attempt, now))
    }

    fn sweep(&mut self, now: Instant) {
        if now > *self.swept_at.get_or_insert(now) + PEACE {
            self.latest
                .retain(|_, kept| kept.iter().any(|record| record.counts_at(now)));
            self.latest.shrink_to_fit();
            self.swept_at = Some(now);
        }
    }
}

impl Record {
    fn is_repeated_by(&self, attempt: &Attempt<'_>, now: Instant) -> bool {
        Some(self.content) == attempt.content && self.counts_at(now)
    }

    fn counts_at(&self, now: Instant) -> bool {
        now < self.sent_at + if self.admitted.is_some() { ACCEPTANCE } else { PEACE }
    }
}

fn add_lasting(value: &Value, hasher: &mut DefaultHasher) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| !VOLATILE.contains(&name.as_str())) {
                name.hash(hasher);
                add_lasting(field, hasher);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| add_lasting(item, hasher)),
        _ => value.hash(hasher),
    }
}

/// Covers the values in `object` that the merge patch `body` would replace.
pub(crate) fn overwritten(body: &Value, object: &Value) -> u64 {
    fn add(body: &Value, found: &Value, hasher: &mut DefaultHasher) {
        match body {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| add(field, &found[name], hasher)),
            _ => found.hash(hasher),
        }
    }
    let mut hasher = DefaultHasher::new();
    add(body, object, &mut hasher);
    hasher.finish()
}

/// Whether `object` is as the merge patch `body` says.
fn holds(body: &Value, object: &Value) -> bool {
    match body {
        Value::Object(fields) => fields.iter().all(|(name, field)| holds(field, &object[name])),
        _ => body == object,
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{ConfigMap, Pod};
    use serde_json::json;

    use super::*;

    fn map(colour: &str) -> Value {
        json!({"metadata": {"name": "m", "uid": "u"}, "data": {"colour": colour}})
    }

    /// Asks, at each of `seconds`, to turn a map from one colour to another. Admission may have its own.
    fn verdicts(asked: &[(u64, &str, &str)], admitted: Option<&str>) -> Vec<Verdict> {
        let repeats = Repeats::default();
        let start = Instant::now();
        let ask = |&(second, from, to): &(u64, &str, &str)| {
            let now = start + Duration::from_secs(second);
            let current: ConfigMap = serde_json::from_value(map(from)).unwrap();
            let write = Write::patch(&current, json!({"data": {"colour": to}}));
            let attempt = Attempt::of("test", &write);
            let verdict = repeats.judge(&attempt, Some(&map(from)), now);
            if verdict == Verdict::Send {
                repeats.record(&attempt, || map(admitted.unwrap_or(to)), now);
            }
            verdict
        };
        asked.iter().map(ask).collect()
    }

    #[test]
    fn a_duel_slows_down_and_peace_ends_it() {
        let seconds = [0, 0, 0, 0, 0, 0, 2, 2, 6, 7, 200, 200];
        let held: Vec<u64> = verdicts(&seconds.map(|second| (second, "red", "blue")), None)
            .iter()
            .map(|verdict| match verdict {
                Verdict::HoldBack(wait) => wait.as_secs(),
                _ => 0,
            })
            .collect();
        assert_eq!(held, [0, 0, 0, 0, 0, 2, 0, 4, 0, 7, 0, 0]);
    }

    #[test]
    fn something_new_is_never_held_back() {
        let mut asked = vec![(0, "red", "blue"); 6];
        asked.push((0, "red", "green"));
        assert_eq!(verdicts(&asked, None).last(), Some(&Verdict::Send));

        let toggles = [(0, "red", "blue"), (0, "blue", "red")].repeat(10);
        assert!(verdicts(&toggles, None).iter().all(|verdict| *verdict == Verdict::Send));
    }

    #[test]
    fn what_admission_makes_of_a_write_is_accepted_and_a_later_edit_is_not() {
        let asked = [
            (0, "red", "blue"),
            (0, "navy", "blue"),
            (600, "navy", "blue"),
            (600, "red", "blue"),
        ];
        assert_eq!(
            verdicts(&asked, Some("navy")),
            [Verdict::Send, Verdict::Send, Verdict::Skip, Verdict::Send]
        );
    }

    #[test]
    fn a_write_to_other_fields_hides_no_duel() {
        let repeats = Repeats::default();
        let now = Instant::now();
        let current: ConfigMap = serde_json::from_value(map("red")).unwrap();
        let is_sent = |round: usize| {
            let field = ["colour", "size"][round % 2];
            let write = Write::patch(&current, json!({"data": {field: "ours"}}));
            let attempt = Attempt::of("test", &write);
            let verdict = repeats.judge(&attempt, None, now);
            repeats.record(&attempt, || attempt.body.clone(), now);
            verdict == Verdict::Send
        };
        assert_eq!((0..20).filter(|round| is_sent(*round)).count(), 10);
    }

    #[test]
    fn evictions_are_no_duel() {
        let object = json!({"metadata": {"name": "web"}});
        assert!(Attempt::of("test", &Write::<Pod>::create(&object)).content.is_none());
        assert!(
            Attempt::of("test", &Write::<ConfigMap>::create(&object))
                .content
                .is_some()
        );
    }
}
