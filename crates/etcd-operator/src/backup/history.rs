use std::time::Duration;

use jiff::Timestamp;
use kube_utils::{Backoff, time::later};

use crate::{
    api::{BackupAttempt, BackupStatus},
    spec::Schedule,
};

const RETRY: Backoff = Backoff::new(Duration::from_secs(10), Duration::from_mins(10));
const MOST_FAILURES: usize = 10;
const MOST_ENTRIES: usize = 100;

/// Whether two backups have been due since this one.
pub(super) fn is_overdue(schedule: &Schedule, last: &BackupAttempt, now: Timestamp) -> bool {
    last.execute_time
        .as_ref()
        .is_some_and(|time| now > schedule.after(schedule.after(time.0)))
}

/// When the next attempt may begin. An urgent one waits only for the retry of a failure, which
/// counts from its end if that is known.
pub(crate) fn next_due(
    schedule: &Schedule,
    status: Option<&BackupStatus>,
    failed_at: Option<Timestamp>,
    is_urgent: bool,
) -> Timestamp {
    let Some(status) = status else { return Timestamp::MIN };
    let history = &status.backup_status_history;
    let failures = history.iter().take_while(|attempt| !attempt.succeeded).count();
    let pause = RETRY.after(u32::try_from(failures).unwrap_or(u32::MAX));
    let retry = last_began_at(status).max(failed_at).map(|time| later(time, pause));
    let regular = status
        .last_succeeded_time
        .as_ref()
        .filter(|_| !is_urgent)
        .map(|time| schedule.after(time.0));
    retry.max(regular).unwrap_or(Timestamp::MIN).max(next_key_at(status))
}

/// A second after the last attempt, since that is all that sets two keys apart.
pub(crate) fn next_key_at(status: &BackupStatus) -> Timestamp {
    last_began_at(status).map_or(Timestamp::MIN, |time| later(time, Duration::from_secs(1)))
}

fn last_began_at(status: &BackupStatus) -> Option<Timestamp> {
    status
        .backup_status_history
        .first()?
        .execute_time
        .as_ref()
        .map(|time| time.0)
}

/// Puts `attempt` at the front of the history, unless it is there, and trims the rest.
pub(crate) fn record(status: &mut BackupStatus, attempt: &BackupAttempt, kept: Option<usize>) {
    if status.backup_status_history.contains(attempt) {
        return;
    }
    status.succeeded = attempt.succeeded;
    if attempt.succeeded {
        status.last_succeeded_time.clone_from(&attempt.execute_time);
    }
    status.backup_status_history.insert(0, attempt.clone());
    let mut successes = 0;
    let mut failures = 0;
    status.backup_status_history.retain(|attempt| {
        let is_past_the_last = kept.is_some_and(|kept| successes >= kept);
        successes += usize::from(attempt.succeeded);
        failures += usize::from(!attempt.succeeded);
        !is_past_the_last && (attempt.succeeded || failures <= MOST_FAILURES)
    });
    status.backup_status_history.truncate(MOST_ENTRIES);
}

/// Takes what is from before `cutoff` out of the history, unless it is the newest.
pub(crate) fn forget_before(status: &mut BackupStatus, cutoff: Timestamp) {
    let mut is_newest = true;
    status.backup_status_history.retain(|attempt| {
        let stays = is_newest || attempt.execute_time.as_ref().is_none_or(|time| time.0 >= cutoff);
        is_newest &= !attempt.succeeded;
        stays
    });
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;
    use crate::{api::BackupSpec, spec::BackupPolicy};

    fn policy(interval_in_seconds: i64, max_backups: i64) -> BackupPolicy {
        let spec = BackupSpec {
            interval_in_seconds,
            max_backups,
            ..BackupSpec::default()
        };
        BackupPolicy::new(&spec).unwrap()
    }

    /// One attempt a second, oldest first: `s` succeeds and `f` fails.
    fn after(attempts: &str, max_backups: i64) -> BackupStatus {
        let mut status = BackupStatus::default();
        for (letter, second) in attempts.chars().zip(0..) {
            let execute_time = Some(Time(Timestamp::from_second(second).unwrap()));
            let attempt = BackupAttempt {
                succeeded: letter == 's',
                execute_time,
                ..BackupAttempt::default()
            };
            let kept = policy(0, max_backups).kept;
            record(&mut status, &attempt, kept);
            record(&mut status, &attempt, kept);
        }
        status
    }

    fn letters(status: &BackupStatus) -> String {
        status
            .backup_status_history
            .iter()
            .rev()
            .map(|attempt| if attempt.succeeded { 's' } else { 'f' })
            .collect()
    }

    #[test]
    fn the_history_ends_at_the_last_kept_backup() {
        assert_eq!(letters(&after("sfsfsf", 2)), "sfsf");
        assert_eq!(
            [0, -1].map(|max_backups| letters(&after(&"s".repeat(150), max_backups)).len()),
            [96, 100]
        );
    }

    #[test]
    fn age_takes_all_but_the_newest_success() {
        let left = |cutoff| {
            let mut status = after("sssff", 0);
            forget_before(&mut status, Timestamp::from_second(cutoff).unwrap());
            letters(&status)
        };
        assert_eq!([left(1), left(100)], ["ssff", "sff"]);
    }

    #[test]
    fn failures_never_push_out_a_success() {
        let status = after(&format!("s{}", "f".repeat(200)), 1);
        assert_eq!(letters(&status), format!("s{}", "f".repeat(10)));
        assert_eq!(
            (status.succeeded, status.last_succeeded_time),
            (false, Some(Time(Timestamp::UNIX_EPOCH)))
        );
    }

    #[test]
    fn the_interval_follows_a_success_and_a_growing_pause_a_failure() {
        let due = |attempts: &str, interval_in_seconds, is_urgent| {
            next_due(
                &policy(interval_in_seconds, 0).schedule,
                Some(&after(attempts, 0)),
                None,
                is_urgent,
            )
            .as_second()
        };
        assert_eq!(
            [
                due("s", 3600, false),
                due("s", 0, false),
                due("s", -5, false),
                due("s", 3600, true)
            ],
            [3600, 900, 900, 1]
        );
        assert_eq!(
            [
                due("f", 3600, false),
                due("ff", 3600, true),
                due("ffffffffffff", 1, false)
            ],
            [10, 21, 611]
        );
        assert_eq!(due("s", i64::MAX, false), Timestamp::MAX.as_second());
        assert_eq!(next_due(&policy(0, 0).schedule, None, None, false), Timestamp::MIN);
        let ended = Timestamp::from_second(500).ok();
        assert_eq!(
            next_due(&policy(0, 0).schedule, Some(&after("f", 0)), ended, false).as_second(),
            510
        );
    }
}
