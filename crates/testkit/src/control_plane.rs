use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
    path::{Path, PathBuf},
    process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Process, Scratch, Signal, api::client_for, eventually_within, free_port, http, tool};

/// What the API server writes for itself, possibly after it has become ready, and what is slow to
/// set up and harmless to keep.
const KEPT: [&str; 9] = [
    "apiextensions.k8s.io/",
    "apiregistration.k8s.io/",
    "configmaps/kube-system/",
    "ipaddresses/10.96.0.1",
    "leases/kube-system/apiserver-",
    "namespaces/",
    "ranges/",
    "servicecidrs/",
    "services/specs/default/kubernetes",
];

/// The most operations that etcd accepts in one transaction.
const TRANSACTION_LIMIT: usize = 128;

/// A real etcd and kube-apiserver. Tests usually want a [`Cluster`](crate::Cluster).
pub struct ControlPlane {
    api_server: Mutex<Daemon>,
    etcd: Mutex<Daemon>,
    etcd_url: String,
    url: String,
    token: String,
    scratch: Scratch,
}

/// A process that can be started again.
struct Daemon {
    process: Process,
    command: Command,
}

impl Daemon {
    fn start(mut command: Command) -> Mutex<Self> {
        let process = Process::spawn(&mut command);
        Mutex::new(Self { process, command })
    }

    fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command);
    }
}

/// A copy of a control plane's data, from [`Cluster::save`](crate::Cluster::save).
pub struct Saved(Scratch);

impl ControlPlane {
    /// The API server's flags for use without a controller manager or a node.
    pub const STANDALONE: &[&str] = &[
        "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount",
    ];

    /// Starts both on loopback, [standalone](Self::STANDALONE).
    pub async fn start() -> Self {
        Self::start_on(Ipv4Addr::LOCALHOST.into(), Self::STANDALONE).await
    }

    /// Starts both, with the API server on `address` and given `flags` besides the usual ones.
    pub async fn start_on(address: IpAddr, flags: &[&str]) -> Self {
        let scratch = Scratch::new();
        let [etcd_url, peer_url] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd_command = Command::new(tool("etcd"));
        etcd_command.arg("--data-dir").arg(scratch.join("etcd")).args([
            format!("--listen-client-urls={etcd_url}"),
            format!("--advertise-client-urls={etcd_url}"),
            format!("--listen-peer-urls={peer_url}"),
            // A lone member still waits out one election.
            "--heartbeat-interval=10".to_owned(),
            "--election-timeout=100".to_owned(),
        ]);
        let etcd = Daemon::start(etcd_command);

        let port = free_port();
        let token = format!("{:032x}", fastrand::u128(..));
        let pair = rcgen::KeyPair::generate().unwrap();
        let key = scratch.write("accounts.key", pair.serialize_pem());
        let public = scratch.write("accounts.pub", pair.public_key_pem());
        let mut command = Command::new(tool("kube-apiserver"));
        command.args(flags).args([
            format!("--etcd-servers={etcd_url}"),
            format!("--bind-address={address}"),
            format!("--advertise-address={address}"),
            format!("--secure-port={port}"),
            format!("--cert-dir={}", scratch.join("certs").display()),
            format!(
                "--token-auth-file={}",
                scratch
                    .write("tokens", format!("{token},admin,admin,system:masters"))
                    .display()
            ),
            format!("--service-account-key-file={}", public.display()),
            format!("--service-account-signing-key-file={}", key.display()),
        ]);
        command.args([
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--allow-privileged",
        ]);
        let url = format!("https://{address}:{port}");
        let plane = Self {
            api_server: Daemon::start(command),
            etcd,
            etcd_url,
            url,
            token,
            scratch,
        };
        plane.scratch.write("kubeconfig", plane.kubeconfig_as(None).to_string());
        plane.wait_until_ready().await;
        plane
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.scratch.join("kubeconfig")
    }

    /// Starts kube-controller-manager with these controllers, such as `garbagecollector`.
    pub fn controller_manager(&self, controllers: &str, flags: &[&str]) -> Process {
        let mut command = Command::new(tool("kube-controller-manager"));
        command
            .args(["--leader-elect=false", "--secure-port=0"])
            .args(flags)
            .args([
                format!("--controllers={controllers}"),
                format!("--kubeconfig={}", self.kubeconfig().display()),
                format!(
                    "--service-account-private-key-file={}",
                    self.scratch.join("accounts.key").display()
                ),
                format!("--root-ca-file={}", self.certificate().display()),
                format!("--flex-volume-plugin-dir={}", self.scratch.join("plugins").display()),
            ]);
        Process::spawn(&mut command)
    }

    /// Discards etcd's history, so that old versions can no longer be listed or watched from.
    pub async fn compact(&self) {
        let request = json!({"revision": self.revision().await}).to_string();
        let reply = http("POST", &format!("{}/v3/kv/compaction", self.etcd_url), &request)
            .await
            .unwrap();
        assert!(
            reply.code == 200 || reply.text.contains("has been compacted"),
            "{reply:?}"
        );
    }

    /// What the API server and etcd have used together.
    pub fn cpu_time(&self) -> std::time::Duration {
        self.api_server.lock().process.cpu_time() + self.etcd.lock().process.cpu_time()
    }

    pub(crate) async fn restart_api_server(&self) {
        self.api_server.lock().restart();
        self.wait_until_ready().await;
    }

    pub(crate) async fn save(&self) -> Saved {
        let saved = Saved(Scratch::new());
        // The files of a stopped process are what a crash would leave, which etcd recovers from.
        self.etcd.lock().process.signal(Signal::STOP);
        copy_folder(&self.scratch.join("etcd"), &saved.0.join("etcd")).await;
        self.etcd.lock().process.signal(Signal::CONT);
        saved
    }

    pub(crate) async fn rewind(&self, saved: &Saved) {
        self.api_server.lock().process.kill();
        self.etcd.lock().process.kill();
        std::fs::remove_dir_all(self.scratch.join("etcd")).unwrap();
        copy_folder(&saved.0.join("etcd"), &self.scratch.join("etcd")).await;
        self.etcd.lock().restart();
        self.restart_api_server().await;
    }

    /// Raises etcd's revision, as the rest of a busy cluster would.
    pub(crate) async fn raise_revision(&self, by: u32) {
        for _ in 0..by {
            self.etcd("put", &json!({"key": BASE64_STANDARD.encode("/elsewhere")}))
                .await;
        }
    }

    pub(crate) fn kubeconfig_as(&self, user: Option<&str>) -> Value {
        kubeconfig(
            &json!({"server": self.url, "certificate-authority": self.certificate()}),
            &json!({"token": self.token, "as": user}),
        )
    }

    /// etcd's current revision.
    pub(crate) async fn revision(&self) -> u64 {
        let reply = self.etcd("range", &json!({"key": BASE64_STANDARD.encode("/")})).await;
        reply["header"]["revision"].as_str().unwrap().parse().unwrap()
    }

    /// Removes what has been created since `revision`. It goes to etcd itself, so that it covers
    /// every kind and no finalizer or webhook can stand in the way.
    pub(crate) async fn remove_since(&self, revision: u64) {
        self.remove(self.created_since(revision).await.values()).await;
    }

    /// The keys that have been created since `revision`, by the resource versions of their objects.
    pub(crate) async fn created_since(&self, revision: u64) -> BTreeMap<String, String> {
        let [key, range_end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let range = json!({"key": key, "range_end": range_end, "keys_only": true, "min_create_revision": revision + 1});
        let found = self.etcd("range", &range).await;
        let is_kept = |key: &str| {
            let key = BASE64_STANDARD.decode(key).unwrap();
            KEPT.iter()
                .any(|kept| key["/registry/".len()..].starts_with(kept.as_bytes()))
        };
        let text = |field: &Value| field.as_str().unwrap().to_owned();
        let entries = found["kvs"].as_array().into_iter().flatten();
        entries
            .map(|entry| (text(&entry["mod_revision"]), text(&entry["key"])))
            .filter(|(_, key)| !is_kept(key))
            .collect()
    }

    pub(crate) async fn remove(&self, keys: impl IntoIterator<Item = &String>) {
        let delete = |key| json!({"request_delete_range": {"key": key}});
        let deletes: Vec<Value> = keys.into_iter().map(delete).collect();
        for batch in deletes.chunks(TRANSACTION_LIMIT) {
            self.etcd("txn", &json!({"success": batch})).await;
        }
    }

    /// The API server's own certificate, which doubles as its authority.
    fn certificate(&self) -> PathBuf {
        self.scratch.join("certs/apiserver.crt")
    }

    async fn etcd(&self, call: &str, request: &Value) -> Value {
        let reply = http("POST", &format!("{}/v3/kv/{call}", self.etcd_url), &request.to_string())
            .await
            .unwrap();
        assert_eq!(reply.code, 200, "{reply:?}");
        reply.json()
    }

    async fn wait_until_ready(&self) {
        eventually_within(crate::PATIENCE * 3, "the API server to be ready", async || {
            assert_eq!(
                self.api_server.lock().process.status(),
                None,
                "kube-apiserver has ended"
            );
            // The key is written after the certificate.
            Path::exists(&self.scratch.join("certs/apiserver.key")).then_some(())?;
            let request = http::Request::get("/readyz").body(Vec::new()).unwrap();
            client_for(&self.kubeconfig()).await.request_text(request).await.ok()
        })
        .await;
    }
}

async fn copy_folder(from: &Path, to: &Path) {
    Process::output(Command::new("cp").arg("-R").arg(from).arg(to)).await;
}

pub(crate) fn kubeconfig(cluster: &Value, user: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    })
}
