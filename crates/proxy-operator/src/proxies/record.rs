//! What a Proxy has that cannot be made again. A restore drops the status, so this is an annotation.

use kube_utils::meta::annotation;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{INSTALLED_ANNOTATION, Proxy},
    formats,
};

/// That there is one says that the Proxy has had its Secrets and its datastore.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// The Proxy's stamp.
    proxy: String,
    /// The kinds of those [`Editable`]s that differ from new ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) edited: Vec<String>,
}

/// A child whose edits may limit who gets in: a default resource, or the public Service.
pub(super) struct Editable {
    pub(super) kind: String,
    pub(super) name: String,
    /// One with another controller, such as the Proxy of the backup, does not count.
    pub(super) exists: bool,
    pub(super) is_edited: bool,
}

impl Record {
    /// That of the backup, while a restored Proxy has yet to get back all that it had.
    pub(super) fn restored(proxy: &Proxy) -> Option<Self> {
        let record: Self = serde_json::from_str(annotation(proxy, INSTALLED_ANNOTATION)?).ok()?;
        proxy.succeeds(&record.proxy).then_some(record)
    }

    /// The merge patch that brings it up to date.
    pub(super) fn patch(proxy: &Proxy, children: &[Editable]) -> Value {
        let edited = children.iter().filter(|it| it.is_edited);
        let record = Self {
            proxy: proxy.stamp(),
            edited: edited.map(|it| it.kind.clone()).collect(),
        };
        json!({"metadata": {"annotations": {INSTALLED_ANNOTATION: formats::json(&record)}}})
    }
}
