//! What other resources ask of a cluster.

use std::{collections::BTreeSet, sync::Arc};

use kube::Resource;
use kube_utils::{meta, status::is_paused};

use crate::{
    Cluster, EtcdBackup, EtcdRestore,
    backup::{Answer, granted},
    members::{Request, Start},
    record::Record,
    spec::Wish,
};

#[derive(Default)]
pub(super) struct Requests {
    pub(super) start: Option<Start>,
    /// The uids of the EtcdBackups that are due.
    backups: Vec<String>,
    /// The EtcdRestores that are due, oldest first.
    restores: Vec<Request>,
    /// The uids of all that do not show an answer, due or not.
    unanswered: BTreeSet<String>,
    /// The snapshots that the others name.
    named: Vec<String>,
}

impl Requests {
    /// `find` looks up any EtcdBackup in the namespace.
    pub(super) fn new(
        cluster: &Cluster,
        backups: &[Arc<EtcdBackup>],
        mut restores: Vec<Arc<EtcdRestore>>,
        find: impl Fn(&str) -> Option<Arc<EtcdBackup>>,
    ) -> Self {
        let start = cluster.initial_data().map(|data| match cluster.initial_wish() {
            Some(wish) => granted(wish.clone(), &data.point, &find).map_or_else(Start::Awaited, Start::From),
            None => Start::Empty,
        });
        let mut requests = Self {
            start,
            ..Self::default()
        };
        for backup in backups {
            if requests.note(&**backup) {
                requests.backups.push(meta::uid(&**backup).to_owned());
            }
        }
        restores.sort_by_key(|restore| meta::created_at(&**restore));
        for restore in restores {
            let to = &restore.spec.to;
            let wish = Wish::in_place(to).ok().and_then(|wish| granted(wish, to, &find).ok());
            if let (true, Some(wish)) = (requests.note(&*restore), wish) {
                requests.restores.push(Request {
                    id: meta::uid(&*restore).to_owned(),
                    wish,
                    discards: restore.spec.discard_data,
                    is_carried_out: false,
                });
            }
        }
        requests
    }

    /// Takes from `record` the answers that have reached their requests.
    pub(super) fn tidy(&self, record: &mut Record) {
        record.answers.retain(|id, _| self.unanswered.contains(id));
    }

    pub(super) fn due_backups(&self, record: &Record) -> Vec<String> {
        let due = self.backups.iter().filter(|id| !record.answers.contains_key(*id));
        due.cloned().collect()
    }

    pub(super) fn due_restore(&self, record: &Record) -> Option<Request> {
        let mut due = self.restores.iter().filter(|it| !record.answers.contains_key(&it.id));
        // One that has begun is not overtaken by an older one whose backup has come since.
        let has_begun = |id: &str| record.restoring.iter().chain(&record.restored).any(|it| it.is_for(id));
        let request = due.clone().find(|it| has_begun(&it.id)).or_else(|| due.next())?;
        Some(Request {
            is_carried_out: record.restored.as_ref().is_some_and(|it| it.is_for(&request.id)),
            ..request.clone()
        })
    }

    /// The snapshots that are not to be pruned.
    pub(super) fn protected(&self, record: &Record) -> Vec<String> {
        let recorded = record.answers.values().flat_map(Answer::keys);
        self.named.iter().chain(recorded).cloned().collect()
    }

    /// Returns whether it is due.
    fn note(&mut self, request: &impl Resource) -> bool {
        if let Some(answer) = Answer::on(request) {
            self.named.extend(answer.keys().cloned());
            return false;
        }
        self.unanswered.insert(meta::uid(request).to_owned());
        !is_paused(request) && !meta::is_deleting(request)
    }
}
