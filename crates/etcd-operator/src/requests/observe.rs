use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::{Cache, Change, Key, Loop, meta};

use super::decide::{Observed, Request};
use crate::{
    EtcdBackup, EtcdCluster, Names,
    backup::Answer,
    clusters::{Caches, cluster_of},
    record::Record,
};

#[derive(Clone)]
pub(super) struct Observer {
    clusters: Cache<EtcdCluster>,
    config_maps: Cache<ConfigMap>,
    backups: Cache<EtcdBackup>,
}

impl Observer {
    pub(super) fn new(caches: &Caches) -> Self {
        Self {
            clusters: caches.clusters.clone(),
            config_maps: caches.config_maps.cache.clone(),
            backups: caches.backups.cache.clone(),
        }
    }

    /// Only the requests that have no answer yet are woken by other objects.
    pub(super) fn waking<K: Request>(&self, wakes: Loop, requests: &Cache<K>) -> Loop {
        let waiting_for = |name: fn(&K) -> &str| {
            let index = requests.index(move |request| match Answer::on(request) {
                None => vec![Key::of(request).sibling(name(request)).to_string()],
                Some(_) => Vec::new(),
            });
            Arc::new(move |key: &Key| index.keys(&key.to_string()))
        };
        let of_cluster = waiting_for(K::cluster_name);
        let of_record = Arc::clone(&of_cluster);
        let of_backup = waiting_for(K::backup_name);
        wakes
            .of(requests)
            .on(&self.clusters, move |change| of_cluster(change.key()))
            .on(&self.backups, move |change| of_backup(change.key()))
            .on(&self.config_maps, move |change: &Change<ConfigMap>| {
                let clusters = change.states().filter_map(cluster_of);
                clusters.flat_map(|cluster| of_record(&cluster)).collect()
            })
    }

    pub(super) fn observe(&self, request: &impl Request) -> Observed {
        let beside = |name: &str| Key::of(request).sibling(name);
        let names = Names::new(meta::namespace(request), request.cluster_name(), "");
        let record = self.config_maps.get(&beside(&names.record_config_map()));
        let mut record = record.and_then(|map| Record::read(&map)).unwrap_or_default();
        let served = record.restoring.and_then(|restoring| restoring.request);
        Observed {
            cluster: self.clusters.get(&beside(request.cluster_name())),
            backup: self.backups.get(&beside(request.backup_name())),
            answer: record.answers.remove(meta::uid(request)),
            is_queued: served.is_some_and(|uid| uid != meta::uid(request)),
        }
    }
}
