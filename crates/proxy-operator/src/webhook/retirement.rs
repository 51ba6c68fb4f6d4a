//! Stores every object at `v1alpha2`, and then lets the CRDs do without a conversion webhook.

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, WebhookClientConfig},
    apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta, Patch, PatchParams},
};
use kube_utils::{Client, Key, shell::Fatal};
use serde_json::{Value, json};

use crate::{
    api::{DEFINITIONS, GROUP, OLD_API_VERSION},
    kinds::ConfigMap,
};

const MANAGER: &str = "proxy-operator-retirement";
const OLD: &str = "v1alpha1";
const CURRENT: &str = "v1alpha2";
const PAGE: u32 = 200;
/// A controller may write an object between our read and our write.
const ATTEMPTS: usize = 5;

/// With a `service`, only the CRDs that call it are changed, and none is while the ConfigMap `veto` exists. It can
/// be run again after any failure.
pub(crate) async fn retire(client: &Client, service: Option<&Key>, veto: Option<&Key>) -> Result<(), Fatal> {
    if let Some(veto) = veto
        && client.get::<ConfigMap>(veto).await?.is_some()
    {
        tracing::warn!("ConfigMap {veto} says that the installation stays, so the CRDs keep its webhook");
        return Ok(());
    }
    let client = &client.kube();
    let definitions = Api::<CustomResourceDefinition>::all(client.clone());
    for name in DEFINITIONS {
        let found = definitions.get_opt(name).await?;
        if let Some(found) = found.filter(|found| service.is_none_or(|service| calls(found, service))) {
            let mut outcome = retire_kind(client, &found).await;
            for _ in 1..ATTEMPTS {
                if outcome.as_ref().is_err_and(is_conflict) {
                    outcome = retire_kind(client, &definitions.get(name).await?).await;
                }
            }
            outcome.map_err(|error| format!("{name}: {error}"))?;
            tracing::info!(crd = name, "needs no conversion any more");
        }
    }
    Ok(())
}

/// How the API server reaches the definition's conversion webhook, if it has one.
fn client_config(definition: &CustomResourceDefinition) -> Option<&WebhookClientConfig> {
    let conversion = definition.spec.conversion.as_ref()?;
    conversion.webhook.as_ref()?.client_config.as_ref()
}

fn calls(definition: &CustomResourceDefinition, service: &Key) -> bool {
    let called = client_config(definition).and_then(|config| config.service.as_ref());
    called.is_some_and(|called| Key::new(&called.namespace, &called.name) == *service)
}

fn is_conflict(error: &Fatal) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}

async fn retire_kind(client: &kube::Client, definition: &CustomResourceDefinition) -> Result<(), Fatal> {
    let stored = definition.status.as_ref().and_then(|it| it.stored_versions.as_ref());
    let has_old = stored.into_iter().flatten().any(|version| version == OLD);
    let mut versions = definition.spec.versions.clone();
    if !versions
        .iter()
        .any(|version| version.storage && version.name == CURRENT)
    {
        return Err(format!("it does not store {CURRENT}; upgrade the CRD first").into());
    }
    if has_old && client_config(definition).is_none() {
        let advice = "install the chart with webhook.enabled=true first";
        return Err(format!("objects may be stored as {OLD}, and nothing converts them; {advice}").into());
    }
    store_anew(client, definition, has_old).await?;

    let definitions = Api::<CustomResourceDefinition>::all(client.clone());
    let name = definition.name_any();
    let status = json!({
        "metadata": {"resourceVersion": definition.resource_version()},
        "status": {"storedVersions": [CURRENT]},
    });
    let migrated = definitions
        .patch_status(&name, &params(), &Patch::Merge(status))
        .await?;
    for version in &mut versions {
        version.served &= version.name != OLD;
    }
    let spec = json!({
        "metadata": {"resourceVersion": migrated.resource_version()},
        "spec": {"conversion": null, "versions": versions},
    });
    let retired = definitions.patch(&name, &params(), &Patch::Merge(spec)).await?;
    // Fields that we owned would be a conflict in the next server-side apply. The status of a CRD that has just
    // changed may be written meanwhile, so this has no precondition.
    if let Some(rest) = managers_without(&retired.metadata, |it| it.manager.as_deref() == Some(MANAGER)) {
        let patch = json!({"metadata": {"managedFields": rest}});
        definitions.patch(&name, &params(), &Patch::Merge(patch)).await?;
    }
    Ok(())
}

/// The API server stores an object at the current version even after a patch that changes nothing.
async fn store_anew(client: &kube::Client, definition: &CustomResourceDefinition, all: bool) -> kube::Result<()> {
    let names = &definition.spec.names;
    let kind = GroupVersionKind::gvk(GROUP, CURRENT, &names.kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, &names.plural);
    let everywhere = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let mut page = ListParams::default().limit(PAGE);
    loop {
        let listed = everywhere.list(&page).await?;
        for object in &listed.items {
            // A server-side apply has to convert the object to the version of each of its managers.
            let is_old = |it: &ManagedFieldsEntry| it.api_version.as_deref() == Some(OLD_API_VERSION);
            let patch = match managers_without(&object.metadata, is_old) {
                Some(rest) => {
                    json!({"metadata": {"resourceVersion": object.resource_version(), "managedFields": rest}})
                }
                None if all => json!({}),
                None => continue,
            };
            let namespace = object.namespace().unwrap_or_default();
            let beside = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &resource);
            match beside.patch(&object.name_any(), &params(), &Patch::Merge(patch)).await {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                outcome => drop(outcome?),
            }
        }
        page.continue_token = listed.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(());
        }
    }
}

/// The managed fields without those entries, if there are any such.
fn managers_without(metadata: &ObjectMeta, is_dropped: impl Fn(&ManagedFieldsEntry) -> bool) -> Option<Value> {
    let all = metadata.managed_fields.as_ref()?;
    let rest: Vec<&ManagedFieldsEntry> = all.iter().filter(|entry| !is_dropped(entry)).collect();
    // An empty list would leave them as they are.
    (rest.len() < all.len()).then(|| if rest.is_empty() { json!([{}]) } else { json!(rest) })
}

fn params() -> PatchParams {
    PatchParams {
        field_manager: Some(MANAGER.to_owned()),
        ..PatchParams::default()
    }
}
