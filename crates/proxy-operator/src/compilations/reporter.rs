use std::{sync::Arc, time::Duration};

use kube_utils::{
    Cache, Events, Key, Loop, Next, Object, Pass, Runtime, Watch, Writer, meta::is_deleting, status::Reported,
};

use super::{
    compilation::Revision,
    findings::{Finding, Findings},
    latest::Compilations,
};
use crate::{
    access::{Reason, Selectable, Trust, takes},
    api::{Backend, PROXY_MANAGER, Proxy},
    kinds::limited,
};

/// How many Events one object gets for one reason. A plan lists them all.
const EVENT_LIMIT: usize = 20;
/// The awaited compilation wakes the object, unless its Proxy changes first.
const RECHECK: Duration = Duration::from_secs(10);
/// How long a new leader's statuses wait for its first access files.
const HEAD_START: Duration = Duration::from_secs(1);

/// What the reconcilers of Backends, Roles, RoleBindings and RpcPermissions share.
#[derive(Clone)]
pub(crate) struct Reporter {
    proxies: Cache<Proxy>,
    backends: Cache<Backend>,
    compilations: Compilations,
    events: Events,
    writer: Writer,
    event_limit: usize,
    pub(crate) trust: Trust,
}

impl Reporter {
    pub(crate) fn new(runtime: &mut Runtime, compilations: &Compilations, trust: Trust) -> Self {
        Self {
            proxies: runtime.cache(limited()),
            backends: runtime.cache(Watch::all()),
            compilations: compilations.clone(),
            events: runtime.events(PROXY_MANAGER),
            writer: runtime.writer(PROXY_MANAGER),
            event_limit: if runtime.is_dry_run() { usize::MAX } else { EVENT_LIMIT },
            trust,
        }
    }

    /// `spec`, woken by `objects` and by what compilations say of them.
    pub(crate) fn wakes<K: Object>(&self, spec: Loop, objects: &Cache<K>) -> Loop {
        self.compilations.subscribe::<K>(&spec);
        spec.of(objects).events(self.events.clone())
    }

    /// Waits a moment for every Proxy to be compiled. A pass before that has nothing to say, and thousands of them
    /// would slow the compilation down.
    pub(crate) async fn await_compilations(&self) {
        let is_due = |proxy: Arc<Proxy>| self.compilations.get(&proxy).is_none() && self.has_proxy(&Key::of(&*proxy));
        let compiled = async {
            loop {
                let published = self.compilations.published.notified();
                if !self.proxies.each().any(is_due) {
                    return;
                }
                published.await;
            }
        };
        if !self.writer.is_single_pass() {
            let _ = tokio::time::timeout(HEAD_START, compiled).await;
        }
    }

    /// `None` while a compilation is of another state of the object. The next one wakes it.
    pub(crate) fn findings(&self, object: &impl Object) -> Option<Findings> {
        let finding = |proxy: &Proxy| Some(Finding::new(Key::of(proxy), self.compilations.get(proxy)?, object));
        let all: Vec<Finding> = self.proxies.each().filter_map(|proxy| finding(&proxy)).collect();
        let mut outcomes = all.iter().filter_map(|finding| finding.outcome.as_ref());
        let is_current = outcomes.all(|outcome| outcome.revision == Revision::of(object));
        is_current.then_some(Findings { all })
    }

    /// The findings for the object of `pass`, or else when to look again. The status is left as it is
    /// while a Proxy that takes the object has yet to say so, or it would flicker.
    pub(crate) fn observe<K: Selectable + Reported>(&self, pass: &mut Pass<K>) -> Result<Findings, Next> {
        let object = &**pass.object();
        let is_pending = |proxy: &Proxy| {
            let is_listed = self
                .compilations
                .get(proxy)
                .is_some_and(|it| it.outcome(object).is_some());
            !is_listed
                && !is_deleting(proxy)
                && takes(proxy, object, &self.trust)
                && !self.compilations.is_foreign(&Key::of(proxy))
        };
        let is_awaited = self.proxies.each().any(|proxy| is_pending(&proxy));
        self.findings(object).filter(|_| !is_awaited).ok_or_else(|| {
            pass.leave_status();
            Next::After(RECHECK)
        })
    }

    /// Sends the object's warnings. `refused` is a reference that another controller has refused.
    pub(crate) fn warn(&self, object: &impl Object, findings: &Findings, refused: Option<&str>) {
        let problems: Vec<_> = findings.problems().collect();
        for reason in Reason::ALL {
            let matching = problems.iter().filter(|(other, _)| *other == reason);
            let messages = matching.map(|(_, message)| message.as_str()).take(self.event_limit);
            let refused = refused.filter(|_| reason == Reason::RefNotPermitted);
            self.events
                .standing(object, reason.as_str(), messages.chain(refused).map(str::to_owned));
        }
    }

    /// Whether there is such a Proxy, and it is neither being deleted nor another installation's.
    pub(crate) fn has_proxy(&self, key: &Key) -> bool {
        match self.proxies.get(key) {
            Some(proxy) => !is_deleting(&*proxy) && !self.compilations.is_foreign(key),
            None => self.proxies.undecodable(key).is_some(),
        }
    }

    /// The kind and key of each object that the Proxy with this key selects, or that names it.
    pub(crate) fn concerned_by(&self, proxy: &Key) -> Vec<(&'static str, Key)> {
        let names_it = |backend: &Backend| backend.status.deployed_by.iter().any(|it| it.proxy() == *proxy);
        let naming = self.backends.each().filter(|backend| names_it(backend));
        let mut all: Vec<_> = naming.map(|backend| ("Backend", Key::of(&*backend))).collect();
        if let Some(compilation) = self.proxies.get(proxy).and_then(|it| self.compilations.get(&it)) {
            all.extend(compilation.differences(None).map(|(kind, key)| (kind, key.clone())));
        }
        all.sort();
        all.dedup();
        all
    }
}
