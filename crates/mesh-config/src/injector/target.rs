//! The loop that keeps one configuration current.

use std::{future::pending, marker::PhantomData, sync::Arc};

use kube_utils::{ApiError, Client, GoDuration, Key, Write, Writer, certificate::Whole};
use prometheus::IntCounterVec;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    InjectorOptions,
    configuration::{Kind, ca_bundle},
};
use crate::identity::{IdentityError, IdentitySource};

const CONFLICT_RETRIES: u32 = 3;
pub(super) const REASONS: [&str; 3] = [TRUST_BUNDLE, GET, UPDATE];
const TRUST_BUNDLE: &str = "trust_bundle";
const GET: &str = "get";
const UPDATE: &str = "update";

#[derive(Clone)]
pub(super) struct Target<K> {
    pub(super) name: String,
    pub(super) options: InjectorOptions,
    pub(super) source: Arc<dyn IdentitySource>,
    pub(super) reader: Client,
    pub(super) writer: Writer,
    pub(super) failures: IntCounterVec,
    pub(super) kind: PhantomData<K>,
}

/// Why an attempt did not leave the configuration current.
enum Setback {
    /// There is no identity to take a bundle from; an update will say when there is.
    Deferred,
    /// The term is ending, which is no failure of the target.
    Fenced,
    Failed(&'static str, String),
}

impl<K: Kind> Target<K> {
    pub(super) async fn run(self) {
        let mut updates = self.source.updates();
        let mut failures = 0_u32;
        let mut was_deferred = false;
        loop {
            // Before the bundle is read, so that an update during the attempt causes another.
            updates.mark_unchanged();
            let outcome = self.attempt().await;
            let wait = match &outcome {
                Ok(()) => {
                    failures = 0;
                    Some(self.options.recheck())
                }
                Err(Setback::Deferred) if was_deferred => None,
                Err(Setback::Deferred) => {
                    let message = "webhook caBundle injection deferred until this workload has an SVID";
                    tracing::info!(webhookConfig = self.name, "{message}");
                    None
                }
                Err(Setback::Fenced) => Some(self.options.backoff().after(1)),
                Err(Setback::Failed(reason, error)) => {
                    failures = failures.saturating_add(1);
                    let delay = self.options.backoff().after(failures);
                    self.failures.with_label_values(&[K::LABEL, reason]).inc();
                    tracing::error!(
                        kind = %K::kind(&()),
                        webhookConfig = self.name,
                        reason,
                        retryIn = %GoDuration::from(delay),
                        error,
                        "webhook caBundle injection failed"
                    );
                    Some(delay)
                }
            };
            was_deferred = matches!(outcome, Err(Setback::Deferred));
            let updated = async {
                // A source that will never change may have dropped its sender.
                if updates.changed().await.is_err() {
                    pending::<()>().await;
                }
            };
            match wait {
                Some(wait) => drop(timeout(wait, updated).await),
                None => updated.await,
            }
        }
    }

    async fn attempt(&self) -> Result<(), Setback> {
        let ca_bundle = self.bundle()?;
        let deadline = Instant::now() + self.options.deadline();
        let key = Key::cluster(&self.name);
        let mut conflicts = 0;
        loop {
            let found = self.call(GET, deadline, self.reader.get::<Whole<K>>(&key)).await?;
            let found = found.map_err(|error| Setback::Failed(GET, error.with_remedy()))?;
            let current = found.ok_or_else(|| Setback::Failed(GET, format!("{} not found", self.name)))?;
            let Some(updated) = current.with_bundle(ca_bundle.as_bytes(), |_| true) else {
                return Ok(());
            };
            match self
                .call(UPDATE, deadline, self.writer.send(Write::replace(&current, updated)))
                .await?
            {
                Ok(_) => {
                    tracing::info!(webhookConfig = self.name, "{}", K::INJECTED);
                    return Ok(());
                }
                Err(error) if error.is_conflict() && conflicts < CONFLICT_RETRIES => conflicts += 1,
                Err(ApiError::NotLeader) => return Err(Setback::Fenced),
                Err(error) => return Err(Setback::Failed(UPDATE, error.with_remedy())),
            }
        }
    }

    fn bundle(&self) -> Result<String, Setback> {
        let failed = |error: IdentityError| Setback::Failed(TRUST_BUNDLE, error.to_string());
        let svid = self.source.svid().map_err(|error| match error {
            IdentityError::Pending | IdentityError::Expired => Setback::Deferred,
            error => failed(error),
        })?;
        let authorities = self.source.bundle(svid.trust_domain()).map_err(failed)?;
        ca_bundle(&authorities).ok_or_else(|| Setback::Failed(TRUST_BUNDLE, "the trust bundle is empty".to_owned()))
    }

    async fn call<T>(
        &self,
        reason: &'static str,
        deadline: Instant,
        call: impl Future<Output = T>,
    ) -> Result<T, Setback> {
        let late = |_| {
            Setback::Failed(
                reason,
                format!("timed out after {}", GoDuration::from(self.options.deadline())),
            )
        };
        timeout_at(deadline, call).await.map_err(late)
    }
}
