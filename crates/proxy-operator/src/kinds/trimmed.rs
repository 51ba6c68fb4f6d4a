use std::{collections::BTreeMap, marker::PhantomData};

use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rollout::Rollout;
use crate::{access::FILES, api::CONFIG_FILE};

/// What is kept of a `config.yaml` with a Vault token, so that no plan can show that.
const HIDDEN: &str = "(hidden: it holds a Vault token)";

/// A `K` that may be a Proxy's child. Of any other, only the metadata is kept.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Whole", bound(serialize = "", deserialize = "K: Resource<DynamicType = ()>"))]
pub(crate) struct Trimmed<K> {
    metadata: ObjectMeta,
    /// As JSON, so that a repair keeps the fields that we do not know.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(crate) spec: Value,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) data: BTreeMap<String, String>,
    /// Only a Deployment has one.
    #[serde(skip)]
    pub(crate) rollout: Rollout,
    #[serde(skip)]
    kind: PhantomData<K>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: ObjectMeta,
    spec: Value,
    data: BTreeMap<String, String>,
    status: Value,
}

impl<K: Resource<DynamicType = ()>> From<Whole> for Trimmed<K> {
    fn from(whole: Whole) -> Self {
        let mut trimmed = Self {
            rollout: Rollout::of(&whole.status, whole.metadata.generation),
            metadata: whole.metadata,
            spec: whole.spec,
            data: whole.data,
            kind: PhantomData,
        };
        if trimmed
            .data
            .get(CONFIG_FILE)
            .is_some_and(|file| file.contains("\n  vault:\n"))
        {
            trimmed.data = [(CONFIG_FILE.into(), HIDDEN.into())].into();
        }
        if trimmed.owner_references().iter().all(|owner| owner.kind != "Proxy") {
            trimmed.spec = Value::Null;
            // An orphan's access files say who holds what, and its token has to go.
            if !trimmed.data.contains_key(FILES[0]) && !trimmed.holds_token() {
                trimmed.data = BTreeMap::new();
            }
        }
        trimmed
    }
}

impl<K> Trimmed<K> {
    pub(crate) fn holds_token(&self) -> bool {
        self.data.get(CONFIG_FILE).is_some_and(|file| file == HIDDEN)
    }
}

kube_utils::impl_resource!(Trimmed);
