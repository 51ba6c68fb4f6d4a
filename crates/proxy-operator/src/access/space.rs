//! Shares out the room in the ConfigMap, and in the memory of the data plane.
//!
//! What is there comes first, then what has shrunk, what has grown, and what is new. So the files can
//! always be written, and only a newcomer goes without. What is suspended keeps the bytes that it had.

use std::{cmp::Reverse, collections::HashMap};

use kube_utils::Quantity;

use super::{
    Reason,
    entry::{Entry, Place, Standing},
    files::SIZE_LIMIT,
    roles::Grant,
    stored,
};
use crate::api::Proxy;

/// The memory limit of the proxy and of the rpcserver, unless the Proxy has its own resources.
const DEFAULT_MEMORY: usize = 256 << 20;
/// What Pods without a limit are taken to have.
const UNLIMITED_MEMORY: usize = 1 << 30;
/// A reload holds the rules twice, and Go's collector lets the heap double.
const MEMORY_PARTS: usize = 8;
/// Tenants cannot grow into the last of so many parts of the files, which is left to the Proxy's owners.
const SIZE_PARTS: usize = 8;
/// How many namespaces a refusal names.
const NAMED_HOLDERS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    bytes: usize,
    memory: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Space {
    limit: Cost,
    used: Cost,
    by_namespace: HashMap<String, Cost>,
    /// Whether anything has been denied room.
    pub(super) has_refused: bool,
}

/// How something compares with what is being served, in the order in which room is given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tenure {
    Unchanged,
    NoLarger,
    Grown,
    New,
}

impl Space {
    /// `occupied` is what others have put in the ConfigMap.
    pub(super) fn new(proxy: &Proxy, occupied: usize) -> Self {
        let limits = [&proxy.spec.proxy_resources, &proxy.spec.rpc_server_resources].map(|given| {
            let Some(given) = given else { return DEFAULT_MEMORY };
            let limit = given
                .limits
                .as_ref()
                .and_then(|limits| Quantity::parse(&limits.get("memory")?.0));
            limit
                .and_then(|limit| usize::try_from(limit.nanos() / 1_000_000_000).ok())
                .unwrap_or(UNLIMITED_MEMORY)
        });
        let limit = Cost {
            bytes: SIZE_LIMIT.saturating_sub(occupied),
            memory: limits[0].min(limits[1]) / MEMORY_PARTS,
        };
        Self {
            limit,
            used: Cost::default(),
            by_namespace: HashMap::new(),
            has_refused: false,
        }
    }

    /// Puts `new` in the place of `old`. Returns whether there is so much room that the order of asking cannot matter.
    pub(super) fn exchange(&mut self, old: &Entry, new: &Entry) -> bool {
        let freed = old.cost();
        let share = self.by_namespace.entry(old.namespace().to_owned()).or_default();
        share.bytes = share.bytes.saturating_sub(freed.bytes);
        share.memory = share.memory.saturating_sub(freed.memory);
        self.used.bytes = self.used.bytes.saturating_sub(freed.bytes);
        if old.standing == Standing::Tenant {
            self.used.memory = self.used.memory.saturating_sub(freed.memory);
        }
        self.take(new.namespace(), new.standing, new.cost(), Tenure::New)
            .is_ok()
            && self.used.bytes <= self.tenants_limit()
    }

    fn tenants_limit(&self) -> usize {
        self.limit.bytes - self.limit.bytes / SIZE_PARTS
    }

    /// Takes `cost`, or says why it does not fit.
    fn take(&mut self, namespace: &str, standing: Standing, cost: Cost, tenure: Tenure) -> Result<(), String> {
        let taken = self.try_take(namespace, standing, cost, tenure);
        self.has_refused |= taken.is_err();
        taken
    }

    /// The memory is limited only for tenants, and one tenant cannot grow past half of either.
    fn try_take(&mut self, namespace: &str, standing: Standing, cost: Cost, tenure: Tenure) -> Result<(), String> {
        let bytes = self.used.bytes + cost.bytes;
        if bytes > self.limit.bytes {
            return Err(format!("the access files would pass 1 MiB{}", self.holders()));
        }
        if standing == Standing::Tenant {
            let share = self.by_namespace.get(namespace).copied().unwrap_or_default();
            let memory = self.limit.memory >> 20;
            if tenure >= Tenure::Grown && share.bytes + cost.bytes > self.limit.bytes / 2 {
                return Err(format!(
                    "namespace {namespace} would have over half of the access files' 1 MiB"
                ));
            }
            if tenure >= Tenure::Grown && bytes > self.tenants_limit() {
                return Err(format!(
                    "tenants must leave free an eighth of the access files' 1 MiB{}",
                    self.holders()
                ));
            }
            if self.used.memory.saturating_add(cost.memory) > self.limit.memory {
                return Err(format!(
                    "the tenants' rules would need over {memory} MiB of Heimdallr's memory"
                ));
            }
            if tenure >= Tenure::NoLarger && share.memory + cost.memory > self.limit.memory / 2 {
                return Err(format!(
                    "namespace {namespace} would have over half of the tenants' {memory} MiB of Heimdallr's memory"
                ));
            }
            self.used.memory += cost.memory;
        }
        let share = self.by_namespace.entry(namespace.to_owned()).or_default();
        share.bytes += cost.bytes;
        share.memory = share.memory.saturating_add(cost.memory);
        self.used.bytes = bytes;
        Ok(())
    }

    /// Who has the most of the files, as the end of a sentence. It is coarse, since a change rewrites statuses.
    fn holders(&self) -> String {
        let shares = self
            .by_namespace
            .iter()
            .map(|(namespace, share)| (Reverse(share.bytes * 100 / SIZE_LIMIT), namespace));
        let mut shares: Vec<_> = shares.filter(|(percent, _)| percent.0 > 0).collect();
        shares.sort_unstable();
        let largest = shares
            .iter()
            .take(NAMED_HOLDERS)
            .map(|(percent, namespace)| format!("{namespace} has {}%", percent.0));
        let largest: Vec<String> = largest.collect();
        if largest.is_empty() {
            String::new()
        } else {
            format!(", of which namespace {}", largest.join(", "))
        }
    }

    /// Gives room to what is being served, as far as it is still wanted. Returns the newcomers.
    pub(super) fn keep<'a>(&mut self, mut entries: Vec<&'a mut Entry>, grants: &mut [Grant]) -> Vec<&'a mut Entry> {
        entries.retain(|entry| entry.is_in());
        let is_new = |entry: &&mut Entry| entry.held.is_none() && entry.standing != Standing::Default;
        let (new, mut held): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_new);
        // Should even these not fit, as when the limits have been lowered, the largest go.
        held.sort_by_cached_key(|entry| (entry.tenure(), entry.standing, entry.cost()));
        let (defaults, held): (Vec<_>, Vec<_>) =
            held.into_iter().partition(|entry| entry.standing == Standing::Default);
        self.admit(defaults);
        for grant in grants.iter_mut().filter(|grant| grant.standing == Standing::Default) {
            self.grant(grant);
        }
        let mut changed = Vec::new();
        for entry in held {
            let is_unchanged = entry.tenure() == Tenure::Unchanged && entry.place == Place::Whole;
            if !is_unchanged
                || self
                    .take(entry.namespace(), entry.standing, entry.cost(), Tenure::Unchanged)
                    .is_err()
            {
                changed.push(entry);
            }
        }
        for grant in grants.iter_mut().filter(|grant| grant.is_held && grant.room.is_none()) {
            self.grant(grant);
        }
        // One that keeps its host gets the room that it had before any other may grow.
        let (kept, moved): (Vec<_>, Vec<_>) = changed.into_iter().partition(|entry| entry.holds_host());
        let (shrunk, grown): (Vec<_>, Vec<_>) = moved.into_iter().partition(|entry| entry.tenure() < Tenure::Grown);
        let kept: Vec<_> = kept
            .into_iter()
            .filter_map(|entry| self.reserve(entry).then_some(entry))
            .collect();
        self.admit(shrunk);
        for entry in kept.into_iter().filter(|entry| entry.place == Place::Whole) {
            let rest = Cost {
                bytes: entry.text.len().saturating_sub(entry.room),
                memory: entry.memory,
            };
            if let Err(why) = self.take(entry.namespace(), entry.standing, rest, entry.tenure()) {
                entry.suspend(Reason::ConfigTooLarge, &why);
            }
        }
        grown.into_iter().chain(new).collect()
    }

    /// Gives each of `entries` all that it needs, or leaves it out.
    pub(super) fn admit(&mut self, entries: Vec<&mut Entry>) {
        for entry in entries {
            if let Err(why) = self.take(entry.namespace(), entry.standing, entry.cost(), entry.tenure()) {
                entry.leave_out(Reason::ConfigTooLarge, &why);
            }
        }
    }

    pub(super) fn grant(&mut self, grant: &mut Grant) {
        let namespace = grant.author.namespace().unwrap_or_default();
        let tenure = if grant.is_held { Tenure::Unchanged } else { Tenure::New };
        grant.room = Some(self.take(
            namespace,
            grant.standing,
            Cost {
                bytes: grant.text.len(),
                memory: grant.memory,
            },
            tenure,
        ));
    }

    /// Gives `entry` as much of what it had as it may need, or failing that the room for its stub.
    fn reserve(&mut self, entry: &mut Entry) -> bool {
        let had = entry.held.as_ref().map_or(0, |held| held.bytes);
        let needed = if entry.place == Place::Whole {
            had.min(entry.text.len())
        } else {
            had
        };
        let least = entry.stub.len();
        let mut take = |room: usize| {
            let cost = Cost {
                bytes: stored::comment(&entry.key).len() + room,
                memory: 0,
            };
            self.take(entry.namespace(), entry.standing, cost, Tenure::Unchanged)
                .map(|()| room)
        };
        match take(needed.max(least)).or_else(|_| take(least)) {
            Ok(room) => entry.room = room,
            Err(why) => entry.leave_out(Reason::ConfigTooLarge, &why),
        }
        entry.is_in()
    }
}

impl Entry {
    fn cost(&self) -> Cost {
        Cost {
            bytes: stored::comment(&self.key).len() + self.text.len(),
            memory: self.memory,
        }
    }

    fn tenure(&self) -> Tenure {
        match &self.held {
            Some(held) if held.is_unchanged => Tenure::Unchanged,
            Some(held) if self.text.len() <= held.bytes => Tenure::NoLarger,
            Some(_) => Tenure::Grown,
            None => Tenure::New,
        }
    }
}
