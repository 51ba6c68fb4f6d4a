//! How full each pool of pod CIDRs is, by site-cidr's own allocator. No I/O.

use std::{collections::BTreeSet, iter::successors, net::IpAddr};

use k8s_openapi::api::{
    core::v1::{NodeAddress, NodeSpec},
    networking::v1::ServiceCIDRSpec,
};
use serde::{Deserialize, Serialize};
use site_cidr::{
    Allocator, Family, IpNet,
    api::{BlockSizes, SiteSpec},
};

use crate::{cluster::Object, installations::Launch};

/// The flag that selects plain mode, and gives its ranges.
pub(super) const PLAIN_FLAG: &str = "cluster-cidr";

/// The ranges of one family in one assignment.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CidrPool {
    /// Absent in plain mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) site: Option<String>,
    pub(super) ranges: Vec<String>,
    pub(super) block_length: u8,
    pub(super) blocks: u64,
    /// The blocks that a Node has, or that something else overlaps.
    pub(super) taken: u64,
}

/// Without the lists of images, which are most of a Node.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SlimNode {
    spec: NodeSpec,
    status: Addresses,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Addresses {
    addresses: Vec<NodeAddress>,
}

/// Every range that no new block may overlap.
pub(super) struct Taken(BTreeSet<IpNet>);

impl Taken {
    pub(super) fn new(nodes: &[SlimNode], sites: &[Object], services: &[Object], launch: Option<&Launch>) -> Self {
        let blocks = nodes
            .iter()
            .flat_map(|node| node.spec.pod_cidrs.clone().unwrap_or_default());
        let networks = sites
            .iter()
            .flat_map(|site| site.spec::<SiteSpec>().unwrap_or_default().node_cidrs);
        let services = services.iter().flat_map(|it| {
            it.spec::<ServiceCIDRSpec>()
                .unwrap_or_default()
                .cidrs
                .unwrap_or_default()
        });
        let flagged = launch
            .into_iter()
            .flat_map(|launch| launch.list("service-cluster-ip-range"))
            .map(str::to_owned);
        let ranges = blocks
            .chain(networks)
            .chain(services)
            .chain(flagged)
            .filter_map(|text| text.parse::<IpNet>().ok());
        let addresses = nodes.iter().flat_map(|node| &node.status.addresses);
        let addresses = addresses
            .filter_map(|it| it.address.parse::<IpAddr>().ok())
            .map(IpNet::from);
        // A Site whose network is a /0 only says that it takes any Node.
        Self(
            ranges
                .chain(addresses)
                .filter(|range| range.prefix_len() > 0)
                .map(|range| range.trunc())
                .collect(),
        )
    }

    /// Disabled and invalid assignments give no blocks, and are left out.
    pub(super) fn pools_of_sites(&self, sites: &[&Object]) -> Vec<CidrPool> {
        let mut pools = Vec::new();
        for site in sites {
            let spec: SiteSpec = site.spec().unwrap_or_default();
            let assignments = spec.pod_cidr_assignments.iter();
            for assignment in assignments.filter(|it| it.assignment_enabled.or(spec.manage_cni_plugin).unwrap_or(true))
            {
                let allocator =
                    Allocator::new(&assignment.cidr_blocks, assignment.node_block_sizes.unwrap_or_default());
                pools.extend(
                    allocator
                        .iter()
                        .flat_map(|allocator| self.measure(allocator, Some(&site.metadata.name))),
                );
            }
        }
        pools
    }

    pub(super) fn plain_pools(&self, launch: &Launch) -> Vec<CidrPool> {
        let length = |name: &str| launch.flag(&[name])?.parse().ok().filter(|length: &u8| *length != 0);
        let of = |family: &str| length(&format!("node-cidr-mask-size-{family}")).or(length("node-cidr-mask-size"));
        let allocator = Allocator::plain(
            &launch.list(PLAIN_FLAG),
            BlockSizes {
                ipv4: of("ipv4"),
                ipv6: of("ipv6"),
            },
        );
        allocator
            .map(|allocator| self.measure(&allocator, None))
            .unwrap_or_default()
    }

    fn measure(&self, allocator: &Allocator, site: Option<&String>) -> Vec<CidrPool> {
        let empty = allocator.snapshot();
        let pool = |family: Family| {
            let (ranges, block_length) = match family {
                Family::Ipv4 => (empty.ipv4_pools.clone().unwrap_or_default(), empty.ipv4_mask_size),
                Family::Ipv6 => (empty.ipv6_pools.clone().unwrap_or_default(), empty.ipv6_mask_size),
            };
            let blocks = allocator.free_blocks(family);
            let touching = ranges
                .iter()
                .filter_map(|text| text.parse().ok())
                .flat_map(|range| self.touching(range));
            touching.for_each(|range| allocator.mark(range));
            let count = |blocks: u128| u64::try_from(blocks).unwrap_or(u64::MAX);
            let taken = count(blocks.saturating_sub(allocator.free_blocks(family)));
            CidrPool {
                site: site.cloned(),
                ranges,
                block_length,
                blocks: count(blocks),
                taken,
            }
        };
        allocator.families().map(pool).collect()
    }

    /// What lies in `pool` or around it, without a look at the rest: there may be as many pools as Nodes.
    fn touching(&self, pool: IpNet) -> impl Iterator<Item = IpNet> {
        let inside = self.0.range(pool..=IpNet::from(pool.broadcast())).copied();
        inside.chain(successors(pool.supernet(), IpNet::supernet).filter(|around| self.0.contains(around)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        controller::SITE_CIDR,
        fixtures::{deployment, object},
        installations::ConfigMaps,
    };

    fn nodes() -> Vec<SlimNode> {
        let nodes = json!([
            {"spec": {"podCIDRs": ["10.1.0.0/24", "fd00::/64"]}},
            {"spec": {"podCIDRs": ["10.1.2.0/23"]}, "status": {"addresses": [{"type": "InternalIP", "address": "10.1.255.255"}]}},
            {"spec": {"podCIDRs": ["10.2.0.0/24"]}},
        ]);
        serde_json::from_value(nodes).unwrap()
    }

    fn lines(pools: &[CidrPool]) -> Vec<String> {
        pools
            .iter()
            .map(|it| {
                format!(
                    "{} /{} {} of {}",
                    it.ranges.join(","),
                    it.block_length,
                    it.taken,
                    it.blocks
                )
            })
            .collect()
    }

    #[test]
    fn a_block_is_taken_by_whatever_overlaps_it() {
        let assignments = json!([
            {"cidrBlocks": ["10.1.0.0/16", "fd00::/48"]},
            {"cidrBlocks": ["10.96.4.0/22"]},
            {"cidrBlocks": ["10.2.0.0/16"], "assignmentEnabled": false},
            {"cidrBlocks": ["rubbish"]},
        ]);
        let spec = json!({"nodeCidrs": ["0.0.0.0/0", "10.1.128.0/22"], "podCidrAssignments": assignments});
        let sites = [object(&json!({"metadata": {"name": "a"}, "spec": spec}))];
        let services = [object(&json!({"metadata": {}, "spec": {"cidrs": ["10.96.0.0/12"]}}))];
        let pools = Taken::new(&nodes(), &sites, &services, None).pools_of_sites(&[&sites[0]]);
        assert_eq!(
            lines(&pools),
            [
                "10.1.0.0/16 /24 8 of 256",
                "fd00::/48 /64 1 of 65536",
                "10.96.4.0/22 /24 4 of 4"
            ]
        );
    }

    #[test]
    fn plain_mode_has_its_ranges_from_the_flags() {
        let args = [
            "--cluster-cidr=10.2.0.0/20",
            "--node-cidr-mask-size=26",
            "--service-cluster-ip-range=10.2.8.0/24",
        ];
        let pod = json!({"containers": [{"name": "main", "args": args}]});
        let launch = Launch::of(&SITE_CIDR, &deployment("system", &pod), &ConfigMaps::new());
        let pools = Taken::new(&nodes(), &[], &[], Some(&launch)).plain_pools(&launch);
        assert_eq!(lines(&pools), ["10.2.0.0/20 /26 8 of 64"]);
    }
}
