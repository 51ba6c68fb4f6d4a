//! Takes the steps that are due for children.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    child::{Child, Relation, Step},
    error::{ChildError, INVALID_RETRY},
};
use crate::{
    ApiError, Cache, Key, Memory, Object, Write, Writer, meta, owner, status::UNOBSERVED, writer::overwritten,
};

/// An owner with more children in trouble than this forgets them all, and so tries each once more.
const REMEMBERED: usize = 256;
/// A retry must not find its own refusal still standing.
const TIMER_SLACK: Duration = Duration::from_secs(1);

/// Keeps the children of the `O`s in a cache. Get one from [`Runtime::children`](crate::Runtime::children),
/// or from a [`Pass`](crate::Pass).
///
/// A cache can show children gone before it shows their owner gone. So the owner is read live before a
/// child is adopted or deleted, and before one is created, unless the owner is new.
pub struct Children<O> {
    owners: Cache<O>,
    writer: Writer,
    memory: Memory<HashMap<(String, Key), Futile>>,
    /// Whether a create has failed for an owner that is still new.
    is_doubted: Memory<bool>,
}

/// A child as it now is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Kept<K> {
    /// The object, which may be terminating.
    pub object: Arc<K>,
    /// Whether this call created it.
    pub is_new: bool,
}

/// A write that is not worth sending again.
#[derive(Clone)]
enum Futile {
    /// Admission has changed what we sent, and would do so again.
    Mutated { fingerprint: u64 },
    Invalid {
        fingerprint: u64,
        error: ApiError,
        /// The owner's. An edit gives each of its children another try at once.
        generation: Option<i64>,
        failures: u32,
        retry_at: Instant,
    },
}

impl<O> Clone for Children<O> {
    fn clone(&self) -> Self {
        Self {
            owners: self.owners.clone(),
            writer: self.writer.clone(),
            memory: self.memory.clone(),
            is_doubted: self.is_doubted.clone(),
        }
    }
}

impl<O: Object> Children<O> {
    pub(crate) fn new(owners: &Cache<O>, writer: Writer) -> Self {
        Self {
            owners: owners.clone(),
            writer,
            memory: Memory::default().follow(owners),
            is_doubted: Memory::default().follow(owners),
        }
    }

    /// The same, with an [urgent](Writer::urgent) writer.
    pub fn urgent(&self) -> Self {
        Self {
            writer: self.writer.urgent(),
            ..self.clone()
        }
    }

    /// Like [`Cache::find`], but it sends no read for an owner that has had no pass, whose children seldom exist.
    ///
    /// If the name is taken after all, the create fails as a lost race, and the next pass reads. So act on `None`
    /// only by creating that child with [`keep_found`](Self::keep_found), and not by applying it.
    pub async fn find<K: Object>(&self, owner: &O, cache: &Cache<K>, key: &Key) -> Result<Option<Arc<K>>, ApiError> {
        let is_unseen = cache.get(key).is_none() && cache.undecodable(key).is_none() && cache.is_available();
        if is_unseen && self.writer.has_next_pass() && is_new(owner) && !self.is_doubted.get(owner) {
            return Ok(None);
        }
        cache.find(key).await
    }

    /// Creates, adopts or repairs `child`, as it needs. It is looked for with [`Cache::find`].
    pub async fn keep<K: Object>(&self, owner: &O, cache: &Cache<K>, child: &Child) -> Result<Kept<K>, ChildError> {
        let key = child.key(owner);
        let found = cache.find(&key).await.map_err(ChildError::during::<K>("get", &key))?;
        self.keep_found(owner, found, child).await
    }

    /// The same for a caller that has looked already, and has decided on what it `found`.
    pub async fn keep_found<K: Object>(
        &self,
        owner: &O,
        found: Option<Arc<K>>,
        child: &Child,
    ) -> Result<Kept<K>, ChildError> {
        let Some(found) = found else {
            return self.create(owner, child).await;
        };
        let object = match child.step(owner, Some(&*found)) {
            Step::Leave | Step::Create(_) => found,
            Step::Namesake => return Err(ChildError::namesake(owner, &*found)),
            Step::Patch(patch) => Box::pin(self.repair(owner, found, child, patch)).await?,
            Step::Recreate if self.is_admitted(owner, child, &*found, &child.manifest(owner)) => found,
            Step::Recreate => {
                return match self.delete(owner, Write::delete(&*found)).await? {
                    None => self.create(owner, child).await,
                    Some(_) => Err(ChildError::Terminating(format!("{} {}", K::kind(&()), child.name()))),
                };
            }
        };
        Ok(Kept { object, is_new: false })
    }

    /// Adopts `found` if it may, and changes nothing else. It is for an owner that is paused or refused: its
    /// deletion must still take along the children that a restore has left without an owner. Returns the child
    /// as it then is.
    pub async fn adopt<K: Object>(
        &self,
        owner: &O,
        found: Option<Arc<K>>,
        child: &Child,
    ) -> Result<Option<Arc<K>>, ChildError> {
        match &found {
            Some(orphan) if child.relation(owner, &**orphan) == Relation::Adoptable => {
                Ok(Some(self.keep_found(owner, found, &child.for_adoption()).await?.object))
            }
            _ => Ok(found),
        }
    }

    /// Makes `wanted` the only children that `owner` controls in `cache`. It prunes first, since that
    /// ends access and frees names. A child that fails holds up no other; the first error is returned.
    pub async fn keep_only<K: Object>(
        &self,
        owner: &O,
        cache: &Cache<K>,
        wanted: &[Child],
    ) -> Result<Vec<Kept<K>>, ChildError> {
        let mut controlled = cache.owned_by(owner);
        controlled.retain(|child| owner::controls(owner, &**child));
        let pruned = self.prune(owner, &controlled, wanted).await;
        let mut outcomes = Vec::new();
        for child in wanted {
            outcomes.push(self.keep(owner, cache, child).await);
        }
        pruned.and(outcomes.into_iter().collect())
    }

    /// Deletes those of `ours` that are not `wanted`. The caller vouches that they are the owner's.
    pub async fn prune<K: Object>(&self, owner: &O, ours: &[Arc<K>], wanted: &[Child]) -> Result<(), ChildError> {
        let wanted: HashSet<Key> = wanted.iter().map(|child| child.key(owner)).collect();
        let mut outcome = Ok(());
        for stale in ours.iter().filter(|child| !wanted.contains(&Key::of(&***child))) {
            let deleted = self.delete(owner, Write::delete(&**stale)).await;
            outcome = outcome.and(deleted.map(drop));
        }
        outcome
    }

    /// Deletes the child called `name`, if `cache` has one that `owner` controls.
    pub async fn remove<K: Object>(&self, owner: &O, cache: &Cache<K>, name: &str) -> Result<(), ChildError> {
        match cache.get(&Key::of(owner).sibling(name)) {
            Some(child) if owner::controls(owner, &*child) => {
                self.delete(owner, Write::delete(&*child)).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Sends a [`Write::delete`] of a child, for which the caller vouches. Returns the child if it stays
    /// for now, for a grace period or a finalizer.
    pub async fn delete<K: Object>(&self, owner: &O, write: Write<'_, K>) -> Result<Option<Arc<K>>, ChildError> {
        let key = write.key();
        let deleted = async {
            // An owner that is known to be going is being finalized.
            if !meta::is_deleting(owner) && !write.current().is_some_and(meta::is_deleting) {
                self.confirm(owner).await?;
            }
            self.writer.send(write).await
        };
        let last = Box::pin(deleted)
            .await
            .map_err(ChildError::during::<K>("delete", &key))?;
        Ok(meta::is_deleting(&last).then(|| Arc::new(last)))
    }

    /// Takes the reference to `owner` from `child`, if it has one, so that it outlives `owner`.
    pub async fn release<K: Object>(&self, owner: &O, child: &K) -> Result<K, ChildError> {
        let patch = json!({"metadata": {"ownerReferences": owner::released(owner, child)}});
        let released = self.writer.send(Write::patch(child, patch)).await;
        released.map_err(ChildError::during::<K>("release", &Key::of(child)))
    }

    async fn create<K: Object>(&self, owner: &O, child: &Child) -> Result<Kept<K>, ChildError> {
        let manifest = child.manifest(owner);
        let fingerprint = fingerprint(&manifest, None::<&K>);
        let write = if child.is_applied {
            Write::apply(None, manifest)
        } else {
            Write::create(manifest)
        };
        let created = Box::pin(self.send(owner, child, write, fingerprint)).await;
        if created.is_err() && is_new(owner) {
            self.is_doubted
                .edit(&self.owners, owner, |is_doubted| *is_doubted = true);
        }
        let object = created.map_err(ChildError::during::<K>("create", &child.key(owner)))?;
        Ok(Kept {
            object: Arc::new(object),
            is_new: true,
        })
    }

    async fn repair<K: Object>(
        &self,
        owner: &O,
        found: Arc<K>,
        child: &Child,
        patch: Value,
    ) -> Result<Arc<K>, ChildError> {
        if self.is_admitted(owner, child, &*found, &patch) {
            return Ok(found);
        }
        let fingerprint = fingerprint(&patch, Some(&*found));
        let fits_any_version = child.fits_any_version && patch["metadata"].get("ownerReferences").is_none();
        let write = if child.is_applied {
            Write::apply(Some(&*found), child.manifest(owner))
        } else {
            Write::patch(&*found, patch)
        };
        let write = if fits_any_version { write.any_version() } else { write };
        let repaired = self.send(owner, child, write, fingerprint).await;
        repaired
            .map(Arc::new)
            .map_err(ChildError::during::<K>("update", &child.key(owner)))
    }

    /// Whether `found` differs from `wanted` only as it did right after our last write.
    fn is_admitted<K: Object>(&self, owner: &O, child: &Child, found: &K, wanted: &Value) -> bool {
        let earlier = self.recall::<K>(owner, child);
        matches!(earlier, Some(Futile::Mutated { fingerprint: it }) if it == fingerprint(wanted, Some(found)))
    }

    /// Sends `write` unless it has just been found invalid, and remembers if it was in vain.
    async fn send<K: Object>(&self, owner: &O, child: &Child, write: Write<'_, K>, asked: u64) -> Result<K, ApiError> {
        let earlier = self.recall::<K>(owner, child);
        let failures = match &earlier {
            Some(Futile::Invalid {
                fingerprint,
                error,
                generation,
                failures,
                retry_at,
            }) if *fingerprint == asked && *generation == owner.meta().generation => {
                if Instant::now() + TIMER_SLACK < *retry_at {
                    return Err(error.clone());
                }
                failures.saturating_add(1)
            }
            _ => 1,
        };
        if write.current().is_none() && !child.is_unconfirmed && !is_new(owner) {
            self.confirm(owner).await?;
        }
        let write = if child.is_lenient { write.lenient() } else { write };
        let write = if child.is_repeat { write.as_repeat() } else { write };
        let outcome = self.writer.send(write).await;
        let futile = match &outcome {
            Ok(_) if self.writer.is_dry_run() => None,
            Ok(stored) => match child.step(owner, Some(stored)) {
                Step::Patch(rest) => Some(Futile::Mutated {
                    fingerprint: fingerprint(&rest, Some(stored)),
                }),
                Step::Recreate => Some(Futile::Mutated {
                    fingerprint: fingerprint(&child.manifest(owner), Some(stored)),
                }),
                _ => None,
            },
            Err(error) if error.is_invalid() => Some(Futile::Invalid {
                fingerprint: asked,
                error: error.clone(),
                generation: owner.meta().generation,
                failures,
                retry_at: Instant::now() + INVALID_RETRY.after(failures),
            }),
            Err(_) => return outcome,
        };
        if earlier.is_some() || futile.is_some() {
            self.remember::<K>(owner, child, futile);
        }
        outcome
    }

    async fn confirm(&self, owner: &O) -> Result<(), ApiError> {
        // A plan's caches have only just been listed.
        if self.writer.is_dry_run() {
            Ok(())
        } else {
            self.owners.confirm(owner).await
        }
    }

    fn recall<K: Object>(&self, owner: &O, child: &Child) -> Option<Futile> {
        self.memory
            .get(owner)
            .remove(&(K::kind(&()).into_owned(), child.key(owner)))
    }

    fn remember<K: Object>(&self, owner: &O, child: &Child, futile: Option<Futile>) {
        let subject = (K::kind(&()).into_owned(), child.key(owner));
        self.memory.edit(&self.owners, owner, |all| {
            all.remove(&subject);
            if all.len() == REMEMBERED {
                all.clear();
            }
            all.extend(futile.map(|futile| (subject, futile)));
        });
    }
}

/// Whether no pass has reported on the owner yet. Its first children need not wait for a read.
fn is_new(owner: &impl Object) -> bool {
    let status = json!(owner)["status"].take();
    status.is_null() || status["observedGeneration"] == UNOBSERVED
}

/// Covers a write and the values that it would overwrite, so that a later edit by another is repaired.
fn fingerprint<K: Object>(body: &Value, found: Option<&K>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (body, found.map(meta::uid), overwritten(body, &json!(found))).hash(&mut hasher);
    hasher.finish()
}
