//! The injector as a library, on a source of the test's own.

use std::{sync::Arc, time::Duration};

use kube_utils::{CancellationToken, RuntimeError};
use mesh_config::{
    Injector, InjectorOptions,
    identity::{IdentityError, IdentitySource, Svid},
};
use parking_lot::Mutex;
use prometheus::{Registry, TextEncoder};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use testkit::{Account, Cluster, Fault, Link, Request, Task, metric, until};
use tokio::sync::watch;

use crate::{
    authority::Authority,
    support::{MUTATING, VALIDATING, idle_configuration},
    webhook::bundle,
};

const NAME: &str = "hooks";
const KEY: &str = "aether-system/injector";
const SOON: Duration = Duration::from_millis(50);
const NEVER: Duration = Duration::from_hours(1);

pub(crate) struct Source {
    svid: Mutex<Result<Svid, IdentityError>>,
    authorities: Mutex<Vec<CertificateDer<'static>>>,
    updates: watch::Sender<()>,
}

impl Source {
    pub(crate) fn pending() -> Arc<Self> {
        let svid = Mutex::new(Err(IdentityError::Pending));
        Arc::new(Self {
            svid,
            authorities: Mutex::default(),
            updates: watch::Sender::new(()),
        })
    }

    pub(crate) fn set(&self, authority: &Authority) {
        let leaf = authority.issue();
        *self.authorities.lock() = vec![authority.der().into()];
        *self.svid.lock() = Svid::new(
            vec![leaf.certificate.into()],
            PrivateKeyDer::Pkcs8(leaf.key.serialize_der().into()),
        );
        self.updates.send_replace(());
    }
}

impl IdentitySource for Source {
    fn svid(&self) -> Result<Svid, IdentityError> {
        self.svid.lock().clone()
    }

    fn bundle(&self, trust_domain: &str) -> Result<Vec<CertificateDer<'static>>, IdentityError> {
        assert_eq!(trust_domain, "example.org");
        Ok(self.authorities.lock().clone())
    }

    fn updates(&self) -> watch::Receiver<()> {
        self.updates.subscribe()
    }
}

/// An injector at work on two configurations.
struct Rig {
    task: Task<Result<(), RuntimeError>>,
    source: Arc<Source>,
    link: Link,
    registry: Registry,
    stop: CancellationToken,
    cluster: Cluster,
}

async fn account(cluster: &Cluster, mutating_verbs: &str) -> Account {
    let rule = |kind, verbs| format!("admissionregistration.k8s.io {kind}webhookconfigurations {verbs}");
    cluster
        .account_with(
            KEY,
            &[&rule("validating", "get,update"), &rule("mutating", mutating_verbs)],
        )
        .await
}

impl Rig {
    /// Unless `adjust` says otherwise, only an update of the source causes an attempt.
    async fn start(adjust: impl FnOnce(&mut InjectorOptions)) -> Self {
        let cluster = Cluster::start().await;
        for kind in [VALIDATING, MUTATING] {
            idle_configuration(&cluster, kind, NAME).await;
        }
        let link = Link::to(&account(&cluster, "get,update").await.client).await;
        let mut options = InjectorOptions::default();
        (options.validating, options.mutating) = (NAME.to_owned(), NAME.to_owned());
        (options.deadline, options.min_delay, options.max_delay, options.recheck) = (NEVER, NEVER, NEVER, NEVER);
        adjust(&mut options);
        let source = Source::pending();
        let registry = Registry::new();
        let stop = CancellationToken::new();
        let task = Task::spawn({
            let injector = Injector::new(source.clone(), options);
            let client = link.client();
            let registry = registry.clone();
            let stop = stop.clone();
            async move { injector.run(client.clone(), client, &registry, stop).await }
        });
        tokio::task::yield_now().await;
        Self {
            task,
            source,
            link,
            registry,
            stop,
            cluster,
        }
    }

    /// Moves the source to a new authority, and returns its PEM.
    fn rotate(&self) -> String {
        let authority = Authority::new("rotated");
        self.source.set(&authority);
        authority.pem()
    }

    async fn wait_for(&self, kind: &str, pem: &str) {
        self.cluster
            .wait_for(kind, NAME, |configuration| bundle(configuration) == pem)
            .await;
    }

    /// The counts for `trust_bundle`, `get` and `update`.
    fn failures(&self, kind: &str) -> [u64; 3] {
        let text = TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap();
        ["trust_bundle", "get", "update"].map(|reason| {
            metric(
                &text,
                &format!(r#"{}{{kind="{kind}",reason="{reason}"}}"#, Injector::FAILURES_METRIC),
            )
            .unwrap()
        })
    }

    fn break_validating(&self, verb: &'static str, fault: Fault) {
        let is_hit = move |request: &Request| request.resource.starts_with("validating") && request.verb == verb;
        self.link
            .intercept(move |request| if is_hit(request) { fault } else { Fault::None });
    }

    fn calls(&self, verb: &str) -> usize {
        self.link
            .requests()
            .iter()
            .filter(|it| it.resource.starts_with("validating") && it.verb == verb)
            .count()
    }
}

fn retrying(options: &mut InjectorOptions) {
    (options.min_delay, options.max_delay) = (SOON, SOON);
}

#[tokio::test]
async fn it_waits_for_an_identity_and_writes_only_what_differs() {
    let rig = Rig::start(|options| options.recheck = SOON).await;
    rig.link.settle(SOON * 4).await;
    assert_eq!(rig.link.requests().len(), 0);

    let pem = rig.rotate();
    rig.wait_for(MUTATING, &pem).await;
    until("rechecks", async || rig.calls("get") > 3).await;
    assert_eq!(rig.calls("update"), 1);

    rig.cluster.patch(VALIDATING, NAME, json!({"webhooks": null})).await;
    idle_configuration(&rig.cluster, VALIDATING, NAME).await;
    rig.wait_for(VALIDATING, &pem).await;
    assert_eq!([rig.failures("validating"), rig.failures("mutating")], [[0; 3]; 2]);
}

#[tokio::test]
async fn one_client_only_reads_and_the_other_only_writes() {
    let cluster = Cluster::start().await;
    let source = Source::pending();
    let authority = Authority::new("first");
    idle_configuration(&cluster, VALIDATING, NAME).await;
    source.set(&authority);
    let links = [Link::to(&cluster.client()).await, Link::to(&cluster.client()).await];
    let mut options = InjectorOptions::default();
    (options.validating, options.recheck) = (NAME.to_owned(), NEVER);
    let injector = Injector::new(source, options);
    let [reader, writer] = links.each_ref().map(Link::client);
    let _task = Task::spawn(async move {
        injector
            .run(reader, writer, &Registry::new(), CancellationToken::new())
            .await
    });
    cluster
        .wait_for(VALIDATING, NAME, |configuration| {
            bundle(configuration) == authority.pem()
        })
        .await;
    let verbs = |link: &Link| {
        link.requests()
            .iter()
            .map(|request| request.verb.to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(links.each_ref().map(verbs), [["get"], ["update"]]);
}

#[tokio::test]
async fn a_missing_configuration_delays_no_other_and_heals() {
    let rig = Rig::start(retrying).await;
    rig.cluster.delete(VALIDATING, NAME).await;
    rig.wait_for(MUTATING, &rig.rotate()).await;
    until("retries", async || matches!(rig.failures("validating"), [0, (2..), 0])).await;
    let pem = rig.rotate();
    rig.wait_for(MUTATING, &pem).await;
    idle_configuration(&rig.cluster, VALIDATING, NAME).await;
    rig.wait_for(VALIDATING, &pem).await;
    assert_eq!(rig.failures("mutating"), [0; 3]);
}

#[tokio::test]
async fn a_forbidden_configuration_delays_no_other_and_heals() {
    let rig = Rig::start(retrying).await;
    let mut pem = String::new();
    for (verbs, reason) in [("get", 2), ("update", 1)] {
        account(&rig.cluster, verbs).await;
        // The authorizer takes a moment to learn of the narrower role.
        until("a refusal", async || {
            pem = rig.rotate();
            rig.wait_for(VALIDATING, &pem).await;
            rig.failures("mutating")[reason] > 0
        })
        .await;
    }
    account(&rig.cluster, "get,update").await;
    rig.wait_for(MUTATING, &pem).await;
    assert_eq!((rig.failures("validating"), rig.failures("mutating")[0]), ([0; 3], 0));
}

#[tokio::test]
async fn a_hanging_call_delays_no_other_and_is_not_counted_when_cancelled() {
    let rig = Rig::start(|_| {}).await;
    rig.break_validating("get", Fault::Swallow);
    for _ in 0..2 {
        rig.wait_for(MUTATING, &rig.rotate()).await;
        until("the read", async || rig.calls("get") > 0).await;
    }
    assert_eq!(rig.calls("get"), 1, "the first call should still hang");
    rig.stop.cancel();
    until("the injector to end", async || rig.task.is_finished()).await;
    assert_eq!(rig.failures("validating"), [0; 3]);
    rig.task.join().await.unwrap();
}

#[tokio::test]
async fn a_hanging_call_runs_out_under_its_own_reason_and_heals() {
    let rig = Rig::start(|options| {
        retrying(options);
        options.deadline = Duration::from_secs(1);
    })
    .await;
    rig.break_validating("get", Fault::Swallow);
    let pem = rig.rotate();
    until("the read to run out", async || {
        matches!(rig.failures("validating"), [0, (1..), 0])
    })
    .await;
    rig.break_validating("update", Fault::Swallow);
    until("the write to run out", async || rig.failures("validating")[2] > 0).await;
    rig.link.intercept(|_| Fault::None);
    rig.wait_for(VALIDATING, &pem).await;
}

#[tokio::test]
async fn a_conflict_is_tried_three_more_times_and_an_update_cuts_the_wait_short() {
    let rig = Rig::start(|_| {}).await;
    rig.break_validating("update", Fault::Refuse(409));
    rig.rotate();
    until("a failure", async || rig.failures("validating") == [0, 0, 1]).await;
    assert_eq!((rig.calls("get"), rig.calls("update")), (4, 4));
    rig.link.intercept(|_| Fault::None);
    rig.wait_for(VALIDATING, &rig.rotate()).await;
}

#[tokio::test]
async fn an_update_during_a_write_is_not_lost() {
    let rig = Rig::start(|_| {}).await;
    let source = Arc::clone(&rig.source);
    let second = Authority::new("second");
    let pem = second.pem();
    let mut second = Some(second);
    rig.link.intercept(move |request| {
        if let Some(second) = second.take_if(|_| request.is_write()) {
            source.set(&second);
        }
        Fault::None
    });
    rig.rotate();
    for kind in [VALIDATING, MUTATING] {
        rig.wait_for(kind, &pem).await;
    }
}

#[tokio::test]
async fn an_empty_bundle_is_counted_and_never_written() {
    let rig = Rig::start(|_| {}).await;
    // This runtime has one thread, so the injector does not run between these two.
    rig.rotate();
    rig.source.authorities.lock().clear();
    until("failures", async || {
        [rig.failures("validating"), rig.failures("mutating")] == [[1, 0, 0]; 2]
    })
    .await;
    assert_eq!(rig.link.requests().len(), 0);
}
