//! Each controller in turn with its peer, on the same work, CRDs and rights, and each run on a new control plane.

mod mesh_config;
mod pairs;
mod plot;
mod proxy_operator;
mod sandbox_pools;
mod site_cidr;

use std::{
    env,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use e2e::load::Load;
use serde_json::json;
use testkit::{Account, Cluster};

const VARIABLES: [&str; 3] = [mesh_config::VARIABLE, proxy_operator::VARIABLE, sandbox_pools::VARIABLE];
/// Set once this program runs in namespaces of its own.
const ISOLATED: &str = "SEXTET_BENCH_ISOLATED";

pub(crate) async fn measure(loads: &[&'static dyn Load], rounds: usize, plot: Option<&Path>) {
    if VARIABLES.into_iter().any(|it| folder(it).is_some()) && env::var_os(ISOLATED).is_none() {
        return isolated(loads, rounds, plot);
    }
    // A bad path is not to cost the whole run.
    let plot = plot.map(|path| File::create(path).unwrap_or_else(|error| panic!("{}: {error}", path.display())));
    let mut rows = Vec::new();
    for &load in loads {
        rows.extend(match load.name() {
            "sandbox-pools" => sandbox_pools::measure(load, rounds).await,
            "site-cidr" => site_cidr::measure(rounds).await,
            "mesh-config" => mesh_config::measure(load, rounds).await,
            "proxy-operator" => proxy_operator::measure(load, rounds).await,
            name => {
                println!("{name} has no peer; --part=common compares it with a bare client");
                continue;
            }
        });
    }
    if let Some(mut file) = plot {
        file.write_all(plot::ratios(&rows).as_bytes()).unwrap();
    }
}

/// Upstreams listen on fixed ports of all addresses, and some call out or read a Pod's files under `/run`.
fn isolated(loads: &[&'static dyn Load], rounds: usize, plot: Option<&Path>) {
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--net", "--mount", "sh", "-ec"])
        .args([r#"ip link set lo up; mount -t tmpfs tmpfs /run; exec "$@""#, "bench"])
        .arg(env::current_exe().unwrap())
        .args(["--part=peers", &format!("--rounds={rounds}")])
        .args(plot.map(|path| format!("--plot={}", path.display())))
        .args(loads.iter().map(|load| load.name()));
    assert!(
        command.env(ISOLATED, "yes").status().unwrap().success(),
        "the comparison has failed"
    );
}

/// The folder with an upstream's programs, if `variable` is set.
fn folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|it| !it.is_empty())?;
    Some(testkit::switch::upstream(variable))
}

/// An account that may do anything, and that the API server queues as it does ours.
async fn peer_account(cluster: &Cluster) -> Account {
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "peer"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "peer", "name": "peer"}],
    });
    cluster.account("peer/peer", &[binding]).await
}
