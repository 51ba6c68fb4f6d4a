use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube_utils::{ApiError, CancellationToken, Election, Loop, Next, OnLoss, Runtime, RuntimeError, Write};
use serde_json::json;
use testkit::{Cluster, Fault, Link, Watches, until};

use crate::support::{Log, Pass, Running, config_map, runtime, shop, summary};

fn election(identity: &str, on_loss: OnLoss) -> Election {
    let mut election = Election::new("shop", "lease");
    (election.identity, election.on_loss) = (identity.to_owned(), on_loss);
    (election.duration, election.renew_deadline) = (Duration::from_secs(5), Duration::from_secs(4));
    election.retry_period = Duration::from_millis(200);
    election
}

async fn candidate(cluster: &Cluster, election: Election) -> (Link, Runtime) {
    cluster.ensure_namespace("shop").await;
    let link = Link::to(
        &cluster
            .account_with(
                "shop/candidate",
                &[
                    "coordination.k8s.io leases get,create,update",
                    "core configmaps list,watch,create",
                ],
            )
            .await
            .client,
    )
    .await;
    let mut runtime = runtime(&link);
    runtime.elect(election);
    (link, runtime)
}

async fn holder_becomes(cluster: &Cluster, holds: impl Fn(&str) -> bool) -> serde_json::Value {
    cluster
        .wait_for("Lease", "shop/lease", |lease| {
            holds(lease["spec"]["holderIdentity"].as_str().unwrap())
        })
        .await
}

#[tokio::test]
async fn a_clean_exit_hands_over_without_waiting_for_expiry() {
    let cluster = Cluster::start().await;
    let mut endless = election("first", OnLoss::Stop);
    endless.duration = Duration::from_hours(1);
    let (link, runtime) = candidate(&cluster, endless).await;
    let first = Running::leading(runtime).await;
    let (_link, runtime) = candidate(&cluster, election("second", OnLoss::Stop)).await;
    let second = Running::start(runtime).await;
    until("the standby to see the leader", async || {
        second.state().await["lease"]["holder"] == "first"
    })
    .await;
    assert_eq!(
        (
            second.get("/readyz").await.code,
            &second.state().await["lease"]["leading"]
        ),
        (200, &false.into())
    );
    until("renewals", async || link.requests().len() > 5).await;
    assert!(
        link.requests()[2..].iter().all(|request| request.verb == "update"),
        "a renewal should need no read"
    );

    first.stop.cancel();
    first.task.join().await.unwrap();
    second.wait_until_leading(true).await;
    assert_eq!(
        holder_becomes(&cluster, |holder| holder == "second").await["spec"]["leaseTransitions"],
        1
    );
}

#[tokio::test]
async fn a_leader_that_is_cut_off_stops_writing_before_another_starts() {
    let cluster = Cluster::start().await;
    let (link, runtime) = candidate(&cluster, election("first", OnLoss::StandBy)).await;
    let writer = runtime.writer("test");
    let first = Running::leading(runtime).await;
    let (_link, runtime) = candidate(&cluster, election("second", OnLoss::Stop)).await;
    let second = Running::start(runtime).await;

    link.cut();
    let create = || writer.send(Write::<ConfigMap>::create(config_map("late", "")));
    let in_flight = testkit::Task::spawn({
        let writer = writer.clone();
        async move { writer.send(Write::<ConfigMap>::create(config_map("stuck", ""))).await }
    });
    second.wait_until_leading(true).await;
    assert_eq!(create().await, Err(ApiError::NotLeader));
    assert_eq!(in_flight.join().await, Err(ApiError::NotLeader));
    assert_eq!(link.writes(), ["create configmaps shop/stuck"]);

    link.heal();
    second.stop.cancel();
    first.wait_until_leading(true).await;
    create().await.unwrap();
}

#[tokio::test]
async fn losing_the_lease_to_another_holder_ends_the_run() {
    let cluster = Cluster::start().await;
    let (_link, runtime) = candidate(&cluster, election("first", OnLoss::Stop)).await;
    let first = Running::leading(runtime).await;
    cluster
        .patch("Lease", "shop/lease", json!({"spec": {"holderIdentity": "usurper"}}))
        .await;
    assert!(matches!(first.task.join().await, Err(RuntimeError::LeaseLost)));
    holder_becomes(&cluster, |holder| holder == "usurper").await;
}

#[tokio::test]
async fn a_lost_reply_or_a_deleted_lease_does_not_end_the_term() {
    let cluster = Cluster::start().await;
    let (link, runtime) = candidate(&cluster, election("first", OnLoss::Stop)).await;
    let first = Running::leading(runtime).await;
    let mut faults = [Fault::Misreport(500)].into_iter();
    link.intercept(move |_| faults.next().unwrap_or(Fault::None));
    until("a second read", async || {
        link.requests().iter().filter(|request| request.verb == "get").count() == 2
    })
    .await;
    cluster.delete("Lease", "shop/lease").await;
    holder_becomes(&cluster, |holder| holder == "first").await;
    assert_eq!(first.state().await["lease"]["leading"], true);
}

#[tokio::test]
async fn a_failed_renewal_is_repeated_while_the_trust_lasts() {
    let cluster = Cluster::start().await;
    let mut slow = election("first", OnLoss::Stop);
    [slow.retry_period, slow.renew_deadline, slow.duration] = [6, 11, 12].map(Duration::from_secs);
    let (link, runtime) = candidate(&cluster, slow).await;
    let first = Running::leading(runtime).await;
    let mut faults = [Fault::Refuse(500)].into_iter();
    link.intercept(move |_| faults.next().unwrap_or(Fault::None));
    until("a renewal", async || {
        link.requests()
            .iter()
            .any(|it| it.verb == "update" && it.code() == Some(200))
    })
    .await;
    assert_eq!(first.state().await["lease"]["leading"], true);
}

#[tokio::test]
async fn a_new_leader_catches_up_before_its_first_pass() {
    let cluster = Cluster::start().await;
    cluster.apply(&config_map("menu", "old")).await;
    let (_link, runtime) = candidate(&cluster, election("first", OnLoss::Stop)).await;
    let first = Running::leading(runtime).await;

    let (link, mut runtime) = candidate(&cluster, election("second", OnLoss::Stop)).await;
    let maps = runtime.cache::<ConfigMap>(shop());
    let passes = Log::default();
    let cache = maps.clone();
    let log = passes.clone();
    let record = move |key: &_| {
        log.push(summary(&cache.get(key).unwrap()));
        Ok(Next::OnChange)
    };
    runtime.reconcile(Loop::new("maps").of(&maps), Pass(record));
    let _second = Running::start(runtime).await;
    until("the standby's cache to be warm", async || maps.list().len() == 1).await;

    link.watches(Watches::Held);
    cluster.apply(&config_map("menu", "new")).await;
    first.stop.cancel();
    passes.wait_for("menu=new").await;
    assert_eq!(passes.lines(), ["menu=new"]);
}

#[tokio::test]
async fn the_first_list_is_repeated_only_if_the_lease_has_moved_since() {
    for (is_touched, lists) in [(false, 1), (true, 2)] {
        let cluster = Cluster::start().await;
        let metadata = json!({"namespace": "shop", "name": "lease"});
        cluster
            .apply(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}))
            .await;
        let (link, mut runtime) = candidate(&cluster, election("first", OnLoss::Stop)).await;
        runtime.cache::<ConfigMap>(shop());
        link.intercept(|request| {
            if request.verb == "list" {
                Fault::Refuse(500)
            } else {
                Fault::None
            }
        });
        let running = Running::start(runtime).await;
        until("a list", async || {
            link.requests().iter().any(|request| request.verb == "list")
        })
        .await;
        if is_touched {
            cluster
                .patch("Lease", "shop/lease", json!({"spec": {"leaseTransitions": 1}}))
                .await;
        }
        link.intercept(|_| Fault::None);
        running.wait_until_leading(true).await;
        assert_eq!(
            link.requests()
                .iter()
                .filter(|it| it.verb == "list" && it.code() == Some(200))
                .count(),
            lists
        );
    }
}

#[tokio::test]
async fn takes_turns_with_client_go() {
    let cluster = Cluster::start().await;
    let (_link, runtime) = candidate(&cluster, election("ours", OnLoss::Stop)).await;
    let ours = Running::leading(runtime).await;
    let flags = [
        "--leader-elect=true",
        "--leader-elect-resource-namespace=shop",
        "--leader-elect-resource-name=lease",
        "--leader-elect-lease-duration=5s",
        "--leader-elect-renew-deadline=4s",
        "--leader-elect-retry-period=200ms",
    ];
    let theirs = cluster.control_plane().controller_manager("ttl", &flags);
    until("client-go to compete", async || {
        theirs.stderr().to_lowercase().contains("attempting to acquire")
    })
    .await;
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!(holder_becomes(&cluster, |_| true).await["spec"]["leaseTransitions"], 0);

    ours.stop.cancel();
    holder_becomes(&cluster, |holder| !["ours", ""].contains(&holder)).await;
    let (_link, runtime) = candidate(&cluster, election("ours", OnLoss::Stop)).await;
    let ours = Running::start(runtime).await;
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!(holder_becomes(&cluster, |_| true).await["spec"]["leaseTransitions"], 1);

    drop(theirs);
    ours.wait_until_leading(true).await;
}

#[tokio::test]
async fn timings_that_allow_two_leaders_are_refused() {
    let cluster = Cluster::start().await;
    let mut reckless = election("first", OnLoss::Stop);
    reckless.renew_deadline = reckless.duration;
    let (_link, runtime) = candidate(&cluster, reckless).await;
    assert!(matches!(
        runtime.run(CancellationToken::new()).await,
        Err(RuntimeError::UnsafeElection)
    ));
}
