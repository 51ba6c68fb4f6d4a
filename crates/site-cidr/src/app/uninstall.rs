//! `--remove-finalizers`, for when no controller is left to remove them.

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use kube_utils::{
    Client, Key, Object, finalizer,
    meta::is_deleting,
    scope::{claim_of_cluster, holder},
    shell::Fatal,
};
use serde_json::json;

use crate::{
    api::{GatewayPool, PROTECTION_FINALIZER, Site},
    options::NAME,
};

/// A leader that was told to stop has done so by then.
const WINDING_DOWN: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 5;

pub(super) fn lease_key(text: &str) -> Result<Key, &'static str> {
    let parts = text.split_once('/');
    let parts = parts.filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty());
    parts
        .map(|(namespace, name)| Key::new(namespace, name))
        .ok_or("want NAMESPACE/NAME, such as unbounded-system/unbounded-net-controller")
}

/// Does nothing while a controller leads by the Lease `election`, or another installation has the cluster.
pub(super) async fn remove_finalizers(client: &Client, election: &Key) -> Result<(), Fatal> {
    if let Some(controller) = remaining_controller(client, election).await? {
        tracing::warn!(controller, "a controller is still at work, so the finalizers stay");
        return Ok(());
    }
    release_all::<Site>(client).await?;
    release_all::<GatewayPool>(client).await
}

/// An uninstall takes the leader's rights first, so that its Lease usually has to run out.
async fn remaining_controller(client: &Client, election: &Key) -> Result<Option<String>, Fatal> {
    let holder_of = |lease: Option<&Lease>| holder(lease?, Timestamp::now()).map(str::to_owned);
    let started = Instant::now();
    let mut last_version = None;
    loop {
        let claim = client.get(&claim_of_cluster(NAME)).await?;
        if let Some(other) = holder_of(claim.as_ref()).filter(|holder| *holder != election.to_string()) {
            return Ok(Some(other));
        }
        let lease = client.get(election).await?;
        let Some(leader) = holder_of(lease.as_ref()) else {
            return Ok(None);
        };
        let version = lease.and_then(|lease| lease.metadata.resource_version);
        if last_version.is_none() {
            tracing::info!(leader, "waiting to see whether the leader has stopped");
        } else if version != last_version && started.elapsed() > WINDING_DOWN {
            return Ok(Some(leader));
        }
        last_version = version;
        tokio::time::sleep(POLL).await;
    }
}

/// It reads only metadata, so that an object that does not decode is let go too.
async fn release_all<K: Object + Debug>(client: &Client) -> Result<(), Fatal> {
    let (objects, kind) = (Api::<K>::all(client.kube()), K::kind(&()));
    for _ in 0..ATTEMPTS {
        let listed = match objects.list_metadata(&ListParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => return Ok(()),
            listed => listed?,
        };
        let mut is_done = true;
        for object in listed.iter().filter(|it| finalizer::has(*it, PROTECTION_FINALIZER)) {
            let name = object.name_any();
            // It would go at once, and take its members' slices and kube-proxy along.
            if is_deleting(object) {
                tracing::warn!("{kind} {name} keeps its finalizer: it is being deleted, and had members");
                continue;
            }
            let mut rest = object.finalizers().to_vec();
            rest.retain(|it| it != PROTECTION_FINALIZER);
            let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "finalizers": rest}});
            match objects
                .patch_metadata(&name, &PatchParams::default(), &Patch::Merge(patch))
                .await
            {
                Ok(_) => tracing::info!("removed the finalizer of {kind} {name}"),
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => is_done = false,
                Err(error) => return Err(format!("cannot remove the finalizer of {kind} {name}: {error}").into()),
            }
        }
        if is_done {
            return Ok(());
        }
    }
    Err(format!("cannot remove the finalizer of every {kind}: something keeps changing them").into())
}
