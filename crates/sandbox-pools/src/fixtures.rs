//! Objects for unit tests, all in the namespace `lab`.
#![allow(clippy::needless_pass_by_value)]

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Sandbox, SandboxClaim, SandboxTemplate, SandboxWarmPool, blueprint::PreparedTemplate, trimmed::Pod};

pub(crate) const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// So many seconds after [`NOW`].
pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(NOW.as_second() + second).unwrap()
}

pub(crate) fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The object after a merge patch.
pub(crate) fn edited<T: Serialize + DeserializeOwned>(object: &T, patch: Value) -> T {
    let mut value = json!(object);
    json_patch::merge(&mut value, &patch);
    parse(value)
}

fn object<T: DeserializeOwned>(name: &str, spec: Value, more: Value) -> T {
    let metadata = json!({"namespace": "lab", "name": name, "uid": format!("{name}-uid"), "creationTimestamp": NOW});
    parse(json!({"metadata": metadata, "spec": edited(&spec, more)}))
}

fn blueprint() -> Value {
    json!({"podTemplate": {"spec": {"containers": [{"name": "main", "image": "shell:1"}]}}})
}

pub(crate) fn sandbox(spec: Value) -> Sandbox {
    object("box", blueprint(), spec)
}

/// A Sandbox with the volume `data`.
pub(crate) fn stateful(spec: Value) -> Sandbox {
    sandbox(edited(
        &spec,
        json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {}}]}),
    ))
}

pub(crate) fn template(spec: Value) -> SandboxTemplate {
    object("shell", blueprint(), spec)
}

pub(crate) fn prepared(spec: Value) -> PreparedTemplate {
    PreparedTemplate::new(Arc::new(template(spec)), &[])
}

pub(crate) fn pool(spec: Value) -> SandboxWarmPool {
    object("warm", json!({"sandboxTemplateRef": {"name": "shell"}}), spec)
}

pub(crate) fn claim(name: &str, spec: Value) -> SandboxClaim {
    object(name, json!({"warmPoolRef": {"name": "warm"}}), spec)
}

pub(crate) fn condition(type_: &str, status: &str, reason: &str, since: i64) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": at(since)})
}

/// A Ready member of the default pool.
pub(crate) fn member(name: &str) -> Arc<Sandbox> {
    let built = json!(crate::pools::build_member(
        &pool(json!({})),
        &prepared(json!({})),
        true,
        None
    ));
    let status = json!({"conditions": [condition("Ready", "True", "DependenciesReady", 0)], "podIPs": ["10.0.0.1"]});
    let metadata = json!({"name": name, "uid": format!("{name}-uid"), "creationTimestamp": NOW});
    Arc::new(parse(edited(&built, json!({"metadata": metadata, "status": status}))))
}

/// The Sandbox's Pod, running and Ready.
pub(crate) fn pod_of(sandbox: &Sandbox) -> Arc<Pod> {
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "podIPs": [{"ip": "10.0.0.1"}]});
    Arc::new(parse(
        json!({"metadata": {"ownerReferences": [kube_utils::owner::reference(sandbox)]}, "status": status}),
    ))
}
