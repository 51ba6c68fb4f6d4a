//! A Workload API that does as it is told, for the faults that SPIRE cannot be made to produce.

use std::{collections::HashMap, convert::Infallible, path::Path};

use axum::serve::Listener;
use futures::{StreamExt, stream};
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use testkit::Task;
use tokio::{net::UnixListener, sync::watch, task::JoinSet};
use tonic::{Status, server::Grpc};
use tonic_prost::ProstCodec;

use crate::authority::{Authority, Leaf};

#[derive(Clone, prost::Message)]
pub(crate) struct Response {
    #[prost(message, repeated, tag = 1)]
    svids: Vec<Entry>,
    #[prost(map = "string, bytes", tag = 3)]
    federated_bundles: HashMap<String, Vec<u8>>,
}

#[derive(Clone, prost::Message)]
struct Entry {
    #[prost(string, tag = 1)]
    spiffe_id: String,
    #[prost(bytes, tag = 2)]
    chain: Vec<u8>,
    #[prost(bytes, tag = 3)]
    key: Vec<u8>,
    #[prost(bytes, tag = 4)]
    bundle: Vec<u8>,
}

/// A response with these SVIDs, and a federated bundle that nobody should use.
pub(crate) fn response(leaves: &[Leaf], bundle: &[&Authority]) -> Response {
    let entry = |leaf: &Leaf| Entry {
        spiffe_id: "spiffe://example.org/mesh-config".to_owned(),
        chain: leaf.certificate.der().to_vec(),
        key: leaf.key.serialize_der(),
        bundle: bundle.iter().flat_map(|authority| authority.der()).collect(),
    };
    let federated_bundles = [("spiffe://other.example".to_owned(), Authority::new("other").der())].into();
    Response {
        svids: leaves.iter().map(entry).collect(),
        federated_bundles,
    }
}

type Answer = Result<Response, Status>;

pub(crate) struct FakeAgent {
    answer: watch::Sender<Answer>,
    _server: Task,
}

impl FakeAgent {
    pub(crate) fn start(socket: &Path, first: Answer) -> Self {
        Self::on(UnixListener::bind(socket).unwrap(), first)
    }

    pub(crate) fn on(mut listener: impl Listener, first: Answer) -> Self {
        let (answer, answers) = watch::channel(first);
        let server = Task::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (stream, _) = listener.accept().await;
                let answers = answers.clone();
                let service = service_fn(move |request| fetch(request, answers.clone()));
                connections
                    .spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service));
            }
        });
        Self {
            answer,
            _server: server,
        }
    }

    /// Sends `answer` on the open streams, and to whoever connects later.
    pub(crate) fn say(&self, answer: Answer) {
        drop(self.answer.send_replace(answer));
    }
}

async fn fetch(
    request: http::Request<Incoming>,
    mut answers: watch::Receiver<Answer>,
) -> Result<http::Response<tonic::body::Body>, Infallible> {
    assert_eq!(request.uri().path(), "/SpiffeWorkloadAPI/FetchX509SVID");
    assert_eq!(request.headers()["workload.spiffe.io"], "true");
    answers.mark_changed();
    let method = tower::service_fn(move |_: tonic::Request<()>| {
        let each = stream::unfold(answers.clone(), |mut answers| async move {
            answers.changed().await.ok()?;
            let answer = answers.borrow_and_update().clone();
            Some((answer, answers))
        });
        async move { Ok(tonic::Response::new(each.boxed())) }
    });
    Ok(Grpc::new(ProstCodec::default()).server_streaming(method, request).await)
}
