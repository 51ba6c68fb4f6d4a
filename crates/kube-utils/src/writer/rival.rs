//! Who has undone a write, by the object's managed fields.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::api::{ListParams, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Client, Key, Object, Watch,
    client::{Kind, decode},
};

#[derive(Deserialize)]
struct Managed {
    metadata: ObjectMeta,
}

/// Reads the object by a list, which every role with a cache allows.
pub(super) async fn find<K: Object>(client: &Client, key: &Key, us: &str, body: &Value) -> Option<String> {
    let params = ListParams {
        field_selector: Watch::one(key).field_selector(),
        ..ListParams::default()
    };
    let mut entries = Vec::new();
    let mut keep = |json: &[u8]| {
        entries.extend(decode::<Managed>(json)?.metadata.managed_fields.unwrap_or_default());
        Ok(())
    };
    let listed = client
        .list_raw(&Kind::of::<K>(), key.namespace(), params, &mut keep)
        .await;
    listed.ok()?;
    latest_manager(&entries, us, body)
}

/// The last to set one of the fields in `body`. One that only removes fields leaves no trace.
fn latest_manager(entries: &[ManagedFieldsEntry], us: &str, body: &Value) -> Option<String> {
    let has_ours = |entry: &&ManagedFieldsEntry| entry.fields_v1.as_ref().is_some_and(|set| overlaps(&set.0, body));
    let others = entries.iter().filter(|entry| entry.manager.as_deref() != Some(us));
    others.filter(has_ours).max_by_key(|entry| &entry.time)?.manager.clone()
}

fn overlaps(managed: &Value, body: &Value) -> bool {
    let Value::Object(fields) = body else { return true };
    let is_whole = managed.as_object().is_some_and(serde_json::Map::is_empty);
    let has = |(name, field): (&String, &Value)| managed.get(format!("f:{name}")).is_some_and(|it| overlaps(it, field));
    is_whole || fields.iter().any(has)
}
