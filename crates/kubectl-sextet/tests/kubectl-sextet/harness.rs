use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use testkit::{Chart, Cluster, Process, Program, free_port, repository};

pub(crate) const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-sextet");

pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    pub(crate) async fn of(mut process: Process) -> Self {
        let code = process.wait().await.code().unwrap();
        Self {
            code,
            out: process.stdout(),
            err: process.stderr(),
        }
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("no JSON: {}{}", self.out, self.err))
    }

    /// Fails unless it ended with `code` and printed each text, whatever the width of its columns.
    #[track_caller]
    pub(crate) fn shows(&self, code: i32, texts: &[&str]) -> &Self {
        let all = format!("{}{}", self.out, self.err);
        let squeezed = all.split_whitespace().collect::<Vec<_>>().join(" ");
        for text in texts {
            assert!(squeezed.contains(text), "no {text:?} in:\n{all}");
        }
        assert_eq!(self.code, code, "{all}");
        self
    }
}

pub(crate) fn plugin(kubeconfig: &Path, line: &str) -> Command {
    let mut command = Command::new(PLUGIN);
    command.args(line.split(' ')).env("KUBECONFIG", kubeconfig);
    command
}

pub(crate) async fn run_as(kubeconfig: &Path, line: &str) -> Ran {
    Ran::of(Process::spawn(&mut plugin(kubeconfig, line))).await
}

pub(crate) async fn run(cluster: &Cluster, line: &str) -> Ran {
    run_as(&cluster.control_plane().kubeconfig(), line).await
}

/// Runs the plugin on a pseudo-terminal, on which `typed` is entered.
pub(crate) async fn run_on_terminal(cluster: &Cluster, line: &str, typed: &str, no_color: &str) -> Ran {
    let script = "import os, pty, sys\n\
                  read, write = os.pipe()\n\
                  os.write(write, sys.argv[1].encode())\n\
                  os.dup2(read, 0)\n\
                  sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[2:])))";
    let mut python = testkit::python();
    python.args(["-c", script, typed, PLUGIN]).args(line.split(' '));
    python
        .env("KUBECONFIG", cluster.control_plane().kubeconfig())
        .env("TERM", "xterm")
        .env("NO_COLOR", no_color);
    Ran::of(Process::spawn(&mut python)).await
}

/// A real controller: the plugin is one, as it is for a plan.
pub(crate) fn controller(name: &str) -> Command {
    let mut command = Command::new(PLUGIN);
    command.env("KUBECTL_SEXTET_CONTROLLER", name);
    command
}

/// Runs a controller as a process in the namespace `system`, under its chart's RBAC.
pub(crate) async fn start(cluster: &Cluster, name: &str, flags: &[&str]) -> Program {
    let account = Chart::new(name, "system").grant_access(cluster).await;
    let mut command = controller(name);
    command
        .args(["--leader-elect", "--leader-election-namespace=system"])
        .args(flags);
    let program = Program::start(
        command
            .env("KUBECONFIG", &account.kubeconfig)
            .env("POD_NAMESPACE", "system"),
    )
    .await;
    program.wait_until_leading(true).await;
    program
}

pub(crate) async fn start_issuer(cluster: &Cluster) -> Program {
    start(cluster, "grant-issuer", &[&format!("--addr=127.0.0.1:{}", free_port())]).await
}

/// Applies a chart's CRDs and ConfigMaps, and its Deployment after `edit`, and reports its Pods as ready. None runs.
pub(crate) async fn deploy(cluster: &Cluster, chart: &Chart, edit: impl FnOnce(&mut Value)) {
    let objects = chart.render().await;
    let of = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind).cloned();
    cluster.install_crds(of("CustomResourceDefinition")).await;
    for map in of("ConfigMap") {
        cluster.apply(&map).await;
    }
    let mut deployment = of("Deployment").next().unwrap();
    edit(&mut deployment);
    cluster.apply(&deployment).await;
    let ready = json!({"replicas": 2, "readyReplicas": 2});
    cluster
        .patch_status("Deployment", &testkit::key_of(&deployment), ready)
        .await;
}

pub(crate) fn container(deployment: &mut Value) -> &mut Value {
    &mut deployment["spec"]["template"]["spec"]["containers"][0]
}

pub(crate) fn add_args(deployment: &mut Value, args: &[&str]) {
    container(deployment)["args"]
        .as_array_mut()
        .unwrap()
        .extend(args.iter().map(|arg| json!(arg)));
}

pub(crate) fn example(controller: &str, file: &str) -> String {
    fs::read_to_string(repository().join("crates").join(controller).join("examples").join(file)).unwrap()
}

pub(crate) fn is(type_: &'static str) -> impl Fn(&Value) -> bool {
    move |object| testkit::status::condition(object, type_)["status"] == "True"
}

pub(crate) fn condition(type_: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": "2027-01-01T00:00:00Z"})
}
