//! Raising the CPU and memory of a Pod that runs. Nothing that it has got is lowered, so an autoscaler's additions stay.

use std::cmp::max_by_key;

use kube_utils::status::State;
use serde_json::{Value, json};

use crate::{
    Sandbox,
    api::reasons::{RESIZE_PENDING, RESIZING},
    blueprint::spec::{LIMITS, REQUESTS, RESOURCES, amount, items, request_and_limit},
    trimmed::{SizedContainer, SizedPod},
};

#[derive(Debug, PartialEq)]
pub(super) enum Resize {
    Done,
    /// Send this patch.
    Due(Value),
    /// It is up to the kubelet.
    Unfinished(State),
}

pub(super) fn decide(sandbox: &Sandbox, pod: &SizedPod) -> Resize {
    let spec = sandbox.spec.blueprint.pod_template.spec.to_value();
    let wanted = &spec["containers"];
    let condition = |type_: &str, status: &str| {
        let mut conditions = pod.status.conditions.iter();
        conditions.find(|it| it.type_ == type_ && it.status == status)
    };
    let pending = condition("PodResizePending", "True");
    // A container that is not running reports no resources, and will start with those of the spec.
    let granted = &pod.status.container_statuses;
    // What there is no room for can be withdrawn.
    let is_stuck = pending.or(condition("PodScheduled", "False")).is_some();
    let kept = if is_stuck { granted } else { &pod.spec.containers };
    if let Some(containers) = adjusted(&pod.spec.containers, wanted, kept) {
        return Resize::Due(json!({"spec": {"containers": containers}}));
    }
    match pending.map(|pending| pending.reason.as_deref().unwrap_or_default()) {
        _ if adjusted(granted, wanted, granted).is_none() => Resize::Done,
        Some(cause) => {
            let message = format!("the node has no room for the resize ({cause})");
            Resize::Unfinished(State::reconciling(RESIZE_PENDING, message))
        }
        None => Resize::Unfinished(under_way()),
    }
}

pub(crate) fn under_way() -> State {
    State::reconciling(RESIZING, "the Pod is being resized")
}

/// The containers with the greater of what is `wanted` and what is `kept`, unless they have that.
fn adjusted(containers: &[SizedContainer], wanted: &Value, kept: &[SizedContainer]) -> Option<Vec<SizedContainer>> {
    let mut containers = containers.to_vec();
    let mut has_changed = false;
    for container in &mut containers {
        let Some(wanted) = items(wanted).find(|it| it["name"] == *container.name) else {
            continue;
        };
        let kept = json!(kept.iter().find(|it| it.name == container.name));
        for resource in RESOURCES {
            for (kind, wanted) in [REQUESTS, LIMITS].into_iter().zip(request_and_limit(wanted, resource)) {
                let due = max_by_key(&wanted, &kept["resources"][kind][resource], |it| amount(it));
                let has = container.resources.get_mut(kind).and_then(|all| all.get_mut(resource));
                if let Some(has) = has.filter(|has| !wanted.is_null() && amount(has) != amount(due)) {
                    has.clone_from(due);
                    has_changed = true;
                }
            }
        }
    }
    has_changed.then_some(containers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{parse, sandbox};

    fn sized(cpu: &str) -> Value {
        json!([{"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}])
    }

    fn run(spec: &str, status: &Value) -> Resize {
        let wanted = json!([{"name": "main", "resources": {"limits": {"cpu": 2}}}]);
        let pod = parse(json!({"metadata": {}, "spec": {"containers": sized(spec)}, "status": status}));
        decide(&sandbox(json!({"podTemplate": {"spec": {"containers": wanted}}})), &pod)
    }

    #[test]
    fn a_resize_is_done_when_the_kubelet_reports_it() {
        let reporting = |cpu| json!({"containerStatuses": sized(cpu)});
        let Resize::Due(patch) = run("100m", &reporting("100m")) else {
            panic!()
        };
        let requests = &patch["spec"]["containers"][0]["resources"]["requests"];
        assert_eq!(*requests, json!({"cpu": 2, "memory": "1Gi"}));
        assert_eq!(run("2", &reporting("100m")), Resize::Unfinished(under_way()));
        assert_eq!(run("2", &reporting("2000m")), Resize::Done);
        assert_eq!(run("3", &reporting("3")), Resize::Done, "another has raised it further");
        assert_eq!(run("2", &json!({})), Resize::Done);
        let mut full = reporting("100m");
        full["conditions"] = json!([{"type": "PodResizePending", "status": "True", "reason": "Deferred"}]);
        assert!(matches!(run("2", &full), Resize::Unfinished(state) if state.reason == RESIZE_PENDING));
        assert!(matches!(run("3", &full), Resize::Due(_)), "a raise is withdrawn");
    }
}
