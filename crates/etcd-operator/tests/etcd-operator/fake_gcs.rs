//! The part of Google Cloud Storage's XML API that backups use, on loopback, for the bucket `vault`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    sync::Arc,
};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey},
};
use axum::{
    Router,
    body::Bytes,
    extract::{self, DefaultBodyLimit, Path, Query},
    http::{HeaderMap, Method, StatusCode},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use testkit::Task;

type Params = Query<BTreeMap<String, String>>;
type Shared = extract::State<Arc<Mutex<State>>>;

pub(crate) struct FakeGcs {
    pub(crate) url: String,
    /// The key file of the one account that is let in.
    pub(crate) key: Value,
    state: Arc<Mutex<State>>,
    _task: Task,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) objects: BTreeMap<String, Vec<u8>>,
    /// The parts of unfinished uploads.
    pub(crate) parts: BTreeMap<(String, u32), Bytes>,
    pub(crate) requests: usize,
    pub(crate) refuses: Option<Method>,
    public_key: Vec<u8>,
}

impl FakeGcs {
    pub(crate) async fn start() -> Self {
        let pair = KeyPair::generate(KeySize::Rsa2048).unwrap();
        let private_key = pem::encode(&pem::Pem::new("PRIVATE KEY", pair.as_der().unwrap().as_ref()));
        let key = json!({"type": "service_account", "client_email": "backup@example.test", "private_key_id": "1", "private_key": private_key});
        let state = Arc::new(Mutex::new(State {
            public_key: pair.public_key().as_ref().to_vec(),
            ..State::default()
        }));
        let routes = Router::new()
            .route("/vault", get(list))
            .route("/vault/{key}", any(object));
        let routes = routes.layer(DefaultBodyLimit::disable()).with_state(Arc::clone(&state));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        Self {
            url,
            key,
            state,
            _task: Task::spawn(async { axum::serve(listener, routes).await.unwrap() }),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.state().objects.keys().cloned().collect()
    }
}

impl State {
    fn admits(&mut self, method: &Method, headers: &HeaderMap) -> bool {
        self.requests += 1;
        let is_signed = || {
            let (message, signature) = headers
                .get("authorization")?
                .to_str()
                .ok()?
                .strip_prefix("Bearer ")?
                .rsplit_once('.')?;
            let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key);
            key.verify(message.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?)
                .ok()
        };
        is_signed().is_some() && self.refuses.as_ref() != Some(method)
    }
}

async fn list(state: Shared, Query(params): Params, headers: HeaderMap) -> Response {
    const PAGE: usize = 1000;
    let mut state = state.lock();
    if !state.admits(&Method::GET, &headers) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let prefix = params.get("prefix").map_or("", String::as_str);
    let mut xml = "<ListBucketResult>".to_owned();
    let start: usize = params
        .get("continuation-token")
        .map_or(0, |token| token.parse().unwrap());
    let is_listed = |key: &&String| key.strip_prefix(prefix).is_some_and(|rest| !rest.contains('/'));
    let is_later = |key: &&String| Some(*key) > params.get("start-after");
    let folders = state
        .objects
        .keys()
        .filter_map(|key| Some(key.strip_prefix(prefix)?.split_once('/')?.0));
    for folder in folders.filter(|_| start == 0).collect::<BTreeSet<_>>() {
        write!(
            xml,
            "<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"
        )
        .unwrap();
    }
    let mut keys = state.objects.keys().filter(is_listed).filter(is_later).skip(start);
    for key in keys.by_ref().take(PAGE) {
        write!(
            xml,
            "<Contents><Key>{key}</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
        )
        .unwrap();
    }
    if keys.next().is_some() {
        write!(xml, "<NextContinuationToken>{}</NextContinuationToken>", start + PAGE).unwrap();
    }
    (xml + "</ListBucketResult>").into_response()
}

async fn object(
    state: Shared,
    Path(key): Path<String>,
    Query(params): Params,
    method: Method,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut state = state.lock();
    if !state.admits(&method, &headers) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let mut reply = Vec::new();
    match (method.as_str(), params.contains_key("uploadId")) {
        ("GET" | "HEAD", _) if !state.objects.contains_key(&key) => return StatusCode::NOT_FOUND.into_response(),
        ("GET" | "HEAD", _) => reply.clone_from(&state.objects[&key]),
        ("PUT", false) => drop(state.objects.insert(key, body.into())),
        ("DELETE", false) => drop(state.objects.remove(&key)),
        ("POST", false) => {
            reply.extend(b"<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>");
        }
        ("PUT", true) => drop(state.parts.insert((key, params["partNumber"].parse().unwrap()), body)),
        ("POST", true) => {
            let whole = std::mem::take(&mut state.parts)
                .into_values()
                .collect::<Vec<_>>()
                .concat();
            state.objects.insert(key, whole);
            reply.extend(b"<CompleteMultipartUploadResult><ETag>1</ETag></CompleteMultipartUploadResult>");
        }
        _ => state.parts.clear(),
    }
    (
        [("etag", "1"), ("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT")],
        reply,
    )
        .into_response()
}
