//! The allocator against a model that tries every block in turn.

use std::{collections::BTreeSet, net::Ipv6Addr};

use ipnet::IpNet;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::{AllocateError, Allocator, Pools};
use crate::{
    api::BlockSizes,
    input::cidr::{Family, texts},
};

/// Everything happens within 2^8 of the smallest blocks, so that ranges often collide.
const BITS: u8 = 8;
const IPV4_BASE: u8 = 16;
const IPV6_BASE: u8 = 60;

#[derive(Clone, Debug)]
struct Config {
    pools: Vec<IpNet>,
    ipv4: u8,
    ipv6: u8,
}

#[derive(Clone, Debug)]
enum Step {
    Allocate(Family),
    AllocateAll,
    Mark(IpNet),
    Release(IpNet),
    ReleaseTaken(prop::sample::Index),
    Edit(Config),
    Reset,
}

struct Model {
    config: Config,
    excluded: Vec<IpNet>,
    taken: BTreeSet<IpNet>,
}

impl Config {
    fn sizes(&self) -> BlockSizes {
        BlockSizes {
            ipv4: Some(self.ipv4),
            ipv6: Some(self.ipv6),
        }
    }
}

impl Model {
    fn is_taken(&self, range: IpNet) -> bool {
        let meets = |other: &IpNet| other.network() <= range.broadcast() && range.network() <= other.broadcast();
        self.taken.iter().chain(&self.excluded).any(meets)
    }

    fn pools(&self, family: Family) -> Vec<IpNet> {
        self.config
            .pools
            .iter()
            .filter(|pool| pool.addr().is_ipv4() == (family == Family::Ipv4))
            .copied()
            .collect()
    }

    fn free(&self, family: Family) -> impl Iterator<Item = IpNet> {
        let length = if family == Family::Ipv4 {
            self.config.ipv4
        } else {
            self.config.ipv6
        };
        let blocks = self
            .pools(family)
            .into_iter()
            .flat_map(move |pool| pool.trunc().subnets(length).unwrap());
        blocks.filter(|block| !self.is_taken(*block))
    }

    fn next(&self, family: Family) -> Result<IpNet, AllocateError> {
        if self.pools(family).is_empty() {
            return Err(AllocateError::NoPool(family));
        }
        self.free(family).next().ok_or(AllocateError::Exhausted(family))
    }
}

fn family() -> impl Strategy<Value = Family> {
    prop_oneof![Just(Family::Ipv4), Just(Family::Ipv6)]
}

/// A range that is this many bits longer than the base, often with host bits set.
fn range(bits: std::ops::RangeInclusive<u8>) -> impl Strategy<Value = IpNet> {
    (family(), any::<u16>(), bits).prop_map(|(family, low, bits)| match family {
        Family::Ipv4 => IpNet::new(
            [10, 7, low.to_be_bytes()[0], low.to_be_bytes()[1]].into(),
            IPV4_BASE + bits,
        )
        .unwrap(),
        Family::Ipv6 => {
            let address = Ipv6Addr::from_bits((0xfd00 << 112) | (u128::from(low) << (128 - 16 - IPV6_BASE)));
            IpNet::new(address.into(), IPV6_BASE + bits).unwrap()
        }
    })
}

fn config() -> impl Strategy<Value = Config> {
    (vec(range(1..=4), 1..5), 5..=BITS, 5..=BITS).prop_map(|(pools, ipv4, ipv6)| Config {
        pools,
        ipv4: IPV4_BASE + ipv4,
        ipv6: IPV6_BASE + ipv6,
    })
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        20 => family().prop_map(Step::Allocate),
        20 => Just(Step::AllocateAll),
        10 => range(1..=BITS + 2).prop_map(Step::Mark),
        3 => range(1..=BITS).prop_map(Step::Release),
        15 => any::<prop::sample::Index>().prop_map(Step::ReleaseTaken),
        4 => config().prop_map(Step::Edit),
        1 => Just(Step::Reset),
    ]
}

fn apply(step: Step, allocator: &mut Allocator, model: &mut Model) {
    match step {
        Step::Allocate(family) => {
            let expected = model.next(family);
            assert_eq!(allocator.allocate(family), expected);
            model.taken.extend(expected);
        }
        Step::AllocateAll => {
            let results = Family::BOTH.map(|family| model.next(family)).into_iter();
            let expected: Result<Vec<_>, _> = results
                .filter(|next| !matches!(next, Err(AllocateError::NoPool(_))))
                .collect();
            assert_eq!(allocator.allocate_all(), expected);
            model.taken.extend(expected.unwrap_or_default());
        }
        Step::Mark(range) => {
            assert_eq!(allocator.is_taken(range), model.is_taken(range));
            allocator.mark(range);
            model.taken.insert(range.trunc());
        }
        Step::Release(range) => assert_eq!(allocator.release(range), model.taken.remove(&range.trunc())),
        Step::ReleaseTaken(index) => {
            if let Some(&range) = model.taken.iter().nth(index.index(model.taken.len().max(1))) {
                apply(Step::Release(range), allocator, model);
            }
        }
        Step::Edit(config) => {
            allocator.pools = Pools::new(&texts(&config.pools), config.sizes()).unwrap();
            model.config = config;
        }
        Step::Reset => {
            allocator.reset();
            model.taken.clear();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_agrees_with_the_model(config in config(), excluded in vec(range(3..=BITS + 2), 0..3), steps in vec(step(), 0..100)) {
        let fresh = Allocator::new(&texts(&config.pools), config.sizes()).unwrap();
        let mut allocator = excluded.iter().copied().fold(fresh, Allocator::excluding);
        let mut model = Model { config, excluded, taken: BTreeSet::new() };
        for step in steps {
            apply(step, &mut allocator, &mut model);
            for family in Family::BOTH {
                let free: BTreeSet<IpNet> = model.free(family).collect();
                prop_assert_eq!(allocator.free_blocks(family), free.len() as u128);
            }
        }
    }
}
