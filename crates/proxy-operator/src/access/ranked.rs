use std::collections::{HashMap, HashSet};

use kube::Resource;
use kube_utils::{
    Key,
    meta::{name, namespace},
};

use super::{
    compiler::Compiler,
    entry::{self, Entry},
    holders::{self, Holder, Winners},
    problem::{Problem, Reason},
    stored::Stored,
};

/// The objects of one kind in their rank, and the entry of each.
pub(super) struct Ranked<'a, K> {
    pub(super) objects: Vec<&'a K>,
    pub(super) entries: Vec<Entry>,
    winners: Winners,
    awaited: Vec<Holder>,
    places: HashMap<(&'a str, &'a str), usize>,
}

impl<'a, K: Resource<DynamicType = ()>> Ranked<'a, K> {
    /// Finds what each holds in the `file` that is being served. One that the Proxy may not have gets no more
    /// than that, and cannot be found. One that is paused does not get in.
    pub(super) fn new(
        compiler: &Compiler<'a>,
        objects: Vec<&'a K>,
        entry_of: impl Fn(&'a K) -> Entry,
        file: &[Stored<'_>],
        withheld: &mut Vec<Problem>,
    ) -> Self {
        let holders: HashSet<Option<&Key>> = file.iter().map(|stored| stored.holder.as_ref()).collect();
        let mut all = Self {
            objects: Vec::new(),
            entries: Vec::new(),
            winners: Winners::new(),
            awaited: Vec::new(),
            places: HashMap::new(),
        };
        for object in objects {
            let is_withheld = !compiler.takes(object, withheld);
            if !is_withheld {
                all.places.insert((namespace(object), name(object)), all.objects.len());
            } else if !holders.contains(&None) && !holders.contains(&Some(&Key::of(object))) {
                continue;
            }
            all.objects.push(object);
            all.entries.push(Entry {
                is_withheld,
                ..entry_of(object)
            });
        }
        entry::recognize(&mut all.entries, file, &compiler.domain);
        for entry in all.entries.iter_mut().filter(|entry| entry.is_in()) {
            if entry.is_withheld {
                // Its problems reach no file, since the Proxy's owner is not to learn of it.
                entry.suspend(Reason::RefNotPermitted, "it is withheld");
            } else if let Some(why) = entry.excess.take() {
                entry.suspend(Reason::ConfigTooLarge, &why);
                entry.needs_edit();
            } else if entry.is_paused && entry.held.is_none() {
                entry.leave_out(Reason::Paused, "it is new, and it or the Proxy is paused");
            }
        }
        all
    }

    /// Leaves out each whose name or host is another's, even if that one is `awaited`.
    pub(super) fn settle_conflicts(&mut self, awaited: &[Holder]) {
        holders::reserve(&mut self.entries, awaited);
        self.winners = entry::settle_conflicts(&mut self.entries);
        self.awaited = awaited.to_vec();
    }

    /// What [`holders::record`] needs of this kind.
    pub(super) fn contests(&self) -> (&[Entry], &Winners, &[Holder]) {
        (&self.entries, &self.winners, &self.awaited)
    }

    pub(super) fn find(&self, namespace: &str, name: &str) -> Option<usize> {
        self.places.get(&(namespace, name)).copied()
    }
}
