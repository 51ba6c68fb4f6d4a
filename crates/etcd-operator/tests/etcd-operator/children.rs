use std::time::Duration;

use etcd_operator::{Controller, Names, api, certificates::issue_authority};
use kube_utils::Key;
use serde_json::{Value, json};
use testkit::{Cluster, Fault, documents, key_of, secret_entry, until};

use crate::support::{DB, KIND, Running, Shop, claim_template, condition, is_settled, resource};

const CRON_JOB: &str = "shop/etcd-db-defragment";

fn writes_to_children(running: &Running, since: usize) -> Vec<String> {
    running
        .link
        .writes()
        .into_iter()
        .skip(since)
        .filter(|write| !write.contains("etcdclusters") && !write.ends_with("-record"))
        .collect()
}

#[tokio::test]
async fn a_cluster_gets_all_its_children_and_is_then_left_alone() {
    let shop = Shop::on(Cluster::with_guarded_owner_references().await).await;
    let running = shop.run().await;
    let claim = claim_template();
    let db = shop.settle(&json!({"members": 3, "defragmentSchedule": "@daily", "volumeClaimTemplate": claim, "deletionPolicy": "Delete"})).await;
    let status = &db["status"];
    assert_eq!(
        [
            &status["ready"],
            &status["creatingCompleted"],
            &status["clientEndpoint"],
            &status["clientCertSecretName"]
        ],
        [
            &json!(true),
            &json!(true),
            &json!("https://db-client.shop.svc.cluster.local:2379"),
            &json!("etcd-db-client-cert")
        ]
    );
    let first = json!({"id": -2, "name": "db-1", "podName": "db-1", "leader": true, "version": "v3.5.33", "dbSize": 8192, "inUseSize": 4096});
    assert_eq!(
        (&status["members"][0], &status["members"][2]["name"]),
        (&first, &json!("db-3"))
    );
    let phases = running
        .link
        .requests()
        .into_iter()
        .filter_map(|request| Some(request.body["status"]["phase"].as_str()?.to_owned()));
    assert_eq!(phases.take(1).collect::<Vec<_>>(), ["Initializing"]);

    for (kind, names) in [
        ("Secret", "etcd-db-ca etcd-db-client-cert etcd-db-server-cert"),
        ("Service", "db-client db-discovery"),
        ("ServiceAccount", "db-etcd"),
        ("Role", "db-etcd"),
        ("RoleBinding", "db-etcd"),
        ("PodDisruptionBudget", "db-etcd"),
        ("CronJob", "etcd-db-defragment"),
        ("Pod", "db-1 db-2 db-3"),
        ("PersistentVolumeClaim", "db-1 db-2 db-3"),
        ("ConfigMap", "db-1-bootstrap db-2-bootstrap db-3-bootstrap db-record"),
    ] {
        let owned = shop
            .list(kind)
            .await
            .into_iter()
            .filter(|child| child["metadata"]["ownerReferences"][0]["uid"] == db["metadata"]["uid"]);
        assert_eq!(
            owned
                .map(|child| key_of(&child).replace("shop/", ""))
                .collect::<Vec<_>>()
                .join(" "),
            names
        );
    }
    let env = shop.get("ConfigMap", "shop/db-1-bootstrap").await.unwrap()["data"].take();
    assert_eq!(
        (
            &env["ETCD_INITIAL_CLUSTER_STATE"],
            env["ETCD_INITIAL_CLUSTER"].as_str().unwrap().split(',').count()
        ),
        (&json!("existing"), 3)
    );
    assert!(
        shop.get("Pod", "shop/db-3").await.unwrap()["metadata"]["annotations"][api::RUNNING_AT_ANNOTATION].is_string()
    );
    for event in [
        "Normal FirstMemberCreated",
        "Normal Waiting",
        "Normal MemberCreated: created db-3",
    ] {
        shop.wait_for_event("db", event).await;
    }

    shop.patch(
        "Pod",
        "shop/db-2",
        json!({"metadata": {"annotations": {"cni.example/address": "10.0.0.2"}}}),
    )
    .await;
    drop(running);
    let restarted = shop.run().await;
    shop.full_pass(&restarted).await;
    assert_eq!(restarted.link.writes(), [] as [&str; 0]);

    shop.patch(KIND, DB, json!({"spec": {"members": 2}})).await;
    shop.wait_gone("PodDisruptionBudget", "shop/db-etcd").await;
}

#[tokio::test]
async fn missing_and_drifted_children_are_put_right() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    shop.settle(&json!({})).await;
    let bootstrap = shop.get("ConfigMap", "shop/db-1-bootstrap").await.unwrap();
    shop.patch(
        "Service",
        "shop/db-discovery",
        json!({"spec": {"publishNotReadyAddresses": false, "selector": {"a": "b"}}}),
    )
    .await;
    shop.patch("Role", "shop/db-etcd", json!({"rules": []})).await;
    shop.patch(
        "ConfigMap",
        "shop/db-1-bootstrap",
        json!({"data": {"ETCD_INITIAL_CLUSTER_STATE": "new"}}),
    )
    .await;
    shop.delete("Service", "shop/db-client").await;
    shop.delete("Secret", "shop/etcd-db-client-cert").await;
    shop.touch().await;
    let is_right = |service: &Value| {
        service["spec"]["publishNotReadyAddresses"] == true
            && service["spec"]["selector"] == json!({api::NAME_LABEL: "db"})
    };
    shop.wait_for("Service", "shop/db-discovery", is_right).await;
    shop.wait_for("Role", "shop/db-etcd", |role| {
        role["rules"][0]["verbs"] == json!(["list", "watch"])
    })
    .await;
    shop.wait_for("ConfigMap", "shop/db-1-bootstrap", |map| {
        map["data"] == bootstrap["data"]
    })
    .await;
    shop.wait_for("Service", "shop/db-client", |_| true).await;
    shop.wait_for("Secret", "shop/etcd-db-client-cert", |_| true).await;
}

#[tokio::test]
async fn an_invalid_spec_or_an_unsupported_upgrade_changes_no_child() {
    let shop = Shop::open().await;
    shop.drop_rules(KIND).await;
    let running = shop.run().await;
    shop.settle(&json!({"defragmentSchedule": "@daily"})).await;
    let before = running.link.writes().len();
    for (spec, reason) in [
        (json!({"members": 0}), "InvalidSpec"),
        (json!({"version": "latest", "members": 3}), "InvalidSpec"),
        (
            json!({"version": "v3.7.4", "defragmentSchedule": "@daily"}),
            "UnsupportedUpgrade",
        ),
        (
            json!({"version": "v3.4.30", "defragmentSchedule": "@daily"}),
            "UnsupportedUpgrade",
        ),
    ] {
        let generation = shop.apply(&resource(&spec)).await["metadata"]["generation"].take();
        let refused = shop
            .wait_for(KIND, DB, |db| db["status"]["observedGeneration"] == generation)
            .await;
        assert_eq!(condition(&refused, "Degraded")["reason"], reason);
        shop.wait_for_event("db", &format!("Warning {reason}")).await;
    }
    shop.full_pass(&running).await;
    assert_eq!(writes_to_children(&running, before), [] as [&str; 0]);
}

#[tokio::test]
async fn the_cron_job_follows_the_schedule_and_the_phase() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"defragmentSchedule": "0 3 * * *"})).await;
    // 1.30 refuses the first condition, and later versions demand it.
    let is_oldest = shop.client().apiserver_version().await.unwrap().minor == "30";
    let job = |name: &str, time: &str| {
        let mut job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": "shop", "name": name}});
        let conditions = ["SuccessCriteriaMet", "Complete"].map(|type_| json!({"type": type_, "status": "True"}));
        job["status"] = json!({"succeeded": 1, "startTime": time, "completionTime": time, "conditions": conditions[usize::from(is_oldest)..]});
        job
    };
    let template = shop.get("CronJob", CRON_JOB).await.unwrap()["spec"]["jobTemplate"].take();
    for mut job in [
        job("later", "2026-02-02T00:00:00Z"),
        job("earlier", "2026-01-01T00:00:00Z"),
    ] {
        let status = job["status"].take();
        json_patch::merge(&mut job, &template);
        shop.patch_status("Job", &key_of(&shop.apply(&job).await), status).await;
    }
    shop.wait_for(KIND, DB, |db| {
        db["status"]["lastDefragmentTime"] == "2026-02-02T00:00:00Z"
    })
    .await;
    shop.delete("Job", "shop/later").await;

    shop.settle(&json!({"defragmentSchedule": "nightly"})).await;
    shop.wait_for_event("db", "Warning InvalidSchedule: spec.defragmentSchedule")
        .await;
    let before = running.link.writes().len();
    shop.full_pass(&running).await;
    assert_eq!(writes_to_children(&running, before), [] as [&str; 0]);

    shop.patch_status("Pod", "shop/db-1", json!({"phase": "Failed"})).await;
    let suspended = shop
        .wait_for("CronJob", CRON_JOB, |cron_job| cron_job["spec"]["suspend"] == true)
        .await;
    assert_eq!(suspended["spec"]["schedule"], "0 3 * * *");
    let db = shop.apply(&resource(&json!({}))).await;
    assert_eq!(db["status"]["lastDefragmentTime"], "2026-02-02T00:00:00Z");
    shop.wait_gone("CronJob", CRON_JOB).await;
}

#[tokio::test]
async fn certificates_are_renewed_and_a_lost_authority_is_not_replaced() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"volumeClaimTemplate": claim_template()})).await;
    let entry = async |name: &str, file: &str| {
        secret_entry(
            &shop.get("Secret", &format!("shop/etcd-db-{name}")).await.unwrap(),
            file,
        )
        .unwrap()
    };
    let ca = entry("ca", "ca.crt").await;
    let server = entry("server-cert", "tls.crt").await;
    let client = entry("client-cert", "client.crt").await;

    let came_up =
        shop.get("Pod", "shop/db-1").await.unwrap()["metadata"]["annotations"][api::RUNNING_AT_ANNOTATION].take();
    shop.clock.advance(Duration::from_hours(1));
    shop.full_pass(&running).await;
    assert_eq!(
        shop.get("Pod", "shop/db-1").await.unwrap()["metadata"]["annotations"][api::RUNNING_AT_ANNOTATION],
        came_up
    );

    let before = running.link.requests().len();
    shop.clock.advance(Duration::from_hours(300 * 24));
    shop.touch().await;
    until("a new certificate", async || {
        entry("server-cert", "tls.crt").await != server
    })
    .await;
    let renewed = entry("server-cert", "tls.crt").await;
    shop.wait_for("Pod", "shop/db-1", |pod| {
        pod["metadata"]["annotations"][api::SERVER_CERT_ANNOTATION] == renewed
    })
    .await;
    shop.wait_for(KIND, DB, is_settled).await;
    assert!(entry("client-cert", "client.crt").await != client && entry("ca", "ca.crt").await == ca);
    let first = running
        .link
        .requests()
        .into_iter()
        .skip(before)
        .find(|request| request.is_write() && request.resource == "pods")
        .unwrap();
    assert!(first.key == "shop/db-1" && first.body["metadata"]["annotations"][api::NUDGED_AT_ANNOTATION].is_string());

    let before = running.link.writes().len();
    shop.delete("Secret", "shop/etcd-db-ca").await;
    shop.patch(KIND, DB, json!({"spec": {"etcd": {"autoCompactionRetention": "1h"}}}))
        .await;
    let db = shop.says("Reconciling CAMissing").await;
    shop.full_pass(&running).await;
    assert_eq!(
        (&db["status"]["ready"], writes_to_children(&running, before)),
        (&json!(true), vec![])
    );

    let other = issue_authority(&Names::new("shop", "db", "cluster.local"), shop.clock.now()).unwrap();
    let metadata = json!({"namespace": "shop", "name": "etcd-db-ca"});
    let files = json!({"ca.crt": other.certificate().pem(), "ca.key": other.key_pem()});
    shop.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": files}))
        .await;
    shop.full_pass(&running).await;
    shop.wait_for_event(
        "db",
        "Warning CAMissing: the Secret etcd-db-ca is not the one that the members trust",
    )
    .await;
    assert_eq!(writes_to_children(&running, before), [] as [&str; 0]);
}

#[tokio::test]
async fn a_name_too_long_for_a_cron_job_and_an_inherited_invalid_spec_are_explained() {
    let shop = Shop::open().await;
    let mut long = resource(&json!({"defragmentSchedule": "@daily"}));
    let name = "x".repeat(37);
    long["metadata"]["name"] = json!(name);
    shop.apply(&long).await;
    shop.apply_unchecked(&resource(&json!({"version": "v3.3.27"}))).await;
    let inherited = json!({
        "ready": true, "clientEndpoint": "https://db-client.shop.svc.cluster.local:2379",
        "clientCertSecretName": "etcd-db-client-cert",
    });
    shop.patch_status(KIND, DB, inherited).await;
    let _running = shop.run().await;
    shop.wait_for_event(
        &name,
        &format!("Warning InvalidSchedule: etcd-{name}-defragment is too long"),
    )
    .await;
    let db = shop
        .wait_for(KIND, DB, |db| condition(db, "Degraded")["reason"] == "InvalidSpec")
        .await;
    assert_eq!(db["status"]["ready"], false);
}

#[tokio::test]
async fn someone_elses_claim_is_neither_used_nor_deleted() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    let spec = claim_template()["spec"].take();
    let metadata = json!({"namespace": "shop", "name": "db-1"});
    shop.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}))
        .await;
    shop.apply(&resource(&json!({"volumeClaimTemplate": {"spec": spec}})))
        .await;
    shop.wait_for_event(
        "db",
        "Warning NameConflict: a PersistentVolumeClaim that member db-1 needs",
    )
    .await;
    shop.full_pass(&running).await;
    let requests = running.link.requests();
    let mut writes = requests.iter().filter(|it| it.is_write() && it.key == "shop/db-1");
    assert!(writes.all(|write| write.verb == "create" && write.code() == Some(409)));
}

#[tokio::test]
async fn a_claim_without_a_volume_is_made_anew_when_the_template_is_corrected() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    // With no ConfigMap, the founder never starts.
    running.link.intercept(|request| {
        if request.verb == "create" && request.resource == "configmaps" {
            Fault::Refuse(503)
        } else {
            Fault::None
        }
    });
    let with_class = |class: &str| {
        let mut template = claim_template();
        template["spec"]["storageClassName"] = json!(class);
        resource(&json!({"volumeClaimTemplate": template}))
    };
    shop.apply(&with_class("fsat")).await;
    shop.wait_for("Pod", "shop/db-1", |_| true).await;
    shop.apply(&with_class("fast")).await;
    let claim = ("PersistentVolumeClaim", "shop/db-1");
    shop.wait_for(claim.0, claim.1, |claim| {
        claim["metadata"]["deletionTimestamp"].is_string()
    })
    .await;
    shop.patch(claim.0, claim.1, json!({"metadata": {"finalizers": null}}))
        .await;
    shop.wait_for(claim.0, claim.1, |claim| claim["spec"]["storageClassName"] == "fast")
        .await;
}

#[tokio::test]
async fn pods_that_lose_their_label_get_it_back_and_are_not_taken_for_lost() {
    let shop = Shop::open().await;
    let running = shop.run().await;
    shop.settle(&json!({"members": 2})).await;
    shop.full_pass(&running).await;
    let before = running.link.writes().len();
    for pod in ["shop/db-1", "shop/db-2"] {
        shop.patch("Pod", pod, json!({"metadata": {"labels": {api::NAME_LABEL: null}}}))
            .await;
        shop.wait_for("Pod", pod, |pod| pod["metadata"]["labels"][api::NAME_LABEL] == "db")
            .await;
    }
    shop.full_pass(&running).await;
    assert_eq!(
        running.link.writes()[before..],
        ["patch pods shop/db-1", "patch pods shop/db-2"]
    );
}

#[tokio::test]
async fn a_program_can_take_one_cluster_forward_step_by_step() {
    let shop = Shop::open().await;
    let mut other = resource(&json!({}));
    other["metadata"]["name"] = json!("other");
    shop.apply(&other).await;
    shop.apply(&resource(&json!({}))).await;
    let controller = Controller::new(shop.account.client.clone(), shop.options());
    until("the cluster to settle", async || {
        shop.clock.advance(Duration::from_secs(2));
        controller.reconcile(&Key::new("shop", "db")).await.is_ok() && is_settled(&shop.get(KIND, DB).await.unwrap())
    })
    .await;
    assert_eq!(
        shop.get(KIND, "shop/other").await.unwrap()["status"]["observedGeneration"],
        -1
    );
    let pod: k8s_openapi::api::core::v1::Pod =
        serde_json::from_value(shop.get("Pod", "shop/db-1").await.unwrap()).unwrap();
    assert_eq!(etcd_operator::cluster_of(&pod), Some(Key::new("shop", "db")));
}

/// Runs each manifest's EtcdCluster, with one member, until it is ready.
async fn assert_become_ready(shop: &Shop, manifests: Vec<(String, String)>) {
    shop.add_default_class().await;
    let mut keys = Vec::new();
    for (file, yaml) in manifests {
        let mut sample = documents(&yaml).remove(0);
        (sample["metadata"]["namespace"], sample["spec"]["members"]) =
            (json!(file.trim_end_matches(".yaml")), json!(1));
        // Their stores do not exist here.
        if sample["spec"]["backup"].is_object() {
            sample["spec"]["backup"]["initialData"] = json!({"from": "Empty"});
        }
        keys.push(key_of(&shop.apply(&sample).await));
    }
    for key in keys {
        shop.wait_for(KIND, &key, |db| {
            db["status"]["phase"] == "Running" && db["status"]["ready"] == true
        })
        .await;
    }
}

#[tokio::test]
async fn the_examples_become_ready() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    let read = |file: &str| std::fs::read_to_string(format!("{}/examples/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    assert_become_ready(
        &shop,
        ["minimal.yaml", "durable.yaml", "gcs.yaml", "production.yaml"]
            .map(|file| (file.to_owned(), read(file)))
            .into(),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs SEXTET_SAMPLES"]
async fn upstream_samples_become_ready() {
    let shop = Shop::open().await;
    let _running = shop.run().await;
    assert_become_ready(&shop, testkit::samples("etcd-operator")).await;
}

#[tokio::test]
async fn under_a_crd_that_prunes_our_fields_the_status_is_not_rewritten() {
    let shop = Shop::on(Cluster::private().await).await;
    let mut crd = json!(api::crds()[0]);
    let status = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
    json_patch::merge(
        status,
        &json!({"conditions": null, "observedGeneration": null, "members": {"items": {"properties": {"learner": null}}}}),
    );
    shop.install_crds([crd]).await;
    shop.apply(&resource(&json!({"members": 2}))).await;
    let is_pruned = async || {
        shop.patch_status(KIND, DB, json!({"ready": false, "observedGeneration": 1}))
            .await["status"]["observedGeneration"]
            .is_null()
    };
    until("the CRD to take effect", is_pruned).await;

    let running = shop.run().await;
    shop.wait_for(KIND, DB, |db| db["status"]["phase"] == "Running").await;
    shop.wait_for("Pod", "shop/db-2", |pod| {
        pod["status"]["conditions"].to_string().contains(api::VOTER_GATE)
    })
    .await;
    shop.full_pass(&running).await;
    let before = running.status_writes();
    shop.full_pass(&running).await;
    assert_eq!(running.status_writes(), before);
}
