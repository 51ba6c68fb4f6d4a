use super::{Offer::*, *};
use crate::fixtures::{NOON, ledger, net, node_at, node_holding, patched, pools};

fn bare(name: &str) -> Node {
    node_holding(name, &[])
}

fn at_version(node: &Node, version: u64) -> Node {
    patched(node, &json!({"metadata": {"resourceVersion": version.to_string()}}))
}

fn block(text: &str) -> Vec<IpNet> {
    vec![net(text)]
}

/// Two blocks: 10.0.0.0/24 and 10.0.1.0/24.
fn small() -> Pools {
    pools(&["10.0.0.0/23"])
}

/// A ledger of the Nodes `a` and `b`, in which 10.0.0.0/24 is reserved for `a`.
fn reserved() -> Ledger {
    let mut ledger = ledger(&[bare("a"), bare("b")]);
    assert_eq!(ledger.offer(&bare("a"), &small()), New(block("10.0.0.0/24")));
    ledger
}

fn taken(ledger: &Ledger) -> Vec<String> {
    ledger.snapshot(&pools(&["0.0.0.0/0"])).allocated_cidrs
}

#[test]
fn what_any_node_holds_and_what_is_excluded_is_never_offered() {
    let nodes = [
        bare("a"),
        node_holding("wide", &["10.0.0.0/23"]),
        node_holding("narrow", &["10.0.2.128/25"]),
    ];
    let mut ledger = Ledger::new(&nodes, &block("10.0.3.0/28"));
    let pools = pools(&["10.0.0.0/16"]);
    ledger.observe(&node_holding("later", &["010.0.4.0/24"]));
    assert_eq!(ledger.offer(&nodes[0], &pools), New(block("10.0.5.0/24")));
    assert_eq!(ledger.free_blocks(&pools, Family::Ipv4), 250);
}

#[test]
fn a_retry_gets_the_same_block_and_other_pools_respect_it() {
    let mut ledger = reserved();
    assert_eq!(
        ledger.offer(&bare("b"), &pools(&["10.0.0.0/8"])),
        New(block("10.0.1.0/24"))
    );
    assert_eq!(ledger.offer(&bare("a"), &small()), Again(block("10.0.0.0/24")));
    assert_eq!(
        ledger.offer(&at_version(&bare("a"), 2), &pools(&["10.0.0.0/8"])),
        Again(block("10.0.0.0/24"))
    );
}

#[test]
fn a_stale_view_gets_no_second_block() {
    let mut ledger = reserved();
    ledger.confirm(&at_version(&node_holding("a", &["10.0.0.0/24"]), 2));
    ledger.observe(&bare("a"));
    assert_eq!(ledger.offer(&bare("a"), &small()), Served);
    assert_eq!(taken(&ledger), ["10.0.0.0/24"]);
}

#[test]
fn a_reservation_that_no_longer_fits_lasts_until_the_node_moves_past_the_last_attempt() {
    let mut ledger = reserved();
    let other = pools(&["10.9.0.0/16"]);
    assert_eq!(
        ledger.offer(&at_version(&bare("a"), 9), &small()),
        Again(block("10.0.0.0/24"))
    );
    assert_eq!(ledger.offer(&at_version(&bare("a"), 9), &other), Blocked);
    assert_eq!(ledger.offer(&at_version(&bare("a"), 8), &other), Stale);
    assert_eq!(taken(&ledger), ["10.0.0.0/24"]);
    assert_eq!(
        ledger.offer(&at_version(&bare("a"), 10), &other),
        New(block("10.9.0.0/24"))
    );
    assert_eq!(taken(&ledger), ["10.9.0.0/24"]);
}

#[test]
fn a_reserved_block_that_someone_else_gave_away_is_not_offered_again() {
    let mut ledger = reserved();
    ledger.observe(&node_holding("b", &["10.0.0.0/25"]));
    assert_eq!(ledger.offer(&bare("a"), &small()), Blocked);
    assert_eq!(
        ledger.offer(&at_version(&bare("a"), 2), &small()),
        New(block("10.0.1.0/24"))
    );
}

#[test]
fn a_reservation_ends_when_the_node_holds_something_else_or_is_gone() {
    let mut ledger = reserved();
    ledger.observe(&node_holding("a", &["10.5.0.0/24"]));
    assert_eq!(taken(&ledger), ["10.5.0.0/24"]);

    let mut ledger = reserved();
    assert_eq!(ledger.forget(&bare("a")), 1);
    ledger.confirm(&node_holding("a", &["10.0.0.0/24"]));
    assert_eq!(ledger.offer(&bare("a"), &small()), Stale);
    assert!(taken(&ledger).is_empty());
}

#[test]
fn a_block_is_freed_when_its_last_holder_is_gone() {
    let a = node_holding("a", &["10.0.0.0/24", "fd00::/64"]);
    let b = node_holding("b", &["10.0.0.0/24"]);
    let mut ledger = ledger([&a, &b]);
    ledger.observe(&patched(&b, &json!({"metadata": {"deletionTimestamp": NOON}})));
    assert_eq!((ledger.forget(&a), ledger.free_blocks(&small(), Family::Ipv4)), (1, 1));
    assert_eq!((ledger.forget(&b), ledger.free_blocks(&small(), Family::Ipv4)), (1, 2));
}

#[test]
fn the_deletion_of_a_namesake_frees_nothing() {
    let node = node_holding("a", &["10.0.0.0/24"]);
    let mut ledger = ledger([&node]);
    assert_eq!(
        ledger.forget(&patched(&node, &json!({"metadata": {"uid": "earlier"}}))),
        0
    );
    assert_eq!(taken(&ledger), ["10.0.0.0/24"]);
}

#[test]
fn a_node_that_a_restore_left_without_its_block_gets_it_again() {
    let served = at_version(&node_holding("a", &["10.0.1.0/24"]), 9);
    let restored = at_version(&bare("a"), 4);
    let mut ledger = ledger([&served]);
    assert_eq!(ledger.follow(Some(&served), Some(&restored)), 0);
    assert_eq!(ledger.offer(&restored, &small()), Again(block("10.0.1.0/24")));

    let namesake = patched(&restored, &json!({"metadata": {"uid": "next"}}));
    assert_eq!(ledger.follow(Some(&restored), Some(&namesake)), 1);
    assert_eq!(ledger.offer(&namesake, &small()), New(block("10.0.0.0/24")));
}

#[test]
fn a_refused_node_takes_nothing_and_is_woken_when_space_appears() {
    let wide = node_holding("wide", &["fd00::/48"]);
    let narrow = node_holding("narrow", &["fd00::/64"]);
    let mut ledger = ledger([&bare("a"), &bare("b"), &wide, &narrow]);
    let dual = pools(&["10.0.0.0/23", "fd00::/48"]);
    assert_eq!(ledger.offer(&bare("a"), &dual), Refused(NoRoom::full(Family::Ipv6)));
    assert_eq!(ledger.offer(&bare("b"), &small()), New(block("10.0.0.0/24")));
    ledger.observe(&node_holding("b", &["10.0.0.0/24"]));
    assert!(ledger.take_woken().is_empty());

    ledger.forget(&wide);
    assert_eq!(Vec::from_iter(ledger.take_woken()), ["a"]);
    assert_eq!(
        ledger.offer(&bare("a"), &dual),
        New(vec![net("10.0.1.0/24"), net("fd00:0:0:1::/64")])
    );
}

#[test]
fn only_nodes_without_cidrs_are_voided() {
    assert_eq!(
        void_patches(&bare("a"), "7"),
        Some(json!({"metadata": {"annotations": {EPOCH_ANNOTATION: "7"}}}))
    );
    assert_eq!(void_patches(&node_holding("a", &["10.0.0.0/24"]), "7"), None);
}

#[test]
fn a_restore_shows_in_the_cidrs_even_if_the_version_has_risen() {
    let dual = Pools::plain(&["fd00::/56", "10.0.0.0/16"], crate::api::BlockSizes::default()).unwrap();
    let served = node_holding("a", &["fd00:0:0:7::/64", "10.0.7.0/24"]);
    let unset = at_version(&bare("a"), 1000);
    let mut ledger = ledger([&served]);
    ledger.follow(Some(&served), Some(&unset));
    assert_eq!(
        ledger.offer(&unset, &dual),
        Again(vec![net("fd00:0:0:7::/64"), net("10.0.7.0/24")])
    );

    ledger.follow(Some(&unset), Some(&at_version(&served, 1001)));
    ledger.follow(
        Some(&at_version(&served, 1001)),
        Some(&at_version(&node_holding("a", &["10.0.9.0/24"]), 2000)),
    );
    assert_eq!(taken(&ledger), ["10.0.9.0/24"]);
}

#[test]
fn a_block_goes_back_to_the_node_that_a_restore_brings_back() {
    let heir = at_version(&node_holding("heir", &["10.0.0.0/24"]), 9);
    let mut ledger = ledger([&heir]);
    ledger.follow(Some(&heir), Some(&bare("heir")));
    ledger.follow(None, Some(&node_holding("deleted", &["10.0.0.0/24"])));
    assert_eq!(ledger.offer(&bare("heir"), &small()), New(block("10.0.1.0/24")));
}

#[test]
fn an_address_is_spared_until_its_node_reports_another_or_goes() {
    let at = |addresses: &[&str], version| at_version(&node_at("host", addresses), version);
    let mut ledger = ledger([&bare("a"), &at(&["junk", "::ffff:10.0.0.9", "10.0.1.9"], 1)]);
    ledger.observe(&at(&[], 2));
    ledger.confirm(&at(&["10.5.0.1"], 1));
    assert_eq!(ledger.offer(&bare("a"), &small()), Refused(NoRoom::full(Family::Ipv4)));

    ledger.observe(&at(&["10.0.0.9"], 3));
    assert_eq!(Vec::from_iter(ledger.take_woken()), ["a"]);
    assert_eq!(ledger.offer(&bare("a"), &small()), New(block("10.0.1.0/24")));
    ledger.forget(&at(&[], 4));
    assert_eq!(ledger.free_blocks(&small(), Family::Ipv4), 1);
}

#[test]
fn nothing_is_offered_in_a_family_whose_services_could_be_anywhere() {
    let dual = pools(&["10.0.0.0/8", "fd00::/48"]);
    let mut ledger = Ledger::new(&[bare("a"), bare("b")], &[]);
    assert_eq!(ledger.offer(&bare("a"), &dual), ServicesUnknown(Family::Ipv4));

    ledger.spare(Source::Presumed, block("10.0.0.0/12"));
    assert_eq!(Vec::from_iter(ledger.take_woken()), ["a"]);
    assert_eq!(ledger.offer(&bare("a"), &dual), ServicesUnknown(Family::Ipv6));
    assert_eq!(
        ledger.offer(&bare("b"), &pools(&["10.0.0.0/8"])),
        New(block("10.16.0.0/24"))
    );

    ledger.spare(Source::Published, block("10.0.0.0/16"));
    ledger.spare(Source::Presumed, []);
    assert_eq!(
        ledger.offer(&bare("a"), &dual),
        New(vec![net("10.1.0.0/24"), net("fd00::/64")])
    );
}

#[test]
fn a_refusal_names_what_is_spared_in_the_pools() {
    let mut ledger = ledger([&bare("a")]);
    ledger.spare(Source::Site("east".into()), block("10.0.0.0/8"));
    let Refused(refusal) = ledger.offer(&bare("a"), &small()) else {
        panic!()
    };
    assert_eq!(
        refusal.to_string(),
        "no IPv4 block is free outside 10.0.0.0/8, in the nodeCidrs of Site east"
    );
}

#[test]
fn a_reserved_block_that_has_been_spared_since_is_not_sent_again() {
    let mut ledger = reserved();
    ledger.spare(Source::Site("east".into()), block("10.0.0.64/26"));
    assert_eq!(ledger.offer(&bare("a"), &small()), Blocked);
    assert_eq!(
        ledger.offer(&at_version(&bare("a"), 2), &small()),
        New(block("10.0.1.0/24"))
    );
}
