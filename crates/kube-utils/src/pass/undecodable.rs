//! The status of an object that does not fit its type.

use std::marker::PhantomData;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::{
    ApiError, Cache, Client, Key, Object, Write, Writer,
    client::without_managed_fields,
    status::{State, Summary},
};

/// A `K` without its spec.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
struct StatusOnly<K> {
    #[serde(deserialize_with = "without_managed_fields")]
    metadata: ObjectMeta,
    #[serde(default)]
    status: Summary,
    #[serde(skip)]
    kind: PhantomData<K>,
}

pub(super) async fn report<K: Object>(
    client: &Client,
    cache: &Cache<K>,
    writer: &Writer,
    key: &Key,
    state: &State,
    now: Timestamp,
) -> Result<(), ApiError> {
    let Some(object) = client.get::<StatusOnly<K>>(key).await? else {
        return Ok(());
    };
    // It may have been mended since the cache saw it.
    if !matches!(cache.fetch(key).await, Err(ApiError::Undecodable(_))) {
        return Ok(());
    }
    let mut status = object.status.clone();
    state.write_to(&mut status, object.metadata.generation, now);
    writer.send(Write::status(&object, &status)).await.map(drop)
}

crate::impl_resource!(StatusOnly);
