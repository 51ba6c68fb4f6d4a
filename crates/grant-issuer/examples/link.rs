//! grant-issuer inside another program, on that program's client, registry and HTTP server.
//!
//! Usage: `link-grant-issuer NAMESPACE HOST:PORT`

use axum::{Router, routing::get};
use grant_issuer::{Issuer, Keys, Options};
use kube_utils::{Election, Key, Runtime};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [namespace, addr] = <[String; 2]>::try_from(std::env::args().skip(1).collect::<Vec<_>>())
        .map_err(|_| "usage: link-grant-issuer NAMESPACE HOST:PORT")?;
    let client = kube_utils::connect(kube_utils::load_config(None).await?, "my-platform/1.0")?;
    let mut runtime = Runtime::new(client, &prometheus::Registry::new())?;

    let key_secret = Key::new(&namespace, "signing-key");
    let issuer = Issuer::new(
        Keys::load_or_create(&runtime, &key_secret).await?,
        format!("http://{addr}"),
    );
    let mut options = Options::default();
    options.key_secret = Some(key_secret);
    grant_issuer::install(&mut runtime, issuer.clone(), options)?;

    let routes = Router::new()
        .route("/", get("my platform\n"))
        .merge(issuer.routes())
        .merge(runtime.admin_routes(false));
    let server = axum::serve(tokio::net::TcpListener::bind(addr).await?, routes);
    tokio::select! {
        served = server => served?,
        ran = runtime.run_elected(Election::new(&namespace, "grant-issuer")) => ran?,
    }
    Ok(())
}
