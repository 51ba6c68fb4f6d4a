//! The data that someone has asked for, for a new cluster or in a restore.

use std::sync::Arc;

use jiff::Timestamp;
use kube_utils::names::is_dns_label;

use super::InvalidSpec;
use crate::api::{BackupSpec, BackupStorage, InitialData, Origin, RestorePoint};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wish {
    /// The snapshot to begin with, if that is not left to the goal.
    pub(crate) key: Option<String>,
    pub(crate) goal: Goal,
    /// Where to look, if not among the cluster's own backups.
    pub(crate) shelf: Option<Arc<Shelf>>,
}

/// How far to go from a snapshot, by the changes after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Goal {
    #[default]
    Latest,
    Snapshot,
    Revision(i64),
    Time(Timestamp),
}

/// The backups of one name in one store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shelf {
    pub(crate) storage: BackupStorage,
    pub(crate) cluster: String,
}

impl Goal {
    /// Whether a change lies on the way to it.
    pub(crate) fn includes(self, revision: i64, seen_at: Timestamp) -> bool {
        match self {
            Self::Latest => true,
            Self::Snapshot => false,
            Self::Revision(last) => revision <= last,
            Self::Time(time) => seen_at <= time,
        }
    }
}

impl Wish {
    /// What `field` asks for. The key of an EtcdBackup that it names is still to be looked up.
    pub(crate) fn new(field: &str, point: &RestorePoint) -> Result<Self, InvalidSpec> {
        let refuse = |cause: &str| Err(InvalidSpec::at(field, cause));
        let key = Some(point.path.trim()).filter(|path| !path.is_empty());
        let is_named = key.is_some() || !point.backup_name.is_empty();
        if key.is_some() && !point.backup_name.is_empty() {
            return refuse("give a backupName or a path, and not both");
        }
        let goal = match (point.revision, &point.time) {
            (Some(_), Some(_)) => return refuse("give a revision or a time, and not both"),
            (Some(..=0), None) => return refuse("revisions begin with 1"),
            (Some(revision), None) => Goal::Revision(revision),
            (None, Some(time)) => Goal::Time(time.0),
            (None, None) if is_named => Goal::Snapshot,
            (None, None) => Goal::Latest,
        };
        Ok(Self {
            key: key.map(str::to_owned),
            goal,
            shelf: None,
        })
    }

    /// What the EtcdRestore with this `to` asks for.
    pub(crate) fn in_place(to: &RestorePoint) -> Result<Self, InvalidSpec> {
        let wish = Self::new("to", to)?;
        if wish.goal == Goal::Latest {
            return Err(InvalidSpec::at("to", "give a backupName, a path, a revision or a time"));
        }
        Ok(wish)
    }

    /// What the new cluster `name` is to start with, if that is a backup.
    pub(super) fn initial(backup: &BackupSpec, name: &str) -> Result<Option<Self>, InvalidSpec> {
        const FIELD: &str = "backup.initialData";
        let refuse = |cause: &str| Err(InvalidSpec::at(FIELD, cause));
        let Some(data) = &backup.initial_data else {
            return Ok(None);
        };
        if data.from == Origin::Empty {
            let bare = InitialData {
                from: Origin::Empty,
                ..InitialData::default()
            };
            return if *data == bare {
                Ok(None)
            } else {
                refuse("its other fields need `from: Backup`")
            };
        }
        let wish = Self::new(FIELD, &data.point)?;
        let is_elsewhere = data.storage.is_some() || !data.cluster_name.is_empty();
        if !data.point.backup_name.is_empty() {
            return if is_elsewhere {
                refuse("a backupName says by itself which cluster and storage")
            } else {
                Ok(Some(wish))
            };
        }
        let storage = data.storage.as_ref().or(backup.storage.as_ref());
        let Some(storage) = storage.filter(|storage| storage.provider().is_some()) else {
            return refuse("a backup needs a storage");
        };
        let cluster = Some(&*data.cluster_name).filter(|name| !name.is_empty());
        if !cluster.is_none_or(is_dns_label) {
            return refuse("its clusterName is no name of a cluster");
        }
        let shelf = Shelf {
            storage: storage.clone(),
            cluster: cluster.unwrap_or(name).to_owned(),
        };
        Ok(Some(Self {
            shelf: is_elsewhere.then(|| shelf.into()),
            ..wish
        }))
    }
}
