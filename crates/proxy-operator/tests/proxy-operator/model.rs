//! What Heimdallr does with a request, given its access files. The property test relies on it, and the
//! test with the real programs holds it to their answers. The library's unit tests include this file too.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;

pub(crate) const DOMAIN: &str = "example.com";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Visitor<'a> {
    Anonymous,
    Root,
    /// Someone with this one Role.
    Holder(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub(crate) visitor: Visitor<'a>,
    pub(crate) method: &'a str,
    pub(crate) host: &'a str,
    /// As it is sent.
    pub(crate) path: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Answer {
    UnknownHost,
    Login,
    Denied,
    BadGateway,
    /// The upstream, and the decoded path that it gets.
    Served(String, String),
}

enum Piece {
    Text(String),
    /// With all of the pattern that comes before it.
    Parameter(Regex, String),
}

enum Matcher {
    /// gorilla/mux: one expression for the start of the path.
    Start(Regex),
    /// chi.
    Pieces(Vec<Piece>),
}

pub(crate) struct Model {
    /// By host. Of two entries, the later counts.
    backends: BTreeMap<String, Value>,
    pub(crate) roles: Vec<Value>,
    matchers: BTreeMap<String, Matcher>,
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Enough for the paths that the tests send.
pub(crate) fn decoded(path: &str) -> String {
    path.replace("%2e", ".").replace("%2F", "/")
}

impl Model {
    /// Panics where Heimdallr would.
    pub(crate) fn new(files: [&str; 3], is_chi: bool) -> Self {
        let [backends, roles, methods] = files.map(|file| serde_saphyr::from_str::<Vec<Value>>(file).unwrap());
        for grant in roles
            .iter()
            .flat_map(|role| items(&role["bindings"]))
            .filter(|grant| grant["rpc"].is_string())
        {
            assert!(
                methods.iter().any(|permission| permission["name"] == grant["rpc"]),
                "{grant} is of nothing"
            );
        }
        let permissions = backends.iter().flat_map(|backend| items(&backend["permissions"]));
        let locations = permissions.flat_map(|permission| items(&permission["locations"]));
        let patterns = locations.flat_map(|location| location.as_object().unwrap().values().filter_map(Value::as_str));
        let matchers = patterns
            .map(|pattern| (pattern.to_owned(), matcher(pattern, is_chi)))
            .collect();
        let host = |backend: &Value| {
            backend["fqdn"].as_str().map_or_else(
                || format!("{}.{DOMAIN}", backend["name"].as_str().unwrap()),
                String::from,
            )
        };
        Self {
            backends: backends.into_iter().map(|backend| (host(&backend), backend)).collect(),
            roles,
            matchers,
        }
    }

    pub(crate) fn answer(&self, request: Request<'_>) -> Answer {
        let Some(backend) = self.backends.get(request.host) else {
            return Answer::UnknownHost;
        };
        let path = decoded(request.path);
        let mut open =
            items(&backend["permissions"]).filter(|permission| self.covers(permission, request.method, &path));
        let is_let_in = match request.visitor {
            _ if backend["disable_authn"] == true => {
                items(&backend["permissions"]).count() == 0 || open.next().is_some()
            }
            Visitor::Anonymous => return Answer::Login,
            Visitor::Root => backend["allow_root_user"] == true,
            Visitor::Holder(name) => open.any(|permission| {
                let mut grants = self
                    .roles
                    .iter()
                    .filter(|role| role["name"] == name)
                    .flat_map(|role| items(&role["bindings"]));
                grants.any(|grant| grant["backend"] == backend["name"] && grant["permission"] == permission["name"])
            }),
        };
        if !is_let_in {
            return Answer::Denied;
        }
        let Some(route) = route(backend, &path).filter(|route| route["upstream"].is_string()) else {
            return Answer::BadGateway;
        };
        let rest = path.strip_prefix(route["path"].as_str().unwrap()).unwrap_or(&path);
        Answer::Served(
            route["upstream"].as_str().unwrap().to_owned(),
            format!("/{}", rest.strip_prefix('/').unwrap_or(rest)),
        )
    }

    fn covers(&self, permission: &Value, method: &str, path: &str) -> bool {
        let method = method.to_lowercase();
        let patterns = items(&permission["locations"]).flat_map(|location| [&location["any"], &location[&method]]);
        patterns
            .filter_map(Value::as_str)
            .any(|pattern| match &self.matchers[pattern] {
                Matcher::Start(expression) => expression.is_match(path),
                Matcher::Pieces(pieces) => chi_matches(pieces, path, permission),
            })
    }
}

/// Routes are narrowed down one segment at a time. An empty segment stands in for any that no route has.
fn route<'a>(backend: &'a Value, path: &str) -> Option<&'a Value> {
    let segment = |route: &'a Value, depth: usize| route["path"].as_str().unwrap().split('/').nth(depth);
    let mut left: Vec<&Value> = items(&backend["http"]).collect();
    let mut depth = 1;
    for asked in path.split('/').skip(1) {
        let having = |wanted| {
            left.iter()
                .copied()
                .filter(|route| segment(route, depth) == Some(wanted))
                .collect()
        };
        let Some(next) = [asked, ""]
            .into_iter()
            .map(having)
            .find(|routes: &Vec<_>| !routes.is_empty())
        else {
            break;
        };
        left = next;
        depth += 1;
    }
    let ending_here = left.into_iter().rfind(|route| segment(route, depth).is_none());
    ending_here.or_else(|| items(&backend["http"]).find(|route| route["default"] == true))
}

fn matcher(pattern: &str, is_chi: bool) -> Matcher {
    // The tests' expressions have no braces.
    let parts = pattern
        .split(['{', '}'])
        .zip([false, true].into_iter().cycle())
        .filter(|(text, _)| !text.is_empty());
    let expression =
        |parameter: &str, plain: &str| parameter.split_once(':').map_or(plain, |(_, given)| given).to_owned();
    if is_chi {
        let mut before = String::new();
        let piece = |(text, is_parameter): (&str, bool)| {
            if !is_parameter {
                before.push_str(text);
                return Piece::Text(text.strip_suffix('*').unwrap_or(text).to_owned());
            }
            let piece = Piece::Parameter(compiled(&format!("^{}$", expression(text, "[^/]*"))), before.clone());
            before.extend(["{", text, "}"]);
            piece
        };
        return Matcher::Pieces(parts.map(piece).collect());
    }
    let piece = |(text, is_parameter)| {
        if is_parameter {
            format!("(?:{})", expression(text, "[^/]+"))
        } else {
            regex::escape(text)
        }
    };
    let whole = compiled(&format!("^{}", parts.map(piece).collect::<String>()));
    assert_eq!(whole.captures_len(), 1, "{pattern} has a capturing group");
    Matcher::Start(whole)
}

/// Compiling is slow in a debug build, and the same few come again and again.
fn compiled(expression: &str) -> Regex {
    static KNOWN: std::sync::Mutex<BTreeMap<String, Regex>> = std::sync::Mutex::new(BTreeMap::new());
    KNOWN
        .lock()
        .unwrap()
        .entry(expression.to_owned())
        .or_insert_with(|| Regex::new(expression).unwrap())
        .clone()
}

/// A parameter runs to the first character of what follows it, and the permission's last at one place can
/// also be passed over. Whatever lies under a match is one too.
fn chi_matches(pieces: &[Piece], path: &str, permission: &Value) -> bool {
    match pieces {
        [] => path.is_empty() || path.starts_with('/'),
        [Piece::Text(text)] if text.ends_with('/') => path.starts_with(text),
        [Piece::Text(text), rest @ ..] => path
            .strip_prefix(text)
            .is_some_and(|path| chi_matches(rest, path, permission)),
        [Piece::Parameter(..), ..] if path.is_empty() => false,
        [Piece::Parameter(expression, before), rest @ ..] => {
            let stop = if let Some(Piece::Text(text)) = rest.first() {
                text.chars().next().unwrap()
            } else {
                '/'
            };
            let end = path
                .find(stop)
                .or((stop == '/').then_some(path.len()))
                .filter(|end| *end > 0);
            let later = items(&permission["locations"])
                .filter_map(|location| location["connect"].as_str()?.strip_prefix(before));
            let is_last = !later
                .into_iter()
                .any(|rest| rest.starts_with('{') && rest.matches('{').count() == 1);
            end.is_some_and(|end| expression.is_match(&path[..end]) && chi_matches(rest, &path[end..], permission))
                || (is_last && chi_matches(rest, path, permission))
        }
    }
}
