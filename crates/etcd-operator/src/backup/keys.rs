use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::Log;
use crate::{
    api::{BackupStorage, Provider},
    spec::{Goal, short_hash},
};

/// Of the backups that a new cluster finds, so many of each writer's are considered.
const NAMESAKES_EACH: usize = 10;
const NAMESAKES: usize = 10_000;

/// Where one cluster's backups are in a bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Folder {
    /// Empty, or ending in a slash.
    prefix: String,
    cluster: String,
    /// Sets its keys apart from those of every other cluster of its name.
    mark: String,
}

/// Which backups may go.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pruning {
    /// So many of the newest stay.
    pub(crate) keep: usize,
    /// Of those, all but the newest go if they are from before this.
    pub(crate) cutoff: Option<Timestamp>,
    /// These stay, with the changes after them.
    pub(crate) recorded: Vec<String>,
    /// These stay by themselves.
    pub(crate) protected: Vec<String>,
    /// The marks of the resources that this one is a restored copy of.
    pub(crate) inherited: Vec<String>,
    /// From when on they cannot have written, unless they still run.
    pub(crate) inherited_at: Timestamp,
}

/// The cluster's own snapshots, by their fate.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Sorted {
    pub(crate) kept: Vec<String>,
    /// These stay, and do not keep the changes after them from going.
    pub(crate) protected: Vec<String>,
    pub(crate) surplus: Vec<String>,
    /// The changes that may be pruned along with them.
    pub(crate) logs: Vec<Log>,
}

impl Folder {
    pub(crate) fn new(storage: &BackupStorage, cluster: &str, mark: String) -> Self {
        let (path, keeps_root) = match storage.provider() {
            Some(Provider::Minio(minio)) => (minio.path.as_str(), false),
            Some(Provider::S3(s3)) => (s3.path.as_str(), false),
            Some(Provider::Gcs(gcs)) => (gcs.path.as_str(), true),
            None => ("", false),
        };
        let mut parts = Vec::new();
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        let root = if keeps_root && path.starts_with('/') { "/" } else { "" };
        Self {
            prefix: parts.iter().fold(root.to_owned(), |prefix, part| prefix + part + "/"),
            cluster: cluster.to_owned(),
            mark,
        }
    }

    /// What the keys of all clusters of this name start with.
    pub(crate) fn stem(&self) -> String {
        format!("{}{}_", self.prefix, self.cluster)
    }

    pub(crate) fn key(&self, time: Timestamp) -> String {
        format!("{}{}_{}", self.stem(), time.as_second(), self.mark)
    }

    /// Where the cluster's own changes go.
    pub(crate) fn log(&self) -> Log {
        Log::new(&self.stem(), &self.mark)
    }

    /// Sorts those of `keys` that are the cluster's own.
    ///
    /// A key without a mark is never surplus, even if the history names it: a namesake may have written it too.
    pub(crate) fn sort(&self, keys: Vec<String>, pruning: &Pruning) -> Sorted {
        let mut backups = self.backups(keys);
        // Then this resource is a copy, and the original runs on in another Kubernetes cluster.
        let is_in_use = |mark: &str| {
            let mut since = backups.iter().take_while(|(at, _)| *at > pruning.inherited_at);
            since.any(|(_, key)| mark_of(key) == Some(mark))
        };
        let mut marks: Vec<&str> = pruning.inherited.iter().map(String::as_str).collect();
        marks.retain(|mark| !is_in_use(mark));
        marks.push(&self.mark);
        backups.retain(|(_, key)| mark_of(key).is_some_and(|mark| marks.contains(&mark)));
        let mut sorted = Sorted {
            logs: marks.iter().map(|mark| Log::new(&self.stem(), mark)).collect(),
            ..Sorted::default()
        };
        for (place, (taken_at, key)) in backups.into_iter().enumerate() {
            let is_recent = place == 0 || (place < pruning.keep && Some(taken_at) >= pruning.cutoff);
            if is_recent || pruning.recorded.contains(&key) {
                sorted.kept.push(key);
            } else if pruning.protected.contains(&key) {
                sorted.protected.push(key);
            } else {
                sorted.surplus.push(key);
            }
        }
        sorted
    }

    /// The keys of all clusters of this name, newest first, each with its time.
    pub(crate) fn backups(&self, keys: Vec<String>) -> Vec<(Timestamp, String)> {
        let taken_at = |key: &str| {
            let rest = key
                .strip_prefix(&self.prefix)?
                .strip_prefix(&self.cluster)?
                .strip_prefix('_')?;
            time_of(key).filter(|_| !rest.contains('/'))
        };
        let mut backups: Vec<_> = keys
            .into_iter()
            .filter_map(|key| Some((taken_at(&key)?, key)))
            .collect();
        backups.sort_by(|a, b| b.cmp(a));
        backups
    }
}

/// The mark of the cluster that wrote a backup. Upstream's keys have none, nor do the first release's.
pub(crate) fn mark_of(key: &str) -> Option<&str> {
    let mark = key.rsplit('/').next()?.splitn(3, '_').nth(2)?;
    (!mark.is_empty() && mark.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(mark)
}

/// When a backup was taken, if its key has the form of one.
pub(crate) fn time_of(key: &str) -> Option<Timestamp> {
    let rest = key.rsplit('/').next()?.split_once('_')?.1;
    let digits = rest
        .split_once('_')
        .filter(|_| mark_of(key).is_some())
        .map_or(rest, |(digits, _)| digits);
    Timestamp::from_second(
        digits
            .parse()
            .ok()
            .filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?,
    )
    .ok()
}

/// Stands for the folder that `storage` names, whatever the credentials are.
pub(crate) fn place(storage: &BackupStorage) -> String {
    short_hash(json!(storage.provider().map(|provider| match provider {
        Provider::Minio(minio) => json!([minio.service_selector, minio.bucket, minio.path]),
        Provider::Gcs(gcs) => json!([gcs.bucket, gcs.path]),
        Provider::S3(s3) => json!(["s3", s3.endpoint, s3.bucket, s3.path]),
    })))
}

/// The backups of each cluster that has had this name that may lead to `goal`, newest first.
pub(crate) fn namesakes(folder: &Folder, keys: Vec<String>, goal: Goal) -> Vec<(Timestamp, String)> {
    let mut counts = BTreeMap::<Option<String>, usize>::new();
    let is_recent = |(taken_at, key): &(Timestamp, String)| {
        let count = counts.entry(mark_of(key).map(str::to_owned)).or_default();
        let is_too_new = matches!(goal, Goal::Time(time) if *taken_at > time);
        *count += usize::from(!is_too_new);
        // A key does not tell the revision.
        !is_too_new && (*count <= NAMESAKES_EACH || matches!(goal, Goal::Revision(_)))
    };
    folder
        .backups(keys)
        .into_iter()
        .filter(is_recent)
        .take(NAMESAKES)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(store: &str, path: &str) -> Folder {
        Folder::new(
            &serde_json::from_value(json!({store: {"path": path}})).unwrap(),
            "db",
            "0a".to_owned(),
        )
    }

    #[test]
    fn only_gcs_keeps_a_leading_slash() {
        for (path, minio, gcs) in [
            ("nightly", "nightly/", "nightly/"),
            ("nightly/", "nightly/", "nightly/"),
            ("/nightly", "nightly/", "/nightly/"),
            ("a//./b/../c", "a/c/", "a/c/"),
            ("/", "", "/"),
            ("", "", ""),
        ] {
            let key = |store| folder(store, path).key(Timestamp::from_second(1_700_000_000).unwrap());
            assert_eq!(
                [key("minio"), key("gcs")],
                [minio, gcs].map(|prefix| format!("{prefix}db_1700000000_0a"))
            );
        }
    }

    #[test]
    fn only_the_clusters_own_old_backups_are_surplus() {
        let keys = "b/db_1000_0a b/db_999_0a b/db_998_0a b/db_20_0a b/db_10 b/db_11_0b b/db2_11_0a b/db_+11_0a b/db__0a \
                    b/db_11_0a.bak b/x/db_11_0a db_11_0a";
        let keys = keys.split(' ').map(str::to_owned).collect();
        let pruning = Pruning {
            keep: 1,
            protected: vec!["b/db_998_0a".into()],
            ..Pruning::default()
        };
        assert_eq!(
            folder("minio", "b").sort(keys, &pruning).surplus,
            ["b/db_999_0a", "b/db_20_0a"]
        );
    }

    #[test]
    fn age_spares_the_newest_backup() {
        let surplus = |cutoff| {
            let pruning = Pruning {
                keep: usize::MAX,
                cutoff: Timestamp::from_second(cutoff).ok(),
                ..Pruning::default()
            };
            let keys = ["db_10_0a", "db_20_0a", "db_30_0a"].map(str::to_owned);
            folder("s3", "").sort(keys.into(), &pruning).surplus
        };
        assert_eq!(surplus(20), ["db_10_0a"]);
        assert_eq!(surplus(99), ["db_20_0a", "db_10_0a"]);
    }

    #[test]
    fn one_writers_backups_do_not_hide_anothers() {
        let others = ["a_b/db_5", "a_b/db_7_0c", "a_b/db2_9", "a_b/db_9.bak"].map(str::to_owned);
        let keys = (100..5000)
            .map(|second| format!("a_b/db_{second}_0b"))
            .chain(others)
            .collect();
        let found: Vec<String> = namesakes(&folder("minio", "a_b"), keys, Goal::Latest)
            .into_iter()
            .map(|(_, key)| key)
            .collect();
        assert_eq!(
            [&found[0], &found[10], &found[11]],
            ["a_b/db_4999_0b", "a_b/db_7_0c", "a_b/db_5"]
        );
        assert_eq!(found.len(), 12);
    }
}
