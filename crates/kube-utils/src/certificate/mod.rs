//! A Service's certificate and its authority, kept in a Secret that all replicas serve from.
//!
//! Whichever replica finds no Secret makes it, and any fills an empty `caBundle` at its start. The leader renews it, and tells those who must trust it.
//! Everything is read by polling, so that `get` on each name is enough.

mod decide;
mod registration;
mod served;

use std::{net::IpAddr, sync::Arc, time::Duration};

use crate::{ApiError, Client, Clock, Failure, Key, Loop, Next, Reconciler, Runtime, Write, Writer};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use parking_lot::Mutex;
use serde_json::json;

use self::{
    decide::{AUTHORITIES, Entries, Names, renewal},
    registration::{Bundles, Injection},
};
pub use self::{
    registration::{Registration, Whole},
    served::Served,
};

const INTERVAL: Duration = Duration::from_secs(10);
/// After a change, which may have a next step, and while there is nothing to serve.
const SOON: Duration = Duration::from_secs(1);

/// Whose certificate it is, and where it goes.
#[derive(Clone, Debug)]
pub struct Options {
    /// What the loop is called in logs and metrics, and the check in `/readyz`.
    pub name: &'static str,
    /// The Service. The Secret and the ConfigMap are in its namespace.
    pub service: Key,
    /// Whether the Service is another program's. Then nothing is done unless it can be read, the certificate
    /// has its addresses too, and readiness does not wait for it.
    pub is_foreign: bool,
    /// The Secret's name.
    pub secret: String,
    /// The name of a ConfigMap that is to have the authorities as `ca.crt`.
    pub config_map: Option<String>,
    /// What is to have them as `caBundle`, while it exists.
    pub registrations: Vec<Registration>,
    /// Where the time comes from.
    pub clock: Clock,
}

struct Keeper {
    options: Options,
    client: Client,
    writer: Writer,
    served: Arc<Served>,
    /// Held from reading the Secret to serving it, so that an older reading never wins.
    turn: tokio::sync::Mutex<()>,
    /// The authorities that were last seen to be everywhere.
    published: Mutex<Option<Vec<u8>>>,
}

/// Keeps the certificate, as the field manager `manager`. It needs no cache, and holds up no other loop.
pub fn install(runtime: &mut Runtime, manager: &str, options: Options) -> Arc<Served> {
    let served = Arc::<Served>::default();
    if !options.is_foreign && !runtime.is_dry_run() {
        let (served, secret) = (Arc::clone(&served), options.secret.clone());
        runtime.require(options.name, move || {
            let missing = || format!("no certificate has been read from Secret {secret}");
            served.is_some().then_some(()).ok_or_else(missing)
        });
    }
    let spec = Loop::new(options.name)
        .unscoped()
        .starting_with(options.service.clone());
    let keeper = Arc::new(Keeper {
        options,
        client: runtime.client().clone(),
        writer: runtime.writer(manager),
        served: Arc::clone(&served),
        turn: tokio::sync::Mutex::default(),
        published: Mutex::default(),
    });
    runtime.spawn(Arc::clone(&keeper).follow());
    runtime.controller(|runtime| runtime.reconcile(spec, keeper));
    served
}

/// Another program's Service, unless there is none or it may not be read.
pub async fn foreign_service(client: &Client, key: &Key) -> Result<Option<Service>, ApiError> {
    match client.get(key).await {
        Err(error) if error.is_forbidden() => Ok(None),
        found => found,
    }
}

impl Reconciler for Keeper {
    async fn reconcile(&self, _: &Key) -> Result<Next, Failure> {
        let kept = self.keep().await;
        kept.map_err(|failure| failure.waking_within(Some(INTERVAL)))
    }
}

impl Keeper {
    async fn keep(&self) -> Result<Next, Failure> {
        let turn = self.turn.lock().await;
        let Some((names, stored)) = self.load().await? else {
            return Ok(Next::After(INTERVAL));
        };
        let is_published = self.published.lock().as_deref() == Some(authorities(&stored));
        let entries = stored.data.clone().unwrap_or_default();
        let changes = self.renewal(&entries, &names, is_published)?;
        let patch = Write::patch(&stored, json!({"data": changes}));
        let secret = self.writer.send(patch).await.map_err(self.about_secret())?;
        self.served.load(&secret);
        drop(turn);

        self.publish(authorities(&secret)).await?;
        *self.published.lock() = Some(authorities(&secret).to_vec());
        Ok(Next::After(if changes.is_empty() { INTERVAL } else { SOON }))
    }

    /// What a standby does. A leader's passes do the same.
    async fn follow(self: Arc<Self>) {
        let mut complaint = None;
        let mut has_filled = self.options.is_foreign;
        loop {
            let turn = self.turn.lock().await;
            let loaded = self.load().await;
            // In an upgrade, the Lease's holder may know nothing of them, and stay until this replica is ready.
            if let (false, Ok(Some((_, secret)))) = (has_filled, &loaded) {
                has_filled = self.inject(authorities(secret), Bundles::Empty).await.is_empty();
            }
            drop(turn);
            let failure = loaded.err();
            if let Some(failure) = failure.as_ref().filter(|_| failure != complaint) {
                tracing::warn!(error = failure.message(), "cannot load the serving certificate");
            }
            complaint = failure;
            let is_awaited = !self.options.is_foreign && !self.served.is_some();
            tokio::time::sleep(if is_awaited { SOON } else { INTERVAL }).await;
            while self.writer.is_leading() {
                tokio::time::sleep(INTERVAL).await;
            }
        }
    }

    /// Serves what the Secret holds, after making it if there is none. `None` if there is nothing to serve.
    async fn load(&self) -> Result<Option<(Names, Secret)>, Failure> {
        let Some(names) = self.names().await? else {
            return Ok(None);
        };
        let key = self.beside_service(&self.options.secret);
        let mut secret: Option<Secret> = self.client.get(&key).await.map_err(self.about_secret())?;
        if secret.is_none() {
            let new = json!({
                "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
                "metadata": {"namespace": key.namespace(), "name": key.name()},
                "data": self.renewal(&Entries::new(), &names, false)?,
            });
            // Without the Lease: in an upgrade, its holder may be waiting for this replica to be ready.
            let made = match self.writer.send(Write::create(new).unfenced()).await {
                Err(error) if error.is_conflict() => self.client.get(&key).await,
                made => made.map(Some),
            };
            secret = made.map_err(self.about_secret())?;
        }
        secret.iter().for_each(|secret| self.served.load(secret));
        Ok(secret.map(|secret| (names, secret)))
    }

    async fn names(&self) -> Result<Option<Names>, Failure> {
        let service = &self.options.service;
        if !self.options.is_foreign {
            return Ok(Some(Names::of(service, Vec::new())));
        }
        Ok(foreign_service(&self.client, service).await?.map(|found| {
            let texts = found.spec.and_then(|spec| spec.cluster_ips).into_iter().flatten();
            let addresses: Vec<IpAddr> = texts.filter_map(|text| text.parse().ok()).collect();
            Names::of(service, addresses)
        }))
    }

    fn renewal(&self, stored: &Entries, names: &Names, is_published: bool) -> Result<decide::Changes, Failure> {
        renewal(stored, names, is_published, self.options.clock.now())
            .map_err(|error| Failure::transient(format!("Secret {}: {error}", self.options.secret)))
    }

    /// Tries all, even if some fail.
    async fn publish(&self, authorities: &[u8]) -> Result<(), Failure> {
        let mut failures = Vec::new();
        if let Some(name) = &self.options.config_map {
            let error = self.keep_config_map(name, authorities).await.err();
            failures.extend(error.map(|error| Failure::from(error).during(&format!("ConfigMap {name}"))));
        }
        failures.extend(self.inject(authorities, Bundles::All).await);
        Failure::gravest(failures).map_or(Ok(()), Err)
    }

    async fn inject(&self, authorities: &[u8], bundles: Bundles) -> Vec<Failure> {
        let injection = Injection {
            client: &self.client,
            writer: &self.writer,
            service: &self.options.service,
            authorities,
            bundles,
        };
        let mut failures = Vec::new();
        for registration in &self.options.registrations {
            failures.extend(injection.apply_to(registration).await.err());
        }
        failures
    }

    async fn keep_config_map(&self, name: &str, authorities: &[u8]) -> Result<(), ApiError> {
        let key = self.beside_service(name);
        let data = json!({AUTHORITIES: String::from_utf8_lossy(authorities)});
        let stored: Option<ConfigMap> = self.client.get(&key).await?;
        let write = match &stored {
            Some(stored) => Write::patch(stored, json!({"data": data})),
            None => Write::create(json!({
                "apiVersion": "v1", "kind": "ConfigMap", "data": data,
                "metadata": {"namespace": key.namespace(), "name": name},
            })),
        };
        self.writer.send(write).await.map(drop)
    }

    fn beside_service(&self, name: &str) -> Key {
        Key::new(self.options.service.namespace().unwrap_or_default(), name)
    }

    fn about_secret(&self) -> impl Fn(ApiError) -> Failure {
        |error| Failure::from(error).during(&format!("Secret {}", self.options.secret))
    }
}

fn authorities(secret: &Secret) -> &[u8] {
    (secret.data.as_ref()).map_or(&[], |entries| decide::entry(entries, AUTHORITIES))
}
