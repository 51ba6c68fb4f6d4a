//! The real Heimdallr builds a cluster, and the steps of `docs/switching/etcd-operator.md` are followed while a
//! client writes.

use std::{env, process::Command, time::Instant};

use e2e::{
    controller,
    etcd::{Etcd, Minio, Site, Upstream, VERSION, Writes, condition, of_members, volumes},
};
use k8s_openapi::api::core::v1::Pod;
use kube::api::EvictParams;
use serde_json::{Value, json};
use testkit::{Chart, Process, eventually_within, key_of, run, secret_entry, switch::assert_nothing_dangles, tool};

use crate::{PATIENCE, SYSTEM, chart, leftovers::leftovers};

/// So rare that no Job gets in the way.
pub(crate) const SCHEDULE: &str = "0 0 29 2 *";
const NAME: &str = "old";
const MEMBERS: [&str; 3] = ["old-1", "old-2", "old-3"];

fn backups(status: &Value) -> impl Iterator<Item = &Value> {
    let history = status["backup"]["backupStatusHistory"].as_array().into_iter().flatten();
    history.filter(|attempt| attempt["succeeded"] == true)
}

/// Waits for a backup that has all the writes so far, and returns its key.
async fn next_backup(etcd: &Etcd<'_>, minio: &Minio, writes: &Writes) -> String {
    writes.flow().await;
    let revision = writes.revision();
    let is_new = |attempt: &Value| attempt["etcdRevision"].as_i64() >= Some(revision);
    let status = etcd.wait("a new backup", |status| backups(status).any(is_new)).await;
    let key = backups(&status).next().unwrap()["path"].as_str().unwrap();
    assert_eq!(minio.get(key).await.len() % 512, 32, "{key} is no whole snapshot");
    key.to_owned()
}

/// Whether `real` has all that `imitation` has.
fn covers(real: &Value, imitation: &Value) -> bool {
    match (real, imitation) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, field)| covers(&real[name], field)),
        (Value::Array(real), Value::Array(items)) => {
            real.len() == items.len() && real.iter().zip(items).all(|(real, item)| covers(real, item))
        }
        _ => real == imitation,
    }
}

/// Holds what the other tests put in upstream's place to what it has really made. Returns that.
async fn compare_with_the_imitation(site: &Site) -> Vec<Value> {
    let mut found = Vec::new();
    for mut imitation in leftovers(site.namespace(), NAME, VERSION, SCHEDULE) {
        let kind = imitation["kind"].as_str().unwrap().to_owned();
        let real = site.wait_for(&kind, &key_of(&imitation), |_| true).await;
        let what = format!("{kind} {}", key_of(&real));
        let files = imitation
            .as_object_mut()
            .unwrap()
            .remove("stringData")
            .unwrap_or_default();
        let names = |files: &Value| files.as_object().map(|files| files.keys().cloned().collect::<Vec<_>>());
        assert_eq!(names(&real["data"]), names(&files), "{what}");
        for field in [
            "/metadata/ownerReferences",
            "/metadata/labels",
            "/metadata/annotations",
            "/subjects",
        ] {
            assert_eq!(real.pointer(field), imitation.pointer(field), "{what}");
        }
        assert!(covers(&real, &imitation), "{what} is {real:#}");
        found.push(real);
    }
    found
}

/// The cluster has its old id, and members of ours under their own names. All that upstream has left is its own.
pub(crate) async fn assert_taken_over(site: &Site, name: &str, id: &Value) {
    let etcd = site.etcd(name);
    let client = etcd.client().await;
    let status = etcd.status().await;
    assert_eq!((&client.header().await.0, &status["restored"]), (id, &Value::Null));
    assert_eq!(of_members(&status, "name"), MEMBERS);
    let members = client.call("cluster/member/list", &json!({})).await["members"].take();
    for member in members.as_array().unwrap() {
        let member_name = member["name"].as_str().unwrap();
        let host = format!("{member_name}.{name}-discovery.{}.svc.cluster.local", site.namespace());
        assert_eq!(member["peerURLs"], json!([format!("https://{host}:2380")]));
    }
    let uid = site.get("EtcdCluster", &etcd.key()).await.unwrap()["metadata"]["uid"].take();
    for object in leftovers(site.namespace(), name, VERSION, SCHEDULE) {
        let key = key_of(&object);
        let metadata = site.get(object["kind"].as_str().unwrap(), &key).await.unwrap()["metadata"].take();
        // The authority is retained, and so has no owner.
        let owner = if key.ends_with("-ca") {
            &metadata["annotations"]["etcdcluster.f110.dev/identity"]
        } else {
            &metadata["ownerReferences"][0]["uid"]
        };
        assert_eq!(*owner, uid, "{} {key}", object["kind"]);
    }
}

fn on_the_cluster(mut command: Command) -> Command {
    command.env("KUBECONFIG", env::var_os("SEXTET_E2E_KUBECONFIG").unwrap());
    command
}

async fn plan() -> (i32, String) {
    run(on_the_cluster(controller("etcd-operator")).args(["plan", "--dev"])).await
}

async fn plan_before_the_switch(site: &Site, etcd: &Etcd<'_>) {
    let discovery = etcd.key_of(&format!("{NAME}-discovery"));
    let labelled = |name: Option<&str>| json!({"metadata": {"labels": {"etcdcluster.f110.dev/name": name}}});
    site.patch("Service", &discovery, labelled(None)).await;
    let (code, text) = plan().await;
    assert!(code == 1 && text.contains("no member is replaced until"), "{text}");
    site.patch("Service", &discovery, labelled(Some(NAME))).await;
    let (code, text) = plan().await;
    assert!(code == 2 && !text.contains("NameConflict"), "{text}");
    assert!(text.contains("will have no backend"), "{text}");
}

/// A backup that is due shows as a write, so this may take a few tries.
async fn plan_comes_clean() {
    let mut last = String::new();
    eventually_within(PATIENCE / 5, "a clean plan", async || {
        let (code, text) = plan().await;
        if code != 0 && text != last {
            println!("plan exits {code}:\n{text}");
            last = text;
        }
        (code == 0).then_some(())
    })
    .await;
}

/// Waits until the `gone` Pods have successors, and nothing is left to do. Upstream's CRD keeps no conditions.
async fn replaced(etcd: &Etcd<'_>, gone: &[Value]) {
    let is_new = |pod: &Value| {
        gone.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"])
            && condition(&pod["status"], "Ready")["status"] == "True"
    };
    eventually_within(PATIENCE, "new members", async || {
        let pods = etcd.pods().await;
        (pods.len() == 3 && pods.iter().all(is_new) && etcd.status().await["phase"] == "Running").then_some(())
    })
    .await;
}

/// `flags` go to `helm install`.
async fn switch(namespace: &str, mut spec: Value, chart: &Chart, flags: &[&str]) {
    let site = Site::open(namespace, &[SYSTEM], &[]).await;
    let (_upstream, minio) = tokio::join!(Upstream::install(&site, &[VERSION]), Minio::start(&site));
    site.load_controller_image("etcd-operator").await;
    // Upstream takes the keys as they are, and has no default for the namespaces.
    let keys = site.get("Secret", &format!("{namespace}/minio")).await.unwrap();
    let secret = secret_entry(&keys, "secret").unwrap();
    site.patch(
        "Secret",
        &key_of(&keys),
        json!({"stringData": {"secret": secret.trim()}}),
    )
    .await;
    let own = json!({"namespace": namespace});
    let store = json!({"serviceSelector": own, "credentialSelector": own, "path": "etcd"});
    (spec["backup"], spec["defragmentSchedule"]) = (Minio::spec(20, 100), SCHEDULE.into());
    json_patch::merge(
        &mut spec["backup"],
        &json!({"continuous": null, "storage": {"minio": store}}),
    );
    let etcd = site.etcd(NAME);
    etcd.apply(spec).await;
    etcd.wait("upstream's first backup", |status| backups(status).next().is_some())
        .await;
    let left = compare_with_the_imitation(&site).await;
    let client = etcd.client().await;
    let writes = client.keep_writing();
    let (id, _) = client.header().await;
    let upstreams_backup = next_backup(&etcd, &minio, &writes).await;
    let pods = etcd.pods().await;
    println!("upstream's cluster is running, and has stored {upstreams_backup}");

    plan_before_the_switch(&site, &etcd).await;
    let started = Instant::now();
    etcd.keeping_quorum(async {
        let manual = e2e::Manual::open("switching/etcd-operator.md");
        let [remove_webhooks, stop_upstream, _install] = manual.blocks("Steps");
        manual.run(remove_webhooks).await;
        manual.run(stop_upstream).await;
        let mut helm = on_the_cluster(chart.helm(&[&["install", "--wait"], flags].concat()));
        Process::output(&mut helm).await;
        replaced(&etcd, &pods).await;
    })
    .await;
    println!(
        "the switch took {:.0?}, and writes stalled for at most {:.1?}",
        started.elapsed(),
        writes.longest_stall(started)
    );
    assert_taken_over(&site, NAME, &id).await;
    for old in &left {
        let new = site.get(old["kind"].as_str().unwrap(), &key_of(old)).await.unwrap();
        let is_reissued = key_of(old).ends_with("-server-cert");
        assert!(new["metadata"]["uid"] == old["metadata"]["uid"] && (new["data"] == old["data"] || is_reissued));
    }
    writes.assert_none_lost().await;
    next_backup(&etcd, &minio, &writes).await;
    let status = etcd.status().await;
    assert!(backups(&status).any(|attempt| attempt["path"] == upstreams_backup));
    plan_comes_clean().await;
    let events = site.events(NAME).await;
    let is_refusal = |event: &&String| event.contains("NameConflict") || event.contains("ChildRefused");
    assert_eq!(events.iter().find(is_refusal), None);

    let evicted = [site.get("Pod", &etcd.key_of(MEMBERS[0])).await.unwrap()];
    let api = kube::Api::<Pod>::namespaced(site.client(), namespace);
    etcd.keeping_quorum(async {
        let evict = async || api.evict(MEMBERS[0], &EvictParams::default()).await.ok();
        eventually_within(PATIENCE, "an eviction", evict).await;
        replaced(&etcd, &evicted).await;
    })
    .await;
    replaced(&etcd, &etcd.kill(&MEMBERS).await).await;
    let (found, missing) = writes.read_back().await;
    println!("after an eviction and a restart of all members, {found} writes are there");
    assert_eq!((missing, client.header().await.0), (0, id));
    next_backup(&etcd, &minio, &writes).await;
    plan_comes_clean().await;
    assert_nothing_dangles(&site).await;

    let mut helm = on_the_cluster(Command::new(tool("helm")));
    Process::output(helm.args(["uninstall", chart.name(), "--wait", "--namespace", SYSTEM])).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SEXTET_HEIMDALLR, a folder with heimdallrcontroller, discovery-sidecar and the source of v0.15.0"]
async fn real_heimdallr_hands_over_a_cluster_on_claims_and_its_crd() {
    let spec = json!({"volumeClaimTemplate": volumes()});
    let flags = ["--take-ownership", "--force-conflicts"];
    Box::pin(switch("etcd-switch", spec, &chart(), &flags)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SEXTET_HEIMDALLR, a folder with heimdallrcontroller, discovery-sidecar and the source of v0.15.0"]
async fn real_heimdallr_hands_over_a_cluster_on_empty_dirs_and_keeps_its_crd() {
    let chart = chart().with(&json!({"replicas": 1, "crds": {"install": false}}));
    Box::pin(switch("etcd-switch-kept", json!({}), &chart, &[])).await;
}
