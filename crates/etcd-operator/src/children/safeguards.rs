//! The flag that keeps bad data from being served.

use crate::Version;

/// For a member of a cluster of `size`.
pub(crate) fn checks(version: &Version, size: usize) -> &'static str {
    // A periodic check's alarm stops all reads and writes, so it has to name a member to replace.
    // Before 3.6 it names none, or a follower although the leader is at fault (etcd issue 14849), and
    // a restart during a compaction raises a false one (15919). Of two members, neither is a majority.
    match size {
        _ if !version.is_at_least([3, 6, 0]) => "--experimental-initial-corrupt-check",
        2 => "--feature-gates=InitialCorruptCheck=true",
        _ => "--feature-gates=InitialCorruptCheck=true,CompactHashCheck=true",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::version;

    #[test]
    fn the_periodic_check_is_on_only_where_a_majority_can_name_the_member() {
        for (tag, size, is_periodic) in [
            ("v3.4.37", 3, false),
            ("v3.5.36", 3, false),
            ("v3.6.0", 3, true),
            ("v3.6.0", 2, false),
            ("v3.7.4", 5, true),
        ] {
            assert_eq!(
                checks(&version(tag), size).contains("HashCheck"),
                is_periodic,
                "{tag} {size}"
            );
        }
    }
}
