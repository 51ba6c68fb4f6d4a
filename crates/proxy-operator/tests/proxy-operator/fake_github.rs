//! GitHub's API for App tokens and repository hooks, on loopback, as its documentation describes it.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, LazyLock},
    time::Duration,
};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::KeyPair as _,
};
use axum::{
    Json, Router,
    body::Bytes,
    extract::Query,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use testkit::{Task, checks::TestClock};

use crate::support::object;

pub(crate) static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

/// The Secret of App 12 and its installation 34, with the key in PKCS#1 as GitHub hands it out, or in PKCS#8.
pub(crate) fn credentials(key: &str, is_pkcs1: bool) -> Value {
    let pkcs8 = KEY.as_der().unwrap();
    // PKCS#8 is a header of fixed length around PKCS#1.
    let block = if is_pkcs1 {
        pem::Pem::new("RSA PRIVATE KEY", &pkcs8.as_ref()[26..])
    } else {
        pem::Pem::new("PRIVATE KEY", pkcs8.as_ref())
    };
    object(
        "Secret",
        key,
        json!({"stringData": {"app-id": "12\n", "installation-id": " 34", "key.pem": pem::encode(&block)}}),
    )
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) clock: TestClock,
    /// By id, each hook with its `repository`, and with its secret.
    pub(crate) hooks: BTreeMap<i64, Value>,
    /// Each request, as `METHOD path`.
    pub(crate) log: Vec<String>,
    pub(crate) tokens: HashMap<String, Timestamp>,
    /// Answers for the next hook calls, in place of the real ones.
    pub(crate) script: VecDeque<Response>,
    /// By its old name, the new name of each repository that has moved.
    renamed: HashMap<String, String>,
    pub(crate) is_uninstalled: bool,
    last_id: i64,
    url: String,
}

#[derive(Clone)]
pub(crate) struct FakeGitHub {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
    _server: Arc<Task>,
}

impl FakeGitHub {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/api/v3", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State {
            url: url.clone(),
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let handle = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            shared.lock().answer(&method, &uri, &headers, &body)
        };
        let server = Task::spawn(async move { axum::serve(listener, Router::new().fallback(handle)).await.unwrap() });
        Self {
            url,
            state,
            _server: Arc::new(server),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Each hook that delivers to us, as `repository url events secret`, sorted.
    pub(crate) fn ours(&self) -> Vec<String> {
        let line = |hook: &Value| {
            format!(
                "{} {} {} {}",
                hook["repository"], hook["config"]["url"], hook["events"], hook["config"]["secret"]
            )
            .replace('"', "")
        };
        let mut lines: Vec<String> = self
            .state()
            .hooks
            .values()
            .map(line)
            .filter(|line| line.contains("example.com"))
            .collect();
        lines.sort();
        lines
    }

    pub(crate) fn count(&self, request: &str) -> usize {
        self.state().log.iter().filter(|line| line.starts_with(request)).count()
    }
}

pub(crate) fn refusal(code: u16, message: &str) -> Response {
    (StatusCode::from_u16(code).unwrap(), Json(json!({"message": message}))).into_response()
}

impl State {
    pub(crate) fn add(&mut self, repository: &str, mut hook: Value) -> i64 {
        self.last_id += 1;
        let events = hook.get("events").cloned().unwrap_or(json!(["push"]));
        json_patch::merge(
            &mut hook,
            &json!({"id": self.last_id, "repository": repository, "active": true, "events": events}),
        );
        self.hooks.insert(self.last_id, hook);
        self.last_id
    }

    pub(crate) fn rename(&mut self, old: &str, new: &str) {
        for hook in self.hooks.values_mut().filter(|hook| hook["repository"] == old) {
            hook["repository"] = new.into();
        }
        self.renamed.insert(old.into(), new.into());
    }

    fn answer(&mut self, method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Response {
        let path = uri.path().strip_prefix("/api/v3/").unwrap();
        self.log.push(format!("{method} {path}"));
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        if header("user-agent").is_empty() || header("accept") != "application/vnd.github+json" {
            return refusal(403, "Request forbidden by administrative rules");
        }
        let segments: Vec<&str> = path.split('/').collect();
        let ["repos", owner, name, "hooks", rest @ ..] = segments.as_slice() else {
            let is_mint = method == Method::POST && path == "app/installations/34/access_tokens";
            return if is_mint && !self.is_uninstalled {
                self.mint(header("authorization"))
            } else {
                refusal(404, "Not Found")
            };
        };
        let expiry = header("authorization")
            .strip_prefix("token ")
            .and_then(|token| self.tokens.get(token));
        if expiry.is_none_or(|expiry| *expiry <= self.clock.now()) {
            return refusal(401, "Bad credentials");
        }
        if let Some(scripted) = self.script.pop_front() {
            return scripted;
        }
        let repository = format!("{owner}/{name}");
        if let Some(new) = self.renamed.get(&repository) {
            let location = format!("{}/{}", self.url, path.replace(&repository, new));
            let code = if method == Method::GET { 301 } else { 307 };
            return ([("location", location)], refusal(code, "Moved")).into_response();
        }
        let body = serde_json::from_slice(body).unwrap_or_default();
        let id = rest
            .first()
            .and_then(|id| id.parse().ok())
            .filter(|id| self.hooks.get(id).is_some_and(|hook| hook["repository"] == repository));
        match (method.as_str(), rest, id) {
            _ if *owner != "acme" => refusal(404, "Not Found"),
            ("GET", [], _) => self.list(&repository, uri),
            ("POST", [], _) => self.create(&repository, body),
            ("PATCH", _, Some(id)) => {
                let hook = self.hooks.get_mut(&id).unwrap();
                // The configuration is replaced whole, so a secret that is not sent again is lost.
                hook["config"].take();
                json_patch::merge(hook, &body);
                Json(shown(hook)).into_response()
            }
            ("DELETE", _, Some(id)) => {
                self.hooks.remove(&id);
                StatusCode::NO_CONTENT.into_response()
            }
            _ => refusal(404, "Not Found"),
        }
    }

    fn mint(&mut self, authorization: &str) -> Response {
        let mut validation = Validation::new(Algorithm::RS256);
        let now = self.clock.now();
        validation.set_issuer(&["12"]);
        validation.validate_exp = false;
        let key = DecodingKey::from_rsa_der(KEY.public_key().as_ref());
        let jwt = authorization
            .strip_prefix("Bearer ")
            .and_then(|jwt| jsonwebtoken::decode::<Value>(jwt, &key, &validation).ok());
        let times = jwt.and_then(|jwt| jwt.claims["iat"].as_i64().zip(jwt.claims["exp"].as_i64()));
        if !times.is_some_and(|(issued, expires)| {
            issued <= now.as_second() && (1..=600).contains(&(expires - now.as_second()))
        }) {
            return refusal(401, "A JSON web token could not be decoded");
        }
        let token = format!("ghs_{}", self.log.len());
        let expires_at = now + Duration::from_hours(1);
        self.tokens.insert(token.clone(), expires_at);
        (
            StatusCode::CREATED,
            Json(json!({"token": token, "expires_at": expires_at})),
        )
            .into_response()
    }

    fn list(&self, repository: &str, uri: &Uri) -> Response {
        let Query(query) = Query::<HashMap<String, usize>>::try_from_uri(uri).unwrap();
        let size = query.get("per_page").map_or(30, |size| 100.min(*size));
        let page = query.get("page").copied().unwrap_or(1);
        let all: Vec<Value> = self
            .hooks
            .values()
            .filter(|hook| hook["repository"] == repository)
            .map(shown)
            .collect();
        let link = |page, relation| {
            format!(
                "<{}/repos/{repository}/hooks?per_page={size}&page={page}>; rel=\"{relation}\"",
                self.url
            )
        };
        let links = if all.len() > size * page {
            format!("{}, {}", link(1, "first"), link(page + 1, "next"))
        } else {
            link(1, "first")
        };
        (
            [("link", links)],
            Json(all.chunks(size).nth(page - 1).unwrap_or_default()),
        )
            .into_response()
    }

    fn create(&mut self, repository: &str, hook: Value) -> Response {
        let overlaps = |other: &Value| {
            other["events"]
                .as_array()
                .unwrap()
                .iter()
                .any(|event| hook["events"].as_array().is_none_or(|ours| ours.contains(event)))
        };
        if self.hooks.values().any(|other| {
            other["repository"] == repository && other["config"]["url"] == hook["config"]["url"] && overlaps(other)
        }) {
            let error =
                json!({"resource": "Hook", "code": "custom", "message": "Hook already exists on this repository"});
            return (
                StatusCode::UNPROCESSABLE_ENTITY,
                Json(json!({"message": "Validation Failed", "errors": [error]})),
            )
                .into_response();
        }
        let id = self.add(repository, hook);
        (StatusCode::CREATED, Json(shown(&self.hooks[&id]))).into_response()
    }
}

fn shown(hook: &Value) -> Value {
    let mut hook = hook.clone();
    hook["config"]["secret"] = "********".into();
    hook
}
