//! etcd-operator inside another program, on that program's client and metrics registry.
//!
//! Usage: `link-etcd-operator NAMESPACE`, with `KUBECONFIG` set or in a Pod. The Lease is in that namespace.

use std::sync::Arc;

use etcd_operator::{Options, network::PortForward};
use kube_utils::{Election, Runtime};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let namespace = std::env::args().nth(1).ok_or("usage: link-etcd-operator NAMESPACE")?;
    let client = kube_utils::connect(kube_utils::load_config(None).await?, "my-platform/1.0")?;
    let mut runtime = Runtime::new(client.clone(), &prometheus::Registry::new())?;

    let mut options = Options::default();
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        options.network = Arc::new(PortForward::new(client));
    }
    etcd_operator::install(&mut runtime, options)?;

    runtime.run_elected(Election::new(&namespace, "etcd-operator")).await?;
    Ok(())
}
