use std::sync::Arc;

use k8s_openapi::api::networking::v1::{Ingress, IngressClass};
use kube_utils::{
    ApiError, Cache, Index, Key, Runtime, Watch, finalizer,
    meta::{annotation, is_deleting},
    owner,
};

use crate::{
    access::Service,
    api::{Backend, INGRESS_CONTROLLER, INGRESS_FINALIZER, Proxy},
    kinds::limited,
    options::Options,
    routing::{Entrance, source_of},
};

pub(super) struct Caches {
    pub(super) ingresses: Cache<Ingress>,
    pub(super) classes: Option<Cache<IngressClass>>,
    pub(super) proxies: Cache<Proxy>,
    pub(super) backends: Cache<Backend>,
    pub(super) services: Cache<Service>,
    by_ingress: Index<Backend>,
}

pub(super) struct Observed {
    pub(super) ingress: Arc<Ingress>,
    /// Its class, if that is ours and the Ingress is not being deleted.
    pub(super) class: Option<Arc<IngressClass>>,
    /// Those that it controls, or that name it.
    pub(super) backends: Vec<Arc<Backend>>,
    pub(super) proxies: Vec<Arc<Proxy>>,
    pub(super) entrances: Vec<Entrance>,
}

impl Observed {
    /// Whether the Ingress is ours, or has been and is yet to be cleaned up after.
    pub(super) fn is_handled(&self) -> bool {
        let has_backend = self.backends.iter().any(|it| owner::controls(&*self.ingress, &**it));
        self.class.is_some() || has_backend || finalizer::has(&*self.ingress, INGRESS_FINALIZER)
    }
}

impl Caches {
    pub(super) fn new(runtime: &mut Runtime, options: &Options) -> Self {
        let backends: Cache<Backend> = runtime.cache(Watch::all());
        Self {
            ingresses: runtime.cache(Watch::all()),
            classes: options.cluster_scoped(runtime, Watch::all()),
            proxies: runtime.cache(limited()),
            services: runtime.cache(Watch::all()),
            by_ingress: backends.index(|backend| source_of::<Ingress>(backend).iter().map(Key::to_string).collect()),
            backends,
        }
    }

    pub(super) fn backends_of(&self, ingress: &Key) -> Vec<Arc<Backend>> {
        self.by_ingress.get(&ingress.to_string())
    }

    /// Whether the annotation that came before `ingressClassName` names a class of ours. That gets nothing served.
    pub(super) fn is_annotated_for_us(&self, ingress: &Ingress) -> bool {
        let class = annotation(ingress, "kubernetes.io/ingress.class")
            .and_then(|it| self.classes.as_ref()?.get(&Key::cluster(it)));
        class.is_some_and(|class| controller_of(&class) == Some(INGRESS_CONTROLLER))
    }

    pub(super) async fn observe(&self, ingress: Arc<Ingress>) -> Result<Observed, ApiError> {
        let key = class_name(&ingress)
            .filter(|_| !is_deleting(&*ingress))
            .map(Key::cluster);
        let class = match self.classes.as_ref().zip(key) {
            // Backends are not given up on the word of a cache alone.
            Some((classes, key)) if finalizer::has(&*ingress, INGRESS_FINALIZER) => classes.get_or_fetch(&key).await?,
            Some((classes, key)) => classes.get(&key),
            None => None,
        };
        let proxies = self.proxies.list();
        Ok(Observed {
            class: class.filter(|class| controller_of(class) == Some(INGRESS_CONTROLLER)),
            backends: self.backends_of(&Key::of(&*ingress)),
            entrances: Entrance::all(&proxies, &self.services),
            proxies,
            ingress,
        })
    }
}

pub(super) fn class_name(ingress: &Ingress) -> Option<&str> {
    ingress.spec.as_ref()?.ingress_class_name.as_deref()
}

fn controller_of(class: &IngressClass) -> Option<&str> {
    class.spec.as_ref()?.controller.as_deref()
}
