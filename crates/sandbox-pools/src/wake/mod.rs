//! When the next pass over an object is due.

mod streak;

use std::time::Duration;

use jiff::Timestamp;
use kube_utils::{Cache, Change, Failure, Key, Next, Object, owner::controller_key, time::until};

pub(crate) use self::streak::Streak;

/// Timers run on the monotonic clock and deadlines on the wall clock, which can jump.
const LONGEST_SLEEP: Duration = Duration::from_mins(5);
/// How often to look for a pool or a template that is missing.
pub(crate) const MISSING_RECHECK: Duration = Duration::from_mins(1);

/// The timer for the earliest of some deadlines.
pub(crate) fn timer(deadlines: impl IntoIterator<Item = Option<Timestamp>>, now: Timestamp) -> Option<Duration> {
    let earliest = deadlines.into_iter().flatten().min()?;
    Some(until(earliest, now).min(LONGEST_SLEEP))
}

/// The end of a pass whose timer has to fire whether or not it has failed.
pub(crate) fn within(timer: Option<Duration>, failure: Option<Failure>) -> Result<Next, Failure> {
    failure.map_or(Ok(timer.into()), |failure| Err(failure.waking_within(timer)))
}

/// Also by name, so that an owner hears when a foreign namesake of its child goes.
pub(crate) fn owner_and_namesake<O: Object, K: Object>(
    owners: &Cache<O>,
) -> impl Fn(&Change<K>) -> Vec<Key> + use<O, K> {
    let owners = owners.clone();
    move |change| {
        let keys = change
            .states()
            .filter_map(controller_key::<O>)
            .chain([change.key().clone()]);
        keys.filter(|key| owners.get(key).is_some()).collect()
    }
}
