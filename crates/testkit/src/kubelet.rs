use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Container, Pod, ResourceRequirements};
use kube::{
    ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};

use crate::{Api, Task};

/// A simulated scheduler and kubelet, for as long as it is kept. No container runs.
///
/// It binds each Pod to [`NODE`](Self::NODE), gives it addresses that depend only on its name,
/// reports it running with every readiness gate passed, resizes it, and finishes its deletion.
/// After that a test may change the Pod's status as it likes.
pub struct Kubelet {
    _task: Task,
}

impl Kubelet {
    /// The node that Pods are bound to. No Node object is made.
    pub const NODE: &str = "simulated-node";
    /// A Pod with this in the name of an image stays `Pending`, in `ImagePullBackOff`.
    pub const UNPULLABLE: &str = "unpullable";
    /// A node with this in its name has no room for a resize.
    pub const FULL: &str = "full";

    /// Starts serving every Pod in the cluster.
    pub fn start(api: &Api) -> Self {
        Self::with(api, Self::NODE, Duration::ZERO)
    }

    /// The same, but it binds Pods to `node`, and they take `start_time` to run.
    pub fn with(api: &Api, node: &'static str, start_time: Duration) -> Self {
        let client = api.client();
        let pods = watcher(kube::Api::<Pod>::all(client.clone()), watcher::Config::default()).default_backoff();
        let serve = pods
            .applied_objects()
            .for_each_concurrent(start_time.is_zero().then_some(16), move |pod| {
                let client = client.clone();
                async move {
                    // A conflict means that a newer state of the Pod is on its way here.
                    if let Ok(pod) = pod {
                        let _ = advance(client, &pod, node, start_time).await;
                    }
                }
            });
        Self {
            _task: Task::spawn(serve),
        }
    }
}

async fn advance(client: kube::Client, pod: &Pod, node: &str, start_time: Duration) -> kube::Result<()> {
    let pods = kube::Api::<Pod>::namespaced(client, &pod.namespace().unwrap());
    let name = pod.name_any();
    let spec = pod.spec.as_ref().unwrap();
    let status = pod.status.as_ref().unwrap();
    let report = async |status: Value| {
        let patch = json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status});
        pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch))
            .await
    };
    if pod.metadata.deletion_timestamp.is_some() {
        let preconditions = Preconditions {
            uid: pod.uid(),
            resource_version: None,
        };
        pods.delete(
            &name,
            &DeleteParams::default().grace_period(0).preconditions(preconditions),
        )
        .await?;
    } else if spec.node_name.is_none() {
        let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name, "uid": pod.uid()}, "target": {"name": node}});
        pods.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding)
            .await?;
    } else if status.phase.as_deref() == Some("Pending") {
        tokio::time::sleep(start_time).await;
        let can_pull = !json!(spec.containers).to_string().contains(Kubelet::UNPULLABLE);
        let status = if can_pull { running(pod) } else { unpulled(pod) };
        report(status).await?;
    } else if let Some(status) = resized(pod) {
        report(status).await?;
    }
    Ok(())
}

/// What has changed in the status of a running Pod, if its spec has other resources.
fn resized(pod: &Pod) -> Option<Value> {
    let spec = pod.spec.as_ref()?;
    let status = pod.status.as_ref()?;
    let before = status.container_statuses.as_ref()?;
    let mut after = before.clone();
    for (status, container) in after
        .iter_mut()
        .zip(&spec.containers)
        .filter(|(it, _)| it.resources.is_some())
    {
        status.resources.clone_from(&container.resources);
    }
    if after == *before {
        return None;
    } else if !spec.node_name.as_ref()?.contains(Kubelet::FULL) {
        return Some(json!({"containerStatuses": after}));
    }
    let others = status
        .conditions
        .iter()
        .flatten()
        .filter(|it| it.type_ != "PodResizePending");
    let pending = json!({"type": "PodResizePending", "status": "True", "reason": "Deferred"});
    Some(json!({"conditions": others.map(|it| json!(it)).chain([pending]).collect::<Value>()}))
}

fn unpulled(pod: &Pod) -> Value {
    let status = |container: &Container| {
        json!({
            "name": container.name, "image": container.image, "imageID": "", "restartCount": 0, "ready": false,
            "state": {"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling the image"}},
        })
    };
    json!({"containerStatuses": pod.spec.iter().flat_map(|spec| &spec.containers).map(status).collect::<Value>()})
}

fn running(pod: &Pod) -> Value {
    let spec = pod.spec.as_ref().unwrap();
    let now = format!("{:.0}", jiff::Timestamp::now());
    let mut hasher = DefaultHasher::new();
    (pod.namespace(), pod.name_any()).hash(&mut hasher);
    let [a, b, c, ..] = hasher.finish().to_le_bytes().map(|byte| byte.max(1));
    let ipv4 = format!("10.{a}.{b}.{c}");
    let ipv6 = format!("fd00::{a:x}:{b:x}:{c:x}");

    let gates = spec
        .readiness_gates
        .iter()
        .flatten()
        .map(|gate| gate.condition_type.as_str());
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
        .into_iter()
        .chain(gates);
    let conditions: Vec<Value> = conditions
        .map(|type_| json!({"type": type_, "status": "True", "lastTransitionTime": now}))
        .collect();
    let containers: Vec<Value> = (spec.containers.iter())
        .map(|container| {
            // Kubernetes 1.30 keeps an empty one in some writes, and drops it in others.
            let resources = container
                .resources
                .as_ref()
                .filter(|it| **it != ResourceRequirements::default());
            json!({
                "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
                "ready": true, "started": true, "resources": resources, "state": {"running": {"startedAt": now}},
            })
        })
        .collect();
    json!({"phase": "Running", "podIP": ipv4, "podIPs": [{"ip": ipv4}, {"ip": ipv6}], "conditions": conditions, "containerStatuses": containers})
}
