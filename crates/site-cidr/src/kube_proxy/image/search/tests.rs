//! The search against servers on loopback.

use std::sync::Arc;

use axum::{
    Router,
    extract::Request,
    http::{HeaderName, header::AUTHORIZATION},
    response::{AppendHeaders, IntoResponse},
};
use parking_lot::Mutex;
use serde_json::json;
use testkit::Task;
use tokio::net::TcpListener;

use super::*;

const FIRST: &str = "/v2/k8s/proxy/tags/list?n=1000";

type Answer = axum::response::Response;

struct Server {
    host: String,
    /// Each request's path and query, then its token if it has one.
    requests: Arc<Mutex<Vec<String>>>,
    _task: Task,
}

impl Server {
    /// `answer` gets a request as it is recorded.
    async fn start(answer: impl Fn(&str) -> Answer + Clone + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let record = Arc::clone(&requests);
        let router = Router::new().fallback(async move |request: Request| {
            assert_eq!(request.headers()["user-agent"], "unbounded-net-controller");
            let token = request
                .headers()
                .get(AUTHORIZATION)
                .map(|value| format!(" {}", value.to_str().unwrap()));
            let line = format!("{}{}", request.uri(), token.unwrap_or_default());
            record.lock().push(line.clone());
            answer(&line)
        });
        Self {
            host,
            requests,
            _task: Task::spawn(async move { axum::serve(listener, router).await.unwrap() }),
        }
    }

    async fn search(&self) -> Result<String, String> {
        search_at(&self.host, Limits::default()).await
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }
}

async fn search_at(host: &str, limits: Limits) -> Result<String, String> {
    let found = search(&format!("{host}/k8s/proxy"), "v1.36.2-gke.1", limits).await;
    found.map_err(|error| error.to_string().replace(host, "HOST"))
}

fn fails(cause: &str) -> Result<String, String> {
    Err(format!("cannot list the tags of HOST/k8s/proxy: {cause}"))
}

fn page(tags: &[&str], next: Option<&str>) -> Answer {
    let link = next.map(|next| (LINK, format!("<{next}>; rel=\"next\"")));
    (AppendHeaders(link), json!({"tags": tags}).to_string()).into_response()
}

fn with(code: u16, header: HeaderName, value: &str) -> Answer {
    (StatusCode::from_u16(code).unwrap(), [(header, value)]).into_response()
}

/// The number at the end of the request, or 1 for the first.
fn number(request: &str) -> usize {
    request
        .strip_prefix('/')
        .and_then(|number| number.parse().ok())
        .unwrap_or(1)
}

#[tokio::test]
async fn the_best_tag_of_all_pages_wins_and_one_token_serves_them_all() {
    let tokens = Server::start(|_| json!({"access_token": "t"}).to_string().into_response()).await;
    let challenge = format!(r#"Bearer realm="http://{}/token?a=b",service="a b&c""#, tokens.host);
    let registry = Server::start(move |request| match request.strip_suffix(" Bearer t") {
        None => with(401, WWW_AUTHENTICATE, &challenge),
        Some(FIRST) => page(&["v1.36.2-2", "latest"], Some("list?last=a")),
        Some("/v2/k8s/proxy/tags/list?last=a") => page(&["v1.36.2-10"], Some("/3")),
        Some("/3") => page(&["v1.36.2"], Some("/4")),
        Some(_) => json!({"tags": null}).to_string().into_response(),
    })
    .await;
    assert_eq!(registry.search().await.as_deref(), Ok("v1.36.2-10"));
    assert_eq!(registry.requests().len(), 5);
    assert_eq!(
        tokens.requests(),
        ["/token?a=b&service=a+b%26c&scope=repository%3Ak8s%2Fproxy%3Apull"]
    );
}

#[tokio::test]
async fn a_token_stays_with_its_origin_and_a_mirror_gets_its_own() {
    let guarded = |token: &'static str, inside: Arc<dyn Fn() -> Answer + Send + Sync>| {
        Server::start(move |request| match request {
            "/token?scope=s" => json!({"token": token}).to_string().into_response(),
            _ if request.ends_with(token) => inside(),
            _ => with(401, WWW_AUTHENTICATE, r#"Bearer realm="/token",scope="s""#),
        })
    };
    let mirror = guarded("second", Arc::new(|| page(&["v1.36.2"], None))).await;
    let target = format!("http://{}/there", mirror.host);
    let registry = guarded("first", Arc::new(move || with(307, LOCATION, &target))).await;

    assert_eq!(registry.search().await.as_deref(), Ok("v1.36.2"));
    assert_eq!(
        registry.requests(),
        [FIRST, "/token?scope=s", &format!("{FIRST} Bearer first")]
    );
    assert_eq!(mirror.requests(), ["/there", "/token?scope=s", "/there Bearer second"]);
}

#[tokio::test]
async fn a_refused_token_is_not_tried_again_and_is_not_quoted() {
    let registry = Server::start(|request| match request {
        "/token?scope=s" => json!({"token": "secret"}).to_string().into_response(),
        _ => with(401, WWW_AUTHENTICATE, r#"Bearer realm="/token",scope="s""#),
    })
    .await;
    assert_eq!(registry.search().await, fails("http://HOST answered 401 Unauthorized"));
    assert_eq!(registry.requests().len(), 3);
}

#[tokio::test]
async fn pages_and_redirects_have_limits() {
    for (pages, expected) in [
        (100, Ok("v1.36.2".to_owned())),
        (101, fails("there are more than 100 pages")),
    ] {
        let next = move |request: &str| (number(request) < pages).then(|| format!("/{}", number(request) + 1));
        let registry = Server::start(move |request| page(&["v1.36.2"], next(request).as_deref())).await;
        assert_eq!((registry.search().await, registry.requests().len()), (expected, 100));
    }
    for (redirects, expected) in [
        (10, Ok("v1.36.2".to_owned())),
        (11, fails("there are more than 10 redirects")),
    ] {
        let registry = Server::start(move |request| match number(request) {
            number if number > redirects => page(&["v1.36.2"], None),
            number => with(302, LOCATION, &format!("/{}", number + 1)),
        })
        .await;
        assert_eq!((registry.search().await, registry.requests().len()), (expected, 11));
    }
}

#[tokio::test]
async fn size_and_time_have_limits() {
    let registry = Server::start(|_| " ".repeat((32 << 20) + 1).into_response()).await;
    assert_eq!(
        registry.search().await,
        fails("a response is larger than 33554432 bytes")
    );

    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let limits = Limits {
        time: Duration::from_millis(50),
        ..Limits::default()
    };
    assert_eq!(
        search_at(&silent.local_addr().unwrap().to_string(), limits).await,
        fails("no whole answer within 50ms")
    );
}

#[tokio::test]
async fn nothing_is_picked_from_a_partial_list() {
    let cases: [(fn() -> Answer, _); 4] = [
        (
            || StatusCode::BAD_GATEWAY.into_response(),
            "http://HOST answered 502 Bad Gateway",
        ),
        (|| "<html>".into_response(), "the list of tags is malformed"),
        (
            || with(401, WWW_AUTHENTICATE, r#"Basic realm="r""#),
            "http://HOST answered 401 Unauthorized",
        ),
        (|| with(401, WWW_AUTHENTICATE, "Bearer"), "the challenge is malformed"),
    ];
    for (second, cause) in cases {
        let registry = Server::start(move |request| {
            if request == FIRST {
                page(&["v1.36.2"], Some("/2"))
            } else {
                second()
            }
        })
        .await;
        assert_eq!(registry.search().await, fails(cause));
    }
}

#[tokio::test]
async fn latest_is_no_fallback_and_an_odd_version_asks_no_registry() {
    let registry = Server::start(|_| page(&["latest", "v1.36.20"], None)).await;
    let odd = search(&format!("{}/k8s/proxy", registry.host), "main", Limits::default()).await;
    assert!(matches!(odd, Err(ImageError::Tag(TagError::Version(_)))) && registry.requests().is_empty());
    assert_eq!(
        registry.search().await,
        Err("the repository has no tag for version 1.36.2".to_owned())
    );
}

#[test]
fn nothing_leads_from_https_to_http() {
    let [secure, plain] = ["https://registry.example/v2/", "http://localhost/v2/"].map(|url| Url::parse(url).unwrap());
    for (base, target, is_followed, gives_tokens) in [
        (&secure, "/other", true, true),
        (&secure, "https://mirror.example/", true, true),
        (&secure, "http://registry.example/", false, false),
        (&secure, "http://localhost/", false, false),
        (&secure, "file:///etc/hosts", false, false),
        (&plain, "https://mirror.example/", true, true),
        (&plain, "http://localhost:81/", true, true),
        (&plain, "http://mirror.example/", true, false),
    ] {
        let found = (follow(base, target).is_ok(), token_service(base, target).is_ok());
        assert_eq!(found, (is_followed, gives_tokens), "{target} from {base}");
    }
}
