//! All four controllers inside another program, for one namespace, with claim events on its output.
//! It works while it holds a Lease there, and stops on a signal.
//!
//! Usage: `link-sandbox-pools NAMESPACE`

use std::sync::Arc;

use kube::ResourceExt;
use kube_utils::Election;
use sandbox_pools::{Controller, EventSink, Options};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = kube_utils::connect(kube_utils::load_config(None).await?, "my-platform/1.0")?;
    let namespace = std::env::args().nth(1).ok_or("usage: link-sandbox-pools NAMESPACE")?;

    let mut options = Options::default();
    options.namespace = Some(namespace.clone());
    options.claims.allowed_label_domains = vec!["platform.example".into()];
    options.claims.events = EventSink::Custom(Arc::new(|claim, _, reason, message| {
        println!("{}: {reason}: {message}", claim.name_any());
    }));

    let election = Election::new(&namespace, "my-platform");
    Ok(Controller::new(client, options).run_elected(election).await?)
}
