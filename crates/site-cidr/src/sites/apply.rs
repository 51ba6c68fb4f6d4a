//! Writes a Site's slices, one at a time.

use std::sync::Arc;

use kube::core::ObjectMeta;
use kube_utils::{Failure, Pass, Write, meta::name};

use super::{
    build::child,
    order::{SliceWrite, next_write},
};
use crate::api::{Site, SiteNodeSlice};

/// `stored` follows each write, also if a later one fails.
pub(super) async fn keep_slices(
    pass: &Pass<Site>,
    desired: &[SiteNodeSlice],
    stored: &mut Vec<Arc<SiteNodeSlice>>,
) -> Result<(), Failure> {
    let site = &**pass.object();
    // No slice needs more than two writes.
    for _ in 0..=2 * (desired.len() + stored.len()) {
        let before = stored.clone();
        match next_write(site, desired, before.iter().map(Arc::as_ref)) {
            None => return Ok(()),
            Some(SliceWrite::Keep(slice)) => {
                let found = before.iter().find(|found| name(&***found) == name(&*slice));
                let kept = pass.children().keep_found(site, found.cloned(), &child(&slice)).await?;
                stored.retain(|other| name(&**other) != name(&*slice));
                // What admission has made of it counts as what was asked for.
                let mut accepted = *slice;
                accepted.metadata = ObjectMeta {
                    owner_references: accepted.metadata.owner_references,
                    ..kept.object.metadata.clone()
                };
                stored.push(Arc::new(accepted));
            }
            Some(SliceWrite::Delete(slice)) => {
                pass.children().delete(site, Write::delete(slice)).await?;
                stored.retain(|other| name(&**other) != name(slice));
            }
        }
    }
    Err(Failure::transient("the slices do not come to rest"))
}
