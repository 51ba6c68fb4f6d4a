//! A new member.

use kube::{ResourceExt, api::ObjectMeta};
use kube_utils::owner;

use crate::{
    Profile, Sandbox, SandboxWarmPool,
    api::{
        keys,
        metadata::{Strings, label, set},
    },
    blueprint::{PreparedTemplate, name_files},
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
    prefix[..prefix.floor_char_boundary(PREFIX_LIMIT)].to_owned() + &random(5)
}

fn random(length: usize) -> String {
    (0..length)
        .filter_map(|_| fastrand::choice(ALPHABET.bytes()).map(char::from))
        .collect()
}

/// Gives a new member its name, and what goes with that.
pub(super) fn name(member: &mut Sandbox, name: &str, profile: Profile) {
    member.metadata.name = Some(name.to_owned());
    // A name can come again, and an orphaned Secret may still hold the files of the earlier member's claim.
    name_files(member, &random(20));
    if profile == Profile::V0_5 {
        member.annotations_mut().insert(keys::POD_NAME.into(), name.to_owned());
    }
}

/// A new `member` that runs what an `old` one does.
pub(super) fn copy(mut member: Sandbox, old: &Sandbox) -> Sandbox {
    for key in [keys::TEMPLATE_HASH, keys::POD_TEMPLATE_HASH] {
        set(member.labels_mut(), key, label(old, key));
    }
    member.spec.blueprint = old.spec.blueprint.clone();
    member.spec.sextet.clone_from(&old.spec.sextet);
    member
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
        spec: template.spec(blueprint),
        status: None,
    }
}
