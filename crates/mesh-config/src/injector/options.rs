use std::time::Duration;

use kube_utils::Backoff;

pub(super) const DEADLINE: Duration = Duration::from_secs(15);
pub(super) const MIN_DELAY: Duration = Duration::from_secs(1);
pub(super) const MAX_DELAY: Duration = Duration::from_mins(1);
pub(super) const RECHECK: Duration = Duration::from_mins(1);

/// What an [`Injector`](crate::Injector) writes to, and when. A duration of zero means its default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InjectorOptions {
    /// The name of the `ValidatingWebhookConfiguration`. Empty skips it, with a warning.
    pub validating: String,
    /// The name of the `MutatingWebhookConfiguration`. Empty skips it.
    pub mutating: String,
    /// How long one target's read and write may take together.
    pub deadline: Duration,
    /// The wait after a first failure. It doubles with each further one.
    pub min_delay: Duration,
    /// The longest wait after a failure.
    pub max_delay: Duration,
    /// How often a healthy target is read again, in case someone has cleared its bundle.
    pub recheck: Duration,
}

impl InjectorOptions {
    pub(super) fn deadline(&self) -> Duration {
        // Capped so that it can be added to an instant. Each call has a shorter deadline of its own.
        or_default(self.deadline, DEADLINE).min(Duration::from_hours(1))
    }

    pub(super) fn backoff(&self) -> Backoff {
        Backoff::new(
            or_default(self.min_delay, MIN_DELAY),
            or_default(self.max_delay, MAX_DELAY),
        )
    }

    pub(super) fn recheck(&self) -> Duration {
        or_default(self.recheck, RECHECK)
    }
}

fn or_default(duration: Duration, default: Duration) -> Duration {
    if duration.is_zero() { default } else { duration }
}
