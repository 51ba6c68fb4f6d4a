//! The flags that keep a database from filling up, and bad data from being served.

use crate::Version;

/// History stays for five to ten minutes, as under the Kubernetes API server.
const COMPACTION: [&str; 2] = ["--auto-compaction-mode=periodic", "--auto-compaction-retention=5m"];

/// For a member of a cluster of `size`.
pub(crate) fn flags(version: &Version, size: usize) -> [&'static str; 3] {
    // A periodic check's alarm stops all reads and writes, so it has to name a member to replace.
    // Before 3.6 it names none, or a follower although the leader is at fault (etcd issue 14849), and
    // a restart during a compaction raises a false one (15919). Of two members, neither is a majority.
    let checks = match size {
        _ if !version.is_at_least([3, 6, 0]) => "--experimental-initial-corrupt-check",
        2 => "--feature-gates=InitialCorruptCheck=true",
        _ => "--feature-gates=InitialCorruptCheck=true,CompactHashCheck=true",
    };
    [COMPACTION[0], COMPACTION[1], checks]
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
                flags(&version(tag), size).concat().contains("HashCheck"),
                is_periodic,
                "{tag} {size}"
            );
        }
    }
}
