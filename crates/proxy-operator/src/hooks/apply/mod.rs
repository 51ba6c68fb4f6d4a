//! Brings a Backend's hooks in line, one repository after another.

mod context;
mod locks;
mod repository;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube_utils::time::later;

pub(super) use self::context::Context;
use self::{context::Verified, repository::Repository};
use super::{
    decide::{self, Hook},
    error::RepositoryError,
};
use crate::api::Backend;

/// How long a repository is believed to stay as we have left it.
const VERIFIED_FOR: Duration = Duration::from_hours(1);

pub(super) struct Applied {
    pub(super) errors: Vec<RepositoryError>,
    /// When the first of the other repositories is to be checked again.
    pub(super) due: Option<Timestamp>,
}

/// A repository that fails holds up no other.
pub(super) async fn apply(context: &Context, backend: &Arc<Backend>, desired: &[Hook], is_paused: bool) -> Applied {
    let mut errors = Vec::new();
    let mut remembered = context.memory.get(&**backend);
    remembered.retain(|name, it| context.clock.now() < it.until && desired.iter().any(|hook| hook.claim.is_in(name)));
    for name in repositories(backend, desired) {
        let repository = Repository {
            context,
            backend,
            name: &name,
            desired: desired.iter().filter(|hook| hook.claim.is_in(&name)).cloned().collect(),
            is_paused,
        };
        let is_verified = remembered
            .get(&name)
            .is_some_and(|it| it.fingerprint == repository.fingerprint());
        if is_verified || (is_paused && !repository.has_surplus()) {
            continue;
        }
        remembered.remove(&name);
        match repository.converge().await {
            Ok(()) if is_paused || repository.desired.is_empty() => {}
            Ok(()) => {
                let fingerprint = repository.fingerprint();
                let until = later(context.clock.now(), VERIFIED_FOR);
                remembered.insert(name, Verified { fingerprint, until });
            }
            Err(error) => errors.push(RepositoryError {
                repository: name,
                error,
            }),
        }
        // At once, so that a pass that runs out of time has still got somewhere.
        context
            .memory
            .edit(&context.caches.backends, backend, |kept| kept.clone_from(&remembered));
    }
    let due = remembered.values().map(|it| it.until).min();
    Applied { errors, due }
}

/// Each that has a hook of the Backend, may have one, or is to get one.
fn repositories(backend: &Backend, desired: &[Hook]) -> BTreeSet<String> {
    let claims = decide::claims(backend);
    let claimed = claims.iter().chain(desired.iter().map(|hook| &hook.claim));
    let recorded = backend.status.webhook_configuration.iter().map(|it| &it.repository);
    let all = claimed.map(|claim| &claim.repository).chain(recorded);
    all.map(|name| name.to_lowercase()).collect()
}
