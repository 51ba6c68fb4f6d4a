//! What Heimdallr v0.15.0 makes for a cluster, beside its Pods and claims. None of it has an owner.
//!
//! The tests on a real node use this file too, and one of them compares it with what that operator really makes.

use kube_utils::pki::Identity;
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, DnValue, IsCa, KeyPair};
use serde_json::{Value, json};

/// With empty attributes before the common name, which a leaf has to repeat exactly.
fn authority(name: &str) -> Identity {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::default();
    (params.is_ca, params.distinguished_name) = (IsCa::Ca(BasicConstraints::Unconstrained), DistinguishedName::new());
    let parts = [
        DnType::CountryName,
        DnType::OrganizationName,
        DnType::OrganizationalUnitName,
        DnType::CommonName,
    ];
    for (part, text) in parts.into_iter().zip(["", "", "", &format!("{name}-ca")]) {
        params
            .distinguished_name
            .push(part, DnValue::PrintableString(text.try_into().unwrap()));
    }
    let certificate = params.self_signed(&key).unwrap().pem();
    Identity::from_pem(certificate.as_bytes(), key.serialize_pem().as_bytes()).unwrap()
}

/// The Secrets, the Services, the account with its Role and RoleBinding, and the CronJob.
pub(crate) fn leftovers(namespace: &str, name: &str, version: &str, schedule: &str) -> Vec<Value> {
    let [ca, server, client] = secrets(namespace, name);
    let named = json!({"etcdcluster.f110.dev/name": name});
    let service = |ports: Value| json!({"metadata": {"labels": named}, "spec": {"selector": named, "ports": ports}});
    let mut discovery =
        service(json!([{"name": "etcd-server-ssl", "port": 2380}, {"name": "etcd-client-ssl", "port": 2379}]));
    discovery["spec"]["clusterIP"] = "None".into();
    let clients = service(json!([{"name": "https", "port": 2379}]));
    let account = format!("{name}-etcd");
    let role = json!({"rules": [{"apiGroups": ["*"], "resources": ["pods"], "verbs": ["list", "watch"]}]});
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": account},
        "subjects": [{"kind": "ServiceAccount", "name": account}],
    });
    let cron_job = json!({"spec": {"schedule": schedule, "jobTemplate": job(namespace, name, version)}});
    let rbac = "rbac.authorization.k8s.io/v1";
    let objects = [
        ("v1", "Secret", format!("etcd-{name}-ca"), ca),
        ("v1", "Secret", format!("etcd-{name}-server-cert"), server),
        ("v1", "Secret", format!("etcd-{name}-client-cert"), client),
        ("v1", "Service", format!("{name}-discovery"), discovery),
        ("v1", "Service", format!("{name}-client"), clients),
        ("v1", "ServiceAccount", account.clone(), json!({})),
        (rbac, "Role", account.clone(), role),
        (rbac, "RoleBinding", account, binding),
        ("batch/v1", "CronJob", format!("etcd-{name}-defragment"), cron_job),
    ];
    let whole = |(api_version, kind, name, mut object): (&str, &str, String, Value)| {
        let head = json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}});
        json_patch::merge(&mut object, &head);
        object
    };
    objects.map(whole).into()
}

fn secrets(namespace: &str, name: &str) -> [Value; 3] {
    let ca = authority(name);
    let now = jiff::Timestamp::now();
    let names = [
        format!("{name}-discovery.{namespace}.svc.cluster.local"),
        format!("{name}-client.{namespace}.svc.cluster.local"),
        format!("{name}-client.{namespace}.svc"),
        format!("*.{namespace}.pod.cluster.local"),
    ];
    let server = ca.issue(&names, &[[127, 0, 0, 1].into()], now).unwrap();
    let client = ca.issue(&[format!("{name}.{}", names[0])], &[], now).unwrap();
    let pem = |identity: &Identity| identity.certificate().pem();
    [
        json!({"ca.crt": pem(&ca), "ca.key": ca.key_pem()}),
        json!({"tls.crt": pem(&server), "tls.key": server.key_pem()}),
        json!({"ca.crt": pem(&ca), "client.crt": pem(&client), "client.key": client.key_pem()}),
    ]
    .map(|entries| json!({"stringData": entries}))
}

fn job(namespace: &str, name: &str, version: &str) -> Value {
    let etcdctl = json!({
        "name": "etcdctl", "image": format!("gcr.io/etcd-development/etcd:{version}"),
        "command": [
            "/usr/local/bin/etcdctl", format!("--endpoints=https://{name}-client.{namespace}.svc.cluster.local:2379"),
            "--cacert=/etc/etcd-ca/ca.crt", "--cert=/etc/etcd-client/client.crt", "--key=/etc/etcd-client/client.key",
            "defrag",
        ],
        "volumeMounts": [{"name": "ca", "mountPath": "/etc/etcd-ca"}, {"name": "cert", "mountPath": "/etc/etcd-client"}],
    });
    let volumes = json!([
        {"name": "ca", "secret": {"secretName": format!("etcd-{name}-ca"), "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"name": "cert", "secret": {"secretName": format!("etcd-{name}-client-cert")}},
    ]);
    json!({
        "metadata": {"labels": {"etcdcluster.f110.dev/name": name, "etcdcluster.f110.dev/role": "defragment"}},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [etcdctl], "volumes": volumes}}},
    })
}
