//! A proxy between a controller and the API server.

mod request;
mod watches;

use std::{
    net::SocketAddr,
    path::PathBuf,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
    serve::{Listener, ListenerExt},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{StatusCode, Version, header};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{net::TcpListener, sync::watch, time::sleep};
use tokio_util::task::TaskTracker;

pub use self::{request::Request, watches::Watches};
use crate::{Scratch, Task, control_plane::kubeconfig, status, tls::TlsListener};

/// What a [`Link`] does with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Passes it on.
    None,
    /// Neither passes it on nor answers.
    Swallow,
    /// Passes it on, and never answers.
    LoseReply,
    /// Answers with this status code instead of passing it on.
    Refuse(u16),
    /// Passes it on, and answers with this status code whatever the server said.
    Misreport(u16),
    /// Passes it on after this long, even if the client has given up by then.
    Delay(Duration),
}

type Interceptor = Box<dyn FnMut(&Request) -> Fault + Send>;

/// A controller's way to the API server, on loopback. It records every request, and breaks
/// whichever it is told to.
pub struct Link {
    url: String,
    certificate: Option<rcgen::Certificate>,
    shared: Arc<Shared>,
    scratch: Scratch,
    _server: Task,
}

struct Shared {
    upstream: kube::Client,
    requests: Mutex<Vec<Request>>,
    interceptor: Mutex<Interceptor>,
    watches: watches::Controls,
    cut: watch::Sender<bool>,
    in_flight: TaskTracker,
}

impl Link {
    /// A link that passes requests on with the credentials of `upstream`.
    pub async fn to(upstream: &kube::Client) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self::serve(
            upstream,
            listener.tap_io(|stream| stream.set_nodelay(true).unwrap_or_default()),
            None,
        )
    }

    /// The same over TLS, without which a controller speaks no HTTP/2.
    pub async fn encrypted_to(upstream: &kube::Client) -> Self {
        let (listener, certificate) = TlsListener::around(TcpListener::bind("127.0.0.1:0").await.unwrap());
        Self::serve(upstream, listener, Some(certificate))
    }

    fn serve(
        upstream: &kube::Client,
        listener: impl Listener<Addr = SocketAddr>,
        certificate: Option<rcgen::Certificate>,
    ) -> Self {
        let scheme = if certificate.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared {
            upstream: upstream.clone(),
            requests: Mutex::default(),
            interceptor: Mutex::new(Box::new(|_| Fault::None)),
            watches: watches::Controls::default(),
            cut: watch::Sender::new(false),
            in_flight: TaskTracker::new(),
        });
        let router = Router::new().fallback(handle).with_state(Arc::clone(&shared));
        let server = Task::spawn(async move { axum::serve(listener, router).await.unwrap() });
        Self {
            url,
            certificate,
            shared,
            scratch: Scratch::new(),
            _server: server,
        }
    }

    /// A configuration for this link, with kube's defaults.
    pub fn config(&self) -> kube::Config {
        let mut config = kube::Config::new(self.url.parse().unwrap());
        config.root_cert = self
            .certificate
            .as_ref()
            .map(|certificate| vec![certificate.der().to_vec()]);
        config
    }

    /// A client that goes through this link, and retries nothing.
    pub fn client(&self) -> kube::Client {
        let mut config = self.config();
        config.default_retry = false;
        // Or each client would parse the system's authorities.
        config.root_cert.get_or_insert_default();
        config.try_into().unwrap()
    }

    /// A kubeconfig that goes through this link.
    pub fn kubeconfig(&self) -> PathBuf {
        let path = self.scratch.join("kubeconfig");
        if !path.exists() {
            let authority = self
                .certificate
                .as_ref()
                .map(|certificate| BASE64_STANDARD.encode(certificate.pem()));
            let cluster = json!({"server": self.url, "certificate-authority-data": authority});
            std::fs::write(&path, kubeconfig(&cluster, &json!({})).to_string()).unwrap();
        }
        path
    }

    /// A command that runs `binary` through this link, as if its Pod were in `namespace`.
    pub fn command(&self, binary: &str, namespace: &str) -> Command {
        let mut command = Command::new(binary);
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("POD_NAMESPACE", namespace);
        command
    }

    /// Every request so far, in order of arrival, whatever became of it.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().clone()
    }

    /// The writes so far, apart from Leases and Events, as `verb resource namespace/name`.
    pub fn writes(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|request| request.changes_state())
            .map(Request::to_string)
            .collect()
    }

    /// The requests that RBAC has refused.
    pub fn forbidden(&self) -> Vec<String> {
        self.requests()
            .iter()
            .filter(|request| request.code() == Some(403))
            .map(Request::to_string)
            .collect()
    }

    /// Lets `decide` choose what happens to each request from now on.
    pub fn intercept(&self, decide: impl FnMut(&Request) -> Fault + Send + 'static) {
        *self.shared.interceptor.lock() = Box::new(decide);
    }

    /// Changes how watch events are delivered from now on.
    pub fn watches(&self, mode: Watches) {
        self.shared.watches.mode.send_replace(mode);
    }

    /// Ends the open watches with 410 Gone, dropping the events that are held back.
    pub fn expire_watches(&self) {
        self.shared.watches.expiry.send_replace(());
    }

    /// Lets nothing through in either direction, as a network partition would.
    pub fn cut(&self) {
        self.shared.cut.send_replace(true);
        self.watches(Watches::Held);
    }

    /// Ends a [`cut`](Self::cut). The requests that it swallowed fail.
    pub fn heal(&self) {
        self.shared.cut.send_replace(false);
        self.watches(Watches::Prompt);
    }

    /// Waits until nothing but Lease traffic has come in for `calm`. Returns false if it never does.
    pub async fn settle(&self, calm: Duration) -> bool {
        self.wait_for_calm(calm, |request| request.resource != "leases").await
    }

    /// The same for a controller that polls: only writes count.
    pub async fn settle_writes(&self, calm: Duration) -> bool {
        self.wait_for_calm(calm, Request::changes_state).await
    }

    async fn wait_for_calm(&self, calm: Duration, counts: fn(&Request) -> bool) -> bool {
        let started = Instant::now();
        let settled = crate::wait::poll(crate::PATIENCE, async || {
            let requests = self.shared.requests.lock();
            let latest = requests.iter().rfind(|request| counts(request));
            let since = latest.map_or(started, |request| {
                request.answer.map_or(request.arrived, |(_, at)| at).max(started)
            });
            (since.elapsed() >= calm && self.shared.in_flight.is_empty()).then_some(())
        });
        settled.await.is_some()
    }

    /// Cuts the link, and waits until what it has already passed on is answered.
    pub async fn close(&self) {
        self.cut();
        self.shared.in_flight.close();
        self.shared.in_flight.wait().await;
    }
}

impl Drop for Link {
    /// Every status that any test's controller has sent is held to the rules.
    fn drop(&mut self) {
        let requests = self.shared.requests.lock();
        for write in requests.iter().filter(|request| request.resource.ends_with("/status")) {
            if let Err(why) = status::check_conditions(&write.body) {
                assert!(std::thread::panicking(), "{write} is wrong: {why}: {}", write.body);
            }
        }
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: axum::extract::Request) -> Response {
    let (mut head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return refusal(400);
    };
    let record = Request::parse(&head, &body);
    let number = {
        let mut requests = shared.requests.lock();
        requests.push(record.clone());
        requests.len() - 1
    };
    if *shared.cut.borrow() {
        let _ = shared.cut.subscribe().wait_for(|cut| !cut).await;
        return refusal(502);
    }
    let fault = (shared.interceptor.lock())(&record);
    match fault {
        Fault::Swallow => return std::future::pending().await,
        Fault::Refuse(code) => return refusal(code),
        _ => {}
    }

    head.headers.remove(header::HOST);
    head.version = Version::HTTP_11;
    let forwarder = Arc::clone(&shared);
    // A task of its own, so that a request goes on when its sender dies, as on a real network.
    let forwarded = shared.in_flight.spawn(async move {
        if let Fault::Delay(delay) = fault {
            sleep(delay).await;
        }
        let response = forwarder
            .upstream
            .send(http::Request::from_parts(head, body.into()))
            .await
            .ok()?;
        forwarder.requests.lock()[number].answer = Some((response.status().as_u16(), Instant::now()));
        Some(response)
    });
    match (forwarded.await, fault) {
        (_, Fault::LoseReply) => std::future::pending().await,
        (_, Fault::Misreport(code)) => refusal(code),
        (Ok(Some(response)), _) if record.verb == "watch" && response.status().is_success() => {
            shared.watches.relay(&record.resource, response)
        }
        (Ok(Some(response)), _) => response.map(Body::new),
        _ => refusal(502),
    }
}

fn refusal(code: u16) -> Response {
    let status =
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "injected fault"});
    (StatusCode::from_u16(code).unwrap(), axum::Json(status)).into_response()
}
