//! Checks a controller's invariant after every change, through restarts of the API server.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use e2e::load::{Change, Load};
use futures::StreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use serde_json::{Value, json};
use testkit::{Api, Task, key_of};

const RETRY: Duration = Duration::from_millis(500);

pub(crate) struct Referee {
    findings: Arc<Mutex<Findings>>,
    watches: Vec<Task>,
}

#[derive(Default)]
struct Findings {
    changes: usize,
    breaches: Vec<String>,
}

impl Referee {
    pub(crate) fn start(api: &Api, load: &'static dyn Load) -> Self {
        let findings = Arc::default();
        let watch = |kind: &&'static str| Task::spawn(follow(api.clone(), load, kind, Arc::clone(&findings)));
        Self {
            watches: load.kinds().iter().map(watch).collect(),
            findings,
        }
    }

    /// How many changes it has checked, and what was wrong.
    pub(crate) fn verdict(self) -> (usize, Vec<String>) {
        assert!(!self.watches.iter().any(Task::is_finished), "a referee has ended");
        let Findings { changes, breaches } = std::mem::take(&mut *self.findings.lock().unwrap());
        (changes, breaches)
    }
}

async fn follow(api: Api, load: &dyn Load, kind: &str, findings: Arc<Mutex<Findings>>) {
    let mut firsts = BTreeMap::new();
    let mut judge = |before: Option<&Value>, after: &Value, all: &BTreeMap<String, Value>| {
        let before = before.filter(|before| before["metadata"]["uid"] == after["metadata"]["uid"]);
        let first = firsts.entry(key_of(after)).or_insert_with(|| after.clone());
        let outcome = load.invariant(&Change {
            kind,
            before: before.unwrap_or(&Value::Null),
            first,
            after,
            all,
        });
        let mut findings = findings.lock().unwrap();
        findings.changes += 1;
        findings
            .breaches
            .extend(outcome.err().map(|why| format!("{kind} {}: {why}", key_of(after))));
    };
    let mut all = BTreeMap::new();
    let mut listed = BTreeMap::new();
    let mut events = watcher(api.collection(kind, None).await, Config::default()).boxed();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(object)) => {
                let key = key_of(&json!(object));
                let before = all.insert(key.clone(), json!(object));
                judge(before.as_ref(), &all[&key], &all);
            }
            Ok(Event::Delete(object)) => drop(all.remove(&key_of(&json!(object)))),
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => drop(listed.insert(key_of(&json!(object)), json!(object))),
            Ok(Event::InitDone) => {
                let earlier = std::mem::replace(&mut all, std::mem::take(&mut listed));
                all.iter()
                    .for_each(|(key, object)| judge(earlier.get(key), object, &all));
            }
            Err(_) => tokio::time::sleep(RETRY).await,
        }
    }
}
