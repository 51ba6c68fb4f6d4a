//! mesh-config inside another program, which adds a validator and a route of its own.
//!
//! Usage: `link-mesh-config FALLBACK_NAMESPACE HOST:PORT CERTIFICATE KEY`

use axum::routing::get;
use kube_utils::{
    Election, Runtime,
    tls::{self, FileCertificates},
};
use mesh_config::{
    MeshConfigValidator, Options,
    admission::{Decision, Dispatcher, Request, Validator},
    api::{KIND, VALIDATE_PATH},
};

struct OnlyAtTheEdge;

impl Validator for OnlyAtTheEdge {
    async fn validate(&self, request: &Request<'_>) -> Decision {
        if request.namespace() == "edge" {
            Decision::allow()
        } else {
            Decision::deny("routes belong in edge")
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [namespace, addr, certificate, key] = <[String; 4]>::try_from(std::env::args().skip(1).collect::<Vec<_>>())
        .map_err(|_| "usage: link-mesh-config FALLBACK_NAMESPACE HOST:PORT CERTIFICATE KEY")?;
    let client = kube_utils::connect(kube_utils::load_config(None).await?, "my-platform/1.0")?;
    let mut runtime = Runtime::new(client, &prometheus::Registry::new())?;
    mesh_config::install(&mut runtime, Options::new(&namespace))?;

    let dispatcher = Dispatcher::default()
        .with(KIND, MeshConfigValidator::default())
        .with("HTTPRoute", OnlyAtTheEdge);
    let routes = dispatcher
        .routes(VALIDATE_PATH, runtime.registry())?
        .route("/", get("my platform\n"));
    let tls = tls::server_config(FileCertificates::load(certificate, key)?)?;
    runtime.listen_tls(&addr.parse()?, routes, tls).await?;
    runtime.run_elected(Election::new(&namespace, "mesh-config")).await?;
    Ok(())
}
