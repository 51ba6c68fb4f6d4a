use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Installation, Objects, api::Proxy};

pub(crate) fn decode<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

/// The Proxy of `examples/gate.yaml`, with `spec` merged in.
pub(crate) fn proxy(spec: &Value) -> Proxy {
    let mut proxy = testkit::documents(include_str!("../../examples/gate.yaml"))
        .pop()
        .unwrap();
    json_patch::merge(&mut proxy, &json!({"metadata": {"uid": "1"}, "spec": spec}));
    decode(&proxy)
}

/// The same, with a datastore.
pub(crate) fn installation(spec: &Value) -> Installation {
    let mut installation = Installation::new(Arc::new(proxy(spec)));
    let mut datastore = json!(installation.etcd_cluster());
    let endpoint = "https://gate-datastore-client.edge.svc.cluster.local:2379";
    datastore["status"] = json!({"ready": true, "clientEndpoint": endpoint, "clientCertSecretName": "etcd-client"});
    installation.datastore = Some(decode(&datastore));
    installation
}

/// The objects of `examples/access.yaml`, and the Proxy's defaults.
pub(crate) fn example() -> Vec<Value> {
    let defaults = installation(&json!({})).defaults();
    let mut objects = testkit::documents(include_str!("../../examples/access.yaml"));
    objects.extend([
        json!(defaults.backend),
        json!(defaults.role),
        json!(defaults.role_binding),
        json!(defaults.rpc_permission),
    ]);
    objects
}

pub(crate) fn objects(manifests: &[Value]) -> Objects {
    fn all<K: DeserializeOwned>(manifests: &[Value], kind: &str) -> Vec<K> {
        manifests
            .iter()
            .filter(|manifest| manifest["kind"] == kind)
            .map(decode)
            .collect()
    }
    Objects {
        backends: all(manifests, "Backend"),
        roles: all(manifests, "Role"),
        role_bindings: all(manifests, "RoleBinding"),
        rpc_permissions: all(manifests, "RpcPermission"),
        services: all(manifests, "Service"),
        served: [].into(),
    }
}
