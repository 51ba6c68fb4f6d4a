//! The tag for a version of Kubernetes.

use std::cmp::Reverse;

use super::reference::consists_of;
use crate::input::text::quoted;

/// Why no tag can be chosen.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TagError {
    /// The API server reports this version, which is not a semantic one.
    #[error("the API server's version {} is not a semantic version", quoted(.0))]
    Version(String),
    /// No tag is for this version.
    #[error("the repository has no tag for version {0}")]
    NoTag(String),
}

/// The newest build among `tags` of the release that the API server reports as `git_version`.
///
/// A tag qualifies if it is that release's `major.minor.patch`, with an optional `v` before it and
/// an optional `-<number>` after it. The highest number wins, then the form with `v`.
///
/// ```
/// let tags = ["v1.36.2", "v1.36.2-2", "1.36.2-10", "v1.36.2-10", "v1.36.20", "v1.36.2-rc.1"];
/// assert_eq!(site_cidr::choose_tag("v1.36.2-gke.100", tags), Ok("v1.36.2-10"));
/// ```
pub fn choose_tag<'a>(git_version: &str, tags: impl IntoIterator<Item = &'a str>) -> Result<&'a str, TagError> {
    let release = release(git_version).ok_or_else(|| TagError::Version(git_version.into()))?;
    let rank = |tag: &'a str| {
        let build: Option<u64> = match without_v(tag).strip_prefix(release)? {
            "" => None,
            suffix => Some(
                suffix
                    .strip_prefix('-')
                    .filter(|digits| is_digits(digits))?
                    .parse()
                    .ok()?,
            ),
        };
        Some((build, tag.starts_with('v'), Reverse(tag)))
    };
    tags.into_iter()
        .filter_map(rank)
        .max()
        .map(|(.., Reverse(tag))| tag)
        .ok_or_else(|| TagError::NoTag(release.into()))
}

/// The `major.minor.patch` of a semantic version.
fn release(version: &str) -> Option<&str> {
    let version = without_v(version);
    let (release, labels) = version.split_at(version.find(['-', '+']).unwrap_or(version.len()));
    let is_number = |part: &str| is_digits(part) && (part == "0" || !part.starts_with('0'));
    let is_label = |label: &str| consists_of(label, |c| c.is_ascii_alphanumeric() || c == '-');
    let has_sound_labels = labels
        .get(1..)
        .is_none_or(|labels| labels.split(['.', '+']).all(is_label));
    (release.split('.').map(is_number).eq([true; 3]) && has_sound_labels).then_some(release)
}

fn without_v(version: &str) -> &str {
    version.strip_prefix('v').unwrap_or(version)
}

fn is_digits(text: &str) -> bool {
    consists_of(text, |c| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_build_wins_then_the_v_then_the_smallest_text() {
        for (tags, expected) in [
            (["v1.36.2-9", "1.36.2-10"], "1.36.2-10"),
            (["v1.36.2", "1.36.2-0"], "1.36.2-0"),
            (["1.36.2", "v1.36.2"], "v1.36.2"),
            (["v1.36.2-7", "v1.36.2-07"], "v1.36.2-07"),
            (
                ["v1.36.2-18446744073709551615", "v1.36.2-18446744073709551616"],
                "v1.36.2-18446744073709551615",
            ),
        ] {
            assert_eq!(choose_tag("v1.36.2", tags), Ok(expected));
            assert_eq!(choose_tag("v1.36.2", tags.into_iter().rev()), Ok(expected));
        }
    }

    #[test]
    fn nothing_else_qualifies() {
        let tags = [
            "latest",
            "v1.36",
            "v1.36.20",
            "v1.36.2-rc.1",
            "v1.36.2-",
            "v1.36.2-+1",
            "vv1.36.2",
            "v1.36.2.1",
        ];
        assert_eq!(choose_tag("v1.36.2", tags), Err(TagError::NoTag("1.36.2".into())));
    }

    #[test]
    fn the_version_must_be_semantic() {
        for version in ["1.36.2", "v1.36.2+k3s1", "v1.36.2-eks-4f5a", "v1.36.2-alpha.0.12+0a1b"] {
            assert_eq!(release(version), Some("1.36.2"));
        }
        for version in [
            "",
            "v1.36",
            "v1.36.2.1",
            "v1.036.2",
            "v1.36.x",
            "v1.36.2-",
            "v1.36.2-a..b",
        ] {
            assert_eq!(choose_tag(version, [version]), Err(TagError::Version(version.into())));
        }
    }
}
