use std::{collections::HashMap, sync::Arc};

use kube_utils::{
    Failure, Key, Object,
    meta::{annotation, namespace, uid},
};
use serde_json::{Value, json};

use crate::{
    access::{Access, Objects, Problem, Reason, Served, trusting},
    api::{ALLOW_FROM_ANNOTATION, Backend, HOLDERS_ANNOTATION, Proxy},
};

/// How many refusals a Proxy's status quotes.
const QUOTED_REFUSALS: usize = 3;

/// What came of compiling the access files of one Proxy.
#[derive(Clone, Default)]
pub(crate) struct Compilation {
    pub(crate) proxy: Revision,
    /// Why the ConfigMap does not hold this result, although it should.
    pub(crate) fault: Option<Failure>,
    /// Whether it does hold it.
    pub(crate) is_stored: bool,
    /// Whether there is a proxy to read it.
    pub(crate) is_deployed: bool,
    /// Whether the Proxy's domain is invalid, so that the data plane serves other hosts than these.
    pub(crate) has_false_hosts: bool,
    pub(crate) dns_names: Vec<String>,
    /// How many references and hosts are refused, with the objects that are withheld.
    pub(crate) refused: usize,
    /// The first few of them, without those objects.
    pub(crate) refusals: Vec<String>,
    /// How many objects of other namespaces the Proxy selects, and may not have.
    pub(crate) withheld_count: usize,
    /// How many of those it has been serving.
    pub(crate) withdrawn_count: usize,
    /// The Backends among those, and why.
    pub(crate) withheld: HashMap<Key, String>,
    /// How many objects or parts of them there is no room for.
    pub(crate) too_large: usize,
    /// What the Proxy's annotation said of the holders of names and hosts.
    recorded_holders: Option<String>,
    /// What it is to say.
    holders: Option<String>,
    /// By kind, each selected object. Empty if nothing could be selected.
    outcomes: HashMap<&'static str, HashMap<Key, Outcome>>,
}

/// One state of one object's spec.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Revision {
    uid: String,
    generation: Option<i64>,
}

/// What came of one object.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) revision: Revision,
    pub(crate) problems: Vec<Problem>,
    pub(crate) served: Option<Served>,
}

impl Revision {
    pub(crate) fn of(object: &impl Object) -> Self {
        Self {
            uid: uid(object).to_owned(),
            generation: object.meta().generation,
        }
    }
}

impl Compilation {
    /// One that has selected nothing yet.
    pub(crate) fn of(proxy: &Proxy) -> Self {
        Self {
            proxy: Revision::of(proxy),
            recorded_holders: annotation(proxy, HOLDERS_ANNOTATION).map(str::to_owned),
            ..Self::default()
        }
    }

    pub(super) fn is_of(&self, proxy: &Proxy) -> bool {
        self.proxy.uid == uid(proxy)
    }

    pub(crate) fn record(&mut self, objects: &Objects, access: Access) {
        self.dns_names = access.dns_names;
        self.holders = access.holders;
        self.outcomes = [
            selected(&objects.backends),
            selected(&objects.roles),
            selected(&objects.role_bindings),
            selected(&objects.rpc_permissions),
        ]
        .into();
        self.withheld_count = access.withheld.len();
        self.withdrawn_count = access.withdrawn.len();
        self.refused = access.withheld.len();
        for problem in access.withheld {
            self.outcomes
                .get_mut(problem.kind.as_str())
                .and_then(|outcomes| outcomes.remove(&problem.object));
            self.withheld
                .extend((problem.kind == "Backend").then_some((problem.object, problem.message)));
        }
        let files = [access.backends, access.roles, access.rpc_permissions];
        for problem in files.into_iter().flat_map(|file| file.problems) {
            self.too_large += usize::from(problem.reason == Reason::ConfigTooLarge);
            if matches!(problem.reason, Reason::RefNotPermitted | Reason::HostNotPermitted) {
                self.refused += 1;
                if self.refusals.len() < QUOTED_REFUSALS {
                    self.refusals
                        .push(format!("{} {}: {}", problem.kind, problem.object, problem.message));
                }
            }
            if let Some(outcome) = self.outcome_mut(&problem.kind, &problem.object) {
                outcome.problems.push(problem);
            }
        }
        for (backend, served) in access.served {
            if let Some(outcome) = self.outcome_mut("Backend", &backend) {
                outcome.served = Some(served);
            }
        }
    }

    /// What `proxy` is told of the objects that are withheld from it, which is not whose they are.
    pub(crate) fn withholding(&self, proxy: &Proxy) -> Option<String> {
        let home = namespace(proxy);
        (self.withheld_count > 0).then(|| {
            format!(
                "what the selectors match in other namespaces is left out: the operator needs {}, or each \
                 object the annotation {ALLOW_FROM_ANNOTATION}: {home}",
                trusting(home)
            )
        })
    }

    /// The merge patch that brings the Proxy's record of holders up to date. It forgets none that the files have
    /// yet to learn, and undoes no edit that this compilation has not seen.
    pub(crate) fn holders_patch(&self, proxy: &Proxy) -> Option<Value> {
        let is_due = self.is_stored
            && self.holders != self.recorded_holders
            && annotation(proxy, HOLDERS_ANNOTATION) == self.recorded_holders.as_deref();
        is_due.then(|| json!({"metadata": {"annotations": {HOLDERS_ANNOTATION: self.holders}}}))
    }

    /// `None` if the object is not selected.
    pub(crate) fn outcome<K: Object>(&self, object: &K) -> Option<&Outcome> {
        self.outcomes.get(&*K::kind(&()))?.get(&Key::of(object))
    }

    /// How many `K`s are selected, if that is known.
    pub(crate) fn count<K: Object>(&self) -> Option<i64> {
        self.outcomes.get(&*K::kind(&()))?.len().try_into().ok()
    }

    /// Whether the data plane has this result.
    pub(crate) fn is_live(&self) -> bool {
        self.is_stored && self.is_deployed
    }

    /// The kind and key of each object here of which `other` would say something else.
    pub(super) fn differences<'a>(&'a self, other: Option<&'a Self>) -> impl Iterator<Item = (&'static str, &'a Key)> {
        let other = other.filter(|other| self.is_like(other));
        let withheld = self
            .withheld
            .keys()
            .filter(move |key| other.is_none_or(|other| !other.withheld.contains_key(*key)));
        let selected = self.outcomes.iter().flat_map(move |(kind, outcomes)| {
            let others = other.and_then(|other| other.outcomes.get(kind));
            let differs =
                move |(key, outcome): &(&Key, &Outcome)| others.and_then(|others| others.get(key)) != Some(outcome);
            outcomes.iter().filter(differs).map(|(key, _)| (*kind, key))
        });
        selected.chain(withheld.map(|key| ("Backend", key)))
    }

    /// Whether both are of one Proxy, and have got equally far.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let progress = |it: &Self| [it.is_stored, it.is_deployed, it.has_false_hosts];
        self.proxy.uid == other.proxy.uid && progress(self) == progress(other)
    }

    /// Takes in that `backend` has been edited, and that the same has come of it.
    pub(super) fn revise(&mut self, backend: &Backend) {
        if let Some(outcome) = self.outcome_mut("Backend", &Key::of(backend)) {
            outcome.revision = Revision::of(backend);
        }
    }

    fn outcome_mut(&mut self, kind: &str, key: &Key) -> Option<&mut Outcome> {
        self.outcomes.get_mut(kind)?.get_mut(key)
    }
}

fn selected<K: Object + k8s_openapi::Resource>(objects: &[Arc<K>]) -> (&'static str, HashMap<Key, Outcome>) {
    let outcome = |object: &K| Outcome {
        revision: Revision::of(object),
        ..Outcome::default()
    };
    let outcomes = objects.iter().map(|object| (Key::of(&**object), outcome(object)));
    (K::KIND, outcomes.collect())
}
