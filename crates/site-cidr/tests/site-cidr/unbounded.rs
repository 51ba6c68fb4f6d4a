//! What upstream leaves in a cluster, and clients of the port that it calls.

use std::time::{Duration, SystemTime};

use k8s_openapi::ByteString;
use kube_utils::pki::Certificate;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, PKCS_RSA_SHA256};
use serde_json::{Value, json};
use testkit::{Account, Api, Cluster, documents};

pub(crate) const SERVICE: &str = "system/unbounded-net-controller";
pub(crate) const SECRET: &str = "system/unbounded-net-serving-cert";
pub(crate) const CA_MAP: &str = "system/unbounded-net-serving-ca";
pub(crate) const VALIDATING: (&str, &str) = ("ValidatingWebhookConfiguration", "unbounded-net-validating-webhook");
pub(crate) const MUTATING: (&str, &str) = ("MutatingWebhookConfiguration", "unbounded-net-mutating-webhook");
pub(crate) const API_SERVICE: (&str, &str) = ("APIService", "v1alpha1.status.net.unbounded-cloud.io");
pub(crate) const HOST: &str = "unbounded-net-controller.system.svc";
pub(crate) const CLUSTER_IP: &str = "10.96.0.99";

/// Upstream's objects of these kinds, for the namespace `system` and a controller on `port`.
pub(crate) fn manifests(kinds: &[&str], port: u16) -> Vec<Value> {
    let text = include_str!("unbounded.yaml").replace("unbounded-system", "system");
    let mut objects = documents(&text.replace("9999", &port.to_string()));
    objects.retain(|object| kinds.iter().any(|kind| object["kind"] == *kind));
    objects
}

pub(crate) async fn account(cluster: &Cluster) -> Account {
    let kinds = ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"];
    cluster.account(SERVICE, &manifests(&kinds, 0)).await
}

pub(crate) fn service() -> Value {
    let mut service = manifests(&["Service"], 9999).remove(0);
    service["spec"]["clusterIP"] = CLUSTER_IP.into();
    service
}

/// A Service through which an API server with no kube-proxy reaches this machine.
pub(crate) fn service_on_loopback(name: &str) -> Value {
    let spec = json!({"type": "ExternalName", "externalName": "localhost"});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "system", "name": name}, "spec": spec})
}

/// The Pod of a replica. Returns its uid.
pub(crate) async fn run_pod(api: &Api, name: &str, addresses: &[&str]) -> Value {
    let spec = json!({"containers": [{"name": "controller", "image": "controller"}]});
    let metadata = json!({"namespace": "system", "name": name});
    api.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
        .await;
    let all: Vec<Value> = addresses.iter().map(|ip| json!({"ip": ip})).collect();
    let status = json!({"podIP": addresses[0], "podIPs": all});
    api.patch_status("Pod", &format!("system/{name}"), status).await["metadata"]["uid"].take()
}

/// A Secret as upstream makes it: RSA keys in PKCS#1, and an authority that may sign no other.
pub(crate) fn secret(authority_days: u32, leaf_days: u32) -> Value {
    let dated = |names: Vec<String>, days: u32| {
        let mut params = CertificateParams::new(names).unwrap();
        params.not_after = (SystemTime::now() + Duration::from_hours(24) * days).into();
        params
    };
    // In a key of this size, that is where the PKCS#8 wrapping ends.
    let pkcs1 = |key: &KeyPair| pem::encode(&pem::Pem::new("RSA PRIVATE KEY", &key.serialize_der()[26..]));
    let [ca_key, key] = [(); 2].map(|()| KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap());
    let mut authority = dated(Vec::new(), authority_days);
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.distinguished_name.push(DnType::CommonName, "theirs");
    let names = ["", ".system", ".system.svc", ".system.svc.cluster.local"];
    let names = names.map(|end| format!("unbounded-net-controller{end}"));
    let leaf = dated([&names[..], &[CLUSTER_IP.to_owned()]].concat(), leaf_days);
    let leaf = leaf.signed_by(&key, &Issuer::from_params(&authority, &ca_key));
    let data = [
        ("ca.crt", authority.self_signed(&ca_key).unwrap().pem()),
        ("ca.key", pkcs1(&ca_key)),
        ("tls.crt", leaf.unwrap().pem()),
        ("tls.key", pkcs1(&key)),
        ("hmac.key", "what signs their tokens".to_owned()),
    ];
    let data: Value = data.into_iter().map(|(name, text)| (name, encoded(&text))).collect();
    json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "data": data,
        "metadata": {"namespace": "system", "name": "unbounded-net-serving-cert"},
    })
}

pub(crate) fn encoded(text: &str) -> Value {
    json!(ByteString(text.into()))
}

pub(crate) fn certificates(secret: &Value, entry: &str) -> Vec<Certificate> {
    let text = testkit::secret_entry(secret, entry).unwrap_or_default();
    Certificate::all_from_pem(text.as_bytes()).unwrap()
}

/// The `caBundle` of an `APIService`, or of a configuration's first webhook.
pub(crate) fn bundle(registration: &Value) -> &Value {
    let of_webhook = registration.pointer("/webhooks/0/clientConfig/caBundle");
    of_webhook.unwrap_or(&registration["spec"]["caBundle"])
}

/// A client that finds `host` on loopback, and trusts only `authorities`.
pub(crate) fn client(host: &str, authorities: &str) -> reqwest::ClientBuilder {
    let trusted = reqwest::Certificate::from_pem_bundle(authorities.as_bytes()).unwrap();
    reqwest::Client::builder()
        .no_proxy()
        .resolve(host, ([127, 0, 0, 1], 0).into())
        .tls_certs_only(trusted)
}

/// The certificate on `port`, if such a client takes it.
pub(crate) async fn served(host: &str, port: u16, authorities: &str) -> Option<Certificate> {
    let client = client(host, authorities).tls_info(true).build().unwrap();
    let reply = client.get(format!("https://{host}:{port}/")).send().await.ok()?;
    let der = reply.extensions().get::<reqwest::tls::TlsInfo>()?.peer_certificate()?;
    Certificate::from_der(der).ok()
}
