//! The hand-declared messages, against a real etcd on loopback.

use std::{net::SocketAddr, process::Command, time::Duration};

use etcd_operator::{
    Cluster, Environment, EtcdCluster,
    certificates::{self, Leaf},
    etcd::{Alarm, Change, Client, Credentials, Etcd, EtcdError, fetch_metrics},
};
use futures::TryStreamExt;
use serde_json::json;
use testkit::{Process, Scratch, Signal, eventually, free_port, tool, until};

use crate::support::resource;

#[derive(Clone, prost::Message)]
struct RaiseAlarm {
    #[prost(int32, tag = "1")]
    action: i32,
    #[prost(uint64, tag = "2")]
    member: u64,
    #[prost(int32, tag = "3")]
    kind: i32,
}

#[derive(Clone, prost::Message)]
struct Put {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    value: Vec<u8>,
}

#[derive(Clone, prost::Message)]
struct Compact {
    #[prost(int64, tag = "1")]
    revision: i64,
    #[prost(bool, tag = "2")]
    physical: bool,
}

/// Rewrites a key and compacts it. The operator's harmless write has to make etcd count what is free.
async fn freed_pages_are_counted(client: &Client, harmless: Change) {
    let deadline = Duration::from_secs(30);
    let before = client.checksum(0).await.unwrap();
    for _ in 0..8 {
        let put = Put {
            key: vec![1],
            value: vec![7; 1 << 20],
        };
        let () = client.call("/etcdserverpb.KV/Put", put, deadline).await.unwrap();
    }
    until("the writes to be counted", async || {
        client.health().await.unwrap().in_use_size > 6 << 20
    })
    .await;
    let compact = Compact {
        revision: 8,
        physical: true,
    };
    let () = client
        .call("/etcdserverpb.KV/Compact", compact, deadline)
        .await
        .unwrap();
    until("the room to be counted", async || {
        client.change(harmless.clone()).await.unwrap();
        client.health().await.unwrap().in_use_size < 3 << 20
    })
    .await;
    let after = client.checksum(9).await.unwrap();
    assert!(after.compacted_at == 8 && after.hash != before.hash);
}

#[tokio::test]
async fn every_call_means_to_etcd_what_it_means_to_us() {
    let resource: EtcdCluster = serde_json::from_value(resource(&json!({}))).unwrap();
    let cluster = Cluster::new(resource, &Environment::default()).unwrap();
    let now = jiff::Timestamp::now();
    let files = Scratch::new();
    let names = cluster.names();
    let [ours, theirs] = [(); 2].map(|()| certificates::issue_authority(names, now).unwrap());
    let [trusted, untrusted] = [&ours, &theirs].map(|issuer| {
        let secret = Leaf::Client.secret(
            &cluster,
            &Leaf::Client.issue(names, issuer, now).unwrap(),
            ours.certificate(),
        );
        Credentials::from_secret(names, &secret).unwrap()
    });
    let server = Leaf::Server.issue(names, &ours, now).unwrap();
    let [addr, peer, metrics, joiner, moved] = [(); 5].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
    let mut command = Command::new(tool("etcd"));
    command
        .args(["--name=db-1", "--client-cert-auth", "--data-dir"])
        .arg(files.join("data"));
    command.args(["listen-client-urls", "advertise-client-urls"].map(|flag| format!("--{flag}=https://{addr}")));
    command.args(
        [
            "listen-peer-urls=",
            "initial-advertise-peer-urls=",
            "initial-cluster=db-1=",
        ]
        .map(|flag| format!("--{flag}http://{peer}")),
    );
    command.arg(format!("--listen-metrics-urls=http://{metrics}"));
    for (flag, pem) in [
        ("trusted-ca-file", ours.certificate().pem()),
        ("cert-file", server.certificate().pem()),
        ("key-file", server.key_pem()),
    ] {
        command.arg(format!("--{flag}")).arg(files.write(flag, pem));
    }
    let etcd = Process::spawn(&mut command);
    let greet = async |credentials| {
        let client = Client::connect_over(addr, credentials).await.ok()?;
        Some((client.health().await.ok()?, client))
    };
    let (health, client) = eventually("etcd to answer", async || greet(&trusted).await).await;
    assert!(greet(&untrusted).await.is_none());
    let id = health.member_id;
    assert!(
        health.leader == id
            && health.cluster_id != 0
            && health.term > 0
            && health.applied_index > 0
            && !health.is_learner
    );
    assert!(
        health.revision == 1
            && health.version.starts_with("3.")
            && health.db_size >= health.in_use_size
            && health.in_use_size > 0
    );
    let samples = fetch_metrics(metrics).await.unwrap();
    assert!(
        samples
            .iter()
            .any(|sample| sample.name == "etcd_server_has_leader" && sample.value > 0.0)
    );

    let snapshot: Vec<_> = client.snapshot().await.unwrap().try_collect().await.unwrap();
    assert_eq!(snapshot.concat().len() % 512, 32);
    freed_pages_are_counted(&client, Change::SetPeerUrl(id, format!("http://{peer}"))).await;
    client.change(Change::Defragment).await.unwrap();

    client
        .change(Change::SetPeerUrl(id, format!("http://{moved}")))
        .await
        .unwrap();
    client
        .change(Change::AddLearner(format!("http://{joiner}")))
        .await
        .unwrap();
    let mut members = client.members().await.unwrap();
    members.sort_by_key(|member| member.is_learner);
    let seen: Vec<_> = members
        .iter()
        .map(|member| (&*member.name, member.peer_urls.concat(), member.is_learner))
        .collect();
    assert_eq!(
        seen,
        [
            ("db-1", format!("http://{moved}"), false),
            ("", format!("http://{joiner}"), true)
        ]
    );
    assert!(matches!(
        client.change(Change::Promote(members[1].id)).await,
        Err(EtcdError::NotYet(_))
    ));
    assert!(matches!(
        client.change(Change::MoveLeader(members[1].id)).await,
        Err(EtcdError::Refused(_))
    ));
    client.change(Change::Remove(members[1].id)).await.unwrap();
    assert_eq!(client.members().await.unwrap().len(), 1);

    for (kind, alarm) in [(1, Alarm::NoSpace(id)), (2, Alarm::Corrupt(id))] {
        let raise = RaiseAlarm {
            action: 1,
            member: id,
            kind,
        };
        let () = client
            .call("/etcdserverpb.Maintenance/Alarm", raise, Duration::from_secs(30))
            .await
            .unwrap();
        assert_eq!(
            (
                client.alarms().await.unwrap(),
                client.health().await.unwrap().is_corrupt
            ),
            (vec![alarm], kind == 2)
        );
        client.change(Change::Disarm(alarm)).await.unwrap();
        assert_eq!(client.alarms().await.unwrap(), []);
    }

    // A long call notices a member that has gone silent. Nothing more will arrive, so the clock may run ahead.
    etcd.signal(Signal::STOP);
    let state = format!("/proc/{}/status", etcd.id());
    until("etcd to stop", async || {
        std::fs::read_to_string(&state).unwrap().contains("(stopped)")
    })
    .await;
    tokio::time::pause();
    let call = tokio::time::timeout(Duration::from_secs(40), client.change(Change::Defragment));
    assert!(matches!(call.await, Ok(Err(EtcdError::Unreachable(_)))));
}
