//! Which addresses are taken.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use crate::input::cidr::Family;

/// Stands for "no prefix at all" among prefix lengths.
const NO_ROOM: u8 = u8::MAX;

/// Taken ranges of any size, which may repeat and overlap.
///
/// It is a binary tree over the bits of an address, in which each branch knows its widest free
/// range. So taking, freeing and finding walk one path, whatever the size or fill of a pool.
#[derive(Debug, Default)]
pub(crate) struct Space {
    /// By [`Family`].
    roots: [Tree; 2],
}

/// The state of one CIDR. `None` if no part of it is taken.
type Tree = Option<Box<Branch>>;

#[derive(Debug, Default)]
struct Branch {
    /// How often exactly this CIDR was taken.
    holders: u32,
    /// The shortest prefix length at which something in here is wholly free.
    room: u8,
    halves: [Tree; 2],
}

/// A CIDR of either family, with its first bit at the top.
#[derive(Clone, Copy)]
struct Prefix {
    bits: u128,
    length: u8,
}

impl Space {
    pub(crate) fn take(&mut self, range: IpNet) {
        self.adjust(range, 1);
    }

    /// Undoes one [`take`](Self::take) of the same range.
    pub(crate) fn free(&mut self, range: IpNet) {
        self.adjust(range, -1);
    }

    /// Whether any part of `range` is taken.
    pub(crate) fn touches(&self, range: IpNet) -> bool {
        self.subtree(range).is_none_or(Option::is_some)
    }

    /// The lowest wholly free block of this prefix length in `pool`.
    pub(crate) fn lowest_free(&self, pool: IpNet, length: u8) -> Option<IpNet> {
        let Prefix {
            mut bits,
            length: mut depth,
        } = pool.into();
        let mut tree = self.subtree(pool).filter(|tree| room(tree, depth) <= length)?;
        while let Some(branch) = visit(tree) {
            depth += 1;
            let is_upper = room(&branch.halves[0], depth) > length;
            bits |= u128::from(is_upper) << (128 - depth);
            tree = &branch.halves[usize::from(is_upper)];
        }
        let address = match Family::of(pool) {
            Family::Ipv4 => Ipv4Addr::from_bits(u32::try_from(bits >> 96).ok()?).into(),
            Family::Ipv6 => Ipv6Addr::from_bits(bits).into(),
        };
        IpNet::new(address, length).ok()
    }

    /// How many blocks of this prefix length in `pool` are wholly free. It saturates.
    pub(crate) fn count_free(&self, pool: IpNet, length: u8) -> u128 {
        self.subtree(pool)
            .map_or(0, |tree| count_free(tree, pool.prefix_len(), length))
    }

    fn adjust(&mut self, range: IpNet, change: i32) {
        adjust(&mut self.roots[Family::of(range) as usize], 0, range.into(), change);
    }

    /// The tree of `range`, unless a wider range around it is taken.
    fn subtree(&self, range: IpNet) -> Option<&Tree> {
        let prefix = Prefix::from(range);
        let mut tree = &self.roots[Family::of(range) as usize];
        for depth in 0..prefix.length {
            match visit(tree) {
                None => break,
                Some(branch) if branch.holders > 0 => return None,
                Some(branch) => tree = &branch.halves[prefix.bit(depth)],
            }
        }
        Some(tree)
    }
}

fn adjust(tree: &mut Tree, depth: u8, prefix: Prefix, change: i32) {
    let branch = tree.get_or_insert_default();
    if depth == prefix.length {
        branch.holders = branch.holders.saturating_add_signed(change);
    } else {
        adjust(&mut branch.halves[prefix.bit(depth)], depth + 1, prefix, change);
    }
    match (branch.holders, &branch.halves) {
        (0, [None, None]) => *tree = None,
        (0, [lower, upper]) => branch.room = room(lower, depth + 1).min(room(upper, depth + 1)),
        _ => branch.room = NO_ROOM,
    }
}

fn count_free(tree: &Tree, depth: u8, length: u8) -> u128 {
    if room(tree, depth) > length {
        return 0;
    }
    match visit(tree) {
        None => 1_u128.checked_shl(u32::from(length - depth)).unwrap_or(u128::MAX),
        Some(branch) => branch
            .halves
            .iter()
            .map(|half| count_free(half, depth + 1, length))
            .fold(0, u128::saturating_add),
    }
}

fn room(tree: &Tree, depth: u8) -> u8 {
    visit(tree).map_or(depth, |branch| branch.room)
}

/// Every read of a branch comes through here, so that a test can measure cost without a clock.
fn visit(tree: &Tree) -> Option<&Branch> {
    #[cfg(test)]
    tests::VISITS.set(tests::VISITS.get() + 1);
    tree.as_deref()
}

impl From<IpNet> for Prefix {
    fn from(range: IpNet) -> Self {
        let bits = match range {
            IpNet::V4(four) => u128::from(four.network().to_bits()) << 96,
            IpNet::V6(six) => six.network().to_bits(),
        };
        Self {
            bits,
            length: range.prefix_len(),
        }
    }
}

impl Prefix {
    fn bit(self, depth: u8) -> usize {
        usize::from((self.bits << depth).leading_ones() > 0)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::fixtures::net;

    thread_local! {
        pub(super) static VISITS: Cell<usize> = const { Cell::new(0) };
    }

    /// Takes the lowest free block, and counts the branches that were read for it.
    fn allocate(space: &mut Space, pool: &str, length: u8) -> (Option<IpNet>, usize) {
        VISITS.set(0);
        let block = space.lowest_free(net(pool), length).inspect(|block| space.take(*block));
        (block, VISITS.get())
    }

    #[test]
    fn cost_depends_on_the_prefix_length_and_not_on_size_or_fill() {
        // Pools of 2^8, 2^12, 2^32 and 2^56 blocks. The first two run full.
        for pool in ["fd00::/56", "fd00::/52", "fd00::/32", "fd00::/8"] {
            let mut space = Space::default();
            let dearest = (0..5000).map(|_| allocate(&mut space, pool, 64).1).max().unwrap();
            assert!((2 * 64..=4 * 64 + 2).contains(&dearest), "{pool}: {dearest}");
        }
    }

    #[test]
    fn the_last_of_four_billion_blocks_is_found_as_cheaply() {
        let mut space = Space::default();
        let last = net("fd00:0:ffff:ffff::/64");
        std::iter::successors(Some(last), IpNet::supernet)
            .take(32)
            .for_each(|range| {
                range
                    .supernet()
                    .unwrap()
                    .subnets(range.prefix_len())
                    .unwrap()
                    .take(1)
                    .for_each(|lower| space.take(lower));
            });
        assert_eq!(space.count_free(net("fd00::/32"), 64), 1);
        let (block, cost) = allocate(&mut space, "fd00::/32", 64);
        assert_eq!(block, Some(last));
        assert!(cost <= 4 * 64 + 2, "{cost}");
        assert_eq!(allocate(&mut space, "fd00::/32", 64).0, None);
    }

    #[test]
    fn a_range_stays_taken_until_its_last_holder_frees_it_and_then_leaves_nothing() {
        let mut space = Space::default();
        let range = net("10.0.0.0/24");
        space.take(range);
        space.take(range);
        space.free(range);
        assert!(space.touches(range));
        space.free(range);
        space.free(net("10.9.0.0/16"));
        assert!(space.roots.iter().all(Option::is_none));
    }

    #[test]
    fn the_ends_of_the_address_space_are_ordinary() {
        let mut space = Space::default();
        assert_eq!(space.count_free(net("::/0"), 128), u128::MAX);
        assert_eq!(allocate(&mut space, "::/0", 128).0, Some(net("::/128")));
        let top = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffe/127";
        let blocks = [0; 3].map(|_| allocate(&mut space, top, 128).0.map(|block| block.addr()));
        assert_eq!(blocks, [Some(net(top).addr()), Some(net(top).broadcast()), None]);
        space.take(net("0.0.0.0/0"));
        assert_eq!(allocate(&mut space, "255.255.255.254/31", 32).0, None);
    }
}
