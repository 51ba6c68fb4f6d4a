//! The order in which slices are written.

use std::collections::{HashMap, HashSet};

use kube_utils::{
    meta::{is_deleting, name},
    owner,
};

use crate::{
    api::{Site, SiteNodeSlice},
    input::text::count,
};

#[derive(Debug, PartialEq)]
pub(super) enum SliceWrite<'a> {
    /// Create or repair the slice of this name, so that it is like this.
    Keep(Box<SiteNodeSlice>),
    Delete(&'a SiteNodeSlice),
}

/// The next write towards the `wanted` slices of `site`, given the `stored` ones of every Site.
///
/// Agents drop a peer that is in no slice, so a Node leaves a slice only once it is in its next one.
/// That holds after each write, and so after a crash too.
pub(super) fn next_write<'a>(
    site: &Site,
    wanted: &[SiteNodeSlice],
    stored: impl IntoIterator<Item = &'a SiteNodeSlice>,
) -> Option<SliceWrite<'a>> {
    let wanted_as = |slice: &SiteNodeSlice| wanted.iter().find(|wanted| name(*wanted) == name(slice));
    let is_ours = |slice: &&SiteNodeSlice| slice.spec.site_name == name(site) || wanted_as(slice).is_some();
    let stored: Vec<&SiteNodeSlice> = stored.into_iter().filter(is_ours).collect();
    let is_missing = |wanted: &&SiteNodeSlice| stored.iter().all(|slice| name(*slice) != name(*wanted));
    if let Some(missing) = wanted.iter().find(is_missing) {
        return Some(SliceWrite::Keep(missing.clone().into()));
    }

    let destinations: HashMap<&str, &str> = wanted.iter().flat_map(listings).collect();
    let listed: HashSet<(&str, &str)> = stored.iter().copied().flat_map(listings).collect();
    let is_moving = |node: &str| {
        destinations
            .get(node)
            .is_some_and(|slice| !listed.contains(&(node, slice)))
    };
    let has_one_moving = |slice: &SiteNodeSlice| listings(slice).any(|(node, _)| is_moving(node));
    let is_owned = |slice: &SiteNodeSlice| owner::controls(site, slice) && owner::respelled(site, slice).is_none();
    let mut free_to_change = stored.iter().filter(|slice| !has_one_moving(slice));
    let write = free_to_change.find_map(|&slice| match wanted_as(slice) {
        Some(wanted) if slice.spec == wanted.spec && is_owned(slice) => None,
        Some(wanted) => Some(SliceWrite::Keep(wanted.clone().into())),
        None => (!is_deleting(slice)).then_some(SliceWrite::Delete(slice)),
    });
    // If slices are to trade Nodes, each waits for the other. Then one holds both lots for a moment.
    write.or_else(|| {
        stored.iter().find_map(|slice| {
            let mut both = wanted_as(slice).filter(|wanted| has_one_moving(wanted))?.clone();
            let leaving = slice.spec.nodes.iter().filter(|peer| is_moving(&peer.name));
            both.spec.nodes.extend(leaving.cloned());
            both.spec.node_count = Some(count(both.spec.nodes.len()));
            Some(SliceWrite::Keep(both.into()))
        })
    })
}

/// The name of each Node in the slice, with the slice's.
fn listings(slice: &SiteNodeSlice) -> impl Iterator<Item = (&str, &str)> {
    slice.spec.nodes.iter().map(|peer| (peer.name.as_str(), name(slice)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use kube::ResourceExt;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        fixtures::{NOON, east, kept, patched, slices},
        membership::slices::owner_reference,
        sites::build::child,
    };

    fn listed(slices: &[SiteNodeSlice]) -> BTreeSet<String> {
        slices
            .iter()
            .flat_map(listings)
            .map(|(node, _)| node.to_owned())
            .collect()
    }

    /// Takes up to `limit` steps and describes them. No Node that stays may ever be unlisted.
    fn run(stored: &mut Vec<SiteNodeSlice>, wanted: &[SiteNodeSlice], limit: usize) -> Vec<String> {
        let staying = &listed(stored) & &listed(wanted);
        let mut steps = Vec::new();
        while steps.len() < limit {
            let (verb, target, after) = match next_write(&east(), wanted, &*stored) {
                None => break,
                Some(SliceWrite::Keep(slice)) => {
                    let found = stored.iter().find(|it| name(*it) == name(&*slice));
                    let verb = if found.is_some() { "patch" } else { "create" };
                    (
                        verb,
                        slice.name_any(),
                        Some(kept(&east(), found, &child(&slice)).unwrap()),
                    )
                }
                Some(SliceWrite::Delete(slice)) => ("delete", slice.name_any(), None),
            };
            stored.retain(|slice| name(slice) != target);
            stored.extend(after);
            stored.sort_by_key(ResourceExt::name_any);
            steps.push(format!("{verb} {target}"));
            assert!(staying.is_subset(&listed(stored)), "{steps:?}");
        }
        steps
    }

    fn converge(mut stored: Vec<SiteNodeSlice>, wanted: &[SiteNodeSlice]) -> Vec<String> {
        let steps = run(&mut stored, wanted, 50);
        assert!(stored == wanted, "{steps:?}");
        steps
    }

    #[test]
    fn the_slice_that_gains_a_node_is_written_before_the_one_that_loses_it() {
        assert_eq!(
            converge(slices(1..1001), &slices(0..1001)),
            ["create east-2", "patch east-1", "patch east-0"]
        );
        assert_eq!(
            converge(slices(0..1001), &slices(1..1001)),
            ["patch east-0", "patch east-1", "delete east-2"]
        );
        assert_eq!(converge(slices(0..1001), &slices(0..1002)), ["patch east-2"]);
        assert!(converge(slices(0..1001), &slices(0..1001)).is_empty());
    }

    #[test]
    fn slices_that_must_trade_nodes_lose_none() {
        let mut stored = slices(0..501);
        let last = stored[1].spec.nodes[0].clone();
        stored[1].spec.nodes[0] = std::mem::replace(&mut stored[0].spec.nodes[0], last);
        assert_eq!(
            converge(stored, &slices(0..501)),
            ["patch east-0", "patch east-1", "patch east-0"]
        );
    }

    #[test]
    fn none_is_lost_when_the_members_change_between_any_two_writes() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut stored = Vec::new();
        for _ in 0..12 {
            let start = rng.u32(..700);
            let end = rng.u32(1200..2000);
            let wanted = slices((start..end).filter(|_| rng.u8(..10) > 0));
            converge(stored.clone(), &wanted);
            run(&mut stored, &wanted, rng.usize(1..4));
        }
    }

    #[test]
    fn drift_is_repaired_and_what_is_not_ours_is_left() {
        let wanted = slices(0..2);
        let step = |drift: Value| {
            let stored = patched(&wanted[0], &drift);
            next_write(&east(), &wanted, [&stored]).map(|step| match step {
                SliceWrite::Keep(slice) => kept(&east(), Some(&stored), &child(&slice)).unwrap(),
                SliceWrite::Delete(_) => panic!(),
            })
        };
        let earlier_site = owner_reference(&patched(&east(), &json!({"metadata": {"uid": "earlier"}})), true);
        for drift in [
            json!({"siteName": "west"}),
            json!({"sliceIndex": 4}),
            json!({"nodeCount": null}),
            json!({"nodes": []}),
            json!({"metadata": {"ownerReferences": [earlier_site]}}),
        ] {
            assert_eq!(step(drift).as_ref(), Some(&wanted[0]));
        }
        assert_eq!(step(json!({"metadata": {"labels": {"theirs": "yes"}}})), None);

        let foreign = patched(
            &wanted[0],
            &json!({"metadata": {"name": "east-1-0"}, "siteName": "east-1"}),
        );
        let leaving = patched(&wanted[0], &json!({"metadata": {"deletionTimestamp": NOON}}));
        assert_eq!(next_write(&east(), &[], [&foreign, &leaving]), None);
    }
}
