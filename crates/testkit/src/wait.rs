use std::time::Duration;

use tokio::time::{Instant, sleep};

/// How long a test waits for something that should happen at once. Generous, because only a failing
/// test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(45);

/// Polls until `probe` gives a value, and panics with `what` if it never does.
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    eventually_within(PATIENCE, what, probe).await
}

/// Polls until `holds`, and panics with `what` if it never does.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// Like [`eventually`], for what takes longer than [`PATIENCE`].
pub async fn eventually_within<T>(patience: Duration, what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    poll(patience, probe)
        .await
        .unwrap_or_else(|| panic!("waited {patience:?} in vain for {what}"))
}

pub(crate) async fn poll<T>(patience: Duration, mut probe: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let value = probe().await;
        if value.is_some() || started.elapsed() > patience {
            return value;
        }
        sleep((started.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(250))).await;
    }
}
