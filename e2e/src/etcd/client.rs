//! A client of etcd's JSON gateway, which shares no code with the operator's.

use std::{
    collections::BTreeSet,
    net::IpAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use testkit::{Task, eventually_within, secret_entry};
use tokio::time::MissedTickBehavior;

const WRITE_DEADLINE: Duration = Duration::from_secs(1);
const WRITE_PAUSE: Duration = Duration::from_millis(50);
const MOST_IN_FLIGHT: usize = 32;
const PATIENCE: Duration = Duration::from_mins(2);

/// A client with mutual TLS. Each call is on a new connection, so a Service picks a member anew.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// Keeps its connections, for a rate that handshakes would not allow.
    pooled: reqwest::Client,
    url: String,
}

/// A stream of writes, for as long as this is kept.
pub struct Writes {
    client: Arc<Mutex<Client>>,
    /// The number, revision and time of each write that etcd has acknowledged.
    acknowledged: Arc<Mutex<Vec<(usize, i64, Instant)>>>,
    _task: Task,
}

impl Client {
    pub(super) fn new(host: &str, address: IpAddr, secret: &Value) -> Self {
        let [ca, cert, key] = ["ca.crt", "client.crt", "client.key"].map(|name| secret_entry(secret, name).unwrap());
        let http = || {
            reqwest::Client::builder()
                .no_proxy()
                .resolve(host, (address, 2379).into())
                .tls_certs_only(reqwest::Certificate::from_pem_bundle(ca.as_bytes()).unwrap())
                .identity(reqwest::Identity::from_pem(format!("{cert}{key}").as_bytes()).unwrap())
        };
        Self {
            http: http().pool_max_idle_per_host(0).build().unwrap(),
            pooled: http().build().unwrap(),
            url: format!("https://{host}:2379/v3"),
        }
    }

    /// Makes one call, such as `kv/range`.
    pub async fn try_call(&self, path: &str, body: &Value, deadline: Duration) -> Result<Value, String> {
        let call = async {
            self.http
                .post(format!("{}/{path}", self.url))
                .timeout(deadline)
                .json(body)
                .send()
                .await?
                .json()
                .await
        };
        let reply: Value = call.await.map_err(|error| format!("{error:?}"))?;
        if reply["header"].is_object() {
            Ok(reply)
        } else {
            Err(reply.to_string())
        }
    }

    /// Repeats a call until it succeeds.
    pub async fn call(&self, path: &str, body: &Value) -> Value {
        eventually_within(PATIENCE, path, async || {
            self.try_call(path, body, Duration::from_secs(10)).await.ok()
        })
        .await
    }

    /// Stores `value`, and returns the new revision.
    pub async fn put(&self, key: &str, value: &[u8], deadline: Duration) -> Result<i64, String> {
        let body = json!({"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(value)});
        Ok(number(
            &self.try_call("kv/put", &body, deadline).await?["header"]["revision"],
        ))
    }

    /// The id of the cluster, and its revision.
    pub async fn header(&self) -> (Value, i64) {
        let header = self.call("kv/range", &json!({"key": "AA=="})).await["header"].take();
        (header["cluster_id"].clone(), number(&header["revision"]))
    }

    /// The raft term, which each election and each handover raises.
    pub async fn term(&self) -> i64 {
        number(&self.call("kv/range", &json!({"key": "AA=="})).await["header"]["raft_term"])
    }

    /// Every key, with its value, lease, version and revisions. A `revision` of zero means the latest.
    pub async fn dump(&self, revision: i64) -> Vec<Value> {
        let all = json!({"key": "AA==", "range_end": "AA==", "revision": revision});
        serde_json::from_value(self.call("kv/range", &all).await["kvs"].take()).unwrap()
    }

    /// Writes one new key after another.
    pub fn keep_writing(&self) -> Writes {
        self.write(WRITE_PAUSE, 1)
    }

    /// Writes so many new keys a second, without waiting for each answer.
    pub fn keep_writing_at(&self, rate: u32) -> Writes {
        let client = Self {
            http: self.pooled.clone(),
            ..self.clone()
        };
        client.write(Duration::from_secs(1) / rate, MOST_IN_FLIGHT)
    }

    fn write(&self, pause: Duration, in_flight: usize) -> Writes {
        let client = Arc::new(Mutex::new(self.clone()));
        let acknowledged = Arc::new(Mutex::new(Vec::new()));
        let current = Arc::clone(&client);
        let log = Arc::clone(&acknowledged);
        let task = Task::spawn(async move {
            let mut ticks = tokio::time::interval(pause);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            let numbers = stream::poll_fn(|context| ticks.poll_tick(context).map(Some)).enumerate();
            let put = async |(number, _)| {
                let client = current.lock().unwrap().clone();
                if let Ok(revision) = client.put(&format!("w/{number}"), b"x", WRITE_DEADLINE).await {
                    log.lock().unwrap().push((number, revision, Instant::now()));
                }
            };
            numbers.for_each_concurrent(in_flight, put).await;
        });
        Writes {
            client,
            acknowledged,
            _task: task,
        }
    }
}

impl Writes {
    /// Goes on through another client, as it must once the Service has been made anew.
    pub fn redirect(&self, client: Client) {
        *self.client.lock().unwrap() = client;
    }

    /// The highest revision that has been acknowledged, and not written off.
    pub fn revision(&self) -> i64 {
        self.acknowledged
            .lock()
            .unwrap()
            .iter()
            .map(|(_, revision, _)| *revision)
            .max()
            .unwrap()
    }

    /// Waits until some more writes have been acknowledged.
    pub async fn flow(&self) {
        let count = || self.acknowledged.lock().unwrap().len();
        let goal = count() + 5;
        eventually_within(PATIENCE, "writes to go through", async || {
            (count() >= goal).then_some(())
        })
        .await;
    }

    /// Of the writes acknowledged so far, how many are there and how many are missing.
    pub async fn read_back(&self) -> (usize, usize) {
        self.flow().await;
        let acknowledged = self.acknowledged.lock().unwrap().clone();
        let range =
            json!({"key": BASE64_STANDARD.encode("w/"), "range_end": BASE64_STANDARD.encode("w0"), "keys_only": true});
        let client = self.client.lock().unwrap().clone();
        let reply = client.call("kv/range", &range).await;
        let stored: BTreeSet<&str> = reply["kvs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["key"].as_str().unwrap())
            .collect();
        let found = acknowledged
            .iter()
            .filter(|(number, ..)| stored.contains(&*BASE64_STANDARD.encode(format!("w/{number}"))))
            .count();
        (found, acknowledged.len() - found)
    }

    /// Fails unless every acknowledged write is there.
    pub async fn assert_none_lost(&self) {
        let (found, missing) = self.read_back().await;
        assert_eq!(
            missing, 0,
            "{found} acknowledged writes are there, and {missing} are not"
        );
    }

    /// Stops expecting the writes so far that came after `revision`, as a restore has to.
    pub fn write_off(&self, revision: i64) {
        let mut acknowledged = self.acknowledged.lock().unwrap();
        acknowledged.retain(|(_, written_at, _)| *written_at <= revision);
        assert!(!acknowledged.is_empty(), "no write is left to check");
    }

    /// The revision and time of each write so far that came after `revision`, in order.
    pub fn after(&self, revision: i64) -> Vec<(i64, Instant)> {
        let acknowledged = self.acknowledged.lock().unwrap();
        let later = acknowledged.iter().filter(|(_, written_at, _)| *written_at > revision);
        later.map(|&(_, revision, time)| (revision, time)).collect()
    }

    /// The longest time between two acknowledged writes since `start`.
    pub fn longest_stall(&self, start: Instant) -> Duration {
        let acknowledged = self.acknowledged.lock().unwrap();
        let gaps = acknowledged
            .windows(2)
            .filter(|pair| pair[1].2 > start)
            .map(|pair| pair[1].2 - pair[0].2);
        gaps.max().unwrap_or_default()
    }
}

/// The gateway writes 64-bit numbers as strings.
fn number(value: &Value) -> i64 {
    value.as_str().unwrap().parse().unwrap()
}
