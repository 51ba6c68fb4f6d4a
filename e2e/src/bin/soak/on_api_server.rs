//! The soak of the controllers that need no real node, all on one control plane.

use std::time::{Duration, Instant};

use e2e::load::{Installed, Load, create_all};
use futures::future::join_all;
use kube::api::ListParams;
use testkit::{Cluster, Kubelet, checks::World, until};

use crate::{
    pair::{Pair, report},
    referee::Referee,
    schedule::{Blow, Schedule},
};

const SIZE: usize = 20;
/// Long enough for a Lease to run out, and then for the longest backoff.
const PATIENCE: Duration = Duration::from_mins(8);
const REMINDER: Duration = Duration::from_secs(20);

pub(crate) async fn soak(loads: &[&'static dyn Load], mut schedule: Schedule) -> bool {
    let mut cluster = Cluster::private().await;
    let mut installed = Vec::new();
    for load in loads {
        installed.push(Installed::on(&cluster, *load).await);
        create_all(&cluster, load.objects(SIZE)).await;
    }
    let referees: Vec<Referee> = loads.iter().map(|load| Referee::start(&cluster, *load)).collect();
    let mut surroundings = (Kubelet::start(&cluster), cluster.garbage_collector());
    let mut pairs: Vec<Pair<'_>> = (installed.iter())
        .map(|it| Pair::new(it.load, it.account.client.clone(), || it.command(), schedule.rng.fork()))
        .collect();

    let mut actions = 0;
    while let Some(tick) = schedule.next().await {
        tick.blow.iter().for_each(|blow| println!("  {blow:?}"));
        match tick.blow {
            Some(Blow::CompactHistory) => cluster.control_plane().compact().await,
            Some(Blow::RestartApiServer) => {
                restart_api_server(&mut cluster, loads).await;
                // They are not under test, and would sit out their backoff.
                surroundings = (Kubelet::start(&cluster), cluster.garbage_collector());
            }
            _ => {}
        }
        join_all(pairs.iter_mut().map(|pair| pair.endure(&tick))).await;
        let due: Vec<_> = loads.iter().map(|load| load.churn(&mut schedule.rng)).collect();
        actions += join_all(due.iter().map(|action| action.take(&cluster)))
            .await
            .into_iter()
            .filter(|done| *done)
            .count();
    }

    pairs.iter().for_each(Pair::clear_up);
    let started = Instant::now();
    join_all(
        pairs
            .iter_mut()
            .zip(loads)
            .map(|(pair, load)| converge(&cluster, pair, *load)),
    )
    .await;
    drop(surroundings);
    let mut changes = 0;
    for (pair, (seen, breaches)) in pairs.iter_mut().zip(referees.into_iter().map(Referee::verdict)) {
        changes += seen;
        breaches.into_iter().for_each(|breach| pair.blame(breach));
    }
    println!(
        "{actions} actions of users, {changes} changes checked, {:.0?} to converge",
        started.elapsed()
    );
    report(&pairs, schedule.can_show_leaks()) && actions > 0
}

async fn restart_api_server(cluster: &mut Cluster, loads: &[&dyn Load]) {
    cluster.restart_api_server().await;
    for kind in loads.iter().flat_map(|load| load.kinds()) {
        let objects = cluster.collection(kind, None).await;
        until("a kind to be served again", async || {
            objects.list(&ListParams::default()).await.is_ok()
        })
        .await;
    }
}

async fn converge(cluster: &Cluster, pair: &mut Pair<'_>, load: &dyn Load) {
    let started = Instant::now();
    let mut told = Instant::now();
    while let Err(why) = load.converged(&World::read(cluster, load.kinds()).await) {
        if started.elapsed() > PATIENCE {
            return pair.blame(format!("never converged: {why}"));
        }
        if told.elapsed() > REMINDER {
            println!("  waiting for {}: {why}", load.name());
            told = Instant::now();
        }
        pair.tend().await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
