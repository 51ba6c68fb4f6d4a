//! The path patterns of permissions, and how each of Heimdallr's two routers must be told them.
//!
//! A pattern means a path and all under it, by whole segments. chi reads it so. gorilla/mux takes it as
//! the start of a string, and is given a regular expression instead. Either panics on some patterns.

use std::{collections::HashSet, fmt::Write};

use super::regex;
use crate::formats::syntax::{PATH_LIMIT, prefixes};

/// Ends a pattern that matches one path, and none under it.
pub(crate) const EXACT: &str = "{$}";

/// Any segment but `..`, which an upstream would resolve to a path outside the location. Some drop what
/// follows a semicolon first.
const SEGMENT: &str = r"(?:\.?(?:[^/.][^/]*)?|\.\.[^/;][^/]*)";
/// The same, but not empty.
const NAME: &str = r"\.|\.?[^/.][^/]*|\.\.[^/;][^/]*";

/// Each has a decoy that repeats all before it.
const PARAMETER_LIMIT: usize = 16;

// Bytes of the data plane's heap, rounded up from what gorilla/mux 1.8 takes under Go 1.26.
const PATTERN_MEMORY: usize = 2_000;
const PARAMETER_MEMORY: usize = 3_500;
const TEXT_MEMORY: usize = 130;
const STEP_MEMORY: usize = 300;

/// What matches requests against locations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Router {
    /// gorilla/mux, before Heimdallr 0.16.
    Mux,
    Chi,
    /// It could be either.
    Unknown,
}

impl Router {
    /// That of the images with this tag.
    pub(crate) fn of(tag: &str) -> Self {
        let core = tag
            .strip_prefix('v')
            .unwrap_or(tag)
            .split(['-', '+', '@'])
            .next()
            .unwrap_or_default();
        let numbers: Option<Vec<u64>> = core.split('.').map(|number| number.parse().ok()).collect();
        match numbers.as_deref() {
            Some([0, ..16, _] | [0, ..16]) => Self::Mux,
            Some([_, _, _] | [_, _]) => Self::Chi,
            _ => Self::Unknown,
        }
    }
}

/// What stands for one pattern in the file.
#[derive(Debug)]
pub(super) struct Spelling {
    pub(super) patterns: Vec<String>,
    /// Patterns for CONNECT, which must come after all the others of the permission. See [`decoys`].
    pub(super) decoys: Vec<String>,
    /// About how many bytes the router needs for them.
    pub(super) memory: usize,
}

#[derive(Clone)]
enum Part<'a> {
    Text(&'a str),
    /// A name, and an expression that may be empty.
    Parameter(String, String),
}

/// Fails, saying why, if `router` would refuse `pattern` or match more than it says.
pub(super) fn spell(pattern: &str, method: &str, router: Router) -> Result<Spelling, &'static str> {
    if !pattern.starts_with('/') {
        return Err("it must start with a slash");
    }
    if pattern.len() > PATH_LIMIT {
        return Err("it is longer than 1,024 bytes");
    }
    // chi takes what comes before it for a method.
    if router != Router::Mux && method == "any" && pattern.contains([' ', '\t']) {
        return Err("from Heimdallr 0.16, a pattern for any method cannot hold a space");
    }
    let exact = pattern.strip_suffix(EXACT);
    if exact.is_some() && router != Router::Mux {
        return Err("an exact path needs a Proxy whose version is below 0.16, since later ones match only prefixes");
    }
    let body = exact.unwrap_or_else(|| {
        pattern
            .strip_suffix('*')
            .filter(|body| body.ends_with('/'))
            .unwrap_or(pattern)
    });
    let (mut parts, memory) = parse(body, router)?;
    for part in &mut parts {
        if let Part::Parameter(_, expression) = part
            && expression.is_empty()
        {
            *expression = format!("(?:{NAME})");
        }
    }
    let below = format!("(?:/{SEGMENT})*$");
    let spelt = match (exact, body.ends_with('/')) {
        (Some(_), _) => vec![followed_by(parts, "$")],
        _ if router == Router::Chi || body == "/" => vec![parts],
        (None, false) => vec![ending_in(parts, &below)],
        (None, true) => {
            let for_chi = (router == Router::Unknown).then(|| with_final_slash(parts.clone()));
            [followed_by(parts, &format!("{SEGMENT}{below}"))]
                .into_iter()
                .chain(for_chi)
                .collect()
        }
    };
    let decoys: Vec<String> = spelt
        .iter()
        .filter(|_| router != Router::Mux)
        .flat_map(|parts| decoys(parts))
        .collect();
    let added = if router == Router::Chi || pattern == "/" {
        0
    } else {
        PARAMETER_MEMORY
    };
    let patterns: Vec<String> = spelt.iter().map(|parts| write(parts)).collect();
    Ok(Spelling {
        memory: (memory + added) * (patterns.len() + decoys.len()),
        patterns,
        decoys,
    })
}

/// When no expression matches at some place, chi goes on past the last that it has there, as if that had
/// matched nothing: `/{id:[0-9]+}` would open `//admin`, which arrives as `/admin`. So each place gets a
/// last one that leads nowhere.
fn decoys(parts: &[Part<'_>]) -> Vec<String> {
    let places = parts
        .iter()
        .enumerate()
        .filter(|(_, part)| matches!(part, Part::Parameter(..)));
    places
        .map(|(place, _)| write(&followed_by(parts[..place].to_vec(), "$.")) + "/%")
        .collect()
}

/// The parts of a pattern, and the memory that it needs.
fn parse(mut rest: &str, router: Router) -> Result<(Vec<Part<'_>>, usize), &'static str> {
    let mut parts = Vec::new();
    let mut names = HashSet::new();
    let mut memory = PATTERN_MEMORY + rest.len() * TEXT_MEMORY;
    while let Some(start) = rest.find(['{', '}', '*']) {
        parts.extend((start > 0).then(|| Part::Text(&rest[..start])));
        rest = &rest[start..];
        if rest.starts_with('*') {
            return Err("* is allowed only as a final /*");
        }
        let end = closing_brace(rest).ok_or("its braces do not balance")?;
        let (name, expression) = rest[1..end].split_once(':').unwrap_or((&rest[1..end], ""));
        if name.is_empty() || name.contains(['{', '/', '*', '$']) {
            return Err("a parameter needs a plain name");
        }
        if !names.insert(name) {
            return Err("a parameter is repeated");
        }
        if names.len() > PARAMETER_LIMIT {
            return Err("it has more than 16 parameters");
        }
        let shape =
            regex::shape(expression).ok_or("a parameter's regular expression is invalid, or uses rare syntax")?;
        if shape.captures && router != Router::Chi {
            return Err("write (?: for (, since a capturing group stops Heimdallr before 0.16");
        }
        // Each optional part lists all that may follow it.
        memory += PARAMETER_MEMORY + shape.steps * STEP_MEMORY + 2 * expression.len().pow(2);
        // chi puts `^` before and `$` after it, with no group around, and takes a final `\$` for the latter.
        let needs_group = expression.contains('|') || expression.ends_with(r"\$");
        parts.push(Part::Parameter(
            name.to_owned(),
            if needs_group {
                format!("(?:{expression})")
            } else {
                expression.to_owned()
            },
        ));
        rest = &rest[end + 1..];
    }
    parts.extend((!rest.is_empty()).then_some(Part::Text(rest)));
    Ok((parts, memory))
}

/// Where the brace that `text` starts with is closed.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (index, character) in text.char_indices() {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            return Some(index);
        }
    }
    None
}

fn write(parts: &[Part<'_>]) -> String {
    let mut pattern = String::new();
    for part in parts {
        let _ = match part {
            Part::Text(text) => write!(pattern, "{text}"),
            Part::Parameter(name, expression) => write!(pattern, "{{{name}:{expression}}}"),
        };
    }
    pattern
}

/// `parts`, and one more parameter.
fn followed_by<'a>(mut parts: Vec<Part<'a>>, expression: &str) -> Vec<Part<'a>> {
    let is_free = |name: &String| {
        !parts
            .iter()
            .any(|part| matches!(part, Part::Parameter(other, _) if other == name))
    };
    let name = (0..=parts.len())
        .map(|number| format!("_{number}"))
        .find(is_free)
        .unwrap_or_default();
    parts.push(Part::Parameter(name, expression.to_owned()));
    parts
}

/// `parts`, with `tail` added to the expression of the last. chi has no match for a parameter once the
/// path is used up, so a final text is made part of one.
fn ending_in<'a>(mut parts: Vec<Part<'a>>, tail: &str) -> Vec<Part<'a>> {
    match parts.pop() {
        Some(Part::Parameter(name, expression)) => {
            parts.push(Part::Parameter(name, format!("(?:{expression}){tail}")));
            parts
        }
        Some(Part::Text(text)) => {
            let last_character = text.floor_char_boundary(text.len().saturating_sub(1));
            let (kept, last) = text.split_at(text.rfind('/').map_or(last_character, |slash| slash + 1));
            let escape = |character: char| {
                character
                    .is_ascii_punctuation()
                    .then_some('\\')
                    .into_iter()
                    .chain([character])
            };
            parts.push(Part::Text(kept));
            followed_by(parts, &(last.chars().flat_map(escape).collect::<String>() + tail))
        }
        None => followed_by(parts, tail),
    }
}

/// `parts`, which end in a slash, so that chi reads them as they are and gorilla/mux matches nothing.
fn with_final_slash(mut parts: Vec<Part<'_>>) -> Vec<Part<'_>> {
    if let Some(Part::Text(text)) = parts.pop() {
        parts.extend(text.strip_suffix('/').filter(|text| !text.is_empty()).map(Part::Text));
    }
    let mut parts = ending_in(parts, "$");
    parts.push(Part::Text("/"));
    parts
}

/// Whether `path` may lie under `pattern`. What follows the first parameter is not compared.
pub(crate) fn may_cover(pattern: &str, path: &str) -> bool {
    match pattern.split_once(['{', '*']) {
        Some((start, _)) => path.starts_with(start.trim_end_matches('/')),
        None => prefixes(path).any(|prefix| prefix == pattern.trim_end_matches('/')),
    }
}

#[cfg(test)]
mod tests {
    use super::{Router::*, *};

    #[test]
    fn a_tag_that_is_no_version_could_have_either_router() {
        let tags = [
            "v0.15.0",
            "0.9",
            "v0.15.0@sha256:0a",
            "v0.16.0-rc.1",
            "v1.2.0",
            "latest",
            "0",
            "3034015",
        ];
        assert_eq!(
            tags.map(Router::of),
            [Mux, Mux, Mux, Chi, Chi, Unknown, Unknown, Unknown]
        );
    }

    #[test]
    fn each_router_refuses_what_would_stop_it() {
        let verdicts = |pattern: &str| [Mux, Chi, Unknown].map(|router| spell(pattern, "any", router).is_ok());
        for pattern in [
            "/",
            "/*",
            "/a/*",
            "/{id}",
            "/{a}/{b:[0-9]{2,4}}/*",
            "/{path:.*}",
            "/ü",
            "/{v:(?:a|b)}",
        ] {
            assert_eq!(verdicts(pattern), [true; 3], "{pattern}");
        }
        let long = "/a".repeat(513);
        let refused = [
            "a",
            "*",
            "/a*",
            "/*/a",
            "/*/*",
            "/{a",
            "/a}",
            "/{}",
            "/{a}/{a:b}",
            "/{a:(}",
            "/{a:[0-9]{2}",
        ];
        for pattern in refused.into_iter().chain(["/{*}/*", "/{$}/a", "/*{$}", &long]) {
            assert_eq!(verdicts(pattern), [false; 3], "{pattern}");
        }
        assert_eq!(verdicts("/{version:(v1|v2)}/items"), [false, true, false]);
        assert_eq!(verdicts("/{a:(?:x(y))}"), [false, true, false]);
        assert_eq!(verdicts("/a b"), [true, false, false]);
        assert_eq!(verdicts("/a{$}"), [true, false, false]);
    }

    #[test]
    fn chi_is_given_what_was_written_with_a_decoy_for_each_parameter() {
        let spelled = |pattern| {
            spell(pattern, "get", Chi)
                .map(|spelling| [spelling.patterns, spelling.decoys].concat())
                .unwrap()
        };
        assert_eq!(spelled("/a/b"), ["/a/b"]);
        assert_eq!(spelled("/a/*"), ["/a/"]);
        assert_eq!(
            spelled("/{v:v1|v2}/{n:[0-9]+}"),
            ["/{v:(?:v1|v2)}/{n:[0-9]+}", "/{_0:$.}/%", "/{v:(?:v1|v2)}/{_0:$.}/%"]
        );
    }

    /// The figures are the growth of the heap for each pattern that gorilla/mux 1.8.0 was given.
    #[test]
    fn the_memory_is_not_underestimated() {
        for (pattern, measured) in [
            ("/", 1_214),
            ("/pub", 5_068),
            ("/{a}/{b}/x", 10_624),
            ("/{a:x{900}}{$}", 216_822),
            (r"/{a:\pL{900}}{$}", 14_750_839),
            ("/{a:x{1,1000}y{1,1000}}", 329_156),
        ] {
            let memory = spell(pattern, "get", Mux).unwrap().memory;
            assert!((measured..2 * measured).contains(&memory), "{pattern}: {memory}");
        }
    }
}
