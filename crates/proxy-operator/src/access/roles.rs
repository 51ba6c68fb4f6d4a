//! The entries of `roles.yaml` and `rpc_permissions.yaml`, and what each Role is granted.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use kube::Resource;
use kube_utils::{
    Key,
    meta::{annotation, name, namespace},
    status::is_paused,
    text::excerpt,
};

use super::{
    compiler::Compiler,
    entry::{Entry, NODE_MEMORY, Place, Standing},
    format::{self, Binding},
    limits::too_many,
    problem::{Fault, Problem, Reason},
    ranked::Ranked,
    stored::Stored,
    trust::{is_granted, needs_grant},
};
use crate::{
    api::{BIND_DASHBOARD_ANNOTATION, Backend, BackendSpec, Role, RoleBinding, RpcPermission, Subject, or},
    formats::yaml,
};

/// One item of a Role's `bindings`.
pub(super) struct Grant {
    /// The kind and key of the object that asks for it.
    author_kind: &'static str,
    pub(super) author: Key,
    pub(super) standing: Standing,
    /// The place of the Role among the Roles.
    pub(super) role: usize,
    target: Target,
    /// The name that it gives a Backend, which loses a new one if it finds no room.
    backend: Option<String>,
    pub(super) text: String,
    /// About how many bytes the data plane needs for it.
    pub(super) memory: usize,
    /// Whether the Role has it in the files that are being served.
    pub(super) is_held: bool,
    /// Whether its author is paused.
    is_paused: bool,
    /// Whether it fits, once that is decided.
    pub(super) room: Option<Result<(), String>>,
}

/// What is granted, by its place among its kind.
#[derive(Clone, Copy)]
enum Target {
    Backend(usize),
    RpcPermission(usize),
}

/// What grants are made between.
pub(super) struct Parties<'a> {
    pub(super) backends: Ranked<'a, Backend>,
    pub(super) roles: Ranked<'a, Role>,
    pub(super) rpc_permissions: Ranked<'a, RpcPermission>,
}

impl Parties<'_> {
    /// All their entries, in the order in which they get room.
    pub(super) fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        let named = self.rpc_permissions.entries.iter_mut().chain(&mut self.roles.entries);
        named.chain(&mut self.backends.entries)
    }
}

impl<'a> Compiler<'a> {
    pub(super) fn role_entry(&self, role: &Role) -> Entry {
        let mut entry = self.named_entry(role);
        let stub = format::Role {
            name: name(role),
            ..Default::default()
        };
        let whole = format::Role {
            title: Some(&role.spec.title),
            description: &role.spec.description,
            ..stub
        };
        entry.write(&whole, &stub);
        entry.memory = NODE_MEMORY;
        entry
    }

    pub(super) fn rpc_entry(&self, permission: &RpcPermission) -> Entry {
        let mut entry = self.named_entry(permission);
        let name = name(permission);
        let allowing = |allow| format::RpcPermission { name, allow };
        let given = permission.spec.allow.as_slice();
        entry.excess = too_many(given.len(), "methods");
        let methods = if entry.excess.is_some() { &[] } else { given };
        entry.write(&allowing(methods), &allowing(&[]));
        // Each Role gets its own tree of the methods' parts.
        let parts: usize = methods.iter().map(|method| method.split(['.', '/']).count()).sum();
        entry.grant_memory = parts * NODE_MEMORY;
        // The methods are the Proxy's, whoever lists them.
        if entry.standing == Standing::Tenant && !is_granted(namespace(permission), self.proxy) {
            let why = needs_grant(
                "to take RpcPermissions from this namespace, the Proxy",
                namespace(permission),
            );
            entry.leave_out(Reason::RefNotPermitted, &why);
        }
        entry
    }

    fn named_entry<K: Resource<DynamicType = ()>>(&self, object: &K) -> Entry {
        let mut entry = Entry::new(
            self.proxy,
            object,
            name(object).to_owned(),
            self.standing(object, "-admin"),
        );
        if self.is_reserved(&entry, "-admin") {
            entry.leave_out(Reason::Conflict, "its name is that of the Proxy's default");
        }
        entry
    }

    /// All that is asked for and allowed, in the order of the file.
    pub(super) fn grants(
        &self,
        parties: &Parties<'a>,
        problems: &mut Vec<Problem>,
        withheld: &mut Vec<Problem>,
    ) -> Vec<Grant> {
        let mut grants = Vec::new();
        for (index, role) in parties.roles.objects.iter().enumerate() {
            if role.spec.allow_dashboard && parties.roles.entries[index].can_be_granted() {
                let standing = parties.roles.entries[index].standing;
                match self.dashboard(role, parties) {
                    Ok(granted) => grants.push(Grant::new(*role, standing, index, granted)),
                    // That there is no such Backend is usual.
                    Err(fault) if fault.reason == Reason::UnresolvedSubject => {}
                    Err(Fault { reason, why }) => {
                        problems.push(Problem::new(*role, reason, format!("allowDashboard is dropped: {why}")));
                    }
                }
            }
        }
        let mut bindings: Vec<&RoleBinding> = self.objects.role_bindings.iter().map(Arc::as_ref).collect();
        bindings.sort_by_key(|binding| (name(*binding), namespace(*binding)));
        let methods = parties.rpc_permissions.entries.iter().enumerate();
        let methods = methods.filter(|(_, entry)| entry.can_be_granted());
        let methods: HashMap<&str, usize> = methods.map(|(index, entry)| (entry.name.as_str(), index)).collect();
        for binding in bindings {
            let from = namespace(binding);
            let home = or(binding.role_ref.namespace.as_str(), from);
            let Some(role) = parties.roles.find(home, &binding.role_ref.name) else {
                continue;
            };
            // One that names a Role beside the Proxy is meant for it.
            if home != namespace(self.proxy) && !self.takes(binding, withheld) {
                continue;
            }
            let excess = too_many(binding.subjects.len(), "subjects").map(|why| Reason::ConfigTooLarge.because(why));
            if let Some(Fault { reason, why }) = excess.or_else(|| self.reach(from, &parties.roles, role).err()) {
                problems.push(Problem::new(binding, reason, format!("left out, because {why}")));
                continue;
            }
            let standing = self.standing(binding, "-admin-dashboard");
            for subject in &binding.subjects {
                let Subject { kind, name, .. } = subject;
                let there = or(subject.namespace.as_str(), home);
                let granted = match kind.as_str() {
                    "Backend" => self.backend_grant(from, &Key::new(there, name), &subject.permission, parties),
                    "RpcPermission" => {
                        // The file knows it by name alone. One that is left out must not yield its namesake's methods.
                        let named = parties.rpc_permissions.find(there, name);
                        self.rpc_grant(from, named.or(methods.get(name.as_str()).copied()), parties)
                    }
                    _ => Err(Reason::UnresolvedSubject.because("the kind must be Backend or RpcPermission")),
                };
                match granted {
                    Ok(granted) => {
                        problems.extend(unknown_permission(binding, subject, granted.target, parties));
                        grants.push(Grant::new(binding, standing, role, granted));
                    }
                    Err(Fault { reason, why }) => {
                        let message = format!("subject {} \"{}\" is dropped: {why}", excerpt(kind), excerpt(name));
                        problems.push(Problem::new(binding, reason, message));
                    }
                }
            }
        }
        grants
    }

    /// The kind and key of each binding that the Proxy may not have, and whose Role has grants in `file`.
    pub(super) fn withdrawn_bindings(&self, roles: &Ranked<'a, Role>, file: &[Stored<'_>]) -> Vec<(String, Key)> {
        let granted = file.iter().filter(|role| !role.grants.is_empty());
        let granted: HashSet<&str> = granted.map(|role| role.name).collect();
        let is_withdrawn = |binding: &&RoleBinding| {
            let role = roles
                .find(&binding.role_ref.namespace, &binding.role_ref.name)
                .map(|role| &roles.entries[role]);
            role.is_some_and(|role| {
                role.held.is_some() && granted.contains(role.name.as_str()) && role.namespace() != namespace(self.proxy)
            }) && !self.trust.lets_take(self.proxy, *binding)
        };
        let bindings = self.objects.role_bindings.iter().map(Arc::as_ref).filter(is_withdrawn);
        bindings
            .map(|binding| (RoleBinding::kind(&()).into_owned(), Key::of(binding)))
            .collect()
    }

    /// The subject that `allowDashboard` implies.
    fn dashboard(&self, role: &Role, parties: &Parties<'a>) -> Result<Granted, Fault> {
        let own = self.default_name("-dashboard");
        // Aiming at the real dashboard unasked would widen access on an upgrade.
        let target = if annotation(self.proxy, BIND_DASHBOARD_ANNOTATION) == Some("true") {
            Key::of(self.proxy).sibling(&own)
        } else {
            Key::of(role).sibling("dashboard")
        };
        self.backend_grant(namespace(role), &target, "all", parties)
    }

    fn backend_grant(
        &self,
        from: &str,
        backend: &Key,
        permission: &str,
        parties: &Parties<'a>,
    ) -> Result<Granted, Fault> {
        let there = backend.namespace().unwrap_or_default();
        let missing =
            || Reason::UnresolvedSubject.because(format!("the Proxy serves no such Backend in {}", excerpt(there)));
        let index = parties.backends.find(there, backend.name()).ok_or_else(missing)?;
        self.reach(from, &parties.backends, index)?;
        let backend = &parties.backends.entries[index].name;
        Ok(Granted {
            target: Target::Backend(index),
            backend: Some(backend.clone()),
            item: yaml::item(&Binding::Backend { backend, permission }),
            memory: 0,
        })
    }

    fn rpc_grant(&self, from: &str, index: Option<usize>, parties: &Parties<'a>) -> Result<Granted, Fault> {
        let index = index.ok_or_else(|| Reason::UnresolvedSubject.because("the Proxy selects none of that name"))?;
        self.reach(from, &parties.rpc_permissions, index)?;
        let permission = parties.rpc_permissions.objects[index];
        Ok(Granted {
            target: Target::RpcPermission(index),
            backend: None,
            item: yaml::item(&Binding::Rpc { rpc: name(permission) }),
            memory: parties.rpc_permissions.entries[index].grant_memory,
        })
    }

    /// Whether a binding in the namespace `from` can use the object at `index`.
    fn reach<K: Resource>(&self, from: &str, among: &Ranked<'a, K>, index: usize) -> Result<(), Fault> {
        let Entry { kind, key, place, .. } = &among.entries[index];
        if !self.trust.owns(from, self.proxy) && !is_granted(from, among.objects[index]) {
            return Err(Reason::RefNotPermitted.because(needs_grant(&format!("{kind} {key}"), from)));
        }
        match place {
            Place::Out(Reason::Conflict) => {
                Err(Reason::Conflict.because(format!("another {kind} has the name or host of {key}")))
            }
            Place::Out(reason) => {
                Err(Reason::UnresolvedSubject.because(format!("{kind} {key} is left out, as {}", reason.as_str())))
            }
            Place::Whole | Place::Stub => Ok(()),
        }
    }
}

/// Such a grant is written all the same, so that it holds as soon as the Backend has the permission.
fn unknown_permission(
    binding: &RoleBinding,
    subject: &Subject,
    target: Target,
    parties: &Parties<'_>,
) -> Option<Problem> {
    let Target::Backend(index) = target else { return None };
    if grantable(&parties.backends.objects[index].spec)?.contains(&subject.permission.as_str()) {
        return None;
    }
    let [backend, permission] = [&subject.name, &subject.permission].map(|text| excerpt(text));
    let message = format!("subject Backend \"{backend}\" opens nothing: it has no permission \"{permission}\"");
    Some(Problem::new(binding, Reason::UnresolvedSubject, message))
}

/// The permissions that open something of a Backend; `None` if the name does not matter, as any opens a socket.
pub(super) fn grantable(spec: &BackendSpec) -> Option<Vec<&str>> {
    let needs_permission = spec.socket.is_none() && !spec.http.is_empty() && !spec.disable_authn;
    needs_permission.then(|| spec.permissions.iter().map(|it| it.name.as_str()).collect())
}

struct Granted {
    target: Target,
    backend: Option<String>,
    item: String,
    memory: usize,
}

impl Grant {
    fn new<K: k8s_openapi::Resource + Resource>(author: &K, standing: Standing, role: usize, granted: Granted) -> Self {
        let text = granted.item.lines().flat_map(|line| ["  ", line, "\n"]).collect();
        Self {
            author_kind: K::KIND,
            author: Key::of(author),
            standing,
            role,
            target: granted.target,
            backend: granted.backend,
            text,
            memory: granted.memory,
            is_held: false,
            is_paused: is_paused(author),
            room: None,
        }
    }

    /// Tells its author why it is dropped.
    pub(super) fn report(&self, reason: Reason, why: &str, problems: &mut Vec<Problem>) {
        let problem = Problem {
            kind: self.author_kind.to_owned(),
            object: self.author.clone(),
            reason,
            message: format!("a subject is dropped, because {why}"),
            needs_edit: reason.needs_edit(),
        };
        // A binding can have thousands.
        if problems.last() != Some(&problem) {
            problems.push(problem);
        }
    }

    fn subject<'p>(&self, parties: &'p Parties<'_>) -> &'p Entry {
        match self.target {
            Target::Backend(index) => &parties.backends.entries[index],
            Target::RpcPermission(index) => &parties.rpc_permissions.entries[index],
        }
    }

    /// Whether its Role and its target are both in the files. A grant of a missing RpcPermission stops the data plane.
    pub(super) fn has_parties(&self, parties: &Parties<'_>) -> bool {
        let target = self.subject(parties);
        target.is_in()
            && self.backend.as_ref().is_none_or(|name| *name == target.name)
            && parties.roles.entries[self.role].is_in()
    }
}

/// Marks as many of each grant as its Role has in the file that is being served.
pub(super) fn recognize(grants: &mut [Grant], roles: &[Entry], file: &[Stored<'_>]) {
    let mut served: HashMap<&str, HashMap<&str, usize>> = HashMap::new();
    for role in file {
        for grant in &role.grants {
            *served.entry(role.name).or_default().entry(grant).or_default() += 1;
        }
    }
    for grant in grants {
        let left = served
            .get_mut(roles[grant.role].name.as_str())
            .and_then(|all| all.get_mut(grant.text.as_str()));
        if let Some(left) = left.filter(|left| **left > 0) {
            *left -= 1;
            grant.is_held = true;
        }
    }
}

/// Takes out the new grants whose binding, Role, subject or Proxy is paused.
pub(super) fn drop_paused(grants: &mut Vec<Grant>, parties: &Parties<'_>, problems: &mut Vec<Problem>) {
    grants.retain(|grant| {
        let is_paused =
            grant.is_paused || grant.subject(parties).is_paused || parties.roles.entries[grant.role].is_paused;
        if is_paused && !grant.is_held {
            let why = "it is new, and its binding, its Role, the subject or the Proxy is paused";
            grant.report(Reason::Paused, why, problems);
        }
        grant.is_held || !is_paused
    });
}
