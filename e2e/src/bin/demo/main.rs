//! Shows the controllers at work on a real control plane. `hack/demo` builds and starts it.
#![allow(clippy::unwrap_used)]

mod etcd_operator;
mod grant_issuer;
mod mesh_config;
mod plugin;
mod proxy_operator;
mod sandbox_pools;
mod site_cidr;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use testkit::{Cluster, Kubelet, Program, tool};

/// Starts a Kubernetes control plane on loopback, and shows the controllers at work on it.
#[derive(Parser)]
#[command(name = "hack/demo")]
struct Flags {
    /// Keep everything running afterwards, until Ctrl-C
    #[arg(long)]
    keep: bool,
    /// Show only this controller
    name: Option<Part>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    GrantIssuer,
    SandboxPools,
    SiteCidr,
    MeshConfig,
    EtcdOperator,
    ProxyOperator,
}

/// What one part leaves: whether its results were right, and its controller, still running.
struct Shown {
    is_right: bool,
    _controller: Program,
}

fn say(text: &str) {
    println!("==> {text}");
}

#[tokio::main]
async fn main() -> ExitCode {
    let flags = Flags::parse();
    // etcd-operator's part starts this program again, beside a real node.
    if matches!(flags.name, Some(Part::EtcdOperator)) && e2e::etcd::is_on_node() {
        return ExitCode::from(u8::from(!etcd_operator::show_on_node().await));
    }
    say("Starting a real etcd and kube-apiserver on loopback");
    let cluster = Cluster::private().await;
    say("The scheduler and the kubelet are simulated: Pods are reported as running, and no container starts");
    let _kubelet = Kubelet::start(&cluster);

    let mut shown = Vec::new();
    for part in flags
        .name
        .map_or_else(|| Part::value_variants().to_vec(), |part| vec![part])
    {
        shown.push(match part {
            Part::GrantIssuer => grant_issuer::show(&cluster).await,
            Part::SandboxPools => sandbox_pools::show(&cluster).await,
            Part::SiteCidr => site_cidr::show(&cluster).await,
            Part::MeshConfig => mesh_config::show(&cluster).await,
            Part::EtcdOperator => etcd_operator::show(&cluster).await,
            Part::ProxyOperator => proxy_operator::show(&cluster).await,
        });
    }
    say("All of that at a glance, with the objects that were made to fail");
    let status = plugin::show(&cluster.control_plane().kubeconfig(), "status --all-namespaces").await;
    let running = status.lines().filter(|line| line.contains(" Running ")).count();
    let is_right = running == shown.len() && shown.iter().all(|part| part.is_right);
    say(if is_right {
        "Every result is as it should be"
    } else {
        "Some results are WRONG"
    });

    if flags.keep {
        say("The cluster and the controllers stay up until you press Ctrl-C. In another terminal:");
        println!(
            "\n  export KUBECONFIG={}",
            cluster.control_plane().kubeconfig().display()
        );
        println!("  export PATH={}:$PATH", plugin::folder().display());
        println!(
            "  {} sextet status --all-namespaces --watch\n",
            tool("kubectl").display()
        );
        tokio::signal::ctrl_c().await.unwrap();
    }
    say("Cleaning up");
    ExitCode::from(u8::from(!is_right))
}
