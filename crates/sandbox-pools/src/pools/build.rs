//! A new member.

use kube::{ResourceExt, api::ObjectMeta};
use kube_utils::owner;

use crate::{
    Sandbox, SandboxWarmPool,
    api::{
        SandboxSpec, keys,
        metadata::{Strings, set},
    },
    blueprint::PreparedTemplate,
    name_hash,
};

/// The API server cuts a `generateName` to this, which leaves room for five more characters.
const PREFIX_LIMIT: usize = 58;
/// Without vowels, so that no word comes up.
const ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";

/// A name as the API server would generate it. Choosing it here lets a create whose answer was lost
/// be repeated without making a second member.
pub(super) fn fresh_name(pool: &SandboxWarmPool) -> String {
    let prefix = pool.name_any() + "-";
    let prefix = prefix[..prefix.floor_char_boundary(PREFIX_LIMIT)].chars();
    prefix
        .chain((0..5).filter_map(|_| fastrand::choice(ALPHABET.bytes()).map(char::from)))
        .collect()
}

/// A member without its name.
pub(crate) fn member(
    pool: &SandboxWarmPool,
    template: &PreparedTemplate,
    evictable: bool,
    trace: Option<&str>,
) -> Sandbox {
    let hashes = [
        (keys::WARM_POOL, name_hash(&pool.name_any())),
        (keys::TEMPLATE_REF_HASH, template.ref_hash.clone()),
        (keys::TEMPLATE_HASH, template.hash.clone()),
        (keys::POD_TEMPLATE_HASH, template.pod_hash.clone()),
    ];
    let mut labels: Strings = hashes.into_iter().map(|(key, hash)| (key.into(), hash)).collect();
    let mut blueprint = template.secured.clone();
    let mut pod = blueprint.pod_template.metadata();
    pod.labels.extend(labels.clone());
    if evictable {
        pod.annotations
            .entry(keys::SAFE_TO_EVICT.into())
            .or_insert_with(|| "true".into());
    }
    blueprint.pod_template.set_metadata(&pod);
    labels.extend([
        (keys::LAUNCH_TYPE.into(), "warm".into()),
        (keys::CREATED_BY.into(), "controller".into()),
    ]);
    let mut annotations = template.annotations();
    set(&mut annotations, keys::TRACE_CONTEXT, trace);
    Sandbox {
        metadata: ObjectMeta {
            namespace: pool.namespace(),
            generate_name: Some(pool.name_any() + "-"),
            labels: Some(labels),
            annotations: Some(annotations),
            owner_references: Some(vec![owner::reference(pool)]),
            ..ObjectMeta::default()
        },
        spec: SandboxSpec {
            blueprint,
            ..SandboxSpec::default()
        },
        status: None,
    }
}
