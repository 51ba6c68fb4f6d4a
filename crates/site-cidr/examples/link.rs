//! Two of site-cidr's reconcilers inside another program, which then uses their caches.
//!
//! Usage: `link-site-cidr LEASE_NAMESPACE`

use kube_utils::{Election, Runtime, meta::name};
use site_cidr::{Options, Reconcilers};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let namespace = std::env::args().nth(1).ok_or("usage: link-site-cidr LEASE_NAMESPACE")?;
    let client = kube_utils::connect(kube_utils::load_config(None).await?, "my-platform/1.0")?;
    let mut runtime = Runtime::new(client, &prometheus::Registry::new())?;

    let mut reconcilers = Reconcilers::new(&mut runtime, Options::default())?;
    let sites = reconcilers.sites(4)?;
    reconcilers.gateway_pools(2)?;
    runtime.spawn(async move {
        sites.ready().await;
        for node in sites.nodes().list() {
            println!(
                "{} is in {}",
                name(&*node),
                sites.site_of(&node).as_deref().map_or("no Site", name)
            );
        }
    });

    let election = Election::new(&namespace, "unbounded-net-controller");
    Ok(runtime.run_elected(election).await?)
}
