//! proxy-operator inside another program: only Proxies and Ingresses, with those in `edge` serving all.

use kube_utils::{Election, Runtime};
use proxy_operator::{Options, Part};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = kube_utils::connect(kube_utils::load_config(None).await?, "my-platform/1.0")?;
    let mut runtime = Runtime::new(client, &prometheus::Registry::new())?;
    let mut options = Options::default();
    options.parts = vec![Part::Proxy, Part::Ingress];
    options.trusted_namespaces = vec!["edge".to_owned()];
    proxy_operator::install(&mut runtime, options)?;
    runtime.run_elected(Election::new("system", "proxy-operator")).await?;
    Ok(())
}
