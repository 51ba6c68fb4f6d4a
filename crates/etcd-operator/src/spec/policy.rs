//! When backups are taken and verified, and which are kept.

use std::time::Duration;

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{Timestamp, tz::TimeZone};
use kube_utils::{
    text::excerpt,
    time::{later, until},
};

use super::{InvalidSpec, refusal::duration};
use crate::api::BackupSpec;

const DEFAULT_INTERVAL: Duration = Duration::from_mins(15);
/// A day's worth, at that interval.
const DEFAULT_KEPT: usize = 96;

#[derive(Clone, Debug)]
pub(crate) struct BackupPolicy {
    pub(crate) schedule: Schedule,
    /// How many backups to keep, unless it is all.
    pub(crate) kept: Option<usize>,
    pub(crate) max_age: Option<Duration>,
    pub(crate) verification: Option<Schedule>,
}

#[derive(Clone, Debug)]
pub(crate) enum Schedule {
    Every(Duration),
    /// In UTC.
    Cron(Box<Cron>),
}

impl BackupPolicy {
    pub(crate) fn new(spec: &BackupSpec) -> Result<Self, InvalidSpec> {
        let seconds = u64::try_from(spec.interval_in_seconds).ok();
        let interval = seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        let schedule = match (Schedule::parse("backup.schedule", &spec.schedule)?, interval) {
            (Some(_), Some(_)) => {
                return Err(InvalidSpec::at(
                    "backup.schedule",
                    "it cannot go with intervalInSeconds",
                ));
            }
            (Some(schedule), None) => schedule,
            (None, interval) => Schedule::Every(interval.unwrap_or(DEFAULT_INTERVAL)),
        };
        let max_age = duration("backup.maxAge", &spec.max_age)?.filter(|age| !age.is_zero());
        Ok(Self {
            schedule,
            kept: match spec.max_backups {
                0 => max_age.is_none().then_some(DEFAULT_KEPT),
                count => count.try_into().ok(),
            },
            max_age,
            verification: Schedule::parse("backup.verifySchedule", &spec.verify_schedule)?,
        })
    }

    /// Whether any backup is ever to go.
    pub(crate) fn prunes(&self) -> bool {
        self.kept.is_some() || self.max_age.is_some()
    }

    /// The time before which a backup is too old.
    pub(crate) fn cutoff(&self, now: Timestamp) -> Timestamp {
        let cutoff = self.max_age.and_then(|age| now.checked_sub(age).ok());
        cutoff.unwrap_or(Timestamp::MIN)
    }
}

impl Schedule {
    fn parse(field: &str, text: &str) -> Result<Option<Self>, InvalidSpec> {
        if text.trim().is_empty() {
            return Ok(None);
        }
        let refuse = |cause: &str| InvalidSpec::at(field, format!("\"{}\" {cause}", excerpt(text)));
        // With six fields, some read the first as seconds and others the last as a year.
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true);
        let cron = parser.build().parse(text);
        let cron = cron.map_err(|_| refuse("is neither five cron fields, in UTC, nor a word such as @daily"))?;
        let schedule = Self::Cron(cron.into());
        if schedule.after(Timestamp::UNIX_EPOCH) == Timestamp::MAX {
            return Err(refuse("never comes"));
        }
        Ok(Some(schedule))
    }

    /// When it is next due, if it last was at `time`.
    pub(crate) fn after(&self, time: Timestamp) -> Timestamp {
        match self {
            Self::Every(interval) => later(time, *interval),
            Self::Cron(cron) => cron
                .find_next_occurrence(&time.to_zoned(TimeZone::UTC), false)
                .map_or(Timestamp::MAX, |next| next.timestamp()),
        }
    }

    /// How long that is.
    pub(crate) fn pause_after(&self, time: Timestamp) -> Duration {
        until(self.after(time), time)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::now;

    fn policy(spec: Value) -> Result<BackupPolicy, InvalidSpec> {
        BackupPolicy::new(&serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn a_schedule_is_read_as_a_cron_job_reads_it() {
        for (schedule, next) in [
            ("0 12 * * *", "2026-03-02T12:00:00Z"),
            (" 30 3 * * mon-fri\n", "2026-03-02T03:30:00Z"),
            ("5/20 * * * *", "2026-03-01T12:05:00Z"),
            ("@weekly", "2026-03-08T00:00:00Z"),
        ] {
            let policy = policy(json!({"schedule": schedule})).unwrap();
            assert_eq!(policy.schedule.after(now()).to_string(), next, "{schedule}");
        }
        for schedule in [
            "0 0 3 * * *",
            "CRON_TZ=Asia/Tokyo 0 3 * * *",
            "0 0 30 2 *",
            "daily",
            "é",
        ] {
            assert!(policy(json!({"verifySchedule": schedule})).is_err(), "{schedule}");
        }
        assert!(policy(json!({"schedule": "@daily", "intervalInSeconds": 60})).is_err());
    }

    #[test]
    fn the_default_count_does_not_cut_an_age_short() {
        let kept = |spec| policy(spec).unwrap().kept;
        assert_eq!(kept(json!({})), Some(96));
        assert_eq!(kept(json!({"maxAge": "30d"})), None);
        assert_eq!(kept(json!({"maxAge": "30d", "maxBackups": 5})), Some(5));
        assert!(policy(json!({"maxAge": "30"})).is_err());
    }
}
