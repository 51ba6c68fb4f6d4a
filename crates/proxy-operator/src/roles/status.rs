use std::{collections::BTreeSet, sync::Arc};

use kube_utils::meta::{is_deleting, namespace};

use crate::{
    access::Trust,
    api::{Role, RoleBinding, or, size::ITEM_LIMIT},
    compilations::Findings,
};

/// A Role's `status.backends`. A binding that is refused may not write there either.
pub(super) fn subjects(role: &Role, bindings: &[Arc<RoleBinding>], findings: &Findings, trust: &Trust) -> Vec<String> {
    let mut all = BTreeSet::new();
    let counts = |binding: &&RoleBinding| !is_deleting(*binding) && binding.subjects.len() <= ITEM_LIMIT;
    for binding in bindings.iter().map(Arc::as_ref).filter(counts) {
        let from = namespace(binding);
        if trust.allows(from, role) || findings.live().any(|it| it.proxy.namespace() == Some(from)) {
            for subject in &binding.subjects {
                let there = or(subject.namespace.as_str(), from);
                all.insert(format!("{there}/{}/{}", subject.name, subject.permission));
            }
        }
    }
    all.into_iter().collect()
}
