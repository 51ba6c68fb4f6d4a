//! Which Node holds which block, and which it may yet come to hold.
//!
//! A pod CIDR cannot be changed once it is set, and a patch that timed out may still land. Three
//! rules keep two Nodes from ever getting the same addresses:
//!
//! 1. All pools draw on one [`Space`], which holds every Node's CIDRs, every reservation, and all
//!    that is [`spared`].
//! 2. Blocks are reserved before their patch is sent, and it applies to one version of the Node.
//! 3. A reservation ends only when its patch has landed, or can no longer land.
//!
//! Reservations die with the process. See [`void_patches`] for what the next leader does about that.

#[cfg(feature = "controller")]
pub(crate) mod assigner;
pub(crate) mod conflicts;
pub(crate) mod decision;
pub(crate) mod dry_run;
pub(crate) mod scope;
#[cfg(test)]
mod simulation;
pub(crate) mod spared;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::{name, uid};
use serde_json::{Value, json};

use self::spared::Source;
use crate::{
    allocator::{AllocateError, AllocatorSnapshot, Pools, Space},
    api::EPOCH_ANNOTATION,
    input::cidr::{self, Family},
    node::{EXTERNAL_IP, addresses, internal_ips, is_located, parse_address, pod_cidrs},
};

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    space: Space,
    /// No list is empty.
    spared: BTreeMap<Source, Vec<IpNet>>,
    /// By uid, so that a Node and its successor of the same name are never confused.
    accounts: HashMap<String, Account>,
    /// The uids of the Nodes that found a pool full, or the Service ranges unknown.
    waiting: BTreeSet<String>,
    /// The names of those among them for which there may now be room.
    woken: BTreeSet<String>,
}

#[derive(Debug)]
struct Account {
    name: String,
    /// The latest that was seen.
    version: u64,
    claim: Claim,
    /// The last that the Node reported, which are spared.
    addresses: Vec<IpNet>,
}

#[derive(Debug)]
enum Claim {
    Nothing,
    /// A patch with these blocks may land for as long as the Node is at version `attempted`.
    Reserved {
        blocks: Vec<IpNet>,
        attempted: u64,
    },
    /// In the Node's order.
    Held(Vec<IpNet>),
}

/// What to do for a Node that is to have blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Offer {
    /// Send [`assignment`] with these blocks, which were reserved just now.
    New(Vec<IpNet>),
    /// Send it again. The blocks were counted the first time.
    Again(Vec<IpNet>),
    /// The Node has its CIDRs.
    Served,
    /// The ledger has seen a later version of the Node, or its deletion, or has yet to hear of it.
    Stale,
    /// The reserved blocks will no longer do, but their patch may still land. Wait for the Node to change.
    Blocked,
    /// There is no room. [`Ledger::take_woken`] names the Node when there may be.
    Refused(NoRoom),
    /// Any block of this family might hold Services. The Node is woken in the same way.
    ServicesUnknown(Family),
}

/// Why a Node gets no blocks from its pools.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}{}", .spared.as_deref().unwrap_or_default())]
pub(crate) struct NoRoom {
    cause: AllocateError,
    spared: Option<String>,
}

#[cfg(test)]
impl NoRoom {
    pub(crate) fn full(family: Family) -> Self {
        Self {
            cause: AllocateError::Exhausted(family),
            spared: None,
        }
    }
}

impl Ledger {
    /// `nodes` must be all Nodes of the cluster, whether or not they are ours to serve. Nothing is
    /// offered until the Service ranges are known: from `service_ranges`, or by [`spare`](Self::spare).
    pub(crate) fn new<'a>(nodes: impl IntoIterator<Item = &'a Node>, service_ranges: &[IpNet]) -> Self {
        let mut ledger = Self::default();
        ledger.spare(Source::Stated, service_ranges.iter().copied());
        nodes.into_iter().for_each(|node| ledger.observe(node));
        ledger
    }

    /// Keeps `ranges` from being offered, in place of those that `source` named before.
    pub(crate) fn spare(&mut self, source: Source, ranges: impl IntoIterator<Item = IpNet>) {
        let ranges: Vec<IpNet> = ranges.into_iter().map(cidr::canonical).collect();
        let former = self.spared.remove(&source).unwrap_or_default();
        if former != ranges {
            exchange(&mut self.space, &former, &ranges);
            self.wake_waiting();
        }
        self.spared.extend((!ranges.is_empty()).then_some((source, ranges)));
    }

    /// Whether all Service ranges are known, and not merely presumed.
    pub(crate) fn knows_services(&self) -> bool {
        self.spared.contains_key(&Source::Stated) || self.spared.contains_key(&Source::Published)
    }

    /// A family of `pools` in which Services could be anywhere.
    fn unknown_services(&self, pools: &Pools) -> Option<Family> {
        let presumed = self.spared.get(&Source::Presumed).map_or(&[][..], Vec::as_slice);
        let is_bounded = |family| presumed.iter().any(|range| Family::of(*range) == family);
        pools
            .families()
            .find(|family| !self.knows_services() && !is_bounded(*family))
    }

    /// Takes in a change that the watch shows under one name. Returns how many blocks that freed.
    pub(crate) fn follow(&mut self, before: Option<&Node>, after: Option<&Node>) -> usize {
        let successor = before.zip(after).filter(|(old, new)| uid(*old) == uid(*new));
        if let Some((_, node)) = successor.filter(|(old, new)| has_gone_back(old, new)) {
            self.rewind(node);
        }
        // First, so that a namesake with the same blocks never leaves them free.
        after.into_iter().for_each(|node| self.observe(node));
        before
            .filter(|_| successor.is_none())
            .map_or(0, |node| self.forget(node))
    }

    /// The cluster was restored from a backup, in which the Node may have had no CIDRs yet. Its Pods
    /// still use those that it got later, so they are kept for it.
    fn rewind(&mut self, node: &Node) {
        let Some(account) = self.accounts.get_mut(uid(node)) else {
            return;
        };
        account.version = 0;
        account.claim = match std::mem::replace(&mut account.claim, Claim::Nothing) {
            Claim::Held(blocks) => Claim::Reserved { blocks, attempted: 0 },
            other => other,
        };
    }

    /// Takes note of a Node that the watch shows. Only the watch may call this, since only it
    /// never shows a Node after its deletion.
    pub(crate) fn observe(&mut self, node: &Node) {
        let open = || Account {
            name: name(node).to_owned(),
            version: 0,
            claim: Claim::Nothing,
            addresses: Vec::new(),
        };
        self.accounts.entry(uid(node).to_owned()).or_insert_with(open);
        self.confirm(node);
    }

    /// Takes note of a Node from a reply or a cache, which may be early or late.
    pub(crate) fn confirm(&mut self, node: &Node) {
        let Some(account) = self.accounts.get_mut(uid(node)) else {
            return;
        };
        let is_held = matches!(account.claim, Claim::Held(_));
        if version(node) >= account.version {
            account.version = version(node);
            self.locate(node);
        }
        let texts = if is_held { Vec::new() } else { pod_cidrs(node) };
        if !texts.is_empty() {
            let mut held: Vec<IpNet> = texts.iter().filter_map(|text| cidr::parse_stored(text)).collect();
            held.dedup();
            self.waiting.remove(uid(node));
            self.settle(uid(node), Claim::Held(held));
        }
    }

    /// Spares the Node's addresses. While it reports no internal one, it still has those from before.
    fn locate(&mut self, node: &Node) {
        let Some(account) = self.accounts.get_mut(uid(node)) else {
            return;
        };
        let texts = internal_ips(node).chain(addresses(node, EXTERNAL_IP));
        let mut current: BTreeSet<IpNet> = texts.filter_map(|text| parse_address(text)).map(IpNet::from).collect();
        if !is_located(node) {
            current.extend(&account.addresses);
        }
        if current.iter().eq(&account.addresses) {
            return;
        }
        let former = std::mem::replace(&mut account.addresses, current.into_iter().collect());
        exchange(&mut self.space, &former, &account.addresses);
        if !former.is_empty() {
            self.wake_waiting();
        }
    }

    /// Takes note that a Node is gone, not merely terminating. Returns how many blocks that freed.
    ///
    /// A relist may show only a namesake with another uid. The earlier Node is then gone too.
    pub(crate) fn forget(&mut self, node: &Node) -> usize {
        self.waiting.remove(uid(node));
        let addresses = self
            .accounts
            .get_mut(uid(node))
            .map(|account| std::mem::take(&mut account.addresses));
        if let Some(addresses) = addresses.filter(|addresses| !addresses.is_empty()) {
            exchange(&mut self.space, &addresses, &[]);
            self.wake_waiting();
        }
        let freed = self.settle(uid(node), Claim::Nothing);
        self.accounts.remove(uid(node));
        freed
    }

    /// Reserves blocks from `pools` for this version of the Node. Call it only while the Lease is trusted.
    pub(crate) fn offer(&mut self, node: &Node, pools: &Pools) -> Offer {
        self.confirm(node);
        let uid = uid(node);
        let now = version(node);
        let unknown = self.unknown_services(pools);
        let Some(account) = self.accounts.get_mut(uid) else {
            return Offer::Stale;
        };
        match &mut account.claim {
            Claim::Held(_) => return Offer::Served,
            _ if now < account.version => return Offer::Stale,
            _ if unknown.is_some() => {}
            Claim::Nothing => {}
            Claim::Reserved { blocks, attempted } => {
                if pools.could_give(blocks) && blocks.iter().all(|block| is_sole_claim(&mut self.space, *block)) {
                    *attempted = now;
                    return Offer::Again(blocks.clone());
                }
                if *attempted == now {
                    return Offer::Blocked;
                }
                self.settle(uid, Claim::Nothing);
            }
        }
        if let Some(family) = unknown {
            self.waiting.insert(uid.to_owned());
            return Offer::ServicesUnknown(family);
        }
        match pools.next_blocks(&self.space) {
            Ok(blocks) => {
                self.waiting.remove(uid);
                self.settle(
                    uid,
                    Claim::Reserved {
                        blocks: blocks.clone(),
                        attempted: now,
                    },
                );
                Offer::New(blocks)
            }
            Err(cause) => {
                self.waiting.insert(uid.to_owned());
                Offer::Refused(NoRoom {
                    cause,
                    spared: self.spared_in(pools, cause),
                })
            }
        }
    }

    /// The names of the refused Nodes that need another pass, because space was freed since.
    pub(crate) fn take_woken(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.woken)
    }

    /// Whether a patch that was sent may yet land.
    pub(crate) fn has_outstanding_patch(&self) -> bool {
        (self.accounts.values())
            .any(|account| matches!(account.claim, Claim::Reserved { attempted, .. } if attempted >= account.version))
    }

    pub(crate) fn free_blocks(&self, pools: &Pools, family: Family) -> u128 {
        pools.count_free(family, &self.space)
    }

    /// Names the widest spared range that takes room in the family that is full.
    fn spared_in(&self, pools: &Pools, cause: AllocateError) -> Option<String> {
        let AllocateError::Exhausted(family) = cause else {
            return None;
        };
        let all = self
            .spared
            .iter()
            .flat_map(|(source, ranges)| ranges.iter().map(move |range| (source, *range)));
        let inside = all.filter(|(_, range)| Family::of(*range) == family && pools.touch(*range));
        let (source, widest) = inside.min_by_key(|(_, range)| range.prefix_len())?;
        Some(format!(" outside {widest}, {source}"))
    }

    pub(crate) fn snapshot(&self, pools: &Pools) -> AllocatorSnapshot {
        AllocatorSnapshot::new(
            pools,
            self.accounts
                .values()
                .flat_map(|account| account.claim.ranges())
                .copied(),
        )
    }

    /// Replaces a Node's claim. Returns how many of its former ranges nobody else has a part in.
    fn settle(&mut self, uid: &str, claim: Claim) -> usize {
        let Some(account) = self.accounts.get_mut(uid) else {
            return 0;
        };
        let former = std::mem::replace(&mut account.claim, claim);
        exchange(&mut self.space, former.ranges(), account.claim.ranges());
        // Giving up a wide range can make room even if a narrow one inside it stays taken.
        if former
            .ranges()
            .iter()
            .any(|range| !account.claim.ranges().contains(range))
        {
            self.wake_waiting();
        }
        former
            .ranges()
            .iter()
            .filter(|range| !self.space.touches(**range))
            .count()
    }

    fn wake_waiting(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        self.woken.extend(
            waiting
                .iter()
                .filter_map(|uid| Some(self.accounts.get(uid)?.name.clone())),
        );
    }
}

impl Claim {
    fn ranges(&self) -> &[IpNet] {
        match self {
            Self::Nothing => &[],
            Self::Reserved { blocks, .. } | Self::Held(blocks) => blocks,
        }
    }
}

/// The merge patch that gives offered blocks to the very version of the Node that they were offered for.
pub(crate) fn assignment(node: &Node, blocks: &[IpNet]) -> Value {
    let cidrs = cidr::texts(blocks);
    json!({
        "metadata": {"resourceVersion": node.metadata.resource_version},
        "spec": {"podCIDR": cidrs.first(), "podCIDRs": cidrs},
    })
}

/// The merge patch after which no earlier [`assignment`] can land on this Node, if one could.
///
/// A leader that cannot rule out such patches sends this to every Node, and confirms each reply,
/// before its first offer. `epoch` must be new, or the patch would leave the version as it is.
pub(crate) fn void_patches(node: &Node, epoch: &str) -> Option<Value> {
    pod_cidrs(node)
        .is_empty()
        .then(|| json!({"metadata": {"annotations": {EPOCH_ANNOTATION: epoch}}}))
}

fn exchange(space: &mut Space, former: &[IpNet], current: &[IpNet]) {
    current.iter().for_each(|range| space.take(*range));
    former.iter().for_each(|range| space.free(*range));
}

/// Whether only a restore explains the change. Versions alone do not tell, since the restored
/// cluster's may have caught up, or have been raised on purpose.
fn has_gone_back(old: &Node, new: &Node) -> bool {
    let held = pod_cidrs(old);
    version(new) < version(old) || (!held.is_empty() && held != pod_cidrs(new))
}

/// Whether nothing but one reservation touches `block`. It may have been spared since, or set on a Node.
fn is_sole_claim(space: &mut Space, block: IpNet) -> bool {
    space.free(block);
    let is_sole = !space.touches(block);
    space.take(block);
    is_sole
}

/// Versions of one kind are compared as numbers, as the cache compares them.
fn version(node: &Node) -> u64 {
    node.metadata
        .resource_version
        .as_deref()
        .and_then(|version| version.parse().ok())
        .unwrap_or_default()
}
