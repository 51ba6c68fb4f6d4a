//! Three controllers in one process, on one client, one Lease, one metrics registry and one admin server.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_utils::{
    Runtime,
    shell::{self, App, Fatal, Settings},
};

/// Runs sandbox-pools, mesh-config's projection, and etcd-operator.
#[derive(clap::Args)]
struct Platform {
    /// The image of etcd-operator, which a member needs during a restore
    #[arg(long, value_name = "IMAGE")]
    helper_image: String,
}

impl App for Platform {
    const NAME: &'static str = "platform";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");

    fn crds() -> Vec<CustomResourceDefinition> {
        [
            sandbox_pools::api::crds(),
            mesh_config::api::crds(),
            etcd_operator::api::crds(),
        ]
        .concat()
    }

    async fn install(self, runtime: &mut Runtime, settings: &Settings) -> Result<(), Fatal> {
        sandbox_pools::install(runtime, sandbox_pools::Options::default())?;
        mesh_config::install(runtime, mesh_config::Options::new(&settings.namespace))?;
        let mut etcd = etcd_operator::Options::default();
        etcd.environment.helper_image = self.helper_image;
        etcd_operator::install(runtime, etcd)?;
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    shell::main::<Platform>()
}
