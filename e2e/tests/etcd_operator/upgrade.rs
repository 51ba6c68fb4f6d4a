//! Clusters that the first release has made come under today's defaults.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    process::Command,
    time::Duration,
};

use e2e::{
    etcd::{Etcd, Minio, Site, Writes, condition, volumes},
    storage,
};
use serde_json::{Value, json};
use testkit::{Process, Program, Scratch, documents, eventually_within, key_of};

use crate::{SYSTEM, chart};

const FIRST_RELEASE: &str = "a1235ee";
/// What it gave a cluster that named none.
const OLD_DEFAULT: &str = "v3.5.1";
const NAMED: &str = "v3.4.16";
const PATIENCE: Duration = Duration::from_mins(15);

/// A cluster as the first release has left it, with a client that writes.
struct Old<'a> {
    etcd: Etcd<'a>,
    version: &'static str,
    id: Value,
    pods: Vec<Value>,
    writes: Writes,
}

impl<'a> Old<'a> {
    async fn create(site: &'a Site, name: &str, version: &'static str, spec: Value) -> Self {
        let etcd = site.create(name, spec).await;
        let client = etcd.client().await;
        let writes = client.keep_writing();
        writes.flow().await;
        Self {
            id: client.header().await.0,
            pods: etcd.pods().await,
            etcd,
            version,
            writes,
        }
    }

    async fn stays(&self, reason: &str) {
        let status = self
            .etcd
            .wait("the cause", |status| condition(status, "Degraded")["reason"] == reason)
            .await;
        assert_eq!(status["ready"], true);
        let now = uids(&self.etcd.pods().await);
        assert!(
            uids(&self.pods).is_subset(&now),
            "a member was stopped though no new one can take its place"
        );
        self.writes.assert_none_lost().await;
    }

    /// Waits until every member has been started anew, and checks that none was started twice.
    async fn rolls_once(&self, site: &Site) {
        let seen: RefCell<BTreeMap<String, BTreeSet<String>>> = RefCell::default();
        let is_done = async || {
            let pods = self.etcd.pods().await;
            for pod in &pods {
                seen.borrow_mut()
                    .entry(key_of(pod))
                    .or_default()
                    .insert(pod["metadata"]["uid"].to_string());
            }
            let is_new = pods.len() == self.pods.len() && uids(&pods).is_disjoint(&uids(&self.pods));
            let status = self.etcd.status().await;
            (is_new && status["phase"] == "Running" && condition(&status, "Progressing")["status"] == "False")
                .then_some(pods)
        };
        let pods = self
            .etcd
            .keeping_quorum(eventually_within(PATIENCE, "the roll to end", is_done))
            .await;
        for pod in &pods {
            assert_eq!(
                seen.borrow()[&key_of(pod)].difference(&uids(&self.pods)).count(),
                1,
                "{}",
                key_of(pod)
            );
            let container = &pod["spec"]["containers"][0];
            assert!(
                container["image"].as_str().unwrap().ends_with(self.version),
                "{container}"
            );
            assert!(container.to_string().contains("--auto-compaction"), "{container}");
            assert_eq!(pod["spec"]["securityContext"]["runAsNonRoot"], true);
            let claim = site.get("PersistentVolumeClaim", &key_of(pod)).await.unwrap();
            assert_eq!(
                (&claim["status"]["phase"], &claim["metadata"]["ownerReferences"]),
                (&json!("Bound"), &Value::Null)
            );
        }
        assert_eq!(self.etcd.client().await.header().await.0, self.id);
        assert_eq!(self.etcd.status().await["restored"], Value::Null);
        let (found, missing) = self.writes.read_back().await;
        println!(
            "{} is upgraded, with {found} acknowledged writes there and {missing} missing",
            self.etcd.key()
        );
        assert_eq!(missing, 0);
    }
}

fn uids(pods: &[Value]) -> BTreeSet<String> {
    pods.iter().map(|pod| pod["metadata"]["uid"].to_string()).collect()
}

fn first_release() -> std::path::PathBuf {
    testkit::upgrade::folder_of(FIRST_RELEASE).join("bin/etcd-operator")
}

async fn start_first_release(site: &Site, minio: &Minio) -> Program {
    site.install_crds(documents(
        &Process::output(Command::new(first_release()).arg("crds")).await,
    ))
    .await;
    // As its chart would have, so that later tests can install theirs.
    let release = json!({"meta.helm.sh/release-name": "etcd-operator", "meta.helm.sh/release-namespace": SYSTEM});
    let metadata = json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": release});
    site.patch(
        "CustomResourceDefinition",
        "etcdclusters.etcd.f110.dev",
        json!({"metadata": metadata}),
    )
    .await;
    let mut command = Command::new(first_release());
    command
        .arg("--leader-elect=false")
        .env("KUBECONFIG", std::env::var("SEXTET_E2E_KUBECONFIG").unwrap());
    Program::spawn(&mut minio.resolvable_for(&command))
}

/// A claim template for two volumes that only root can write to, whatever `fsGroup` says.
async fn closed_volumes(site: &Site, folders: &Scratch) -> Value {
    for name in ["closed-1", "closed-2"] {
        let folder = json!({"path": folders.join(name), "type": "DirectoryOrCreate"});
        let spec = json!({"storageClassName": "closed", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "4Gi"}, "hostPath": folder});
        site.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}))
            .await;
    }
    let mut template = volumes();
    template["spec"]["storageClassName"] = json!("closed");
    template
}

/// A new cluster starts from one of the old release's backups.
async fn old_backup_restores(site: &Site, key: &str) {
    let mut backup = Minio::spec(3_600, 1);
    backup["initialData"] = json!({"from": "Backup", "path": key});
    let heir = site
        .create("heir", json!({"members": 1, "version": NAMED, "backup": backup}))
        .await;
    // The key `early`.
    let reply = heir.client().await.call("kv/range", &json!({"key": "ZWFybHk="})).await;
    assert_eq!(reply["count"], "1");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: it builds the first release, and replaces every member"]
async fn clusters_of_the_first_release_are_upgraded_without_losing_a_write() {
    let site = Site::open("etcd-release", &[SYSTEM], &[OLD_DEFAULT, NAMED]).await;
    let minio = Minio::start(&site).await;
    let first_release = start_first_release(&site, &minio).await;
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": storage::CLASS, "resources": {"requests": {"storage": "4Gi"}}});
    let on_claims = |members| json!({"members": members, "version": NAMED, "volumeClaimTemplate": {"spec": claim}});
    let folders = Scratch::new();
    let closed = closed_volumes(&site, &folders).await;
    let (lone, trio, single, pair, rooted) = tokio::join!(
        Old::create(&site, "lone", OLD_DEFAULT, json!({"members": 1, "version": ""})),
        Old::create(&site, "trio", NAMED, json!({"version": NAMED})),
        Old::create(&site, "single", NAMED, on_claims(1)),
        Old::create(&site, "pair", NAMED, on_claims(2)),
        Old::create(
            &site,
            "rooted",
            NAMED,
            json!({"members": 1, "version": NAMED, "volumeClaimTemplate": closed})
        ),
    );
    trio.etcd
        .client()
        .await
        .put("early", b"x", Duration::from_secs(30))
        .await
        .unwrap();
    trio.etcd.edit(json!({"backup": Minio::spec(2, 0)})).await;
    let several = async || Some(minio.keys("etcd/trio_").await).filter(|keys| keys.len() >= 3);
    eventually_within(PATIENCE, "three backups", several).await;
    drop(first_release);
    let old_backups = minio.keys("etcd/trio_").await;

    storage::set_default(&site, false).await;
    site.install_crd().await;
    let _release = site.install(&chart().with(&json!({"crds": {"install": false}}))).await;
    tokio::join!(single.rolls_once(&site), pair.rolls_once(&site));
    tokio::join!(
        lone.stays("NoStorageClass"),
        trio.stays("NoStorageClass"),
        rooted.stays("VolumeNotWritable")
    );
    assert!(
        minio.keys("etcd/trio_").await.len() > old_backups.len(),
        "no backup was taken meanwhile"
    );

    storage::set_default(&site, true).await;
    tokio::join!(lone.rolls_once(&site), trio.rolls_once(&site));
    let kept = minio.keys("etcd/trio_").await;
    assert!(
        old_backups.iter().all(|key| kept.contains(key)),
        "an old backup was pruned"
    );
    old_backup_restores(&site, &old_backups[0]).await;
}
