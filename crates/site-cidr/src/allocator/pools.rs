//! Where blocks come from.

use ipnet::IpNet;

use super::Space;
use crate::{
    api::BlockSizes,
    input::cidr::{self, Family, ParseCidrError},
};

const DEFAULT_IPV4_LENGTH: u8 = 24;
/// By default the first IPv6 pool is cut into 2^16 blocks.
const DEFAULT_IPV6_BITS: u8 = 16;
/// kube-controller-manager's, whatever the size of the pool.
const PLAIN_IPV6_LENGTH: u8 = 64;

/// Ordered ranges and a block length for each family. What is taken is kept apart, in a [`Space`],
/// so that pools may overlap and change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pools {
    ranges: Vec<IpNet>,
    /// By [`Family`]. 0 for one that has neither pools nor a configured length.
    lengths: [u8; 2],
    /// The order of a Node's blocks.
    order: [Family; 2],
}

/// Why ranges and block sizes do not make an allocator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// A range does not parse.
    #[error(transparent)]
    Cidr(#[from] ParseCidrError),
    /// The block length is too short for a pool, or is longer than an address.
    #[error(
        "{pool} cannot be cut into /{length} blocks: their length must be at least {shortest} and at most {}",
        .pool.max_prefix_len()
    )]
    #[non_exhaustive]
    BlockLength {
        /// The pool.
        pool: IpNet,
        /// The prefix length of its blocks.
        length: u8,
        /// The shortest that would do.
        shortest: u8,
    },
}

/// Why there is no block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AllocateError {
    /// Every block of this family is taken.
    #[error("no {0} block is free")]
    Exhausted(Family),
    /// There is no pool of this family.
    #[error("there is no {0} pool")]
    NoPool(Family),
}

impl Pools {
    /// As a Site's assignment has them: IPv4 comes first, and a pool holds at least two blocks.
    pub(crate) fn new(ranges: &[impl AsRef<str>], sizes: BlockSizes) -> Result<Self, PoolError> {
        let ranges = parse_all(ranges)?;
        let first = |family| ranges.iter().find(|range| Family::of(**range) == family);
        let ipv4 = sizes.ipv4.or(first(Family::Ipv4).map(|_| DEFAULT_IPV4_LENGTH));
        let ipv6 = sizes
            .ipv6
            .or(first(Family::Ipv6).map(|pool| (pool.prefix_len() + DEFAULT_IPV6_BITS).min(128)));
        Self {
            lengths: [ipv4, ipv6].map(Option::unwrap_or_default),
            ranges,
            order: Family::BOTH,
        }
        .checked(1)
    }

    /// As kube-controller-manager has them: the family of the first range comes first, and a pool
    /// may be a single block.
    pub(crate) fn plain(ranges: &[impl AsRef<str>], sizes: BlockSizes) -> Result<Self, PoolError> {
        let ranges = parse_all(ranges)?;
        let has = |family| ranges.iter().any(|range| Family::of(*range) == family);
        let ipv4 = sizes.ipv4.or(has(Family::Ipv4).then_some(DEFAULT_IPV4_LENGTH));
        let ipv6 = sizes.ipv6.or(has(Family::Ipv6).then_some(PLAIN_IPV6_LENGTH));
        let order = match ranges.first() {
            Some(IpNet::V6(_)) => [Family::Ipv6, Family::Ipv4],
            _ => Family::BOTH,
        };
        Self {
            lengths: [ipv4, ipv6].map(Option::unwrap_or_default),
            ranges,
            order,
        }
        .checked(0)
    }

    /// Fails unless a block's prefix is at least `bits` longer than that of each pool.
    fn checked(self, bits: u8) -> Result<Self, PoolError> {
        for &pool in &self.ranges {
            let length = self.length(Family::of(pool));
            let shortest = pool.prefix_len() + bits;
            if !(shortest..=pool.max_prefix_len()).contains(&length) {
                return Err(PoolError::BlockLength { pool, length, shortest });
            }
        }
        Ok(self)
    }

    pub(crate) fn of(&self, family: Family) -> impl Iterator<Item = IpNet> {
        self.ranges
            .iter()
            .copied()
            .filter(move |range| Family::of(*range) == family)
    }

    pub(crate) fn length(&self, family: Family) -> u8 {
        self.lengths[family as usize]
    }

    /// The families that have pools, in the order of a Node's blocks.
    pub(crate) fn families(&self) -> impl Iterator<Item = Family> {
        self.order
            .into_iter()
            .filter(|family| self.of(*family).next().is_some())
    }

    pub(crate) fn contain(&self, range: IpNet) -> bool {
        self.ranges.iter().any(|pool| pool.contains(&range))
    }

    pub(crate) fn touch(&self, range: IpNet) -> bool {
        self.ranges.iter().any(|pool| cidr::overlap(*pool, range))
    }

    /// Whether these blocks could have come from [`next_blocks`](Self::next_blocks).
    pub(crate) fn could_give(&self, blocks: &[IpNet]) -> bool {
        blocks.iter().copied().map(Family::of).eq(self.families())
            && blocks
                .iter()
                .all(|&block| block.prefix_len() == self.length(Family::of(block)) && self.contain(block))
    }

    /// The lowest free block in the first pool of `family` that has one. It is not taken.
    pub(crate) fn next_block(&self, family: Family, space: &Space) -> Result<IpNet, AllocateError> {
        self.of(family).next().ok_or(AllocateError::NoPool(family))?;
        self.of(family)
            .find_map(|pool| space.lowest_free(pool, self.length(family)))
            .ok_or(AllocateError::Exhausted(family))
    }

    /// What a Node would get: the next block of every family that has pools, and at least one.
    pub(crate) fn next_blocks(&self, space: &Space) -> Result<Vec<IpNet>, AllocateError> {
        self.ranges.first().ok_or(AllocateError::NoPool(Family::Ipv4))?;
        self.families().map(|family| self.next_block(family, space)).collect()
    }

    /// How many more blocks of `family` can be given. Where pools overlap, a block counts once.
    pub(crate) fn count_free(&self, family: Family, space: &Space) -> u128 {
        let mut outermost: Vec<IpNet> = self.of(family).collect();
        outermost.sort_unstable();
        outermost.dedup_by(|later, earlier| earlier.contains(&*later));
        outermost
            .into_iter()
            .map(|pool| space.count_free(pool, self.length(family)))
            .fold(0, u128::saturating_add)
    }
}

fn parse_all(ranges: &[impl AsRef<str>]) -> Result<Vec<IpNet>, ParseCidrError> {
    ranges.iter().map(|text| cidr::parse(text.as_ref())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{net, pools};

    fn lengths(ranges: &[&str], ipv4: Option<u8>, ipv6: Option<u8>) -> Result<[u8; 2], String> {
        Pools::new(ranges, BlockSizes { ipv4, ipv6 })
            .map(|pools| pools.lengths)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn lengths_have_defaults() {
        assert_eq!(lengths(&["10.0.0.0/8"], None, None), Ok([24, 0]));
        assert_eq!(lengths(&["10.0.0.0/8"], Some(32), Some(80)), Ok([32, 80]));
        assert_eq!(lengths(&["fd00::/48", "fd01::/56"], None, None), Ok([0, 64]));
        assert_eq!(lengths(&["fd00::/120"], None, None), Ok([0, 128]));
    }

    #[test]
    fn a_block_must_be_smaller_than_every_pool() {
        let refusal = "10.1.0.0/24 cannot be cut into /24 blocks: their length must be at least 25 and at most 32";
        assert_eq!(
            lengths(&["10.0.0.0/16", "10.1.0.9/24"], None, None),
            Err(refusal.to_owned())
        );
        for (ranges, ipv4, ipv6) in [
            (&["10.0.0.0/16"][..], Some(33), None),
            (&["10.0.0.0/16"], Some(0), None),
            (&["fd00::/48"], None, Some(129)),
            (&["fd00::/48", "fd01::/64"], None, None),
            (&["fd00::1/128"], None, None),
        ] {
            assert!(
                lengths(ranges, ipv4, ipv6).unwrap_err().contains("cannot be cut"),
                "{ranges:?}"
            );
        }
        assert!(
            lengths(&["10.0.0.0/16", "ten"], None, None)
                .unwrap_err()
                .contains("\"ten\" is not a CIDR")
        );
    }

    #[test]
    fn blocks_fit_by_family_length_and_pool() {
        let dual = pools(&["fd00::/48", "10.0.0.0/16"]);
        for (blocks, fits) in [
            (&["10.0.9.0/24", "fd00:0:0:9::/64"][..], true),
            (&["10.0.9.0/24"], false),
            (&["10.0.9.0/25", "fd00:0:0:9::/64"], false),
            (&["10.1.9.0/24", "fd00:0:0:9::/64"], false),
        ] {
            assert_eq!(
                dual.could_give(&blocks.iter().map(|block| net(block)).collect::<Vec<_>>()),
                fits,
                "{blocks:?}"
            );
        }
    }

    #[test]
    fn plain_pools_keep_the_order_of_the_list_and_give_64_bits() {
        let first = |ranges: &[&str]| {
            let pools = Pools::plain(ranges, BlockSizes::default()).ok()?;
            let blocks = pools.next_blocks(&Space::default()).unwrap();
            assert!(pools.could_give(&blocks));
            Some(cidr::list(&blocks))
        };
        for (ranges, expected) in [
            (&["fd00:7::/56", "10.8.0.0/16"][..], Some("[fd00:7::/64 10.8.0.0/24]")),
            (&["10.8.0.0/16", "fd00:7::/32"], Some("[10.8.0.0/24 fd00:7::/64]")),
            (&["fd00:7::/64", "10.8.0.0/24"], Some("[fd00:7::/64 10.8.0.0/24]")),
            (&["fd00:7::/65"], None),
            (&["10.8.0.0/25"], None),
        ] {
            assert_eq!(first(ranges).as_deref(), expected);
        }
    }
}
