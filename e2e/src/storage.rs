//! The real node's default `StorageClass`, which gives each claim a folder of its own.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, time::Duration};

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::{
    ResourceExt,
    api::{ListParams, PostParams},
};
use serde_json::{Value, json};
use testkit::{Api, Task};

/// The class's name.
pub const CLASS: &str = "standard";

const PROVISIONER: &str = "sextet.test/folder";

/// Creates the class, and provisions volumes under `disk` for as long as the result is kept.
pub async fn start(api: &Api, disk: PathBuf) -> Task {
    api.apply(&class(true)).await;
    Task::spawn(provision(api.client(), disk))
}

/// Says whether the class is the default, for the whole cluster.
pub async fn set_default(api: &Api, is_default: bool) {
    api.apply(&class(is_default)).await;
}

/// Like those of most clouds, it binds a claim only once a Pod needs it.
fn class(is_default: bool) -> Value {
    let annotations = json!({"storageclass.kubernetes.io/is-default-class": is_default.to_string()});
    json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
        "metadata": {"name": CLASS, "annotations": annotations},
        "provisioner": PROVISIONER, "volumeBindingMode": "WaitForFirstConsumer",
    })
}

async fn provision(client: kube::Client, disk: PathBuf) {
    let claims = kube::Api::<PersistentVolumeClaim>::all(client.clone());
    let volumes = kube::Api::<PersistentVolume>::all(client);
    loop {
        let all = claims
            .list(&ListParams::default())
            .await
            .map(|list| list.items)
            .unwrap_or_default();
        for claim in all.iter().filter(|claim| is_due(claim)) {
            let name = format!("pvc-{}", claim.uid().unwrap());
            // `fsGroup` does nothing to a host path, so provisioners of local folders open them to all.
            let folder = disk.join(&name);
            fs::create_dir_all(&folder).unwrap();
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
            let spec = &json!(claim.spec);
            let volume = json!({
                "metadata": {"name": name},
                "spec": {
                    "storageClassName": CLASS,
                    "accessModes": spec["accessModes"],
                    "capacity": spec["resources"]["requests"],
                    "claimRef": {"namespace": claim.namespace(), "name": claim.name_any(), "uid": claim.uid()},
                    "hostPath": {"path": folder, "type": "DirectoryOrCreate"},
                },
            });
            // It exists already while the claim is being bound.
            let _ = volumes
                .create(&PostParams::default(), &serde_json::from_value(volume).unwrap())
                .await;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

/// The volume controller names the provisioner once the scheduler has chosen a node.
fn is_due(claim: &PersistentVolumeClaim) -> bool {
    let is_unbound = claim.spec.as_ref().is_some_and(|spec| spec.volume_name.is_none());
    let provisioner = claim.annotations().get("volume.kubernetes.io/storage-provisioner");
    is_unbound && provisioner.is_some_and(|name| name == PROVISIONER)
}
