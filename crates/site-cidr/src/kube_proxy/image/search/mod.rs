//! An anonymous client for one call of the OCI distribution API: the list of a repository's tags.

mod challenge;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, net::IpAddr, time::Duration};

use kube_utils::{
    GoDuration,
    text::{excerpt, next_page, root_cause},
};
use reqwest::{
    Client, Response, StatusCode,
    header::{LINK, LOCATION, WWW_AUTHENTICATE},
    redirect::Policy,
};
use serde::{Deserialize, de::DeserializeOwned};
use url::{Origin, Url};

use self::challenge::bearer_challenge;
use super::{
    error::ImageError,
    registry::{is_local, tags_url},
    tag::{TagError, choose_tag},
};

const USER_AGENT: &str = "unbounded-net-controller";
const MOST_PAGES: usize = 100;
const MOST_REDIRECTS: usize = 10;

/// The limits that a test cannot afford to reach.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// Of one response.
    bytes: usize,
    /// Of the whole search.
    time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            bytes: 32 << 20,
            time: Duration::from_secs(30),
        }
    }
}

/// None of these quotes a URL's query or a body, which may hold a token.
#[derive(Debug, thiserror::Error)]
enum SearchError {
    #[error("{0}")]
    Transport(String),
    #[error("{0} answered {1}")]
    Status(String, StatusCode),
    #[error("a response is larger than {0} bytes")]
    TooLarge(usize),
    #[error("there are more than {MOST_PAGES} pages")]
    Pages,
    #[error("there are more than {MOST_REDIRECTS} redirects")]
    Redirects,
    #[error("no whole answer within {0}")]
    Time(GoDuration),
    #[error("the {0} is malformed")]
    Malformed(&'static str),
    #[error("it leads to {0}, which is not HTTPS")]
    Insecure(String),
}

#[derive(Deserialize)]
struct Page {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

struct Session {
    client: Client,
    limits: Limits,
    /// What to ask a token for if the challenge does not say.
    scope: String,
    /// A token goes only to the origin whose challenge it answers.
    tokens: HashMap<Origin, String>,
}

/// The tag of `repository` for the API server's version. There is no pick from a partial list.
pub(super) async fn search(repository: &str, git_version: &str, limits: Limits) -> Result<String, ImageError> {
    if let Err(error @ TagError::Version(_)) = choose_tag(git_version, []) {
        return Err(error.into());
    }
    let best = tokio::time::timeout(limits.time, best_of_each_page(repository, git_version, limits)).await;
    let best =
        (best.unwrap_or_else(|_| Err(SearchError::Time(limits.time.into())))).map_err(|error| ImageError::Search {
            repository: repository.to_owned(),
            cause: error.to_string(),
        })?;
    Ok(choose_tag(git_version, best.iter().map(String::as_str))?.to_owned())
}

async fn best_of_each_page(repository: &str, git_version: &str, limits: Limits) -> Result<Vec<String>, SearchError> {
    let mut url = Url::parse(&tags_url(repository)).or(Err(SearchError::Malformed("registry's name")))?;
    let mut session = Session::new(&url, limits)?;
    let mut best = Vec::new();
    for _ in 0..MOST_PAGES {
        let response = session.get(url).await?;
        let next = next_page(values(&response, &LINK))
            .map(|target| follow(response.url(), target))
            .transpose()?;
        let tags = session
            .read::<Page>(response, "list of tags")
            .await?
            .tags
            .unwrap_or_default();
        best.extend(choose_tag(git_version, tags.iter().map(String::as_str)).map(str::to_owned));
        let Some(next) = next else { return Ok(best) };
        url = next;
    }
    Err(SearchError::Pages)
}

impl Session {
    fn new(first: &Url, limits: Limits) -> Result<Self, SearchError> {
        let builder = Client::builder().user_agent(USER_AGENT).redirect(Policy::none());
        // A proxy's loopback is not ours.
        let host = first.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let client = if is_loopback { builder.no_proxy() } else { builder }.build()?;
        let path = first
            .path()
            .strip_prefix("/v2/")
            .and_then(|path| path.strip_suffix("/tags/list"));
        let scope = format!("repository:{}:pull", path.unwrap_or_default());
        Ok(Self {
            client,
            limits,
            scope,
            tokens: HashMap::new(),
        })
    }

    /// Follows redirects, and answers one challenge of each origin on the way.
    async fn get(&mut self, url: Url) -> Result<Response, SearchError> {
        let mut challenged = Vec::new();
        let mut redirects = 0;
        let mut response = self.send(url, &self.tokens, &mut redirects).await?;
        while response.status() == StatusCode::UNAUTHORIZED
            && let origin = response.url().origin()
            && !challenged.contains(&origin)
            && let Some(token) = self.token_for(&response).await?
        {
            self.tokens.insert(origin.clone(), token);
            challenged.push(origin);
            response = self.send(response.url().clone(), &self.tokens, &mut redirects).await?;
        }
        Ok(response)
    }

    async fn send(
        &self,
        mut url: Url,
        tokens: &HashMap<Origin, String>,
        redirects: &mut usize,
    ) -> Result<Response, SearchError> {
        loop {
            let request = self.client.get(url.clone());
            let request = tokens
                .get(&url.origin())
                .into_iter()
                .fold(request, reqwest::RequestBuilder::bearer_auth);
            let response = request.send().await?;
            let target = values(&response, &LOCATION)
                .next()
                .filter(|_| response.status().is_redirection());
            let Some(target) = target else { return Ok(response) };
            *redirects += 1;
            if *redirects > MOST_REDIRECTS {
                return Err(SearchError::Redirects);
            }
            url = follow(&url, target)?;
        }
    }

    /// `None` if the refusal offers no bearer token.
    async fn token_for(&self, refusal: &Response) -> Result<Option<String>, SearchError> {
        let Some(challenge) = bearer_challenge(values(refusal, &WWW_AUTHENTICATE)) else {
            return Ok(None);
        };
        let mut url = token_service(
            refusal.url(),
            challenge.get("realm").ok_or(SearchError::Malformed("challenge"))?,
        )?;
        url.query_pairs_mut()
            .extend_pairs(challenge.get_key_value("service"))
            .append_pair("scope", challenge.get("scope").unwrap_or(&self.scope));
        let response = self.send(url, &HashMap::new(), &mut 0).await?;
        let Grant { token, access_token } = self.read(response, "token").await?;
        let token = token.into_iter().chain(access_token).find(|token| !token.is_empty());
        token.map(Some).ok_or(SearchError::Malformed("token"))
    }

    async fn read<T: DeserializeOwned>(&self, mut response: Response, what: &'static str) -> Result<T, SearchError> {
        if response.status() != StatusCode::OK {
            return Err(SearchError::Status(origin_of(response.url()), response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > self.limits.bytes {
                return Err(SearchError::TooLarge(self.limits.bytes));
            }
            body.extend_from_slice(&chunk);
        }
        serde_json::from_slice(&body).or(Err(SearchError::Malformed(what)))
    }
}

fn values<'a>(response: &'a Response, header: &reqwest::header::HeaderName) -> impl Iterator<Item = &'a str> + use<'a> {
    response
        .headers()
        .get_all(header)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
}

/// Where a reference in the response from `base` leads, unless that is from HTTPS to HTTP.
fn follow(base: &Url, target: &str) -> Result<Url, SearchError> {
    let url = base.join(target).or(Err(SearchError::Malformed("URL to go on to")))?;
    if ["https", base.scheme()].contains(&url.scheme()) {
        Ok(url)
    } else {
        Err(SearchError::Insecure(origin_of(&url)))
    }
}

/// The registry gets to see what this URL answers, so plain HTTP is only for where a registry may use it.
fn token_service(base: &Url, realm: &str) -> Result<Url, SearchError> {
    let url = follow(base, realm)?;
    let is_allowed = url.scheme() == "https" || url.host_str().is_some_and(is_local);
    if is_allowed {
        Ok(url)
    } else {
        Err(SearchError::Insecure(origin_of(&url)))
    }
}

fn origin_of(url: &Url) -> String {
    excerpt(&url.origin().ascii_serialization())
}

impl From<reqwest::Error> for SearchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(root_cause(&error.without_url()))
    }
}
