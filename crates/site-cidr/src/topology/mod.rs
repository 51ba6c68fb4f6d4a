//! The graph of Sites and pools.

#[cfg(test)]
pub(crate) mod fixtures;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use kube_utils::meta::name;

use crate::{
    api::{GatewayPool, GatewayPoolPeering, Site, SiteGatewayPoolAssignment, SitePeering},
    input::cidr,
};

/// What each pool on the way adds to a route's weight.
const WEIGHT_PER_POOL: u32 = 100;

/// Sites, pools, and what links them. Disabled links do not count, and a Site or pool that is
/// named but does not exist is in no result.
#[derive(Debug)]
pub struct Topology<'a> {
    sites: BTreeMap<&'a str, &'a Site>,
    pools: BTreeMap<&'a str, Pool<'a>>,
    /// The pools of each pool peering.
    peerings: Vec<BTreeSet<&'a str>>,
}

#[derive(Debug)]
struct Pool<'a> {
    routed_cidrs: &'a [String],
    connected: BTreeSet<&'a str>,
    /// Indexes into [`Topology::peerings`].
    peerings: Vec<usize>,
}

/// A range that a pool reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Route<'a> {
    /// The range, as its origin spells it.
    pub cidr: &'a str,
    /// 100 within the pool, and 100 more for each peering on the shortest way.
    pub weight: u32,
    /// Which field of the origin has the range.
    pub kind: RouteKind,
    /// The name of the Site, or for [`RouteKind::RoutedCidr`] of the pool.
    pub origin: &'a str,
}

/// Where a route's range is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum RouteKind {
    /// In a Site's `nodeCidrs`.
    NodeCidr,
    /// In the `cidrBlocks` of one of a Site's assignments, even a disabled one.
    PodCidr,
    /// In a pool's `routedCidrs`.
    RoutedCidr,
}

impl<'a> Topology<'a> {
    /// The graph of these objects, which should be all that the cluster has.
    pub fn new(
        sites: impl IntoIterator<Item = &'a Site>,
        pools: impl IntoIterator<Item = &'a GatewayPool>,
        assignments: impl IntoIterator<Item = &'a SiteGatewayPoolAssignment>,
        site_peerings: impl IntoIterator<Item = &'a SitePeering>,
        pool_peerings: impl IntoIterator<Item = &'a GatewayPoolPeering>,
    ) -> Self {
        let sites: BTreeMap<&str, &Site> = sites.into_iter().map(|site| (name(site), site)).collect();
        let unlinked = |pool: &'a GatewayPool| Pool {
            routed_cidrs: &pool.spec.routed_cidrs,
            connected: BTreeSet::new(),
            peerings: Vec::new(),
        };
        let mut pools: BTreeMap<&str, Pool> = pools.into_iter().map(|pool| (name(pool), unlinked(pool))).collect();

        // A list may be long, so each is read once, and what does not exist is left out at once.
        let existing = |names: &'a [String]| names.iter().map(String::as_str).filter(|name| sites.contains_key(name));
        let mut peered: Vec<BTreeSet<&str>> = Vec::new();
        let mut peerings_of: HashMap<&String, BTreeSet<usize>> = HashMap::new();
        for peering in site_peerings.into_iter().filter(|peering| is_on(peering.spec.enabled)) {
            for name in &peering.spec.sites {
                peerings_of.entry(name).or_default().insert(peered.len());
            }
            peered.push(existing(&peering.spec.sites).collect());
        }
        for assignment in assignments.into_iter().filter(|it| is_on(it.spec.enabled)) {
            let assigned: BTreeSet<&String> = assignment.spec.sites.iter().collect();
            // One step only: site peerings do not chain.
            let shared: BTreeSet<&usize> = assigned
                .iter()
                .filter_map(|name| peerings_of.get(name))
                .flatten()
                .collect();
            let peers = shared.into_iter().flat_map(|index| &peered[*index]).copied();
            let connected: BTreeSet<&str> = existing(&assignment.spec.sites).chain(peers).collect();
            for name in BTreeSet::from_iter(&assignment.spec.gateway_pools) {
                if let Some(pool) = pools.get_mut(name.as_str()) {
                    pool.connected.extend(&connected);
                }
            }
        }

        let mut peerings = Vec::new();
        for peering in pool_peerings.into_iter().filter(|peering| is_on(peering.spec.enabled)) {
            let mut linked = BTreeSet::new();
            for name in &peering.spec.gateway_pools {
                if let Some(pool) = pools.get_mut(name.as_str()).filter(|_| linked.insert(name.as_str())) {
                    pool.peerings.push(peerings.len());
                }
            }
            peerings.push(linked);
        }
        Self { sites, pools, peerings }
    }

    /// The Sites that are assigned to the pool, and those that share a peering with one. Sorted.
    pub fn connected_sites(&self, pool: &str) -> Vec<&'a str> {
        self.pools
            .get(pool)
            .iter()
            .flat_map(|pool| &pool.connected)
            .copied()
            .collect()
    }

    /// The Sites connected to the pool, or to one that any chain of peerings leads to. Sorted.
    pub fn reachable_sites(&self, pool: &str) -> Vec<&'a str> {
        let linked = self.linked(pool).into_values();
        linked
            .flat_map(|(pool, _)| &pool.connected)
            .copied()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// The lightest route to each range that the pool reaches, sorted by the range's text. A tie
    /// goes to the first kind, and then the first origin. A range that does not parse has none.
    pub fn routes(&self, pool: &str) -> Vec<Route<'a>> {
        let mut routes = Vec::new();
        let mut linked = Vec::from_iter(self.linked(pool));
        // The nearest first, so that a Site's ranges are read once.
        linked.sort_by_key(|(_, (_, weight))| *weight);
        let mut reached = BTreeSet::new();
        for (name, (pool, weight)) in linked {
            let mut add = |cidrs: &'a [String], kind, origin| {
                let sound = cidrs.iter().filter(|text| cidr::parse(text).is_ok());
                routes.extend(sound.map(|cidr| Route {
                    cidr,
                    weight,
                    kind,
                    origin,
                }));
            };
            add(pool.routed_cidrs, RouteKind::RoutedCidr, name);
            let new = pool.connected.iter().filter(|name| reached.insert(**name));
            for (&name, site) in new.filter_map(|name| self.sites.get_key_value(name)) {
                add(site.node_cidrs(), RouteKind::NodeCidr, name);
                site.assignments()
                    .iter()
                    .for_each(|assignment| add(&assignment.cidr_blocks, RouteKind::PodCidr, name));
            }
        }
        routes.sort_unstable_by_key(|route| (route.cidr, route.weight, route.kind, route.origin));
        routes.dedup_by_key(|route| route.cidr);
        routes
    }

    pub(crate) fn site(&self, name: &str) -> Option<&'a Site> {
        self.sites.get(name).copied()
    }

    /// `start` and every pool that it is linked to, each with the weight of the shortest way there.
    fn linked(&self, start: &str) -> BTreeMap<&'a str, (&Pool<'a>, u32)> {
        let mut found = BTreeMap::new();
        let mut crossed = BTreeSet::new();
        let mut queue = VecDeque::from([(start, WEIGHT_PER_POOL)]);
        while let Some((name, weight)) = queue.pop_front() {
            let Some((&name, pool)) = self.pools.get_key_value(name).filter(|_| !found.contains_key(name)) else {
                continue;
            };
            found.insert(name, (pool, weight));
            let peers = pool
                .peerings
                .iter()
                .filter(|index| crossed.insert(**index))
                .flat_map(|index| &self.peerings[*index]);
            queue.extend(peers.map(|peer| (*peer, weight + WEIGHT_PER_POOL)));
        }
        found
    }
}

pub(crate) fn is_on(enabled: Option<bool>) -> bool {
    enabled.unwrap_or(true)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{RouteKind::*, *};
    use crate::{
        fixtures::{pool, site},
        topology::fixtures::{Network, link},
    };

    fn weights(topology: &Topology, pool: &str) -> String {
        let routes = topology.routes(pool).into_iter().filter(|route| route.kind == NodeCidr);
        routes
            .map(|route| format!("{}={}", route.origin, route.weight))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn the_example_in_the_manual() {
        let network = Network::example();
        let topology = network.topology();
        for (pool, connected, reachable, expected) in [
            ("p1", "a b", "a b c e", "a=100 b=100 c=200 e=300"),
            ("p2", "c", "a b c e", "a=200 b=200 c=100 e=200"),
            ("p3", "e", "a b c e", "a=300 b=300 c=200 e=100"),
            ("p4", "", "", ""),
            ("missing", "", "", ""),
        ] {
            assert_eq!(topology.connected_sites(pool).join(" "), connected);
            assert_eq!(topology.reachable_sites(pool).join(" "), reachable);
            assert_eq!(weights(&topology, pool), expected);
        }
    }

    #[test]
    fn a_site_that_does_not_exist_can_still_be_shared_with_a_peering() {
        let mut network = Network::example();
        network
            .assignments
            .push(link(&json!({"sites": ["ghost"], "gatewayPools": ["p4"]})));
        network
            .site_peerings
            .push(link(&json!({"sites": ["ghost", "e"], "enabled": false})));
        assert_eq!(network.topology().connected_sites("p4"), ["b", "d"]);
    }

    #[test]
    fn neither_a_missing_pool_nor_a_disabled_peering_carries_a_link() {
        let mut network = Network::example();
        network
            .pool_peerings
            .push(link(&json!({"gatewayPools": ["missing", "p1"]})));
        network
            .pool_peerings
            .push(link(&json!({"gatewayPools": ["p4", "p1"], "enabled": false})));
        assert!(network.topology().reachable_sites("p4").is_empty());
    }

    #[test]
    fn in_a_cycle_the_shortest_way_counts() {
        let mut network = Network::example();
        network
            .pool_peerings
            .push(link(&json!({"gatewayPools": ["p3", "p4", "p1"]})));
        assert_eq!(weights(&network.topology(), "p1"), "a=100 b=100 c=200 e=200");
        assert_eq!(weights(&network.topology(), "p4"), "a=200 b=200 c=300 e=200");
    }

    #[test]
    fn each_range_keeps_its_lightest_route_and_ties_go_by_kind_and_origin() {
        let [a, both, far, near, tied] = [
            "10.1.0.0/16",
            "10.2.0.0/16",
            "10.3.0.0/16",
            "10.4.0.0/16",
            "10.5.0.0/16",
        ];
        let mut network = Network::example();
        let off = json!([{"cidrBlocks": [tied, both], "assignmentEnabled": false}]);
        network.sites = vec![
            site("a", &json!({"nodeCidrs": [a, "junk"], "podCidrAssignments": off})),
            site("b", &json!({"nodeCidrs": [tied], "podCidrAssignments": off})),
            site("c", &json!({"nodeCidrs": [near], "podCidrAssignments": []})),
        ];
        network.pools[0] = pool("p1", &json!({"routedCidrs": [near, both]}));
        network.pools[2] = pool("p3", &json!({"routedCidrs": [far]}));
        let routes = network.topology().routes("p1");
        assert_eq!(
            routes
                .iter()
                .map(|route| (route.cidr, route.weight, route.kind, route.origin))
                .collect::<Vec<_>>(),
            [
                (a, 100, NodeCidr, "a"),
                (both, 100, PodCidr, "a"),
                (far, 300, RoutedCidr, "p3"),
                (near, 100, RoutedCidr, "p1"),
                (tied, 100, NodeCidr, "b"),
            ]
        );
    }
}
