use std::{fmt, str::FromStr};

use kube_utils::text::excerpt;

/// The longest label value, which the tag has to be.
const LONGEST_TAG: usize = 63;

/// The tag of an etcd image: `v<major>.<minor>.<patch>`, with an optional suffix such as `-arm64`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u32; 3],
    tag: String,
}

/// A text that is no [`Version`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("\"{0}\" is not of the form v<major>.<minor>.<patch>")]
pub struct ParseVersionError(String);

impl Version {
    pub(crate) fn is_at_least(&self, numbers: [u32; 3]) -> bool {
        self.numbers >= numbers
    }

    /// The major and the minor number.
    pub(crate) fn series(&self) -> (u32, u32) {
        (self.numbers[0], self.numbers[1])
    }

    /// The program in the image that has `snapshot restore`.
    pub(crate) fn restore_tool(&self) -> &'static str {
        if self.is_at_least([3, 5, 0]) {
            "/usr/local/bin/etcdutl"
        } else {
            "/usr/local/bin/etcdctl"
        }
    }

    pub(crate) fn can_bump_revision(&self) -> bool {
        self.is_at_least(if self.series() == (3, 4) {
            [3, 4, 27]
        } else {
            [3, 5, 10]
        })
    }

    /// Whether `/health` can be told to ignore a full database. Earlier versions ignore one member's alarm at most.
    pub(crate) fn stays_ready_when_full(&self) -> bool {
        self.is_at_least(if self.series() == (3, 4) { [3, 4, 19] } else { [3, 5, 2] })
    }

    pub(crate) fn can_corrupt_data(&self) -> bool {
        self.is_at_least([3, 5, 0]) && !self.is_at_least([3, 5, 3])
    }

    /// Why a cluster whose oldest member runs this version cannot move to `target`.
    pub(crate) fn refusal_of(&self, target: &Self) -> Option<String> {
        let (major, minor) = self.series();
        let needed_patch = match (major, minor) {
            (3, 5) => 32,
            (3, 6) => 11,
            _ => 0,
        };
        let cause = if target.series() == self.series() {
            return None;
        } else if target.series() < self.series() {
            "etcd cannot go back to an earlier minor version".to_owned()
        } else if target.series() != (major, minor.saturating_add(1)) {
            format!("upgrade to v{major}.{} first", minor.saturating_add(1))
        } else if !self.is_at_least([major, minor, needed_patch]) {
            format!("upgrade every member to v{major}.{minor}.{needed_patch} or later first")
        } else {
            return None;
        };
        Some(format!("staying on {self} instead of {target}: {cause}"))
    }
}

impl FromStr for Version {
    type Err = ParseVersionError;

    fn from_str(tag: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (numbers, suffix) = tag.strip_prefix('v')?.split_once('-').unwrap_or((&tag[1..], ""));
            let numbers: Vec<u32> = numbers
                .split('.')
                .map(|number| number.parse().ok())
                .collect::<Option<_>>()?;
            let is_tag = tag.len() <= LONGEST_TAG
                && !tag.contains('+')
                && tag.ends_with(|last: char| last.is_ascii_alphanumeric())
                && suffix
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
            Some(Self {
                numbers: numbers.try_into().ok().filter(|_| is_tag)?,
                tag: tag.to_owned(),
            })
        };
        parse().ok_or_else(|| ParseVersionError(excerpt(tag)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tag)
    }
}

#[cfg(test)]
mod tests {
    use crate::fixtures::version;

    #[test]
    fn a_tag_has_three_numbers_and_may_have_a_suffix() {
        for tag in ["v3.4.0", "v3.5.21-arm64", "v3.7.0-rc.1"] {
            assert_eq!(version(tag).to_string(), tag);
        }
        for tag in [
            "",
            "v",
            "3.5.1",
            "v3.5",
            "v3.5.1.2",
            "latest",
            "v3.5.1-",
            "v3.+5.1",
            "v3.5.1 ",
            "v3.5.1-a@b",
            "é",
        ] {
            assert!(tag.parse::<super::Version>().is_err(), "{tag}");
        }
    }

    #[test]
    fn minor_versions_go_up_one_at_a_time_from_a_late_enough_patch() {
        let refusal = |from, to| version(from).refusal_of(&version(to));
        for (from, to) in [
            ("v3.4.16", "v3.4.3"),
            ("v3.4.0", "v3.5.1"),
            ("v3.5.32", "v3.6.0"),
            ("v3.6.11", "v3.7.0"),
        ] {
            assert_eq!(refusal(from, to), None);
        }
        for (from, to, remedy) in [
            ("v3.4.16", "v3.6.17", "upgrade to v3.5 first"),
            ("v3.7.4", "v4.0.0", "upgrade to v3.8 first"),
            ("v3.5.1", "v3.4.30", "cannot go back"),
            ("v3.5.31", "v3.6.17", "v3.5.32 or later"),
            ("v3.6.10", "v3.7.4", "v3.6.11 or later"),
        ] {
            assert!(refusal(from, to).unwrap().contains(remedy), "{from} to {to}");
        }
    }

    #[test]
    fn only_later_patches_can_bump_the_revision() {
        let can = ["v3.4.26", "v3.4.27", "v3.5.9", "v3.5.10", "v3.6.0"].map(|tag| version(tag).can_bump_revision());
        assert_eq!(can, [false, true, false, true, true]);
    }
}
