use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use e2e::{
    controller,
    etcd::{DEFAULT_VERSION, Minio, Site, VERSION, volumes},
};
use serde_json::{Value, json};
use testkit::{Fault, Link, Program, Request};

use crate::{busy, data_jobs::back_up_and_restore, member_jobs, restores, updates::MINORS};

/// How the operator logs each change that it has made in etcd.
const ETCD_STEPS: [&str; 4] = ["\"add ", "\"promote ", "\"remove ", "\"hand the lead "];

/// A change of conditions is none. Those go back and forth as each operator restarts its timers, and take the
/// members' latest sizes along.
fn is_step(request: &Request) -> bool {
    let status = request.body["status"]
        .as_object()
        .filter(|_| request.resource.starts_with("etcd") && request.resource.ends_with("/status"));
    request.changes_state()
        && status.is_none_or(|fields| fields.keys().any(|field| field != "conditions" && field != "members"))
}

/// Runs one operator after another, and kills each after one step: a write whose reply never comes,
/// or a change in etcd, after which no write gets through. Counts the two kinds.
///
/// A first pass begins by reading the cluster's Secrets. These operators get no answer about those of
/// `other`, so they leave it alone, and its steps do not restart their timers or end their transfers.
async fn keep_crashing(site: &Site, minio: &Minio, other: &'static str, crashes: &Cell<[u32; 2]>) {
    let is_about_other = move |request: &Request| request.key.contains(other);
    loop {
        let link = Link::to(&site.client()).await;
        let is_over = Arc::new(AtomicBool::new(false));
        link.intercept(move |request| {
            if is_about_other(request) {
                Fault::Swallow
            } else if is_step(request) {
                Fault::Refuse(503)
            } else {
                Fault::None
            }
        });
        let mut command = controller("etcd-operator");
        command
            .args(["--leader-elect=false", "--kubeconfig"])
            .arg(link.kubeconfig());
        let operator = Arc::new(Program::spawn(&mut minio.resolvable_for(&command)));
        let has_changed_etcd = |operator: &Program| ETCD_STEPS.iter().any(|step| operator.stderr().contains(step));
        let flag = Arc::clone(&is_over);
        let watched = Arc::downgrade(&operator);
        link.intercept(move |request| {
            if is_about_other(request) {
                return Fault::Swallow;
            }
            if !is_step(request) {
                return Fault::None;
            }
            let is_late = watched.upgrade().is_none_or(|operator| has_changed_etcd(&operator));
            if flag.swap(true, Ordering::Relaxed) || is_late {
                Fault::Swallow
            } else {
                Fault::LoseReply
            }
        });
        while !is_over.load(Ordering::Relaxed) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let mut counts = crashes.get();
        counts[usize::from(has_changed_etcd(&operator))] += 1;
        crashes.set(counts);
        drop(operator);
        link.close().await;
    }
}

async fn join_and_roll(site: &Site) {
    let (etcd, writes) = busy(site, "steady", json!({"volumeClaimTemplate": volumes()})).await;
    let pods = etcd.pods().await;
    etcd.keeping_quorum(etcd.edit(json!({"template": {"metadata": {"labels": {"rolled": "yes"}}}})))
        .await;
    assert_eq!(etcd.recovered_from(&pods).await["restored"], Value::Null);
    writes.assert_none_lost().await;
    println!("steady is rolled");
}

/// The restored member is then replaced, with a temporary one standing in.
async fn restore_and_replace(site: &Site) {
    let (etcd, writes) = busy(site, "shaky", json!({"emptyDir": true})).await;
    let backup = restores::back_up(site, &etcd, 1).await.remove(0);
    restores::lose_all(&etcd, &writes, &["shaky-1", "shaky-2", "shaky-3"], &backup).await;
}

/// Runs `work` on the two clusters whose names have these words, under operators that keep being killed.
async fn under_crashes(site: &Site, minio: &Minio, words: [&'static str; 2], work: impl Future) {
    site.install_crd().await;
    site.load_controller_image("etcd-operator").await;
    let crashes = Cell::default();
    let started = Instant::now();
    tokio::select! {
        _ = work => {}
        () = keep_crashing(site, minio, words[0], &crashes) => {}
        () = keep_crashing(site, minio, words[1], &crashes) => {}
    }
    let [writes, changes] = crashes.get();
    println!(
        "the operator was killed after {writes} writes and {changes} changes in etcd, in {:.0?}",
        started.elapsed()
    );
    assert!(writes > 100 && changes > 10);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_a_roll_and_a_restore_survive_a_crash_at_every_step() {
    let site = Site::open("etcd-crashes", &[], &[VERSION]).await;
    let minio = Minio::start(&site).await;
    let work = async { tokio::join!(join_and_roll(&site), restore_and_replace(&site)) };
    under_crashes(&site, &minio, ["shaky", "steady"], Box::pin(work)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it restores eight times, on two versions"]
async fn backups_and_restores_survive_a_crash_at_every_step() {
    let site = Site::open("etcd-data-crashes", &[], &[MINORS[0], DEFAULT_VERSION]).await;
    let minio = Minio::start_secure(&site).await;
    let work = async {
        tokio::join!(
            back_up_and_restore(&site, "five", MINORS[0], 3),
            back_up_and_restore(&site, "six", DEFAULT_VERSION, 3)
        )
    };
    under_crashes(&site, &minio, ["five", "six"], Box::pin(work)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it restarts each member five times, on two versions"]
async fn changes_of_members_survive_a_crash_at_every_step() {
    let site = Site::open("etcd-member-crashes", &[], &[MINORS[0], DEFAULT_VERSION]).await;
    let minio = Minio::start_secure(&site).await;
    let work = async {
        tokio::join!(
            member_jobs::all(&site, "five", MINORS[0]),
            member_jobs::all(&site, "six", DEFAULT_VERSION)
        )
    };
    under_crashes(&site, &minio, ["five", "six"], Box::pin(work)).await;
}
