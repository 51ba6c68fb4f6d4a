//! The five calls to GitHub's REST API, with its tokens and rate limits.

use std::{collections::HashMap, sync::Arc, time::Duration};

use http::{Method, Request, Response, StatusCode};
use jiff::Timestamp;
use kube_utils::{
    Backoff, Clock,
    text::{excerpt, next_page},
    time::{later, rfc3339, until},
};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use super::{
    credentials::Credentials,
    hook::{HookBody, Listed},
    transport::{Network, Transport},
};
use crate::formats::json;

const USER_AGENT: &str = concat!("proxy-operator/", env!("CARGO_PKG_VERSION"));
/// A token is not used for the last of its life.
const TOKEN_MARGIN: Duration = Duration::from_mins(1);
/// For a rate limit that does not say how long it lasts.
const PAUSE: Backoff = Backoff::new(Duration::from_mins(1), Duration::from_hours(1));
const PAGE_LIMIT: usize = 100;
const REDIRECT_LIMIT: usize = 3;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum GitHubError {
    #[error("GitHub answered {0}: {1}")]
    Refused(u16, String),
    #[error("GitHub's rate limit lasts until {}", rfc3339(*.0))]
    RateLimited(Timestamp),
    #[error("no usable answer from GitHub: {0}")]
    Unreachable(String),
}

impl GitHubError {
    /// Whether it says nothing about the hooks or the credentials, and may pass by itself.
    pub(crate) fn is_outage(&self) -> bool {
        // A temporary redirect that is not followed may lead to a maintenance page.
        !matches!(self, Self::Refused(301 | 308 | 400..=407 | 409..500, _))
    }
}

pub(crate) struct GitHub {
    base: Url,
    transport: Arc<dyn Transport>,
    clock: Clock,
    /// By the fingerprint of their credentials.
    tokens: Mutex<HashMap<String, Token>>,
    /// By app and installation.
    limits: Mutex<HashMap<[i64; 2], Limit>>,
}

/// A rate limit that has been met.
#[derive(Clone, Copy, Default)]
struct Limit {
    until: Timestamp,
    /// How many have been met in a row.
    count: u32,
}

#[derive(Clone, Deserialize)]
struct Token {
    token: String,
    expires_at: Timestamp,
}

type Reply = Response<Vec<u8>>;

impl GitHub {
    pub(crate) fn new(base: Url, transport: Option<Arc<dyn Transport>>, clock: Clock) -> Self {
        let transport = transport.unwrap_or_else(|| Arc::new(Network::default()));
        Self {
            base,
            transport,
            clock,
            tokens: Mutex::default(),
            limits: Mutex::default(),
        }
    }

    pub(crate) async fn list(&self, app: &Credentials, repository: &str) -> Result<Vec<Listed>, GitHubError> {
        let mut url = self.url(&format!("repos/{repository}/hooks?per_page=100"))?;
        let mut hooks = Vec::new();
        for _ in 0..PAGE_LIMIT {
            let reply = self.call(app, Method::GET, &url, None).await?;
            hooks.extend(decode::<Vec<Listed>>(&reply)?);
            let links = reply
                .headers()
                .get_all("link")
                .iter()
                .filter_map(|value| value.to_str().ok());
            let Some(next) = next_page(links) else { return Ok(hooks) };
            // The token goes wherever the link leads, and half a list would lead to duplicates.
            let next = url.join(next).ok().filter(|next| next.origin() == url.origin());
            url = next.ok_or_else(|| GitHubError::Unreachable("its next page is on another host".to_owned()))?;
        }
        Err(GitHubError::Unreachable("its list does not end".to_owned()))
    }

    /// Creates a hook, or updates the one with this `id`, and returns its id.
    pub(crate) async fn write(
        &self,
        app: &Credentials,
        repository: &str,
        id: Option<i64>,
        hook: &HookBody<'_>,
    ) -> Result<i64, GitHubError> {
        let (method, path) = id.map_or((Method::POST, String::new()), |id| (Method::PATCH, format!("/{id}")));
        let reply = self
            .call(
                app,
                method,
                &self.url(&format!("repos/{repository}/hooks{path}"))?,
                Some(hook),
            )
            .await?;
        Ok(decode::<Listed>(&reply)?.id)
    }

    pub(crate) async fn delete(&self, app: &Credentials, repository: &str, id: i64) -> Result<(), GitHubError> {
        let url = self.url(&format!("repos/{repository}/hooks/{id}"))?;
        // A 404 for the installation says nothing about the hook.
        self.token(app).await?;
        match self.call(app, Method::DELETE, &url, None).await {
            Ok(_) | Err(GitHubError::Refused(404, _)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Makes a call as the installation, and follows a repository that has moved. A token can be revoked, so a 401
    /// gets one more try.
    async fn call(
        &self,
        app: &Credentials,
        method: Method,
        url: &Url,
        body: Option<&HookBody<'_>>,
    ) -> Result<Reply, GitHubError> {
        let mut url = url.clone();
        let mut redirects = 0;
        let mut has_retried = false;
        loop {
            let authorization = format!("token {}", self.token(app).await?);
            let reply = self.send(app, method.clone(), &url, &authorization, body).await?;
            let code = reply.status().as_u16();
            match code {
                301 | 302 | 307 | 308 => {
                    redirects += 1;
                    let moved = new_place(&url, &reply).filter(|_| redirects <= REDIRECT_LIMIT);
                    let why = "it redirects to another host, to something else, or without end";
                    url = moved.ok_or_else(|| GitHubError::Refused(code, why.to_owned()))?;
                }
                401 => {
                    self.tokens.lock().remove(&app.fingerprint);
                    if std::mem::replace(&mut has_retried, true) {
                        return accepted(reply);
                    }
                }
                _ => return accepted(reply),
            }
        }
    }

    async fn token(&self, app: &Credentials) -> Result<String, GitHubError> {
        let now = self.clock.now();
        self.tokens
            .lock()
            .retain(|_, token| until(token.expires_at, now) > TOKEN_MARGIN);
        if let Some(cached) = self.tokens.lock().get(&app.fingerprint) {
            return Ok(cached.token.clone());
        }
        let jwt = app
            .jwt(now)
            .ok_or_else(|| GitHubError::Unreachable("the key cannot sign".to_owned()))?;
        let url = self.url(&format!("app/installations/{}/access_tokens", app.installation))?;
        let reply = self
            .send(app, Method::POST, &url, &format!("Bearer {jwt}"), None)
            .await?;
        if !reply.status().is_success() {
            let why = format!(
                "no token for installation {}: {}",
                app.installation,
                explanation(&reply)
            );
            return Err(GitHubError::Refused(reply.status().as_u16(), why));
        }
        let minted: Token = decode(&reply)?;
        self.tokens.lock().insert(app.fingerprint.clone(), minted.clone());
        Ok(minted.token)
    }

    /// Any reply but a rate limit is returned.
    async fn send(
        &self,
        app: &Credentials,
        method: Method,
        url: &Url,
        authorization: &str,
        body: Option<&HookBody<'_>>,
    ) -> Result<Reply, GitHubError> {
        let installation = [app.app, app.installation];
        let earlier = self.limits.lock().get(&installation).copied().unwrap_or_default();
        if self.clock.now() < earlier.until {
            return Err(GitHubError::RateLimited(earlier.until));
        }
        let request = Request::builder()
            .method(method)
            .uri(url.as_str())
            .header("accept", "application/vnd.github+json")
            .header("content-type", "application/json")
            .header("user-agent", USER_AGENT)
            .header("authorization", authorization)
            .body(body.map(json).unwrap_or_default().into_bytes());
        let request = request.map_err(|error| GitHubError::Unreachable(error.to_string()))?;
        let reply = self.transport.send(request).await.map_err(GitHubError::Unreachable)?;
        if let Some(until) = end_of_limit(&reply, earlier.count, self.clock.now()) {
            let count = earlier.count.saturating_add(1);
            self.limits.lock().insert(installation, Limit { until, count });
            return Err(GitHubError::RateLimited(until));
        }
        // Another call may have met a limit meanwhile.
        self.limits
            .lock()
            .retain(|other, limit| *other != installation || self.clock.now() < limit.until);
        Ok(reply)
    }

    fn url(&self, path: &str) -> Result<Url, GitHubError> {
        Url::parse(&format!("{}/{path}", self.base.as_str().trim_end_matches('/')))
            .map_err(|error| GitHubError::Unreachable(error.to_string()))
    }
}

fn accepted(reply: Reply) -> Result<Reply, GitHubError> {
    if reply.status().is_success() {
        Ok(reply)
    } else {
        Err(GitHubError::Refused(reply.status().as_u16(), explanation(&reply)))
    }
}

/// Where a redirect leads, if that is the same hooks on the same origin. The token goes there, and so may a DELETE.
fn new_place(url: &Url, reply: &Reply) -> Option<Url> {
    let moved = url.join(reply.headers().get("location")?.to_str().ok()?).ok()?;
    let is_same = moved.path().rsplit_once("/hooks")?.1 == url.path().rsplit_once("/hooks")?.1;
    (is_same && moved.origin() == url.origin()).then_some(moved)
}

/// serde's own message could quote a token.
fn decode<T: DeserializeOwned>(reply: &Reply) -> Result<T, GitHubError> {
    serde_json::from_slice(reply.body())
        .map_err(|_| GitHubError::Unreachable("its reply is not the expected JSON".to_owned()))
}

fn explanation(reply: &Reply) -> String {
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    let messages = [&body["message"], &body["errors"][0]["message"]]
        .into_iter()
        .filter_map(Value::as_str);
    messages.map(excerpt).collect::<Vec<_>>().join(": ")
}

/// Until when to pause, if the reply is a rate limit. There have been `earlier` ones in a row.
fn end_of_limit(reply: &Reply, earlier: u32, now: Timestamp) -> Option<Timestamp> {
    let number = |name| reply.headers().get(name)?.to_str().ok()?.trim().parse::<u32>().ok();
    let is_spent = number("x-ratelimit-remaining") == Some(0);
    let is_limit = match reply.status() {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::FORBIDDEN => {
            is_spent || number("retry-after").is_some() || explanation(reply).contains("rate limit")
        }
        _ => false,
    };
    let reset = || {
        Some(until(
            Timestamp::from_second(number("x-ratelimit-reset").filter(|_| is_spent)?.into()).ok()?,
            now,
        ))
    };
    let pause = number("retry-after")
        .map(|seconds| Duration::from_secs(seconds.into()))
        .or_else(reset);
    let pause = pause.unwrap_or(PAUSE.after(earlier.saturating_add(1)));
    is_limit.then(|| later(now, pause.clamp(Duration::from_secs(1), Duration::from_hours(24))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_followed_only_to_the_same_hook_on_the_same_origin() {
        let url = Url::parse("https://hub.test/repos/acme/hooks/hooks/7").unwrap();
        for (location, is_followed) in [
            ("https://hub.test/repositories/1/hooks/7", true),
            ("/repositories/1/hooks/7", true),
            ("/repositories/1/hooks/8", false),
            ("/repositories/7", false),
            ("http://hub.test/repositories/1/hooks/7", false),
            ("https://hub.test:8443/repositories/1/hooks/7", false),
            ("//other.test/repositories/1/hooks/7", false),
        ] {
            let reply = Response::builder().header("location", location).body(Vec::new());
            assert_eq!(new_place(&url, &reply.unwrap()).is_some(), is_followed, "{location}");
        }
    }

    #[test]
    fn how_long_a_limit_lasts() {
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1500")];
        for (code, headers, message, earlier, seconds) in [
            (429, [&spent[..], &[("retry-after", "7")]].concat(), "", 0, Some(7)),
            (403, spent.to_vec(), "", 0, Some(500)),
            (429, vec![("x-ratelimit-remaining", "9"), spent[1]], "", 0, Some(60)),
            (403, vec![], "You have exceeded a secondary rate limit", 2, Some(240)),
            (403, vec![], "Resource not accessible by integration", 0, None),
            (200, spent.to_vec(), "", 0, None),
        ] {
            let reply = headers
                .iter()
                .fold(Response::builder().status(code), |reply, (name, value)| {
                    reply.header(*name, *value)
                });
            let reply = reply
                .body(format!(r#"{{"message": "{message}"}}"#).into_bytes())
                .unwrap();
            let end = end_of_limit(&reply, earlier, Timestamp::from_second(1_000).unwrap());
            assert_eq!(end.map(|end| end.as_second() - 1_000), seconds, "{code} {headers:?}");
        }
    }
}
