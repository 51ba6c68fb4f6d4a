//! A pool that sizes itself through a short day, and one that rolls under load.

use std::{
    collections::{HashMap, VecDeque},
    f64::consts::PI,
    time::Duration,
};

use e2e::{example_file, print_table};
use futures::{StreamExt, TryStreamExt};
use kube::{
    Api, ResourceExt,
    api::{ListParams, PostParams},
    runtime::{WatchStreamExt, watcher},
};
use sandbox_pools::{Sandbox, SandboxClaim, api::keys::WARM_POOL};
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Kubelet, documents, eventually_within, status::condition};
use tokio::time::{Instant, sleep_until};

use crate::{claims::NAMESPACE, sandbox_pools::start};

const POOL: &str = "agents/python";
const DAY: Duration = Duration::from_mins(20);
const START: Duration = Duration::from_secs(15);
const PATIENCE: Duration = Duration::from_mins(5);

pub(crate) async fn measure() {
    println!("sandbox-pools: a day of {DAY:?}, and a roll, with Pods that start in {START:?}");
    let cluster = Cluster::private().await;
    let account = Chart::new("sandbox-pools", "system").grant_access(&cluster).await;
    let _kubelet = Kubelet::with(&cluster, Kubelet::NODE, START);
    // A claim that has to wait for a member does not count as warm.
    let _program = start(&account, &["--sandbox-claim-warm-candidate-grace-period=1ms"]).await;
    let [template, _] = documents(&example_file("sandbox-pools", "pool.yaml"))
        .try_into()
        .unwrap();
    cluster.apply(&template).await;

    // A burst at noon is 30 more claims, and the delay is too short for the pool to remember the last.
    let autoscaling = json!({"maxReplicas": 1000, "buffer": 20, "scaleDownDelaySeconds": 20});
    stock(&cluster, json!({"autoscaling": autoscaling})).await;
    let day = arrivals(DAY, wave);
    let (idle, ()) = tokio::join!(idle_time(&cluster, DAY), claim(&cluster, "day", &day));
    let cold = count_cold(&cluster, "day").await;
    let is_enough = |size: &usize| fixed(*size, &day).0 * 100 <= day.len();
    let smallest = (1..day.len()).find(is_enough).unwrap();
    let (_, fixed_idle) = fixed(smallest, &day);

    stock(&cluster, json!({"rollingUpdate": {}})).await;
    let load = arrivals(Duration::from_mins(2), |_| 2.0);
    let roll = async {
        tokio::time::sleep(Duration::from_secs(30)).await;
        let mut edited = template.clone();
        edited["spec"]["podTemplate"]["spec"]["containers"][0]["image"] = "registry.example/agents/python:4".into();
        cluster.apply(&edited).await;
        let began = Instant::now();
        let is_rolling = |pool: &Value| pool["status"]["sextet"]["updatedReplicas"].is_number();
        wait_for_pool(&cluster, is_rolling).await;
        wait_for_pool(&cluster, |pool| !is_rolling(pool)).await;
        began.elapsed()
    };
    let (took, ()) = tokio::join!(roll, claim(&cluster, "roll", &load));

    let rows = [
        ("claims of the day that were cold", format!("{cold} of {}", day.len())),
        ("idle Pod-seconds", format!("{idle:.0}")),
        (
            "the same, worked out for the smallest fixed pool with 99% warm",
            format!(
                "{fixed_idle:.0} with {smallest} members: ours is {:.2} times that",
                idle / fixed_idle
            ),
        ),
        (
            "claims that were cold around a roll of 60",
            format!(
                "{} of {}; it took {took:.0?}",
                count_cold(&cluster, "roll").await,
                load.len()
            ),
        ),
    ];
    print_table(
        ["FIGURE", "VALUE"],
        &rows.map(|(figure, value)| [figure.to_owned(), value]),
    );
}

/// Claims a second: a sine wave from 0.2 at night to 10 at noon, which doubles for 3 s in every 100.
fn wave(second: f64) -> f64 {
    let rate = 0.2 + 9.8 * (PI * second / DAY.as_secs_f64()).sin().powi(2);
    if second % 100.0 > 97.0 { 2.0 * rate } else { rate }
}

/// When each claim comes, at random and the same each time.
fn arrivals(length: Duration, rate: impl Fn(f64) -> f64) -> Vec<Duration> {
    let mut random = fastrand::Rng::with_seed(1);
    let milliseconds = (0..).map(Duration::from_millis).take_while(|time| *time < length);
    milliseconds
        .filter(|time| random.f64() * 1000.0 < rate(time.as_secs_f64()))
        .collect()
}

/// The cold claims and the idle Pod-seconds of a fixed pool that starts each replacement at once.
fn fixed(size: usize, claims: &[Duration]) -> (usize, f64) {
    let mut ready_at = VecDeque::from(vec![Duration::ZERO; size]);
    let (mut cold, mut idle) = (0, Duration::ZERO);
    for time in claims {
        if let Some(waited) = time.checked_sub(ready_at[0]) {
            idle += waited;
            ready_at.pop_front();
            ready_at.push_back(*time + START);
        } else {
            cold += 1;
        }
    }
    idle += ready_at
        .into_iter()
        .map(|time| DAY.saturating_sub(time))
        .sum::<Duration>();
    (cold, idle.as_secs_f64())
}

async fn stock(cluster: &Cluster, extras: Value) {
    let [_, mut pool] = documents(&example_file("sandbox-pools", "pool.yaml"))
        .try_into()
        .unwrap();
    pool["spec"] = json!({"replicas": 60, "sandboxTemplateRef": {"name": "python"}, "sextet": extras});
    let generation = cluster.apply(&pool).await["metadata"]["generation"].take();
    let is_full = |pool: &Value| {
        pool["status"]["observedGeneration"] == generation && condition(pool, "Ready")["status"] == "True"
    };
    wait_for_pool(cluster, is_full).await;
}

async fn wait_for_pool(cluster: &Cluster, holds: impl Fn(&Value) -> bool) {
    eventually_within(PATIENCE, "the pool", async || {
        cluster.get("SandboxWarmPool", POOL).await.filter(&holds)
    })
    .await;
}

async fn claim(cluster: &Cluster, prefix: &str, times: &[Duration]) {
    let claims = &Api::<SandboxClaim>::namespaced(cluster.client(), NAMESPACE);
    let began = Instant::now();
    let create = |(number, time): (usize, &Duration)| {
        let due = began + *time;
        async move {
            let spec = json!({"warmPoolRef": {"name": "python"}, "sextet": {"memberPolicy": "ReadyOrCold"}});
            let claim = SandboxClaim::new(&format!("{prefix}-{number}"), serde_json::from_value(spec).unwrap());
            sleep_until(due).await;
            claims.create(&PostParams::default(), &claim).await.unwrap();
        }
    };
    futures::stream::iter(times.iter().enumerate())
        .for_each_concurrent(32, create)
        .await;
}

/// Also those that have got nothing.
async fn count_cold(cluster: &Cluster, prefix: &str) -> usize {
    tokio::time::sleep(Duration::from_secs(5)).await;
    let claims = Api::<SandboxClaim>::namespaced(cluster.client(), NAMESPACE);
    let is_cold = |claim: &&SandboxClaim| {
        claim.name_any().starts_with(prefix) && claim.sandbox_name().is_none_or(|name| name == claim.name_any())
    };
    claims
        .list(&ListParams::default())
        .await
        .unwrap()
        .iter()
        .filter(is_cold)
        .count()
}

/// The seconds for which members are Ready and unclaimed, together, from now on.
async fn idle_time(cluster: &Cluster, length: Duration) -> f64 {
    let sandboxes = Api::<Sandbox>::namespaced(cluster.client(), NAMESPACE);
    let events = watcher(sandboxes, watcher::Config::default().labels(WARM_POOL)).default_backoff();
    let mut events = events.take_until(tokio::time::sleep(length)).boxed();
    let mut ready_since = HashMap::new();
    let mut idle = Duration::ZERO;
    while let Some(event) = events.try_next().await.unwrap() {
        match event {
            watcher::Event::Apply(member) | watcher::Event::InitApply(member) if member.is_ready() => {
                ready_since.entry(member.name_any()).or_insert_with(Instant::now);
            }
            watcher::Event::Delete(member) => {
                idle += ready_since
                    .remove(&member.name_any())
                    .iter()
                    .map(Instant::elapsed)
                    .sum::<Duration>();
            }
            _ => {}
        }
    }
    (idle + ready_since.values().map(Instant::elapsed).sum::<Duration>()).as_secs_f64()
}
