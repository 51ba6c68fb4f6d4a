//! A controller on its own, for a program that has no [`Runtime`].

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use prometheus::Registry;
use tokio::sync::{Mutex as AsyncMutex, OwnedMappedMutexGuard, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use crate::{Election, Failure, Key, Next, Runtime, RuntimeError};

type Install<T> = dyn Fn(&mut Runtime, Option<&str>) -> Result<T, RuntimeError> + Send + Sync;
type Slot<T> = Arc<AsyncMutex<Option<Installed<T>>>>;

/// Runs a controller, or makes single passes with it, on the caller's client. It opens no listener.
///
/// `T` is whatever installing the controller gives.
pub struct Standalone<T = ()> {
    client: kube::Client,
    install: Box<Install<T>>,
    /// By namespace, the runtimes that single passes are made in.
    kept: Mutex<HashMap<Option<String>, Slot<T>>>,
}

struct Installed<T> {
    runtime: Runtime,
    handle: T,
    has_begun: bool,
}

/// Caches that have just been listed, for one pass after another. No other can be made in the same
/// namespace while this is kept.
pub struct SinglePasses<T>(OwnedMappedMutexGuard<Option<Installed<T>>, Installed<T>>);

impl<T: Send + Sync + 'static> Standalone<T> {
    /// `install` adds the controller to a runtime. If it is given a namespace, it may watch only that.
    pub fn new(
        client: kube::Client,
        install: impl Fn(&mut Runtime, Option<&str>) -> Result<T, RuntimeError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            client,
            install: Box::new(install),
            kept: Mutex::default(),
        }
    }

    /// Runs without a Lease until `stop`, and returns at once if that has already happened.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), RuntimeError> {
        Box::pin(self.build(None)?.runtime.run(stop)).await
    }

    /// See [`Runtime::run_elected`].
    pub async fn run_elected(&self, election: Election) -> Result<(), RuntimeError> {
        Box::pin(self.build(None)?.runtime.run_elected(election)).await
    }

    /// For a caller with a queue of its own. Until `stop`, `due` gets each key that these `loops` would
    /// make a pass over, beginning with all of them, and no pass is made.
    pub async fn forward(
        &self,
        loops: &[&str],
        due: impl Fn(&Key) + Send + Sync + 'static,
        stop: CancellationToken,
    ) -> Result<(), RuntimeError> {
        let mut runtime = self.build(None)?.runtime;
        runtime.forward(loops, due);
        Box::pin(runtime.run(stop)).await
    }

    /// Makes one pass over every object. It fails only if a list does, and returns the passes that
    /// failed. Nothing is remembered between calls, so the caller sets the pace of repairs.
    pub async fn run_once(&self) -> Result<Vec<(Key, Failure)>, RuntimeError> {
        let mut passes = self.installed(None).await?;
        passes.0.runtime.pass_over_all_once().await
    }

    /// Lists afresh, for single passes. The runtime is kept, so what one pass remembers is there for the next.
    pub async fn single_passes(&self, namespace: Option<&str>) -> Result<SinglePasses<T>, RuntimeError> {
        let mut passes = self.installed(namespace).await?;
        let Installed { runtime, has_begun, .. } = &mut *passes.0;
        if runtime.list_afresh().await? || !*has_begun {
            runtime.begin_term().await;
            *has_begun = true;
        }
        Ok(passes)
    }

    async fn installed(&self, namespace: Option<&str>) -> Result<SinglePasses<T>, RuntimeError> {
        let slot = Arc::clone(self.kept.lock().entry(namespace.map(str::to_owned)).or_default());
        let mut slot = slot.lock_owned().await;
        let installed = match slot.take() {
            Some(installed) => installed,
            None => self.build(namespace)?,
        };
        Ok(SinglePasses(OwnedMutexGuard::map(slot, |slot| slot.insert(installed))))
    }

    fn build(&self, namespace: Option<&str>) -> Result<Installed<T>, RuntimeError> {
        let mut runtime = Runtime::new(self.client.clone(), &Registry::new())?;
        let handle = (self.install)(&mut runtime, namespace)?;
        Ok(Installed {
            runtime,
            handle,
            has_begun: false,
        })
    }
}

impl<T> SinglePasses<T> {
    /// What installing the controller gave.
    pub fn handle(&self) -> &T {
        &self.0.handle
    }

    /// Lets the loop called `name` make one pass over `key`, sends its Events, and says when the next is due.
    pub async fn reconcile(&mut self, name: &str, key: &Key) -> Result<Next, Failure> {
        self.0.runtime.pass_over_one(name, key).await
    }
}
