//! What the rest of Azure/unbounded needs of its controller, behind the Service `unbounded-net-controller`.
//! Where there is no such Service, nothing is written.

mod aggregated;
mod endpoints;
mod front_proxy;

use std::sync::Arc;

use kube_utils::{
    Clock, Key, Runtime,
    certificate::{self, Registration, Served},
};

pub(crate) use self::aggregated::{not_served, routes};
use crate::options::NAME;

const SERVICE: &str = "unbounded-net-controller";

/// Keeps the Service's certificate, and points the Service at `port` of the leader, whose Pod is `pod`.
pub fn install(runtime: &mut Runtime, namespace: &str, pod: Option<String>, port: u16, clock: Clock) -> Arc<Served> {
    let service = Key::new(namespace, SERVICE);
    let options = certificate::Options {
        name: "stand-in-certificate",
        service: service.clone(),
        is_foreign: true,
        secret: "unbounded-net-serving-cert".to_owned(),
        config_map: Some("unbounded-net-serving-ca".to_owned()),
        registrations: vec![
            Registration::Validating("unbounded-net-validating-webhook".to_owned()),
            Registration::Mutating("unbounded-net-mutating-webhook".to_owned()),
            Registration::Aggregated(format!("{}.{}", aggregated::VERSION, aggregated::GROUP)),
        ],
        clock,
    };
    let served = certificate::install(runtime, NAME, options);
    endpoints::install(runtime, service, pod, port);
    served
}
