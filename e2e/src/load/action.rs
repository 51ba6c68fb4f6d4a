use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use serde_json::Value;
use testkit::{Api, key_of};

const CREATES_AT_ONCE: usize = 16;

/// One thing that a user does.
#[derive(Debug)]
pub enum Action {
    /// Creates an object.
    Create(Value),
    /// Creates or updates an object.
    Apply(Value),
    /// Sends a merge patch to the object of this kind and key.
    Patch(&'static str, String, Value),
    /// Deletes the object of this kind and key.
    Delete(&'static str, String),
    /// Deletes the n-th object of a kind in a namespace, counting round and round.
    DeleteAny(&'static str, &'static str, usize),
}

impl Action {
    /// Returns false if an object was missing or in the way, or the API server was not up to it.
    pub async fn take(&self, api: &Api) -> bool {
        match self.send(api).await {
            Ok(is_taken) => is_taken,
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 422) => panic!("{self:?}: {status:?}"),
            Err(_) => false,
        }
    }

    async fn send(&self, api: &Api) -> kube::Result<bool> {
        let locate = async |kind: &str, key: &str| {
            let (namespace, name) = key
                .split_once('/')
                .map_or((None, key), |(first, rest)| (Some(first), rest));
            (api.collection(kind, namespace).await, name.to_owned())
        };
        match self {
            Self::Create(object) => {
                let group = object["apiVersion"]
                    .as_str()
                    .unwrap()
                    .split_once('/')
                    .unwrap_or_default()
                    .0;
                let (objects, _) = locate(
                    &format!("{}.{group}", object["kind"].as_str().unwrap()),
                    &key_of(object),
                )
                .await;
                objects
                    .create(&PostParams::default(), &serde_json::from_value(object.clone()).unwrap())
                    .await?;
            }
            Self::Apply(object) => drop(api.try_apply(object).await?),
            Self::Patch(kind, key, patch) => {
                let (objects, name) = locate(kind, key).await;
                objects
                    .patch(&name, &PatchParams::default(), &Patch::Merge(patch))
                    .await?;
            }
            Self::Delete(kind, key) => {
                let (objects, name) = locate(kind, key).await;
                objects.delete(&name, &DeleteParams::background()).await?;
            }
            Self::DeleteAny(kind, namespace, nth) => {
                let objects = api.collection(kind, Some(namespace)).await;
                let listed = objects.list_metadata(&ListParams::default()).await?;
                let Some(victim) = listed.items.iter().cycle().nth(*nth) else {
                    return Ok(false);
                };
                objects
                    .delete(victim.metadata.name.as_deref().unwrap(), &DeleteParams::background())
                    .await?;
            }
        }
        Ok(true)
    }
}

/// Creates many objects, and their namespaces.
pub async fn create_all(api: &Api, objects: Vec<Value>) {
    let namespaces: BTreeSet<&str> = objects
        .iter()
        .filter_map(|object| object["metadata"]["namespace"].as_str())
        .collect();
    stream::iter(namespaces)
        .for_each_concurrent(CREATES_AT_ONCE, |namespace| api.ensure_namespace(namespace))
        .await;
    let create = async |object| _ = Action::Create(object).send(api).await.unwrap();
    stream::iter(objects).for_each_concurrent(CREATES_AT_ONCE, create).await;
}
