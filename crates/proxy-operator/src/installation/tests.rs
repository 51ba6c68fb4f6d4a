use std::collections::BTreeSet;

use jiff::Timestamp;
use kube_utils::pki::Identity;
use serde_json::{Value, json};
use testkit::secret_entry;

use super::*;
use crate::{
    api::{API_VERSION, SECRETS_HASH_ANNOTATION},
    formats::sha256,
    tests::fixtures::{installation, proxy},
};

fn config(spec: &Value, component: Component) -> Value {
    serde_saphyr::from_str(&installation(spec).config(component).unwrap()).unwrap()
}

fn pod(installation: &Installation, component: Component) -> Value {
    json!(installation.workload(component).unwrap().deployment)["spec"]["template"]["spec"].take()
}

/// These are the checksums that Heimdallr's own operator puts on the Pods of this installation.
#[test]
fn the_three_files_are_the_same_byte_for_byte() {
    let installation = installation(&json!({}));
    for (component, checksum) in [
        (
            Component::Proxy,
            "447927d38f4f8c943f55be08fe5d081b0f9c4a0f21ae9251a33eb933bb327efa",
        ),
        (
            Component::RpcServer,
            "20716db682faa0b485db7e9950ca48c6a9064a0ec7092c070a705198c5bab80e",
        ),
        (
            Component::Dashboard,
            "10efc53c0fe18b931c444a527faef1eb06098a12ca75db8b8643bb6b1d24b5c8",
        ),
    ] {
        let workload = installation.workload(component).unwrap();
        let config = json!(workload.config);
        let file = config["data"]["config.yaml"].as_str().unwrap();
        assert_eq!(sha256(file), checksum, "{file}");
        assert_eq!(
            json!(workload.deployment)["spec"]["template"]["metadata"]["annotations"],
            json!({"checksum/config.yaml": checksum})
        );
    }
}

#[test]
fn every_child() {
    let monitor = json!({"prometheusMonitoring": true, "labels": {"team": "edge"}});
    let mut installation = installation(&json!({"httpPort": 80, "loadBalancerIP": "192.0.2.1", "monitor": monitor}));
    installation.has_private_issuer = true;
    let mut children = vec![
        json!(installation.certificate(&["example.com".into()])),
        json!(installation.etcd_cluster()),
    ];
    children.push(json!(installation.pod_monitor()));
    for workload in Component::ALL.map(|component| installation.workload(component).unwrap()) {
        children.extend(workload.services.iter().map(|service| json!(service)));
        children.extend([json!(workload.deployment), json!(workload.disruption_budget)]);
        children.extend(workload.service_monitor.map(|monitor| json!(monitor)));
    }
    let owner = json!({
        "apiVersion": API_VERSION, "kind": "Proxy", "name": "gate", "uid": "1", "controller": true, "blockOwnerDeletion": true,
    });
    for child in &mut children {
        let expected = (child["kind"] != "EtcdCluster").then(|| json!([owner]));
        assert_eq!(
            child["metadata"].as_object_mut().unwrap().remove("ownerReferences"),
            expected
        );
    }
    insta::assert_snapshot!(crate::formats::yaml::document(&children));
}

#[test]
fn only_the_rpc_server_learns_of_the_authoritys_key() {
    let vault = json!({"addr": "https://vault", "role": "r", "token": "t"});
    let empty = json!({"cert_file": "", "country": "", "key_file": "", "organization": "", "organization_unit": ""});
    let spec = json!({"certificateAuthority": {"local": null, "vault": vault}});
    assert_eq!(
        config(&spec, Component::Proxy)["certificate_authority"],
        json!({"vault": vault})
    );
    assert_eq!(
        config(&spec, Component::Dashboard)["certificate_authority"],
        json!({"vault": vault})
    );
    assert_eq!(
        config(&spec, Component::RpcServer)["certificate_authority"],
        json!({"vault": vault, "local": empty})
    );

    let neither = config(&json!({"certificateAuthority": null}), Component::RpcServer);
    let local = &neither["certificate_authority"]["local"];
    assert_eq!(
        (&local["key_file"], &local["country"]),
        (&json!("/etc/heimdallr/ca/ca.key"), &json!(""))
    );
}

#[test]
fn optional_settings_reach_the_proxys_file() {
    let spec = json!({
        "httpPort": 80, "development": true, "identityProvider": {"clientId": "12345", "domain": "d", "issuer": "i"},
        "session": {"type": "memcached", "servers": ["m:11211"], "keySecretRef": {"name": "keys"}},
    });
    let file = config(&spec, Component::Proxy);
    let http = &file["access_proxy"]["http"];
    let provider = &file["identity_provider"];
    assert_eq!(
        json!([
            http["bind_http"],
            http["session"]["servers"],
            provider["client_id"],
            provider["domain"],
            provider["issuer"],
            file["logger"]["level"]
        ]),
        json!([":4002", ["m:11211"], "12345", "d", "i", "debug"])
    );
    assert_eq!(
        pod(&installation(&spec), Component::Proxy)["volumes"][4]["secret"]["secretName"],
        "keys"
    );
}

#[test]
fn probes_follow_the_version() {
    for (version, is_old) in [
        ("v0.15.0", true),
        ("v0.15.0@sha256:0a", true),
        ("0.9.1-rc.1", true),
        ("v0.16.0-rc.1", false),
        ("v1.2.0", false),
        ("", false),
        ("0", false),
    ] {
        let spec = json!({"version": version});
        let probe = &pod(&installation(&spec), Component::RpcServer)["containers"][0]["readinessProbe"];
        assert_eq!(
            (probe["exec"].is_object(), probe["grpc"].is_object()),
            (is_old, !is_old),
            "{version}"
        );
        assert_eq!(
            config(&spec, Component::RpcServer)["rpc_server"]["metrics_bind"].is_null(),
            is_old
        );
    }
    let monitored = json!({"version": "v0.15.0", "monitor": {"prometheusMonitoring": true}});
    assert_eq!(
        config(&monitored, Component::RpcServer)["rpc_server"]["metrics_bind"],
        ":4005"
    );
}

#[test]
fn resources_replace_the_defaults_and_affinity_is_preferred() {
    let installation =
        installation(&json!({"antiAffinity": true, "proxyResources": {"limits": {"memory": "1024Mi", "cpu": 2}}}));
    let pod = pod(&installation, Component::Proxy);
    assert_eq!(
        pod["containers"][0]["resources"],
        json!({"limits": {"cpu": "2", "memory": "1Gi"}})
    );
    let term = json!({"labelSelector": {"matchLabels": installation.labels("proxy")}, "topologyKey": "kubernetes.io/hostname"});
    assert_eq!(
        pod["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"],
        json!([{"weight": 100, "podAffinityTerm": term}])
    );
    assert_eq!(json!(installation.etcd_cluster())["spec"]["antiAffinity"], Value::Null);
}

#[test]
fn backups_are_copied_in_the_current_spelling() {
    let gcs = |key: &str| json!({"bucket": "b", "credentialSelector": {key: "key.json"}});
    let copied = |backup: Value| {
        let installation = installation(&json!({"antiAffinity": true, "dataStore": {"etcd": {"backup": backup}}}));
        let spec = json!(installation.etcd_cluster().spec);
        assert_eq!(spec["antiAffinity"], true);
        spec["backup"].clone()
    };
    assert_eq!(
        copied(json!({"intervalInSecond": 60, "storage": {"gcs": gcs("serviceAccountJsonKey")}})),
        json!({"intervalInSeconds": 60, "storage": {"gcs": gcs("serviceAccountJSONKey")}})
    );
    let minio = json!({"bucket": "m", "secure": true, "credentialSelector": {"accessKeyIDKey": "id"}});
    assert_eq!(
        copied(json!({"storage": {"minio": minio, "gcs": {}}})),
        json!({"storage": {"minio": minio}})
    );
    assert_eq!(
        copied(json!({"intervalInSecond": 1, "intervalInSeconds": 2})),
        json!({"intervalInSeconds": 2})
    );
}

#[test]
fn only_the_dashboard_can_do_without_a_datastore() {
    let installation = Installation::new(Arc::new(proxy(&json!({}))));
    let outcomes = Component::ALL.map(|component| installation.workload(component).err());
    assert_eq!(outcomes, [Some(NotReady::Datastore), Some(NotReady::Datastore), None]);
    assert_eq!(installation.datastore_host(), "gate-datastore-client");
}

#[test]
fn the_hash_covers_what_is_mounted_and_read_once() {
    let hashes = |secret: &str| {
        let mut installation = installation(&json!({}));
        installation
            .secret_digests
            .insert(secret.to_owned(), "changed".to_owned());
        Component::ALL.map(|component| {
            json!(installation.workload(component).unwrap().deployment)["metadata"]["annotations"]
                [SECRETS_HASH_ANNOTATION]
                .take()
        })
    };
    let changed = |secret| [0, 1, 2].map(|index| hashes(secret)[index] != hashes("unrelated")[index]);
    assert_eq!(
        ["gate-cert", "oauth-client", "etcd-client", "gate-ca"].map(changed),
        [[false; 3], [false, true, false], [true, true, false], [true; 3]]
    );
}

#[test]
fn faults_are_named() {
    assert_eq!(installation(&json!({})).validate(), Ok(()));
    for (spec, field) in [
        (json!({"domain": "https://example.com"}), "domain"),
        (
            json!({"identityProvider": {"clientSecretRef": null}}),
            "identityProvider.clientSecretRef",
        ),
        (
            json!({"identityProvider": {"clientSecretRef": {"key": null}}}),
            "identityProvider.clientSecretRef",
        ),
        (
            json!({"identityProvider": {"clientSecretRef": {"name": "edge/a"}}}),
            "identityProvider.clientSecretRef",
        ),
        (json!({"session": {"type": "memcached"}}), "session.keySecretRef"),
        (
            json!({"session": {"type": "memcached", "keySecretRef": {"name": "a%b"}}}),
            "session.keySecretRef",
        ),
        (json!({"version": "latest one"}), "version"),
        (
            json!({"identityProvider": {"provider": "gogle"}}),
            "identityProvider.provider",
        ),
        (json!({"session": {"type": "cookie"}}), "session.type"),
        (json!({"httpPort": 70_000}), "httpPort"),
        (
            json!({"dataStore": {"etcd": {"version": "3.6.17"}}}),
            "dataStore.etcd.version",
        ),
        (json!({"replicas": -1}), "replicas"),
        (json!({"proxyResources": {"limits": {"cpu": "lots"}}}), "proxyResources"),
        (
            json!({"roleSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
            "roleSelector",
        ),
        (
            json!({"backendSelector": {"matchLabels": {"a b": "c"}}}),
            "backendSelector",
        ),
    ] {
        let error = installation(&spec).validate().unwrap_err().to_string();
        assert!(error.starts_with(&format!("{field}: ")), "{error}");
    }
}

#[test]
fn generated_secrets_have_the_form_that_the_data_plane_reads() {
    let proxy = proxy(&json!({}));
    let all: [GeneratedSecret; 5] = GeneratedSecret::ALL.try_into().unwrap();
    let secrets = all.map(|secret| json!(secret.generate(&proxy, Timestamp::now()).unwrap()));
    let names = [
        "gate-ca",
        "gate-privkey",
        "gate-github-secret",
        "gate-cookie-secret",
        "gate-internal-token",
    ];
    assert_eq!(
        secrets.clone().map(|secret| secret["metadata"].clone()),
        names.map(|name| json!({"namespace": "edge", "name": name}))
    );
    let entry = |index: usize, key| secret_entry(&secrets[index], key).unwrap();

    let authority = Identity::from_pem(entry(0, "ca.crt").as_bytes(), entry(0, "ca.key").as_bytes()).unwrap();
    let (_, certificate) = x509_parser::parse_x509_certificate(authority.certificate().der()).unwrap();
    assert_eq!(
        (certificate.subject().to_string(), certificate.is_ca()),
        ("C=jp, O=acme, CN=Heimdallr CA".to_owned(), true)
    );
    assert!(
        entry(1, "privkey.pem").starts_with("-----BEGIN EC PRIVATE KEY-----\n")
            && entry(1, "privkey.pem") != entry(0, "ca.key")
    );
    let shape = |text: String| text.replace(|character: char| character.is_ascii_alphabetic(), "x");
    assert_eq!(
        [entry(2, "webhook_secret"), entry(4, "internal_token")].map(shape),
        ["x".repeat(32), "x".repeat(32)]
    );
    assert_eq!(
        shape(entry(3, "cookie_secret")),
        format!("{}\n{}", "x".repeat(32), "x".repeat(16))
    );

    let token = |_| {
        secret_entry(
            &json!(
                GeneratedSecret::InternalToken
                    .generate(&proxy, Timestamp::now())
                    .unwrap()
            ),
            "internal_token",
        )
        .unwrap()
    };
    assert_eq!(
        (0..100)
            .map(token)
            .collect::<String>()
            .chars()
            .collect::<BTreeSet<_>>()
            .len(),
        52
    );
}
