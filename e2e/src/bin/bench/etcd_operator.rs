use std::{
    env,
    process::Command,
    time::{Duration, Instant},
};

use e2e::{
    controller,
    etcd::{self, DEFAULT_VERSION, Etcd, Minio, Site, VERSION, Writes, of_members, restart_in_place, volumes},
    print_table,
};
use futures::future::join_all;
use serde_json::json;
use testkit::{Program, eventually_within};

use crate::mebibytes;

const HELPER: &str = "localhost/sextet/etcd-operator:bench";
const STREAMS: u32 = 20;
const STREAM_RATE: u32 = 10;
const RECEIVER_SAMPLING: Duration = Duration::from_millis(20);

/// `SEXTET_BENCH_MEBIBYTES` sets another size for the backup.
pub(crate) async fn measure() {
    if !etcd::is_on_node() {
        let [old, new] = [VERSION, DEFAULT_VERSION].map(|tag| format!("etcd-{}", &tag[1..]));
        match etcd::run_on_node(&["minio", &old, &new], &["--part=own", "etcd-operator"]) {
            Ok(succeeded) => assert!(succeeded, "the benchmark has failed"),
            Err(cause) => println!("etcd-operator is not measured, for want of a real node: {cause}"),
        }
        return;
    }
    let site = Site::open("bench", &[], &[VERSION, DEFAULT_VERSION]).await;
    site.install_crd().await;
    let binary = format!(
        "{}=/usr/local/bin/etcd-operator",
        controller("etcd-operator").get_program().display()
    );
    site.load_new_image(&[HELPER, "", &binary]).await;
    let minio = Minio::start(&site).await;
    let mut command: Command = controller("etcd-operator");
    command
        .args(["--leader-elect=false", "--helper-image", HELPER])
        .env("KUBECONFIG", env::var_os("KUBECONFIG").unwrap());
    let operator = Program::start(&mut minio.resolvable_for(&command)).await;

    let mut rows = Vec::new();
    for (name, storage, spec) in [
        ("claims", "claims", json!({"volumeClaimTemplate": volumes()})),
        ("plain", "emptyDir", json!({"emptyDir": true})),
    ] {
        rows.push(live_through(&site, name, storage, spec).await);
    }
    println!("etcd-operator, three members of etcd {VERSION} on one real node");
    print_table(
        [
            "DATA ON",
            "CREATE",
            "REPAIR A FOLLOWER",
            "ROLL",
            "LONGEST WRITE STALL IN THE ROLL",
        ],
        &rows,
    );
    println!(
        "The operator's peak memory so far: {}",
        mebibytes(operator.peak_memory())
    );
    replace_a_corrupt_member(&site).await;
    let streams = start_streams(&site).await;
    back_up_and_restore(&site, &operator).await;
    for (etcd, writes) in streams {
        let revision = writes.revision();
        drop(writes);
        etcd.wait("its writes to be stored", |status| {
            status["restorable"]["revision"].as_i64() >= Some(revision)
        })
        .await;
    }
    println!("Meanwhile {STREAMS} other clusters have streamed {STREAM_RATE} writes a second each");
}

/// From the restart at which its check fails, until another member votes in its place.
async fn replace_a_corrupt_member(site: &Site) {
    let etcd = site.create("rotten", json!({"version": DEFAULT_VERSION})).await;
    let writes = etcd.client().await.keep_writing();
    let before = of_members(&etcd.status().await, "id");
    let victim = etcd.roles().await.1.remove(0);
    etcd.rot(&victim, &writes).await;
    let started = Instant::now();
    restart_in_place(&victim).await;
    let is_new = |id: &serde_json::Value| !id.is_null() && !before.contains(id);
    etcd.wait("a new member", |status| of_members(status, "id").iter().any(is_new))
        .await;
    etcd.settled().await;
    println!(
        "A corrupt member of etcd {DEFAULT_VERSION} is replaced in {}",
        seconds(started.elapsed())
    );
    writes.assert_none_lost().await;
    etcd.delete().await;
}

async fn start_streams(site: &Site) -> Vec<(Etcd<'_>, Writes)> {
    let start = async |number| {
        // With the default requests, they would not fit on a small node.
        let spec = json!({"members": 1, "emptyDir": true, "resources": {}, "backup": continuous_backup()});
        let etcd = site.create(&format!("stream{number}"), spec).await;
        etcd.says("ContinuousBackup", "Streaming").await;
        let writes = etcd.client().await.keep_writing_at(STREAM_RATE);
        writes.flow().await;
        (etcd, writes)
    };
    join_all((0..STREAMS).map(start)).await
}

fn continuous_backup() -> serde_json::Value {
    let mut backup = Minio::spec(86_400, 1);
    backup["continuous"] = json!(true);
    backup
}

async fn live_through(site: &Site, name: &str, storage: &str, spec: serde_json::Value) -> [String; 5] {
    let started = Instant::now();
    let etcd = site.create(name, spec).await;
    let created = started.elapsed();
    let writes = etcd.client().await.keep_writing();
    let (_, followers) = etcd.roles().await;
    let started = Instant::now();
    etcd.recovered_from(&etcd.kill(&[&followers[0]]).await).await;
    let repaired = started.elapsed();
    let started = Instant::now();
    etcd.edit(json!({"template": {"metadata": {"annotations": {"etcdcluster.f110.dev/restartedAt": "now"}}}}))
        .await;
    let rolled = started.elapsed();
    writes.assert_none_lost().await;
    site.delete("EtcdCluster", &etcd.key()).await;
    let [created, repaired, rolled, stall] = [created, repaired, rolled, writes.longest_stall(started)].map(seconds);
    [storage.to_owned(), created, repaired, rolled, stall]
}

async fn back_up_and_restore(site: &Site, operator: &Program) {
    let size = crate::size_from("SEXTET_BENCH_MEBIBYTES", 1_024);
    let etcd = site.create("large", json!({"members": 1, "emptyDir": true})).await;
    let client = etcd.client().await;
    let value = vec![7; 1 << 20];
    for number in 0..size {
        client
            .put(&format!("large/{number}"), &value, Duration::from_mins(1))
            .await
            .unwrap();
    }
    let started = Instant::now();
    etcd.edit(json!({"backup": continuous_backup()})).await;
    etcd.wait("a backup", |status| status["backup"]["succeeded"] == true)
        .await;
    let backed_up = started.elapsed();
    let started = Instant::now();

    etcd.kill(&["large-1"]).await;
    let restore = async {
        etcd.wait("a restore", |status| status["restored"]["completed"] == true)
            .await;
        started.elapsed()
    };
    let (restored, receiver) = tokio::join!(restore, receivers_peak_memory());
    let count = json!({"key": "bGFyZ2Uv", "range_end": "bGFyZ2Uw", "count_only": true});
    assert_eq!(client.call("kv/range", &count).await["count"], size.to_string());
    let row = [
        format!("{size} MiB"),
        seconds(backed_up),
        seconds(restored),
        mebibytes(operator.peak_memory()),
        mebibytes(receiver),
    ];
    print_table(
        ["DATA", "BACKUP", "RESTORE", "OPERATOR'S PEAK MEMORY", "RECEIVER'S"],
        &[row],
    );
}

/// Follows the init container's process, which is visible from beside the node, until it ends.
async fn receivers_peak_memory() -> u64 {
    let is_receiver = |folder: &std::path::PathBuf| {
        std::fs::read_to_string(folder.join("cmdline")).is_ok_and(|command| command.contains("receive-snapshot"))
    };
    let find = async || {
        std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .find(is_receiver)
    };
    let folder = eventually_within(Duration::from_mins(8), "the receiver", find).await;
    let read = || {
        let status = std::fs::read_to_string(folder.join("status")).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    };
    let mut peak = 0;
    while let Some(kibibytes) = read() {
        peak = kibibytes;
        tokio::time::sleep(RECEIVER_SAMPLING).await;
    }
    peak
}

fn seconds(time: Duration) -> String {
    format!("{:.1} s", time.as_secs_f64())
}
