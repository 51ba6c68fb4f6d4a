//! Locks the rules that an Ingress or an HTTPRoute has for one host into a Backend's routes and locations.
//!
//! Heimdallr cuts a route's path off each request, so only the route `/` delivers requests as they are.
//! Locations narrow it to the paths that were asked for. Rules that cannot be served just so are refused.

use std::collections::{BTreeSet, HashSet};

use kube_utils::text::excerpt;

use crate::{
    access::{EXACT, stranded},
    api::{BackendSpec, HttpRoute, Permission, ServiceSelector},
    formats::syntax::{PATH_LIMIT, prefixes},
};

pub(crate) struct Rule<'a> {
    pub(crate) path: &'a str,
    pub(crate) matching: Matching,
    /// Without one, the rule's requests must fail.
    pub(crate) service: Option<ServiceSelector>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Matching {
    Exact,
    Prefix,
    /// A prefix that is cut off.
    Stripped,
}

/// How one host is served.
pub(crate) struct Routing {
    routes: Vec<HttpRoute>,
    locations: BTreeSet<String>,
}

impl Rule<'_> {
    fn is_exact(&self) -> bool {
        self.matching == Matching::Exact
    }

    /// A prefix is the same with and without a final slash. The root is then empty.
    fn stem(&self) -> &str {
        if self.is_exact() {
            self.path
        } else {
            self.path.trim_end_matches('/')
        }
    }

    /// Whether it needs a route of its own.
    fn is_apart(&self) -> bool {
        !self.stem().is_empty() && (self.matching == Matching::Stripped || self.service.is_none())
    }
}

/// Whether a location would match just this path. It is compared once decoded, and some characters are a pattern's.
pub(crate) fn is_plain(path: &str) -> bool {
    path.starts_with('/')
        && path.len() + EXACT.len() <= PATH_LIMIT
        && !path.contains("//")
        && !path.contains(|character: char| character.is_control() || "{}*%?# ".contains(character))
        && path.split('/').all(|segment| !matches!(segment, "." | ".."))
}

impl Routing {
    /// Of two rules for the same requests, the first counts. `remedy` says how to ask for a prefix to be cut.
    pub(crate) fn of(rules: &[Rule<'_>], remedy: &str) -> Result<Self, String> {
        let mut seen = HashSet::new();
        let mut rules: Vec<&Rule<'_>> = rules.iter().collect();
        rules.retain(|&rule| seen.insert((rule.stem(), rule.is_exact())));
        let is_open = |rule: &Rule<'_>| rule.service.is_some() && is_plain(rule.path);
        let open = rules.iter().filter(|rule| is_open(rule) && !rule.is_exact());
        let open: HashSet<&str> = open.map(|rule| rule.stem()).collect();
        // A rule that cannot be served needs nothing, unless another would get its requests.
        let is_covered = |rule: &Rule<'_>| {
            let path = &rule.path[..rule.path.floor_char_boundary(PATH_LIMIT)];
            let mut wider = prefixes(path).skip(usize::from(!rule.is_exact()));
            wider.any(|prefix| open.contains(prefix))
        };
        rules.retain(|rule| is_open(rule) || is_covered(rule));
        let is_lost = |rule: &Rule<'_>| !is_plain(rule.path) || (!is_open(rule) && rule.is_exact());
        if let Some(rule) = rules.iter().find(|rule| is_lost(rule)) {
            return Err(format!(
                "{} cannot be served, and another rule would get its requests",
                excerpt(rule.path)
            ));
        }

        let (apart, whole): (Vec<&Rule<'_>>, Vec<&Rule<'_>>) = rules.iter().partition(|rule| rule.is_apart());
        if let Some(other) = whole.iter().find(|rule| rule.service != whole[0].service) {
            return Err(format!(
                "{} and {} lead to different Services or ports, and Heimdallr can do that only by cutting the path off; \
                 give each a host, or {remedy}",
                excerpt(whole[0].path),
                excerpt(other.path),
            ));
        }
        let routed: HashSet<&str> = apart.iter().map(|rule| rule.stem()).collect();
        let is_misrouted = |path: &&str| prefixes(path).any(|prefix| routed.contains(prefix));
        let misrouted = whole.iter().map(|rule| rule.path).find(is_misrouted);
        if let Some(path) = misrouted.or_else(|| stranded(&routed)) {
            return Err(format!(
                "Heimdallr cannot route {} beneath a prefix that has a route of its own",
                excerpt(path)
            ));
        }

        let route = |path: &str, rule: &Rule<'_>| HttpRoute {
            path: path.to_owned(),
            service_selector: rule.service.clone().map(Box::new),
            ..HttpRoute::default()
        };
        let routes = whole.first().map(|rule| route("/", rule)).into_iter();
        let location = |rule: &&Rule<'_>| match rule.matching {
            Matching::Exact => format!("{}{EXACT}", rule.path),
            _ if rule.stem().is_empty() => "/".to_owned(),
            _ => rule.stem().to_owned(),
        };
        Ok(Self {
            routes: routes
                .chain(apart.iter().map(|rule| route(rule.stem(), rule)))
                .collect(),
            locations: rules.iter().filter(|rule| !is_covered(rule)).map(location).collect(),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.routes.is_empty()
    }

    /// The spec of the Backend. Unless it is public, the permission `all` opens it.
    pub(crate) fn spec(&self, host: &str, is_public: bool) -> BackendSpec {
        let is_narrowed = !is_public || !self.locations.contains("/");
        BackendSpec {
            fqdn: host.to_owned(),
            disable_authn: is_public,
            http: self.routes.clone(),
            permissions: Vec::from_iter(is_narrowed.then(|| Permission::all(&self.locations))),
            ..BackendSpec::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each rule is `path service`, after `=` if it is exact or `-` if it is stripped. `!` is no Service.
    fn outcome(rules: &str) -> Result<String, String> {
        let rule = |text| {
            let (path, service) = str::split_once(text, ' ').unwrap();
            let matching = [('=', Matching::Exact), ('-', Matching::Stripped)]
                .into_iter()
                .find(|(mark, _)| path.starts_with(*mark));
            let matching = matching.map_or(Matching::Prefix, |(_, matching)| matching);
            Rule {
                path: path.trim_start_matches(['=', '-']),
                matching,
                service: (service != "!").then(|| ServiceSelector {
                    name: service.into(),
                    ..Default::default()
                }),
            }
        };
        let routing = Routing::of(&rules.split(", ").map(rule).collect::<Vec<_>>(), "strip")?;
        let route = |route: &HttpRoute| {
            let service = route.service_selector.as_ref().map_or("!", |it| &it.name);
            format!("{} {service}", route.path)
        };
        let routes: Vec<String> = routing.routes.iter().map(route).collect();
        Ok(format!(
            "{} in {}",
            routes.join(", "),
            Vec::from_iter(routing.locations).join(" ")
        ))
    }

    #[test]
    fn one_service_gets_its_paths_whole_and_the_others_only_stripped() {
        for (rules, expected) in [
            ("/static/ a", "/ a in /static"),
            ("/a a, =/b/ a, =/a/c a, /a b", "/ a in /a /b/{$}"),
            ("-/ a, /b a, -/api/v1 b", "/ a, /api/v1 b in /"),
            ("-/a a, -/a/b b", "/a a, /a/b b in /a"),
            ("/ a, /private !", "/ a, /private ! in /"),
            ("/a a, / !, /b !, /c/* b", "/ a in /a"),
        ] {
            assert_eq!(outcome(rules).as_deref(), Ok(expected), "{rules}");
        }
    }

    #[test]
    fn what_would_go_astray_is_refused() {
        for rules in [
            "/ a, /api b",
            "/a a, /b b",
            "/ a, =/health b",
            "-/a a, /a/raw b",
            "-/a a, =/a a",
            "-/a a, -/a/b/c b",
            "/ a, =/private !",
            "/ a, /{b} b",
            "/a a, /a/%62 b",
        ] {
            assert!(outcome(rules).is_err(), "{rules}");
        }
    }
}
