//! What counts as a DNS name, a repository, an upstream and a path.

use kube_utils::names::is_dns_label;
use url::{Host, Url};

/// The most bytes in a path, or in a pattern for one.
pub(crate) const PATH_LIMIT: usize = 1_024;

/// A host, or a part of one, as a browser sends it. Heimdallr compares hosts byte by byte.
pub(crate) fn host_name(typed: &str) -> String {
    let name = typed.trim();
    let name = name.strip_suffix('.').unwrap_or(name);
    // What has nothing else in it must not pass for a field that is absent.
    if name.is_empty() { typed } else { name }.to_ascii_lowercase()
}

/// Whether a certificate can hold it. A last label of digits would make it an address.
pub(crate) fn is_dns_name(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or_default();
    let is_numeric = last.bytes().all(|byte| byte.is_ascii_digit());
    name.len() <= 253 && name.to_ascii_lowercase().split('.').all(is_dns_label) && !is_numeric
}

/// Whether it is `owner/repo`, and so stays two segments in a URL.
pub(crate) fn is_repository(text: &str) -> bool {
    let is_segment = |segment: &str| {
        (1..=100).contains(&segment.len()) && !matches!(segment, "." | "..") && has_only(segment, "-_.")
    };
    text.split_once('/')
        .is_some_and(|(owner, repository)| is_segment(owner) && is_segment(repository))
}

/// Whether `text` has only ASCII letters, digits, and this `punctuation`.
fn has_only(text: &str, punctuation: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || punctuation.contains(it);
    text.chars().all(is_allowed)
}

/// The host of an upstream, in lower case; `None` unless it is a URL that the data plane can read.
pub(crate) fn upstream_host(upstream: &str) -> Option<String> {
    // `Url` mends what a browser would. Go's parser refuses it, and the whole file with it.
    let (scheme, rest) = upstream.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let is_escape = |rest: &str| {
        rest.as_bytes()
            .get(..2)
            .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    let is_strict = !host.is_empty()
        && !upstream.contains(|character: char| character.is_control())
        && has_only(scheme, "+-.")
        && has_only(user, "-._~!$&'()*+,;=:%")
        && host.chars().all(|it| it.is_alphanumeric() || "-._:[]".contains(it))
        && upstream.split('%').skip(1).all(is_escape);
    let url = Url::parse(upstream).ok().filter(|_| is_strict)?;
    url.host_str().filter(|host| !host.is_empty()).map(str::to_lowercase)
}

/// `upstream` without a user and password, which the data plane does not send anyway.
pub(crate) fn without_credentials(upstream: &str) -> String {
    let Some((scheme, rest)) = upstream.split_once("://") else {
        return upstream.to_owned();
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

/// Whether a public authority would take it. Those refuse `--` as the third and fourth characters of a
/// label, unless that is a valid international name.
pub(crate) fn is_certifiable(name: &str) -> bool {
    let is_reserved = |label: &str| label.get(2..4) == Some("--");
    name.split('.')
        .filter(|label| is_reserved(label))
        .all(|label| label.starts_with("xn") && Host::parse(label).is_ok())
}

/// The paths that `path` lies under, by whole segments and from the longest: `/a/b`, `/a`, and the empty root.
pub(crate) fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path.trim_end_matches('/')), |path| Some(path.rsplit_once('/')?.0))
}

/// Whether `text` can follow the colon in an image's name: a tag, with or without a digest.
pub(crate) fn is_image_tag(text: &str) -> bool {
    let (tag, digest) = text.split_once('@').map_or((text, None), |(tag, it)| (tag, Some(it)));
    let is_hash = |(_, hex): (&str, &str)| hex.len() >= 32 && hex.chars().all(|it| it.is_ascii_hexdigit());
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it))
        && digest.is_none_or(|digest| digest.split_once(':').is_some_and(is_hash))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dns_names() {
        assert!(
            ["Wiki.Example.com", "localhost", "1a.example"]
                .into_iter()
                .all(is_dns_name)
        );
        let long = format!("{}.example", "a".repeat(64));
        for name in [
            "",
            "a..b",
            "a.b.",
            "-a.b",
            "a_b.c",
            "*.a.b",
            "a b",
            "10.0.0.1",
            "ü.example",
            &long,
        ] {
            assert!(!is_dns_name(name), "{name}");
        }
    }

    #[test]
    fn repositories() {
        assert!(is_repository("acme/.github"));
        assert!(
            !["acme", "a/b/c", "/b", "a/..", "a/b?x", "a/b "]
                .into_iter()
                .any(is_repository)
        );
    }

    #[test]
    fn upstreams() {
        for (upstream, host) in [
            ("http://A.b:80/c%20d", "a.b"),
            ("tcp://[::1]:22", "[::1]"),
            ("https://u:p@ｈｏｓｔ", "host"),
        ] {
            assert_eq!(upstream_host(upstream).as_deref(), Some(host));
        }
        let bad = [
            "wiki:80",
            "/a",
            "://a",
            "http://",
            "http:///a",
            " http://a",
            "http://a b",
            "http://a:x",
            "http://a/%zz",
        ];
        for upstream in bad
            .into_iter()
            .chain(["http://a\n", "http://a\\b", "http://%61", "http:a://b", "tcp://:22"])
        {
            assert_eq!(upstream_host(upstream), None, "{upstream}");
        }
    }

    #[test]
    fn credentials_are_taken_out() {
        assert_eq!(
            without_credentials("https://u:p@host:1/a@b?c=@"),
            "https://host:1/a@b?c=@"
        );
        assert_eq!(without_credentials("http://host/a@b"), "http://host/a@b");
    }

    #[test]
    fn reserved_labels() {
        assert_eq!(
            ["a--b.org", "xn--bcher-kva.org", "ab--c.org", "*.xn--0.org"].map(is_certifiable),
            [true, true, false, false]
        );
    }
}
