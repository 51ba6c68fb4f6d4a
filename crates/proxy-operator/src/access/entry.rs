//! One object's entry in a file, from its draft to its place.

use std::collections::{HashMap, HashSet};

use kube::Resource;
use kube_utils::{Key, status::is_paused};
use serde::Serialize;

use super::{
    files::{EMPTY, File},
    format,
    holders::{Origin, Winners},
    problem::{Problem, Reason},
    stored::{self, GRANTS, NO_GRANTS, Stored},
};
use crate::{
    api::Proxy,
    formats::{syntax::host_name, yaml},
};

/// About how many bytes the data plane needs for a route, a segment of its path, or a permission.
pub(super) const NODE_MEMORY: usize = 500;
const SUSPENDED: &str = "left out but for its name, because ";

#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(super) struct Entry {
    pub(super) kind: String,
    pub(super) key: Key,
    /// What the data plane calls it.
    pub(super) name: String,
    /// In lower case. Only a Backend has one.
    pub(super) host: Option<String>,
    pub(super) standing: Standing,
    /// A Role's is without its grants.
    pub(super) text: String,
    /// An entry that keeps the name and the host, and opens nothing.
    pub(super) stub: String,
    /// About how many bytes the data plane needs for it, once loaded.
    pub(super) memory: usize,
    /// About how many it needs for each grant of it.
    pub(super) grant_memory: usize,
    /// Why its object is too large to compile, if it is. It then has only its stub.
    pub(super) excess: Option<String>,
    /// What it has in the files that are being served.
    pub(super) held: Option<Held>,
    pub(super) place: Place,
    /// What the certificate needs for it, besides the domain's wildcard.
    pub(super) dns_names: Vec<String>,
    /// Whether its namespace may not have its host. It keeps that only from others who may not either.
    pub(super) is_barred: bool,
    /// Whether the Proxy may not have its object. It keeps what it holds, and takes no part in anything.
    pub(super) is_withheld: bool,
    /// Whether its object or the Proxy is paused. It then gets no place, and no grant, that it lacks.
    pub(super) is_paused: bool,
    pub(super) origin: Option<Origin>,
    /// Whether each HTTP route that selects a Service has found it.
    pub(super) is_resolved: bool,
    /// The bytes that are kept for it, if it ends up as a stub.
    pub(super) room: usize,
    pub(super) problems: Vec<Problem>,
}

/// Whose an object is, in the order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// One of the Proxy's defaults, by which its root users get in.
    Default,
    Owner,
    Tenant,
}

pub(super) struct Held {
    /// The name that it is served under, which an edit of its layer changes.
    pub(super) name: String,
    pub(super) host: bool,
    pub(super) is_unchanged: bool,
    pub(super) bytes: usize,
    /// Whether another operator or an earlier release wrote it.
    pub(super) is_inherited: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Whole,
    Stub,
    Out(Reason),
}

impl Entry {
    pub(super) fn new<K: Resource<DynamicType = ()>>(
        proxy: &Proxy,
        object: &K,
        name: String,
        standing: Standing,
    ) -> Self {
        Self {
            kind: K::kind(&()).into_owned(),
            key: Key::of(object),
            name,
            host: None,
            standing,
            text: String::new(),
            stub: String::new(),
            memory: 0,
            grant_memory: 0,
            excess: None,
            held: None,
            place: Place::Whole,
            dns_names: Vec::new(),
            is_barred: false,
            is_withheld: false,
            is_paused: is_paused(proxy) || is_paused(object),
            origin: Origin::of(object),
            is_resolved: true,
            room: 0,
            problems: Vec::new(),
        }
    }

    pub(super) fn write(&mut self, whole: &impl Serialize, stub: &impl Serialize) {
        self.text = yaml::item(whole);
        self.stub = yaml::item(stub);
    }

    pub(super) fn namespace(&self) -> &str {
        self.key.namespace().unwrap_or_default()
    }

    pub(super) fn is_in(&self) -> bool {
        !matches!(self.place, Place::Out(_))
    }

    pub(super) fn can_be_granted(&self) -> bool {
        self.is_in() && !self.is_withheld
    }

    /// Whether it is served under this very name and host.
    pub(super) fn holds_all(&self) -> bool {
        self.holds_host() && self.held.as_ref().is_some_and(|held| held.name == self.name)
    }

    /// Whether it still asks for the host that it holds. For a kind without hosts, whether it holds its name.
    pub(super) fn holds_host(&self) -> bool {
        self.held.as_ref().is_some_and(|held| held.host)
    }

    pub(super) fn report(&mut self, reason: Reason, message: String) {
        self.problems.push(Problem {
            kind: self.kind.clone(),
            object: self.key.clone(),
            reason,
            message,
            needs_edit: reason.needs_edit(),
        });
    }

    /// Says that no other object is the cause of the last problem, whatever its reason.
    pub(super) fn needs_edit(&mut self) {
        if let Some(problem) = self.problems.last_mut() {
            problem.needs_edit = true;
        }
    }

    /// The faults of its parts no longer matter.
    pub(super) fn leave_out(&mut self, reason: Reason, why: &str) {
        self.place = Place::Out(reason);
        self.problems.clear();
        self.report(reason, format!("left out, because {why}"));
    }

    /// Like [`leave_out`](Self::leave_out), but a slip does not cost it the name and host that it holds.
    pub(super) fn suspend(&mut self, reason: Reason, why: &str) {
        let Some(held) = self.held.as_ref().filter(|held| held.host) else {
            return self.leave_out(reason, why);
        };
        if held.name != self.name {
            self.name.clone_from(&held.name);
            // The new layer goes with the new name.
            self.dns_names.retain(|name| !name.starts_with('*'));
        }
        self.place = Place::Stub;
        self.problems.clear();
        self.report(reason, format!("{SUSPENDED}{why}"));
    }

    /// Leaves it out, for the reason that it is suspended for.
    pub(super) fn give_up(&mut self) {
        if let (Place::Stub, Some(problem)) = (self.place, self.problems.first().cloned()) {
            self.leave_out(problem.reason, problem.message.trim_start_matches(SUSPENDED));
        }
    }

    fn hold(&mut self, stored: &Stored<'_>, domain: &str) {
        let host = self.host.as_ref().is_none_or(|host| *host == stored.host(domain));
        if let Some(fqdn) = self.host.as_ref().filter(|_| host && stored.name != self.name) {
            self.stub = yaml::item(&format::Backend::closed(stored.name, fqdn));
        }
        self.held = Some(Held {
            name: stored.name.to_owned(),
            host,
            is_unchanged: stored.text == self.text,
            bytes: stored.text.len().max(stored.room),
            is_inherited: stored.holder.is_none(),
        });
    }
}

impl Stored<'_> {
    pub(super) fn host(&self, domain: &str) -> String {
        if self.fqdn.is_empty() {
            format!("{}.{domain}", host_name(self.name))
        } else {
            host_name(self.fqdn)
        }
    }
}

/// Finds what each of `entries`, which are in their rank, holds in the file that is being served.
pub(super) fn recognize(entries: &mut [Entry], file: &[Stored<'_>], domain: &str) {
    let recorded = file.iter().filter_map(|it| Some((it.holder.as_ref()?, it)));
    let recorded: HashMap<&Key, &Stored<'_>> = recorded.collect();
    for entry in entries.iter_mut() {
        if let Some(stored) = recorded.get(&entry.key) {
            entry.hold(stored, domain);
        }
    }
    if file.iter().all(|stored| stored.holder.is_some()) {
        return;
    }
    let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.held.is_none()) {
        namesakes.entry(entry.name.clone()).or_default().push(index);
    }
    // Of two entries for one host or name, the data plane serves the later.
    let mut hosts = HashSet::new();
    for stored in file
        .iter()
        .rev()
        .filter(|stored| stored.holder.is_none() && hosts.insert(stored.host(domain)))
    {
        let host = stored.host(domain);
        let lines: HashSet<&str> = stored.text.lines().collect();
        let candidates = namesakes.remove(stored.name).into_iter().flatten();
        let likeliest = candidates
            .filter(|index| entries[*index].host.as_ref().is_none_or(|ours| *ours == host))
            .min_by_key(|index| {
                let entry = &entries[*index];
                let ours: HashSet<&str> = entry.text.lines().collect();
                let leads_home = stored.text.contains(&format!(".{}.svc", entry.namespace()));
                let distance = ours.symmetric_difference(&lines).count();
                (distance > 0 && !leads_home, distance, entry.standing)
            });
        if let Some(index) = likeliest {
            entries[index].hold(stored, domain);
        }
    }
}

/// Leaves out each of `entries` whose name or host is another's. The Proxy's default has its own, then
/// whoever holds one keeps it, and the rest go by rank.
pub(super) fn settle_conflicts(entries: &mut [Entry]) -> Winners {
    let mut winners = Winners::new();
    let mut wins = |holder: &Key, loser: &Entry| {
        *winners.entry(holder.clone()).or_default() |= holder.namespace() != loser.key.namespace();
    };
    let claims = |entry: &Entry| {
        let held = entry.held.as_ref();
        let name = (
            ("name", entry.name.to_lowercase()),
            held.is_some_and(|held| held.name == entry.name),
        );
        let host = entry
            .host
            .clone()
            .map(|host| (("host", host), held.is_some_and(|held| held.host)));
        [name].into_iter().chain(host).collect::<Vec<_>>()
    };
    let mut holders: HashMap<(&str, String), Key> = HashMap::new();
    for entry in entries.iter().filter(|entry| entry.is_in()) {
        for (claim, _) in claims(entry)
            .into_iter()
            .filter(|(_, is_held)| *is_held || entry.standing == Standing::Default)
        {
            holders.entry(claim).or_insert_with(|| entry.key.clone());
        }
    }
    // One that keeps its host under a new name has both names for now, since it may yet fall back to the old.
    for entry in entries
        .iter_mut()
        .filter(|entry| entry.is_in() && entry.holds_host() && !entry.holds_all())
    {
        let old = entry
            .held
            .as_ref()
            .map(|held| held.name.to_lowercase())
            .unwrap_or_default();
        let new = entry.name.to_lowercase();
        let is_free = *holders.entry(("name", old)).or_insert_with(|| entry.key.clone()) == entry.key;
        let holder = holders
            .entry(("name", new.clone()))
            .or_insert_with(|| entry.key.clone());
        if !is_free {
            entry.held = None;
        } else if *holder != entry.key {
            wins(holder, entry);
            entry.suspend(Reason::Conflict, &format!("{holder} has the name {new}"));
        }
    }
    for entry in entries.iter_mut().filter(|entry| entry.is_in()) {
        let wanted = claims(entry);
        let taken = wanted
            .iter()
            .find_map(|(claim, _)| Some((claim, holders.get(claim).filter(|key| **key != entry.key)?)));
        match taken {
            Some(((what, text), holder)) => {
                wins(holder, entry);
                entry.leave_out(Reason::Conflict, &format!("{holder} has the {what} {text}"));
            }
            None => holders.extend(wanted.into_iter().map(|(claim, _)| (claim, entry.key.clone()))),
        }
    }
    winners
}

/// The file of `entries`. `grants` has those of each Role, by its name.
pub(super) fn file(mut entries: Vec<Entry>, grants: &HashMap<String, String>) -> File {
    entries.sort_by(|one, other| (&one.name, &one.key).cmp(&(&other.name, &other.key)));
    let mut file = File {
        text: String::new(),
        problems: Vec::new(),
    };
    for entry in entries {
        file.problems
            .extend(entry.problems.into_iter().filter(|_| !entry.is_withheld));
        let room = stored::room_comment(entry.room);
        let has_spare_room = entry.place == Place::Stub && entry.stub.len() + room.len() <= entry.room;
        let text = match entry.place {
            Place::Whole => entry.text,
            Place::Stub => entry.stub,
            Place::Out(_) => continue,
        };
        file.text.push_str(&stored::comment(&entry.key));
        file.text.extend(has_spare_room.then_some(room));
        match grants.get(&entry.name).zip(text.strip_prefix(NO_GRANTS)) {
            Some((grants, rest)) => file.text.extend([GRANTS, grants, rest]),
            None => file.text.push_str(&text),
        }
    }
    if file.text.is_empty() {
        file.text.push_str(EMPTY);
    }
    file
}
