//! Cutting ranges into blocks, so that no two overlap.

#[cfg(test)]
mod model;
mod pools;
mod space;

use std::collections::BTreeSet;

use ipnet::IpNet;
use parking_lot::Mutex;
use serde::Serialize;

pub use pools::{AllocateError, PoolError};
pub(crate) use {pools::Pools, space::Space};

use crate::{
    api::BlockSizes,
    input::cidr::{self, Family, canonical},
};

/// Hands out blocks from ordered pools. It can be shared between threads.
///
/// A block is always the lowest one that overlaps nothing taken, in the first pool that has room.
/// Finding it takes one step for each bit of its prefix, however large or full the pool is.
///
/// Two allocators know nothing of each other, so their pools must not overlap.
///
/// ```
/// use site_cidr::{Allocator, Family, api::BlockSizes};
///
/// let allocator = Allocator::new(&["10.244.0.0/16"], BlockSizes::default())?.excluding("10.244.0.0/20".parse()?);
/// allocator.mark("10.244.16.128/25".parse()?);
///
/// assert_eq!(allocator.allocate(Family::Ipv4)?.to_string(), "10.244.17.0/24");
/// assert_eq!(allocator.free_blocks(Family::Ipv4), 238);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Allocator {
    pools: Pools,
    excluded: Vec<IpNet>,
    books: Mutex<Books>,
}

#[derive(Debug, Default)]
struct Books {
    /// What is in `taken`, and what is excluded.
    space: Space,
    taken: BTreeSet<IpNet>,
}

/// An allocator's pools and what is taken in them, for a debug page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AllocatorSnapshot {
    /// The IPv4 pools, if there are any.
    pub ipv4_pools: Option<Vec<String>>,
    /// The IPv6 pools, if there are any.
    pub ipv6_pools: Option<Vec<String>>,
    /// The prefix length of IPv4 blocks. 0 without pools, unless it was configured.
    pub ipv4_mask_size: u8,
    /// The prefix length of IPv6 blocks. 0 without pools, unless it was configured.
    pub ipv6_mask_size: u8,
    /// The length of `allocated_cidrs`.
    pub allocated_count: usize,
    /// The taken ranges that touch a pool, sorted as text.
    #[serde(rename = "allocatedCIDRs")]
    pub allocated_cidrs: Vec<String>,
}

impl Allocator {
    /// An allocator with nothing taken. The families may be mixed, and host bits are cleared.
    pub fn new(pools: &[impl AsRef<str>], sizes: BlockSizes) -> Result<Self, PoolError> {
        Ok(Self {
            pools: Pools::new(pools, sizes)?,
            excluded: Vec::new(),
            books: Mutex::default(),
        })
    }

    /// Like [`new`](Self::new), by the rules of kube-controller-manager: the family of the first pool
    /// comes first, an IPv6 block is a /64 by default, and a pool may be a single block.
    pub fn plain(pools: &[impl AsRef<str>], sizes: BlockSizes) -> Result<Self, PoolError> {
        Ok(Self {
            pools: Pools::plain(pools, sizes)?,
            excluded: Vec::new(),
            books: Mutex::default(),
        })
    }

    /// Keeps a range, such as that of Services, from ever being handed out. No release or reset frees it.
    pub fn excluding(mut self, range: IpNet) -> Self {
        self.books.get_mut().space.take(canonical(range));
        self.excluded.push(range);
        self
    }

    /// Takes a block of one family.
    pub fn allocate(&self, family: Family) -> Result<IpNet, AllocateError> {
        let mut books = self.books.lock();
        let block = self.pools.next_block(family, &books.space)?;
        books.mark(block);
        Ok(block)
    }

    /// Takes a block of each of the [`families`](Self::families), or else takes nothing.
    pub fn allocate_all(&self) -> Result<Vec<IpNet>, AllocateError> {
        let mut books = self.books.lock();
        let blocks = self.pools.next_blocks(&books.space)?;
        blocks.iter().for_each(|block| books.mark(*block));
        Ok(blocks)
    }

    /// Notes a range of any size as taken, which rules out each block it touches. A repeat changes nothing.
    pub fn mark(&self, range: IpNet) {
        self.books.lock().mark(canonical(range));
    }

    /// Frees a range that was allocated or marked as just that range, and says whether it was.
    pub fn release(&self, range: IpNet) -> bool {
        let mut books = self.books.lock();
        let range = canonical(range);
        books.taken.take(&range).map(|range| books.space.free(range)).is_some()
    }

    /// Frees all that was allocated or marked.
    pub fn reset(&self) {
        let mut books = self.books.lock();
        std::mem::take(&mut books.taken)
            .into_iter()
            .for_each(|range| books.space.free(range));
    }

    /// Whether any part of `range` is allocated, marked or excluded.
    pub fn is_taken(&self, range: IpNet) -> bool {
        self.books.lock().space.touches(canonical(range))
    }

    /// Whether `range` lies within one of the pools.
    pub fn contains(&self, range: IpNet) -> bool {
        self.pools.contain(canonical(range))
    }

    /// The families that have pools: IPv4 first, unless it is a [`plain`](Self::plain) allocator.
    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.pools.families()
    }

    /// How many more blocks of `family` can be allocated. Its cost grows with what is taken.
    pub fn free_blocks(&self, family: Family) -> u128 {
        self.pools.count_free(family, &self.books.lock().space)
    }

    /// The pools, and what is allocated or marked in them.
    pub fn snapshot(&self) -> AllocatorSnapshot {
        AllocatorSnapshot::new(&self.pools, self.books.lock().taken.iter().copied())
    }

    /// The pools, and all that is excluded, allocated or marked.
    pub(crate) fn into_parts(self) -> (Pools, Vec<IpNet>) {
        (
            self.pools,
            self.excluded.into_iter().chain(self.books.into_inner().taken).collect(),
        )
    }
}

impl Books {
    fn mark(&mut self, range: IpNet) {
        if self.taken.insert(range) {
            self.space.take(range);
        }
    }
}

impl AllocatorSnapshot {
    pub(crate) fn new(pools: &Pools, taken: impl Iterator<Item = IpNet>) -> Self {
        let taken: BTreeSet<String> = taken
            .filter(|range| pools.touch(*range))
            .map(|range| range.to_string())
            .collect();
        let listed = |family| Some(cidr::texts(&pools.of(family).collect::<Vec<_>>())).filter(|list| !list.is_empty());
        Self {
            ipv4_pools: listed(Family::Ipv4),
            ipv6_pools: listed(Family::Ipv6),
            ipv4_mask_size: pools.length(Family::Ipv4),
            ipv6_mask_size: pools.length(Family::Ipv6),
            allocated_count: taken.len(),
            allocated_cidrs: taken.into_iter().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{AllocateError::*, Family::*, *};
    use crate::fixtures::net;

    fn allocator(pools: &[&str]) -> Allocator {
        Allocator::new(pools, BlockSizes::default()).unwrap()
    }

    #[test]
    fn pools_are_used_in_list_order_and_released_blocks_at_once() {
        let allocator = allocator(&["10.9.1.7/23", "10.1.0.0/23"]);
        let blocks = [0; 4].map(|_| allocator.allocate(Ipv4).unwrap());
        assert_eq!(
            blocks,
            ["10.9.0.0/24", "10.9.1.0/24", "10.1.0.0/24", "10.1.1.0/24"].map(net)
        );
        assert_eq!(
            [allocator.allocate(Ipv4), allocator.allocate(Ipv6)],
            [Err(Exhausted(Ipv4)), Err(NoPool(Ipv6))]
        );
        assert!(allocator.release(blocks[1]));
        assert_eq!(allocator.allocate(Ipv4), Ok(blocks[1]));
    }

    #[test]
    fn a_node_gets_both_families_or_neither() {
        let allocator = allocator(&["fd00:64:1::/56", "100.64.0.0/16"]);
        allocator.allocate_all().unwrap();
        assert_eq!(
            cidr::list(&allocator.allocate_all().unwrap()),
            "[100.64.1.0/24 fd00:64:1:0:100::/72]"
        );
        allocator.mark(net("fd00::/8"));
        assert_eq!(allocator.allocate_all(), Err(Exhausted(Ipv6)));
        assert_eq!(allocator.free_blocks(Ipv4), 254);
    }

    #[test]
    fn without_pools_a_node_gets_an_error_and_not_an_empty_list() {
        assert_eq!(allocator(&[]).allocate_all(), Err(NoPool(Ipv4)));
    }

    #[test]
    fn it_knows_its_pools() {
        let allocator = allocator(&["fd00::/48", "10.0.0.0/16"]);
        assert_eq!(allocator.families().collect::<Vec<_>>(), [Ipv4, Ipv6]);
        let inside =
            ["10.0.3.0/25", "10.0.0.0/15", "10.1.0.0/24", "fd00::/64"].map(|range| allocator.contains(net(range)));
        assert_eq!(inside, [true, false, false, true]);
    }

    #[test]
    fn a_snapshot_lists_what_touches_the_pools_as_sorted_text() {
        let allocator = allocator(&["10.244.0.1/14"]);
        ["10.244.2.0/24", "10.244.10.0/24", "10.0.0.0/8", "192.168.0.0/24"]
            .iter()
            .for_each(|range| allocator.mark(net(range)));
        assert_eq!(
            json!(allocator.snapshot()),
            json!({
                "ipv4Pools": ["10.244.0.0/14"], "ipv6Pools": null, "ipv4MaskSize": 24, "ipv6MaskSize": 0,
                "allocatedCount": 3, "allocatedCIDRs": ["10.0.0.0/8", "10.244.10.0/24", "10.244.2.0/24"],
            })
        );
    }

    #[test]
    fn threads_never_get_the_same_block() {
        let allocator = allocator(&["10.0.0.0/14"]);
        let drain = || std::iter::from_fn(|| allocator.allocate(Ipv4).ok()).collect::<Vec<_>>();
        let blocks =
            std::thread::scope(|scope| [0; 4].map(|_| scope.spawn(drain)).map(|thread| thread.join().unwrap()));
        let blocks = blocks.concat();
        assert_eq!((blocks.len(), BTreeSet::from_iter(&blocks).len()), (1024, 1024));
    }
}
