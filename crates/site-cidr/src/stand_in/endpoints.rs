//! Points a Service that has no selector at the leader.

use std::{net::IpAddr, time::Duration};

use k8s_openapi::api::{
    core::v1::{Endpoints, Pod, ServiceSpec},
    discovery::v1::EndpointSlice,
};
use kube_utils::{
    ApiError, Client, Failure, Key, Loop, Next, Object, Reconciler, Runtime, Write, Writer,
    certificate::foreign_service,
    meta::{name, uid},
};
use serde_json::{Value, json};

use crate::{loops::about, options::NAME};

/// Upstream's role allows no watch.
const INTERVAL: Duration = Duration::from_secs(10);

struct Publisher {
    client: Client,
    writer: Writer,
    pod: Option<String>,
    port: u16,
}

/// The leader's labels and fields, for each of the two kinds.
struct Wanted {
    slice: Value,
    endpoints: Value,
}

pub(super) fn install(runtime: &mut Runtime, service: Key, pod: Option<String>, port: u16) {
    let publisher = Publisher {
        client: runtime.client().clone(),
        writer: runtime.writer(NAME),
        pod,
        port,
    };
    // While the Service has no backend, no namespace can be deleted. So this waits for no cache, and goes on while
    // another installation has the cluster: that one looks only in its own namespace.
    let spec = Loop::new("stand-in-endpoints").unscoped().starting_with(service);
    runtime.controller(|runtime| runtime.reconcile(spec, publisher));
}

impl Reconciler for Publisher {
    async fn reconcile(&self, service: &Key) -> Result<Next, Failure> {
        let published = self.publish(service).await;
        published.map_err(|failure| failure.waking_within(Some(INTERVAL)))?;
        Ok(Next::After(INTERVAL))
    }
}

impl Publisher {
    async fn publish(&self, service: &Key) -> Result<(), Failure> {
        let spec = foreign_service(&self.client, service).await?.and_then(|it| it.spec);
        let Some(spec) = spec.filter(|spec| spec.selector.iter().flatten().next().is_none()) else {
            return Ok(());
        };
        if self.writer.is_dry_run() {
            let text = "the leader will point this, and the Endpoints of that name, at its Pod";
            self.writer.note::<EndpointSlice>(service, text);
            return Ok(());
        }
        let pod = self.own_pod(service).await?;
        let no_address = || format!("Pod {} has no address of the family of Service {service}", name(&pod));
        let address = address(&pod, &spec).ok_or_else(|| Failure::transient(no_address()))?;
        let wanted = build(service, &pod, address, self.port);

        let slice = self.keep::<EndpointSlice>(service, wanted.slice).await;
        let endpoints = match self.keep::<Endpoints>(service, wanted.endpoints).await {
            // Only API servers before 1.34 need them, and not every release of upstream's role has the right.
            Err(error) if error.is_forbidden() => Ok(()),
            kept => kept,
        };
        slice.map_err(about::<EndpointSlice>(service.name()))?;
        endpoints.map_err(about::<Endpoints>(service.name()))
    }

    async fn own_pod(&self, service: &Key) -> Result<Pod, Failure> {
        let unknown =
            |why: String| Failure::transient(format!("cannot point Service {service} at this replica: {why}"));
        let name = (self.pod.as_deref()).ok_or_else(|| unknown("POD_NAME is not set".to_owned()))?;
        let pod = self
            .client
            .get(&Key::new(service.namespace().unwrap_or_default(), name))
            .await?;
        pod.ok_or_else(|| unknown(format!("there is no Pod {name}")))
    }

    /// By `update`, since upstream's role has no `patch`.
    async fn keep<K: Object>(&self, key: &Key, wanted: Value) -> Result<(), ApiError> {
        if let Some(mut stored) = self.client.get::<K>(key).await? {
            stored.meta_mut().managed_fields = None;
            let before = json!(stored);
            // A slice cannot change its family.
            if before["addressType"] == wanted["addressType"] {
                let mut after = before;
                json_patch::merge(&mut after, &wanted);
                return self.writer.send(Write::replace(&stored, after)).await.map(drop);
            }
            self.writer.send(Write::delete(&stored)).await?;
        }
        self.writer.send(Write::<K>::create(wanted)).await.map(drop)
    }
}

/// The Pod's address in the Service's first family.
fn address(pod: &Pod, service: &ServiceSpec) -> Option<IpAddr> {
    let wanted = service.ip_families.iter().flatten().next();
    let all = pod.status.as_ref()?.pod_ips.iter().flatten();
    all.filter_map(|it| it.ip.parse().ok())
        .find(|address| wanted.is_none_or(|wanted| wanted == family(*address)))
}

fn family(address: IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

/// Upstream's operator looks for the port's name, and for a ready Pod with this name, uid and address.
fn build(service: &Key, pod: &Pod, address: IpAddr, port: u16) -> Wanted {
    let metadata = |labels: Value| json!({"namespace": service.namespace(), "name": service.name(), "labels": labels});
    let target = json!({"kind": "Pod", "namespace": service.namespace(), "name": name(pod), "uid": uid(pod)});
    let ports = json!([{"name": "https", "port": port, "protocol": "TCP"}]);
    let labels = json!({"kubernetes.io/service-name": service.name(), "endpointslice.kubernetes.io/managed-by": NAME});
    Wanted {
        slice: json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata(labels),
            "addressType": family(address), "ports": ports,
            "endpoints": [{"addresses": [address], "conditions": {"ready": true}, "targetRef": target}],
        }),
        endpoints: json!({
            "apiVersion": "v1", "kind": "Endpoints",
            "metadata": metadata(json!({"endpointslice.kubernetes.io/skip-mirror": "true"})),
            "subsets": [{"addresses": [{"ip": address, "targetRef": target}], "ports": ports}],
        }),
    }
}
