//! Finds the children of many objects at once, with one list for each kind of child.

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;
use k8s_openapi::api::apps::v1::ReplicaSet;

use super::{
    family::{Tie, ties},
    report::Entry,
};
use crate::{
    cluster::{Extent, Need, Object, Survey},
    health::{Health, State},
    kind::Kind,
};

/// With parents in more namespaces than this, one list of all is cheaper than one of each.
const MOST_NAMESPACES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    All,
    /// Only what can be at fault, and only beneath what is in trouble.
    Trouble,
}

/// Fills in each entry's children, and theirs.
pub(super) async fn children(survey: &Survey<'_>, kind: &Kind, parents: &mut [(&Object, Entry)], depth: Depth) {
    let wanted = parents
        .iter_mut()
        .filter(|(_, entry)| depth == Depth::All || entry.health.state.is_trouble());
    let (objects, mut entries): (Vec<&Object>, Vec<&mut Entry>) =
        wanted.map(|(object, entry)| (*object, entry)).unzip();
    if objects.is_empty() {
        return;
    }
    let mut ties = ties(kind);
    ties.retain(|(child, tie)| depth == Depth::All || (Health::reads_status(child) && !matches!(tie, Tie::Request)));
    let found = ties
        .iter()
        .map(|(child, tie)| Box::pin(of_kind(survey, &objects, child, *tie, depth)));
    for (parent, child) in join_all(found).await.into_iter().flatten() {
        entries[parent].children.push(child);
    }
}

/// The children of one kind, each with the index of its parent.
async fn of_kind(survey: &Survey<'_>, parents: &[&Object], kind: &Kind, tie: Tie, depth: Depth) -> Vec<(usize, Entry)> {
    let mut namespaces: BTreeSet<Option<&str>> = parents.iter().map(|it| it.metadata.namespace.as_deref()).collect();
    let is_local = !namespaces.contains(&None);
    if namespaces.len() > MOST_NAMESPACES {
        namespaces = [None].into();
    }
    let extent = if Health::reads_status(kind) {
        Extent::Whole
    } else {
        Extent::Metadata
    };
    let list = async |namespace: Option<&str>| {
        survey
            .list(kind, &tie.filter(parents, namespace), extent, Need::Detail)
            .await
    };
    let candidates: Vec<Object> = join_all(namespaces.into_iter().map(list))
        .await
        .into_iter()
        .flatten()
        .flatten()
        .collect();

    let place = |object: &Object| object.metadata.namespace.clone().filter(|_| is_local);
    let marked = parents
        .iter()
        .enumerate()
        .map(|(index, parent)| ((place(parent), tie.mark_of_parent(parent)), index));
    let by_mark: HashMap<(Option<String>, String), usize> = marked.collect();
    let (mut indexes, mut found) = (Vec::new(), Vec::new());
    for child in &candidates {
        let mut marks = tie.marks_of_child(child).into_iter();
        let Some(&parent) = marks.find_map(|mark| by_mark.get(&(place(child), mark))) else {
            continue;
        };
        let entry = Entry::of(kind, child);
        // Each rollout leaves an empty one behind.
        if !(kind.is::<ReplicaSet>() && entry.health.state == State::Inactive) {
            indexes.push(parent);
            found.push((child, entry));
        }
    }
    children(survey, kind, &mut found, depth).await;
    indexes
        .into_iter()
        .zip(found.into_iter().map(|(_, entry)| entry))
        .collect()
}
