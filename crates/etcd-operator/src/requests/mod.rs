//! The reconcilers of EtcdBackups and EtcdRestores.
//!
//! The cluster's own reconciler carries them out, and leaves each answer in its record. These move it
//! to the request, and until then say what the request waits for.

mod decide;
mod observe;

use std::marker::PhantomData;

use kube_utils::{Cache, Clock, Failure, Loop, Next, ObjectReconciler, Pass, Runtime};
use serde_json::json;

use self::{decide::Request, observe::Observer};
use crate::{
    api::RESULT_ANNOTATION,
    backup::Answer,
    clusters::{COMPONENT, Caches, NAME},
};

struct RequestReconciler<K> {
    observer: Observer,
    kind: PhantomData<K>,
}

pub(crate) fn install(runtime: &mut Runtime, caches: &Caches, clock: &Clock) {
    let observer = Observer::new(caches);
    install_kind(runtime, "etcd-backups", &caches.backups.cache, observer.clone(), clock);
    install_kind(runtime, "etcd-restores", &caches.restores.cache, observer, clock);
}

fn install_kind<K: Request>(
    runtime: &mut Runtime,
    name: &'static str,
    cache: &Cache<K>,
    observer: Observer,
    clock: &Clock,
) {
    let wakes = observer
        .waking(Loop::new(name), cache)
        .events(runtime.events(COMPONENT));
    let passes = runtime.passes(cache, NAME).with_clock(clock.clone());
    let kind = PhantomData;
    runtime.reconcile(wakes, passes.by(RequestReconciler { observer, kind }));
}

impl<K: Request> ObjectReconciler for RequestReconciler<K> {
    type Object = K;

    async fn reconcile(&self, pass: &mut Pass<K>) -> Result<Next, Failure> {
        let observed = self.observer.observe(&**pass.object());
        let kept = Answer::on(&**pass.object());
        if let (None, Some(answer)) = (&kept, &observed.answer) {
            let annotation = answer.annotation_for(&**pass.object());
            pass.patch(json!({"metadata": {"annotations": {RESULT_ANNOTATION: annotation}}}))
                .await?;
        }
        let state = match kept.as_ref().or(observed.answer.as_ref()) {
            Some(answer) => decide::answered::<K>(answer, &mut pass.status)?,
            None => pass.object().waiting(&observed)?,
        };
        pass.report(state);
        Ok(Next::OnChange)
    }
}
