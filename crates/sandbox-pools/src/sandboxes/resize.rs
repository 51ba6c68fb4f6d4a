//! Raising the CPU and memory of a Pod that runs. Nothing is ever lowered, so an autoscaler's additions stay.

use kube_utils::status::State;
use serde_json::{Value, json};

use crate::{
    Sandbox,
    api::reasons::{RESIZE_PENDING, RESIZING},
    blueprint::spec::{LIMITS, REQUESTS, RESOURCES, amount, items},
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
    if let Some(containers) = raised(&pod.spec.containers, wanted) {
        return Resize::Due(json!({"spec": {"containers": containers}}));
    }
    // A container that is not running reports no resources, and will start with those of the spec.
    if raised(&pod.status.container_statuses, wanted).is_none() {
        return Resize::Done;
    }
    let mut conditions = pod.status.conditions.iter();
    Resize::Unfinished(
        match conditions.find(|it| it.type_ == "PodResizePending" && it.status == "True") {
            Some(pending) => {
                let cause = pending.reason.as_deref().unwrap_or_default();
                State::reconciling(RESIZE_PENDING, format!("the node has no room for the resize ({cause})"))
            }
            None => under_way(),
        },
    )
}

pub(super) fn under_way() -> State {
    State::reconciling(RESIZING, "the Pod is being resized")
}

/// The containers with at least what is `wanted`, unless they have that.
fn raised(containers: &[SizedContainer], wanted: &Value) -> Option<Vec<SizedContainer>> {
    let mut containers = containers.to_vec();
    let mut has_risen = false;
    for container in &mut containers {
        let Some(wanted) = items(wanted).find(|it| it["name"] == *container.name) else {
            continue;
        };
        for (kind, resource) in [REQUESTS, LIMITS]
            .into_iter()
            .flat_map(|kind| RESOURCES.map(|it| (kind, it)))
        {
            let wanted = &wanted["resources"][kind][resource];
            let has = container.resources.get_mut(kind).and_then(|all| all.get_mut(resource));
            if let Some(has) = has.filter(|has| amount(has) < amount(wanted)) {
                has.clone_from(wanted);
                has_risen = true;
            }
        }
    }
    has_risen.then_some(containers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{parse, sandbox};

    fn sized(cpu: &str) -> Value {
        json!([{"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}])
    }

    fn run(spec: &str, status: &Value) -> Resize {
        let wanted = json!([{"name": "main", "resources": {"requests": {"cpu": 2}}}]);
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
    }
}
