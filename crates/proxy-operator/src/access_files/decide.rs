use std::{borrow::Cow, collections::HashMap};

use kube_utils::{Key, children::Child, meta::annotation, owner, status::is_paused};

use super::{build, observe::Observed};
use crate::{
    access::{Access, Basis, Edit, FILES, Problem, Router, Selectors, Trust},
    api::{INSTALLED_ANNOTATION, MIXED_ROUTERS_ANNOTATION, SELECTORS_ANNOTATION},
    compilations::{Compilation, Revision},
    installation::Component,
    kinds::{ConfigMap, Deployment},
};

#[derive(Default)]
pub(super) struct Decision {
    pub(super) compilation: Compilation,
    /// The ConfigMap, if it is to be written.
    pub(super) desired: Option<Child>,
    /// By Backend, how its locations change in meaning.
    pub(super) changes: Vec<(Key, String)>,
    /// What the Proxy has served, and may no longer.
    pub(super) withdrawn: Vec<Problem>,
    /// What later edits can go by, if the files stay as they are.
    pub(super) basis: Option<Basis>,
}

pub(super) fn decide(observed: Observed, trust: &Trust) -> Decision {
    let installation = &observed.installation;
    let proxy = &*installation.proxy;
    let mut decision = Decision {
        compilation: Compilation::of(proxy),
        ..Decision::default()
    };
    let deployment = observed.proxy_deployment.as_deref();
    decision.compilation.is_deployed = deployment.is_some_and(|it| owner::controls(proxy, it));
    decision.compilation.has_false_hosts = !installation.has_valid_domain();
    let Some(selectors) = selectors(&observed) else {
        return decision;
    };
    let Ok(scope) = selectors.validate(proxy) else {
        return decision;
    };
    let is_due = is_due(&observed);
    let are_mixed = are_routers_mixed(&observed);
    let router = if are_mixed {
        Router::Unknown
    } else {
        Router::of(installation.version())
    };
    let objects = observed.objects.selected(&scope);
    let mut access = Access::compile_for(router, proxy, &objects, trust);
    // Files that no proxy reads have served nothing.
    if deployment.is_none() {
        access.withdrawn.clear();
        access.changes.clear();
    }
    let was_served = |it: &&Problem| access.withdrawn.contains(&(it.kind.clone(), it.object.clone()));
    decision.withdrawn = access.withheld.iter().filter(was_served).cloned().collect();
    decision.changes = std::mem::take(&mut access.changes);
    let is_settled = (access.files().iter()).all(|(name, file)| objects.served.get(*name) == Some(&file.text));
    decision.basis = access.basis.take().filter(|_| is_settled);
    decision.desired = is_due.then(|| build::config_map(installation, &access, &selectors, are_mixed));
    decision.compilation.record(&objects, access);
    decision
}

/// The Backends' file after `edits`, if `amend` can make each.
pub(super) fn amended(
    map: &ConfigMap,
    compilation: &Compilation,
    edits: &[Edit],
    mut amend: impl FnMut(&str, &Edit) -> Option<String>,
) -> Option<String> {
    let mut file = Cow::from(map.data.get(FILES[0])?);
    let mut revisions = HashMap::new();
    for edit in edits {
        let compiled = &compilation.outcome(&*edit.before)?.revision;
        let latest = revisions.insert(Key::of(&*edit.after), Revision::of(&*edit.after));
        // A change is told after the cache shows it, so the compilation may have seen it already.
        if *latest.as_ref().unwrap_or(compiled) != Revision::of(&*edit.before) {
            return None;
        }
        file = amend(&file, edit)?.into();
    }
    Some(file.into_owned())
}

/// While the Proxy's are malformed, the last valid ones: a typo neither locks everyone out nor stops revocations.
fn selectors(observed: &Observed) -> Option<Selectors> {
    let proxy = &*observed.installation.proxy;
    let given = Selectors::of(proxy);
    if given.validate(proxy).is_ok() {
        return Some(given);
    }
    serde_json::from_str(annotation(observed.config_map.as_deref()?, SELECTORS_ANNOTATION)?).ok()
}

/// The ConfigMap is made once the status names the Secrets, so that no Pod uses one before that. One that is
/// restored is taken back at once, since restored Pods may be reading it.
fn is_due(observed: &Observed) -> bool {
    let proxy = &*observed.installation.proxy;
    let has_secrets = !proxy.status.ca_secret_name.is_empty();
    match observed.config_map.as_deref() {
        Some(map) => has_secrets || owner::controls(proxy, map) || annotation(proxy, INSTALLED_ANNOTATION).is_some(),
        None => has_secrets && !is_paused(proxy),
    }
}

/// Whether some Pods may have another router than that of the Proxy's version. Once its Deployments have
/// the new image, only the ConfigMap remembers why they are rolling.
fn are_routers_mixed(observed: &Observed) -> bool {
    let wanted = Router::of(observed.installation.version());
    let map = observed.config_map.as_deref();
    let were_mixed = map.is_some_and(|map| annotation(map, MIXED_ROUTERS_ANNOTATION).is_some());
    let differs = |component, deployment: Option<&Deployment>| {
        deployment.is_some_and(|it| {
            router_of(it, component).is_some_and(|router| router != wanted) || (were_mixed && !it.rollout.is_over())
        })
    };
    differs(Component::Proxy, observed.proxy_deployment.as_deref())
        || differs(Component::RpcServer, observed.rpc_server_deployment.as_deref())
}

fn router_of(deployment: &Deployment, component: Component) -> Option<Router> {
    let mut containers = deployment.spec["template"]["spec"]["containers"].as_array()?.iter();
    let image = containers.find(|container| container["name"] == component.as_str())?["image"].as_str()?;
    let tag = image.rsplit('/').next()?.split_once(':').map_or("", |(_, tag)| tag);
    Some(Router::of(tag))
}
