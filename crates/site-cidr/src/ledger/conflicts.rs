//! Pod CIDRs that overlap each other, or what is spared. Only deleting a Node can repair that, so it
//! is reported and left.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

use super::{Claim, Ledger};
use crate::input::cidr::find_overlap;

const MOST_CIDRS: usize = 100;
const MOST_NAMES: usize = 20;

/// Each contested CIDR, with the Nodes that hold it or a wider range around it.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Conflicts(BTreeMap<IpNet, BTreeSet<String>>);

/// Remembers what was last reported.
#[derive(Debug, Default)]
pub(crate) struct ConflictLog(Conflicts);

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Report {
    /// The totals, then a line for each CIDR, up to a limit.
    Found(Vec<String>),
    Cleared,
}

impl ConflictLog {
    /// What to log, if the conflicts have changed since the last call.
    pub(crate) fn check(&mut self, ledger: &Ledger) -> Option<Report> {
        let conflicts = Conflicts::of(ledger);
        (conflicts != self.0).then(|| {
            self.0 = conflicts;
            self.0.report()
        })
    }
}

/// By the Node's name, a message for each of its CIDRs that something else has a part in.
pub(crate) fn by_node(ledger: &Ledger) -> BTreeMap<String, Vec<String>> {
    let accounts = || ledger.accounts.values();
    // The first by name, so that a message is the same from pass to pass.
    let mut hosts: BTreeMap<IpNet, &str> = BTreeMap::new();
    for account in accounts() {
        for address in &account.addresses {
            let host = hosts.entry(*address).or_insert(&account.name);
            *host = (*host).min(&account.name);
        }
    }
    let certain = ledger.spared.iter().filter(|(source, _)| source.is_certain());
    let spared: BTreeMap<IpNet, _> = certain
        .flat_map(|(source, ranges)| ranges.iter().map(move |range| (*range, source)))
        .collect();

    let mut found: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut add = |node: &str, fault: String| {
        found
            .entry(node.to_owned())
            .or_default()
            .push(format!("{fault}; a pod CIDR goes only with its Node"));
    };
    for account in accounts() {
        let Claim::Held(blocks) = &account.claim else { continue };
        for &block in blocks {
            if let Some((range, source)) = find_overlap(&spared, block) {
                add(&account.name, format!("{block} overlaps {range}, {source}"));
            } else if let Some((address, host)) = find_overlap(&hosts, block) {
                add(
                    &account.name,
                    format!("{block} holds {}, the address of Node {host}", address.addr()),
                );
            }
        }
    }
    // Once for each Node, or one with a wide range would hear of every other.
    let mut told = BTreeSet::new();
    for (range, names) in &Conflicts::of(ledger).0 {
        for node in names.iter().filter(|node| told.insert(*node)) {
            let other = names.iter().find(|other| *other != node).unwrap_or(node);
            add(node, format!("{range} is also in the pod CIDRs of Node {other}"));
        }
    }
    found
}

impl Conflicts {
    fn of(ledger: &Ledger) -> Self {
        let mut holders: BTreeMap<IpNet, Vec<&str>> = BTreeMap::new();
        for account in ledger.accounts.values() {
            if let Claim::Held(ranges) = &account.claim {
                ranges
                    .iter()
                    .for_each(|range| holders.entry(*range).or_default().push(&account.name));
            }
        }
        // In this order a range comes just before those within it.
        let mut around: Vec<(IpNet, Vec<&str>)> = Vec::new();
        let mut conflicts = BTreeMap::new();
        for (range, names) in holders {
            around.retain(|(wider, _)| wider.contains(&range));
            around.push((range, names));
            let names: BTreeSet<&str> = around.iter().flat_map(|(_, names)| names).copied().collect();
            if names.len() > 1 {
                conflicts.insert(range, names.into_iter().map(str::to_owned).collect());
            }
        }
        Self(conflicts)
    }

    fn report(&self) -> Report {
        if self.0.is_empty() {
            return Report::Cleared;
        }
        let nodes: BTreeSet<&String> = self.0.values().flatten().collect();
        let totals = format!(
            "pod CIDRs overlap: {} contested, on {} Nodes",
            self.0.len(),
            nodes.len()
        );
        let lines = self.0.iter().take(MOST_CIDRS).map(|(range, names)| {
            let shown: Vec<&str> = names.iter().take(MOST_NAMES).map(String::as_str).collect();
            let more = if names.len() > MOST_NAMES { ", ..." } else { "" };
            format!("{range} is on {} Nodes: {}{more}", names.len(), shown.join(", "))
        });
        Report::Found([totals].into_iter().chain(lines).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fixtures::{ledger, net, node_at, node_holding},
        ledger::spared::Source,
    };

    fn lines(report: Option<Report>) -> Vec<String> {
        let Some(Report::Found(lines)) = report else {
            panic!("{report:?}")
        };
        lines
    }

    #[test]
    fn equal_and_nested_ranges_conflict_in_any_spelling() {
        let nodes = [
            node_holding("a", &["10.0.0.0/23", "fd00::/64"]),
            node_holding("b", &["10.0.0.0/24", "FD00:0::1/64"]),
            node_holding("c", &["10.0.1.0/25"]),
            node_holding("d", &["10.0.2.0/24"]),
        ];
        assert_eq!(
            lines(ConflictLog::default().check(&ledger(&nodes))),
            [
                "pod CIDRs overlap: 3 contested, on 3 Nodes",
                "10.0.0.0/24 is on 2 Nodes: a, b",
                "10.0.1.0/25 is on 2 Nodes: a, c",
                "fd00::/64 is on 2 Nodes: a, b",
            ]
        );
    }

    #[test]
    fn only_changes_are_reported() {
        let [a, b, c] = ["a", "b", "c"].map(|name| node_holding(name, &["10.0.0.0/24"]));
        let mut ledger = ledger([&a]);
        let mut log = ConflictLog::default();
        assert_eq!(log.check(&ledger), None);
        for newcomer in [&b, &c] {
            ledger.observe(newcomer);
            assert_eq!((lines(log.check(&ledger)).len(), log.check(&ledger)), (2, None));
        }
        ledger.forget(&a);
        ledger.forget(&b);
        assert_eq!((log.check(&ledger), log.check(&ledger)), (Some(Report::Cleared), None));
    }

    #[test]
    fn a_report_is_bounded() {
        let node = |n: u32| node_holding(&format!("n{n}"), &[&format!("10.0.{}.0/24", n % 101)]);
        let nodes: Vec<_> = (0..101 * 21).map(node).collect();
        let lines = lines(ConflictLog::default().check(&ledger(&nodes)));
        assert_eq!(
            (lines.len(), lines[0].as_str()),
            (101, "pod CIDRs overlap: 101 contested, on 2121 Nodes")
        );
        assert_eq!(
            (lines[1].matches(" n").count(), lines[1].ends_with(", ...")),
            (20, true)
        );
    }

    #[test]
    fn each_node_is_told_what_has_a_part_in_its_blocks() {
        let holders = ["a", "b", "c", "d", "e", "f"].into_iter().zip([1, 2, 3, 3, 4, 5]);
        let nodes: Vec<_> = holders
            .map(|(name, third)| node_holding(name, &[&format!("10.0.{third}.0/24")]))
            .collect();
        let mut ledger = ledger(
            nodes
                .iter()
                .chain(&[node_at("z", &["10.0.2.7"]), node_at("y", &["10.0.2.7"])]),
        );
        ledger.spare(Source::Site("east".into()), [net("10.0.0.0/23")]);
        ledger.spare(Source::Published, [net("10.0.4.128/25")]);
        ledger.spare(Source::Presumed, [net("10.0.0.0/12")]);
        let found = by_node(&ledger)
            .into_iter()
            .map(|(node, faults)| format!("{node}: {}", faults.concat()));
        assert_eq!(
            found
                .map(|line| line.split(';').next().unwrap().to_owned())
                .collect::<Vec<_>>(),
            [
                "a: 10.0.1.0/24 overlaps 10.0.0.0/23, in the nodeCidrs of Site east",
                "b: 10.0.2.0/24 holds 10.0.2.7, the address of Node y",
                "c: 10.0.3.0/24 is also in the pod CIDRs of Node d",
                "d: 10.0.3.0/24 is also in the pod CIDRs of Node c",
                "e: 10.0.4.0/24 overlaps 10.0.4.128/25, a Service range",
            ]
        );
    }
}
