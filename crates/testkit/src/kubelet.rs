use std::hash::{DefaultHasher, Hash, Hasher};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Container, Pod};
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
/// reports it running with every readiness gate passed, and finishes its deletion. After that a
/// test may change the Pod's status as it likes.
pub struct Kubelet {
    _task: Task,
}

impl Kubelet {
    /// The node that Pods are bound to. No Node object is made.
    pub const NODE: &str = "simulated-node";
    /// A Pod with this in the name of an image stays `Pending`, in `ImagePullBackOff`.
    pub const UNPULLABLE: &str = "unpullable";

    /// Starts serving every Pod in the cluster.
    pub fn start(api: &Api) -> Self {
        let client = api.client();
        let pods = watcher(kube::Api::<Pod>::all(client.clone()), watcher::Config::default()).default_backoff();
        let serve = pods.applied_objects().for_each_concurrent(16, move |pod| {
            let client = client.clone();
            async move {
                // A conflict means that a newer state of the Pod is on its way here.
                if let Ok(pod) = pod {
                    let _ = advance(client, &pod).await;
                }
            }
        });
        Self {
            _task: Task::spawn(serve),
        }
    }
}

async fn advance(client: kube::Client, pod: &Pod) -> kube::Result<()> {
    let pods = kube::Api::<Pod>::namespaced(client, &pod.namespace().unwrap());
    let name = pod.name_any();
    let spec = pod.spec.as_ref().unwrap();
    let status = pod.status.as_ref().unwrap();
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
        let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name, "uid": pod.uid()}, "target": {"name": Kubelet::NODE}});
        pods.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding)
            .await?;
    } else if status.phase.as_deref() == Some("Pending") {
        let can_pull = !json!(spec.containers).to_string().contains(Kubelet::UNPULLABLE);
        let status = if can_pull { running(pod) } else { unpulled(pod) };
        let patch = json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status});
        pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch))
            .await?;
    }
    Ok(())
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
            json!({
                "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
                "ready": true, "started": true, "state": {"running": {"startedAt": now}},
            })
        })
        .collect();
    json!({"phase": "Running", "podIP": ipv4, "podIPs": [{"ip": ipv4}, {"ip": ipv6}], "conditions": conditions, "containerStatuses": containers})
}
