//! The grammar of image references.

use std::{fmt, net::Ipv6Addr, str::FromStr};

use crate::input::text::quoted;

const LONGEST_NAME: usize = 255;
const LONGEST_TAG: usize = 128;
const FEWEST_DIGEST_DIGITS: usize = 32;

/// A reference to a container image: `repository[:tag][@digest]`. It prints as it was spelled.
///
/// ```
/// let image: site_cidr::ImageReference = "localhost:5000/kube-proxy".parse()?;
/// assert_eq!((image.repository(), image.tag()), ("localhost:5000/kube-proxy", None));
/// # Ok::<(), site_cidr::ParseImageError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageReference {
    repository: String,
    tag: Option<String>,
    digest: Option<String>,
}

/// A text that is not an [`ImageReference`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not an image reference: {rule}", quoted(.text))]
pub struct ParseImageError {
    text: String,
    rule: &'static str,
}

impl ImageReference {
    /// The name, with its registry if it has one.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The tag, if one is given. `latest` is not implied.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// The digest with its algorithm, if one is given.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    pub(super) fn is_bare(&self) -> bool {
        self.tag.is_none() && self.digest.is_none()
    }
}

impl FromStr for ImageReference {
    type Err = ParseImageError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (named, digest) = text
            .split_once('@')
            .map_or((text, None), |(named, digest)| (named, Some(digest)));
        // A colon before the last slash is a port's.
        let tagged = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tagged.map_or((named, None), |(repository, tag)| (repository, Some(tag)));
        let path = repository
            .split_once('/')
            .filter(|(first, _)| is_registry(first))
            .map_or(repository, |(_, path)| path);
        let rules = [
            (repository.len() <= LONGEST_NAME, "a name has at most 255 characters"),
            (
                path.split('/').all(is_path_part),
                "a name is an optional host, then lower-case words between slashes",
            ),
            (
                tag.is_none_or(is_tag),
                "a tag is 1 to 128 letters, digits, _, . or -, and starts with neither . nor -",
            ),
            (
                digest.is_none_or(is_digest),
                "a digest is an algorithm, a colon and at least 32 hexadecimal digits",
            ),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, rule)) => Err(ParseImageError {
                text: text.into(),
                rule,
            }),
            None => Ok(Self {
                repository: repository.into(),
                tag: tag.map(Into::into),
                digest: digest.map(Into::into),
            }),
        }
    }
}

impl fmt::Display for ImageReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

/// A registry's host, without its port.
pub(super) fn host(registry: &str) -> &str {
    registry
        .rsplit_once(':')
        .filter(|(_, port)| consists_of(port, |c| c.is_ascii_digit()))
        .map_or(registry, |(host, _)| host)
}

/// Whether `text` has characters, and only such as are `allowed`.
pub(super) fn consists_of(text: &str, allowed: impl Fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(allowed)
}

fn is_registry(text: &str) -> bool {
    let is_label =
        |label: &str| consists_of(label, |c| c.is_ascii_alphanumeric() || c == '-') && label.trim_matches('-') == label;
    match host(text).strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host(text).split('.').all(is_label),
    }
}

fn is_path_part(part: &str) -> bool {
    let in_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |gap: &str| matches!(gap, "." | "_" | "__") || gap.chars().all(|c| c == '-');
    part.starts_with(in_word) && part.ends_with(in_word) && part.split(in_word).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    consists_of(tag, |c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        && !tag.starts_with(['.', '-'])
        && tag.len() <= LONGEST_TAG
}

fn is_digest(digest: &str) -> bool {
    let Some((algorithm, digits)) = digest.split_once(':') else {
        return false;
    };
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic()) && consists_of(word, |c| c.is_ascii_alphanumeric())
    };
    algorithm.split(['-', '_', '+', '.']).all(is_word)
        && digits.len() >= FEWEST_DIGEST_DIGITS
        && consists_of(digits, |c| c.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIGEST: &str = "sha256:0123456789abcdef0123456789ABCDEF";

    #[test]
    fn a_reference_splits_into_its_parts_and_prints_as_it_was() {
        let long_name = "a".repeat(255);
        let long_tag = "_".repeat(128);
        for (text, repository, tag, digest) in [
            ("proxy", "proxy", None, None),
            ("localhost:5000", "localhost", Some("5000"), None),
            ("localhost:5000/proxy", "localhost:5000/proxy", None, None),
            (
                "Mirror.Example:443/a__b/c--d.e:V1.2-x",
                "Mirror.Example:443/a__b/c--d.e",
                Some("V1.2-x"),
                None,
            ),
            ("my_team/proxy", "my_team/proxy", None, None),
            ("[fd00::1]/proxy", "[fd00::1]/proxy", None, None),
            (
                &format!("[::1]:5000/proxy@{DIGEST}"),
                "[::1]:5000/proxy",
                None,
                Some(DIGEST),
            ),
            (
                &format!("{long_name}:{long_tag}@{DIGEST}"),
                &long_name,
                Some(long_tag.as_str()),
                Some(DIGEST),
            ),
        ] {
            let image: ImageReference = text.parse().unwrap();
            assert_eq!(
                (image.repository(), image.tag(), image.digest()),
                (repository, tag, digest)
            );
            assert_eq!(image.to_string(), text);
        }
    }

    #[test]
    fn a_refusal_names_the_part_at_fault() {
        let long_name = "a".repeat(256);
        let long_tag = format!("a:{}", "b".repeat(129));
        let twice = format!("a@{DIGEST}@{DIGEST}");
        let short = format!("a@{}", &DIGEST[..DIGEST.len() - 1]);
        for (part, texts) in [
            (
                "name",
                &[
                    "",
                    "Proxy",
                    "host/Proxy",
                    "/a",
                    "a/",
                    "a//b",
                    "a..b",
                    "a___b",
                    "-a",
                    " a",
                    ":v1",
                    &long_name,
                ][..],
            ),
            (
                "name",
                &[
                    "https://host/a",
                    "host:port/a",
                    "-host/a",
                    "[::1/a",
                    "host/a?x=1",
                    "host/../a",
                ],
            ),
            ("tag", &["a:", "a:.b", "a:-b", "a:b+c", &long_tag]),
            (
                "digest",
                &["a@", "a@sha256", "a@:0123456789abcdef0123456789abcdef", &twice, &short],
            ),
        ] {
            for text in texts {
                let message = text.parse::<ImageReference>().unwrap_err().to_string();
                assert!(
                    message.contains(&format!("is not an image reference: a {part} ")),
                    "{message}"
                );
            }
        }
    }
}
