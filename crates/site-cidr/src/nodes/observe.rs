//! Keeps the directory and the ledger in step with the caches.

use std::sync::Arc;

use kube_utils::{Cache, Change, meta::name};

use super::progress::Progress;
use crate::{
    api::Site,
    ledger::{
        assigner::{Assigner, AssignmentPools},
        spared::Source,
    },
    loops::{is_new_pause, is_new_spec},
    membership::{directory::ParsedSite, spared_ranges},
    node::slim::is_heartbeat,
};

/// Call it before any loop subscribes, so that a pass finds the directory current.
pub(super) fn follow(assigner: &Arc<Assigner>, sites: &Cache<Site>, progress: &Arc<Progress>) {
    let of_nodes = Arc::clone(progress);
    assigner.nodes.listen(move |change| {
        if change.after().is_none() {
            of_nodes.tick_off(change.key());
        }
        if !is_heartbeat(change) {
            let [old, new] = [change.before(), change.after()].map(|node| node.map(|node| &node.0));
            of_nodes.directory.write().set_node(change.key(), old, new);
        }
    });

    let of_sites = Arc::clone(progress);
    let follower = Arc::downgrade(assigner);
    sites.listen(move |change| {
        let Some(assigner) = follower.upgrade().filter(|_| concerns_nodes(change)) else {
            return;
        };
        let site = change.key().name();
        let ranges = change.after().into_iter().flat_map(|site| spared_ranges(site));
        // First, so that no pass finds the Site's assignments before its ranges are spared.
        assigner.spare(Source::Site(site.to_owned()), ranges);
        let concerned = of_sites.directory.write().set_site(site, change.after().cloned());
        concerned.into_iter().for_each(|node| of_sites.queue.wake(node));
    });

    let directory = Arc::clone(&progress.directory);
    assigner.add_loop(progress.queue.clone(), move || {
        let sites = directory.read().all();
        sites.iter().flat_map(|parsed| pools_of(parsed)).collect()
    });
}

fn concerns_nodes(change: &Change<Site>) -> bool {
    // After a restore, another spec may have come by the same generation.
    let specs_differ = change.before().map(|site| &site.spec) != change.after().map(|site| &site.spec);
    // A Site that no longer decodes keeps its members.
    let is_readable = change.after().is_some() || change.departed().is_some();
    is_readable && (specs_differ || is_new_spec(change) || is_new_pause(change))
}

fn pools_of(parsed: &ParsedSite) -> impl Iterator<Item = AssignmentPools> {
    parsed.assignments().usable.iter().map(|assignment| AssignmentPools {
        site: name(&*parsed.site).to_owned(),
        index: assignment.index,
        pools: assignment.pools.clone(),
    })
}
