use super::context::{Pass, Passes};
use crate::{Failure, Key, Next, Reconciler, meta, status::Reported};

/// Brings one object at a time to the wanted state, and leaves its status to the runtime.
///
/// [`Passes::by`] makes a [`Reconciler`] of it, and what that trait says holds here too.
pub trait ObjectReconciler: Send + Sync + 'static {
    /// The kind.
    type Object: Reported;

    /// Makes a pass over an object that is neither paused nor being deleted.
    fn reconcile(&self, pass: &mut Pass<Self::Object>) -> impl Future<Output = Result<Next, Failure>> + Send;

    /// Makes a pass over a paused object. It may write only to take something away that must not last,
    /// such as access that has expired. Unless it reports a state, `Ready` is unknown.
    fn while_paused(&self, _pass: &mut Pass<Self::Object>) -> impl Future<Output = Result<Next, Failure>> + Send {
        async { Ok(Next::OnChange) }
    }

    /// Makes a pass over an object that is being deleted, paused or not. By default it writes nothing.
    fn finalize(&self, pass: &mut Pass<Self::Object>) -> impl Future<Output = Result<Next, Failure>> + Send {
        pass.leave_status();
        async { Ok(Next::OnChange) }
    }

    /// Makes a pass over a key that has no object.
    fn absent(&self, _key: &Key) -> impl Future<Output = Result<Next, Failure>> + Send {
        async { Ok(Next::OnChange) }
    }

    /// See [`Reconciler::begin_term`].
    fn begin_term(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// See [`Reconciler::unserved`].
    fn unserved(&self, _key: &Key) {}
}

impl<K: Reported> Passes<K> {
    /// The reconciler that lets `reconciler` make each pass.
    pub fn by<R: ObjectReconciler<Object = K>>(self, reconciler: R) -> impl Reconciler + use<K, R> {
        WithStatus {
            passes: self,
            reconciler,
        }
    }
}

struct WithStatus<R: ObjectReconciler> {
    passes: Passes<R::Object>,
    reconciler: R,
}

impl<R: ObjectReconciler> Reconciler for WithStatus<R> {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let Some(object) = self.passes.objects().get(key) else {
            return self.reconciler.absent(key).await;
        };
        let mut pass = self.passes.begin(object);
        let outcome = if meta::is_deleting(&**pass.object()) {
            Box::pin(self.reconciler.finalize(&mut pass)).await
        } else if pass.is_paused() {
            Box::pin(self.reconciler.while_paused(&mut pass)).await
        } else {
            self.reconciler.reconcile(&mut pass).await
        };
        pass.finish(outcome).await
    }

    async fn undecodable(&self, key: &Key, failure: &Failure) -> Result<(), Failure> {
        self.passes.report_undecodable(key, failure).await
    }

    async fn begin_term(&self) {
        self.reconciler.begin_term().await;
    }

    fn unserved(&self, key: &Key) {
        self.reconciler.unserved(key);
    }
}
