//! Templates and policies by name hash, which is all that a policy's selector goes by.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use kube::Resource;
use kube_utils::{Cache, Index, Key, Runtime, meta::created_at, names::is_subdomain, owner};
use serde_json::Value;

use super::build::{policy_key, template_key};
use crate::{
    Options, Sandbox, SandboxTemplate,
    api::{
        keys,
        metadata::{annotation, label},
    },
    name_hash,
    trimmed::{NetworkPolicy, Pod},
};

/// A template's name, and what exists under it.
#[derive(Clone)]
pub(super) struct Named {
    pub(super) key: Key,
    pub(super) template: Option<Arc<SandboxTemplate>>,
    /// Whatever has the name of its policy.
    pub(super) policy: Option<Arc<NetworkPolicy>>,
}

/// Of those whose names have one hash, the least keeps it. One that has its policy comes first whatever
/// its age, which is lost when its template is deleted or made again.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seniority {
    lacks_policy: bool,
    since: Timestamp,
    lacks_label: bool,
    key: Key,
}

impl Named {
    pub(super) fn own_policy(&self) -> Option<&NetworkPolicy> {
        self.policy.as_deref().filter(|policy| template_of(policy).is_some())
    }

    pub(super) fn seniority(&self) -> Seniority {
        let template = self.template.as_deref();
        let policy = self.own_policy();
        let since = template.map(created_at).into_iter().chain(policy.map(created_at)).min();
        let hash = template.and_then(|template| label(template, keys::TEMPLATE_REF_HASH));
        Seniority {
            lacks_policy: policy.is_none(),
            since: since.unwrap_or(Timestamp::MAX),
            lacks_label: hash != Some(&name_hash(self.key.name())),
            key: self.key.clone(),
        }
    }
}

pub(super) struct Observed {
    pub(super) own: Named,
    /// The earlier one whose name has the same hash.
    pub(super) rival: Option<Named>,
    /// Whether a Pod has the hash, or a Sandbox that may get one.
    pub(super) is_used: bool,
    pub(super) admitted: Option<Arc<Admitted>>,
}

/// What admission has made of a policy's spec.
pub(super) struct Admitted {
    pub(super) asked: Value,
    pub(super) stored: Value,
}

impl Admitted {
    pub(super) fn explains(&self, asked: &Value, stored: &Value) -> bool {
        self.asked == *asked && self.stored == *stored
    }
}

/// Each index is by namespace and template hash.
pub(crate) struct Caches {
    pub(crate) templates: Cache<SandboxTemplate>,
    pub(crate) policies: Cache<NetworkPolicy>,
    pub(crate) sandboxes: Cache<Sandbox>,
    pub(crate) pods: Cache<Pod>,
    templates_by_hash: Index<SandboxTemplate>,
    policies_by_hash: Index<NetworkPolicy>,
    sandboxes_by_hash: Index<Sandbox>,
    pods_by_hash: Index<Pod>,
}

impl Caches {
    pub(super) fn new(runtime: &mut Runtime, options: &Options) -> Self {
        let templates = runtime.cache::<SandboxTemplate>(options.limited_watch());
        let policies = runtime.cache::<NetworkPolicy>(options.watch());
        let sandboxes = runtime.cache::<Sandbox>(options.sandbox_watch());
        let pods = runtime.cache::<Pod>(options.pod_watch());
        Self {
            templates_by_hash: templates.index(|template| vec![term_of_template(&Key::of(template))]),
            policies_by_hash: policies.index(|policy| template_of(policy).iter().map(term_of_template).collect()),
            sandboxes_by_hash: sandboxes.index(|sandbox| term_of_user(sandbox).into_iter().collect()),
            pods_by_hash: pods.index(|pod| term_of_user(pod).into_iter().collect()),
            templates,
            policies,
            sandboxes,
            pods,
        }
    }

    pub(super) fn named(&self, key: &Key) -> Named {
        Named {
            key: key.clone(),
            template: self.templates.get(key),
            policy: self.policies.get(&policy_key(key)),
        }
    }

    pub(super) fn observe(&self, own: Named, admitted: Option<Arc<Admitted>>) -> Observed {
        let others = self.namesakes(&own.key).into_iter().filter(|other| *other != own.key);
        let eldest = others.map(|other| self.named(&other)).min_by_key(Named::seniority);
        Observed {
            rival: eldest.filter(|rival| rival.seniority() < own.seniority()),
            is_used: self.is_used(&own.key),
            own,
            admitted,
        }
    }

    /// The templates whose names hash as this one's does, and the deleted ones whose policies are kept.
    pub(crate) fn namesakes(&self, template: &Key) -> Vec<Key> {
        self.with_hash(&term_of_template(template))
    }

    /// The templates whose hash `user` has, if nothing else has it.
    pub(crate) fn unused_without(&self, user: &impl Resource) -> Vec<Key> {
        let term = term_of_user(user).filter(|term| self.users(term) == 0);
        term.map(|term| self.with_hash(&term)).unwrap_or_default()
    }

    pub(crate) fn is_used(&self, template: &Key) -> bool {
        self.users(&term_of_template(template)) > 0
    }

    /// What gives the Sandboxes that have a template's hash.
    pub(crate) fn sandbox_finder(&self) -> impl Fn(&Key) -> Vec<Key> + Clone + use<> {
        let index = self.sandboxes_by_hash.clone();
        move |template| index.keys(&term_of_template(template))
    }

    /// The Sandbox's template. The label decides, since policies select it. The annotation tells namesakes apart.
    pub(crate) fn template_for(&self, sandbox: &Sandbox) -> Option<Key> {
        annotated_template(sandbox).or_else(|| {
            sandbox.template_hash()?;
            let candidates = self.with_hash(&term_of_user(sandbox)?);
            candidates.into_iter().min_by_key(|key| self.named(key).seniority())
        })
    }

    fn with_hash(&self, term: &str) -> Vec<Key> {
        let mut keys = BTreeSet::from_iter(self.templates_by_hash.keys(term));
        keys.extend(self.policies_by_hash.keys(term).iter().filter_map(template_key));
        keys.into_iter().collect()
    }

    fn users(&self, term: &str) -> usize {
        self.sandboxes_by_hash.count(term) + self.pods_by_hash.count(term)
    }
}

fn term_of_template(template: &Key) -> String {
    template.sibling(&name_hash(template.name())).to_string()
}

fn term_of_user(user: &impl Resource) -> Option<String> {
    Some(Key::of(user).sibling(label(user, keys::TEMPLATE_REF_HASH)?).to_string())
}

/// The template that the policy was made for, which may be gone.
fn template_of(policy: &NetworkPolicy) -> Option<Key> {
    template_key(&Key::of(policy)).filter(|template| match owner::controller_of(policy) {
        Some(_) => owner::controller_key::<SandboxTemplate>(policy).as_ref() == Some(template),
        // A restore from a backup may drop owner references, but keeps the annotation.
        None => annotation(policy, keys::TEMPLATE_REF) == Some(template.name()),
    })
}

/// The template that the Sandbox's annotation names, if its label agrees.
pub(super) fn annotated_template(sandbox: &Sandbox) -> Option<Key> {
    let name = annotation(sandbox, keys::TEMPLATE_REF).filter(|name| is_subdomain(name))?;
    (sandbox.template_hash()? == name_hash(name)).then(|| Key::of(sandbox).sibling(name))
}
