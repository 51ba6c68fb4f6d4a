//! Reads the credentials again once the API server no longer takes them.
//!
//! kube reads a client certificate once, and a connection keeps the one that it began with, so the whole client is replaced.

use std::{sync::Arc, time::Duration};

use http::{Request, StatusCode};
use kube::{Config, client::Body};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::connect_error::ConnectError;

/// A credential plugin is not run more often than this.
const PAUSE: Duration = Duration::from_secs(5);

type Build = fn(Config) -> Result<kube::Client, ConnectError>;

struct Renewing {
    config: Config,
    build: Build,
    current: Mutex<kube::Client>,
    renewed_at: tokio::sync::Mutex<Option<Instant>>,
}

pub(super) fn renewing(config: Config, build: Build) -> Result<kube::Client, ConnectError> {
    let client = build(config.clone())?;
    let namespace = config.default_namespace.clone();
    let shared = Arc::new(Renewing {
        config,
        build,
        current: Mutex::new(client),
        renewed_at: tokio::sync::Mutex::default(),
    });
    let send = move |request: Request<Body>| {
        let (shared, client) = (Arc::clone(&shared), shared.current.lock().clone());
        async move {
            let response = client.send(request).await?;
            if response.status() == StatusCode::UNAUTHORIZED {
                shared.renew().await;
            }
            Ok::<_, kube::Error>(response)
        }
    };
    Ok(kube::Client::new(tower::service_fn(send), namespace))
}

impl Renewing {
    async fn renew(&self) {
        let mut renewed_at = self.renewed_at.lock().await;
        if renewed_at.is_some_and(|at| at.elapsed() < PAUSE) {
            return;
        }
        *renewed_at = Some(Instant::now());
        let (build, config) = (self.build, self.config.clone());
        match tokio::task::spawn_blocking(move || build(config)).await {
            Ok(Ok(client)) => *self.current.lock() = client,
            Ok(Err(error)) => tracing::warn!("{error}"),
            Err(_) => {}
        }
    }
}
