//! Finding the image in a cluster.

use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::DaemonSet;
use kube_utils::{ApiError, Backoff, CancellationToken, Client, Key};
use parking_lot::Mutex;

use super::{
    Choice, Configured,
    error::ImageError,
    reference::ParseImageError,
    search::{Limits, search},
};

pub(crate) const PROVIDER_RETRY: Backoff = Backoff::new(Duration::from_secs(10), Duration::from_mins(5));
/// A provider's DaemonSet that cannot be read for this long is taken not to exist.
const PROVIDER_PATIENCE: Duration = Duration::from_hours(12);

/// The image that managed kube-proxy would run. `configured` may be empty, or a repository without a tag.
///
/// What is missing comes from the DaemonSet `kube-system/kube-proxy`, and else from the registry's tags
/// for the API server's version. A failure to read that DaemonSet is retried for up to twelve hours.
pub async fn resolve_kube_proxy_image(
    client: &Client,
    configured: &str,
    stop: &CancellationToken,
) -> Result<String, ImageError> {
    let attempts = async {
        let resolution = Resolution::new(configured, "");
        let mut failures = 0;
        loop {
            match resolution.attempt(client).await {
                Err(ImageError::Provider(_)) => failures += 1,
                outcome => return outcome,
            }
            tokio::time::sleep(PROVIDER_RETRY.after(failures)).await;
        }
    };
    stop.run_until_cancelled(attempts)
        .await
        .unwrap_or(Err(ImageError::Cancelled))
}

pub(crate) struct Resolution {
    configured: Result<Configured, ParseImageError>,
    /// An image that the user names is taken as it is, and has none.
    mirror: Option<String>,
    /// Since when the provider's DaemonSet has been unreadable.
    failing_since: Mutex<Option<Instant>>,
}

impl Resolution {
    pub(crate) fn new(configured: &str, mirror: &str) -> Self {
        Self {
            configured: Configured::parse(configured),
            mirror: (configured.is_empty() && !mirror.is_empty()).then(|| mirror.to_owned()),
            failing_since: Mutex::default(),
        }
    }

    pub(crate) async fn attempt(&self, client: &Client) -> Result<String, ImageError> {
        let configured = self.configured.as_ref().map_err(Clone::clone)?;
        let mut provider = None;
        if configured.needs_provider() {
            provider = self.judge(client.get(&Key::new("kube-system", "kube-proxy")).await, Instant::now())?;
        }
        let mut choice = configured.choose(provider.as_ref());
        if let Some(mirror) = &self.mirror {
            choice = choice.in_registry(mirror)?;
        }
        match choice {
            Choice::Image(image) => Ok(image),
            Choice::Search(repository) => {
                let version = client.version().await.map_err(ImageError::Version)?;
                Ok(format!(
                    "{repository}:{}",
                    search(&repository, &version, Limits::default()).await?
                ))
            }
        }
    }

    fn judge(&self, read: Result<Option<DaemonSet>, ApiError>, now: Instant) -> Result<Option<DaemonSet>, ImageError> {
        let mut since = self.failing_since.lock();
        match read {
            Err(error) if now < *since.get_or_insert(now) + PROVIDER_PATIENCE => Err(ImageError::Provider(error)),
            Err(_) => Ok(None),
            Ok(provider) => {
                *since = None;
                Ok(provider)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unreadable_provider_counts_as_none_after_twelve_hours_in_a_row() {
        let resolution = Resolution::new("", "");
        let start = Instant::now();
        let at = |hours| start + Duration::from_hours(hours);
        let gives_up = |hours| {
            resolution
                .judge(Err(ApiError::Unreachable("down".into())), at(hours))
                .is_ok()
        };
        assert_eq!([0, 11, 12, 13].map(gives_up), [false, false, true, true]);
        assert!(resolution.judge(Ok(None), at(14)).is_ok());
        assert_eq!([15, 26, 27].map(gives_up), [false, false, true]);
    }
}
