//! The calls that read keys.

use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use futures::{StreamExt, TryStreamExt, stream};
use kube_utils::text::hex;
use prost::Message;
use tonic::{Request, codegen::http::uri::PathAndQuery, metadata::MetadataValue};
use tonic_prost::ProstCodec;

use super::{Batch, Client, Contents, EtcdError, Event, KeyValue, Watch, messages as wire};

/// As a key and as the end of a range together, it stands for all keys.
const LOWEST: u8 = 0;
const PAGE_DEADLINE: Duration = Duration::from_mins(1);
const PAGE_BYTES: u64 = 1 << 20;
/// A page can be limited only by its number of keys. Two of the largest values still fit in a message.
const FEWEST_KEYS: u64 = 2;
const MOST_KEYS: u64 = 4096;

impl Client {
    pub(super) async fn watch_all(&self, revision: i64) -> Result<Watch, EtcdError> {
        let create = wire::NewWatch {
            key: vec![LOWEST],
            end: vec![LOWEST],
            revision,
            fragments: true,
        };
        let mut request = Request::new(stream::iter([wire::WatchRequest { create }]).chain(stream::pending()));
        // Otherwise a member that is cut off would just report nothing.
        request
            .metadata_mut()
            .insert("hasleader", MetadataValue::from_static("true"));
        let path = PathAndQuery::from_static("/etcdserverpb.Watch/Watch");
        let replies = self
            .grpc()
            .await?
            .streaming(request, path, ProstCodec::default())
            .await?;
        let client = self.clone();
        let batches = replies.into_inner().err_into::<EtcdError>().map(move |reply| {
            let _keeps_the_route = &client;
            batch(reply?)
        });
        Ok(batches.boxed())
    }

    pub(super) async fn read_all(&self, revision: i64) -> Result<Contents, EtcdError> {
        let mut request = wire::RangeRequest {
            key: vec![LOWEST],
            end: vec![LOWEST],
            limit: FEWEST_KEYS,
            revision,
        };
        let mut hash = Context::new(&SHA256);
        let mut keys = 0;
        loop {
            let page: wire::Range = match self
                .call("/etcdserverpb.KV/Range", request.clone(), PAGE_DEADLINE)
                .await
            {
                // The values have become larger, and the page too large.
                Err(EtcdError::Refused(_)) if request.limit > FEWEST_KEYS => {
                    request.limit = FEWEST_KEYS;
                    continue;
                }
                page => page?,
            };
            let mut bytes = 1;
            for entry in &page.entries {
                let length = entry.len() as u64;
                hash.update(&length.to_be_bytes());
                hash.update(entry);
                keys += 1;
                bytes += length;
            }
            let Some(last) = page.entries.last().filter(|_| page.has_more) else {
                let hash = hex(hash.finish().as_ref());
                return Ok(Contents { keys, hash });
            };
            request.key = KeyValue::decode(&**last).map_err(|_| malformed())?.key;
            request.key.push(LOWEST);
            request.limit = (request.limit * PAGE_BYTES / bytes).clamp(FEWEST_KEYS, MOST_KEYS.min(2 * request.limit));
        }
    }
}

fn batch(reply: wire::Watched) -> Result<Batch, EtcdError> {
    let is_compacted = reply.compacted_at != 0;
    if reply.is_cancelled && !is_compacted {
        return Err(EtcdError::Refused(format!(
            "the watch has ended: {}",
            reply.cancel_reason
        )));
    }
    let event = |bytes| Event::decode(bytes).ok().filter(|event| event.kv.mod_revision > 0);
    let events: Option<_> = reply.events.into_iter().map(event).collect();
    Ok(Batch {
        cluster_id: reply.header.cluster_id,
        events: events.ok_or_else(malformed)?,
        is_fragment: reply.is_fragment,
        is_compacted,
    })
}

fn malformed() -> EtcdError {
    EtcdError::Refused("etcd has sent a malformed key".to_owned())
}
