use std::{env, fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use testkit::{Chart, Cluster, Process, Scratch, tool};

use crate::harness::{PLUGIN, example, run};

#[tokio::test]
async fn kubectl_runs_it_and_completes_its_words() {
    let cluster = Cluster::start().await;
    Chart::new("etcd-operator", "system").grant_access(&cluster).await;
    cluster.apply_yaml(&example("etcd-operator", "minimal.yaml")).await;
    let scratch = Scratch::within(Path::new(env!("CARGO_TARGET_TMPDIR")));
    let helper = scratch.write("kubectl_complete-sextet", run(&cluster, "completion kubectl").await.out);
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
    let folders = [&helper, Path::new(PLUGIN)].map(|program| program.parent().unwrap().to_owned());
    let path = env::join_paths(
        folders
            .into_iter()
            .chain(env::split_paths(&env::var_os("PATH").unwrap())),
    )
    .unwrap();
    let kubectl = async |line: &str| {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl
            .args(line.split(' '))
            .env("PATH", &path)
            .env("KUBECONFIG", cluster.control_plane().kubeconfig());
        Process::output(&mut kubectl).await
    };

    assert!(kubectl("sextet --version").await.starts_with("kubectl-sextet "));
    assert_eq!(kubectl("__complete sextet etcd backup -n shop ").await, "cache\n:4\n");
    assert_eq!(
        kubectl("__complete sextet status -n shop etcdcluster/c").await,
        "etcdcluster/cache\n:4\n"
    );
    assert_eq!(kubectl("__complete sextet pause etcdc").await, "etcdcluster/\n:6\n");

    let script = scratch.write("bash", run(&cluster, "completion bash").await.out);
    let complete = r#"source "$1"; COMP_WORDS=(kubectl-sextet etcd r) COMP_CWORD=2
        "$(complete -p kubectl-sextet | sed 's/.*-F \([^ ]*\).*/\1/')" kubectl-sextet r etcd; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        Process::output(Command::new("bash").args(["-c", complete, "bash"]).arg(script)).await,
        "restore\n"
    );
}
