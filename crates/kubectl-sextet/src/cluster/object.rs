//! An object of any kind, which always decodes: its spec and status stay text until someone needs them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube_utils::Key;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

#[derive(Debug, Deserialize)]
pub(crate) struct Object {
    pub(crate) metadata: Metadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// Without the managed fields, which are large, and are nested as deeply as a free-form spec is.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) uid: String,
    pub(crate) generation: Option<i64>,
    pub(crate) creation_timestamp: Option<Timestamp>,
    pub(crate) deletion_timestamp: Option<Timestamp>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) owner_references: Vec<Owner>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Owner {
    pub(crate) uid: String,
}

impl Object {
    pub(crate) fn key(&self) -> Key {
        let name = &self.metadata.name;
        self.metadata
            .namespace
            .as_ref()
            .map_or_else(|| Key::cluster(name), |namespace| Key::new(namespace, name))
    }

    pub(crate) fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.get(name).map(String::as_str)
    }

    pub(crate) fn spec<T: DeserializeOwned + Default>(&self) -> serde_json::Result<T> {
        part(self.spec.as_deref())
    }

    pub(crate) fn status<T: DeserializeOwned + Default>(&self) -> serde_json::Result<T> {
        part(self.status.as_deref())
    }
}

fn part<T: DeserializeOwned + Default>(json: Option<&RawValue>) -> serde_json::Result<T> {
    json.map_or_else(|| Ok(T::default()), |json| serde_json::from_str(json.get()))
}
