use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use axum::{Router, http::StatusCode};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{Readiness, server};

/// A readiness probe that answers any path with no body: 503 until it is ready, and then 200. Clones
/// share their state.
#[derive(Clone, Default)]
pub struct Probe {
    is_marked: Arc<AtomicBool>,
    runtime: Option<Readiness>,
}

impl Probe {
    /// A probe that is ready while a runtime is.
    pub fn following(runtime: Readiness) -> Self {
        Self {
            is_marked: Arc::new(true.into()),
            runtime: Some(runtime),
        }
    }

    /// Makes a [default](Self::default) probe ready.
    pub fn mark_ready(&self) {
        self.is_marked.store(true, Relaxed);
    }

    /// The probe as a handler, for a server of the caller's.
    pub fn routes(&self) -> Router {
        let probe = self.clone();
        Router::new().fallback(async move || {
            if probe.is_ready() {
                StatusCode::OK
            } else {
                StatusCode::SERVICE_UNAVAILABLE
            }
        })
    }

    /// Serves it until `stop`.
    pub async fn serve(&self, listener: TcpListener, stop: CancellationToken) {
        server::serve(listener, self.routes(), None, stop).await;
    }

    fn is_ready(&self) -> bool {
        self.is_marked.load(Relaxed) && self.runtime.as_ref().is_none_or(|runtime| runtime.missing().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn any_path_turns_from_503_to_200() {
        let probe = Probe::default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/anything", listener.local_addr().unwrap());
        let served = probe.clone();
        let _server = testkit::Task::spawn(async move { served.serve(listener, CancellationToken::new()).await });
        assert_eq!(testkit::http_get(&url).await.unwrap().code, 503);
        probe.mark_ready();
        let reply = testkit::http_get(&url).await.unwrap();
        assert_eq!((reply.code, &*reply.text), (200, ""));
    }
}
