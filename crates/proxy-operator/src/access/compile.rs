//! The steps of a compilation, in their order.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use kube::Resource;
use kube_utils::{Key, meta::namespace};

use super::{
    amend::Basis,
    backends, changes,
    compiler::Compiler,
    entry::{self, Entry, Place},
    files::{Access, FILES, Served},
    holders::{self, Holder},
    hosts,
    location::Router,
    problem::{Problem, Reason},
    ranked::Ranked,
    roles::{self, Grant, Parties},
    select::Objects,
    space::Space,
    stored::{self, Stored},
    trust::Trust,
};
use crate::api::{Backend, Proxy};

impl Access {
    /// Compiles `objects`, which are taken to be [selected](Objects::selected_by) already. A binding
    /// whose `roleRef` has no namespace, which selection drops, here means a Role beside it.
    ///
    /// `trust` is a [`Trust`], or a [`CrossNamespace`](crate::CrossNamespace) alone.
    pub fn compile(proxy: &Proxy, objects: &Objects, trust: impl Into<Trust>) -> Self {
        Self::compile_for(Router::of(&proxy.spec.version), proxy, objects, &trust.into())
    }

    pub(crate) fn compile_for(router: Router, proxy: &Proxy, objects: &Objects, trust: &Trust) -> Self {
        Compiler::new(router, proxy, objects, trust).compile()
    }
}

impl<'a> Compiler<'a> {
    fn compile(&self) -> Access {
        let served = &self.objects.served;
        let mut stored = FILES.map(|name| served.get(name).map(|file| stored::read(file)).unwrap_or_default());
        let kinds = [(0, "Backend"), (1, "Role"), (2, "RpcPermission")];
        let awaited = kinds.map(|(file, kind)| holders::awaited(self.proxy, kind, &stored[file]));
        for (file, awaited) in stored.iter_mut().zip(&awaited) {
            holders::remember(file, awaited);
        }
        let mut withheld = Vec::new();
        let mut parties = Parties {
            backends: self.backends(&stored[0], &awaited[0], &mut withheld),
            roles: self.named(&self.objects.roles, Self::role_entry, &stored[1], &mut withheld),
            rpc_permissions: self.named(
                &self.objects.rpc_permissions,
                Self::rpc_entry,
                &stored[2],
                &mut withheld,
            ),
        };
        parties.roles.settle_conflicts(&awaited[1]);
        parties.rpc_permissions.settle_conflicts(&awaited[2]);
        let lost = parties
            .entries()
            .filter(|entry| entry.is_withheld && entry.held.is_some());
        let mut withdrawn: BTreeSet<_> = lost.map(|entry| (entry.kind.clone(), entry.key.clone())).collect();
        withdrawn.extend(self.withdrawn_bindings(&parties.roles, &stored[1]));

        let mut problems = Vec::new();
        let mut grants = self.grants(&parties, &mut problems, &mut withheld);
        roles::recognize(&mut grants, &parties.roles.entries, &stored[1]);
        roles::drop_paused(&mut grants, &parties, &mut problems);
        drop(stored);

        let strays = served.iter().filter(|(name, _)| !FILES.contains(&name.as_str()));
        let mut space = Space::new(self.proxy, strays.map(|(_, text)| text.len()).sum());
        let mut newcomers = space.keep(parties.entries().collect(), &mut grants);
        newcomers.sort_by_key(|entry| (entry.held.is_none(), entry.standing));
        space.admit(newcomers);
        let granted = grant(grants, &parties, &mut space, &mut problems);

        let backends = parties.backends;
        let contests = [
            backends.contests(),
            parties.roles.contests(),
            parties.rpc_permissions.contests(),
        ];
        let pairs = backends.objects.iter().zip(&backends.entries);
        let changes = pairs.flat_map(|(backend, entry)| changes::of(backend, entry, self.router));
        let mut access = Access {
            dns_names: self.dns_names(&backends.entries),
            holders: holders::record(self.proxy, contests),
            changes: changes.collect(),
            served: self.served(&backends),
            backends: entry::file(backends.entries, &HashMap::new()),
            roles: entry::file(parties.roles.entries, &granted),
            rpc_permissions: entry::file(parties.rpc_permissions.entries, &HashMap::new()),
            withheld,
            withdrawn,
            basis: (!space.has_refused).then_some(Basis {
                router: self.router,
                space,
            }),
        };
        access.roles.problems.extend(problems);
        access
    }

    /// The objects of a kind that has only names.
    fn named<K: Resource<DynamicType = ()>>(
        &self,
        objects: &'a [Arc<K>],
        entry_of: fn(&Self, &K) -> Entry,
        file: &[Stored<'_>],
        withheld: &mut Vec<Problem>,
    ) -> Ranked<'a, K> {
        let objects = self.in_rank(objects, "-admin", |_| false);
        Ranked::new(self, objects, |object| entry_of(self, object), file, withheld)
    }

    /// The Backends with their hosts settled. One that may not have its host keeps out nobody who may.
    fn backends(&self, file: &[Stored<'_>], awaited: &[Holder], withheld: &mut Vec<Problem>) -> Ranked<'a, Backend> {
        let homes = file
            .iter()
            .filter_map(|it| Some((it.host(&self.domain), it.holder.as_ref()?.namespace()?)));
        let homes: HashMap<String, &str> = homes.collect();
        let is_lost = file.iter().all(|it| it.text.is_empty());
        // A host that is given up stays in its namespace if it is wanted there. Should the ConfigMap be
        // lost, the statuses still say who was served.
        let is_stranger = |backend: &Backend| {
            let host = backend.host(&self.proxy.spec.domain);
            let mut servers = backend.status.deployed_by.iter().filter(|_| is_lost);
            let was_served = servers.any(|it| it.proxy() == Key::of(self.proxy) && it.url == format!("https://{host}"));
            !was_served && homes.get(&host) != Some(&namespace(backend))
        };
        let objects = self.in_rank(&self.objects.backends, "-dashboard", is_stranger);
        let mut backends = Ranked::new(self, objects, |it| self.backend_entry(it), file, withheld);
        let pairs = backends.objects.iter().zip(&mut backends.entries);
        for (backend, entry) in pairs.filter(|(_, entry)| entry.is_in()) {
            self.check_host(backend, entry);
            if let (Place::Whole, Err(why)) = (entry.place, backends::check_durations(backend)) {
                entry.suspend(Reason::InvalidSpec, &why);
            }
        }
        hosts::hand_over(&mut backends.entries);
        backends.settle_conflicts(awaited);
        hosts::limit_names(&mut backends.entries);
        backends
    }

    fn served(&self, backends: &Ranked<'a, Backend>) -> BTreeMap<Key, Served> {
        let mut served = BTreeMap::new();
        for (backend, entry) in backends.objects.iter().zip(&backends.entries) {
            if entry.place == Place::Whole {
                let host = backend.host(&self.proxy.spec.domain);
                let is_resolved = entry.is_resolved;
                served.insert(entry.key.clone(), Served { host, is_resolved });
            }
        }
        served
    }
}

/// Finds room for the new grants. Returns, by the name of each Role, the text of all that it gets.
fn grant(
    grants: Vec<Grant>,
    parties: &Parties<'_>,
    space: &mut Space,
    problems: &mut Vec<Problem>,
) -> HashMap<String, String> {
    let mut granted: HashMap<String, String> = HashMap::new();
    for mut grant in grants {
        if !grant.has_parties(parties) {
            grant.room = Some(Err("there is no room for its Role or its subject".to_owned()));
        } else if grant.room.is_none() {
            space.grant(&mut grant);
        }
        if let Some(Err(why)) = &grant.room {
            grant.report(Reason::ConfigTooLarge, why, problems);
        } else {
            let role = &parties.roles.entries[grant.role].name;
            granted.entry(role.clone()).or_default().push_str(&grant.text);
        }
    }
    granted
}
