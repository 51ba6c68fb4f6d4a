//! Starts a one-node cluster and runs a command beside it. `hack/node` prepares the namespaces
//! that this must run in.
#![allow(clippy::expect_used, clippy::unwrap_used)]

use std::{
    env, fs,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use kube_utils::pki::{Identity, Subject};
use serde_json::{Value, json};
use testkit::{Cluster, ControlPlane, Process, Scratch, repository, tool, until};

const NAME: &str = "node";
const POD_CIDR: &str = "10.244.0.0/24";
const SOCKET: &str = "/run/containerd/containerd.sock";
const PAUSE: &str = "localhost/sextet/pause:1";

#[tokio::main]
async fn main() -> ExitCode {
    let variable = |name| env::var(name).expect("start this through hack/node");
    let (address, disk): (Ipv4Addr, PathBuf) = (
        variable("SEXTET_NODE_ADDRESS").parse().unwrap(),
        variable("SEXTET_NODE_DISK").into(),
    );
    eprintln!("==> starting a control plane and a node");
    let files = Scratch::new();
    let containerd = containerd(&files, &disk);
    let front_proxy = front_proxy_flags(&files);
    let mut flags = vec!["--kubelet-preferred-address-types=InternalIP"];
    flags.extend(front_proxy.iter().map(String::as_str));
    let cluster = Cluster::on(ControlPlane::start_on(address.into(), &flags).await).await;
    let kubeconfig = cluster.control_plane().kubeconfig();
    let loader = format!("{} --namespace k8s.io images import", tool("ctr").display());
    let mut pause = Command::new(repository().join("hack/image"));
    Process::output(
        pause
            .arg(files.join("pause.tar"))
            .args([PAUSE, "/bin/sleep infinity", "/bin/sleep"]),
    )
    .await;
    Process::output(Command::new("sh").args(["-c", &format!("{loader} {}", files.join("pause.tar").display())])).await;

    let daemon = |name: &str, flags: &[&str]| {
        Process::spawn(
            Command::new(tool(name))
                .arg("--kubeconfig")
                .arg(&kubeconfig)
                .args(flags),
        )
    };
    let config = format!(
        "--config={}",
        files
            .write("kubelet.json", kubelet_config(address).to_string())
            .display()
    );
    let corefile = files.write("Corefile", corefile(address, &kubeconfig));
    let name = format!("--hostname-override={NAME}");
    let daemons = [
        containerd,
        cluster.control_plane().controller_manager("*", &[]),
        daemon("kube-scheduler", &["--leader-elect=false", "--secure-port=0"]),
        daemon("kubelet", &[&config, &name, &format!("--node-ip={address}")]),
        daemon(
            "kube-proxy",
            &[
                &name,
                "--proxy-mode=iptables",
                "--conntrack-max-per-core=0",
                "--oom-score-adj=0",
            ],
        ),
        Process::spawn(Command::new(tool("coredns")).arg("-conf").arg(corefile)),
    ];
    let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    let takes_pods = |node: &Value| {
        node["spec"]["taints"].is_null()
            && node["status"]["conditions"]
                .as_array()
                .is_some_and(|all| all.iter().any(is_ready))
    };
    cluster.wait_for("Node", NAME, takes_pods).await;
    until("the controller manager", async || {
        cluster.get("ServiceAccount", "default/default").await.is_some()
    })
    .await;
    let _provisioner = e2e::storage::start(&cluster, disk).await;

    eprintln!("==> the node is ready");
    let mut words = env::args_os().skip(1);
    let mut command = Command::new(words.next().expect("give a command to run"));
    let succeeded = command
        .args(words)
        .env("KUBECONFIG", &kubeconfig)
        .env("SEXTET_IMAGE_LOADER", loader)
        .status()
        .unwrap()
        .success();
    if !succeeded {
        daemons.iter().for_each(Process::print_last_output);
    }
    ExitCode::from(u8::from(!succeeded))
}

/// What lets the API server prove itself to an aggregated API, as in a cluster that kubeadm has made.
fn front_proxy_flags(files: &Scratch) -> [String; 7] {
    let now = jiff::Timestamp::now();
    let authority = Identity::authority(&Subject::named("front-proxy-ca"), now).unwrap();
    let client = authority.issue(&["front-proxy-client".to_owned()], &[], now).unwrap();
    let file = |flag: &str, text: String| format!("--{flag}={}", files.write(flag, text).display());
    [
        file("requestheader-client-ca-file", authority.certificate().pem()),
        file("proxy-client-cert-file", client.certificate().pem()),
        file("proxy-client-key-file", client.key_pem()),
        "--requestheader-allowed-names=front-proxy-client".to_owned(),
        "--requestheader-username-headers=X-Remote-User".to_owned(),
        "--requestheader-group-headers=X-Remote-Group".to_owned(),
        "--requestheader-extra-headers-prefix=X-Remote-Extra-".to_owned(),
    ]
}

fn containerd(files: &Scratch, disk: &Path) -> Process {
    let ipam = json!({"type": "host-local", "subnet": POD_CIDR});
    let bridge =
        json!({"type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true, "ipam": ipam});
    fs::create_dir(files.join("cni")).unwrap();
    files.write(
        "cni/pods.conflist",
        json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}).to_string(),
    );
    let networks = files.join("cni");
    let plugins = tool("bridge").with_file_name("");
    let config = format!(
        r#"
        version = 2
        root = {root}
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [grpc]
        address = "{SOCKET}"
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        disable_hugetlb_controller = true
        cni = {{ conf_dir = {networks}, bin_dir = {plugins} }}
        "#,
        root = json!(disk.join("containerd")),
        networks = json!(networks),
        plugins = json!(plugins),
    );
    Process::spawn(
        Command::new(tool("containerd"))
            .arg("--config")
            .arg(files.write("containerd.toml", config)),
    )
}

fn kubelet_config(address: Ipv4Addr) -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
        // Nothing outside these namespaces can reach the kubelet.
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [address],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        // The machine is not ours: leave its kernel, swap and disk alone.
        "cgroupDriver": "cgroupfs",
        "protectKernelDefaults": true,
        "failSwapOn": false,
        "oomScoreAdj": 0,
        "volumePluginDir": "/run/volume-plugins",
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
    })
}

/// With the cache and the reverse zones that real clusters have, since they expose ordering bugs.
fn corefile(address: Ipv4Addr, kubeconfig: &Path) -> String {
    let kubernetes = format!(
        "kubernetes cluster.local in-addr.arpa ip6.arpa {{\nkubeconfig {} test\npods insecure\nttl 30\n}}",
        kubeconfig.display()
    );
    format!(".:53 {{\nbind {address}\nerrors\n{kubernetes}\ncache 30\n}}\n")
}
